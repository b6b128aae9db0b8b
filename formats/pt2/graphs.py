"""One graph: its values and its nodes."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from irdump.decoding.json_fields import items, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.torch_arguments import HARMLESS, Use, overwritten
from irdump.formats.frameworks.torch_traces import origin_of_trace
from irdump.formats.pt2.arguments import Nested, decode, node_arguments, type_name
from irdump.formats.pt2.tensors import Types, variant
from irdump.model import UNKNOWN_TYPE, Graph, GraphBuilder, Operand, Operation, Value
from irdump.model.index import present
from irdump.model.scopes import Scope, module_path
from irdump.notation.literals import quote

_NUMBER_TABLES = {"sym_int_values": "i64", "sym_float_values": "f64", "sym_bool_values": "bool"}
_TABLES = ("tensor_values", *_NUMBER_TABLES, "custom_obj_values")
_KEY = re.compile(r"^(?:\([^()]*\)|[^,])*+,?")
# What tracing adds to a module's path for `self.layers[:n]`, or gives a node that has no module.
_NO_MODULE = re.compile(r"slice\([^()]*\)|\b_modules\b|^_empty_nn_module_stack\w*")


class GraphReader:
    """Reads one graph. `enqueue` takes each nested one with its place, and returns its name."""

    def __init__(
        self,
        types: Types,
        record: dict[str, Any],
        name: str,
        place: str,
        enqueue: Callable[[Nested, str], str],
    ) -> None:
        self.types = types
        self.place = place
        self.enqueue = enqueue
        self.graph = graph = Graph(name)
        self.builder = GraphBuilder[str | None](graph, spell=lambda name: name, omitted=[None])
        self.has_effects = False
        """Whether a node does more than compute its results, so that the order matters."""
        self._tables = {key: optional(record, key, dict, place) or {} for key in _TABLES}
        graph.inputs = self._ends(record, "inputs")
        for operand in graph.operands:
            operand.role = operand.role or "input"
        for at, node in enumerate(required(record, "nodes", list, place)):
            where = f"{place}.nodes[{at}]"
            graph.operations.append(self._operation(at, typed(node, dict, where), where))
        graph.outputs = self._ends(record, "outputs")

    def add(self, name: str | None = None) -> Operand:
        """Return a new operand, which no node can refer to by its name."""
        operand = self.builder.define(None)
        operand.name = name
        return operand

    def _value(self, name: str) -> Operand:
        """Return the operand of that name, which gets its type where it is first named."""
        if (operand := self.builder.find(name)) is None:
            operand = self.builder.define(name)
            for key, table in self._tables.items():
                if name in table:
                    place = f"{self.place}.{key}[{quote(name)}]"
                    self._describe(operand, key, typed(table[name], dict, place), place)
        return operand

    def _describe(self, operand: Operand, table: str, entry: dict[str, Any], place: str) -> None:
        if table == "tensor_values":
            self.types.describe_tensor(operand, entry, place)
        elif table in _NUMBER_TABLES:
            operand.dtype, operand.shape = _NUMBER_TABLES[table], ()
            kind, content = variant(entry, place)
            operand.notes["equals"] = (
                self.types.expression(typed(content, dict, place), place)
                if kind == "as_expr"
                else self._literal(decode(self.types, entry, place), place)
            )
        else:
            operand.dtype = f"object<{required(entry, 'class_fqn', str, place)}>"

    def _ends(self, record: dict[str, Any], key: str) -> list[int | None]:
        """Return the operands that `inputs` or `outputs` lists. A literal becomes a constant."""
        ids: list[int | None] = []
        for at, union in enumerate(items(record, key, dict, self.place)):
            ids += self._operand_ids(union, f"{self.place}.{key}[{at}]")
        return ids

    def _operand_ids(self, union: object, place: str) -> list[int | None]:
        value = decode(self.types, union, place)
        is_several = isinstance(value, list) and any(isinstance(member, Use) for member in value)
        ids: list[int | None] = []
        for member in value if is_several else [value]:
            if member is None or isinstance(member, Use):
                ids.append(member and self._value(member.key).id)
            else:
                constant = self.add()
                constant.role, constant.value = "constant", self._literal(member, place)
                ids.append(constant.id)
        return ids

    def _literal(self, value: Any, place: str) -> Value:
        if isinstance(value, list):
            return [self._literal(member, place) for member in value]
        if isinstance(value, dict):
            return {key: self._literal(entry, place) for key, entry in value.items()}
        if isinstance(value, Use | Nested):
            raise ReadError("expected a literal, a value or a list of values", place)
        literal: Value = value
        return literal

    def _operation(self, number: int, node: dict[str, Any], place: str) -> Operation:
        operator = type_name(optional(node, "target", str, place) or "") or UNKNOWN_TYPE
        arguments, graphs = node_arguments(self.types, node, operator, place)
        operation = Operation(number, operator, attrs=arguments.attrs, notes=_notes(node, place))
        operation.scope = _scope(str(operation.notes.get("module", "")))
        if trace := operation.notes.get("stack_trace"):
            operation.location, operation.stack = origin_of_trace(str(trace))
        operation.inputs = [
            None if name is None else self._value(name).id for name in arguments.inputs
        ]
        for at, union in enumerate(items(node, "outputs", dict, place)):
            if union != {"as_tensors": []}:
                operation.outputs += self._operand_ids(union, f"{place}.outputs[{at}]")
        if operation.outputs == [None]:
            operation.outputs = []
        for role, nested in graphs.items():
            operation.subgraphs[role] = self.enqueue(nested, f"{place}.{role}")
        # The message spells out the condition again, with names that change at every edit.
        if isinstance(operation.attrs.get("assert_msg"), str):
            operation.notes["assert_msg"] = operation.attrs.pop("assert_msg")
        results = [self.graph.operands[result] for result in present(operation.outputs)]
        name = optional(node, "name", str, place)
        if name and all(result.name != name for result in results):
            operation.notes["name"] = name
        if len({result.backend for result in results}) == 1:
            operation.backend = results[0].backend
            for result in results:
                result.backend = None
        keywords = {key: self.builder[name] for key, name in arguments.keyword_tensors.items()}
        targets = overwritten(operation, keywords)
        for result, target in zip(results, targets, strict=False):
            result.updates = target
        if (targets or not operation.outputs) and not operator.startswith(HARMLESS):
            self.has_effects = True
        return operation


def _notes(node: dict[str, Any], place: str) -> dict[str, Value]:
    metadata = optional(node, "metadata", dict, place) or {}
    # `from_node` is most of a decomposed file, and differs on every run.
    texts = {
        key: typed(text, str, f"{place}.metadata")
        for key, text in metadata.items()
        if key != "from_node"
    }
    # Entries are `key,path,class`, outermost first. A slice in a key or path has commas too.
    if stack := texts.pop("nn_module_stack", None):
        innermost = _KEY.sub("", stack.rpartition(";")[2])
        texts["module"], _, texts["module_class"] = innermost.rpartition(",")
    return dict(texts)


@lru_cache(maxsize=1 << 12)
def _scope(module: str) -> Scope:
    """Return `("model", "layers.0")` for `model.layers.slice(None, 6, None)._modules.0`."""
    return module_path(".".join(filter(None, _NO_MODULE.sub("", module).split("."))))
