"""The operations, values and parts of a module, as the page holds them."""

from collections.abc import Iterator, Mapping
from operator import attrgetter

import orjson

from irdump.analysis.timing import unplaced_seconds
from irdump.dumpers.document import module_head
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.faces import Face, operation_face, short_type
from irdump.dumpers.html.tables import Rows, amount, given, identifier
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.pictures.parts import Part
from irdump.dumpers.pictures.totals import Cost, Totals, Traits
from irdump.model import LINKS, Graph, Module, Operand, Operation, Value, byte_size
from irdump.model.index import present
from irdump.model.names import Numbers
from irdump.model.versions import module_fields_used
from irdump.notation.full import format_placement
from irdump.notation.literals import format_type, printable
from irdump.notation.short import short_value
from irdump.operators.calls import Call

_LONGEST_NAME = 400
_MOST_ROWS = 200
_MOST_TYPES = 8
_OPERATION_FIELDS = ("phase", "stream", "step", "backward_step", "flops", "version", "node_index")
_OPERAND_FIELDS = (
    "value",
    "range",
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


class Records:
    """Builds the facts of one model. Equal faces and tables are held once."""

    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.totals = Totals(numbering)
        self.faces: Numbers[Face] = Numbers()
        self.tables: Numbers[Rows] = Numbers()
        self.outer_graphs = numbering.module.callers()
        self.graphs = graphs = list(numbering.graphs.values())
        self.operations = [facts for graph in graphs for facts in self._operations(graph)]
        self.values = [facts for graph in graphs for facts in self._values(graph)]
        self._distinct_totals: Numbers[bytes] = Numbers()
        self.parts = [facts for graph in graphs for facts in self._parts(graph)]

    def facts(self, title: str) -> Facts:
        """Return the model. The caller adds the layouts, findings and charts that it has."""
        module = self.numbering.module
        origin = ", ".join(filter(None, (module.format, module.producer)))
        return {
            "title": printable(title),
            "origin": shortened(origin, 100),
            "details": self.tables[_module_rows(module)],
            "graphs": list(map(self._graph, self.graphs)),
            "operations": self.operations,
            "values": self.values,
            "parts": self.parts,
            "totals": list(map(orjson.Fragment, self._distinct_totals)),
            "faces": [face._asdict() for face in self.faces],
            "tables": list(self.tables),
            "layouts": [],
            "findings": [],
            "charts": [],
        }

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
                totals=self._distinct_totals[orjson.dumps(self._total(part))],
            )

    def _total(self, part: Part) -> Facts:
        total = self.totals.parts[part]
        counts = {
            trait: total.counts(trait).most_common(_MOST_TYPES if trait == "type" else None)
            for trait in Traits._fields
        }
        weights = amount(self.totals.weight_bytes(part)) or None
        return given(
            operations=total.traits.total(), weights=weights, counts=counts, **_cost(total.cost)
        )

    def _operations(self, numbered: Numbered) -> Iterator[Facts]:
        graph, flow, tables = numbered.graph, numbered.flow, self.tables
        dialect, text = self.numbering.costs.dialect, numbered.text
        for position, operation in enumerate(graph.operations):
            home = numbered.homes[position]
            traits, cost = self.totals.operations[graph.name][position]
            # A small block has no picture or heading, so its operations bear its name.
            note = numbered.titles[home] if home.is_open and home.is_slight else ""
            implied = operation.scope[:-1] if note else operation.scope
            face = None
            if flow.is_drawn[position]:
                # `fusion` and `parameter` say little without their names.
                if operation.subgraphs or not operation.inputs:
                    results = map(flow.index.operands.get, present(operation.outputs[:1]))
                    note = operation.name or next((out.name for out in results if out), "") or note
                constants = flow.constants_of(operation)
                call = Call(graph, operation, flow.index.operands)
                face = self.faces[operation_face(call, constants, note, dialect)]
            details = _set(_OPERATION_FIELDS, _operation_fields(operation)) + _remarks(operation)
            yield given(
                id=identifier(operation.id),
                type=shortened(operation.type, _LONGEST_NAME),
                name=operation.name and shortened(operation.name, _LONGEST_NAME),
                part=numbered.parts[home],
                inputs=[_read(numbered, read, position) for read in operation.inputs],
                needs=[_read(numbered, read, position) for read in operation.dependencies] or None,
                outputs=[-1 if out is None else numbered.values[out] for out in operation.outputs],
                face=face,
                line=printable(text.line(position, implied)) if text.is_listed(position) else None,
                attributes=tables[_rows(operation.attrs)],
                details=tables[details],
                source=tables[_source(operation)],
                calls=self._calls(operation) or None,
                kind=traits.kind,
                backend=traits.backend,
                precision=traits.precision,
                phase=traits.phase,
                **_cost(cost),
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
        for operand_id in numbered.values:
            operand = flow.index.operands.get(operand_id) or Operand(operand_id, role="undeclared")
            size = byte_size(operand)
            yield given(
                id=identifier(operand_id),
                name=operand.name and shortened(operand.name, _LONGEST_NAME),
                type=shortened(format_type(operand.dtype, operand.shape), _LONGEST_NAME),
                label=short_type(operand.dtype, operand.shape),
                role=operand.role or ("input" if operand_id in inputs else None),
                isConstant=operand_id in flow.constants or None,
                isOutput=operand_id in outputs or None,
                bytes=size and amount(size),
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


def _cost(cost: Cost) -> Facts:
    return {
        "macs": amount(cost.macs) or None,
        "uncounted": cost.uncounted or None,
        "seconds": cost.seconds and amount(cost.seconds),
    }


def _read(numbered: Numbered, operand_id: int | None, reader: int) -> tuple[int, int]:
    """Return the numbers of a value and of the operation that the reader gets it from."""
    if operand_id is None:
        return -1, -1
    producer = numbered.flow.index.producer(operand_id, reader)
    return numbered.values[operand_id], (
        -1 if producer is None else numbered.first_operation + producer
    )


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
    """Return the rows of its faults, of what a rewrite marked as incidental, and of its notes."""
    incidental = ", ".join(getattr(record, "incidental", ()))
    marks = (("incidental", incidental),) if incidental else ()
    return _rows(record.faults) + marks + _rows(record.notes)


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


def _source(operation: Operation) -> Rows:
    """Return the scope, the line and the stack, innermost frame first."""
    rows = [("scope", "/".join(operation.scope)), ("line", operation.location)]
    frames = [frame for frame in reversed(operation.stack) if frame != operation.location]
    rows += [("" if at else "stack", frame) for at, frame in enumerate(frames[:_MOST_ROWS])]
    return tuple((key, shortened(text, _LONGEST_NAME)) for key, text in rows if text)
