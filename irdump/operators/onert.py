"""The operators of onert, which are TFLite's and Circle's under other names."""

from collections.abc import Mapping
from functools import cache

from irdump.model import Operation, Value
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect
from irdump.operators.tflite import TFLite, hybrid_precision, known_operators, silent_options

# onert's name for an operator is the file's, but for case and underscores, and but for these.
RENAMED = {
    "AVERAGE_POOL_2D": "AvgPool2D",
    "CONCATENATION": "Concat",
    "MAXIMUM": "Max",
    "MEAN": "ReduceMean",
    "MINIMUM": "Min",
    "REVERSE_V2": "Reverse",
    "RUN_MODEL": "Bulk",
    "SUM": "ReduceSUM",
    "AddV2": "Add",
    "All": "ReduceAll",
    "BatchMatMulV2": "BatchMatMul",
    "FusedBatchNormV3": "FusedBatchNorm",
    "TFLite_Detection_PostProcess": "DetectionPostProcess",
}
# These share their name with another operator, so the file's becomes an attribute.
MERGED = {
    "ARG_MAX": "ArgMinMax",
    "ARG_MIN": "ArgMinMax",
    "EQUAL": "Comparison",
    "GREATER": "Comparison",
    "GREATER_EQUAL": "Comparison",
    "LESS": "Comparison",
    "LESS_EQUAL": "Comparison",
    "NOT_EQUAL": "Comparison",
    "PADV2": "Pad",
    "RELU6": "ReLU",
    "RELU_N1_TO_1": "ReLU",
    "SELECT_V2": "Select",
}

# Custom operators that onert has kernels for, and what it adds to a graph itself.
_OWN = (
    "CategoricalCrossentropyLoss Erf FusedBatchNorm MatrixBandPart MeanSquaredErrorLoss Permute"
    " StatelessRandomUniform"
)


def folded(name: str) -> str:
    """Return `conv2d` for both TFLite's `CONV_2D` and onert's `Conv2D`."""
    return name.replace("_", "").lower()


@cache
def _operators() -> dict[str, str]:
    """Return TFLite's name for each operator that is known, by onert's folded one."""
    names = {name: name for name in (*known_operators(), *_OWN.split(), *RENAMED)}
    names |= {ours: theirs for theirs, ours in (RENAMED | MERGED).items()}
    names |= {"BatchMatMul": "BATCH_MATMUL", "BatchMatMulV2": "BATCH_MATMUL"}
    return {folded(ours): theirs for ours, theirs in names.items() if theirs != "RUN_MODEL"}


class Onert(Dialect):
    """It lists no views, since the log's own plan says which results lie on their input."""

    products = TFLite.products
    conversions = TFLite.conversions
    rearrangements = TFLite.rearrangements | {"Permute"}
    shape_queries = TFLite.shape_queries

    def operator(self, operation: Operation) -> str:
        return _operators().get(folded(operation.type), "")

    def knows(self, operation: Operation) -> bool:
        return bool(self.operator(operation))

    def precision(self, call: Call) -> str | None:
        return hybrid_precision(call, self.products[self.operator(call.operation)].factors)

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        return silent_options(operation)


DIALECT = Onert
