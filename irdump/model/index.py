"""Which operation writes what each one reads. Adapters, analyses and `Graph` share this index."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from irdump.model.walks import inverted, roots

if TYPE_CHECKING:
    from irdump.model.records import Graph, Module, Operand, Operation

CONSTANT_ROLES = ("constant", "parameter")
GIVEN_ROLES = ("input", "constant", "parameter", "state", "capture")
"""An operand in one of these roles has a value without any operation writing it."""


def reads(operation: Operation) -> list[int]:
    """Return the ids of the operands that it takes or needs."""
    return [read for read in operation.inputs if read is not None] + operation.dependencies


def data_reads(operation: Operation) -> list[int]:
    """Return the operands whose bytes it needs. Without a subgraph, dependencies are shapes."""
    return reads(operation) if operation.subgraphs else present(operation.inputs)


def present(operand_ids: Iterable[int | None]) -> list[int]:
    """Return the ids that are not None."""
    return [operand_id for operand_id in operand_ids if operand_id is not None]


def phases(graph: Graph, operation: Operation) -> list[str]:
    """Return the phases that it runs in: both, for one that a backward pass revisits."""
    own = operation.phase or ("forward" if graph.derived(_is_revisited) else None)
    return [*([own] if own else []), *([] if operation.backward_step is None else ["backward"])]


def _is_revisited(graph: Graph) -> bool:
    return any(operation.backward_step is not None for operation in graph.operations)


class Index:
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
        """Return the latest write before `reader` or, in an unsorted graph, the first after it."""
        writers = self.writers.get(operand_id)
        if not writers:
            return None
        if writers[0] < reader:
            return writers[bisect_left(writers, reader) - 1]
        return None if operand_id in self.given and not self.graph.single_assignment else writers[0]

    def origin(self, operand_id: int) -> int:
        """Return the operand that is read: a view that nothing writes stands for its source."""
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

    @cached_property
    def constants(self) -> dict[int | None, Operand]:
        """The weights and literals by id: stored, or held by an operation that reads nothing.

        `operators.constants` adds what is computed from them, and leaves out what training changes.
        """
        operations = self.graph.operations
        return {
            operand.id: operand
            for operand in self.graph.operands
            if operand.role in CONSTANT_ROLES
            and not any(operations[at].inputs for at in self.writers.get(operand.id, ()))
        }

    def producer(self, operand_id: int, reader: int) -> int | None:
        """Return the operation whose result `reader` gets when it reads the operand, or None."""
        return self.writer(self.origin(operand_id), reader)

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """For each operand, the operations that take or need it."""
        readers: dict[int, list[int]] = {}
        for position, operation in enumerate(self.graph.operations):
            for operand_id in set(reads(operation)):
                readers.setdefault(operand_id, []).append(position)
        return readers

    @cached_property
    def producers(self) -> list[list[int]]:
        """For each operation, those whose results it reads."""
        return [
            present(self.producer(operand_id, position) for operand_id in reads(operation))
            for position, operation in enumerate(self.graph.operations)
        ]

    @cached_property
    def consumers(self) -> list[list[int]]:
        """For each operation, those that read its results."""
        return inverted(self.producers)


def call_graph(module: Module) -> dict[str, list[str]]:
    """Return, for each graph, the names of the graphs of the module that it calls."""
    graphs = module.graphs_by_name()
    return {
        graph.name: [
            name
            for operation in graph.operations
            for name in operation.subgraphs.values()
            if name in graphs
        ]
        for graph in graphs.values()
    }
