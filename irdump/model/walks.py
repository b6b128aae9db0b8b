"""Walks over any graph that is given as a function from a node to its neighbours.

None recurses, so a chain of a million operations is as safe as a short one.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def roots(parents: dict[N, N]) -> dict[N, N]:
    """Return where each chain of parents ends. A chain that loops ends at one of its members."""
    ends: dict[N, N] = {}
    for start in parents:
        chain: dict[N, None] = {}
        node = start
        while node in parents and node not in ends and node not in chain:
            chain[node] = None
            node = parents[node]
        ends.update(dict.fromkeys(chain, ends.get(node, node)))
    return ends


def inverted(edges: list[list[int]], order: Iterable[int] | None = None) -> list[list[int]]:
    """Return, for each numbered node, those with an edge to it: by number, or in that order."""
    incoming: list[list[int]] = [[] for _ in edges]
    for node in range(len(edges)) if order is None else order:
        for other in edges[node]:
            incoming[other].append(node)
    return incoming


def reach(starts: Iterable[N], edges: Callable[[N], Iterable[N]], radius: int = -1) -> set[N]:
    """Return the nodes at most `radius` edges from a start. A negative radius sets no bound."""
    seen = set(starts)
    frontier = set(seen)
    while frontier and radius:
        frontier = {other for node in frontier for other in edges(node) if other not in seen}
        seen |= frontier
        radius -= 1
    return seen


def postorder(
    starts: Iterable[N], edges: Callable[[N], Iterable[N]], seen: set[N] | None = None
) -> Iterator[N]:
    """Yield each node after all that it leads to. Nodes in `seen` are skipped, and it grows."""
    seen = set() if seen is None else seen
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(edges(start)))]
        while stack:
            for other in stack[-1][1]:
                if other not in seen:
                    seen.add(other)
                    stack.append((other, iter(edges(other))))
                    break
            else:
                yield stack.pop()[0]


def components(starts: Iterable[N], edges: Callable[[N], Iterable[N]]) -> list[list[N]]:
    """Return, for each start that no earlier one leads to, the nodes that it is first to reach."""
    seen: set[N] = set()
    return [list(postorder([start], edges, seen)) for start in starts if start not in seen]


def cycles(nodes: Iterable[N], edges: Callable[[N], Iterable[N]]) -> list[list[N]]:
    """Return each group of nodes that all lead to one another. One node alone needs a self-loop."""
    order = list(postorder(nodes, edges))
    incoming: dict[N, list[N]] = {node: [] for node in order}
    for node in order:
        for other in edges(node):
            incoming[other].append(node)
    groups = components(reversed(order), incoming.__getitem__)
    return [group for group in groups if group[1:] or group[0] in incoming[group[0]]]


def shortest_cycle(start: N, group: list[N], edges: Callable[[N], Iterable[N]]) -> list[N]:
    """Return a shortest path within the group from `start` back to it: `[a, b, c, a]`."""
    members = set(group)
    came_from: dict[N, N] = {}
    queue = [start]
    for node in queue:
        for other in edges(node):
            if other in members and other not in came_from:
                came_from[other] = node
                queue.append(other)
    path = [start, came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
