"""One spelling for each matrix product: `[batch, rows, summed] x [batch, summed, columns]`."""

from collections.abc import Iterable

from irdump.transforms.normal.algebra import Algebra, promoted, varies
from irdump.transforms.normal.builder import extent, in_order, over
from irdump.transforms.normal.nodes import View
from irdump.transforms.normal.strides import laid_out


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
