"""Undoes how a file was saved: gzip, as profilers write it, and UTF-16, as PowerShell does."""

import io
import mmap
import re

from irdump.errors import NotAGraphError, ReadError
from irdump.limits import MAX_GZIP_RATIO, MAX_TEXT_BYTES, Budget

Content = bytes | mmap.mmap

_GZIP = b"\x1f\x8b\x08"
_UTF_16 = {
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([\t-~]\x00){8}": "utf-16-le",
    rb"(\x00[\t-~]){8}": "utf-16-be",
}
_TOO_LARGE = f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB"


def unpacked(data: Content) -> Content:
    """Return the content without its gzip and in UTF-8, or else the same object."""
    if data[:3] == _GZIP:
        data = _gunzipped(data)
    if data[:2].count(0) == 1 == data[2:4].count(0) or data[:1] >= b"\xfe":
        for opening, encoding in _UTF_16.items():
            if re.match(opening, data[:16]):
                if len(data) > MAX_TEXT_BYTES:
                    raise ReadError(f"{_TOO_LARGE} for text")
                return str(data, encoding, "backslashreplace").encode()
    return data


def _gunzipped(data: Content) -> bytes:
    import gzip
    import zlib

    packed, content = io.BytesIO(data), io.BytesIO()
    # The ratio is held to what has been read so far, so that a bomb stops near its start.
    budget, counted = Budget(0), 0
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while piece := file.read(1 << 20):
                if not counted and piece.startswith(b"ustar", 257):
                    raise NotAGraphError("is a tar archive; unpack it and give the model in it")
                budget.add(packed.tell() - counted)
                counted = packed.tell()
                budget.spend(len(piece), f"byte {counted}", times=MAX_GZIP_RATIO)
                content.write(piece)
                if content.tell() > MAX_TEXT_BYTES:
                    raise ReadError(f"{_TOO_LARGE} for gzip; unpack it first")
    except EOFError as error:
        raise ReadError("the gzip is cut short", f"byte {len(data)}") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ReadError(f"the gzip is damaged: {error}") from error
    return content.getvalue()
