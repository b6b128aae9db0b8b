"""The meanings of JAX's primitives. Most mirror an operation of StableHLO."""

from dataclasses import replace
from functools import partial
from typing import Any

from irdump.operators.calls import Call, Input, Unknown, integers
from irdump.operators.dialect import Dialect, Rule, functions, rows
from irdump.operators.hlo.meanings import labels_of, ragged_product, reducer
from irdump.operators.meanings import (
    Addressing,
    Branch,
    Broadcast,
    Cast,
    Concatenate,
    Contraction,
    Convolution,
    Elementwise,
    Gather,
    Invocation,
    Layout,
    Loop,
    Meaning,
    Other,
    Pad,
    Pooling,
    Range,
    Reduction,
    Reshape,
    Scatter,
    Shuffle,
    Slice,
    Split,
    Transpose,
    interleaved,
    of_first,
    pairs,
    unless_all,
    window,
)

Numbers = tuple[int, ...] | None


def _field(call: Call, name: str, field: str) -> Any:
    record = call.peek(name)
    return record.get(field) if isinstance(record, dict) else None


def _flattened(value: object) -> Numbers:
    """Return the numbers of a list of pairs, end to end."""
    is_nested = isinstance(value, list) and all(isinstance(part, list) for part in value)
    return (
        integers([n for part in value for n in part])
        if isinstance(value, list) and is_nested
        else None
    )


def _axes(numbers: object) -> list[tuple[int, ...]]:
    """Return the contracted axes of the left and of the right side, and then their batch axes."""
    match numbers:
        case [[left, right], [left_batch, right_batch]]:
            sides = [integers(axes) for axes in (left, right, left_batch, right_batch)]
            if None not in sides:
                return [axes or () for axes in sides]
    raise Unknown("malformed")


def _dot(call: Call) -> Meaning:
    left, right, left_batch, right_batch = _axes(call.peek("dimension_numbers"))
    return Contraction(contracted=(left, right), batch=(left_batch, right_batch))


def _ragged_dot(call: Call) -> Meaning:
    field = partial(_field, call, "ragged_dot_dimension_numbers")
    _, contracted, _, batch = _axes(field("dot_dimension_numbers"))
    return ragged_product(batch + contracted + (integers(field("rhs_group_dimensions")) or ()))


def _convolution(call: Call) -> Meaning:
    def labels(field: str, letters: str) -> str:
        axes = integers(_field(call, "dimension_numbers", field)) or ()
        return labels_of(axes[2:], **dict(zip(letters, [*axes, None, None], strict=False)))

    is_batched = call.integer("batch_group_count", 1) != 1
    return Convolution(
        Layout(labels("lhs_spec", "bf"), labels("rhs_spec", "oi"), labels("out_spec", "bf")),
        window(
            call.integers("window_strides", ()),
            call.integers("rhs_dilation", ()),
            pairs(_flattened(call.peek("padding"))),
            image_dilations=call.integers("lhs_dilation", ()),
        ),
        None if is_batched else call.integer("feature_group_count", 1),
        may_spread=True,
        is_partial=is_batched,
    )


def _pooling(function: str | None, call: Call) -> Pooling:
    slid = window(
        call.integers("window_strides", ()),
        call.integers("window_dilation", ()),
        pairs(_flattened(call.peek("padding"))),
        size=call.integers("window_dimensions"),
        image_dilations=call.integers("base_dilation", ()),
    )
    return Pooling(function, slid, "*")


def _reduction(function: str | None, call: Call) -> Meaning:
    return Reduction(function, call.integers("axes"))


def own_reduction(dialect: Dialect, call: Call) -> Meaning:
    """Return the meaning of `reduce` or `reduce_window`, whose subgraph combines the elements."""
    function = reducer(dialect, call)
    if call.operation.type == "reduce":
        return Reduction(function, call.integers("dimensions"), initial=Input(1))
    return replace(_pooling(function, call), initial=Input(1))


def _select(call: Call) -> Meaning:
    """The cases are in the order of their index, so that for false comes first."""
    is_two_way = len(call.operation.inputs) == 3
    return Elementwise("where", (Input(0), Input(2), Input(1))) if is_two_way else Other()


def _round(call: Call) -> Meaning:
    is_away = call.peek("rounding_method") in (0, "RoundingMethod.AWAY_FROM_ZERO")
    return Elementwise("round_away" if is_away else "round")


def _reshape(call: Call) -> Meaning:
    return Shuffle() if call.peek("dimensions") else Reshape(call.integers("new_sizes"))


def _slice(call: Call) -> Meaning:
    steps = unless_all(call.integers("strides") or (), 1)
    return Slice(call.integers("start_indices"), call.integers("limit_indices"), steps=steps)


def _pad(call: Call) -> Meaning:
    if (amounts := _flattened(call.peek("padding_config"))) is None:
        return Pad(value=Input(1))
    around = interleaved(amounts[::3], amounts[1::3])
    return Pad(around, value=Input(1), interior=unless_all(amounts[2::3], 0))


def _addressing(call: Call, fields: str) -> Addressing:
    """The last axis of the indices always holds the coordinates."""
    axes = [integers(_field(call, "dimension_numbers", name) or []) for name in fields.split()]
    return Addressing(axes[0], axes[1], axes[2], len(call.stated_shape(1)) - 1, *axes[3:])


def _gather(call: Call) -> Meaning:
    fields = (
        "offset_dims collapsed_slice_dims start_index_map operand_batching_dims"
        " start_indices_batching_dims"
    )
    return Gather(_addressing(call, fields), sizes=call.integers("slice_sizes"))


def _scatter(reduction: str | None, call: Call) -> Meaning:
    fields = (
        "update_window_dims inserted_window_dims scatter_dims_to_operand_dims"
        " operand_batching_dims scatter_indices_batching_dims"
    )
    return Scatter(_addressing(call, fields), reduction=reduction)


def _offsets(call: Call, first: int) -> tuple[int, ...]:
    return tuple(range(first, len(call.operation.inputs)))


def _cumulative(call: Call) -> Meaning:
    return Other(call.operation.type, (call.integer("axis"), False, call.flag("reverse")))


def letters(call: Call, rest: str, **counts: str) -> str:
    """Return a loop's `inputs`: of each letter as many as its attribute says, and then `rest`."""
    total = len(call.operation.inputs)
    runs = (letter * min(call.integer(name) or 0, total) for letter, name in counts.items())
    return "".join(runs).ljust(total, rest)


def _scan(call: Call) -> Meaning:
    inputs = letters(call, "r", f="num_consts", c="num_carry")
    return Loop(call.integer("length"), inputs=inputs, is_reversed=call.flag("reverse"))


_FUNCTIONS = """abs acos acosh add add_any=add and asin asinh atan atan2 atanh cbrt ceil complex cos
    cosh div eq=equal erf erfc exp expm1 floor ge=greater_equal gt=greater imag is_finite
    le=less_equal log log1p logistic=sigmoid lt=less max min mul ne=not_equal neg not or pow real
    rem=fmod rsqrt shift_left shift_right_arithmetic=shift_right sign sin sinh sqrt square sub tan
    tanh xor"""
_WITHOUT_PRODUCTS = """addupdate after_all all_gather all_gather_invariant all_to_all approx_top_k
    axis_index bessel_i0e bessel_i1e clz conj create_token cumlogsumexp cummax cummin debug_callback
    debug_print digamma dim_as_value empty eq_to erf_inv exp2 fft freeze get igamma igamma_grad_a
    igammac iota_2x32_shape le_to lgamma lt_to mulhi new_ref nextafter
    pbroadcast platform_index pmax pmin polygamma population_count ppermute psum psum_invariant
    pvary ragged_all_to_all random_bits random_clone random_fold_in random_gamma random_seed
    random_split random_unwrap random_wrap reduce_precision reduce_scatter reduce_xor
    regularized_incomplete_beta rng_bit_generator rng_uniform select_and_gather_add
    select_and_scatter select_and_scatter_add shape_assertion shift_right_logical sort swap
    threefry2x32 zeta"""
_REDUCERS = {"sum": "sum", "prod": "prod", "max": "max", "min": "min", "and": "all", "or": "any"}
_SCATTERS = {
    "": "replace",
    "-add": "sum",
    "-mul": "prod",
    "-max": "max",
    "-min": "min",
    "-sub": None,
}

_GROUPS: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    _WITHOUT_PRODUCTS: Other(),
    "dot_general": _dot,
    "ragged_dot_general": _ragged_dot,
    "conv_general_dilated": _convolution,
    "integer_pow": lambda call: of_first("pow", call.integer("y")),
    "round": _round,
    "clamp": Elementwise("clip", (Input(1), Input(0), Input(2))),
    "select_n": _select,
    "convert_element_type": Cast(),
    "bitcast_convert_type": Shuffle("bitcast", is_view=True),
    "copy copy_p device_put reshard": Shuffle("copy"),
    "name stop_gradient sharding_constraint layout_constraint": Shuffle("copy", is_view=True),
    "iota": lambda call: Range(axis=call.integer("dimension")),
    "reshape": _reshape,
    "squeeze": lambda call: Reshape(removed=call.integers("dimensions")),
    "transpose": lambda call: Transpose(call.integers("permutation")),
    "rev": lambda call: Shuffle("reverse", (call.integers("dimensions"),)),
    "tile": lambda call: Shuffle("tile", (call.integers("reps"),)),
    "broadcast_in_dim": lambda call: Broadcast(None, call.integers("broadcast_dimensions", ())),
    "slice": _slice,
    "split": lambda call: Split(call.integer("axis"), call.integers("sizes")),
    "unstack": lambda call: Split(call.integer("axis"), drops_axis=True),
    "concatenate": lambda call: Concatenate(call.integer("dimension")),
    "stack": lambda call: Concatenate(call.integer("axis"), stacks=True),
    "pad": _pad,
    "gather": _gather,
    **{f"scatter{name}": partial(_scatter, function) for name, function in _SCATTERS.items()},
    "dynamic_slice": lambda call: Gather(
        "offsets", indices=_offsets(call, 1), sizes=call.integers("slice_sizes")
    ),
    "dynamic_update_slice": lambda call: Scatter(
        "offsets", indices=_offsets(call, 2), updates=Input(1)
    ),
    **{f"reduce_{name}": partial(_reduction, function) for name, function in _REDUCERS.items()},
    **{name: partial(_reduction, name) for name in ("argmax", "argmin")},
    **{f"reduce_window_{name}": partial(_pooling, name) for name in ("max", "min", "sum")},
    "cumsum cumprod": _cumulative,
    "top_k": lambda call: Other("top_k", (call.integer("k"), call.integer("axis", -1), True)),
    "optimization_barrier": Other("barrier"),
    "cond": Branch(),
    "scan": _scan,
    "shard_map xla_pmap composite": Invocation(),
}
PRIMITIVES = rows(_GROUPS)
