"""Reads FlatBuffers with no generated code, and trusts no offset in them.

Tables of one type are read together, a field at a time. One comprehension for each column is
several times faster than an object and a call for each field of each table.
"""

import struct
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import or_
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


class Field(NamedTuple):
    """`type` is a `struct` code, such a code in brackets for a vector, or `STRING`."""

    name: str
    slot: int
    type: str
    default: Value = 0


class File:
    """The bytes that hold one or more FlatBuffers."""

    def __init__(self, source: Source) -> None:
        if sys.byteorder != "little":
            raise ReadError("is a FlatBuffer, which irdump reads only on little-endian machines")
        self.source = source
        self.data = source.data
        self.warn = source.warn_once
        self._digests: dict[tuple[Range, ...], str] = {}

    def root(self, start: int = 0, size: int | None = None) -> "Tables":
        """The root table of the FlatBuffer in that range."""
        size = len(self.data) - start if size is None else size
        self.check_range(start, max(size, 8), "a FlatBuffer")
        buffer = Buffer(self, start, max(size, 8))
        return Tables(buffer, buffer.checked([buffer.words[0]]))

    def spend(self, size: int) -> None:
        """Account for bytes that go into the model. Call this before making copies of them."""
        self.source.budget.spend(size, times=MAX_REREADING)

    def check_range(self, start: int, size: int, what: str) -> None:
        if start + size > len(self.data):
            cause = f"{what} of {size:,} bytes runs past the end of the file, which is cut short"
            raise ReadError(f"{cause} or damaged", f"byte {start}")

    def set_contents(self, operand: Operand, start: int, size: int) -> None:
        """Elements in a layout of their own have no row order to be shown in."""
        if operand.layout:
            operand.size = size
        else:
            weights.set_contents(operand, self.data, start, size, digests=False)
        operand.digest = self.digest((start, size))

    def blob(self, start: int, size: int) -> Value:
        """Bytes for an attribute, or a summary where there are too many."""
        if size > MAX_KEPT_BYTES:
            return self.summary(start, size)
        self.spend(size)
        return self.data[start : start + size]

    def summary(self, start: int, size: int) -> dict[str, Value]:
        digest = self.digest((start, size))
        return {"size": size, "digest": digest} if digest else {"size": size}

    def digest(self, *ranges: Range) -> str | None:
        """Of the ranges end to end, on request. Weights that tensors share are hashed once."""
        if not self.source.digests:
            return None
        if ranges not in self._digests:
            self.spend(sum(size for _, size in ranges))
            pieces = (piece for each in ranges for piece in weights.chunks(self.data, *each))
            self._digests[ranges] = weights.digest(pieces)
        return self._digests[ranges]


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
        place = f"byte {self.start + position}"
        return ReadError(f"{cause}; the file is cut short or damaged", place)

    def checked(self, positions: list[int]) -> list[int]:
        """The positions, once each is known to be that of a word."""
        if (last := max(positions, default=0)) + 4 > self.size:
            raise self.damage(last, "an offset points here, past the end")
        if reduce(or_, positions, 0) & 3:
            odd = next(position for position in positions if position & 3)
            raise self.damage(odd, "an offset points here, where nothing can start")
        return positions

    def vtable(self, position: int | None) -> tuple[int, ...]:
        """For each slot, how far its field lies from the start of the table, or 0."""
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
    """Tables of one type. Each method gives a list with an item for each table.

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
        return Tables(self.buffer, [self.positions[index] for index in indices])

    def has(self, slot: int) -> bool:
        """Whether any of the tables has that field."""
        return any(vtable[slot] for vtable in self._vtables.values())

    def having(self, slot: int) -> tuple[list[int], "Tables"]:
        """The indices of the tables that have that field, and those tables."""
        offsets = self._offsets(slot, 1) or ()
        indices = [
            index for index, offset in zip(range(len(self)), offsets, strict=False) if offset
        ]
        return indices, self.rows(indices)

    def has_slots_from(self, slot: int) -> bool:
        """Whether a newer schema has added fields to those that the caller knows."""
        return any(any(vtable[slot:]) for vtable in self._vtables.values())

    def scalars(self, slot: int, code: str, default: Value = 0) -> list[Any]:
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
        """Vectors of scalars. One that is absent is empty."""
        width = struct.calcsize(f"<{code}")
        targets, lengths = self._vectors(slot, width)
        self.buffer.file.spend(sum(lengths) * width)
        pairs = zip(targets, lengths, strict=True)
        if code == "i":
            # Most operators have one output, and slicing a memoryview costs more than indexing it.
            signed = self.buffer.signed_words[1:]
            return [
                [signed[at >> 2]] if length == 1 else signed[at >> 2 : (at >> 2) + length].tolist()
                for at, length in pairs
            ]
        view = self.buffer.view
        return [
            list(struct.unpack_from(f"<{length}{code}", view, at + 4)) if length else []
            for at, length in pairs
        ]

    def shapes(self, slot: int) -> list[tuple[int, ...]]:
        """Vectors of 32-bit integers that often repeat. Equal ones are decoded and held once."""
        targets, lengths = self._vectors(slot, 4)
        self.buffer.file.spend(sum(lengths) * 4)
        data, skip = self.buffer.file.data, self.buffer.start + 4
        packed = [
            data[(first := at + skip) : first + 4 * length]
            for at, length in zip(targets, lengths, strict=True)
        ]
        decoded = {each: struct.unpack(f"<{len(each) // 4}i", each) for each in set(packed)}
        return list(map(decoded.__getitem__, packed))

    def ranges(self, slot: int, width: int = 1) -> list[Range]:
        """Where the elements of each vector lie in the file. They are not read."""
        skip = self.buffer.start + 4
        targets, lengths = self._vectors(slot, width)
        return [(at + skip, length * width) for at, length in zip(targets, lengths, strict=True)]

    def tables(self, slot: int) -> "Tables":
        """The table that each one holds in that field."""
        return Tables(self.buffer, self._targets(slot))

    def table_vectors(self, slot: int) -> list["Tables"]:
        buffer = self.buffer
        targets, lengths = self._vectors(slot, 4)
        buffer.file.spend(sum(lengths) * _TABLE_COST)
        found = []
        for at, length in zip(targets, lengths, strict=True):
            offsets = buffer.words[(at >> 2) + 1 : (at >> 2) + 1 + length]
            places = range(at + 4, at + 4 + 4 * length, 4)
            positions = [place + offset for place, offset in zip(places, offsets, strict=True)]
            found.append(Tables(buffer, buffer.checked(positions)))
        return found

    def members(self, slot: int) -> Iterator[tuple[int, list[int], "Tables"]]:
        """Each tag of a union but 0, the indices of the tables that have it, and their members.

        The tag is in that slot, and the member in the next.
        """
        if not self.has(slot):
            return
        by_tag: dict[int, list[int]] = defaultdict(list)
        for index, tag in enumerate(self.scalars(slot, "B")):
            if tag:
                by_tag[tag].append(index)
        targets = self._targets(slot + 1)
        for tag, indices in by_tag.items():
            yield tag, indices, Tables(self.buffer, [targets[index] for index in indices])

    def unions(self, slot: int, read: Callable[[int, "Tables"], Sequence[T]]) -> list[T | None]:
        """What `read(tag, members)` makes of each table's member, and None where it has none."""
        found: list[T | None] = [None] * len(self)
        for tag, indices, members in self.members(slot):
            for index, item in zip(indices, read(tag, members), strict=True):
                found[index] = item
        return found

    def column(self, field: Field) -> list[Any]:
        if field.type == STRING:
            return self.strings(field.slot)
        if field.type.startswith("["):
            return self.vectors(field.slot, field.type[1])
        return self.scalars(field.slot, field.type, field.default)

    def _offsets(self, slot: int, width: int) -> Iterable[int] | None:
        """Of that field in each table, possibly without end. None if no table has it."""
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
        """The position and the length of each vector."""
        targets, words = self._targets(slot), self.buffer.words
        lengths = [words[at >> 2] if at else 0 for at in targets]
        room = self.buffer.size - 4 - terminator
        if max(targets, default=0) + max(lengths, default=0) * width > room:
            for at, length in zip(targets, lengths, strict=True):
                if at + length * width > room:
                    cause = f"a vector of {length * width:,} bytes runs past the end"
                    raise self.buffer.damage(at, cause)
        return targets, lengths
