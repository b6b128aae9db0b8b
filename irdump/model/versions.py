"""Format versions. A file states the lowest one that holds its content.

A release then answers a file with fields that it does not know with "upgrade irdump", and opens
every other one.
"""

from collections.abc import Sequence
from operator import attrgetter, countOf

from irdump.model.fields import Field, later_fields
from irdump.model.records import Graph, Module, Operand, Operation

VERSION = 2
"""The newest version of the JSON, msgpack and text formats."""


def lowest_version(module: Module, *, notes: bool = True) -> int:
    """Return the version to write. Without `notes`, the fields that count as notes are left out."""

    def operands(graph: Graph) -> list[Operand]:
        # Where a constant is small enough to print, how it is stored counts as a note.
        return [operand for operand in graph.operands if notes or operand.value is None]

    used = [
        field
        for graph in module.graphs
        for kind, records in ((Operand, operands(graph)), (Operation, graph.operations))
        for field in later_fields_used(kind, records, notes)
    ]
    return max((field.about.since for field in used), default=1)


def later_fields_used(kind: type, records: Sequence[object], notes: bool) -> list[Field]:
    """Return the fields newer than version 1 that any of the records sets."""
    return [
        field
        for name, field in later_fields(kind).items()
        if (notes or not field.about.is_note)
        and countOf(map(attrgetter(name), records), field.blank()) < len(records)
    ]
