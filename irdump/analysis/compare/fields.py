"""Which fields a comparison covers. A new field of the model is compared unless it is listed."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from irdump.errors import UsageError
from irdump.model import LINKS, Graph, Module, Operand, Operation
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

R = TypeVar("R", Graph, Module, Operand, Operation)

NOT_COMPARED: dict[type, tuple[str, ...]] = {
    Module: ("format", "producer", "notes", "canonical"),
    Graph: ("notes",),
    Operation: ("id", "name", "seconds", "notes"),
    Operand: ("id", "external", "notes"),
}
"""Where a graph came from, how it is numbered and stored, and how long it took."""

BY_STRUCTURE: dict[type, tuple[str, ...]] = {
    Module: ("graphs", "arenas"),
    Graph: ("name", "inputs", "outputs", "operands", "operations"),
    Operation: ("inputs", "outputs", "dependencies", "subgraphs", "step", "backward_step"),
    Operand: ("name", "role", "outer", *LINKS),
}
"""These mean something only once the two sides have been paired."""

BY_VALUE: dict[type, tuple[str, ...]] = {
    kind: tuple(
        name for name in kind.__match_args__ if name not in NOT_COMPARED[kind] + BY_STRUCTURE[kind]
    )
    for kind in (Module, Graph, Operation, Operand)
}

IGNORABLE: dict[str, tuple[str, ...]] = {
    "weights": ("digest",),
    "shape": ("shape", "size"),
    "backend": ("backend",),
    "placement": ("placements", "arenas"),
    "order": ("step", "backward_step"),
    "dtype": ("dtype", "size"),
    "quantization": ("quantization",),
    "attrs": ("attrs",),
}
_BLANK: dict[str, Any] = {"attrs": dict, "placements": list, "arenas": list}


def ignored_names(ignore: str | Iterable[str]) -> set[str]:
    """The names in a list, or in a string with commas."""
    listed = [ignore] if isinstance(ignore, str) else ignore
    names = {name.strip() for each in listed for name in each.split(",")} - {""}
    for name in sorted(names - IGNORABLE.keys()):
        hint = suggestion(name, IGNORABLE) or f"; use {', '.join(IGNORABLE)}"
        raise UsageError(f"{quote(name)} cannot be ignored{hint}")
    return names


def without(module: Module, ignored: set[str]) -> Module:
    """The module as if its source had never given those things."""
    if not ignored:
        return module
    fields = {field for name in ignored for field in IGNORABLE[name]}

    def blanked(record: R) -> R:
        own = fields.intersection(record.__match_args__)
        return replace(record, **{field: _BLANK.get(field, type(None))() for field in own})

    def operand(original: Operand) -> Operand:
        copy = blanked(original)
        if "weights" in ignored and copy.role in ("parameter", "state") and not _is_shape(copy):
            copy.value = None
        if "order" in ignored:
            copy.placements = [replace(each, first=None, last=None) for each in copy.placements]
        return copy

    graphs = [
        replace(
            blanked(graph),
            operands=list(map(operand, graph.operands)),
            operations=list(map(blanked, graph.operations)),
        )
        for graph in module.graphs
    ]
    return replace(blanked(module), graphs=graphs)


def _is_shape(operand: Operand) -> bool:
    """Model files store shapes, axes and permutations among their weights."""
    is_index = operand.dtype in ("i32", "i64") and operand.quantization is None
    return is_index and operand.role == "parameter"


# In the canonical form, `weight~Add` is a made-up name and `weight~2` a second real `weight`.
MARK = "~"
_NUMBERED = re.compile(rf"(?s)(.*){MARK}[0-9]+")


def real_name(name: str | None, is_canonical: bool) -> str | None:
    """The name as the source gave it. An empty name is as good as none."""
    if not name or not is_canonical or MARK not in name:
        return name or None
    numbered = _NUMBERED.fullmatch(name)
    return numbered[1] if numbered else None
