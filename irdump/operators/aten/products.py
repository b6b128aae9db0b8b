"""The meanings of the products of PyTorch, and of ExecuTorch's own kernels."""

from dataclasses import replace
from functools import partial

from irdump.operators.arguments import Arguments, takes
from irdump.operators.calls import Call, integers
from irdump.operators.dialect import Rule, rows
from irdump.operators.expressions import Size, product
from irdump.operators.meanings import (
    NAMED_PADDINGS,
    Attention,
    Cells,
    Contraction,
    Convolution,
    Einsum,
    Formula,
    Layout,
    Meaning,
    Other,
    Recurrence,
    Uncounted,
    matrix_axes,
    sides,
    unless_all,
    window,
)

_ANY_WEIGHT_ORDER = Contraction(contracted=((-1,), None))


def _linear(given: Arguments) -> Meaning:
    return Contraction(contracted=((-1,), (-1,)), bias=given.tensor("bias"))


def _added_product(given: Arguments) -> Contraction:
    axes = matrix_axes(given.call, False, False, right=2)
    scale, bias_scale = given.number("alpha", 1.0), given.number("beta", 1.0)
    return Contraction(1, 2, axes, bias=0, scale=scale, bias_scale=bias_scale)


def _summed_products(given: Arguments) -> Meaning:
    return replace(_added_product(given), contracted=((0, -1), (0, -2)), batch=((), ()))


def _grouped_product(call: Call) -> Meaning:
    # Two matrices are divided into groups along the axis that is summed over.
    is_divided = len(call.stated_shape(0)) == len(call.stated_shape(1))
    return Contraction(contracted=(None, None)) if is_divided else _ANY_WEIGHT_ORDER


def _tensordot(given: Arguments) -> Meaning:
    left, right = given.spatial("dims_self", 1), given.spatial("dims_other", 1)
    return Uncounted("malformed") if left is None else Contraction(0, 1, (left, right), ((), ()))


def _bilinear(call: Call) -> Size:
    *_, first, second = call.shape(2, 3)
    return product(call.shape(None)) * second * (first + 1)


def _einsum(given: Arguments) -> Meaning:
    operands = tuple(at for at in given.tensors("tensors") if at is not None)
    path = integers(given.values.get("path") or [])
    if path is None:
        return Uncounted("malformed")
    return Other() if len(operands) == 1 else Einsum(given.word("equation") or "", operands, path)


def _convolution(given: Arguments, is_transposed: bool = False) -> Meaning:
    is_transposed = given.flag("transposed", is_transposed)
    rank = len(given.call.stated_shape(1)[2:]) or 1
    amounts = given.spatial("padding", rank)
    padding = NAMED_PADDINGS.get(given.word("padding"))
    image = "f*" if len(given.call.stated_shape(0)) == rank + 1 else "bf*"
    return Convolution(
        Layout(image, "io*" if is_transposed else "oi*", image),
        window(
            given.spatial("stride", rank),
            given.spatial("dilation", rank),
            sides(amounts, amounts) if padding is None else padding,
        ),
        given.axis("groups", 1),
        is_transposed,
        unless_all(given.spatial("output_padding", rank), 0),
        bias=given.tensor("bias"),
    )


def _convolution_backward(given: Arguments) -> Meaning:
    """Each of the gradients of the image and of the weight costs as much as the forward pass."""
    is_transposed, wanted = given.flag("transposed"), given.values.get("output_mask")
    gradients = sum(map(bool, wanted[:2])) if isinstance(wanted, list) else 2
    forward = Convolution(
        Layout(weight="io*" if is_transposed else "oi*"),
        is_transposed=is_transposed,
        image=1,
        weight=2,
        result=0,
    )
    return Formula(lambda call: gradients * forward.macs(call), (0, 2))


def _attention(names: str) -> Rule:
    """Return the rule for an attention with those arguments after its query, key and value."""

    def read(given: Arguments) -> Meaning:
        mask = given.tensor("attn_mask") or given.tensor("attn_bias")
        attention = Attention(
            mask=mask, is_causal=given.flag("is_causal"), scale=given.number("scale")
        )
        return attention.exact_if(not given.flag("dropout_p") and given.tensor("scale") is None)

    return takes(f"query key value {names} scale", read)


def _multi_head_attention(call: Call) -> Size:
    """Return the cost of four projections, and of the attention between them."""
    queries, keys = call.shape(0, 2), call.shape(1, 2)
    return 2 * (product(queries) + product(keys)) * queries[-1] + 2 * product(queries) * keys[-2]


def _functional_attention(call: Call) -> Size:
    """As above, with the sequence first, and with keys and values of any width."""
    queries, keys, values = (call.shape(position, 2) for position in range(3))
    projected = (2 * product(queries) + product(keys) + product(values)) * queries[-1]
    return projected + 2 * product(queries) * keys[0]


def _encoder_layer(call: Call) -> Size:
    tokens = call.shape(0, 2)
    return _recurrence(None, call).macs(call) + 2 * product(tokens) * tokens[-2]


def _recurrence(
    cell: str | None, call: Call, weights: slice = slice(None)
) -> Recurrence | Uncounted:
    """The weights are that part of the matrices among the inputs after the first."""
    positions = range(1, len(call.operation.inputs))
    matrices = tuple(at for at in positions if len(call.stated_shape(at)) == 2)[weights]
    if not matrices:
        return Uncounted("shape")
    is_first = call.peek("batch_first")
    direction = "bidirectional" if call.peek("bidirectional") else "forward"
    return Recurrence(cell, matrices, direction, None if is_first is None else int(bool(is_first)))


def _layers(name: str, given: Arguments) -> Meaning:
    """Each direction of each layer has two weights and perhaps two biases, in one list."""
    meaning, cell = _recurrence(_CELLS[name], given.call), _CELLS[name]
    if not isinstance(meaning, Recurrence):
        return meaning
    each = 4 if given.flag("has_biases") else 2
    tensors = [at for at in given.tensors("params") if at] or given.unnamed[2:]
    is_first, directions = given.flag("batch_first"), 1 + given.flag("bidirectional")
    is_usual = len(tensors) == each * directions * (given.axis("num_layers") or 0)
    cells = Cells(
        {"lstm": "ifco", "gru": "rzn", "rnn": "h"}[cell],
        tuple(tensors[::each]),
        tuple(tensors[1::each]),
        tuple(tensor for at, tensor in enumerate(tensors) if at % each > 1),
        given.tensors("hx") or (given.tensor("hx"),),
        "b t dh" if is_first else "t b dh",
        function="relu" if name == "rnn_relu" else "tanh",
    )
    is_random = given.flag("train") and given.flag("dropout")
    return replace(meaning, cells=cells) if is_usual and not is_random else meaning


def _whole_weight(labels: str, is_transposed: bool = False) -> Meaning:
    return Convolution(Layout(labels, None, labels), groups=None, is_transposed=is_transposed)


_SDPA = "aten._scaled_dot_product"
_KERNELS = {
    "flash_attention": "dropout_p is_causal return_debug_mask",
    "flash_attention_for_cpu": "dropout_p is_causal attn_mask",
    "efficient_attention": "attn_bias compute_log_sumexp dropout_p is_causal",
    "cudnn_attention": "attn_bias compute_log_sumexp dropout_p is_causal return_debug_mask",
    "fused_attention_overrideable": "attn_bias dropout_p is_causal return_debug_mask",
}
_CELLS = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "rnn", "rnn_relu": "rnn"}
_LAYERS = "input hx params has_biases num_layers dropout train bidirectional batch_first"
_WINDOW = "input weight bias stride padding"

_GROUPS: dict[str, Rule] = {
    "aten.mm aten.bmm aten.matmul aten.linalg_matmul aten.mv aten.dot aten.vdot aten._int_mm": (
        lambda call: Contraction(contracted=matrix_axes(call, False, False))
    ),
    "aten.linear": takes("input weight bias", _linear),
    "aten.inner": Contraction(contracted=((-1,), (-1,)), batch=((), ())),
    "aten.mkldnn_linear aten._scaled_mm aten._scaled_mm_v2"
    " aten._weight_int8pack_mm aten._weight_int4pack_mm aten._weight_int4pack_mm_for_cpu"
    " aten._dyn_quant_matmul_4bit quantized.linear quantized.linear_relu quantized.linear_dynamic"
    " quantized.linear_relu_dynamic quantized.linear_dynamic_fp16 quantized.matmul"
    " quantized_decomposed.mixed_mm quantized_decomposed.mixed_linear mkldnn._linear_pointwise"
    " cortex_m.quantized_linear cortex_m.quantized_batch_matmul cadence.quantized_linear"
    " cadence.quantized_fully_connected cadence.quantized_matmul": _ANY_WEIGHT_ORDER,
    "onednn.qlinear_pointwise": Contraction(0, None, ((-1,), None)),
    "aten.addmm aten.baddbmm aten.addmv": takes("self mat1 mat2 beta alpha", _added_product),
    "aten._addmm_activation": Contraction(1, 2, bias=0, is_partial=True),
    "aten.addbmm": takes("self batch1 batch2 beta alpha", _summed_products),
    "aten._grouped_mm aten._scaled_grouped_mm": _grouped_product,
    "aten.tensordot": takes("self other dims_self dims_other", _tensordot),
    "aten.bilinear": Formula(_bilinear, (0, 2)),
    "aten.einsum": takes("equation tensors* path", _einsum),
    "aten.conv1d aten.conv2d aten.conv3d aten._convolution_mode": takes(
        f"{_WINDOW} dilation groups", _convolution
    ),
    "aten.conv_transpose1d aten.conv_transpose2d aten.conv_transpose3d": takes(
        f"{_WINDOW} output_padding groups dilation", partial(_convolution, is_transposed=True)
    ),
    "aten.convolution aten._convolution aten.convolution_overrideable": takes(
        f"{_WINDOW} dilation transposed output_padding groups", _convolution
    ),
    "aten.cudnn_convolution aten.cudnn_convolution_relu aten.mkldnn_convolution"
    " aten._slow_conv2d_forward aten._conv_depthwise2d mkldnn._convolution_pointwise": Convolution(
        groups=None
    ),
    "aten.cudnn_convolution_transpose": _whole_weight("bf*", is_transposed=True),
    "aten.convolution_backward": takes(
        "grad_output input weight bias_sizes stride padding dilation transposed output_padding"
        " groups output_mask",
        _convolution_backward,
    ),
    "cortex_m.quantized_conv2d cortex_m.quantized_depthwise_conv2d": _whole_weight("bf*"),
    "cortex_m.quantized_transpose_conv2d": _whole_weight("bf*", is_transposed=True),
    "cortex_m.quantized_conv2d_nhwc cortex_m.quantized_depthwise_conv2d_nhwc": _whole_weight("b*f"),
    "cortex_m.quantized_transpose_conv2d_nhwc": _whole_weight("b*f", is_transposed=True),
    "aten.conv_tbc": _whole_weight("*bf"),
    "aten.scaled_dot_product_attention": _attention("attn_mask dropout_p is_causal"),
    f"{_SDPA}_attention_math": _attention("attn_mask dropout_p is_causal dropout_mask"),
    **{f"{_SDPA}_{kernel}": _attention(names) for kernel, names in _KERNELS.items()},
    **{
        f"{_SDPA}_{kernel}_backward": Attention(1, 2, 3, is_gradient=True, result=0)
        for kernel in _KERNELS
    },
    "higher_order.flex_attention": Attention(is_partial=True),
    # These have [batch, sequence, heads, width]. With a cache, all of it is counted.
    "llama.custom_sdpa": Attention(key_axis=-3, is_partial=True),
    "llama.sdpa_with_kv_cache": Attention(key=3, value=4, key_axis=-3, is_partial=True),
    "aten._native_multi_head_attention": Formula(_multi_head_attention, (0, 3)),
    "torch.multi_head_attention_forward": Formula(_functional_attention),
    "aten._transformer_encoder_layer_fwd": Formula(_encoder_layer),
    **{f"aten.{name}": takes(_LAYERS, partial(_layers, name)) for name in _CELLS},
    # A cell's states are matrices too, and come before its two weights.
    **{
        f"aten.{name}_cell": partial(_recurrence, cell, weights=slice(-2, None))
        for name, cell in _CELLS.items()
    },
    "aten._cudnn_rnn": partial(_recurrence, None),
    "aten.mkldnn_rnn_layer": partial(_recurrence, "lstm", weights=slice(2)),
}
PRODUCTS = rows(_GROUPS)
