"""Reads sizes from the text in a shape, and writes them there and in formulas."""

import ast
import keyword
import operator
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any

from irdump.model import Dimension
from irdump.operators.expressions import (
    Expression,
    Size,
    least,
    most,
    product,
    symbol,
    terms_of,
    total,
)
from irdump.operators.made_up import is_made_up_dimension
from irdump.operators.ratios import Ratio, rounded

LONGEST_SIZE = 400
"""An expression whose text is longer than this is given a symbol of its own."""

_HIGHEST_POWER = 63
_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "ceiling": "ceil", "trunc": "trunc"}
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\w++(?!\()""")
_SIGNS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda one, other: Ratio(rounded(one / other, "floor")),
    ast.Mod: lambda one, other: one - Ratio(rounded(one / other, "floor")) * other,
}


@lru_cache(maxsize=1 << 14)
def size_of(text: str) -> Size:
    """Return what a dimension's text says. What is no arithmetic is one symbol. Nothing is run."""
    if text.isidentifier() or len(text) > LONGEST_SIZE + 100:
        return symbol(text)
    try:
        value = _value(ast.parse(text.strip(), mode="eval").body)
    except (ArithmeticError, KeyError, RecursionError, SyntaxError, TypeError, ValueError):
        return symbol(text)
    return value.numerator if value.denominator == 1 else symbol(text)


def is_open(size: Size | None) -> bool:
    """Return whether a size is unknown, senseless or too long to be kept."""
    if isinstance(size, Expression):
        return len(size.text) > LONGEST_SIZE
    return size is None or not 0 <= size < 1 << 63


def stated_size(dimension: Dimension) -> Size | None:
    """Return the size that a shape has there, or None where it says nothing of it."""
    if isinstance(dimension, str):
        # HLO writes a size that has only a bound as `<=16`.
        is_named = dimension != "?" and not dimension.startswith("<=")
        size = size_of(dimension) if is_named and not is_made_up_dimension(dimension) else None
        return None if is_open(size) else size
    return None if is_open(dimension) else dimension


def dimension_of(size: Size | None) -> Dimension:
    """Return a size as a shape holds it."""
    if not isinstance(size, Expression):
        return size
    atom = size.atom
    return min(atom.symbols) if atom and atom.kind == "symbol" else size.text


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """Return a Python identifier for each name, and no two alike."""
    names = sorted(names)
    taken = {name for name in names if name.isidentifier() and not keyword.iskeyword(name)}
    taken -= {"min", "max"}
    by_name = {name: name for name in taken}
    for name in names:
        identifier = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        identifier = identifier if identifier[:1].isalpha() else f"size_{identifier}"
        while name not in by_name:
            if identifier in taken or keyword.iskeyword(identifier) or identifier in ("min", "max"):
                identifier += "_"
            else:
                taken.add(by_name.setdefault(name, identifier))
    return dict(sorted(by_name.items()))


def formula_text(size: Size, names: dict[str, str]) -> str:
    """Return it in Python's arithmetic, with each symbol as its identifier in `names`."""

    def renamed(match: re.Match[str]) -> str:
        is_quoted = match[0][0] in "'\""
        return names.get(ast.literal_eval(match[0]) if is_quoted else match[0], match[0])

    spaced = re.sub(r"(?<=[\w)])(//|[-+*])", r" \1 ", _QUOTED.sub(renamed, str(size)))
    return spaced.replace(",", ", ")


def formula_size(formula: str) -> Size:
    """Return the size that `formula_text` wrote, however long it is."""
    terms, depth, start = [], 0, 0
    for match in re.finditer(r"[()]| [-+] |$", formula):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if not depth and match[0] != ")":
            sign = -1 if formula[start : start + 3] == " - " else 1
            terms.append(size_of(formula[start + 3 * bool(start) : match.start()]) * sign)
            start = match.start()
    return total(terms)


def _value(node: ast.expr) -> Ratio:
    match node:
        case ast.Constant(value=int(number)):
            value = Ratio(number)
        case ast.Name(name) | ast.Constant(value=str(name)):
            value = Ratio(symbol(name))
        case ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            value = Ratio(symbol(name))
        case ast.BinOp(left, ast.Pow(), right):
            value = _power(_value(left), _value(right).whole())
        case ast.BinOp(left, sign, right):
            value = _SIGNS[type(sign)](_value(left), _value(right))
        case ast.UnaryOp(ast.USub(), inner):
            value = Ratio(0) - _value(inner)
        case ast.Call(ast.Name(name), arguments, []):
            value = _function(name.lower(), *map(_value, arguments))
        case _:
            raise ValueError("no arithmetic")
    for part in (value.numerator, value.denominator):
        if len(str(part)) > 2 * LONGEST_SIZE or max(map(abs, [0, *terms_of(part).values()])) >> 63:
            raise OverflowError("no size")
    return value


def _power(base: Ratio, power: Size) -> Ratio:
    is_number = isinstance(base.numerator, int)
    if not isinstance(power, int) or not 0 <= power <= (_HIGHEST_POWER if is_number else 3):
        raise ValueError("no size")
    return Ratio(product([base.numerator] * power), product([base.denominator] * power))


def _function(name: str, first: Ratio, *others: Ratio) -> Ratio:
    if name in ("min", "max"):
        return Ratio((least if name == "min" else most)(*(at.whole() for at in (first, *others))))
    if name == "mod":
        remainder: Ratio = _SIGNS[ast.Mod](first, *others)
        return remainder
    if name == "round" and isinstance(first.numerator, int) and isinstance(first.denominator, int):
        return Ratio(round(Fraction(first.numerator, first.denominator)))
    return Ratio(rounded(first, _ROUNDINGS[name], *others))
