"""The multiply-accumulates of PyTorch's operators, and of ExecuTorch's kernels and XNNPACK nodes.

Both containers list an operator's tensors in the order of its schema, so positions serve for
both. Sizes are taken from the result wherever it has them, which covers broadcasting, padding and
packed weights.
"""

from collections.abc import Callable
from math import prod
from typing import TypeVar

from irdump.operators.calls import Call, Unknown, sizes
from irdump.operators.dialect import Product
from irdump.operators.einsum import einsum_macs

T = TypeVar("T")
Count = Callable[[Call], int]


def argument(call: Call, name: str, position: int, default: T) -> T:
    """Return a literal argument, which `.pt2` gives by name and `.pte` by position."""
    return call.attr(name, call.attr(f"arg{position}", default))


def _matmul(left: int) -> Count:
    """Return the count for a product along the last axis of the input at that position."""
    return lambda call: prod(call.output_shape()) * call.input_shape(left, 1)[-1]


def _addbmm(call: Call) -> int:
    return prod(call.input_shape(1)) * call.input_shape(2, 1)[-1]


def _grouped_mm(call: Call) -> int:
    left, right = call.input_shape(0, 2), call.input_shape(1, 2)
    # Two matrices are divided into groups along the axis that is summed over.
    return prod(left) * right[-1] if len(left) == len(right) else _matmul(0)(call)


def _tensordot(call: Call) -> int:
    shape, axes = call.input_shape(0), argument(call, "dims_self", 2, list[int]())
    if not all(type(axis) is int and -len(shape) <= axis < len(shape) for axis in axes):
        raise Unknown("malformed")
    return prod(call.output_shape()) * prod(shape[axis] for axis in set(axes))


def _bilinear(call: Call) -> int:
    *_, first, second = call.input_shape(2, 3)
    return prod(call.output_shape()) * second * (first + 1)


def _einsum(call: Call) -> int:
    shapes = [call.input_shape(at) for at in range(len(call.operation.inputs))]
    return einsum_macs(call.attr("equation", ""), shapes, call.attr("path", list[int]()))


def _convolution(is_transposed: bool = False) -> Count:
    """Return the count for a convolution whose weight has the shape [out, in / groups, ...].

    Each element of the result sums over one filter. In a transposed one, whose weight is
    [in, out / groups, ...], each element of the input is spread over one.
    """

    def count(call: Call) -> int:
        image = call.input_shape(0) if is_transposed else call.output_shape()
        return prod(image) * prod(call.input_shape(1, 2)[1:])

    return count


def _any_convolution(call: Call) -> int:
    return _convolution(argument(call, "transposed", 6, False))(call)


def _convolution_backward(call: Call) -> int:
    """Return the cost of the forward pass, once for each of the input's and weight's gradients."""
    image = call.input_shape(1 if argument(call, "transposed", 7, False) else 0)
    wanted = argument(call, "output_mask", 10, [True, True])[:2]
    return prod(image) * prod(call.input_shape(2, 2)[1:]) * sum(map(bool, wanted))


def _filters(channel_axis: int, is_transposed: bool = False) -> Count:
    """Return the count for a convolution with its weight in any order: all of it at each pixel."""

    def count(call: Call) -> int:
        image = [*sizes(call.input(0) if is_transposed else call.output(), 2)]
        del image[channel_axis]
        return prod(image) * prod(call.input_shape(1))

    return count


def _attention(query: int = 0, key_axis: int = -2, times: tuple[int, int] = (1, 1)) -> Count:
    """Return the count for scores (queries by keys) and their product with the values.

    `times` says how many products have the cost of each of the two. No mask lowers the count.
    """

    def count(call: Call) -> int:
        *rows, width = call.input_shape(query, 2)
        keys = call.input_shape(query + 1, -key_axis)[key_axis]
        value_width = call.input_shape(query + 2, 2)[-1]
        return prod(rows) * keys * (times[0] * width + times[1] * value_width)

    return count


def _multi_head_attention(call: Call) -> int:
    """Return the cost of four projections, and of the attention between them."""
    queries, keys = call.input_shape(0, 2), call.input_shape(1, 2)
    return 2 * (prod(queries) + prod(keys)) * queries[-1] + 2 * prod(queries) * keys[-2]


def _encoder_layer(call: Call) -> int:
    tokens = call.input_shape(0, 2)
    return _recurrent(call) + 2 * prod(tokens) * tokens[-2]


def _recurrent(call: Call, weights: slice = slice(None)) -> int:
    """Return the cost of putting each input vector through each matrix among the other inputs."""
    others = map(call.input, range(1, len(call.operation.inputs)))
    shapes = [sizes(operand) for operand in others if operand]
    matrices = [shape for shape in shapes if len(shape) == 2][weights]
    if not matrices:
        raise Unknown("shape")
    return prod(call.input_shape(0, 1)[:-1]) * sum(map(prod, matrices))


def _cell(call: Call) -> int:
    # Its states are matrices too, and come before the two weights.
    return _recurrent(call, slice(-2, None))


# The backward pass makes the scores again, and then takes two gradients of each product.
_BACKWARD = (3, 2)
_SDPA = "aten._scaled_dot_product"
_SDPA_KERNELS = (
    "flash_attention flash_attention_for_cpu efficient_attention cudnn_attention"
    " fused_attention_overrideable"
)

_GROUPS = {
    "aten.mm aten.bmm aten.matmul aten.linalg_matmul aten.mv aten.dot aten.vdot aten.inner"
    " aten.linear aten.mkldnn_linear aten._int_mm aten._scaled_mm aten._scaled_mm_v2"
    " aten._weight_int8pack_mm aten._weight_int4pack_mm aten._weight_int4pack_mm_for_cpu"
    " aten._dyn_quant_matmul_4bit quantized.linear quantized.linear_relu quantized.linear_dynamic"
    " quantized.linear_relu_dynamic quantized.linear_dynamic_fp16 quantized.matmul"
    " quantized_decomposed.mixed_mm quantized_decomposed.mixed_linear mkldnn._linear_pointwise"
    " cortex_m.quantized_linear cortex_m.quantized_batch_matmul cadence.quantized_linear"
    " cadence.quantized_fully_connected cadence.quantized_matmul"
    " XNNFullyConnected XNNBatchMatrixMultiply": Product(_matmul(0)),
    "onednn.qlinear_pointwise": Product(_matmul(0), (0,)),
    "aten.addmm aten.addmm_ aten.baddbmm aten.baddbmm_ aten.addmv aten.addmv_"
    " aten._addmm_activation": Product(_matmul(1), (1, 2)),
    "aten.addbmm aten.addbmm_": Product(_addbmm, (1, 2)),
    "aten._grouped_mm aten._scaled_grouped_mm": Product(_grouped_mm),
    "aten.tensordot": Product(_tensordot),
    "aten.bilinear": Product(_bilinear, (0, 2)),
    "aten.einsum": Product(_einsum),
    "aten.conv1d aten.conv2d aten.conv3d aten._convolution_mode aten.cudnn_convolution"
    " aten.cudnn_convolution_relu aten.mkldnn_convolution aten._slow_conv2d_forward"
    " aten._conv_depthwise2d mkldnn._convolution_pointwise": Product(_convolution()),
    "aten.conv_transpose1d aten.conv_transpose2d aten.conv_transpose3d"
    " aten.cudnn_convolution_transpose": Product(_convolution(is_transposed=True)),
    "aten.convolution aten._convolution aten.convolution_overrideable": Product(_any_convolution),
    "aten.convolution_backward": Product(_convolution_backward, (0, 2)),
    "cortex_m.quantized_conv2d cortex_m.quantized_depthwise_conv2d": Product(_filters(1)),
    "cortex_m.quantized_transpose_conv2d": Product(_filters(1, is_transposed=True)),
    "cortex_m.quantized_conv2d_nhwc cortex_m.quantized_depthwise_conv2d_nhwc"
    " XNNConv2d XNNDepthwiseConv2d aten.conv_tbc": Product(_filters(-1)),
    "cortex_m.quantized_transpose_conv2d_nhwc XNNConvTranspose2d": Product(
        _filters(-1, is_transposed=True)
    ),
    f"aten.scaled_dot_product_attention {_SDPA}_attention_math higher_order.flex_attention"
    " XNNScaledDotProductAttention": Product(_attention()),
    " ".join(f"{_SDPA}_{kernel}" for kernel in _SDPA_KERNELS.split()): Product(_attention()),
    " ".join(f"{_SDPA}_{kernel}_backward" for kernel in _SDPA_KERNELS.split()): Product(
        _attention(1, times=_BACKWARD), (1, 2)
    ),
    # These have [batch, sequence, heads, width]. With a cache, all of it is counted.
    "llama.custom_sdpa": Product(_attention(key_axis=-3)),
    "llama.sdpa_with_kv_cache": Product(
        lambda call: 2 * prod(call.input_shape(0)) * call.input_shape(3, 3)[-3]
    ),
    "aten._native_multi_head_attention": Product(_multi_head_attention, (0, 3)),
    "aten._transformer_encoder_layer_fwd": Product(_encoder_layer),
    "aten.lstm aten.gru aten.rnn_tanh aten.rnn_relu aten._cudnn_rnn": Product(_recurrent, (0,)),
    "aten.mkldnn_rnn_layer": Product(lambda call: _recurrent(call, slice(2))),
    "aten.lstm_cell aten.gru_cell aten.rnn_tanh_cell aten.rnn_relu_cell": Product(_cell),
}
PRODUCTS = {name: product for names, product in _GROUPS.items() for name in names.split()}
