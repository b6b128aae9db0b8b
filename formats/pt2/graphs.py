"""One graph: its values and its nodes."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from irdump.decoding.json_fields import items, optional, required, typed
from irdump.decoding.torch_traces import origin_of_trace
from irdump.errors import ReadError
from irdump.formats.pt2.arguments import Arguments, Nested, Use, decode, type_name
from irdump.formats.pt2.tensors import Types, variant
from irdump.model import UNKNOWN_TYPE, Graph, Operand, Operation, Ref, Value
from irdump.model.scopes import Scope, module_path
from irdump.notation.literals import quote

_NUMBER_TABLES = {"sym_int_values": "i64", "sym_float_values": "f64", "sym_bool_values": "bool"}
_TABLES = ("tensor_values", *_NUMBER_TABLES, "custom_obj_values")
_AUGMENTED = ("__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__")
# These give nothing or work in place, and yet change no value that another node could see.
_HARMLESS = ("aten._assert", "aten.sym_constrain_range", "aten.detach_.", "aten.requires_grad_.")
# What tracing adds to a module's path for `self.layers[:n]`, or gives a node that has no module.
_NO_MODULE = re.compile(r"slice\([^()]*\)|\b_modules\b|^_empty_nn_module_stack\w*")


class GraphReader:
    """`enqueue` is given each nested graph with its place, and answers with its final name."""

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
        self.by_name: dict[str, Operand] = {}
        self._tables = {key: optional(record, key, dict, place) or {} for key in _TABLES}
        graph.inputs = self._ends(record, "inputs")
        for operand in self.by_name.values():
            operand.role = "input"
        for at, node in enumerate(required(record, "nodes", list, place)):
            where = f"{place}.nodes[{at}]"
            graph.operations.append(self._operation(at, typed(node, dict, where), where))
        graph.outputs = self._ends(record, "outputs")

    def add(self, name: str | None = None) -> Operand:
        """A new operand. Its id is its position."""
        self.graph.operands.append(Operand(len(self.graph.operands), name))
        return self.graph.operands[-1]

    def _value(self, name: str) -> Operand:
        if name not in self.by_name:
            operand = self.by_name[name] = self.add(name)
            for key, table in self._tables.items():
                if name in table:
                    place = f"{self.place}.{key}[{quote(name)}]"
                    self._describe(operand, key, typed(table[name], dict, place), place)
        return self.by_name[name]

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
        """The operands that `inputs` or `outputs` lists. A literal there becomes a constant."""
        ids: list[int | None] = []
        for at, union in enumerate(items(record, key, dict, self.place)):
            ids += self._operand_ids(union, f"{self.place}.{key}[{at}]")
        return ids

    def _operand_ids(self, union: object, place: str) -> list[int | None]:
        value = decode(self.types, union, place)
        is_several = isinstance(value, list) and any(isinstance(each, Use) for each in value)
        ids: list[int | None] = []
        for each in value if is_several else [value]:
            if each is None or isinstance(each, Use):
                ids.append(each and self._value(each.name).id)
            else:
                constant = self.add()
                constant.role, constant.value = "constant", self._literal(each, place)
                ids.append(constant.id)
        return ids

    def _literal(self, value: Any, place: str) -> Value:
        if isinstance(value, list):
            return [self._literal(each, place) for each in value]
        if isinstance(value, dict):
            return {key: self._literal(each, place) for key, each in value.items()}
        if isinstance(value, Use | Nested):
            raise ReadError("expected a literal, a value or a list of values", place)
        literal: Value = value
        return literal

    def _operation(self, number: int, node: dict[str, Any], place: str) -> Operation:
        operator = type_name(optional(node, "target", str, place) or "") or UNKNOWN_TYPE
        arguments = Arguments(self.types, node, operator, place)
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
        for role, nested in arguments.graphs.items():
            operation.subgraphs[role] = self.enqueue(nested, f"{place}.{role}")
        # The message spells out the condition again, with names that change at every edit.
        if isinstance(operation.attrs.get("assert_msg"), str):
            operation.notes["assert_msg"] = operation.attrs.pop("assert_msg")
        results = [self.graph.operands[each] for each in operation.outputs if each is not None]
        name = optional(node, "name", str, place)
        if name and all(result.name != name for result in results):
            operation.notes["name"] = name
        if len({result.backend for result in results}) == 1:
            operation.backend = results[0].backend
            for result in results:
                result.backend = None
        for result, overwritten in zip(results, _overwritten(operation), strict=False):
            result.updates = overwritten
        return operation


def _overwritten(operation: Operation) -> list[int | None]:
    """The inputs that it writes its results into. PyTorch says so in an operator's name."""
    out = operation.attrs.get("out")
    if isinstance(out, Ref):
        return [operation.inputs[int(out.target)]]
    name = operation.type.partition(".")[2].partition(".")[0]
    is_in_place = name in _AUGMENTED or (name.endswith("_") and not name.endswith("__"))
    return operation.inputs if is_in_place and not operation.type.startswith("_operator.") else []


def has_effect(operation: Operation) -> bool:
    """Whether it does more than compute its results, so that its place in the order matters."""
    if operation.type.startswith(_HARMLESS):
        return False
    return not operation.outputs or bool(_overwritten(operation))


def _notes(node: dict[str, Any], place: str) -> dict[str, Value]:
    metadata = optional(node, "metadata", dict, place) or {}
    # `from_node` is most of a decomposed file, and differs on every run.
    texts = {
        key: typed(text, str, f"{place}.metadata")
        for key, text in metadata.items()
        if key != "from_node"
    }
    # Entries are `key,path,class`, outermost first.
    if stack := texts.pop("nn_module_stack", None):
        innermost = stack.rpartition(";")[2].partition(",")[2]
        texts["module"], _, texts["module_class"] = innermost.rpartition(",")
    return dict(texts)


@lru_cache(maxsize=1 << 12)
def _scope(module: str) -> Scope:
    """Return `("model", "layers.0")` for `model.layers.slice(None, 6, None)._modules.0`."""
    return module_path(".".join(filter(None, _NO_MODULE.sub("", module).split("."))))
