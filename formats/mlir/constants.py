"""The elements of `dense<...>` and `dense_resource<...>`, as a value or a size, and a digest."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irdump.decoding.weights import MAX_KEPT_ELEMENTS, decode_elements, digest
from irdump.formats.mlir.skeleton import PIECE, Malformed, Skeleton
from irdump.formats.mlir.types import Type
from irdump.model import Value, element_bits, element_count
from irdump.model.dtypes import is_float

NUMBER = r"[-+]?(?:0x[0-9a-fA-F]{1,40}+|[0-9]{1,400}+(?:\.[0-9]*+)?+(?:[eE][-+]?[0-9]++)?+)"
ELIDED = "__elided__"

_WORD = re.compile(r"[^\s,\[\]()]++")
_is_number = re.compile(NUMBER).fullmatch
_FLOAT_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}
_PARTS = {"c32": "f16", "c64": "f32", "c128": "f64", "index": "i64"}
_TRUTH = {"true": 1, "false": 0}
# A resource starts with its alignment, in four bytes.
_ALIGNMENT_DIGITS = 8


class Literal(NamedTuple):
    """A tensor that is written in an attribute."""

    kind: str
    """`dense` or `dense_resource`."""
    body: str
    type: Type


class Contents(NamedTuple):
    """What is kept of a constant."""

    value: Value = None
    size: int | None = None
    digest: str | None = None
    splat: Value = None
    """The one value of all the elements, where there are too many to list."""
    resource: str | None = None


def number(word: str, dtype: str | None) -> Value:
    """Return a number as that type holds it. For a float, hex digits are its bits."""
    if word in _TRUTH:
        return word == "true"
    if not _is_number(word):
        raise Malformed(f"expected a number, and found {word[:20]!r}")
    if is_float(dtype) and (raw := _float_bytes(word, str(dtype))):
        return (decode_elements(str(dtype), raw, 1) or [word])[0]
    if "x" in word:
        return word if is_float(dtype) else int(word, 16)
    if is_float(dtype) or not word.lstrip("+-").isdigit():
        return float(word)
    return bool(int(word)) if dtype == "bool" else int(word)


def _float_bytes(word: str, dtype: str) -> bytes | None:
    """Return a float's encoding, or None where that is not known."""
    try:
        if "x" in word:
            return int(word, 16).to_bytes(_width(dtype), "little")
        if dtype == "bf16":
            bits = int.from_bytes(struct.pack("<f", float(word)), "little")
            return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).to_bytes(2, "little")
        return struct.pack(_FLOAT_CODES[dtype], float(word)) if dtype in _FLOAT_CODES else None
    except OverflowError:
        return None


def _width(dtype: str | None) -> int:
    """Return the bytes that MLIR stores an element in: at least one, also for `i4`."""
    return ((element_bits("i64" if dtype == "index" else dtype) or 0) + 7) // 8


def _encoded(word: str, dtype: str) -> bytes:
    """Return an element's bytes, so that its digest is that of the same weight in any format."""
    value = number(word, dtype)
    if isinstance(value, int) and (width := _width(dtype)):
        return (value % (1 << 8 * width)).to_bytes(width, "little")
    return (is_float(dtype) and _float_bytes(word, dtype)) or repr(value).encode()


class Constants:
    """Reads the literals of one skeleton."""

    def __init__(self, skeleton: Skeleton, resources: Mapping[str, str], digests: bool) -> None:
        self.skeleton = skeleton
        self.resources = resources
        self.digests = digests
        self.missing: str | None = None
        """The first resource that is used and not in the file."""
        self._digests: dict[tuple[int, int], str] = {}

    def contents(self, literal: Literal, *, must_digest: bool = False) -> Contents:
        """Return the value or the size. A large literal is read only if a digest is wanted."""
        dtype, body = literal.type.dtype or "", literal.body
        digests = self.digests or must_digest
        count = element_count(literal.type.shape)
        size = None if count is None or not _width(dtype) else _size(dtype, count)
        if literal.kind == "dense_resource":
            key = self.skeleton.string(body) if body.startswith('"') else body
            if key not in self.resources:
                self.missing = self.missing or (None if key == ELIDED else key)
                return Contents(size=size, resource=key)
            text, start, end = self.skeleton.span(self.resources[key])
            blob = text, start + _ALIGNMENT_DIGITS, end
            return self._stored(blob, literal.type, digests)._replace(resource=key)
        if body.startswith('"') and '"' not in body[1:-1] and size is not None:
            text, start, end = self.skeleton.span(body)
            if text.startswith("0x", start):
                return self._stored((text, start, end), literal.type, digests)
            if count and count > MAX_KEPT_ELEMENTS and not digests:
                return Contents(size=size)
            body = text[start:end]
        return self._listed(body, literal.type, size, digests)

    def _listed(self, body: str, type: Type, size: int | None, digests: bool) -> Contents:
        """Return the contents of `[1, 2, 3]`, or of a splat."""
        count, dtype = element_count(type.shape), type.dtype or ""
        part = _PARTS.get(dtype, dtype)
        words = _WORD.findall(body)
        if size is None:
            words = [self.skeleton.unmasked(word) for word in words]
            elements: list[Value] = [word.strip('"') for word in words]
        else:
            elements = [number(word, part) for word in words]
        if dtype.startswith("c") and dtype in _PARTS:
            elements = [elements[at : at + 2] for at in range(0, len(elements), 2)]
        is_splat = len(elements) == 1 and not body.startswith("[")
        if count is not None and len(elements) != count and not is_splat:
            raise Malformed(f"has a constant of {len(elements)} elements, for a type of {count}")
        is_small = count is not None and count <= MAX_KEPT_ELEMENTS
        if is_small and is_splat:
            elements, words = elements * (count or 0), words * (count or 0)
        pieces = (word.encode() if size is None else _encoded(word, part) for word in words)
        hashed = digest(pieces) if digests else None
        if is_small:
            return Contents(elements if type.shape else elements[0], digest=hashed)
        return Contents(None, size, hashed, elements[0] if is_splat else None)

    def _stored(self, blob: tuple[str, int, int], type: Type, digests: bool) -> Contents:
        """Return the contents of `0x` and the hex digits of little-endian elements."""
        text, start, end = blob
        start += len("0x")
        count, dtype, size = element_count(type.shape), type.dtype or "", max(end - start, 0) // 2
        width = _width(dtype)
        hashed = self._digest(text, start, end) if digests else None
        if not count or not width:
            return Contents(size=size, digest=hashed)
        is_splat = size == width and dtype != "bool"
        if (count <= MAX_KEPT_ELEMENTS and size == width * count) or is_splat:
            raw = b"".join(_from_hex(text, start, end))
            stored = "i64" if dtype == "index" else dtype
            parts = [raw[at : at + width] for at in range(0, size, width)]
            elements = [value for part in parts for value in decode_elements(stored, part, 1) or ()]
            if elements and count > MAX_KEPT_ELEMENTS:
                return Contents(None, _size(dtype, count), hashed, elements[0])
            if elements:
                elements *= count // len(elements)
                return Contents(elements if type.shape else elements[0], digest=hashed)
        # Until LLVM 22 an `i1` took one bit. Resources may pack any narrow type.
        if size not in (width * count, _size(dtype, count), (count + 7) // 8, width):
            raise Malformed(f"has a constant of {size} bytes, for a type of {width * count}")
        return Contents(size=_size(dtype, count), digest=hashed)

    def _digest(self, text: str, start: int, end: int) -> str:
        if text is not self.skeleton.original:
            return digest(_from_hex(text, start, end))
        # Many constants may name one resource.
        if (start, end) not in self._digests:
            self._digests[start, end] = digest(_from_hex(text, start, end))
        return self._digests[start, end]


def _size(dtype: str, count: int) -> int:
    return ((element_bits(dtype) or 8 * _width(dtype)) * count + 7) // 8


def _from_hex(text: str, start: int, end: int) -> Iterator[bytes]:
    try:
        for offset in range(start, end, PIECE):
            yield bytes.fromhex(text[offset : min(offset + PIECE, end)])
    except ValueError as error:
        raise Malformed("has a constant whose data is not pairs of hex digits") from error
