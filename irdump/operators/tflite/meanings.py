"""The meanings of the operators of TFLite and Circle, whose images have their channels last."""

from functools import partial
from math import prod
from typing import TypeGuard

from irdump.operators.calls import Call, Input, integers
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.loops import while_loop
from irdump.operators.meanings import (
    CHANNELS_LAST,
    NAMED_PADDINGS,
    Attention,
    Branch,
    Broadcast,
    Cast,
    Concatenate,
    Constant,
    Contraction,
    Convolution,
    Dequantize,
    Elementwise,
    Formula,
    Gather,
    Invocation,
    Meaning,
    Normalization,
    Other,
    Pad,
    Pooling,
    Quantize,
    Range,
    Recurrence,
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
    Window,
    masked_slice,
    matrix_axes,
    of_first,
    window,
)

_ACTIVATIONS: dict[str | None, tuple[str, tuple[float, ...]]] = {
    "relu6": ("clip", (0.0, 6.0)),
    "relu_n1_to_1": ("clip", (-1.0, 1.0)),
}
# The inputs that are weight matrices: four from the input, four from the state, and a projection.
_LSTM = (*range(1, 9), 16)
_BIDIRECTIONAL_LSTM = (*_LSTM, *range(18, 26), 33, *range(40, 48))
_BASIC_LSTM_INPUTS = 5


def activated(call: Call, meaning: Meaning) -> Meaning:
    """Return the meaning with its fused activation. That of a recurrent cell lies inside it."""
    if isinstance(meaning, Recurrence):
        return meaning
    name = call.word("fused_activation_function", "none")
    function, arguments = _ACTIVATIONS.get(name, (name, ()))
    return meaning if name == "none" else meaning.then(function, *arguments)


def _each_axis(call: Call, name: str, axes: str) -> tuple[int, ...] | None:
    """Return the options that have an axis's letter in place of the `{}` in that name."""
    numbers = tuple(call.integer(name.format(axis), 1) for axis in axes)
    return None if None in numbers else tuple(number or 0 for number in numbers)


def _window(call: Call, axes: str = "hw", size: tuple[int, ...] | None = ()) -> Window:
    strides = _each_axis(call, "stride_{}", axes)
    dilations = _each_axis(call, "dilation_{}_factor", axes)
    padding = NAMED_PADDINGS.get(call.word("padding"))
    return window(strides, dilations, padding, size=size)


def _convolution(call: Call, weight: str = "o*i", axes: str = "hw") -> Meaning:
    """The groups follow from the channels of the image and of the weight."""
    layout = CHANNELS_LAST._replace(weight=weight)
    return Convolution(layout, _window(call, axes), groups=None, bias=call.given(2))


def _transposed(call: Call, weight: str = "o*i", axes: str = "hw") -> Meaning:
    """The first input is the shape of the result."""
    layout = CHANNELS_LAST._replace(weight=weight)
    return Convolution(layout, _window(call, axes), 1, True, None, image=2, bias=call.given(3))


def _batch_matmul(call: Call) -> Meaning:
    left = call.flag("adj_x") or call.flag("adjoint_lhs")
    right = call.flag("adj_y") or call.flag("adjoint_rhs")
    return Contraction(contracted=matrix_axes(call, left, right))


def _fully_connected(call: Call) -> Meaning:
    """Unless it keeps its axes, the input is cut into rows as long as the weight's."""
    rows = (-1,) if call.flag("keep_num_dims") else None
    is_plain = call.peek("weights_format", "DEFAULT") == "DEFAULT"
    return Contraction(contracted=(rows, (-1,)), bias=call.given(2)).exact_if(is_plain)


def _recurrence(cell: str, weights: tuple[int, ...], call: Call) -> Meaning:
    operator = call.operation.type
    if cell == "lstm" and len(call.operation.inputs) == _BASIC_LSTM_INPUTS:
        weights = (2,)
    direction = "bidirectional" if operator.startswith("BIDIRECTIONAL") else "forward"
    has_time = "SEQUENCE" in operator or cell == "gru"
    time_axis = int(not call.flag("time_major")) if has_time else None
    return Recurrence(cell, tuple(filter(call.input, weights)), direction, time_axis)


def _binary_coded(call: Call) -> int:
    """Return the count of the dense product that Circle's BCQ_FULLY_CONNECTED stands for."""
    return prod(call.output_shape(0, 2)) * call.attr("weights_hidden_size", 0)


def _pooling(function: str | None, call: Call) -> Meaning:
    height, width = call.integer("filter_height"), call.integer("filter_width")
    size = (height, width) if height and width else None
    return Pooling(function, _window(call, size=size), "b*f")


def _reduction(function: str, call: Call) -> Meaning:
    return Reduction(function, call.input_integers(1), call.flag("keep_dims"))


def _masked(call: Call, name: str) -> tuple[int, ...] | None:
    mask = call.integer(name, 0)
    return None if mask is None else tuple(at for at in range(32) if mask >> at & 1)


def _strided_slice(call: Call) -> Meaning:
    bounds = call.input_integers(1), call.input_integers(2), call.input_integers(3, ())
    names = ("begin", "end", "shrink_axis", "new_axis", "ellipsis")
    masks = [_masked(call, f"{name}_mask") for name in names]
    # With `offset`, the ends count from the starts.
    return (
        Shuffle() if call.flag("offset") else masked_slice(bounds, masks, len(call.stated_shape(0)))
    )


def _pad(call: Call) -> Meaning:
    amounts = call.input(1)
    stated = amounts.value if amounts and amounts.role != "input" else None
    flat = [at for pair in stated for at in pair] if _is_pairs(stated) else stated
    return Pad(integers(flat) or Input(1), call.word("mode", "constant"), call.input_value(2, 0))


def _is_pairs(value: object) -> TypeGuard[list[list[object]]]:
    return isinstance(value, list) and all(isinstance(pair, list) for pair in value)


def _resize(mode: str, call: Call) -> Meaning:
    is_aligned, is_centred = call.flag("align_corners"), call.flag("half_pixel_centers")
    coordinates = "align_corners" if is_aligned else "half_pixel" if is_centred else "asymmetric"
    rounding = "round_prefer_ceil" if is_aligned or is_centred else "floor"
    sizes = call.input_integers(1)
    return Resize(mode, sizes, None, (1, 2), coordinates, rounding if mode == "nearest" else None)


def _blocks(function: str) -> Rule:
    return lambda call: Shuffle(function, (call.integer("block_size"), -1))


_FUNCTIONS = """ABS ADD ADD_N=add ATAN2 BITWISE_XOR=xor CEIL COMPLEX_ABS=abs COS DIV EQUAL EXP FLOOR
    FLOOR_DIV FLOOR_MOD=mod GREATER GREATER_EQUAL HARD_SWISH IMAG LESS LESS_EQUAL LOG
    LOGICAL_AND=and LOGICAL_NOT=not LOGICAL_OR=or LOGISTIC=sigmoid MAXIMUM=max MINIMUM=min MUL NEG
    NOT_EQUAL POW PRELU=leaky_relu REAL RELU RIGHT_SHIFT=shift_right ROUND RSQRT
    SELECT_V2=where SIGN SIN SQRT SQUARE SQUARED_DIFFERENCE SUB TANH"""
_REDUCERS = {"MEAN": "mean", "SUM": "sum", "ARG_MAX": "argmax", "ARG_MIN": "argmin"}
_REDUCERS |= {f"REDUCE_{name.upper()}": name for name in ("all", "any", "max", "min", "prod")}

_GROUPS: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    # It lays a vector of conditions along the first axis.
    "SELECT": lambda call: Elementwise("where").exact_if(
        len(call.stated_shape(0)) != 1 or len(call.stated_shape(1)) == 1
    ),
    "RELU6": of_first("clip", 0.0, 6.0),
    "RELU_0_TO_1": of_first("clip", 0.0, 1.0),
    "RELU_N1_TO_1": of_first("clip", -1.0, 1.0),
    "ELU": of_first("elu", 1.0),
    "LEAKY_RELU": lambda call: of_first("leaky_relu", call.number("alpha")),
    "GELU": lambda call: Elementwise("gelu_tanh" if call.flag("approximate") else "gelu"),
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": partial(_convolution, weight="i*o"),
    "CONV_3D": partial(_convolution, weight="*io", axes="dhw"),
    "TRANSPOSE_CONV": _transposed,
    "CONV_3D_TRANSPOSE": partial(_transposed, weight="*oi", axes="dhw"),
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": partial(_recurrence, "lstm", _LSTM),
    "BIDIRECTIONAL_SEQUENCE_LSTM": partial(_recurrence, "lstm", _BIDIRECTIONAL_LSTM),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": partial(_recurrence, "rnn", (1, 2)),
    "BIDIRECTIONAL_SEQUENCE_RNN": partial(_recurrence, "rnn", (1, 2, 5, 6, 10, 11)),
    "SVDF": partial(_recurrence, "svdf", (1, 2)),
    **{name: partial(_reduction, function) for name, function in _REDUCERS.items()},
    "SOFTMAX": lambda call: Softmax(scale=call.number("beta", 1.0)),
    "LOG_SOFTMAX": Softmax(is_log=True),
    "AVERAGE_POOL_2D": partial(_pooling, "mean"),
    # Unlike `l2`, it takes the mean of the squares.
    "L2_POOL_2D": partial(_pooling, None),
    "MAX_POOL_2D": partial(_pooling, "max"),
    "L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION FAKE_QUANT": Other("like_first"),
    "CAST": Cast(),
    "QUANTIZE": Quantize(),
    "DEQUANTIZE": Dequantize(),
    "FILL": lambda call: Constant(Input(1), call.input_integers(0)),
    "ZEROS_LIKE": Constant(0),
    "RANGE": Range(Input(0), Input(1), Input(2)),
    "SHAPE": ShapeOf(),
    "RANK": ShapeOf("rank"),
    # LiteRT lets these four share their input's buffer. TFLite Micro copies.
    "RESHAPE": lambda call: Reshape(call.input_integers(1, integers(call.peek("new_shape")))),
    "EXPAND_DIMS": lambda call: Reshape(inserted=call.input_integers(1)),
    "SQUEEZE": lambda call: Reshape(removed=call.integers("squeeze_dims", ()) or "all"),
    "BITCAST": Shuffle("bitcast", is_view=True),
    "TRANSPOSE": lambda call: Transpose(call.input_integers(1)),
    "SLICE": lambda call: Slice(call.input_integers(1), sizes=call.input_integers(2)),
    "STRIDED_SLICE": _strided_slice,
    "UNPACK": lambda call: Split(call.integer("axis"), drops_axis=True),
    "SPLIT": lambda call: Split(call.input_integer(0), data=1),
    "SPLIT_V": lambda call: Split(call.input_integer(2), call.input_integers(1)),
    "BROADCAST_TO": lambda call: Broadcast(call.input_integers(1)),
    "TILE": lambda call: Shuffle("tile", (call.input_integers(1),)),
    "REVERSE_V2": lambda call: Shuffle("reverse", (call.input_integers(1),)),
    "DEPTH_TO_SPACE": _blocks("depth_to_space"),
    "SPACE_TO_DEPTH": _blocks("space_to_depth"),
    "BATCH_TO_SPACE_ND": Shuffle(),
    "DENSIFY": Shuffle("copy"),
    "CONCATENATION": lambda call: Concatenate(call.integer("axis")),
    "PACK": lambda call: Concatenate(call.integer("axis"), stacks=True),
    "PAD PADV2 MIRROR_PAD": _pad,
    "GATHER": lambda call: Gather(
        "slices", call.integer("axis"), batch_axes=call.integer("batch_dims", 0)
    ),
    "GATHER_ND": Gather("tuples"),
    "EMBEDDING_LOOKUP": Gather(data=1, indices=(0,)),
    "DYNAMIC_UPDATE_SLICE": Scatter("offsets", indices=(2,), updates=Input(1)),
    "RESIZE_BILINEAR": partial(_resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "CUMSUM": lambda call: Other(
        "cumsum", (call.input_integer(1), call.flag("exclusive"), call.flag("reverse"))
    ),
    "TOPK_V2": lambda call: Other("top_k", (call.input_integer(1), -1, True)),
    "WHERE": Other("nonzero"),
    "IF": Branch(),
    "WHILE": while_loop,
    "CALL_ONCE": Invocation(),
    # Circle's own.
    "GRU": partial(_recurrence, "gru", (1, 3)),
    "BCQ_FULLY_CONNECTED": Formula(_binary_coded, (0,)),
    "INSTANCE_NORM": lambda call: Normalization("instance", -1, call.number("epsilon"), 1, 2),
    "RMS_NORM": lambda call: Normalization("rms", -1, call.number("epsilon"), 1),
    "ROPE": lambda call: Other("rotary", (call.word("mode") == "gpt_j",)),
    "BCQ_GATHER": Other(),
    # Custom operators of MediaPipe, of detectors and of LiteRT's language models.
    "Convolution2DTransposeBias": Convolution(CHANNELS_LAST, is_transposed=True, bias=2),
    "odml.scaled_dot_product_attention": Attention(key_axis=1, is_partial=True),
    "Landmarks2TransformMatrix MaxPoolingWithArgmax2D MaxUnpooling2D Resampler RoIToTransformMatrix"
    " TFLite_Detection_PostProcess TransformLandmarks TransformTensorBilinear"
    " odml.update_external_kv_cache odml.update_kv_cache": Other(),
}
MEANINGS = rows(_GROUPS)
