"""Element types, and the types of values."""

from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.model import Dimension, Shape
from irdump.notation.literals import format_type
from irdump.operators.onnx.dtypes import dtype_of

Type = tuple[str | None, Shape | None]


class Types(dict[bytes, Type]):
    """The dtype and shape of each encoded TypeProto, decoded on first use."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages

    def __missing__(self, lazy: bytes) -> Type:
        self[lazy] = decoded = _type(self.messages.parse("Type", self.messages.content(lazy)))
        return decoded


def _type(message: Message) -> Type:
    if message.HasField("tensor_type"):
        return _tensor_type(message.tensor_type)
    if message.HasField("sparse_tensor_type"):
        return f"sparse<{spelled(_tensor_type(message.sparse_tensor_type))}>", None
    if message.HasField("sequence_type"):
        return f"sequence<{spelled(_type(message.sequence_type.elem_type))}>", None
    if message.HasField("optional_type"):
        return f"optional<{spelled(_type(message.optional_type.elem_type))}>", None
    if message.HasField("map_type"):
        key = dtype_of(message.map_type.key_type) or "?"
        return f"map<{key},{spelled(_type(message.map_type.value_type))}>", None
    if message.HasField("opaque_type"):
        parts = filter(None, (message.opaque_type.domain, message.opaque_type.name))
        return f"opaque<{text(b'.'.join(parts))}>", None
    return None, None


def spelled(value_type: Type) -> str:
    """Return `f32[?,3]`. The dtype is never quoted, or each nesting would double the escapes."""
    dtype, shape = value_type
    return f"{dtype or '?'}{format_type(None, shape)}"


def _tensor_type(message: Message) -> Type:
    shape = tuple(map(_dimension, message.shape.dim)) if message.HasField("shape") else None
    return dtype_of(message.elem_type), shape


def _dimension(message: Message) -> Dimension:
    # Several exporters write -1 for a size that they do not know, and runtimes read it so.
    if message.HasField("dim_value") and message.dim_value != -1:
        return int(message.dim_value)
    return text(message.dim_param) or None
