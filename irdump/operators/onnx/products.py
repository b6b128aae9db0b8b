"""The meanings of the products of ONNX and of onnxruntime's own domains."""

from dataclasses import replace
from functools import partial

from irdump.model import Shape
from irdump.operators.calls import Call, floats, integers
from irdump.operators.dialect import Rule, rows
from irdump.operators.expressions import Size, product
from irdump.operators.meanings import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Attention,
    Cells,
    Contraction,
    Convolution,
    Einsum,
    Formula,
    Layout,
    Meaning,
    Other,
    Packing,
    Quantized,
    Recurrence,
    Window,
    matrix_axes,
    sides,
    unless_all,
    window,
)

MS, NHWC = "com.microsoft.", "com.ms.internal.nhwc."

_ACTIVATIONS = {"leakyrelu": "leaky_relu", "hardsigmoid": "hard_sigmoid", "hardswish": "hard_swish"}
_TRANSPOSED = Layout(weight="io*")
_ANY_WEIGHT_ORDER = ((-1,), None)
_USUAL_GROUPED_QUERY = {
    "causal": 1,
    "local_window_size": -1,
    "sliding_window_cache": 0,
    "softcap": 0,
}


def window_of(call: Call, size: tuple[int, ...] | None = ()) -> Window:
    """Return the window of a convolution or a pooling."""
    mode, pads = call.word("auto_pad", "notset"), call.integers("pads", ())
    padding = None if pads is None else sides(pads[: len(pads) // 2], pads[len(pads) // 2 :])
    return window(
        call.integers("strides", ()),
        call.integers("dilations", ()),
        padding if mode in ("notset", "") else () if mode == "valid" else mode,
        size=size,
        rounds_up=call.flag("ceil_mode"),
    )


def _activated(call: Call, meaning: Meaning) -> Meaning:
    """Return the meaning with the activation that onnxruntime has fused in."""
    name = call.word("activation")
    if name is None:
        return meaning
    attrs = call.operation.attrs
    named = [call.number(key) for key in ("activation_alpha", "activation_beta") if key in attrs]
    numbers = floats(call.peek("activation_params")) or named
    return meaning.then(_ACTIVATIONS.get(name, name), *numbers)


def _matmul(call: Call, right: int = 1, bias: int | None = None) -> Meaning:
    """MatMul, Gemm, and what onnxruntime fuses and quantises them to."""
    axes = matrix_axes(call, call.flag("transA"), call.flag("transB"), right)
    # These move the first axis to the one before the last, ahead of the transposes.
    if call.attr("transBatchA", 0):
        axes = (0,) if axes[0] == (-2,) else axes[0], axes[1]
    if call.attr("transBatchB", 0):
        axes = axes[0], (0,) if axes[1] == (-2,) else axes[1]
    contraction = Contraction(
        0,
        right,
        axes,
        bias=bias and call.given(bias),
        scale=call.number("alpha", 1.0),
        bias_scale=call.number("beta", 1.0),
    )
    is_plain = not (call.peek("transBatchA") or call.peek("transBatchB"))
    return _activated(call, contraction).exact_if(is_plain)


def _packed(call: Call, right: int = 1, bias: int | None = None) -> Meaning:
    return Contraction(0, right, _ANY_WEIGHT_ORDER, bias=bias and call.given(bias))


def with_scales(rule: Rule, *tensors: tuple[int | None, int | None, int | None]) -> Rule:
    """Return the rule with, for each quantised tensor, the inputs of its scale and zero point."""

    def scaled(call: Call) -> Meaning | None:
        listed = [
            Quantized(tensor, scale and call.given(scale), zero and call.given(zero))
            for tensor, scale, zero in tensors
            if tensor is not None or (scale and call.input(scale))
        ]
        meaning = rule(call) if callable(rule) else rule
        return meaning and replace(meaning, quantized=tuple(listed))

    return scaled


def _blockwise(call: Call) -> Meaning:
    packing = Packing(call.integer("bits", 4), call.integer("block_size"), 2, call.given(3))
    product = Contraction(0, 1, _ANY_WEIGHT_ORDER, bias=call.given(5), packing=packing)
    return product.exact_if(not call.input(4))


def _einsum(call: Call) -> Meaning:
    count = len(call.operation.inputs)
    return Other() if count == 1 else Einsum(call.attr("equation", ""), tuple(range(count)))


def _convolution(
    call: Call, layout: Layout = CHANNELS_FIRST, weight: int = 1, bias: int | None = 2
) -> Meaning:
    if call.flag("channels_last"):
        layout = layout._replace(image="b*f", result="b*f")
    convolution = Convolution(
        layout,
        window_of(call),
        call.integer("group", 1),
        is_transposed=layout.weight == "io*",
        output_padding=unless_all(call.integers("output_padding", ()), 0),
        weight=weight,
        bias=bias and call.given(bias),
        residual=call.given(3) if bias == 2 else None,
    )
    # A stated size of the result decides its padding, and `nchwc` lays its tensors out in blocks.
    is_plain = not call.peek("output_shape") and "nchwc" not in call.operation.type
    return _activated(call, convolution).exact_if(is_plain)


def _recurrence(cell: str, call: Call) -> Meaning:
    layout, is_lstm = call.integer("layout", 0), cell == "lstm"
    cells = Cells(
        {"lstm": "iofc", "gru": "zrn", "rnn": "h"}[cell],
        (1,),
        (2,),
        (3,) if call.input(3) else (),
        tuple(map(call.given, (5, 6) if is_lstm else (5,))),
        "b t d h" if layout else "t d b h",
        "b d h" if layout else "d b h",
        call.given(4),
        "relu" if call.peek("activations") in (["Relu"], ["Relu"] * 2) else "tanh",
        call.flag("linear_before_reset"),
    )
    usual = {"lstm": ["Sigmoid", "Tanh", "Tanh"], "gru": ["Sigmoid", "Tanh"]}
    activations = usual.get(cell, [cells.function.title()])
    is_usual = call.peek("activations", activations) in (activations, activations * 2) and not (
        call.peek("clip") or call.peek("input_forget") or call.operation.inputs[7:]
    )
    direction = call.word("direction", "forward")
    return Recurrence(cell, (1, 2), direction, layout, cells if is_usual else None)


def _attention(call: Call) -> Meaning:
    heads = call.integer("q_num_heads"), call.integer("kv_num_heads")
    windows = [call.peek(f"{side}_window_size", -1) for side in ("left", "right")]
    return Attention(
        past=call.given(4),
        gives_cache=True,
        mask=call.given(3),
        is_causal=call.flag("is_causal"),
        scale=call.number("scale"),
        heads=heads if any(heads) else None,
        is_partial=bool(call.peek("softcap") or call.input(6) or windows != [-1, -1]),
    )


def _fused_attention(
    call: Call, past: int, padding: int | None, projection: int | None = None
) -> Attention:
    """onnxruntime's attentions, whose queries are `[batch, length, heads * width]`."""
    key = 0 if projection or call.input(1) is None else 1
    # A cache that is updated in place has room for the new keys already.
    is_in_place = call.peek("past_present_share_buffer") and call.input(past) is not None
    heads = call.integer("num_heads")
    # The others may rotate, cap or window, or are for one step of a search.
    is_usual = call.operation.type.rpartition(".")[2] in ("Attention", "MultiHeadAttention")
    is_usual = is_usual and len(set(integers(call.peek("qkv_hidden_sizes", 0)) or ())) == 1
    is_usual = is_usual and not call.peek("do_rotary")
    return Attention(
        key=key,
        value=2 if key and call.input(2) else key,
        key_axis=2 if key and len(call.stated_shape(key)) == 4 else 1,
        past=call.given(past),
        gives_cache=True,
        keys=_length(call.stated_shape(past)) if is_in_place else None,
        projection=projection,
        bias=call.given(2 if projection else 3) if is_usual else None,
        mask=call.given(5) if is_usual else None,
        padding=padding and call.given(padding),
        padding_score=call.number("mask_filter_value", -10000.0),
        is_causal=call.flag("unidirectional"),
        scale=call.number("scale") or None,
        heads=(heads, heads),
        # Inputs from the ninth on are the lengths and the beams of a search.
        is_partial=not is_usual or any(map(call.input, (8, 9))),
    )


def _length(cache: Shape) -> int | None:
    length = cache[-2] if cache[1:] else None
    return length if isinstance(length, int) and length > 0 else None


def _grouped_query(call: Call) -> Meaning:
    present, is_rotary = call.output(1), call.flag("do_rotary")
    further = [at for at in range(9, len(call.operation.inputs)) if at != 10]
    is_usual = all(call.peek(name, usual) == usual for name, usual in _USUAL_GROUPED_QUERY.items())
    is_usual = is_usual and call.peek("smooth_softmax") != 1
    return replace(
        _fused_attention(call, past=3, padding=None),
        # Whether its cache is updated in place shows only in the shape of the next one.
        keys=_length((present and present.shape) or ()),
        last_keys=5,
        total_keys=call.input_integer(6),
        angles=7 if is_rotary else None,
        interleaves=call.flag("rotary_interleaved"),
        mask=call.given(10),
        is_causal=True,
        heads=(call.integer("num_heads"), call.integer("kv_num_heads")),
        is_partial=not is_usual or any(map(call.input, further)),
    )


def _rows(call: Call) -> Size:
    return product(call.shape(0, 1)[:-1])


def _experts(call: Call, weights: tuple[int, ...], bits: int = 8) -> Size:
    """Each token goes through `k` experts. A quantised weight packs its elements into bytes."""
    total: Size = 0
    for number, position in enumerate(weights, start=1):
        if call.input(position) is not None:
            width = call.attr(f"fc{number}_expert_weight_bits", 0)
            width = width or call.attr("expert_weight_bits", bits)
            total += product(call.shape(position, 3)[1:]) * 8 // max(width, 1)
    return _rows(call) * call.attr("k", 1) * total


def _coefficients(call: Call) -> Size:
    """The classical models keep their weights in attributes."""
    lists = [call.attr(name, list[float]()) for name in ("coefficients", "support_vectors")]
    return _rows(call) * sum(map(len, lists))


def _three_projections(call: Call) -> Size:
    return product(call.shape(0)) * (call.attr("Nq", 0) + 2 * call.attr("Nkv", 0))


LINEARLY = ((0, 1, 2), (3, 4, 5), (None, 6, 7))
"""How the operators that are named `QLinear` list two tensors and their result."""

_quantized_convolution = partial(_convolution, weight=3, bias=8)
_ZERO_POINTS = ((0, None, 2), (1, None, 3))

_STANDARD: dict[str, Rule] = {
    "MatMul": _matmul,
    "MatMulInteger": with_scales(_matmul, *_ZERO_POINTS),
    "Gemm": partial(_matmul, bias=2),
    "QLinearMatMul": with_scales(partial(_matmul, right=3), *LINEARLY),
    "GroupedMatMul": _packed,
    "Einsum": _einsum,
    "Conv": _convolution,
    "ConvInteger": with_scales(partial(_convolution, bias=None), *_ZERO_POINTS),
    "DeformConv CausalConvWithState": Convolution(),
    "QLinearConv": with_scales(_quantized_convolution, *LINEARLY),
    "ConvTranspose": partial(_convolution, layout=_TRANSPOSED),
    "RNN": partial(_recurrence, "rnn"),
    "GRU": partial(_recurrence, "gru"),
    "LSTM": partial(_recurrence, "lstm"),
    "Attention": _attention,
    "ai.onnx.preview.FlexAttention": Attention(is_partial=True),
}
_MICROSOFT: dict[str, Rule] = {
    "FusedMatMul FusedMatMulActivation TransposeMatMul MatMulInteger16": _matmul,
    "FusedGemm": partial(_matmul, bias=2),
    "GemmFloat8": lambda call: _matmul(call, bias=2).exact_if(False),
    "GemmFastGelu": lambda call: _matmul(call, bias=2).then("gelu_tanh"),
    "DynamicQuantizeMatMul": with_scales(partial(_matmul, bias=4), (1, 2, 3)),
    "MatMulIntegerToFloat": with_scales(partial(_matmul, bias=6), (0, 2, 4), (1, 3, 5)),
    "QGemm": with_scales(partial(_matmul, right=3, bias=6), *LINEARLY[:2], (None, 7, 8)),
    "MatMulNBits": _blockwise,
    "MatMulBnb4 MatMulFpQ4 MatMulPacked CDist": _packed,
    "MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight": _packed,
    "QOrderedMatMul": partial(_packed, right=2),
    "MatMulNBitsMlp": Formula(lambda call: 2 * Contraction().macs(call), (0, 3)),
    "MatMulNBitsQkv": Formula(_three_projections, (0, 3)),
    "MoE": Formula(partial(_experts, weights=(2, 4, 6)), (0, 2)),
    "QMoE": Formula(partial(_experts, weights=(2, 5, 8), bits=4), (0, 2)),
    "FusedConv nchwc.Conv": _convolution,
    "NhwcConv NhwcFusedConv": partial(_convolution, layout=CHANNELS_LAST),
    "CausalConvWithState": Convolution(),
    "QLinearConv": with_scales(_quantized_convolution, *LINEARLY),
    "ConvTransposeWithDynamicPads": Convolution(_TRANSPOSED, is_transposed=True),
    "DynamicQuantizeLSTM": partial(_recurrence, "lstm"),
    "Attention DecoderMaskedSelfAttention": partial(
        _fused_attention, past=4, padding=3, projection=1
    ),
    "QAttention": partial(_fused_attention, past=8, padding=5, projection=1),
    "MultiHeadAttention": partial(_fused_attention, past=6, padding=4),
    "DecoderMaskedMultiHeadAttention": partial(_fused_attention, past=5, padding=3),
    "GroupQueryAttention": _grouped_query,
}
_IMAGES_LAST, _TRANSPOSED_LAST = Layout("b*f", "oi*", "b*f"), Layout("b*f", "io*", "b*f")
_CHANNELS_LAST: dict[str, Rule] = {
    "Conv": partial(_convolution, layout=_IMAGES_LAST),
    "QLinearConv": with_scales(partial(_quantized_convolution, layout=_IMAGES_LAST), *LINEARLY),
    "ConvTranspose": partial(_convolution, layout=_TRANSPOSED_LAST),
    "QLinearConvTranspose": lambda call: _quantized_convolution(
        call, layout=_TRANSPOSED_LAST
    ).exact_if(False),
}
_CLASSICAL = "LinearClassifier LinearRegressor SVMClassifier SVMRegressor"

PRODUCTS = {
    **rows(_STANDARD),
    **rows(_MICROSOFT, MS),
    **rows(_CHANNELS_LAST, NHWC),
    **rows({_CLASSICAL: Formula(_coefficients, (0,))}, "ai.onnx.ml."),
}

_UNCOUNTED = """AttnLSTM DecoderAttention DynamicSparseAttention EPContext GatedDeltaNet
    GatedRelativePositionBias HyperConnectionLowRankMix LinearAttention LongformerAttention
    Mamba2Verify MatMulNBitsQLoRA MoEGroupRouter MoEPacked PackedAttention PackedMultiHeadAttention
    PackedSparseAttentionIndexer PagedAttention QOrderedAttention QOrderedLongformerAttention
    RouterGateUpProj Snpe SparseAttention SparseAttentionIndexer SparsePagedAttention
    SparseToDenseMatMul VarlenCausalConvWithState WordConvEmbedding"""

UNCOUNTED = frozenset(
    ["LinearAttention", "ai.onnx.preview.training.Gradient"]
    + [MS + name for name in _UNCOUNTED.split()]
)
"""Operators that hold products whose number their shapes do not give, such as by sparsity."""
