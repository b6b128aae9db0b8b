"""Records as the plain maps and lists that JSON and msgpack share."""

import math
from collections.abc import Mapping
from typing import Any

from irdump.model import VERSION, Arena, Graph, Module, Operand, Operation, Placement, Ref, Value


def module_head(module: Module) -> dict[str, Any]:
    """The module without its graphs."""
    head = _fields(module, skip=("graphs", "canonical"))
    return {"irdump": VERSION, **head, **({"canonical": True} if module.canonical else {})}


def graph_head(graph: Graph) -> dict[str, Any]:
    """The graph without its operands and operations."""
    return _fields(graph, skip=("operands", "operations"))


def record(item: Operand | Operation) -> dict[str, Any]:
    return _fields(item)


# An empty list or map is left out like any absent field, except where it says something.
_KEPT_WHEN_EMPTY = {"inputs", "outputs", "shape", "value", "quantization", "external", "element"}
_TAGGED = {"attrs", "notes", "quantization", "external"}


def _fields(item: Any, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    fields = {}
    for key in item.__match_args__:
        value = getattr(item, key)
        if value is None or key in skip:
            continue
        if type(value) in (int, str):
            fields[key] = value if key != "value" else tagged(value)
        elif value or key in _KEPT_WHEN_EMPTY or not isinstance(value, list | dict):
            fields[key] = _convert(key, value)
    return fields


def _convert(key: str, value: Any) -> Any:
    if key in _TAGGED or key == "subgraphs":
        return {name: tagged(value[name]) for name in sorted(value)}
    if key in ("value", "seconds"):
        return tagged(value)
    if isinstance(value, list) and value and isinstance(value[0], Arena | Placement):
        return [_fields(each) for each in value]
    return value


def tagged(value: Value) -> Any:
    """The value with all that standard JSON cannot hold put in a one-key `$` object."""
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
        entries = {key: tagged(value[key]) for key in sorted(value)}
        looks_tagged = len(entries) == 1 and next(iter(entries)).startswith("$")
        return {"$map": entries} if looks_tagged else entries
    return [tagged(item) for item in value]
