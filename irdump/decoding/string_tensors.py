"""Tensors of strings, for formats that store them as a list and so have no bytes to hash."""

from irdump.decoding import weights
from irdump.decoding.elements import packed_strings
from irdump.decoding.stored import stored_in
from irdump.model import Operand, Value, element_count
from irdump.plugin.source import Source

_MAX_KEPT_BYTES = 1 << 12


def set_strings(operand: Operand, source: Source, strings: list[bytes]) -> None:
    """Fill in the operand. Its size and digest are those of the packed strings."""
    packed = packed_strings(strings)
    contents = stored_in(operand, packed, 0, len(packed))
    is_small = len(strings) <= weights.MAX_KEPT_ELEMENTS and len(packed) <= _MAX_KEPT_BYTES
    if is_small and len(strings) == element_count(operand.shape):
        values: list[Value] = list(map(weights.as_text, strings))
        operand.value = values if operand.shape else values[0]
        operand.digest = contents.digest() if source.digests else None
    else:
        operand.size = len(packed)
        weights.set_contents(operand, source, contents)
