"""How many elements and bytes a tensor has."""

from irdump.limits import MAX_ELEMENTS
from irdump.model.dtypes import packed_size
from irdump.model.records import Operand
from irdump.model.values import Shape


def true_shape(operand: Operand | None) -> Shape | None:
    """Return the inferred shape where the stated one is stale, and else the stated one."""
    if operand is None:
        return None
    return operand.shape if operand.inferred_shape is None else operand.inferred_shape


def element_count(shape: Shape | None) -> int | None:
    """Return the product, or None where a dimension is no number or no memory could hold it."""
    if shape is None:
        return None
    count = 1
    for dimension in shape:
        if not isinstance(dimension, int) or dimension < 0:
            return None
        count *= dimension
    return count if count < MAX_ELEMENTS else None


def byte_size(operand: Operand) -> int | None:
    """Return the stated size, else that of the dtype and shape, else the room that a plan gives.

    Where the stated shape is stale, the inferred one alone counts.
    """
    if operand.size is not None and operand.inferred_shape is None:
        return operand.size
    if operand.dtype == "token":
        return 0
    if (size := packed_size(operand.dtype, element_count(true_shape(operand)))) is not None:
        return size
    planned = {
        str(placement.element): placement.size
        for placement in operand.placements
        if placement.holds is None and placement.size is not None
    }
    return sum(planned.values()) if planned else None
