"""The layers of a TensorRT engine, by the names that its inspector gives them."""

from collections.abc import Mapping
from functools import cached_property
from math import prod

from irdump.model import Operation, Value
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Product
from irdump.operators.matrices import matrix_product

# A generated kernel (`kgen`), a plugin and a DLA layer may hold anything.
_WITHOUT_PRODUCTS = """Activation Cast Concatenation Constant Dequantize ElementWise Fill Gather
    GridSample Identity LRN NMS NoOp NonZero Normalization OneHot Padding ParametricReLU PointWise
    PointWiseV2 Pooling Quantize Reduce Reformat Resize Scale Scatter Select Shape Shuffle Slice
    SoftMax TopK TrainStation Unary memset reshape shape_call signal wait"""
_PLAIN = frozenset(_WITHOUT_PRODUCTS.split())

_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("HasDynamicBias", "HasDynamicFilter", "HasResidual", "HasSparseWeights"), 0),
    **dict.fromkeys(("BiasAsActInputIdx", "ConvXAsActInputIdx", "ResAsActInputIdx"), -1),
    "Activation": "NONE",
    "BlendFactor": 0,
    "Groups": 1,
    "PaddingMode": "kEXPLICIT_ROUND_DOWN",
}
_NEUTRAL_ITEMS = {"Dilation": 1, "Stride": 1, "PrePadding": 0, "PostPadding": 0}
_IMPLIED = ("HasBias", "HasReLU", "OutMaps")


def _sizes(call: Call, name: str) -> list[int]:
    sizes = call.attr(name, list[int]())
    if not sizes or not all(type(size) is int and size >= 0 for size in sizes):
        raise Unknown("dimension" if sizes else "malformed")
    return sizes


def _result_size(call: Call) -> int:
    """A layer may write only a part of a tensor, which is how a concatenation disappears."""
    is_part = "WritesPart" in call.operation.attrs
    return prod(_sizes(call, "WritesPart") if is_part else call.output_shape())


def _convolution(call: Call) -> int:
    kernel = _sizes(call, "Kernel")
    channels = call.input_shape(0, len(kernel) + 1)[-len(kernel) - 1]
    return _result_size(call) * channels // max(call.attr("Groups", 1), 1) * prod(kernel)


def _out_maps(call: Call) -> int:
    if (maps := call.attr("OutMaps", -1)) < 0:
        raise Unknown("malformed")
    return maps


def _deconvolution(call: Call) -> int:
    maps = _out_maps(call) // max(call.attr("Groups", 1), 1)
    return prod(call.input_shape(0)) * maps * prod(_sizes(call, "Kernel"))


def _gemm(call: Call) -> int:
    """The graph compiler lists no weights, so this counts only a plain `[..., K] -> [..., N]`."""
    rows, result = call.input_shape(0, 2), call.output_shape(0, 2)
    operands = [call.input(position) for position in range(len(call.operation.inputs))]
    computed = [operand for operand in operands if operand and operand.role != "constant"]
    if len(computed) != 1 or computed[0] is not operands[0] or prod(rows[:-1]) != prod(result[:-1]):
        raise Unknown("operator")
    return prod(result) * rows[-1]


class TensorRt(Dialect):
    products: Mapping[str, Product] = {
        "Convolution": Product(_convolution, (0,)),
        "Deconvolution": Product(_deconvolution, (0,)),
        "FullyConnected": Product(lambda call: prod(call.input_shape(0)) * _out_maps(call), (0,)),
        "MatrixMultiply": Product(matrix_product),
        "gemm": Product(_gemm, (0,)),
    }
    conversions: Mapping[str, str] = {
        "Cast": "cast",
        "Quantize": "quantize",
        "Dequantize": "dequantize",
    }
    views = frozenset(("NoOp", "reshape"))
    rearrangements = views | {"Shuffle", "Slice"}
    shape_queries = frozenset(("Shape", "shape_call"))
    transfers = frozenset(("Reformat",))

    def knows(self, operation: Operation) -> bool:
        return operation.type in _PLAIN or super().knows(operation)

    def is_fallback_backend(self, backend: str) -> bool:
        """In an engine that was built for the DLA, the GPU runs what that cannot."""
        return backend == "gpu" and self._uses_dla

    @cached_property
    def _uses_dla(self) -> bool:
        return any(operation.backend == "dla" for operation in self.module.main.operations)

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        defaults = _DEFAULTS | {name: operation.attrs.get(name) for name in _IMPLIED}
        for name, item in _NEUTRAL_ITEMS.items():
            if isinstance(value := operation.attrs.get(name), list):
                defaults[name] = [item] * len(value)
        return defaults


DIALECT = TensorRt
