"""Tells apart nodes that look alike, in a way that does not depend on their numbers.

This is colour refinement. Nodes of one colour are split by the colours of their neighbours, and
each split may cause others. In a row of equal heads, the ends differ first, and the rest follow:

    a - a - a - a - a        b - a - a - a - c        b - d - a - e - c

Only the neighbours of nodes that just changed colour are looked at, and the largest part of a class
keeps its colour. So a node changes colour at most log n times, and a long row costs no more than
its length.

Where it stalls, the nodes still tied are taken to be interchangeable, and one is singled out. That
is wrong only for rare regular structures (graph isomorphism in general has no fast answer).
"""

from collections.abc import Iterable, Mapping
from typing import Any

from irdump.model.walks import components

Neighbours = dict[int, list[tuple[int, int]]]
"""For each node, its edges in both directions: a tag for the kind of edge, and the other node."""


def distinguish(colours: dict[int, int], edges: Iterable[tuple[int, int, int]]) -> dict[int, int]:
    """Return a colour of its own for each node. An edge is a node, a tag and the node it reads."""
    neighbours: Neighbours = {node: [] for node in colours}
    for node, tag, other in edges:
        neighbours[node].append((tag, other))
        neighbours[other].append((-tag, node))
    partition = _Partition(colours, neighbours)
    partition.refine(list(colours))
    # Refinement cannot count: it takes one ring of six for two rings of three.
    tied = {node for members in partition.classes if len(members) > 1 for node in members}
    parts = components(tied, lambda node: [other for _, other in neighbours[node] if other in tied])
    sizes = {node: (len(part),) for part in parts for node in part}
    partition.refine(partition.split(sizes))
    for members in partition.classes:
        while len(members) > 1:
            chosen, _ = members.popitem()
            partition.refine(partition.recolour([chosen]))
    return partition.colours


class _Partition:
    """Colours are positions in `classes`, handed out in an order that only structure decides."""

    def __init__(self, colours: dict[int, int], neighbours: Neighbours) -> None:
        self.neighbours = neighbours
        rank = {colour: position for position, colour in enumerate(sorted(set(colours.values())))}
        self.colours = {node: rank[colour] for node, colour in colours.items()}
        self.classes: list[dict[int, None]] = [{} for _ in rank]
        for node, colour in self.colours.items():
            self.classes[colour][node] = None

    def refine(self, changed: list[int]) -> None:
        while changed:
            heard: dict[int, list[tuple[int, int]]] = {}
            for node in changed:
                for tag, other in self.neighbours[node]:
                    heard.setdefault(other, []).append((tag, self.colours[node]))
            changed = self.split({node: tuple(sorted(news)) for node, news in heard.items()})

    def split(self, looks: Mapping[int, tuple[Any, ...]]) -> list[int]:
        """Part each class by the looks of those that have one. Return the nodes that changed."""
        touched: dict[int, dict[tuple[Any, ...], list[int]]] = {}
        for node, look in looks.items():
            touched.setdefault(self.colours[node], {}).setdefault(look, []).append(node)
        changed = []
        for colour, by_look in sorted(touched.items()):
            members = self.classes[colour]
            parts = [by_look[look] for look in sorted(by_look)]
            largest = max(parts, key=len)
            if len(largest) > len(members) - sum(map(len, parts)):
                parts.remove(largest)
                parts.append([node for node in members if node not in looks])
                self.classes[colour] = dict.fromkeys(largest)
            for part in filter(None, parts):
                for node in part:
                    del members[node]
                changed += self.recolour(part)
        return changed

    def recolour(self, nodes: list[int]) -> list[int]:
        """Give the nodes, which have left their class, a new colour, and return them."""
        self.colours.update(dict.fromkeys(nodes, len(self.classes)))
        self.classes.append(dict.fromkeys(nodes))
        return nodes
