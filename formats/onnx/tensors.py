"""Stored tensors, dense and sparse, as operands."""

import struct
from collections.abc import Iterator
from itertools import chain

from irdump.decoding import weights
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.decoding.string_tensors import set_strings
from irdump.errors import ReadError
from irdump.formats.onnx.external import ExternalFiles, Range, stated_place
from irdump.formats.onnx.schema import entries, notes_of
from irdump.limits import MAX_RANK
from irdump.model import Operand, Shape, add_fault, byte_size, element_bits, fault_detail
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


class Tensors:
    """Each method returns a tensor's name as the file has it, and an operand that has no id yet."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self.digests = messages.source.digests
        self.external = ExternalFiles(messages.source)

    def dense(self, lazy: bytes) -> tuple[bytes, Operand]:
        name, operand, _ = self._read(lazy, self.digests)
        return name, operand

    def sparse(self, lazy: bytes) -> tuple[bytes, Operand]:
        """Its size and digest are those of the values and then the indices."""
        message = self.messages.decode("Sparse", lazy)
        name, values, value_range = self._read(message.values, False)
        _, indices, index_range = self._read(message.indices, False)
        operand = Operand(0, None, values.dtype, _shape(message), layout="sparse(coo)")
        operand.external, operand.notes = values.external, values.notes
        operand.faults = values.faults
        value_size, index_size = _size(values), _size(indices)
        if value_size is not None and index_size is not None:
            operand.size = value_size + index_size
        if self.digests and value_range and index_range:
            pieces = chain(weights.chunks(*value_range), weights.chunks(*index_range))
            operand.digest = weights.digest(pieces)
        return name, operand

    def _read(self, lazy: bytes, digest: bool) -> tuple[bytes, Operand, Range | None]:
        message = self.messages.decode("Tensor", lazy)
        operand = Operand(0, None, dtype_of(message.data_type), _shape(message))
        operand.notes = notes_of(message)
        if message.data_location == EXTERNAL:
            found = self._external(operand, message)
        elif operand.dtype == "string":
            strings = self._elements(lazy).string_data[:]
            packed = set_strings(operand, strings, digest)
            return message.name, operand, (packed, 0, len(packed))
        elif message.raw_data:
            found = self.messages.locate(message.raw_data)
        else:
            found = self._typed(operand, message, lazy)
        if found:
            if (needed := _size(operand)) not in (None, found[2]):
                name = quote(text(message.name))
                problem = f"has {found[2]:,} bytes, and its type calls for {needed:,}"
                self.messages.warn("tensor size", f"the tensor {name} {problem}")
                add_fault(operand, "stored_bytes", found[2])
            weights.set_contents(operand, *found, digest)
        elif operand.size is None:
            operand.size = _size(operand)
        return message.name, operand, found

    def _external(self, operand: Operand, message: Message) -> Range | None:
        operand.external = place = stated_place(entries(message.external_data))
        needed = _size(operand)
        found = self.external.find(place, needed, operand)
        if found and self.digests:
            self.messages.source.budget.spend(found[2])
            return found
        if isinstance(length := place.get("length"), int) and length:
            operand.size = length
            if needed not in (None, length) and fault_detail(operand, "stored_bytes") is None:
                add_fault(operand, "stored_bytes", length)
        return None

    def _typed(self, operand: Operand, message: Message, lazy: bytes) -> Range | None:
        """Return the elements of a typed field, as raw data would hold them."""
        field = _TYPED_FIELDS.get(operand.dtype or "", "int32_data")
        runs = getattr(message, field)
        bits = element_bits(operand.dtype)
        if field in _FLOAT_CODES and len(runs) == 1:
            return self.messages.locate(runs[0])
        if bits is None or (not self.digests and any(map(self.messages.is_large, runs))):
            return None
        packed = b"".join(_packed(getattr(self._elements(lazy), field), field, bits))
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


def _packed(numbers: Message, field: str, bits: int) -> Iterator[bytes]:
    for start in range(0, len(numbers), _BATCH):
        batch = numbers[start : start + _BATCH]
        if field in _FLOAT_CODES:
            yield struct.pack(f"<{len(batch)}{_FLOAT_CODES[field]}", *batch)
        elif bits == 6:
            # The one width that has a number for each element and yet shares bytes in raw data.
            stream = "".join([f"{number & 63:06b}" for number in reversed(batch)])
            yield int(stream, 2).to_bytes((len(stream) + 7) // 8, "little")
        else:
            width = max(bits, 8)
            mask = (1 << width) - 1
            yield struct.pack(f"<{len(batch)}{_INTEGER_CODES[width]}", *map(mask.__and__, batch))
