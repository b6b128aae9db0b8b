"""The meanings of PyTorch's views, copies, casts and indexing."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from irdump.operators.arguments import Arguments, takes
from irdump.operators.calls import Call, Input, floats, integers
from irdump.operators.dialect import Rule, rows
from irdump.operators.meanings import (
    OPEN_END,
    Broadcast,
    Cast,
    Concatenate,
    Gather,
    Meaning,
    Other,
    Pad,
    Reshape,
    Resize,
    Scatter,
    Shuffle,
    Slice,
    Split,
    Transpose,
)

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_DIM_ORDER = "self non_blocking dim_order"


def _stays_packed(call: Call) -> bool:
    """Return whether a reshape is a view. A copy is packed, and a view of what is not never is."""
    source, result = call.input(0), call.output()
    return bool(source and result) and (
        getattr(source, "strides", None) is None or getattr(result, "strides", None) is not None
    )


def _changes_nothing(call: Call) -> bool:
    """Return whether `to` or `contiguous` gives its input back."""
    source, result = call.input(0), call.output()
    if not source or not result or call.peek("copy") or source.backend:
        return False
    is_alike = source.strides == result.strides and source.dtype == result.dtype
    return is_alike and call.peek("device", "cpu") == "cpu"


def _contiguous(call: Call) -> Meaning:
    is_view = _changes_nothing if "memory_format" in call.operation.attrs else _stays_packed
    return Shuffle("copy", is_view=is_view(call))


def _view(given: Arguments) -> Meaning:
    is_bitcast = "dtype" in given.call.operation.type
    return Shuffle("bitcast", is_view=True) if is_bitcast else Reshape(given.integers("size"))


def _flatten(given: Arguments) -> Meaning:
    first, last = given.axis("start_dim", 0), given.axis("end_dim", -1)
    is_view = _stays_packed(given.call)
    if first is None or last is None:
        return Reshape(is_view=is_view)
    return Reshape((-1,), (first, last), is_view=is_view)


def _unflatten(given: Arguments) -> Meaning:
    axis = given.axis()
    return Reshape() if axis is None else Reshape(given.integers("sizes"), (axis, axis))


def _swap(first: str, second: str) -> Rule:
    def read(given: Arguments) -> Meaning:
        one, other = given.axis(first), given.axis(second)
        return Transpose(swapped=None if one is None or other is None else (one, other))

    return takes(f"self {first} {second}", read)


def _moved(given: Arguments) -> Meaning:
    rank = len(given.call.stated_shape(0))
    sources, places = given.spatial("source", 1), given.spatial("destination", 1)
    if not (rank and sources and places) or len(sources) != len(places):
        return Transpose()
    order = [axis for axis in range(rank) if axis not in [source % rank for source in sources]]
    for place, source in sorted(zip([place % rank for place in places], sources, strict=True)):
        order.insert(place, source % rank)
    return Transpose(tuple(order))


def _repeated(given: Arguments) -> Meaning:
    count, axis = given.axis("repeats"), given.axis()
    return Other() if count is None or axis is None else Other("repeat_each", (count, axis))


def _sliced(given: Arguments, **bounds: int | Input | None) -> Slice:
    """Return a slice along the axis `dim`, with those fields of the record."""
    listed = {"axes": given.axis("dim", 0), **bounds}
    starts, ends, axes, steps, sizes = (
        None if (bound := listed.get(name, 1 if name == "steps" else None)) is None else (bound,)
        for name in ("starts", "ends", "axes", "steps", "sizes")
    )
    return Slice(starts, ends, axes, () if steps == (1,) else steps, sizes)


def _slice(given: Arguments) -> Meaning:
    start, end = given.integer("start", 0), given.integer("end", OPEN_END)
    return _sliced(given, starts=start, ends=end, steps=given.integer("step", 1))


def _select(given: Arguments) -> Meaning:
    axis, index = given.axis(), given.integer("index")
    sliced = _sliced(given, starts=index, sizes=1)
    return replace(sliced, dropped=None if axis is None else (axis,))


def _narrow(given: Arguments) -> Meaning:
    return _sliced(given, starts=given.integer("start"), sizes=given.integer("length"))


def _split(given: Arguments) -> Meaning:
    if isinstance(given.values.get("split_size"), list):
        return Split(given.axis("dim", 0), given.integers("split_size"))
    return Split(given.axis("dim", 0), each=given.integer("split_size"))


def _tensor_split(given: Arguments) -> Meaning:
    """It cuts at some indices, or into sections of which the first may be one longer."""
    axis, shape = given.axis("dim", 0), given.call.stated_shape(0)
    length = shape[axis] if axis is not None and -len(shape) <= axis < len(shape) else None
    cuts = given.values.get("indices", given.call.peek("sections"))
    if isinstance(length, int) and type(cuts) is int and cuts == len(given.call.operation.outputs):
        return Split(axis, tuple(length // cuts + (at < length % cuts) for at in range(cuts)))
    ends = integers(cuts) if isinstance(cuts, list) else None
    sizes = [end - start for start, end in pairwise((0, *(ends or ())))]
    is_plain = sizes and min(sizes) >= 0 and not (isinstance(length, int) and sum(sizes) > length)
    return Split(axis, (*sizes, -1)) if is_plain else Shuffle()


def _pad(name: str, mode: str | None = None) -> Rule:
    """The amounts are for the last axis first."""

    def read(given: Arguments) -> Meaning:
        amounts = given.integers(name)
        count = len(amounts) // 2 if isinstance(amounts, tuple) else 0
        kind = mode or _PAD_MODES.get(given.word("mode") or "constant")
        return Pad(amounts, kind, given.scalar("value", 0), tuple(range(-1, -1 - count, -1)))

    return takes(f"self {name} value" if mode else f"self {name} mode value", read)


def _resize(mode: str, rank: int, is_exact: bool = False, antialiases: bool = False) -> Rule:
    def read(given: Arguments) -> Meaning:
        sizes, is_nearest = given.integers("output_size"), mode == "nearest"
        coordinates = "asymmetric" if is_nearest and not is_exact else "half_pixel"
        # The overloads other than `vec` have an argument for each scale, beside the sizes.
        each = Arguments(given.call, [*leading, *names]).values
        listed = [each.get(name) for name in names]
        scales = floats(given.values.get("scale_factors")) or floats(listed)
        is_plain = (
            not _may_skip_scale(given.call, scales, is_nearest) if scales else not any(listed)
        )
        return Resize(
            mode,
            sizes,
            scales,
            tuple(range(2, 2 + rank)),
            "align_corners" if given.flag("align_corners") else coordinates,
            ("round_prefer_ceil" if is_exact else "floor") if is_nearest else None,
            antialiases,
        ).exact_if(is_plain)

    leading = ["input", "output_size", *["align_corners"] * (mode != "nearest")]
    names = ["scales_d", "scales_h", "scales_w"][-rank:] if rank > 1 else ["scales"]
    return takes(f"{' '.join(leading)} scale_factors", read)


def _may_skip_scale(call: Call, scales: tuple[float, ...], is_nearest: bool) -> bool:
    """Some kernels pass over a scale like 1.05 where the size stays, or 2.05 if it doubles."""
    axes = zip(call.stated_shape(0)[2:], call.stated_shape(None)[2:], scales, strict=False)
    return any(
        isinstance(old, int) and new == old * whole and scale != whole
        for old, new, scale in axes
        for whole in ((1, 2) if is_nearest else (1,))
    )


def _shuffle(function: str, *names: str) -> Rule:
    return takes(
        f"self {' '.join(names)}", lambda given: Shuffle(function, (*map(given.integers, names),))
    )


def _pixels(function: str, name: str) -> Rule:
    return takes(f"self {name}", lambda given: Shuffle(function, (given.integer(name), -3)))


def _scatter(reduction: str | None, given: Arguments) -> Meaning:
    reduction = {"add": "sum", "multiply": "prod"}.get(given.word("reduce") or "", reduction)
    updates = given.scalar("src", given.number("value"))
    return Scatter("elements", given.axis(), updates=updates, reduction=reduction)


def _index_put(given: Arguments) -> Meaning:
    reduction = "sum" if given.flag("accumulate") else "replace"
    return Scatter("broadcast", 0, given.tensors("indices"), given.scalar("values"), reduction)


def _indexed(call: Call) -> Meaning:
    """Return Python's `x[1:, None]`, which is a view unless a tensor or a list is an index."""
    indices = (call.input(at) for at in range(1, len(call.operation.inputs)))
    index = call.peek("b")
    has_list = isinstance(index, list) and any(isinstance(part, list) for part in index)
    return (
        Other()
        if has_list or any(at and at.shape != () for at in indices)
        else Shuffle(is_view=True)
    )


def _as_view(rule: Rule, is_view: bool) -> Rule:
    if not callable(rule):
        return replace(rule, is_view=is_view)
    return lambda call: (meaning := rule(call)) and replace(meaning, is_view=is_view)


_VIEWS: dict[str, Rule] = {
    "view _unsafe_view _reshape_alias": takes("self size stride", _view),
    "view_as": Reshape(),
    "unflatten": takes("self dim sizes", _unflatten),
    "squeeze": takes("self dim", lambda given: Reshape(removed=given.integers("dim") or "all")),
    "unsqueeze": takes("self dim", lambda given: Reshape(inserted=given.integers("dim"))),
    "alias detach": Shuffle("copy"),
    "permute": takes("self dims", lambda given: Transpose(given.integers("dims"))),
    "t numpy_T": Transpose("reversed"),
    "mT": Transpose(swapped=(-2, -1)),
    "transpose swapdims": _swap("dim0", "dim1"),
    "swapaxes": _swap("axis0", "axis1"),
    "moveaxis movedim": takes("self source destination", _moved),
    "slice": takes("self dim start end step", _slice),
    "select": takes("self dim index", _select),
    "narrow": takes("self dim start length", _narrow),
    "split unsafe_split": takes("self split_size dim", _split),
    "split_with_sizes": takes(
        "self split_sizes dim",
        lambda given: Split(given.axis("dim", 0), given.integers("split_sizes")),
    ),
    "chunk unsafe_chunk": takes("self chunks dim", lambda given: Split(given.axis("dim", 0))),
    "unbind": takes("self dim", lambda given: Split(given.axis("dim", 0), drops_axis=True)),
    "expand broadcast_to": takes("self size", lambda given: Broadcast(given.integers("size"))),
    "expand_as": Broadcast(),
    "tensor_split": takes("self indices dim", _tensor_split),
    "as_strided diagonal dsplit hsplit imag real unfold view_as_complex view_as_real"
    " vsplit": Shuffle(),
}
_OTHERS: dict[str, Rule] = {
    "reshape": takes(
        "self shape",
        lambda given: Reshape(given.integers("shape"), is_view=_stays_packed(given.call)),
    ),
    "reshape_as": lambda call: Reshape(is_view=_stays_packed(call)),
    "flatten ravel": takes("self start_dim end_dim", _flatten),
    "contiguous": _contiguous,
    "clone lift_fresh_copy": Shuffle("copy"),
    "to type_as": lambda call: Cast(is_view=_changes_nothing(call)),
    "_to_copy": Cast(),
    "repeat": _shuffle("tile", "repeats"),
    "tile": _shuffle("tile", "dims"),
    "flip": _shuffle("reverse", "dims"),
    "roll": _shuffle("roll", "shifts", "dims"),
    "channel_shuffle": takes(
        "self groups", lambda given: Shuffle("interleave", (given.integer("groups"), 1))
    ),
    "pixel_shuffle": _pixels("depth_to_space_inner", "upscale_factor"),
    "pixel_unshuffle": _pixels("space_to_depth_inner", "downscale_factor"),
    "cat concat concatenate": takes(
        "tensors* dim", lambda given: Concatenate(given.axis("dim", 0))
    ),
    "stack": takes("tensors* dim", lambda given: Concatenate(given.axis("dim", 0), stacks=True)),
    "pad": _pad("pad"),
    "constant_pad_nd": _pad("pad", "constant"),
    "reflection_pad1d reflection_pad2d reflection_pad3d": _pad("padding", "reflect"),
    "replication_pad1d replication_pad2d replication_pad3d": _pad("padding", "edge"),
    "embedding": Gather(),
    "index_select": takes("self dim index", lambda given: Gather("slices", given.axis())),
    "gather": takes("self dim index", lambda given: Gather("elements", given.axis())),
    "index _unsafe_index": takes(
        "self indices*", lambda given: Gather("broadcast", indices=given.tensors("indices"))
    ),
    "index_put _unsafe_index_put": takes("self indices* values accumulate", _index_put),
    "index_copy": takes("self dim index source", lambda given: Scatter("slices", given.axis())),
    "scatter": takes("self dim index src reduce value", partial(_scatter, "replace")),
    "scatter_add": takes("self dim index src", partial(_scatter, "sum")),
    "repeat_interleave": takes("self repeats dim", _repeated),
    "copy": Other("overwrite", (0, 0, OPEN_END, 1)),
    "slice_scatter": takes(
        "self src dim start end step",
        lambda given: Other(
            "overwrite",
            (
                given.axis("dim", 0),
                given.integer("start", 0),
                given.integer("end", OPEN_END),
                given.integer("step", 1),
            ),
        ),
    ),
    "select_scatter": takes(
        "self src dim index",
        lambda given: Other("overwrite", (given.axis(), given.integer("index"))),
    ),
    **{f"upsample_nearest{rank}d": _resize("nearest", rank) for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": _resize("nearest", rank, True) for rank in (1, 2, 3)},
    "upsample_linear1d": _resize("linear", 1),
    "upsample_bilinear2d": _resize("linear", 2),
    "upsample_trilinear3d": _resize("linear", 3),
    "upsample_bicubic2d": _resize("cubic", 2),
    "_upsample_bilinear2d_aa": _resize("linear", 2, antialiases=True),
}

MOVEMENTS = {
    **{name: _as_view(rule, True) for name, rule in rows(_VIEWS, "aten.").items()},
    **{f"{name}_copy": _as_view(rule, False) for name, rule in rows(_VIEWS, "aten.").items()},
    **rows(_OTHERS, "aten."),
    # A program's own plan says whether this lies on its input.
    "executorch_prim.et_view": _as_view(takes("self size", _view), False),
    "dim_order_ops._clone_dim_order": takes(_DIM_ORDER, lambda _: Shuffle("copy")),
    "dim_order_ops._to_dim_order_copy": takes(_DIM_ORDER, lambda _: Cast()),
    "_operator.getitem": _indexed,
    "prims.convert_element_type": Cast(),
}
