"""irdump's own msgpack."""

import re

from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# A small map. irdump writes its version first, but another packer may order the keys otherwise.
_OPENING = rb"(?s)[\x81-\x8f][\xa4-\xb1].*?(irdump|graphs|operations|operands)"


def detect(source: Source) -> bool:
    return b"\x81" <= source.head[:1] <= b"\x8f" and bool(re.match(_OPENING, source.head))


def read(source: Source) -> Module:
    import msgpack

    from irdump.formats.native.document import read_document

    if len(source.data) > MAX_TEXT_BYTES:
        raise ReadError(f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB for msgpack")
    # The buffer's size is also the most that any stated length may claim.
    unpacker = msgpack.Unpacker(max_buffer_size=len(source.data) or 1)
    unpacker.feed(source.data)
    try:
        document = unpacker.unpack()
    except msgpack.OutOfData as error:
        raise ReadError("the msgpack is cut short", f"byte {len(source.data)}") from error
    except msgpack.StackError as error:
        raise ReadError("the msgpack is nested too deeply", f"byte {unpacker.tell()}") from error
    except ValueError as error:
        cause = f"the msgpack is cut short or damaged ({str(error) or 'invalid byte'})"
        raise ReadError(cause, f"byte {unpacker.tell()}") from error
    if unpacker.tell() < len(source.data):
        raise ReadError("more data follows the end of the msgpack", f"byte {unpacker.tell()}")
    if not isinstance(document, dict):
        raise ReadError("expected a msgpack map", "byte 0")
    return read_document(document, source.origins)


ADAPTER = Adapter("irdump's msgpack", detect, read)
