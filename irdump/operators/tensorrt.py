"""The layers of a TensorRT engine, by the names that its inspector gives them."""

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from irdump.model import Graph, Value
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Rule, neutral_lists, rows
from irdump.operators.meanings import (
    Cast,
    Contraction,
    Convolution,
    Dequantize,
    Layout,
    Meaning,
    Movement,
    Other,
    Quantize,
    Reshape,
    ShapeOf,
    Shuffle,
    Slice,
    matrix_product,
)

if TYPE_CHECKING:
    from irdump.operators.inference.sites import Results, Site

# A generated kernel (`kgen`), a plugin and a DLA layer may hold anything.
_PLAIN = """Activation Concatenation Constant ElementWise Fill Gather GridSample Identity LRN NMS
    NonZero Normalization OneHot Padding ParametricReLU PointWise PointWiseV2 Pooling Reduce Resize
    Scale Scatter Select SoftMax TopK TrainStation Unary memset signal wait"""

_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("HasDynamicBias", "HasDynamicFilter", "HasResidual", "HasSparseWeights"), 0),
    **dict.fromkeys(("BiasAsActInputIdx", "ConvXAsActInputIdx", "ResAsActInputIdx"), -1),
    "Activation": "NONE",
    "BlendFactor": 0,
    "PaddingMode": "kEXPLICIT_ROUND_DOWN",
}
_NEUTRAL_ITEMS = {"Dilation": 1, "Stride": 1, "PrePadding": 0, "PostPadding": 0}


def _sizes(call: Call, name: str) -> tuple[int, ...]:
    sizes = call.attr(name, list[int]())
    if not sizes or not all(type(size) is int and size >= 0 for size in sizes):
        raise Unknown("dimension" if sizes else "malformed")
    return tuple(sizes)


def _out_maps(call: Call) -> int:
    if (maps := call.attr("OutMaps", -1)) < 0:
        raise Unknown("malformed")
    return maps


def _convolution(call: Call) -> Meaning:
    """A layer gives its weight flat, so the shape of one filter stands in for it."""
    kernel, groups = _sizes(call, "Kernel"), max(call.integer("Groups", 1) or 1, 1)
    channels = call.input_shape(0, len(kernel) + 1)[-len(kernel) - 1]
    # A layer may write only a part of a tensor, which is how a concatenation disappears.
    result = _sizes(call, "WritesPart") if "WritesPart" in call.operation.attrs else None
    weight = (channels // groups, *kernel)
    return Convolution(Layout(weight="i*"), groups=groups, weight=weight, result=result)


def _deconvolution(call: Call) -> Meaning:
    groups = max(call.integer("Groups", 1) or 1, 1)
    weight = (_out_maps(call) // groups, *_sizes(call, "Kernel"))
    return Convolution(Layout(weight="o*"), groups=groups, is_transposed=True, weight=weight)


def _gemm(call: Call) -> Meaning:
    """The graph compiler lists no weights, so only a plain `[..., K] -> [..., N]` is known."""
    rows, result = call.input_shape(0, 2), call.output_shape(0, 2)
    operands = [call.input(position) for position in range(len(call.operation.inputs))]
    computed = [operand for operand in operands if operand and operand.role != "constant"]
    if len(computed) != 1 or computed[0] is not operands[0] or prod(rows[:-1]) != prod(result[:-1]):
        raise Unknown("operator")
    return Contraction(0, None, ((-1,), None))


_GROUPS: dict[str, Rule] = {
    _PLAIN: Other(),
    "Convolution": _convolution,
    "Deconvolution": _deconvolution,
    "FullyConnected": lambda call: Contraction(0, None, (None, None), result=(_out_maps(call),)),
    "MatrixMultiply": matrix_product,
    "gemm": _gemm,
    "Cast": Cast(),
    "Quantize": Quantize(),
    "Dequantize": Dequantize(),
    "NoOp reshape": Reshape(),
    "Shuffle": Shuffle(),
    "Slice": Slice(),
    "Shape shape_call": ShapeOf(None),
    "Reformat": Movement(is_transfer=True),
}


class TensorRt(Dialect):
    description = "the layers of a TensorRT engine"
    table = rows(_GROUPS)
    implied = ("HasBias", "HasReLU", "OutMaps")

    def result_types(self, site: "Site") -> "Results":
        """A layer that writes a part of a tensor does not tell how large the whole is."""
        return [] if "WritesPart" in site.call.operation.attrs else super().result_types(site)

    def is_variant(self, graph: Graph) -> bool:
        return "optimization_profile" in graph.attrs and graph is not self.module.main

    def is_fallback_backend(self, backend: str) -> bool:
        """In an engine that was built for the DLA, the GPU runs what that cannot."""
        return backend == "gpu" and self._uses_dla

    @cached_property
    def _uses_dla(self) -> bool:
        return any(operation.backend == "dla" for operation in self.module.main.operations)

    def defaults(self, call: Call) -> Mapping[str, Value]:
        return _DEFAULTS | neutral_lists(call, _NEUTRAL_ITEMS)
