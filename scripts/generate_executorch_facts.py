"""Writes NAME.expected.json beside each given program, from executorch's own reader.

python scripts/generate_executorch_facts.py fixtures/executorch/scan.pte
"""

import json
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from executorch.devtools.bundled_program.serialize import (
    deserialize_from_flatbuffer_to_bundled_program,
)
from executorch.exir import schema
from executorch.exir._serialize._flatbuffer import _flatc_decompile
from executorch.exir._serialize._program import deserialize_pte_binary


def value_facts(plan: schema.ExecutionPlan, index: int) -> dict[str, Any]:
    value = plan.values[index].val
    facts = {"index": index, "kind": type(value).__name__}
    if isinstance(value, schema.Tensor):
        facts |= {"dtype": value.scalar_type.name, "shape": value.sizes}
    return facts


def spelled(plan: schema.ExecutionPlan, call: Any) -> str:
    if isinstance(call, schema.KernelCall):
        operator = plan.operators[call.op_index]
        return f"{operator.name}.{operator.overload}".removesuffix(".")
    if isinstance(call, schema.DelegateCall):
        return f"delegate:{plan.delegates[call.delegate_index].id}"
    return type(call).__name__


def tensors_of(plan: schema.ExecutionPlan, call: Any) -> list[int]:
    """Return the slots of the tensors that an instruction names, alone or in a list."""
    keys = ("move_from", "move_to", "cond_value_index", "value_index")
    slots = [*getattr(call, "args", []), *(vars(call)[key] for key in keys if key in vars(call))]
    for slot in list(slots):
        if isinstance(held := plan.values[slot].val, schema.TensorList | schema.OptionalTensorList):
            slots += [member for member in held.items if member >= 0]
    return sorted({slot for slot in slots if isinstance(plan.values[slot].val, schema.Tensor)})


def xnnpack_facts(payload: bytes) -> dict[str, Any]:
    header = XNNHeader.from_bytes(payload[: XNNHeader.EXPECTED_LENGTH])
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "graph.bin")
        binary.write_bytes(payload[header.flatbuffer_offset :][: header.flatbuffer_size])
        definition = files("executorch.backends.xnnpack.serialization") / "schema.fbs"
        _flatc_decompile(folder, str(definition), str(binary))
        graph = json.loads(binary.with_suffix(".json").read_text().replace("inf", "Infinity"))
    return {
        "order": [node["xnode_union_type"] for node in graph["xnodes"]],
        "values": len(graph["xvalues"]),
        "input_ids": graph["input_ids"],
        "output_ids": graph["output_ids"],
    }


def method_facts(program: schema.Program, plan: schema.ExecutionPlan) -> dict[str, Any]:
    calls = [instruction.instr_args for chain in plan.chains for instruction in chain.instructions]
    values = dict(enumerate(value.val for value in plan.values))
    tensors = {slot: held for slot, held in values.items() if isinstance(held, schema.Tensor)}
    payloads = [program.backend_delegate_data[used.processed.index] for used in plan.delegates]
    return {
        "order": [spelled(plan, call) for call in calls],
        "tensors_named": [tensors_of(plan, call) for call in calls],
        "tensors": [value_facts(plan, slot) for slot in tensors],
        "inputs": [value_facts(plan, slot) for slot in plan.inputs],
        "outputs": [value_facts(plan, slot) for slot in plan.outputs],
        "non_const_buffer_sizes": plan.non_const_buffer_sizes,
        "planned_tensors": {
            slot: f"{place.memory_id}:{place.memory_offset}"
            for slot, tensor in tensors.items()
            if (place := tensor.allocation_info)
        },
        "delegates": [xnnpack_facts(payload.data) for payload in payloads],
    }


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        data = path.read_bytes()
        if path.suffix == ".bpte":
            data = deserialize_from_flatbuffer_to_bundled_program(data).program
        program = deserialize_pte_binary(data).program
        methods = {plan.name: method_facts(program, plan) for plan in program.execution_plan}
        path.with_suffix(".expected.json").write_text(json.dumps({"methods": methods}) + "\n")
