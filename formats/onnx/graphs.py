"""Graphs and local functions."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import NamedTuple

from irdump.decoding.protobuf.columns import Table, tables
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text, texts
from irdump.formats.onnx.attributes import Attribute, Attributes
from irdump.formats.onnx.origins import set_origin
from irdump.formats.onnx.rules import DUPLICATE, note_declaration, note_duplicates, note_shadows
from irdump.formats.onnx.schema import as_notes, entries, notes_of
from irdump.formats.onnx.tensors import Tensors
from irdump.formats.onnx.value_types import Types
from irdump.model import (
    CALL,
    UNKNOWN_TYPE,
    Graph,
    GraphBuilder,
    Operand,
    Operation,
    UniqueNames,
    Value,
)
from irdump.model.index import CONSTANT_ROLES
from irdump.notation.literals import quote
from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.operators.onnx.dtypes import named_dtype
from irdump.operators.onnx.scopes import Scopes

_ROLES = {"then_branch": "then", "else_branch": "else", CALL: f"{CALL}_attribute"}
_SIGNATURE = ("domain", "op_type", "overload")
_CONTENTS = ("dtype", "shape", "layout", "size", "value", "digest", "external")

Scope = GraphBuilder[bytes]

Signature = tuple[bytes, bytes, bytes]
"""A domain, a name and an overload, which together tell one local function from another."""


class Nested(NamedTuple):
    """A graph that has been met and is still to be read."""

    lazy: bytes
    parent: Scope
    caller: Operation | None
    role: str
    names: dict[str, str] | dict[str, Value]
    """Where its name goes, under that role."""


class Callee(NamedTuple):
    type: str
    is_standard: bool
    overload: str
    function: str | None = None


class Callees(dict[Signature, Callee]):
    def __missing__(self, signature: Signature) -> Callee:
        domain, name, overload = signature
        is_standard = not domain or text(domain).startswith(STANDARD_DOMAIN)
        self[signature] = callee = Callee(qualified(domain, name), is_standard, text(overload))
        return callee


def qualified(domain: bytes, name: bytes) -> str:
    """`Relu`, `com.microsoft.BiasGelu`."""
    prefix = "" if text(domain) in ("", STANDARD_DOMAIN) else f"{text(domain)}."
    return prefix + (text(name) or UNKNOWN_TYPE)


def role_of(attribute_name: str) -> str:
    return _ROLES.get(attribute_name, attribute_name)


class GraphReader:
    """Fills `graphs`, with each nested graph after the one that holds it."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self.types = Types(messages)
        self.tensors = Tensors(messages)
        self.attributes = Attributes(messages, self.tensors, self.types)
        self.names = UniqueNames()
        self.callees = Callees()
        self.scopes = Scopes()
        self.graphs: list[Graph] = []
        self._met: list[Nested] = []

    def declare_function(self, message: Message) -> str:
        """Name the function's graph, and make calls lead there."""
        signature = message.domain, message.name, message.overload
        type = qualified(message.domain, message.name)
        name = self.names.take(f"{type}:{text(message.overload)}" if message.overload else type)
        if signature in self.callees:
            self.messages.warn(
                "function", f"two functions are {quote(type)}; calls go to the first"
            )
        self.callees.setdefault(signature, Callee(type, False, text(message.overload), name))
        return name

    def read_graph(self, message: Message, name: str, parent: Scope | None = None) -> Scope:
        scope = self._graph(
            message, self._builder(Graph(name)) if parent is None else parent.nested(Graph(name))
        )
        self._read_nested()
        return scope

    def read_function(self, message: Message, name: str) -> Graph:
        graph = Graph(name)
        scope = self._builder(graph)
        self._body(message, scope, message.input[:], message.output[:], [])
        self._set_types(message.value_info, scope)
        if message.attribute:
            graph.attrs["attributes"] = list(map(text, message.attribute))
        defaults: dict[str, Value] = {}
        for lazy in message.attribute_proto:
            attribute = self.attributes[lazy]
            if attribute.field in ("g", "graphs"):
                self._meet(attribute, scope, None, defaults)
            else:
                defaults[attribute.name] = attribute.value
        if message.attribute_proto:
            graph.attrs["defaults"] = defaults
        self._read_nested()
        return graph

    def _builder(self, graph: Graph) -> Scope:
        return GraphBuilder(graph, spell=text, omitted=[b""], budget=self.messages.source.budget)

    def _read_nested(self) -> None:
        waiting: list[Nested] = []
        while self._met or waiting:
            waiting += reversed(self._met)
            self._met.clear()
            nested = waiting.pop()
            message = self.messages.decode("Graph", nested.lazy)
            graph = Graph(self.names.take(text(message.name) or nested.role))
            nested.names[nested.role] = graph.name
            self._graph(message, nested.parent.nested(graph, nested.caller))

    def _graph(self, message: Message, scope: Scope) -> Scope:
        inputs = self._names(message.input)
        outputs = self._names(message.output)
        stored = chain(
            map(self.tensors.dense, message.initializer),
            map(self.tensors.sparse, message.sparse_initializer),
        )
        self._body(message, scope, inputs, outputs, stored)
        note_duplicates(scope.graph.operations)
        for declarations in (message.input, message.output, message.value_info):
            self._set_types(declarations, scope)
        for annotation in message.quantization_annotation:
            if operand := scope.find(annotation.tensor_name):
                operand.quantization = {**entries(annotation.quant_parameter_tensor_names)}
        return scope

    def _body(
        self,
        message: Message,
        scope: Scope,
        inputs: list[bytes],
        outputs: list[bytes],
        stored: Iterable[tuple[bytes, Operand]],
    ) -> None:
        """What a graph and a function have in common."""
        graph = scope.graph
        self.graphs.append(graph)
        graph.notes = notes_of(message)
        scope.declare(inputs)
        for operand in graph.operands:
            operand.role = "input"
        graph.inputs = [scope[name] for name in inputs]
        for name, tensor in stored:
            self._add_parameter(scope, name, tensor)
        # Every result is defined first, so that a node which is out of order finds its producer.
        batches = [
            (nodes, _define_results(nodes, scope))
            for nodes in tables(self.messages, "Node", message.node)
        ]
        if scope.parent is not None:
            note_shadows(scope)
        for nodes, results in batches:
            graph.operations += self._operations(nodes, results, scope)
        graph.outputs = [scope[name] for name in outputs]

    def _add_parameter(self, scope: Scope, name: bytes, tensor: Operand) -> None:
        known = scope.find(name)
        if known and known.role == "input":
            _copy_contents(tensor, known, "parameter")
            return
        if known:
            message = f"two initializers are named {quote(text(name))}; nodes read the last"
            self.messages.warn("initializer", message)
            tensor.notes[DUPLICATE] = True
        scope.define(name, tensor).role = "parameter"

    def _operations(
        self, nodes: Table, outputs: list[list[int | None]], scope: Scope
    ) -> list[Operation]:
        column = nodes.take("input")
        inputs = column.rows(map(scope.__getitem__, column.items))
        signatures = zip(*[nodes.take(name).singles() for name in _SIGNATURE], strict=True)
        callees = list(map(self.callees.__getitem__, signatures))
        types = [callee.type for callee in callees]
        names = [name or None for name in texts(nodes.take("name").singles())]
        ids = count(len(scope.graph.operations))
        operations = list(map(Operation, ids, types, names, inputs, outputs))
        self.scopes.fill(operations, scope.graph.operands)

        for row, encoded in nodes.take("attribute").filled_rows():
            self._set_attributes(operations[row], encoded, callees[row].is_standard, scope)
        for row, notes in _take_notes(nodes):
            operations[row].notes = notes
            set_origin(operations[row], notes)
        for operation, callee in zip(operations, callees, strict=True):
            if callee.function is not None:
                operation.subgraphs[CALL] = callee.function
            elif callee.overload:
                operation.attrs["overload"] = callee.overload
        return operations

    def _set_attributes(
        self, operation: Operation, encoded: list[bytes], is_standard: bool, scope: Scope
    ) -> None:
        attrs = operation.attrs
        for lazy in encoded:
            name, value, field, _ = attribute = self.attributes[lazy]
            if name in attrs:
                message = f"a node has the attribute {quote(name)} twice; the last is kept"
                self.messages.warn("repeated attribute", message)
            if field in ("g", "graphs"):
                self._meet(attribute, scope, operation, operation.subgraphs)
            elif operation.type == "Constant" and self._set_constant(operation, attribute, scope):
                continue
            elif isinstance(value, list | dict):
                attrs[name] = value.copy()
            else:
                attrs[name] = named_dtype(name, value) if is_standard else value

    def _set_constant(self, operation: Operation, attribute: Attribute, scope: Scope) -> bool:
        """Move the value to the result, unless something else defines that too."""
        if len(operation.outputs) != 1 or operation.outputs[0] is None:
            return False
        result = scope.graph.operands[operation.outputs[0]]
        constant = None if result.role else self.attributes.constant(attribute)
        if constant:
            _copy_contents(constant, result, "constant")
        return constant is not None

    def _meet(
        self,
        attribute: Attribute,
        scope: Scope,
        caller: Operation | None,
        names: dict[str, str] | dict[str, Value],
    ) -> None:
        role = role_of(attribute.name)
        for index, lazy in enumerate(attribute.stored):
            numbered = role if attribute.field == "g" else f"{role}.{index}"
            self._met.append(Nested(lazy, scope, caller, numbered, names))

    def _set_types(self, declarations: Message, scope: Scope) -> None:
        """What is said first of a value stands. A type for a name that is gone is passed over."""
        operands = scope.graph.operands
        for table in tables(self.messages, "ValueInfo", declarations):
            ids = list(map(scope.get, table.take("name").singles()))
            types = map(self.types.__getitem__, table.take("type").singles())
            for operand_id, (dtype, shape) in zip(ids, types, strict=True):
                if operand_id is not None:
                    operand = operands[operand_id]
                    if operand.dtype is None:
                        operand.dtype = dtype
                    elif operand.role in CONSTANT_ROLES:
                        note_declaration(operand, dtype, shape)
                    if operand.shape is None:
                        operand.shape = shape
            for row, notes in _take_notes(table):
                if (operand_id := ids[row]) is not None:
                    operands[operand_id].notes = notes | operands[operand_id].notes

    def _names(self, declarations: Message) -> list[bytes]:
        batches = tables(self.messages, "ValueInfo", declarations)
        return [name for table in batches for name in table.take("name").singles()]


def _take_notes(table: Table) -> Iterator[tuple[int, dict[str, Value]]]:
    """Yield the number and the notes of each row that has any."""
    docs = dict(table.take("doc_string").filled_rows())
    metadata = dict(table.take("metadata_props").filled_rows())
    for row in sorted(docs.keys() | metadata.keys()):
        pairs = [table.messages.parse("Entry", entry) for entry in metadata.get(row, ())]
        yield row, as_notes(docs[row][-1] if row in docs else b"", pairs)


def _define_results(nodes: Table, scope: Scope) -> list[list[int | None]]:
    column = nodes.take("output")
    scope.declare(column.items)
    return column.rows(map(scope.__getitem__, column.items))


def _copy_contents(tensor: Operand, operand: Operand, role: str) -> None:
    operand.role = role
    for field in _CONTENTS:
        value = getattr(tensor, field)
        setattr(operand, field, value.copy() if isinstance(value, list | dict) else value)
    operand.notes |= tensor.notes
