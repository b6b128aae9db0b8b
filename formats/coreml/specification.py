"""Reads the protobuf form. The schema follows Model.proto and MIL.proto of coremltools 9.0."""

from collections.abc import Iterable
from functools import cache

from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, Schema, text
from irdump.formats.coreml.constants import plain_value
from irdump.formats.coreml.files import KINDS
from irdump.formats.coreml.program import (
    Blob,
    Block,
    Constant,
    Function,
    Node,
    Packed,
    Program,
    Type,
    Typed,
    container_type,
    tensor_constant,
)
from irdump.model import Dimension, Value
from irdump.notation.literals import quote
from irdump.plugin.source import Source

SCHEMA = Schema(
    "coreml",
    {
        "Model": "version:1:int32 description:2:Description "
        + " ".join(f"{kind}:{number}:(bytes)" for number, kind in KINDS.items()),
        "Pipeline": "models:1:(Model)* names:2:bytes*",
        "PipelineHolder": "pipeline:1:Pipeline",
        "Description": "inputs:1:Feature* outputs:10:Feature* functions:20:FunctionDescription*"
        " default_function:21:bytes metadata:100:Metadata",
        "FunctionDescription": "name:1:bytes inputs:2:Feature*",
        "Metadata": "description:1:bytes version:2:bytes author:3:bytes license:4:bytes"
        " entries:100:TextEntry*",
        "TextEntry": "key:1:bytes value:2:bytes",
        "Feature": "name:1:bytes type:3:FeatureType",
        "FeatureType": "i64:1:bytes f64:2:bytes string:3:bytes image:4:Image array:5:Array",
        "Image": "width:1:int64 height:2:int64 color_space:3:int32 enumerated:21:ImageSizes"
        " ranges:31:ImageRanges",
        "ImageSizes": "sizes:1:ImageSize*",
        "ImageSize": "width:1:int64 height:2:int64",
        "ImageRanges": "width:1:Range height:2:Range",
        "Array": "shape:1:int64* dtype:2:int32 enumerated:21:Shapes ranges:31:Ranges",
        "Shapes": "shapes:1:Shape*",
        "Shape": "shape:1:int64*",
        "Ranges": "ranges:1:Range*",
        "Range": "lower:1:int64 upper:2:int64",
        "Program": "functions:2:FunctionEntry* attributes:4:Attribute*",
        "FunctionEntry": "key:1:bytes value:2:Function",
        "Function": "inputs:1:Named* opset:2:bytes blocks:3:BlockEntry* attributes:4:Attribute*",
        "BlockEntry": "key:1:bytes value:2:Block",
        "Block": "inputs:1:Named* outputs:2:bytes* operations:3:Operation*",
        "Operation": "type:1:bytes arguments:2:ArgumentEntry* outputs:3:Named* blocks:4:Block*"
        " attributes:5:Attribute*",
        "ArgumentEntry": "key:1:bytes value:2:Argument",
        "Argument": "bindings:1:Binding*",
        "Binding": "name:1:bytes value:2:Value",
        "Attribute": "key:1:bytes value:2:Value",
        "Named": "name:1:bytes type:2:(Type)",
        "Type": "tensor:1:TensorType list:2:ListType tuple:3:Types dict:4:DictType state:5:Types",
        "TensorType": "dtype:1:int32 rank:2:int64 dimensions:3:Dimension*",
        "ListType": "type:1:Type",
        "Types": "types:1:Type*",
        "DictType": "key:1:Type value:2:Type",
        "Dimension": "constant:1:Size unknown:2:UnknownSize",
        "Size": "size:1:int64",
        "UnknownSize": "is_variadic:1:bool",
        "Value": "type:2:(Type) immediate:3:Immediate blob:5:Blob",
        "Blob": "path:1:bytes offset:2:int64",
        "Immediate": "tensor:1:Tensor tuple:2:Values list:3:Values dict:4:Pairs",
        "Values": "values:1:Value*",
        "Pairs": "pairs:1:Pair*",
        "Pair": "key:1:Value value:2:Value",
        # Packed floats are their own bytes, so they too can stay on the disk.
        "Tensor": "floats:1:Raw ints:2:Ints bools:3:Ints strings:4:Strings longs:5:Ints"
        " doubles:6:Raw bytes:7:Raw",
        "Raw": "values:1:(bytes)",
        "Ints": "values:1:int64*",
        "Strings": "values:1:bytes*",
    },
)

_DTYPES = {
    1: "bool",
    2: "string",
    10: "f16",
    11: "f32",
    12: "f64",
    13: "bf16",
    **dict(enumerate(("i8", "i16", "i32", "i64", "i4"), 21)),
    **dict(enumerate(("u8", "u16", "u32", "u64", "u4", "u2", "u1", "u6", "u3"), 31)),
    40: "f8e4m3fn",
    41: "f8e5m2",
}


class ProgramReader:
    """Turns the messages of one file into the records of program.py."""

    def __init__(self, source: Source) -> None:
        self.messages = Messages(SCHEMA, source, source.data)
        self._type = cache(self._decoded_type)

    def program(self, lazy: bytes) -> Program:
        message = self.messages.decode("Program", lazy)
        # A map has no order of its own.
        entries = sorted(message.functions, key=lambda entry: entry.key)
        functions = [self._function(text(entry.key), entry.value) for entry in entries]
        return Program(functions, self._plain_attrs(message.attributes))

    def _function(self, name: str, function: Message) -> Function:
        bodies = {entry.key: entry.value for entry in function.blocks}
        if bodies.keys() != {function.opset}:
            message = f"the function {quote(name)} is read only for the opset that it names"
            self.messages.warn("opsets", message)
        body = (
            self._block(bodies[function.opset]) if function.opset in bodies else Block([], [], [])
        )
        body.inputs[:0] = self._typed(function.inputs)
        return Function(name, text(function.opset), body, self._plain_attrs(function.attributes))

    def _block(self, block: Message) -> Block:
        nodes = list(map(self._node, block.operations))
        return Block(self._typed(block.inputs), nodes, list(map(text, block.outputs)))

    def _node(self, operation: Message) -> Node:
        arguments = {
            text(entry.key): [
                self._constant(binding.value) if binding.HasField("value") else text(binding.name)
                for binding in entry.value.bindings
            ]
            for entry in operation.arguments
        }
        attrs = {text(entry.key): self._constant(entry.value) for entry in operation.attributes}
        blocks = list(map(self._block, operation.blocks))
        return Node(text(operation.type), self._typed(operation.outputs), arguments, attrs, blocks)

    def _typed(self, names: Iterable[Message]) -> list[Typed]:
        return [(text(named.name), self._type(named.type)) for named in names]

    def _plain_attrs(self, entries: Iterable[Message]) -> dict[str, Value]:
        return {text(entry.key): self._plain(entry.value) for entry in entries}

    def _plain(self, value: Message) -> Value:
        return plain_value(self._constant(value))

    def _constant(self, value: Message) -> Constant:
        type = self._type(value.type)
        if value.HasField("blob"):
            return Constant(type, Blob(text(value.blob.path), value.blob.offset))
        for field, member in value.immediate.ListFields():
            if field.name == "tensor":
                return self._tensor(type, member)
            if field.name == "dict":
                pairs = ((self._plain(pair.key), self._plain(pair.value)) for pair in member.pairs)
                return Constant(type, dict(sorted({str(key): held for key, held in pairs}.items())))
            return Constant(type, list(map(self._plain, member.values)))
        return Constant(type, None)

    def _tensor(self, type: Type, tensor: Message) -> Constant:
        for field, member in tensor.ListFields():
            if field.name in ("floats", "doubles", "bytes"):
                return Constant(type, Packed(*self.messages.locate(member.values)))
            is_text = field.name == "strings"
            return tensor_constant(type, [*map(text, member.values)] if is_text else member.values)
        return tensor_constant(type, [])

    def _decoded_type(self, lazy: bytes) -> Type:
        return _type(self.messages.parse("Type", self.messages.content(lazy)))


def _type(message: Message) -> Type:
    for field, member in message.ListFields():
        if field.name == "tensor":
            dtype = _DTYPES.get(member.dtype, f"type_{member.dtype}")
            has_rank = member.rank >= 0 and not any(
                dimension.unknown.is_variadic for dimension in member.dimensions
            )
            return Type(dtype, tuple(map(_size, member.dimensions)) if has_rank else None)
        if field.name == "dict":
            return container_type("dict", [_type(member.key), _type(member.value)])
        members = [member.type] if field.name == "list" else member.types
        return container_type(field.name, list(map(_type, members)))
    return Type()


def _size(dimension: Message) -> Dimension:
    return dimension.constant.size if dimension.HasField("constant") else None
