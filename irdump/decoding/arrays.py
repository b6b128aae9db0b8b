"""`numbers`: a constant as a numpy array. Importing this imports numpy."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irdump.decoding.elements import STRUCT_CODES, decode_elements
from irdump.decoding.weights import contents_of
from irdump.errors import EncodingError, UsageError
from irdump.model import Contents, Operand, element_count
from irdump.model.contents import CHUNK
from irdump.model.dtypes import code_bits, complex_part, element_bits, is_block, packed_size
from irdump.notation.literals import quote

# The types that numpy has under another name.
_HELD_AS = {"tf32": "f32", "qi8": "i8", "qu8": "u8", "qi32": "i32"}


def numbers(operand: Operand) -> NDArray[Any]:
    """Return a constant's elements in its shape, as a new array.

    A type that numpy lacks is widened exactly, to `float32`, `int8`, `uint8` or a complex type.
    Quantised integers stay integers, but blocks that hold their own scales give `float32`.
    It raises `IrdumpError` where the numbers are not at hand.
    """
    # It grows piece by piece, since a damaged file may claim any size, and a list would double it.
    gathered = bytearray()
    for piece in pieces(operand):
        gathered += np.ascontiguousarray(piece).view(np.uint8).data
    flat = np.frombuffer(gathered, piece.dtype)
    return flat.reshape([size for size in operand.shape or () if type(size) is int])


def pieces(operand: Operand) -> Iterator[NDArray[Any]]:
    """Yield the elements that `numbers` gives, flat and in one or more read-only pieces."""
    name = f"%{operand.id}" if operand.name is None else quote(operand.name)
    count = element_count(operand.shape)
    try:
        contents = contents_of(operand)
        if contents is None:
            raise UsageError(f"the numbers of {name} are not at hand: {_why_absent(operand)}")
        if contents.count is None:
            contents.stored()  # A handle that has no elements raises with the reason.
        if count is None or count != contents.count:
            raise EncodingError("its shape does not give the number of its elements")
        yield from _decoded(contents, count)
    except EncodingError as error:
        raise EncodingError(f"the numbers of {name} cannot be read: {error.cause}") from None


def _why_absent(operand: Operand) -> str:
    if operand.role not in ("constant", "parameter", "state"):
        return "it is not a constant"
    return "its source does not hold them, or not in a form that irdump reads"


def _known_dtype(dtype: str | None) -> str:
    """Return the type that the elements are decoded as, or raise `EncodingError`."""
    held = _HELD_AS.get(dtype or "", dtype or "?")
    # Circle has an `mxfp4` too, whose layout it does not state.
    if is_block(held) and not held.startswith(("mx", "nv")):
        return held
    part = complex_part(held) or held
    is_narrow = 0 < (code_bits(part) or 0) <= 8 and decode_elements(part, b"\0", 1)
    if not (is_narrow or part in STRUCT_CODES or part == "bf16"):
        raise EncodingError(f"irdump does not decode the type {quote(held)}")
    return held


def _decoded(contents: Contents, count: int) -> Iterator[NDArray[Any]]:
    dtype = _known_dtype(contents.dtype)
    size = packed_size(dtype, count) or 0
    # The bytes of the fewest elements that end with a byte, or of a block.
    unit = (packed_size(dtype, 1) if is_block(dtype) else code_bits(dtype)) or 1
    if size > CHUNK:
        # Once it has freed a larger block, glibc stops handing each piece's pages back.
        np.empty(32 * CHUNK, np.uint8)
    held, passed = b"", 0
    for chunk in contents.chunks():
        held, passed = held + chunk, passed + len(chunk)
        if passed < size:
            end = len(held) - len(held) % unit
            whole = round(8 * end / (element_bits(dtype) or 8))
            yield _flat(dtype, np.frombuffer(held, np.uint8, end), whole)
            held, count = held[end:], count - whole
        elif passed > size:
            held = b""
    if passed != size:
        raise EncodingError(f"it has {passed:,} bytes, and its type calls for {size:,}")
    yield _flat(dtype, np.frombuffer(held, np.uint8), count)


def _flat(dtype: str, packed: NDArray[np.uint8], count: int) -> NDArray[Any]:
    if is_block(dtype):
        return _from_blocks(dtype, packed)[:count]
    if part := complex_part(dtype):
        parts = from_bytes(part, packed, 2 * count)
        wide = np.promote_types(parts.dtype, np.float32)
        return parts.astype(wide, copy=False).view(np.promote_types(wide, np.complex64))
    return from_bytes(dtype, packed, count)


def _from_blocks(dtype: str, packed: NDArray[np.uint8]) -> NDArray[Any]:
    import gguf

    kind = gguf.GGMLQuantizationType[dtype.removeprefix("ggml_").upper()]
    try:
        flat: NDArray[Any] = gguf.dequantize(packed, kind) if packed.size else np.zeros(0, "f4")
    except NotImplementedError:
        raise EncodingError(f"irdump does not decode the type {quote(dtype)}") from None
    return flat


def from_bytes(dtype: str, packed: NDArray[np.uint8], count: int) -> NDArray[Any]:
    """Return that many real elements, widened as `numbers` gives them."""
    if dtype in STRUCT_CODES:
        return packed.view(f"<{STRUCT_CODES[dtype]}")
    bits = code_bits(dtype) or 8
    wide: NDArray[Any]
    if dtype == "bf16":  # The upper half of an f32, which is far quicker than a table.
        wide = np.left_shift(packed.view("<u2"), 16, dtype=np.uint32).view(np.float32)
    elif 8 % bits:
        rows = np.unpackbits(packed, count=count * bits, bitorder="little").reshape(count, bits)
        wide = _table(dtype)[np.packbits(rows, axis=1, bitorder="little").reshape(count), 0]
    else:
        wide = _table(dtype)[packed].reshape(-1)[:count]
    return wide


@lru_cache(maxsize=64)
def _table(dtype: str) -> NDArray[Any]:
    """Return a row for each byte, with the numbers of the whole elements in it."""
    each = 8 // (code_bits(dtype) or 8)
    rows: list[Any] = [decode_elements(dtype, bytes([byte]), each) for byte in range(256)]
    is_float, is_signed = isinstance(rows[0][0], float), "i" in dtype
    return np.array(rows, np.float32 if is_float else np.int8 if is_signed else np.uint8)
