"""Graphs and local functions."""

from collections.abc import Iterable
from itertools import chain, count
from typing import NamedTuple

from irdump.decoding.protobuf.columns import Table, split_off, tables
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text, texts
from irdump.formats.frameworks.onnx_values import decoded_name, qualified, role_of
from irdump.formats.onnx.attributes import Attribute, Attributes
from irdump.formats.onnx.declarations import Declarations
from irdump.formats.onnx.rules import DUPLICATE, note_shadows
from irdump.formats.onnx.schema import entries, notes_of, take_notes
from irdump.formats.onnx.tensors import Tensors
from irdump.formats.onnx.value_types import types_in
from irdump.model import (
    CALL,
    Graph,
    GraphBuilder,
    Operand,
    Operation,
    UniqueNames,
    Value,
    add_fault,
)
from irdump.notation.literals import quote
from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.operators.onnx.dtypes import named_dtype

_ROW_FIELDS = {"node": "Node", **dict.fromkeys(("input", "output", "value_info"), "ValueInfo")}
_SIGNATURE = ("domain", "op_type", "overload")
_CONTENTS = (
    "dtype",
    "shape",
    "layout",
    "size",
    "value",
    "contents",
    "digest",
    "external",
    "faults",
)

Scope = GraphBuilder[bytes]

Nodes = tuple[Table, list[list[int | None]]]
"""A batch of nodes, and the results of each."""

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


class Body(NamedTuple):
    """A graph or function whose values are defined, and whose operations are still to be made."""

    scope: Scope
    nodes: list[Nodes]
    outputs: list[bytes]
    declarations: list[Declarations]
    quantization: dict[bytes, dict[str, str]]


class Callee(NamedTuple):
    type: str
    is_standard: bool
    overload: str
    function: str | None = None


class Callees(dict[Signature, Callee]):
    def __missing__(self, signature: Signature) -> Callee:
        domain, name, overload = signature
        is_standard = not domain or text(domain).startswith(STANDARD_DOMAIN)
        self[signature] = callee = Callee(
            qualified(text(domain), text(name)), is_standard, text(overload)
        )
        return callee


class GraphReader:
    """Fills `graphs`, with each nested graph after the one that holds it."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self.types = types_in(messages)
        self.tensors = Tensors(messages)
        self.attributes = Attributes(messages, self.tensors, self.types)
        self.names = UniqueNames()
        self.callees = Callees()
        self.graphs: list[Graph] = []
        self._met: list[Nested] = []

    def declare_function(self, message: Message) -> str:
        """Name the function's graph, and make calls lead there."""
        signature = message.domain, message.name, message.overload
        type = qualified(text(message.domain), text(message.name))
        name = self.names.take(f"{type}:{text(message.overload)}" if message.overload else type)
        if signature in self.callees:
            self.messages.warn(
                "function", f"two functions are {quote(type)}; calls go to the first"
            )
        self.callees.setdefault(signature, Callee(type, False, text(message.overload), name))
        return name

    def open_graph(
        self,
        lazies: Iterable[bytes],
        default_name: str,
        parent: Scope | None = None,
        caller: Operation | None = None,
    ) -> Body:
        """Name a graph, which may be written in several parts, and define its values."""
        message, rows = split_off(self.messages, "Graph", lazies, _ROW_FIELDS)
        graph = Graph(self.names.take(text(message.name) or default_name))
        scope = self._builder(graph) if parent is None else parent.nested(graph, caller)
        inputs, outputs = _names(rows["input"]), _names(rows["output"])
        stored = chain(
            map(self.tensors.dense, message.initializer),
            map(self.tensors.sparse, message.sparse_initializer),
        )
        nodes = self._define(message, scope, inputs, stored, rows["node"])
        declared = rows["input"] + rows["output"] + rows["value_info"]
        quantization = {
            annotation.tensor_name: entries(annotation.quant_parameter_tensor_names)
            for annotation in message.quantization_annotation
        }
        return Body(scope, nodes, outputs, self._declarations(declared, scope), quantization)

    def read_graph(self, body: Body) -> None:
        """Finish an opened graph, and read all those inside it."""
        self._finish(body)
        self._read_nested()

    def read_function(self, message: Message, name: str) -> Graph:
        graph = Graph(name)
        scope = self._builder(graph)
        nodes = self._define(
            message, scope, message.input[:], [], tables(self.messages, "Node", message.node)
        )
        declared = tables(self.messages, "ValueInfo", message.value_info)
        declarations = self._declarations(declared, scope)
        self._finish(Body(scope, nodes, message.output[:], declarations, {}))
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
        return GraphBuilder(
            graph, spell=decoded_name, omitted=[b""], budget=self.messages.source.budget
        )

    def _read_nested(self) -> None:
        waiting: list[Nested] = []
        while self._met or waiting:
            waiting += reversed(self._met)
            self._met.clear()
            nested = waiting.pop()
            body = self.open_graph([nested.lazy], nested.role, nested.parent, nested.caller)
            nested.names[nested.role] = body.scope.graph.name
            note_shadows(body.scope)
            self._finish(body)

    def _define(
        self,
        message: Message,
        scope: Scope,
        inputs: list[bytes],
        stored: Iterable[tuple[bytes, Operand]],
        batches: Iterable[Table],
    ) -> list[Nodes]:
        """Define every value first, so that a node which is out of order finds its producer."""
        graph = scope.graph
        self.graphs.append(graph)
        graph.notes = notes_of(message)
        scope.declare(inputs)
        for operand in graph.operands:
            operand.role = "input"
        graph.inputs = [scope[name] for name in inputs]
        for name, tensor in stored:
            self._add_parameter(scope, name, tensor)
        return [(nodes, _define_results(nodes, scope)) for nodes in batches]

    def _finish(self, body: Body) -> None:
        scope = body.scope
        for nodes, results in body.nodes:
            scope.graph.operations += self._operations(nodes, results, scope)
        scope.graph.outputs = [scope[name] for name in body.outputs]
        for declarations in body.declarations:
            declarations.apply(scope)
        for name, parameters in body.quantization.items():
            if operand := scope.find(name):
                operand.quantization = {**parameters}

    def _add_parameter(self, scope: Scope, name: bytes, tensor: Operand) -> None:
        known = scope.find(name)
        if known and known.role == "input":
            _copy_contents(tensor, known, "parameter")
            return
        if known:
            message = f"two initializers are named {quote(text(name))}; nodes read the last"
            self.messages.warn("initializer", message)
            add_fault(tensor, DUPLICATE)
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

        for row, encoded in nodes.take("attribute").filled_rows():
            self._set_attributes(operations[row], encoded, callees[row].is_standard, scope)
        for row, notes in take_notes(nodes):
            operations[row].notes = notes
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

    def _declarations(self, batches: Iterable[Table], scope: Scope) -> list[Declarations]:
        return [Declarations(table, self.types, scope) for table in batches]


def _names(declarations: list[Table]) -> list[bytes]:
    return [name for table in declarations for name in table.peek("name").singles()]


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
