"""XLA's shapes in the model's terms."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from irdump.errors import ReadError
from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH
from irdump.model import Dimension, Shape, element_bits, element_count
from irdump.notation.literals import format_type

_DTYPES = {"pred": "bool", "f4e2m1fn": "f4e2m1", "f8e8m0fnu": "f8e8m0"}
_SHAPELESS = ("token", "opaque")


class Type(NamedTuple):
    dtype: str
    shape: Shape | None
    layout: str | None
    """None for row-major order with no tiles and no memory space."""
    size: int | None
    """The bytes of all its arrays, without padding."""
    elements: tuple["Type", ...] = ()
    depth: int = 0

    def at(self, index: Sequence[int]) -> "Type | None":
        """The element that a path of tuple indices leads to."""
        found = self
        for position in index:
            if position >= len(found.elements):
                return None
            found = found.elements[position]
        return found


@lru_cache(maxsize=4096)
def array_type(text: str) -> Type:
    """From `s32[<=8,4]{0,1:T(8,128)}`."""
    name, _, rest = re.sub(r"\s|/\*[^*]*\*/", "", text).partition("[")
    dimensions, _, layout = rest.partition("]")
    if name in _SHAPELESS:
        return Type(name, None, None, 0)
    dtype = _DTYPES.get(name) or re.sub(r"^s(?=[0-9])", "i", name)
    shape = tuple(map(_dimension, dimensions.split(","))) if dimensions else ()
    if len(shape) > MAX_RANK:
        raise ReadError(f"the rank is over the limit of {MAX_RANK}")
    row_major = ",".join(map(str, reversed(range(len(shape)))))
    bits, count = element_bits(dtype), element_count(shape)
    size = None if bits is None or count is None else _within_64_bits((bits * count + 7) // 8)
    return Type(dtype, shape, None if layout[1:-1] in ("", row_major) else layout, size)


def composite_type(name: str, elements: Sequence[Type]) -> Type:
    depth = 1 + max((each.depth for each in elements), default=0)
    if depth > MAX_VALUE_DEPTH:
        raise ReadError(f"tuples are nested over the limit of {MAX_VALUE_DEPTH}")
    spelled = [each.dtype if each.depth else format_type(*each[:2]) for each in elements]
    layout = None
    if any(each.layout for each in elements):
        layout = f"({','.join(each.layout or '_' for each in elements)})"
    sizes = [each.size for each in elements if each.size is not None]
    size = _within_64_bits(sum(sizes)) if len(sizes) == len(elements) else None
    return Type(f"{name}<{','.join(spelled)}>", None, layout, size, tuple(elements), depth)


def _dimension(text: str) -> Dimension:
    """A bounded dynamic size keeps its spelling, `<=8`."""
    return int(text) if text.isdigit() else None if text == "?" else text


def _within_64_bits(size: int) -> int | None:
    return size if size < 1 << 63 else None
