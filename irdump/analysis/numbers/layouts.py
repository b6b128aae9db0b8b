"""Lays one model's tensor out as another model has it."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from irdump.analysis.numbers.distance import Distance
from irdump.analysis.numbers.real import Array
from irdump.analysis.numbers.recording import fits
from irdump.model import Shape

_SAMPLES = 1024
_MOST_AXES = 5
# An order that is right by design is far nearer than one that is nearer by chance.
_CLEARLY_NEARER_DB = 6


def as_input(array: Array, shape: Shape | None, features: tuple[int | None, ...]) -> Array | None:
    """Return the array for an input of that shape, or None where no usual layout fits.

    `features` has the axis of the channels in the array and in the input, where they are known.
    """
    layouts = [array]
    if array.ndim > 2:
        layouts += [np.moveaxis(array, 1, -1), np.moveaxis(array, -1, 1)]
    source, target = features
    if source is not None and target is not None and max(source, target) < array.ndim:
        layouts.insert(0, np.moveaxis(array, source, target))
    fitting = next((layout for layout in layouts if fits(shape, layout.shape)), None)
    sizes = [size if isinstance(size, int) else 1 for size in shape or ()]
    if fitting is None and [size for size in sizes if size != 1] == list(array.squeeze().shape):
        return array.reshape(sizes)
    return fitting


def aligned(reference: Array, other: Array, may_turn: bool) -> Array | None:
    """Return the reference in the other's shape, or None if their sizes differ.

    Its axes take the order in which the numbers are nearest. Where the shapes are equal, that
    needs `may_turn`.
    """
    if reference.size != other.size:
        return None
    plain, squeezed = reference.reshape(other.shape), reference.squeeze()
    if (reference.shape == other.shape and not may_turn) or other.size < 2:
        return plain
    places = np.random.default_rng(0).integers(other.size, size=_SAMPLES)
    if other.size <= _SAMPLES:
        places = np.arange(other.size)
    wanted = other.flat[places]

    def nearness(layout: Array) -> float:
        return Distance().add(layout[np.unravel_index(places, layout.shape)], wanted).sqnr_db

    to_beat = nearness(plain) + _CLEARLY_NEARER_DB
    if to_beat > 30:
        return plain
    best = max(_layouts(squeezed, other.squeeze().shape), key=nearness, default=plain)
    is_forced = best.shape == other.squeeze().shape != squeezed.shape
    return best.reshape(other.shape) if is_forced or nearness(best) > to_beat else plain


def _layouts(array: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield the array with its axes in each order, before or after they are split or merged."""
    if array.ndim <= _MOST_AXES:
        turned = map(array.transpose, permutations(range(array.ndim)))
        yield from (each for each in turned if each.shape == shape or array.ndim > len(shape))
    if array.ndim < len(shape) <= _MOST_AXES:
        for order in permutations(range(len(shape))):
            yield array.reshape([shape[at] for at in order]).transpose(np.argsort(order))
