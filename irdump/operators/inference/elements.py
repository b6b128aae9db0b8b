"""Arithmetic on the elements of small tensors, which is how models work out their sizes."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product as combinations
from struct import pack, unpack
from typing import Any

from irdump.model import element_bits
from irdump.model.dtypes import is_float
from irdump.operators.expressions import Expression, Size, at_least, least, most
from irdump.operators.inference.sites import MOST_ELEMENTS, Element, Type
from irdump.operators.ratios import Ratio, rounded
from irdump.operators.size_text import LONGEST_SIZE

Index = tuple[int, ...]

# A float with a larger denominator is a rounded one, and sizes do not follow from it exactly.
_FINEST_FRACTION = 1 << 12
# One argument with this value decides the result.
_DECIDING = {"and": 0, "or": 1}


def moved(
    source: Type, shape: Sequence[Size | None], origin: Callable[[Index], Sequence[int]]
) -> Type:
    """Return a tensor of that shape, whose element at each index is the source's at `origin`."""
    sizes = small(shape)
    if source.elements is None or sizes is None:
        return Type(source.dtype, tuple(shape))
    elements = [element_at(source, origin(index)) for index in indices(sizes)]
    return Type(source.dtype, sizes, tuple(elements))


def small(shape: Sequence[Size | None] | None) -> Index | None:
    """Return the shape if it is all numbers and small enough for its values to be followed."""
    sizes = tuple([size for size in shape or () if isinstance(size, int)])
    is_small = shape is not None and len(sizes) == len(shape) and math.prod(sizes) <= MOST_ELEMENTS
    return sizes if is_small and max(sizes, default=0) <= MOST_ELEMENTS else None


def indices(shape: Index) -> list[Index]:
    return list(combinations(*map(range, shape)))


def element_at(source: Type, index: Sequence[int]) -> Element:
    """Return the element at that index, which may have more axes in front to broadcast along."""
    shape, offset = small(source.shape) or (), 0
    for size, at in zip(shape, index[len(index) - len(shape) :], strict=True):
        offset = offset * size + (at if size > 1 else 0)
    return source.elements[offset] if source.elements and offset < len(source.elements) else None


def computed(function: str, arguments: Sequence[Element], dtype: str | None) -> Element:
    """Return that function of `Elementwise` as a value of that type, or None."""
    try:
        if function == "where":
            mask, one, other = arguments
            return one if one == other else (one if mask else other) if mask in (0, 1) else None
        if function in ("and", "or", "xor", "not") and dtype != "bool":
            return None
        if function in _DECIDING and _DECIDING[function] in arguments:
            return _DECIDING[function]
        if None in arguments:
            return None
        if is_float(dtype) and all(map(_is_number, arguments)):
            return cast(_on_floats(function, *arguments), dtype)
        return cast(_FUNCTIONS[function](*map(_exact, arguments)), dtype)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return None


def cast(element: Element, dtype: str | None) -> Element:
    """Return the value as that type holds it, or None."""
    try:
        return None if element is None or dtype is None else _cast(element, dtype)
    except (ArithmeticError, ValueError):
        return None


def _cast(element: Size | float | Ratio, dtype: str) -> Element:
    if dtype == "bool":
        return int(element != 0) if isinstance(element, int | float) else _differs(_exact(element))
    if is_float(dtype):
        if isinstance(element, int | float):
            code = {"f16": "e", "f32": "f", "f64": "d"}.get(dtype)
            return unpack(code, pack(code, element))[0] if code else None
        # A narrow float cannot hold every size.
        return _plain(_exact(element)) if dtype in ("f32", "f64") else None
    size = int(element) if isinstance(element, float) else rounded(_exact(element), "trunc")
    bits = int(element_bits(dtype) or 64)
    if isinstance(size, Expression):
        return size if bits >= 32 and len(size.text) <= LONGEST_SIZE else None
    lowest = 0 if dtype.startswith("u") else -(1 << bits - 1)
    return size if 0 <= size - lowest < 1 << bits else None


def _is_number(element: Element) -> bool:
    return isinstance(element, int | float)


def _exact(element: Element) -> Ratio:
    if isinstance(element, float):
        numerator, denominator = element.as_integer_ratio() if math.isfinite(element) else (0, 0)
        if denominator > _FINEST_FRACTION:
            raise ValueError("no exact fraction")
        return Ratio(numerator, denominator)
    if element is None:
        raise ValueError("unknown")
    return element if isinstance(element, Ratio) else Ratio(element)


def _plain(ratio: Ratio) -> Element:
    if len(f"{ratio.numerator}{ratio.denominator}") > LONGEST_SIZE:
        return None
    return ratio.numerator if ratio.denominator == 1 else ratio


def _on_floats(function: str, *arguments: Any) -> Element:
    simple = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    if function in _ON_FLOATS:
        return _ON_FLOATS[function](*arguments)
    if function == "div" or function in simple:
        number: float = reduce(simple.get(function, operator.truediv), map(float, arguments))
        return number
    exact = _FUNCTIONS[function](*(Ratio(*float(at).as_integer_ratio()) for at in arguments))
    if not isinstance(exact, Ratio):
        return exact
    over, under = exact.numerator, exact.denominator
    return over / under if isinstance(over, int) and isinstance(under, int) else None


def _is_over(one: Ratio, other: Ratio, margin: int) -> int | None:
    """Return 1 if the first is greater, or for the margin 0 no less, 0 if not, and else None."""
    gap = one - other
    signed = gap.numerator * gap.denominator
    return 1 if at_least(signed, margin) else 0 if at_least(margin - 1, signed) else None


def _differs(one: Ratio, other: Ratio | None = None) -> int | None:
    other = other or Ratio(0)
    return 0 if one == other else 1 if _is_over(one, other, 1) or _is_over(other, one, 1) else None


def _negated(truth: int | None) -> int | None:
    return None if truth is None else 1 - truth


def _extreme(pick: Callable[..., Size]) -> Callable[..., Ratio]:
    def of_two(one: Ratio, other: Ratio) -> Ratio:
        if not isinstance(common := one.denominator * other.denominator, int) or common < 0:
            raise ValueError("its sign is unknown")
        sizes = one.numerator * other.denominator, other.numerator * one.denominator
        return Ratio(pick(*sizes), common)

    return lambda *ratios: reduce(of_two, ratios)


def _power(base: Ratio, exponent: Ratio) -> Ratio:
    if not isinstance(power := exponent.whole(), int) or not 0 <= power < 4:
        raise ValueError("too high")
    return reduce(operator.mul, [base] * power, Ratio(1))


_ON_FLOATS: dict[str, Callable[..., float]] = {"sqrt": math.sqrt, "pow": math.pow, "round": round}
_least, _most = _extreme(least), _extreme(most)
_FUNCTIONS: dict[str, Callable[..., Element]] = {
    "identity": lambda x: x,
    "add": lambda *terms: reduce(operator.add, terms),
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": lambda x: Ratio(0) - x,
    "abs": lambda x: _most(x, Ratio(0) - x),
    "relu": lambda x: _most(x, Ratio(0)),
    "reciprocal": lambda x: Ratio(1) / x,
    "pow": _power,
    "floor": lambda x: rounded(x, "floor"),
    "ceil": lambda x: rounded(x, "ceil"),
    "trunc": lambda x: rounded(x, "trunc"),
    "floor_div": lambda a, b: rounded(a / b, "floor"),
    "trunc_div": lambda a, b: rounded(a / b, "trunc"),
    "mod": lambda a, b: a - Ratio(rounded(a / b, "floor")) * b,
    "fmod": lambda a, b: a - Ratio(rounded(a / b, "trunc")) * b,
    "min": _least,
    "max": _most,
    "equal": lambda a, b: _negated(_differs(a, b)),
    "not_equal": _differs,
    "greater": lambda a, b: _is_over(a, b, 1),
    "greater_equal": lambda a, b: _is_over(a, b, 0),
    "less": lambda a, b: _is_over(b, a, 1),
    "less_equal": lambda a, b: _is_over(b, a, 0),
    "not": lambda x: Ratio(1) - x,
    "and": operator.mul,
    "or": _most,
    "xor": _differs,
}
