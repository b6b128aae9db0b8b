"""Tensors of strings, for formats that store them as a list and so have no bytes to hash."""

import struct
from itertools import accumulate

from irdump.decoding import weights
from irdump.model import Operand, Value, element_count

_MAX_KEPT_BYTES = 1 << 12


def set_strings(operand: Operand, strings: list[bytes], digests: bool) -> bytes:
    """Fill in the operand, and return the strings as TFLite packs them, which is what is measured.

    That is their number, the offset of each and of the end, and then their bytes.
    """
    offsets = accumulate(map(len, strings), initial=4 * (len(strings) + 2))
    packed = struct.pack(f"<{len(strings) + 2}I", len(strings), *offsets) + b"".join(strings)
    is_small = len(strings) <= weights.MAX_KEPT_ELEMENTS and len(packed) <= _MAX_KEPT_BYTES
    if is_small and len(strings) == element_count(operand.shape):
        values: list[Value] = list(map(weights.as_text, strings))
        operand.value = values if operand.shape else values[0]
    else:
        operand.size = len(packed)
    if digests:
        operand.digest = weights.digest([packed])
    return packed
