"""Turns the reads and writes of Inductor's buffers into a graph.

Each write to a buffer gives a new operand, which `updates` the one that lay there.
"""

import re
from dataclasses import dataclass, field

from irdump.formats.fx.tensors import UNTYPED, Type
from irdump.model import Graph, Operand, Operation

_KEEPS_DTYPE = re.compile(r"convolution|attention|mm\b")


@dataclass(slots=True)
class Buffer:
    name: str | None = None
    type: Type = UNTYPED
    contents: Operand | None = None
    """What it holds now."""
    previous: Operand | None = None
    """What lay in its bytes before it was given them."""
    base: "Buffer | None" = None
    """The buffer that it is a view of."""
    maker: Operation | None = None
    """The call that returned it, which may have returned several."""
    whole: Operand | None = None
    parts: list[int | None] = field(default_factory=list)
    """The views that were written since it was allocated, which make up `whole`."""


class Dataflow:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def operand(self, buffer: Buffer, role: str | None = None) -> Operand:
        """Add and return an operand with the buffer's name and type."""
        operand = buffer.type.operand(len(self.graph.operands), buffer.name)
        operand.role = role
        self.graph.operands.append(operand)
        return operand

    def operation(self, type: str, buffers: list[Buffer]) -> Operation:
        """Add and return an operation that reads the buffers."""
        inputs: list[int | None] = list(map(self.read, buffers))
        operation = Operation(len(self.graph.operations), type, inputs=inputs)
        self.graph.operations.append(operation)
        return operation

    def result(self, buffer: Buffer, maker: Operation, position: int) -> Operand:
        """Return the operand for that result of a call, which is added at its first use."""
        maker.outputs += [None] * (position + 1 - len(maker.outputs))
        if (earlier := maker.outputs[position]) is not None:
            return self.graph.operands[earlier]
        operand = self.operand(buffer)
        maker.outputs[position] = operand.id
        # The code states no dtype for what a library returns. A product has that of its input.
        is_product = _KEEPS_DTYPE.search(maker.type) and (not position or "backward" in maker.type)
        if is_product and maker.inputs and maker.inputs[0] is not None:
            operand.dtype = self.graph.operands[maker.inputs[0]].dtype
        return operand

    def read(self, buffer: Buffer, is_overwritten: bool = False) -> int:
        """Return the id of what the buffer holds."""
        if buffer.contents:
            return buffer.contents.id
        if buffer.base:
            base = self.graph.operands[self.read(buffer.base)]
            view = self.operand(buffer)
            view.view_of, view.dtype = base.id, view.dtype or base.dtype
            return view.id
        if buffer.whole:
            operation = self.operation("concatenation", [])
            operation.inputs, operation.outputs = buffer.parts, [buffer.whole.id]
            buffer.contents = buffer.whole
        elif buffer.maker:
            buffer.contents = self.result(buffer, buffer.maker, len(buffer.maker.outputs))
        elif buffer.previous and is_overwritten:
            return buffer.previous.id
        else:
            buffer.contents = self.operand(buffer, None if buffer.previous else "workspace")
            buffer.contents.view_of = buffer.previous.id if buffer.previous else None
        return buffer.contents.id

    def write(self, buffer: Buffer) -> int:
        """Return the id of a new operand, which the buffer holds from now on."""
        old, base = buffer.contents or buffer.previous, buffer.base
        if base and not base.contents and not base.whole:
            base.whole = self.operand(base)
        buffer.contents = operand = self.operand(buffer)
        if base and (whole := base.contents or base.whole):
            operand.view_of = whole.id
            base.parts += [] if base.contents else [operand.id]
        elif old:
            operand.updates = old.id
        return operand.id
