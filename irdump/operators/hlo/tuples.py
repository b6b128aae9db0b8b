"""The arrays in a tuple, from its dtype."""

import re
from functools import lru_cache

from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Operand, byte_size
from irdump.operators.sharing import Element

_PART = re.compile(r"tuple<|>|(\w++)(?:\[([^\]]*+)\])?+")
_BUFFER = re.compile(r"buffer<(\w++\[[^\]]*+\])>")


@lru_cache(maxsize=4096)
def tuple_elements(dtype: str | None) -> tuple[Element, ...] | None:
    """Return arrays at (0,) and (1, 0) for `tuple<f32[4],tuple<i8[]>>`, and None for no tuple."""
    if not dtype or not dtype.startswith("tuple<"):
        return None
    elements = []
    path = [0]
    for part in _PART.finditer(_BUFFER.sub(r"\1", dtype[len("tuple<") : -1])):
        if part[0] == "tuple<":
            path.append(0)
            continue
        if len(path) > MAX_VALUE_DEPTH or (part[0] == ">" and len(path) == 1):
            return None
        if part[0] == ">":
            path.pop()
        else:
            sizes = None if part[2] is None else tuple(map(_size, filter(None, part[2].split(","))))
            size = byte_size(Operand(0, None, part[1], sizes))
            elements.append(Element(tuple(path), part[1], sizes, size))
        path[-1] += 1
    return tuple(elements)


def _size(text: str) -> int | str | None:
    if text.isdecimal() and len(text) < 20:
        return int(text)
    return None if text == "?" else text.strip('"')
