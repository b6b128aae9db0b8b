"""XLA's HLO. A custom call goes by its target."""

from collections.abc import Mapping
from types import MappingProxyType

from irdump.model import Operation, Value
from irdump.operators.calls import Call
from irdump.operators.dialect import Runs
from irdump.operators.hlo import opcodes
from irdump.operators.hlo.buffers import Buffers
from irdump.operators.hlo.loops import trip_count
from irdump.operators.hlo.products import PRODUCTS

_NO_PRODUCT = opcodes.ELEMENTWISE | opcodes.FORWARDING | opcodes.OTHERS | opcodes.PLAIN_TARGETS
_DEFAULTS: dict[str, Value] = {
    "api_version": "API_VERSION_ORIGINAL",
    "batch_group_count": 1,
    "custom_call_has_side_effect": False,
    "feature_group_count": 1,
    "frontend_attributes": [],
    "indices_are_sorted": False,
    "is_stable": False,
    "lhs_batch_dims": [],
    "operand_precision": ["default", "default"],
    "rhs_batch_dims": [],
    "unique_indices": False,
    "use_global_device_ids": False,
}
# The types of the operands and of the result say the same.
_IMPLIED = ("dynamic_slice_sizes", "operand_layout_constraints")


class Hlo(Buffers):
    products = PRODUCTS
    conversions = MappingProxyType(
        {
            "convert": "cast",
            "stochastic-convert": "cast",
            "__op$quantize": "quantize",
            "__op$dequantize": "dequantize",
        }
    )
    rearrangements = ("bitcast", "copy", "reshape", "reverse", "transpose")
    shape_queries = ("get-dimension-size",)

    def operator(self, operation: Operation) -> str:
        """Return the opcode or the target. A start does the work of its asynchronous operation."""
        opcode = operation.type.removesuffix("-start")
        target = operation.attrs.get("custom_call_target") if opcode == "custom-call" else None
        return target if isinstance(target, str) else opcode

    def knows(self, operation: Operation) -> bool:
        name = self.operator(operation)
        return (
            name in _NO_PRODUCT
            or name in PRODUCTS
            or name.startswith(opcodes.PLAIN_TARGET_PREFIXES)
            or operation.type.endswith(("-done", "-update"))
            or (name == "__cudnn$fusion" and bool(operation.subgraphs))
        )

    def runs(self, call: Call, role: str) -> Runs:
        """A reducer or a comparator counts once: it works on scalars, and holds no product."""
        if call.operation.type == "while":
            count = trip_count(call, self.graphs)
            return Runs(1, is_stated=False) if count is None else Runs(count + (role == "cond"))
        return Runs(1, is_stated=call.operation.type != "conditional")

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        implied = {key: operation.attrs[key] for key in _IMPLIED if key in operation.attrs}
        if operation.type == "broadcast":
            implied["dimensions"] = []
        return _DEFAULTS | implied


DIALECT = Hlo
