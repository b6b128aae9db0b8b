"""Reads FlatBuffers with no generated code, and trusts no offset in them.

A table starts with the way to its vtable, which says where each field lies, by slot. Tables of one
type are read together, a field at a time, which is several times faster than one by one:

    SUBGRAPH = Slots("SubGraph", "tensors inputs outputs operators name")
    [subgraphs] = File(source).root().table_vectors(MODEL.subgraphs)
    subgraphs.strings(SUBGRAPH.name)            # ["main", "body"]
    subgraphs.vectors(SUBGRAPH.inputs, "i")     # [[0], [0, 1]]
"""

import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice, repeat
from math import gcd
from operator import add, itemgetter
from typing import Any, NamedTuple, TypeVar

from irdump.decoding import weights
from irdump.errors import ReadError
from irdump.model import Operand, Value
from irdump.plugin.source import Source

MAX_REREADING = 16
"""How many times its own size may be read from a file, through parts that it shares."""

MAX_KEPT_BYTES = 4096
"""Longer strings and blobs, such as a program compiled for an accelerator, count as weights."""

STRING = "string"

_MAX_SLOTS = 32
_NO_FIELDS = (0,) * _MAX_SLOTS
# The records made from a table outweigh the four bytes that can point to it.
_TABLE_COST = 32

T = TypeVar("T")
Range = tuple[int, int]
"""A start, counted from the start of the file, and a size."""


class Slots:
    """The slots of one type of table, as attributes named after its fields.

    List the fields in the schema's order, deprecated ones included. A union takes two slots, its
    tag's and its member's: in `Slots("Node", "name value_type value")`, `value_type` is 1.
    """

    def __init__(self, table: str, fields: str) -> None:
        self._table = table
        self._slots = {field: slot for slot, field in enumerate(fields.split())}

    def __getattr__(self, field: str) -> int:
        if field not in self._slots:
            raise AttributeError(f"{self} has no field {field}")
        return self._slots[field]

    def __len__(self) -> int:
        return len(self._slots)

    def __str__(self) -> str:
        return self._table


class Field(NamedTuple):
    """A field that `Tables.column` can read from its description alone."""

    name: str
    slot: int
    type: str
    """A `struct` code such as `i`, such a code in brackets for a vector, or `STRING`."""
    default: Value = 0


class File:
    """The bytes that hold one or more FlatBuffers."""

    def __init__(self, source: Source) -> None:
        if sys.byteorder != "little":
            raise ReadError("is a FlatBuffer, which irdump reads only on little-endian machines")
        self.source = source
        self.data = source.data
        self.warn = source.warn_once

    def root(self, start: int = 0, size: int | None = None) -> "Tables":
        """Return the root table of the FlatBuffer in that range, by default the whole file."""
        size = len(self.data) - start if size is None else size
        self.check_range(start, max(size, 8), "a FlatBuffer")
        buffer = Buffer(self, start, max(size, 8))
        return Tables(buffer, buffer.checked([buffer.words[0]]))

    def spend(self, size: int) -> None:
        """Account for bytes that go into the model. Call this before making copies of them."""
        self.source.budget.spend(size, times=MAX_REREADING)

    def check_range(self, start: int, size: int, what: str) -> None:
        """Raise `ReadError` unless the range lies in the file. `what` names it in the message."""
        if start + size > len(self.data):
            cause = f"{what} of {size:,} bytes runs past the end of the file, which is cut short"
            raise ReadError(f"{cause} or damaged", f"byte {start}")

    def set_contents(self, operand: Operand, start: int, size: int) -> None:
        """Give a constant its small value, or its size and a handle on that range."""
        weights.set_stored(operand, self.source, self.data, start, size)

    def blob(self, start: int, size: int) -> Value:
        """Return the bytes in that range for an attribute, or their summary if they are many."""
        if size > MAX_KEPT_BYTES:
            return self.summary(start, size)
        self.spend(size)
        return self.data[start : start + size]

    def summary(self, start: int, size: int) -> dict[str, Value]:
        """Return `{"size": 8192}` for that range."""
        return weights.blob_summary(self.source, self.data, start, size)


class Buffer:
    """One FlatBuffer. Positions count from its start, and 0 stands for something absent."""

    def __init__(self, file: File, start: int, size: int) -> None:
        self.file = file
        self.start = start
        self.size = size
        self.view = memoryview(file.data)[start : start + size]
        self.words = self.view[: size & ~3].cast("I")
        self.signed_words = self.view[: size & ~3].cast("i")
        self._vtables: dict[int | None, tuple[int, ...]] = {None: _NO_FIELDS}

    def damage(self, position: int, cause: str) -> ReadError:
        """Return the error for damage at that position."""
        place = f"byte {self.start + position}"
        return ReadError(f"{cause}; the file is cut short or damaged", place)

    def checked(self, positions: list[int]) -> list[int]:
        """Return the positions, or raise `ReadError` if one is unaligned or past the end."""
        if (last := max(positions, default=0)) + 4 > self.size:
            raise self.damage(last, "an offset points here, past the end")
        if gcd(*positions) % 4:
            odd = next(position for position in positions if position & 3)
            raise self.damage(odd, "an offset points here, where nothing can start")
        return positions

    def vtable(self, position: int | None) -> tuple[int, ...]:
        """Return, for each slot, how far its field lies from the start of the table, or 0."""
        if position is not None and position not in self._vtables:
            fits = 0 <= position <= self.size - 4
            size = struct.unpack_from("<H", self.view, position)[0] if fits else 0
            if size < 4 or position + size > self.size:
                raise self.damage(max(position, 0), "a table's list of fields should be here")
            count = min(size // 2 - 2, _MAX_SLOTS)
            offsets = struct.unpack_from(f"<{count}H", self.view, position + 4)
            self._vtables[position] = offsets + _NO_FIELDS[count:]
        return self._vtables[position]


class Tables:
    """Tables of one type. A method that reads a field returns a list, with an item a table.

    A table that is absent reads as one with no fields. Slots count from 0.
    """

    def __init__(self, buffer: Buffer, positions: list[int]) -> None:
        self.buffer = buffer
        self.positions = positions
        signed = buffer.signed_words
        self._vtable_of = [at - signed[at >> 2] if at else None for at in positions]
        self._vtables = {at: buffer.vtable(at) for at in dict.fromkeys(self._vtable_of)}
        self._last = max(positions, default=0)

    def __len__(self) -> int:
        return len(self.positions)

    def rows(self, indices: Iterable[int]) -> "Tables":
        """Return the tables at those indices."""
        return Tables(self.buffer, list(map(self.positions.__getitem__, indices)))

    def has(self, slot: int) -> bool:
        """Return whether any of the tables has that field."""
        return any(vtable[slot] for vtable in self._vtables.values())

    def having(self, slot: int) -> tuple[list[int], "Tables"]:
        """Return the indices of the tables that have that field, and those tables."""
        indices = list(compress(range(len(self)), self._offsets(slot, 1) or ()))
        return indices, self.rows(indices)

    def has_slots_from(self, slot: int) -> bool:
        """Return whether any of the tables has a field in that slot or a later one."""
        return any(any(vtable[slot:]) for vtable in self._vtables.values())

    def expect(self, slots: Slots) -> "Tables":
        """Return these tables, and warn once if a newer schema has given them more fields."""
        if self.has_slots_from(len(slots)):
            message = f"{slots} has fields that are new to irdump; they are left out"
            self.buffer.file.warn(f"fields of {slots}", message)
        return self

    def scalars(self, slot: int, code: str, default: Value = 0) -> list[Any]:
        """Return the number in that field of each table. `code` is its type, as in `struct`."""
        scalar = struct.Struct(f"<{code}")
        offsets = self._offsets(slot, scalar.size)
        if offsets is None:
            return [default] * len(self)
        view, unpack = self.buffer.view, scalar.unpack_from
        return [
            unpack(view, at + offset)[0] if offset else default
            for at, offset in zip(self.positions, offsets, strict=False)
        ]

    def strings(self, slot: int) -> list[str | None]:
        """Return the string in that field of each table, or None where it is absent."""
        targets, lengths = self._vectors(slot, 1, terminator=1)
        self.buffer.file.spend(sum(lengths))
        data, skip = self.buffer.file.data, self.buffer.start + 4
        return [
            data[(first := at + skip) : first + length].decode("utf-8", "backslashreplace")
            if at
            else None
            for at, length in zip(targets, lengths, strict=True)
        ]

    def vectors(self, slot: int, code: str) -> list[list[Any]]:
        """Return the list of numbers in that field of each table. An absent one is empty."""
        width = struct.calcsize(f"<{code}")
        targets, lengths = self._vectors(slot, width)
        self.buffer.file.spend(sum(lengths) * width)
        pairs = zip(targets, lengths, strict=True)
        if code == "i":
            # Most operators have one or two inputs, and slicing a memoryview costs more than that.
            first, second = self.buffer.signed_words[1:], self.buffer.signed_words[2:]
            return [
                [first[at >> 2]]
                if length == 1
                else [first[at >> 2], second[at >> 2]]
                if length == 2
                else first[at >> 2 : (at >> 2) + length].tolist()
                for at, length in pairs
            ]
        view = self.buffer.view
        return [
            list(struct.unpack_from(f"<{length}{code}", view, at + 4)) if length else []
            for at, length in pairs
        ]

    def shapes(self, slot: int) -> list[tuple[int, ...]]:
        """Return each table's vector of 32-bit integers as a tuple. Equal ones share one."""
        targets, lengths = self._vectors(slot, 4)
        self.buffer.file.spend(sum(lengths) * 4)
        data, skip = self.buffer.file.data, self.buffer.start + 4
        packed = [
            data[at + skip : at + skip + 4 * length]
            for at, length in zip(targets, lengths, strict=True)
        ]
        decoded = {raw: struct.unpack(f"<{len(raw) // 4}i", raw) for raw in set(packed)}
        return list(map(decoded.__getitem__, packed))

    def ranges(self, slot: int, width: int = 1) -> list[Range]:
        """Return where each table's vector lies in the file, for elements of `width` bytes."""
        skip = self.buffer.start + 4
        targets, lengths = self._vectors(slot, width)
        return [(at + skip, length * width) for at, length in zip(targets, lengths, strict=True)]

    def tables(self, slot: int) -> "Tables":
        """Return the tables that these hold in that field."""
        return Tables(self.buffer, self._targets(slot))

    def table_vectors(self, slot: int) -> list["Tables"]:
        """Return the vector of tables in that field of each table. An absent one is empty."""
        buffer = self.buffer
        targets, lengths = self._vectors(slot, 4)
        buffer.file.spend(sum(lengths) * _TABLE_COST)
        vectors = []
        for at, length in zip(targets, lengths, strict=True):
            offsets = buffer.words[(at >> 2) + 1 : (at >> 2) + 1 + length]
            places = range(at + 4, at + 4 + 4 * length, 4)
            vectors.append(Tables(buffer, buffer.checked(list(map(add, places, offsets)))))
        return vectors

    def children(self, slot: int) -> tuple["Tables", list[int]]:
        """Return the tables in all those vectors as one, and the length of each vector."""
        positions, lengths = self._pointed_to(slot)
        self.buffer.file.spend(len(positions) * _TABLE_COST)
        return Tables(self.buffer, positions), lengths

    def string_vectors(self, slot: int) -> list[list[bytes]]:
        """Return the list of strings in that field of each table, not decoded."""
        buffer = self.buffer
        positions, lengths = self._pointed_to(slot)
        spans = [(at + 4, at + 4 + buffer.words[at >> 2]) for at in positions]
        if spans and (last := max(spans, key=itemgetter(1)))[1] >= buffer.size:
            raise buffer.damage(last[0] - 4, "a string runs past the end")
        buffer.file.spend(sum(end - start for start, end in spans))
        strings = (bytes(buffer.view[start:end]) for start, end in spans)
        return [list(islice(strings, length)) for length in lengths]

    def _pointed_to(self, slot: int) -> tuple[list[int], list[int]]:
        """Return where the offsets in all those vectors point, and the length of each vector."""
        targets, lengths = self._vectors(slot, 4)
        self.buffer.file.spend(sum(lengths) * 4)
        words = self.buffer.words
        positions = [
            place + words[place >> 2]
            for at, length in zip(targets, lengths, strict=True)
            for place in range(at + 4, at + 4 + 4 * length, 4)
        ]
        return self.buffer.checked(positions), lengths

    def members(self, slot: int) -> Iterator[tuple[int, list[int], "Tables"]]:
        """Yield each tag of a union, the indices of the tables that have it, and their members.

        The tag is in that slot, and the member in the next. Tag 0 stands for no member.
        """
        if not self.has(slot):
            return
        tags, targets = self.scalars(slot, "B"), self._targets(slot + 1)
        by_tag: dict[int, list[int]] = {tag: [] for tag in dict.fromkeys(tags) if tag}
        for index in compress(range(len(tags)), tags):
            by_tag[tags[index]].append(index)
        for tag, indices in by_tag.items():
            yield tag, indices, Tables(self.buffer, list(map(targets.__getitem__, indices)))

    def unions(self, slot: int, read: Callable[[int, "Tables"], Sequence[T]]) -> list[T | None]:
        """Return what `read(tag, members)` makes of each table's member, or None for no member."""
        decoded: list[T | None] = [None] * len(self)
        for tag, indices, members in self.members(slot):
            for index, member in zip(indices, read(tag, members), strict=True):
                decoded[index] = member
        return decoded

    def column(self, field: Field) -> list[Any]:
        """Return that field of each table."""
        if field.type == STRING:
            return self.strings(field.slot)
        if field.type.startswith("["):
            return self.vectors(field.slot, field.type[1])
        return self.scalars(field.slot, field.type, field.default)

    def _offsets(self, slot: int, width: int) -> Iterable[int] | None:
        """Return how far that field lies from the start of each table, or None if none has it.

        Where all the tables agree, this is one number repeated without end.
        """
        offsets = {at: vtable[slot] for at, vtable in self._vtables.items()}
        distinct = set(offsets.values())
        if not any(distinct):
            return None
        if self._last + max(distinct) + width > self.buffer.size:
            for at, vtable in zip(self.positions, self._vtable_of, strict=True):
                if offsets[vtable] and at + offsets[vtable] + width > self.buffer.size:
                    raise self.buffer.damage(at, "this table runs past the end")
        if len(distinct) == 1:
            return repeat(*distinct)
        return map(offsets.__getitem__, self._vtable_of)

    def _targets(self, slot: int) -> list[int]:
        """Return the position that this field of each table points to, or 0 where it is absent."""
        offsets = self._offsets(slot, 4)
        if offsets is None:
            return [0] * len(self)
        words = self.buffer.words
        return self.buffer.checked(
            [
                (place := at + offset) + words[place >> 2] if offset else 0
                for at, offset in zip(self.positions, offsets, strict=False)
            ]
        )

    def _vectors(self, slot: int, width: int, terminator: int = 0) -> tuple[list[int], list[int]]:
        """Return the positions and the lengths of the vectors in that field."""
        targets, words = self._targets(slot), self.buffer.words
        lengths = [words[at >> 2] if at else 0 for at in targets]
        room = self.buffer.size - 4 - terminator
        if max(targets, default=0) + max(lengths, default=0) * width > room:
            for at, length in zip(targets, lengths, strict=True):
                if at + length * width > room:
                    cause = f"a vector of {length * width:,} bytes runs past the end"
                    raise self.buffer.damage(at, cause)
        return targets, lengths
