"""The operators of onert, which are TFLite's and Circle's under other names."""

from dataclasses import replace
from typing import TYPE_CHECKING

from irdump.model import Module, Operation
from irdump.operators.calls import Call
from irdump.operators.dialect import rows
from irdump.operators.meanings import Meaning, Other, Shuffle, matrix_product
from irdump.operators.tflite import Kernels

if TYPE_CHECKING:
    from irdump.operators.inference.sites import Results, Site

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
_OWN = rows(
    {
        "CategoricalCrossentropyLoss Erf FusedBatchNorm MatrixBandPart MeanSquaredErrorLoss"
        " StatelessRandomUniform": Other(),
        # A log does not say which of the operators that share such a name it is.
        "ArgMinMax Comparison ReLU": Other(),
        "Permute": Shuffle("copy"),
        "BATCH_MATMUL": matrix_product,
    }
)


def folded(name: str) -> str:
    """Return `conv2d` for both TFLite's `CONV_2D` and onert's `Conv2D`."""
    return name.replace("_", "").lower()


class Onert(Kernels):
    description = "TFLite's operators under onert's names"

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.table = {**self.table, **_OWN}
        self._names = {folded(RENAMED.get(name, name)): name for name in self.table}
        self._names |= {
            folded(name): self._names.get(folded(RENAMED[name]), "") for name in RENAMED
        }

    def operator(self, operation: Operation) -> str:
        """Return TFLite's name for the operator."""
        return self._names.get(folded(operation.type), "")

    def result_types(self, site: "Site") -> "Results":
        """A copy of an image into or out of the model may change its layout. No log says so."""
        operation, graph = site.call.operation, site.call.graph
        if operation.type == "Permute" and len(site.shape()) == 4:
            ends = {*graph.inputs, *graph.outputs} if graph.name not in self.callers else set()
            if ends.intersection(operation.inputs + operation.outputs):
                return []
        return super().result_types(site)

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        # The log's own plan says which results lie on their input.
        return replace(meaning, is_view=False) if meaning and meaning.is_view else meaning
