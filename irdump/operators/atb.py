"""The operations of ATB. Only runner text has shapes, so most files give no counts."""

from irdump.model import Operation, Value
from irdump.operators.dialect import Dialect, Rule, rows
from irdump.operators.meanings import (
    Cast,
    Contraction,
    Dequantize,
    Other,
    Quantize,
    Shuffle,
    Transpose,
)

# Attention is not listed: its sequence lengths are values, which no dump holds.
_PLAIN = """Activation AllGather AllGatherV AllReduce AllToAll AllToAllV AsStrided Broadcast Concat
    Cumsum Elewise Event Fill Gather Gating IndexAdd KvCache LayerNorm Multinomial Nonzero Onehot
    Pad Recv Reduce ReduceScatter Repeat ReshapeAndCache RmsNorm Rope Send SetValue Slice Softmax
    Sort Split TopkToppSampling Unpad Where"""
_CONVERSIONS = rows(
    {
        "CAST": Cast(),
        "QUANT QUANT_PER_CHANNEL DYNAMIC_QUANT": Quantize(),
        "DEQUANT_PER_CHANNEL": Dequantize(),
    },
    "ELEWISE_",
)
_OPERATIONS: dict[str, Rule] = {
    _PLAIN: Other(),
    # The weight may be stored in tiles.
    "Linear LinearSparse": Contraction(contracted=(None, None)),
    "Transdata": Shuffle(),
    "Transpose": Transpose(),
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


class Atb(Dialect):
    description = "ATB's operations"
    table = {f"{name}Operation": rule for name, rule in rows(_OPERATIONS).items()} | _CONVERSIONS
    stated_defaults = _DEFAULTS

    def operator(self, operation: Operation) -> str:
        kind = operation.attrs.get("elewiseType")
        return kind if isinstance(kind, str) and kind in _CONVERSIONS else operation.type
