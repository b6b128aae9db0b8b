"""The attributes of nodes."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from irdump.decoding import weights
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.decoding.string_tensors import set_strings
from irdump.formats.frameworks.onnx_values import as_map, spelled
from irdump.formats.onnx.tensors import Tensors
from irdump.formats.onnx.value_types import Types
from irdump.model import Operand, Ref, Value
from irdump.notation.literals import quote

MAX_KEPT_BYTES = 8 << 20
"""A tokenizer's vocabulary fits. A longer string, such as a compiled model, counts as a weight."""

# The field that each AttributeType fills, for one item and for a list.
_SINGLE = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 11: "sparse_tensor", 13: "tp"}
_LISTS = {
    6: "floats",
    7: "ints",
    8: "strings",
    9: "tensors",
    10: "graphs",
    12: "sparse_tensors",
    14: "type_protos",
}
_FIELDS = _SINGLE | _LISTS
_ITEM_FIELDS = dict(zip(_LISTS.values(), _SINGLE.values(), strict=True))


class Attribute(NamedTuple):
    name: str
    value: Value
    field: str | None = None
    """Of the AttributeProto, unless the value is the caller's."""
    stored: Any = None
    """What that field holds, where the value does not say it all."""


class Attributes(dict[bytes, Attribute]):
    """Each encoded AttributeProto, decoded on first use."""

    def __init__(self, messages: Messages, tensors: Tensors, types: Types) -> None:
        self.messages = messages
        self.tensors = tensors
        self._converters: dict[str, Callable[[bytes], Any]] = {
            "s": partial(_string, messages),
            "t": lambda lazy: tensors.dense(lazy)[1],
            "sparse_tensor": lambda lazy: tensors.sparse(lazy)[1],
            "tp": lambda lazy: spelled(types[lazy]),
        }

    def __missing__(self, lazy: bytes) -> Attribute:
        self[lazy] = attribute = self._read(self.messages.decode("Attribute", lazy))
        return attribute

    def constant(self, attribute: Attribute) -> Operand | None:
        """Return the result of a Constant node that has this attribute, or None."""
        name, value, field, stored = attribute
        if field in ("t", "sparse_tensor"):
            return stored if name in ("value", "sparse_value") else None
        item_field = _ITEM_FIELDS.get(field or "", field)
        if not name.startswith("value_") or item_field not in ("f", "i", "s"):
            return None
        source = self.messages.source
        items: list[Any] = value if isinstance(value, list) else [value]
        operand = Operand(0, shape=(len(items),) if isinstance(value, list) else ())
        if item_field == "s":
            operand.dtype = "string"
            set_strings(operand, source, list(map(self.messages.content, stored)))
        else:
            operand.dtype, code = ("f32", "f") if item_field == "f" else ("i64", "q")
            raw = struct.pack(f"<{len(items)}{code}", *items)
            weights.set_stored(operand, source, raw, 0, len(raw))
        return operand

    def _read(self, message: Message) -> Attribute:
        name = text(message.name)
        if message.ref_attr_name:
            return Attribute(name, Ref(text(message.ref_attr_name)))
        field = _FIELDS.get(message.type) or _filled_field(message)
        if field is None:
            self.messages.warn("attribute", f"the attribute {quote(name)} has no known type")
            return Attribute(name, None)
        is_list = field in _ITEM_FIELDS
        item_field = _ITEM_FIELDS.get(field, field)
        stored = getattr(message, field)[:] if is_list else [getattr(message, field)]
        if item_field == "g":
            return Attribute(name, None, field, stored)
        convert = self._converters.get(item_field)
        items = list(map(convert, stored)) if convert else stored
        if item_field in ("t", "sparse_tensor"):
            stored, items = items if is_list else items[0], list(map(as_map, items))
        return Attribute(name, items if is_list else items[0], field, stored)


def _string(messages: Messages, lazy: bytes) -> Value:
    data, start, size = messages.locate(lazy)
    if size <= MAX_KEPT_BYTES:
        return weights.as_text(data[start : start + size])
    return weights.blob_summary(messages.source, data, start, size)


def _filled_field(message: Message) -> str | None:
    """Return the field that is set, since the first IR version gave attributes no type."""
    return next(
        (field.name for field, _ in message.ListFields() if field.name in _FIELDS.values()), None
    )
