"""Message classes from a short schema, with no generated code and no package of the producer's.

    Schema("onnx", {"Opset": "domain:1:bytes version:2:int64", "Model": "graph:7:(Graph) ..."})

A field is `name:number:type`, with `*` after a repeated one. A type in brackets is lazy: protobuf
hands over its bytes undecoded, so that a weight can be stepped over, and so that an attribute or
type that occurs a thousand times is decoded once. Declare strings as bytes, since files break the
rule that they be UTF-8, and a map as repeated messages with the fields 1 and 2.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from irdump.model.walks import reach

Message = Any
"""An instance of one of a schema's classes, which exist only at run time."""


class Field(NamedTuple):
    name: str
    type: str
    is_lazy: bool
    is_repeated: bool


class Schema:
    """The kinds of message in one format.

    Messages of the `row_kinds` stay encoded until columns.py reads them in bulk, and all their
    fields must be declared as repeated.
    """

    def __init__(
        self, name: str, messages: Mapping[str, str], row_kinds: tuple[str, ...] = ()
    ) -> None:
        self.name = name
        self.row_kinds = row_kinds
        self.fields = {kind: _fields(declarations) for kind, declarations in messages.items()}
        """For each kind of message, its fields by number."""
        self._classes: dict[str, Any] = {}

    def message_class(self, kind: str) -> Any:
        if kind not in self._classes:
            descriptor = self._pool.FindMessageTypeByName(kind)
            self._classes[kind] = message_factory.GetMessageClass(descriptor)
        return self._classes[kind]

    @cached_property
    def holders(self) -> set[str]:
        """The kinds of message that have a lazy field, at any depth."""
        parents: dict[str, list[str]] = {}
        for kind, fields in self.fields.items():
            for field in fields.values():
                parents.setdefault("(lazy)" if field.is_lazy else field.type, []).append(kind)
        return reach(parents.get("(lazy)", ()), lambda kind: parents.get(kind, ()))

    @cached_property
    def _pool(self) -> descriptor_pool.DescriptorPool:
        file = descriptor_pb2.FileDescriptorProto(name=f"irdump.{self.name}")
        for kind, fields in self.fields.items():
            message = file.message_type.add(name=kind)
            for number, field in fields.items():
                added = message.field.add(name=field.name, number=number)
                added.label = added.LABEL_REPEATED if field.is_repeated else added.LABEL_OPTIONAL
                if field.is_lazy or field.type in self.row_kinds:
                    added.type = added.TYPE_BYTES
                elif field.type in self.fields:
                    added.type, added.type_name = added.TYPE_MESSAGE, f".{field.type}"
                else:
                    added.type = getattr(added, f"TYPE_{field.type.upper()}")
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(file.SerializeToString())
        return pool


def _fields(declarations: str) -> dict[int, Field]:
    return {
        int(number): Field(name, kind.strip("()*"), "(" in kind, "*" in kind)
        for name, number, kind in (declaration.split(":") for declaration in declarations.split())
    }


def text(raw: bytes) -> str:
    """Return a string field as text. Bytes that are not UTF-8 stay visible as escapes."""
    return raw.decode("utf-8", "backslashreplace")


def texts(raws: list[bytes]) -> list[str]:
    """Return `text` of each, faster."""
    try:
        return list(map(bytes.decode, raws))
    except UnicodeDecodeError:
        return list(map(text, raws))
