"""The meanings of PyTorch's operators that compute numbers, and hold no product."""

from functools import partial
from math import inf
from typing import Literal

from irdump.model.dtypes import is_float
from irdump.operators.arguments import Arguments, takes
from irdump.operators.calls import Input
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.meanings import (
    Constant,
    Dequantize,
    Elementwise,
    Meaning,
    Normalization,
    Other,
    Pooling,
    Quantize,
    Range,
    Reduction,
    ShapeOf,
    Softmax,
    of_first,
    sides,
    window,
)

_UNARY = """abs acos acosh asin asinh atan atanh bitwise_not=not ceil cos cosh erf erfc exp expm1
    floor hardswish=hard_swish isfinite=is_finite isinf=is_inf isnan=is_nan log log10 log1p log2
    logical_not=not mish neg reciprocal relu rsqrt sigmoid sign silu sin sinh sqrt square tan tanh
    trunc"""
_BINARY = """__and__=and __or__=or __xor__=xor atan2 bitwise_and=and bitwise_left_shift=shift_left
    bitwise_or=or bitwise_right_shift=shift_right bitwise_xor=xor eq=equal floor_divide=floor_div
    fmod ge=greater_equal greater gt=greater le=less_equal less logical_and=and logical_or=or
    logical_xor=xor lt=less maximum=max minimum=min mul multiply=mul ne=not_equal remainder=mod
    true_divide=div"""
# Python's own, on the sizes of a program with symbols.
_ON_SIZES = """add eq=equal floordiv=floor_div ge=greater_equal gt=greater le=less_equal lt=less mod
    mul ne=not_equal pow sub truediv=div"""


def _of(function: str, names: str, **defaults: float) -> Rule:
    """Return the rule for a function of those arguments, each a tensor or a number."""
    listed = [*names.split(), *defaults]

    def read(given: Arguments) -> Meaning:
        return Elementwise(function, tuple(given.scalar(at, defaults.get(at)) for at in listed))

    return takes(" ".join(listed), read)


def _binary(text: str, names: str) -> dict[str, Rule]:
    entries = (entry.partition("=") for entry in text.split())
    return {name: _of(function or name, names) for name, _, function in entries}


def _sum(sign: int, given: Arguments, order: tuple[str, str] = ("self", "other")) -> Meaning:
    terms, factor = tuple(map(given.scalar, order)), given.number("alpha", 1)
    if factor == 1:
        return Elementwise("add" if sign > 0 else "sub", terms)
    return Elementwise("add_scaled", (*terms, factor and sign * factor))


def _division(given: Arguments) -> Meaning:
    function = {"floor": "floor_div", "trunc": "trunc_div"}.get(given.word("rounding_mode") or "")
    return Elementwise(function or "div", (given.scalar("self"), given.scalar("other")))


def _reduction(function: str, given: Arguments) -> Meaning:
    if function in ("max", "min") and isinstance(other := given.scalar("dim"), Input):
        return of_first(function, other)  # The overloads `max.other` and `min.other`.
    reduction = Reduction(function, given.integers("dim", ()) or "all", given.flag("keepdim"))
    return reduction.exact_if(function not in ("sum", "prod") or not _truncates(given))


def _truncates(given: Arguments) -> bool:
    """Return whether its `dtype` makes integers of floats, before they are combined."""
    old, new = (operand and operand.dtype for operand in (given.call.input(0), given.call.output()))
    return bool(old and new and is_float(old) and not is_float(new))


def _spread(function: str, given: Arguments) -> Meaning:
    """Older overloads have `unbiased` in the place of `correction`."""
    correction = given.scalar("correction", int(bool(given.call.peek("unbiased", True))))
    return Reduction(
        function, given.integers("dim", ()) or "all", given.flag("keepdim"), correction
    )


def _norm(given: Arguments) -> Meaning:
    order = given.number("ord", 2)
    return _reduction(f"l{int(order)}", given) if order in (1, 2) else Other()


def _trailing_norm(kind: Literal["layer", "rms"], given: Arguments) -> Meaning:
    shape = given.integers("normalized_shape")
    axis = -len(shape) if isinstance(shape, tuple) else None
    epsilon = given.scalar("eps", 1e-5 if kind == "layer" else 2.0**-23)
    return Normalization(kind, axis, epsilon, given.tensor("weight"), given.tensor("bias"))


def _feature_norm(kind: Literal["batch", "instance", "group"], given: Arguments) -> Meaning:
    mean, variance = given.tensor("running_mean"), given.tensor("running_var")
    is_computed = given.flag("training") or given.flag("use_input_stats")
    stored = (mean, variance) if mean and variance and not is_computed else None
    return Normalization(
        "batch" if stored else kind,
        1,
        given.scalar("eps", 1e-5),
        given.tensor("weight"),
        given.tensor("bias"),
        stored,
        given.integer("num_groups", given.integer("group")),
    )


def _layout(given: Arguments, rank: int) -> str:
    return "f*" if len(given.call.stated_shape(0)) == rank + 1 else "bf*"


def _pooling(function: str, rank: int, given: Arguments) -> Meaning:
    if given.values.get("divisor_override") is not None:
        return Other()
    size, padding = given.spatial("kernel_size", rank), given.spatial("padding", rank)
    strides = given.spatial("stride", rank)
    slid = window(
        size if strides == () else strides,
        given.spatial("dilation", rank),
        sides(padding, padding),
        size=size,
        rounds_up=given.flag("ceil_mode"),
    )
    counts_padding = function == "mean" and given.flag("count_include_pad", True)
    return Pooling(function, slid, _layout(given, rank), counts_padding=counts_padding)


def _fitted_pooling(function: str, rank: int, given: Arguments) -> Meaning:
    size = given.integers("output_size")
    return Pooling(function, None, _layout(given, rank), () if size == (1,) * rank else size)


def _dropout(given: Arguments) -> Meaning:
    is_off = given.values.get("train") is False or given.values.get("p") == 0
    return Elementwise("identity", (Input(0),), is_view=True) if is_off else Other("like_first")


def _range(given: Arguments) -> Meaning:
    start, stop = given.scalar("start"), given.scalar("end")
    # With one argument, that is the end.
    if stop is None:
        start, stop = None, start
    return Range(start or 0, stop, given.scalar("step", 1))


def _filled(names: str, value: float | None = None) -> Rule:
    def read(given: Arguments) -> Meaning:
        return Constant(given.scalar("fill_value", value), given.integers("size"))

    return takes(names, read)


def _gelu(given: Arguments) -> Meaning:
    return of_first("gelu_tanh" if given.word("approximate") == "tanh" else "gelu")


def _unless_scaled(rule: Rule, **defaults: float) -> Rule:
    """Return the rule where those further arguments are at their defaults, and no other."""

    def read(given: Arguments) -> Meaning:
        is_plain = all(given.number(name, value) == value for name, value in defaults.items())
        meaning = rule(given.call) if callable(rule) else rule
        return meaning if meaning and is_plain else Other("like_first")

    return takes(f"self {' '.join(defaults)}", read)


def _elu(given: Arguments) -> Meaning:
    if given.number("input_scale", 1) != 1:
        return Other("like_first")
    alpha, scale = given.number("alpha", 1.0), given.number("scale", 1)
    return of_first("elu", alpha) if scale == 1 else of_first("selu", alpha, scale)


def _triangle(is_upper: bool) -> Rule:
    return takes(
        "self diagonal", lambda given: Other("triangle", (given.integer("diagonal", 0), is_upper))
    )


def _cumulative(function: str) -> Rule:
    def read(given: Arguments) -> Meaning:
        return Other(function, (given.axis(), False, False)).exact_if(not _truncates(given))

    return takes("self dim", read)


def _top_k(given: Arguments) -> Meaning:
    arguments = given.integer("k"), given.axis("dim", -1), given.flag("largest", True)
    return Other("top_k", arguments).exact_if(given.flag("sorted", True))


def _quantization(kind: type[Quantize | Dequantize], grain: str) -> Rule:
    if grain not in ("_per_tensor", "_per_channel"):
        return kind()
    scale, zero = ("scale", "zero_point") if grain == "_per_tensor" else ("scales", "zero_points")

    def read(given: Arguments) -> Meaning:
        axis = given.axis("axis") if grain == "_per_channel" else None
        scaling = given.scalar(scale), given.scalar(zero, 0), axis
        low, high = given.integer("quant_min"), given.integer("quant_max")
        if kind is Dequantize or low is None or high is None:
            return kind(*scaling)
        return Quantize(*scaling, limits=(low, high))

    names = f"input {scale} {zero} {'axis' if grain == '_per_channel' else ''}"
    return takes(f"{names} quant_min quant_max dtype", read)


_REDUCERS = {"amax": "max", "amin": "min", "logsumexp": "log_sum_exp"}
_REDUCERS |= {name: name for name in "all any argmax argmin max mean min prod sum".split()}
_STATISTICS = "input weight bias running_mean running_var"
_POOLS = {
    "max_pool{}d max_pool{}d_with_indices": (_pooling, "max", "stride padding dilation ceil_mode"),
    "avg_pool{}d": (
        _pooling,
        "mean",
        "stride padding ceil_mode count_include_pad divisor_override",
    ),
}

_ATEN: dict[str, Rule] = {
    **functions(_UNARY),
    **_binary(_BINARY, "self other"),
    "add": takes("self other alpha", partial(_sum, 1)),
    "sub subtract": takes("self other alpha", partial(_sum, -1)),
    "rsub": takes("self other alpha", partial(_sum, -1, order=("other", "self"))),
    "div divide": takes("self other rounding_mode", _division),
    "pow": _of("pow", "self exponent"),
    "where": takes(
        "condition self other",
        lambda given: (
            Elementwise("where", (Input(0), given.scalar("self"), given.scalar("other")))
            if len(given.values) == 3
            else Other()
        ),
    ),
    "masked_fill": takes(
        "self mask value",
        lambda given: Elementwise("where", (Input(1), given.scalar("value"), Input(0))),
    ),
    "clamp clip": _of("clip", "self", min=-inf, max=inf),
    "clamp_min": _of("max", "self min"),
    "clamp_max": _of("min", "self max"),
    "hardtanh": _of("clip", "self", min_val=-1.0, max_val=1.0),
    "relu6": of_first("clip", 0.0, 6.0),
    "hardsigmoid": of_first("hard_sigmoid", 1 / 6, 0.5),
    "leaky_relu": _of("leaky_relu", "self", negative_slope=0.01),
    "prelu _prelu_kernel": lambda call: Elementwise(
        "leaky_relu",
        vector_axis=1 if len(call.stated_shape(1)) == 1 < len(call.stated_shape(0)) else None,
    ),
    "celu": _of("celu", "self", alpha=1.0),
    "elu": takes("self alpha scale input_scale", _elu),
    "selu": of_first("selu", 1.6732632423543772, 1.0507009873554805),
    "gelu": takes("self approximate", _gelu),
    "softplus": _unless_scaled(Elementwise("softplus"), beta=1, threshold=20),
    "round": _unless_scaled(Elementwise("round"), decimals=0),
    "alpha_dropout dropout feature_alpha_dropout feature_dropout": takes("input p train", _dropout),
    **{
        name: takes("self dim keepdim", partial(_reduction, function))
        for name, function in _REDUCERS.items()
    },
    "var": takes("self dim correction keepdim", partial(_spread, "variance")),
    "std": takes("self dim correction keepdim", partial(_spread, "deviation")),
    "linalg_vector_norm": takes("self ord dim keepdim", _norm),
    "softmax _softmax _safe_softmax": takes(
        "self dim half_to_float", lambda given: Softmax(given.axis())
    ),
    "log_softmax _log_softmax": takes(
        "self dim half_to_float", lambda given: Softmax(given.axis(), True)
    ),
    "layer_norm native_layer_norm": takes(
        "input normalized_shape weight bias eps", partial(_trailing_norm, "layer")
    ),
    "rms_norm _fused_rms_norm": takes(
        "input normalized_shape weight eps", partial(_trailing_norm, "rms")
    ),
    "batch_norm native_batch_norm _native_batch_norm_legit_functional": takes(
        f"{_STATISTICS} training momentum eps", partial(_feature_norm, "batch")
    ),
    "_native_batch_norm_legit": lambda call: takes(
        f"{'input weight bias' if 'no_stats' in call.operation.type else _STATISTICS}"
        " training momentum eps",
        partial(_feature_norm, "batch"),
    )(call),
    "_native_batch_norm_legit_no_training": takes(
        f"{_STATISTICS} momentum eps", partial(_feature_norm, "batch")
    ),
    "instance_norm": takes(
        f"{_STATISTICS} use_input_stats momentum eps", partial(_feature_norm, "instance")
    ),
    "group_norm": takes("input num_groups weight bias eps", partial(_feature_norm, "group")),
    "native_group_norm": takes(
        "input weight bias N C HxW group eps", partial(_feature_norm, "group")
    ),
    **{
        names.replace("{}", str(rank)): takes(f"self kernel_size {rest}", partial(read, kind, rank))
        for names, (read, kind, rest) in _POOLS.items()
        for rank in (1, 2, 3)
    },
    **{
        f"adaptive_{name}_pool{rank}d _adaptive_{name}_pool{rank}d": takes(
            "self output_size", partial(_fitted_pooling, function, rank)
        )
        for name, function in (("avg", "mean"), ("max", "max"))
        for rank in (1, 2, 3)
    },
    "arange": takes("start end step", _range),
    "full": _filled("size fill_value"),
    "full_like fill": _filled("self fill_value"),
    "new_full": _filled("self size fill_value"),
    "ones": _filled("size", 1),
    "zeros": _filled("size", 0),
    "new_ones": _filled("self size", 1),
    "new_zeros": _filled("self size", 0),
    "ones_like": Constant(1),
    "zeros_like": Constant(0),
    "scalar_tensor": takes("s", lambda given: Constant(given.scalar("s"), ())),
    "size sym_size": takes(
        "self dim",
        lambda given: ShapeOf("size", given.axis()) if "dim" in given.values else ShapeOf(),
    ),
    "numel sym_numel": ShapeOf("count"),
    "dim": ShapeOf("rank"),
    "sym_stride sym_storage_offset _assert_tensor_metadata": ShapeOf(None),
    "cumsum": _cumulative("cumsum"),
    "cumprod": _cumulative("cumprod"),
    "tril": _triangle(is_upper=False),
    "triu": _triangle(is_upper=True),
    "topk": takes("self k dim largest sorted", _top_k),
    "diff": takes(
        "self n dim prepend append",
        lambda given: Other(
            "difference",
            (
                given.integer("n", 1),
                given.axis("dim", -1),
                given.scalar("prepend"),
                given.scalar("append"),
            ),
        ),
    ),
    "_weight_norm _weight_norm_interface": takes(
        "v g dim", lambda given: Other("weight_norm", (given.axis("dim", 0),))
    ),
    "outer": Other("outer"),
    "glu": takes("self dim", lambda given: Other("glu", (given.axis("dim", -1),))),
    "nonzero": Other("nonzero"),
}

ARITHMETIC = {
    **rows(_ATEN, "aten."),
    **rows(_binary(_ON_SIZES, "a b"), "_operator."),
    **rows(_binary(_ON_SIZES, "a b"), "executorch_prim."),
    **rows(_binary("sym_max=max sym_min=min", "a b"), "torch."),
    **{
        f"{namespace}.{kind.kind}{grain}": _quantization(kind, grain)
        for namespace in ("aten", "quantized_decomposed", "torchao", "cortex_m", "cadence")
        for kind in (Quantize, Dequantize)
        for grain in " _affine _per_tensor _per_channel _per_channel_group _per_token".split(" ")
    },
}
