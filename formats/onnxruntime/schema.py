"""The tables of `onnxruntime/core/flatbuffers/schema/ort.fbs`, format version 6 (1.32)."""

from irdump.decoding.flatbuffer import Slots

NEWEST_VERSION = 6

SESSION = Slots("InferenceSession", "ort_version model session_state kernel_type_str_resolver")
MODEL = Slots(
    "Model",
    """ir_version opset_import producer_name producer_version domain model_version doc_string graph
    graph_doc_string metadata_props""",
)
OPSET = Slots("OperatorSetId", "domain version")
ENTRY = Slots("StringStringEntry", "key value")
GRAPH = Slots(
    "Graph",
    """initializers node_args nodes max_node_index node_edges inputs outputs sparse_initializers
    runtime_optimizations""",
)
OPTIMIZATIONS = Slots("RuntimeOptimizations", "records")
OPTIMIZER = Slots("RuntimeOptimizationRecordContainerEntry", "optimizer_name records")
NODE = Slots(
    "Node",
    """name doc_string domain since_version index op_type type execution_provider_type inputs
    outputs attributes input_arg_counts implicit_inputs""",
)
ATTRIBUTE = Slots("Attribute", "name doc_string type f i s t g floats ints strings tensors graphs")
TENSOR = Slots("Tensor", "name doc_string dims data_type raw_data string_data external_data_offset")
SPARSE_TENSOR = Slots("SparseTensor", "values indices dims")
VALUE_INFO = Slots("ValueInfo", "name doc_string type")
TYPE_INFO = Slots("TypeInfo", "denotation value_type value")
TENSOR_TYPE = Slots("TensorTypeAndShape", "elem_type shape")
SEQUENCE_TYPE = Slots("SequenceType", "elem_type")
MAP_TYPE = Slots("MapType", "key_type value_type")
SHAPE = Slots("Shape", "dim")
DIMENSION = Slots("Dimension", "value denotation")
DIMENSION_VALUE = Slots("DimensionValue", "dim_type dim_value dim_param")

# The members of the union TypeInfoValue, and of the enums DimensionValueType and AttributeType.
IS_TENSOR, IS_SEQUENCE, IS_MAP = 1, 2, 3
IS_SIZE, IS_SYMBOL = 1, 2
FLOAT, INT, STRING, ONE_TENSOR, ONE_GRAPH, FLOATS, INTS, STRINGS, TENSORS = range(1, 10)
