"""Records as the plain maps and lists that JSON and msgpack share."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from irdump.model import Graph, Module, Operand, Operation, Ref, RunGroup, UnplacedTime, Value
from irdump.model.fields import fields_of, later_fields
from irdump.model.versions import lowest_version, module_fields_used


def module_head(module: Module) -> dict[str, Any]:
    """Return the module without its graphs."""
    stated = {field.name for field in module_fields_used(module)}
    head = _fields(module, skip=("graphs", "canonical", *later_fields(Module).keys() - stated))
    return {
        "irdump": lowest_version(module),
        **head,
        **({"canonical": True} if module.canonical else {}),
    }


def graph_head(graph: Graph) -> dict[str, Any]:
    """Return the graph without its operands and operations."""
    return _fields(graph, skip=("operands", "operations"))


def record(item: Operand | Operation | RunGroup | UnplacedTime) -> dict[str, Any]:
    return _fields(item)


def _fields(item: Any, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    fields = {}
    for key, convert, is_kept_empty in _plan(item.__class__):
        value = getattr(item, key)
        if value is not None and (is_kept_empty or value) and key not in skip:
            fields[key] = convert(value) if convert else value
    return fields


@cache
def _plan(kind: Any) -> list[tuple[str, Callable[[Any], Any] | None, bool]]:
    """Return each field's name, what converts it, and whether an empty value says something."""
    return [
        (
            name,
            _CONVERTERS.get(field.form),
            field.form == "ids" or field.blank() not in ([], {}, ()),
        )
        for name, field in fields_of(kind).items()
    ]


def _entries(entries: Mapping[str, Value]) -> dict[str, Any]:
    return {name: tagged(entries[name]) for name in sorted(entries)}


def tagged(value: Value) -> Any:
    """Return the value with all that standard JSON cannot hold put in a one-key `$` object."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if -(1 << 63) <= value < 1 << 64 else {"$int": str(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, Ref):
        return {"$ref": value.target}
    if isinstance(value, Mapping):
        entries = _entries(value)
        looks_tagged = len(entries) == 1 and next(iter(entries)).startswith("$")
        return {"$map": entries} if looks_tagged else entries
    return [tagged(item) for item in value]


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "entries": _entries,
    "names": _entries,
    "sizes": _entries,
    "value": tagged,
    "number": tagged,
    "records": lambda records: list(map(_fields, records)),
}
