"""Lowers the records that multiply and accumulate."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from irdump.operators import meanings
from irdump.operators.meanings.windows import labelled
from irdump.transforms.normal.arithmetic import along_axis, slides
from irdump.transforms.normal.arrangements import Slide
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.quantization import dequantized, spread_over
from irdump.transforms.normal.steps import UNSTATED, Step, Terms

Labelled = tuple[View, Sequence[Hashable]]


def product(terms: Terms, left: Labelled, right: Labelled, result: Sequence[Hashable]) -> View:
    """Return the sum of products over each label that the result lacks."""
    labels = list(dict.fromkeys([*result, *left[1], *right[1]]))
    views = []
    for view, own in (left, right):
        axes = dict(zip(own, view.axes, strict=True))
        if len(axes) < view.rank:
            raise NoNormalForm("it takes a diagonal")
        views.append(view._replace(axes=tuple(axes.get(label, ()) for label in labels)))
    total = terms.contract(views[0], views[1], range(len(result), len(labels)))
    return total._replace(axes=total.axes[: len(result)])


def matmul(terms: Terms, left: View, right: View, axes: tuple[int, int] = (-1, -2)) -> View:
    """Return the product over one axis of each. The leading axes are a batch, and broadcast."""
    sides: list[Labelled] = []
    for view, axis, free in ((left, axes[0], "row"), (right, axes[1], "column")):
        own: list[Hashable] = [*range(2 - view.rank, 0), free][: view.rank - 1]
        own.insert(range(view.rank)[axis], "summed")
        sides.append((view, own))
    frees = [free for view, free in ((left, "row"), (right, "column")) if view.rank > 1]
    return product(terms, sides[0], sides[1], [*range(2 - max(left.rank, right.rank), 0), *frees])


def contraction(step: Step, meaning: meanings.Contraction) -> View:
    terms, left, right = step.terms, step.tensor(meaning.left), step.tensor(meaning.right)
    left_axes, right_axes = meaning.contracted
    if meaning.packing:
        right, right_axes = _unpacked(step, right, meaning.packing, left.shape[-1]), (-1,)
    if right_axes is None:
        raise NoNormalForm("irdump does not know how its weight is packed")
    if left_axes is None:
        width = right.shape[right_axes[0]]
        left, left_axes = terms.reshape(left, (left.size // width, width)), (-1,)
    if [left.shape[at] for at in left_axes] != [right.shape[at] for at in right_axes]:
        raise NoNormalForm("its shapes do not fit")
    if meaning.batch is None:
        [left_axis], [right_axis] = left_axes, right_axes
        result = matmul(terms, left, right, (left_axis, right_axis))
    else:
        sides: list[Labelled] = []
        for view, summed, shared in zip(
            (left, right), (left_axes, right_axes), meaning.batch, strict=True
        ):
            labels: list[Hashable] = [("free", len(sides), axis) for axis in range(view.rank)]
            for kind, axes in (("summed", summed), ("batch", shared)):
                for number, axis in enumerate(axes):
                    labels[axis] = kind, number
            sides.append((view, labels))
        every = {label for _, own in sides for label in own if isinstance(label, tuple)}
        result = product(terms, sides[0], sides[1], sorted(at for at in every if at[0] != "summed"))
    result = terms.mul(result, step.value(meaning.scale)) if meaning.scale != 1 else result
    if meaning.bias is None:
        return result
    return terms.add(result, terms.mul(step.tensor(meaning.bias), step.value(meaning.bias_scale)))


def _unpacked(step: Step, packed: View, packing: meanings.Packing, width: int) -> View:
    """Return the weight as `[columns, width]`."""
    terms, bits, block, columns = step.terms, packing.bits or 0, packing.block or 0, packed.shape[0]
    if bits not in (2, 4, 8):
        raise NoNormalForm("irdump does not know how its weight is packed")
    shifts, blocks = terms.literal(np.arange(0, 8, bits), "i64"), -(-width // block)

    def integers(view: View, count: int) -> View:
        rows = terms.reshape(view, (columns, view.size // columns, 1))
        codes = terms.apply("and", terms.apply("shift_right", rows, shifts), (1 << bits) - 1)
        return terms.slice(
            terms.reshape(codes, (columns, codes.size // columns)), {1: range(count)}
        )

    weight, zeros = integers(packed, width), terms.scalar(1 << bits - 1)
    weight.node.precision = f"u{bits}"
    if packing.zero_points is not None:
        zeros = step.tensor(packing.zero_points)
        zeros = (
            terms.reshape(zeros, (columns, blocks)) if zeros.is_float else integers(zeros, blocks)
        )
    scales = terms.reshape(step.tensor(packing.scales), (columns, blocks))
    return dequantized(
        terms, weight, *(spread_over(terms, at, weight, 1, block) for at in (scales, zeros))
    )


def einsum(step: Step, meaning: meanings.Einsum) -> View:
    given, arrow, wanted = meaning.equation.replace(" ", "").partition("->")
    views = list(map(step.tensor, meaning.operands))

    def labels(term: str, rank: int) -> list[Hashable]:
        before, dots, after = term.partition("...")
        return [*before, *range(len(before + after) - rank if dots else 0, 0), *after]

    operands = [
        (view, labels(term, view.rank)) for view, term in zip(views, given.split(","), strict=True)
    ]
    if not arrow:
        wanted = "..." + "".join(
            sorted(at for at, count in Counter(given).items() if count == 1 and at != ",")
        )
    hidden = {label for _, own in operands for label in own if isinstance(label, int)}
    result = labels(wanted, len(wanted.replace("...", "")) + len(hidden))
    while len(operands) > 1:
        left, right, *rest = operands
        needed = {*result, *(label for _, own in rest for label in own)}
        kept = [at for at in dict.fromkeys(left[1] + right[1]) if at in needed] if rest else result
        operands = [(product(step.terms, left, right, kept), kept), *rest]
    return operands[0][0]


def _arranged(terms: Terms, view: View, labels: str | None, letters: str) -> View:
    """Return the view with the axes of those letters first, and then the spatial ones in order."""
    own = [label for label, _ in labelled(labels, view.shape)]
    if len(set(own)) < len(own):
        raise NoNormalForm("irdump does not know how its weight is packed")
    wanted = [*letters, *sorted(label for label in own if label.isdigit())]
    return terms.joined(view, *[[own.index(label)] if label in own else [] for label in wanted])


def convolution(step: Step, meaning: meanings.Convolution) -> View:
    terms, layout, window = step.terms, meaning.layout, meaning.window
    if layout.weight is None or isinstance(meaning.result, int) or meaning.is_reversed:
        raise NoNormalForm(UNSTATED)
    image, weight = step.tensor(meaning.image), step.tensor(meaning.weight)
    is_single = image.rank == weight.rank - 1 and "g" not in layout.weight
    image = _arranged(terms, image.unsqueezed() if is_single else image, layout.image, "bf")
    weight = _arranged(terms, weight, layout.weight, "goi")
    stated_groups, outputs, inputs, *sizes = weight.shape
    spatial = [[axis] for axis in range(3, weight.rank)]
    order = [label for label, _ in labelled(layout.result, image.shape)]
    if meaning.is_transposed:
        groups = (
            stated_groups if "g" in layout.weight else meaning.groups or image.shape[1] // inputs
        )
        # The weight is flipped, and within each group its inputs and outputs change places.
        weight = terms.slice(weight, {at: range(size)[::-1] for at, size in enumerate(sizes, 3)})
        weight = terms.joined(weight, [0, 2], [1], *spatial)
        weight = terms.reshape(weight, (groups, image.shape[1] // groups, outputs, *sizes))
        weight = terms.joined(weight, [0, 2], [1], *spatial)
        slid = _spread(step, meaning, image.shape[2:], sizes, order)
    else:
        groups, weight = image.shape[1] // inputs, terms.joined(weight, [0, 1], [2], *spatial)
        slid = slides(window, image.shape[2:], sizes)
    result = terms.convolve(image, weight, groups, slid)
    if meaning.bias is not None:
        bias = step.tensor(meaning.bias)
        result = terms.add(result, along_axis(terms.reshape(bias, [bias.size]), 1, result.rank))
    own = ["b", "f", *map(str, range(len(sizes)))]
    result = terms.transpose(result, list(map(own.index, order)))
    result = result.squeezed() if is_single else result
    return result if meaning.residual is None else terms.add(result, step.tensor(meaning.residual))


def _spread(
    step: Step,
    meaning: meanings.Convolution,
    lengths: Sequence[int],
    sizes: Sequence[int],
    order: list[str],
) -> list[Slide]:
    """Return the window of a transposed convolution as a plain one on an image with holes."""
    window, extras = meaning.window, meaning.output_padding
    strides = (window and window.strides) or [1] * len(lengths)
    wanted = [length * stride for length, stride in zip(lengths, strides, strict=True)]
    if extras is None:
        shape = step.result_shape()
        wanted = [shape[order.index(str(axis))] for axis in range(len(lengths))]
    listed = []
    for axis, slide in enumerate(slides(window, wanted, sizes)):
        span, (before, after) = (slide.size - 1) * slide.dilation, slide.padding
        extra = extras[axis] if extras else 0
        if extras is None:
            extra = wanted[axis] - ((lengths[axis] - 1) * slide.stride + span + 1 - before - after)
        padding = span - before, span - after + extra
        listed.append(Slide(slide.size, 1, slide.dilation, padding, slide.stride))
    return listed
