"""The full text of a graph: a line for each operation, and for each operand that none defines."""

import marshal
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from irdump.errors import UsageError
from irdump.model import UNKNOWN_TYPE, Graph, Operand, Operation, Placement, Shape, Value
from irdump.model.fields import NOTES, PLAIN, SHORT, Field, fields_of, sieve
from irdump.model.index import present
from irdump.model.versions import later_fields_used
from irdump.notation.literals import (
    format_entries,
    format_float,
    format_type,
    format_value,
    quote,
    word,
)
from irdump.notation.short import (
    MOST_ITEMS,
    short_entries,
    short_list,
    short_middle,
    short_text,
    short_value,
)

_LONGEST_SHORT_TYPE = 48
_LONGEST_SHORT_NAME = 100
# Later versions write equal values differently, by how many references they have.
_MARSHAL_VERSION = 2
_USUAL_FIELDS = "id name dtype shape role type inputs outputs attrs step".split()

_BARE_LABEL = r"(?a)[A-Za-z_/~][\w./#~]*"


class Labels(dict[int | None, str]):
    """How each operand is referred to. An id that names no operand is marked with `!`."""

    def __init__(self, graph: Graph, by_name: bool) -> None:
        self.operands: dict[int | None, Operand] = {
            operand.id: operand for operand in graph.operands
        }
        self[None] = "%?"
        if by_name:
            is_bare = re.compile(_BARE_LABEL).fullmatch
            uses = Counter(operand.name for operand in graph.operands)
            for operand in graph.operands:
                if (name := operand.name) and uses[name] == 1:
                    self[operand.id] = f"%{name if is_bare(name) else quote(name)}"

    def __missing__(self, operand_id: int | None) -> str:
        label = self[operand_id] = f"%{operand_id}{'' if operand_id in self.operands else '!'}"
        return label

    def join(self, operand_ids: Iterable[int | None]) -> str:
        return ", ".join(map(self.__getitem__, operand_ids))


class Unusual(NamedTuple):
    """The records of a graph that have more to say than most, and the later fields among it."""

    operands: set[int]
    operations: set[int]
    operand_fields: list[Field]
    operation_fields: list[Field]


def unusual_records(graph: Graph, detail: int, *, is_sifted: bool = False) -> Unusual:
    """Return the ids of the records whose text may go beyond a type, a name and attributes.

    Those are all, unless they are sifted, which pays for a large module.
    """
    operands, operations = graph.operands, graph.operations
    if is_sifted:
        operands, operations = (
            _sieve(Operand, detail)(operands),
            _sieve(Operation, detail)(operations),
        )
    return Unusual(
        {operand.id for operand in operands},
        {operation.id for operation in operations},
        later_fields_used(Operand, operands, detail),
        later_fields_used(Operation, operations, detail),
    )


@cache
def _sieve(kind: type, detail: int) -> Callable[[Iterable[Any]], list[Any]]:
    shown = (name for name, field in fields_of(kind).items() if field.about.detail <= detail)
    return sieve(kind, tuple(name for name in shown if name not in _USUAL_FIELDS))


class GraphText:
    """Writes the lines of one graph.

    With `ids=False`, names stand for operands everywhere and operations have no number. `outer`
    then gives the labels of the enclosing graph, for captures. `short` cuts long lists and types,
    for reports; such lines do not read back. `unusual` saves a caller that has it a second pass.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        notes: bool = False,
        names: bool = False,
        ids: bool = True,
        outer: Labels | None = None,
        short: bool = False,
        unusual: Unusual | None = None,
    ) -> None:
        self.graph = graph
        self.notes = notes
        self.detail = NOTES if notes else SHORT if short else PLAIN
        self.ids = ids
        self.outer = outer
        self.short = short
        self.entries = short_entries if short else format_entries
        self.by_name = names or not ids
        # Before the labels, so that the two tables are not in memory at once.
        self.declared = declared_operands(graph)
        self.labels = Labels(graph, self.by_name)
        self.operands = self.labels.operands
        self.label = self.labels.__getitem__
        self.attrs: dict[bytes | str, str] = {}
        self.unusual = unusual or unusual_records(graph, self.detail)
        self.operand_extras, self.operation_extras = self.unusual[2:]
        self.scheduled = any(operation.step is not None for operation in graph.operations)
        self.odd_steps = _odd_steps(graph) if self.scheduled else {}

    def lines(self) -> Iterator[str]:
        return chain(self._opening_lines(), self._operation_lines(), ["}\n"])

    def _opening_lines(self) -> Iterator[str]:
        graph = self.graph
        kind = "" if graph.kind == "plain" else f"{graph.kind} "
        signature = f"({self.labels.join(graph.inputs)}) -> ({self.labels.join(graph.outputs)})"
        yield f"{kind}graph {quote(graph.name)} {signature} {{\n"
        if self.scheduled:
            yield "  scheduled\n"
        if not graph.single_assignment:
            yield "  multiple assignment\n"
        for field in later_fields_used(Graph, [graph], self.detail):
            yield f"  {format_field(graph, field)}\n"
        yield from entry_lines("  attr", graph.attrs)
        if self.notes:
            yield from entry_lines("  note", graph.notes)
        for operand in self.declared:
            yield f"  {self.operand(operand)}\n"
        if self.declared and graph.operations:
            yield "\n"

    def _operation_lines(self) -> Iterator[str]:
        """Yield what `operation` returns, with few calls where there is a single result."""
        is_by_id = not (self.by_name or self.short)
        operands = self.operands
        detailed, with_clauses = self.unusual.operands, self.unusual.operations | {*self.odd_steps}
        dtype: object = None
        shape: object = None
        typed = ""
        for operation in self.graph.operations:
            inputs, outputs = operation.inputs, operation.outputs
            result = operands.get(outputs[0]) if len(outputs) == 1 and is_by_id else None
            if result is None:
                yield f"  {self.operation(operation)}\n"
                continue
            if result.shape != shape or result.dtype != dtype:
                dtype, shape = result.dtype, result.shape
                typed = _annotation(result.dtype, result.shape)
            name = result.name
            if len(inputs) == 1 and inputs[0] in operands:
                arguments = f"%{inputs[0]}"
            elif len(inputs) == 2 and inputs[0] in operands and inputs[1] in operands:
                arguments = f"%{inputs[0]}, %{inputs[1]}"
            else:
                arguments = ", ".join(map(self.label, inputs))
            if with_clauses and operation.id in with_clauses:
                rest = self.clauses(operation, result)
            else:
                rest = self._attributes(operation.attrs) if operation.attrs else ""
                if operation.name is not None:
                    is_alike = operation.name == name
                    rest += " named alike" if is_alike else f" named {quote(operation.name)}"
            if detailed and result.id in detailed and (about := self.details(result)):
                rest = f"{rest}, %{result.id}{about}"
            call = f"@{operation.id}_{_type_name(operation.type)}({arguments}){rest}"
            if (
                name
                and not result.role
                and name.isprintable()
                and '"' not in name
                and "\\" not in name
            ):
                yield f'  %{result.id}{typed} "{name}" = {call}\n'
            else:
                role = f"{result.role} " if result.role else ""
                name = "" if name is None else f" {quote(name)}"
                yield f"  {role}%{result.id}{typed}{name} = {call}\n"

    def operand(self, operand: Operand) -> str:
        """Return text like `parameter %1: i8[16,8] "fc1/weight" 128 bytes`."""
        return f"{operand.role or 'operand'} {self.head(operand)}{self.details(operand)}"

    def head(self, operand: Operand) -> str:
        """Return text like `%3: f32[1,16] "fc1"`."""
        label, name = self.labels[operand.id], operand.name
        if self.by_name and label != f"%{operand.id}":
            label, name = (f"%{operand.id}", name) if self.ids else (label, None)
        typed = _annotation(operand.dtype, operand.shape)
        if self.short:
            typed = short_text(typed, _LONGEST_SHORT_TYPE)
        return f"{label}{typed}" if name is None else f"{label}{typed} {self._quoted(name)}"

    def _quoted(self, name: str) -> str:
        return quote(short_middle(name, _LONGEST_SHORT_NAME) if self.short else name)

    def details(self, operand: Operand) -> str:
        text = ""
        if operand.value is not None:
            text += f" = {(short_value if self.short else format_value)(operand.value)}"
        if operand.layout is not None:
            text += f" layout {word(operand.layout)}"
        if operand.size is not None:
            text += f" {operand.size} bytes"
        if operand.digest is not None:
            text += f" digest {quote(operand.digest)}"
        if operand.external is not None:
            text += f" external({self.entries(operand.external)})"
        if operand.gradient_of is not None:
            text += f" gradient_of {self.labels[operand.gradient_of]}"
        if operand.view_of is not None:
            text += f" view_of {self.labels[operand.view_of]}"
        if operand.updates is not None:
            text += f" updates {self.labels[operand.updates]}"
        if operand.outer is not None:
            text += f" outer {self.outer[operand.outer] if self.outer else f'%{operand.outer}'}"
        if operand.backend is not None:
            text += f" on {word(operand.backend)}"
        if operand.placements:
            text += " at " + self._joined(operand.placements, format_placement, " at ")
        if operand.quantization is not None:
            text += f" quantized({self.entries(operand.quantization)})"
        if self.operand_extras:
            text += _extras(operand, self.operand_extras)
        if self.notes and operand.notes:
            text += f" notes({self.entries(operand.notes)})"
        return text

    def operation(self, operation: Operation) -> str:
        """Return text like `%3: f32[1,16] "fc1" = @0_Relu(%0) on cpu, %3 at cpu+0`."""
        results = about_results = ""
        outputs = operation.outputs
        if is_cut := self.short and len(outputs) > MOST_ITEMS:
            outputs = outputs[:2]
        for operand_id in outputs:
            operand = self.operands.get(operand_id)
            if operand is None:
                head = self.labels[operand_id]
            else:
                head = self.head(operand)
                if operand.role:
                    head = f"{operand.role} {head}"
                if details := self.details(operand):
                    about_results += f", {self.labels[operand_id]}{details}"
            results = f"{results}, {head}" if results else head
        if is_cut:
            results += f", ... {len(operation.outputs):,} in all"
        if self.short:
            arguments = short_list(operation.inputs, self.label)
        else:
            arguments = ", ".join(map(self.label, operation.inputs))
        number = f"@{operation.id}_" if self.ids else ""
        first = self.operands.get(outputs[0]) if outputs else None
        return (
            f"{results}{' = ' if results else ''}{number}{_type_name(operation.type)}({arguments})"
            f"{self.clauses(operation, first)}{about_results}"
        )

    def clauses(self, operation: Operation, first: Operand | None) -> str:
        """Return what follows the inputs. `first` is the first result, whose name it may share."""
        text = self._attributes(operation.attrs) if operation.attrs else ""
        if operation.subgraphs:
            text += f" graphs({self.entries(operation.subgraphs)})"
        if operation.dependencies:
            text += f" needs({self._joined(operation.dependencies, self.label, ', ')})"
        if operation.backend is not None:
            text += f" on {word(operation.backend)}"
        if operation.stream is not None:
            text += f" stream {format_value(operation.stream)}"
        if operation.phase is not None:
            text += f" phase {word(operation.phase)}"
        if self.odd_steps:
            text += self.odd_steps.get(operation.id, "")
        if operation.backward_step is not None:
            text += f" backward_step {operation.backward_step}"
        if operation.seconds is not None:
            text += f" seconds {format_float(operation.seconds)}"
        if operation.flops is not None:
            text += f" flops {operation.flops}"
        if operation.name is not None:
            is_alike = first is not None and first.name == operation.name
            text += " named alike" if is_alike else f" named {self._quoted(operation.name)}"
        if self.operation_extras:
            text += _extras(operation, self.operation_extras)
        if self.notes and operation.notes:
            text += f" notes({self.entries(operation.notes)})"
        return text

    def _attributes(self, attrs: dict[str, Value]) -> str:
        # Few distinct sets of attributes recur. Both keys tell 1, 1.0 and True apart.
        try:
            key: bytes | str = marshal.dumps(attrs, _MARSHAL_VERSION)
        except ValueError:  # It holds a `Ref`.
            key = repr(attrs)
        return self.attrs.get(key) or self.attrs.setdefault(key, f" {{{self.entries(attrs)}}}")

    def _joined(self, items: Sequence[Any], show: Callable[[Any], str], separator: str) -> str:
        return (
            short_list(items, show, separator) if self.short else separator.join(map(show, items))
        )


def short_graph_text(graph: Graph) -> GraphText:
    """Return the text for reports. Use it as `graph.derived(short_graph_text)`."""
    return GraphText(graph, short=True)


def _extras(record: Operand | Operation, fields: list[Field]) -> str:
    """Return a clause for each of those fields that the record sets."""
    used = (field for field in fields if getattr(record, field.name) != field.blank())
    return "".join(f" {format_field(record, field)}" for field in used)


def format_field(record: object, field: Field) -> str:
    """Return `NAME VALUE`, as every field that came after format version 1 is written."""
    return f"{field.name} {format_value(getattr(record, field.name))}"


@lru_cache(maxsize=4096)
def _annotation(dtype: str | None, shape: Shape | None) -> str:
    return "" if dtype is None and shape is None else f": {format_type(dtype, shape)}"


@lru_cache(maxsize=4096)
def _type_name(operation_type: str) -> str:
    return operation_type if operation_type == UNKNOWN_TYPE else word(operation_type)


def _odd_steps(graph: Graph) -> dict[int, str]:
    """Return the clause for each operation whose step does not follow from the line above.

    A number on every line would make one inserted operation change all the lines after it.
    """
    odd = {}
    expected = 0
    for operation in graph.operations:
        if operation.step is None:
            odd[operation.id] = " unscheduled"
            continue
        if operation.step != expected:
            odd[operation.id] = f" step {operation.step}"
        expected = operation.step + 1
    return odd


def declared_operands(graph: Graph) -> list[Operand]:
    """Return the operands with a line of their own, inputs first.

    Under multiple assignment, inputs and state have one even where an operation overwrites them.
    """
    written = set(chain.from_iterable(map(attrgetter("outputs"), graph.operations)))
    overwritten = () if graph.single_assignment else ("input", "state")
    declared = [
        operand
        for operand in graph.operands
        if operand.id not in written or operand.role in overwritten
    ]
    return sorted(declared, key=lambda operand: operand.role != "input")


def entry_lines(keyword: str, entries: Mapping[str, Value]) -> Iterator[str]:
    for key in sorted(entries):
        yield f"{keyword} {word(key)}={format_value(entries[key])}\n"


def format_placement(placement: Placement) -> str:
    """Return text like `cpu+64 size 16`."""
    text = f"{word(placement.arena)}+{placement.offset}"
    if placement.size is not None:
        text += f" size {placement.size}"
    if placement.holds is not None:
        text += f" holds {word(placement.holds)}"
    if placement.element is not None:
        text += f" element {format_value(placement.element)}"
    first, last = placement.first, placement.last
    if first is not None or last is not None:
        text += f" live {'?' if first is None else first}..{'?' if last is None else last}"
    return text


def format_operand(graph: Graph, operand_id: int | None) -> str:
    """Return text like `%3: f32[1,16] "fc1"`: the operand's id, type and name."""
    text = graph.derived(GraphText)
    operand = None if operand_id is None else graph.operand(operand_id)
    return text.labels[operand_id] if operand is None else text.head(operand)


def format_operation(graph: Graph, operation_id: int) -> str:
    """Return that operation's line of the full text, without its indent."""
    operation = graph.operation(operation_id)
    if operation is None:
        raise UsageError(f"graph {quote(graph.name)} has no operation @{operation_id}")
    text = copy(graph.derived(GraphText))
    # The caller may have replaced a result, or given it a field, since the text was set up.
    results = list(filter(None, map(graph.operand, present(operation.outputs))))
    text.operands = {result.id: result for result in results}
    text.operand_extras = later_fields_used(Operand, results, text.detail)
    return text.operation(operation)


def dump_lowered_graph(graph: Graph) -> str:
    """Return the full text of one graph, of any kind."""
    return "".join(GraphText(graph).lines())
