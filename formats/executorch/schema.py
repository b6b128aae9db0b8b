"""The slots of ExecuTorch's tables, as executorch 1.6.0 declares them.

They follow schema/program.fbs, devtools/bundled_program/schema/bundled_program_schema.fbs,
backends/xnnpack/serialization/schema.fbs and extension/flat_tensor/serialize/flat_tensor.fbs.
A program's fields have only ever been added at the end.
"""

from irdump.decoding.flatbuffer import Slots

PROGRAM = Slots(
    "Program",
    "version execution_plan constant_buffer backend_delegate_data segments constant_segment"
    " mutable_data_segments named_data",
)
BYTES = Slots("Buffer", "storage")
SEGMENT = Slots("DataSegment", "offset size")
OFFSETS = Slots("SubsegmentOffsets", "segment_index offsets")
NAMED_DATA = Slots("NamedData", "key segment_index")
DATA_FILE = Slots("FlatTensor", "version segments named_data")

PLAN = Slots(
    "ExecutionPlan",
    "name container_meta_type values inputs outputs chains operators delegates"
    " non_const_buffer_sizes non_const_buffer_device",
)
NESTING = Slots("ContainerMetadata", "encoded_inp_str encoded_out_str")
OPERATOR = Slots("Operator", "name overload")
DELEGATE = Slots("BackendDelegate", "id processed compile_specs")
PAYLOAD = Slots("BackendDelegateDataReference", "location index")
COMPILE_SPEC = Slots("CompileSpec", "key value")

VALUE = Slots("EValue", "val_type val")
LITERAL = Slots("Int, Bool, Double, String and each list", "content")
TENSOR = Slots(
    "Tensor",
    "scalar_type storage_offset sizes dim_order requires_grad data_buffer_idx allocation_info"
    " layout shape_dynamism extra_tensor_info",
)
ALLOCATION = Slots("AllocationDetails", "memory_id memory_offset_low memory_offset_high")
EXTRA = Slots(
    "ExtraTensorInfo",
    "mutable_data_segments_idx fully_qualified_name location device_type device_index",
)

CHAIN = Slots("Chain", "inputs outputs instructions stacktrace")
INSTRUCTION = Slots("Instruction", "instr_args_type instr_args")
CALL = Slots("KernelCall or DelegateCall", "index args scratch")
SCRATCH = Slots("DelegateScratch", "allocation size")
MOVE = Slots("MoveCall", "move_from move_to")
JUMP = Slots("JumpFalseCall", "cond_value_index destination_instruction")
FREE = Slots("FreeCall", "value_index")
FRAME_LIST = Slots("FrameList", "items")
FRAME = Slots("Frame", "filename lineno name context")

BUNDLE = Slots("BundledProgram", "version method_test_suites program")
TEST_SUITE = Slots("BundledMethodTestSuite", "method_name test_cases")

XNN_GRAPH = Slots(
    "XNNGraph",
    "version xnodes xvalues num_externs input_ids output_ids constant_buffer mem_buffer_sizes"
    " constant_data",
)
XNN_NODE = Slots("XNode", "xnode_union_type xnode_union debug_handle output_min_max")
XNN_BOUNDS = Slots("OutputMinMax", "output_min output_max")
XNN_VALUE = Slots("XValue", "xvalue_union_type xvalue_union")
XNN_TENSOR = Slots(
    "XNNTensorValue", "datatype num_dims dims constant_buffer_idx external_id flags id_out"
)
XNN_QUANTIZED = Slots("XNNQuantizedTensorValue", "tensor_value quant_params_type quant_params")
XNN_CONSTANT = Slots("ConstantDataOffset", "offset size named_key")
PER_TENSOR = Slots("PerTensorQuant", "scale zero_point")
PER_TOKEN = Slots("PerTokenDynamicQuant", "num_nonbatch_dims")
PER_CHANNEL = Slots("PerChannelQuant", "scale channel_dim scale_buffer_idx num_scales")
PER_GROUP = Slots(
    "PerChannelGroupQuant", "scale channel_dim group_size scale_bf16 scale_buffer_idx num_scales"
)
