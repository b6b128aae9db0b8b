"""Opens every file that irdump reads."""

import mmap
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.model.contents import CHUNK
from irdump.notation.literals import printable

# File times move in steps of up to this many seconds.
_CLOCK_TICK = 0.01
_REMEDY = "load with digests=True to compare a model whose file will not stay"

on_open: ContextVar[Callable[[str, os.stat_result], None] | None] = ContextVar(
    "on_open", default=None
)
"""Is told of each file that is opened, so that a command can refuse to write over it."""


class ClosedFile(NamedTuple):
    """A file that was read, and is opened again for each range that is wanted later."""

    path: str
    stamp: tuple[int, ...]

    def read(self, start: int, size: int) -> Iterator[bytes]:
        """Yield that range in pieces, or raise `ReadError` if the file is no longer the same."""
        try:
            with open(self.path, "rb") as file:  # noqa: PTH123
                file.seek(start)
                for offset in range(0, size, CHUNK):
                    piece = file.read(min(CHUNK, size - offset))
                    if _stamp(os.fstat(file.fileno())) != self.stamp:
                        raise self._error(f"has changed since it was loaded; {_REMEDY}")
                    yield piece
        except OSError as error:
            raise self._error(f"can no longer be read: {error.strerror}; {_REMEDY}") from error

    def _error(self, cause: str) -> ReadError:
        error = ReadError(cause)
        error.file = printable(self.path)
        return error


class MappedFile(mmap.mmap):
    """The content of a file that has a path. What outlives the reading keeps only `file`."""

    file: ClosedFile


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def map_file(path: str) -> bytes | mmap.mmap:
    """Return the content of a file. It is mapped, so that unread weights stay on the disk."""
    with open(path, "rb") as file:  # noqa: PTH123 - importing pathlib slows the start
        status = os.fstat(file.fileno())
        if tell := on_open.get():
            tell(path, status)
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            return read_stream(file)
        # A second write within the tick of the first would leave the same stamp.
        if 0 <= (age := time.time() - status.st_mtime) < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
        # No path leads to a deleted file that `/dev/fd/3` names, so its mapping has to be kept.
        with suppress(OSError):
            closed = ClosedFile(os.path.realpath(path, strict=True), _stamp(status))
            mapped = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
            mapped.file = closed
            return mapped
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def read_stream(stream: Any) -> bytes:
    """Return all that is left in a stream of bytes or of text."""
    pieces = []
    size = 0
    while piece := stream.read(1 << 20):
        pieces.append(piece.encode() if isinstance(piece, str) else piece)
        size += len(piece)
        if size > MAX_TEXT_BYTES:
            limit = f"{MAX_TEXT_BYTES >> 30} GiB"
            raise ReadError(f"is over the limit of {limit} for a stream; give a path")
    return b"".join(pieces)
