"""Stated shapes, and those that contradict them."""

from irdump.model import Operand, Shape

INFERRED_SHAPE = "inferred_shape"
"""The note on an operand whose stated shape inference has contradicted."""


def true_shape(operand: Operand | None) -> Shape | None:
    """Return the inferred shape where the stated one is stale, and else the stated one."""
    if operand is None:
        return None
    if operand.notes and isinstance(inferred := operand.notes.get(INFERRED_SHAPE), list):
        return tuple(size if isinstance(size, int | str) else None for size in inferred)
    return operand.shape


def shapes_conflict(one: Shape | None, other: Shape | None) -> bool:
    """Return whether both are known, and differ in their rank or in a size that is a number."""
    if one is None or other is None:
        return False
    pairs = zip(one, other, strict=False)
    return len(one) != len(other) or any(type(a) is type(b) is int and a != b for a, b in pairs)
