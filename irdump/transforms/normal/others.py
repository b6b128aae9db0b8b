"""Lowers the functions that `Other` names."""

from collections.abc import Callable
from functools import partial
from typing import Any

from irdump.operators.meanings import Other
from irdump.transforms.normal.arithmetic import along_axis, reduced, standardized
from irdump.transforms.normal.attention import rotated
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.steps import NOT_KNOWN, PARTLY_KNOWN, Step
from irdump.transforms.normal.strides import merged


def other(step: Step, meaning: Other) -> list[View]:
    if meaning.function not in _FUNCTIONS:
        raise NoNormalForm(NOT_KNOWN)
    return _FUNCTIONS[meaning.function](step, *meaning.arguments)


def _triangle(step: Step, diagonal: Any, is_upper: bool) -> list[View]:
    terms, x = step.terms, step.tensor(0)
    distances = terms.apply("sub", terms.iota(x.shape[-2:], 1), terms.iota(x.shape[-2:], 0))
    comparison = "greater_equal" if is_upper else "less_equal"
    is_kept = terms.apply(comparison, distances, step.integer(diagonal))
    return [terms.where(is_kept, x, terms.scalar(0, x.dtype))]


def _top_k(step: Step, given_count: Any, given_axis: Any, is_largest: bool) -> list[View]:
    terms, x, count = step.terms, step.tensor(0), step.integer(given_count)
    axis = step.axis(given_axis, x.rank)
    if count == 1:
        function = "max" if is_largest else "min"
        first = terms.reduce(f"arg{function}", x, [axis], (("prefers_last", False),))
        return [terms.reduce(function, x, [axis]), first]
    attrs = ("k", x.shape[axis]), ("is_largest", is_largest)
    kinds = ("top_k", x.dtype), ("top_k_indices", "i64")
    ranked = [terms.along(kind, x, [axis], dtype, attrs) for kind, dtype in kinds]
    return [terms.slice(view, {axis: range(count)}) for view in ranked]


def _running(
    kind: str, step: Step, given_axis: Any, is_exclusive: bool, is_reversed: bool
) -> list[View]:
    terms, x = step.terms, step.tensor(0)
    axis = step.axis(given_axis, x.rank)
    order = {axis: range(x.shape[axis])[:: -1 if is_reversed else 1]}
    x = terms.slice(x.typed("i64") if x.dtype == "bool" else x, order)
    if is_exclusive:
        padded = terms.pad(x, terms.scalar(kind == "cumprod"), {axis: (1, 0)}, {})
        x = terms.slice(padded, {axis: range(x.shape[axis])})
    return [terms.slice(terms.along(kind, x, [axis], x.dtype), order)]


def _rotary(step: Step, is_interleaved: bool, *tensors: Any) -> list[View]:
    """The input is `[batch, heads, length, width]`, or has its heads last and in one axis."""
    if len(tensors) != 4:
        raise NoNormalForm(PARTLY_KNOWN)
    terms, x, (*tables, positions, heads) = step.terms, step.tensor(0), tensors
    shape, angles = x.shape, list(map(step.value, tables))
    if positions is not None:
        angles = [terms.gather(table, [0], [step.value(positions)]) for table in angles]
    if x.rank == 3:
        count = step.integer(heads) or shape[2] // (2 * angles[0].shape[-1])
        x = terms.reshape(x, (*shape[:2], count, shape[2] // count))
    elif x.rank == 4:
        x = terms.transpose(x, (0, 2, 1, 3))
    x = rotated(terms, x, angles, is_interleaved)
    return [terms.reshape(x, shape) if len(shape) == 3 else terms.transpose(x, (0, 2, 1, 3))]


def _embedded(step: Step, *arguments: Any) -> list[View]:
    """The arguments are an epsilon, a scale, a bias, a mask, and then tables with their indices.

    A table without indices goes by position. The second result counts the ones of the mask.
    """
    if not arguments:
        raise NoNormalForm(PARTLY_KNOWN)
    terms, (epsilon, scale, bias, mask, *lookups) = step.terms, arguments
    shape, total = step.value(lookups[1]).shape, terms.scalar(0)
    for table, indices in zip(lookups[::2], lookups[1::2], strict=True):
        rows = terms.iota(shape[1:], 0) if indices is None else step.value(indices)
        total = terms.add(total, terms.gather(step.value(table), [0], [rows]))
    step.facts["epsilon"] = epsilon
    x = terms.mul(standardized(terms, total, [2], step.number(epsilon)), step.value(scale))
    results = [terms.add(x, step.value(bias))]
    if mask is None:
        return results
    return [*results, terms.joined(terms.reduce("sum", step.value(mask), [1]), [0]), total]


def _difference(step: Step, order: Any, given_axis: Any, *ends: Any) -> list[View]:
    """`ends` are what is first put before the tensor, and after it."""
    terms, x = step.terms, step.tensor(0)
    axis = step.axis(given_axis, x.rank)
    before, after = ([] if end is None else [step.value(end)] for end in ends)
    x = terms.concatenate([*before, x, *after], axis)
    for _ in range(min(step.integer(order), x.shape[axis])):
        places = range(x.shape[axis])
        later, earlier = (terms.slice(x, {axis: cut}) for cut in (places[1:], places[:-1]))
        x = terms.apply("xor" if x.dtype == "bool" else "sub", later, earlier)
    return [x]


def _repeat_each(step: Step, count: int, given_axis: int) -> list[View]:
    x = step.tensor(0)
    axis = step.axis(given_axis, x.rank)
    return [x.with_axis(axis, merged([*x.axes[axis], (count, 0)]))]


def _overwrite(step: Step, given_axis: Any, *bounds: Any) -> list[View]:
    """Return the first input with the second in place of a slice, or of one index."""
    terms, x = step.terms, step.tensor(0)
    update, axis = terms.cast(step.tensor(1), x.dtype), step.axis(given_axis, x.rank)
    if not x.rank:
        return [terms.reshape(update, ())]
    places, numbers = range(x.shape[axis]), step.integers(bounds)
    cut = places[slice(*numbers)] if numbers[1:] else places[numbers[0] :][:1]
    if cut.step != 1:
        raise NoNormalForm(PARTLY_KNOWN)
    if not numbers[1:]:
        update = update.unsqueezed(axis)
    return [terms.overwritten(x, {axis: cut}, update)]


def _outer(step: Step) -> list[View]:
    return [step.terms.mul(along_axis(step.tensor(0), 0, 2), step.tensor(1))]


def _glu(step: Step, given_axis: Any) -> list[View]:
    terms, x = step.terms, step.tensor(0)
    axis = step.axis(given_axis, x.rank)
    places, half = range(x.shape[axis]), x.shape[axis] // 2
    value, gate = (terms.slice(x, {axis: cut}) for cut in (places[:half], places[half:]))
    return [terms.mul(value, terms.apply("sigmoid", gate))]


def _weight_norm(step: Step, given_axis: Any) -> list[View]:
    """Return the first input, with the second as the norm of each slice. The axis -1 is none."""
    terms, x = step.terms, step.tensor(0)
    kept = None if step.integer(given_axis) == -1 else step.axis(given_axis, x.rank)
    norms = reduced(terms, "l2", x, [axis for axis in range(x.rank) if axis != kept])
    return [terms.mul(x, terms.apply("div", step.tensor(1), norms))]


_FUNCTIONS: dict[str | None, Callable[..., list[View]]] = {
    "barrier": Step.every_tensor,
    "cumprod": partial(_running, "cumprod"),
    "cumsum": partial(_running, "cumsum"),
    "embed_and_normalize": _embedded,
    "difference": _difference,
    "glu": _glu,
    "outer": _outer,
    "overwrite": _overwrite,
    "repeat_each": _repeat_each,
    "rotary": _rotary,
    "top_k": _top_k,
    "triangle": _triangle,
    "weight_norm": _weight_norm,
}
