"""What a shape rule is given, and what it gives.

A rule returns a `Type` for each of the first few results. It says None for what it cannot know,
since a size that it gives must be the one that the runtime produces.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from irdump.notation.literals import format_type
from irdump.operators.calls import Call, Input, Integer, Integers, Scalar
from irdump.operators.expressions import (
    Expression,
    Size,
    at_least,
    from_terms,
    least,
    most,
    product,
    simplest,
    terms_of,
    total,
)
from irdump.operators.ratios import Ratio
from irdump.operators.size_text import dimension_of

Sizes = tuple[Size, ...]
Element = Size | float | Ratio | None

MOST_ELEMENTS = 64
"""The values of a tensor are followed if it has no more elements than this."""


class Type(NamedTuple):
    """What is known of a value. A size of an input is never None: it has a symbol by then."""

    dtype: str | None = None
    shape: tuple[Size | None, ...] | None = None
    elements: tuple[Element, ...] | None = None
    """The values of a small tensor, such as a shape, in row-major order."""
    held: "Held | None" = None


class Held(NamedTuple):
    """What a sequence or an optional holds. A size here is None if it differs or is open."""

    common: Type | None
    """What is true of each of its values, or None if it is sure to have none."""
    length: Size | None = None
    items: tuple[Type, ...] | None = None


UNKNOWN = Type()


class Run(NamedTuple):
    """What a rule yields to get the output types of one of its subgraphs."""

    role: str
    inputs: Sequence[Type]
    is_repeated: bool = False
    """Whether it runs many times, so that a size which is unknown may differ each time."""
    is_taken: bool | None = True
    """None for a branch that may not run, and False for one that does not."""
    times: Size | None = None
    """How often it runs, where that follows from the values of the inputs."""


Results = Sequence[Type] | Generator[Run, Sequence[Type], Sequence[Type]]
ShapeRule = Callable[[Any, "Site"], Results]
"""Takes the operation's meaning and its site."""


class Undecided(Exception):
    """Raised where too little is known to say anything of the shapes of the results."""


class Mismatch(Exception):
    """Raised for inputs that no runtime takes. The message follows the operator's name."""


class Unexplained(Mismatch):
    """Raised for inputs that fit only by way of something that the file cannot show."""


class Tie(NamedTuple):
    """Two sizes that the operation needs to be equal, of which at least one has symbols."""

    one: Size
    other: Size
    may_broadcast: bool
    cause: str


class Site:
    """An operation with the types of its inputs."""

    def __init__(
        self,
        call: Call,
        inputs: Sequence[Type],
        dtypes: Sequence[str | None],
        never_negative: set[Size] | None = None,
    ) -> None:
        self.call = call
        self.inputs = inputs
        self.dtypes = dtypes
        """For each result, the element type that the file or the operator's schema gives."""
        self.ties: list[Tie] = []
        self.never_negative = set() if never_negative is None else never_negative
        """The steps that the graph's windows have taken so far. Each window fits its image."""
        self.is_typical = True
        """Whether any operation with the same attributes and input types has the same results."""

    def type(self, position: int | None) -> Type:
        """Return that input's type, of which nothing is known if it is left out."""
        is_there = position is not None and -len(self.inputs) <= position < len(self.inputs)
        return self.inputs[position or 0] if is_there else UNKNOWN

    def shape(self, position: int | None = 0, least_rank: int = 0) -> Sizes:
        """Return that input's sizes, or raise `Undecided`."""
        shape = self.type(position).shape
        if shape is None or len(shape) < least_rank:
            raise Undecided
        return tuple([size for size in shape if size is not None])

    def sizes(self, field: Integers) -> tuple[Size | None, ...]:
        """Return a record's list with its inputs looked up. Without its length, it is undecided."""
        if isinstance(field, Input):
            given = self.type(field.position)
            count = None if given.shape is None else product(self.shape(field.position))
            if not isinstance(count, int) or count > MOST_ELEMENTS:
                raise Undecided
            return tuple(map(as_size, given.elements or [None] * count))
        if field is None:
            raise Undecided
        return tuple(map(self.size, field))

    def numbers(self, field: Integers) -> tuple[int, ...]:
        """Return the same where all are numbers, or raise `Undecided`."""
        sizes = self.sizes(field)
        numbers = tuple([size for size in sizes if isinstance(size, int)])
        if len(numbers) < len(sizes):
            raise Undecided
        return numbers

    def scalar(self, field: Scalar) -> Element:
        """Return a record's number, or the one element of the input that it names, or None."""
        if not isinstance(field, Input):
            return field
        elements = self.type(field.position).elements
        return elements[0] if elements and len(elements) == 1 else None

    def size(self, field: Scalar) -> Size | None:
        """Return the same if it is a whole number or an expression, and else None."""
        return as_size(self.scalar(field))

    def axes(self, field: Integers, rank: int) -> tuple[int, ...]:
        """Return those axes counted from the start. One that is out of range is undecided."""
        numbers = self.numbers(field)
        if not all(-rank <= axis < rank for axis in numbers):
            raise Undecided
        return tuple([axis % rank for axis in numbers])

    def axis(self, field: Integer, rank: int) -> int:
        return self.axes(None if field is None else (field,), rank)[0]

    def not_negative(self, size: Size) -> Size:
        """Return `max(size, 0)`, which is the size itself for a window's steps or its places."""
        is_known = not isinstance(size, int) and {size, size - 1} & self.never_negative
        return size if is_known else most(size, 0)

    def equal(self, one: Size, other: Size, cause: str) -> Size:
        """Return the size that two must both be, or raise `Mismatch` with that cause."""
        if one != other:
            if isinstance(one - other, int):
                raise Mismatch(cause)
            self.ties.append(Tie(one, other, False, cause))
        return simplest(one, other)

    def broadcast(self, shapes: Iterable[Sizes]) -> Sizes:
        """Return the shape that those broadcast to, or raise `Mismatch`."""
        joint: Sizes = ()
        for shape in shapes:
            if shape != joint:
                pairs = zip_longest(reversed(joint), reversed(shape), fillvalue=1)
                joint = tuple([self._joint(*pair, joint, shape) for pair in pairs][::-1])
        return joint

    def _joint(self, one: Size, other: Size, *shapes: Sizes) -> Size:
        if one == other or 1 in (one, other):
            return other if one == 1 else one
        cause = f"cannot broadcast {shape_text(shapes[0])} with {shape_text(shapes[1])}"
        if isinstance(one, int) and isinstance(other, int):
            raise Mismatch(f"{cause}: {one} and {other} differ, and neither is 1")
        self.ties.append(Tie(one, other, True, cause))
        if isinstance(one, int) or isinstance(other, int):
            return simplest(one, other)
        # A slice of a table of positions is as long as was asked for, or else the model fails.
        if _uncapped(one) == _uncapped(other):
            return simplest(one, other)
        # Unless the two are equal, one of them is 1.
        return simplest(one, other) if at_least(one, 2) and at_least(other, 2) else most(one, other)


def as_size(element: Element) -> Size | None:
    """Return the element if it is a whole number or an expression, and else None."""
    if isinstance(element, float):
        return int(element) if element.is_integer() else None
    if isinstance(element, Ratio):
        return element.numerator if element.denominator == 1 else None
    return element + 0 if element is not None else None


def shape_text(shape: Sequence[Size | None]) -> str:
    return format_type(None, tuple(map(dimension_of, shape)))


def _uncapped(size: Size) -> Size:
    """Return the size with `min(seq,512)` as `seq`."""
    terms = []
    for atoms, factor in terms_of(size).items():
        factors: list[Size] = [factor]
        for atom in atoms:
            open_ended = [at for at in atom.arguments if isinstance(at, Expression)]
            if atom.kind == "min":
                factors.append(least(*map(_uncapped, open_ended)))
            elif atom.kind == "max":
                factors.append(most(*map(_uncapped, atom.arguments)))
            else:
                factors.append(from_terms({(atom,): 1}))
        terms.append(product(factors))
    return total(terms)
