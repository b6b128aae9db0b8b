"""The meanings of MIL's operators, whose arguments go by name."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import Literal

from irdump.model.dtypes import dtype_name
from irdump.operators.arguments import Arguments, takes
from irdump.operators.calls import Input, Integers, integers
from irdump.operators.dialect import Rule, functions, rows
from irdump.operators.loops import while_loop
from irdump.operators.meanings import (
    Attention,
    Branch,
    Cast,
    Cells,
    Concatenate,
    Constant,
    Contraction,
    Convolution,
    Dequantize,
    Einsum,
    Elementwise,
    Gather,
    Layout,
    Meaning,
    Normalization,
    Other,
    Pad,
    Pooling,
    Quantize,
    Range,
    Recurrence,
    Reduction,
    Reshape,
    Resize,
    Scatter,
    ShapeOf,
    Shuffle,
    Slice,
    Softmax,
    Split,
    Transpose,
    Window,
    masked_slice,
    matrix_axes,
    of_first,
    pairs,
    window,
)

Reader = Callable[[Arguments], Meaning]

_PADDINGS: dict[str | None, str | tuple[()]] = {"valid": (), "same": "same_upper"}
_SAMPLINGS = {"STRICT_ALIGN_CORNERS": "align_corners", "UNALIGN_CORNERS": "half_pixel"}
_SAMPLINGS |= {"DEFAULT": "asymmetric"}
_REDUCTIONS = {"update": "replace", "add": "sum", "mul": "prod", "max": "max", "min": "min"}
# `rsqrt` and `log` add this much or less by default, which is lost beside any usual number.
_NO_EPSILON = 1.0001e-12


def _list(given: Arguments, name: str, default: Integers = None) -> Integers:
    """Return a list of integers, which may be one whole input."""
    position = given.tensor(name)
    return (
        given.integers(name, default) if position is None else given.call.input_integers(position)
    )


def _with(function: str, **defaults: float | None) -> Reader:
    return lambda given: of_first(function, *map(given.scalar, defaults, defaults.values()))


def _after_epsilon(function: str, default: float, given: Arguments) -> Meaning:
    epsilon = given.number("epsilon", default)
    is_lost = epsilon is not None and epsilon <= _NO_EPSILON
    return of_first(function) if is_lost else of_first("add", epsilon).then(function)


def _gelu(given: Arguments) -> Meaning:
    mode = given.word("mode", "EXACT")
    function = of_first("gelu" if mode == "EXACT" else "gelu_tanh")
    return of_first("silu", 1.702) if mode == "SIGMOID_APPROXIMATION" else function


def _reduction(function: str, given: Arguments) -> Meaning:
    axes = _list(given, "axis", (-1,)) if "arg" in function else _list(given, "axes", ())
    return Reduction(function, axes or "all", given.flag("keep_dims"))


def _layer_norm(given: Arguments) -> Meaning:
    rank = len(given.call.stated_shape(0))
    axes = given.spatial("axes", 1) or range(rank)
    from_end = sorted(axis if axis < 0 else axis - rank for axis in axes)
    if not from_end or from_end != list(range(-len(from_end), 0)):
        return Other("like_first")
    return _normalization("layer", from_end[0], given)


def _normalization(
    kind: Literal["batch", "instance", "layer"], axis: int, given: Arguments
) -> Meaning:
    mean, variance = given.tensor("mean"), given.tensor("variance")
    return Normalization(
        kind,
        axis,
        given.scalar("epsilon", 1e-5),
        given.tensor("gamma"),
        given.tensor("beta"),
        (mean, variance) if mean and variance else None,
    )


def _window(given: Arguments, size: tuple[int, ...] | None = ()) -> Window:
    kind = given.word("pad_type", "valid")
    return window(
        given.spatial("strides", 1),
        given.spatial("dilations", 1),
        pairs(given.spatial("pad", 1)) if kind == "custom" else _PADDINGS.get(kind, kind),
        size=size,
        rounds_up=given.flag("ceil_mode"),
    )


def _pooling(function: str, given: Arguments) -> Meaning:
    counts_padding = function == "mean" and not given.flag("exclude_padding_from_average")
    slid = _window(given, given.spatial("kernel_sizes", 1))
    return Pooling(function, slid, counts_padding=counts_padding)


def _convolution(is_transposed: bool, given: Arguments) -> Meaning:
    """What a transposed one adds at its end shows only in the shape of its result."""
    return Convolution(
        Layout(weight="io*" if is_transposed else "oi*"),
        _window(given),
        given.axis("groups", 1),
        is_transposed,
        None if is_transposed else (),
        bias=given.tensor("bias"),
    )


def _matmul(given: Arguments) -> Meaning:
    call = given.call
    axes = matrix_axes(call, call.flag("transpose_x"), call.flag("transpose_y"))
    return Contraction(contracted=axes)


def _recurrence(cell: str, first_weight: int, given: Arguments) -> Meaning:
    call = given.call
    positions = range(first_weight, len(call.operation.inputs))
    weights = tuple(at for at in positions if len(call.stated_shape(at)) != 1 and call.input(at))

    def both_ways(name: str) -> tuple[int, ...]:
        return tuple(filter(None, map(given.tensor, (name, f"{name}_back"))))

    activations = {"recurrent_activation": "sigmoid", "cell_activation": "tanh"}
    is_usual = (
        cell != "gru"
        and all(given.word(name, usual) == usual for name, usual in activations.items())
        and given.word("activation", "tanh") in ("tanh", "relu" if cell == "rnn" else "tanh")
        and given.flag("output_sequence")
        and not given.values.keys() & {"clip", "peephole", "peephole_back"}
    )
    cells = Cells(
        "ifoc" if cell == "lstm" else "h",
        both_ways("weight_ih"),
        both_ways("weight_hh"),
        both_ways("bias"),
        tuple(range(1, first_weight)),
        state_axes="b dh",
        function=given.word("activation") or "tanh",
    )
    direction = given.word("direction", "forward")
    return Recurrence(cell, weights, direction, 0, cells if is_usual else None)


def _quantization(kind: type[Quantize | Dequantize], given: Arguments) -> Meaning:
    zero_point = given.scalar("zero_point", given.scalar("offset", 0))
    listed = given.values.get("zero_point")
    # A short list of zero points is an option, which no record can point to.
    is_uniform = isinstance(listed, list) and len(set(map(str, listed))) == 1
    if isinstance(listed, list) and is_uniform and isinstance(listed[0], int):
        zero_point = listed[0]
    return kind(given.scalar("scale"), zero_point, given.axis("axis"))


def _flagged(given: Arguments, name: str) -> tuple[int, ...]:
    flags = given.values.get(name)
    return tuple(at for at, flag in enumerate(flags if isinstance(flags, list) else ()) if flag)


def _slice(given: Arguments) -> Meaning:
    bounds = _list(given, "begin"), _list(given, "end"), _list(given, "stride", ())
    masks = [_flagged(given, f"{name}_mask") for name in ("begin", "end", "squeeze")]
    return masked_slice(bounds, [*masks, (), ()], 0)


def _crop(given: Arguments) -> Meaning:
    height, width = given.spatial("crop_height", 1), given.spatial("crop_width", 1)
    amounts = tuple(-amount for amount in height + width) if height and width else None
    return Pad(amounts, axes=(-2, -1))


def _pad(given: Arguments) -> Meaning:
    """The amounts are for the last axes."""
    amounts, mode = _list(given, "pad"), given.word("mode", "constant")
    axes = tuple(range(-(len(amounts) // 2), 0)) if isinstance(amounts, tuple) else None
    value = given.scalar("constant_val", 0)
    return Pad(amounts, "edge" if mode == "replicate" else mode, value, axes)


def _gather(indexing: Literal["slices", "elements", "tuples"], given: Arguments) -> Meaning:
    return Gather(indexing, given.axis("axis", 0), batch_axes=given.axis("batch_dims", 0))


def _scatter(indexing: Literal["slices", "elements", "tuples"], given: Arguments) -> Meaning:
    reduction = _REDUCTIONS.get(given.word("mode") or "add")
    return Scatter(indexing, given.axis("axis", 0), reduction=reduction)


def _upsample(mode: str, given: Arguments) -> Meaning:
    height, width = (given.number(f"scale_factor_{side}", 1) for side in ("height", "width"))
    is_aligned = given.flag("align_corners", True)
    is_centred = given.flag("half_pixel_centers", not is_aligned)
    coordinates = "align_corners" if is_aligned else "half_pixel" if is_centred else "asymmetric"
    scales = (height, width) if height and width else None
    # Converters nudge a scale upwards, so that the size which it stands for survives rounding.
    stated = given.call.stated_shape(None)[-2:]
    sizes = integers(stated) or None
    if mode == "nearest":
        return Resize(mode, sizes, None if sizes else scales, (-2, -1), "asymmetric", "floor")
    return Resize(mode, sizes, None if sizes else scales, (-2, -1), coordinates)


def _resize(mode: str, given: Arguments) -> Meaning:
    height, width = (given.integer(f"target_size_{side}", 1) for side in ("height", "width"))
    coordinates = _SAMPLINGS.get(given.word("sampling_mode") or "DEFAULT")
    sizes = (height, width) if height and width else None
    return Resize(mode, sizes, None, (-2, -1), coordinates, "floor" if mode == "nearest" else None)


def _blocks(function: str, name: str) -> Reader:
    return lambda given: Shuffle(function, (given.integer(name), 1))


def _top_k(given: Arguments) -> Meaning:
    arguments = given.integer("k", 1), given.axis("axis", -1), not given.flag("ascending")
    return Other("top_k", arguments).exact_if(given.flag("sort", True))


def _band(given: Arguments) -> Meaning:
    lower, upper = given.axis("lower", -1), given.axis("upper", -1)
    if lower is None or upper is None or (lower < 0) == (upper < 0):
        return Other("like_first")
    return Other("triangle", (upper, False) if lower < 0 else (-lower, True))


_FUNCTIONS = """abs acos add asin atan atanh ceil cos cosh equal erf exp floor floor_div greater
    greater_equal less less_equal logical_and=and logical_not=not logical_or=or logical_xor=xor
    maximum=max minimum=min mod mul not_equal pow real_div=div relu round=round_away select=where
    sigmoid sign silu sin sinh softplus softsign sqrt square sub tan tanh"""
_REDUCERS = {name: name for name in "argmax argmin log_sum log_sum_exp max mean min prod".split()}
_REDUCERS |= {"l1_norm": "l1", "l2_norm": "l2", "sum": "sum", "sum_square": "sum_square"}

_PLAIN: dict[str, Rule] = {
    **functions(_FUNCTIONS),
    "relu6": of_first("clip", 0.0, 6.0),
    "prelu": Elementwise("leaky_relu", vector_axis=1),
    "exp2": Elementwise("pow", (2.0, Input(0))),
    "conv_quantized": Convolution(groups=None),
    "constexpr_cast": Cast(),
    "constexpr_lut_to_dense": Dequantize(is_palette=True),
    "reshape_like": Reshape(),
    "identity read_state": Shuffle("copy", is_view=True),
    "shape": ShapeOf(),
    "non_zero": Other("nonzero"),
    "cond": Branch(),
    "while_loop": while_loop,
    # A stage that pipelines end with.
    "nonMaximumSuppression": Other(),
}
_READERS: dict[str, Reader] = {
    "clip": _with("clip", alpha=-inf, beta=inf),
    "threshold": _with("max", alpha=None),
    "thresholded_relu": _with("thresholded_relu", alpha=1.0),
    "elu": _with("elu", alpha=None),
    "leaky_relu": _with("leaky_relu", alpha=0.01),
    "sigmoid_hard": _with("hard_sigmoid", alpha=0.2, beta=0.5),
    "linear_activation": lambda given: of_first("mul", given.scalar("alpha")).then(
        "add", given.scalar("beta", 0)
    ),
    "gelu": _gelu,
    "inverse": partial(_after_epsilon, "reciprocal", 1e-4),
    "log": partial(_after_epsilon, "log", 0),
    "rsqrt": partial(_after_epsilon, "rsqrt", 0),
    **{f"reduce_{name}": partial(_reduction, function) for name, function in _REDUCERS.items()},
    "softmax": lambda given: Softmax(given.axis("axis", -1)),
    "layer_norm": _layer_norm,
    "batch_norm": partial(_normalization, "batch", 1),
    "instance_norm": partial(_normalization, "instance", 1),
    "avg_pool": partial(_pooling, "mean"),
    "max_pool": partial(_pooling, "max"),
    "conv": partial(_convolution, False),
    "conv_transpose": partial(_convolution, True),
    "linear": lambda given: Contraction(contracted=((-1,), (-1,)), bias=given.tensor("bias")),
    "matmul": _matmul,
    "einsum": lambda given: Einsum(given.call.attr("equation", ""), (0, 1)),
    "scaled_dot_product_attention": lambda given: Attention(mask=given.tensor("attn_mask")),
    "gru": partial(_recurrence, "gru", 2),
    "lstm": partial(_recurrence, "lstm", 3),
    "rnn": partial(_recurrence, "rnn", 2),
    "cast": lambda given: Cast((name := given.word("dtype")) and dtype_name(name)),
    "quantize": partial(_quantization, Quantize),
    **dict.fromkeys(
        ("dequantize", "constexpr_affine_dequantize", "constexpr_blockwise_shift_scale"),
        partial(_quantization, Dequantize),
    ),
    "fill": lambda given: Constant(given.scalar("value", 0.0), _list(given, "shape")),
    "fill_like": lambda given: Constant(given.scalar("value", 0.0)),
    "range_1d": lambda given: Range(
        given.scalar("start"), given.scalar("end"), given.scalar("step")
    ),
    "reshape": lambda given: Reshape(_list(given, "shape"), copies_zeros=True),
    "expand_dims": lambda given: Reshape(inserted=_list(given, "axes")),
    "squeeze": lambda given: Reshape(removed=_list(given, "axes") or "all"),
    "flatten2d": lambda given: Reshape(matrix_axis=given.axis("axis", 1)),
    "transpose": lambda given: Transpose(_list(given, "perm")),
    "slice_by_index": _slice,
    "slice_by_size": lambda given: Slice(_list(given, "begin"), sizes=_list(given, "size")),
    "split": lambda given: Split(given.axis("axis"), _list(given, "split_sizes", ())),
    "tile": lambda given: Shuffle("tile", (_list(given, "reps"),)),
    "reverse": lambda given: Shuffle("reverse", (_list(given, "axes"),)),
    "depth_to_space": _blocks("depth_to_space", "block_size"),
    "space_to_depth": _blocks("space_to_depth", "block_size"),
    "pixel_shuffle": _blocks("depth_to_space_inner", "upscale_factor"),
    "pixel_unshuffle": _blocks("space_to_depth_inner", "downscale_factor"),
    "concat": lambda given: Concatenate(given.axis("axis")).exact_if(not given.flag("interleave")),
    "stack": lambda given: Concatenate(given.axis("axis"), stacks=True),
    "pad": _pad,
    "crop": _crop,
    "gather": partial(_gather, "slices"),
    "gather_along_axis": partial(_gather, "elements"),
    "gather_nd": partial(_gather, "tuples"),
    "scatter": partial(_scatter, "slices"),
    "scatter_along_axis": partial(_scatter, "elements"),
    "scatter_nd": partial(_scatter, "tuples"),
    "upsample_bilinear": partial(_upsample, "linear"),
    "upsample_nearest_neighbor": partial(_upsample, "nearest"),
    "resize_bilinear": partial(_resize, "linear"),
    "resize_nearest_neighbor": partial(_resize, "nearest"),
    "cumsum": lambda given: Other(
        "cumsum", (given.axis("axis", 0), given.flag("exclusive"), given.flag("reverse"))
    ),
    "topk": _top_k,
    "band_part": _band,
}


def mil_meanings(declared: Mapping[str, tuple[str, ...]]) -> dict[str, Rule]:
    """Return the table, given the names of each operator's arguments."""
    read = {name: takes(" ".join(declared[name]), reader) for name, reader in _READERS.items()}
    return rows(_PLAIN) | read
