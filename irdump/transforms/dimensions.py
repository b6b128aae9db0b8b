"""Gives symbolic dimensions their sizes."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

from irdump.errors import IrdumpWarning, UsageError
from irdump.model import Dimension, Module, Operand, Shape
from irdump.model.index import present
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import format_value, printable, quote
from irdump.notation.short import short_text
from irdump.operators.made_up import is_made_up_dimension

UNNAMED = "?"

_NAME = re.compile(r"[^\W\d][\w.]*+(?!\()")
_INNER_SHAPE = re.compile(r"(?<=\[)[^\[\]]+(?=\])")
_LONGEST_EXPRESSION = 500
_MOST_FLAGS = 4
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
    """Return a module with those names replaced in every shape, and `2*n` and the like worked out.

    The name `?` stands for every dimension that is unknown, and has no name or a made-up one.
    """
    check_dimension_names(sizes, dimension_names(module))
    for name, size in module.profiled_dimensions.items():
        if sizes.get(name, size) != size:
            remedy = "choose other runs with --runs" if module.run_groups else "leave out --dim"
            raise UsageError(
                f"the profile ran with {printable(name)}={format_value(size)}; {remedy}"
            )
    negative: dict[str, int] = {}

    def bind(dimension: str | None) -> Dimension:
        if dimension is not None and dimension in sizes:
            return sizes[dimension]
        if UNNAMED in sizes and _is_unnamed(dimension):
            return sizes[UNNAMED]
        if dimension is None:
            return None
        bound = _NAME.sub(lambda match: str(sizes.get(match[0], match[0])), dimension)
        size = dimension if bound == dimension else _simplified(bound)
        if isinstance(size, int) and size < 0:
            negative[dimension] = size
            return bound
        return size

    module = _with_dimensions(module, bind)
    for expression, size in list(negative.items())[:1]:
        others = f", and so do {len(negative) - 1} more" if len(negative) > 1 else ""
        message = f"the dimension {quote(expression)} comes to a negative size, {size}{others}"
        warnings.warn(f"{message}; it stays unknown", IrdumpWarning, stacklevel=2)
    if UNNAMED in sizes:
        module = replace(module, guessed_size=sizes[UNNAMED])
    return module


def dimension_names(module: Module) -> set[str]:
    """Return the names that `bind_dimensions` takes for this module."""
    names = set(module.profiled_dimensions)

    def note(dimension: str | None) -> Dimension:
        names.update([dimension, *_NAME.findall(dimension)] if dimension else [])
        names.update([UNNAMED] if _is_unnamed(dimension) else [])
        return dimension

    _with_dimensions(module, note)
    return names


def open_sizes(module: Module) -> set[str]:
    """Return the names to bind first: those in the inputs, from which the others follow, or all."""
    main = module.main
    inputs = replace(main, operands=list(filter(None, map(main.operand, present(main.inputs)))))
    return dimension_names(Module(graphs=[inputs])) or dimension_names(Module(graphs=module.graphs))


def check_dimension_names(given: Iterable[str], known: set[str]) -> None:
    """Raise `UsageError` for a name that is not known."""
    for name in sorted(set(given) - known):
        others = f"; give {dimension_flags(known)}" if known else "; no dimension here is symbolic"
        hint = suggestion(name, known, 3) or others
        raise UsageError(f"no dimension is named {quote(name)}{hint}")


def dimension_flags(names: set[str]) -> str:
    """Return `--dim batch=N --dim '?=N'` for what `dimension_names` gave, less the expressions."""
    plain = sorted(name for name in names if _NAME.fullmatch(name) and not _is_unnamed(name))
    flags = [f"--dim {printable(short_text(name, 40))}=N" for name in plain[:_MOST_FLAGS]]
    flags += ["..."] * (len(plain) > _MOST_FLAGS) + [f"--dim '{UNNAMED}=N'"] * (UNNAMED in names)
    return " ".join(flags) or "--dim NAME=SIZE"


def without_made_up_dimensions(module: Module) -> Module:
    """Return the module with `unk__7` and the like as unknown sizes."""
    return _with_dimensions(module, lambda name: None if _is_unnamed(name) else name)


def _is_unnamed(dimension: str | None) -> bool:
    return dimension is None or is_made_up_dimension(dimension)


def _with_dimensions(module: Module, change: Callable[[str | None], Dimension]) -> Module:
    """Return the module with `change` applied to each dimension that is no number."""

    @cache
    def changed(dimension: Dimension) -> Dimension:
        return dimension if isinstance(dimension, int) else change(dimension)

    def inner_dimension(text: str) -> str:
        size = text if text.isdigit() else changed(None if text == UNNAMED else text)
        return UNNAMED if size is None else str(size)

    def inner_shape(match: re.Match[str]) -> str:
        return ",".join(map(inner_dimension, match[0].split(",")))

    @cache
    def new_type(dtype: str | None, shape: Shape | None) -> tuple[str | None, Shape | None] | None:
        new = dtype and _INNER_SHAPE.sub(inner_shape, dtype), shape and tuple(map(changed, shape))
        return None if new == (dtype, shape) else new

    def retyped(operand: Operand) -> Operand:
        if operand.inferred_shape:
            operand = replace(operand, inferred_shape=tuple(map(changed, operand.inferred_shape)))
        new = new_type(operand.dtype, operand.shape)
        return replace(operand, dtype=new[0], shape=new[1]) if new else operand

    graphs = [
        replace(graph, operands=list(map(retyped, graph.operands))) for graph in module.graphs
    ]
    return replace(module, graphs=graphs)


def _simplified(expression: str) -> Dimension:
    """Return the whole number that plain arithmetic comes to, or else the text. Nothing is run."""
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
