"""The members of a zip, read in place so that weights which nobody asks for stay on the disk."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from irdump.decoding.stored import Bytes, Stored, raw
from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.model.contents import CHUNK
from irdump.notation.literals import printable
from irdump.plugin.source import Source

# The signature, and the lengths of the name and the extra field that precede the content.
_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 1


class Deflated(NamedTuple):
    """A compressed member. Each read unpacks all of it, since only that can be checked."""

    compressed: Stored
    size: int
    checksum: int
    name: str

    def read(self, start: int, size: int) -> Iterator[bytes]:
        position = checksum = 0
        for piece in self._unpacked():
            yield piece[max(start - position, 0) : max(start + size - position, 0)]
            position, checksum = position + len(piece), zlib.crc32(piece, checksum)
            if position > self.size:
                break
        if (position, checksum) != (self.size, self.checksum):
            raise ReadError("is damaged: its size or checksum is wrong", self.name)

    def _unpacked(self) -> Iterator[bytes]:
        state = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            for piece in self.compressed.stored():
                while unpacked := state.decompress(piece, CHUNK):
                    yield unpacked
                    piece = state.unconsumed_tail
        except zlib.error as error:
            raise ReadError("is damaged: it does not unpack", self.name) from error


class Unpacked(Stored):
    """A range of a compressed member."""

    __slots__ = ()

    def cost(self) -> int:
        assert isinstance(self.holder, Deflated)
        return self.holder.size


class Members:
    def __init__(self, source: Source) -> None:
        self.data = source.data
        self.entries = _directory(source)
        self._budget = source.budget

    def spend(self, size: int, name: str) -> None:
        """Count bytes that are about to be read. Members may be compressed or shared."""
        self._budget.spend(size, printable(name))

    def read(self, name: str) -> bytes:
        """Return the whole content, checked against its checksum."""
        entry = self.entries[name]
        if entry.file_size > MAX_TEXT_BYTES:
            cause = f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB for one member"
            raise ReadError(cause, printable(name))
        self.spend(max(entry.file_size, entry.compress_size), name)
        content = b"".join(raw(*self.locate(name), entry.file_size).stored())
        if entry.compress_type == ZIP_STORED and zlib.crc32(content) != entry.CRC:
            raise ReadError("is damaged: its size or checksum is wrong", printable(name))
        return content

    def locate(self, name: str) -> tuple[Bytes, int]:
        """Return what holds the content, and where it starts in that. It reads none of it."""
        entry = self.entries[name]
        start = self._start(entry)
        if entry.compress_type == ZIP_DEFLATED:
            compressed = raw(self.data, start, entry.compress_size)
            return Deflated(compressed, entry.file_size, entry.CRC, printable(name)), 0
        if entry.file_size != entry.compress_size:
            raise ReadError("is damaged: its size or checksum is wrong", printable(name))
        return self.data, start

    def _start(self, entry: ZipInfo) -> int:
        place = printable(entry.filename)
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ReadError("is encrypted, or compressed with a method other than deflate", place)
        header = self.data[entry.header_offset : entry.header_offset + _HEADER.size]
        signature, name_length, extra_length = _HEADER.unpack(header.ljust(_HEADER.size))
        start: int = entry.header_offset + _HEADER.size + name_length + extra_length
        if signature != b"PK\x03\x04" or start + entry.compress_size > len(self.data):
            raise ReadError("is damaged: it is not where the zip's directory says", place)
        return start


def _directory(source: Source) -> dict[str, ZipInfo]:
    stream: Any = io.BytesIO(source.data) if isinstance(source.data, bytes) else source.data
    try:
        entries = ZipFile(stream).infolist()
    except (BadZipFile, NotImplementedError, OverflowError, ValueError, struct.error):
        entries = []
    # An archive that is cut short may end with the directory of a zip that lies inside it.
    if min((entry.header_offset for entry in entries), default=None) != 0:
        if not source.head.startswith(b"PK"):
            raise ReadError("is not a zip archive")
        cause = "is cut short or damaged: the zip does not end with its directory"
        raise ReadError(cause, f"byte {len(source.data)}")
    return {entry.filename: entry for entry in entries}
