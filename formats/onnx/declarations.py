"""The types that a graph declares for its inputs, outputs and other values."""

from irdump.decoding.protobuf.columns import Table
from irdump.formats.onnx.rules import note_declaration
from irdump.formats.onnx.schema import take_notes
from irdump.formats.onnx.value_types import Types
from irdump.model import GraphBuilder
from irdump.model.index import CONSTANT_ROLES


class Declarations:
    """A batch of ValueInfo messages, kept in little memory until the operations are made."""

    def __init__(self, table: Table, types: Types, scope: GraphBuilder[bytes]) -> None:
        names = table.take("name").singles()
        self.ids = list(map(scope.get, names))
        self.types = list(map(types.__getitem__, table.take("type").singles()))
        self.notes = list(take_notes(table))
        # A capture, or a name that nothing defines, gets its operand when it is first read.
        rows = enumerate(self.ids) if None in self.ids else ()
        self.undefined = {row: names[row] for row, declaration in rows if declaration is None}

    def apply(self, scope: GraphBuilder[bytes]) -> None:
        """What is said first of a value stands. A type for a name that is gone is passed over."""
        ids, operands = self.ids, scope.graph.operands
        for row, name in self.undefined.items():
            ids[row] = scope.get(name)
        for operand_id, (dtype, shape) in zip(ids, self.types, strict=True):
            if operand_id is not None:
                operand = operands[operand_id]
                if operand.dtype is None:
                    operand.dtype = dtype
                elif operand.role in CONSTANT_ROLES:
                    note_declaration(operand, dtype, shape)
                if operand.shape is None:
                    operand.shape = shape
        for row, notes in self.notes:
            if (operand_id := ids[row]) is not None:
                operands[operand_id].notes = notes | operands[operand_id].notes
