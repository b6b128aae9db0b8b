"""Builds a module from the maps and lists that irdump's JSON and msgpack share.

Records are checked a column at a time, which keeps the loops in C. Only a column that fails is
gone through again, to find the place.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple, TypeVar

from irdump.errors import ReadError
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import (
    KINDS,
    ROLES,
    VERSION,
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
    Ref,
    Value,
)
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

T = TypeVar("T")


class Field(NamedTuple):
    expected: str
    types: set[type]
    items: "Field | None" = None
    """What the items of a list, or the values of a map, are."""
    choices: tuple[str, ...] = ()
    convert: Callable[[Any], Any] | None = None

    def accepts(self, column: list[Any]) -> bool:
        if not set(map(type, column)) <= self.types:
            return False
        if self.choices:
            return set(column) <= set(self.choices)
        if self.items is None:
            return True
        containers: Iterable[Iterable[Any]] = column
        if dict in self.types:
            containers = map(dict.values, column)
        elif int in self.types:
            containers = [each for each in column if type(each) is list]
        return self.items.accepts(list(chain.from_iterable(containers)))


def untagged(value: Any, depth: int = 0) -> Value:
    """The value that a JSON value stands for: see `tagged` in dumpers/document.py."""
    if value is None or type(value) in (int, str, float, bool, bytes):
        plain: Value = value
        return plain
    if depth >= MAX_VALUE_DEPTH:
        raise ValueError(f"is nested deeper than the limit of {MAX_VALUE_DEPTH}")
    if type(value) is list:
        return [untagged(item, depth + 1) for item in value]
    if type(value) is not dict:
        raise ValueError(f"{value!a:.40} is no value that irdump knows")
    tag, content = next(iter(value.items())) if len(value) == 1 else ("", None)
    match tag, content:
        case "$float", str():
            return float(content)
        case "$int", str():
            return int(content)
        case "$bytes", str():
            return bytes.fromhex(content)
        case "$ref", int() | str() if not isinstance(content, bool):
            return Ref(content)
        case "$map", dict():
            return _entries(content, depth + 1)
        case str(), _ if tag.startswith("$"):
            raise ValueError(f'{value!a:.40} is no valid tag; put a plain map inside "$map"')
    return _entries(value, depth + 1)


def _entries(entries: dict[Any, Any], depth: int = 0) -> dict[str, Value]:
    for key, value in entries.items():
        if type(key) is not str:
            raise ValueError(f"the key {key!a:.40} is not a string")
        entries[key] = untagged(value, depth)
    return entries


def _seconds(value: Any) -> float:
    number = untagged(value)
    if not isinstance(number, int | float):
        raise ValueError("expected a number")
    return float(number)


_INTEGER = Field("an integer", {int})
_STRING = Field("a string", {str})
_BOOLEAN = Field("true or false", {bool})
_IDS = Field("a list of operand ids", {list}, Field("an integer or null", {int, NoneType}))
_ENTRIES = Field("an object", {dict}, convert=_entries)
_RECORDS = Field("a list of objects", {list}, Field("an object", {dict}))
_DIMENSION = Field("an integer, a string or null", {int, str, NoneType})

_FIELDS: dict[str, Field] = {
    **dict.fromkeys(["id", "size", "offset", "first", "last", "flops"], _INTEGER),
    **dict.fromkeys(["gradient_of", "view_of", "updates", "outer"], _INTEGER),
    **dict.fromkeys(["step", "backward_step"], _INTEGER),
    **dict.fromkeys(["name", "type", "dtype", "layout", "backend", "digest", "phase"], _STRING),
    **dict.fromkeys(["format", "producer", "arena", "holds"], _STRING),
    **dict.fromkeys(["single_assignment", "canonical"], _BOOLEAN),
    **dict.fromkeys(["inputs", "outputs"], _IDS),
    **dict.fromkeys(["attrs", "notes", "quantization", "external"], _ENTRIES),
    **dict.fromkeys(["graphs", "arenas", "operands", "operations", "placements"], _RECORDS),
    "kind": Field(f"one of {', '.join(KINDS)}", {str}, choices=KINDS),
    "role": Field(f"one of {', '.join(ROLES)}", {str}, choices=ROLES),
    "shape": Field("a list of dimensions", {list}, _DIMENSION, convert=tuple),
    "dependencies": Field("a list of operand ids", {list}, _INTEGER),
    "subgraphs": Field("an object of graph names", {dict}, _STRING, convert=_entries),
    "stream": Field("an integer or a string", {int, str}),
    "element": Field("an integer or a list of them", {int, list}, _INTEGER),
    "seconds": Field("a number", {int, float, dict}, convert=_seconds),
    "value": Field("a value", {bool, int, float, str, bytes, list, dict}, convert=untagged),
}
_REQUIRED: dict[type, tuple[str, ...]] = {
    Arena: ("name",),
    Module: ("graphs",),
    Operand: ("id",),
    Operation: ("id", "type"),
    Placement: ("arena", "offset"),
}


def is_document(document: dict[str, Any]) -> bool:
    return "irdump" in document or "graphs" in document or "operations" in document


def check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ReadError(f"expected a format version such as {VERSION}", "irdump")
    if version > VERSION:
        raise ReadError(
            f"has format version {version}, and this irdump reads up to {VERSION}; upgrade irdump"
        )


def read_document(document: dict[str, Any]) -> Module:
    """Takes a module, or one bare graph. The document is used up."""
    check_version(document.pop("irdump", VERSION))
    if "graphs" not in document and ("operations" in document or "operands" in document):
        return Module(graphs=[_graph(document, "")])
    _check(Module, [document], lambda _: "")
    graphs = [_graph(each, f"graphs[{at}]") for at, each in enumerate(document.pop("graphs"))]
    arenas = _records(Arena, document.pop("arenas", []), "arenas")
    return Module(graphs=graphs, arenas=arenas, **document)


def _graph(fields: dict[str, Any], place: str) -> Graph:
    _check(Graph, [fields], lambda _: place)
    listed = fields.pop("operations", [])
    _number(listed)
    operations = _records(Operation, listed, _within(place, "operations"))
    if "operands" not in fields:
        graph = Graph(operations=operations, **fields)
        graph.operands = _implied_operands(graph)
        return graph
    operands = _records(Operand, fields.pop("operands"), _within(place, "operands"))
    for at, operand in enumerate(operands):
        if operand.placements:
            inner = _within(place, f"operands[{at}].placements")
            operand.placements = _records(Placement, operand.placements, inner)
    return Graph(operands=operands, operations=operations, **fields)


def _number(operations: list[dict[str, Any]]) -> None:
    """Give each operation without an id its position, or the next number that is free."""
    if all("id" in operation for operation in operations):
        return
    taken = {each["id"] for each in operations if type(each.get("id")) is int}
    free = 0
    for position, operation in enumerate(operations):
        if operation.get("id") is None:
            free = max(free, position)
            while free in taken:
                free += 1
            operation["id"] = free
            taken.add(free)


def _implied_operands(graph: Graph) -> list[Operand]:
    mentioned = {*graph.inputs, *graph.outputs}
    for operation in graph.operations:
        mentioned.update(operation.inputs, operation.outputs, operation.dependencies)
    inputs = set(graph.inputs)
    ids = sorted(each for each in mentioned if each is not None)
    return [Operand(each, role="input" if each in inputs else None) for each in ids]


def _records(kind: type[T], records: list[Any], place: str) -> list[T]:
    _check(kind, records, lambda at: f"{place}[{at}]")
    return [kind(**fields) for fields in records]


def _check(kind: Any, records: list[dict[str, Any]], place_of: Callable[[int], str]) -> None:
    """Check the records' keys and values, drop their nulls, and convert the rest in place."""

    def fault(record: dict[str, Any], key: str, cause: str) -> ReadError:
        at = next(at for at, each in enumerate(records) if each is record)
        return ReadError(cause, _within(place_of(at), key) or None)

    for key in sorted(set().union(*records), key=str):
        having = [record for record in records if key in record]
        if key not in kind.__match_args__:
            hint = suggestion(str(key), kind.__match_args__)
            hint = hint or f"; the keys are {', '.join(kind.__match_args__)}"
            raise fault(having[0], "", f"unknown key {quote(str(key))}{hint}")
        field = _FIELDS[key]
        if not field.accepts([record[key] for record in having]):
            for record in having:
                if record[key] is None:
                    del record[key]
                elif not field.accepts([record[key]]):
                    raise fault(record, *_mismatch(key, field, record[key]))
            having = [record for record in having if key in record]
        if convert := field.convert:
            try:
                for record in having:
                    record[key] = convert(record[key])
            except ValueError as error:
                raise fault(record, key, str(error)) from error
    for key in _REQUIRED.get(kind, ()):
        for record in records:
            if key not in record:
                raise fault(record, "", f"lacks the key {quote(key)}")


def _mismatch(key: str, field: Field, value: Any) -> tuple[str, str]:
    """The place within a wrong value, and what is wrong there."""
    if field.items and type(value) is list and list in field.types:
        at = next(at for at, item in enumerate(value) if not field.items.accepts([item]))
        key, field, value = f"{key}[{at}]", field.items, value[at]
    return key, f"expected {field.expected}, not {value!a:.40}"


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place and key else place or key
