"""A method's instructions, as operations.

The file gives a call's arguments neither names nor directions. Values that vary become inputs
and outputs, and a literal becomes the attribute `argN`, after its place in the call.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irdump.decoding.flatbuffer import File, Tables
from irdump.formats.executorch import schema
from irdump.formats.executorch.delegates import Delegate
from irdump.formats.executorch.values import Literal, Location, Slot, SlotList, location
from irdump.model import CALL, UNKNOWN_TYPE, Operand, Operation, Ref, Value

KERNEL_BACKEND = "kernel"
JUMP = "JumpFalseCall"

_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)
# Kernels that overwrite their first argument without reading it.
_COPY, _COPY_INDEX = "aten::copy_", "executorch_prim::et_copy_index"


class Instruction(NamedTuple):
    kind: int
    target: int
    """The operator or delegate that is called, or where a jump leads."""
    arguments: list[int]
    scratch: Tables | None = None
    """The buffers that a delegate asked the memory plan for."""


def read_instructions(chains: Tables) -> list[Instruction]:
    """Return the instructions of all chains. In the file, each counts its jumps from its start."""
    instructions: list[Instruction] = []
    for chain in chains.table_vectors(schema.CHAIN.instructions):
        start = len(instructions)
        for member in chain.unions(schema.INSTRUCTION.instr_args_type, _of_kind):
            instruction = member or Instruction(0, 0, [])
            if instruction.kind == _JUMP:
                instruction = instruction._replace(target=start + instruction.target)
            instructions.append(instruction)
    return instructions


def _of_kind(kind: int, tables: Tables) -> list[Instruction]:
    def numbers(*slots: int) -> Iterator[tuple[int, ...]]:
        return zip(*[tables.scalars(slot, "i") for slot in slots], strict=True)

    if kind in (_KERNEL, _DELEGATE):
        call = schema.CALL
        columns = [tables.expect(call).scalars(call.index, "i"), tables.vectors(call.args, "i")]
        if tables.has(call.scratch):
            columns.append(tables.table_vectors(call.scratch))
        return [Instruction(kind, *fields) for fields in zip(*columns, strict=True)]
    if kind == _MOVE:
        moves = numbers(schema.MOVE.move_from, schema.MOVE.move_to)
        return [Instruction(kind, 0, [source, target]) for source, target in moves]
    if kind == _JUMP:
        jumps = numbers(schema.JUMP.cond_value_index, schema.JUMP.destination_instruction)
        return [Instruction(kind, target, [condition]) for condition, target in jumps]
    if kind == _FREE:
        return [Instruction(kind, 0, [slot]) for [slot] in numbers(schema.FREE.value_index)]
    return [Instruction(kind, 0, [])] * len(tables)


class OperationBuilder:
    def __init__(
        self, file: File, slots: dict[int, Slot], kernels: list[str], delegates: list[Delegate]
    ) -> None:
        self.file = file
        self.slots = slots
        self.kernels = dict(enumerate(kernels))
        self.delegates = dict(enumerate(delegates))
        self.varying: set[int] = set()
        """The slots that are method inputs or are written. Others that hold no tensor are fixed."""
        self._steps: dict[int, list[int]] = {}
        self._last_written: dict[Location | None, int] = {}

    def build(self, instructions: list[Instruction], inputs: list[int]) -> list[Operation]:
        for step, instruction in enumerate(instructions):
            for slot in self._flattened(instruction.arguments):
                self._steps.setdefault(slot, []).append(step)
        self._note_writes(inputs)
        # A loop reads its counter before it writes it, so all writes must be known first.
        calls = []
        for step, instruction in enumerate(instructions):
            operation, arguments = self._operation(step, instruction)
            self._note_writes(operation.outputs)
            calls.append((operation, arguments))
        for operation, arguments in calls:
            for key, slot in arguments.items():
                self._add_argument(operation, key, slot)
        return [operation for operation, _ in calls]

    def _note_writes(self, slots: Sequence[int | None]) -> None:
        for slot in slots:
            if slot is not None:
                self.varying.add(slot)
                if isinstance(operand := self.slots.get(slot), Operand):
                    self._last_written[location(operand)] = slot

    def _operation(self, step: int, instruction: Instruction) -> tuple[Operation, dict[str, int]]:
        """Return the operation with its outputs, and the slot of each argument that it reads."""
        kind, target, slots, _ = instruction
        operation = Operation(step, UNKNOWN_TYPE, step=step)
        if kind == _KERNEL:
            return operation, self._set_kernel(operation, target, slots)
        if kind == _DELEGATE:
            return operation, self._set_delegate(operation, target, slots)
        if kind == _MOVE:
            operation.type, operation.outputs = "MoveCall", [slots[1]]
            return operation, {"value": slots[0]}
        if kind == _JUMP:
            operation.type, operation.attrs = JUMP, {"target": target}
            return operation, {"condition": slots[0]}
        if kind == _FREE:
            operation.type = "FreeCall"
            return operation, {"value": slots[0]}
        self.file.warn("instruction", f"instructions of kind {kind} are new to irdump")
        return operation, {}

    def _set_kernel(self, operation: Operation, index: int, slots: list[int]) -> dict[str, int]:
        if index not in self.kernels:
            self.file.warn("kernel", f"a call names the operator {index}, which does not exist")
        operation.type, operation.backend = self.kernels.get(index, UNKNOWN_TYPE), KERNEL_BACKEND
        self.file.spend(len(operation.type))
        name = operation.type.partition(".")[0]
        if name == _COPY_INDEX:
            operation.outputs = [*slots[:1]]
            return _numbered(slots, 1)
        # The last argument is the return value. Before it, an out variant lists its results too.
        arguments, results = slots[:-1], self._flattened(slots[-1:])
        if [self.slots.get(slot) for slot in results] != [Literal(None, None)]:
            operation.outputs = [*results]
        if not name.endswith("_") and all(map(self._is_tensor, results)):
            if self._flattened(arguments[-1:]) == results:
                del arguments[-1:]
            elif results and arguments[-len(results) :] == results:
                del arguments[-len(results) :]
        return _numbered(arguments, 1 if name == _COPY else 0)

    def _set_delegate(self, operation: Operation, index: int, slots: list[int]) -> dict[str, int]:
        operation.type = "DelegateCall"
        if index not in self.delegates:
            self.file.warn("delegate", f"a call names the delegate {index}, which does not exist")
        backend, attrs, graph = self.delegates.get(index, Delegate(None, {}, None))
        operation.backend, operation.attrs = backend, dict(attrs)
        self.file.spend(len(f"{backend}{attrs}{graph and graph.name}") // 4)
        if graph and len(graph.inputs) + len(graph.outputs) == len(slots):
            operation.subgraphs[CALL] = graph.name
            count = len(graph.inputs)
        else:
            if graph:
                operation.subgraphs["payload"] = graph.name
            count = self._input_count(operation.id, slots)
        operation.outputs = [*slots[count:]]
        return _numbered(slots[:count], 0)

    def _input_count(self, step: int, slots: list[int]) -> int:
        """Return how many arguments are inputs. The results are new, and in slots side by side."""
        count = max(len(slots) - 1, 0)
        while count > 1 and slots[count - 1] == slots[count] - 1:
            if self._has_value(slots[count - 1], step):
                break
            count -= 1
        return count

    def _has_value(self, slot: int, step: int) -> bool:
        operand = self.slots.get(slot)
        if not isinstance(operand, Operand) or operand.role or operand.name:
            return True
        if slot in self.varying or self._steps[slot][0] < step:
            return True
        # It is a view if it lies on a tensor that is still needed, or that nothing else reads.
        source = self._last_written.get(location(operand)) if operand.placements else None
        if source is None:
            return False
        uses = self._steps.get(source, [step])
        return uses[-1] >= step or uses[0] == uses[-1]

    def _add_argument(self, operation: Operation, key: str, slot: int) -> None:
        held = self.slots.get(slot)
        if isinstance(held, SlotList) and slot not in self.varying:
            members = self._flattened([slot])
            operation.attrs[key] = [self._argument(operation, member) for member in members]
        elif not isinstance(value := self._argument(operation, slot), Ref):
            operation.attrs[key] = value

    def _argument(self, operation: Operation, slot: int) -> Value:
        """Return a literal's value, or else add the slot as an input and return a `Ref` to it."""
        held = self.slots.get(slot)
        if slot == -1:
            return None
        if isinstance(held, Literal) and slot not in self.varying:
            if isinstance(held.value, str | list):
                self.file.spend(len(held.value))
            return held.value
        operation.inputs.append(slot)
        return Ref(len(operation.inputs) - 1)

    def _is_tensor(self, slot: int) -> bool:
        return isinstance(self.slots.get(slot), Operand)

    def _flattened(self, slots: list[int]) -> list[int]:
        members = []
        for slot in slots:
            if isinstance(held := self.slots.get(slot), SlotList):
                self.file.spend(4 * len(held.slots))
                members += held.slots
            else:
                members.append(slot)
        return members


def _numbered(slots: list[int], first: int) -> dict[str, int]:
    return {f"arg{at}": slot for at, slot in enumerate(slots) if at >= first}
