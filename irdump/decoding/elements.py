"""The number that an element's bits stand for, and the bits of a number, in each type."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice
from typing import Any, NamedTuple

from irdump.model import Value
from irdump.model.contents import packed_codes
from irdump.model.dtypes import code_bits, complex_part

STRUCT_CODES = {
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

_BATCH = 1 << 16
_INTEGER = r"q?([iu])[0-9]+"
# The name of a small float gives its exponent bits, its mantissa bits, and a bias that is unusual.
_SMALL_FLOAT = r"f[0-9]{1,2}e([2-8])m([1-9]0?)(?:b([0-9]{1,2}))?(fn|fnuz)?"
_SMALL_NAMES = {"bf16": "f16e8m7", "tf32": "f19e8m10"}
TF32_SHIFT = 13
"""A `tf32` is held as an `f32` with that many low bits unused."""
# NormalFloat's levels, which are quantiles of a normal distribution.
_NF4 = (
    *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453),
    *(-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0),
    *(0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224),
    *(0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0),
)


class _SmallFloat(NamedTuple):
    mantissa_bits: int
    bias: int
    sign_bit: int
    largest: int
    """The code of the largest finite number."""
    infinity: int | None
    nan: int | None

    def number(self, code: int) -> float:
        magnitude, sign = code & (self.sign_bit - 1), -1.0 if code & self.sign_bit else 1.0
        if magnitude > self.largest or code == self.nan:
            return sign * math.inf if magnitude == self.infinity else math.nan
        exponent, mantissa = divmod(magnitude, 1 << self.mantissa_bits)
        significand = mantissa + (1 << self.mantissa_bits if exponent else 0)
        return sign * math.ldexp(significand, max(exponent, 1) - self.bias - self.mantissa_bits)

    def code(self, number: float) -> int:
        """Return the code of the nearest number, and at a tie the even one."""
        sign = self.sign_bit if math.copysign(1, number) < 0 else 0
        if math.isnan(number):
            return sign | (self.nan or 0)
        magnitude = self.largest + 1
        if math.isfinite(number):
            exponent = max(math.frexp(number)[1] - 1 + self.bias, 1) if number else 1
            units = round(math.ldexp(abs(number), self.mantissa_bits + self.bias - exponent))
            magnitude = ((exponent - 1) << self.mantissa_bits) + units
        if magnitude > self.largest:
            return sign | (self.infinity or self.nan or self.largest)
        return 0 if sign | magnitude == self.nan else sign | magnitude


@lru_cache(maxsize=64)
def _small_float(dtype: str) -> _SmallFloat | None:
    form = re.fullmatch(_SMALL_FLOAT, _SMALL_NAMES.get(dtype, dtype))
    if not form:
        return None
    exponent_bits, mantissa_bits, family = int(form[1]), int(form[2]), form[4]
    bias = int(form[3]) if form[3] else (1 << (exponent_bits - 1)) - (family != "fnuz")
    sign_bit = 1 << (exponent_bits + mantissa_bits)
    # Each family spends other codes on what is not a finite number. Under 8 bits, none does.
    largest, infinity, nan = sign_bit - 1, None, None
    if family == "fnuz":
        nan = sign_bit
    elif sign_bit >= 0x80 and family == "fn":
        largest, nan = sign_bit - 2, sign_bit - 1
    elif sign_bit >= 0x80:
        infinity = sign_bit - (1 << mantissa_bits)
        largest, nan = infinity - 1, infinity | 1 << (mantissa_bits - 1)
    return _SmallFloat(mantissa_bits, bias, sign_bit, largest, infinity, nan)


def decode_elements(dtype: str, raw: bytes, count: int) -> list[Any] | None:
    """Return the numbers in `raw`, or None for a dtype whose encoding is not known.

    Elements narrower than a byte are packed from the lowest bit up. A complex one gives a pair.
    """
    if dtype in STRUCT_CODES:
        return list(struct.unpack(f"<{count}{STRUCT_CODES[dtype]}", raw))
    if part := complex_part(dtype):
        parts = decode_elements(part, raw, 2 * count)
        return parts and [parts[at : at + 2] for at in range(0, 2 * count, 2)]
    bits = code_bits(dtype) or 0
    packed = int.from_bytes(raw, "little")
    codes = [(packed >> (at * bits)) & ((1 << bits) - 1) for at in range(count)]
    if form := _small_float(dtype):
        return [form.number(code >> TF32_SHIFT if dtype == "tf32" else code) for code in codes]
    if dtype == "f8e8m0":
        return [math.nan if code == 255 else 2.0 ** (code - 127) for code in codes]
    if dtype == "nf4":
        return [_NF4[code] for code in codes]
    if bits and (integer := re.fullmatch(_INTEGER, dtype)):
        return (
            [code - (code >> (bits - 1) << bits) for code in codes] if integer[1] == "i" else codes
        )
    return None


def code_of(dtype: str, number: Value) -> int:
    """Return the bits of a number, which is rounded to a float type and wrapped to an integer one.

    It raises `ValueError` where the type has no such number, or its encoding is not known.
    """
    if isinstance(number, int | float):
        if dtype in ("f16", "f32", "f64"):
            try:
                return int.from_bytes(
                    struct.pack(f"<{STRUCT_CODES[dtype]}", float(number)), "little"
                )
            except OverflowError:
                return code_of(dtype, math.inf if number > 0 else -math.inf)
        if form := _small_float(dtype):
            return form.code(number) << (TF32_SHIFT if dtype == "tf32" else 0)
        if dtype == "f8e8m0":
            fraction, exponent = math.frexp(number)
            is_number = 0 < number < math.inf
            return min(max(exponent + 126 + (fraction >= 0.75), 0), 255) if is_number else 255
        if dtype == "nf4" and number in _NF4:
            return _NF4.index(number)
    is_integer = dtype == "bool" or re.fullmatch(_INTEGER, dtype)
    if isinstance(number, int) and is_integer and (bits := code_bits(dtype)):
        return number % (1 << bits)
    raise ValueError(f"{number!r:.20} is no number of the type {dtype}")


def rounded(dtype: str, number: Value) -> Value:
    """Return the number as a real type holds it. It raises as `code_of` does."""
    raw = packed_codes([code_of(dtype, number)], code_bits(dtype) or 0)
    held: Value = (decode_elements(dtype, raw, 1) or [number])[0]
    return held


def encoded(dtype: str, numbers: Iterable[Value]) -> Iterator[bytes]:
    """Yield the numbers packed, in pieces. A complex type takes two for each element."""
    remaining, part = iter(numbers), complex_part(dtype) or dtype
    while batch := list(islice(remaining, _BATCH)):
        yield _encoded_batch(part, batch)


def packed_strings(strings: Sequence[str | bytes]) -> bytes:
    """Return them as TFLite does: their number, the offset of each and of the end, their bytes."""
    parts = [string.encode() if isinstance(string, str) else string for string in strings]
    offsets = accumulate(map(len, parts), initial=4 * (len(parts) + 2))
    return struct.pack(f"<{len(parts) + 2}I", len(parts), *offsets) + b"".join(parts)


def _encoded_batch(dtype: str, numbers: Sequence[Value]) -> bytes:
    try:
        return struct.pack(f"<{len(numbers)}{STRUCT_CODES[dtype]}", *numbers)
    except (KeyError, OverflowError, struct.error):
        return packed_codes([code_of(dtype, number) for number in numbers], code_bits(dtype) or 0)
