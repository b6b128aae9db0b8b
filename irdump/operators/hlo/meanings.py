"""The meanings of the operations of HLO and StableHLO, by StableHLO's names.

HLO's text, MLIR and TFLite's options spell an attribute each in their own way, so a rule names
every spelling.
"""

import re
from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

from irdump.operators.calls import Call, Input, Port, Unknown, integers
from irdump.operators.dialect import Dialect, Rule, functions, rows
from irdump.operators.loops import while_loop
from irdump.operators.meanings import (
    Addressing,
    Branch,
    Broadcast,
    Cast,
    Concatenate,
    Constant,
    Contraction,
    Convolution,
    Dequantize,
    Einsum,
    Elementwise,
    Formula,
    Gather,
    Layout,
    Meaning,
    Normalization,
    Other,
    Pad,
    Pooling,
    Quantize,
    Range,
    Reduction,
    Reshape,
    Scatter,
    ShapeOf,
    Shuffle,
    Slice,
    Transpose,
    Window,
    interleaved,
    matrix_axes,
    pairs,
    starred,
    unless_all,
    window,
)

Numbers = tuple[int, ...] | None

_GROUPED = (
    "window dimension_numbers dot_dimension_numbers scatter_dimension_numbers"
    " ragged_dot_dimension_numbers"
).split()
_COMPARISONS = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
_COMPARISONS |= {"gt": "greater", "ge": "greater_equal"}
_REDUCERS = {"add": "sum", "mul": "prod", "max": "max", "min": "min", "and": "all", "or": "any"}
_RANGE = re.compile(r"\[(-?[0-9]{1,19}):(-?[0-9]{1,19})(?::([0-9]{1,19}))?\]")


def _stated(call: Call, spellings: str) -> Any:
    """Return the attribute under any of those names, which may lie in a group of them, or None."""
    names = spellings.split()
    for name in names:
        if name in call.operation.attrs:
            return call.peek(name)
    groups = [group for key in _GROUPED if isinstance(group := call.peek(key), Mapping)]
    groups += [inner for group in groups for inner in group.values() if isinstance(inner, Mapping)]
    return next((group[name] for group in groups for name in names if name in group), None)


def _numbers(call: Call, spellings: str) -> Numbers:
    """Return that attribute's integers, of which pairs are laid end to end. It may be left out."""
    for name in spellings.split():
        if name in call.operation.attrs and (numbers := call.integers(name)) is not None:
            return numbers
    value = _stated(call, spellings)
    if isinstance(value, list) and all(isinstance(pair, list) for pair in value):
        value = [number for pair in value for number in pair]
    return () if value is None else integers(value)


def _axis(call: Call, spellings: str) -> int | None:
    numbers = _numbers(call, spellings)
    return numbers[0] if numbers else None


def _axes(call: Call, side: str, kind: str) -> tuple[int, ...]:
    """Return the axes of that kind on one side of a product."""
    spelled = "batching" if kind == "batch" else kind
    axes = _numbers(call, f"{side}_{kind}_dims {side}_{spelled}_dimensions")
    if axes is None or len(set(axes)) < len(axes) or min(axes, default=0) < 0:
        raise Unknown("malformed")
    return axes


def _dot(call: Call) -> Meaning:
    contracted = _axes(call, "lhs", "contracting"), _axes(call, "rhs", "contracting")
    batch = _axes(call, "lhs", "batch"), _axes(call, "rhs", "batch")
    return Contraction(contracted=contracted, batch=batch)


def ragged_product(shared: tuple[int, ...]) -> Meaning:
    """Return a product in which each element of the left meets the right's axes but those."""

    def count(call: Call) -> int:
        free = [size for axis, size in enumerate(call.input_shape(1)) if axis not in shared]
        return prod(call.input_shape(0)) * prod(free)

    if not shared:
        raise Unknown("malformed")
    return Formula(count)


def _ragged_dot(call: Call) -> Meaning:
    return ragged_product(
        sum((_axes(call, "rhs", at) for at in ("batch", "contracting", "group")), ())
    )


def _window(call: Call, size: Numbers = ()) -> Window:
    return window(
        _numbers(call, "window_strides stride"),
        _numbers(call, "rhs_dilation rhs_dilate window_dilations"),
        pairs(_numbers(call, "padding pad")),
        size=size,
        image_dilations=_numbers(call, "lhs_dilation lhs_dilate base_dilations"),
    )


def labels_of(spatial: Numbers, **axes: int | None) -> str:
    """Return a tensor's labels, given the axis that has each letter and the spatial ones."""
    named = {axis: letter for letter, axis in axes.items()}
    named |= {axis: str(number) for number, axis in enumerate(spatial or ())}
    if named.keys() != set(range(len(spatial or ()) + len(axes))):
        raise Unknown("malformed")
    return starred("".join(named[axis] for axis in range(len(named))))


def _layout(call: Call) -> Layout:
    """Read `b01f_01io->b01f`, `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or an option for each."""
    text = call.peek("dim_labels", call.peek("dimension_numbers"))
    if isinstance(text, str):
        labels = re.split("[_x]|->", re.sub(r"[\[\], ]", "", text))
        if len(labels) != 3 or "i" not in labels[1] or not {"b", "f"} <= {*labels[2]}:
            raise Unknown("malformed")
        # cuDNN packs 4 or 32 features of 8 bits into an axis that is labelled `?`.
        packed = (part.replace("?", label) for part, label in zip(labels, "fif", strict=True))
        return Layout(*map(starred, packed))

    def tensor(name: str, **kinds: str) -> str:
        axes = {letter: _axis(call, f"{name}_{kind}_dimension") for letter, kind in kinds.items()}
        return labels_of(_numbers(call, f"{name}_spatial_dimensions"), **axes)

    return Layout(
        tensor("input", b="batch", f="feature"),
        tensor("kernel", i="input_feature", o="output_feature"),
        tensor("output", b="batch", f="feature"),
    )


def convolution(call: Call, image: Port = 0, weight: Port = 1, result: Port = None) -> Meaning:
    """Return the convolution between those tensors. A gradient's own result is one of them."""
    reversal = call.peek("window_reversal") or _stated(call, "rhs_reversal")
    is_batched = call.integer("batch_group_count", 1) != 1
    return Convolution(
        _layout(call),
        _window(call),
        None if is_batched else call.integer("feature_group_count", 1),
        image=image,
        weight=weight,
        result=result,
        is_reversed=isinstance(reversal, list) and any(reversal),
        may_spread=True,
        is_partial=is_batched,
    )


def _compare(call: Call) -> Meaning:
    direction = str(_stated(call, "direction comparison_direction") or "")[-2:].lower()
    return Elementwise(_COMPARISONS[direction]) if direction in _COMPARISONS else Other()


def _slice(call: Call) -> Meaning:
    if isinstance(text := call.peek("slice"), str):
        bounds = [[int(bound or 1) for bound in match] for match in _RANGE.findall(text)]
        starts, ends, steps = (tuple(bound[at] for bound in bounds) for at in range(3))
        return Slice(starts, ends, steps=unless_all(steps, 1))
    strides = unless_all(_numbers(call, "strides"), 1)
    return Slice(_numbers(call, "start_indices"), _numbers(call, "limit_indices"), steps=strides)


def _pad(call: Call) -> Meaning:
    low, high, interior = (
        _numbers(call, name)
        for name in ("edge_padding_low", "edge_padding_high", "interior_padding")
    )
    if isinstance(listed := call.peek("padding"), list):
        rows = [(*(integers(row) or ()), 0, 0, 0) for row in listed]
        low, high, interior = (tuple(row[at] for row in rows) for at in range(3))
    return Pad(interleaved(low, high), value=Input(1), interior=unless_all(interior, 0))


def _gather(call: Call) -> Meaning:
    addressing = Addressing(
        _numbers(call, "offset_dims"),
        _numbers(call, "collapsed_slice_dims"),
        _numbers(call, "start_index_map"),
        _axis(call, "index_vector_dim") or 0,
        _numbers(call, "operand_batching_dims"),
        _numbers(call, "start_indices_batching_dims"),
    )
    return Gather(addressing, sizes=call.input_integers(2, _numbers(call, "slice_sizes")))


def _scatter(dialect: Dialect, call: Call) -> Meaning:
    if len(call.operation.inputs) != 3:
        return Other()
    addressing = Addressing(
        _numbers(call, "update_window_dims"),
        _numbers(call, "inserted_window_dims"),
        _numbers(call, "scatter_dims_to_operand_dims"),
        _axis(call, "index_vector_dim") or 0,
        _numbers(call, "input_batching_dims"),
        _numbers(call, "scatter_indices_batching_dims"),
    )
    return Scatter(addressing, reduction=reducer(dialect, call))


def reducer(dialect: Dialect, call: Call) -> str | None:
    """Return the function of `Reduction` that the operation's subgraph is, or None."""
    body = dialect.module.graph(next(iter(call.operation.subgraphs.values()), None))
    if not body or len(body.outputs) != 1 or len(body.inputs) != 2:
        return None
    if body.outputs[0] == body.inputs[1]:
        return "replace"
    step = None if body.outputs[0] is None else body.producer(body.outputs[0])
    rule = dialect.rule(step) if step and set(step.inputs) == set(body.inputs) else None
    return _REDUCERS.get(rule.function) if isinstance(rule, Elementwise) else None


def _reduce(dialect: Dialect, call: Call) -> Meaning:
    return Reduction(reducer(dialect, call), _numbers(call, "dimensions"), initial=Input(1))


def _reduce_window(dialect: Dialect, call: Call) -> Meaning:
    slid = _window(call, _numbers(call, "window_dimensions size"))
    return Pooling(reducer(dialect, call), slid, "*", initial=Input(1))


def _offsets(call: Call, first: int) -> tuple[int, ...]:
    return tuple(range(first, len(call.operation.inputs)))


def _batch_norm(call: Call, statistics: tuple[int, int] | None = None) -> Meaning:
    axis, epsilon = call.integer("feature_index"), call.number("epsilon")
    return Normalization("batch", axis, epsilon, 1, 2, statistics)


_FUNCTIONS = """abs acos acosh add and asin asinh atan atan2 atanh cbrt ceil complex cosh cosine=cos
    divide=div erf erfc exponential=exp exponential_minus_one=expm1 floor imag is_finite is_inf log
    log_plus_one=log1p logistic=sigmoid maximum=max minimum=min multiply=mul negate=neg not or
    power=pow real remainder=fmod round_nearest_afz=round_away round_nearest_even=round rsqrt
    select=where shift_left shift_right_arithmetic=shift_right sign sine=sin sinh sqrt square
    subtract=sub tan tanh xor"""

_GROUPS: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    "clamp": Elementwise("clip", (Input(1), Input(0), Input(2))),
    "compare": _compare,
    "dot_general scaled_dot": _dot,
    "dot": lambda call: Contraction(contracted=matrix_axes(call, False, False)),
    "ragged_dot": _ragged_dot,
    "einsum": lambda call: Einsum(call.attr("einsum_config", ""), (0, 1)),
    "convolution": convolution,
    "batch_norm_inference": partial(_batch_norm, statistics=(3, 4)),
    "batch_norm_training": _batch_norm,
    "convert stochastic_convert": Cast(),
    "uniform_quantize": Quantize(),
    "uniform_dequantize": Dequantize(),
    "constant": Constant(),
    "iota dynamic_iota": lambda call: Range(axis=_axis(call, "iota_dimension")),
    "get_dimension_size": lambda call: ShapeOf("size", _axis(call, "dimension dimensions")),
    "reshape": Reshape(),
    "dynamic_reshape": lambda call: Reshape(call.input_integers(1)),
    "bitcast_convert": Shuffle("bitcast", is_view=True),
    "get_tuple_element": Shuffle(is_view=True),
    "copy": Shuffle("copy"),
    "transpose": lambda call: Transpose(_numbers(call, "permutation dimensions")),
    "reverse": lambda call: Shuffle("reverse", (_numbers(call, "dimensions"),)),
    "broadcast": Broadcast(),
    "broadcast_in_dim dynamic_broadcast_in_dim": lambda call: Broadcast(
        call.input_integers(1), _numbers(call, "broadcast_dimensions dimensions")
    ),
    "slice": _slice,
    "concatenate": lambda call: Concatenate(_axis(call, "dimension dimensions")),
    "pad": _pad,
    "gather dynamic_gather": _gather,
    "dynamic_slice": lambda call: Gather(
        "offsets",
        indices=_offsets(call, 1),
        sizes=_numbers(call, "slice_sizes dynamic_slice_sizes"),
    ),
    "dynamic_update_slice": lambda call: Scatter(
        "offsets", indices=_offsets(call, 2), updates=Input(1)
    ),
    "top_k topk": lambda call: Other("top_k", (call.integer("k"), -1, call.flag("largest", True))),
    "optimization_barrier": Other("barrier"),
    "case if conditional": Branch(),
    "while": while_loop,
}


def hlo_meanings(dialect: Dialect) -> dict[str, Rule]:
    """Return the table for a dialect, which is asked what the subgraphs of reductions do."""
    reductions = {"reduce": _reduce, "reduce_window": _reduce_window, "scatter": _scatter}
    return rows(_GROUPS) | {name: partial(rule, dialect) for name, rule in reductions.items()}
