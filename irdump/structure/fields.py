"""Which fields a comparison covers, as their declarations in the model say."""

import re
from collections.abc import Iterable, Set
from dataclasses import replace
from typing import TypeVar

from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand, Operation, Placement
from irdump.model.fields import fields_of
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.operators import dialect_of

R = TypeVar("R", Graph, Module, Operand, Operation, Placement)


BY_VALUE: dict[type, tuple[str, ...]] = {
    kind: tuple(
        name for name, field in fields_of(kind).items() if field.about.compared == "by value"
    )
    for kind in (Module, Graph, Operation, Operand)
}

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
    """Return the names in a list, or in a string with commas."""
    listed = [ignore] if isinstance(ignore, str) else ignore
    names = {name.strip() for text in listed for name in text.split(",")} - {""}
    for name in sorted(names.difference(IGNORABLE)):
        hint = suggestion(name, IGNORABLE) or f"; use {', '.join(IGNORABLE)}"
        raise UsageError(f"{quote(name)} cannot be ignored{hint}")
    return names


def without(module: Module, ignored: Set[str]) -> Module:
    """Return the module as if its source had never given those things."""
    if not ignored:
        return module
    blanks = {
        kind: [
            field
            for field in fields_of(kind).values()
            if not ignored.isdisjoint(field.about.ignored_with)
        ]
        for kind in (*BY_VALUE, Placement)
    }

    def blanked(record: R) -> R:
        return replace(record, **{field.name: field.blank() for field in blanks[type(record)]})

    def operand(original: Operand) -> Operand:
        copy = blanked(original)
        if "weights" in ignored:
            copy.contents, copy.value = None, None if is_weight(copy) else copy.value
        if parts := folded_parts(original.digest):
            copy.contents = None  # It would give the whole digest again.
            copy.digest = folded_digest({key: parts[key] for key in parts if key not in ignored})
        copy.placements = list(map(blanked, copy.placements))
        return copy

    def operands(graph: Graph) -> list[Operand]:
        copies = list(map(operand, graph.operands))
        integers = [
            copy
            for copy in copies
            if copy.role == "parameter" and copy.dtype == "i32" and copy.value is not None
        ]
        if integers and "weights" in ignored:
            biases = dialect_of(module).integer_weights(graph)
            for copy in integers:
                copy.value = None if copy.id in biases else copy.value
        return copies

    graphs = [
        replace(
            blanked(graph),
            operands=operands(graph),
            operations=list(map(blanked, graph.operations)),
        )
        for graph in module.graphs
    ]
    return replace(blanked(module), graphs=graphs)


def is_weight(operand: Operand) -> bool:
    """Return whether its value is a weight, and not a shape or axis that is stored among them."""
    return operand.role == "state" or (operand.role == "parameter" and not is_index(operand))


def is_index(operand: Operand) -> bool:
    """Return whether it has the type of a shape, an axis or an index."""
    return operand.dtype in ("i32", "i64") and operand.quantization is None


# The digest of a folded constant is `folded=1c4e09a2 shape=77b0d3f1 weights=5d2a6e08`: a hash of
# its computation, and one for each thing in that which can be ignored.
COMPUTATION = "folded"


def folded_digest(parts: dict[str, str]) -> str:
    return " ".join(f"{key}={part}" for key, part in parts.items())


def folded_parts(digest: str | None) -> dict[str, str]:
    """Return the parts of a folded constant's digest. Any other digest has none."""
    if not digest or not digest.startswith(f"{COMPUTATION}="):
        return {}
    return dict(part.partition("=")[::2] for part in digest.split())


def lacks_digest(operand: Operand) -> bool:
    """Return whether it has no digest or, if it is folded, none of the weights that it reads."""
    parts = folded_parts(operand.digest)
    return "weights" not in parts if parts else operand.digest is None


# In the canonical form, `weight~Add` is a made-up name and `weight~2` a second real `weight`.
MARK = "~"
_NUMBERED = re.compile(rf"(?s)(.*){MARK}[0-9]+")


def real_name(name: str | None, is_canonical: bool) -> str | None:
    """Return the name as the source gave it. An empty name is as good as none."""
    if not name or not is_canonical or MARK not in name:
        return name or None
    numbered = _NUMBERED.fullmatch(name)
    return numbered[1] if numbered else None
