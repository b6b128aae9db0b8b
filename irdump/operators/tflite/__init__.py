"""The operators of TFLite, and of Circle, which adds a few."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from types import MappingProxyType

from irdump.model import CALL, UNKNOWN_TYPE, Graph, Module, Operation, Value
from irdump.model.dtypes import element_bits, is_float
from irdump.notation.literals import word
from irdump.operators.calls import Call
from irdump.operators.dialect import Runs, words
from irdump.operators.schemas import Fault, Lookup, Schema, SchemaDialect
from irdump.operators.tflite.kernels import kernels, operand_faults
from irdump.operators.tflite.products import PRODUCTS
from irdump.operators.tflite.quantization import quantization_faults

_CIRCLE_OPERATORS = words(
    "ATTENTION BCQ_FULLY_CONNECTED BCQ_GATHER GRU INSTANCE_NORM RMS_NORM ROPE RUN_MODEL"
)
# Builtin operators that may multiply in ways that the file does not show.
_OPAQUE = words("ATTENTION DELEGATE RUN_MODEL STABLEHLO_CUSTOM_CALL")
# Well-known custom operators that hold no product.
_PLAIN_CUSTOM = words(
    "Landmarks2TransformMatrix MaxPoolingWithArgmax2D MaxUnpooling2D Resampler"
    " RoIToTransformMatrix TFLite_Detection_PostProcess TransformLandmarks TransformTensorBilinear"
    " odml.update_external_kv_cache odml.update_kv_cache"
)
_MOST_NAMES_SHOWN = 5

_ONE = words(
    "depth_multiplier dilation_d_factor dilation_h_factor dilation_w_factor stride_d stride_h"
    " stride_w"
)
_ZERO = words("batch_dims begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask")
_OFF = words(
    "adj_x adj_y adjoint_lhs adjoint_rhs align_corners approximate asymmetric_quantize_inputs"
    " diagonal_recurrent_tensors exclusive half_pixel_centers keep_dims keep_num_dims offset"
    " reverse time_major"
)
NEUTRAL_OPTIONS: dict[str, Value] = {
    "fused_activation_function": "NONE",
    "weights_format": "DEFAULT",
    "composite_attributes_format": "FLEXBUFFERS",
    "kernel_type": "FULL",
    "beta": 1.0,
    "cell_clip": 0.0,
    "proj_clip": 0.0,
    **dict.fromkeys(_ONE, 1),
    **dict.fromkeys(_ZERO, 0),
    **dict.fromkeys(_OFF, False),
}
"""The value with which an option changes nothing. An option means the same on every operator."""
# Options that follow from the types, the scales or the number of the operands.
_IMPLIED = words(
    "idx_out_type in_data_type new_shape num num_splits out_data_type out_type output_type"
    " pot_scale_int16 values_count"
)


class TFLite(SchemaDialect):
    products = PRODUCTS
    conversions = MappingProxyType(
        {
            "CAST": "cast",
            "STABLEHLO_CONVERT": "cast",
            "QUANTIZE": "quantize",
            "DEQUANTIZE": "dequantize",
        }
    )
    # LiteRT lets these share their input's buffer. TFLite Micro copies.
    views = frozenset(("BITCAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE"))
    rearrangements = words(
        "BATCH_TO_SPACE_ND DENSIFY DEPTH_TO_SPACE EXPAND_DIMS RESHAPE SPACE_TO_DEPTH SQUEEZE"
        " STABLEHLO_RESHAPE STABLEHLO_TRANSPOSE TRANSPOSE"
    )
    shape_queries = frozenset(("RANK", "SHAPE"))

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._is_circle = module.format == "circle"
        self._builtins = {*kernels().by_operator, *(_CIRCLE_OPERATORS if self._is_circle else ())}
        self._known = known_operators()
        self._lookups: dict[tuple[str, int], Lookup] = {}

    def knows(self, operation: Operation) -> bool:
        return operation.type in self._known

    def precision(self, call: Call) -> str | None:
        return hybrid_precision(call, PRODUCTS[call.operation.type].factors)

    def runs(self, call: Call, role: str) -> Runs:
        return Runs(1, is_stated=role in (CALL, "init"))

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        return silent_options(operation) if operation.type in self._builtins else {}

    def operator_names(self) -> Collection[str]:
        return self._builtins

    def lookup(self, graph: Graph, operation: Operation) -> Lookup:
        key = (operation.type, 1 if operation.version is None else operation.version)
        if key not in self._lookups:
            self._lookups[key] = self._look_up(*key)
        return self._lookups[key]

    def faults(self, call: Call, schema: Schema) -> Iterator[Fault]:
        if not self._is_circle:
            yield from list(operand_faults(call)) or quantization_faults(call)

    def _look_up(self, operator: str, version: int) -> Lookup:
        runtime = f"LiteRT {kernels().release}"
        kernel = kernels().by_operator.get(operator)
        if operator == UNKNOWN_TYPE:
            return Lookup(None, Fault("unknown_operator", "error", "has no operator code"))
        if operator.startswith("BUILTIN_"):
            message = f"{word(operator)} is no operator of {runtime}, and may be of a later release"
            return Lookup(None, Fault("unknown_operator", "error", message))
        if operator not in self._builtins:
            return Lookup(None, self._unchecked)
        if kernel is None or self._is_circle:
            # Circle files run on other kernels, which share only the order of the operands.
            return Lookup(kernel and kernel.schema._replace(inputs=(), outputs=()))
        if not kernel.version:
            message = (
                f"{operator} is not checked: {runtime} has no kernel for it, only a delegate may"
            )
            return Lookup(None, Fault("unchecked_operator", "warning", message, is_told_once=True))
        if version > kernel.version:
            message = (
                f"is version {version} of {operator}, and {runtime} runs up to version"
                f" {kernel.version}; use a later runtime or an earlier converter"
            )
            return Lookup(None, Fault("operator_version", "error", message))
        return Lookup(kernel.schema)

    @cached_property
    def _unchecked(self) -> Fault:
        """The one finding for all the custom operators."""
        types = {operation.type for graph in self.module.graphs for operation in graph.operations}
        custom = sorted(
            name
            for name in types - self._builtins - {UNKNOWN_TYPE}
            if not name.startswith("BUILTIN_")
        )
        shown = ", ".join(map(word, custom[:_MOST_NAMES_SHOWN]))
        if len(custom) > _MOST_NAMES_SHOWN:
            shown += f" and {len(custom) - _MOST_NAMES_SHOWN} more"
        message = f"custom operators are not checked, and need kernels of their own: {shown}"
        return Fault("unchecked_operator", "warning", message, is_told_once=True)


def known_operators() -> frozenset[str]:
    """Return the operators that are either counted or sure to hold no product."""
    return _CIRCLE_OPERATORS.union(kernels().by_operator, PRODUCTS, _PLAIN_CUSTOM) - _OPAQUE


def hybrid_precision(call: Call, factors: tuple[int, ...]) -> str | None:
    """Return `i8` for float data and integer weights: such a kernel quantises the data itself."""
    data, *weights = (operand.dtype if operand else None for operand in map(call.input, factors))
    is_quantized = any(element_bits(dtype) and not is_float(dtype) for dtype in weights)
    return "i8" if is_float(data) and is_quantized else None


def silent_options(operation: Operation) -> Mapping[str, Value]:
    """Return the values with which the options of a builtin operator would say nothing."""
    return {
        name: value if name in _IMPLIED else NEUTRAL_OPTIONS[name]
        for name, value in operation.attrs.items()
        if name in _IMPLIED or name in NEUTRAL_OPTIONS
    }


DIALECT = TFLite
