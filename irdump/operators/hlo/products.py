"""The multiply-accumulates of HLO's products, and of the library calls that they become."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from irdump.model import Operand
from irdump.operators.calls import Call, Unknown, sizes
from irdump.operators.dialect import Product
from irdump.operators.hlo.tuples import tuple_elements
from irdump.operators.hlo.windows import window_products

Sizes = tuple[int, ...]


def _result(call: Call) -> Sizes:
    """Return the sizes of the result. It follows the operands in a start, and leads any tuple."""
    result = call.output()
    elements = tuple_elements(result.dtype) if result else None
    if elements is None:
        return sizes(result)
    index = int(call.operation.type.endswith("-start"))
    shapes = [element.shape for element in elements if element.path[0] == index]
    return sizes(Operand(0, shape=shapes[0]) if shapes else None)


def _entry(value: Any, *keys: str) -> Any:
    """Return what the keys lead to in maps of maps, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _config(call: Call, *keys: str) -> Any:
    """Return an entry of `backend_config`. Older versions leave out the first key."""
    config = call.operation.attrs.get("backend_config")
    return _entry(config, *keys) or _entry(config, *keys[1:])


def _number(value: Any) -> int:
    """Return an integer, which the JSON of a protobuf writes as a string."""
    if type(value) is not int and not re.fullmatch("-?[0-9]{1,18}", str(value)):
        raise Unknown("malformed")
    return int(value)


def _numbers(values: Any) -> list[int]:
    if not isinstance(values, list | None):
        raise Unknown("malformed")
    return list(map(_number, values or []))


def _at(shape: Sizes, axes: Any) -> list[int]:
    """Return the sizes of those axes."""
    numbers = _numbers(axes)
    if len(set(numbers)) < len(numbers) or not all(0 <= axis < len(shape) for axis in numbers):
        raise Unknown("malformed")
    return [shape[axis] for axis in numbers]


def _contracted(call: Call, axes: Any) -> int:
    return prod(_result(call)) * prod(_at(call.input_shape(0), axes))


def _dot(call: Call) -> int:
    return _contracted(call, call.operation.attrs.get("lhs_contracting_dims"))


def _ragged(call: Call, *shared_axes: Any) -> int:
    """Each element of the left side meets the free axes of one group on the right."""
    shared = [axis for axes in shared_axes for axis in _numbers(axes)]
    free = [size for axis, size in enumerate(call.input_shape(1)) if axis not in shared]
    return prod(call.input_shape(0)) * prod(free)


def _ragged_dot(call: Call) -> int:
    attrs = call.operation.attrs
    kinds = ("batch", "contracting", "group")
    return _ragged(call, *(attrs.get(f"rhs_{kind}_dims") for kind in kinds))


def _windowed(
    image: Sequence[int], kernel: Sequence[int], result: Sequence[int], **window: Sequence[int]
) -> int:
    """Return the products of the spatial axes. `window` has the keywords of `window_products`."""
    given = {key: values for key, values in window.items() if values}
    if any(len(values) != len(image) for values in (kernel, result, *given.values())):
        raise Unknown("malformed")
    return prod(
        window_products(*extents, **{key: values[axis] for key, values in given.items()})
        for axis, extents in enumerate(zip(image, kernel, result, strict=True))
    )


def _convolved(call: Call, *shapes: Sizes) -> int:
    """Return the count for the image, kernel and result of a convolution, run in any direction."""
    labels = re.split("_|->", call.attr("dim_labels", ""))
    if list(map(len, labels)) != list(map(len, shapes)):
        raise Unknown("malformed")
    named = [dict(zip(*pair, strict=True)) for pair in zip(labels, shapes, strict=True)]
    _, kernel, result = named
    if "i" not in kernel or "b" not in result or "f" not in result:
        raise Unknown("malformed")
    window = call.operation.attrs.get("window")
    pads = _entry(window, "pad") or []
    if not isinstance(pads, list) or not all(isinstance(pad, list) and pad for pad in pads):
        raise Unknown("malformed")
    positions = _windowed(
        *([axes[label] for label in sorted(filter(str.isdigit, axes))] for axes in named),
        stride=_numbers(_entry(window, "stride")),
        pad=_numbers([pad[0] for pad in pads]),
        image_dilation=_numbers(_entry(window, "lhs_dilate")),
        kernel_dilation=_numbers(_entry(window, "rhs_dilate")),
    )
    # cuDNN packs 4 or 32 features of 8 bits into an axis that is labelled `?`.
    features = kernel["i"] * kernel.get("?", 1) * result["f"] * result.get("?", 1)
    return result["b"] * features * positions


def _convolution(call: Call) -> int:
    return _convolved(call, call.input_shape(0), call.input_shape(1), _result(call))


def _input_gradient(call: Call) -> int:
    return _convolved(call, _result(call), call.input_shape(1), call.input_shape(0))


def _kernel_gradient(call: Call) -> int:
    return _convolved(call, call.input_shape(0), _result(call), call.input_shape(1))


def _cublas(call: Call) -> int:
    numbers = _config(call, "gemm_backend_config", "dot_dimension_numbers")
    if not numbers:
        raise Unknown("malformed")
    return _contracted(call, _entry(numbers, "lhs_contracting_dimensions"))


def _cublas_grouped(call: Call) -> int:
    ragged = _config(call, "grouped_gemm_backend_config", "ragged_dot_dimension_numbers")
    if not ragged:
        raise Unknown("malformed")
    return _ragged(
        call,
        _entry(ragged, "dot_dimension_numbers", "rhs_batch_dimensions"),
        _entry(ragged, "dot_dimension_numbers", "rhs_contracting_dimensions"),
        _entry(ragged, "rhs_group_dimensions"),
    )


def _block_scaled(call: Call) -> int:
    return prod(_result(call)) * call.input_shape(0, 1)[-1]


def _attention(call: Call) -> int:
    """Each score takes a product along the query's features, and gives one along the value's."""
    scores = _config(call, "cudnn_fmha_backend_config", "intermediate_tensor_shape", "dimensions")
    if not scores:
        raise Unknown("malformed")
    return prod(_numbers(scores)) * (call.input_shape(0, 1)[-1] + call.input_shape(2, 1)[-1])


def _attention_gradient(call: Call) -> int:
    """Both products have two gradients, and the scores are computed again."""
    scores = _config(call, "cudnn_fmha_backend_config", "intermediate_tensor_shape", "dimensions")
    return 2 * _attention(call) + prod(_numbers(scores)) * call.input_shape(0, 1)[-1]


def _onednn_matmul(call: Call) -> int:
    left = call.input_shape(0, 1)
    # A transpose that was fused into the call is a permutation of the axes.
    order = _config(call, "onednn_matmul_config", "lhs", "tensor", "dimensions")
    permuted = _at(left, order) or left
    is_transposed = _config(call, "onednn_matmul_config", "transpose_a") and len(permuted) > 1
    return prod(_result(call)) * permuted[-2 if is_transposed else -1]


def _onednn_convolution(call: Call) -> int:
    config = _config(call, "onednn_conv_config")
    image, kernel, result = call.input_shape(0), call.input_shape(1), _result(call)
    given, made = _entry(config, "input", "data"), _entry(config, "output", "data")
    taps = _entry(config, "kernel", "filter")
    if not given:
        raise Unknown("malformed")
    # Older versions store each number of a list plus one, which shows in the sum of the axes.
    spatial = _numbers(_entry(given, "spatial_dims"))
    others = _numbers([_entry(given, key) or 0 for key in ("batch_dim", "feature_dim")])
    excess = int(sum(spatial + others) > sum(range(len(image))))

    def listed(message: Any, *keys: str) -> list[int]:
        return [number - excess for number in _numbers(_entry(message, *keys))]

    positions = _windowed(
        _at(image, listed(given, "spatial_dims")),
        _at(kernel, listed(taps, "spatial_dims")),
        _at(result, listed(made, "spatial_dims")),
        stride=listed(config, "window", "strides"),
        pad=listed(config, "window", "pad_left"),
        kernel_dilation=listed(config, "window", "window_dilations"),
    )
    outputs = _at(result, [_entry(made, key) or 0 for key in ("batch_dim", "feature_dim")])
    return prod(outputs + _at(kernel, [_entry(taps, "input_feature_dim") or 0])) * positions


_ATTENTIONS = ("Softmax", "SoftmaxDropout", "ScaleBiasSoftmax", "ScaleBiasSoftmaxDropout")

PRODUCTS = {
    "dot": Product(_dot),
    "scaled-dot": Product(_dot),
    "ragged-dot": Product(_ragged_dot),
    "convolution": Product(_convolution),
    "__cublas$gemm": Product(_cublas),
    "__cublas$lt$matmul": Product(_cublas),
    "__cublas$lt$matmul$f8": Product(_cublas),
    "__cublas$lt$matmul$mx": Product(_cublas),
    "__cublas$lt$groupedMatmul": Product(_cublas_grouped),
    "__cudnn$convForward": Product(_convolution),
    "__cudnn$convForwardGraph": Product(_convolution),
    "__cudnn$convBiasActivationForward": Product(_convolution),
    "__cudnn$convBackwardInput": Product(_input_gradient),
    "__cudnn$convBackwardFilter": Product(_kernel_gradient),
    "__cudnn$blockScaledDot": Product(_block_scaled),
    "__op$block_scaled_dot": Product(_block_scaled),
    "__cudnn$fmhaSoftmaxF8": Product(_attention),
    "__cudnn$fmhaSoftmaxBackwardF8": Product(_attention_gradient),
    **{f"__cudnn$fmha{kind}": Product(_attention) for kind in _ATTENTIONS},
    **{f"__cudnn$fmha{kind}Backward": Product(_attention_gradient) for kind in _ATTENTIONS},
    "__onednn$matmul": Product(_onednn_matmul),
    "__onednn$convolution": Product(_onednn_convolution),
}
"""By opcode, or by the target of a custom call."""
