"""How names, types and values are spelled. formats/text/grammar.lark reads the same spellings."""

import math
import re
import struct
from collections.abc import Mapping
from functools import lru_cache

from irdump.model import Dimension, Ref, Shape, Value

_is_word = re.compile(r"[A-Za-z_][\w.:/-]*", re.ASCII).fullmatch
# Most listings need neither, and compiling them is a fiftieth of a short run.
_DTYPE = r"(?a)[A-Za-z_]\w*<[!#-~]*>"
_SYMBOL = r"(?a)(?!-?\d+$)[\w.+*/()-]+"

KEYWORD_VALUES: dict[str, Value] = {
    "true": True,
    "false": False,
    "none": None,
    "inf": math.inf,
    "nan": math.nan,
}
_SHORT_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def printable(text: str) -> str:
    """Return the text with all that a terminal would act on, or not show, as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    units = char.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return _SHORT_ESCAPES.get(char) or "".join(f"\\u{unit}" for unit in units)


def quote(text: str) -> str:
    """Return a JSON string that leaves letters of every script as they are."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    escaped = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{escaped}"'


@lru_cache(maxsize=4096)
def word(text: str) -> str:
    """Return the text bare where that reads back, and in quotes elsewhere."""
    return text if _is_word(text) and text not in KEYWORD_VALUES else quote(text)


def format_type(dtype: str | None, shape: Shape | None) -> str:
    """Return `f32[batch,8]`, with whichever half is known."""
    element = "" if dtype is None else _format_dtype(dtype)
    if shape is None:
        return element
    return f"{element}[{','.join(map(_format_dimension, shape))}]"


def _format_dtype(dtype: str) -> str:
    is_bare = (dtype.isascii() and dtype.isidentifier()) or re.fullmatch(_DTYPE, dtype)
    return dtype if is_bare else quote(dtype)


def _format_dimension(dimension: Dimension) -> str:
    if isinstance(dimension, str):
        return dimension if re.fullmatch(_SYMBOL, dimension) else quote(dimension)
    return "?" if dimension is None else str(dimension)


def to_float32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def format_float(number: float) -> str:
    """Return the shortest spelling with the same bits. `1e-05f` is the float32 nearest to it."""
    text = repr(number)
    if len(text) > 10 and to_float32(number) == number:
        for digits in range(1, 10):
            short = float(f"{number:.{digits}g}")
            if to_float32(short) == number:
                return text if short == number else f"{short!r}f"
    return text


def format_value(value: Value) -> str:
    if isinstance(value, str):
        return word(value)
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return format_float(value)
    if isinstance(value, bytes):
        escaped = value.decode("latin-1").encode("unicode_escape").decode().replace('"', '\\"')
        return f'b"{escaped}"'
    if isinstance(value, Ref):
        return f"${format_value(value.target)}"
    if isinstance(value, Mapping):
        return f"{{{format_entries(value)}}}"
    return f"[{', '.join(map(format_value, value))}]"


def format_entries(entries: Mapping[str, Value]) -> str:
    """Return `a=1, b=2`, sorted because no source gives the order of its keys a meaning."""
    return ", ".join([f"{word(key)}={format_value(entries[key])}" for key in sorted(entries)])


def counted(count: int, noun: str) -> str:
    """Return `1 operation` or `1,200 operations`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
