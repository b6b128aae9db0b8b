"""Format versions. A file states the lowest one that holds its content.

A release then answers a file with fields that it does not know with "upgrade irdump", and opens
every other one.
"""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter, countOf

from irdump.model.fields import NOTES, Field, later_fields, sieve
from irdump.model.records import Graph, Module, Operand, Operation

VERSION = 3
"""The newest version of the JSON, msgpack and text formats."""

# For so few, compiling a sieve would cost more than it saves.
_FEW_RECORDS = 1000


def lowest_version(module: Module, detail: int = NOTES, used: list[Field] | None = None) -> int:
    """Return the version to write, for a file with the fields of that level of detail.

    `used` has the later fields that its operands and operations set, if the caller knows them.
    """
    if detail == NOTES:
        from irdump.model.migration import FIELDS_VERSION, notes_to_move

        # A reader would take such a note of an earlier version for a field.
        if any(notes_to_move(module)):
            return FIELDS_VERSION
    if used is None:
        used = []
        for graph in module.graphs:
            used += later_fields_used(Operation, graph.operations, detail)
            used += later_fields_used(Operand, graph.operands, detail)
    used = used + module_fields_used(module) + later_fields_used(Graph, module.graphs, detail)
    return max((field.about.since for field in used), default=1)


def module_fields_used(module: Module) -> list[Field]:
    """Return the module's own fields newer than version 1 that a file has to state."""
    is_implied = module.dialect == module.implied_dialect
    used = later_fields_used(Module, [module], NOTES)
    return [field for field in used if not (field.name == "dialect" and is_implied)]


def later_fields_used(kind: type, records: Sequence[object], detail: int) -> list[Field]:
    """Return the fields newer than version 1, up to that detail, that any of the records sets."""
    names = _later_names(kind, detail)
    if len(records) > _FEW_RECORDS:
        records = sieve(kind, names)(records)
    fields = map(later_fields(kind).__getitem__, names if records else ())
    return [
        field
        for field in fields
        if countOf(map(attrgetter(field.name), records), field.blank()) < len(records)
    ]


@cache
def _later_names(kind: type, detail: int) -> tuple[str, ...]:
    return tuple(name for name, field in later_fields(kind).items() if field.about.detail <= detail)
