"""Tells apart nodes that look alike, in a way that does not depend on their numbers.

This is colour refinement. Where it stalls, the nodes still tied are taken to be interchangeable,
which is wrong only for rare regular structures (graph isomorphism in general has no fast answer).
"""

from collections import Counter
from hashlib import blake2b

from irdump.model.walks import postorder

Neighbours = dict[int, list[tuple[int, int]]]
"""For each node, its edges in both directions: a tag for the kind of edge, and the other node."""


def mix(*parts: object) -> int:
    """A hash that is the same in every process, unlike `hash`."""
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest())


def distinguish(colours: dict[int, int], neighbours: Neighbours) -> None:
    """Change the colours until no two nodes have the same."""
    work = [list(colours)]
    while work:
        group = work.pop()
        uses = _refine(group, colours, neighbours)
        tied = [node for node in group if uses[colours[node]] > 1]
        twins: Counter[int] = Counter()
        for part in _connected_parts(tied, neighbours):
            if len(part) == len(group):
                chosen = min(part, key=colours.__getitem__)
                colours[chosen] = mix(colours[chosen])
            else:
                # Equal parts are numbered whole, so that many twins cost no more than one each.
                look = mix(*sorted(colours[node] for node in part))
                twins[look] += 1
                colours.update({node: mix(colours[node], look, twins[look]) for node in part})
            if len(part) > 1:
                work.append(part)


def _refine(group: list[int], colours: dict[int, int], neighbours: Neighbours) -> Counter[int]:
    """Mix in the neighbours' colours for as long as that splits a class. Gives the class sizes."""
    uses = Counter(colours[node] for node in group)
    while len(uses) < len(group):
        colours.update(
            {
                node: mix(colours[node], *sorted((tag, colours[n]) for tag, n in neighbours[node]))
                for node in group
                if uses[colours[node]] > 1
            }
        )
        before, uses = len(uses), Counter(colours[node] for node in group)
        if len(uses) == before:
            break
    return uses


def _connected_parts(nodes: list[int], neighbours: Neighbours) -> list[list[int]]:
    members = set(nodes)

    def adjacent(node: int) -> list[int]:
        return [other for _, other in neighbours[node] if other in members]

    seen: set[int] = set()
    parts = (list(postorder([node], adjacent, seen)) for node in nodes)
    return [part for part in parts if part]
