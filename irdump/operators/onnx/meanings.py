"""The meanings of the operators of ONNX and of onnxruntime that hold no product."""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Literal

from irdump.operators.calls import Call, Input, Integers, Unknown, floats
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.meanings import (
    Branch,
    Broadcast,
    Cast,
    Concatenate,
    Constant,
    Dequantize,
    Elementwise,
    Gather,
    Loop,
    Meaning,
    Movement,
    Normalization,
    Other,
    Pad,
    Pooling,
    Quantize,
    Quantized,
    Range,
    Reduction,
    Reshape,
    Resize,
    Scatter,
    ShapeOf,
    Shuffle,
    Slice,
    Softmax,
    Split,
    Transpose,
    interleaved,
    of_first,
)
from irdump.operators.onnx.products import LINEARLY, MS, NHWC, PRODUCTS, window_of, with_scales

_REDUCTIONS = {"none": "replace", "add": "sum", "mul": "prod"}


def _listed(call: Call, name: str, position: int, default: Integers = None) -> Integers:
    """Return what older opsets give as an attribute, and newer ones as an input."""
    is_attribute = name in call.operation.attrs
    return call.integers(name) if is_attribute else call.input_integers(position, default)


def _with(function: str, **defaults: float) -> Rule:
    """Return the rule for a function of the first input and of those attributes."""
    return lambda call: of_first(function, *map(call.number, defaults, defaults.values()))


def _clip(call: Call) -> Meaning:
    low, high = call.number("min", -inf), call.number("max", inf)
    return of_first("clip", call.input_value(1, low), call.input_value(2, high))


def _by_word(name: str, default: str | None, **meanings: str) -> Rule:
    """Return the rule for an operator with an attribute that picks its function."""

    def rule(call: Call) -> Meaning:
        function = meanings.get(call.word(name, default) or "")
        return Elementwise(function) if function else Other()

    return rule


def _gelu_after_bias(function: str, call: Call) -> Meaning:
    return Elementwise("add", activation=function) if call.input(1) else of_first(function)


def _dropout(call: Call) -> Meaning:
    is_training = call.input(2)
    return Other() if is_training and is_training.value is not False else of_first("identity")


def _reduction(function: str, call: Call) -> Meaning:
    axes = _listed(call, "axes", 1, ())
    is_all = axes == () and not call.flag("noop_with_empty_axes")
    return Reduction(function, "all" if is_all else axes, call.flag("keepdims", True))


def _position_of(function: str, call: Call) -> Meaning:
    keeps, prefers_last = call.flag("keepdims", True), call.flag("select_last_index")
    return Reduction(function, call.integers("axis", (0,)), keeps, prefers_last=prefers_last)


def softmax(call: Call, opset: int, is_log: bool) -> Meaning:
    """Return the meaning of a Softmax, which made a matrix of its input before opset 13."""
    return Softmax(call.integer("axis", 1 if opset < 13 else -1), is_log, flattens=opset < 13)


def _normalization(
    kind: Literal["batch", "instance", "group", "layer", "rms"],
    call: Call,
    scale: int = 1,
    addends: tuple[int, ...] = (),
) -> Meaning:
    """The bias follows the scale, and a batch's stored statistics follow that."""
    is_stored = kind == "batch" and not call.flag("training_mode")
    return Normalization(
        kind,
        call.integer("axis", -1) if kind in ("layer", "rms") else 1,
        call.number("epsilon", 1e-12 if addends else 1e-5),
        call.given(scale),
        None if kind == "rms" else call.given(scale + 1),
        statistics=(3, 4) if is_stored else None,
        groups=call.integer("num_groups"),
        addends=tuple(filter(call.input, addends)),
    )


def _group_norm(call: Call) -> Meaning:
    axis = -1 if call.flag("channels_last", True) else 1
    groups, epsilon = call.integer("groups"), call.number("epsilon", 1e-5)
    normalization = Normalization("group", axis, epsilon, 1, 2, groups=groups)
    return normalization.then("silu", 1.0) if call.flag("activation") else normalization


def _pooling(function: str | None, call: Call, layout: str = "bf*") -> Meaning:
    """Without a kernel it is a global one. `function` is None for a norm, of the order `p`."""
    size, layout = call.integers("kernel_shape"), "b*f" if call.flag("channels_last") else layout
    function = function or f"l{call.integer('p', 2)}"
    window = window_of(call, size) if size else None
    pooling = Pooling(function, window, layout, counts_padding=call.flag("count_include_pad"))
    return pooling.exact_if("nchwc" not in call.operation.type)


def _quantization(kind: type[Quantize | Dequantize], call: Call) -> Meaning:
    axis, block = call.integer("axis", 1), call.integer("block_size", 0)
    # The record has no type, so a zero point or the result must have the one that is asked for.
    is_typed = call.input(2) or getattr(call.output(), "dtype", None)
    conversion = kind(Input(1), call.input_value(2, 0), axis, block)
    return conversion.exact_if(not call.peek("output_dtype") or is_typed or kind is Dequantize)


def _filled(call: Call) -> Meaning:
    tensor = call.peek("value", {"value": 0.0})
    element = tensor.get("value") if isinstance(tensor, dict) else None
    element = element[0] if isinstance(element, list) and element else element
    return Constant(element if isinstance(element, int | float) else None, call.input_integers(0))


def _reshape(call: Call) -> Meaning:
    return Reshape(_listed(call, "shape", 1), copies_zeros=not call.flag("allowzero"))


def _transpose(call: Call) -> Meaning:
    return Transpose(call.integers("perm") if "perm" in call.operation.attrs else "reversed")


def _slice(call: Call) -> Meaning:
    starts, ends = _listed(call, "starts", 1), _listed(call, "ends", 2)
    return Slice(starts, ends, _listed(call, "axes", 3, ()), call.input_integers(4, ()))


def _pad(call: Call) -> Meaning:
    amounts = _listed(call, "pads", 1)
    if isinstance(amounts, tuple):
        amounts = interleaved(amounts[: len(amounts) // 2], amounts[len(amounts) // 2 :])
    return Pad(
        amounts,
        call.word("mode", "constant"),
        call.input_value(2, call.number("value", 0)),
        call.input_integers(3, ()),
        is_paired=isinstance(amounts, tuple),
    )


def _blocks(function: str, call: Call, features: int = 1) -> Meaning:
    ending = {"dcr": "", "crd": "_inner"}.get(call.word("mode", "dcr") or "")
    arguments = call.integer("blocksize"), features
    return Shuffle(None if ending is None else function + ending, arguments)


def _scatter(indexing: Literal["elements", "tuples"], call: Call) -> Meaning:
    reduction = call.word("reduction", "none")
    reduction = _REDUCTIONS.get(reduction or "", reduction)
    return Scatter(indexing, call.integer("axis", 0), reduction=reduction)


def _resize(call: Call) -> Meaning:
    """Upsample, and Resize before opset 11, have only the scales after the image."""
    is_old = len(call.operation.inputs) < 3
    position = 1 if is_old else 2
    given = call.input(position)
    stated = call.peek("scales", given.value if given and given.role != "input" else None)
    scales = floats(stated) or (Input(position) if given else None)
    sizes, mode = call.input_integers(3), call.word("mode", "nearest")
    # A size that keeps the aspect ratio is only a bound.
    is_exact = call.word("keep_aspect_ratio_policy", "stretch") == "stretch"
    coordinates = call.word("coordinate_transformation_mode", "half_pixel")
    rounding = call.word("nearest_mode", "round_prefer_floor")
    return Resize(
        "linear" if mode == "bilinear" else mode,
        sizes if is_exact else None,
        None if sizes else scales,
        call.integers("axes", ()),
        "asymmetric" if is_old else coordinates,
        "floor" if is_old else rounding,
        call.flag("antialias"),
        call.number("cubic_coeff_a", -0.75),
        is_partial=call.flag("exclude_outside") and mode == "cubic",
    )


def _top_k(call: Call) -> Meaning:
    count = call.input_integer(1, call.integer("k"))
    return Other("top_k", (count, call.integer("axis", -1), call.flag("largest", True))).exact_if(
        call.flag("sorted", True)
    )


def _rotary(positions: tuple[int, int, int], call: Call) -> Meaning:
    """`positions` are those of the cosines, the sines and the places in the sequence."""
    tensors = map(call.input_value, positions)
    rotary = Other("rotary", (call.flag("interleaved"), *tensors, call.integer("num_heads", 0)))
    # The record turns as much of a head as there are angles for.
    turned, angles = call.integer("rotary_embedding_dim"), call.stated_shape(positions[0])
    is_plain = call.peek("scale", 1) == 1 and not call.peek("is_packed_batching")
    return rotary.exact_if(is_plain and (not turned or angles[-1:] == (turned // 2,)))


def _embedding(call: Call) -> Meaning:
    segments = (Input(4), Input(1)) if call.input(1) else ()
    lookups = Input(2), Input(0), *segments, Input(3), call.input_value(8)
    epsilon, mask = call.number("epsilon", 1e-12), call.input_value(7)
    return Other("embed_and_normalize", (epsilon, Input(5), Input(6), mask, *lookups))


def _cumulative(function: str, call: Call) -> Meaning:
    return Other(function, (call.input_integer(1), call.flag("exclusive"), call.flag("reverse")))


def scan(call: Call, opset: int) -> Meaning:
    """Return a loop over an axis of the first scanned input, and before opset 9 over a batch."""
    try:
        [axis, *_] = call.integers("scan_input_axes", (0,)) or [None]
        scanned = min(call.attr("num_scan_inputs", 1), len(call.operation.inputs))
        shape = call.input_shape(-scanned, 1)
    except Unknown:
        return Loop()
    if axis is None or not -len(shape) <= axis < len(shape):
        return Loop()
    # Axes and directions other than the first are lists with an entry that is not zero.
    lists = (value for value in call.operation.attrs.values() if isinstance(value, list))
    inputs = ("r" * scanned).rjust(len(call.operation.inputs), "c")
    is_plain = opset >= 9 and not any(map(any, lists))
    trips = shape[axis] * (shape[1] if opset < 9 and shape[1:] else 1)
    return Loop(trips, inputs=inputs if is_plain else None)


def _of(function: str, *positions: int) -> Meaning:
    return Elementwise(function, tuple(map(Input, positions)))


def _quantized_concat(call: Call) -> Meaning | None:
    parts = range(2, len(call.operation.inputs), 3)
    joined = Concatenate(call.integer("axis"), parts=tuple(parts))
    scaled = [Quantized(part, part + 1, part + 2) for part in parts]
    return replace(joined, quantized=(*scaled, Quantized(None, 0, 1)))


def _aligned(function: str, call: Call) -> Meaning:
    """Before opset 7, an attribute said at which axis the second input starts."""
    return Elementwise(function, vector_axis=call.integer("axis"))


_ONE_TENSOR = ((0, 1, 2), (None, 3, 4))
_FUNCTIONS = """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitwiseAnd=and BitwiseNot=not
    BitwiseOr=or BitwiseXor=xor Ceil Cos Cosh Div Equal Erf Exp Expm1 Floor Greater
    GreaterOrEqual=greater_equal HardSwish=hard_swish IsNaN=is_nan Less LessOrEqual=less_equal Log
    Log1p Max Min Mish Mul Neg Not Or PRelu=leaky_relu Pow Reciprocal Relu Round Sigmoid Sign Sin
    Sinh Softplus Softsign Sqrt Sub Sum=add Tan Tanh Where Xor"""
_REDUCERS = {"LogSum": "log_sum", "LogSumExp": "log_sum_exp", "SumSquare": "sum_square"}
_REDUCERS |= {name: name.lower() for name in ("L1", "L2", "Max", "Mean", "Min", "Prod", "Sum")}

_STANDARD: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    **{name: partial(_aligned, name.lower()) for name in ("Add", "Div", "Mul", "Pow", "Sub")},
    "BitShift": _by_word("direction", None, left="shift_left", right="shift_right"),
    "Celu": _with("celu", alpha=1.0),
    "Clip": _clip,
    "Dropout": _dropout,
    "Elu": _with("elu", alpha=1.0),
    "Gelu": _by_word("approximate", "none", none="gelu", tanh="gelu_tanh"),
    "HardSigmoid": _with("hard_sigmoid", alpha=0.2, beta=0.5),
    "IsInf": lambda call: Other() if call.operation.attrs else Elementwise("is_inf"),
    "LeakyRelu": _with("leaky_relu", alpha=0.01),
    "Mod": lambda call: Elementwise("fmod" if call.flag("fmod") else "mod"),
    "Selu": _with("selu", alpha=1.6732632423543772, gamma=1.0507009873554805),
    "Swish": _with("silu", alpha=1.0),
    **{f"Reduce{name}": partial(_reduction, function) for name, function in _REDUCERS.items()},
    "ArgMax": partial(_position_of, "argmax"),
    "ArgMin": partial(_position_of, "argmin"),
    "BatchNormalization": partial(_normalization, "batch"),
    "GroupNormalization": partial(_normalization, "group"),
    "InstanceNormalization": partial(_normalization, "instance"),
    "LayerNormalization": partial(_normalization, "layer"),
    "RMSNormalization SimplifiedLayerNormalization": partial(_normalization, "rms"),
    "AveragePool GlobalAveragePool": partial(_pooling, "mean"),
    "LpPool GlobalLpPool": partial(_pooling, None),
    "MaxPool GlobalMaxPool": partial(_pooling, "max"),
    "Cast": lambda call: Cast(call.word("to")),
    "CastLike": Cast(),
    "QuantizeLinear": partial(_quantization, Quantize),
    "DequantizeLinear": partial(_quantization, Dequantize),
    "DynamicQuantizeLinear": Quantize(),
    "DequantizePacked": Dequantize(),
    "Constant": Constant(),
    "ConstantOfShape": _filled,
    "Range": Range(Input(0), Input(1), Input(2)),
    "Shape": lambda call: ShapeOf("sizes", call.integer("start", 0), call.integer("end")),
    "Size": ShapeOf("count"),
    "Identity": Shuffle("copy", is_view=True),
    "MemcpyFromHost MemcpyToHost": Movement(is_transfer=True),
    "Reshape": _reshape,
    "Flatten": lambda call: Reshape(matrix_axis=call.integer("axis", 1)),
    "Squeeze": lambda call: Reshape(removed=_listed(call, "axes", 1, ()) or "all"),
    "Unsqueeze": lambda call: Reshape(inserted=_listed(call, "axes", 1)),
    "Transpose": _transpose,
    "Slice": _slice,
    "Split": lambda call: Split(call.integer("axis", 0), _listed(call, "split", 1, ())),
    "Expand": lambda call: Broadcast(call.input_integers(1)),
    "Tile": lambda call: Shuffle("tile", (call.input_integers(1),)),
    "DepthToSpace": partial(_blocks, "depth_to_space"),
    "SpaceToDepth": partial(_blocks, "space_to_depth"),
    "Concat": lambda call: Concatenate(call.integer("axis")),
    "Pad": _pad,
    "Gather": lambda call: Gather("slices", call.integer("axis", 0)),
    "GatherElements": lambda call: Gather("elements", call.integer("axis", 0)),
    "GatherND": lambda call: Gather("tuples", batch_axes=call.integer("batch_dims", 0)),
    "Scatter ScatterElements": partial(_scatter, "elements"),
    "ScatterND": partial(_scatter, "tuples"),
    "Resize Upsample": _resize,
    "CumProd": partial(_cumulative, "cumprod"),
    "CumSum": partial(_cumulative, "cumsum"),
    "NonZero": Other("nonzero_by_axis"),
    "RotaryEmbedding": partial(_rotary, (1, 2, 3)),
    "TopK": _top_k,
    "Trilu": lambda call: Other("triangle", (call.input_integer(1, 0), call.flag("upper", True))),
    "If": Branch(),
}
_MICROSOFT: dict[str, Rule] = {
    **{name: _STANDARD[name] for name in "QuantizeLinear DequantizeLinear GatherND".split()},
    **{name: _STANDARD[name] for name in "Pad Range Trilu".split()},
    "Gelu": Elementwise("gelu"),
    "BiasGelu": partial(_gelu_after_bias, "gelu"),
    "FastGelu": partial(_gelu_after_bias, "gelu_tanh"),
    "QuickGelu": _with("silu", alpha=1.702),
    "BiasAdd": Elementwise("add"),
    "QLinearAdd": with_scales(_of("add", 0, 3), *LINEARLY),
    "QLinearMul": with_scales(_of("mul", 0, 3), *LINEARLY),
    "QLinearWhere": with_scales(_of("where", 0, 1, 4), (1, 2, 3), (4, 5, 6), (None, 7, 8)),
    "QLinearSigmoid": with_scales(of_first("sigmoid"), *_ONE_TENSOR),
    "QLinearLeakyRelu": with_scales(_with("leaky_relu", alpha=0.01), *_ONE_TENSOR),
    "QLinearSoftmax": with_scales(
        lambda call: softmax(call, call.integer("opset") or 13, is_log=False), *_ONE_TENSOR
    ),
    "QLinearConcat": _quantized_concat,
    "QLinearAveragePool QLinearGlobalAveragePool": with_scales(
        partial(_pooling, "mean"), *_ONE_TENSOR
    ),
    "nchwc.AveragePool nchwc.GlobalAveragePool": partial(_pooling, "mean"),
    "nchwc.MaxPool nchwc.GlobalMaxPool": partial(_pooling, "max"),
    "NhwcMaxPool": partial(_pooling, "max", layout="b*f"),
    "SkipLayerNormalization": partial(_normalization, "layer", scale=2, addends=(1, 4)),
    "SkipSimplifiedLayerNormalization": partial(_normalization, "rms", scale=2, addends=(1, 3)),
    "GroupNorm": _group_norm,
    "RotaryEmbedding": partial(_rotary, (2, 3, 1)),
    "EmbedLayerNormalization": _embedding,
    "QEmbedLayerNormalization": Other("embed_and_normalize"),
    "GatherBlockQuantized": lambda call: Gather(
        "slices", call.integer("gather_axis", 0), is_partial=True
    ),
    "ExpandDims": lambda call: Reshape(inserted=call.input_integers(1)),
    "QuantizeWithOrder": Quantize(Input(1), is_partial=True),
    "DequantizeWithOrder": Dequantize(Input(1), is_partial=True),
}
_CHANNELS_LAST: dict[str, Rule] = {
    "AveragePool GlobalAveragePool": partial(_pooling, "mean", layout="b*f"),
    "QLinearAveragePool": with_scales(partial(_pooling, "mean", layout="b*f"), *_ONE_TENSOR),
    "LpPool GlobalLpPool": partial(_pooling, None, layout="b*f"),
    "MaxPool GlobalMaxPool": partial(_pooling, "max", layout="b*f"),
    "DepthToSpace": partial(_blocks, "depth_to_space", features=-1),
    "SpaceToDepth": partial(_blocks, "space_to_depth", features=-1),
    "Resize": _resize,
}

MEANINGS = rows(_STANDARD) | rows(_MICROSOFT, MS) | rows(_CHANNELS_LAST, NHWC) | PRODUCTS
"""All but those that depend on the opset, which the dialect adds."""
