"""The static memory plan. The dump has no arenas, but each is one allocation, so addresses tell."""

from collections import defaultdict

from irdump.formats.megengine.fields import CompNode
from irdump.model import Arena, Operand, Operation, Placement, UniqueNames

# Seen on CPU. The dump does not state it.
_ALIGNMENT = 64


class Plan:
    """Collects the chunks of memory, and turns them into arenas and placements."""

    def __init__(self) -> None:
        self._by_node: defaultdict[CompNode, list[Placement]] = defaultdict(list)
        self._chunk_of: dict[int | None, Placement] = {}
        self._guests: list[tuple[Operand, int, int]] = []

    def add_owner(self, operand: Operand, node: CompNode, address: int, size: int) -> None:
        chunk = self._chunk_of[operand.id] = Placement("", address, size)
        operand.placements.append(chunk)
        self._by_node[node].append(chunk)

    def add_guest(self, operand: Operand, owner: int, offset: int) -> None:
        """Add a view or an update, which lies in the chunk of another var."""
        self._guests.append((operand, owner, offset))

    def finish(self, scheduled: list[Operation]) -> list[Arena]:
        """Return an arena for each comp node, and give the placements their offsets and lives."""
        names = UniqueNames()
        arenas = [
            _arena(names.take(node.physical), chunks)
            for node, chunks in sorted(self._by_node.items())
        ]
        hosts = {guest.id: self._chunk_of.get(owner) for guest, owner, _ in self._guests}
        for guest, _, offset in self._guests:
            if host := hosts[guest.id]:
                self._chunk_of[guest.id] = host
                if guest.view_of is not None:
                    guest.placements.append(Placement(host.arena, host.offset + offset))
        self._set_lifetimes(scheduled)
        return arenas

    def _set_lifetimes(self, scheduled: list[Operation]) -> None:
        """Make each chunk live from its first use to its last, even where it is an output."""
        chunk_of = self._chunk_of.get
        for step, operation in enumerate(scheduled):
            for var_id in operation.inputs + operation.outputs:
                if chunk := chunk_of(var_id):
                    if chunk.first is None:
                        chunk.first = step
                    chunk.last = step


def _arena(name: str, chunks: list[Placement]) -> Arena:
    """Return the arena that spans the chunks, and turn their addresses into offsets in it."""
    start = min([chunk.offset for chunk in chunks])
    extent = max([chunk.offset + (chunk.size or 0) for chunk in chunks]) - start
    for chunk in chunks:
        chunk.arena = name
        chunk.offset -= start
    return Arena(name, extent + -extent % _ALIGNMENT)
