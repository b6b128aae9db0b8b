"""One spelling for each matrix product: `[batch, rows, summed] x [batch, summed, columns]`."""

from collections.abc import Iterable

from irdump.transforms.normal.algebra import Algebra, is_linear, promoted, varies
from irdump.transforms.normal.builder import extent, in_order, over
from irdump.transforms.normal.nodes import View
from irdump.transforms.normal.strides import composed, laid_out, merged


class Contractions(Algebra):
    def contract(self, one: View, other: View, axes: Iterable[int]) -> View:
        """Return the sum of the products along those axes, which then have the size 1."""
        dtype, axes = promoted([one, other]), set(axes)
        views = self.alike([one.typed(dtype), other.typed(dtype)])
        views.sort(key=lambda view: (view.is_constant, -view.node.products))
        shape = [1 if axis in axes else size for axis, size in enumerate(views[0].shape)]
        if all(views[0].shape[axis] == 1 for axis in axes):
            return self.mul(views[0], views[1])
        if not views[0].size or any(self._is_zero(view) for view in views):
            return self.filled(0, shape, dtype)
        if views[1].is_constant and (absorbed := self._into_weight(views[0], views[1], axes)):
            return absorbed
        return self._contracted(views, axes)

    def _is_zero(self, view: View) -> bool:
        return view.node.array is not None and not view.node.array.any()

    def _into_weight(self, x: View, weight: View, axes: set[int]) -> View | None:
        """Take in a scale and a shift that vary only along what is summed, as a layer norm's do."""

        def is_along_summed(constant: View) -> bool:
            return not any(varies(constant, at) for at in range(x.rank) if at not in axes)

        bias, original = None, x
        if (shifted := self.shifted(x)) and is_along_summed(shifted[1]):
            x, bias = shifted[0], self._contracted([shifted[1], weight], axes)
        if (scaled := self.scaled(x)) and is_along_summed(scaled[1]):
            x, weight = scaled[0], self.pointwise("mul", [weight, scaled[1]], x.dtype)
        if x is original:
            return None
        product = self._contracted([x, weight], axes)
        return self.add(product, bias) if bias else product

    def _contracted(self, views: list[View], axes: set[int]) -> View:
        every = self.loops(views)
        others = [loop for loop in every if loop.axis not in axes]
        summed = in_order([loop for loop in every if loop.axis in axes], views)
        batch, rows, columns = (
            in_order([loop for loop in others if tuple(map(bool, loop.strides)) == uses], views)
            for uses in ((True, True), (True, False), (False, True))
        )
        left, right = (
            over(views[0], 0, batch, rows, summed),
            over(views[1], 1, batch, summed, columns),
        )
        factor = left.factor * (1 if right.is_constant else right.factor)
        operands = [left.unit(), right if right.is_constant else right.unit()]
        stored = batch + rows + columns
        node = self.node("contract", operands, extent(stored), left.dtype)
        return View(node, 0, laid_out(views[0].rank, others, stored), left.dtype, factor)

    def narrowed(self, view: View, depth: int = 0) -> View:
        """Return some columns of a linear layer, such as the queries, as a layer of their own."""
        node = view.node
        if node.kind == "add" and depth < 2 and not node.is_constant:
            parts = [part.times(view.factor) for part in self.parts(view, "add") or ()]
            narrow = [self.narrowed(part, depth + 1) for part in parts]
            is_new = [new is not old for new, old in zip(narrow, parts, strict=True)]
            is_biased = bool(parts) and parts[1].is_constant
            is_layer = is_biased and (is_new[0] or is_linear(parts[0].node))
            if is_layer or (parts and all(is_new)):
                with self.put_down_to(node):
                    return self.add(narrow[0], narrow[1])
            return view
        if not is_linear(node):
            return view
        left, weight = node.operands
        rows, width = left.shape[1], weight.shape[2]
        start, axes = composed(view.offset, view.axes, ((rows, 0), (width, 1))) or (0, ())
        runs = merged(
            sorted((run for axis in axes for run in axis if run[1]), key=lambda run: -run[1])
        )
        if len(runs) != 1 or runs[0][1] != 1 or (count := runs[0][0]) == width:
            return view
        layout = composed(view.offset, view.axes, ((rows, count), (width, 1)))
        columns = composed(start, (runs,), weight.axes[2])
        if not layout or not columns:
            return view
        weight = weight._replace(
            offset=weight.offset + columns[0], axes=weight.axes[:2] + columns[1]
        )
        with self.put_down_to(node):
            node = self.node("contract", [left, weight], rows * count, node.dtype)
        return view._replace(node=node, offset=layout[0] - start, axes=layout[1])
