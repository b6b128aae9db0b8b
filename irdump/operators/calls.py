"""An operation together with its operands, which is what a dialect is asked about."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from irdump.model import Graph, Operand, Operation, element_count, true_shape

T = TypeVar("T")


class Unknown(Exception):
    """Raised by a dialect for a question that the module does not hold the answer to.

    `reason` is `shape` where a shape is missing, `dimension` where a size is symbolic or unknown,
    `operator` where the operator is, and `malformed` where the operation makes no sense. Any other
    reason is printed as it is, after "No MACs for 3 operations,".
    """

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Call(NamedTuple):
    """The graph may be broken in any way, so every accessor checks what it returns."""

    graph: Graph
    operation: Operation
    operands: Mapping[int | None, Operand]

    def input(self, position: int) -> Operand | None:
        """Return that input, or None where it is left out or dangles."""
        return self._operand(self.operation.inputs, position)

    def output(self, position: int = 0) -> Operand | None:
        return self._operand(self.operation.outputs, position)

    def input_shape(self, position: int, least_rank: int = 0) -> tuple[int, ...]:
        """Return that input's sizes, all numbers, or raise `Unknown`."""
        return sizes(self.input(position), least_rank)

    def output_shape(self, position: int = 0, least_rank: int = 0) -> tuple[int, ...]:
        return sizes(self.output(position), least_rank)

    def attr(self, name: str, default: T) -> T:
        """Return an attribute or the default. One of another type than that raises `Unknown`."""
        value: Any = self.operation.attrs.get(name)
        if value is not None and not isinstance(value, type(default)):
            raise Unknown("malformed")
        return default if value is None else value

    def _operand(self, ids: list[int | None], position: int) -> Operand | None:
        return self.operands.get(ids[position]) if -len(ids) <= position < len(ids) else None


def sizes(operand: Operand | None, least_rank: int = 0) -> tuple[int, ...]:
    """Return the operand's shape where all of it is numbers, and raise `Unknown` elsewhere."""
    if operand is None or (shape := true_shape(operand)) is None:
        raise Unknown("malformed" if operand is None else "shape")
    known = tuple([size for size in shape if type(size) is int and size >= 0])
    if len(known) < len(shape):
        raise Unknown("dimension")
    if len(known) < least_rank or element_count(known) is None:
        raise Unknown("malformed")
    return known


def calls(graph: Graph) -> Iterator[Call]:
    """Yield a `Call` for each operation of the graph, in order."""
    operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
    return (Call(graph, operation, operands) for operation in graph.operations)
