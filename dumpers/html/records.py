"""The operations, values and parts of a module, as the page holds them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import attrgetter

from irdump.analysis.timing import unplaced_seconds
from irdump.dumpers.document import module_head
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.faces import (
    Face,
    attribute_rows,
    constant_row,
    operation_face,
    short_type,
)
from irdump.dumpers.html.sizes import Formulas
from irdump.dumpers.html.tables import Rows, amount, given, identifier
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.pictures.totals import Cost, Total, Totals, Traits
from irdump.dumpers.reports.formulas import rounded_formula
from irdump.model import (
    LINKS,
    Graph,
    Module,
    Operand,
    Operation,
    Value,
    byte_size,
    element_bits,
    true_shape,
)
from irdump.model.index import phases, present
from irdump.model.names import Numbers
from irdump.model.ranges import bounds
from irdump.model.versions import module_fields_used
from irdump.notation.full import format_placement
from irdump.notation.literals import format_type, printable
from irdump.notation.ranges import range_text
from irdump.notation.short import short_value
from irdump.operators.expressions import Size, symbol
from irdump.operators.size_text import stated_size

_LONGEST_NAME = 400
_MOST_ROWS = 200
_OPERATION_FIELDS = ("phase", "stream", "step", "backward_step", "flops", "version", "node_index")
_OPERAND_FIELDS = (
    "value",
    "not_finite",
    "layout",
    "backend",
    "digest",
    "storage",
    "strides",
    "inferred_shape",
    "printed_name",
    "made_from",
)
_operation_fields = attrgetter(*_OPERATION_FIELDS)
_operand_fields = attrgetter(*_OPERAND_FIELDS)
# Most operands have none of these, and so differ only in their ids, names and types.
_operand_extras = attrgetter(
    *_OPERAND_FIELDS, *LINKS, "range", "quantization", "external", "faults", "outer"
)
_NO_EXTRAS = _operand_extras(Operand(0))


class Records:
    """Builds the facts of one model. Equal faces and tables are held once."""

    def __init__(self, numbering: Numbering, ranged: Mapping[int, Operand]) -> None:
        """`ranged` is from `weight_ranges`."""
        self.numbering, self._ranged = numbering, ranged
        self.totals = Totals(numbering)
        self.faces: Numbers[Face] = Numbers()
        self.tables: Numbers[Rows] = Numbers()
        self.outer_graphs = numbering.module.callers()
        self.graphs = graphs = list(numbering.graphs.values())
        self.formulas = Formulas(numbering.costs)
        self._formula_facts: dict[Size, Facts] = {}
        self._details = cache(lambda fields: self.tables[_set(_OPERATION_FIELDS, fields)])
        self._sources = cache(lambda location, stack: self.tables[_source(location, stack)])
        self._noted: dict[str, int] = {}
        self._number_symbols()
        self.operations = [facts for graph in graphs for facts in self._operations(graph)]
        self.values = [facts for graph in graphs for facts in self._values(graph)]
        self._distinct_totals: Numbers[Total] = Numbers()
        self.parts = [facts for graph in graphs for facts in self._parts(graph)]

    def facts(self, title: str) -> Facts:
        """Return the model. The caller adds the layouts, findings and charts that it has."""
        module = self.numbering.module
        origin = ", ".join(filter(None, (module.format, module.producer)))
        totals = list(map(self._total, self._distinct_totals))
        return self.formulas.facts() | {
            "title": printable(title),
            "hasShares": self.numbering.costs.has_shares,
            "origin": shortened(origin, 100),
            "details": self.tables[_module_rows(module)],
            "graphs": list(map(self._graph, self.graphs)),
            "operations": self.operations,
            "values": self.values,
            "parts": self.parts,
            "totals": totals,
            "faces": [face._asdict() for face in self.faces],
            "tables": list(self.tables),
            "layouts": [],
            "findings": [],
            "charts": [],
        }

    def _number_symbols(self) -> None:
        """Put the symbols in the order that reports name them in."""
        for name in self.numbering.costs.default_sizes:
            self.formulas.number(symbol(name))

    def _notes(self, notes: Mapping[str, Value]) -> int:
        """Return the number of their table. All that one source line made have the same."""
        if (key := repr(notes)) not in self._noted:
            self._noted[key] = self.tables[_note_rows(notes)]
        return self._noted[key]

    def _graph(self, numbered: Numbered) -> Facts:
        graph, caller = numbered.graph, self.numbering.callers.get(numbered.graph.name)
        runs = self.numbering.costs.runs[graph.name]
        about = given(
            kind=None if graph.kind == "plain" else graph.kind, runs=None if runs == 1 else runs
        )
        return {
            "name": shortened(graph.name, _LONGEST_NAME),
            "part": numbered.parts[numbered.root],
            "firstOperation": numbered.first_operation,
            "firstValue": numbered.first_value,
            "caller": self.numbering.graphs[caller[0]].first_operation + caller[1]
            if caller
            else -1,
            "details": self.tables[_rows(about) + _rows(graph.attrs) + _remarks(graph)],
            "notes": self._notes(graph.notes),
        }

    def _parts(self, numbered: Numbered) -> Iterator[Facts]:
        numbers = numbered.parts
        parents = {child: numbers[part] for part in numbers for child in part.parts}
        for part in numbers:
            yield given(
                name=shortened(part.name, _LONGEST_NAME),
                kind="graph" if part is numbered.root else part.kind,
                graph=numbered.number,
                parent=parents.get(part, -1),
                parts=[numbers[child] for child in part.parts],
                isOpen=part.is_open or None,
                totals=self._distinct_totals[self.totals.parts[part]],
            )

    def _total(self, total: Total) -> Facts:
        counts = {trait: total.counts(trait) for trait in Traits._fields}
        weights = amount(total.weight_bytes) or None
        facts = given(operations=total.operations, weights=weights, counts=counts)
        return facts | self._cost(total.cost)

    def _cost(self, cost: Cost) -> Facts:
        macs, costs = cost.macs, self.numbering.costs
        if macs not in self._formula_facts:
            facts = self._formula_facts[macs] = given(macs=amount(costs.at_default(macs)) or None)
            if not isinstance(macs, int):
                words = printable(rounded_formula(macs, costs.default_sizes))
                facts["formula"] = self.formulas.number(macs), words
        seconds = cost.seconds and amount(cost.seconds)
        return self._formula_facts[macs] | given(uncounted=cost.uncounted or None, seconds=seconds)

    def _operations(self, numbered: Numbered) -> Iterator[Facts]:
        graph, flow, text, values = numbered.graph, numbered.flow, numbered.text, numbered.values
        traits, costs = self.totals.traits[graph.name], self.totals.costs[graph.name]
        rows = {at: constant_row(constant) for at, constant in flow.constants.items()}
        alike: dict[object, Facts] = {}
        for position, operation in enumerate(graph.operations):
            home = numbered.homes[position]
            # A small block has no picture or heading, so its operations bear its name.
            note = numbered.titles[home] if home.is_open and home.is_slight else ""
            implied = operation.scope[:-1] if note else operation.scope
            # `fusion` and `parameter` say little without their names.
            if operation.subgraphs or not operation.inputs:
                results = map(flow.index.operands.get, present(operation.outputs[:1]))
                note = operation.name or next((out.name for out in results if out), "") or note
            constants = tuple([rows[read] for read in operation.inputs if read in rows])
            phased = operation.phase, operation.backward_step
            key = text.likes[position], traits[position], costs[position], note, constants, phased
            if (shared := alike.get(key)) is None:
                shared = alike[key] = self._shared(numbered, position, note, constants)
            fields = _operation_fields(operation)
            facts = shared | {
                "details": self._details(fields),
                "source": self._sources(operation.location, operation.stack),
                "id": identifier(operation.id),
                "part": numbered.parts[home],
                "inputs": _reads(numbered, operation.inputs, position),
                "outputs": [-1 if out is None else values[out] for out in operation.outputs],
            }
            if operation.name:
                facts["name"] = shortened(operation.name, _LONGEST_NAME)
            if text.is_listed(position):
                facts["line"] = printable(text.line(position, implied))
            if operation.dependencies:
                facts["needs"] = _reads(numbered, operation.dependencies, position)
            if operation.faults:
                facts["details"] = self.tables[
                    _set(_OPERATION_FIELDS, fields) + _remarks(operation)
                ]
            if operation.notes:
                facts["notes"] = self._notes(operation.notes)
            if operation.scope != numbered.paths[home] and operation.scope:
                facts["scope"] = shortened("/".join(operation.scope), _LONGEST_NAME)
            yield facts

    def _shared(self, numbered: Numbered, position: int, note: str, constants: Rows) -> Facts:
        """Return the facts of an operation that those like it have too."""
        graph, tables = numbered.graph, self.tables
        operation, traits = graph.operations[position], self.totals.traits[graph.name][position]
        title = self.numbering.costs.dialect.title(operation)
        attributes = attribute_rows(numbered.text.telling_attributes(position))
        face = operation_face(operation, title, note, constants, attributes)
        return self._cost(self.totals.costs[graph.name][position]) | given(
            type=shortened(operation.type, _LONGEST_NAME),
            face=self.faces[face] if numbered.flow.is_drawn[position] else None,
            attributes=tables[_rows(operation.attrs)],
            calls=self._calls(operation) or None,
            kind=traits.kind,
            backend=traits.backend,
            precision=traits.precision,
            phase=traits.phase,
            phases=shortened(" ".join(phases(graph, operation)), 60) or None,
        )

    def _calls(self, operation: Operation) -> list[tuple[str, int]]:
        callees = (
            (role, self.numbering.graphs.get(name))
            for role, name in sorted(operation.subgraphs.items())
        )
        return [(printable(role), callee.parts[callee.root]) for role, callee in callees if callee]

    def _values(self, numbered: Numbered) -> Iterator[Facts]:
        flow, outputs = numbered.flow, set(numbered.graph.outputs)
        inputs = set(present(numbered.graph.inputs))
        alike: dict[object, Facts] = {}
        for operand_id in numbered.values:
            operand = flow.index.operands.get(operand_id) or Operand(operand_id, role="undeclared")
            operand = self._ranged.get(id(operand), operand)
            ends = operand_id in inputs, operand_id in outputs, operand_id in flow.constants
            if operand.placements or operand.incidental or _operand_extras(operand) != _NO_EXTRAS:
                facts = self._value(numbered, operand, *ends)
            else:
                key = operand.dtype, operand.shape, operand.size, operand.role, ends
                if key not in alike:
                    alike[key] = self._value(numbered, operand, *ends)
                facts = alike[key].copy()
            facts["id"] = identifier(operand_id)
            if operand.name:
                facts["name"] = shortened(operand.name, _LONGEST_NAME)
            if operand.notes:
                facts["notes"] = self._notes(operand.notes)
            yield facts

    def _value(
        self, numbered: Numbered, operand: Operand, is_input: bool, is_output: bool, is_fixed: bool
    ) -> Facts:
        size, shape, ends = byte_size(operand), true_shape(operand), bounds(operand)
        sizes = [stated_size(dimension) for dimension in shape or ()] if size is None else []
        formulas = [
            self.formulas.number(at) for at in sizes if at is not None and None not in sizes
        ]
        return given(
            type=shortened(format_type(operand.dtype, operand.shape), _LONGEST_NAME),
            label=short_type(operand.dtype, shape),
            role=operand.role or ("input" if is_input else None),
            isConstant=is_fixed or None,
            isOutput=is_output or None,
            bytes=size and amount(size),
            sizes=formulas if str in map(type, shape or ()) and formulas else None,
            bits=element_bits(operand.dtype) if formulas else None,
            range=range_text([operand]) or None,
            peak=amount(max(map(abs, ends))) if ends else None,
            isNotFinite=bool(operand.not_finite) or None,
            details=self.tables[_operand_rows(operand)],
            links=self._links(numbered, operand) or None,
        )

    def _links(self, numbered: Numbered, operand: Operand) -> list[tuple[str, int]]:
        links = [
            (field.replace("_", " "), numbered.values[other])
            for field in LINKS
            if (other := getattr(operand, field)) in numbered.values
        ]
        if operand.outer is not None and (outer := self.outer_graphs.get(numbered.graph.name)):
            values = self.numbering.graphs[outer.name].values
            links += [("captures", values[operand.outer])] if operand.outer in values else []
        return links


def _reads(numbered: Numbered, reads: Iterable[int | None], reader: int) -> list[tuple[int, int]]:
    """Return the numbers of each value and of the operation that the reader gets it from."""
    producer, first, values = (
        numbered.flow.index.producer,
        numbered.first_operation,
        numbered.values,
    )
    return [
        (-1, -1)
        if read is None
        else (values[read], -1 if (at := producer(read, reader)) is None else first + at)
        for read in reads
    ]


def _note_rows(notes: Mapping[str, Value]) -> Rows:
    """Return a row for each note, or for each entry of one that is a table itself."""
    entries: dict[str, Value] = {}
    for key, note in notes.items():
        inner = {f"{key} {at}": note[at] for at in note} if isinstance(note, dict) else None
        entries |= inner or {key: note}
    return _rows(entries)


def _rows(entries: Mapping[str, Value] | None, prefix: str = "") -> Rows:
    if not entries:
        return ()
    keys = sorted(entries)
    rows = [(prefix + shortened(key, 80), _spelled(entries[key])) for key in keys[:_MOST_ROWS]]
    return (*rows, ("...", f"{len(keys):,} in all")) if keys[_MOST_ROWS:] else tuple(rows)


def _spelled(value: Value) -> str:
    """Return a value for a table, where a string needs no quotes."""
    return shortened(value if isinstance(value, str) and value else short_value(value), 2000)


def _set(fields: tuple[str, ...], values: tuple[Value, ...]) -> Rows:
    """Return a row for each of the fields that has a value."""
    return tuple(
        (field.replace("_", " "), _spelled(value))
        for field, value in zip(fields, values, strict=True)
        if value is not None
    )


def _remarks(record: Graph | Operand | Operation) -> Rows:
    """Return the rows of its faults, and of what a rewrite marked as incidental."""
    incidental = ", ".join(getattr(record, "incidental", ()))
    marks = (("incidental", incidental),) if incidental else ()
    return _rows(record.faults) + marks


def _module_rows(module: Module) -> Rows:
    head = module_head(module)
    fields = {field.name: head[field.name] for field in module_fields_used(module)}
    if module.unplaced:
        fields["unplaced_seconds"] = unplaced_seconds(module)
    if module.run_groups:
        fields["shown_runs"] = [group.sizes for group in module.run_groups if group.is_shown]
    return _rows(module.attrs) + _rows(module.notes | fields)


def _operand_rows(operand: Operand) -> Rows:
    places = operand.placements[:_MOST_ROWS]
    return (
        _set(_OPERAND_FIELDS, _operand_fields(operand))
        + _rows(operand.quantization, "quantised ")
        + tuple(("placed at", format_placement(place)) for place in places)
        + _rows(operand.external, "external ")
        + _remarks(operand)
    )


def _source(location: str | None, stack: tuple[str, ...]) -> Rows:
    """Return the user's own line and then the stack, innermost frame first."""
    rows = [("line", location)]
    frames = [frame for frame in reversed(stack) if frame != location]
    rows += [("" if at else "stack", frame) for at, frame in enumerate(frames[:_MOST_ROWS])]
    return tuple((key, shortened(text, _LONGEST_NAME)) for key, text in rows if text)
