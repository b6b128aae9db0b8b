"""Which values are the same in every run: stored constants, and all that follows from them alone.

`Index.constants` has the stored ones, which is all that a listing or a picture needs to know.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from irdump.model import Graph, Module, Operation
from irdump.model.index import Index, call_graph, data_reads, present
from irdump.model.walks import postorder
from irdump.operators.randomness import is_random


class Fixed(NamedTuple):
    """The part of a graph that could be worked out before it runs."""

    operands: set[int]
    """The ids of the constants. A view that nothing writes goes by its `Index.origin`."""
    operations: set[int]
    """The positions of the operations that hold or compute them."""


class Constants:
    """Answers for the graphs of one module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._fixed: dict[str, Fixed] = {}

    def is_constant(self, graph: Graph, operand_id: int) -> bool:
        """Return whether the operand has the same value in every run."""
        return graph.derived(Index).origin(operand_id) in self.fixed(graph).operands

    def fixed(self, graph: Graph) -> Fixed:
        """Return the graph's constants, and the operations that give them."""
        if graph.name not in self._fixed:
            self._fixed[graph.name] = self._spread(graph.derived(Index))
        return self._fixed[graph.name]

    def _spread(self, index: Index) -> Fixed:
        operations, constants = index.graph.operations, _unchanging(index)
        fixed = Fixed(constants, set())
        # The graph may be unsorted, so an operation waits at its first read that is no constant.
        waiting: dict[int, list[tuple[int, Iterator[int]]]] = {}
        queue = list(enumerate(map(iter, map(data_reads, operations)))) if constants else []
        for position, unread in queue:
            for read in map(index.origin, unread):
                if read not in constants:
                    waiting.setdefault(read, []).append((position, unread))
                    break
            else:
                operation = operations[position]
                if _gives_constants(operation, index, constants) and not self._draws(operation):
                    fixed.operations.add(position)
                    for result in present(operation.outputs):
                        constants.add(result)
                        queue += waiting.pop(result, ())
        return fixed

    def _draws(self, operation: Operation) -> bool:
        """Return whether it draws random numbers, itself or in a subgraph."""
        callees = operation.subgraphs.values()
        return is_random(operation) or any(name in self._random_graphs for name in callees)

    @cached_property
    def _random_graphs(self) -> set[str]:
        graphs, calls = self.module.graphs_by_name(), call_graph(self.module)
        names: set[str] = set()
        for name in postorder(calls, calls.__getitem__):
            if names.intersection(calls[name]) or any(map(is_random, graphs[name].operations)):
                names.add(name)
        return names


def is_literal(operation: Operation) -> bool:
    """Return whether its type says that it states a constant, even one that is no tensor."""
    return not operation.inputs and "constant" in operation.type.lower().split(".")


def _unchanging(index: Index) -> set[int]:
    """Return the stored constants, less the weights that training or an update changes."""
    operands = index.graph.operands
    changing = {link for operand in operands for link in (operand.gradient_of, operand.updates)}
    return {
        operand.id
        for operand in index.constants.values()
        if operand.id not in changing and not any(place.holds for place in operand.placements)
    }


def _gives_constants(operation: Operation, index: Index, constants: set[int]) -> bool:
    """Return whether an operation that reads only constants has constant results."""
    outputs = present(operation.outputs)
    if not outputs or any(len(index.writers[output]) > 1 for output in outputs):
        return False
    # What reads a variable may take a constant, which is only the variable's first value.
    needs = map(index.operands.get, operation.dependencies)
    if any(need and need.role == "state" for need in needs):
        return False
    if not data_reads(operation):
        return constants.issuperset(outputs)
    results = map(index.operands.get, outputs)
    return all(
        result and result.id not in index.given and result.updates is None for result in results
    )
