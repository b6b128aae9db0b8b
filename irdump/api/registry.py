"""Finds adapters and emitters by name, and imports each on first use."""

from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from irdump.errors import UsageError
from irdump.notation.literals import quote
from irdump.plugin.interfaces import Adapter, Emitter

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")

# Formats with a signature of their own. No file fits two, so the first that matches is taken.
SIGNED_FORMATS = {
    # Ahead of those that would decode and search many megabytes of its weights.
    "mlir": "irdump.formats.mlir",
    # Ahead of json, which would parse a huge profile whole to look at its keys.
    "megengine": "irdump.formats.megengine",
    "json": "irdump.formats.json",
    "msgpack": "irdump.formats.msgpack",
    "text": "irdump.formats.text",
    "tflite": "irdump.formats.tflite",
    "circle": "irdump.formats.tflite",
    "executorch": "irdump.formats.executorch",
    "onnx": "irdump.formats.onnx",
    "onnxruntime": "irdump.formats.onnxruntime",
    "tensorrt": "irdump.formats.tensorrt",
    "openvino": "irdump.formats.openvino",
    "coreml": "irdump.formats.coreml",
    "pt2": "irdump.formats.pt2",
    "autograd": "irdump.formats.autograd",
}
# Formats that are searched for among other lines. All are asked, and a tie is an error.
SEARCHED_FORMATS = {
    "brief": "irdump.formats.brief",
    "onert": "irdump.formats.onert",
    "atb": "irdump.formats.atb",
    "chainerx": "irdump.formats.chainerx",
    "xla": "irdump.formats.xla",
}
# A file that begins so is that format's, which spares a large dump the searches of the others.
OPENINGS = {b"HloModule ": "xla"}

DUMPERS = {
    "text": "irdump.dumpers.text",
    "compact": "irdump.dumpers.compact",
    "brief": "irdump.dumpers.brief",
    "json": "irdump.dumpers.json",
    "msgpack": "irdump.dumpers.msgpack",
    "tree": "irdump.dumpers.tree",
    "dot": "irdump.dumpers.dot",
    "svg": "irdump.dumpers.svg",
    "html": "irdump.dumpers.html",
}


class Registry(Generic[T]):
    """Built-in modules, each with an `ADAPTER` or `EMITTER`, and the entry points of a group."""

    def __init__(self, kind: type[T], noun: str, group: str, built_in: dict[str, str]) -> None:
        self.kind: type[T] = kind
        self.noun = noun
        self.group = group
        self.built_in = built_in

    @cached_property
    def plugins(self) -> dict[str, "EntryPoint"]:
        """Read only when the built-in ones will not do, because it doubles the start-up time."""
        from importlib.metadata import entry_points

        found: dict[str, EntryPoint] = {}
        for entry in entry_points(group=self.group):
            if entry.name in self.built_in or entry.name in found:
                holder = self.built_in.get(entry.name) or found[entry.name].value
                raise UsageError(
                    f"{holder} and {entry.value} both claim the {self.noun} {quote(entry.name)};"
                    " uninstall or rename the plugin"
                )
            found[entry.name] = entry
        return found

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        yield from self.plugins

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self.plugins

    def __getitem__(self, name: str) -> T:
        if name in self.built_in:
            found = getattr(import_module(self.built_in[name]), self.kind.__name__.upper())
        elif name in self.plugins:
            try:
                found = self.plugins[name].load()
            except Exception as error:
                raise UsageError(f"the plugin {quote(name)} does not load: {error!r}") from error
        else:
            raise UsageError(f"there is no {self.noun} {quote(name)}; use {', '.join(self)}")
        if not isinstance(found, self.kind):
            raise UsageError(f"the plugin {quote(name)} is not an irdump.{self.kind.__name__}")
        return found


adapters = Registry(Adapter, "input format", "irdump.formats", SIGNED_FORMATS | SEARCHED_FORMATS)
emitters = Registry(Emitter, "output format", "irdump.dumpers", DUMPERS)
