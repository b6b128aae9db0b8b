"""Just enough of protobuf's wire format to step over a field."""

import mmap

from irdump.errors import ReadError

VARINT, LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10

Data = bytes | mmap.mmap


def damage(cause: str, position: int | None) -> ReadError:
    place = None if position is None else f"byte {position}"
    return ReadError(f"{cause}; the file is cut short or damaged", place)


def field_at(data: Data, position: int) -> tuple[int, int, int]:
    """Return the field's tag, and its content's start and end. The end may lie past the data."""
    tag, start = _varint_at(data, position)
    wire_type = tag & 7
    if wire_type == LENGTH:
        size, start = _varint_at(data, start)
        return tag, start, start + size
    if wire_type == VARINT:
        return tag, start, _varint_at(data, start)[1]
    if wire_type not in _FIXED_SIZES:
        raise damage("no protobuf field starts here", position)
    return tag, start, start + _FIXED_SIZES[wire_type]


def _varint_at(data: Data, position: int) -> tuple[int, int]:
    number = shift = 0
    for byte in data[position : position + _LONGEST_VARINT]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number, position + shift // 7
    raise damage("a number has no end", position)


def encoded_field(tag: int, content: bytes) -> bytes:
    return encoded_varint(tag) + encoded_varint(len(content)) + content


def encoded_varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
