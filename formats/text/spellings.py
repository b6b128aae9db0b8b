"""Reads the tokens that irdump/notation/literals.py writes."""

import json
import re
from functools import lru_cache

from irdump.model import Dimension, Shape, Value
from irdump.notation.literals import to_float32

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_find_references = re.compile(rf"%(?:{_STRING}|[^\s,)]+)").findall
_split_declaration = re.compile(
    rf'(\w+)?\s*(%(?:{_STRING}|[^\s:"]+))\s*'
    rf'(?::\s*({_STRING}|\w+(?:<[!#-~]*>)?)?(\[(?:{_STRING}|[^\]"])*+\])?)?\s*({_STRING})?'
).findall
_find_dimensions = re.compile(rf'{_STRING}|[^\s,"]+').findall
_is_integer = re.compile(r"-?[0-9]{1,20}").fullmatch

Reference = int | str | None
"""An operand's id, its name, or nothing for `%?`."""


def name(token: str) -> str:
    if not token.startswith('"'):
        return str(token)
    if "\\" not in token:
        return token[1:-1]
    # Half a surrogate pair is no character, and is kept as its escape like any invalid text.
    return str(json.loads(token, strict=False)).encode(errors="backslashreplace").decode()


def number(token: str) -> Value:
    if token.endswith("f") and token != "-inf":
        return to_float32(float(token[:-1]))
    return int(token) if token.lstrip("-").isdigit() else float(token)


def byte_string(token: str) -> bytes:
    return token[2:-1].encode().decode("unicode_escape").encode("latin-1")


def reference(token: str) -> Reference:
    if token[1] in "0123456789-":
        return int(token[1:].rstrip("!"))
    return None if token == "%?" else name(token[1:])


def references(token: str) -> list[Reference]:
    try:
        return list(map(int, token[2:-1].split(", %")))
    except ValueError:  # Not plain ids as irdump spaces them, which nearly all lists are.
        return [reference(label) for label in _find_references(token)]


def declaration(token: str) -> tuple[str | None, str, str | None, Shape | None, str | None]:
    """Return the role, reference, dtype, shape and name in `input %0: f32[1,8] "x"`."""
    role, label, dtype, shape, quoted = _split_declaration(token)[0]
    return role or None, label, *_tensor_type(dtype, shape), name(quoted) if quoted else None


@lru_cache(maxsize=4096)
def _tensor_type(dtype: str, shape: str) -> tuple[str | None, Shape | None]:
    dimensions = tuple(map(_dimension, _find_dimensions(shape[1:-1])))
    return name(dtype) if dtype else None, dimensions if shape else None


def _dimension(token: str) -> Dimension:
    if _is_integer(token):
        return int(token)
    return None if token == "?" else name(token)
