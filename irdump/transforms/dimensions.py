"""Gives symbolic dimensions their sizes."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

from irdump.errors import UsageError
from irdump.model import Dimension, Module, Operand, Shape
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

UNNAMED = "?"

_NAME = re.compile(r"[^\W\d][\w.]*+(?!\()")
_INNER_SHAPE = re.compile(r"(?<=\[)[^\[\]]+(?=\])")
_LONGEST_EXPRESSION = 500
_ARITHMETIC: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base ** int(power) if power in range(64) else None,
    ast.USub: operator.neg,
    "min": min,
    "max": max,
    "mod": operator.mod,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": round,
    "ceiling": math.ceil,
}


def bind_dimensions(module: Module, sizes: Mapping[str, int]) -> Module:
    """A module with those names replaced in every shape, and `2*n` and the like worked out.

    The name `?` stands for every dimension that is unknown and has no name.
    """
    met: set[str] = set()

    @cache
    def bind(dimension: Dimension) -> Dimension:
        if isinstance(dimension, int):
            return dimension
        name = UNNAMED if dimension is None else dimension
        met.update((name, *_NAME.findall(name)))
        if name in sizes:
            return sizes[name]
        bound = _NAME.sub(lambda match: str(sizes.get(match[0], match[0])), name)
        return dimension if bound == name else _simplified(bound)

    @cache
    def bind_type(dtype: str | None, shape: Shape | None) -> tuple[str | None, Shape | None]:
        def inner(match: re.Match[str]) -> str:
            return ",".join(str(bind(each)) for each in match[0].split(","))

        return dtype and _INNER_SHAPE.sub(inner, dtype), shape and tuple(map(bind, shape))

    def bound(operand: Operand) -> Operand:
        dtype, shape = bind_type(operand.dtype, operand.shape)
        is_same = (dtype, shape) == (operand.dtype, operand.shape)
        return operand if is_same else replace(operand, dtype=dtype, shape=shape)

    graphs = [replace(graph, operands=list(map(bound, graph.operands))) for graph in module.graphs]
    for name in sorted(sizes.keys() - met):
        hint = suggestion(name, met, 3) or ("" if met else "; no dimension here is symbolic")
        raise UsageError(f"no dimension is named {quote(name)}{hint}")
    return replace(module, graphs=graphs)


def _simplified(expression: str) -> Dimension:
    """The whole number that plain arithmetic comes to. Anything else stays text, and is not run."""
    if len(expression) > _LONGEST_EXPRESSION:
        return expression
    try:
        result = _arithmetic(ast.parse(expression, mode="eval").body)
    except (ArithmeticError, KeyError, RecursionError, SyntaxError, TypeError, ValueError):
        return expression
    return int(result) if result.denominator == 1 else expression


def _arithmetic(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int(number)):
            result = Fraction(number)
        case ast.BinOp(left, sign, right):
            result = Fraction(_ARITHMETIC[type(sign)](_arithmetic(left), _arithmetic(right)))
        case ast.UnaryOp(sign, inner):
            result = _ARITHMETIC[type(sign)](_arithmetic(inner))
        case ast.Call(ast.Name(name), arguments, []):
            result = Fraction(_ARITHMETIC[name.lower()](*map(_arithmetic, arguments)))
        case _:
            raise ValueError("not arithmetic")
    if max(abs(result.numerator), result.denominator) >= 1 << 63:
        raise OverflowError("not a dimension")
    return result
