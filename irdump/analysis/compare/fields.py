"""Which fields a comparison covers, as their declarations in the model say."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand, Operation, Placement
from irdump.model.fields import Compared, fields_of
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

R = TypeVar("R", Graph, Module, Operand, Operation, Placement)


def _fields_compared(how: Compared) -> dict[type, tuple[str, ...]]:
    return {
        kind: tuple(name for name, field in fields_of(kind).items() if field.about.compared == how)
        for kind in (Module, Graph, Operation, Operand)
    }


NOT_COMPARED = _fields_compared("never")
BY_VALUE = _fields_compared("by value")

IGNORABLE = tuple(
    sorted(
        {
            name
            for kind in BY_VALUE
            for field in fields_of(kind).values()
            for name in field.about.ignored_with
        }
    )
)
"""What `--ignore` takes."""


def ignored_names(ignore: str | Iterable[str]) -> set[str]:
    """The names in a list, or in a string with commas."""
    listed = [ignore] if isinstance(ignore, str) else ignore
    names = {name.strip() for each in listed for name in each.split(",")} - {""}
    for name in sorted(names.difference(IGNORABLE)):
        hint = suggestion(name, IGNORABLE) or f"; use {', '.join(IGNORABLE)}"
        raise UsageError(f"{quote(name)} cannot be ignored{hint}")
    return names


def without(module: Module, ignored: set[str]) -> Module:
    """The module as if its source had never given those things."""
    if not ignored:
        return module
    blanks = {
        kind: [f for f in fields_of(kind).values() if ignored.intersection(f.about.ignored_with)]
        for kind in (*BY_VALUE, Placement)
    }

    def blanked(record: R) -> R:
        return replace(record, **{field.name: field.blank() for field in blanks[type(record)]})

    def operand(original: Operand) -> Operand:
        copy = blanked(original)
        if "weights" in ignored and copy.role in ("parameter", "state") and not _is_shape(copy):
            copy.value = None
        copy.placements = list(map(blanked, copy.placements))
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
