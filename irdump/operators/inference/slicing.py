"""The result types of the operations that take a part of a tensor, or write one."""

from collections.abc import Sequence
from functools import partial

from irdump.operators.expressions import Size, at_least, least, most, total
from irdump.operators.inference.arithmetic import like_first
from irdump.operators.inference.elements import Index, element_at, indices, moved, small
from irdump.operators.inference.sites import (
    Results,
    ShapeRule,
    Site,
    Type,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import Addressing, Gather, Scatter, Slice, Split

# Exporters write an open end as the largest or the smallest number that their integers hold.
_OPEN = 2**31 - 2


def _place(site: Site, index: Size | None, length: Size, lowest: int) -> Size | None:
    """Return where an index points, kept within `lowest` and `length + lowest`."""
    if index is None:
        return None
    if isinstance(index, int) and abs(index) >= _OPEN and not isinstance(length, int):
        return length + lowest if index > 0 else lowest
    if site.not_negative(index) == index:
        return least(index, length + lowest)
    if at_least(-1, index):
        return most(index + length, lowest) if lowest else site.not_negative(index + length)
    # As in `x[-(n//2):]`, which counts from the end unless it comes to 0.
    is_negative = least(most(-index, 0), 1)
    return least(most(index + length * is_negative, lowest), length + lowest)


def _span(
    meaning: Slice, site: Site, at: int, axis: int, step: Size | None
) -> tuple[Size | None, Size | None]:
    """Return the first index and the count for the slice's entry `at`."""
    length = site.shape()[axis]
    if not isinstance(step, int) or not step:
        return None, None
    lowest = 0 if step > 0 else -1
    index = site.sizes(meaning.starts)[at]
    if meaning.sizes is not None:
        count = site.sizes(meaning.sizes)[at]
        start = _place(site, index, length, 0)
        if count == -1:
            return start, None if start is None else length - start
        return None if start is None or count is None else least(start, length - count), count
    start = _place(site, index, length, lowest)
    if axis in (meaning.open_starts or ()):
        start = 0 if step > 0 else length - 1
    if axis in (meaning.dropped or ()):
        return start, 1
    bound = site.sizes(meaning.ends)[at]
    # Going backwards, some runtimes take the largest number for an open end too.
    is_unclear = step < 0 and isinstance(bound, int) and bound >= _OPEN
    end = None if is_unclear else _place(site, bound, length, lowest)
    if axis in (meaning.open_ends or ()):
        end = length if step > 0 else -1
    if start is None or end is None:
        return None, None
    if step < 0 and index is not None and index != -1 and not at_least(index + length, 0):
        return None, None  # Runtimes differ on a start that lies before the first element.
    distance = end - start if step > 0 else start - end
    return start, site.not_negative((distance + abs(step) - 1) // abs(step))


def _slice(meaning: Slice, site: Site) -> Results:
    source, old = site.type(0), site.shape()
    if None in (meaning.dropped, meaning.open_starts, meaning.open_ends, meaning.starts):
        raise Undecided
    shape: list[Size | None] = [*old]
    walks: dict[int, tuple[Size | None, Size | None]] = {}
    try:
        count = len(site.sizes(meaning.starts))
        axes = site.axes(meaning.axes, len(old)) or tuple(range(count))
        steps = site.sizes(meaning.steps) or (1,) * count
        bounds = site.sizes(meaning.ends if meaning.sizes is None else meaning.sizes)
    except Undecided:
        return [
            Type(source.dtype, None if meaning.dropped or meaning.inserted else (None,) * len(old))
        ]
    if not count == len(axes) == len(steps) == len(bounds) <= len(old):
        raise Undecided
    for at, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        start, shape[axis] = _span(meaning, site, at, axis, step)
        walks[axis] = start, step
    dropped = site.axes(meaning.dropped, len(old))
    result = moved(_if_placed(source, walks), shape, partial(_origin, walks))
    shape = [size for at, size in enumerate(shape) if at not in dropped]
    for axis in sorted(site.axes(meaning.inserted, len(shape) + len(meaning.inserted or ()))):
        shape.insert(axis, 1)
    return [result._replace(shape=tuple(shape))]


def _if_placed(source: Type, walks: dict[int, tuple[Size | None, Size | None]]) -> Type:
    is_placed = all(isinstance(start, int) for start, _ in walks.values())
    return source if is_placed else source._replace(elements=None)


def _origin(walks: dict[int, tuple[Size | None, Size | None]], index: Index) -> Sequence[int]:
    places = list(index)
    for axis, (start, step) in walks.items():
        if isinstance(start, int) and isinstance(step, int):
            places[axis] = start + step * index[axis]
    return places


def _split(meaning: Split, site: Site) -> Results:
    source, old, count = site.type(meaning.data), site.shape(meaning.data), len(site.dtypes)
    axis = site.axis(meaning.axis, len(old))
    length, lengths = old[axis], [*site.sizes(meaning.sizes)]
    if meaning.drops_axis:
        cause = f"cannot take {shape_text(old)} apart into {count} along axis {axis}"
        site.equal(length, count, cause)
        lengths = [1] * count
    elif not lengths and count:
        # A symbolic length is taken to divide evenly only by runtimes that demand it.
        each = (
            (length + count - 1) // count
            if meaning.each is None
            else site.sizes((meaning.each,))[0]
        )
        lengths = [each] * (count - 1) + [-1]
    if len(lengths) != count:
        raise Undecided
    known = total(size for size in lengths if size is not None and size != -1)
    if -1 in lengths:
        lengths[lengths.index(-1)] = None if None in lengths else length - known
    elif None not in lengths:
        cause = f"cannot cut {shape_text(old)} into {shape_text(lengths)} along axis {axis}"
        site.equal(length, known, cause)
    results, start = [], 0
    for size in lengths:
        shape = (*old[:axis], size, *old[axis + 1 :])
        part = moved(source, shape, partial(_origin, {axis: (start, 1)}))
        results.append(
            part._replace(shape=old[:axis] + old[axis + 1 :]) if meaning.drops_axis else part
        )
        source = source if isinstance(size, int) else source._replace(elements=None)
        start += size if isinstance(size, int) else 0
    return results


def _gather(meaning: Gather, site: Site) -> Results:
    source, shared = site.type(meaning.data), meaning.batch_axes
    if meaning.indexing == "offsets":
        return [Type(source.dtype, site.sizes(meaning.sizes))]
    if meaning.indexing == "broadcast":
        return [Type(source.dtype, _indexed(meaning, site))]
    given = site.shape(meaning.indices[0])
    if isinstance(meaning.indexing, Addressing):
        return [Type(source.dtype, _windows(meaning.indexing, site.sizes(meaning.sizes), given))]
    if meaning.indexing == "elements":
        return [Type(source.dtype, given)]
    old = site.shape(meaning.data)
    if shared is None or shared < 0:
        raise Undecided
    if meaning.indexing == "tuples" and given and isinstance(given[-1], int):
        return [Type(source.dtype, given[:-1] + old[shared + given[-1] :])]
    if meaning.indexing != "slices":
        raise Undecided
    axis = site.axis(meaning.axis, len(old))
    shape = old[:axis] + given[shared:] + old[axis + 1 :]
    sizes, picks, length = small(shape), site.type(meaning.indices[0]), old[axis]
    if sizes is None or not source.elements or shared or not isinstance(length, int):
        return [Type(source.dtype, shape)]
    elements = []
    for index in indices(sizes):
        pick, rest = element_at(picks, index[axis : axis + len(given)]), index[axis + len(given) :]
        if isinstance(pick, int) and -length <= pick < length:
            elements.append(element_at(source, (*index[:axis], pick % length, *rest)))
        else:
            elements.append(None)
    return [Type(source.dtype, shape, tuple(elements))]


def _windows(
    addressing: Addressing, sizes: Sequence[Size | None], given: Sequence[Size]
) -> tuple[Size | None, ...]:
    """Return the shape of StableHLO's `gather`: that of the indices, with a window's axes."""
    window_axes, collapsed, _, index_axis, shared, _ = addressing
    if window_axes is None or collapsed is None or shared is None:
        raise Undecided
    window = [size for axis, size in enumerate(sizes) if axis not in collapsed + shared]
    shape: list[Size | None] = [size for axis, size in enumerate(given) if axis != index_axis]
    if len(window) != len(window_axes):
        raise Undecided
    for axis, size in zip(window_axes, window, strict=True):
        shape.insert(axis, size)
    return tuple(shape)


def _indexed(meaning: Gather, site: Site) -> tuple[Size, ...]:
    """Return the shape of numpy's `x[a, :, b]`. Indexed axes that lie apart go to the front."""
    old = site.shape(meaning.data, len(meaning.indices))
    axes = [axis for axis, position in enumerate(meaning.indices) if position is not None]
    positions = [meaning.indices[axis] for axis in axes]
    if not axes or any(site.type(at).dtype not in ("i32", "i64") for at in positions):
        raise Undecided  # A mask picks as many as it has true.
    picked = site.broadcast(map(site.shape, positions))
    rest = tuple(size for axis, size in enumerate(old) if axis not in axes)
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return rest[:first] + picked + rest[first:]


RULES: dict[type, ShapeRule] = {Slice: _slice, Split: _split, Gather: _gather, Scatter: like_first}
