"""The names that exporters make up. One edit to a model renumbers them, so they identify nothing.

The lists are explicit because `weight_2` and `output_1` look the same, and were chosen by someone.
"""

import re

from irdump.model import Module, Operation, Value

# PyTorch names a value after the function that gave it: `add`, `add_1`, `add_2`.
_FUNCTIONS = """
    _to_copy _unsafe_view _softmax _log_softmax abs adaptive_avg_pool[123]d add addmm alias amax
    amin arange argmax argmin avg_pool[123]d baddbmm batch_norm bitwise_[a-z]+ bmm cat clamp
    clamp_max clamp_min clip clone concat contiguous conv[123]d conv_transpose[123]d convolution
    copy cumsum detach div dropout einsum elu eq erf exp expand flatten flip floor floor_divide full
    full_like gather ge gelu getitem group_norm gt hardsigmoid hardswish hardtanh index_put
    index_select instance_norm layer_norm le leaky_relu lift_fresh_copy linear log log_softmax
    logical_[a-z]+ lt masked_fill matmul max_pool[123]d mish mm mul ne neg new_ones new_zeros ones
    ones_like pad permute pixel_shuffle pow prelu reciprocal relu relu6 repeat reshape rms_norm roll
    round rsqrt rsub scalar_tensor scaled_dot_product_attention scatter select sigmoid silu slice
    slice_scatter softmax softplus split sqrt squeeze stack sub tanh to transpose tril triu type_as
    unsqueeze upsample_[a-z]+[123]d view where zeros zeros_like
"""
# People call things so too, but seldom with a number.
_NOUNS = "all any cos embedding index max mean min norm sin std sum t var"

_COUNTERS = (
    r"[0-9]+|onnx::\w+_[0-9]+|input\.[0-9]+|.*/\w+_output_[0-9]+",  # PyTorch's TorchScript exporter
    r"_?val_[0-9]+(_[0-9]+)*|(c_)?lifted_tensor_[0-9]+|(b_)?_tensor_constant[0-9]+",  # torch.export
    r"const_[a-z_]+__[0-9]+|_v_[0-9]+",  # tf2onnx, onnx-simplifier
    r"ortshared_\w+|.*_token_[0-9]+",  # onnxruntime
    r"(arith|std)\.constant[0-9]*|tfl\.pseudo_q?const[0-9]*",  # TFLite's converter
    r"(Const|Constant|const|constant)_[0-9]+|(op|var|const)_[0-9]+_to_fp16",  # OpenVINO, Core ML
    r"(?s:fuse\(.*\):.*@-?[0-9]+)",  # `fused_name`
)
_RESULTS = (
    rf"({'|'.join(_FUNCTIONS.split())})_?(_default)?(_[0-9]+)?",
    rf"({'|'.join(_NOUNS.split())})_[0-9]+",
)

# An optimiser names a constant that it adds after the value that it goes with.
_SUFFIX = "(_min|_max|/shape)?"

_is_counter = re.compile(f"({'|'.join(_COUNTERS)}){_SUFFIX}").fullmatch
_is_result = re.compile(f"({'|'.join(_RESULTS)}){_SUFFIX}").fullmatch
# ONNX's shape inference, and PyTorch's TorchScript exporter.
_is_dimension = re.compile(r"unk__[0-9]+|[A-Z][A-Za-z]+[0-9]+_dim_[0-9]+").fullmatch


def is_made_up(name: str, *, is_input: bool = False) -> bool:
    """Return whether an exporter counted this name out: `val_7`, `onnx::MatMul_812`, `add_3`."""
    return bool(_is_counter(name) or (not is_input and _is_result(name)))


def is_made_up_dimension(name: str) -> bool:
    """Return whether the name only stands in for an unknown size, as `unk__12` does."""
    return bool(_is_dimension(name))


def has_lasting_names(module: Module) -> bool:
    """Return whether values keep their names from one dump of a compiler to the next.

    MLIR's have none. Its printer counts them out anew each time: `%5`, `%alloc_6`, `%cst_0`.
    Nor have a jaxpr's.
    """
    return module.dialect not in ("mlir", "jaxpr")


def lasting_attrs(operation: Operation) -> dict[str, Value]:
    """Return its attributes, less the number of its basic block, which shifts as names do."""
    return {key: value for key, value in operation.attrs.items() if key != "block"}
