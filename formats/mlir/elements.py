"""Handles on the elements of a literal, which are written as numbers or as hex digits."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from irdump.decoding.elements import TF32_SHIFT, code_of
from irdump.decoding.stored import Recoded, Stored
from irdump.errors import EncodingError, ReadError
from irdump.model import Contents
from irdump.model.contents import CHUNK, Splat, packed_codes
from irdump.model.dtypes import code_bits, complex_part, is_float, packed_size

WORD = re.compile(r"[^\s,\[\]()]++")
TRUTH = {"true": 1, "false": 0}

_BATCH = 1 << 16


def width_of(dtype: str) -> int:
    """Return the bytes that MLIR stores an element in: at least one for each part, also of `i4`."""
    if part := complex_part(dtype):
        return 2 * width_of(part)
    return 3 if dtype == "tf32" else packed_size(dtype, 1) or 0


def word_code(word: str, dtype: str) -> int:
    """Return the bits of a number in a real type, or raise `ValueError`. Hex digits are bits."""
    if word in TRUTH:
        return TRUTH[word]
    if "x" in word:
        return int(word, 16) << (TF32_SHIFT if dtype == "tf32" else 0)
    return code_of(dtype, float(word) if is_float(dtype) else int(word))


class Listed(Contents):
    """The elements of `[1, 2, 3]`."""

    __slots__ = ("body",)

    def __init__(self, dtype: str, count: int | None, body: str) -> None:
        super().__init__(dtype, count)
        self.body = body

    def elements(self) -> Iterator[bytes]:
        part = complex_part(self.dtype) or str(self.dtype)
        if not (bits := code_bits(part)):
            raise EncodingError("its elements are not numbers")
        words = (match[0] for match in WORD.finditer(self.body))
        try:
            while batch := list(islice(words, _BATCH)):
                yield packed_codes([word_code(word, part) for word in batch], bits)
        except ValueError as error:
            raise EncodingError(str(error)) from error

    def stored(self) -> Iterator[bytes]:
        part = complex_part(self.dtype) or str(self.dtype)
        return (_as_released(match[0], part) for match in WORD.finditer(self.body))


def _as_released(word: str, dtype: str) -> bytes:
    """Return what irdump 0.2 hashed for a word: its bytes, or for a rare type its text."""
    width = width_of(dtype)
    try:
        if dtype == "tf32" or not width:
            return word.encode()
        if not is_float(dtype):
            number = TRUTH[word] if word in TRUTH else int(word, 16 if "x" in word else 10)
            return packed_codes([number], 8 * width)
        if "x" in word or dtype in ("bf16", "f16", "f32", "f64"):
            return packed_codes([word_code(word, dtype)], 8 * width)
        return repr(float(word)).encode()
    except ValueError:
        return word.encode()


class Repeated(Splat):
    """A splat, with the one element as it is written."""

    __slots__ = ("element",)

    def __init__(self, element: Contents, count: int | None) -> None:
        super().__init__(element.dtype, count, int.from_bytes(b"".join(element.chunks()), "little"))
        self.element = element

    def stored(self) -> Iterator[bytes]:
        yield from self.element.stored()


class HexDigits(NamedTuple):
    """Bytes that are written as pairs of digits, from `first` on."""

    text: str
    first: int

    def read(self, start: int, size: int) -> Iterator[bytes]:
        end = self.first + 2 * (start + size)
        try:
            for offset in range(self.first + 2 * start, end, 2 * CHUNK):
                yield bytes.fromhex(self.text[offset : min(offset + 2 * CHUNK, end)])
        except ValueError as error:
            raise ReadError("has a constant whose data is not pairs of hex digits") from error


def from_hex(dtype: str, count: int | None, digits: HexDigits, size: int) -> Contents | None:
    """Return the handle on that many bytes, or None if they are not `count` elements."""
    stored, bits = Stored(dtype, count, digits, 0, size), code_bits(dtype)
    if not count or not bits:
        return stored
    # Resources may pack any narrow type.
    if size == packed_size(dtype, count) and dtype != "tf32":
        return stored
    # Until LLVM 22 an `i1` took one bit. A `tf32` once took four bytes.
    if dtype == "bool" and size == (count + 7) // 8:
        return Recoded([stored], _from_bits)
    if size in (width_of(dtype) * count, packed_size(dtype, count)):
        return Recoded([stored], partial(_repacked, size // count))
    return None


def _from_bits(part: Contents) -> Iterator[bytes]:
    left = part.count or 0
    spread = [bytes([byte >> at & 1 for at in range(8)]) for byte in range(256)]
    for piece in part.stored():
        yield b"".join(map(spread.__getitem__, piece))[:left]
        left -= 8 * len(piece)


def _repacked(width: int, part: Contents) -> Iterator[bytes]:
    """Yield elements that take `width` bytes each in MLIR, packed as in other formats."""
    dtype = complex_part(part.dtype) or part.dtype
    step = width if dtype == part.dtype else width // 2
    shift = TF32_SHIFT if dtype == "tf32" else 0
    for piece in part.stored():
        starts = range(0, len(piece), step)
        codes = (int.from_bytes(piece[at : at + step], "little") << shift for at in starts)
        yield packed_codes(codes, code_bits(dtype) or 0)
