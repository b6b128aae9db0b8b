"""What a picture shows of a graph: its operations and the values between them, but no constants."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from irdump.model import Graph, Operand, Operation
from irdump.model.index import Index, present, reads


class Link(NamedTuple):
    """One value on its way between two positions. None stands for the outside of the graph."""

    operand: int
    source: int | None
    target: int | None


class Flow:
    """A graph with its constants folded into the operations that read them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.index = graph.derived(Index)
        self.constants = self.index.constants
        self.is_drawn = [
            not self._only_gives_constants(position, operation)
            for position, operation in enumerate(graph.operations)
        ]

    def _only_gives_constants(self, position: int, operation: Operation) -> bool:
        if operation.subgraphs or not operation.outputs:
            return False
        gives_constants = all(result in self.constants for result in operation.outputs)
        return gives_constants and bool(self.index.consumers[position])

    def constants_of(self, operation: Operation) -> list[Operand]:
        """Return the constants among its inputs, in order."""
        return [self.constants[read] for read in operation.inputs if read in self.constants]

    def source(self, operand_id: int, reader: int) -> int | None:
        """Return the drawn operation whose result `reader` gets, or None."""
        producer = self.index.producer(operand_id, reader)
        return producer if producer is not None and self.is_drawn[producer] else None

    @cached_property
    def links(self) -> list[Link]:
        """Every read of a value that is no constant, and then the graph's outputs."""
        return list(self._links())

    def _links(self) -> Iterator[Link]:
        operations = self.graph.operations
        for position, operation in enumerate(operations):
            for read in reads(operation) if self.is_drawn[position] else ():
                if read not in self.constants:
                    yield Link(read, self.source(read, position), position)
        for output in present(self.graph.outputs):
            yield Link(output, self.source(output, len(operations)), None)

    @cached_property
    def widths(self) -> list[int]:
        """For each position, how many links a cut just before it would sever."""
        changes = [0] * (len(self.graph.operations) + 1)
        for _, source, target in self.links:
            if source is not None and target is not None and source < target:
                changes[source + 1] += 1
                changes[target + 1] -= 1
        return list(accumulate(changes))
