"""The names of element types, and their widths.

A name is a letter or two for the family, and then the width in bits: `f32`, `bf16`, `i8`, `u4`,
`c64`, `f8e4m3fn`. Sizes follow from that number, so a new type needs no row here.
"""

import re
from functools import lru_cache

_WIDTH = r"(?:q?[iu]|[fc]|bf)([0-9]{1,3})(?![0-9])"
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
def element_bits(dtype: str | None) -> int | None:
    """Return the width of one element, or None for a type that is no number."""
    if dtype == "bool":
        return 8
    width = re.match(_WIDTH, dtype or "")
    return int(width[1]) if width else None


def is_float(dtype: str | None) -> bool:
    """Return whether the type is a real floating-point one, of any width."""
    return element_bits(dtype) is not None and str(dtype).startswith(("f", "bf"))
