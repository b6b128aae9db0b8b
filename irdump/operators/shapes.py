"""Stated shapes, and those that contradict them."""

from irdump.model import Shape


def shapes_conflict(one: Shape | None, other: Shape | None) -> bool:
    """Return whether both are known, and differ in their rank or in a size that is a number."""
    if one is None or other is None:
        return False
    pairs = zip(one, other, strict=False)
    return len(one) != len(other) or any(type(a) is type(b) is int and a != b for a, b in pairs)
