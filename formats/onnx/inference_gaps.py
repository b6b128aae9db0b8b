"""Shape inference for operators that onnx-shape-inference lacks, or follows only in part.

Such a node is moved to a domain of our own, so that the library's rules stay as they are for
anyone else in the process. This module is imported only once the library is known to be there.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

ir, library = import_module("onnx_ir"), import_module("onnx_shape_inference")

Rule = Callable[[Any, Any], None]
"""Types the outputs of a node, given the library's context and the node."""

_DOMAIN = "irdump"
_MS, _NCHWC = "com.microsoft.", "com.microsoft.nchwc."
_OPSET = 21
_LONGEST_SHAPE = 16


def adopt(node: Any) -> None:
    """Have the node inferred here, if there is a rule for it."""
    operator = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    if operator in _RULES and node.outputs and node.inputs and node.inputs[0] is not None:
        node.domain, node.op_type = _DOMAIN, operator


def _like(standard: str) -> Rule:
    """The element type may be another, which the schemas correct."""
    return lambda context, node: library.registry.get("", standard, _OPSET)(context, node)


def _set_shape(context: Any, node: Any, sizes: list[Any]) -> None:
    context.set_shape_and_dtype(node.outputs[0], ir.Shape(sizes), node.inputs[0].dtype)


def _packed_matmul(context: Any, node: Any) -> None:
    if node.inputs[0].shape and (width := node.attributes.get_int("N")):
        _set_shape(context, node, [*node.inputs[0].shape[:-1], width])


def _quantized_gather(context: Any, node: Any) -> None:
    """The data of a u8 table holds several elements in each byte of its last axis."""
    data, indices, scales, *_ = node.inputs
    if data.shape and indices.shape is not None:
        sizes, axis = list(data.shape), node.attributes.get_int("gather_axis", 0) % len(data.shape)
        if data.dtype == ir.DataType.UINT8:
            sizes[-1] *= 8 // node.attributes.get_int("bits", 4)
        sizes[axis : axis + 1] = indices.shape
        context.set_shape_and_dtype(node.outputs[0], ir.Shape(sizes), scales.dtype)


def _reorder_input(context: Any, node: Any) -> None:
    """It pads the channels to a block whose size depends on the processor."""
    if shape := node.inputs[0].shape:
        batch, *rest = shape
        channels = rest.pop(-1 if node.attributes.get_int("channels_last", 0) else 0)
        fills_any_block = isinstance(channels, int) and channels % 16 == 0
        padded = channels if fills_any_block else context.new_symbolic_dim()
        _set_shape(context, node, [batch, padded, *rest])


def _reorder_output(context: Any, node: Any) -> None:
    if shape := node.inputs[0].shape:
        batch, _, *rest = shape
        at = len(rest) if node.attributes.get_int("channels_last", 0) else 0
        rest.insert(at, node.attributes.get_int("channels", 0))
        _set_shape(context, node, [batch, *rest])


def _upsample(context: Any, node: Any) -> None:
    if (shape := node.inputs[0].shape) and (scales := node.attributes.get_ints("scales")):
        _set_shape(context, node, [size * by for size, by in zip(shape, scales, strict=True)])


def _constant_of_shape(context: Any, node: Any) -> None:
    _like("ConstantOfShape")(context, node)
    sizes, result = context.get_symbolic_value(node.inputs[0]), node.outputs[0]
    if sizes is None:
        return
    context.set_shape(result, ir.Shape(sizes))
    if result.dtype == ir.DataType.INT64 and sizes in [[size] for size in range(_LONGEST_SHAPE)]:
        context.set_symbolic_value(
            result, [node.attributes.get_tensor("value").numpy().item()] * sizes[0]
        )


def _on_sizes(standard: str, compute: Callable[..., Any]) -> Rule:
    """Return a rule that also works out a result from lists of sizes, where `compute` can."""

    def rule(context: Any, node: Any) -> None:
        _like(standard)(context, node)
        lists = [context.get_symbolic_value(value) for value in node.inputs]
        if all(lists) and len(set(map(len, lists))) == 1 and not node.attributes.get_int("fmod", 0):
            results = list(map(compute, *lists))
            if not any(result is None for result in results):
                context.set_symbolic_value(node.outputs[0], results)

    return rule


def _remainder(size: Any, divisor: Any) -> int | None:
    return size % divisor if type(size) is type(divisor) is int and divisor else None


def _is_equal(size: Any, other: Any) -> int | None:
    if not isinstance(other, int):
        return None
    return int(size == other) if isinstance(size, int) else 0 if other < 0 else None


_RULES: dict[str, Rule] = {
    # The TorchScript exporter wraps an axis by Mod, and writes `expand` with the next three.
    "Mod": _on_sizes("Mod", _remainder),
    "ConstantOfShape": _constant_of_shape,
    "Equal": _on_sizes("Equal", _is_equal),
    "Where": _on_sizes("Where", lambda is_first, first, second: first if is_first else second),
    **dict.fromkeys((f"{_MS}FusedConv", f"{_NCHWC}Conv"), _like("Conv")),
    f"{_MS}FusedGemm": _like("Gemm"),
    **{_MS + name: _like("MatMul") for name in ("DynamicQuantizeMatMul", "MatMulIntegerToFloat")},
    **dict.fromkeys((f"{_MS}MatMulBnb4", f"{_MS}MatMulPacked"), _packed_matmul),
    **{
        _MS + name: _like("Identity")
        for name in ("BiasSoftmax", "QuantizeLinear", "DequantizeLinear")
    },
    f"{_MS}GatherBlockQuantized": _quantized_gather,
    **{
        _NCHWC + name: _like(name)
        for name in ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")
    },
    f"{_NCHWC}ReorderInput": _reorder_input,
    f"{_NCHWC}ReorderOutput": _reorder_output,
    f"{_NCHWC}Upsample": _upsample,
}

for _operator, _rule in _RULES.items():
    library.registry.register(_DOMAIN, _operator)(_rule)
