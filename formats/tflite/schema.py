"""Names and options by number, from the tables that scripts/generate_tflite_tables.py writes."""

import pkgutil
from itertools import repeat
from operator import is_
from typing import Any

import orjson

from irdump.decoding.flatbuffer import Field, File, Tables
from irdump.decoding.flexbuffer import decode
from irdump.model import Value


class Schema:
    """The schema of one file. It warns once of each kind of thing that is newer than itself."""

    def __init__(self, file: File, format: str) -> None:
        self.file = file
        self.is_circle = format == "circle"
        tables = orjson.loads(pkgutil.get_data("irdump.formats.tflite", "tables.json") or b"")
        self._tables: dict[str, dict[str, Any]] = tables["tflite"]
        for name, changes in tables[format].items():
            self._tables.setdefault(name, {}).update(changes)

    def name(self, enum: str, number: int) -> str | None:
        """Return the name of an enum's member, or warn and return None."""
        name: str | None = self._tables[enum].get(str(number))
        if name is None:
            self.file.warn(enum, f"{enum} {number} is new to irdump, and prints by number")
        return name

    def records(self, union: str, tag: int, tables: Tables) -> list[dict[str, Value]]:
        """Return the fields of these members of a union, with names in place of enum numbers."""
        fields = self._tables[union].get(str(tag))
        if fields is None:
            self.file.warn(union, f"{union} {tag} is new to irdump; its fields are left out")
            return [{union: tag} for _ in tables.positions]
        if tables.has_slots_from(max((field[1] + 1 for field in fields), default=0)):
            message = f"{union} {tag} has fields that are new to irdump; they are left out"
            self.file.warn("fields", message)
        columns = {row[0]: self._column(tables, Field(*row[:-1]), row[-1]) for row in fields}
        # Most members are alike, and a copy of the first is quicker to make than a new dict.
        first = {name: column[0] for name, column in columns.items() if column[0] is not None}
        records = [first.copy() for _ in tables.positions]
        for name, column in columns.items():
            if not all(map(is_, column, repeat(column[0]))):
                for record, value in zip(records, column, strict=True):
                    if value is None:
                        record.pop(name, None)
                    else:
                        record[name] = value
        return records

    def _column(self, tables: Tables, field: Field, enum: str | None) -> list[Any]:
        if field.name == "quantized_bias_type":
            # Here the default, which would read as FLOAT32, says that no type was chosen.
            field = field._replace(default=None)
        if field.type == "[B]":
            ranges = tables.ranges(field.slot)
            return [self._flexbuffer(start, size) if size else None for start, size in ranges]
        column = tables.column(field)
        if enum is None:
            return column
        if field.type.startswith("["):
            return [[self.name(enum, number) or number for number in row] for row in column]
        numbers = sorted(set(column) - {None})
        names = {number: self.name(enum, number) or number for number in numbers}
        return list(map(names.get, column))

    def _flexbuffer(self, start: int, size: int) -> Value:
        value = decode(self.file, start, size)
        return self.file.blob(start, size) if value is None else value
