"""The multiply-accumulates of ONNX's and onnxruntime's operators."""

from collections.abc import Callable
from functools import partial
from math import prod

from irdump.operators.calls import Call
from irdump.operators.dialect import Product
from irdump.operators.einsum import einsum_macs


def _matmul(call: Call) -> int:
    """Each element of the result sums over the inner dimension, whatever the weight's packing."""
    is_transposed = call.attr("transA", 0)
    shape = call.input_shape(0, 2 if is_transposed else 1)
    axis = -1 if not is_transposed else 0 if call.attr("transBatchA", 0) else -2
    return prod(call.output_shape()) * shape[axis]


def _convolution(call: Call, weight: int = 1) -> int:
    """The weight is `[outputs, inputs / groups, *kernel]`, or has the channels last."""
    return prod(call.output_shape()) * prod(call.input_shape(weight, 3)[1:])


def _transposed_convolution(call: Call, weight: int = 1) -> int:
    """The weight is `[inputs, outputs / groups, *kernel]`, and meets each element of the input."""
    return prod(call.input_shape(0)) * prod(call.input_shape(weight, 3)[1:])


def _einsum(call: Call) -> int:
    shapes = [call.input_shape(position) for position in range(len(call.operation.inputs))]
    return einsum_macs(call.attr("equation", ""), shapes)


def _recurrent(call: Call) -> int:
    """Each step of each sequence meets all of `W` and `R`, which hold every gate and direction."""
    steps = prod(call.input_shape(0, 3)[:2])
    return steps * (prod(call.input_shape(1)) + prod(call.input_shape(2)))


def _past_length(call: Call, position: int) -> int:
    """Return the length of a cache of keys, which is `[..., length, head size]`."""
    return 0 if call.input(position) is None else call.input_shape(position, 2)[-2]


def _attention(call: Call) -> int:
    """Each element of the queries, and then of the result, meets each key. No mask saves any."""
    keys = call.input_shape(1, 3)[-2] + _past_length(call, 4)
    return (prod(call.input_shape(0)) + prod(call.output_shape())) * keys


def _all_keys(call: Call, new: int, past: int) -> int:
    """A cache that is updated in place has room for the new keys already."""
    is_in_place = call.attr("past_present_share_buffer", 0) and call.input(past) is not None
    return _past_length(call, past) + (0 if is_in_place else new)


def _multi_head_attention(call: Call, past: int) -> int:
    query = call.input_shape(0, 3)
    if call.input(1) is None:  # The queries, keys and values are packed into one.
        queries, new = prod(query) // 3, query[1]
    else:
        key = call.input_shape(1, 3)
        queries, new = prod(query), key[2] if len(key) == 4 else key[1]
    return (queries + prod(call.output_shape())) * _all_keys(call, new, past)


def _group_query_attention(call: Call) -> int:
    new = call.input_shape(0 if call.input(1) is None else 1, 3)[1]
    # Whether the cache is updated in place shows only in the shape of its next state.
    present = call.output(1)
    stated = present.shape[-2] if present and present.shape and present.shape[1:] else None
    keys = stated if isinstance(stated, int) and stated > 0 else _all_keys(call, new, 3)
    return 2 * prod(call.output_shape()) * keys


def _projected_attention(call: Call, past: int = 4) -> int:
    """onnxruntime's Attention also projects its input to queries, keys and values."""
    batch, length = call.input_shape(0, 3)[:2]
    weights = call.input_shape(1, 2)
    # Queries and keys are equally wide, and the values are as wide as the result.
    values = call.output_shape(0, 1)[-1]
    queries = (weights[-1] - values) // 2
    return batch * length * (prod(weights) + (queries + values) * _all_keys(call, length, past))


def _rows(call: Call) -> int:
    return prod(call.input_shape(0, 1)[:-1])


def _experts(call: Call, weights: tuple[int, ...], bits: int = 8) -> int:
    """Each token goes through `k` experts. A quantised weight packs its elements into bytes."""
    total = 0
    for number, position in enumerate(weights, start=1):
        if call.input(position) is not None:
            width = call.attr(f"fc{number}_expert_weight_bits", 0)
            width = width or call.attr("expert_weight_bits", bits)
            total += prod(call.input_shape(position, 3)[1:]) * 8 // max(width, 1)
    return _rows(call) * call.attr("k", 1) * total


def _coefficients(call: Call) -> int:
    """The classical models keep their weights in attributes."""
    lists = [call.attr(name, list[float]()) for name in ("coefficients", "support_vectors")]
    return _rows(call) * sum(map(len, lists))


def _three_projections(call: Call) -> int:
    return prod(call.input_shape(0)) * (call.attr("Nq", 0) + 2 * call.attr("Nkv", 0))


def _all(
    prefix: str, names: str, macs: Callable[[Call], int], factors: tuple[int, ...] = (0, 1)
) -> dict[str, Product]:
    return {prefix + name: Product(macs, factors) for name in names.split()}


_MS, _NHWC = "com.microsoft.", "com.ms.internal.nhwc."
_QUANTIZED = (0, 3)

PRODUCTS = {
    **_all("", "MatMul Gemm MatMulInteger GroupedMatMul", _matmul),
    **_all("", "QLinearMatMul", _matmul, _QUANTIZED),
    **_all(_MS, "FusedMatMul FusedMatMulActivation TransposeMatMul FusedGemm", _matmul),
    **_all(_MS, "GemmFastGelu GemmFloat8 MatMulInteger16 MatMulIntegerToFloat CDist", _matmul),
    **_all(_MS, "DynamicQuantizeMatMul MatMulNBits MatMulBnb4 MatMulFpQ4 MatMulPacked", _matmul),
    **_all(_MS, "MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight", _matmul),
    **_all(_MS, "QGemm", _matmul, _QUANTIZED),
    **_all(_MS, "QOrderedMatMul", _matmul, (0, 2)),
    **_all(_MS, "MatMulNBitsMlp", lambda call: 2 * _matmul(call), _QUANTIZED),
    **_all(_MS, "MatMulNBitsQkv", _three_projections, _QUANTIZED),
    **_all(_MS, "MoE", partial(_experts, weights=(2, 4, 6)), (0, 2)),
    **_all(_MS, "QMoE", partial(_experts, weights=(2, 5, 8), bits=4), (0, 2)),
    **_all("", "Einsum", _einsum),
    **_all("", "Conv ConvInteger DeformConv CausalConvWithState", _convolution),
    **_all(_MS, "FusedConv NhwcConv NhwcFusedConv nchwc.Conv CausalConvWithState", _convolution),
    **_all(_NHWC, "Conv", _convolution),
    **_all("", f"QLinearConv {_MS}QLinearConv", partial(_convolution, weight=3), _QUANTIZED),
    **_all(_NHWC, "QLinearConv", partial(_convolution, weight=3), _QUANTIZED),
    **_all("", f"ConvTranspose {_NHWC}ConvTranspose", _transposed_convolution),
    **_all(_MS, "ConvTransposeWithDynamicPads", _transposed_convolution),
    **_all(_NHWC, "QLinearConvTranspose", partial(_transposed_convolution, weight=3), _QUANTIZED),
    **_all("", f"RNN GRU LSTM {_MS}DynamicQuantizeLSTM", _recurrent),
    **_all("", "Attention ai.onnx.preview.FlexAttention", _attention),
    **_all(_MS, "Attention DecoderMaskedSelfAttention", _projected_attention),
    **_all(_MS, "QAttention", partial(_projected_attention, past=8)),
    **_all(_MS, "MultiHeadAttention", partial(_multi_head_attention, past=6)),
    **_all(_MS, "DecoderMaskedMultiHeadAttention", partial(_multi_head_attention, past=5)),
    **_all(_MS, "GroupQueryAttention", _group_query_attention),
    **_all("ai.onnx.ml.", "LinearClassifier LinearRegressor", _coefficients, (0,)),
    **_all("ai.onnx.ml.", "SVMClassifier SVMRegressor", _coefficients, (0,)),
}

_UNCOUNTED = """AttnLSTM DecoderAttention DynamicSparseAttention EPContext GatedDeltaNet
    GatedRelativePositionBias HyperConnectionLowRankMix LinearAttention LongformerAttention
    Mamba2Verify MatMulNBitsQLoRA MoEGroupRouter MoEPacked PackedAttention PackedMultiHeadAttention
    PackedSparseAttentionIndexer PagedAttention QOrderedAttention QOrderedLongformerAttention
    RouterGateUpProj Snpe SparseAttention SparseAttentionIndexer SparsePagedAttention
    SparseToDenseMatMul VarlenCausalConvWithState WordConvEmbedding"""

UNCOUNTED = frozenset(
    ["LinearAttention", "ai.onnx.preview.training.Gradient"]
    + [_MS + name for name in _UNCOUNTED.split()]
)
"""Operators that hold products whose number their shapes do not give, such as by sparsity."""
