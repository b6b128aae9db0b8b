"""What operators take and give, in terms that name no format. `check` holds operations to these."""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import NamedTuple

from irdump.decoding.weights import Summary
from irdump.model import Graph, Operation, Value
from irdump.notation.literals import quote
from irdump.operators.calls import Call, calls
from irdump.operators.dialect import Dialect

Dtypes = Sequence[str | None]

_INNER_SHAPE = re.compile(r"\[.*\]", re.DOTALL)
_KINDS: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    bytes: "string",
    dict: "tensor",
    Summary: "tensor",
}


class Slot(NamedTuple):
    """One input or output of an operator."""

    name: str
    dtypes: Collection[str] = ()
    """The element types that it takes. Empty for any."""
    variable: str | None = None
    """The slots that have one name here must have one element type."""
    is_optional: bool = False
    """Whether it may be left out where a later one is given."""


class Attribute(NamedTuple):
    kind: str | None = None
    """As `kind_of` gives it, such as `int` or `floats`. None for any."""
    is_required: bool = False
    default: Value = None


class Schema(NamedTuple):
    """One version of an operator. Operands past the last slot go by that slot, if there is any."""

    least_inputs: int = 0
    most_inputs: int | None = None
    least_outputs: int = 0
    most_outputs: int | None = None
    inputs: Sequence[Slot] = ()
    outputs: Sequence[Slot] = ()
    attributes: Mapping[str, Attribute] | None = None
    """None where they are not checked."""
    takes_any_attribute: bool = False
    refused_output_counts: Container[int] = ()


class Fault(NamedTuple):
    """A finding without its place. `rule` is one of `analysis.checks.operators.RULES`."""

    rule: str
    severity: str
    message: str
    is_told_once: bool = False
    """Whether only the first operation with this message gets a finding."""


class Lookup(NamedTuple):
    """The schema to hold an operation to, what is wrong with its operator, both or neither."""

    schema: Schema | None = None
    fault: Fault | None = None


class SchemaDialect(Dialect):
    """A dialect whose operators have schemas. It defines `lookup` and `operator_names`."""

    implied_domains: Collection[str] = ()
    """In lower case, what people write before a type that has no domain. Empty for anything."""

    def lookup(self, graph: Graph, operation: Operation) -> Lookup:
        """Return the operation's schema. This is asked for every operation, so keep the answers."""
        return Lookup()

    def operator_names(self) -> Collection[str]:
        """Return every type that an operation can have, custom ones aside."""
        return ()

    def attribute_kinds(self, call: Call, schema: Schema) -> Mapping[str, str | None]:
        """Return the kind of each attribute that the source gave the operation."""
        return {name: kind_of(value) for name, value in call.operation.attrs.items()}

    def remedy(self, call: Call, rule: str, subject: str) -> str | None:
        """Return what to add to a finding about that attribute, input, output or element type."""
        return None

    def faults(self, call: Call, schema: Schema) -> Iterable[Fault]:
        """Return what is wrong with an operation that fits its schema."""
        return ()

    def severity(self, call: Call, fault: Fault) -> str:
        """Return `warning` for a fault that a runtime lets pass in this place."""
        return fault.severity

    def result_dtypes(self, call: Call, schema: Schema, inputs: Dtypes) -> Dtypes:
        """Return the element type that each output must have, or None where that is open."""
        return implied_dtypes(schema, inputs, len(call.operation.outputs))

    def dtypes(self, graph: Graph) -> Mapping[int | None, str | None]:
        """Return each operand's element type by its id: the stated one, or one that follows."""
        if graph.name not in self._dtypes:
            self._dtypes[graph.name] = self._carried(graph)
        return self._dtypes[graph.name]

    @cached_property
    def _dtypes(self) -> dict[str, dict[int | None, str | None]]:
        """A graph comes after the one that holds it, so its captures find their types here."""
        self._dtypes = by_graph = dict[str, dict[int | None, str | None]]()
        callers = self.callers
        for graph in self.module.graphs:
            outer = by_graph.get(callers[graph.name].name) if graph.name in callers else None
            by_graph[graph.name] = self._carried(graph, outer)
        return by_graph

    def _carried(
        self, graph: Graph, outer: Mapping[int | None, str | None] | None = None
    ) -> dict[int | None, str | None]:
        dtypes: dict[int | None, str | None] = {
            operand.id: plain_dtype(operand.dtype) for operand in graph.operands
        }
        if all(dtypes.values()):
            return dtypes
        for operand in graph.operands if outer else ():
            if outer and operand.outer is not None and dtypes[operand.id] is None:
                dtypes[operand.id] = outer.get(operand.outer)
        for call in calls(graph):
            operation = call.operation
            if all(map(dtypes.get, operation.outputs)):
                continue
            if schema := self.lookup(graph, operation).schema:
                results = self.result_dtypes(call, schema, [*map(dtypes.get, operation.inputs)])
                for output, dtype in zip(operation.outputs, results, strict=False):
                    if dtypes.get(output, "") is None:
                        dtypes[output] = dtype
        return dtypes


def nearest_operator(name: str, known: Iterable[str]) -> str:
    """Return `; did you mean "Relu"?` for `RELUU`, or nothing where no operator is near."""
    by_lower_case = {other.lower(): other for other in known}
    nearest = get_close_matches(name.lower()[:100], by_lower_case, n=1, cutoff=0.5)
    return f"; did you mean {quote(by_lower_case[nearest[0]])}?" if nearest else ""


def slot_at(slots: Sequence[Slot], position: int) -> Slot:
    """Return the slot that the input or output at that position goes by."""
    return slots[min(position, len(slots) - 1)] if slots else Slot("", is_optional=True)


def implied_dtypes(schema: Schema, inputs: Dtypes, count: int) -> list[str | None]:
    """Return what the schema alone says of each output. Inputs at fault imply nothing."""
    bound: dict[str | None, str | None] = {}
    for position, dtype in enumerate(inputs):
        slot = slot_at(schema.inputs, position)
        if dtype and slot.variable:
            is_taken = not slot.dtypes or dtype in slot.dtypes
            if bound.setdefault(slot.variable, dtype) != dtype or not is_taken:
                bound[slot.variable] = None
    slots = [slot_at(schema.outputs, position) for position in range(count)]
    return [
        next(iter(slot.dtypes)) if len(slot.dtypes) == 1 else bound.get(slot.variable)
        for slot in slots
    ]


@lru_cache(maxsize=1 << 10)
def plain_dtype(dtype: str | None) -> str | None:
    """Return `sequence<f32>` for `sequence<f32[2,3]>`, and None where a part is unknown."""
    plain = _INNER_SHAPE.sub("", dtype or "?")
    return None if "?" in plain else plain


def kind_of(value: Value) -> str | None:
    """Return `int` for 1, `ints` for [1] and `list` for []. None for what is given elsewhere."""
    if type(value) is not list:
        return _KINDS.get(type(value))
    if not value:
        return "list"
    kind = _KINDS.get(type(value[0]))
    return kind and f"{kind}s"
