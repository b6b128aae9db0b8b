"""Stored tensors, dense and sparse, as operands."""

import struct
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from irdump.decoding import weights
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.decoding.stored import raw
from irdump.decoding.string_tensors import set_strings
from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_values import sparse
from irdump.formats.onnx.external import ExternalFiles, Range, stated_place
from irdump.formats.onnx.schema import SCHEMA, entries, notes_of
from irdump.limits import MAX_RANK
from irdump.model import (
    Contents,
    Operand,
    Shape,
    add_fault,
    byte_size,
    element_count,
    fault_detail,
)
from irdump.model.contents import packed_codes
from irdump.model.dtypes import code_bits
from irdump.notation.literals import quote
from irdump.operators.onnx.dtypes import dtype_of

EXTERNAL = 1

# Where elements are when there is no raw data. Every other type uses `int32_data`.
_TYPED_FIELDS = {
    "f32": "float_data",
    "c64": "float_data",
    "f64": "double_data",
    "c128": "double_data",
    "i64": "int64_data",
    "u32": "uint64_data",
    "u64": "uint64_data",
}
_FLOAT_CODES = {"float_data": "f", "double_data": "d"}
_INTEGER_CODES = {8: "B", 16: "H", 32: "I", 64: "Q"}
_BATCH = 1 << 16


class TypedField(Contents):
    """Elements that a tensor's message has as varints, or as floats in several runs."""

    __slots__ = ("message",)

    def __init__(self, operand: Operand, message: Contents) -> None:
        super().__init__(operand.dtype, element_count(operand.shape))
        self.message = message

    def stored(self) -> Iterator[bytes]:
        encoded = b"".join(self.message.stored())
        try:
            elements = SCHEMA.message_class("Elements").FromString(encoded)
        except DecodeError as error:
            raise ReadError("the elements of a tensor cannot be decoded") from error
        return _packed(elements, self.dtype)


class Tensors:
    """Each method returns a tensor's name as the file has it, and an operand that has no id yet."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self.source = messages.source
        self.external = ExternalFiles(messages.source)

    def dense(self, lazy: bytes) -> tuple[bytes, Operand]:
        message = self.messages.decode("Tensor", lazy)
        operand = Operand(0, None, dtype_of(message.data_type), _shape(message))
        operand.notes = notes_of(message)
        if message.data_location == EXTERNAL:
            self._external(operand, message)
            place = None
        elif operand.dtype == "string":
            set_strings(operand, self.source, self._elements(lazy).string_data[:])
            return message.name, operand
        elif message.raw_data:
            place = self._located(message.raw_data, operand)
        else:
            place = self._typed(operand, message, lazy)
        if place:
            if (needed := _size(operand)) not in (None, place[2]):
                name = quote(text(message.name))
                problem = f"has {place[2]:,} bytes, and its type calls for {needed:,}"
                self.messages.warn("tensor size", f"the tensor {name} {problem}")
                add_fault(operand, "stored_bytes", place[2])
            weights.set_stored(operand, self.source, *place)
        elif operand.size is None:
            operand.size = _size(operand)
        return message.name, operand

    def sparse(self, lazy: bytes) -> tuple[bytes, Operand]:
        """Its size is that of the values and the indices."""
        message = self.messages.decode("Sparse", lazy)
        (name, values), (_, indices) = self.dense(message.values), self.dense(message.indices)
        operand = Operand(0, None, values.dtype, _shape(message), layout="sparse(coo)")
        operand.external, operand.notes = values.external, values.notes
        operand.faults = values.faults
        value_size, index_size = _size(values), _size(indices)
        if value_size is not None and index_size is not None:
            operand.size = value_size + index_size
        value_part, index_part = weights.contents_of(values), weights.contents_of(indices)
        if value_part and index_part:
            weights.set_contents(operand, self.source, sparse(operand, value_part, index_part))
        return name, operand

    def _located(self, lazy: bytes, operand: Operand) -> Range:
        is_kept = (element_count(operand.shape) or 0) <= weights.MAX_KEPT_ELEMENTS
        return self.messages.locate(lazy) if is_kept else self.messages.locate_in_data(lazy)

    def _external(self, operand: Operand, message: Message) -> None:
        operand.external = stated = stated_place(entries(message.external_data))
        needed = _size(operand)
        if place := self.external.find(stated, needed, operand):
            weights.set_unread(operand, self.source, *place)
        if isinstance(length := stated.get("length"), int) and length:
            operand.size = length
            if needed not in (None, length) and fault_detail(operand, "stored_bytes") is None:
                add_fault(operand, "stored_bytes", length)

    def _typed(self, operand: Operand, message: Message, lazy: bytes) -> Range | None:
        """Return the elements of a typed field as raw data, or leave a large one to a handle."""
        field = _TYPED_FIELDS.get(operand.dtype or "", "int32_data")
        runs = getattr(message, field)
        if field in _FLOAT_CODES and len(runs) == 1:
            return self._located(runs[0], operand)
        if code_bits(operand.dtype) is None:
            return None
        if any(map(self.messages.is_large, runs)):
            contents = TypedField(operand, raw(*self.messages.locate(lazy)))
            weights.set_contents(operand, self.source, contents)
            return None
        packed = b"".join(_packed(self._elements(lazy), operand.dtype))
        return packed, 0, len(packed)

    def _elements(self, lazy: bytes) -> Message:
        return self.messages.parse("Elements", self.messages.content(lazy))


def _shape(message: Message) -> Shape:
    if len(message.dims) > MAX_RANK:
        raise ReadError(f"the rank of a stored tensor is over the limit of {MAX_RANK}")
    return tuple(message.dims)


def _size(operand: Operand) -> int | None:
    size = byte_size(operand)
    return size if size is not None and size < 1 << 62 else None


def _packed(elements: Message, dtype: str | None) -> Iterator[bytes]:
    """Yield the numbers of the type's field, as raw data would hold them."""
    field, bits = _TYPED_FIELDS.get(dtype or "", "int32_data"), code_bits(dtype) or 0
    numbers = getattr(elements, field)
    for start in range(0, len(numbers), _BATCH):
        batch = numbers[start : start + _BATCH]
        if field in _FLOAT_CODES:
            yield struct.pack(f"<{len(batch)}{_FLOAT_CODES[field]}", *batch)
        elif bits == 6:
            # The one width that has a number for each element and yet shares bytes in raw data.
            yield packed_codes(batch, bits)
        else:
            width = max(bits, 8)
            mask = (1 << width) - 1
            yield struct.pack(f"<{len(batch)}{_INTEGER_CODES[width]}", *map(mask.__and__, batch))
