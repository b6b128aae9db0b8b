"""Which operation writes what each one reads, and walks along those edges."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from irdump.model import Graph, Module, Operand, Operation

N = TypeVar("N", bound=Hashable)

CONSTANT_ROLES = ("constant", "parameter")
GIVEN_ROLES = ("input", "constant", "parameter", "state", "capture")
"""An operand in one of these roles has a value without any operation writing it."""


def reads(operation: Operation) -> list[int]:
    return [each for each in operation.inputs if each is not None] + operation.dependencies


def data_reads(operation: Operation) -> list[int]:
    """The operands whose bytes it needs. Only a subgraph's dependencies are more than shapes."""
    return reads(operation) if operation.subgraphs else present(operation.inputs)


def present(operand_ids: Iterable[int | None]) -> list[int]:
    return [each for each in operand_ids if each is not None]


def phases(graph: Graph, operation: Operation) -> list[str]:
    """Where a backward pass revisits operations, all are forward, and those are backward too."""
    own = operation.phase or ("forward" if graph.derived(_is_revisited) else None)
    return [*([own] if own else []), *([] if operation.backward_step is None else ["backward"])]


def _is_revisited(graph: Graph) -> bool:
    return any(operation.backward_step is not None for operation in graph.operations)


class Flow:
    """The dataflow of one graph. Operations go by their position in `graph.operations`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.operands: dict[int, Operand] = {operand.id: operand for operand in graph.operands}
        self.given = {operand.id for operand in graph.operands if operand.role in GIVEN_ROLES}
        self.given.update(present(graph.inputs))
        self.writers: dict[int, list[int]] = {}
        for position, operation in enumerate(graph.operations):
            for operand_id in operation.outputs:
                if operand_id is not None:
                    self.writers.setdefault(operand_id, []).append(position)

    def writer(self, operand_id: int, reader: int) -> int | None:
        """The latest write before `reader`. In an unsorted graph, the first one after it."""
        writers = self.writers.get(operand_id)
        if not writers:
            return None
        if writers[0] < reader:
            return writers[bisect_left(writers, reader) - 1]
        return None if operand_id in self.given and not self.graph.single_assignment else writers[0]

    def origin(self, operand_id: int) -> int:
        """The operand that is really read: a view that nothing writes stands for its source."""
        return self._origins.get(operand_id, operand_id)

    @cached_property
    def _origins(self) -> dict[int, int]:
        return roots(
            {
                operand.id: operand.view_of
                for operand in self.graph.operands
                if operand.view_of is not None and operand.id not in self.writers
            }
        )

    def producer(self, operand_id: int, reader: int) -> int | None:
        return self.writer(self.origin(operand_id), reader)

    @cached_property
    def producers(self) -> list[list[int]]:
        return [
            present(self.producer(operand_id, position) for operand_id in reads(operation))
            for position, operation in enumerate(self.graph.operations)
        ]

    @cached_property
    def consumers(self) -> list[list[int]]:
        consumers: list[list[int]] = [[] for _ in self.graph.operations]
        for position, producers in enumerate(self.producers):
            for producer in producers:
                consumers[producer].append(position)
        return consumers


def roots(parents: dict[int, int]) -> dict[int, int]:
    """Where each chain of parents ends. A chain that loops ends at one of its members."""
    found: dict[int, int] = {}
    for start in parents:
        chain: dict[int, None] = {}
        node = start
        while node in parents and node not in found and node not in chain:
            chain[node] = None
            node = parents[node]
        found.update(dict.fromkeys(chain, found.get(node, node)))
    return found


def reach(starts: Iterable[N], edges: Callable[[N], Iterable[N]], radius: int = -1) -> set[N]:
    """The nodes at most `radius` edges from a start. A negative radius sets no bound."""
    seen = set(starts)
    frontier = list(seen)
    while frontier and radius:
        found = {other for node in frontier for other in edges(node) if other not in seen}
        seen |= found
        frontier = list(found)
        radius -= 1
    return seen


def postorder(
    starts: Iterable[N], edges: Callable[[N], Iterable[N]], seen: set[N] | None = None
) -> Iterator[N]:
    """Depth first, each node after all that it leads to. `seen` is passed over, and added to."""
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


def cycles(nodes: Iterable[N], edges: Callable[[N], Iterable[N]]) -> list[list[N]]:
    """Each group of nodes that all lead to one another, itself included for a node alone."""
    order = list(postorder(nodes, edges))
    incoming: dict[N, list[N]] = {node: [] for node in order}
    for node in order:
        for other in edges(node):
            incoming[other].append(node)
    seen: set[N] = set()
    groups = (list(postorder([node], incoming.__getitem__, seen)) for node in reversed(order))
    return [group for group in groups if group[1:] or (group and group[0] in incoming[group[0]])]


def shortest_cycle(start: N, group: list[N], edges: Callable[[N], Iterable[N]]) -> list[N]:
    """A shortest path within the group from `start` back to it, with `start` at both ends."""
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


def call_graph(module: Module) -> dict[str, list[str]]:
    """For each graph, the graphs of the module that it calls."""
    names = {graph.name for graph in module.graphs}
    return {
        graph.name: [
            name
            for operation in graph.operations
            for name in operation.subgraphs.values()
            if name in names
        ]
        for graph in module.graphs
    }
