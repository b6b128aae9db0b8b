"""What the formats of weights without a graph share: the tensors of one or more files."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from irdump.decoding.weights import set_stored
from irdump.errors import MissingFileError, ReadError
from irdump.model import Graph, Module, Operand, Value, add_fault, byte_size, fault_detail
from irdump.model.contents import Absent
from irdump.notation.literals import counted, quote
from irdump.plugin.interfaces import Finding
from irdump.plugin.source import Source

RULE = "damaged_file"


class Entry(NamedTuple):
    """A tensor as a header lists it. `size` is None for a type that irdump does not know."""

    operand: Operand
    start: int
    size: int | None


Header = tuple[dict[str, Value], list[Entry]]
"""The metadata and the tensors of one file."""


class Checkpoint:
    """Gathers the tensors as the operands of a graph that has no operations."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.graph = Graph()
        self.named: dict[str | None, Operand] = {}
        self._damage: list[str] = []

    def add_shard(self, name: str, read: Callable[[Source], Header]) -> dict[str, Value] | None:
        """Add the tensors of another file and return its metadata, or record why it is missing."""
        try:
            file = self.source.sibling(name)
            if file.head.startswith(b"version https://git-lfs"):
                raise MissingFileError("is a Git LFS pointer; run `git lfs pull`")
        except MissingFileError as error:
            self.damaged(f"the shard {quote(name)} {error.cause}")
            return None
        try:
            metadata, entries = read(file)
        except ReadError as error:
            error.file = file.name
            raise
        self.add_file(file, entries, name)
        return metadata

    def add_file(self, file: Source, entries: list[Entry], shard: str | None = None) -> None:
        """Add the tensors that a file lists. `shard` is its name, if it is one of several."""
        subject = "the file" if shard is None else f"the shard {quote(shard)}"
        held, lost = len(file.data), 0
        for operand, start, size in entries:
            self.add(operand, shard)
            if size is None:
                operand.contents = Absent(f"{file.name}: the size of {_named(operand)} is unknown")
            elif start + size > held:
                operand.size, lost = size, lost + 1
                operand.contents = Absent(f"{file.name}: is cut short")
            else:
                if byte_size(operand) not in (None, size):
                    add_fault(operand, "stored_bytes", size)
                set_stored(operand, self.source, file.data, start, size)
        spans = sorted((start, start + size, _named(at)) for at, start, size in entries if size)
        if lost:
            needed = max(entry.start + (entry.size or 0) for entry in entries)
            self.damaged(
                f"{subject} is cut short: it has {held:,} of {needed:,} bytes, and lacks"
                f" {counted(lost, 'tensor')}; download or write it again"
            )
        for (_, end, name), (start, _, other) in pairwise(spans):
            if start < end:
                self.damaged(f"in {subject}, {name} and {other} lie on the same bytes")
                break

    def add(self, operand: Operand, shard: str | None) -> None:
        operand.id, operand.role = len(self.graph.operands), "parameter"
        operand.external = None if shard is None else {"location": shard}
        self.graph.operands.append(operand)
        if self.named.setdefault(operand.name, operand) is not operand:
            self.damaged(f"{_named(operand)} is stored twice")

    def damaged(self, message: str) -> None:
        """Record a fault for `check`, and warn of the first."""
        self.source.warn_once(RULE, message)
        self._damage.append(message)
        add_fault(self.graph, RULE, self._damage)


def _named(operand: Operand) -> str:
    return quote(operand.name or "")


def damage(module: Module) -> Iterator[Finding]:
    """Yield what the reading found wrong with the files."""
    for graph in module.graphs:
        messages = fault_detail(graph, RULE)
        for message in messages if isinstance(messages, list) else ():
            yield Finding(RULE, "error", str(message), graph.name)
