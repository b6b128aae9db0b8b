"""The types, literals and parameters in a jaxpr. Nothing is evaluated."""

import re
from functools import lru_cache
from typing import Any

from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Operand, Shape, Value, dtype_name, element_bits

_ARRAY = re.compile(r"(Ref(?:<\w++>)?\{)?~?([\w<>]++)\[([^\]]*+)\](\{.*)?\}?")
_SIZE = re.compile(r"(?:[^,()]|\((?:[^()]|\([^()]*+\))*+\))++")
_DIVISION = re.compile(r"floordiv\(([^(),]+),([^(),]+)\)")
_INTEGER = re.compile(r"-?[0-9]{1,20}").fullmatch
_FLOAT = re.compile(r"-?(?:[0-9]++(?:\.[0-9]*+(?:e[-+]?[0-9]++)?|e[-+]?[0-9]++)|inf|nan)").fullmatch
_TOKENS = re.compile(
    r"(?:(\w++)=)?(?:([\w.]*+[(\[])|([)\]])|'([^']*+)'|([^,()\[\]{}']++))(?:, ?)?|(.)", re.DOTALL
)
_CONSTANTS = {"None": None, "True": True, "False": False}
_DTYPE = re.compile(r"(?:u?int|b?float|complex)[0-9]\w*|bool")


def typed(spelled: str) -> Operand:
    """Return an operand of the type `f32[4,3]`. A sharding or a reference is kept as a note."""
    dtype, shape, is_plain = _type(spelled)
    return Operand(0, None, dtype, shape, notes={} if is_plain else {"type": spelled})


@lru_cache(maxsize=1 << 12)
def _type(spelled: str) -> tuple[str | None, Shape | None, bool]:
    if not (parts := _ARRAY.fullmatch(spelled)):
        return "token" if spelled == "Tok" else None, None, spelled in ("", "Tok")
    # An axis may name the mesh that it is spread over: `8@x`.
    sizes = [size.partition("@")[0].replace(" ", "") for size in _SIZE.findall(parts[3])]
    shape = tuple(
        [int(size) if re.fullmatch("[0-9]{1,18}", size) else _symbolic(size) for size in sizes]
    )
    dtype = dtype_name(parts[2])
    dtype = dtype.replace("_", "") if element_bits(dtype) else dtype
    return dtype, shape, not (parts[1] or parts[4] or "@" in parts[3])


def _symbolic(size: str) -> str | None:
    """Return the size in Python's arithmetic."""
    return _DIVISION.sub(r"((\1)//(\2))", size).replace("^", "**") or None


def scalar(word: str) -> Value:
    """Return a number, a truth or None, and any other word as it is."""
    if _INTEGER(word):
        return int(word)
    return float(word) if _FLOAT(word) else _CONSTANTS.get(word, word)


def parameter(text: str) -> Value:
    """Return lists for tuples and a map for a named one. What is no such value stays text."""
    if text.isdecimal() or _DTYPE.fullmatch(text):
        return scalar(text) if text.isdecimal() else dtype_name(text)
    listed: list[Any] = []
    named: dict[str, Any] = {}
    outer: list[tuple[list[Any], dict[str, Any], str, str]] = []
    for token in _TOKENS.finditer(text):
        key, opening, closing, string, word, other = token.groups()
        if other or (closing and not outer) or len(outer) > MAX_VALUE_DEPTH // 4:
            return text
        if opening:
            outer.append((listed, named, key, opening))
            listed, named = [], {}
            continue
        value: Any = string if word is None else scalar(word)
        if closing:
            inner, fields = listed, named
            listed, named, key, opening = outer.pop()
            is_number = opening.startswith("np.") and len(inner) == 1
            if inner and not is_number and (fields or opening[1:]):
                return text
            unnamed = f"{opening[:-1]}()" if opening[1:] else inner
            value = inner[0] if is_number else fields or unnamed
        if key:
            named[key] = value
        else:
            listed.append(value)
    return listed[0] if len(listed) == 1 and not (outer or named) else text
