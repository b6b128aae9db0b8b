"""Finds what is built in or plugged in by its name, and imports each on first use."""

from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from irdump.errors import UsageError
from irdump.notation.literals import quote

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


class Registry(Generic[T]):
    """The built-in entries, and the entry points of a group.

    A built-in one is `module:name`, or a module with an `ADAPTER`, an `EMITTER` or the like.
    """

    def __init__(
        self, kind: type, noun: str, group: str, built_in: dict[str, str], of_classes: bool = False
    ) -> None:
        """Each entry is an instance of `kind` or, in a registry of classes, a subclass."""
        self.kind = kind
        self.noun = noun
        self.group = group
        self.built_in = built_in
        self.of_classes = of_classes

    @cached_property
    def plugins(self) -> dict[str, "EntryPoint"]:
        """Read only when the built-in ones will not do, because it doubles the start-up time."""
        from importlib.metadata import entry_points

        entries: dict[str, EntryPoint] = {}
        for entry in entry_points(group=self.group):
            if entry.name in self.built_in or entry.name in entries:
                holder = self.built_in.get(entry.name) or entries[entry.name].value
                raise UsageError(
                    f"{holder} and {entry.value} both claim the {self.noun} {quote(entry.name)};"
                    " uninstall or rename the plugin"
                )
            entries[entry.name] = entry
        return entries

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        yield from self.plugins

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self.plugins

    def __getitem__(self, name: str) -> T:
        if name in self.built_in:
            module, _, attribute = self.built_in[name].partition(":")
            entry: T = getattr(import_module(module), attribute or self.kind.__name__.upper())
        elif name in self.plugins:
            try:
                entry = self.plugins[name].load()
            except Exception as error:
                raise UsageError(f"the plugin {quote(name)} does not load: {error!r}") from error
        else:
            raise UsageError(f"there is no {self.noun} {quote(name)}; use {', '.join(self)}")
        kind = entry if self.of_classes and isinstance(entry, type) else type(entry)
        if not issubclass(kind, self.kind) or self.of_classes != isinstance(entry, type):
            raise UsageError(f"the plugin {quote(name)} is not an irdump.{self.kind.__name__}")
        return entry
