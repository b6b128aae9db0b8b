"""The nodes that move elements or slide windows, each in its one spelling."""

from collections.abc import Sequence
from math import inf, isnan, prod
from typing import NamedTuple

import numpy as np

from irdump.transforms.normal.algebra import promoted
from irdump.transforms.normal.builder import extent, in_order, over
from irdump.transforms.normal.evaluation import through
from irdump.transforms.normal.nodes import Array, Attrs, Node, NoNormalForm, View
from irdump.transforms.normal.parts import Parts
from irdump.transforms.normal.strides import Axis, Loop, composed, laid_out, merged, packed

Amounts = tuple[int, int]

TOO_SMALL = "its window does not fit"


class Slide(NamedTuple):
    """How a window moves along one axis."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: Amounts = (0, 0)
    spacing: int = 1
    """How far apart the elements of the image are set."""

    def steps(self, length: int) -> int:
        """Return the number of places that it takes on an image of that length."""
        return self._room(length) // self.stride + 1

    def trimmed(self, length: int) -> "Slide":
        """Return the slide without what changes nothing, such as padding that it never reaches."""
        steps, (before, after) = self.steps(length), self.padding
        if steps < 1 or min(self.size, self.stride, self.dilation, self.spacing) < 1:
            raise NoNormalForm(TOO_SMALL)
        after = max(after - self._room(length) % self.stride, min(after, 0))
        stride = self.stride if steps > 1 or self._room(length) > self.padding[1] - after else 1
        return Slide(
            self.size, stride, self.dilation if self.size > 1 else 1, (before, after), self.spacing
        )

    def _room(self, length: int) -> int:
        return (length - 1) * self.spacing + sum(self.padding) - (self.size - 1) * self.dilation


class Arrangements(Parts):
    def slice(self, view: View, cuts: dict[int, range]) -> View:
        """Return those positions along each of some axes."""
        shape = [len(cuts[at]) if at in cuts else size for at, size in enumerate(view.shape)]
        if 0 in shape:
            return self.empty(shape, view.dtype)
        offset, axes = 0, list(packed(view.shape))
        for at, cut in cuts.items():
            if not 0 <= min(cut[0], cut[-1]) <= max(cut[0], cut[-1]) < view.shape[at]:
                raise NoNormalForm("it reaches outside a tensor")
            stride = prod(view.shape[at + 1 :])
            offset += cut.start * stride
            axes[at] = merged([(len(cut), cut.step * stride)])
        return self.part(self.moved(view, view._replace(offset=offset, axes=tuple(axes))))

    def picked(self, view: View, axis: int, position: int) -> View:
        """Return one position along an axis, without the axis."""
        return self.slice(view, {axis: range(position, position + 1)}).squeezed(axis)

    def joined(self, view: View, *groups: Sequence[int]) -> View:
        """Return the view with one axis for each group of its axes."""
        axes = (merged([run for at in group for run in view.axes[at]]) for group in groups)
        return view._replace(axes=tuple(axes))

    def concatenate(self, parts: Sequence[View], axis: int) -> View:
        dtype = promoted(parts)
        parts = [part.typed(dtype) for part in parts if part.size] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        first, total = parts[0], sum(part.shape[axis] for part in parts)
        rests = [part.with_axis(axis, ()) for part in parts]
        if len({rest.shape for rest in rests}) > 1:
            raise NoNormalForm("its shapes do not fit")
        units = {_unrepeated(part, axis) for part in parts}
        if len(units) == 1:
            unit = units.pop()
            return unit.with_axis(axis, merged([(total // unit.shape[axis], 0), *unit.axes[axis]]))
        # Parts of one length are a stack, however the source has merged its axes.
        is_stack = all(part.shape == first.shape for part in parts)
        rests = list(parts) if is_stack else rests
        fitted = rests.copy()
        every = self.loops(fitted)
        if fitted != rests:
            return self.concatenate(list(map(self.copied, parts)), axis)
        order, total = in_order(every, rests), len(parts) if is_stack else total
        operands: list[View] = []
        for at, part in enumerate(parts):
            runs = (() if is_stack else part.axes[axis]) + over(part, at, order).axes[0]
            flat = part._replace(axes=(merged(runs),))
            is_nested = flat.node.kind == "concatenate" and not flat.is_constant
            if is_nested and flat.place == self.whole(flat.node, [flat.node.count]).place:
                operands += [inner.times(flat.factor) for inner in flat.node.operands]
            else:
                operands.append(flat)
        node = self.node("concatenate", operands, total * extent(order), dtype)
        joint = Loop(axis, len(every), total, ())
        return View(node, 0, laid_out(first.rank, [joint, *every], [joint, *order]), dtype)

    def _leading(self, view: View, axes: Sequence[int]) -> tuple[View, list[Loop], list[Loop]]:
        """Return the view as those axes and one for the rest, and its loops: listed and stored."""
        rest = view._replace(
            axes=tuple(() if at in axes else runs for at, runs in enumerate(view.axes))
        )
        every = self.loops([rest])
        order = in_order(every, [rest])
        leading = (*[view.axes[at] for at in axes], *over(rest, 0, order).axes)
        return view._replace(axes=leading), every, order

    def _outermost_first(self, view: View, axes: Sequence[int]) -> list[int]:
        if view.is_constant:
            return sorted(axes)
        return sorted(axes, key=lambda at: ([-abs(stride) for _, stride in view.axes[at]], at))

    def pad(
        self, x: View, fill: View, amounts: dict[int, Amounts], spacing: dict[int, int]
    ) -> View:
        axes = [at for at in range(x.rank) if any(amounts.get(at, ())) or spacing.get(at, 1) > 1]
        if not axes:
            return x
        axes = self._outermost_first(x, axes)
        padding = tuple(amounts.get(at, (0, 0)) for at in axes)
        steps = tuple(spacing.get(at, 1) for at in axes)
        operand, every, order = self._leading(x, axes)
        padded = [
            Loop(at, len(every) + number, (x.shape[at] - 1) * step + 1 + sum(ends), ())
            for number, (at, ends, step) in enumerate(zip(axes, padding, steps, strict=True))
        ]
        if not x.size or min(loop.size for loop in padded) < 1:
            raise NoNormalForm("it pads an empty tensor")
        operands = [operand, self.reshape(fill, ()).typed(x.dtype)]
        attrs = ("padding", padding), ("spacing", steps)
        node = self.node("pad", operands, extent(padded + order), x.dtype, attrs)
        return View(node, 0, laid_out(x.rank, every + padded, padded + order), x.dtype)

    def _unpadded(
        self, x: View, slides: dict[int, Slide], fill: float
    ) -> tuple[View, dict[int, Slide], list[Node]]:
        """Return the image and the slides, with a `pad` ahead of them taken into the window."""
        node = x.node
        if (
            node.kind != "pad"
            or x.offset
            or x.factor <= 0
            or self.uniform(node.operands[1]) != fill
        ):
            return x, slides, []
        inner, axes, widened = node.operands[0], list(x.axes), dict(slides)
        pads = list(zip(inner.shape, node.attr("padding"), node.attr("spacing"), strict=False))
        outer = packed(
            [*[(size - 1) * step + 1 + sum(ends) for size, ends, step in pads], inner.shape[-1]]
        )
        for runs, inner_runs, (_, ends, step) in zip(
            outer, packed(inner.shape), pads, strict=False
        ):
            at = next((at for at in slides if x.axes[at] == runs and slides[at].spacing == 1), None)
            if at is None:
                return x, slides, []
            before, after = slides[at].padding
            widened[at] = slides[at]._replace(
                padding=(before + ends[0], after + ends[1]), spacing=step
            )
            axes[at] = inner_runs
        image = through(x._replace(axes=tuple(axes)), inner)
        return (image.times(x.factor), widened, [node]) if image else (x, slides, [])

    def pool(self, function: str, x: View, slides: dict[int, Slide]) -> View:
        """Return the `max` or the `sum` under each place of a window."""
        # A zero point passes through a maximum.
        shifted = self.shifted(x) if function == "max" else None
        if shifted and (shift := self.uniform(shifted[1])) is not None:
            return self.add(self.pool(function, shifted[0], slides), self.scalar(shift))
        x, slides, absorbed = self._unpadded(x, slides, 0 if function == "sum" else -inf)
        slides = {at: slide.trimmed(x.shape[at]) for at, slide in slides.items()}
        slides = {at: slide for at, slide in slides.items() if slide != Slide()}
        if all(slide == Slide(x.shape[at]) for at, slide in slides.items()):
            return self.reduce(function, x, slides)
        for at, slide in slides.items() if function == "sum" and len(slides) == 1 else ():
            if slide == Slide(x.shape[at], padding=(x.shape[at] - 1, 0)):
                return self.along("cumsum", x, [at], x.dtype)
        axes = self._outermost_first(x, list(slides))
        operand, every, order = self._leading(x, axes)
        places = [
            Loop(at, len(every) + number, slides[at].steps(x.shape[at]), ())
            for number, at in enumerate(axes)
        ]
        factor = x.factor if x.factor > 0 else 1
        rows = operand._replace(
            axes=(operand.axes[-1], *operand.axes[:-1]), factor=x.factor / factor
        )
        attrs = _window([slides[at] for at in axes])
        node = self.node(
            f"{function}_pool", [rows], extent(order + places), x.dtype, attrs, absorbed
        )
        return View(node, 0, laid_out(x.rank, every + places, order + places), x.dtype, factor)

    def convolve(self, image: View, weight: View, groups: int, listed: Sequence[Slide]) -> View:
        """The image is `[batch, features, ...]`, and the weight `[outputs, inputs, ...]`."""
        if image.shape[1] != groups * weight.shape[1] or weight.shape[0] % groups or not image.size:
            raise NoNormalForm("its shapes do not fit")
        image, slides, absorbed = self._unpadded(image, dict(enumerate(listed, 2)), 0)
        slides = {at: slide.trimmed(image.shape[at]) for at, slide in slides.items()}
        shape = [
            image.shape[0],
            weight.shape[0],
            *[slides[at].steps(image.shape[at]) for at in slides],
        ]
        if groups == 1 and all(slide == Slide() for slide in slides.values()):
            return self.reshape(self.contract(image.unsqueezed(1), weight.unsqueezed(), [2]), shape)
        spatial = [at for at in slides if slides[at] != Slide() or image.shape[at] > 1]
        kept = [[at] for at in (0, 1, *spatial)]
        factor = image.factor * (1 if weight.is_constant else weight.factor)
        weight = weight if weight.is_constant else weight.unit()
        operands = [self.joined(image.unit(), *kept), self.joined(weight, *kept)]
        attrs = ("groups", groups), *_window([slides[at] for at in spatial])
        node = self.node("convolve", operands, prod(shape), image.dtype, attrs, absorbed)
        return self.whole(node, shape).times(factor)

    def gather(self, data: View, axes: Sequence[int], coordinates: Sequence[View]) -> View:
        """Return the elements at those coordinates, with the data's other axes last."""
        views = self._coordinates(data, axes, coordinates)
        others = [at for at in range(data.rank) if at not in axes]
        if not views[0].size or not data.size:
            return self.empty([*views[0].shape, *map(data.shape.__getitem__, others)], data.dtype)
        if all(view.is_constant and not view.node.absence for view in views):
            sizes = [data.shape[at] for at in axes]
            arrays = [self.known(view) for view in views]
            if any(
                (abs(2 * at + 1) > 2 * size).any() for at, size in zip(arrays, sizes, strict=True)
            ):
                raise NoNormalForm("it reaches outside a tensor")
            positions = np.asarray(np.ravel_multi_index(tuple(arrays), sizes, mode="wrap"))
            data = self.joined(data, axes, *[[at] for at in others])
            if taken := self._strided(data, positions) or self._rolled(data, positions, min(axes)):
                return taken
            axes, views = [0], [self.literal(positions, "i64")]
            others = list(range(1, data.rank))
        operand, rest, order = self._leading(data, axes)
        every = self.loops(views)
        places = in_order([loop for loop in every if any(loop.strides)], views)
        factor = 1 if data.is_constant else data.factor
        operands = [
            operand.times(1 / factor),
            *[over(view, at, places) for at, view in enumerate(views)],
        ]
        node = self.node("gather", operands, extent(places + order), data.dtype)
        rank = views[0].rank
        moved = {
            loop: loop._replace(
                axis=rank + others.index(loop.axis), number=len(every) + loop.number
            )
            for loop in rest
        }
        stored = places + [moved[loop] for loop in order]
        axes_of_result = laid_out(rank + len(others), [*every, *moved.values()], stored)
        return View(node, 0, axes_of_result, data.dtype, factor)

    def where(self, mask: View, x: View, y: View) -> View:
        """JAX gives NaN for an index that is out of range, where others refuse it."""
        fill, node = self.uniform(y), x.node
        may_guard = node.kind == "gather" and fill is not None and isnan(fill)
        coordinates = (
            zip(node.operands[0].shape, node.operands[1:], strict=False) if may_guard else ()
        )
        for size, index in coordinates:
            limits = []
            for bound in self.parts(mask, "and") or ():
                for less in self.parts(bound, "not") or ():
                    for at, side in enumerate(self.parts(less, "less") or ()):
                        is_index = self._unwrapped(side, size).node is index.node
                        limits.append((at, "index" if is_index else self.uniform(side)))
            if set(limits) == {(0, "index"), (1, 0), (0, size - 1), (1, "index")}:
                return x
        return super().where(mask, x, y)

    def _coordinates(self, data: View, axes: Sequence[int], given: Sequence[View]) -> list[View]:
        return self.alike(list(map(self._unwrapped, given, [data.shape[at] for at in axes])))

    def _unwrapped(self, index: View, size: int) -> View:
        """Return `i` for `where(i < 0, i + size, i)`: a negative index counts from the end."""
        if not index.is_constant and (parts := self.parts(index, "where")):
            mask, wrapped, plain = parts
            for step, number in ((self.parts(wrapped, "add"), size), (self.parts(mask, "less"), 0)):
                if not step or step[0].place != plain.place or self.uniform(step[1]) != number:
                    return index
            return plain
        return index

    def _strided(self, data: View, positions: Array) -> View | None:
        """Return those rows as a view, if their positions have a pattern that strides can say."""
        runs = _pattern(positions.reshape(-1))
        layout = runs is not None and composed(int(positions.flat[0]), (runs,), data.axes[0])
        if not layout:
            return None
        rows = data._replace(offset=data.offset + layout[0], axes=(*layout[1], *data.axes[1:]))
        return self.part(self.reshape(rows, positions.shape + data.shape[1:]))

    def _rolled(self, data: View, positions: Array, axis: int) -> View | None:
        """Return all the rows from some place on, and then those before it, as two slices.

        They are cut at `axis`, where the source has them, as a slice may copy in row order.
        """
        rows = range(data.shape[0])
        start = int(positions.flat[0])
        if positions.size != len(rows) or not np.array_equal(positions, np.roll(rows, -start)):
            return None
        order = [*range(1, axis + 1), 0, *range(axis + 1, data.rank)]
        data = self.transpose(data, order)
        parts = [self.slice(data, {axis: at}) for at in (rows[start:], rows[:start])]
        return self.transpose(
            self.concatenate(parts, axis), list(map(order.index, range(data.rank)))
        )

    def _box(self, coordinates: Sequence[View]) -> list[range] | None:
        """Return the range along each axis, if constant coordinates fill a box in row order."""
        if not all(at.is_constant and at.size and not at.node.absence for at in coordinates):
            return None
        positions = np.array([self.known(at).reshape(-1) for at in coordinates])
        cuts = [range(row[0], row[-1] + 1) for row in positions]
        sizes = list(map(len, cuts))
        if positions.min() < 0 or prod(sizes) != coordinates[0].size:
            return None
        in_row_order = np.indices(sizes).reshape(positions.shape) + positions[:, :1]
        return cuts if np.array_equal(positions, in_row_order) else None

    def overwritten(self, x: View, cuts: dict[int, range], update: View) -> View:
        """Return the tensor with the update at those consecutive positions along some axes."""
        update = self.broadcast(update.typed(x.dtype), self.slice(x, cuts).shape)
        for axis, cut in sorted(cuts.items(), reverse=True):
            outer = self.slice(x, {at: cuts[at] for at in cuts if at < axis})
            ends = range(cut.start), range(cut.start + len(cut), x.shape[axis])
            before, after = (self.slice(outer, {axis: end}) for end in ends)
            update = self.concatenate([before, update, after], axis)
        return update

    def scatter(
        self, data: View, axes: Sequence[int], coordinates: Sequence[View], updates: View, how: str
    ) -> View:
        """The updates have the shape that `gather` would give."""
        views = self._coordinates(data, axes, coordinates)
        rank, others = views[0].rank, [at for at in range(data.rank) if at not in axes]
        order = [*axes, *others]
        back = [order.index(at) for at in range(data.rank)]
        if how in ("replace", "sum") and (cuts := self._box(views)):
            box = self.reshape(updates, [*map(len, cuts), *updates.shape[rank:]])
            box, where = self.transpose(box, back), dict(zip(axes, cuts, strict=True))
            box = self.add(self.slice(data, where), box) if how == "sum" else box
            return self.overwritten(data, where, box)
        operands = [
            self.joined(data, *[[at] for at in axes], others),
            self.joined(updates.typed(data.dtype), range(rank), range(rank, updates.rank)),
            *[self.joined(view, range(rank)) for view in views],
        ]
        node = self.node("scatter", operands, data.size, data.dtype, (("reduction", how),))
        return self.transpose(self.whole(node, [data.shape[at] for at in order]), back)


def _unrepeated(view: View, axis: int) -> View:
    """Return the part that the view repeats along that axis, which may be all of it."""
    runs = view.axes[axis]
    return view.with_axis(axis, runs[1:]) if runs and not runs[0][1] else view


def _window(slides: Sequence[Slide]) -> Attrs:
    return tuple((name, tuple(getattr(slide, name) for slide in slides)) for name in Slide._fields)


def _pattern(positions: Array) -> Axis | None:
    """Return the runs that visit those positions from the first one on, or None."""
    runs: list[tuple[int, int]] = []
    while len(positions) > 1:
        steps = np.diff(positions)
        size = (
            int(np.argmax(steps != steps[0])) + 1 if (steps != steps[0]).any() else len(positions)
        )
        if len(positions) % size or (np.diff(positions.reshape(-1, size)) != steps[0]).any():
            return None
        runs.insert(0, (size, int(steps[0])))
        positions = positions[::size]
    return tuple(runs)
