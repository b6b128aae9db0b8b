"""Reads many messages of one kind a field at a time, which is twice as fast as one by one.

Protobuf reads messages that lie end to end as a single one, whose repeated fields hold the items
of them all. A mark after each message shows where its items end.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, count, pairwise
from operator import not_, sub
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError

from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, Schema
from irdump.decoding.protobuf.wire import LENGTH, encoded_field

T = TypeVar("T")

# Python makes no new object for a single byte, and this one is neither a name nor a message.
_QUICK_MARK = b"\xff"
# For a damaged file that has the other. It is unguessable, so no bytes in a file pass for it.
_SURE_MARK = os.urandom(8)
_BATCH = 1000


class Column(NamedTuple):
    """One field: the items of all rows, and the number of them up to the end of each row."""

    items: list[bytes]
    ends: Sequence[int]

    def spans(self) -> Iterator[tuple[int, int]]:
        return pairwise(chain((0,), self.ends))

    def rows(self, converted: Iterable[T]) -> list[list[T]]:
        """Return the values, one for each item, as a list for each row."""
        if isinstance(self.ends, range):
            return [[value] for value in converted]
        values = list(converted)
        return [values[start:end] for start, end in self.spans()]

    def filled_rows(self) -> list[tuple[int, list[bytes]]]:
        """Return the rows that have items, with their numbers."""
        spans = enumerate(self.spans() if self.items else ())
        return [(row, self.items[start:end]) for row, (start, end) in spans if start < end]

    def singles(self) -> list[bytes]:
        """Return the value in each row of a field that is not repeated."""
        if isinstance(self.ends, range):
            return self.items
        if not self.items:
            return [b""] * len(self.ends)
        return [self.items[end - 1] if start < end else b"" for start, end in self.spans()]


class Table:
    """Encoded messages of one kind. Each column can be taken once, and is then let go."""

    def __init__(self, messages: Messages, kind: str, rows: list[bytes]) -> None:
        self.messages = messages
        self.size = len(rows)
        try:
            self._columns = _columns(messages.schema, kind, rows, _QUICK_MARK)
        except DecodeError:
            try:
                self._columns = _columns(messages.schema, kind, rows, _SURE_MARK)
            except DecodeError as error:
                raise messages.damage(kind, rows) from error

    def peek(self, field: str) -> Column:
        return self._columns.get(field) or Column([], [0] * self.size)

    def take(self, field: str) -> Column:
        return self._columns.pop(field, None) or Column([], [0] * self.size)


def tables(messages: Messages, kind: str, rows: Sequence[bytes]) -> Iterator[Table]:
    """Yield the rows in batches, which stay in the processor's cache and reuse memory."""
    for start in range(0, len(rows), _BATCH):
        yield Table(messages, kind, list(rows[start : start + _BATCH]))


def split_off(
    messages: Messages, kind: str, lazies: Iterable[bytes], fields: Mapping[str, str]
) -> tuple[Message, dict[str, list[Table]]]:
    """Return a message without those fields, and the rows of each, which are of the kind given.

    It is decoded in parts, since a whole graph would be a second copy of itself in memory.
    """
    rest = bytearray()
    parts: dict[str, list[Table]] = {field: [] for field in fields}
    for part in chain.from_iterable(messages.parts(kind, lazy) for lazy in lazies):
        message = messages.parse(kind, part)
        for field, row_kind in fields.items():
            parts[field] += tables(messages, row_kind, getattr(message, field))
            message.ClearField(field)
        rest += message.SerializeToString()
    return messages.parse(kind, bytes(rest)), parts


def _columns(schema: Schema, kind: str, rows: list[bytes], mark: bytes) -> dict[str, Column]:
    parse = schema.message_class(kind).FromString
    # Most fields are in no row at all, and need no marks.
    used = [field for field, _ in parse(b"".join(rows)).ListFields()]
    marks = b"".join([encoded_field(field.number << 3 | LENGTH, mark) for field in used])
    merged = parse(marks.join([*rows, b""]))
    return {field.name: _column(getattr(merged, field.name)[:], len(rows), mark) for field in used}


def _column(marked: list[bytes], size: int, mark: bytes) -> Column:
    if len(marked) == 2 * size and marked[1::2].count(mark) == size:
        if mark in (items := marked[::2]):
            raise DecodeError("a field holds the mark")
        return Column(items, range(1, size + 1))
    is_mark = [item == mark for item in marked]
    ends = list(map(sub, compress(count(), is_mark), count()))
    if len(ends) != size:
        raise DecodeError("a field runs on past the end of its message")
    return Column(list(compress(marked, map(not_, is_mark))), ends)
