"""XLA's shapes in the model's terms."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from irdump.errors import ReadError
from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH
from irdump.model import Dimension, Shape, dtype_name, element_count
from irdump.model.dtypes import packed_size
from irdump.notation.literals import format_type

_IGNORED = re.compile(r"\s++|/\*[^*]*+\*/")
_PART = re.compile(r"b?\(|\)|\w++\[[^\]]*+\](?:\{(?:[^{}]++|\{[^{}]*+\})*+\})?")
_SHAPELESS = ("token", "opaque")


class Type(NamedTuple):
    dtype: str | None
    shape: Shape | None
    layout: str | None
    """None for row-major order with no tiles and no memory space."""
    size: int | None
    """The bytes of all its arrays, without padding."""
    elements: tuple["Type", ...] = ()
    depth: int = 0

    def at(self, index: Sequence[int]) -> "Type | None":
        """Return the element that a path of tuple indices leads to, or None."""
        element = self
        for position in index:
            if not 0 <= position < len(element.elements):
                return None
            element = element.elements[position]
        return element


UNKNOWN = Type(None, None, None, None)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """Return the type for a shape that follows the grammar: `(s32[<=8,4]{0,1:T(8,128)}, f32[])`."""
    open_tuples: list[tuple[str, list[Type]]] = [("", [])]
    for part in _PART.findall(_IGNORED.sub("", text)):
        if part.endswith("("):
            open_tuples.append(("tuple" if part == "(" else "buffer", []))
        else:
            parsed = composite_type(*open_tuples.pop()) if part == ")" else _array_type(part)
            open_tuples[-1][1].append(parsed)
    return next(iter(open_tuples[0][1]), UNKNOWN)


@lru_cache(maxsize=4096)
def _array_type(text: str) -> Type:
    name, _, rest = text.partition("[")
    dimensions, _, layout = rest.partition("]")
    if name in _SHAPELESS:
        return Type(name, None, None, 0)
    shape = tuple(map(_dimension, dimensions.split(","))) if dimensions else ()
    if len(shape) > MAX_RANK:
        raise ReadError(f"the rank is over the limit of {MAX_RANK}")
    row_major = ",".join(map(str, reversed(range(len(shape)))))
    return array_type(dtype_name(name), shape, None if layout[1:-1] in ("", row_major) else layout)


def array_type(dtype: str | None, shape: Shape, layout: str | None = None) -> Type:
    size = packed_size(dtype, element_count(shape))
    return Type(dtype, shape, layout, size and _within_64_bits(size))


def composite_type(name: str, elements: Sequence[Type]) -> Type:
    depth = 1 + max((element.depth for element in elements), default=0)
    if depth > MAX_VALUE_DEPTH:
        raise ReadError(f"tuples are nested over the limit of {MAX_VALUE_DEPTH}")
    spelled = [str(part.dtype) if part.depth else format_type(*part[:2]) for part in elements]
    layout = None
    if any(element.layout for element in elements):
        layout = f"({','.join(element.layout or '_' for element in elements)})"
    sizes = [element.size for element in elements if element.size is not None]
    size = _within_64_bits(sum(sizes)) if len(sizes) == len(elements) else None
    return Type(f"{name}<{','.join(spelled)}>", None, layout, size, tuple(elements), depth)


def _dimension(text: str) -> Dimension:
    """Return a size. A bounded dynamic one keeps its spelling, `<=8`."""
    return int(text) if text.isdigit() else None if text == "?" else text


def _within_64_bits(size: int) -> int | None:
    return size if size < 1 << 63 else None
