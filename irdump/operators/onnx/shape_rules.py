"""The result types of the ONNX operators that their meanings do not give."""

from irdump.operators.calls import Input
from irdump.operators.expressions import Size, most
from irdump.operators.inference import shape_rule
from irdump.operators.inference.control import settled
from irdump.operators.inference.sites import (
    Results,
    ShapeRule,
    Site,
    Type,
    Undecided,
    as_size,
    shape_text,
)
from irdump.operators.meanings import Loop, Meaning, Reshape


def _by_meaning(meaning: Meaning, site: Site) -> list[Type]:
    rule = shape_rule(meaning)
    return list(rule(meaning, site)) if rule else []  # type: ignore[arg-type]


def _stacked(slice: Type, count: Size | None, axis: int = 0) -> Type:
    if slice.shape is None:
        return Type(slice.dtype)
    axis %= len(slice.shape) + 1
    return Type(slice.dtype, (*slice.shape[:axis], count, *slice.shape[axis:]))


def _loop(meaning: Loop, site: Site) -> Results:
    """Its body takes the counter and the condition first, and gives the condition first."""
    counters = [Type("i64", ()), Type("bool", site.type(1).shape or ())]
    trips = None if meaning.may_stop else as_size(site.scalar(Input(0)))
    count = None if trips is None else most(trips, 0)
    # Exporters write a `while` with the largest count that their integers hold.
    times = None if isinstance(count, int) and count >= 2**31 - 1 else count
    carried, slices = yield from settled("body", counters, site.inputs[2:], skip=1, times=times)
    return [*carried, *(_stacked(slice, count) for slice in slices)]


def _scan(meaning: Loop, site: Site) -> Results:
    scanned = site.call.integer("num_scan_inputs") or 0
    # Before opset 9 it had a batch, and the lengths of the sequences as its first input.
    if not 0 < scanned <= len(site.inputs) or site.call.input(0) is None:
        raise Undecided
    first = len(site.inputs) - scanned
    slices, count = [], None
    axes = site.call.integers("scan_input_axes") or (0,) * scanned
    for position, stated in zip(range(first, len(site.inputs)), axes, strict=False):
        dtype, shape, _ = site.type(position)
        if shape:
            axis = site.axis(stated, len(shape))
            count, shape = shape[axis], shape[:axis] + shape[axis + 1 :]
        slices.append(Type(dtype, shape))
    carried, made = yield from settled("body", [], site.inputs[:first], slices, times=count)
    axes = site.call.integers("scan_output_axes") or (0,) * len(made)
    return [
        *carried,
        *(_stacked(slice, count, axis) for slice, axis in zip(made, axes, strict=False)),
    ]


def _conv_transpose(meaning: Meaning, site: Site) -> Results:
    [result] = _by_meaning(meaning, site)
    stated = site.call.integers("output_shape")
    if stated and result.shape:
        spatial = stated[2 - len(result.shape) :]
        return [Type(result.dtype, (*result.shape[:2], *spatial))]
    return [result]


def _squeeze(meaning: Reshape, site: Site) -> Results:
    """Unlike PyTorch's, it refuses an axis whose size is not 1."""
    if meaning.removed != "all" and None not in site.sizes(meaning.removed):
        shape = site.shape()
        for axis in site.axes(meaning.removed, len(shape)):
            site.equal(shape[axis], 1, f"cannot remove axis {axis} of {shape_text(shape)}")
    return _by_meaning(meaning, site)


def _packed_product(meaning: Meaning, site: Site) -> Results:
    return [Type(site.type(0).dtype, (*site.shape(0, 1)[:-1], site.call.integer("N")))]


SHAPE_RULES: dict[str, ShapeRule] = {
    "Loop": _loop,
    "Scan": _scan,
    "Squeeze": _squeeze,
    "ConvTranspose": _conv_transpose,
    "com.microsoft.MatMulNBits": _packed_product,
    "com.microsoft.MatMulBnb4": _packed_product,
}
