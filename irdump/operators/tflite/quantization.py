"""What LiteRT's own kernels demand of scales and zero points.

Each rule is a check in a kernel's `Prepare`, or at the start of its `Eval`. The quantisation spec
asks for more, but a model that only breaks the spec still runs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from irdump.model import Operand
from irdump.notation.literals import format_value
from irdump.operators.calls import Call
from irdump.operators.schemas import Fault

_RANGES = {"i8": range(-128, 128), "u8": range(256), "i16": range(-32768, 32768)}
_QUANTIZED = tuple(_RANGES)
_BIAS_TOLERANCE = 0.02
"""How far a bias's scale may be off, as a share of the result's."""


class Tensor(NamedTuple):
    """An operand with its quantisation. One that is left out has neither type nor scales."""

    label: str
    dtype: str | None = None
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    axis: int = 0

    @property
    def scale(self) -> float:
        """What a kernel reads that expects one scale: 0 where there are several, or none."""
        return self.scales[0] if len(self.scales) == 1 else 0.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if len(self.scales) == 1 and self.zero_points else 0

    def __str__(self) -> str:
        if len(self.scales) != 1:
            return f"{self.label} has {'a scale for each channel' if self.scales else 'no scale'}"
        return f"{self.label} has scale {_number(self.scale)} and zero point {self.zero_point}"


class Operands(NamedTuple):
    call: Call
    inputs: list[Tensor]
    """Every input, and then empty ones, so that a rule may ask for any position."""
    outputs: list[Tensor]

    @property
    def result(self) -> Tensor:
        return self.outputs[0]


Rule = Callable[[Operands], Iterator[str]]
"""Yields what the operator needs and does not have."""


def quantization_faults(call: Call) -> Iterator[Fault]:
    """Yield the first fault in the scales and zero points of a builtin operator, if it has one."""
    operation = call.operation
    rules = _RULES.get(operation.type)
    if not (rules and operation.outputs):
        return
    # Scales in another tensor have kernels of their own, and the adapter checks them.
    touched = filter(None, map(call.operands.get, operation.inputs + operation.outputs))
    if any("block_size" in (operand.quantization or ()) for operand in touched):
        return
    inputs = [_tensor(call.operands.get(read)) for read in operation.inputs]
    outputs = [_tensor(call.operands.get(written)) for written in operation.outputs]
    # A scale that is no positive number is a fault of its tensor, and is reported there.
    if not all(0 < scale < math.inf for tensor in inputs + outputs for scale in tensor.scales):
        return
    operands = Operands(call, inputs + [_tensor(None)] * 5, outputs)
    if need := next((need for rule in rules for need in rule(operands)), None):
        yield Fault("quantization", "error", f"{operation.type} needs {need}")


def _tensor(operand: Operand | None) -> Tensor:
    if operand is None:
        return Tensor("%?")
    entries = operand.quantization or {}
    scales, zero_points = (
        stated if isinstance(stated := entries.get(key), list) else [stated]
        for key in ("scale", "zero_point")
    )
    axis = entries.get("axis")
    return Tensor(
        f"%{operand.id}",
        operand.dtype,
        tuple(scale for scale in scales if isinstance(scale, int | float)),
        tuple(point for point in zero_points if isinstance(point, int)),
        axis if isinstance(axis, int) else 0,
    )


def _number(scale: float) -> str:
    return format_value(scale).removesuffix("f")


def _exponent(scale: float) -> int | None:
    """Return n for a scale that LiteRT takes for 2**n, or None."""
    if scale <= 0:
        return None
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def _chosen(operands: Operands, inputs: slice) -> list[Tensor]:
    """Return those inputs, less any that is left out, and the results."""
    return [tensor for tensor in operands.inputs[inputs] + operands.outputs if tensor.dtype]


_FIRST, _SECOND, _THIRD, _BOTH, _ALL = slice(1), slice(1, 2), slice(2, 3), slice(2), slice(None)


def _alike(
    operands: Operands, inputs: slice = _FIRST, dtypes: tuple[str, ...] | None = None
) -> Iterator[str]:
    """A kernel that only moves numbers cannot rescale them."""
    first, *others = _chosen(operands, inputs) or [operands.result]
    if dtypes is None or first.dtype in dtypes:
        for other in others:
            if (other.scale, other.zero_point) != (first.scale, first.zero_point):
                yield f"one scale and zero point throughout: {first}, and {other}; add a QUANTIZE"


def _centred(operands: Operands, inputs: slice = _FIRST) -> Iterator[str]:
    """16-bit kernels have no offsets."""
    tensors = _chosen(operands, inputs)
    if tensors and tensors[0].dtype == "i16":
        yield from _without_offsets(tensors, "with i16")


def _centred_if_all_wide(operands: Operands) -> Iterator[str]:
    return _centred(operands) if operands.result.dtype == "i16" else iter(())


def _without_offsets(tensors: list[Tensor], when: str) -> Iterator[str]:
    for tensor in tensors:
        if tensor.zero_point:
            yield f"a zero point of 0 {when}, and {tensor.label} has {tensor.zero_point}"


def _symmetric(weights: Tensor) -> Iterator[str]:
    for zero_point in filter(None, weights.zero_points):
        yield f"weights with a zero point of 0, and {weights.label} has {zero_point}"


def _scaled(*tensors: Tensor) -> Iterator[str]:
    for tensor in tensors:
        if tensor.dtype and not tensor.scales:
            yield f"a scale and zero point for {tensor.label}, which has none"


def _singly_scaled(tensors: list[Tensor]) -> Iterator[str]:
    for tensor in tensors:
        if not tensor.scale:
            yield f"one scale for each operand, and {tensor}"


def _in_range(tensors: list[Tensor]) -> Iterator[str]:
    for tensor in tensors:
        if tensor.zero_point not in _RANGES.get(tensor.dtype or "", (tensor.zero_point,)):
            yield f"zero points that fit {tensor.dtype}, and {tensor.label} has {tensor.zero_point}"


def _fixed_result(
    operands: Operands, tolerance: float = 0, **by_dtype: tuple[int, int | None]
) -> Iterator[str]:
    """The kernel fixes the result's range. Each dtype has 1 / scale, and a zero point or None."""
    result = operands.result
    if result.dtype in by_dtype and operands.inputs[0].dtype == result.dtype:
        steps, zero_point = by_dtype[result.dtype]
        if abs(result.scale * steps - 1) > tolerance or zero_point not in (None, result.zero_point):
            offset = "" if zero_point is None else f" and zero point {zero_point}"
            yield f"a result with scale 1/{steps}{offset}, and {result}"


def _tanh(operands: Operands) -> Iterator[str]:
    if operands.result.dtype == "i16" and _exponent(operands.result.scale) != -15:
        yield f"a result with scale 1/32768, and {operands.result}"


def _hard_swish(operands: Operands) -> Iterator[str]:
    data, result = operands.inputs[0], operands.result
    if result.dtype in ("i8", "u8") and result.scale and data.scale >= 128 * result.scale:
        yield f"a result's scale above 1/128 of the input's: {data}, and {result}"


def _table(operands: Operands) -> Iterator[str]:
    """The kernels of ABS, LOG and the roots. ABS also takes plain integers of 16 bits."""
    data = operands.inputs[0]
    is_plain = operands.call.operation.type == "ABS" and not data.scales
    if data.dtype == "i8" or (data.dtype == "i16" and not is_plain):
        yield from _scaled(data, operands.result)
        yield from _centred(operands)


def _activation(operands: Operands) -> Iterator[str]:
    """The bounds of a fused activation must have a value at the result's scale."""
    name, result = operands.call.operation.attrs.get("fused_activation_function"), operands.result
    bound = {"RELU": 0, "RELU6": 6, "RELU_N1_TO_1": 1}.get(str(name))
    is_quantized = result.dtype in ("i8", "u8") or (result.dtype == "i16" and result.scales)
    if bound is not None and is_quantized and bound >= result.scale * 2**31:
        yield f"a scale at which the bounds of {name} fit 32 bits, and {result}"


def _sum(operands: Operands) -> Iterator[str]:
    """ADD and SUB. Only SUB can scale its sum up."""
    left, right, result = *operands.inputs[_BOTH], operands.result
    is_add = operands.call.operation.type == "ADD"
    if result.dtype not in _RANGES or (is_add and result.dtype == "i16" and not left.scales):
        return
    yield from _centred(operands, _BOTH)
    exponents = [_exponent(tensor.scale) for tensor in (left, right, result)]
    by_shifts = result.dtype == "i16" and operands.call.operation.attrs.get("pot_scale_int16")
    if by_shifts and None not in exponents:
        *given, wanted = (exponent or 0 for exponent in exponents)
        if max(given) != wanted:
            yield f"the larger scale of its inputs for its result: {left}, {right}, and {result}"
    elif is_add:
        yield from _singly_scaled([left, right, result])
        headroom = 15 if result.dtype == "i16" else 20
        if 2 * max(left.scale, right.scale) >= 2**headroom * result.scale:
            yield f"a larger scale for its result: {left}, {right}, and {result}"
    else:
        yield from _in_range([left, right, result])
        yield from _singly_scaled([left, right])


def _squared_difference(operands: Operands) -> Iterator[str]:
    left, right, result = tensors = [*operands.inputs[_BOTH], operands.result]
    if left.dtype == "i8":
        yield from _in_range(tensors)
        yield from _singly_scaled(tensors)
        if (2 * max(left.scale, right.scale)) ** 2 >= 2**14 * result.scale:
            yield f"a larger scale for its result: {left}, {right}, and {result}"


def _comparison(operands: Operands) -> Iterator[str]:
    left = operands.inputs[0]
    rescales_i16 = left.scales and operands.call.operation.type in ("EQUAL", "NOT_EQUAL")
    if left.dtype in ("i8", "u8") or (left.dtype == "i16" and rescales_i16):
        yield from _singly_scaled(operands.inputs[_BOTH])


def _product(operands: Operands) -> Iterator[str]:
    return iter(()) if operands.inputs[0].scales else _alike(operands, dtypes=_QUANTIZED)


def _dequantize(operands: Operands) -> Iterator[str]:
    data = operands.inputs[0]
    if data.dtype == "i16" and len(data.scales) > 1:
        yield f"one scale with i16, and {data}"


def _padding(operands: Operands) -> Iterator[str]:
    if operands.inputs[2].dtype:
        return _alike(operands, _THIRD, _QUANTIZED)
    return _in_range([operands.result])


def _channels(data: Tensor, weights: Tensor, fits_axis: bool, axis: int) -> Iterator[str]:
    if len(weights.scales) > 1:
        if data.dtype == "u8" or weights.dtype == "u8":
            yield f"one scale for u8 weights, and {weights}"
        elif not fits_axis:
            yield f"the scales of {weights.label} along axis {axis}, and has axis {weights.axis}"


def _bias_scale(data: Tensor, weights: Tensor, bias: Tensor, result: Tensor) -> Iterator[str]:
    product = data.scale * weights.scale
    if bias.dtype and not result.scale:
        yield from _singly_scaled([result])
    elif bias.dtype and abs(bias.scale - product) > _BIAS_TOLERANCE * result.scale:
        yield f"a bias with the input's scale times the weights', {product:.6g}, and {bias}"


def _convolution(operands: Operands) -> Iterator[str]:
    operator = operands.call.operation.type
    data, weights, bias = operands.inputs[:3]
    if operator == "TRANSPOSE_CONV":
        data, bias = operands.inputs[2:4]
    if data.dtype not in _RANGES:
        is_hybrid = weights.dtype == "i8" and operator != "CONV_2D"
        yield from _scaled(weights) if is_hybrid else ()
        return
    yield from _scaled(data, weights)
    if data.dtype == "i16":
        yield from _without_offsets([data, operands.result], "with i16")
    if operator == "CONV_2D" and data.dtype != "u8":
        yield from _symmetric(weights)
    if not (operator == "TRANSPOSE_CONV" and data.dtype == "u8"):
        yield from _without_offsets([bias], "for its bias")
    # These kernels count the scales, and do not look at their axis.
    axis, stored = (3 if operator == "DEPTHWISE_CONV_2D" else 0), operands.call.input(1)
    channels = stored.shape[axis : axis + 1] if stored and stored.shape else ()
    is_miscounted = any(type(size) is int and size != len(weights.scales) for size in channels)
    yield from _channels(data, weights, weights.axis == axis or not is_miscounted, axis)
    if data.dtype == "u8":
        yield from _bias_scale(data, weights, bias, operands.result)


def _fully_connected(operands: Operands) -> Iterator[str]:
    data, weights, bias = operands.inputs[:3]
    is_hybrid = data.dtype == "f32" and weights.dtype in ("i8", "i4")
    if is_hybrid or weights.dtype in ("i4", "i2"):
        yield from _symmetric(weights)
    if is_hybrid:
        yield from _channels(data, weights, weights.axis == 0, 0)
    if data.dtype in _RANGES:
        yield from _scaled(data, weights)
        yield from _channels(data, weights, weights.axis == 0, 0)
        if len(weights.scales) == 1:
            yield from _bias_scale(data, weights, bias, operands.result)


def _embedding(operands: Operands) -> Iterator[str]:
    table = operands.inputs[1]
    if table.dtype in ("u8", "i8", "i4", "i2") and operands.result.dtype == "f32":
        yield from _symmetric(table._replace(zero_points=table.zero_points[:1]))
    if len(table.scales) > 1 and table.axis:
        yield f"the scales of {table.label} along axis 0, and has axis {table.axis}"
    elif len(table.scales) > 1 and operands.result.dtype not in (None, "f32", "f16"):
        yield f"a float result, since {table}"


def _svdf(operands: Operands) -> Iterator[str]:
    data, features, times, _, state = operands.inputs[:5]
    if data.dtype == "i8":
        yield from _scaled(data, features, times, state, operands.result)


_LOGISTIC = partial(_fixed_result, i8=(256, None), u8=(256, None), i16=(32768, 0))
_SOFTMAX = partial(_fixed_result, tolerance=1e-3, i8=(256, -128), i16=(32768, 0))

_RULES_BY_NAMES: dict[str, tuple[Rule, ...]] = {
    "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU EXP MEAN SUM": (_centred,),
    "REDUCE_PROD": (_centred, _product),
    "ABS LOG RSQRT SQRT": (_table,),
    "TANH": (_centred, _tanh),
    "LOGISTIC": (_centred, _LOGISTIC),
    "SOFTMAX": (_centred, _SOFTMAX),
    "LOG_SOFTMAX": (partial(_fixed_result, i8=(16, 127), u8=(16, 255)),),
    "L2_NORMALIZATION": (partial(_fixed_result, i8=(128, 0), u8=(128, 128)),),
    "HARD_SWISH": (_hard_swish,),
    "ADD SUB": (_sum, _activation),
    "MUL": (partial(_centred, inputs=_BOTH), _activation),
    "DIV": (_activation,),
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL": (_comparison,),
    "SQUARED_DIFFERENCE": (_squared_difference,),
    "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV": (_convolution, _activation),
    "FULLY_CONNECTED": (_fully_connected, _centred_if_all_wide, _activation),
    "BATCH_MATMUL": (partial(_centred, inputs=_BOTH),),
    "EMBEDDING_LOOKUP": (_embedding,),
    "SVDF": (_svdf,),
    "CONCATENATION": (partial(_alike, inputs=_ALL, dtypes=("i8",)), partial(_centred, inputs=_ALL)),
    "PACK UNPACK": (partial(_alike, inputs=_ALL),),
    "EXPAND_DIMS": (_alike, _centred),
    "FILL": (partial(_alike, inputs=_SECOND), partial(_centred, inputs=_SECOND)),
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND MIRROR_PAD REDUCE_MAX REDUCE_MIN": (
        partial(_alike, dtypes=_QUANTIZED),
        _centred,
    ),
    "PAD PADV2": (_padding,),
    "QUANTIZE": (lambda operands: _scaled(operands.result), _centred_if_all_wide),
    "DEQUANTIZE": (_centred, _dequantize),
}
_RULES = {name: rules for names, rules in _RULES_BY_NAMES.items() for name in names.split()}
