"""Lowers the records that move elements."""

from collections.abc import Sequence
from itertools import accumulate, product
from math import prod
from typing import NamedTuple

import numpy as np

from irdump.operators import meanings
from irdump.operators.meanings import Addressing
from irdump.transforms.normal.arithmetic import along_axis, mixed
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
    else:
        is_reversed = meaning.permutation == "reversed"
        order = order[::-1] if is_reversed else step.integers(meaning.permutation)  # type: ignore[arg-type]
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
            first, last = (
                (None if axis in open_starts else start),
                (None if axis in open_ends else end),
            )
            cuts[axis] = places[first:last:stride]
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
    shape = x.shape[:axis] + x.shape[axis + 1 :]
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
        parts = [part._replace(axes=(*part.axes[:axis], (), *part.axes[axis:])) for part in parts]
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
        x = _taken(terms, x, axis, np.pad(np.arange(x.shape[axis]), ends[axis], meaning.mode))  # type: ignore[call-overload]
    return x


def _taken(terms: Terms, x: View, axis: int, positions: Array) -> View:
    rows = terms.gather(x, [axis], [terms.literal(positions, "i64")])
    return terms.transpose(rows, [*range(1, axis + 1), 0, *range(axis + 1, x.rank)])


class Addresses(NamedTuple):
    """The arguments of `Arrangements.gather`, and the permutation that its result needs."""

    axes: list[int]
    coordinates: list[View]
    order: list[int]


def _addresses(
    step: Step, meaning: meanings.Gather | meanings.Scatter, data: View, sizes: Sequence[int]
) -> Addresses:
    """`sizes` are those of a window, for the kinds of indexing that have one."""
    terms, kind = step.terms, meaning.indexing
    given = {
        at: step.tensor(position)
        for at, position in enumerate(meaning.indices)
        if position is not None
    }
    if any(index.dtype == "bool" for index in given.values()):
        raise NoNormalForm("its sizes or axes depend on the data")
    index = given[min(given)]
    if kind == "offsets":
        starts = [terms.reshape(start, [start.size]) for start in given.values()]
        axes = tuple(range(data.rank))
        return _windows(
            terms, Addressing(axes, (), axes, 0), data, terms.concatenate(starts, 0), sizes
        )
    if isinstance(kind, Addressing):
        return _windows(terms, kind, data, index, sizes)
    shared = step.integer(meaning.batch_axes) if isinstance(meaning, meanings.Gather) else 0
    shared += index.rank if shared < 0 else 0
    if kind == "tuples":
        parts = _columns(terms, index, index.rank - 1)
        coordinates = [*[terms.iota(index.shape[:-1], at) for at in range(shared)], *parts]
        rank = index.rank - 1 + data.rank - len(coordinates)
        return Addresses(list(range(len(coordinates))), coordinates, list(range(rank)))
    axis = min(given) if kind == "broadcast" else step.axis(meaning.axis, data.rank)
    if kind == "elements":
        coordinates = [
            index if at == axis else terms.iota(index.shape, at) for at in range(data.rank)
        ]
        return Addresses(list(range(data.rank)), coordinates, list(range(data.rank)))
    axes_taken, coordinates = list(given), terms.alike(list(given.values()))
    if kind == "slices":
        axes_taken = [*range(shared), axis]
        coordinates = [*[terms.iota(index.shape, at) for at in range(shared)], index]
    elif max(given) - axis >= len(given):
        axis = 0  # Indices that are apart put their axes first.
    rank = coordinates[0].rank
    rest = range(rank, rank + data.rank - len(axes_taken))
    order = [*range(shared), *rest[: axis - shared], *range(shared, rank), *rest[axis - shared :]]
    return Addresses(axes_taken, coordinates, order)


def _columns(terms: Terms, index: View, axis: int) -> list[View]:
    """Return each coordinate of the tuples that lie along that axis."""
    shape = index.shape[:axis] + index.shape[axis + 1 :]
    cuts = (terms.slice(index, {axis: range(at, at + 1)}) for at in range(index.shape[axis]))
    return [terms.reshape(cut, shape) for cut in cuts]


def _windows(
    terms: Terms, how: Addressing, data: View, index: View, sizes: Sequence[int]
) -> Addresses:
    if None in how:
        raise NoNormalForm(UNSTATED)
    window_axes, collapsed, index_map, batch, index_batch = (
        axes or () for axes in (*how[:3], *how[4:])
    )
    index_axis = how.index_axis or 0
    columns = [index] if index_axis == index.rank else _columns(terms, index, index_axis)
    starts, shape = dict(zip(index_map, columns, strict=True)), list(columns[0].shape)
    spanned = [at for at in range(data.rank) if at not in (*collapsed, *batch)]
    partial = [at for at in spanned if sizes[at] < data.shape[at]]
    whole = [at for at in spanned if at not in partial]
    lead, shape = len(shape), shape + [sizes[at] for at in partial]
    coordinates = {}
    for axis in sorted({*range(data.rank)} - {*whole}):
        start = starts.get(axis, terms.scalar(0, "i64"))
        if start.is_constant or axis in partial:
            start = terms.apply("clip", start, 0, data.shape[axis] - sizes[axis])
        start = start._replace(axes=start.axes + ((),) * len(partial))
        if axis in batch:
            paired = index_batch[batch.index(axis)]
            start = terms.iota(shape, paired - (paired > index_axis))
        elif axis in partial:
            start = terms.add(start, terms.iota(shape, lead + partial.index(axis)))
        coordinates[axis] = terms.broadcast(start, shape)
    places, windows = (
        iter(range(lead)),
        iter([lead + (partial + whole).index(at) for at in spanned]),
    )
    order = [
        next(windows if at in window_axes else places, -1) for at in range(lead + len(spanned))
    ]
    return Addresses(list(coordinates), list(coordinates.values()), order)


def gather(step: Step, meaning: meanings.Gather) -> View:
    data = step.tensor(meaning.data)
    sizes = () if meaning.sizes is None else step.integers(meaning.sizes)
    axes, coordinates, order = _addresses(step, meaning, data, sizes)
    return step.terms.transpose(step.terms.gather(data, axes, coordinates), order) if axes else data


def scatter(step: Step, meaning: meanings.Scatter) -> View:
    terms, data, updates = step.terms, step.tensor(0), step.value(meaning.updates)
    sizes, how = updates.shape, meaning.indexing
    if isinstance(how, Addressing):
        lengths = iter([updates.shape[at] for at in how.window_axes or ()])
        absent = (*(how.collapsed_axes or ()), *(how.data_batch_axes or ()))
        sizes = tuple(1 if at in absent else next(lengths, 0) for at in range(data.rank))
    axes, coordinates, order = _addresses(step, meaning, data, sizes)
    if meaning.reduction not in ("replace", "sum", "prod", "max", "min") or not axes:
        raise NoNormalForm("it combines elements by a function of its own")
    shape = [*coordinates[0].shape, *[size for at, size in enumerate(data.shape) if at not in axes]]
    updates = terms.broadcast(updates, [shape[at] for at in order])
    updates = terms.transpose(updates, [order.index(at) for at in range(len(order))])
    return terms.scatter(data, axes, coordinates, updates, meaning.reduction)


def resize(step: Step, meaning: meanings.Resize) -> View:
    terms, x = step.terms, step.tensor(0)
    axes = step.axes(meaning.axes, x.rank) or range(x.rank)
    sizes = [] if meaning.sizes is None else step.integers(meaning.sizes)
    scales = [] if sizes else step.numbers(meaning.scales)
    is_known = meaning.mode in ("nearest", "linear", "cubic") and not meaning.antialiases
    if not is_known or len(axes) != len(sizes or scales):
        raise NoNormalForm("irdump does not know how it samples")
    step.facts["mode"], step.facts["coordinates"] = meaning.mode, meaning.coordinates
    places = {}
    for at, axis in sorted(enumerate(axes), key=lambda pair: pair[1]):
        length = x.shape[axis]
        size = sizes[at] if sizes else int(length * scales[at] + 1e-4)
        scale = size / length if sizes else scales[at]
        check_size(size * length)
        if scale != 1:
            places[axis] = _places(meaning.coordinates, length, size, scale)
    if meaning.mode == "linear":
        return _interpolated(terms, x, places) if places else x
    for axis, along in places.items():
        length = x.shape[axis]
        if meaning.mode == "nearest":
            x = _taken(terms, x, axis, _nearest(meaning.rounding, along).clip(0, length - 1))
        else:
            matrix = _cubic(along, length, step.number(meaning.cubic_coefficient))
            x = mixed(terms, x, axis, terms.literal(matrix, x.dtype))
    return x


def _interpolated(terms: Terms, x: View, places: dict[int, Array]) -> View:
    """Gather the corners around each place and blend them, as converters without a resize do."""
    check_size(prod(map(len, places.values())))
    neighbours, shares = [], []
    for at, (axis, along) in enumerate(places.items()):
        inside = along.clip(0, None)
        low = inside.astype(np.int64).clip(0, x.shape[axis] - 1)
        ends = (low, (low + 1).clip(0, x.shape[axis] - 1))
        neighbours.append([along_axis(terms.literal(end, "i64"), at, len(places)) for end in ends])
        shares.append(along_axis(terms.literal(inside - low, x.dtype), at, x.rank))
    corners = [terms.gather(x, list(places), corner) for corner in product(*neighbours)]
    for share in reversed(shares):
        corners = [
            terms.add(low, terms.mul(terms.add(high, low.times(-1)), share))
            for low, high in zip(corners[::2], corners[1::2], strict=True)
        ]
    order = [*places, *[axis for axis in range(x.rank) if axis not in places]]
    return terms.transpose(corners[0], [order.index(axis) for axis in range(x.rank)])


def _places(coordinates: str | None, length: int, size: int, scale: float) -> Array:
    """Return where in the image each element of the result lies, rounded as runtimes round it."""
    steps = np.arange(size, dtype=np.float32)
    centred = (steps + 0.5) * (1 / scale) - 0.5
    places: dict[str | None, Array] = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (length - size / scale) / 2,
        "pytorch_half_pixel": centred * (size > 1),
        "tf_half_pixel_for_nn": centred + 0.5,
        "asymmetric": steps * (1 / scale),
        "align_corners": steps * ((length - 1) / max(size - 1, 1)),
    }
    if coordinates not in places:
        raise NoNormalForm("irdump does not know how it samples")
    return places[coordinates]


def _nearest(rounding: str | None, places: Array) -> Array:
    places = places.round(4)
    rounded: Array = {
        "floor": np.floor(places),
        "ceil": np.ceil(places),
        "round_prefer_floor": np.ceil(places - 0.5),
        "round_prefer_ceil": np.floor(places + 0.5),
    }[rounding or ""]
    return rounded.astype(np.int64)


def _cubic(places: Array, length: int, a: float) -> Array:
    """Return the weight of each element of the image in each element of the result."""
    taps = np.floor(places)[:, None] + np.arange(-1, 3)
    far = np.abs(taps - places[:, None])
    near = ((a + 2) * far - (a + 3)) * far**2 + 1
    weights = np.where(far <= 1, near, a * (((far - 5) * far + 8) * far - 4))
    matrix = np.zeros((len(places), length), np.float32)
    np.add.at(
        matrix, (np.arange(len(places))[:, None], taps.clip(0, length - 1).astype(int)), weights
    )
    return matrix
