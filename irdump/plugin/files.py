"""Opens every file that irdump reads."""

import mmap
import os
import stat
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES

on_open: ContextVar[Callable[[str, os.stat_result], None] | None] = ContextVar(
    "on_open", default=None
)
"""Is told of each file that is opened, so that a command can refuse to write over it."""


def map_file(path: str) -> bytes | mmap.mmap:
    """Return the content of a file. It is mapped, so that unread weights stay on the disk."""
    with open(path, "rb") as file:  # noqa: PTH123 - importing pathlib slows the start
        status = os.fstat(file.fileno())
        if tell := on_open.get():
            tell(path, status)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return read_stream(file)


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
