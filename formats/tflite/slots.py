"""The tables that irdump reads by name.

They follow `schema.fbs` of LiteRT 2.4.1 (version 3d), and `circle_schema.fbs` 0.10 where that
differs. The options of each operator are in tables.json.
"""

from irdump.decoding.flatbuffer import Slots

_MODEL = (
    "version operator_codes subgraphs description buffers metadata_buffer metadata signature_defs"
)
_SUBGRAPH = "tensors inputs outputs operators name"
_TENSOR = (
    "shape type buffer name quantization is_variable sparsity shape_signature has_rank"
    " variant_tensors"
)

MODEL = Slots("Model", f"{_MODEL} external_buffer_groups external_buffers")
SUBGRAPH = Slots("SubGraph", f"{_SUBGRAPH} debug_metadata_index")
TENSOR = Slots("Tensor", f"{_TENSOR} external_buffer")

CIRCLE_MODEL = Slots("Model", _MODEL)
CIRCLE_SUBGRAPH = Slots("SubGraph", f"{_SUBGRAPH} data_format debug_metadata_index")
CIRCLE_TENSOR = Slots("Tensor", f"{_TENSOR} compression_type")

OPERATOR_CODE = Slots("OperatorCode", "deprecated_builtin_code custom_code version builtin_code")
OPERATOR = Slots(
    "Operator",
    "opcode_index inputs outputs builtin_options_type builtin_options custom_options"
    " custom_options_format mutating_variable_inputs intermediates large_custom_options_offset"
    " large_custom_options_size builtin_options2_type builtin_options2 debug_metadata_index",
)

QUANTIZATION = Slots(
    "QuantizationParameters", "min max scale zero_point details_type details quantized_dimension"
)
VARIANT = Slots("VariantSubType", "shape type has_rank")
SPARSITY = Slots("SparsityParameters", "traversal_order block_map dim_metadata")
DIMENSION = Slots(
    "DimensionMetadata",
    "format dense_size array_segments_type array_segments array_indices_type array_indices",
)
INDEX_VECTOR = Slots("Int32Vector", "values")

BUFFER = Slots("Buffer", "data offset size")
EXTERNAL_BUFFER = Slots("ExternalBuffer", "id group offset length packing")
EXTERNAL_GROUP = Slots("ExternalBufferGroup", "name")

METADATA = Slots("Metadata", "name buffer")
SIGNATURE = Slots("SignatureDef", "inputs outputs signature_key deprecated_tag subgraph_index")
TENSOR_MAP = Slots("TensorMap", "name tensor_index")
