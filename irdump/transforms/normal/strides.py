"""The arithmetic of strided layouts. An axis is a list of runs, outermost first.

A transposed `[2, 3]` that is then flattened has one axis of two runs: `((3, 1), (2, 3))`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import NamedTuple

Run = tuple[int, int]
"""A number of elements, and the step between them. The step 0 repeats one."""
Axis = tuple[Run, ...]
Axes = tuple[Axis, ...]


class Loop(NamedTuple):
    """A part of an axis along which each of several tensors has a single stride."""

    axis: int
    number: int
    """Its place among all the loops, outermost first."""
    size: int
    strides: tuple[int, ...]


def length(axis: Iterable[Run]) -> int:
    return prod([size for size, _ in axis])


# Layers repeat, and so do their layouts.
@lru_cache(maxsize=4096)
def shape_of(axes: Axes) -> tuple[int, ...]:
    return tuple(map(length, axes))


@lru_cache(maxsize=4096)
def flattened(axes: Axes) -> Axis:
    return merged([run for axis in axes for run in axis])


def merged(runs: Iterable[Run]) -> Axis:
    """Return the fewest runs that visit the same elements in the same order."""
    kept: list[Run] = []
    for size, stride in runs:
        if size == 1:
            continue
        if kept and kept[-1][1] == size * stride:
            size *= kept.pop()[0]
        kept.append((size, stride))
    return tuple(kept)


def packed(shape: Sequence[int]) -> Axes:
    """Return the axes of a tensor that lies in row order."""
    axes: list[Axis] = []
    stride = 1
    for size in reversed(shape):
        axes.append(() if size == 1 else ((size, stride),))
        stride *= size
    return tuple(axes[::-1])


def reach(runs: Iterable[Run]) -> tuple[int, int]:
    """Return the lowest and the highest distance from the first element."""
    spans = [(size - 1) * stride for size, stride in runs]
    return sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)


@lru_cache(maxsize=4096)
def composed(offset: int, axes: Axes, runs: Axis) -> tuple[int, Axes] | None:
    """Return a layout over a flat tensor as one over the storage in which `runs` lay that out.

    A position in the flat tensor is a number with a digit for each run. Strides can say where it
    lies as long as no step carries from one digit to the next, and otherwise this returns None.
    """
    digits: list[tuple[int, int, int]] = []
    weight = 1
    for size, stride in reversed(runs):
        if size > 1:
            digits.insert(0, (weight, size, stride))
            weight *= size
    starts = [offset // weight % size for weight, size, _ in digits]
    lows, highs = starts.copy(), starts.copy()
    new_axes = []
    for axis in axes:
        new_runs: list[Run] = []
        for size, step in reversed(axis):
            while step and size > 1:
                at = next((at for at, digit in enumerate(digits) if digit[0] <= abs(step)), None)
                if at is None:
                    return None
                weight, base, stride = digits[at]
                jump, rest = divmod(abs(step), weight)
                taken = size if (size - 1) * jump < base else base // jump
                if rest or taken < 2 or size % taken or (taken < size and base % jump):
                    return None
                (highs if step > 0 else lows)[at] += (taken - 1) * step // weight
                new_runs.append((taken, step // weight * stride))
                size, step = size // taken, step * taken
            new_runs.append((size, 0))
        new_axes.append(merged(new_runs[::-1]))
    if min(lows, default=0) < 0 or any(
        at >= digit[1] for at, digit in zip(highs, digits, strict=True)
    ):
        return None
    start = sum(at * digit[2] for at, digit in zip(starts, digits, strict=True))
    return start, tuple(new_axes)


def misfit(layouts: Sequence[Axes]) -> int | None:
    """Return the first layout that cuts an axis as earlier ones cannot be: 2 x 3 against 3 x 2."""
    for axes in zip(*layouts, strict=True):
        cuts: set[int] = set()
        for at, axis in enumerate(axes):
            if len(axis) > 1:
                cuts.update(_cuts(axis))
                if any(outer % inner for inner, outer in pairwise(sorted(cuts))):
                    return at
    return None


@lru_cache(maxsize=4096)
def loops(*layouts: Axes) -> tuple[Loop, ...]:
    """Return the loops over tensors of one shape, in row order. None of them may be a `misfit`."""
    listed: list[Loop] = []
    for number, axes in enumerate(zip(*layouts, strict=True)):
        cuts = sorted({1, *[cut for axis in axes for cut in _cuts(axis)]}, reverse=True)
        for outer, inner in pairwise(cuts):
            strides = tuple([_stride(axis, inner) for axis in axes])
            listed.append(Loop(number, len(listed), outer // inner, strides))
    return tuple(listed)


def _cuts(axis: Axis) -> list[int]:
    return [length(axis[at:]) for at in range(len(axis))]


def _stride(axis: Axis, step: int) -> int:
    """Return the distance between the first element of the axis and the one at `step`."""
    for size, stride in reversed(axis):
        if step < size:
            return step * stride
        step //= size
    return 0


def laid_out(rank: int, every: Sequence[Loop], stored: Sequence[Loop]) -> Axes:
    """Return the axes of a result that lies in the order of `stored`, and repeats elsewhere."""
    strides, stride = {}, 1
    for loop in reversed(stored):
        strides[loop.number] = stride
        stride *= loop.size
    axes: list[list[Run]] = [[] for _ in range(rank)]
    for loop in every:
        axes[loop.axis].append((loop.size, strides.get(loop.number, 0)))
    return tuple(map(merged, axes))
