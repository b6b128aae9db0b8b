"""XLA's HLO. A custom call goes by its target."""

from dataclasses import replace

from irdump.model import Module, Operation, Value
from irdump.operators.calls import Call
from irdump.operators.dialect import Rule, words
from irdump.operators.hlo import HINTS, opcodes
from irdump.operators.hlo.buffers import Buffers
from irdump.operators.hlo.libraries import LIBRARY_CALLS, result_port
from irdump.operators.hlo.loops import trip_count
from irdump.operators.hlo.meanings import hlo_meanings
from irdump.operators.loops import while_loop
from irdump.operators.meanings import (
    Contraction,
    Convolution,
    Invocation,
    Meaning,
    Other,
    Reshape,
    Shuffle,
)

_OTHER = Other()
_NO_PRODUCT = opcodes.ELEMENTWISE | opcodes.FORWARDING | opcodes.OTHERS | opcodes.PLAIN_TARGETS
_DEFAULTS: dict[str, Value] = {
    "api_version": "API_VERSION_ORIGINAL",
    "custom_call_has_side_effect": False,
    "frontend_attributes": [],
    "indices_are_sorted": False,
    "is_stable": False,
    "operand_precision": ["default", "default"],
    "unique_indices": False,
    "use_global_device_ids": False,
}


class Hlo(Buffers):
    description = "XLA's opcodes, and its calls to cuBLAS, cuDNN and oneDNN"
    is_exact = True
    stated_defaults = _DEFAULTS
    harmless = HINTS | words(
        "backend_config cross_program_prefetch_index frontend_attributes sharding type"
    )
    implied = ("dynamic_slice_sizes", "operand_layout_constraints")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        shared = {name.replace("_", "-"): rule for name, rule in hlo_meanings(self).items()}
        # Arrays have layouts here, so only a `bitcast` is a view.
        self.table = shared | LIBRARY_CALLS
        self.table |= {
            "dot": shared["dot-general"],
            "broadcast": shared["broadcast-in-dim"],
            "reshape": Reshape(is_view=False),
            "dynamic-reshape": Reshape(is_view=False),
            "bitcast": Shuffle(is_view=True),
            "bitcast-convert": Shuffle("bitcast"),
            "tuple": Other("tuple"),
            "get-tuple-element": lambda call: Other("element", (call.integer("index"),)),
            "while": lambda call: while_loop(call, trip_count(call, self.graphs)),
        }

    def operator(self, operation: Operation) -> str:
        """Return the opcode or the target. A start does the work of its asynchronous operation."""
        opcode = operation.type.removesuffix("-start")
        target = operation.attrs.get("custom_call_target") if opcode == "custom-call" else None
        return target if isinstance(target, str) else opcode

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        if isinstance(meaning, Contraction | Convolution) and meaning.result is None:
            return replace(meaning, result=result_port(call))
        return meaning

    def rule(self, operation: Operation) -> Rule | None:
        name = self.operator(operation)
        if rule := self.table.get(name):
            return rule
        is_plain = (
            name in _NO_PRODUCT
            or name.startswith(opcodes.PLAIN_TARGET_PREFIXES)
            or operation.type.endswith(("-done", "-update"))
        )
        if operation.subgraphs and name in ("async", "call", "fusion", "__cudnn$fusion"):
            return Invocation()
        return _OTHER if is_plain else None
