"""The meanings of ATB's operations."""

from irdump.operators.atb.parameters import PLAIN, integer, kind, norm, stated_dtype, within
from irdump.operators.calls import Call, Input
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.meanings import (
    Cast,
    Concatenate,
    Constant,
    Contraction,
    Dequantize,
    Elementwise,
    Gather,
    Meaning,
    Normalization,
    Other,
    Quantize,
    Reduction,
    Shuffle,
    Slice,
    Softmax,
    Split,
    Transpose,
    Uncounted,
    of_first,
)

# The `type` of a `LinearParallelOperation`.
ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, PURE = range(4)

_LIKE_FIRST = Other("like_first")
_ELEMENTWISE: dict[str, Rule] = {
    **functions("add cos equal greater less mul neg realdiv=div sin sub tanh"),
    **functions("logical_and=and logical_not=not logical_or=or"),
    "cast": lambda call: Cast(stated_dtype(call, "outTensorType", None)),
    "muls": lambda call: of_first("mul", _number(call, "mulsParam", "varAttr")),
    "quant": Quantize(),
    "dynamic_quant": Quantize(),
    "quant_per_channel": Quantize(Input(1), Input(2), -1),
    "dequant_per_channel": Dequantize(Input(1), Input(2), -1),
}


def _number(call: Call, group: str, name: str) -> float | None:
    value = within(call, group, name)
    return value if isinstance(value, int | float) else None


def _elewise(call: Call) -> Meaning | None:
    rule = _ELEMENTWISE.get(kind(call, "elewiseType"), Other())
    return rule(call) if callable(rule) else rule


def _activation(call: Call) -> Meaning:
    """No dump says which of its two GELUs an operation takes."""
    function = kind(call, "activationType")
    if function == "swish":
        return of_first("silu", call.number("scale", 1.0))
    return Elementwise(function) if function in ("relu", "log", "sigmoid") else Other()


def _linear(call: Call) -> Meaning:
    """A weight of four axes is stored in tiles."""
    if not call.operation.attrs or call.peek("matmulType") or call.peek("transposeA"):
        return Contraction(contracted=(None, None))
    right = (-1,) if call.peek("transposeB", True) else (-2,)
    is_tiled = len(call.stated_shape(1)) == 4
    bias = call.given(2) if call.peek("hasBias", True) else None
    return Contraction(contracted=((-1,), None if is_tiled else right), bias=bias)


def _linear_parallel(call: Call) -> Meaning:
    """One device's share. It multiplies the rows that it gathers, and those that it scatters."""
    form = parallel_form(call)
    if form in (ALL_REDUCE, REDUCE_SCATTER, PURE):
        return Contraction(contracted=(None, None))
    return Contraction(contracted=((-1,), None)) if form == ALL_GATHER else Uncounted()


def parallel_form(call: Call) -> int | None:
    """Return how a `LinearParallelOperation` communicates. Only two backends have a choice."""
    has_choice = call.peek("backend") in ("lcoc", "mc2") or not call.operation.attrs
    return integer(call, "type", ALL_REDUCE) if has_choice else ALL_REDUCE


def _normalization(call: Call) -> Meaning:
    form = norm(call)
    # Gemma's adds 1 to its scale, and `opMode` and `zoomScaleValue` scale the residual.
    if form is None or form.is_quantized or within(call, form.group, "modelType"):
        return Other()
    epsilon, addends = _number(call, form.group, "epsilon"), tuple(range(1, form.gamma))
    if call.operation.type.startswith("Rms"):
        axis = -len(call.stated_shape(1)) if within(call, form.group, "rstd") else -1
        return Normalization("rms", axis or None, epsilon, form.gamma, addends=addends)
    if within(call, form.group, "zoomScaleValue", 1) != 1:
        return Other()
    first = within(call, form.group, "beginNormAxis") if form.form == PLAIN else -1
    start = first if type(first) is int else None
    return Normalization("layer", start, epsilon, form.gamma, form.gamma + 1, addends=addends)


def _softmax(call: Call) -> Meaning:
    axes = call.integers("axes") or ()
    return Softmax(axes[0]) if len(axes) == 1 else _LIKE_FIRST


def _reduce(call: Call) -> Meaning:
    function = {1: "max", 2: "min", 3: "sum"}.get(call.integer("reduceType") or 0)
    return Reduction(function, call.integers("axis"))


def _fill(call: Call) -> Meaning:
    values = call.peek("value")
    value = values[0] if isinstance(values, list) and values else None
    number = value if isinstance(value, int | float) else None
    if not call.operation.inputs:
        return Constant(number, call.integers("outDim"))
    return Elementwise("where", (Input(1), number, Input(0)))


_OPERATIONS: dict[str, Rule] = {
    "Activation": _activation,
    "Concat": lambda call: Concatenate(integer(call, "concatDim", 0)),
    "Elewise": _elewise,
    "Fill": _fill,
    "Gather": lambda call: Gather(
        axis=integer(call, "axis", 0), batch_axes=integer(call, "batchDims", 0)
    ),
    "LayerNorm RmsNorm": _normalization,
    "Linear": _linear,
    "LinearParallel": _linear_parallel,
    "LinearSparse": Contraction(contracted=(None, None)),
    "Reduce": _reduce,
    "Repeat": lambda call: Shuffle("tile", (call.integers("multiples"),)),
    "Slice": lambda call: Slice(call.integers("offsets"), sizes=call.integers("size")),
    "Softmax": _softmax,
    "Split": lambda call: Split(integer(call, "splitDim", 0), call.integers("splitSizes", ())),
    "Transdata": Shuffle(),
    "Transpose": lambda call: Transpose(call.integers("perm")),
    "Where": Elementwise("where"),
    "MultiLatentAttention PagedAttention SelfAttention": Uncounted(
        "since no dump holds the lengths of their sequences"
    ),
    "AllReduce CohereLayerNorm Cumsum GroupTopk IndexAdd Recv": _LIKE_FIRST,
    """AllGather AllGatherV AllToAll AllToAllV AsStrided BlockCopy Broadcast DynamicNTK Event
    FusedAddTopkDiv Gating KvCache Multinomial Nonzero Onehot Pad PagedCacheLoad ReduceScatter
    ReduceScatterV ReshapeAndCache Rope RopeQConcat ScatterElementsV2 Send SetValue Sort SwigluQuant
    TopkToppSampling Unpad""": Other(),
}
MEANINGS = {f"{name}Operation": rule for name, rule in rows(_OPERATIONS).items()}
