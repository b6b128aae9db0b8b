"""The operations of ATB. Only runner text has shapes, so most files give no counts."""

from collections.abc import Mapping
from math import prod
from types import MappingProxyType

from irdump.model import Operation, Value
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Product

# Attention is in neither list: its sequence lengths are values, which no dump holds.
_PLAIN = """Activation AllGather AllGatherV AllReduce AllToAll AllToAllV AsStrided Broadcast Concat
    Cumsum Elewise Event Fill Gather Gating IndexAdd KvCache LayerNorm Multinomial Nonzero Onehot
    Pad Recv Reduce ReduceScatter Repeat ReshapeAndCache RmsNorm Rope Send SetValue Slice Softmax
    Sort Split TopkToppSampling Transdata Transpose Unpad Where"""
_CONVERSIONS = {
    "ELEWISE_CAST": "cast",
    "ELEWISE_QUANT": "quantize",
    "ELEWISE_QUANT_PER_CHANNEL": "quantize",
    "ELEWISE_DYNAMIC_QUANT": "quantize",
    "ELEWISE_DEQUANT_PER_CHANNEL": "dequantize",
}
_DEFAULTS: dict[str, Value] = {
    "enAccum": False,
    "matmulType": 0,
    "mulsParam": {"varAttr": 0.0},
    "outDataType": "ACL_DT_UNDEFINED",
    "outTensorType": "ACL_DT_UNDEFINED",
    "quantMode": 0,
    "quantParam": {"asymmetric": False, "inputOffset": 0, "inputScale": 1.0},
    "quantType": 0,
    "splitSizes": [],
    "transposeA": False,
}


def _linear(call: Call) -> int:
    """Return the input's elements times the result's columns. The weight may be stored in tiles."""
    return prod(call.input_shape(0, 1)) * call.output_shape(0, 1)[-1]


class Atb(Dialect):
    products = MappingProxyType(
        {"LinearOperation": Product(_linear), "LinearSparseOperation": Product(_linear)}
    )
    conversions = MappingProxyType(_CONVERSIONS)
    rearrangements = frozenset(("TransdataOperation", "TransposeOperation"))
    _known = frozenset([*(f"{name}Operation" for name in _PLAIN.split()), *products])

    def operator(self, operation: Operation) -> str:
        kind = operation.attrs.get("elewiseType")
        return kind if isinstance(kind, str) and kind in _CONVERSIONS else operation.type

    def knows(self, operation: Operation) -> bool:
        return operation.type in self._known

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        return _DEFAULTS


DIALECT = Atb
