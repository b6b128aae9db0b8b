"""Compares each dump with the one before it. At most two are parsed at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from irdump.analysis.compare.changes import Change
from irdump.analysis.compare.diff import diff
from irdump.analysis.compare.wording import copies_note, heading
from irdump.analysis.passes.lineage import Lineage
from irdump.errors import ReadError
from irdump.model import Module
from irdump.model.reprs import short_repr
from irdump.plugin.dumps import Dump
from irdump.plugin.frames import Event, Frame
from irdump.plugin.source import Source


@dataclass(slots=True, repr=False)
class Pass:
    """One dump, and what changed since the one before it."""

    name: str
    dump: str
    """Its number: in the log, or in the name of its file."""
    changed: bool = False
    operations: int | None = None
    """In this dump, which holds only `symbol` if there is one. None if it cannot be read."""
    types: dict[str, int] = field(default_factory=dict)
    gained: dict[str, int] = field(default_factory=dict)
    """How many more of each type there are now. A loss is negative."""
    changes: list[str] = field(default_factory=list)
    """What it did, in the words of `diff`."""
    file: str | None = None
    symbol: str | None = None
    step: str | None = None
    is_first: bool = False
    """No earlier dump shows this module or symbol, so what the pass did is unknown."""
    failed: bool = False
    error: str | None = None

    __repr__ = short_repr


@dataclass(slots=True, repr=False)
class Passes:
    passes: list[Pass] = field(default_factory=list)
    module: str | None = None
    modules: dict[str, int] = field(default_factory=dict)
    """The number of dumps of each module in the folder. With several, one must be chosen."""
    origin: str | None = None
    """The pass that made what was traced. If it was there from the start, the first dump's name."""
    is_sure: bool = True
    history: list[Event] = field(default_factory=list)
    traced: str | None = None
    """The line of what was traced."""
    frames: list[Frame] = field(default_factory=list)
    """What the log says of `modules`, where the compiler takes a program in pieces."""

    __repr__ = short_repr


class _Parsed(NamedTuple):
    key: bytes
    module: Module
    types: Counter[str]


class Timeline:
    """Takes dumps one by one. `follows` tells whether a type is one that the user asked about."""

    def __init__(
        self,
        read: Callable[[Source], Module],
        ignored: set[str],
        follows: Callable[[str], bool] | None = None,
        lineage: Lineage | None = None,
    ) -> None:
        self.read, self.ignored, self.follows, self.lineage = read, ignored, follows, lineage
        self.passes: list[Pass] = []
        self._whole: Callable[[], Source] | None = None
        self._last: _Parsed | None = None
        self._counts: dict[str | None, tuple[bytes, Counter[str]]] = {}

    def add(self, dump: Dump) -> None:
        entry = Pass(dump.name, dump.label or str(len(self.passes) + 1), file=dump.file)
        entry.symbol = dump.part.symbol if dump.part else None
        entry.step, entry.failed, entry.error = dump.step, dump.has_failed, dump.fault
        self.passes.append(entry)
        if dump.fault:
            return
        try:
            is_new_text = self._compare(dump, entry)
            self._whole = dump.part.whole if dump.part else dump.open
            if self.lineage and is_new_text:
                whole = self._parsed(self._whole(), dump).module
                self.lineage.advance(whole, entry.name, entry.dump)
        except ReadError as error:
            entry.error = ": ".join(filter(None, (error.place, error.cause)))

    def _compare(self, dump: Dump, entry: Pass) -> bool:
        """Fill in the entry. Return whether the text differs from what was there."""
        source = dump.open()
        earlier = dump.part.earlier if dump.part else self._whole and self._whole()
        earlier = None if dump.is_first else earlier
        key = _key(source)
        if earlier and _key(earlier) == key:
            known, types = self._counts.get(entry.symbol, (b"", Counter()))
            self._count(entry, key, types if known == key else self._parsed(source, dump).types)
            return False
        if earlier and dump.translation:
            self._count(entry, key, self._parsed(source, dump).types)
            entry.changed, entry.changes = True, [] if self.follows else [dump.translation]
            return True
        before = earlier and self._parsed_if_sound(earlier, dump)
        after = self._parsed(source, dump)
        self._count(entry, key, after.types)
        if not before:
            entry.is_first = True
            return True
        gained = Counter(after.types)
        gained.subtract(before.types)
        entry.gained = {name: gained[name] for name in sorted(gained) if gained[name]}
        result = diff(before.module, after.module, ignore=self.ignored, by="structure")
        copies = copies_note(len(before.module.graphs), len(after.module.graphs))
        entry.changed = bool(result.changes or copies or entry.gained)
        shown = filter(self._is_followed, result.changes)
        entry.changes = [" ".join(heading(change).split(maxsplit=1)) for change in shown]
        if result.equal and copies and not self.follows:
            entry.changes.append(copies)
        if entry.changed and dump.changed_by:
            entry.name, entry.step = dump.changed_by, None
        return True

    def _is_followed(self, change: Change) -> bool:
        return not self.follows or any(map(self.follows, change.before + change.after))

    def _count(self, entry: Pass, key: bytes, types: Counter[str]) -> None:
        self._counts[entry.symbol] = key, types
        entry.operations, entry.types = types.total(), dict(sorted(types.items()))

    def _parsed(self, source: Source, dump: Dump) -> _Parsed:
        key = _key(source)
        if self._last is None or self._last.key != key:
            module = self.read(source)
            types = (operation.type for graph in module.graphs for operation in graph.operations)
            counts = dump.census(module) if dump.census else Counter(types)
            self._last = _Parsed(key, module, counts)
        return self._last

    def _parsed_if_sound(self, source: Source, dump: Dump) -> _Parsed | None:
        """Return an earlier text parsed. If that fails, it is no fault of the dump at hand."""
        try:
            return self._parsed(source, dump)
        except ReadError:
            return None


def _key(source: Source) -> bytes:
    """Return what is equal for equal dumps. A binary file may keep its weights beside it."""
    if source.is_binary or source.is_folder or source.live is not None:
        return f"{source.name} {id(source)}".encode(errors="replace")
    return blake2b(source.data, digest_size=16).digest()
