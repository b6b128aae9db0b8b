"""How MegEngine spells ids, numbers, shapes and comp nodes. A wrong value is a ValueError."""

import re
from typing import Any, NamedTuple

from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH, TOO_DEEP

Fields = dict[str, Any]

_INT64_END = 1 << 63
_CONTAINERS = {dict, list}
_COMP_NODE = re.compile(r'CompNode\("([^"]*)" from "([^"]*)"\)')


class CompNode(NamedTuple):
    """A device and stream: the one that runs, and the one that the model asked for."""

    physical: str
    logical: str


def comp_node(text: str) -> CompNode:
    """Return the names in `CompNode("cpu0:0" from "xpux:0")`. Up to 1.5 there is only one."""
    match = _COMP_NODE.fullmatch(text)
    return CompNode(match[1], match[2]) if match else CompNode(text, text)


def node_id(text: Any) -> int:
    if type(text) is str and text.isdecimal() and len(text) < 19:
        return int(text)
    raise ValueError(f'expected an id such as "12", not {text!a:.40}')


def string(value: Any) -> str:
    if type(value) is str:
        return value
    raise ValueError(f"expected a string, not {value!a:.40}")


def name_of(record: Fields) -> str | None:
    name = record.get("name")
    return name if name is None or type(name) is str else string(name)


def node_ids(texts: Any) -> list[Any]:
    if type(texts) is not list:
        raise ValueError(f"expected a list of ids, not {texts!a:.40}")
    return list(map(node_id, texts))


def integer(value: Any) -> int:
    """Return the number as an integer. Sizes are written as reals, so large ones have exponents."""
    if type(value) is int and -_INT64_END <= value < _INT64_END:
        return value
    if type(value) is float and value.is_integer():
        return integer(int(value))
    raise ValueError(f"expected a 64-bit integer, not {value!a:.40}")


def dimensions(values: tuple[Any, ...]) -> tuple[int, ...] | None:
    """Return the shape, or None for [], which stands for no value. A scalar has the shape [1]."""
    if len(values) > MAX_RANK:
        raise ValueError(f"the rank is over the limit of {MAX_RANK}")
    return tuple(map(integer, values)) or None


def check_depth(value: Any, depth: int = 1) -> None:
    """Raise `ValueError` for a list or an object that is nested too deeply to be kept."""
    if depth >= MAX_VALUE_DEPTH:
        raise ValueError(TOO_DEEP)
    for part in value if type(value) is list else value.values():
        if type(part) in _CONTAINERS:
            check_depth(part, depth + 1)
