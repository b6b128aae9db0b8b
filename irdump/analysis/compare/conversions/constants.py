"""Compares two constants by their numbers, a block at a time."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from irdump.transforms.normal.evaluation import Evaluator
from irdump.transforms.normal.nodes import Array, NoNormalForm, View, significant_bits
from irdump.transforms.normal.strides import loops, misfit

EXACT = 1e-6
"""How far folding in f32 may move a number, as a share of it and of its tensor's largest."""

_SUMMED = 2e-5
# No file holds more, though a damaged one may claim to.
_MOST_ELEMENTS = 1 << 36
_BLOCK = 1 << 17
_SAMPLE = 1024
# Numbers beyond this are masks, and say nothing of how large a tensor's own are.
_HUGE = 1e30


class Likeness(NamedTuple):
    ratio: float
    """B's numbers over A's."""
    error: float
    """The largest difference, as a share of the largest number."""
    differing: int
    """How many elements differ by more than rounding in f32."""
    size: int
    worst: tuple[float, float]
    """The two numbers that differ most."""


def tolerance(precision: str | None) -> float:
    """Return the error that storing a tensor in that type explains, as a share of its largest."""
    if precision is None:
        return 0.0
    return min(4 * 2.0 ** -significant_bits(precision), 0.6)


def compact(view: View) -> View:
    """Return the view as a vector, without its repeats."""
    return view._replace(axes=(tuple(run for run in view.runs if run[1]),))


def sample(view: View, count: int) -> Array:
    """Return about the first so many numbers of the compact view."""
    runs: list[tuple[int, int]] = []
    for size, stride in reversed(compact(view).axes[0]):
        runs.insert(0, (min(size, max(count, 1)), stride))
        count = -(-count // size)
    return Evaluator().numbers(view._replace(axes=(tuple(runs),)))


def _blocks(one: View, other: View) -> Iterator[tuple[View, View]]:
    """Yield the same parts of both, without what both only repeat."""
    flat = [(view.runs,) for view in (one, other)]
    if misfit(flat) is not None:
        yield one._replace(axes=flat[0]), other._replace(axes=flat[1])
        return
    every = [loop for loop in loops(*flat) if any(loop.strides)]
    every.sort(key=lambda loop: -abs(loop.strides[0]))
    room, steps = _BLOCK, list[int]()
    for loop in reversed(every):
        steps.insert(0, max(min(loop.size, room), 1))
        room //= loop.size
    for starts in product(
        *[range(0, loop.size, step) for loop, step in zip(every, steps, strict=True)]
    ):
        parts = []
        for side, view in enumerate((one, other)):
            spans = list(zip(every, steps, starts, strict=True))
            offset = sum(start * loop.strides[side] for loop, _, start in spans)
            runs = [
                (min(step, loop.size - start), loop.strides[side]) for loop, step, start in spans
            ]
            axes = tuple((run,) for run in runs if run[0] > 1)
            parts.append(view._replace(offset=view.offset + offset, axes=axes))
        yield parts[0], parts[1]


def likeness(one: View, other: View, ratios: Sequence[float], may_fit: bool) -> Likeness:
    """Return how alike two constants of one size are, at the likeliest of those ratios.

    With `may_fit`, the ratio may be any other too.
    """
    if max(one.distinct, other.distinct) > _MOST_ELEMENTS:
        raise NoNormalForm("a constant is too large to compare")
    evaluator, ratio = Evaluator(), None
    is_exact = not (one.is_float or other.is_float)
    rounding = _SUMMED if one.node.is_summed or other.node.is_summed else EXACT
    coarse = max(tolerance(one.node.precision), tolerance(other.node.precision))
    largest = gap = 0.0
    differing, count, worst = 0, 0, (0.0, 0.0)
    with np.errstate(all="ignore"):
        for parts in _blocks(one, other):
            a, b = map(evaluator.numbers, parts)
            count += a.size
            may_be_equal = ratio in (None, 1) and ratios[0] == 1 and not coarse
            if may_be_equal and a.any() and np.array_equal(a, b):
                ratio = 1.0
                continue
            if ratio is None:
                ratio = _ratio(a, b, ratios, coarse) if may_fit and not is_exact else ratios[0]
            a, b = a.astype(np.result_type(a, np.float32), copy=False), b / ratio
            sizes, gaps = np.abs(a), np.abs(a - b)
            if not np.isfinite(gaps).all():
                is_same = (a == b) | (np.isnan(a) & np.isnan(b))
                gaps = np.where(is_same, 0, np.where(np.isfinite(gaps), gaps, np.inf))
            sizes = np.where(sizes < np.inf, sizes, 0)
            top = float(sizes.max())
            top = top if top < _HUGE else float(sizes.max(initial=0, where=sizes < _HUGE))
            largest = max(largest, top)
            differing += int((gaps > (0 if is_exact else rounding * (sizes + largest))).sum())
            at = int(gaps.argmax())
            if gaps.flat[at] > gap:
                gap, worst = float(gaps.flat[at]), (float(a.flat[at]), float(b.flat[at]))
    error = gap / largest if largest else float("inf") if gap else 0.0
    return Likeness(ratio or 1.0, error, differing, count, worst)


def _ratio(a: Array, b: Array, ratios: Sequence[float], coarse: float) -> float:
    """Return the ratio of the numbers, as one of those given if it is near enough."""
    step = 1 if coarse else a.size // _SAMPLE | 1
    a, b = a.flat[::step].astype(np.float64), b.flat[::step].astype(np.float64)
    is_finite = np.isfinite(a) & np.isfinite(b)
    a, b = a[is_finite], b[is_finite]
    if coarse:
        # Rounding is noise on every number, which a least-squares fit averages out.
        fitted = float((a * b).sum() / (a * a).sum())
        is_fit = bool(np.square(b - fitted * a).sum() < np.square(b).sum() / 4)
    else:
        # A median is not moved by one changed number.
        is_large = np.abs(a) > np.abs(a).max(initial=0) / 8
        quotients = b[is_large] / a[is_large]
        fitted = _middle(quotients)
        is_fit = _middle(np.abs(quotients / fitted - 1)) <= 10 * EXACT
    if not (is_fit and fitted and np.isfinite(fitted)):
        return ratios[0]
    slack = max(min(coarse, 0.1), EXACT / 4)
    return next((ratio for ratio in ratios if abs(fitted / ratio - 1) <= slack), fitted)


def _middle(numbers: Array) -> float:
    return float(np.sort(numbers)[numbers.size // 2]) if numbers.size else 0.0


def are_rearranged(one: View, other: View) -> bool:
    """Return whether both hold the same numbers, in whatever order."""
    if one.distinct != other.distinct or one.node.absence or other.node.absence:
        return False
    a, b = (np.sort(Evaluator().numbers(compact(view))) for view in (one, other))
    finite = np.abs(a[np.isfinite(a)])
    slack = max(tolerance(one.node.precision), tolerance(other.node.precision), _SUMMED)
    return bool(
        np.allclose(a * 1.0, b * 1.0, 0, slack * float(finite.max(initial=0)), equal_nan=True)
    )
