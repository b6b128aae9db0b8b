"""The members of a zip, read in place so that weights which nobody asks for stay on the disk."""

import io
import struct
import zlib
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from irdump.decoding.weights import Bytes
from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.notation.literals import printable
from irdump.plugin.source import Source

# The signature, and the lengths of the name and the extra field that precede the content.
_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 1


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
        start = self._start(entry)
        content = self.data[start : start + entry.compress_size]
        if entry.compress_type == ZIP_DEFLATED:
            try:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(
                    content, entry.file_size + 1
                )
            except zlib.error as error:
                raise ReadError("is damaged: it does not unpack", printable(name)) from error
        if len(content) != entry.file_size or zlib.crc32(content) != entry.CRC:
            raise ReadError("is damaged: its size or checksum is wrong", printable(name))
        return content

    def locate(self, name: str) -> tuple[Bytes, int]:
        """Return bytes that hold the content, and where it starts in them."""
        entry = self.entries[name]
        if entry.compress_type == ZIP_STORED and entry.file_size == entry.compress_size:
            return self.data, self._start(entry)
        return self.read(name), 0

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
