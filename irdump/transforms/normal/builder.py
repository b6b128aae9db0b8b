"""Makes nodes, each only once, and the views that stand for movements."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from irdump.decoding.weights import contents_of
from irdump.errors import IrdumpError
from irdump.model import Operand, Operation
from irdump.model.dtypes import code_bits
from irdump.transforms.normal.evaluation import Evaluator, check_size, numpy_type, through
from irdump.transforms.normal.nodes import (
    LITERAL,
    STORED,
    UNKNOWN,
    Array,
    Attrs,
    Node,
    NoNormalForm,
    View,
    coarsest,
    family,
)
from irdump.transforms.normal.strides import Loop, laid_out, loops, merged, misfit, packed

SMALL = 1 << 13
"""A constant of at most so many elements is computed at once, and kept."""

_MOST_COMPACTED = 1 << 20
_MOST_ORIGINS = 8
_PRODUCTS = ("contract", "convolve")


class Builder:
    def __init__(self) -> None:
        self.origins: tuple[Operation, ...] = ()
        """The operation that is being lowered, which new nodes are put down to."""
        self.precisions: set[str | None] = set()
        """That of each weight, even of one that has become a factor."""
        self._nodes: dict[Hashable, Node] = {}
        self._compacted: dict[View, View] = {}

    def node(
        self,
        kind: str,
        operands: Sequence[View],
        count: int,
        dtype: str,
        attrs: Attrs = (),
        absorbed: Sequence[Node] = (),
    ) -> Node:
        """Return the one node that computes this, in place of those that it `absorbed`."""
        key = kind, count, family(dtype), attrs, *[(view.place, view.factor) for view in operands]
        if key in self._nodes:
            return self._nodes[key]
        above = [view.node for view in operands]
        origins = [*(origin for node in absorbed for origin in node.origins), *self.origins]
        node = self._nodes[key] = Node(kind, count, dtype, tuple(operands), attrs)
        node.origins = _distinct(origins)[-_MOST_ORIGINS:]
        node.is_constant = bool(above) and kind != UNKNOWN and all(at.is_constant for at in above)
        if not node.is_constant:
            node.depth = 1 + max([at.depth for at in above], default=0)
            node.products = (kind in _PRODUCTS) + max([at.products for at in above], default=0)
            return node
        node.weights = _distinct([weight for at in above for weight in at.weights])[:_MOST_ORIGINS]
        node.absence = next(filter(None, [at.absence for at in above]), None)
        narrowed = dtype if kind == "narrow" and family(dtype) == "float" else None
        node.precision = coarsest([narrowed, *[at.precision for at in above]])
        node.is_summed = kind in _PRODUCTS or any(at.is_summed for at in above)
        if count <= SMALL and all(at.array is not None for at in above):
            node.array = Evaluator().flat(node)
        return node

    @contextmanager
    def put_down_to(self, node: Node) -> Iterator[None]:
        """Give the nodes that are made meanwhile the origins of that one."""
        origins, self.origins = self.origins, node.origins
        try:
            yield
        finally:
            self.origins = origins

    def whole(self, node: Node, shape: Sequence[int]) -> View:
        return View(node, 0, packed(shape), node.dtype)

    def stored(self, operand: Operand, shape: Sequence[int], dtype: str) -> View:
        """Return a weight. Only a small one is read now."""
        # Each trip of a loop asks for the weights of its body again.
        if node := self._nodes.get(id(operand)):
            return self.whole(node, shape)
        node = Node(STORED, prod(shape), dtype, is_constant=True, weights=(operand,))
        is_coarse = dtype != "bool" and (code_bits(dtype) or 64) < 32
        node.precision = dtype if is_coarse or operand.quantization else None
        self.precisions.add(node.precision)
        contents = contents_of(operand)
        node.absence = contents.absence() if contents else "the file does not hold its numbers"
        if not node.count:
            return self.empty(shape, dtype)
        if node.count <= SMALL and not node.absence:
            try:
                node.array = Evaluator().flat(node)
            except IrdumpError as error:
                node.absence = str(error)
        self._nodes[id(operand)] = node
        return self.whole(node, shape)

    def literal(self, array: Any, dtype: str) -> View:
        """Return a constant that no file holds."""
        array = np.asarray(array)
        if array.size == 1:
            return self.broadcast(self.scalar(array.item(), dtype), array.shape)
        flat = array.astype(numpy_type(dtype)).reshape(-1)
        node = Node(LITERAL, flat.size, dtype, is_constant=True, array=flat)
        if flat.size <= SMALL:
            node = self._nodes.setdefault((dtype, flat.tobytes()), node)
        return self.whole(node, array.shape)

    def scalar(self, value: float, dtype: str = "f32") -> View:
        kind = family(dtype)
        value = {"float": float, "int": int, "bool": bool}[kind](value)
        if (node := self._nodes.get((kind, value))) is None:
            node = Node(LITERAL, 1, dtype, is_constant=True, array=np.array([value]))
            self._nodes[kind, value] = node
        return View(node, 0, (), dtype)

    def filled(self, value: float, shape: Sequence[int], dtype: str) -> View:
        return self.broadcast(self.scalar(value, dtype), shape)

    def empty(self, shape: Sequence[int], dtype: str) -> View:
        return self.scalar(0, dtype)._replace(axes=tuple(merged([(size, 0)]) for size in shape))

    def iota(self, shape: Sequence[int], axis: int) -> View:
        """Return each element's position along that axis."""
        check_size(shape[axis])
        sizes = [size if at == axis else 1 for at, size in enumerate(shape)]
        return self.broadcast(self.literal(np.arange(shape[axis]).reshape(sizes), "i64"), shape)

    def known(self, view: View) -> Array:
        """Return the elements of a constant that the operation's meaning rests on."""
        if not view.is_constant:
            raise NoNormalForm("its sizes or axes depend on the data")
        if view.node.absence:
            raise NoNormalForm(view.node.absence)
        check_size(view.size)
        evaluator = Evaluator()
        if view.node.count <= SMALL:
            view.node.array = evaluator.flat(view.node)
        return evaluator.numbers(view)

    def compacted(self, view: View) -> View:
        """Return a constant as a broadcast, along each run in which its numbers only repeat."""
        if not view.is_constant or view.node.absence or not 0 < view.distinct <= _MOST_COMPACTED:
            return view
        if view.node.kind == LITERAL and view.node.count == 1:
            return view
        if view not in self._compacted:
            runs = [run for axis in view.axes for run in axis if run[1]]
            array = self.known(view._replace(axes=tuple((run,) for run in runs)))
            varying = {run for at, run in enumerate(runs) if (array != array.take([0], at)).any()}
            axes = [[run if run in varying else (run[0], 0) for run in axis] for axis in view.axes]
            self._compacted[view] = (
                view._replace(axes=tuple(map(merged, axes)))
                if varying
                else self.filled(array.flat[0], view.shape, view.dtype)
            )
        return self._compacted[view]

    def uniform(self, view: View) -> float | None:
        """Return the number in every place of a constant, or None."""
        view = self.compacted(view)
        if view.node.kind != LITERAL or view.node.count > 1 or view.node.array is None:
            return None
        return float(view.node.array[0]) * view.factor

    def copied(self, view: View) -> View:
        """Return the view of a node that holds these elements in row order."""
        flat = view._replace(axes=(view.runs,), factor=1.0)
        node = self.node("copy", [flat], view.size, view.dtype)
        return self.whole(node, view.shape).times(view.factor).typed(view.dtype)

    def moved(self, view: View, layout: View) -> View:
        """Return the elements that `layout` takes from the flattened view."""
        return through(layout, view) or through(layout, self.copied(view)) or layout

    def reshape(self, view: View, shape: Sequence[int]) -> View:
        if min(shape, default=0) < 0 or prod(shape) != view.size:
            raise NoNormalForm("its shapes do not fit")
        if not view.size:
            return self.empty(shape, view.dtype)
        return (
            view if view.shape == tuple(shape) else self.moved(view, self.whole(view.node, shape))
        )

    def transpose(self, view: View, order: Sequence[int]) -> View:
        if sorted(at % view.rank for at in order) != list(range(view.rank)):
            raise NoNormalForm("its axes do not fit")
        return view._replace(axes=tuple(view.axes[at] for at in order))

    def broadcast(self, view: View, shape: Sequence[int]) -> View:
        """Return the view in that shape. Its axes are the last ones."""
        if view.shape == tuple(shape):
            return view
        axes = ((),) * (len(shape) - view.rank) + view.axes
        own = (1,) * (len(shape) - view.rank) + view.shape
        if len(own) != len(shape) or any(
            new < 0 or old not in (1, new) for old, new in zip(own, shape, strict=True)
        ):
            raise NoNormalForm("its shapes do not fit")
        repeated = (axis or merged([(size, 0)]) for axis, size in zip(axes, shape, strict=True))
        return view._replace(axes=tuple(repeated))

    def alike(self, views: Sequence[View]) -> list[View]:
        """Return the views, broadcast to one shape."""
        shapes = {view.shape for view in views}
        if len(shapes) == 1:
            return list(views)
        shape = np.broadcast_shapes(*shapes)
        return [self.broadcast(view, shape) for view in views]

    def loops(self, views: list[View]) -> list[Loop]:
        """Return the loops over views of one shape. One that fits no loop is replaced by a copy."""
        order = sorted(range(len(views)), key=lambda at: views[at].is_constant)
        while (at := misfit([views[at].axes for at in order])) is not None:
            views[order[at]] = self.copied(views[order[at]])
        return list(loops(*[view.axes for view in views]))

    def pointwise(
        self,
        kind: str,
        operands: Sequence[View],
        dtype: str,
        attrs: Attrs = (),
        absorbed: Sequence[Node] = (),
    ) -> View:
        """Return an element-wise node as it stands."""
        views = self.alike(operands)
        if not views[0].size:
            return self.empty(views[0].shape, dtype)
        every = self.loops(views)
        kept = in_order([loop for loop in every if any(loop.strides)], views)
        flat = [over(view, at, kept) for at, view in enumerate(views)]
        node = self.node(kind, flat, extent(kept), dtype, attrs, absorbed)
        return View(node, 0, laid_out(views[0].rank, every, kept), dtype)


def in_order(listed: list[Loop], views: Sequence[View]) -> list[Loop]:
    """Return the loops in the order in which the views lie. How a constant lies is an accident."""
    leaders = [at for at, view in enumerate(views) if not view.is_constant]
    return sorted(listed, key=lambda loop: [-abs(loop.strides[at]) for at in leaders])


def over(view: View, at: int, *groups: Sequence[Loop]) -> View:
    """Return the view at that position in the loops, with an axis for each group of them."""
    axes = [merged([(loop.size, loop.strides[at]) for loop in group]) for group in groups]
    return view._replace(axes=tuple(axes))


def extent(listed: Sequence[Loop]) -> int:
    return prod([loop.size for loop in listed])


def _distinct(records: list[Any]) -> tuple[Any, ...]:
    return tuple({id(record): record for record in records}.values())
