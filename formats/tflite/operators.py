"""The operators of a subgraph, as operations."""

from collections.abc import Callable
from itertools import chain, repeat
from typing import Any

from irdump.decoding.flatbuffer import File, Tables
from irdump.decoding.flexbuffer import decode
from irdump.formats.tflite.buffers import stored_ranges
from irdump.formats.tflite.schema import Schema
from irdump.formats.tflite.slots import OPERATOR, OPERATOR_CODE
from irdump.model import CALL, UNKNOWN_TYPE, Operation

# The options that hold a subgraph's index, or a list of them, and the role that it plays.
_SUBGRAPH_ROLES = {
    "subgraph": CALL,
    "decomposition_subgraph_index": CALL,
    "then_subgraph_index": "then",
    "else_subgraph_index": "else",
    "cond_subgraph_index": "cond",
    "body_subgraph_index": "body",
    "init_subgraph_index": "init",
    "comparator_subgraph_index": "comparator",
    "update_computation_subgraph_index": "update",
    "branch_subgraph_indices": "branch",
    "called_computations": "computation",
}


class OperatorReader:
    """Reads the operators of one subgraph after another, with the model's table of codes."""

    def __init__(
        self, file: File, schema: Schema, codes: Tables, graph_name: Callable[[int], str]
    ) -> None:
        self.file = file
        self.schema = schema
        self.graph_name = graph_name
        fields = (
            codes.expect(OPERATOR_CODE).scalars(OPERATOR_CODE.deprecated_builtin_code, "b"),
            codes.scalars(OPERATOR_CODE.builtin_code, "i"),
            codes.strings(OPERATOR_CODE.custom_code),
        )
        self.types = dict(enumerate(map(self._type, *fields)))
        versions = enumerate(codes.scalars(OPERATOR_CODE.version, "i", 1))
        self.versions = {index: version for index, version in versions if version != 1}

    def read(self, operators: Tables) -> list[Operation]:
        """Return an operation for each operator, with its index for an id and a step."""
        codes = operators.expect(OPERATOR).scalars(OPERATOR.opcode_index, "I")
        if (last := max(codes, default=-1)) >= len(self.types):
            self.file.warn("code", f"an operator names the code {last}, which does not exist")
        types = list(map(self.types.get, codes, repeat(UNKNOWN_TYPE)))
        self.file.spend(sum(map(len, types)))
        inputs = tensor_lists(operators, OPERATOR.inputs)
        outputs = tensor_lists(operators, OPERATOR.outputs)
        operations = list(map(Operation, range(len(codes)), types, repeat(None), inputs, outputs))
        for operation in operations:
            operation.step = operation.id
        self._add_options(operations, operators, OPERATOR.builtin_options_type, "BuiltinOptions")
        self._add_options(operations, operators, OPERATOR.builtin_options2_type, "BuiltinOptions2")
        if self.versions:
            for operation, code in zip(operations, codes, strict=True):
                if code in self.versions:
                    operation.version = self.versions[code]
        self._add_rare_fields(operations, operators)
        return operations

    def _type(self, old_code: int, code: int, custom_code: str | None) -> str:
        """Return a builtin's name, or a custom operator's code."""
        # A file may fill in either field. The old one stops at 127, and Circle's go below 0.
        number = old_code if old_code < 0 or not code else code
        name = self.schema.name("BuiltinOperator", number) or f"BUILTIN_{number}"
        return custom_code or name if name == "CUSTOM" else name

    def _add_options(
        self, operations: list[Operation], operators: Tables, slot: int, union: str
    ) -> None:
        for tag, indices, tables in operators.members(slot):
            records = self.schema.records(union, tag, tables)
            for key in [key for key in records[0] if key in _SUBGRAPH_ROLES]:
                for index, record in zip(indices, records, strict=True):
                    operations[index].subgraphs |= self._subgraphs(key, record.pop(key))
            for index, record in zip(indices, records, strict=True):
                operation = operations[index]
                operation.attrs = operation.attrs | record if operation.attrs else record

    def _subgraphs(self, key: str, value: Any) -> dict[str, str]:
        role = _SUBGRAPH_ROLES[key]
        if isinstance(value, list):
            return {f"{role}{at}": self.graph_name(index) for at, index in enumerate(value)}
        return {role: self.graph_name(value)}

    def _custom_options(self, start: int, size: int) -> dict[str, Any]:
        value = decode(self.file, start, size)
        if isinstance(value, dict):
            return value
        return {"custom_options": self.file.blob(start, size) if value is None else value}

    def _add_rare_fields(self, operations: list[Operation], operators: Tables) -> None:
        inline, offset = OPERATOR.custom_options, OPERATOR.large_custom_options_offset
        if operators.has(inline) or operators.has(offset):
            ranges = stored_ranges(operators, inline, offset, OPERATOR.large_custom_options_size)
            for operation, (start, size) in zip(operations, ranges, strict=True):
                if size:
                    operation.attrs |= self._custom_options(start, size)
        for key, slot, code in (
            ("mutating_variable_inputs", OPERATOR.mutating_variable_inputs, "?"),
            ("intermediates", OPERATOR.intermediates, "i"),
        ):
            if operators.has(slot):
                for operation, items in zip(operations, operators.vectors(slot, code), strict=True):
                    if items:
                        operation.notes[key] = items


def tensor_lists(tables: Tables, slot: int) -> list[list[int | None]]:
    """Return each table's tensor indices, with None for -1, a tensor that is left out."""
    lists = tables.vectors(slot, "i")
    if -1 not in chain.from_iterable(lists):
        return lists
    return [[None if index == -1 else index for index in indices] for indices in lists]
