"""Lowers every kind of gather and scatter to coordinates along some axes."""

from collections.abc import Sequence
from typing import NamedTuple

from irdump.operators import meanings
from irdump.operators.meanings import Addressing
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.steps import UNSTATED, Step, Terms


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
    return [terms.picked(index, axis, at) for at in range(index.shape[axis])]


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
    places = iter(range(lead))
    windows = iter([lead + (partial + whole).index(at) for at in spanned])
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
