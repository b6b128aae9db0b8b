"""The literal of a `constant` instruction."""

import re

from irdump.decoding.weights import MAX_KEPT_ELEMENTS, digest
from irdump.formats.xla.shapes import Type
from irdump.model import Operand, Value, element_count
from irdump.notation.literals import to_float32

# Comments, the shape that old versions repeat, and the payload of a NaN.
_NOT_ELEMENTS = re.compile(r"/\*[^*]*+\*/|^\w++\[[0-9,]*+\]|(?<=nan)\(0x[0-9a-f]++\)")
_ELEMENT = re.compile(r"[^\s,{}()]++")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def set_literal(operand: Operand, type: Type, text: str, digests: bool) -> bool:
    """Give the operand its value or size. Return False if the text is no array of that type."""
    count = element_count(type.shape)
    operand.size = type.size
    if text == "{...}":
        return True
    if count is None or type.dtype is None:
        return False
    if count > MAX_KEPT_ELEMENTS and not digests:
        return True
    words = _ELEMENT.findall(_NOT_ELEMENTS.sub("", text))
    is_complex = type.dtype.startswith("c")
    try:
        elements = [_element(type.dtype, word) for word in words]
    except (KeyError, ValueError):
        return count > MAX_KEPT_ELEMENTS
    if count > MAX_KEPT_ELEMENTS:
        operand.digest = digest([repr(elements).encode()])
        return True
    if len(elements) != (2 * count if is_complex else count):
        return False
    if is_complex:
        elements = [elements[at : at + 2] for at in range(0, len(elements), 2)]
    operand.value = elements if type.shape else elements[0]
    operand.size = None
    return True


def _element(dtype: str, word: str) -> Value:
    if dtype == "bool":
        return _TRUTH[word]
    if dtype.startswith(("i", "u")):
        if not -(1 << 63) <= (number := int(word)) < 1 << 64:
            raise ValueError(word)
        return number
    return to_float32(float(word)) if dtype in ("f32", "c64") else float(word)
