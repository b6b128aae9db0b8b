"""Where a program keeps its weights and its delegates' payloads."""

import struct

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.decoding.ties import Ties
from irdump.errors import ReadError
from irdump.formats.executorch.data_files import DataFiles
from irdump.formats.executorch.schema import BYTES, NAMED_DATA, OFFSETS, PROGRAM, SEGMENT

# Its magic, its own length, the size of the FlatBuffer, and where the segments start.
_EXTENDED_HEADER = struct.Struct("<8x4sIQQ")


def expect_identifier(file: File, start: int, expected: str) -> None:
    """Raise `ReadError` unless the FlatBuffer that starts there has that identifier."""
    identifier = file.data[start + 4 : start + 8].decode("latin-1")
    if identifier != expected:
        cause = f"has the identifier {identifier!a}, and irdump reads {expected!a}"
        raise ReadError(cause, f"byte {start + 4}")


def open_program(file: File, start: int, size: int) -> tuple[Tables, "Storage"]:
    """Return the root table of the program in that range of the file, and its stored data."""
    expect_identifier(file, start, "ET12")
    segment_base = 0
    if file.data[start + 8 : start + 12] == b"eh00":
        file.check_range(start, _EXTENDED_HEADER.size, "the header")
        _, _, size, segment_base = _EXTENDED_HEADER.unpack_from(file.data, start)
    program = file.root(start, size).expect(PROGRAM)
    return program, Storage(file, program, start + segment_base)


class Storage:
    """Each lookup returns a range of the file, or None for data that the program does not have."""

    def __init__(self, file: File, program: Tables, segment_base: int) -> None:
        self.ties = Ties()
        self.data_files = DataFiles(file.source)
        [segments] = program.table_vectors(PROGRAM.segments)
        self._segments: dict[int, Range] = {}
        offsets, sizes = segments.scalars(SEGMENT.offset, "Q"), segments.scalars(SEGMENT.size, "Q")
        for index, (offset, size) in enumerate(zip(offsets, sizes, strict=True)):
            start = segment_base + offset if size else 0
            file.check_range(start, size, "a segment")
            self._segments[index] = (start, size)
        self._inline_constants = _inline(program, PROGRAM.constant_buffer)
        self._inline_payloads = _inline(program, PROGRAM.backend_delegate_data)
        self._constants = _offsets(program.tables(PROGRAM.constant_segment))[0]
        self._mutables = _offsets(program.table_vectors(PROGRAM.mutable_data_segments)[0])
        [named] = program.table_vectors(PROGRAM.named_data)
        keys, indices = named.strings(NAMED_DATA.key), named.scalars(NAMED_DATA.segment_index, "I")
        self._named = dict(zip(keys, indices, strict=True))

    def constant(self, index: int) -> Range | None:
        """Return where that constant starts, and the most bytes that it can have."""
        return self._inline_constants.get(index) or self._in_segment(*self._constants, index)

    def initial_state(self, group: int, index: int) -> Range | None:
        """Return the same for the first value of a tensor that is overwritten."""
        if group not in self._mutables:
            return self.constant(index) if self._inline_constants else None
        return self._in_segment(*self._mutables[group], index)

    def payload(self, in_segment: bool, index: int) -> Range | None:
        return (self._segments if in_segment else self._inline_payloads).get(index)

    def named(self, key: str) -> Range | None:
        return self._segments.get(self._named.get(key, -1))

    def _in_segment(self, segment: int, offsets: list[int], index: int) -> Range | None:
        if segment not in self._segments or index >= len(offsets):
            return None
        whole, offset = self._segments[segment], offsets[index]
        return part(whole, offset, max(whole[1] - offset, 0))


def part(whole: Range, offset: int, size: int) -> Range | None:
    """Return that part of a range, if it lies inside."""
    return (whole[0] + offset, size) if offset + size <= whole[1] else None


def _inline(program: Tables, slot: int) -> dict[int, Range]:
    return dict(enumerate(program.table_vectors(slot)[0].ranges(BYTES.storage)))


def _offsets(tables: Tables) -> dict[int, tuple[int, list[int]]]:
    segments = tables.scalars(OFFSETS.segment_index, "I")
    return dict(enumerate(zip(segments, tables.vectors(OFFSETS.offsets, "Q"), strict=True)))
