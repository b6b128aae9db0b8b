"""The operations that move elements."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal, NamedTuple, TypeVar

from irdump.operators.calls import Input, Integer, Integers, Scalar
from irdump.operators.meanings.base import Meaning

T = TypeVar("T")
Axes = tuple[int, ...] | None

OPEN_END = 2**63 - 1
"""The end of a slice that runs through the last element."""


class Movement(Meaning):
    """Moves elements, and computes none."""

    _: KW_ONLY
    is_transfer: bool = False
    """Whether it copies a tensor from one backend to another."""


class Rearrangement(Movement):
    """A movement whose results hold only elements of one input, whatever the data."""

    _: KW_ONLY
    data: int = 0


class Reshape(Rearrangement):
    """Keeps the elements in their order. With no field set, the result's shape is the new one."""

    shape: Integers = None
    """The new sizes, of which one may be -1."""
    span: tuple[int, int] | None = None
    """The first and last of the axes that `shape` replaces, where those are not all."""
    copies_zeros: bool = False
    """Whether 0 in `shape` stands for the input's size on that axis."""
    inserted: Integers = ()
    """The axes of the result that are new, with the size 1."""
    removed: Integers | Literal["all"] = ()
    """The axes that go, if they have the size 1."""
    matrix_axis: int | None = None
    """Makes a matrix, whose columns are the axes from this one on."""
    _: KW_ONLY
    is_view: bool = True


class Transpose(Rearrangement):
    """Changes the order of the axes."""

    permutation: Integers | Literal["reversed"] = None
    """For each axis of the result, that of the input."""
    swapped: tuple[int, int] | None = None
    """In its place, the two axes that change places."""


class Slice(Rearrangement):
    """Takes `starts:ends:steps` along each of `axes`, as Python does."""

    starts: Integers = None
    ends: Integers = None
    axes: Integers = ()
    """Empty for the first ones, in order."""
    steps: Integers = ()
    sizes: Integers = None
    """In place of `ends`, with -1 for all that is left. A start moves back until its size fits."""
    dropped: Axes = ()
    """The axes that are indexed, and so are not in the result."""
    open_starts: Axes = ()
    """The axes whose entry in `starts` is passed over."""
    open_ends: Axes = ()
    inserted: Axes = ()
    """The axes of the result that are new, with the size 1."""


def masked_slice(
    bounds: tuple[Integers, Integers, Integers], masks: Sequence[Axes], rank: int
) -> Rearrangement:
    """Return the meaning of TensorFlow's strided slice, given its starts, ends and steps.

    The masks list the entries with an open start, with an open end, that are indexed, that are a
    new axis, and that are an ellipsis.
    """
    open_starts, open_ends, dropped, new, ellipsis = masks
    if new == ellipsis == ():
        starts, ends, steps = bounds
        return Slice(starts, ends, (), steps, None, dropped, open_starts, open_ends)
    lists = [bound for bound in bounds if isinstance(bound, tuple) and bound]
    if new is None or ellipsis is None or len(set(map(len, lists))) != 1 or len(lists) < 3:
        return Shuffle(None, (new, ellipsis))
    axes: dict[int, int] = {}
    inserted, axis, result_axis = [], 0, 0
    for entry in range(len(lists[0])):
        if entry in ellipsis:
            skipped = rank - (len(lists[0]) - len(new) - 1)
            axis, result_axis = axis + skipped, result_axis + skipped
        elif entry in new:
            inserted.append(result_axis)
            result_axis += 1
        else:
            axes[entry] = axis
            axis, result_axis = axis + 1, result_axis + (entry not in (dropped or ()))
    starts, ends, steps = (tuple(bound[entry] for entry in axes) for bound in lists)
    dropped, open_starts, open_ends = (
        mask and tuple(axes[entry] for entry in mask if entry in axes)
        for mask in (dropped, open_starts, open_ends)
    )
    sliced = tuple(axes.values())
    return Slice(starts, ends, sliced, steps, None, dropped, open_starts, open_ends, (*inserted,))


class Split(Rearrangement):
    """Cuts a tensor along an axis. With no sizes, the results are equal, or the last is smaller."""

    axis: Integer = 0
    sizes: Integers = ()
    each: Integer = None
    """In place of `sizes`, that of each result but the last."""
    drops_axis: bool = False


class Broadcast(Rearrangement):
    """Repeats a tensor along new axes, and those of the size 1."""

    shape: Integers = None
    """The result's sizes, where 1 and -1 keep the input's. None where only the result has them."""
    axes: Axes = None
    """For each axis of the input, that of the result. None for the last ones."""


class Shuffle(Rearrangement):
    """Any other rearrangement."""

    function: str | None = None
    """`copy`, `bitcast`, `tile(repeats)`, `reverse(axes)`, `roll(shifts, axes)`,
    `interleave(groups, axis)`, which is a shuffle of channels, and
    `depth_to_space` and `space_to_depth` with `(block, axis of features)`. The last two take the
    blocks as the outer part of the features, and with the ending `_inner` as the inner."""
    arguments: tuple[Integers | Integer, ...] = ()


class Concatenate(Movement):
    """Joins tensors along an axis."""

    axis: Integer = 0
    stacks: bool = False
    """Whether that axis is a new one."""
    parts: Axes = None
    """Their positions, where they are not all the inputs."""


class Pad(Movement):
    """Adds elements around a tensor, or with negative amounts removes some."""

    amounts: Integers = None
    """Before and after the first axis, before and after the second, and so on."""
    mode: str | None = "constant"
    """Or `reflect`, `symmetric`, `edge` or `wrap`."""
    value: Scalar = 0
    axes: Integers = ()
    """Empty for all."""
    is_paired: bool = True
    """False where an input has the amounts before all axes, and then those after."""
    interior: Axes = ()
    """How many elements go between each two."""


def interleaved(before: Sequence[T] | None, after: Sequence[T] | None) -> tuple[T, ...] | None:
    """Return the `amounts` of a `Pad` from those before all axes and those after."""
    if before is None or after is None or len(before) != len(after):
        return None
    return tuple(amount for pair in zip(before, after, strict=True) for amount in pair)


class Addressing(NamedTuple):
    """How indices address windows of a tensor, in the terms of StableHLO's `gather`."""

    window_axes: Axes
    collapsed_axes: Axes
    index_map: Axes
    index_axis: int | None
    data_batch_axes: Axes = ()
    index_batch_axes: Axes = ()


Indexing = Literal["slices", "elements", "tuples", "broadcast", "offsets"] | Addressing
"""What an index picks: a slice along `axis`, as numpy's `take`; an element along it, as
`take_along_axis`; or a slice at a tuple of coordinates, on the last axis of the indices.
`broadcast` has a tensor of indices for each axis, and `offsets` the corner of one window."""


class Gather(Movement):
    """Takes the elements that indices point to."""

    indexing: Indexing = "slices"
    axis: Integer = 0
    data: int = 0
    indices: tuple[int | None, ...] = (1,)
    """None for an axis that is taken whole."""
    batch_axes: int | None = 0
    """How many leading axes the data and the indices share."""
    sizes: Integers = None
    """Those of a window."""


class Scatter(Movement):
    """Gives a copy of its first input, with updates at the places that indices point to."""

    indexing: Indexing = "tuples"
    axis: Integer = 0
    indices: tuple[int | None, ...] = (1,)
    updates: Scalar = Input(2)
    reduction: str | None = "replace"
    """Or the function of `Reduction` that combines an update with what is there."""


class Resize(Meaning):
    """Samples an image at another resolution."""

    mode: str | None = "nearest"
    """Or `linear`, or `cubic`."""
    sizes: Integers = None
    scales: tuple[float, ...] | Input | None = None
    """Beside `sizes`, they say only where the samples lie."""
    axes: Axes = ()
    """Empty for all."""
    coordinates: str | None = "half_pixel"
    """How a place in the result maps to one in the image, by ONNX's names."""
    rounding: str | None = None
    """How `nearest` picks among two, by ONNX's names."""
    antialiases: bool = False
    cubic_coefficient: float | None = -0.75
