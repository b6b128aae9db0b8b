"""What an adapter or an emitter is, built in or from a plugin."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from irdump.model import Module
from irdump.source import Source


class Finding(NamedTuple):
    """One fault that `check` found. `severity` is `error` or `warning`."""

    rule: str
    severity: str
    message: str
    graph: str
    operation: int | None = None
    operand: int | None = None


class Adapter(NamedTuple):
    """Reads one input format."""

    description: str
    detect: Callable[[Source], bool]
    """Whether the content is in this format. It should be cheap."""
    read: Callable[..., Module]
    """Called as `read(source, **options)`."""
    options: Mapping[str, type] = MappingProxyType({})
    """The keywords that `read` takes. For the type `Module`, `load` first loads what was given."""
    rules: Mapping[str, Callable[[Module], Iterable[Finding]]] = MappingProxyType({})
    """The format's own checks by rule name, for every module whose `format` is this adapter's."""


class DumpOptions(NamedTuple):
    """What the user asked of an emitter. Each emitter honours the options that apply to it."""

    notes: bool = False
    names: bool = False
    depth: int | None = None


class Emitter(NamedTuple):
    """Writes one output format."""

    description: str
    write: Callable[[Module, DumpOptions], Iterable[str] | Iterable[bytes]]
    """Yields the output piece by piece: bytes if `binary`, and otherwise text."""
    extensions: tuple[str, ...] = ()
    binary: bool = False
    listing: bool = False
    """Whether the output is in irdump's notation, with `//` comments, and can be coloured."""
