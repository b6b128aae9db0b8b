"""The handle on a constant's elements, and the one digest of them."""

import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import Self

from irdump.errors import EncodingError
from irdump.limits import Budget
from irdump.model.dtypes import code_bits

CHUNK = 3 << 18
"""Bytes that are held at a time. Elements of the usual widths, 3 and 6 bits too, end with it."""

MAX_HASHED_SPLAT = 1 << 20
"""A larger tensor of equal elements has the digest of one, since a few characters can state it."""

_AS_BOOL = bytes([0] + [1] * 255)


class Contents:
    """A constant's elements, which stay where they lie until they are asked for.

    A subclass gives `stored` and, if that is not how `chunks` has them, `elements`.
    """

    __slots__ = ("_digests", "budget", "count", "dtype")

    def __init__(self, dtype: str | None, count: int | None) -> None:
        self.dtype = dtype
        self.count = count
        self.budget: Budget | None = None
        self._digests: tuple[str, str] | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def stored(self) -> Iterable[bytes]:
        """Yield the bytes as the source has them, in pieces of any size."""
        raise NotImplementedError

    def elements(self) -> Iterable[bytes]:
        """Yield the elements, packed as for `chunks`, in pieces of any size."""
        return self.stored()

    def cost(self) -> int:
        """Return how many bytes a digest handles, which the limit on expansion counts."""
        return 0

    def key(self) -> Hashable:
        """Return what handles on the same elements have in common, so that one serves for all."""
        return self

    def absence(self) -> str | None:
        """Return why the elements cannot be read, if that is known without trying."""
        return None

    def hashed(self, known: dict[Hashable, "Contents"]) -> "Contents":
        """Return the handle to take the digest from. Tied weights are read and counted once."""
        first = known.setdefault(self.key(), self)
        if first.budget:
            first.budget.spend(first.cost())
            first.budget = None
        return first

    def chunks(self) -> Iterator[bytes]:
        """Yield the elements in row order and little-endian, `CHUNK` bytes at a time.

        Narrow ones lie end to end from the lowest bit of each byte, and a bool is a byte of 0 or 1.
        It raises `ReadError` if their file has changed, or their encoding is not known.
        """
        total_bits = (code_bits(self.dtype) or 0) * (self.count or 0)
        passed_bits = 0
        for chunk in _evenly(self.elements()):
            passed_bits += 8 * len(chunk)
            if 0 < (spare_bits := passed_bits - total_bits) < 8:
                chunk = chunk[:-1] + bytes([chunk[-1] & 0xFF >> spare_bits])
            yield chunk.translate(_AS_BOOL) if self.dtype == "bool" else chunk

    def digest(self) -> str:
        """Return a hash that equal elements of one type have in every format. It is kept."""
        return self._both_digests()[0]

    def former_digest(self) -> str | None:
        """Return the digest that files of irdump 0.2 and before hold, or None if they hold none."""
        bits = code_bits(self.dtype) or 0
        is_plain = type(self).elements is Contents.elements and self.dtype != "bool"
        return self._both_digests()[1] if is_plain and not bits % 8 else digest_of(self.stored())

    def _both_digests(self) -> tuple[str, str]:
        if self._digests is None:
            try:
                self._digests = self._hashed()
            except EncodingError:
                # Bytes that irdump cannot decode can still be compared.
                self._digests = (digest_of(self.stored()),) * 2
        return self._digests

    def _hashed(self) -> tuple[str, str]:
        """Return the digest, and the hash of all the chunks. They differ for a large splat."""
        bits, chunks = code_bits(self.dtype), self.chunks()
        if not (bits and self.count and bits * self.count > 8 * MAX_HASHED_SPLAT):
            return (digest_of(chunks),) * 2
        first = next(chunks, b"")
        code = int.from_bytes(first[: (bits + 7) // 8], "little") % (1 << bits)
        splat = Splat(self.dtype, self.count, code)
        expected, is_splat = splat.chunks(), first[:bits] == first[bits : 2 * bits]

        def compared() -> Iterator[bytes]:
            nonlocal is_splat
            for chunk in chain([first], chunks):
                is_splat = is_splat and chunk == next(expected, None)
                yield chunk

        whole = digest_of(compared())
        return splat.digest() if is_splat and next(expected, None) is None else whole, whole


class Absent(Contents):
    """Elements that the model has, and that cannot be read."""

    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        super().__init__(None, None)
        self.reason = reason

    def absence(self) -> str:
        return self.reason

    def stored(self) -> Iterable[bytes]:
        raise EncodingError(self.reason)


class Splat(Contents):
    """Elements that all have the same bits."""

    __slots__ = ("code",)

    def __init__(self, dtype: str | None, count: int | None, code: int) -> None:
        super().__init__(dtype, count)
        self.code = code

    def key(self) -> Hashable:
        return self.dtype, self.count, self.code

    def stored(self) -> Iterable[bytes]:
        return [packed_codes([self.code], code_bits(self.dtype) or 0)]

    def elements(self) -> Iterator[bytes]:
        bits = code_bits(self.dtype) or 8
        size = (bits * (self.count or 0) + 7) // 8
        period = packed_codes([self.code] * (8 // math.gcd(bits, 8)), bits)
        piece = period * (min(size, CHUNK - 1) // len(period) + 1)
        for offset in range(0, size, len(piece)):
            yield piece[: size - offset]

    def _hashed(self) -> tuple[str, str]:
        bits = code_bits(self.dtype) or 0
        is_large = self.count is None or bits * self.count > 8 * MAX_HASHED_SPLAT
        return (digest_of(Splat.stored(self) if is_large else self.chunks()),) * 2


def packed_codes(codes: Iterable[int], bits: int) -> bytes:
    """Return numbers of that many bits end to end, from the lowest bit of the first byte."""
    mask = (1 << bits) - 1
    if not bits % 8:
        return b"".join([(code & mask).to_bytes(bits // 8, "little") for code in codes])
    spelling = f"0{bits}b"
    digits = "".join([format(code & mask, spelling) for code in codes][::-1])
    return int(digits or "0", 2).to_bytes((len(digits) + 7) // 8, "little")


def digest_of(pieces: Iterable[bytes]) -> str:
    """Return the first 16 hex digits of the SHA-256 of the pieces, end to end."""
    import hashlib

    state = hashlib.sha256()
    for piece in pieces:
        state.update(piece)
    return state.hexdigest()[:16]


def _evenly(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes, `CHUNK` of them at a time."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= CHUNK:
            joined = b"".join(held)
            end = size - size % CHUNK
            yield from (joined[at : at + CHUNK] for at in range(0, end, CHUNK))
            held, size = [joined[end:]] if end < size else [], size - end
    if size:
        yield b"".join(held)
