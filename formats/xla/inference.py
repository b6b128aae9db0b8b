"""The type of an instruction that is written without one, as in `twice = add(a, a)`.

People leave types out in tests. A type that cannot be worked out here stays unknown.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from irdump.formats.xla.shapes import UNKNOWN, Type, array_type, composite_type
from irdump.limits import MAX_RANK
from irdump.model import Dimension, Operation
from irdump.operators.hlo.opcodes import ELEMENTWISE

Attrs = Mapping[str, Any]
Rule = Callable[[Sequence[Type], Attrs], Type]

_LIKE_THE_FIRST = frozenset(
    """while copy reverse cholesky opt-barrier domain add-dependency dynamic-update-slice
    select-and-scatter batch-norm-inference collective-permute""".split()
)
_REAL = {"c64": "f32", "c128": "f64"}
_SLICE = re.compile(r"\[\s*([0-9]{1,18})\s*:\s*([0-9]{1,18})\s*(?::\s*([0-9]{1,18})\s*)?\]")


def infer(operation: Operation, inputs: Sequence[Type], results: Mapping[str, Type]) -> Type:
    """Return the type of the operation's result. `results` has that of each computation so far."""
    opcode = operation.type
    try:
        if opcode in ("call", "conditional"):
            return results[next(iter(operation.subgraphs.values()))]
        if opcode in _RULES:
            return _RULES[opcode](inputs, operation.attrs)
        return inputs[0] if opcode in ELEMENTWISE or opcode in _LIKE_THE_FIRST else UNKNOWN
    except (LookupError, TypeError, ValueError, ArithmeticError, StopIteration):
        # The rules take the operands and attributes on trust, and the text may be wrong.
        return UNKNOWN


def _sizes(type: Type) -> list[Any]:
    if type.shape is None:
        raise ValueError("not an array")
    return list(type.shape)


def _integers(values: Any) -> list[int]:
    if not all(type(value) is int for value in values):
        raise ValueError("not numbers")
    return list(values)


def _array(dtype: str | None, sizes: Sequence[Dimension]) -> Type:
    if len(sizes) > MAX_RANK or any(
        type(size) is int and not 0 <= size < 1 << 63 for size in sizes
    ):
        raise ValueError("no shape")
    return array_type(dtype, tuple(sizes))


def _without(type: Type, axes: Sequence[int]) -> list[Dimension]:
    return [size for axis, size in enumerate(_sizes(type)) if axis not in axes]


def _tuple(elements: Sequence[Type]) -> Type:
    # A tuple of the same tuple twice doubles in length with each line.
    is_known = all(element.dtype for element in elements)
    is_short = sum(len(element.dtype or "") for element in elements if element.depth) < 10_000
    return composite_type("tuple", elements) if is_known and is_short else UNKNOWN


def _one_or_tuple(elements: Sequence[Type]) -> Type:
    return elements[0] if len(elements) == 1 else _tuple(elements)


def _real(inputs: Sequence[Type], _: Attrs) -> Type:
    dtype = inputs[0].dtype or ""
    return array_type(_REAL.get(dtype, dtype), tuple(_sizes(inputs[0])), inputs[0].layout)


def _truth(inputs: Sequence[Type], _: Attrs) -> Type:
    return array_type("bool", tuple(_sizes(inputs[0])), inputs[0].layout)


def _dot(inputs: Sequence[Type], attrs: Attrs) -> Type:
    sizes = [_sizes(inputs[0])[axis] for axis in attrs.get("lhs_batch_dims", [])]
    for side, factor in zip(("lhs", "rhs"), inputs, strict=True):
        axes = [*attrs.get(f"{side}_batch_dims", []), *attrs.get(f"{side}_contracting_dims", [])]
        sizes += _without(factor, axes)
    return _array(inputs[0].dtype, sizes) if inputs[0].dtype == inputs[1].dtype else UNKNOWN


def _transpose(inputs: Sequence[Type], attrs: Attrs) -> Type:
    return _array(inputs[0].dtype, [_sizes(inputs[0])[axis] for axis in attrs["dimensions"]])


def _concatenate(inputs: Sequence[Type], attrs: Attrs) -> Type:
    sizes, (axis,) = _sizes(inputs[0]), attrs["dimensions"]
    sizes[axis] = sum(_sizes(part)[axis] for part in inputs)
    return _array(inputs[0].dtype, sizes)


def _slice(inputs: Sequence[Type], attrs: Attrs) -> Type:
    ranges = _SLICE.findall(attrs["slice"])
    sizes = [len(range(int(start), int(end), int(step or 1))) for start, end, step in ranges]
    return _array(inputs[0].dtype, sizes)


def _pad(inputs: Sequence[Type], attrs: Attrs) -> Type:
    sizes = [
        size + low + high + max(size - 1, 0) * sum(between)
        for size, (low, high, *between) in zip(
            _integers(inputs[0].shape), attrs["padding"], strict=True
        )
    ]
    return _array(inputs[0].dtype, sizes)


def _reduce(inputs: Sequence[Type], attrs: Attrs) -> Type:
    sizes = _without(inputs[0], attrs["dimensions"])
    return _one_or_tuple([_array(initial.dtype, sizes) for initial in inputs[len(inputs) // 2 :]])


def _window_positions(sizes: Sequence[Dimension], window: Any) -> list[int]:
    """Return how many places the window takes along each axis."""
    ones = [1] * len(sizes)
    keys = ("size", "stride", "lhs_dilate", "rhs_dilate")
    columns = [_integers(dict(window).get(key, ones)) for key in keys]
    pads = dict(window).get("pad", [(0, 0)] * len(sizes))
    return [
        max(0, ((size - 1) * spread + sum(pad) - (extent - 1) * dilation) // stride + 1)
        for size, pad, extent, stride, spread, dilation in zip(
            _integers(sizes), pads, *columns, strict=True
        )
    ]


def _reduce_window(inputs: Sequence[Type], attrs: Attrs) -> Type:
    sizes = _window_positions(_sizes(inputs[0]), attrs.get("window", {}))
    return _one_or_tuple([_array(initial.dtype, sizes) for initial in inputs[len(inputs) // 2 :]])


def _convolution(inputs: Sequence[Type], attrs: Attrs) -> Type:
    image_labels, kernel_labels, result_labels = re.split("_|->", attrs["dim_labels"])
    image = dict(zip(image_labels, _integers(inputs[0].shape), strict=True))
    spatial = sorted(filter(str.isdigit, image))
    positions = _window_positions([image[label] for label in spatial], attrs.get("window", {}))
    sizes = dict(zip(spatial, positions, strict=True))
    sizes["b"] = image["b"] // _integers([attrs.get("batch_group_count", 1)])[0]
    sizes["f"] = _sizes(inputs[1])[kernel_labels.index("o")]
    dtype = inputs[0].dtype if inputs[0].dtype == inputs[1].dtype else None
    return _array(dtype, [sizes[label] for label in result_labels])


_RULES: dict[str, Rule] = {
    "abs": _real,
    "after-all": lambda inputs, attrs: Type("token", None, None, 0),
    "clamp": lambda inputs, attrs: inputs[1],
    "compare": _truth,
    "complex": lambda inputs, attrs: _array(
        {"f32": "c64", "f64": "c128"}[str(inputs[0].dtype)], _sizes(inputs[0])
    ),
    "concatenate": _concatenate,
    "convolution": _convolution,
    "dot": _dot,
    "get-dimension-size": lambda inputs, attrs: _array("i32", ()),
    "get-tuple-element": lambda inputs, attrs: inputs[0].at([attrs["index"]]) or UNKNOWN,
    "imag": _real,
    "is-finite": _truth,
    "pad": _pad,
    "partition-id": lambda inputs, attrs: _array("u32", ()),
    "real": _real,
    "reduce": _reduce,
    "reduce-window": _reduce_window,
    "replica-id": lambda inputs, attrs: _array("u32", ()),
    "select": lambda inputs, attrs: inputs[1],
    "slice": _slice,
    "sort": lambda inputs, attrs: _one_or_tuple(inputs),
    "transpose": _transpose,
    "tuple": lambda inputs, attrs: _tuple(inputs),
}
