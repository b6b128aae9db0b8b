"""The products of StableHLO, MHLO and CHLO. They count as they do in HLO."""

import re
from math import prod
from typing import Any

from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Product
from irdump.operators.einsum import einsum_macs
from irdump.operators.hlo.windows import window_products

_LAYOUTS = re.compile(r"\[([^\]]*+)\] ?x ?\[([^\]]*+)\] ?-> ?\[([^\]]*+)\]")


def _axes(numbers: Any, key: str, rank: int) -> list[int]:
    axes = numbers.get(key, []) if isinstance(numbers, dict) else None
    if not isinstance(axes, list) or not all(type(at) is int and 0 <= at < rank for at in axes):
        raise Unknown("malformed")
    return axes


def _dot_general(call: Call) -> int:
    left, numbers = call.input_shape(0), call.operation.attrs.get("dot_dimension_numbers")
    summed = _axes(numbers, "lhs_contracting_dimensions", len(left))
    return prod(call.output_shape()) * prod(left[axis] for axis in set(summed))


def _dot(call: Call) -> int:
    return prod(call.output_shape()) * call.input_shape(0, 1)[-1]


def _ragged_dot(call: Call) -> int:
    """Each element of the left side meets the free axes of one group on the right."""
    right, numbers = (
        call.input_shape(1),
        call.attr("ragged_dot_dimension_numbers", dict[str, Any]()),
    )
    inner = numbers.get("dot_dimension_numbers", numbers)
    bound = {
        *_axes(inner, "rhs_batching_dimensions", len(right)),
        *_axes(inner, "rhs_contracting_dimensions", len(right)),
        *_axes(numbers, "rhs_group_dimensions", len(right)),
    }
    if not bound:
        raise Unknown("malformed")
    free = [size for axis, size in enumerate(right) if axis not in bound]
    return prod(call.input_shape(0)) * prod(free)


def _einsum(call: Call) -> int:
    return einsum_macs(call.attr("einsum_config", ""), [call.input_shape(0), call.input_shape(1)])


def _convolution(call: Call) -> int:
    """Padding and the holes of a dilated image make no product."""
    layouts = _LAYOUTS.fullmatch(call.attr("dimension_numbers", ""))
    shapes = call.input_shape(0), call.input_shape(1), call.output_shape()
    if not layouts:
        raise Unknown("malformed")
    try:
        image, kernel, result = (
            dict(zip(layout.replace(" ", "").split(","), shape, strict=True))
            for layout, shape in zip(layouts.groups(), shapes, strict=True)
        )
        total = result["b"] * result["f"] * kernel["i"]
        for axis in range(len(image) - 2):
            total *= window_products(
                *(sizes[str(axis)] for sizes in (image, kernel, result)),
                stride=_along(call, "window_strides", axis, 1),
                pad=_along(call, "padding", axis, 0),
                image_dilation=_along(call, "lhs_dilation", axis, 1),
                kernel_dilation=_along(call, "rhs_dilation", axis, 1),
            )
    except (LookupError, ValueError) as error:
        raise Unknown("malformed") from error
    return total


def _along(call: Call, name: str, axis: int, default: int) -> int:
    """Return a window's number for one axis. Of a pair, it is the first."""
    listed = call.attr(name, list[Any]())
    number = listed[axis] if listed else default
    number = number[0] if isinstance(number, list) else number
    if type(number) is not int:
        raise Unknown("malformed")
    return number


PRODUCTS = {
    "stablehlo.dot_general": Product(_dot_general),
    "stablehlo.dot": Product(_dot),
    "stablehlo.convolution": Product(_convolution),
    "stablehlo.einsum": Product(_einsum),
    "stablehlo.ragged_dot": Product(_ragged_dot),
    "chlo.ragged_dot": Product(_ragged_dot),
}
