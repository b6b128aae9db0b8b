"""The nodes of the normal form, and the views through which they read one another."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from irdump.model import Operand, Operation
from irdump.model.dtypes import code_bits
from irdump.transforms.normal.strides import Axes, Axis, flattened, merged, shape_of

Array = NDArray[Any]
Attrs = tuple[tuple[str, Any], ...]

INPUT, STORED, LITERAL, UNKNOWN = "input", "stored", "literal", "unknown"

ODD_TYPE = "irdump does not compute with its type"

_MANTISSAS = {"f64": 53, "f32": 24, "tf32": 11, "f16": 11, "bf16": 8}


class NoNormalForm(Exception):
    """Raised for an operation whose numbers irdump cannot account for. The argument says why."""


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A flat tensor of `count` elements. evaluation.py defines each kind."""

    kind: str
    count: int
    dtype: str
    operands: tuple["View", ...] = ()
    attrs: Attrs = ()
    origins: tuple[Operation, ...] = ()
    """The source's operations that went into it."""
    depth: int = 0
    products: int = 0
    """The most products on any path to it, which a lost activation or bias does not change."""
    is_constant: bool = False
    array: Array | None = None
    """The elements of a constant that is small or made up. Larger ones are read when needed."""
    weights: tuple[Operand, ...] = ()
    """The stored tensors that a constant is made of."""
    absence: str | None = None
    """Why the elements of a constant are not at hand."""
    precision: str | None = None
    """The coarsest type, other than f32, that the numbers of a constant have been held in."""
    is_summed: bool = False
    """Whether a constant comes of a long sum, whose rounding depends on who computed it."""

    def attr(self, name: str) -> Any:
        return dict(self.attrs)[name]


class View(NamedTuple):
    """`factor` times the elements of a node at those strides."""

    node: Node
    offset: int
    axes: Axes
    dtype: str
    factor: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.axes)

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def runs(self) -> Axis:
        """The runs of the flattened tensor."""
        return flattened(self.axes)

    @property
    def distinct(self) -> int:
        """How many elements it has, not counting repeats."""
        return prod([size for axis in self.axes for size, stride in axis if stride])

    @property
    def is_constant(self) -> bool:
        return self.node.is_constant

    @property
    def is_float(self) -> bool:
        return family(self.dtype) == "float"

    @property
    def is_whole(self) -> bool:
        """Whether it has each element of its node once, in whatever order."""
        ordered = merged(sorted(self.runs, key=lambda run: -run[1]))
        return not self.offset and ordered == merged([(self.node.count, 1)])

    @property
    def place(self) -> Hashable:
        """What views of the same elements have in common."""
        return self.node, self.offset, self.axes

    def with_axis(self, axis: int, runs: Axis) -> "View":
        return self._replace(axes=(*self.axes[:axis], runs, *self.axes[axis + 1 :]))

    def unsqueezed(self, axis: int = 0) -> "View":
        return self._replace(axes=(*self.axes[:axis], (), *self.axes[axis:]))

    def squeezed(self, axis: int = 0) -> "View":
        """Return the first slice along that axis, without the axis."""
        return self._replace(axes=(*self.axes[:axis], *self.axes[axis + 1 :]))

    def times(self, factor: float) -> "View":
        return self._replace(factor=self.factor * factor)

    def unit(self) -> "View":
        return self._replace(factor=1.0)

    def typed(self, dtype: str) -> "View":
        return self._replace(dtype=dtype)


def coarsest(dtypes: Iterable[str | None]) -> str | None:
    return min(filter(None, dtypes), key=significant_bits, default=None)


def significant_bits(dtype: str) -> int:
    """Return about how many bits of a number the type keeps."""
    if family(dtype) == "float":
        _, marked, bits = dtype.partition("m")
        return int(bits[0]) + 1 if marked and bits[:1].isdigit() else _MANTISSAS.get(dtype, 3)
    return min((code_bits(dtype) or 8) - 1, 7)


def check_type(dtype: str) -> None:
    """Raise `NoNormalForm` for a type whose elements are no real numbers."""
    if dtype[0] == "c" or not (code_bits(dtype) or dtype == "index"):
        raise NoNormalForm(ODD_TYPE)


def family(dtype: str) -> str:
    """Return `bool`, `int` or `float`."""
    return "bool" if dtype == "bool" else "int" if dtype[0] in "iuq" else "float"
