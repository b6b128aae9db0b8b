"""Builds a module from the maps and lists that irdump's JSON and msgpack share.

Records are checked a column at a time, which keeps the loops in C. Only a column that fails is
gone through again, to find the place.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress, count, repeat, starmap
from operator import attrgetter
from types import NoneType
from typing import Any, TypeVar

from irdump.errors import ReadError
from irdump.formats.native.contents import content_of
from irdump.model import (
    VERSION,
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
    RunGroup,
    UnplacedTime,
)
from irdump.model.fields import fields_of
from irdump.model.index import present
from irdump.model.migration import FIELDS_VERSION, migrate
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

T = TypeVar("T")
Keys = tuple[str, ...]

_BATCH = 500
_MODULE_KEYS = ("format", "producer", "arenas", "dialect")
_ORIGIN_KEYS = ("scope", "location", "stack")


def check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ReadError(f"expected a format version such as {VERSION}", "irdump")
    if version > VERSION:
        raise ReadError(
            f"has format version {version}, and this irdump reads up to {VERSION}; upgrade irdump"
        )


def read_document(document: dict[str, Any], origins: bool = True) -> Module:
    """Return the module of a whole document, or of one bare graph. The document is used up.

    Without `origins`, scopes and locations are passed over.
    """
    version = document.pop("irdump", VERSION)
    check_version(version)
    if "graphs" not in document and ("operations" in document or "operands" in document):
        # What only a module can have may stand beside a bare graph's own keys.
        outer = {key: document.pop(key) for key in _MODULE_KEYS if key in document}
        graph = _graph(document, "", origins)
        module = _module({**outer, "graphs": []}, origins)
        module.graphs.append(graph)
    else:
        module = _module(document, origins)
    if version < FIELDS_VERSION:
        migrate(module)
    return module


def _module(document: dict[str, Any], origins: bool) -> Module:
    (module,) = _build(Module, [document], lambda _: "")
    module.graphs = [
        _graph(graph, f"graphs[{at}]", origins) for at, graph in enumerate(document["graphs"])
    ]
    module.arenas = _records(Arena, module.arenas, "arenas")
    module.unplaced = _records(UnplacedTime, module.unplaced, "unplaced")
    module.run_groups = _records(RunGroup, module.run_groups, "run_groups")
    return module


def read_record(kind: type[T], entries: dict[str, Any], place: str) -> T:
    """Return the record with those fields, which holds no other records."""
    return _build(kind, [entries], lambda _: place)[0]


def _graph(record: dict[str, Any], place: str, origins: bool) -> Graph:
    operands = record.pop("operands", None)
    (graph,) = _build(Graph, [record], lambda _: place)
    _number(graph.operations)
    unread = () if origins else _ORIGIN_KEYS
    graph.operations = _records(Operation, graph.operations, _within(place, "operations"), unread)
    if operands is None:
        graph.operands = _implied_operands(graph)
        return graph
    _checked(Graph, "operands", [operands], {type(operands)}, lambda _: place)
    graph.operands = _records(Operand, operands, _within(place, "operands"))
    for at in compress(count(), map(attrgetter("placements"), graph.operands)):
        operand, inner = graph.operands[at], _within(place, f"operands[{at}].placements")
        operand.placements = _records(Placement, operand.placements, inner)
    return graph


def _number(operations: list[Any]) -> None:
    """Give each operation without an id its position, or the next number that is free."""
    if None not in map(dict.get, operations, repeat("id")):
        return
    taken = {operation["id"] for operation in operations if type(operation.get("id")) is int}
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
    ids = sorted(present(mentioned))
    return [Operand(number, role="input" if number in inputs else None) for number in ids]


def _records(kind: type[T], records: list[Any], place: str, unread: Keys = ()) -> list[T]:
    """Build a batch at a time and let it go, so that the records take over its memory."""
    built: list[T] = []

    def place_of(at: int) -> str:
        return f"{place}[{len(built) + at}]"

    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        records[start : start + _BATCH] = [None] * len(batch)
        built += _build(kind, batch, place_of, unread)
    return built


def _build(
    kind: Callable[..., T], records: list[Any], place_of: Callable[[int], str], unread: Keys = ()
) -> list[T]:
    defaults = _defaults(kind)
    keys = set().union(*records).difference(unread)
    for key in sorted(keys - defaults.keys(), key=str):
        hint = suggestion(str(key), defaults) or f"; the keys are {', '.join(defaults)}"
        at = next(at for at, record in enumerate(records) if key in record)
        raise ReadError(f"unknown key {quote(str(key))}{hint}", place_of(at) or None)
    required = [name for name, field in fields_of(kind).items() if field.is_required]
    required += ["graphs"] if kind is Module else []
    keys.update(required)
    columns: list[Iterable[Any]] = []
    for key, default in defaults.items():
        if not keys:
            break  # The record fills in the remaining fields itself, which is quicker.
        if key not in keys:
            columns.append(default)
            continue
        keys.remove(key)
        column = list(map(dict.get, records, repeat(key)))
        types = set(map(type, column))
        # A null is the same as no key.
        if NoneType not in types:
            columns.append(_checked(kind, key, column, types, place_of))
        elif key in required:
            raise ReadError(f"lacks the key {quote(key)}", place_of(column.index(None)) or None)
        else:
            values = iter(_checked(kind, key, column, types, place_of))
            columns.append([next(default if value is None else values) for value in column])
    return list(map(kind, *columns)) if columns else [kind() for _ in records]


@cache
def _defaults(kind: Any) -> dict[str, Iterator[Any]]:
    """Return, for each field, an endless iterator of its default value."""
    return {
        name: starmap(field.default, repeat(()))
        if callable(field.default)
        else repeat(field.default)
        for name, field in fields_of(kind).items()
    }


def _checked(
    kind: Any, key: str, column: list[Any], types: set[type], place_of: Callable[[int], str]
) -> list[Any]:
    """Return the values that are given in one key's column, checked and converted."""
    content = content_of(kind, key)
    converted: list[Any] = []
    given = [value for value in column if value is not None] if NoneType in types else column
    if content.accepts(given, types - {NoneType}):
        if content.convert is None:
            return given
        try:
            converted += map(content.convert, given)
        except ValueError as error:
            wrong, inner, cause = given[len(converted)], key, str(error)
        else:
            return converted
    else:
        wrong = next(value for value in given if not content.accepts([value]))
        inner, cause = content.mismatch(key, wrong)
    at = next(at for at, value in enumerate(column) if value is wrong)
    raise ReadError(cause, _within(place_of(at), inner))


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place and key else place or key
