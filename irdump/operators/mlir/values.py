"""Follows an operand to the constant that it is, through the regions that capture it."""

from functools import cached_property

from irdump.model import Graph, Module, Operand, Operation, Value


class Values:
    """Looks across the graphs of one module."""

    def __init__(self, module: Module) -> None:
        self.module = module

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        return self.module.graphs_by_name()

    @cached_property
    def holders(self) -> dict[str, tuple[Graph, Operation]]:
        """For each graph that is a region or a callee, the first operation that names it."""
        return {
            name: (graph, operation)
            for graph in reversed(self.module.graphs)
            for operation in graph.operations
            for name in operation.subgraphs.values()
        }

    def source(self, graph: Graph, operand_id: int | None) -> tuple[Graph, Operand | None]:
        """Return the operand that a capture stands for, and its graph."""
        operand = None if operand_id is None else graph.operand(operand_id)
        # A damaged module may capture in a circle.
        for _ in self.module.graphs:
            if operand is None or operand.outer is None or graph.name not in self.holders:
                break
            graph = self.holders[graph.name][0]
            operand = graph.operand(operand.outer)
        return graph, operand

    def producer(self, graph: Graph, operand_id: int | None) -> tuple[Graph, Operation | None]:
        graph, operand = self.source(graph, operand_id)
        return graph, graph.producer(operand.id) if operand else None

    def constant(self, graph: Graph, operand_id: int | None) -> Value:
        """Return the operand's value, or None where it is no small constant."""
        operand = self.source(graph, operand_id)[1]
        return operand.value if operand else None
