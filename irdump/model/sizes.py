"""How many elements and bytes a tensor has."""

import re
from functools import lru_cache

from irdump.limits import MAX_ELEMENTS
from irdump.model.records import Operand
from irdump.model.values import Shape

# A numeric dtype spells its width first: f32, bf16, u4, c64, f8e4m3fn, qi8.
_WIDTH = re.compile(r"(?:q?[iu]|[fc]|bf)([0-9]{1,3})(?![0-9])")


@lru_cache(maxsize=256)
def element_bits(dtype: str | None) -> int | None:
    if dtype == "bool":
        return 8
    width = _WIDTH.match(dtype or "")
    return int(width[1]) if width else None


def element_count(shape: Shape | None) -> int | None:
    """None where a dimension is not a number, or the count is more than any memory could hold."""
    if shape is None:
        return None
    count = 1
    for dimension in shape:
        if not isinstance(dimension, int) or dimension < 0:
            return None
        count *= dimension
    return count if count < MAX_ELEMENTS else None


def byte_size(operand: Operand) -> int | None:
    """The stated size, else that of the dtype and shape, else the room that a plan gives it."""
    if operand.size is not None:
        return operand.size
    if operand.dtype == "token":
        return 0
    bits, count = element_bits(operand.dtype), element_count(operand.shape)
    if bits is not None and count is not None:
        return (bits * count + 7) // 8
    planned = {
        str(placement.element): placement.size
        for placement in operand.placements
        if placement.holds is None and placement.size is not None
    }
    return sum(planned.values()) if planned else None
