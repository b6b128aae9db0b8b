"""From operators to operations."""

from sys import intern

from irdump.formats.megengine.fields import (
    Fields,
    check_depth,
    comp_node,
    name_of,
    node_id,
    node_ids,
    string,
)
from irdump.formats.megengine.variables import Variables
from irdump.model import Operand, Operation, Ref, Value, byte_size

# The role of an operator's results, by its type. `trace.dump` stores weights as ImmutableTensor
# too, but MegEngine itself takes only shared tensors for parameters.
_ROLES = {
    "Host2DeviceCopy": "input",
    "InputCallback": "input",
    "VolatileSharedDeviceTensor": "input",
    "ImmutableTensor": "constant",
    "SharedDeviceTensor": "parameter",
    "SharedDeviceTensorWithFormat": "parameter",
    "MultipleDeviceTensorHolder": "parameter",
    "MultipleDeviceTensorWithFormatHolder": "parameter",
}
EXPORTED_INPUTS = {"ComputingGraphImpl::CallbackCaller": slice(None), "OutputCallback": slice(1)}
"""The inputs that each kind of callback hands to the program. Any others only put it in order."""
# Which output serves only to put callbacks in order.
_TOKEN_POSITIONS = {"InputCallback": 1, "OutputCallback": 0}


class Operators:
    """Reads the operators, once the vars have been read."""

    def __init__(self, variables: Variables) -> None:
        self.operations: dict[str, Operation] = {}
        self.read: set[int | None] = set()
        """The vars that some operator takes as an input."""
        self.inputs: list[Operand] = []
        self.has_callbacks = False
        self.parameters_at: dict[Value, list[Operand]] = {}
        """The parameters by the address that they start at."""
        self._operands = variables.operands
        self._inferred_from = variables.inferred_from

    def read_operator(self, key: str, record: Fields) -> None:
        inputs, outputs = record["input"], record["output"]
        kind, name = intern(string(record["type"])), name_of(record)
        operation = Operation(node_id(key), kind, name, node_ids(inputs), node_ids(outputs))
        self.operations[key] = operation
        self.read.update(operation.inputs)
        if extra := record.get("extra"):
            check_depth(extra)
            operation.notes = {**extra}

        self.has_callbacks |= kind in EXPORTED_INPUTS
        needs: list[str] = []
        role = _ROLES.get(kind)
        for position, var_id in enumerate(operation.outputs):
            if operand := self._operands.get(var_id):
                if inferred_from := self._inferred_from.get(var_id):
                    needs += inferred_from.split(",")
                # Only vars state a comp node.
                if operation.backend is None or operation.backend == operand.backend:
                    operation.backend, operand.backend = operand.backend, None
                if kind in _TOKEN_POSITIONS and _TOKEN_POSITIONS[kind] == position:
                    operand.dtype = "token"
                elif role:
                    operand.role = role
                    self._add_given(operand)
        if waits := record.get("waiting_spec"):
            operation.attrs["waits"] = _awaited_inputs(waits, inputs, needs)
        if needs and (others := set(needs).difference(inputs, outputs)):
            operation.dependencies = sorted(map(node_id, others))

    def _add_given(self, operand: Operand) -> None:
        """Keep track of an input or a weight, so that no later pass has to look for them."""
        if operand.role == "input":
            self.inputs.append(operand)
            return
        if operand.value is None:
            operand.size = byte_size(operand)
        address = operand.notes.get("address")
        if address and operand.role == "parameter" and operand.view_of is None:
            self.parameters_at.setdefault(address, []).append(operand)


def _awaited_inputs(waits: Fields, inputs: list[str], needs: list[str]) -> Value:
    """Return the inputs that each comp node waits for, and add all that it awaits to `needs`."""
    positions = {key: position for position, key in enumerate(inputs)}
    awaited = {}
    for node, wait in sorted(waits.items()):
        keys = wait["dev_ready"]
        needs += keys
        awaited[comp_node(node).physical] = [Ref(positions[at]) for at in keys if at in positions]
    return awaited
