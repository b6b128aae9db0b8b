"""Builds a graph from FX's nodes, laid out as that of a `.pt2` file is."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from irdump.formats.frameworks.torch_arguments import HARMLESS, Arguments, Use, overwritten
from irdump.formats.frameworks.torch_traces import Origin
from irdump.formats.fx import literals
from irdump.formats.fx.excerpts import Malformed
from irdump.formats.fx.signatures import Bound, bind, bind_method, named
from irdump.formats.fx.tensors import NUMBER, UNTYPED, annotated
from irdump.limits import RECORD_BYTES
from irdump.model import CALL, Graph, Operand, Operation
from irdump.model.index import present
from irdump.model.scopes import module_path
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# Python's operators on tensors, where ATen has another name.
_RENAMED = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder", "pos": "positive"}
_RENAMED |= {"and_": "__and__", "or_": "__or__", "xor": "__xor__", "invert": "bitwise_not"}
_RENAMED |= {"lshift": "__lshift__", "rshift": "__rshift__"}
_IN_PLACE = {
    f"i{name}": f"{_RENAMED.get(name, name)}_"
    for name in "add sub mul truediv floordiv mod pow".split()
} | {f"i{name}": f"__i{name}__" for name in "and or xor lshift rshift".split()}
_MIRRORED = {"add": "add", "mul": "mul", "sub": "rsub", "eq": "eq", "ne": "ne"}
_MIRRORED |= {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_PROPERTIES = {"T": "numpy_T", "H": "matrix_H", "shape": "size", "data": "detach", "ndim": "dim"}
_SIZES = ("aten.size", "aten.stride", "aten.dim", "aten.numel", "aten.sym_")


@dataclass(slots=True, frozen=True)
class Nested:
    """A graph that an argument names."""

    name: str


class Nodes:
    """Takes the nodes of one graph in order.

    A `getitem` of several results is no operation: it names one of them. So a node that may have
    several gets each result only when a later node asks for it.
    """

    def __init__(self, name: str, source: Source, nested: dict[str, str], marker: str = "") -> None:
        self.graph, self.source, self.nested = Graph(name), source, nested
        self.marker = marker
        """What stands before the name of a value in an argument."""
        self.is_typed = False
        """Whether each tensor has an annotation, so that a node without one is no tensor."""
        self.origin: Origin = (None, ())
        self.values: dict[str, Use | Nested] = {}
        self._several: dict[str, Operation] = {}
        """The nodes that may have several results, by name."""
        self._keyword_tensors: dict[int, dict[str, Any]] = {}

    def arguments(self, text: str) -> tuple[list[Any], dict[str, Any]]:
        return literals.arguments(text, self.values, self._undefined)

    def _undefined(self, word: str) -> Use | str:
        """Return the value for a name that has none yet, or the word itself if it is no name."""
        name = word.removeprefix(self.marker)
        if not word.startswith(self.marker) or not name.isidentifier():
            return word
        if operation := self._several.get(name):
            use = self._define(name, "", operation.type.startswith(_SIZES))
            operation.outputs.append(use.key)
            return use
        self.source.warn_once("undefined", f"uses {quote(name)}, which no node defines")
        return self._define(name)

    def _define(self, name: str, annotation: str = "", is_number: bool = False) -> Use:
        """Add an operand. `is_number` counts only where there is no annotation."""
        type = annotated(annotation) if annotation else NUMBER if is_number else UNTYPED
        operands = self.graph.operands
        use = self.values[self.marker + name] = Use(len(operands), type.is_number)
        operands.append(type.operand(use.key, name))
        return use

    def placeholder(self, name: str, annotation: str) -> None:
        use = self._define(name, annotation)
        self.graph.operands[use.key].role = "input"
        self.graph.inputs.append(use.key)

    def alias(self, name: str, original: str) -> None:
        """Take the line that gives a placeholder the name of its node: `l_x_ = L_x_`."""
        value = self.values.get(original) or self._undefined(original)
        if isinstance(value, Use) and (operand := self.graph.operands[value.key]).role == "input":
            operand.printed_name = name
        if not isinstance(value, str):
            self.values[name] = value

    def attribute(self, name: str, annotation: str, path: str) -> None:
        """Take a `get_attr`, which names a subgraph or a tensor of the module."""
        if path in self.nested:
            self.values[self.marker + name] = Nested(self.nested[path])
            return
        use = self._define(name, annotation)
        operand = self.graph.operands[use.key]
        operand.role = "constant" if path.startswith("_tensor_constant") else "parameter"
        if path != name:
            operand.name, operand.printed_name = path, name

    def element(self, name: str, annotation: str, whole: str, index: int) -> bool:
        """Name one of a node's several results. Return False if `whole` is no such node."""
        if not (operation := self._several.get(whole)):
            return False
        outputs = operation.outputs
        self.source.budget.spend(max(0, index - len(outputs)) * RECORD_BYTES)
        outputs += [None] * (index + 1 - len(outputs))
        if (earlier := outputs[index]) is not None:
            self.values[self.marker + name] = Use(earlier, annotation.startswith("Sym("))
        else:
            outputs[index] = self._define(name, annotation, operation.type.startswith(_SIZES)).key
        return True

    def knows(self, name: str) -> bool:
        return name in self.values or name in self._several

    def call(
        self, name: str, annotation: str, target: str, given: list[Any], keywords: dict[str, Any]
    ) -> None:
        if target.startswith(("operator.", "_operator.")):
            self.operator(name, annotation, target.partition(".")[2], given)
        elif target.endswith("getattr") and len(given) == 2 and type(given[1]) is str:
            self.method(name, annotation, _PROPERTIES.get(given[1], given[1]), given[:1], {})
        else:
            self._add(name, annotation, bind(target, given, keywords))

    def method(
        self, name: str, annotation: str, method: str, given: list[Any], keywords: dict[str, Any]
    ) -> None:
        self._add(name, annotation, bind_method(method, given, keywords))

    def module(
        self, name: str, annotation: str, path: str, given: list[Any], keywords: dict[str, Any]
    ) -> None:
        """Take a `call_module`. What the module does is printed only if it is a graph too."""
        bound = named("call_module", given, keywords)
        if path in self.nested:
            operation = self._add(name, annotation, bound._replace(results=2))
            operation.subgraphs[CALL] = self.nested[path]
        else:
            operation = self._add(name, annotation, bound)
            operation.attrs["target"], operation.scope = path, module_path(path)

    def operator(self, name: str, annotation: str, function: str, given: list[Any]) -> None:
        """Take one of Python's operators, by its name in the module `operator`."""
        are_numbers = [use.is_number for use in literals.uses(given)]
        if function in ("getitem", "setitem") or all(are_numbers):
            bound = named(f"_operator.{function}", given, {})
            self._add(name, annotation, bound._replace(results=int(function != "setitem")))
            return
        if (
            function in _MIRRORED
            and given[1:]
            and (type(given[0]) is not Use or given[0].is_number)
        ):
            function, given = _MIRRORED[function], given[::-1]
        method = _IN_PLACE.get(function) or _RENAMED.get(function, function)
        self.method(name, annotation, method, given, {})

    def _add(self, name: str, annotation: str, bound: Bound) -> Operation:
        operator, results, positional, keywords = bound
        operation = Operation(len(self.graph.operations), operator)
        if self.nested or operator.startswith("higher_order."):
            self._take_subgraphs(operation, positional, keywords)
        arguments = Arguments(positional, keywords)
        operation.inputs, operation.attrs = arguments.inputs, arguments.attrs
        operation.location, operation.stack = self.origin
        if arguments.keyword_tensors:
            self._keyword_tensors[operation.id] = arguments.keyword_tensors
        self.graph.operations.append(operation)
        if annotation and results != 0:
            operation.outputs.append(self._define(name, annotation).key)
        elif not self.is_typed and results in (1, None):
            is_number = operator.startswith(_SIZES) or (
                operator.startswith("_operator.")
                and all(use.is_number for use in literals.uses(positional))
            )
            operation.outputs.append(self._define(name, "", is_number).key)
        else:
            self.values.pop(self.marker + name, None)
            self._several[name] = operation
            # The message spells out the condition again, with names that change at every edit.
            if isinstance(operation.attrs.get("assert_msg"), str):
                operation.notes["assert_msg"] = operation.attrs.pop("assert_msg")
        return operation

    def _take_subgraphs(self, operation: Operation, *groups: dict[str, Any]) -> None:
        for group in groups:
            for role, value in list(group.items()):
                if isinstance(value, Nested):
                    operation.subgraphs[role] = group.pop(role).name
                else:
                    group[role] = _without_graphs(value)
        if not operation.subgraphs and any(role in groups[0] for role in ("body", "then", CALL)):
            cause = (
                f"does not hold the graphs that {operation.type} runs, so they count for nothing"
            )
            self.source.warn_once("subgraphs", f"{cause}; print_readable() prints those too")

    def output(self, returned: Any) -> None:
        """Take what the graph returns. A literal becomes a constant."""
        if type(returned) in (list, dict):
            for part in returned.values() if type(returned) is dict else returned:
                self.output(part)
        elif returned is None or type(returned) is Use:
            self.graph.outputs.append(returned and returned.key)
        elif isinstance(returned, Nested):
            raise Malformed("returns a graph")
        else:
            constant = Operand(len(self.graph.operands), role="constant")
            constant.value = _without_graphs(returned)
            self.graph.operands.append(constant)
            self.graph.outputs.append(constant.id)

    def finish(self) -> bool:
        """Mark what is overwritten, and where each node runs. Return whether the order matters."""
        operands, has_effects = self.graph.operands, False
        has_devices = any(operand.backend for operand in operands)
        for operation in self.graph.operations:
            keywords = self._keyword_tensors.get(operation.id)
            if keywords or _may_overwrite(operation.type) or not operation.outputs:
                targets = overwritten(operation, keywords or {})
                for result, target in zip(present(operation.outputs), targets, strict=False):
                    operands[result].updates = target
                is_seen = bool(targets or not operation.outputs)
                has_effects |= is_seen and not operation.type.startswith(HARMLESS + _SIZES)
            if has_devices:
                results = [operands[result] for result in present(operation.outputs)]
                if len({result.backend for result in results}) == 1:
                    operation.backend = results[0].backend
                    for operand in results:
                        operand.backend = None
        return has_effects


@lru_cache(maxsize=1 << 12)
def _may_overwrite(operator: str) -> bool:
    return bool(overwritten(Operation(0, operator, inputs=[0]), {}))


def _without_graphs(value: Any) -> Any:
    """Return the argument with the name of each graph that lies deeper in it."""
    if type(value) is list:
        return list(map(_without_graphs, value))
    if type(value) is dict:
        return {key: _without_graphs(entry) for key, entry in value.items()}
    return value.name if isinstance(value, Nested) else value
