"""Format versions. A file states the lowest one that holds its content.

A release then answers a file with fields that it does not know with "upgrade irdump", and opens
every other one.
"""

from collections.abc import Sequence
from operator import attrgetter, countOf

from irdump.model.fields import Field, later_fields
from irdump.model.records import Module, Operand, Operation

VERSION = 2
"""The newest version of the JSON, msgpack and text formats."""


def lowest_version(module: Module, *, notes: bool = True) -> int:
    """Return the version to write. Without `notes`, the fields that count as notes are left out."""

    used = []
    for graph in module.graphs:
        used += later_fields_used(Operation, graph.operations, notes)
        fields = later_fields_used(Operand, graph.operands, notes)
        if fields and not notes:
            # Where a constant is small enough to print, how it is stored counts as a note.
            shown = [operand for operand in graph.operands if operand.value is None]
            fields = later_fields_used(Operand, shown, notes)
        used += fields
    return max((field.about.since for field in used), default=1)


def later_fields_used(kind: type, records: Sequence[object], notes: bool) -> list[Field]:
    """Return the fields newer than version 1 that any of the records sets."""
    return [
        field
        for name, field in later_fields(kind).items()
        if (notes or not field.about.is_note)
        and countOf(map(attrgetter(name), records), field.blank()) < len(records)
    ]
