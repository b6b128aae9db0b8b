"""One spelling for a part of a tensor, whether it is cut out before a layer or after it."""

from bisect import bisect_right
from itertools import accumulate

from irdump.transforms.normal.algebra import is_linear
from irdump.transforms.normal.builder import extent
from irdump.transforms.normal.contractions import Contractions
from irdump.transforms.normal.evaluation import through
from irdump.transforms.normal.nodes import View
from irdump.transforms.normal.strides import Loop, composed, laid_out, loops, merged, misfit, reach

_MOST_LAYERS = 4


class Parts(Contractions):
    def part(self, view: View, layers: int = 0) -> View:
        """Return a view of a part of a node, by way of what only that part comes from.

        `layers` counts the linear layers that the cut has already moved ahead of.
        """
        node = view.node
        if node.kind == "concatenate" and not view.is_constant:
            starts = [0, *accumulate(part.size for part in node.operands)]
            first, last = (bisect_right(starts, view.offset + at) - 1 for at in reach(view.runs))
            parts = node.operands[first : last + 1]
            moved = view._replace(offset=view.offset - starts[first])
            if len(parts) == 1:
                inner = through(moved, parts[0])
                return inner.times(view.factor).typed(view.dtype) if inner else view
            if len(parts) < len(node.operands):
                count = starts[last + 1] - starts[first]
                return moved._replace(
                    node=self.node(node.kind, parts, count, node.dtype, (), [node])
                )
        return self._narrowed(view, layers) if view.distinct < view.node.count else view

    def _narrowed(self, view: View, layers: int, depth: int = 0) -> View:
        """Return some rows and columns of a linear layer as a layer of their own."""
        node = view.node
        if node.kind == "add" and depth < 2 and not node.is_constant:
            parts = [part.times(view.factor) for part in self.parts(view, "add") or ()]
            narrow = [self._narrowed(part, layers, depth + 1) for part in parts]
            is_new = [new is not old for new, old in zip(narrow, parts, strict=True)]
            is_biased = bool(parts) and parts[1].is_constant
            is_layer = is_biased and (is_new[0] or is_linear(parts[0].node))
            if is_layer or (parts and all(is_new)):
                with self.put_down_to(node):
                    return self.add(narrow[0], narrow[1])
            return view
        return self._rows(self._columns(view), layers) if is_linear(node) else view

    def _columns(self, view: View) -> View:
        """Queries and keys come of one matrix, or of one each."""
        node = view.node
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

    def _rows(self, view: View, layers: int) -> View:
        """A recurrent layer multiplies its input step by step, or all at once and then cuts it."""
        left, weight = view.node.operands
        count, width = left.shape[1], weight.shape[2]
        rows, columns = (
            composed(view.offset, view.axes, ((count, at), (width, 1 - at))) for at in (1, 0)
        )
        if not rows or not columns or misfit([rows[1], columns[1]]) is not None:
            return view
        every = loops(rows[1], columns[1])
        kept = sorted((at for at in every if at.strides[0]), key=lambda at: -at.strides[0])
        runs = merged([(loop.size, loop.strides[0]) for loop in kept])
        taken = composed(rows[0], (runs,), left.axes[1])
        if not taken or extent(kept) >= count:
            return view
        left = left._replace(offset=left.offset + taken[0], axes=((), *taken[1], left.axes[2]))
        with self.put_down_to(view.node):
            left = self.part(left, layers + 1) if layers < _MOST_LAYERS else left
            product = self.contract(left.unsqueezed(3), weight.unsqueezed(1), [2])
        new_rows = laid_out(view.rank, every, [*kept, Loop(view.rank, len(every), width, ())])
        both = loops(new_rows, columns[1])
        axes = (
            merged([(loop.size, sum(loop.strides)) for loop in both if loop.axis == axis])
            for axis in range(view.rank)
        )
        layout = view._replace(offset=columns[0], axes=tuple(axes))
        return self.moved(product, layout).times(view.factor).typed(view.dtype)
