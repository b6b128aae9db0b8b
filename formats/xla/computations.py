"""One computation as a graph. Each instruction is an operation and the operand of the same id."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irdump.decoding.once import Once
from irdump.errors import ReadError
from irdump.formats.xla import printed
from irdump.formats.xla.constants import set_literal
from irdump.formats.xla.metadata import Frames, Origin
from irdump.formats.xla.program import Computation, Instruction, Pairs
from irdump.formats.xla.shapes import UNKNOWN, Type, parse_type
from irdump.formats.xla.values import attribute_value
from irdump.model import CALL, Graph, GraphBuilder, Operand, Operation, Value
from irdump.notation.excerpts import error_at
from irdump.notation.literals import quote
from irdump.operators.hlo.opcodes import FORWARDING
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
_PLAIN_CALLS = {"fusion": "calls", "call": "to_apply"}
_NOTED = ("origin", "statistics")


class Built(NamedTuple):
    graph: Graph
    types: list[Type]
    """The type of each instruction, with the elements that an operand does not keep."""
    callers: list[Operation]


class _Attributes(NamedTuple):
    """What the attributes of an instruction come to."""

    attrs: dict[str, Value]
    subgraphs: dict[str, str]
    predecessors: list[str]
    origin: Origin


class Computations:
    """Builds the graphs of one module."""

    def __init__(self, source: Source, frames: Frames) -> None:
        self.source = source
        self.types = Once(parse_type)
        self.origins = Once(frames.origin)
        self.values = Once[tuple[str, str], Value](lambda pair: attribute_value(*pair))
        self.attributes = Once(self._read_attributes)
        self.results: dict[str, Type] = {}

    def build(self, computation: Computation) -> Built:
        graph = Graph(computation.name)
        graph.attrs = {key: attribute_value(key, text) for key, text in computation.attributes}
        built = Built(graph, [], [])
        lines = computation.instructions
        if not lines:
            return built
        roots, names, shapes, opcodes, arguments, attributes = zip(
            *_with_elements(printed.instructions(lines) if isinstance(lines, str) else lines),
            strict=True,
        )
        built.types.extend(map(self.types.__getitem__, shapes))
        graph.operands = [
            Operand(position, name, type[0], type[1], None, type[2])
            for position, name, type in zip(range(len(names)), names, built.types, strict=True)
        ]
        self._add_operations(built, names, opcodes, arguments, attributes)
        if "" in shapes:
            self._infer_types(built)
        self._describe_results(built, arguments)
        outputs = [at for at, root in enumerate(roots) if root] or [len(names) - 1]
        graph.outputs += outputs
        self.results[computation.name] = built.types[outputs[0]]
        return built

    def _add_operations(
        self,
        built: Built,
        names: Sequence[str],
        opcodes: Sequence[str],
        arguments: Sequence[str],
        attributes: Sequence[str | Pairs],
    ) -> None:
        # A name means its latest definition so far, or else the first one further down.
        ids = GraphBuilder[str](built.graph)
        ids.update(zip(reversed(names), reversed(range(len(names))), strict=True))
        if len(ids) < len(names):
            message = f"instructions of {quote(built.graph.name)} share a name; each is kept"
            self.source.warn_once("names", message)
        find, add = ids.__getitem__, built.graph.operations.append
        read = map(self.attributes.__getitem__, attributes)
        lines = zip(range(len(names)), names, opcodes, arguments, read, strict=True)
        # Every instruction passes here, so calls are kept few and fields go by position.
        for position, name, opcode, text, (attrs, subgraphs, predecessors, origin) in lines:
            if opcode == "parameter" or opcode == "constant" or not text:
                inputs = []
            elif "[" in text or "/" in text:
                inputs = list(map(find, printed.operand_names(text)))
            elif "," not in text:
                inputs = [ids[text.removeprefix("%")]]
            else:
                inputs = list(map(find, text.replace("%", "").split(", ")))
            notes, phase, scope, location, stack = origin
            operation = Operation(
                position, opcode, None, inputs, [position], attrs.copy(), {}, [], None, None, phase,
                None, None, None, None, notes.copy(), scope, location, stack,
            )  # fmt: skip
            if subgraphs:
                plain = _PLAIN_CALLS.get(opcode)
                for role, callee in subgraphs.items():
                    operation.subgraphs[CALL if role == plain else role] = callee
                built.callers.append(operation)
            if predecessors:
                operation.dependencies = [ids[other] or 0 for other in predecessors]
            add(operation)
            ids[name] = position

    def _read_attributes(self, written: str | Pairs) -> _Attributes:
        pairs = printed.attributes(written) if isinstance(written, str) else written
        attrs: dict[str, Value] = {}
        notes: dict[str, Value] = {}
        subgraphs, predecessors, origin = {}, [], Origin({})
        seen = set()
        for key, text in pairs:
            if key in seen:
                raise self._given_twice(key, str(written))
            seen.add(key)
            if key == "metadata":
                origin = self.origins[text]
            elif key == "control-predecessors":
                predecessors = list(_names(text))
            elif role := _ROLES.get(key):
                names = _names(text) if "{}" in role else [text.removeprefix("%")]
                subgraphs.update({role.format(at): name for at, name in enumerate(names)})
            else:
                (notes if key in _NOTED else attrs)[key] = self.values[key, text]
        if notes:
            origin = origin._replace(notes=origin.notes | notes)
        return _Attributes(attrs, subgraphs, predecessors, origin)

    def _given_twice(self, key: str, line_end: str) -> ReadError:
        position = self.source.text.find(line_end) + line_end.rfind(f", {key}=")
        return error_at(self.source.text, position, f"the attribute {key} is given twice")

    def _infer_types(self, built: Built) -> None:
        from irdump.formats.xla.inference import infer

        graph, types, _ = built
        for operation, result in zip(graph.operations, graph.operands, strict=False):
            if types[operation.id] is not UNKNOWN:
                continue
            known = range(operation.id)
            inputs = [
                types[at] if at is not None and at in known else UNKNOWN for at in operation.inputs
            ]
            type = types[operation.id] = infer(operation, inputs, self.results)
            # An inferred type costs nothing in the size of the file.
            self.source.budget.spend(len(type.dtype or ""), times=20)
            result.dtype, result.shape, result.layout = type[:3]
            if type.dtype is None:
                message = f"{quote(str(result.name))} has no shape, and none could be worked out"
                self.source.warn_once("shapes", message)

    def _describe_results(self, built: Built, arguments: Sequence[str]) -> None:
        graph = built.graph
        numbered = []
        for operation, result, type in zip(
            graph.operations, graph.operands, built.types, strict=False
        ):
            opcode = operation.type
            if opcode == "parameter":
                result.role = "input"
                numbered.append((int(arguments[result.id]), result.id))
            if opcode == "constant":
                result.role = "constant"
                literal = arguments[result.id].strip()
                if not set_literal(result, type, literal, self.source):
                    operation.attrs["literal"] = literal
            elif opcode in FORWARDING and operation.inputs:
                result.view_of = operation.inputs[0]
                if opcode == "get-tuple-element":
                    packed = tuple_element(graph, result.view_of, operation.attrs.get("index"))
                    result.view_of = result.view_of if packed is None else packed
            elif result.shape is None:
                # `tuple` only points to its operands. Any other tuple owns its arrays.
                result.size = 0 if opcode == "tuple" else type.size
        numbered.sort()
        if [number for number, _ in numbered] != list(range(len(numbered))):
            message = f"the parameters of {quote(graph.name)} are not numbered 0, 1, 2, ..."
            self.source.warn_once("numbers", message)
        graph.inputs = [position for _, position in numbered]


def _with_elements(instructions: list[Instruction]) -> list[Instruction]:
    """Return the instructions with a `get-tuple-element` before the first use of each `pair#0`."""
    if "#" not in "".join([instruction[4] for instruction in instructions]):
        return instructions
    completed: list[Instruction] = []
    taken = set()
    for instruction in instructions:
        if "#" in instruction[4] and instruction[3] != "constant":
            for operand in printed.operand_names(instruction[4]):
                name, *indices = operand.split("#")
                for index in indices:
                    whole, name = name, f"{name}#{index}"
                    if name not in taken:
                        taken.add(name)
                        attributes = (("index", index),)
                        completed.append(("", name, "", "get-tuple-element", whole, attributes))
        completed.append(instruction)
    return completed


def tuple_element(graph: Graph, operand_id: int | None, index: object) -> int | None:
    """Return the operand that a `tuple` instruction put at that index of its result, or None."""
    if operand_id is None or operand_id >= len(graph.operations) or not isinstance(index, int):
        return None
    producer = graph.operations[operand_id]
    is_packed = producer.type == "tuple" and 0 <= index < len(producer.inputs)
    return producer.inputs[index] if is_packed else None


def _names(text: str) -> Iterator[str]:
    """Yield the names in `{%a, %b}`, where a long list has `/*index=5*/` before some."""
    for part in text.strip("{}").split(","):
        if name := part.rpartition("*/")[2].strip().removeprefix("%"):
            yield name
