"""`dense<...>` and `dense_resource<...>`, as a value or else a size and a handle."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from irdump.decoding.elements import decode_elements
from irdump.decoding.stored import Recoded
from irdump.decoding.weights import MAX_KEPT_ELEMENTS
from irdump.errors import EncodingError, ReadError
from irdump.formats.mlir.elements import (
    TRUTH,
    WORD,
    HexDigits,
    Listed,
    Repeated,
    from_hex,
    width_of,
    word_code,
)
from irdump.formats.mlir.skeleton import Malformed, Skeleton
from irdump.formats.mlir.types import Type
from irdump.model import Contents, Value, element_count
from irdump.model.contents import packed_codes
from irdump.model.dtypes import code_bits, complex_part, is_float, packed_size
from irdump.plugin.source import Source

NUMBER = r"[-+]?(?:0x[0-9a-fA-F]{1,40}+|[0-9]{1,400}+(?:\.[0-9]*+)?+(?:[eE][-+]?[0-9]++)?+)"
ELIDED = "__elided__"

_is_number = re.compile(NUMBER).fullmatch
# A resource starts with its alignment, in four bytes.
_ALIGNMENT_DIGITS = 8


class Literal(NamedTuple):
    """A tensor that is written in an attribute."""

    kind: str
    """`dense` or `dense_resource`."""
    body: str
    type: Type


class Kept(NamedTuple):
    """What is kept of a constant."""

    value: Value = None
    size: int | None = None
    contents: Contents | None = None
    digest: str | None = None
    splat: Value = None
    """The one value of all the elements, where there are too many to list."""
    resource: str | None = None


def number(word: str, dtype: str | None) -> Value:
    """Return a number as that type holds it. For a float, hex digits are its bits."""
    if word in TRUTH:
        return word == "true"
    if not _is_number(word):
        raise Malformed(f"expected a number, and found {word[:20]!r}")
    if dtype and is_float(dtype):
        try:
            packed = packed_codes([word_code(word, dtype)], code_bits(dtype) or 0)
        except ValueError:
            return float(word)
        held: Value = (decode_elements(dtype, packed, 1) or [word])[0]
        return held
    if "x" in word:
        return int(word, 16)
    if not word.lstrip("+-").isdigit():
        return float(word)
    return bool(int(word)) if dtype == "bool" else int(word)


class Constants:
    """Reads the literals of one skeleton."""

    def __init__(self, skeleton: Skeleton, resources: Mapping[str, str], source: Source) -> None:
        self.skeleton = skeleton
        self.resources = resources
        self.source = source
        self.missing: str | None = None
        """The first resource that is used and not in the file."""
        self._written: dict[Hashable, Contents] = {}

    def read(self, literal: Literal) -> Kept:
        """Return what is kept of the literal. A large one is not decoded."""
        try:
            kept = self._read(literal)
            if kept.contents and kept.value is not None:
                digest = kept.contents.digest() if self.source.digests else None
                return kept._replace(contents=None, digest=digest)
        except ReadError as error:
            raise Malformed(error.cause) from error
        if kept.contents:
            kept.contents.budget = self.source.budget
        return kept

    def written_digest(self, kept: Kept) -> str | None:
        """Return the digest by which an attribute shows a large tensor: that of what is written."""
        if kept.contents is None:
            return None
        written = Recoded([kept.contents])
        written.budget = self.source.budget
        try:
            return written.hashed(self._written).digest()
        except ReadError as error:
            raise Malformed(error.cause) from error

    def _read(self, literal: Literal) -> Kept:
        type, body = literal.type, literal.body
        dtype, count = (
            "i64" if type.dtype == "index" else type.dtype or "",
            element_count(type.shape),
        )
        size = packed_size(dtype, count)
        if literal.kind == "dense_resource":
            key = self.skeleton.string(body) if body.startswith('"') else body
            if key not in self.resources:
                self.missing = self.missing or (None if key == ELIDED else key)
                return Kept(size=size, resource=key)
            text, start, end = self.skeleton.span(self.resources[key])
            kept = _stored(dtype, count, type, text, start + _ALIGNMENT_DIGITS, end)
            return kept._replace(resource=key)
        if body.startswith('"') and '"' not in body[1:-1] and size is not None:
            text, start, end = self.skeleton.span(body)
            if text.startswith("0x", start):
                return _stored(dtype, count, type, text, start, end)
            body = text[start:end]
            if count and count > MAX_KEPT_ELEMENTS:
                return Kept(size=size, contents=Listed(dtype, count, body))
        return self._listed(dtype, count, type, body)

    def _listed(self, dtype: str, count: int | None, type: Type, body: str) -> Kept:
        """Return what is kept of `[1, 2, 3]`, or of a splat."""
        size, part = packed_size(dtype, count), complex_part(dtype)
        words = WORD.findall(body)
        is_small = count is not None and count <= MAX_KEPT_ELEMENTS
        if size is None:
            words = [self.skeleton.unmasked(word) for word in words]
            elements: list[Any] = [word.strip('"') for word in words]
        elif is_small or len(words) <= 2:
            elements = [number(word, part or dtype) for word in words]
        else:
            elements = [_is_number(word) is not None or number(word, dtype) for word in words]
        if part:
            elements = [elements[at : at + 2] for at in range(0, len(elements), 2)]
        is_splat = len(elements) == 1 and not body.startswith("[")
        if count is not None and len(elements) != count and not is_splat:
            raise Malformed(f"has a constant of {len(elements)} elements, for a type of {count}")
        if is_small and is_splat:
            elements, words = elements * (count or 0), words * (count or 0)
        if is_small and not self.source.digests:
            return Kept(elements if type.shape else elements[0])
        contents: Contents = Listed(
            dtype, count, " ".join(words) if is_small or size is None else body
        )
        if is_small:
            return Kept(elements if type.shape else elements[0], contents=contents)
        if is_splat:
            with suppress(EncodingError):
                contents = Repeated(Listed(dtype, 1, body), count)
        return Kept(None, size, contents, splat=elements[0] if is_splat else None)


def _stored(dtype: str, count: int | None, type: Type, text: str, start: int, end: int) -> Kept:
    """Return what is kept of `0x` and the hex digits of little-endian elements."""
    digits = HexDigits(text, start + len("0x"))
    if (digit_count := max(end - digits.first, 0)) % 2:
        raise Malformed("has a constant whose data is not pairs of hex digits")
    size, width = digit_count // 2, width_of(dtype)
    contents = from_hex(dtype, count, digits, size)
    if not count or not width:
        return Kept(size=size, contents=contents)
    splat = None
    # One byte of bools is a splat only where its bits are too few.
    if (size == width and dtype != "bool") or contents is None:
        if (element := from_hex(dtype, 1, digits, size)) is None:
            raise Malformed(f"has a constant of {size} bytes, for a type of {width * count}")
        contents = Repeated(element, count)
        splat = None if dtype == "bool" else (_decoded(element) or [None])[0]
    is_small = count <= MAX_KEPT_ELEMENTS and (splat is not None or size == width * count)
    if is_small and (elements := _decoded(contents)):
        return Kept(elements if type.shape else elements[0], contents=contents)
    return Kept(None, packed_size(dtype, count), contents, splat=splat)


def _decoded(contents: Contents) -> list[Value] | None:
    packed = b"".join(contents.chunks())
    if len(packed) != packed_size(contents.dtype, contents.count):
        raise Malformed("has a constant whose data is not pairs of hex digits")
    return decode_elements(str(contents.dtype), packed, contents.count or 0)
