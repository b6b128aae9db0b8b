"""Attribute values: numbers, lists and maps where there is one reading, and otherwise the text."""

import re
from typing import Any

import orjson

from irdump.decoding.weights import as_text
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Value

STRING = r'"(?:[^"\\]++|\\.)*+"'

_ATOM = re.compile(r"[\w.+-]++")
_ENTRY = re.compile(rf'([\w.-]++)=({STRING}|[\w.+-]++|\{{[^{{}}"]*+\}})(?![^\s,}}])')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{1,2}|.)")
_SHORT_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))

_is_string = re.compile(STRING).fullmatch
_is_integer = re.compile(r"-?[0-9]{1,20}").fullmatch
_is_float = re.compile(r"-?[0-9]++(?=[.e])(?:\.[0-9]*+)?(?:e[+-]?[0-9]++)?").fullmatch
_is_list = re.compile(r"\{[\w.+\s,{}-]*+").fullmatch
_is_map = re.compile(rf"\{{\s*+(?:{_ENTRY.pattern}[\s,]*+)+\}}").fullmatch
_is_per_dimension = re.compile(r"-?[0-9]{1,18}(?:[x_]-?[0-9]{1,18})*+").fullmatch
# orjson would round an integer of more than 64 bits to a float.
_has_long_integer = re.compile(r"[:,\[]\s*+(?:-[0-9]{19}|[0-9]{20})").search


def attribute_value(key: str, text: str) -> Value:
    """Return [0, 1] for `{0,1}`, a map for `{a=1 b=2}`, and the text where it has no reading."""
    text = text.strip()
    if key == "sharding":
        # It has a grammar of its own, and `{replicated}` only looks like a list.
        return text
    if key == "padding":
        return _per_dimension(text)
    if key == "window" and _is_map(text):
        return {name: _per_dimension(part) for name, part in _ENTRY.findall(text)}
    value = _value(text)
    if key == "backend_config" and isinstance(value, str) and value.startswith("{"):
        # JSON, which older versions print inside a string.
        return value if _has_long_integer(value) else _json(value, False, value)
    return value


def _value(text: str) -> Value:
    if not text.startswith("{"):
        return unquoted(text) if _is_string(text) else _atom(text)
    if _is_list(text):
        return _json(_ATOM.sub(r'"\g<0>"', text).replace("{", "[").replace("}", "]"), True, text)
    if _is_map(text):
        entries = _ENTRY.findall(text)
        fields = {key: _value(part) for key, part in entries}
        return fields if len(fields) == len(entries) else text
    return text


def _atom(text: str) -> Value:
    if _is_integer(text) and -(1 << 63) <= int(text) < 1 << 64:
        return int(text)
    if _is_float(text):
        return float(text)
    return text == "true" if text in ("true", "false") else text


def _per_dimension(text: str) -> Value:
    """Return [3, 3] for `3x3`, and [[1, 1], [0, 2]] for `1_1x0_2`."""
    if not _is_per_dimension(text):
        return text
    parts = text.split("x")
    return [list(map(int, part.split("_"))) if "_" in part else int(part) for part in parts]


def _json(text: str, strings_are_atoms: bool, otherwise: str) -> Value:
    """Return the JSON value with its keys sorted, since XLA prints them in no fixed order."""

    def convert(value: Any, depth: int) -> Any:
        if depth >= MAX_VALUE_DEPTH - 1:
            raise ValueError("nested too deeply")
        if isinstance(value, dict):
            return {key: convert(value[key], depth + 1) for key in sorted(value)}
        if isinstance(value, list):
            return [convert(element, depth + 1) for element in value]
        return _atom(value) if strings_are_atoms else value

    try:
        converted: Value = convert(orjson.loads(text), 0)
    except ValueError:
        return otherwise
    return converted


def unquoted(text: str) -> str | bytes:
    """Return what a string with C's escapes holds: bytes where that is not UTF-8."""
    if "\\" not in text:
        return text[1:-1]
    return as_text(_ESCAPE.sub(_unescaped, text[1:-1].encode()))


def _unescaped(match: re.Match[bytes]) -> bytes:
    escape = match[1]
    if escape[0] in b"01234567":
        return bytes([int(escape, 8)])
    if len(escape) > 1:
        return bytes([int(escape[1:], 16)])
    return bytes([_SHORT_ESCAPES.get(escape[0], escape[0])])
