"""Format versions 1 and 2 kept in `notes` what version 3 declares as fields.

A note that did not have the form which those versions read stays a note.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from irdump.model.faults import add_fault
from irdump.model.records import Graph, Module, Operand, Operation, UnplacedTime

FIELDS_VERSION = 3

Noted = Module | Graph | Operand | Operation

_FAULTS: dict[type, tuple[str, ...]] = {
    Graph: ("unimported_domains",),
    Operation: ("inference_error", "duplicate_name"),
    Operand: (
        "weight_file",
        "stored_bytes",
        "duplicate_name",
        "shadows",
        "declared_type",
        "untyped",
    ),
}


def migrate(module: Module) -> None:
    """Move the notes of a module that was read from an earlier version into its fields."""
    for record, key, field, value in list(notes_to_move(module)):
        del record.notes[key]
        if field == "faults" and not isinstance(record, Module):
            add_fault(record, key, value)
        elif field == "incidental" and isinstance(record, Graph | Operand):
            record.incidental = tuple(sorted({*record.incidental, value}))
        elif field is not None:
            setattr(record, field, value)


def notes_to_move(module: Module) -> Iterator[tuple[Noted, str, str | None, Any]]:
    """Yield each such note's record and key, with the field that takes it and the value there."""
    lists: list[list[Any]] = [[module], module.graphs]
    lists += [records for graph in module.graphs for records in (graph.operands, graph.operations)]
    # Most notes never were fields, so each key is tried only where some version read it.
    for records in lists:
        for record in filter(attrgetter("notes"), records):
            if not _KEYS.isdisjoint(record.notes):
                for key, note in record.notes.items():
                    if moved := _as_field(record, key, note, module.format):
                        yield record, key, *moved


_KEYS = frozenset(key for keys in _FAULTS.values() for key in keys) | {
    *("cut", "inner_name", "folded", "inferred_shape", "strides", "value", "version", "node_index"),
    *("profiled_dimensions", "guessed_size", "unplaced", "unplaced_seconds"),
}


def _as_field(
    record: Noted, key: str, note: Any, format: str | None
) -> tuple[str | None, Any] | None:
    """Return the field and its value. The field is None where the note follows from the rest."""
    match record, key, note:
        case _ if key in _FAULTS.get(type(record), ()):
            return "faults", note
        case Operand(), "cut", _:
            return "incidental", "position"
        case Operand() | Graph(), "inner_name", _:
            return "incidental", "name"
        case Operand(), "folded", str():
            return "digest", note
        case Operand(), "inferred_shape", list():
            return key, _shape(note)
        case Operand(), "strides", list() if format == "pt2" and "contiguous" not in record.notes:
            return key, _shape(note)
        case Operand(), "value", str() if format == "mlir":
            return "printed_name", note.removeprefix("%")
        case Operation(), "version", _ if type(note) is int and format in ("tflite", "circle"):
            return key, note
        case Operation(id=number), "node_index", _ if type(note) is int:
            return key, None if note == number else note
        case Module(), "guessed_size", _ if type(note) is int:
            return key, note
        case Module(), "profiled_dimensions", dict() if set(map(type, note.values())) <= {int}:
            return key, note
        case Module(), "unplaced", list():
            return key, list(_unplaced(note))
        case Module(), "unplaced_seconds", float():
            return (
                (None, None) if "unplaced" in record.notes else ("unplaced", [UnplacedTime(note)])
            )
    return None


def _shape(sizes: list[Any]) -> tuple[int | str | None, ...]:
    return tuple(size if type(size) in (int, str) else None for size in sizes)


def _unplaced(entries: list[Any]) -> Iterator[UnplacedTime]:
    for entry in entries:
        if isinstance(entry, dict) and isinstance(seconds := entry.get("seconds"), float):
            texts = {key: str(entry[key]) for key in ("type", "name", "backend") if key in entry}
            yield UnplacedTime(seconds, **texts)
