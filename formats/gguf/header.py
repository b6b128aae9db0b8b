"""The metadata and the list of tensors at the head of a GGUF file."""

import struct
from typing import Any

from irdump.decoding.weights import MAX_KEPT_ELEMENTS, as_text
from irdump.errors import ReadError
from irdump.formats.frameworks.checkpoints import Entry, Header
from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH, TOO_DEEP
from irdump.model import Operand, Value, byte_size
from irdump.model.contents import digest_of
from irdump.plugin.source import Source

_NAMES = """f32 f16 q4_0 q4_1 - - q5_0 q5_1 q8_0 q8_1 q2_k q3_k q4_k q5_k q6_k q8_k iq2_xxs iq2_xs
    iq3_xxs iq1_s iq4_nl iq3_s iq2_s iq4_xs i8 i16 i32 i64 f64 iq1_m bf16 - - - tq1_0 tq2_0 - - -
    ggml_mxfp4 ggml_nvfp4 q1_0"""
DTYPES = {number: name for number, name in enumerate(_NAMES.split()) if name != "-"}
"""By their numbers in the `gguf` package, which a test holds them to."""

_STRING, _ARRAY = 8, 9
_SCALARS = {
    kind: struct.Struct(f"<{code}") for kind, code in enumerate("BbHhIif?--Qqd") if code != "-"
}
_U32, _U64 = _SCALARS[4], _SCALARS[10]
_DEFAULT_ALIGNMENT = 32


def read_header(source: Source) -> Header:
    return _Reader(source).header()


class _Reader:
    """Each step takes at least a byte, so no count can make it run on."""

    def __init__(self, source: Source) -> None:
        self._source, self._data, self._at = source, source.data, 4

    def header(self) -> Header:
        if self._data[:4] != b"GGUF":
            raise ReadError('does not begin with "GGUF"', "byte 0")
        if (version := self._take(_U32)) not in (2, 3):
            kind = "big-endian GGUF" if version and not version % 65536 else f"GGUF {version}"
            raise ReadError(f"is {kind}, and irdump reads little-endian versions 2 and 3", "byte 4")
        tensors, keys = self._take(_U64), self._take(_U64)
        metadata = {self._name(): self._value(self._take(_U32)) for _ in range(keys)}
        entries = [self._tensor() for _ in range(tensors)]
        alignment = metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
        if type(alignment) is not int or alignment <= 0:
            raise ReadError("expected a positive integer", "general.alignment")
        data_start = self._at + -self._at % alignment
        return metadata, [entry._replace(start=data_start + entry.start) for entry in entries]

    def _skip(self, size: int) -> int:
        """Step over that many bytes, and return where they start."""
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise ReadError("is cut short inside its header, or damaged", f"byte {start}")
        return start

    def _take(self, layout: struct.Struct) -> Any:
        return layout.unpack_from(self._data, self._skip(layout.size))[0]

    def _string(self) -> bytes:
        start = self._skip(self._take(_U64))
        return self._data[start : self._at]

    def _name(self) -> str:
        return self._string().decode(errors="backslashreplace")

    def _value(self, kind: int, depth: int = 0) -> Value:
        """Return a value. A long list, such as a vocabulary, gives its length and a digest."""
        if kind in _SCALARS:
            scalar: Value = self._take(_SCALARS[kind])
            return scalar
        if kind == _STRING:
            return as_text(self._string())
        if kind != _ARRAY or depth > MAX_VALUE_DEPTH // 2:
            cause = TOO_DEEP if kind == _ARRAY else f"has a value of the unknown type {kind}"
            raise ReadError(cause, f"byte {self._at}")
        inner, length = self._take(_U32), self._take(_U64)
        if length <= MAX_KEPT_ELEMENTS:
            return [self._value(inner, depth + 1) for _ in range(length)]
        start = self._at
        if inner in _SCALARS:
            self._skip(length * _SCALARS[inner].size)
        else:
            for _ in range(length):
                self._value(inner, depth + 1)
        return {"length": length, "digest": digest_of([self._data[start : self._at]])}

    def _tensor(self) -> Entry:
        name, start = self._name(), self._at
        if (rank := self._take(_U32)) > MAX_RANK:
            raise ReadError(f"a rank is over the limit of {MAX_RANK}", f"byte {start}")
        # ggml lists the innermost axis first.
        shape = tuple([self._take(_U64) for _ in range(rank)][::-1])
        if max(shape, default=0) >= 1 << 62:
            raise ReadError("a size is too large for any file", f"byte {start}")
        if (number := self._take(_U32)) not in DTYPES:
            message = f"irdump does not know the tensor type {number}, nor its size"
            self._source.warn_once("type", message)
        operand = Operand(0, name, DTYPES.get(number, f"type_{number}"), shape)
        return Entry(operand, self._take(_U64), byte_size(operand))
