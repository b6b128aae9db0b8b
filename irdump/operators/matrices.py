"""The cost of a matrix product, for graphs that do not say which factor is transposed."""

from math import prod

from irdump.operators.calls import Call


def matrix_product(call: Call) -> int:
    """Return the MACs of `[..., M, K] x [..., K, N]`. Whichever way the left lies, it has M x K."""
    left, right = call.input_shape(0, 1), call.input_shape(1, 1)
    if len(left) == 1 or len(right) == 1:
        return prod(call.output_shape()) * min(left, right, key=len)[0]
    result = call.output_shape(0, 2)
    return prod(result[:-2]) * prod(left[-2:]) * result[-1]
