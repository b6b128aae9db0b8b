"""The tables of a dump, each of which maps ids to records."""

import mmap
import re
from collections.abc import Callable
from typing import Any

import orjson

from irdump.decoding.json_fields import items, optional, required
from irdump.errors import ReadError
from irdump.formats.megengine.fields import Fields
from irdump.notation.literals import printable

RecordReader = Callable[[str, Any], None]

_GRAPH_TABLES = ("operator", "var", "mem_chunk")
_PROFILE_TABLES = ("opr_footprint", "device", "host")

# Small enough for a piece and all that is parsed from it to stay in the processor's cache.
_PIECE_BYTES = 1 << 16
_find_record_end = re.compile(rb'\}(,\s*)"(?:chk)?\d+": \{').search


class Tables:
    """The tables of a document that has been parsed whole."""

    def __init__(self, document: Fields) -> None:
        self._document = document

    def read(self, name: str, read_record: RecordReader) -> None:
        table, place = self.table(name)
        _read_records(table, read_record, place)

    def table(self, name: str) -> tuple[Fields, str]:
        holder, place = self._holder("graph_exec" if name in _GRAPH_TABLES else "profiler")
        fetch = required if name in ("operator", "var") else optional
        return fetch(holder, name, dict, place) or {}, f"{place}.{name}" if place else name

    def computing_sequence(self) -> list[str]:
        holder, place = self._holder("graph_exec")
        required(holder, "comp_seq", list, place)
        return items(holder, "comp_seq", str, place)

    def _holder(self, key: str) -> tuple[Fields, str]:
        """Return the object under that key and its place, or the top one outside a profile."""
        holder = optional(self._document, key, dict, "")
        return (self._document, "") if holder is None else (holder, key)


class StreamedTables:
    """The tables of a large file, parsed piece by piece as they are read.

    Parsed whole, a dump takes seven times its size, and most of the time goes into getting that
    memory. Pieces are cut where records seem to end. A wrong cut leaves invalid JSON, so this
    either gives what `Tables` gives or raises a ReadError, whose message is not for the user.
    """

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        self._spans: list[tuple[int, int]] = []

    def read(self, name: str, read_record: RecordReader) -> None:
        header = f'"{name}": {{'.encode()
        # A table never lies inside another, so those that have been read need no search.
        header_at = next(
            (at for gap in self._gaps() if (at := self._data.find(header, *gap)) >= 0), -1
        )
        if header_at < 0:
            return
        start = position = header_at + len(header)
        while True:
            cut = _find_record_end(self._data, position + _PIECE_BYTES)
            piece = b"{%b}" % self._data[position : cut.start(1) if cut else None]
            try:
                records = orjson.loads(piece)
            except orjson.JSONDecodeError as error:
                # The table ends within this piece, and the parser stopped at what follows it.
                piece = piece[: error.pos].rstrip()
                _read_records(_parse(piece), read_record, name)
                self._spans.append((start, position + len(piece) - len(b"{}")))
                return
            if cut is None:
                raise ReadError("is cut short")
            _read_records(records, read_record, name)
            position = cut.end(1)

    def computing_sequence(self) -> list[str]:
        """Return the operators' keys in order. Read the tables first: this parses all the rest."""
        rest = Tables(_parse(b"".join([self._data[start:end] for start, end in self._gaps()])))
        if any(rest.table(name)[0] for name in _GRAPH_TABLES + _PROFILE_TABLES):
            raise ReadError("has a table that is spaced in another way")
        return rest.computing_sequence()

    def _gaps(self) -> list[tuple[int, int]]:
        """Return the ranges of the file that lie outside the tables read so far."""
        edges = [0, *(edge for span in sorted(self._spans) for edge in span), len(self._data)]
        return list(zip(edges[::2], edges[1::2], strict=True))


def _parse(text: bytes) -> Fields:
    try:
        document: Fields = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ReadError("is not strict JSON") from error
    return document


def _read_records(records: Fields, read_record: RecordReader, place: str) -> None:
    """Give each record to the reader, and turn its faults into a `ReadError` with their place.

    Readers index records without checking them first, since there are millions of fields.
    """
    for key, record in records.items():
        try:
            read_record(key, record)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as fault:
            raise ReadError(_cause(fault), f"{place}.{printable(key[:40])}") from fault


def _cause(fault: Exception) -> str:
    if isinstance(fault, KeyError):
        return f'lacks the key "{fault.args[0]}"'
    if isinstance(fault, ValueError):
        return str(fault)
    return "holds a value of another kind than MegEngine writes there"
