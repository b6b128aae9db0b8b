"""The literal of a `constant` instruction."""

import re
from collections.abc import Iterator

from irdump.decoding.elements import encoded
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, set_contents
from irdump.errors import EncodingError
from irdump.formats.xla.shapes import Type
from irdump.model import Contents, Operand, Value, element_count
from irdump.notation.literals import to_float32
from irdump.plugin.source import Source

# Comments, the shape that old versions repeat, and the payload of a NaN.
_NOT_ELEMENTS = re.compile(r"/\*[^*]*+\*/|^\w++\[[0-9,]*+\]|(?<=nan)\(0x[0-9a-f]++\)")
_ELEMENT = re.compile(r"[^\s,{}()]++")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Literal(Contents):
    """The elements of `{1, 2, 3}`."""

    __slots__ = ("text",)

    def __init__(self, dtype: str, count: int, text: str) -> None:
        super().__init__(dtype, count)
        self.text = text

    def elements(self) -> Iterator[bytes]:
        try:
            yield from encoded(str(self.dtype), _numbers(str(self.dtype), self.text))
        except (KeyError, ValueError) as error:
            raise EncodingError("its literal does not hold numbers of its type") from error

    def stored(self) -> list[bytes]:
        """Return what irdump 0.2 hashed, or the text where that is no list of numbers."""
        try:
            return [repr(list(_numbers(str(self.dtype), self.text))).encode()]
        except (KeyError, ValueError):
            return [self.text.encode()]


def set_literal(operand: Operand, type: Type, text: str, source: Source) -> bool:
    """Give the operand its value or size. Return False if the text is no array of that type."""
    count = element_count(type.shape)
    operand.size = type.size
    if text == "{...}":
        return True
    if count is None or type.dtype is None:
        return False
    if count > MAX_KEPT_ELEMENTS:
        if "..." not in text:
            set_contents(operand, source, Literal(type.dtype, count, text))
        return True
    is_complex = type.dtype.startswith("c")
    try:
        elements = list(_numbers(type.dtype, text))
    except (KeyError, ValueError):
        return False
    if len(elements) != (2 * count if is_complex else count):
        return False
    if is_complex:
        elements = [elements[at : at + 2] for at in range(0, len(elements), 2)]
    operand.value = elements if type.shape else elements[0]
    operand.size = None
    if source.digests:
        operand.digest = Literal(type.dtype, count, text).digest()
    return True


def _numbers(dtype: str, text: str) -> Iterator[Value]:
    return (_number(dtype, word[0]) for word in _ELEMENT.finditer(_NOT_ELEMENTS.sub("", text)))


def _number(dtype: str, word: str) -> Value:
    if dtype == "bool":
        return _TRUTH[word]
    if dtype.startswith(("i", "u")):
        if not -(1 << 63) <= (number := int(word)) < 1 << 64:
            raise ValueError(word)
        return number
    return to_float32(float(word)) if dtype in ("f32", "c64") else float(word)
