"""The names of element types, and their widths.

A name is a letter or two for the family, and then the width in bits: `f32`, `bf16`, `i8`, `u4`,
`c64`, `f8e4m3fn`. Sizes follow from that number, so a new type needs no row here,
unless its elements come in blocks that share a scale.
"""

import re
from functools import lru_cache

_WIDTH = r"(?:q?[iu]|[fc]|[bnt]f)([0-9]{1,3})(?![0-9])"
_SPELLED_OUT = r"(uint|ui|int|si|s|bfloat|float|fp|complex)([0-9].*)"
_FAMILIES = {
    **dict.fromkeys(("uint", "ui"), "u"),
    **dict.fromkeys(("int", "si", "s"), "i"),
    **dict.fromkeys(("float", "fp"), "f"),
    "bfloat": "bf",
    "complex": "c",
}
_WORDS = {
    "boolean": "bool",
    "pred": "bool",
    "half": "f16",
    "float": "f32",
    "double": "f64",
    "f8e8m0fnu": "f8e8m0",
    "f4e2m1fn": "f4e2m1",
    "f4e2m1fnx2": "packed<f4e2m1[2]>",
}
_COMPLEX_PARTS = {"c32": "f16", "c64": "f32", "c128": "f64"}
# The elements in a block, and its bytes with their scales. A name may also start with `ggml_`.
# These are the `gguf` package's tables, which a test holds them to.
_BLOCKS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 40),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq2_xxs": (256, 66),
    "iq2_xs": (256, 74),
    "iq3_xxs": (256, 98),
    "iq1_s": (256, 50),
    "iq4_nl": (32, 18),
    "iq3_s": (256, 110),
    "iq2_s": (256, 82),
    "iq4_xs": (256, 136),
    "iq1_m": (256, 56),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
    "q1_0": (128, 18),
}

F16_OVERFLOW = 65520
"""The least magnitude that rounds to infinity in `f16`."""
F16_UNDERFLOW = 2.0**-25
"""The greatest that rounds to zero."""


@lru_cache(maxsize=256)
def dtype_name(spelling: str) -> str:
    """Return irdump's name for a type as a producer spells it, or else the spelling in lower case.

    `Float32`, `FP32` and `float` give `f32`; `s8` gives `i8`; `float8_e5m2` gives `f8e5m2`.
    """
    name = spelling.lower()
    if parts := re.fullmatch(_SPELLED_OUT, name):
        name = _FAMILIES[parts[1]] + parts[2].replace("_", "")
    return _WORDS.get(name, name)


@lru_cache(maxsize=256)
def code_bits(dtype: str | None) -> int | None:
    """Return the width of an element that has bits of its own, and otherwise None."""
    if dtype == "bool":
        return 8
    if width := re.match(_WIDTH, dtype or ""):
        return int(width[1])
    part_bits = code_bits(part) if (part := complex_part(dtype)) else None
    return part_bits and 2 * part_bits


@lru_cache(maxsize=256)
def _block(dtype: str | None) -> tuple[int, int] | None:
    """Return how many elements are stored together and in how many bits, or None if unknown."""
    if block := _BLOCKS.get((dtype or "").removeprefix("ggml_")):
        return block[0], 8 * block[1]
    bits = code_bits(dtype)
    return None if bits is None else (1, bits)


def element_bits(dtype: str | None) -> float | None:
    """Return the width of one element, or None for a type that is no number. `q4_0` has 4.5."""
    block = _block(dtype)
    return None if block is None else block[1] / block[0] if block[0] > 1 else block[1]


def packed_size(dtype: str | None, count: int | None) -> int | None:
    """Return the bytes of that many elements, in whole blocks, or None if either is not known."""
    block = _block(dtype)
    if block is None or count is None:
        return None
    return (-(-count // block[0]) * block[1] + 7) // 8


def complex_part(dtype: str | None) -> str | None:
    """Return `f32` for `c64` and `i32` for `complex<i32>`, and None for any other kind of type."""
    spelled = re.fullmatch(r"complex<(\w+)>", dtype or "")
    return dtype_name(spelled[1]) if spelled else _COMPLEX_PARTS.get(dtype or "")


def is_float(dtype: str | None) -> bool:
    """Return whether the type is a real floating-point one, of any width."""
    return code_bits(dtype) is not None and str(dtype).startswith(("f", "bf", "tf"))


def is_block(dtype: str | None) -> bool:
    """Return whether the elements come in blocks that hold their own scales."""
    return (dtype or "").removeprefix("ggml_") in _BLOCKS
