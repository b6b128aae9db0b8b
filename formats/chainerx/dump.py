"""Builds the graph of one dump, which runs depth first from the result to the leaves.

An array at indent n has its `Op<` line at n + 2, and its `body=` and `grad=` lines and the
operation's inputs at n + 4. Numbering each array as its entry ends puts producers first.
"""

from dataclasses import dataclass, field

from irdump.errors import ReadError
from irdump.formats.chainerx.lines import ARRAY, BODY, GRADIENT, NULL, OPERATION, Line
from irdump.model import Graph, Operand, Operation
from irdump.notation.excerpts import error_at

_DAMAGED = "the dump is damaged or cut short"


@dataclass(slots=True)
class Entry:
    """An array's line and what has been read under it so far."""

    array: Line
    body: Line | None = None
    gradient: Line | None = None
    creator: Line | None = None
    inputs: list[int | None] = field(default_factory=list)


class Dump:
    """Builds a graph line by line. Addresses tell its records apart, but only within one dump."""

    def __init__(self, text: str, name: str, indent: int) -> None:
        self.text = text
        self.indent = indent
        self.graph = Graph(name, "trainable")
        self.open: list[Entry] = []
        self.first_lines: dict[str, Line] = {}
        self.operand_ids: dict[str, int] = {}
        self.operations: dict[str, Operation] = {}
        self.gradients: list[tuple[int, Line]] = []

    def takes_input(self, indent: int) -> bool:
        """Return whether an array at that indent would be the input of an open operation."""
        depth, off_column = divmod(indent - self.indent, 4)
        return not off_column and 0 < depth <= len(self.open) and bool(self.open[depth - 1].creator)

    def add(self, line: Line) -> None:
        if line.kind == ARRAY and not self.open:
            self.open.append(Entry(line))
            return
        owner_indent = line.indent - (2 if line.kind == OPERATION else 4)
        while len(self.open) > 1 and self.open[-1].array.indent > owner_indent:
            self._close()
        entry = self.open[-1]
        if entry.array.indent != owner_indent:
            raise self._error(line, "the indent of this line fits no array above it")
        is_alive = entry.body is not None and entry.body.fields["address"] is not None
        if line.kind == ARRAY and entry.creator:
            self.open.append(Entry(line))
        elif line.kind == NULL and entry.creator:
            entry.inputs.append(None)
        elif line.kind == BODY and not entry.body:
            entry.body = line
        elif line.kind == GRADIENT and is_alive and not (entry.gradient or entry.creator):
            entry.gradient = line
        elif line.kind == OPERATION and entry.body and not entry.creator:
            entry.creator = line
        else:
            order = "`body=`, `grad=` unless the body is gone, `Op<` and its inputs"
            raise self._error(line, f"this line is out of place: under an array come {order}")

    def finish(self) -> Graph:
        """Return the graph, once all its lines have been added."""
        while self.open:
            self._close()
        operands = self.graph.operands
        # Gradients come last, so that the arrays have the same ids before and after `backward`.
        for owner, line in self.gradients:
            operands.append(
                Operand(len(operands), None, line.dtype, line.shape, "state", gradient_of=owner)
            )
        return self.graph

    def _close(self) -> None:
        entry = self.open.pop()
        operand_id = self._define(entry) if entry.body else self._refer(entry.array)
        (self.open[-1].inputs if self.open else self.graph.outputs).append(operand_id)

    def _refer(self, array: Line) -> int:
        """Return the id of an array that was printed in full further up."""
        address = array.fields["address"]
        if address not in self.operand_ids:
            raise self._error(array, f"this array has no `body=` line here or above; {_DAMAGED}")
        if array.fields[0] != self.first_lines[address].fields[0]:
            raise self._error(array, f"the array at {address} was printed differently above")
        return self.operand_ids[address]

    def _define(self, entry: Entry) -> int:
        """Add an array that is printed in full, with its operation, and return its id."""
        array, address = entry.array, entry.array.fields["address"]
        if address in self.operand_ids:
            raise self._error(array, f"the array at {address} is printed in full twice")
        operand = Operand(len(self.graph.operands), dtype=array.dtype, shape=array.shape)
        body = entry.body and entry.body.fields["address"]
        operand.notes = {"address": address, "rank": array.rank, "body": body or "gone"}
        if array.has_default_name:
            operand.notes["name"] = array.fields["name"]
        else:
            operand.name = array.fields["name"]
        self.graph.operands.append(operand)
        self.operand_ids[address], self.first_lines[address] = operand.id, array
        if entry.gradient:
            self.gradients.append((operand.id, entry.gradient))

        if entry.creator:
            if entry.creator.rank != array.rank:
                raise self._error(entry.creator, "this operation's rank differs from its result's")
            self._operation(entry.creator, entry.inputs).outputs.append(operand.id)
        elif array.rank:
            cause = f"this array has rank {array.rank} and no operation; {_DAMAGED}"
            raise self._error(array, cause)
        else:
            operand.role = "input"
            self.graph.inputs.append(operand.id)
        return operand.id

    def _operation(self, line: Line, inputs: list[int | None]) -> Operation:
        """Return the operation on that line. It is printed again under each of its outputs."""
        if not inputs:
            raise self._error(line, f"this operation has no input; {_DAMAGED}")
        name, address = line.fields["name"], line.fields["address"]
        operation = self.operations.get(address)
        if operation is None:
            operation = Operation(len(self.operations), name, inputs=inputs)
            operation.notes = {"address": address, "rank": line.rank}
            self.operations[address] = operation
            self.graph.operations.append(operation)
        if (operation.type, operation.inputs, operation.notes["rank"]) != (name, inputs, line.rank):
            cause = f"the operation at {address} was printed differently above; {_DAMAGED}"
            raise self._error(line, cause)
        return operation

    def _error(self, line: Line, cause: str) -> ReadError:
        return error_at(self.text, line.position, cause)
