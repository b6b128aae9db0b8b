"""Lowers the records that compute numbers, and hold no product."""

from collections.abc import Sequence
from math import prod

import numpy as np

from irdump.operators import meanings
from irdump.operators.meanings import Window
from irdump.transforms.normal.algebra import promoted
from irdump.transforms.normal.arrangements import Slide
from irdump.transforms.normal.evaluation import check_size
from irdump.transforms.normal.nodes import NoNormalForm, View, family
from irdump.transforms.normal.steps import UNSTATED, Step, Terms


def elementwise(step: Step, meaning: meanings.Elementwise) -> View:
    views = list(map(step.value, meaning.arguments)) or step.every_tensor()
    if meaning.vector_axis is not None and views[1].rank:
        views[1] = along_axis(views[1], meaning.vector_axis, views[0].rank)
    dtype = step.result_dtype(views[0].dtype if meaning.function == "pow" else promoted(views))
    if meaning.function == "div" and family(dtype) == "float":
        views[0] = views[0].typed(views[0].dtype if views[0].is_float else dtype)
    if meaning.function in ("and", "or", "xor", "not") and dtype == "bool":
        views = [step.terms.cast(view, "bool") for view in views]
    result = step.terms.apply(meaning.function, *views)
    return step.terms.cast(result, dtype) if meaning.function == "pow" else result


def along_axis(vector: View, axis: int, rank: int) -> View:
    """Return a tensor whose first axis lies at that axis of another, when they are broadcast."""
    return vector._replace(axes=vector.axes + ((),) * (rank - axis % rank - vector.rank))


def mean(terms: Terms, x: View, axes: Sequence[int], correction: float = 0) -> View:
    count = prod(x.shape[axis] for axis in axes) - correction
    return terms.reduce("sum", x if x.is_float else x.typed("f32"), axes).times(1 / count)


def reduced(
    terms: Terms, function: str | None, x: View, axes: Sequence[int], correction: float = 0
) -> View:
    """Return the reduction, in which each of those axes has the size 1."""
    apply = terms.apply
    match function:
        case "sum" | "prod" | "max" | "min" if x.dtype != "bool":
            return terms.reduce(function, x, axes)
        case "sum":
            return terms.reduce(function, x.typed("i64"), axes)
        case "all" | "min" | "prod":
            return terms.reduce("all", terms.cast(x, "bool"), axes)
        case "any" | "max":
            return terms.negation(terms.reduce("all", terms.negation(terms.cast(x, "bool")), axes))
        case "mean":
            return terms.cast(mean(terms, x, axes), x.dtype)
        case "l1" | "sum_square":
            return terms.reduce("sum", apply("abs" if function == "l1" else "square", x), axes)
        case "l2":
            return apply("sqrt", reduced(terms, "sum_square", x, axes))
        case "log_sum" | "log_sum_exp":
            return apply(
                "log", terms.reduce("sum", apply("exp", x) if "exp" in function else x, axes)
            )
        case "variance" | "deviation":
            variance = mean(
                terms, apply("square", apply("sub", x, mean(terms, x, axes))), axes, correction
            )
            return variance if function == "variance" else apply("sqrt", variance)
    raise NoNormalForm("it combines elements by a function of its own")


def reduction(step: Step, meaning: meanings.Reduction) -> list[View]:
    terms, x, function = step.terms, step.tensor(0), meaning.function
    axes = (
        list(range(x.rank)) if meaning.axes == "all" else step.axes(meaning.axes, x.rank)[: x.rank]
    )
    attrs = (("prefers_last", meaning.prefers_last),)
    if function in ("argmax", "argmin"):
        results = [terms.reduce(function, x, axes, attrs)]
    else:
        results = [reduced(terms, function, x, axes, step.number(meaning.correction))]
    if function in ("max", "min") and step.call.output(1) and meaning.initial is None:
        results.append(terms.reduce(f"arg{function}", x, axes, attrs))
    if meaning.initial is not None:
        results = [_from_initial(step, function, results[0], step.value(meaning.initial))]
    kept = [[axis] for axis in range(x.rank) if meaning.keeps_axes or axis not in axes]
    return [terms.joined(result, *kept) for result in results]


def _from_initial(step: Step, function: str | None, result: View, initial: View) -> View:
    combination = {"sum": "add", "prod": "mul", "all": "and", "any": "or"}.get(function or "")
    return step.terms.apply(combination or str(function), result, initial)


def softmax(step: Step, meaning: meanings.Softmax) -> View:
    x = step.tensor(0)
    axis = step.axis(meaning.axis, x.rank)
    step.facts["axis"] = f"{axis} of {list(x.shape)}"
    axes = range(axis, x.rank if meaning.flattens else axis + 1)
    return step.terms.softmax(x.times(step.number(meaning.scale)), axes, meaning.is_log)


def standardized(
    terms: Terms, x: View, axes: Sequence[int], epsilon: float, is_centred: bool = True
) -> View:
    x = terms.apply("sub", x, mean(terms, x, axes)) if is_centred else x
    variance = mean(terms, terms.apply("square", x), axes)
    return terms.mul(x, terms.apply("rsqrt", terms.apply("add", variance, float(epsilon))))


def normalization(step: Step, meaning: meanings.Normalization) -> list[View | None]:
    terms, x = step.terms, step.tensor(0)
    # The last addend is a bias, if there are two.
    for position in reversed(meaning.addends):
        x = terms.add(x, step.tensor(position))
    axis, apply, shape, total = step.axis(meaning.axis, x.rank), terms.apply, x.shape, x
    epsilon = step.facts["epsilon"] = step.number(meaning.epsilon)

    def parameter(position: int) -> View:
        tensor = step.tensor(position)
        if meaning.kind in ("layer", "rms"):
            return tensor
        return along_axis(terms.reshape(tensor, [tensor.size]), axis, len(shape))

    axes = [at for at in range(x.rank) if at != axis and (at or meaning.kind == "batch")]
    if meaning.kind in ("layer", "rms"):
        axes = list(range(axis, x.rank))
    elif meaning.kind == "group":
        groups = step.integer(meaning.groups)
        x = terms.reshape(x, (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]))
        axes = [at for at in range(1, x.rank) if at != axis]
    if meaning.statistics:
        centre, variance = map(parameter, meaning.statistics)
        x = terms.mul(
            apply("sub", x, centre), apply("rsqrt", apply("add", variance, float(epsilon)))
        )
    else:
        x = terms.reshape(standardized(terms, x, axes, epsilon, meaning.kind != "rms"), shape)
    if meaning.scale is not None:
        x = terms.mul(x, parameter(meaning.scale))
    if meaning.bias is not None:
        x = terms.add(x, parameter(meaning.bias))
    return [x, None, None, total] if meaning.addends else [x]


def slides(
    window: Window | None, lengths: Sequence[int], sizes: Sequence[int] | None
) -> list[Slide]:
    """Return the window along each spatial axis, with its padding as amounts."""
    if window is None or sizes is None or None in window:
        raise NoNormalForm(UNSTATED)
    ones, listed = (1,) * len(lengths), []
    amounts = window.padding if isinstance(window.padding, tuple) else ()
    for length, size, stride, dilation, padding, spacing in zip(
        lengths,
        sizes,
        window.strides or ones,
        window.dilations or ones,
        amounts or ((0, 0),) * len(lengths),
        window.image_dilations or ones,
        strict=True,
    ):
        if isinstance(window.padding, str):
            total = max((-(-length // stride) - 1) * stride + (size - 1) * dilation + 1 - length, 0)
            padding = {
                "same_upper": (total // 2, total - total // 2),
                "same_lower": (total - total // 2, total // 2),
            }[window.padding]
        listed.append(Slide(size, stride, dilation, padding, spacing))
    return listed


def _rounded_up(slide: Slide, length: int) -> Slide:
    """Return the slide with room for a last window, unless that would start in the padding."""
    before, after = slide.padding
    wider = slide._replace(padding=(before, after + slide.stride - 1))
    is_inside = (wider.steps(length) - 1) * slide.stride < before + length
    return wider if is_inside else slide


def pooling(step: Step, meaning: meanings.Pooling) -> View:
    terms, x, window, function = step.terms, step.tensor(0), meaning.window, meaning.function
    before, _, after = meaning.layout.partition("*")
    axes = range(len(before), x.rank - len(after))
    lengths = [x.shape[axis] for axis in axes]
    if window is None:
        sizes = step.integers(meaning.fitted_size) or [1] * len(axes)
        if set(sizes) == {1}:
            return reduced(terms, function, x, axes)
        if any(length % size for length, size in zip(lengths, sizes, strict=True)):
            return _fitted(terms, function, x, dict(zip(axes, sizes, strict=True)))
        spans = tuple(length // size for length, size in zip(lengths, sizes, strict=True))
        window = Window(spans, spans)
    stated = dict(zip(axes, slides(window, lengths, window.size), strict=True))
    if not isinstance(window.padding, str):
        step.facts["ceil_mode"] = window.rounds_up
    slid = (
        {at: _rounded_up(one, x.shape[at]) for at, one in stated.items()}
        if window.rounds_up
        else stated
    )
    if function == "l2":
        return terms.apply("sqrt", terms.pool("sum", terms.apply("square", x), slid))
    if function not in ("max", "sum", "mean"):
        raise NoNormalForm("it combines elements by a function of its own")
    result = terms.pool("max" if function == "max" else "sum", x, slid)
    if meaning.initial is not None:
        return _from_initial(step, function, result, step.value(meaning.initial))
    for axis, slide in slid.items() if function == "mean" else ():
        check_size(slide.steps(x.shape[axis]) * slide.size)
        starts = np.arange(slide.steps(x.shape[axis])) * slide.stride - slide.padding[0]
        places = starts[:, None] + np.arange(slide.size) * slide.dilation
        low, high = stated[axis].padding if meaning.counts_padding else (0, 0)
        counts = ((places >= -low) & (places < x.shape[axis] + high)).sum(1)
        result = terms.mul(result, along_axis(terms.literal(1 / counts, x.dtype), axis, x.rank))
    return result


def _fitted(terms: Terms, function: str | None, x: View, sizes: dict[int, int]) -> View:
    """Return a mean over windows of several lengths."""
    if function != "mean":
        raise NoNormalForm("its windows differ in size")
    for axis, size in sizes.items():
        check_size(x.shape[axis] * size)
        places, ends = np.arange(x.shape[axis]), np.arange(size + 1)[:, None] * x.shape[axis] / size
        is_under = (places >= np.floor(ends[:-1])) & (places < np.ceil(ends[1:]))
        x = mixed(terms, x, axis, terms.literal(is_under / is_under.sum(1, keepdims=True), x.dtype))
    return x


def mixed(terms: Terms, x: View, axis: int, matrix: View) -> View:
    """Return the tensor with each row of the matrix applied along that axis."""
    spread = x.unsqueezed(axis)
    product = terms.contract(spread, along_axis(matrix, axis, spread.rank), [axis + 1])
    return product.squeezed(axis + 1)


def cast(step: Step, meaning: meanings.Cast) -> View:
    x, like = step.tensor(0), step.call.input(1) and step.tensor(1).dtype
    return step.terms.cast(x, step.result_dtype(meaning.dtype or like or None))


def constant(step: Step, meaning: meanings.Constant) -> View:
    value = step.value(meaning.value)
    if meaning.shape is not None:
        shape = step.integers(meaning.shape)
    else:
        shape = list(step.tensor(0).shape) if step.call.input(0) else step.result_shape()
    value = step.terms.cast(step.terms.reshape(value, ()), step.result_dtype(value.dtype))
    return step.terms.broadcast(value, shape)


def counted(step: Step, meaning: meanings.Range) -> View:
    terms = step.terms
    if meaning.stop is None:
        shape = step.result_shape()
        axis = step.axis(meaning.axis, len(shape))
        return terms.iota(shape, axis).typed(step.result_dtype())
    start, stop, stride = map(step.number, (meaning.start, meaning.stop, meaning.step))
    check_size((stop - start) / stride)
    numbers = np.arange(start, stop, stride)
    dtype = step.result_dtype("f32" if numbers.dtype.kind == "f" else "i64")
    return terms.literal(numbers, dtype) if numbers.size else terms.empty([0], dtype)


def shape_of(step: Step, meaning: meanings.ShapeOf) -> View:
    shape, start = step.tensor(0).shape, step.integer(meaning.start)
    if meaning.gives is None:
        raise NoNormalForm(UNSTATED)
    answers = {"sizes": shape[start : meaning.end], "count": prod(shape), "rank": len(shape)}
    answer = shape[start] if meaning.gives == "size" else answers[meaning.gives]
    return step.terms.literal(answer, "i64") if answer != () else step.terms.empty([0], "i64")
