"""Decodes the messages of a model, and leaves its large parts where they lie."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterator

from google.protobuf.message import DecodeError

from irdump.decoding.protobuf.schema import Field, Message, Schema
from irdump.decoding.protobuf.wire import (
    LENGTH,
    Data,
    damage,
    encoded_field,
    encoded_varint,
    field_at,
)
from irdump.errors import ReadError
from irdump.plugin.source import Source

LARGE = 1 << 12
"""Bytes from which a field is stepped over. Below that, protobuf copies it faster."""

_PART = 1 << 16
_RELEASE_EVERY = 1 << 22

Replace = Callable[[int, Field, int, int], bytes]
"""Gives what stands in for a large lazy field, from its tag, declaration, start and end."""


class Messages:
    """A large lazy field reads as a token, which `decode` and `locate` take for its bytes."""

    def __init__(self, schema: Schema, source: Source, data: Data) -> None:
        self.schema = schema
        self.source = source
        self.data = data
        self._spans: dict[bytes, tuple[int, int]] = {}
        # Unguessable, so that no bytes in the file pass for a token.
        self._token_prefix = os.urandom(16)
        self._unreleased = 0
        self._unsearched: deque[tuple[int, int]] = deque()
        self.warn = source.warn_once

    def root(self, kind: str) -> Message:
        """Return the message that fills the data."""
        return self.decode(kind, self.token(0, len(self.data)))

    def token(self, start: int, end: int) -> bytes:
        """Return short bytes that stand for that range of the data."""
        token = b"%b%d" % (self._token_prefix, len(self._spans))
        self._spans[token] = start, end
        return token

    def is_large(self, lazy: bytes) -> bool:
        return lazy in self._spans

    def locate(self, lazy: bytes) -> tuple[Data, int, int]:
        """Return what holds the field's bytes, where they start in it, and their number."""
        if span := self._spans.get(lazy):
            return self.data, span[0], span[1] - span[0]
        return lazy, 0, len(lazy)

    def locate_in_data(self, lazy: bytes) -> tuple[Data, int, int]:
        """Return the same, but for a small field too its place in the data, so no copy is kept.

        The search only goes forward. A field that is asked for out of order keeps its copy.
        """
        while self._unsearched and lazy not in self._spans:
            start, end = self._unsearched.popleft()
            position = self.data.find(lazy, start, end)
            self._release((end if position < 0 else position) - start)
            if position >= 0:
                self._unsearched.appendleft((position, end))
                return self.data, position, len(lazy)
        return self.locate(lazy)

    def content(self, lazy: bytes) -> bytes:
        data, start, size = self.locate(lazy)
        return data[start : start + size]

    def decode(self, kind: str, lazy: bytes) -> Message:
        """Return the message that a lazy field holds."""
        return self.parse(kind, self.shrink(kind, lazy))

    def shrink(self, kind: str, lazy: bytes) -> bytes:
        """Return the message's bytes, with tokens for its large parts."""
        span = self._spans.get(lazy)
        return lazy if span is None else self.rewritten(kind, *span, self._as_token)

    def parts(self, kind: str, lazy: bytes) -> Iterator[bytes]:
        """Yield what `shrink` returns in parts, each of them a message with some of the fields."""
        span = self._spans.get(lazy)
        part = bytearray()
        for piece in [lazy] if span is None else self._pieces(kind, *span, self._as_token):
            part += piece
            if len(part) >= _PART:
                yield bytes(part)
                part.clear()
        yield bytes(part)

    def parse(self, kind: str, encoded: bytes) -> Message:
        try:
            return self.schema.message_class(kind).FromString(encoded)
        except DecodeError as error:
            if "MaxDepth" in str(error):
                cause = f"a message of the kind {kind} is nested deeper than protobuf's limit"
                raise ReadError(cause) from error
            raise self.damage(kind, [encoded]) from error

    def rewritten(self, kind: str, start: int, end: int, replace: Replace) -> bytes:
        """Return the message in that range, with each of its large lazy fields replaced."""
        return b"".join(self._pieces(kind, start, end, replace))

    def damage(self, kind: str, suspects: list[bytes]) -> ReadError:
        """Return an error that gives the place of the suspect which protobuf refuses."""
        refused = next(
            (encoded for encoded in suspects if self._is_refused(kind, encoded)), suspects[0]
        )
        cause = f"a message of the kind {kind} cannot be decoded"
        # Bytes with a token in them are found nowhere, and go without a place.
        length = encoded_varint(len(refused))
        position = self.data.find(length + refused, 0)
        return damage(cause, position + len(length) if position >= 0 else None)

    def _as_token(self, tag: int, field: Field, start: int, end: int) -> bytes:
        return encoded_field(tag, self.token(start, end))

    def _pieces(self, kind: str, start: int, end: int, replace: Replace) -> Iterator[bytes]:
        """Yield runs of small fields as they are, and what stands in for each large one."""
        while start < end:
            position = self._after_small_fields(start, min(start + _PART, end), end)
            if position > start:
                self._unsearched.append((start, position))
                yield self.data[start:position]
            else:
                tag, first, position = field_at(self.data, start)
                field = self.schema.fields[kind].get(tag >> 3)
                if field and field.is_lazy:
                    yield replace(tag, field, first, position)
                elif field and field.type in self.schema.holders:
                    yield encoded_field(tag, self.rewritten(field.type, first, position, replace))
                else:
                    yield self.data[start:position]
            self._release(position - start)
            start = position

    def _after_small_fields(self, position: int, stop: int, end: int) -> int:
        """Return where the next large field starts, or else the first field from `stop` on."""
        data = self.data
        while position < stop:
            # Nearly every field has a tag of one byte and a length of one or two.
            if data[position] & 0x87 == LENGTH and position < end - 2:
                size = data[position + 1]
                if size >= 0x80:
                    # The top bit only says that a second byte of the length follows.
                    size += (data[position + 2] << 7) - 0x80 + 1
                after = position + 2 + size
                if size < LARGE and after <= end:
                    position = after
                    continue
            _, first, last = field_at(data, position)
            if last > end:
                cause = f"a field of {last - first:,} bytes has room for {max(end - first, 0):,}"
                raise damage(cause, position)
            if last - first >= LARGE:
                break
            position = last
        return position

    def _release(self, passed: int) -> None:
        """Give back mapped pages. Each byte that is touched maps up to megabytes around it."""
        self._unreleased += passed
        if self._unreleased > _RELEASE_EVERY:
            self._unreleased = 0
            if isinstance(self.data, mmap.mmap) and hasattr(self.data, "madvise"):
                self.data.madvise(mmap.MADV_DONTNEED)

    def _is_refused(self, kind: str, encoded: bytes) -> bool:
        try:
            self.schema.message_class(kind).FromString(encoded)
        except DecodeError:
            return True
        return False
