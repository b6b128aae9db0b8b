"""The meanings of the nodes of XNNPACK delegates, whose images have their channels last."""

from functools import partial
from math import inf

from irdump.operators.calls import Call
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.meanings import (
    CHANNELS_LAST,
    Attention,
    Cast,
    Concatenate,
    Contraction,
    Convolution,
    Layout,
    Meaning,
    Other,
    Pad,
    Pooling,
    Reshape,
    Resize,
    Shuffle,
    Slice,
    Softmax,
    Transpose,
    Window,
    interleaved,
    of_first,
    unless_all,
    window,
)

_TRANSPOSED, _SAME_PADDING, _ALIGN_CORNERS, _KEEP_DIMS = 1, 4, 8, 64
# A bit means one thing for one kind of node, and another for the next.
_KNOWN_FLAGS: dict[type[Meaning], int] = {
    Contraction: _TRANSPOSED,
    Convolution: _SAME_PADDING,
    Pooling: _SAME_PADDING,
    Resize: _ALIGN_CORNERS,
}


def _has_flag(call: Call, flag: int) -> bool:
    flags = call.peek("flags")
    return type(flags) is int and bool(flags & flag)


def _window(call: Call, strides: str, size: tuple[int, ...] | None = ()) -> Window:
    padding: tuple[tuple[int, int], ...] | None = None
    match call.integers("padding", (0, 0, 0, 0)):
        case top, right, bottom, left:
            padding = (top, bottom), (left, right)
    return window(
        call.integers(strides, ()),
        unless_all(call.integers("dilation", ()), 0),  # A mean leaves it at zero.
        "same_upper" if _has_flag(call, _SAME_PADDING) else padding,
        size=size,
    )


def _convolution(layout: Layout, call: Call, is_transposed: bool = False) -> Meaning:
    return Convolution(
        layout,
        _window(call, "subsampling"),
        call.integer("groups", 1),
        is_transposed,
        unless_all(call.integers("adjustment", ()), 0),
        bias=call.given(2),
    )


def _product(call: Call, axes: tuple[int, int]) -> Meaning:
    """`axes` has the weight's contracted axis, and that of a weight which is marked transposed."""
    axis = axes[_has_flag(call, _TRANSPOSED)]
    return Contraction(contracted=((-1,), (axis,)), bias=call.given(2))


def _pooling(function: str, call: Call) -> Meaning:
    return Pooling(function, _window(call, "stride", call.integers("pooling")), "b*f")


def _resize(call: Call) -> Meaning:
    height, width = call.integer("new_height"), call.integer("new_width")
    coordinates = "align_corners" if _has_flag(call, _ALIGN_CORNERS) else "half_pixel"
    sizes = (height, width) if height and width else None
    return Resize("linear", sizes, axes=(1, 2), coordinates=coordinates)


def _pad(call: Call) -> Meaning:
    amounts = interleaved(call.integers("pre_paddings"), call.integers("post_paddings"))
    return Pad(amounts, value=call.number("padding_value", 0))


def completed(call: Call, meaning: Meaning) -> Meaning:
    """Return the meaning with the bounds that any node may put on its result, and its flags."""
    known = _KNOWN_FLAGS.get(type(meaning), 0) | _KEEP_DIMS
    meaning = meaning.exact_if(not _has_flag(call, ~known))
    bounds = call.number("output_min", -inf), call.number("output_max", inf)
    return meaning if bounds == (-inf, inf) else meaning.then("clip", *bounds)


_FUNCTIONS = """Abs Add ApproxGelu=gelu_tanh Ceiling=ceil Clamp=identity Cos Div Exp Floor Gelu
    Hardswish=hard_swish Log Maximum=max Minimum=min Multiply=mul Negate=neg PReLU=leaky_relu
    ReciprocalSquareRoot=rsqrt Sigmoid Sin Square SquareRoot=sqrt Subtract=sub Tanh"""
_NODES: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    "LeakyReLU": lambda call: of_first("leaky_relu", call.number("negative_slope")),
    "ELU": lambda call: of_first("elu", call.number("alpha")),
    "FullyConnected": partial(_product, axes=(-1, -2)),
    "BatchMatrixMultiply": partial(_product, axes=(-2, -1)),
    "Conv2d": partial(_convolution, CHANNELS_LAST),
    "DepthwiseConv2d": partial(_convolution, Layout("b*f", "i*o", "b*f")),
    "ConvTranspose2d": lambda call: _convolution(
        CHANNELS_LAST if call.peek("groups") == 1 else Layout("b*f", None, "b*f"), call, True
    ),
    "ScaledDotProductAttention": Attention(is_partial=True),
    "Softmax": Softmax(),
    "AvgPooling2d": partial(_pooling, "mean"),
    "MaxPooling2d": partial(_pooling, "max"),
    "ArgMaxPooling2d": Other(),
    "GlobalAvgPooling2d": Pooling("mean", layout="b*f"),
    "Convert": Cast(),
    "Copy": Shuffle("copy"),
    # The delegate plans its own memory, so no node is a view. A size of 0 is worked out.
    "StaticReshape": lambda call: Reshape(
        (shape := call.integers("new_shape")) and tuple(size or -1 for size in shape), is_view=False
    ),
    "StaticTranspose": lambda call: Transpose(call.integers("perm")),
    "StaticSlice": lambda call: Slice(call.integers("offsets"), sizes=call.integers("sizes")),
    "StaticConstantPad": _pad,
    "StaticResizeBilinear2D": _resize,
    "Concatenate2 Concatenate3 Concatenate4 Concatenate5": lambda call: Concatenate(
        call.integer("axis")
    ),
}
NODE_MEANINGS = rows(_NODES, "XNN")
