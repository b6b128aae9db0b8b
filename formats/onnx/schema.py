"""The parts of ONNX's `onnx/onnx.proto`, as of onnx 1.24, that irdump reads."""

from collections.abc import Iterator
from itertools import chain
from sys import intern

from irdump.decoding.protobuf.columns import Table
from irdump.decoding.protobuf.schema import Message, Schema, text
from irdump.model import Value

_MESSAGES = {
    "Model": """ir_version:1:int64 producer_name:2:bytes producer_version:3:bytes domain:4:bytes
        model_version:5:int64 doc_string:6:bytes graph:7:(Graph)* opset_import:8:Opset*
        metadata_props:14:Entry* training_info:20:Training* functions:25:(Function)*
        configuration:26:bytes*""",
    "Opset": "domain:1:bytes version:2:int64",
    "Entry": "key:1:bytes value:2:bytes",
    "Training": """initialization:1:(Graph) algorithm:2:(Graph) initialization_binding:3:Entry*
        update_binding:4:Entry*""",
    "Graph": """node:1:Node* name:2:bytes initializer:5:(Tensor)* doc_string:10:bytes
        input:11:ValueInfo* output:12:ValueInfo* value_info:13:ValueInfo*
        quantization_annotation:14:Annotation* sparse_initializer:15:(Sparse)*
        metadata_props:16:Entry*""",
    "Function": """name:1:bytes input:4:bytes* output:5:bytes* attribute:6:bytes* node:7:Node*
        doc_string:8:bytes opset_import:9:Opset* domain:10:bytes attribute_proto:11:(Attribute)*
        value_info:12:ValueInfo* overload:13:bytes metadata_props:14:Entry*""",
    "Annotation": "tensor_name:1:bytes quant_parameter_tensor_names:2:Entry*",
    "Node": """input:1:bytes* output:2:bytes* name:3:bytes* op_type:4:bytes*
        attribute:5:(Attribute)* doc_string:6:bytes* domain:7:bytes* overload:8:bytes*
        metadata_props:9:bytes*""",
    "Attribute": """name:1:bytes f:2:float i:3:int64 s:4:(bytes) t:5:(Tensor) g:6:(Graph)
        floats:7:float* ints:8:int64* strings:9:(bytes)* tensors:10:(Tensor)* graphs:11:(Graph)*
        tp:14:(Type) type_protos:15:(Type)* type:20:int32 ref_attr_name:21:bytes
        sparse_tensor:22:(Sparse) sparse_tensors:23:(Sparse)*""",
    "ValueInfo": "name:1:bytes* type:2:(Type)* doc_string:3:bytes* metadata_props:4:bytes*",
    "Tensor": """dims:1:int64* data_type:2:int32 float_data:4:(bytes)* int32_data:5:(bytes)*
        int64_data:7:(bytes)* name:8:bytes raw_data:9:(bytes) double_data:10:(bytes)*
        uint64_data:11:(bytes)* doc_string:12:bytes external_data:13:Entry* data_location:14:int32
        metadata_props:16:Entry*""",
    # A tensor again, with its typed fields decoded.
    "Elements": """float_data:4:float* int32_data:5:int32* string_data:6:bytes* int64_data:7:int64*
        double_data:10:double* uint64_data:11:uint64*""",
    "Sparse": "values:1:(Tensor) indices:2:(Tensor) dims:3:int64*",
    "Type": """tensor_type:1:TensorType sequence_type:4:Container map_type:5:Map
        opaque_type:7:Opaque sparse_tensor_type:8:TensorType optional_type:9:Container""",
    "TensorType": "elem_type:1:int32 shape:2:Shape",
    "Shape": "dim:1:Dimension*",
    "Dimension": "dim_value:1:int64 dim_param:2:bytes",
    "Container": "elem_type:1:Type",
    "Map": "key_type:1:int32 value_type:2:Type",
    "Opaque": "domain:1:bytes name:2:bytes",
}

SCHEMA = Schema("onnx", _MESSAGES, row_kinds=("Node", "ValueInfo"))


def entries(pairs: Message) -> dict[str, str]:
    return {text(pair.key): text(pair.value) for pair in pairs}


def notes_of(message: Message) -> dict[str, Value]:
    """Return what most kinds of message can carry besides their meaning."""
    return _notes(message.doc_string, entries(message.metadata_props))


def take_notes(table: Table) -> Iterator[tuple[int, dict[str, Value]]]:
    """Yield the number and the notes of each row that has any."""

    docs = dict(table.take("doc_string").filled_rows())
    metadata = dict(table.take("metadata_props").filled_rows())
    # An exporter repeats its keys and long stack traces, which are decoded and stored once.
    pairs = {}
    for encoded in dict.fromkeys(chain.from_iterable(metadata.values())):
        entry = table.messages.parse("Entry", encoded)
        pairs[encoded] = intern(text(entry.key)), text(entry.value)
    for row in sorted(docs.keys() | metadata.keys()):
        stated = dict(map(pairs.__getitem__, metadata.get(row, ())))
        yield row, _notes(docs[row][-1] if row in docs else b"", stated)


def _notes(doc_string: bytes, metadata: dict[str, str]) -> dict[str, Value]:
    notes: dict[str, Value] = {"doc": text(doc_string)} if doc_string else {}
    if metadata:
        notes["metadata"] = metadata
    return notes
