"""The multiply-accumulates of TFLite's and Circle's operators, quantised or not.

Tensors have their channels last. A convolution counts its whole window at every output, padding
included, and a transposed one at every input.
"""

from collections.abc import Iterable
from functools import partial
from math import prod

from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Product

# The inputs that are weight matrices: four from the input, four from the state, and a projection.
_LSTM = (*range(1, 9), 16)
_BIDIRECTIONAL_LSTM = (*_LSTM, *range(18, 26), 33, *range(40, 48))
_BASIC_LSTM_INPUTS = 5


def convolution(call: Call) -> int:
    """Return the count for a filter `[out, height, width, in / groups]`."""
    return prod(call.output_shape(0, 4)) * prod(call.input_shape(1, 4)[1:])


def convolution_by_last_axis(call: Call) -> int:
    """Return the count for a filter whose last axis is `out`, as a depthwise or 3-D one has it."""
    return prod(call.output_shape(0, 4)) * prod(call.input_shape(1, 4)[:-1])


def transposed_convolution(call: Call, data: int = 2) -> int:
    """Return the count where input `data` is the image. Each of its pixels meets all the filter."""
    return prod(call.input_shape(data, 4)[:-1]) * prod(call.input_shape(1, 4))


def fully_connected(call: Call) -> int:
    """Return the count for a filter `[units, depth]`. The input is cut into rows of that depth."""
    return prod(call.input_shape(0)) * call.input_shape(1, 2)[0]


def batch_matmul(call: Call) -> int:
    """Return the count from the shapes alone, so that it holds whichever side is transposed."""
    *batch, _, columns = call.output_shape(0, 2)
    return prod(batch) * prod(call.input_shape(0, 2)[-2:]) * columns


def recurrent(call: Call, weights: Iterable[int]) -> int:
    """Return the count for a cell that uses each of those inputs once a step and sequence."""
    matrices = [call.input_shape(at, 2) for at in weights if call.input(at)]
    if not matrices:
        raise Unknown("malformed")
    return prod(call.input_shape(0, 2)[:-1]) * sum(map(prod, matrices))


def lstm(call: Call) -> int:
    return recurrent(call, (2,) if len(call.operation.inputs) == _BASIC_LSTM_INPUTS else _LSTM)


def _binary_coded(call: Call) -> int:
    """Return the count of the dense product that Circle's BCQ_FULLY_CONNECTED stands for."""
    return prod(call.output_shape(0, 2)) * call.attr("weights_hidden_size", 0)


def _dot_general(call: Call) -> int:
    left = call.input_shape(0)
    contracted = [
        _size(left, axis) for axis in call.attr("lhs_contracting_dimensions", list[int]())
    ]
    return prod(call.output_shape()) * prod(contracted)


def _general_convolution(call: Call) -> int:
    """Return the count for StableHLO's convolution, which is transposed if it dilates its input."""
    kernel = call.input_shape(1)
    if any(factor != 1 for factor in call.attr("lhs_dilation", list[int]())):
        image, channels = call.input_shape(0), call.attr("input_feature_dimension", 0)
    else:
        image, channels = call.output_shape(), call.attr("output_feature_dimension", 0)
    return prod(image) // max(_size(image, channels), 1) * prod(kernel)


def _attention(call: Call) -> int:
    """Return the count for a query, a key and a value that are `[batch, time, heads, size]`."""
    query, key, value = (call.input_shape(position, 4) for position in range(3))
    return prod(query[:-1]) * key[1] * (query[-1] + value[-1])


def _size(shape: tuple[int, ...], axis: object) -> int:
    if not isinstance(axis, int) or not 0 <= axis < len(shape):
        raise Unknown("malformed")
    return shape[axis]


PRODUCTS = {
    "CONV_2D": Product(convolution),
    "DEPTHWISE_CONV_2D": Product(convolution_by_last_axis),
    "CONV_3D": Product(convolution_by_last_axis),
    "TRANSPOSE_CONV": Product(transposed_convolution, (2, 1)),
    "CONV_3D_TRANSPOSE": Product(transposed_convolution, (2, 1)),
    "FULLY_CONNECTED": Product(fully_connected),
    "BATCH_MATMUL": Product(batch_matmul),
    "LSTM": Product(lstm, (0, 2)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Product(lstm, (0, 2)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": Product(partial(recurrent, weights=_BIDIRECTIONAL_LSTM), (0, 2)),
    "RNN": Product(partial(recurrent, weights=(1, 2))),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Product(partial(recurrent, weights=(1, 2))),
    "BIDIRECTIONAL_SEQUENCE_RNN": Product(partial(recurrent, weights=(1, 2, 5, 6, 10, 11))),
    "SVDF": Product(partial(recurrent, weights=(1, 2))),
    "STABLEHLO_DOT_GENERAL": Product(_dot_general),
    "STABLEHLO_CONVOLUTION": Product(_general_convolution),
    # Circle's own.
    "GRU": Product(partial(recurrent, weights=(1, 3))),
    "BCQ_FULLY_CONNECTED": Product(_binary_coded, (0,)),
    # Custom operators of MediaPipe, and of LiteRT's language models.
    "Convolution2DTransposeBias": Product(partial(transposed_convolution, data=0)),
    "odml.scaled_dot_product_attention": Product(_attention),
}
