"""HLO's opcodes by kind, after xla/hlo/ir/hlo_opcode.h of August 2026."""


def _words(text: str) -> frozenset[str]:
    """As `dialect.words`, whose import would bring every meaning into a plain listing."""
    return frozenset(text.split())


ELEMENTWISE = _words("""
    abs acos acosh add and asin asinh atan2 atanh cbrt ceil clamp compare complex cosh cosine
    count-leading-zeros divide erf exponential exponential-minus-one floor imag is-finite log
    log-plus-one logistic maximum minimum mulhi multiply negate not or popcnt power real
    reduce-precision remainder round-nearest-afz round-nearest-even rsqrt select shift-left
    shift-right-arithmetic shift-right-logical sign sine sinh sqrt subtract tan tanh xor
""")
"""Each element of the result comes from the elements at its place. Conversions are left out."""

FORWARDING = frozenset(("bitcast", "get-tuple-element", "opt-barrier", "add-dependency", "domain"))
"""The result is the memory of the first operand, or of a part of it."""

OTHERS = _words("""
    after-all all-gather all-reduce all-to-all async batch-norm-grad batch-norm-inference
    batch-norm-training bitcast-convert broadcast call cholesky collective-broadcast
    collective-permute concatenate conditional constant convert copy dynamic-reshape
    dynamic-slice dynamic-update-slice fft fusion gather get-dimension-size infeed iota map
    outfeed pad parameter partition-id ragged-all-to-all recv reduce reduce-scatter
    reduce-window replica-id reshape reverse rng rng-bit-generator rng-get-and-update-state scan
    scatter select-and-scatter send set-dimension-size slice sort stochastic-convert topk
    transpose triangular-solve tuple while
""")
"""The rest, but for products and `custom-call`. Any opcode may also have a `-start` form."""

PLAIN_TARGETS = _words("""
    AllocateBuffer AssumeGatherIndicesInBound AsyncCollectiveDone AsyncCollectiveStart
    ApproxTopK ConcatBitcast CreateBuffer LayoutConstraint MoveToDevice MoveToHost PadToStatic
    PartialReduce Pin SPMDFullToShardShape SPMDShardToFullShape Sharding SliceToDynamic TopK
    Unpin X64Combine X64SplitHigh X64SplitLow annotate_device_placement cu_threefry2x32
    cu_threefry2x32_ffi __cub$DeviceRadixSort __cublas$triangularSolve __cudnn$convReorderFilter
    __cudnn$convReorderFilterAndBias __cudnn$norm __onednn$layernorm __onednn$matmul_reorder
    __onednn$softmax
""")
"""The targets of custom calls that hold no product."""

PLAIN_TARGET_PREFIXES = ("xla.sdy.", "xla.gpu.ext.cub_", "lapack_", "cusolver_")
"""Shardings, sorts and factorisations."""
