"""What the model keeps of a constant: a small value or else a handle, which gives a digest."""

from typing import Any

from irdump.decoding.elements import decode_elements, encoded, packed_strings
from irdump.decoding.stored import Bytes, Data, Stored, raw, stored_in
from irdump.model import Contents, Operand, Value, element_count
from irdump.model.dtypes import code_bits
from irdump.plugin.source import Source

MAX_KEPT_ELEMENTS = 16

_MAX_KEPT_SIZE = 16 * MAX_KEPT_ELEMENTS
# These are codes for a table or a scale, and say nothing to a reader.
_UNSHOWN = ("nf4", "i1", "u1", "i3", "u3", "u6", "f6e2m3", "f6e3m2", "f6e2m3fn", "f6e3m2fn")


class Unread(Stored):
    """Elements in a side file, which a listing does not read even if they are few."""

    __slots__ = ()


class Summary(dict[str, Value]):
    """An attribute such as `{"size": 8192}`. It keeps the handle on its tensor or blob."""

    __slots__ = ("tensor",)

    tensor: Operand

    def copy(self) -> "Summary":
        return summary_of(self.tensor, self)


def summary_of(tensor: Operand, stated: dict[str, Value]) -> Summary:
    summary = Summary(stated)
    summary.tensor = tensor
    return summary


def set_unread(operand: Operand, source: Source, data: Data, start: int, size: int) -> None:
    """Give a typed operand the handle on a range of a side file."""
    contents = Unread(operand.dtype, element_count(operand.shape), data, start, size)
    set_contents(operand, source, contents)


def set_small_value(operand: Operand, contents: Stored) -> None:
    """Give the operand the value that a small one has where its bytes are in the model's file."""
    count = contents.count
    if count is not None and count <= MAX_KEPT_ELEMENTS and contents.size <= _MAX_KEPT_SIZE:
        _show(operand, b"".join(contents.stored()))


def set_stored(operand: Operand, source: Source, data: Data, start: int, size: int) -> None:
    """Fill in a typed operand from its elements, which lie packed in little-endian row order."""
    count = element_count(operand.shape)
    is_small = count is not None and count <= MAX_KEPT_ELEMENTS and size <= _MAX_KEPT_SIZE
    if is_small and set_value(operand, source, data[start : start + size]):
        return
    operand.size = size
    set_contents(operand, source, Stored(operand.dtype, count, data, start, size))


def set_value(operand: Operand, source: Source, packed: bytes) -> bool:
    """Give a small constant its value. Return False if the bytes are not one that is shown."""
    is_shown = _show(operand, packed)
    if is_shown and source.digests:
        operand.digest = stored_in(operand, packed, 0, len(packed)).digest()
    return is_shown


def _show(operand: Operand, packed: bytes) -> bool:
    elements = shown_elements(operand.dtype, packed, element_count(operand.shape) or 0)
    if elements is not None:
        operand.value, operand.size = elements if operand.shape else elements[0], None
    return elements is not None


def set_contents(operand: Operand, source: Source, contents: Contents) -> None:
    """Give the operand the handle. Its digest will count towards the source's limit."""
    operand.contents, contents.budget = contents, source.budget


def contents_of(operand: Operand) -> Contents | None:
    """Return the operand's handle, or else one on the numbers in its `value`, or None."""
    if operand.contents or operand.value is None:
        return operand.contents
    flat: list[Any] = operand.value if isinstance(operand.value, list) else [operand.value]
    if all(isinstance(pair, list) for pair in flat):
        flat = [part for pair in flat for part in pair]
    dtype = "i64" if operand.dtype == "index" else operand.dtype or "?"
    try:
        packed = packed_strings(flat) if dtype == "string" else b"".join(encoded(dtype, flat))
    except (TypeError, ValueError):
        return None
    return Stored(dtype, element_count(operand.shape), packed, 0, len(packed))


def blob_summary(source: Source, data: Bytes, start: int, size: int) -> dict[str, Value]:
    """Return `{"size": 8192}` for that range."""
    blob = Operand(0)
    set_contents(blob, source, raw(data, start, size))
    return summary_of(blob, {"size": size})


def shown_elements(dtype: str | None, packed: bytes, count: int) -> list[Value] | None:
    """Return the numbers for a listing, or None if the bytes are not `count` of a type it shows."""
    bits = code_bits(dtype)
    if not (dtype and bits) or dtype in _UNSHOWN or len(packed) != (bits * count + 7) // 8:
        return None
    return decode_elements(dtype, packed, count)


def as_text(raw: bytes) -> str | bytes:
    """Return a stored string as text, or as its bytes where they are not UTF-8."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw
