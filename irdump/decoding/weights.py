"""What the model keeps of a constant's bytes: a small value or a size, and a digest on request."""

import math
import mmap
import re
import struct
from collections.abc import Iterable, Iterator

from irdump.model import Operand, Value, element_bits, element_count

MAX_KEPT_ELEMENTS = 16

_CHUNK = 1 << 22
_STRUCT_CODES = {
    "bool": "?",
    "i8": "b",
    "u8": "B",
    "i16": "h",
    "u16": "H",
    "i32": "i",
    "u32": "I",
    "i64": "q",
    "u64": "Q",
    "f16": "e",
    "f32": "f",
    "f64": "d",
}
_COMPLEX_PARTS = {"c32": "f16", "c64": "f32", "c128": "f64"}
# The name of a small float gives its exponent bits, its mantissa bits, and a bias that is unusual.
_SMALL_FLOAT = re.compile(r"f(?:4|8|16)e([2-8])m([1-7])(?:b([0-9]{1,2}))?(fn|fnuz)?")

Bytes = bytes | memoryview | mmap.mmap


def set_contents(operand: Operand, data: Bytes, start: int, size: int, digests: bool) -> None:
    """Fill in a typed operand from its elements, which lie packed in little-endian row order."""
    count = element_count(operand.shape)
    bits = element_bits(operand.dtype)
    is_small = count is not None and count <= MAX_KEPT_ELEMENTS
    if is_small and bits and count is not None and size == (bits * count + 7) // 8:
        elements = decode_elements(operand.dtype or "", bytes(data[start : start + size]), count)
        if elements is not None:
            operand.value = elements if operand.shape else elements[0]
    if operand.value is None:
        operand.size = size
    if digests:
        operand.digest = digest(chunks(data, start, size))


def digest(pieces: Iterable[bytes | memoryview]) -> str:
    """Return the first 16 hex digits of the SHA-256 of the pieces, end to end."""
    import hashlib

    state = hashlib.sha256()
    for piece in pieces:
        state.update(piece)
    return state.hexdigest()[:16]


def chunks(data: Bytes, start: int, size: int) -> Iterator[bytes | memoryview]:
    """Yield a range in pieces. Mapped pages are given back as it goes, to keep memory small."""
    for offset in range(start, start + size, _CHUNK):
        length = min(_CHUNK, start + size - offset)
        yield data[offset : offset + length]
        if isinstance(data, mmap.mmap) and length > mmap.PAGESIZE and hasattr(data, "madvise"):
            data.madvise(mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, length)


def decode_elements(dtype: str, raw: bytes, count: int) -> list[Value] | None:
    """Return the numbers in `raw`, or None for a dtype whose encoding is not known.

    Elements narrower than a byte are packed from the lowest bit up.
    """
    if dtype in _STRUCT_CODES:
        return list(struct.unpack(f"<{count}{_STRUCT_CODES[dtype]}", raw))
    if dtype in _COMPLEX_PARTS:
        part = _STRUCT_CODES[_COMPLEX_PARTS[dtype]]
        return [list(pair) for pair in struct.iter_unpack(f"<2{part}", raw)]
    bits = element_bits(dtype) or 0
    packed = int.from_bytes(raw, "little")
    codes = [(packed >> (at * bits)) & ((1 << bits) - 1) for at in range(count)]
    if form := _SMALL_FLOAT.fullmatch("f16e8m7" if dtype == "bf16" else dtype):
        return [_small_float(form, code) for code in codes]
    if dtype == "f8e8m0":
        return [math.nan if code == 255 else 2.0 ** (code - 127) for code in codes]
    if dtype in ("u2", "u4"):
        return list(codes)
    if dtype in ("i2", "i4"):
        return [code - (code >> (bits - 1) << bits) for code in codes]
    return None


def as_text(raw: bytes) -> str | bytes:
    """Return a stored string as text, or as its bytes where they are not UTF-8."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def _small_float(form: re.Match[str], code: int) -> float:
    """Return the number that those bits stand for, in the type whose name `form` matched."""
    exponent_bits, mantissa_bits, family = int(form[1]), int(form[2]), form[4]
    bias = int(form[3]) if form[3] else (1 << (exponent_bits - 1)) - (family != "fnuz")
    sign_bit = 1 << (exponent_bits + mantissa_bits)
    magnitude = code & (sign_bit - 1)
    exponent, mantissa = divmod(magnitude, 1 << mantissa_bits)
    sign = -1.0 if code & sign_bit else 1.0
    # Each family spends other codes on what is not a finite number. With 4 bits, none does.
    if exponent_bits + mantissa_bits > 3:
        if (family, code) == ("fnuz", sign_bit) or (family, magnitude) == ("fn", sign_bit - 1):
            return math.nan
        if family is None and exponent == (1 << exponent_bits) - 1:
            return math.nan if mantissa else sign * math.inf
    significand = mantissa + (1 << mantissa_bits if exponent else 0)
    return sign * math.ldexp(significand, max(exponent, 1) - bias - mantissa_bits)
