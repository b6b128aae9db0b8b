"""Lowers the records that move elements in a fixed way."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

import numpy as np

from irdump.operators import meanings
from irdump.transforms.normal.evaluation import check_size
from irdump.transforms.normal.nodes import Array, NoNormalForm, View
from irdump.transforms.normal.steps import UNSTATED, Step, Terms


def _completed(shape: Sequence[int], count: int) -> list[int]:
    """Return the shape with its -1 worked out."""
    known = prod(size for size in shape if size != -1)
    return [count // max(known, 1) if size == -1 else size for size in shape]


def _with_new_axes(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    rank, sizes = len(shape) + len(axes), iter(shape)
    new = {range(rank)[axis] for axis in axes}
    if len(new) < len(axes):
        raise NoNormalForm("its axes do not fit")
    return [1 if axis in new else next(sizes) for axis in range(rank)]


def reshape(step: Step, meaning: meanings.Reshape) -> View:
    x = step.tensor(meaning.data)
    old = list(x.shape)
    if meaning.shape is not None:
        shape = step.integers(meaning.shape)
        if meaning.span:
            first, last = step.axes(meaning.span, x.rank)
            shape = old[:first] + shape + old[last + 1 :]
        if meaning.copies_zeros:
            shape = [size or old[axis] for axis, size in enumerate(shape)]
    elif meaning.matrix_axis is not None:
        shape = [prod(old[: meaning.matrix_axis]), prod(old[meaning.matrix_axis :])]
    elif meaning.inserted != ():
        shape = _with_new_axes(old, step.integers(meaning.inserted))
    elif meaning.removed != ():
        axes = range(x.rank) if meaning.removed == "all" else step.axes(meaning.removed, x.rank)
        shape = [size for axis, size in enumerate(old) if size != 1 or axis not in axes]
    else:
        shape = step.result_shape()
    return step.terms.reshape(x, _completed(shape, x.size))


def transpose(step: Step, meaning: meanings.Transpose) -> View:
    x = step.tensor(meaning.data)
    order = list(range(x.rank))
    if meaning.swapped:
        one, other = meaning.swapped
        order[one], order[other] = order[other], order[one]
    elif isinstance(meaning.permutation, str):
        order.reverse()
    else:
        order = step.integers(meaning.permutation)
    return step.terms.transpose(x, order)


def sliced(step: Step, meaning: meanings.Slice) -> View:
    x, starts = step.tensor(meaning.data), step.integers(meaning.starts)
    axes = step.axes(meaning.axes, x.rank) or range(len(starts))
    strides = step.integers(meaning.steps) or [1] * len(starts)
    ends = step.integers(meaning.ends if meaning.sizes is None else meaning.sizes)
    dropped, open_starts, open_ends = (
        [range(x.rank)[axis] for axis in step.integers(listed) if axis < x.rank]
        for listed in (meaning.dropped, meaning.open_starts, meaning.open_ends)
    )
    cuts = {}
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        places = range(x.shape[axis])
        if axis in dropped:
            start = places[0 if axis in open_starts else start]
            cuts[axis] = places[start : start + 1]
        elif meaning.sizes is not None:
            cuts[axis] = places[start:] if end == -1 else range(places[start], places[start] + end)
        else:
            first = None if axis in open_starts else start
            cuts[axis] = places[first : None if axis in open_ends else end : stride]
    part = step.terms.slice(x, cuts)
    shape = [size for axis, size in enumerate(part.shape) if axis not in dropped]
    return step.terms.reshape(part, _with_new_axes(shape, step.integers(meaning.inserted)))


def split(step: Step, meaning: meanings.Split) -> list[View]:
    x, count = step.tensor(meaning.data), len(step.call.operation.outputs)
    axis = step.axis(meaning.axis, x.rank)
    sizes, length = step.integers(meaning.sizes), x.shape[axis]
    if not sizes:
        sizes = [
            -(-length // count) if meaning.each is None else step.integer(meaning.each)
        ] * count
    sizes = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    cuts = [
        range(length)[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]
    parts = [step.terms.slice(x, {axis: cut}) for cut in cuts]
    shape = x.squeezed(axis).shape
    return [step.terms.reshape(part, shape) for part in parts] if meaning.drops_axis else parts


def broadcast(step: Step, meaning: meanings.Broadcast) -> View:
    x = step.tensor(meaning.data)
    shape = step.result_shape() if meaning.shape is None else step.integers(meaning.shape)
    if meaning.axes is not None:
        own = dict(zip(meaning.axes, x.axes, strict=True))
        x = x._replace(axes=tuple(own.get(axis, ()) for axis in range(len(shape))))
    if meaning.shape is not None:
        shape = list(np.broadcast_shapes(x.shape, [1 if size == -1 else size for size in shape]))
    return step.terms.broadcast(x, shape)


def shuffle(step: Step, meaning: meanings.Shuffle) -> View:
    terms, x, function = step.terms, step.tensor(meaning.data), meaning.function or ""
    arguments = [step.integers((at,) if isinstance(at, int) else at) for at in meaning.arguments]
    if function == "copy":
        return x
    if function == "tile":
        rank = max(x.rank, len(arguments[0]))
        repeats, axes = ([1] * rank + arguments[0])[-rank:], (((),) * rank + x.axes)[-rank:]
        tiled = x._replace(
            axes=tuple(((count, 0), *axis) for count, axis in zip(repeats, axes, strict=True))
        )
        return terms.joined(tiled, *[[axis] for axis in range(rank)])
    if function == "reverse":
        return terms.slice(x, {at % x.rank: range(x.shape[at])[::-1] for at in arguments[0]})
    if function == "roll":
        for shift, axis in zip(*arguments, strict=True):
            places, axis = range(x.shape[axis]), axis % x.rank
            cut = -shift % len(places)
            parts = [terms.slice(x, {axis: part}) for part in (places[cut:], places[:cut])]
            x = terms.concatenate(parts, axis)
        return x
    if function == "interleave":
        [groups], [axis] = arguments[0], step.axes(tuple(arguments[1]), x.rank)
        sizes = prod(x.shape[:axis]), groups, x.shape[axis] // groups, prod(x.shape[axis + 1 :])
        return terms.reshape(terms.transpose(terms.reshape(x, sizes), (0, 2, 1, 3)), x.shape)
    if not function.startswith(("depth_to_space", "space_to_depth")):
        raise NoNormalForm("irdump does not know how it moves elements")
    [block], [features] = arguments
    return _blocks(terms, x, function, block, features % x.rank)


def _blocks(terms: Terms, x: View, function: str, block: int, features: int) -> View:
    """Move blocks of 2 spatial axes into the features, or out of them."""
    rank, is_last = x.rank, features == x.rank - 1
    if is_last:
        x = terms.transpose(x, [*range(rank - 3), rank - 1, rank - 3, rank - 2])
    *lead, depth, height, width = x.shape
    deep = "cijhw" if function.endswith("_inner") else "ijchw"
    if function.startswith("depth"):
        old, new, sizes = deep, "chiwj", {"c": depth // block**2, "h": height, "w": width}
        shape = [sizes["c"], height * block, width * block]
    else:
        old, new, sizes = "chiwj", deep, {"c": depth, "h": height // block, "w": width // block}
        shape = [depth * block**2, sizes["h"], sizes["w"]]
    x = terms.reshape(x, [prod(lead), *[sizes.get(letter, block) for letter in old]])
    x = terms.reshape(
        terms.transpose(x, [0, *[old.index(letter) + 1 for letter in new]]), lead + shape
    )
    return terms.transpose(x, [*range(rank - 3), rank - 2, rank - 1, rank - 3]) if is_last else x


def concatenate(step: Step, meaning: meanings.Concatenate) -> View:
    parts = step.every_tensor() if meaning.parts is None else list(map(step.tensor, meaning.parts))
    axis = step.axis(meaning.axis, max(part.rank for part in parts) + meaning.stacks)
    if meaning.stacks:
        parts = [part.unsqueezed(axis) for part in parts]
    return step.terms.concatenate(parts, axis)


def pad(step: Step, meaning: meanings.Pad) -> View:
    terms, x, amounts = step.terms, step.tensor(0), step.integers(meaning.amounts)
    half = len(amounts) // 2
    before, after = (
        (amounts[::2], amounts[1::2]) if meaning.is_paired else (amounts[:half], amounts[half:])
    )
    axes = step.axes(meaning.axes, x.rank) or range(x.rank)
    ends = dict(zip(axes, zip(before, after, strict=True), strict=True))
    step.facts["mode"] = meaning.mode
    if meaning.mode == "constant":
        spacing = {axis: gap + 1 for axis, gap in enumerate(step.integers(meaning.interior))}
        if max(spacing.values(), default=1) == 1:
            cuts = {
                at: range(-min(low, 0), x.shape[at] + min(high, 0))
                for at, (low, high) in ends.items()
            }
            x = terms.slice(x, cuts)
            ends = {at: (max(low, 0), max(high, 0)) for at, (low, high) in ends.items()}
        return terms.pad(x, step.value(meaning.value), ends, spacing)
    if meaning.mode not in ("reflect", "symmetric", "edge", "wrap"):
        raise NoNormalForm(UNSTATED)
    for axis in sorted(at for at in ends if any(ends[at])):
        check_size(x.shape[axis] + sum(map(abs, ends[axis])))
        x = taken(terms, x, axis, np.pad(np.arange(x.shape[axis]), ends[axis], meaning.mode))  # type: ignore[call-overload]
    return x


def taken(terms: Terms, x: View, axis: int, positions: Array) -> View:
    rows = terms.gather(x, [axis], [terms.literal(positions, "i64")])
    return terms.transpose(rows, [*range(1, axis + 1), 0, *range(axis + 1, x.rank)])
