"""What the inputs and outputs of a program's main graph stand for."""

from collections.abc import Callable
from typing import Any

from irdump.decoding.json_fields import items, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.pt2.graphs import GraphReader
from irdump.formats.pt2.tensors import variant
from irdump.model import Graph, Operand, byte_size

Fill = Callable[[Operand, str], None]
"""Gives an operand the contents of the stored tensor of that name, where they can be had."""

# The role, and the key that holds the module path.
_STORED = {
    "parameter": ("parameter", "parameter_name"),
    "buffer": ("state", "buffer_name"),
    "tensor_constant": ("constant", "tensor_constant_name"),
    "custom_obj": ("state", "custom_obj_name"),
}
# The operand's field, and the key that names the other operand.
_LINKS = {
    "buffer_mutation": ("updates", "buffer_name"),
    "parameter_mutation": ("updates", "parameter_name"),
    "user_input_mutation": ("updates", "user_input_name"),
    "gradient_to_parameter": ("gradient_of", "parameter_name"),
    "gradient_to_user_input": ("gradient_of", "user_input_name"),
}
_SEEDS = ("aten.full_like.default", "aten.ones_like.default")


class Signature:
    def __init__(self, reader: GraphReader, record: dict[str, Any], place: str) -> None:
        self.reader = reader
        self.graph = reader.graph
        self.record = record
        self.place = place
        self.by_path: dict[str, Operand] = {}
        self.stored: set[int] = set()

    def apply(self, fill: Fill | None) -> None:
        graph = self.graph
        for _, operand, kind, spec, place in self._specs("input_specs", graph.inputs):
            self._input(operand, kind, spec, place, fill)
        # Torch passes stored tensors as arguments too. No caller of the model does.
        graph.inputs = [given for given in graph.inputs if given not in self.stored]
        forward, loss = set(), None
        for at, operand, kind, spec, place in self._specs("output_specs", graph.outputs):
            # Torch names an output after the node that happens to compute it.
            operand.role = operand.role or "temporary"
            if kind in _LINKS:
                graph.outputs[at] = self._link(operand, kind, spec, place).id
            elif kind == "loss_output":
                graph.attrs["loss_output"], loss = at, operand.id
            elif kind == "token":
                operand.dtype, operand.shape = "token", None
            elif kind != "user_output":
                self.reader.types.unknown("kind of output", kind, "it is shown as a plain one")
            if kind.startswith("gradient_to_"):
                graph.kind = "trainable"
            else:
                forward.add(operand.id)
        if graph.kind == "trainable":
            _set_phases(graph, forward, loss)

    def _specs(
        self, key: str, ids: list[int | None]
    ) -> list[tuple[int, Operand, str, dict[str, Any], str]]:
        unions = items(self.record, key, dict, self.place)
        if len(unions) != len(ids):
            cause = f"lists {len(unions)} where the graph has {len(ids)}"
            raise ReadError(cause, f"{self.place}.{key}")
        specs = []
        for at, (union, operand_id) in enumerate(zip(unions, ids, strict=True)):
            place = f"{self.place}.{key}[{at}]"
            kind, spec = variant(union, place)
            if operand_id is not None:
                operand = self.graph.operands[operand_id]
                specs.append((at, operand, kind, typed(spec, dict, place), place))
        return specs

    def _input(
        self, operand: Operand, kind: str, spec: dict[str, Any], place: str, fill: Fill | None
    ) -> None:
        if kind in _STORED:
            operand.role, key = _STORED[kind]
            operand.notes["placeholder"] = operand.name
            operand.name = path = required(spec, key, str, place)
            self.by_path[path] = operand
            self.stored.add(operand.id)
            if optional(spec, "persistent", bool, place) is False:
                operand.notes["persistent"] = False
            if fill and kind != "custom_obj":
                fill(operand, path)
            size = byte_size(operand)
            if operand.value is None and size is not None and size.bit_length() < 64:
                operand.size = size
        elif kind == "constant_input":
            operand.name = required(spec, "name", str, place)
        elif kind == "token":
            operand.dtype, operand.shape = "token", None
        elif kind != "user_input":
            self.reader.types.unknown("kind of input", kind, "it is shown as a plain one")

    def _link(self, operand: Operand, kind: str, spec: dict[str, Any], place: str) -> Operand:
        field, key = _LINKS[kind]
        name = required(spec, key, str, place)
        find = self.reader.builder.find if key == "user_input_name" else self.by_path.get
        target = find(name) or self.reader.add(name)
        # One value may be written to two buffers, and an operand can say so of one only.
        if operand.role != "temporary" or getattr(operand, field) not in (None, target.id):
            view = self.reader.add(operand.name)
            view.dtype, view.shape = operand.dtype, operand.shape
            view.role, view.view_of = "temporary", operand.id
            operand = view
        setattr(operand, field, target.id)
        return operand


def _set_phases(graph: Graph, forward_outputs: set[int], loss: int | None) -> None:
    """Give each node its phase, which the file does not state.

    The backward pass is traced last. It opens with the seed, a gradient of ones for the loss. What
    lies between the last forward output and the seed only saves values for later.
    """
    operations = graph.operations
    ends = (node.id for node in operations if not forward_outputs.isdisjoint(node.outputs))
    after_outputs = max(ends, default=-1) + 1
    seeds = (node for node in operations[after_outputs:] if node.type in _SEEDS)
    start = next((seed.id for seed in seeds if seed.inputs == [loss]), after_outputs)
    for operation in operations:
        operation.phase = "forward" if operation.id < start else "backward"
