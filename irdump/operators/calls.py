"""An operation together with its operands, which is what a dialect is asked about."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from irdump.model import Graph, Operand, Operation, Ref, Shape, Value, element_count, true_shape
from irdump.model.index import CONSTANT_ROLES
from irdump.operators.expressions import Size
from irdump.operators.size_text import stated_size

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Input:
    """The value of the operation's input at this position, which the file does not hold."""

    position: int


# In each of these, None says that the file gives nothing, or nothing that makes sense.
Integer = int | Input | None
Integers = tuple[int | Input, ...] | Input | None
Scalar = float | Input | None

Port = int | Shape | None
"""A tensor of an operation: an input by its position, the first result for None, or the shape of
one that the operation does not list by itself."""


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
    operands: Mapping[Any, Operand]
    """The graph's operands by their ids."""
    asked: set[str] | None = None
    """Collects the attributes that a meaning is made of, for `Dialect.attributes_at_default`."""
    seen: set[str] | None = None
    """Collects the attributes that a rule has looked at, for `Dialect.passed_over`."""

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

    def shape(self, port: Port, least_rank: int = 0) -> tuple[Size, ...]:
        """Return the sizes of the tensor at that port, with their symbols, or raise `Unknown`."""
        if isinstance(port, tuple):
            operand: Operand | None = Operand(0, shape=port)
        else:
            operand = self.output() if port is None else self.input(port)
        shape = true_shape(operand) or ()
        if not any(type(size) is str for size in shape):
            return sizes(operand, least_rank)
        if len(shape) < least_rank:
            raise Unknown("malformed")
        known = tuple([size for size in map(stated_size, shape) if size is not None])
        if len(known) < len(shape):
            raise Unknown("dimension")
        return known

    def stated_shape(self, position: int | None) -> Shape:
        """Return that input's shape, or the result's for None. It is empty where there is none."""
        operand = self.output() if position is None else self.input(position)
        return (operand and true_shape(operand)) or ()

    def given(self, position: int) -> int | None:
        """Return the position if the operation has that optional input, and else None."""
        return None if self.input(position) is None else position

    def input_integers(self, position: int, default: Integers = None) -> Integers:
        """Return that input's elements if it is a small constant, and the default without it."""
        operand = self.input(position)
        if operand is None:
            return default
        elements = integers(operand.value) if operand.role in CONSTANT_ROLES else None
        return Input(position) if elements is None else elements

    def input_integer(self, position: int, default: Integer = None) -> Integer:
        """Return that input's one element if it is a constant, and the default without it."""
        elements = self.input_integers(position)
        if elements is None:
            return default
        return elements[0] if isinstance(elements, tuple) and elements else Input(position)

    def input_numbers(self, position: int) -> tuple[float, ...] | None:
        """Return that input's elements if it is a small constant, and else None."""
        operand = self.input(position)
        value = operand.value if operand and operand.role in CONSTANT_ROLES else None
        return floats(value if isinstance(value, list) else [value])

    def input_value(self, position: int, default: Scalar = None) -> Scalar:
        """Return a reference to that input, or the default where it is left out."""
        return default if self.input(position) is None else Input(position)

    def integer(self, name: str, default: int | None = None) -> int | None:
        """Return an attribute or the default, and None for one that is no integer."""
        value = self.peek(name, default)
        return self._held(name, value if type(value) is int else None)

    def integers(self, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...] | None:
        """Return an attribute or the default, and None for one that holds more than integers."""
        return self._held(name, integers(self.peek(name, default)))

    def number(self, name: str, default: float | None = None) -> float | None:
        """Return an attribute or the default, and None for one that is no number."""
        value = self.peek(name, default)
        return self._held(name, value if isinstance(value, int | float) else None)

    def word(self, name: str, default: str | None = None) -> str | None:
        """Return an attribute or the default in lower case, and None for one that is no text."""
        value = self.peek(name, default)
        return self._held(name, value.lower() if isinstance(value, str) else None)

    def flag(self, name: str, default: bool = False) -> bool:
        """Return whether an attribute is true or a number other than zero."""
        return self._held(name, bool(self.peek(name, default)))

    def peek(self, name: str, default: Value = None) -> Value:
        """Return an attribute of which the meaning will hold only a part.

        Unlike the five accessors above, this does not let the attribute count as at its default.
        """
        if self.seen is not None:
            self.seen.add(name)
        return self.operation.attrs.get(name, default)

    def attr(self, name: str, default: T) -> T:
        """Return an attribute or the default. One of another type than that raises `Unknown`."""
        value: Any = self.peek(name)
        if value is not None and not isinstance(value, type(default)):
            raise Unknown("malformed")
        return default if value is None else value

    def _held(self, name: str, value: T) -> T:
        if self.asked is not None and value is not None:
            self.asked.add(name)
        return value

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


def integers(value: object) -> tuple[int, ...] | None:
    """Return `(2, 3)` for `[2, 3]`, `(2,)` for 2, and None for anything else."""
    items: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    return None if isinstance(value, Ref) or {*map(type, items)} - {int} else tuple(items)


def floats(value: object) -> tuple[float, ...] | None:
    """Return a list of numbers as a tuple, and None for anything else."""
    is_numbers = isinstance(value, list) and {*map(type, value)} <= {int, float}
    return tuple(value) if isinstance(value, list) and is_numbers else None


def calls(graph: Graph) -> Iterator[Call]:
    """Yield a `Call` for each operation of the graph, in order."""
    operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
    return (Call(graph, operation, operands) for operation in graph.operations)


def first_of_each_signature(graph: Graph) -> list[int]:
    """Return for each operation the position of the first with its type, attributes and operands.

    Operands go by their types and values. A large graph repeats a few such signatures.
    """
    numbers: dict[Hashable, int] = {}
    kinds: dict[int | None, int] = {}
    for at in graph.operands:
        stored = at.role and (at.role, repr((at.value, at.quantization)))
        key = at.dtype, at.shape, at.inferred_shape, at.layout, stored
        kinds[at.id] = numbers.setdefault(key, len(numbers))
    firsts: dict[Hashable, int] = {}
    kind = kinds.get
    return [
        position
        if at.subgraphs
        else firsts.setdefault(
            (
                at.type,
                *map(kind, at.inputs),
                repr(at.attrs) if at.attrs else "",
                *map(kind, at.outputs),
            ),
            position,
        )
        for position, at in enumerate(graph.operations)
    ]
