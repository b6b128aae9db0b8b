"""The products of TOSA. Padding counts, as it does in the frameworks that are lowered to it."""

from math import prod

from irdump.operators.calls import Call
from irdump.operators.dialect import Product


def _matmul(call: Call) -> int:
    return prod(call.output_shape()) * call.input_shape(0, 1)[-1]


def _convolution(call: Call) -> int:
    """The weight is `[outputs, *kernel, inputs]`."""
    return prod(call.output_shape()) * prod(call.input_shape(1, 2)[1:])


def _depthwise(call: Call) -> int:
    """The weight is `[height, width, channels, multiplier]`."""
    return prod(call.output_shape()) * prod(call.input_shape(1, 2)[:2])


def _transposed(call: Call) -> int:
    """Each pixel of the input meets the whole weight."""
    return prod(call.input_shape(0, 2)[:-1]) * prod(call.input_shape(1))


PRODUCTS = {
    "tosa.matmul": Product(_matmul),
    "tosa.matmul_t": Product(_matmul),
    "tosa.matmul_t_block_scaled": Product(_matmul, (0, 2)),
    "tosa.fully_connected": Product(_matmul),
    "tosa.conv2d": Product(_convolution),
    "tosa.conv3d": Product(_convolution),
    "tosa.depthwise_conv2d": Product(_depthwise),
    "tosa.transpose_conv2d": Product(_transposed),
}
