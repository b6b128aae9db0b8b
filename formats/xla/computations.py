"""One computation as a graph. Each instruction is an operation and the operand of the same id."""

from collections.abc import Iterator

from irdump.formats.xla.constants import set_literal
from irdump.formats.xla.metadata import Frames, phase
from irdump.formats.xla.syntax import Computation, Instruction
from irdump.formats.xla.values import attribute_value
from irdump.model import CALL, Graph, Operand, Operation
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# The role of the computation that an attribute names. `{}` is its position in a list.
_ROLES = {
    "body": "body",
    "branch_computations": "branch{}",
    "called_computations": "called{}",
    "calls": "calls",
    "condition": "cond",
    "false_computation": "else",
    "scatter": "scatter",
    "select": "select",
    "to_apply": "to_apply",
    "true_computation": "then",
}
_PLAIN_CALLS = (("fusion", "calls"), ("call", "to_apply"))
_NOTED = ("origin", "statistics")
# Their result is the buffer of their first operand.
_FORWARDING = ("bitcast", "get-tuple-element", "opt-barrier", "add-dependency", "domain")


class GraphBuilder:
    def __init__(self, source: Source, text: str, frames: Frames) -> None:
        self.source = source
        self.text = text
        self.frames = frames
        self.warn = source.warn_once

    def graph(self, name: str, computation: Computation) -> Graph:
        instructions = computation.instructions
        graph = Graph(name)
        for key, span in computation.attributes.items():
            graph.attrs[key] = attribute_value(key, self.text[span])
        graph.operands = [
            Operand(position, each.name, each.type.dtype, each.type.shape, layout=each.type.layout)
            for position, each in enumerate(instructions)
        ]
        # A name means its latest definition so far, or else the first one further down.
        ids = _Ids(graph)
        if len(ids) < len(instructions):
            self.warn("names", f"instructions of {quote(name)} share a name; each is kept")
        for position, instruction in enumerate(instructions):
            graph.operations.append(self._operation(position, instruction, ids))
            ids[instruction.name] = position
        for instruction, operation in zip(instructions, graph.operations, strict=True):
            self._describe_result(graph, instruction, operation)

        parameters = sorted(
            (each.number, position)
            for position, each in enumerate(instructions)
            if each.number is not None
        )
        if any(number != expected for expected, (number, _) in enumerate(parameters)):
            self.warn("numbers", f"the parameters of {quote(name)} are not numbered 0, 1, 2, ...")
        graph.inputs = [position for _, position in parameters]
        graph.outputs = [position for position, each in enumerate(instructions) if each.is_root]
        if instructions and not graph.outputs:
            graph.outputs = [len(instructions) - 1]
        return graph

    def _operation(self, position: int, instruction: Instruction, ids: "_Ids") -> Operation:
        opcode = instruction.opcode
        inputs: list[int | None] = [ids[name] for name in instruction.operands]
        operation = Operation(position, opcode, inputs=inputs, outputs=[position])
        for key, span in instruction.attributes.items():
            text = self.text[span].strip()
            if key == "metadata":
                operation.notes.update(self.frames.notes(text))
                operation.phase = phase(operation.notes.get("op_name"))
            elif key == "control-predecessors":
                operation.dependencies = [ids[name] for name in _names(text)]
            elif key in _ROLES:
                role = CALL if (opcode, key) in _PLAIN_CALLS else _ROLES[key]
                names = list(_names(text)) if "{}" in role else [text.removeprefix("%")]
                operation.subgraphs.update({role.format(n): name for n, name in enumerate(names)})
            else:
                kept = operation.notes if key in _NOTED else operation.attrs
                kept[key] = attribute_value(key, text)
        return operation

    def _describe_result(
        self, graph: Graph, instruction: Instruction, operation: Operation
    ) -> None:
        result = graph.operands[operation.id]
        if instruction.number is not None:
            result.role = "input"
        if instruction.literal:
            result.role = "constant"
            literal = self.text[instruction.literal].strip()
            if not set_literal(result, instruction.type, literal, self.source.digests):
                operation.attrs["literal"] = literal
        elif operation.type in _FORWARDING and operation.inputs:
            result.view_of = operation.inputs[0]
            if operation.type == "get-tuple-element":
                packed = tuple_element(graph, result.view_of, operation.attrs.get("index"))
                result.view_of = result.view_of if packed is None else packed
        elif result.shape is None:
            # `tuple` only points to its operands. Any other tuple owns its arrays.
            result.size = 0 if operation.type == "tuple" else instruction.type.size


def tuple_element(graph: Graph, operand_id: int | None, index: object) -> int | None:
    """The operand that a `tuple` instruction put at that index of its result."""
    if operand_id is None or operand_id >= len(graph.operations) or not isinstance(index, int):
        return None
    producer = graph.operations[operand_id]
    is_packed = producer.type == "tuple" and 0 <= index < len(producer.inputs)
    return producer.inputs[index] if is_packed else None


class _Ids(dict[str | None, int]):
    """Operand ids by name. A name that nothing defines gets an operand with no producer."""

    def __init__(self, graph: Graph) -> None:
        super().__init__({operand.name: operand.id for operand in reversed(graph.operands)})
        self.operands = graph.operands

    def __missing__(self, name: str) -> int:
        self[name] = len(self.operands)
        self.operands.append(Operand(self[name], name))
        return self[name]


def _names(text: str) -> Iterator[str]:
    """From `{%a, %b}`, where a long list has `/*index=5*/` before some names."""
    for part in text.strip("{}").split(","):
        if name := part.rpartition("*/")[2].strip().removeprefix("%"):
            yield name
