"""The routines of ChainerX.

A backprop graph leaves out each input that needs no gradient, so a count takes whichever factor
is there.
"""

from math import prod
from types import MappingProxyType

from irdump.model import Operation
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Product


def _factor(call: Call, position: int, least_rank: int) -> tuple[int, ...]:
    """Return that input's shape. Where the dump leaves the input out, the shape is not known."""
    if call.input(position) is None:
        raise Unknown("shape")
    return call.input_shape(position, least_rank)


def _matrix_product(call: Call, depth_axis: int) -> int:
    """Return the count where the right factor has the summed dimension on that axis."""
    if call.input(1):
        return prod(call.output_shape()) * call.input_shape(1, 1)[depth_axis]
    return prod(_factor(call, 0, 1)) * call.output_shape(0, 1)[-1]


def _convolution(call: Call) -> int:
    return prod(call.output_shape()) * prod(_factor(call, 1, 2)[1:])


def _transposed_convolution(call: Call) -> int:
    return prod(_factor(call, 0, 2)) * prod(_factor(call, 1, 2)[1:])


def _filter_gradient(call: Call) -> int:
    return prod(_factor(call, 1, 2)) * prod(call.output_shape(0, 2)[1:])


class ChainerX(Dialect):
    products = MappingProxyType(
        {
            "dot": Product(lambda call: _matrix_product(call, 0)),
            "linear": Product(lambda call: _matrix_product(call, -1)),
            "conv": Product(_convolution),
            "conv_transpose": Product(_transposed_convolution),
            "conv-grad-weight": Product(_filter_gradient),
        }
    )
    conversions = MappingProxyType({"astype": "cast"})
    rearrangements = frozenset(("reshape", "squeeze", "transpose", "view"))
    views = frozenset(("broadcast_to", "get_item", "split", "squeeze", "transpose", "view"))

    def knows(self, operation: Operation) -> bool:
        # A function of Chainer's, which may do anything, goes by the name of its class.
        return operation.type.islower() and "rnn" not in operation.type


DIALECT = ChainerX
