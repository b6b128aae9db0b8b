"""Groups the nodes that found no partner into rewrites: what went, and what came in its place."""

from collections.abc import Iterator
from typing import NamedTuple

from irdump.analysis.compare.matching import Matching, Side
from irdump.model.index import CONSTANT_ROLES
from irdump.model.walks import components
from irdump.structure.net import NODE_MASK

Member = tuple[int, int]
"""A side (0 for a, 1 for b) and one of its nodes."""


class Rewrite(NamedTuple):
    removed: list[int]
    added: list[int]
    is_constant_moved: bool
    """A constant that an operation gave is now stored, or the other way round."""


def is_constant(side: Side, value: int) -> bool:
    operand = side.net.operand(value)
    has_arguments = bool(side.net.inputs[value & NODE_MASK])
    return operand is not None and operand.role in CONSTANT_ROLES and not has_arguments


class Rewrites:
    """A seam is a place where paired nodes read values that do not correspond.

    The two values at a seam do the same job. That joins what lies above them on the two sides into
    one rewrite, and parts it from whatever reads those values.
    """

    def __init__(self, matching: Matching, seams: list[tuple[int, int]]) -> None:
        self.sides = sides = (matching.a, matching.b)
        self.joined: dict[Member, list[Member]] = {
            (at, node): [] for at, side in enumerate(sides) for node in side.unpaired()
        }
        self.moved: set[Member] = set()
        cut: set[Member] = set()
        for value_a, value_b in seams:
            one, other = (0, value_a & NODE_MASK), (1, value_b & NODE_MASK)
            if is_constant(sides[0], value_a) and is_constant(sides[1], value_b):
                if sides[0].net.is_source(one[1]) != sides[1].net.is_source(other[1]):
                    self.moved.update((one, other))
            elif one in self.joined and other in self.joined:
                self._join(one, other)
                cut.update([(0, value_a), (1, value_b)])
        # A weight or constant that many read belongs to the first, or it would join them all.
        claimed = set(self.moved)
        for at, node in self.joined:
            for value in sides[at].net.edges[node]:
                above = (at, value & NODE_MASK)
                if above in self.joined and (at, value) not in cut and above not in claimed:
                    self._join((at, node), above)
                    if not sides[at].net.edges[above[1]]:
                        claimed.add(above)
        self.groups = components(self.joined, self.joined.__getitem__)
        self.group_of = {member: at for at, group in enumerate(self.groups) for member in group}
        self._arguments: dict[int, set[Member]] = {}

    def _join(self, one: Member, other: Member) -> None:
        self.joined[one].append(other)
        self.joined[other].append(one)

    def explains(self, value_a: int, value_b: int) -> bool:
        """Return whether a seam follows from a rewrite, and is no change of wiring as well."""
        values = (value_a, value_b)
        members = [(at, value & NODE_MASK) for at, value in enumerate(values)]
        new = [at for at in (0, 1) if members[at] in self.joined]
        if len(new) != 1:
            return len(new) == 2
        # Nodes on one side only were put into an edge, if they start from where that edge did.
        at, kept = new[0], values[1 - new[0]]
        if is_constant(self.sides[1 - at], kept) and is_constant(self.sides[at], values[at]):
            return True
        start = self.sides[1 - at].partner[kept & NODE_MASK] | kept & ~NODE_MASK
        group = self.group_of[members[at]]
        if group not in self._arguments:
            self._arguments[group] = {
                (side, value)
                for side, node in self.groups[group]
                for value in self.sides[side].net.edges[node]
            }
        return (at, start) in self._arguments[group]

    def __iter__(self) -> Iterator[Rewrite]:
        for group in self.groups:
            is_moved = len(group) == 1 and group[0] in self.moved
            # The stored half of a moved constant is told with the operation that gave it.
            if is_moved and self.sides[group[0][0]].net.is_source(group[0][1]):
                continue
            removed, added = (
                sorted((node for at, node in group if at == wanted), key=side.net.rank.__getitem__)
                for wanted, side in enumerate(self.sides)
            )
            yield Rewrite(removed, added, is_moved)
