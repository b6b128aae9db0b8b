"""What a dialect says of the memory that results take."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from irdump.model import Graph, Operand, Operation, Shape
from irdump.operators.calls import Call

Path = tuple[int, ...]
"""The indices that lead to an element of a tuple. The empty path is the whole."""


class Element(NamedTuple):
    """One array in a tuple."""

    path: Path
    dtype: str | None
    shape: Shape | None
    size: int | None
    padding: int = 0
    """The bytes that its layout takes beyond `size`."""


class Share(NamedTuple):
    """An output that lies on an input, by their positions. Either may be a part of a tuple."""

    output: int
    input: int
    output_path: Path = ()
    input_path: Path = ()


class Sharing:
    """The part of a dialect that `memory` asks."""

    selections: Container[str] = ()
    """The operators that read no more of a tuple than the part that they share."""
    parameters: Container[str] = ()
    """The operators that only name an input of the graph, which is there from its start."""
    has_captures = True
    """Whether the dependencies of an operation with subgraphs are read, or only come first."""

    def operator(self, operation: Operation) -> str:
        """Return the name under which the dialect's tables list the operation."""
        return operation.type

    def elements(self, operand: Operand) -> Sequence[Element] | None:
        """Return the arrays in a tuple, which each have a life of their own, or None."""
        return None

    def padding(self, operand: Operand) -> int:
        """Return the bytes that an array's layout takes beyond those of its elements."""
        return 0

    def shares(self, call: Call) -> list[Share]:
        """Return the outputs that take no memory of their own."""
        return []

    def reuses(self, call: Call) -> list[Share]:
        """Return the outputs that are written over an input of their size, if it dies there."""
        return []

    def joins(self, call: Call) -> bool:
        """Return whether the result is the inputs, which already lie end to end."""
        return False

    def carries(self, graph: Graph) -> list[Share]:
        """Return the graph's outputs that replace its inputs: donated buffers and loop state."""
        return []

    def donated(self, graph: Graph) -> list[tuple[int, Path]]:
        """Return the inputs that the caller gives up, by their positions and paths.

        JAX marks them on a function's arguments, whichever dialect its body is lowered to.
        """
        return [
            (position, ())
            for position in range(len(graph.inputs) if graph.attrs else 0)
            if f"arg{position}.tf.aliasing_output" in graph.attrs
            or graph.attrs.get(f"arg{position}.jax.buffer_donor")
        ]

    def is_kernel(self, graph: Graph) -> bool:
        """Return whether the graph is the inside of one kernel, whose values take no memory."""
        return False
