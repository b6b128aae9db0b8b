"""Reads FlexBuffers, the form of FlatBuffers that has no schema, as `flexbuffers.h` defines it.

The last two bytes give the type and the width of the root, and every offset points backwards.
"""

import struct

from irdump.decoding.flatbuffer import MAX_KEPT_BYTES, File
from irdump.decoding.weights import as_text
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Value

_NULL, _INT, _UINT, _FLOAT, _KEY, _STRING = range(6)
_MAP, _VECTOR, _BLOB, _BOOL = 9, 10, 25, 26
_INDIRECT = {6: _INT, 7: _UINT, 8: _FLOAT}
# The type of the elements, and their number where the type fixes it. Type 15, the retired vector
# of strings, does not give the width of their lengths, so they are read as keys.
_TYPED_VECTORS: dict[int, tuple[int, int | None]] = {
    **{11 + at: (kind, None) for at, kind in enumerate((_INT, _UINT, _FLOAT, _KEY, _KEY))},
    **{16 + at: (_INT + at % 3, 2 + at // 3) for at in range(9)},
    36: (_BOOL, None),
}
_WIDTHS = (1, 2, 4, 8)
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_VALUE_COST = 4


class _Malformed(Exception):
    """These bytes are not a FlexBuffer."""


def decode(file: File, start: int, size: int) -> Value:
    """Return the map or vector in that range, or None where it holds neither."""
    try:
        return _Reader(file, start, start + size).root()
    except _Malformed:
        return None


class _Reader:
    def __init__(self, file: File, start: int, end: int) -> None:
        self.file = file
        self.start = start
        self.end = end

    def root(self) -> Value:
        packed_type, width = self._bytes(self.end - 2, 2)
        # The end of a C struct often reads as a scalar, so only a container is believed.
        if width not in _WIDTHS or packed_type >> 2 not in (_MAP, _VECTOR):
            raise _Malformed
        return self._value(self.end - 2 - width, width, packed_type, 2)

    def _value(self, at: int, width: int, packed_type: int, depth: int) -> Value:
        """Return the value that the `width` bytes at `at` hold or point to.

        The packed type gives its kind, and the width of what is pointed to.
        """
        self.file.spend(_VALUE_COST)
        kind, inner_width = packed_type >> 2, _WIDTHS[packed_type & 3]
        if kind in (_NULL, _INT, _UINT, _FLOAT, _BOOL):
            return self._scalar(at, width, kind)
        target = at - self._unsigned(at, width)
        if kind in _INDIRECT:
            return self._scalar(target, inner_width, _INDIRECT[kind])
        if kind == _KEY:
            return self._key(target)
        if kind in (_STRING, _BLOB):
            size = self._unsigned(target - inner_width, inner_width)
            self._check(target, size)
            blob = self.file.blob(target, size)
            return as_text(blob) if kind == _STRING and isinstance(blob, bytes) else blob
        if depth >= MAX_VALUE_DEPTH:
            raise _Malformed
        items = self._items(target, inner_width, kind, depth + 1)
        return self._map(target, inner_width, items) if kind == _MAP else items

    def _items(self, at: int, width: int, kind: int, depth: int) -> list[Value]:
        if kind not in (_MAP, _VECTOR) and kind not in _TYPED_VECTORS:
            raise _Malformed
        element, count = _TYPED_VECTORS.get(kind, (None, None))
        count = count or self._unsigned(at - width, width)
        self._check(at, count * width)
        if element is None:
            types = self._bytes(at + count * width, count)
        else:
            types = bytes([element << 2]) * count
        return [
            self._value(at + index * width, width, packed_type, depth)
            for index, packed_type in enumerate(types)
        ]

    def _map(self, at: int, width: int, items: list[Value]) -> dict[str, Value]:
        keys_at = at - 3 * width - self._unsigned(at - 3 * width, width)
        key_width = self._unsigned(at - 2 * width, width)
        if key_width not in _WIDTHS:
            raise _Malformed
        places = range(keys_at, keys_at + len(items) * key_width, key_width)
        keys = [self._key(place - self._unsigned(place, key_width)) for place in places]
        if len(set(keys)) < len(keys):
            raise _Malformed
        return dict(zip(keys, items, strict=True))

    def _scalar(self, at: int, width: int, kind: int) -> Value:
        raw = self._bytes(at, width)
        if kind == _FLOAT:
            if width not in _FLOAT_CODES:
                raise _Malformed
            return float(struct.unpack(_FLOAT_CODES[width], raw)[0])
        number = int.from_bytes(raw, "little", signed=kind == _INT)
        return None if kind == _NULL else bool(number) if kind == _BOOL else number

    def _key(self, at: int) -> str:
        self._check(at, 1)
        end = self.file.data.find(b"\0", at, min(self.end, at + MAX_KEPT_BYTES))
        return self._bytes(at, end - at).decode("utf-8", "backslashreplace")

    def _unsigned(self, at: int, width: int) -> int:
        return int.from_bytes(self._bytes(at, width), "little")

    def _bytes(self, at: int, size: int) -> bytes:
        self._check(at, size)
        self.file.spend(size)
        return self.file.data[at : at + size]

    def _check(self, at: int, size: int) -> None:
        if not self.start <= at <= at + size <= self.end:
            raise _Malformed
