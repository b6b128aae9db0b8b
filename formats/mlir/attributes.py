"""Attributes as values: numbers, strings, lists and maps. Any other stays as its text."""

import re
from collections.abc import Mapping, Sequence

from irdump.formats.mlir.brackets import split, surface
from irdump.formats.mlir.constants import NUMBER, Constants, Literal, number
from irdump.formats.mlir.skeleton import Malformed
from irdump.formats.mlir.types import Type, decode_type
from irdump.limits import Budget
from irdump.model import Ref, Value, element_count

Attributes = dict[str, Value | Literal]

_ALIAS = re.compile(r"[#!][\w$.-]++(?!<)")
_is_number = re.compile(rf"{NUMBER}|true|false").fullmatch
_is_string = re.compile(r'"[0-9]++"').fullmatch
_is_operand = re.compile(r"%[0-9]++").fullmatch
_OPERAND = re.compile(r"%([0-9]++)")
_COLON = re.compile(r"(?<!:):(?!:)")
_ENTRY = re.compile(r'([\w$.-]++|"[0-9]++") ?(?:= ?(.+))?')
_LITERAL = re.compile(r"(dense|dense_resource) ?<(.*)>")
_ARRAY = re.compile(r"array ?< ?(\w++) ?(?::(.*))?>")
_is_group = re.compile(r"\[~*+\]|\{~*+\}").fullmatch
# In these dialects the attribute's own name says no more than its key does.
_ENUM = re.compile(r"#(?:stablehlo|mhlo|chlo|arith|linalg|tosa|vector)(?:<\w++ |\.\w++<)(\w++)>")
_RECORD = re.compile(r"#(?:stablehlo|mhlo|chlo|sdy|tosa)\.\w++<(.*)>")
_is_entries = re.compile(r" ?(?:\w++ ?=|$)").match
# An expanded alias is decoded as if it stood in the file, which costs far more than its bytes.
_ALIAS_EXPANSION = 30
_MAX_LISTED = 64


class Decoder:
    """Decodes the types and attributes of one skeleton, each distinct one once."""

    def __init__(self, constants: Constants, budget: Budget) -> None:
        self.constants = constants
        self.skeleton = constants.skeleton
        self.operands: Mapping[int, int] = {}
        """For the operation at hand, the position in its inputs of each `%N` of its text."""
        self.budget = budget
        self._aliases: dict[str, str] = {}
        self._types: dict[str | None, Type] = {None: Type()}

    def define(self, alias: str, text: str) -> None:
        self._aliases[alias] = self.expanded(text).replace("loc%", "loc").replace("%", "")

    def expanded(self, text: str) -> str:
        """Return the text on one line, with single spaces and with its aliases written out."""
        text = " ".join(text.split())
        return _ALIAS.sub(self._alias, text) if self._aliases else text

    def _alias(self, match: re.Match[str]) -> str:
        text = self._aliases.get(match[0], match[0])
        self.budget.spend(len(text), times=_ALIAS_EXPANSION)
        return text

    def type(self, text: str | None) -> Type:
        if text not in self._types:
            self._types[text] = decode_type(self.skeleton.unmasked(text or ""))
        return self._types[text]

    def entries(self, text: str) -> Attributes:
        """Return the entries of `a = 1, b`. A key alone is true, and tensors stay literals."""
        entries: Attributes = {}
        for part in split(text):
            entry = _ENTRY.fullmatch(part)
            if not entry:
                raise Malformed(f"expected an attribute, and found {self.text(part)[:40]!r}")
            key = self.skeleton.string(entry[1]) if entry[1][0] == '"' else entry[1]
            entries[key] = True if entry[2] is None else self.attribute(entry[2])
        return entries

    def attribute(self, text: str, type: str | None = None) -> Value | Literal:
        """Return one attribute. `type` is that of a number or tensor that states none."""
        if _is_string(text):
            return self.skeleton.string(text)
        hidden, body = surface(text), text
        if colon := _COLON.search(hidden):
            body, type = text[: colon.start()].rstrip(), text[colon.end() :].lstrip()
        if _is_number(body) and (not colon or self.type(type).shape == ()):
            return number(body, self.type(type).dtype)
        if type and (literal := _LITERAL.fullmatch(body)):
            return Literal(literal[1], literal[2].strip(), self.type(type))
        if _is_group(hidden):
            return self._group(text)
        if _is_operand(text) and int(text[1:]) in self.operands:
            return Ref(self.operands[int(text[1:])])
        if array := _ARRAY.fullmatch(text):
            return [self.value(word, array[1]) for word in split(array[2] or "")]
        if enum := _ENUM.fullmatch(text):
            return enum[1]
        if (record := _RECORD.fullmatch(text)) and hidden.endswith(("~>", "<>")):
            return self.enclosed(record[1]) if hidden.count("<") == 1 else self.text(text)
        return True if text == "unit" else self.text(text)

    def value(self, text: str, type: str | None = None) -> Value:
        return self.plain(self.attribute(text, type))

    def enclosed(self, text: str) -> Value:
        """Return what stands between `<` and `>`: entries, one value, or else the text."""
        text = text.strip()
        if _is_entries(text):
            return self._group(f"{{{text}}}")
        return self.value(text) if len(split(text)) == 1 else self.text(text)

    def _group(self, text: str) -> Value:
        if text[0] == "[":
            return [self.value(part) for part in split(text[1:-1])]
        if not self.is_dictionary(text):
            return self.text(text)
        return {key: self.plain(entry) for key, entry in self.entries(text[1:-1]).items()}

    @staticmethod
    def is_dictionary(text: str) -> bool:
        """Return whether a text in brackets holds entries, and no operand."""
        return "%" not in text.replace("loc%", "") and all(map(_ENTRY.fullmatch, split(text[1:-1])))

    def plain(self, attribute: Value | Literal) -> Value:
        """Return a value as it is, a small tensor as nested lists, and a large one as a digest."""
        if not isinstance(attribute, Literal):
            return attribute
        shape, count = attribute.type.shape or (), element_count(attribute.type.shape)
        kept = self.constants.read(attribute)
        elements = kept.value
        if kept.splat is not None and count is not None and count <= _MAX_LISTED:
            elements = [kept.splat] * count
        if elements is None:
            digest = self.constants.written_digest(kept)
            parts = {"splat": kept.splat, "digest": digest, "bytes": kept.size}
            known = {key: value for key, value in parts.items() if value is not None}
            return {"dtype": attribute.type.dtype, "shape": list(shape), **known}
        for size in reversed(shape[1:] if count and len(shape) < 8 else ()):
            assert isinstance(elements, Sequence)
            assert isinstance(size, int)
            elements = [elements[at : at + size] for at in range(0, len(elements), size)]
        return elements

    def text(self, text: str) -> str:
        """Return a part of an operation as text, with `$1` for its input 1."""
        if "%" in text:
            text = _OPERAND.sub(lambda name: f"${self.operands.get(int(name[1]), '')}", text)
        return self.skeleton.unmasked(text)
