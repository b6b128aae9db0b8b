"""A dialect says what each of its operators means. Most of what analyses ask follows from that."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

from irdump.model import CALL, Graph, Module, Operand, Operation, Ref, Value, exact
from irdump.operators.calls import Call, Unknown
from irdump.operators.meanings import (
    Dequantize,
    Elementwise,
    Invocation,
    Meaning,
    Product,
    Runs,
    Uncounted,
)
from irdump.operators.sharing import Share, Sharing
from irdump.operators.size_text import size_of
from irdump.plugin.registry import Registry

if TYPE_CHECKING:
    from irdump.operators.codings import Codings
    from irdump.operators.inference.sites import Results, ShapeRule, Site

Rule = Meaning | Callable[[Call], Meaning | None]
"""An operator's meaning, or a function that reads it off an operation's attributes and inputs.

An attribute that is read through `call.integer` and its like counts as at its default where the
record is the same without it. Only for a product may the function raise `Unknown`.
"""

_INVOCATION = Invocation()


class Dialect(Sharing):
    """The facts about one module's operators. This base class knows none."""

    description = ""
    """Shown by `irdump formats`."""
    table: Mapping[str, Rule] = MappingProxyType({})
    """The rule for each operator."""
    stated_defaults: Mapping[str, Value] = MappingProxyType({})
    """The defaults of attributes that no meaning holds."""
    implied: Container[str] = ()
    """The attributes that repeat what the operands and their types say."""
    harmless: Container[str] = ()
    """The attributes that change no number, wherever a rule does not look at them."""
    optional_attrs: Container[str] = ()
    """The attributes of a module that only some of its formats state."""
    is_exact = False
    """Whether its records say all that the numbers rest on, unless they are marked as partial."""
    allows_unused = False
    """Whether a sound graph may have inputs and results that nothing reads."""
    restates_shapes = False
    """Whether a runtime works out the shapes of results anew, so that stated ones are labels."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._meanings: dict[int, tuple[Graph, list[Meaning | None]]] = {}

    @cached_property
    def callers(self) -> dict[str, Graph]:
        """For each subgraph, the graph that holds it."""
        return self.module.callers() if self.module.graphs[1:] else {}

    def rule(self, operation: Operation) -> Rule | None:
        """Return the operation's entry in the table, or None."""
        return self.table.get(self.operator(operation))

    def meaning(self, call: Call) -> Meaning | None:
        """Return what the operation does, or None for an operator that might do anything."""
        rule = _INVOCATION if CALL in call.operation.subgraphs else self.rule(call.operation)
        try:
            return rule(call) if callable(rule) else rule
        except Unknown as unknown:
            return Uncounted(unknown.reason, (0,))

    def meanings(self, graph: Graph) -> list[Meaning | None]:
        """Return the meaning of each of the graph's operations, in order. They are kept."""
        if id(graph) not in self._meanings:
            operands: dict[int | None, Operand] = {at.id: at for at in graph.operands}
            firsts = self.first_alike(graph)
            by_first = {
                first: self.meaning(Call(graph, graph.operations[first], operands))
                for first in dict.fromkeys(firsts)
            }
            self._meanings[id(graph)] = graph, list(map(by_first.__getitem__, firsts))
        return self._meanings[id(graph)][1]

    def first_alike(self, graph: Graph) -> Sequence[int]:
        """Return for each operation the position of the first that is sure to mean the same."""
        return range(len(graph.operations))

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        """For the operators whose result types do not follow from their meanings."""
        return {}

    def result_types(self, site: "Site") -> "Results":
        """Return the types of the first few results. It raises `Undecided` or `Mismatch`."""
        from irdump.operators.inference import shape_rule

        meaning = self.meaning(site.call)
        # A graph that is called may have the name of an operator.
        own = self.shape_rules if meaning is not _INVOCATION else {}
        rule = own.get(self.operator(site.call.operation)) or shape_rule(meaning)
        return rule(meaning, site) if rule else []

    def title(self, operation: Operation) -> str:
        """Return the operation's type as a picture shows it, without what says nothing."""
        return operation.type

    def is_return(self, operation: Operation) -> bool:
        """Return whether it only hands its inputs back as the outputs of its graph."""
        return False

    def shares(self, call: Call) -> list[Share]:
        meaning = self.meaning(call)
        outputs = call.operation.outputs if meaning and meaning.is_view else ()
        return [Share(output, 0) for output in range(len(outputs))]

    def runs(self, call: Call, meaning: Meaning | None, role: str) -> Runs:
        """Return how often the operation runs its subgraph of that role."""
        if isinstance(times := (call.operation.runs or {}).get(role), int | str):
            return Runs(size_of(times) if isinstance(times, str) else max(times, 0))
        return meaning.runs(role) if meaning else Runs(1, is_stated=False)

    def precision(self, call: Call, product: Product) -> str | None:
        """Return the dtype that a product is computed in, where its factors do not tell it."""
        return None

    def is_variant(self, graph: Graph) -> bool:
        """Return whether the graph is the main one again, built for other sizes."""
        return False

    def dtypes(self, graph: Graph) -> Mapping[int | None, str | None]:
        """Return each operand's element type by its id: the stated one, or one that follows."""
        return {operand.id: operand.dtype for operand in graph.operands}

    def integer_weights(self, graph: Graph) -> set[int | None]:
        """Return the ids of the quantised weights and biases, which are no shapes or axes."""
        weights: set[int | None] = set()
        for operation, meaning in zip(graph.operations, self.meanings(graph), strict=True):
            if isinstance(meaning, Dequantize):
                weights.update(operation.inputs)
            elif isinstance(meaning, Product):
                weights.update(operation.inputs[max(meaning.factors, default=0) + 1 :])
        return weights

    def codings(self, call: Call) -> "Codings":
        """Return how its quantised tensors are packed and scaled, where no meaning says so."""
        return {}

    def is_fallback_backend(self, backend: str) -> bool:
        """Return whether the runtime gives that backend whatever the others do not take."""
        return False

    def defaults(self, call: Call) -> Mapping[str, Value]:
        """Return the defaults that the operator's schema states."""
        return self.stated_defaults

    def attributes_at_default(self, call: Call) -> set[str]:
        """Return the attributes that the operation would mean the same without."""
        operation = call.operation
        attrs, defaults = operation.attrs, self.defaults(call)
        names = {
            name
            for name in attrs.keys() & defaults.keys()
            if exact(attrs[name]) == exact(defaults[name])
        }
        if len(names) < len(attrs):
            asked: set[str] = set()
            meaning = self.meaning(call._replace(asked=asked))
            for name in () if isinstance(meaning, Uncounted) else (asked & attrs.keys()) - names:
                others = {key: value for key, value in attrs.items() if key != name}
                if (
                    self.meaning(call._replace(operation=replace(operation, attrs=others)))
                    == meaning
                ):
                    names.add(name)
        return names

    def is_harmless(self, call: Call, name: str) -> bool:
        return name in self.harmless or name in self.implied

    def passed_over(self, call: Call) -> list[str]:
        """Return the attributes that may change the numbers, though its rule looked at none."""
        seen: set[str] = set()
        if attrs := call.operation.attrs:
            self.meaning(call._replace(seen=seen))
        return [
            name
            for name, value in attrs.items()
            if not (name in seen or value is None or isinstance(value, Ref))
            and not self.is_harmless(call, name)
            and value != self.defaults(call).get(name)
        ]

    def telling_attributes(self, call: Call) -> dict[str, Value]:
        """Return the attributes that are not at their default, and that nothing else implies."""
        attrs = call.operation.attrs
        idle = self.attributes_at_default(call) if attrs else ()
        return {
            name: attrs[name] for name in attrs if name not in idle and name not in self.implied
        }


_BUILT_IN = {
    "atb": "atb:Atb",
    "aten": "aten:Aten",
    "chainerx": "chainerx:ChainerX",
    "circle": "tflite:Circle",
    "hlo": "hlo.dialect:Hlo",
    "inductor": "aten.inductor:Inductor",
    "inductor_schedule": "aten.inductor:Schedule",
    "jaxpr": "jaxpr:Jaxpr",
    "megengine": "megengine:MegEngine",
    "mil": "mil.dialect:Mil",
    "mlir": "mlir:Mlir",
    "onert": "onert:Onert",
    "onnx": "onnx.dialect:Onnx",
    "onnxruntime": "onnx.dialect:OnnxRuntime",
    "openvino": "openvino:OpenVino",
    "tensorrt": "tensorrt:TensorRt",
    "tflite": "tflite:TFLite",
}
_HOMES = {name: f"irdump.operators.{home}" for name, home in _BUILT_IN.items()}

dialects = Registry[type[Dialect]](Dialect, "dialect", "irdump.dialects", _HOMES, of_classes=True)


def neutral_lists(call: Call, neutral: Mapping[str, int]) -> dict[str, Value]:
    """Return the defaults of lists with an entry for each axis, given that of one entry."""
    lists = ((name, call.peek(name)) for name in neutral)
    return {name: [neutral[name]] * len(value) for name, value in lists if isinstance(value, list)}


def words(text: str) -> frozenset[str]:
    """Return the set of the words in the text, as long tables of operators are written."""
    return frozenset(text.split())


def rows(groups: Mapping[str, Rule], prefix: str = "") -> dict[str, Rule]:
    """Return a table with a row for each word of each key: `{"Relu Relu6": rule}` gives two."""
    return {prefix + name: rule for names, rule in groups.items() for name in names.split()}


def functions(text: str) -> dict[str, Rule]:
    """Return element-wise rows from `Abs Neg Power=pow`. A bare name is its function too."""
    entries = (entry.partition("=") for entry in text.split())
    return {name: Elementwise(function or name.lower()) for name, _, function in entries}
