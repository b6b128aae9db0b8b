"""Sorts a node's one list of arguments into inputs, attributes and subgraphs."""

import math
from typing import Any, NamedTuple

from irdump.decoding.json_fields import items, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.torch_arguments import ARGUMENT_NAMES, Arguments, Use
from irdump.formats.frameworks.torch_tensors import EXPORT_DTYPES
from irdump.formats.pt2.tensors import LAYOUTS, MEMORY_FORMATS, Types, device_name, variant
from irdump.limits import MAX_VALUE_DEPTH

_KEYWORD = 2
_NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}
_PLAIN: dict[str, type] = {"as_int": int, "as_bool": bool, "as_string": str}
_ENUMS = {
    "as_scalar_type": (EXPORT_DTYPES, "dtype"),
    "as_layout": (LAYOUTS, "layout"),
    "as_memory_format": (MEMORY_FORMATS, "memory format"),
}
# Each holds a further union, of a value's name or a literal.
_EITHER = ("as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor")
_LIST_ITEMS = {
    **{f"{kind}s": kind for kind in (*_PLAIN, *_EITHER, "as_float", "as_tensor")},
    "as_nested_tensors": "as_tensors",
    "as_int_lists": "as_ints",
    "as_float_lists": "as_floats",
}


class Nested(NamedTuple):
    name: str
    graph: dict[str, Any]


def type_name(target: str) -> str:
    return target.removeprefix("torch.ops.")


def decode(types: Types, union: object, place: str, depth: int = 0) -> Any:
    """Return an argument as a literal, a `Use` or a `Nested`, or lists and maps of those."""
    if depth > MAX_VALUE_DEPTH // 2:
        raise ReadError("an argument is nested too deeply", place)
    kind, content = variant(union, place)
    if kind in ("as_tensor", "as_custom_obj"):
        return Use(required(typed(content, dict, place), "name", str, place))
    if kind in _PLAIN:
        return typed(content, _PLAIN[kind], place)
    if kind in _LIST_ITEMS:
        unions = [{_LIST_ITEMS[kind]: member} for member in typed(content, list, place)]
        return [decode(types, member, place, depth + 1) for member in unions]
    if kind in _EITHER:
        return decode(types, content, place, depth + 1)
    if kind in _ENUMS:
        names, noun = _ENUMS[kind]
        return types.named(names, typed(content, int, place), noun)
    match kind:
        case "as_none":
            return None
        case "as_name":
            return Use(typed(content, str, place), is_number=True)
        case "as_float":
            return _float(content, place)
        case "as_complex":
            parts = typed(content, dict, place)
            return {key: _float(parts.get(key), place) for key in ("real", "imag")}
        case "as_device":
            return device_name(typed(content, dict, place), place)
        case "as_operator":
            return type_name(typed(content, str, place))
        case "as_string_to_argument":
            entries = typed(content, dict, place).items()
            return {key: decode(types, entry, place, depth + 1) for key, entry in entries}
        case "as_graph" if not depth:
            record = typed(content, dict, place)
            return Nested(
                required(record, "name", str, place), required(record, "graph", dict, place)
            )
    types.unknown("kind of argument", kind, "only that name is shown")
    return kind


def _float(content: object, place: str) -> float:
    is_spelled = isinstance(content, str) and content in _NOT_FINITE
    return _NOT_FINITE[str(content)] if is_spelled else typed(content, float, place)


def node_arguments(
    types: Types, node: dict[str, Any], operator: str, place: str
) -> tuple[Arguments, dict[str, Nested]]:
    """Return the node's inputs and attributes, and its subgraphs by their roles."""
    known = ARGUMENT_NAMES.get(operator, ())
    positional: dict[str, Any] = {}
    keywords: dict[str, Any] = {}
    graphs: dict[str, Nested] = {}
    for at, record in enumerate(items(node, "inputs", dict, place)):
        where = f"{place}.inputs[{at}]"
        name = optional(record, "name", str, where)
        name = name or (known[at] if at < len(known) else f"arg{at}")
        if name in positional or name in keywords or name in graphs:
            name = f"{name}#{at}"
        value = decode(types, record.get("arg"), where)
        if isinstance(value, Nested):
            graphs[name] = value
        else:
            (keywords if record.get("kind") == _KEYWORD else positional)[name] = value
    return Arguments(positional, keywords), graphs
