"""The types of values."""

from irdump.decoding.once import Once
from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.formats.frameworks.onnx_values import Type, spelled
from irdump.model import Dimension
from irdump.operators.onnx.dtypes import dtype_of

Types = Once[bytes, Type]


def types_in(messages: Messages) -> Types:
    """Return the dtype and shape of each encoded TypeProto, decoded on first use."""
    return Once(lambda lazy: _type(messages.parse("Type", messages.content(lazy))))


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


def _tensor_type(message: Message) -> Type:
    shape = tuple(map(_dimension, message.shape.dim)) if message.HasField("shape") else None
    return dtype_of(message.elem_type), shape


def _dimension(message: Message) -> Dimension:
    # Several exporters write -1 for a size that they do not know, and runtimes read it so.
    if message.HasField("dim_value") and message.dim_value != -1:
        return int(message.dim_value)
    return text(message.dim_param) or None
