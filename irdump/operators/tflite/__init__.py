"""The operators of TFLite, and of Circle, which adds a few."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from irdump.model import UNKNOWN_TYPE, Graph, Module, Operation, Value
from irdump.model.dtypes import element_bits, is_float
from irdump.notation.literals import word
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Rule, words
from irdump.operators.hlo import HINTS
from irdump.operators.meanings import Meaning, Other, Product
from irdump.operators.schemas import Fault, Lookup, Schema, SchemaDialect
from irdump.operators.tflite.kernels import kernels, operand_faults
from irdump.operators.tflite.meanings import MEANINGS, activated
from irdump.operators.tflite.quantization import quantization_faults

if TYPE_CHECKING:
    from irdump.operators.inference.sites import ShapeRule

_CIRCLE_OPERATORS = words(
    "ATTENTION BCQ_FULLY_CONNECTED BCQ_GATHER GRU INSTANCE_NORM RMS_NORM ROPE RUN_MODEL"
)
# Builtin operators that may multiply in ways that the file does not show.
_OPAQUE = words("ATTENTION DELEGATE RUN_MODEL STABLEHLO_CUSTOM_CALL")
_MOST_NAMES_SHOWN = 5

# The values with which the options that no meaning holds change nothing.
_NEUTRAL: dict[str, Value] = {
    "asymmetric_quantize_inputs": False,
    "cell_clip": 0.0,
    "composite_attributes_format": "FLEXBUFFERS",
    "depth_multiplier": 1,
    "diagonal_recurrent_tensors": False,
    "fused_activation_function": "NONE",
    "kernel_type": "FULL",
    "proj_clip": 0.0,
    "weights_format": "DEFAULT",
}
# Options that follow from the types, the scales or the number of the operands.
_IMPLIED = words(
    "idx_out_type in_data_type new_shape num num_splits out_data_type out_type output_type"
    " pot_scale_int16 values_count"
)


class Kernels(Dialect):
    """What the operators mean, for any runtime that has them."""

    stated_defaults = _NEUTRAL
    implied = _IMPLIED
    harmless = words("asymmetric_quantize_inputs depth_multiplier quantized_bias_type") | HINTS

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.table = dict.fromkeys(kernels().by_operator.keys() - _OPAQUE, Other()) | MEANINGS

    def rule(self, operation: Operation) -> Rule | None:
        rule = super().rule(operation)
        if rule and operation.type.startswith("STABLEHLO_"):
            return self._stablehlo.get(operation.type.removeprefix("STABLEHLO_").lower(), rule)
        return rule

    @cached_property
    def _stablehlo(self) -> dict[str, Rule]:
        from irdump.operators.hlo.meanings import hlo_meanings

        return hlo_meanings(self)

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        from irdump.operators.tflite.shape_rules import RULES

        return RULES

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        return activated(call, meaning) if meaning and call.operation.attrs else meaning

    def precision(self, call: Call, product: Product) -> str | None:
        """A kernel with float data and integer weights quantises the data itself."""
        data, *weights = [getattr(call.input(at), "dtype", None) for at in product.factors] or [
            None
        ]
        is_quantized = any(element_bits(dtype) and not is_float(dtype) for dtype in weights)
        return "i8" if is_float(data) and is_quantized else None


class TFLite(Kernels, SchemaDialect):
    description = "TFLite's builtin operators"
    is_exact = True
    _is_circle = False

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._builtins = {*kernels().by_operator, *(_CIRCLE_OPERATORS if self._is_circle else ())}
        self._lookups: dict[tuple[str, int], Lookup] = {}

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


class Circle(TFLite):
    description = "TFLite's operators, and those that Circle adds"
    _is_circle = True
