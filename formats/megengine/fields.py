"""How MegEngine spells ids, numbers, shapes and comp nodes."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from irdump.errors import ReadError
from irdump.formats.json_fields import optional, typed
from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH
from irdump.model import Value

Fields = dict[str, Any]

_INT64_END = 1 << 63
_FLAT_TYPES = {str, int, float, bool, type(None)}
_COMP_NODE = re.compile(r'CompNode\("([^"]*)" from "([^"]*)"\)')


class CompNode(NamedTuple):
    """A device and stream: the one that runs, and the one that the model asked for."""

    physical: str
    logical: str


@lru_cache(maxsize=256)
def comp_node(text: str) -> CompNode:
    """Versions up to 1.5 write the physical name alone."""
    match = _COMP_NODE.fullmatch(text)
    return CompNode(match[1], match[2]) if match else CompNode(text, text)


def node_id(text: Any, place: str) -> int:
    if type(text) is str and text.isdecimal() and len(text) < 19:
        return int(text)
    raise ReadError(f'expected an id such as "12", not {text!a:.40}', place)


def node_ids(record: Fields, key: str, place: str) -> list[int]:
    return [node_id(each, place) for each in optional(record, key, list, place) or ()]


def integer(value: Any, place: str) -> int:
    """Sizes are written as reals, so the largest ones have an exponent."""
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is int and -_INT64_END <= value < _INT64_END:
        return value
    raise ReadError(f"expected a 64-bit integer, not {value!a:.40}", place)


def optional_integer(record: Fields, key: str, place: str) -> int | None:
    value = record.get(key)
    if value is None or (type(value) is int and -_INT64_END <= value < _INT64_END):
        return value
    return integer(value, f"{place}.{key}")


def dimensions(value: Any, place: str) -> tuple[int, ...] | None:
    """A scalar has the shape [1], and [] stands for no value."""
    if value is None or not typed(value, list, place):
        return None
    if len(value) > MAX_RANK:
        raise ReadError(f"the rank is over the limit of {MAX_RANK}", place)
    return tuple([integer(each, place) for each in value])


def plain(value: Any, place: str, depth: int = 1) -> Value:
    """Free-form JSON, which must not be nested too deeply for the model."""
    parts = value.values() if type(value) is dict else value if type(value) is list else ()
    for part in parts:
        if type(part) not in _FLAT_TYPES:
            if depth >= MAX_VALUE_DEPTH - 1:
                raise ReadError(f"is nested deeper than the limit of {MAX_VALUE_DEPTH}", place)
            plain(part, place, depth + 1)
    checked: Value = value
    return checked
