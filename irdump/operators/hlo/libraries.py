"""The meanings of the calls to cuBLAS, cuDNN and oneDNN that products are compiled to."""

import re
from collections.abc import Mapping
from math import prod
from typing import Any

from irdump.operators.calls import Call, Port, Unknown
from irdump.operators.dialect import Rule, rows
from irdump.operators.hlo.meanings import convolution, labels_of, ragged_product
from irdump.operators.hlo.tuples import tuple_elements
from irdump.operators.meanings import (
    Contraction,
    Convolution,
    Dequantize,
    Formula,
    Layout,
    Meaning,
    Quantize,
    sides,
    window,
)


def result_port(call: Call) -> Port:
    """Return the port of the result. It follows the operands in a start, and leads any tuple."""
    result = call.output()
    elements = tuple_elements(result.dtype) if result else None
    if elements is None:
        return None
    index = int(call.operation.type.endswith("-start"))
    shapes = [element.shape for element in elements if element.path[0] == index]
    return shapes[0] if shapes and shapes[0] is not None else (None,)


def _entry(value: Any, *keys: str) -> Any:
    """Return what the keys lead to in maps of maps, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _config(call: Call, *keys: str) -> Any:
    """Return an entry of `backend_config`. Older versions leave out the first key."""
    config = call.peek("backend_config")
    return _entry(config, *keys) or _entry(config, *keys[1:])


def _numbers(values: Any) -> tuple[int, ...]:
    """Return integers, which the JSON of a protobuf writes as strings."""
    listed = values or []
    if not isinstance(listed, list) or not all(
        re.fullmatch("[0-9]{1,18}", str(at)) for at in listed
    ):
        raise Unknown("malformed")
    return tuple(map(int, listed))


def _cublas(call: Call) -> Meaning:
    numbers = _config(call, "gemm_backend_config", "dot_dimension_numbers")
    if not numbers:
        raise Unknown("malformed")
    left, right, left_batch, right_batch = (
        _numbers(_entry(numbers, f"{side}_{kind}_dimensions"))
        for kind in ("contracting", "batch")
        for side in ("lhs", "rhs")
    )
    return Contraction(0, 1, (left, right), (left_batch, right_batch))


def _cublas_grouped(call: Call) -> Meaning:
    ragged = _config(call, "grouped_gemm_backend_config", "ragged_dot_dimension_numbers")
    inner = _entry(ragged, "dot_dimension_numbers")
    return ragged_product(
        _numbers(_entry(inner, "rhs_batch_dimensions"))
        + _numbers(_entry(inner, "rhs_contracting_dimensions"))
        + _numbers(_entry(ragged, "rhs_group_dimensions"))
    )


def _attention(for_scores: int, for_values: int) -> Meaning:
    """Each score takes so many products along the query's features, and along the value's."""

    def count(call: Call) -> int:
        keys = "cudnn_fmha_backend_config", "intermediate_tensor_shape", "dimensions"
        if not (scores := _numbers(_config(call, *keys))):
            raise Unknown("malformed")
        query, value = call.input_shape(0, 1)[-1], call.input_shape(2, 1)[-1]
        return prod(scores) * (for_scores * query + for_values * value)

    return Formula(count)


def _onednn_matmul(call: Call) -> Meaning:
    # A transpose that was fused into the call is a permutation of the axes.
    order = _numbers(_config(call, "onednn_matmul_config", "lhs", "tensor", "dimensions"))
    order = order or tuple(range(len(call.input_shape(0, 1))))
    is_transposed = _config(call, "onednn_matmul_config", "transpose_a") and len(order) > 1
    axis = order[-2 if is_transposed else -1]
    return Contraction(contracted=((axis,), None))


def _onednn_convolution(call: Call) -> Meaning:
    config = _config(call, "onednn_conv_config")
    given, made = _entry(config, "input", "data"), _entry(config, "output", "data")
    if not given:
        raise Unknown("malformed")
    # Older versions store each number of a list plus one, which shows in the sum of the axes.
    axes = _numbers(_entry(given, "spatial_dims"))
    axes += _numbers([_entry(given, key) or 0 for key in ("batch_dim", "feature_dim")])
    excess = int(sum(axes) > sum(range(len(axes))))

    def listed(message: Any, *keys: str) -> tuple[int, ...]:
        return tuple(number - excess for number in _numbers(_entry(message, *keys)))

    def labels(message: Any, **keys: str) -> str:
        named = {letter: _numbers([_entry(message, key) or 0])[0] for letter, key in keys.items()}
        return labels_of(listed(message, "spatial_dims"), **named)

    layout = Layout(
        labels(given, b="batch_dim", f="feature_dim"),
        labels(_entry(config, "kernel", "filter"), i="input_feature_dim", o="output_feature_dim"),
        labels(made, b="batch_dim", f="feature_dim"),
    )
    strides, dilations, before, after = (
        listed(config, "window", key)
        for key in ("strides", "window_dilations", "pad_left", "pad_right")
    )
    slid = window(strides, dilations, sides(before, after))
    return Convolution(layout, slid, None, may_spread=True)


_ATTENTIONS = ("Softmax", "SoftmaxDropout", "ScaleBiasSoftmax", "ScaleBiasSoftmaxDropout")
# The backward pass makes the scores again, and takes two gradients of each product.
_FORWARD, _BACKWARD = _attention(1, 1), _attention(3, 2)

_GROUPS: dict[str, Rule] = {
    "__cublas$gemm __cublas$lt$matmul __cublas$lt$matmul$f8 __cublas$lt$matmul$mx": _cublas,
    "__cublas$lt$groupedMatmul": _cublas_grouped,
    "__cudnn$convForward __cudnn$convForwardGraph __cudnn$convBiasActivationForward": (convolution),
    "__cudnn$convBackwardInput": lambda call: convolution(call, result_port(call), 1, 0),
    "__cudnn$convBackwardFilter": lambda call: convolution(call, 0, result_port(call), 1),
    "__cudnn$blockScaledDot __op$block_scaled_dot": lambda call: Contraction(
        contracted=((-1,), (-1,))
    ),
    "__cudnn$fmhaSoftmaxF8": _FORWARD,
    "__cudnn$fmhaSoftmaxBackwardF8": _BACKWARD,
    **{f"__cudnn$fmha{kind}": _FORWARD for kind in _ATTENTIONS},
    **{f"__cudnn$fmha{kind}Backward": _BACKWARD for kind in _ATTENTIONS},
    "__onednn$matmul": _onednn_matmul,
    "__onednn$convolution": _onednn_convolution,
    "__op$quantize": Quantize(),
    "__op$dequantize": Dequantize(),
}
LIBRARY_CALLS = rows(_GROUPS)
"""By the target of the custom call."""
