"""Reads many messages of one kind a field at a time, which is twice as fast as one by one.

Protobuf reads messages that lie end to end as a single one, whose repeated fields hold the items
of them all. A mark after each message shows where its items end.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, pairwise
from operator import not_, sub
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError

from irdump.formats.onnx.fields import LENGTH, encoded_field
from irdump.formats.onnx.messages import Messages, as_notes
from irdump.formats.onnx.schema import message_class
from irdump.model import Value

T = TypeVar("T")

# Unguessable, so that no bytes in a file pass for it.
_MARK = os.urandom(8)
_BATCH = 1000


class Column(NamedTuple):
    """One field: the items of all rows, and the number of them up to the end of each row."""

    items: list[bytes]
    ends: Sequence[int]

    def spans(self) -> Iterator[tuple[int, int]]:
        return pairwise(chain((0,), self.ends))

    def rows(self, converted: Iterable[T]) -> list[list[T]]:
        """A value for each item, divided up as the items are."""
        if isinstance(self.ends, range):
            return [[each] for each in converted]
        values = list(converted)
        return [values[start:end] for start, end in self.spans()]

    def filled_rows(self) -> list[tuple[int, list[bytes]]]:
        """The rows that have items, with their numbers."""
        spans = enumerate(self.spans() if self.items else ())
        return [(row, self.items[start:end]) for row, (start, end) in spans if start < end]

    def singles(self) -> list[bytes]:
        """The value in each row of a field that is not repeated."""
        if isinstance(self.ends, range):
            return self.items
        if not self.items:
            return [b""] * len(self.ends)
        return [self.items[end - 1] if start < end else b"" for start, end in self.spans()]


class Table:
    """Encoded nodes or value infos. Each column can be taken once, and is then let go."""

    def __init__(self, messages: Messages, kind: str, rows: list[bytes]) -> None:
        self.messages = messages
        self.size = len(rows)
        try:
            self._columns = _columns(kind, rows)
        except DecodeError as error:
            raise messages.damage(kind, rows) from error

    def take(self, field: str) -> Column:
        return self._columns.pop(field, None) or Column([], [0] * self.size)

    def take_notes(self) -> Iterator[tuple[int, dict[str, Value]]]:
        """For the rows that have any."""
        docs = dict(self.take("doc_string").filled_rows())
        metadata = dict(self.take("metadata_props").filled_rows())
        for row in sorted(docs.keys() | metadata.keys()):
            pairs = [self.messages.parse("Entry", each) for each in metadata.get(row, ())]
            yield row, as_notes(docs[row][-1] if row in docs else b"", pairs)


def tables(messages: Messages, kind: str, rows: Sequence[bytes]) -> Iterator[Table]:
    """In batches, whose copies stay in the processor's cache and reuse one another's memory."""
    for start in range(0, len(rows), _BATCH):
        yield Table(messages, kind, list(rows[start : start + _BATCH]))


def _columns(kind: str, rows: list[bytes]) -> dict[str, Column]:
    parse = message_class(kind).FromString
    # Most fields are in no row at all, and need no marks.
    used = [field for field, _ in parse(b"".join(rows)).ListFields()]
    marks = b"".join([encoded_field(field.number << 3 | LENGTH, _MARK) for field in used])
    merged = parse(marks.join([*rows, b""]))
    return {field.name: _column(getattr(merged, field.name)[:], len(rows)) for field in used}


def _column(marked: list[bytes], size: int) -> Column:
    if len(marked) == 2 * size and marked[1::2].count(_MARK) == size:
        return Column(marked[::2], range(1, size + 1))
    is_mark = [item == _MARK for item in marked]
    ends = list(map(sub, compress(count(), is_mark), count()))
    if len(ends) != size:
        raise DecodeError("a field runs on past the end of its message")
    return Column(list(compress(marked, map(not_, is_mark))), ends)
