"""Lowers `Resize`."""

from itertools import product
from math import prod

import numpy as np

from irdump.operators import meanings
from irdump.transforms.normal.arithmetic import along_axis, mixed
from irdump.transforms.normal.evaluation import check_size
from irdump.transforms.normal.movements import taken
from irdump.transforms.normal.nodes import Array, NoNormalForm, View
from irdump.transforms.normal.steps import Step, Terms


def resize(step: Step, meaning: meanings.Resize) -> View:
    terms, x = step.terms, step.tensor(0)
    axes = step.axes(meaning.axes, x.rank) or range(x.rank)
    sizes = [] if meaning.sizes is None else step.integers(meaning.sizes)
    scales = [] if meaning.scales is None else step.numbers(meaning.scales)
    is_known = meaning.mode in ("nearest", "linear", "cubic") and not meaning.antialiases
    if not is_known or len(axes) != len(sizes or scales):
        raise NoNormalForm("irdump does not know how it samples")
    step.facts["mode"], step.facts["coordinates"] = meaning.mode, meaning.coordinates
    places = {}
    for at, axis in sorted(enumerate(axes), key=lambda pair: pair[1]):
        length = x.shape[axis]
        size = sizes[at] if sizes else int(length * scales[at] + 1e-4)
        scale = scales[at] if scales else size / length
        check_size(size * length)
        if scale != 1 or size != length:
            places[axis] = _places(meaning.coordinates, length, size, scale)
    if meaning.mode == "linear":
        return _interpolated(terms, x, places) if places else x
    for axis, along in places.items():
        length = x.shape[axis]
        if meaning.mode == "nearest":
            x = taken(terms, x, axis, _nearest(meaning.rounding, along).clip(0, length - 1))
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
