"""The types that torch prints: `f32[s0, 8][8, 1]cuda:0`, and `Sym(2*s0)` for a number."""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

from irdump.model import Dimension, Operand, Shape, dtype_name

# A subclass wraps the type: `DTensor(f32[8][1]cpu, S(0))`.
_TENSOR = re.compile(r"(?:(\w+)\()?(\w+)\[([^\[\]]*)\](?:\[([^\[\]]*)\])?([a-z_]+(?::[0-9]+)?)?")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_ARITHMETIC = re.compile(r"(?:[A-Za-z_]\w*+|[0-9.]++(?!\w)|[-+*/%(), ])++", re.ASCII)
_LONGEST_EXPRESSION = 300
_TRUTH = re.compile(r"[<>&|~]|\b(?:Eq|Ne|True|False)\b")
_REAL = re.compile(r"(?!\w+ToInt)(?:.*\bzu?f[0-9]|.*[0-9]\.[0-9]|.*Float|.*TrueDiv)")
_FUNCTIONS = {"Max": "max", "Min": "min", "Mod": "mod", "PythonMod": "mod", "CeilToInt": "ceil"}
_FUNCTIONS |= {"FloorToInt": "floor", "TruncToInt": "trunc", "RoundToInt": "round", "ToFloat": ""}
_DIVISION = re.compile(r"(?:Int|Float)TrueDiv\(([^(),]+), ([^(),]+)\)")
_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if 0 <= power < 9 and abs(base) < 1 << 64 else None,
    "max": max,
    "min": min,
}


class Type(NamedTuple):
    dtype: str | None = None
    shape: Shape | None = None
    strides: Shape | None = None
    """None where the elements are packed in row order."""
    device: str | None = None
    """None for the CPU."""
    is_number: bool = False
    notes: tuple[tuple[str, str], ...] = ()

    def operand(self, operand_id: int, name: str | None) -> Operand:
        operand = Operand(operand_id, name, self.dtype, self.shape)
        operand.strides, operand.backend = self.strides, self.device
        if self.notes:
            operand.notes.update(self.notes)
        return operand


UNTYPED = Type()
NUMBER = Type("i64", (), is_number=True)


@lru_cache(maxsize=1 << 14)
def annotated(annotation: str) -> Type:
    """Return the type in an annotation. One in an unknown notation is kept as a note."""
    if annotation.startswith("Sym(") and annotation.endswith(")"):
        text = annotation[4:-1]
        dtype = "bool" if _TRUTH.search(text) else "f64" if _REAL.match(text) else "i64"
        return Type(dtype, (), is_number=True, notes=(("equals", str(size(text))),))
    if not (parts := _TENSOR.match(annotation)):
        return Type(notes=(("type", annotation),))
    dtype = "bool" if parts[2] == "b8" else dtype_name(parts[2])
    described = tensor_type(dtype, parts[3], parts[4], parts[5])
    return described._replace(notes=(("type", annotation),)) if parts[1] else described


def tensor_type(dtype: str | None, sizes: str, strides: str | None, device: str | None) -> Type:
    """Return the type with those sizes and strides, each a list with commas between."""
    shape = _sizes(sizes)
    steps = _sizes(strides) if strides else None
    is_packed = steps is None or _is_row_major(shape, steps)
    return Type(dtype, shape, None if is_packed else steps, None if device == "cpu" else device)


def _sizes(text: str) -> Shape:
    parts: list[list[str]] = []
    depth = 0
    for piece in text.split(","):
        if depth > 0:
            parts[-1].append(piece)
        elif piece.strip():
            parts.append([piece])
        depth += piece.count("(") - piece.count(")")
    return tuple([size(",".join(part).strip()) for part in parts])


@lru_cache(maxsize=1 << 12)
def size(text: str) -> int | str:
    """Return an integer, or the expression as a `.pt2` file has it: `(s0-1)//2`."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if len(text) <= _LONGEST_EXPRESSION:
        text = _DIVISION.sub(r"((\1)/(\2))", text)
        text = re.sub(r"\w+(?=\()", lambda name: _FUNCTIONS.get(name[0], name[0]), text)
    tree = _parsed(text)
    plain = (ast.unparse(tree) if tree else text).replace(" ", "")
    return int(plain) if _INTEGER.fullmatch(plain) else plain


def _parsed(text: str) -> ast.expr | None:
    if len(text) > _LONGEST_EXPRESSION or not _ARITHMETIC.fullmatch(text):
        return None
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError:
        return None


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    expected = 1
    for extent, step in zip(reversed(shape), reversed(strides), strict=False):
        example = _example(extent)
        if example is None or (extent != 1 and _example(step) != expected):
            return 0 in shape
        expected *= example
    return True


@lru_cache(maxsize=1 << 12)
def _example(dimension: Dimension) -> int | None:
    """Return its value where each symbol is some large number, so that equal products are equal."""
    if not isinstance(dimension, str):
        return dimension
    try:
        return int(_value(_parsed(dimension)))
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return 1000 + crc32(name.encode()) % 100_003
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right):
            return _OPERATIONS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments):
            return _OPERATIONS[name](*map(_value, arguments))
    return None
