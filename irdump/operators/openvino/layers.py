"""The meanings of the layers of OpenVINO's IR. A rule gives None where only the kind is known."""

from functools import partial
from typing import Literal

from irdump.model.dtypes import dtype_name, is_float
from irdump.operators.calls import Call, Input, Integers
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.meanings import (
    Attention,
    Broadcast,
    Cast,
    Cells,
    Concatenate,
    Contraction,
    Convolution,
    Einsum,
    Elementwise,
    Gather,
    Layout,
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
    interleaved,
    masked_slice,
    matrix_axes,
    of_first,
    sides,
    unless_all,
    window,
)

_MASKS = ("begin_mask", "end_mask", "shrink_axis_mask", "new_axis_mask", "ellipsis_mask")
_USUAL_ACTIVATIONS = (["sigmoid", "tanh", "tanh"], ["sigmoid", "tanh"], ["tanh"], ["relu"])


def _paired(function: str, call: Call) -> Meaning:
    """Return a function of two tensors, which may broadcast as Paddle's do."""
    return Elementwise(function).exact_if(call.peek("auto_broadcast") != "pdpd")


def _divide(call: Call) -> Meaning:
    dtype = getattr(call.output(), "dtype", None)
    is_floored = dtype and not is_float(dtype) and call.flag("m_pythondiv", True)
    return _paired("floor_div" if is_floored else "div", call)


def _prelu(call: Call) -> Meaning:
    is_per_channel = call.stated_shape(1) == call.stated_shape(0)[1:2]
    return Elementwise("leaky_relu", vector_axis=1 if is_per_channel else None)


def _reduction(function: str, call: Call) -> Meaning:
    return Reduction(function, call.input_integers(1), call.flag("keep_dims"))


def _mvn(call: Call) -> Meaning:
    axes, rank = call.input_integers(1), len(call.stated_shape(0))
    listed = [axis for axis in axes if isinstance(axis, int)] if isinstance(axes, tuple) else []
    from_end = sorted(axis if axis < 0 else axis - rank for axis in listed)
    if not listed or from_end != list(range(-len(listed), 0)):
        return Other("like_first")
    is_usual = call.flag("normalize_variance") and call.word("eps_mode") == "inside_sqrt"
    return Normalization("layer", from_end[0], call.number("eps")).exact_if(is_usual)


def _window(call: Call, size: tuple[int, ...] | None = ()) -> Window:
    mode = call.word("auto_pad", "explicit")
    amounts = sides(call.integers("pads_begin", ()), call.integers("pads_end", ()))
    return window(
        call.integers("strides", ()),
        call.integers("dilations", ()),
        amounts if mode in ("explicit", "notset") else () if mode == "valid" else mode,
        size=size,
        rounds_up=call.word("rounding_type", "floor") != "floor",
    )


def _pooling(function: str, call: Call) -> Meaning:
    call.peek("axis")  # It bears only on the indices.
    counts_padding = function == "mean" and not call.flag("exclude-pad")
    return Pooling(function, _window(call, call.integers("kernel")), counts_padding=counts_padding)


def _convolution(weight: str, call: Call) -> Meaning:
    """The third input of a transposed one is the size of its result, which decides its padding."""
    return Convolution(
        Layout(weight=weight),
        None if call.input(2) else _window(call),
        None if "g" in weight else 1,
        "io" in weight,
        unless_all(call.integers("output_padding", ()), 0),
    )


def _matmul(call: Call) -> Meaning:
    axes = matrix_axes(call, call.flag("transpose_a"), call.flag("transpose_b"))
    return Contraction(contracted=axes)


def _einsum(call: Call) -> Meaning | None:
    count, equation = len(call.operation.inputs), call.peek("equation")
    is_product = count > 1 and isinstance(equation, str)
    return Einsum(str(equation), tuple(range(count))) if is_product else None


def _attention(call: Call) -> Meaning | None:
    if len(call.operation.inputs) > 5 or len(call.operation.outputs) > 1:
        return None
    is_causal, scale = call.flag("causal"), call.input_numbers(4)
    mask = None if is_causal else call.given(3)
    attention = Attention(mask=mask, is_causal=is_causal, scale=scale[0] if scale else None)
    return attention.exact_if(scale or not call.input(4))


def _sequence(cell: str, gates: str, call: Call) -> Meaning:
    states = (1, 2) if cell == "lstm" else (1,)
    lengths = len(states) + 1
    activations = call.peek("activations")
    cells = Cells(
        gates,
        (lengths + 1,),
        (lengths + 2,),
        (lengths + 3,),
        states,
        "b d t h",
        "b d h",
        lengths,
        "relu" if activations == ["relu"] else "tanh",
        call.flag("linear_before_reset"),
    )
    is_usual = activations in _USUAL_ACTIVATIONS and not call.number("clip", 0)
    weights = cells.weights + cells.recurrent
    return Recurrence(cell, weights, call.word("direction"), 1, cells if is_usual else None)


def _strided_slice(call: Call) -> Meaning:
    flags = [call.integers(name, ()) for name in _MASKS]
    masks = [mask and tuple(at for at, flag in enumerate(mask) if flag) for mask in flags]
    starts = call.input_integers(1)
    steps = call.input_integers(3, (1,) * len(starts) if isinstance(starts, tuple) else ())
    return masked_slice((starts, call.input_integers(2), steps), masks, len(call.stated_shape(0)))


def _slice(call: Call) -> Meaning:
    starts, ends, steps = map(call.input_integers, (1, 2, 3))
    return Slice(starts, ends, call.input_integers(4, ()), steps)


def _pad(call: Call) -> Meaning:
    before, after = call.input_integers(1), call.input_integers(2)
    amounts: Integers = None
    if isinstance(before, tuple) and isinstance(after, tuple):
        amounts = interleaved(before, after)
    return Pad(amounts, call.word("pad_mode"), call.input_value(3, 0))


def _broadcast(call: Call) -> Meaning:
    if call.word("mode", "numpy") != "explicit":
        return Broadcast(call.input_integers(1))
    axes = call.input_numbers(2)
    mapped = None if axes is None else tuple(map(int, axes))
    return Broadcast(call.input_integers(1), mapped).exact_if(axes)


def _blocks(function: str, call: Call) -> Meaning:
    ending = "_inner" if call.word("mode") == "depth_first" else ""
    return Shuffle(function + ending, (call.integer("block_size", 1), 1))


def _scatter(indexing: Literal["slices", "elements", "tuples"], call: Call) -> Meaning:
    reduction = call.word("reduction", "none")
    reduction = "replace" if reduction == "none" else reduction
    scatter = Scatter(indexing, call.input_integer(3, 0), reduction=reduction)
    return scatter.exact_if(call.flag("use_init_val", True))


def _interpolate(call: Call) -> Meaning | None:
    """Up to opset 4 it takes both sizes and scales, and from opset 11 one of them."""
    way, mode = call.word("shape_calculation_mode"), call.word("mode")
    has_both = call.peek("version") == "opset4"
    scales, axes = 1 + has_both, call.input_numbers(2 + has_both)
    pads = (*(call.integers("pads_begin", ()) or ()), *(call.integers("pads_end", ()) or ()))
    if way is None or any(pads) or (axes is None and call.input(2 + has_both)):
        return None
    resize = Resize(
        "linear" if mode == "linear_onnx" else mode,
        call.input_integers(1) if way == "sizes" else None,
        None if way == "sizes" else call.input_numbers(scales) or Input(scales),
        tuple(map(int, axes or ())),
        call.word("coordinate_transformation_mode", "half_pixel"),
        call.word("nearest_mode", "round_prefer_floor"),
        call.flag("antialias"),
        call.number("cube_coeff", -0.75),
    )
    # Its plain `linear` weighs a triangle, and drops what lies outside the image.
    return resize.exact_if(mode != "linear")


def _top_k(call: Call) -> Meaning:
    arguments = call.input_integer(1), call.integer("axis"), call.word("mode") == "max"
    return Other("top_k", arguments).exact_if(call.word("sort") == "value")


_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot=not Ceiling=ceil Cos Cosh Erf Exp Floor
    HardSigmoid=hard_sigmoid HSwish=hard_swish IsFinite=is_finite IsNaN=is_nan Log LogicalNot=not
    Mish Negative=neg ReLU Relu Select=where Selu Sigmoid Sign Sin Sinh SoftPlus SoftSign Sqrt
    Swish=silu Tan Tanh"""
_BINARY = """Add=add BitwiseAnd=and BitwiseLeftShift=shift_left BitwiseOr=or BitwiseXor=xor
    BitwiseRightShift=shift_right Equal=equal FloorMod=mod Greater=greater Less=less Maximum=max
    GreaterEqual=greater_equal LessEqual=less_equal LogicalAnd=and LogicalOr=or LogicalXor=xor
    Minimum=min Mod=fmod Multiply=mul NotEqual=not_equal Power=pow Subtract=sub Xor=xor
    SquaredDifference=squared_difference"""
_REDUCERS = {name: name.lower() for name in ("L1", "L2", "Max", "Mean", "Min", "Prod", "Sum")}
_REDUCERS |= {"LogicalAnd": "all", "LogicalOr": "any"}

_GROUPS: dict[str, Rule] = {
    **functions(_UNARY),
    **{
        name: partial(_paired, function)
        for name, _, function in (entry.partition("=") for entry in _BINARY.split())
    },
    "Divide": _divide,
    "Clamp": lambda call: of_first("clip", call.number("min"), call.number("max")),
    "Elu": lambda call: of_first("elu", call.number("alpha")),
    "Gelu": lambda call: Elementwise(
        "gelu_tanh" if call.word("approximation_mode", "erf") == "tanh" else "gelu"
    ),
    "HSigmoid": of_first("hard_sigmoid", 1 / 6, 0.5),
    "PReLU PRelu": _prelu,
    "Round": lambda call: Elementwise(
        "round_away" if call.word("mode") == "half_away_from_zero" else "round"
    ),
    **{f"Reduce{name}": partial(_reduction, function) for name, function in _REDUCERS.items()},
    "SoftMax Softmax": lambda call: Softmax(call.integer("axis")),
    "LogSoftmax": lambda call: Softmax(call.integer("axis"), is_log=True),
    "MVN": _mvn,
    "GroupNormalization": lambda call: Normalization(
        "group", 1, call.number("epsilon"), 1, 2, groups=call.integer("num_groups")
    ),
    "BatchNormInference": lambda call: Normalization(
        "batch", 1, call.number("epsilon"), 1, 2, (3, 4)
    ).exact_if(call.peek("version") == "opset5"),
    "AvgPool": partial(_pooling, "mean"),
    "MaxPool": partial(_pooling, "max"),
    "AdaptiveAvgPool": lambda call: Pooling("mean", fitted_size=call.input_integers(1)),
    "AdaptiveMaxPool": lambda call: Pooling("max", fitted_size=call.input_integers(1)),
    "MatMul": _matmul,
    "Einsum": _einsum,
    "ScaledDotProductAttention": _attention,
    "Convolution": partial(_convolution, "oi*"),
    "GroupConvolution": partial(_convolution, "goi*"),
    "ConvolutionBackpropData": partial(_convolution, "io*"),
    "GroupConvolutionBackpropData": partial(_convolution, "gio*"),
    "LSTMSequence": partial(_sequence, "lstm", "fico"),
    "GRUSequence": partial(_sequence, "gru", "zrn"),
    "RNNSequence": partial(_sequence, "rnn", "h"),
    "Convert": lambda call: Cast((name := call.word("destination_type")) and dtype_name(name)),
    "ConvertLike": Cast(),
    "FakeQuantize": lambda call: Quantize(levels=call.integer("levels", 0)),
    "Range": Range(Input(0), Input(1), Input(2)),
    "ShapeOf": ShapeOf(),
    "Identity": Shuffle("copy", is_view=True),
    "Reshape": lambda call: Reshape(call.input_integers(1), copies_zeros=call.flag("special_zero")),
    "Squeeze": lambda call: Reshape(removed=call.input_integers(1, ()) or "all"),
    "Unsqueeze": lambda call: Reshape(inserted=call.input_integers(1)),
    "Transpose": lambda call: Transpose(call.input_integers(1) or "reversed"),
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "Split": lambda call: Split(call.input_integer(1)),
    "VariadicSplit": lambda call: Split(call.input_integer(1), call.input_integers(2)),
    "Broadcast": _broadcast,
    "Tile": lambda call: Shuffle("tile", (call.input_integers(1),)),
    "Roll": lambda call: Shuffle("roll", (call.input_integers(1), call.input_integers(2))),
    "ShuffleChannels": lambda call: Shuffle(
        "interleave", (call.integer("group", 1), call.integer("axis", 1))
    ),
    "DepthToSpace": partial(_blocks, "depth_to_space"),
    "SpaceToDepth": partial(_blocks, "space_to_depth"),
    "Concat": lambda call: Concatenate(call.integer("axis")),
    "Pad": _pad,
    "Gather": lambda call: Gather(
        "slices", call.input_integer(2), batch_axes=call.integer("batch_dims", 0)
    ),
    "GatherElements": lambda call: Gather("elements", call.integer("axis")),
    "GatherND": lambda call: Gather("tuples", batch_axes=call.integer("batch_dims", 0)),
    "ScatterUpdate": partial(_scatter, "slices"),
    "ScatterElementsUpdate": partial(_scatter, "elements"),
    "ScatterNDUpdate": partial(_scatter, "tuples"),
    "Interpolate": _interpolate,
    "CumSum": lambda call: Other(
        "cumsum", (call.input_integer(1, 0), call.flag("exclusive"), call.flag("reverse"))
    ),
    "TopK": _top_k,
    "NonZero": Other("nonzero_by_axis"),
}
LAYERS = rows(_GROUPS)
