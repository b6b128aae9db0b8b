"""Where a program keeps its weights and its delegates' payloads."""

import struct

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.errors import ReadError

_CONSTANTS, _PAYLOADS, _SEGMENTS, _CONSTANT_OFFSETS, _MUTABLE_OFFSETS, _NAMED_DATA = range(2, 8)

# Its magic, its own length, the size of the FlatBuffer, and where the segments start.
_EXTENDED_HEADER = struct.Struct("<8x4sIQQ")


def open_program(file: File) -> tuple[Tables, "Storage"]:
    identifier = file.data[4:8]
    if identifier != b"ET12":
        found = identifier.decode("latin-1")
        raise ReadError(f"has the identifier {found!a}, and irdump reads 'ET12'", "byte 4")
    size, segment_base = None, 0
    if file.data[8:12] == b"eh00":
        file.check_range(0, _EXTENDED_HEADER.size, "the header")
        _, _, size, segment_base = _EXTENDED_HEADER.unpack_from(file.data)
    program = file.root(0, size)
    return program, Storage(file, program, segment_base)


class Storage:
    """Each lookup gives None for data that the program does not have."""

    def __init__(self, file: File, program: Tables, segment_base: int) -> None:
        [segments] = program.table_vectors(_SEGMENTS)
        self._segments: dict[int, Range] = {}
        stated = zip(segments.scalars(0, "Q"), segments.scalars(1, "Q"), strict=True)
        for index, (offset, size) in enumerate(stated):
            start = segment_base + offset if size else 0
            file.check_range(start, size, "a segment")
            self._segments[index] = (start, size)
        self._inline_constants = dict(enumerate(program.table_vectors(_CONSTANTS)[0].ranges(0)))
        self._inline_payloads = dict(enumerate(program.table_vectors(_PAYLOADS)[0].ranges(0)))
        self._constants = _offsets(program.tables(_CONSTANT_OFFSETS))[0]
        self._mutables = _offsets(program.table_vectors(_MUTABLE_OFFSETS)[0])
        [named] = program.table_vectors(_NAMED_DATA)
        self._named = dict(zip(named.strings(0), named.scalars(1, "I"), strict=True))

    def constant(self, index: int, size: int) -> Range | None:
        if index in self._inline_constants:
            return part(self._inline_constants[index], 0, size)
        return self._in_segment(*self._constants, index, size)

    def initial_state(self, group: int, index: int, size: int) -> Range | None:
        if group not in self._mutables:
            return self.constant(index, size) if self._inline_constants else None
        return self._in_segment(*self._mutables[group], index, size)

    def payload(self, in_segment: bool, index: int) -> Range | None:
        return (self._segments if in_segment else self._inline_payloads).get(index)

    def named(self, key: str) -> Range | None:
        return self._segments.get(self._named.get(key, -1))

    def _in_segment(self, segment: int, offsets: list[int], index: int, size: int) -> Range | None:
        if segment not in self._segments or index >= len(offsets):
            return None
        return part(self._segments[segment], offsets[index], size)


def part(whole: Range, offset: int, size: int) -> Range | None:
    """That part of a range, if it lies inside."""
    return (whole[0] + offset, size) if offset + size <= whole[1] else None


def _offsets(tables: Tables) -> dict[int, tuple[int, list[int]]]:
    return dict(enumerate(zip(tables.scalars(0, "I"), tables.vectors(1, "Q"), strict=True)))
