"""What the shape rules of ATB's operations share.

A node may pass any input through a reshape function, which no dump holds. Inputs that fit are taken
to have none. Where they would fit with other axes, and the same elements, the result is unknown.
"""

from irdump.operators.calls import Integer
from irdump.operators.expressions import Size
from irdump.operators.inference.sites import (
    Mismatch,
    Site,
    Sizes,
    Type,
    Undecided,
    Unexplained,
    shape_text,
)


def needs_reshape(cause: str) -> Unexplained:
    return Unexplained(
        f"{cause}. That fits only if the node has a reshape function, which no dump holds, so its"
        " results have no shapes"
    )


def shape_of(site: Site, position: int, *ranks: int) -> Sizes:
    """Return the sizes of an input that is not empty, and has one of those ranks, if any."""
    shape = site.shape(position, least_rank=1)
    if 0 in shape:
        raise Undecided
    if ranks and len(shape) not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise needs_reshape(f"takes {wanted} axes in input {position}, and has {shape_text(shape)}")
    return shape


def axis_of(shape: Sizes, axis: Integer) -> int:
    """Return the axis that a parameter names, counted from the start."""
    if not isinstance(axis, int):
        raise Undecided
    if not -len(shape) <= axis < len(shape):
        raise needs_reshape(f"works on axis {axis}, and has {shape_text(shape)}")
    return axis % len(shape)


def count(site: Site, name: str, default: int | None = None) -> int:
    """Return a parameter that is a positive number."""
    number = site.call.integer(name, default) if site.call.operation.attrs else None
    if number is None or number < 1:
        raise Undecided
    return number


def part(shape: Sizes, axis: int, parts: int) -> Sizes:
    """Return the shape of one of that many equal parts along the axis."""
    size = shape[axis]
    if isinstance(size, int) and size % parts:
        raise Mismatch(f"cannot cut {shape_text(shape)} into {parts} equal parts along axis {axis}")
    return resized(shape, axis, size // parts)


def resized(shape: Sizes, axis: int, size: Size) -> Sizes:
    sizes = [*shape]
    sizes[axis] = size
    return tuple(sizes)


def shaped(*shapes: Sizes) -> list[Type]:
    """Return results of those shapes. Their element types are worked out apart."""
    return [Type(None, shape) for shape in shapes]
