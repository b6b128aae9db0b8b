"""What an adapter or an emitter is, built in or from a plugin."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from irdump.model import Module
from irdump.plugin.source import Source

if TYPE_CHECKING:
    from irdump.plugin.dumps import Dump
    from irdump.plugin.frames import Frame


class Finding(NamedTuple):
    """One fault that `check` found. `severity` is `error` or `warning`."""

    rule: str
    severity: str
    message: str
    graph: str
    operation: int | None = None
    operand: int | None = None


class Option(NamedTuple):
    """A keyword of an adapter's `read`. The command line has it as a flag: `--stage`."""

    type: type
    """`bool`, `int`, `float` or `str`; or `Module`, for which `load` first loads what was given."""
    help: str = ""
    metavar: str | None = None


class Runtime(NamedTuple):
    """What runs the models of a format."""

    name: str
    package: str
    """The name under which it is imported."""
    extra: str
    """The extra of irdump that installs it."""
    module: str
    """Has `tensors(source, module, inputs)`, which a child process calls, and for a format with
    live objects `saved(model, folder)`."""


class Adapter(NamedTuple):
    """Reads one input format."""

    description: str
    detect: Callable[[Source], bool]
    """Whether the content is in this format. It should be cheap."""
    read: Callable[..., Module]
    """Called as `read(source, **options)`."""
    options: Mapping[str, Option | type] = MappingProxyType({})
    """The keywords that `read` takes. A bare type is an `Option` without help."""
    rules: Mapping[str, Callable[[Module], Iterable[Finding]]] = MappingProxyType({})
    """The format's own checks by rule name, for every module whose `format` is this adapter's."""
    explain: Callable[[Source], str | None] | None = None
    """For a file that no adapter takes: what it is and the remedy, if this format's users would
    mistake it for a graph. It reads on from the file's name: "is a profile; give the model"."""
    dumps: Callable[[Source], Iterable["Dump | Frame"] | None] | None = None
    """For `passes`: the dumps in a log or folder, in order, or None if it is not this format's."""
    runtime: Runtime | None = None

    def option(self, name: str) -> Option:
        """Return the declaration of that option."""
        declared = self.options[name]
        return declared if isinstance(declared, Option) else Option(declared)


class DumpOptions(NamedTuple):
    """What the user asked of an emitter. Each emitter honours the options that apply to it."""

    notes: bool = False
    names: bool = False
    depth: int | None = None
    findings: Sequence[Finding] = ()
    """What `check` found, for an emitter that `wants_findings`."""
    title: str | None = None
    """The name of the input, where there is one."""


class Emitter(NamedTuple):
    """Writes one output format."""

    description: str
    write: Callable[[Module, DumpOptions], Iterable[str] | Iterable[bytes]]
    """Yields the output piece by piece: bytes if `binary`, and otherwise text."""
    extensions: tuple[str, ...] = ()
    binary: bool = False
    listing: bool = False
    """Whether the output is in irdump's notation, with `//` comments, and can be coloured."""
    wants_findings: bool = False
    """Whether to run `check` first."""
    wants_shapes: bool = False
    """Whether to work out the types that the module leaves out first."""
