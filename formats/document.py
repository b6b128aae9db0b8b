"""Builds a module from the maps and lists that irdump's JSON and msgpack share.

Records are checked a column at a time, which keeps the loops in C. Only a column that fails is
gone through again, to find the place.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from itertools import chain, islice, repeat, starmap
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

_BATCH = 500
_MODULE_KEYS = ("format", "producer", "arenas")
_SCALARS = {NoneType, bool, int, float, str, bytes}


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
    if type(value) in _SCALARS:
        plain: Value = value
        return plain
    if depth >= MAX_VALUE_DEPTH:
        raise ValueError(f"is nested deeper than the limit of {MAX_VALUE_DEPTH}")
    if type(value) is list:
        is_plain = _SCALARS.issuperset(map(type, value))
        return value if is_plain else [untagged(item, depth + 1) for item in value]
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
_REQUIRED: dict[object, tuple[str, ...]] = {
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
        # What only a module can have may stand beside a bare graph's own keys.
        outer = {key: document.pop(key) for key in _MODULE_KEYS if key in document}
        graph = _graph(document, "")
        module = read_document({**outer, "graphs": []})
        module.graphs.append(graph)
        return module
    (module,) = _build(Module, [document], lambda _: "")
    module.graphs = [_graph(each, f"graphs[{at}]") for at, each in enumerate(document["graphs"])]
    module.arenas = _records(Arena, module.arenas, "arenas")
    return module


def _graph(record: dict[str, Any], place: str) -> Graph:
    operands = record.pop("operands", None)
    (graph,) = _build(Graph, [record], lambda _: place)
    _number(graph.operations)
    graph.operations = _records(Operation, graph.operations, _within(place, "operations"))
    if operands is None:
        graph.operands = _implied_operands(graph)
        return graph
    _checked("operands", [operands], [operands], lambda _: place)
    graph.operands = _records(Operand, operands, _within(place, "operands"))
    for at, operand in enumerate(graph.operands):
        if operand.placements:
            inner = _within(place, f"operands[{at}].placements")
            operand.placements = _records(Placement, operand.placements, inner)
    return graph


def _number(operations: list[Any]) -> None:
    """Give each operation without an id its position, or the next number that is free."""
    if None not in map(dict.get, operations, repeat("id")):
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
    """Build a batch at a time and let it go, so that the records take over its memory."""
    built: list[T] = []

    def place_of(at: int) -> str:
        return f"{place}[{len(built) + at}]"

    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        records[start : start + _BATCH] = [None] * len(batch)
        built += _build(kind, batch, place_of)
    return built


def _build(kind: Callable[..., T], records: list[Any], place_of: Callable[[int], str]) -> list[T]:
    defaults = _defaults(kind)
    keys = set().union(*records)
    for key in sorted(keys - defaults.keys(), key=str):
        hint = suggestion(str(key), defaults) or f"; the keys are {', '.join(defaults)}"
        at = next(at for at, record in enumerate(records) if key in record)
        raise ReadError(f"unknown key {quote(str(key))}{hint}", place_of(at) or None)
    required = _REQUIRED.get(kind, ())
    columns: list[Iterable[Any]] = []
    for key, default in defaults.items():
        if key not in keys and key not in required:
            columns.append(default)
            continue
        column = list(map(dict.get, records, repeat(key)))
        # A null is the same as no key.
        given = [value for value in column if value is not None]
        if len(given) == len(column):
            columns.append(_checked(key, given, column, place_of))
        elif key in required:
            raise ReadError(f"lacks the key {quote(key)}", place_of(column.index(None)) or None)
        else:
            values = iter(_checked(key, given, column, place_of))
            columns.append([next(default if value is None else values) for value in column])
    return list(islice(map(kind, *columns), len(records)))


@cache
def _defaults(kind: Any) -> dict[str, Iterator[Any]]:
    """For each field, its default value without end."""
    return {
        each.name: starmap(each.default_factory, repeat(()))
        if callable(each.default_factory)
        else repeat(each.default)
        for each in fields(kind)
    }


def _checked(
    key: str, given: list[Any], column: list[Any], place_of: Callable[[int], str]
) -> list[Any]:
    """The values that are given in one key's column, checked and converted."""
    field = _FIELDS[key]
    converted: list[Any] = []
    if field.accepts(given):
        try:
            converted += map(field.convert, given) if field.convert else given
        except ValueError as error:
            wrong, inner, cause = given[len(converted)], key, str(error)
        else:
            return converted
    else:
        wrong = next(value for value in given if not field.accepts([value]))
        inner, cause = _mismatch(key, field, wrong)
    at = next(at for at, value in enumerate(column) if value is wrong)
    raise ReadError(cause, _within(place_of(at), inner))


def _mismatch(key: str, field: Field, value: Any) -> tuple[str, str]:
    """The place within a wrong value, and what is wrong there."""
    if field.items and type(value) is list and list in field.types:
        at = next(at for at, item in enumerate(value) if not field.items.accepts([item]))
        key, field, value = f"{key}[{at}]", field.items, value[at]
    return key, f"expected {field.expected}, not {value!a:.40}"


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place and key else place or key
