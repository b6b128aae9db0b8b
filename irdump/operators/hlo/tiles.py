"""The bytes that a layout's tiles add to an array, as XLA's `ShapeUtil::ArraySize` counts them.

`f32[16,5]{1,0:T(8,128)}` lies in whole tiles of 8 by 128, and so takes the room of `f32[16,128]`.
"""

import re
from functools import lru_cache
from itertools import zip_longest

from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Shape, element_bits, element_count
from irdump.model.dtypes import packed_size
from irdump.operators.sharing import Path

# Only the first tile pads. Any others arrange the elements inside it.
_TILED = re.compile(r"\{([0-9,]{0,200}):[^{}T]*+T\(([0-9,*]{1,200})\)([^{}]*+)")
_BITS = re.compile(r"E\(([0-9]{1,4})\)")
_TAIL = re.compile(r"L\(([1-9][0-9]{0,9})\)")
_PART = re.compile(r"\{(?:[^{}]++|\{[^{}]*+\})*+\}|[(,)]")


@lru_cache(maxsize=4096)
def tile_padding(dtype: str | None, shape: Shape | None, layout: str | None) -> int:
    """Return the bytes that the array takes beyond those of its elements."""
    tiled, size = _TILED.match(layout or ""), packed_size(dtype, element_count(shape))
    if not tiled or not size or shape is None:
        return 0
    minor_to_major = [int(axis) for axis in tiled[1].split(",") if axis]
    if sorted(minor_to_major) != list(range(len(shape))):
        return 0
    sizes = [element_count(shape[axis : axis + 1]) or 1 for axis in minor_to_major]
    runs: list[list[int]] = []
    for extent, tile in zip_longest(sizes, reversed(tiled[2].split(",")), fillvalue=1):
        # A `*` joins its axis to the next more minor one, and the two are tiled as one.
        if tile == "*" and runs:
            runs[-1][0] *= int(extent)
        else:
            runs.append([int(extent), max(int(tile), 1) if str(tile).isdecimal() else 1])
    count = 1
    for extent, tile in runs:
        count *= _rounded_up(extent, tile)
    if tail := _TAIL.search(tiled[3]):
        count = _rounded_up(count, int(tail[1]))
    stated = _BITS.search(tiled[3])
    bits = int(stated[1]) if stated else max(int(element_bits(dtype) or 0), 8)
    padded = _rounded_up(count * bits, 8) // 8
    return max(padded - size, 0) if padded < 1 << 63 else 0


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step


def element_layouts(layout: str | None) -> dict[Path, str]:
    """Return the layout of each array that has one, from a tuple's: `({0:T(128)},_,({1,0},_))`."""
    layouts = {}
    path: list[int] = []
    for part in _PART.findall(layout or ""):
        if len(path) > MAX_VALUE_DEPTH:
            break
        if part == "(":
            path.append(0)
        elif part == ")":
            path = path[:-1]
        elif part == "," and path:
            path[-1] += 1
        else:
            layouts[tuple(path)] = part
    return layouts
