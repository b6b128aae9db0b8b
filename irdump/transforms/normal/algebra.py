"""One spelling for each piece of arithmetic.

Constants move outwards, where they meet and merge: `(x * a + b) * c` is `x * ac + bc`. A scale
or shift beside a product goes into its weight and bias, which is how a batch norm is folded.
"""

from collections.abc import Iterable, Sequence
from math import inf, isfinite

import numpy as np

from irdump.transforms.normal.builder import Builder, extent, in_order, over
from irdump.transforms.normal.evaluation import through
from irdump.transforms.normal.nodes import Attrs, Node, NoNormalForm, View, family
from irdump.transforms.normal.strides import laid_out

# Added to a score, this leaves nothing of it after a softmax. It is what Core ML masks with.
_MASKED = -3e4
_LOWEST = -1e30
_MOST_MASKED = 1 << 24


class Algebra(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._scores: dict[Node, tuple[View, tuple[int, ...], View]] = {}
        """For each softmax: what the source gave it, the axes, and its result."""

    def parts(self, view: View, kind: str) -> list[View] | None:
        """Return what went into the view's elements, if its node is of that element-wise kind."""
        node = view.node
        if node.kind != kind or family(node.dtype) != family(view.dtype):
            return None
        parts = [part for operand in node.operands if (part := through(view, operand))]
        return parts if len(parts) == len(node.operands) else None

    def shifted(self, view: View) -> tuple[View, View] | None:
        """Return `x` and the constant `c` if the view is `x + c`."""
        if view.is_constant or view.node.kind != "add" or not view.node.operands[1].is_constant:
            return None
        parts = self.parts(view, "add") if view.is_float else None
        return (parts[0].times(view.factor), parts[1].times(view.factor)) if parts else None

    def scaled(self, view: View) -> tuple[View, View] | None:
        """Return `x` and the constant `c` if the view is `x * c`."""
        if view.is_constant or view.node.kind != "mul" or not view.node.operands[1].is_constant:
            return None
        parts = self.parts(view, "mul") if view.is_float else None
        return (parts[0].times(view.factor), parts[1]) if parts else None

    def ordered(self, *views: View) -> list[View]:
        """Return the operands of a commutative function in one shape and type, constants last."""
        dtype = promoted(views)
        listed = [self.compacted(view).typed(dtype) for view in views]
        return sorted(self.alike(listed), key=_precedence)

    def add(self, one: View, other: View, absorbed: Sequence[Node] = ()) -> View:
        x, y = self.ordered(one, other)
        constant = self.uniform(y)
        if constant == 0 or self.uniform(x) == 0:
            return x if constant == 0 else y
        if x.is_float and not x.is_constant:
            rewritten = self._shift(x, y, absorbed) if y.is_constant else self._sum(x, y)
            if rewritten:
                return rewritten
        return self.pointwise("add", [x, y], x.dtype, (), absorbed)

    def _shift(self, x: View, y: View, absorbed: Sequence[Node]) -> View | None:
        if shifted := self.shifted(x):
            return self.add(shifted[0], self.add(shifted[1], y), [x.node, *absorbed])
        node, constant = x.node, self.uniform(y)
        # A quantised table loses its zero point only after it has been looked into.
        if node.kind == "gather" and node.operands[0].is_constant and constant is not None:
            table = self.add(node.operands[0].typed(x.dtype), self.scalar(constant / x.factor))
            operands = [table, *node.operands[1:]]
            return x._replace(node=self.node("gather", operands, node.count, x.dtype, (), [node]))
        return None

    def _sum(self, x: View, y: View) -> View | None:
        if x.place == y.place:
            return self.mul(x.unit(), self.scalar(x.factor + y.factor))
        # Two linear layers that are added have one bias, as the gates of a recurrent cell do.
        (left, left_bias), (right, right_bias) = (self.shifted(at) or (at, None) for at in (x, y))
        if (left_bias or right_bias) and is_linear(left.node) and is_linear(right.node):
            total = self.add(left, right)
            for bias, term in ((left_bias, x), (right_bias, y)):
                total = self.add(total, bias, [term.node]) if bias else total
            return total
        rewritten = self._factored(x, y) or self._blended(x, y) or self._blended(y, x)
        return rewritten or self._log_softmax(x, y) or self._log_softmax(y, x)

    def _blended(self, x: View, b: View) -> View | None:
        """Return `a * z + b * (1 - z)` for `(a - b) * z + b`. A GRU is written both ways."""
        for step, share in _both_ways(self.parts(x, "mul")):
            step = step.times(x.factor)
            terms = [part.times(step.factor) for part in self.parts(step, "add") or ()]
            for a, minus in [(self.scalar(0), step), *_both_ways(terms)]:
                if minus == b.times(-1) and share.node.kind == "sigmoid":
                    rest = self.add(share.times(-1), self.scalar(1))
                    return self.add(self.mul(a, share), self.mul(b, rest), [x.node])
        return None

    def _factored(self, x: View, y: View) -> View | None:
        """Return `(a + b) * c` for `a * c + b * c`, which is how some write a normalisation."""
        # Its bias may be in either term, and its scale in both.
        for one, other in ((x, y), (y, x)):
            shifted = self.shifted(one) if other.node.kind == "mul" else None
            if shifted and (inner := self._factored(shifted[0], other)):
                return self.add(inner, shifted[1], [one.node])
        if x.node.kind == y.node.kind == "mul":
            first, second = self.scaled(x), self.scaled(y)
            if first and second and first[1] == second[1]:
                inner = self._factored(first[0], second[0])
                return inner and self.mul(inner, first[1], [x.node, y.node])
            left, right = self.parts(x, "mul") or [], self.parts(y, "mul") or []
            for a, common in (left, left[::-1]) if left and right else ():
                for b, other in (right, right[::-1]):
                    if common.place == other.place and not common.is_constant:
                        return self.mul(self.add(a.times(x.factor), b.times(y.factor)), common)
        return None

    def mul(self, one: View, other: View, absorbed: Sequence[Node] = ()) -> View:
        x, y = self.ordered(one, other)
        if not x.is_float:
            kind = "and" if x.dtype == "bool" else "mul"
            return x if self.uniform(y) == 1 else self.pointwise(kind, [x, y], x.dtype)
        for tensor, scalar in ((x, y), (y, x)):
            if (constant := self.uniform(scalar)) is not None and isfinite(constant):
                return tensor.times(constant) if constant else self.filled(0, x.shape, x.dtype)
        if x.is_constant:
            return self.pointwise("mul", [x, y], x.dtype)
        if rewritten := self._scale(x, y, absorbed) if y.is_constant else self._product(x, y):
            return rewritten
        factor = x.factor * (1 if y.is_constant else y.factor)
        operands = [x.unit(), y if y.is_constant else y.unit()]
        return self.pointwise("mul", operands, x.dtype, (), absorbed).times(factor)

    def _scale(self, x: View, y: View, absorbed: Sequence[Node]) -> View | None:
        if shifted := self.shifted(x):
            inner, shift = shifted
            return self.add(self.mul(inner, y, absorbed), self.mul(shift, y), [x.node, *absorbed])
        if scaled := self.scaled(x):
            return self.mul(scaled[0], self.mul(scaled[1], y), [x.node, *absorbed])
        node = x.node
        is_product = is_linear(node) or (node.kind == "convolve" and node.operands[1].is_constant)
        if not is_product or not x.is_whole:
            return None
        # The scale goes into the weight if it varies only along the features of the result.
        image, weight = node.operands
        features = weight.shape[-1 if node.kind == "contract" else 0]
        outer = node.count // features if node.kind == "contract" else image.shape[0]
        views = [x, y]
        order = in_order(self.loops(views), views)
        flat = over(views[1], 1, order)
        scale = self.reshape(flat, (outer, features, node.count // features // outer))
        if any(stride for axis in scale.axes[::2] for _, stride in axis):
            return None
        scale = scale._replace(
            axes=(scale.axes[1], *[()] * (node.kind != "contract") * (weight.rank - 1))
        )
        operands = [image, self.mul(weight, scale)]
        folded = self.node(
            node.kind, operands, node.count, node.dtype, node.attrs, [node, *absorbed]
        )
        return x._replace(node=folded)

    def _product(self, x: View, y: View) -> View | None:
        (base, exponent), (other, other_exponent) = self._as_power(x), self._as_power(y)
        are_whole = all(at > 0 and not at % 1 for at in (exponent, other_exponent))
        if base.place == other.place and are_whole:
            return self.power(base, exponent + other_exponent).times(x.factor * y.factor)
        for one, other in ((x, y), (y, x)):
            if scaled := self.scaled(one):
                return self.mul(self.mul(scaled[0], other), scaled[1], [one.node])
            if softmax := self._softmax(one, other):
                return softmax
        return None

    def _as_power(self, view: View) -> tuple[View, float]:
        """Return the base and the exponent, without the view's factor."""
        parts = self.parts(view, "power")
        if parts and parts[0].factor == 1:
            return parts[0], view.node.attr("exponent")
        return view.unit(), 1

    def power(self, x: View, exponent: float) -> View:
        if exponent == 1:
            return x
        if not x.is_constant and (x.factor > 0 or not exponent % 1):
            factor, (base, inner) = x.factor**exponent, self._as_power(x)
            if not exponent % 2 and (parts := self.parts(x, "abs")):
                return self.power(parts[0], exponent).times(factor)
            if inner != 1 and -1 in (inner, exponent):
                return self.power(base, inner * exponent).times(factor)
            if x.factor != 1:
                return self.power(x.unit(), exponent).times(factor)
        return self.pointwise("power", [x], x.dtype, (("exponent", float(np.float32(exponent))),))

    def clip(self, x: View, low: float, high: float) -> View:
        low, high = (-inf if low < _LOWEST else low), (inf if high > -_LOWEST else high)
        if (low, high) == (-inf, inf):
            return x
        factor, absorbed = x.factor, []
        x, (low, high) = x.unit(), sorted([min(low, high) / factor, high / factor])
        if not x.is_constant and (parts := self.parts(x, "clip")):
            bounds = [self.uniform(bound) or 0.0 for bound in parts[1:]]
            x, absorbed = parts[0], [x.node]
            low, high = (min(max(bound, low), high) for bound in bounds)
        operands = [x, self.scalar(low), self.scalar(high)]
        return self.pointwise("clip", operands, x.dtype, (), absorbed).times(factor)

    def negation(self, x: View) -> View:
        if x.dtype != "bool":
            return self.add(self.mul(x, self.scalar(-1, x.dtype)), self.scalar(-1, x.dtype))
        parts = self.parts(x, "not")
        return parts[0] if parts else self.pointwise("not", [x], "bool")

    def where(self, mask: View, x: View, y: View) -> View:
        dtype = promoted([x, y])
        mask, x, y = self.alike([*map(self.compacted, (mask, x.typed(dtype), y.typed(dtype)))])
        if (constant := self.uniform(mask)) is not None:
            return x if constant else y
        if parts := self.parts(mask, "not"):
            mask, x, y = parts[0], y, x
        if self.uniform(x) == 0 and self._is_guard(mask, y):
            return y
        # Filling with the lowest number is adding it.
        zero = self.scalar(0, dtype)
        if not x.is_constant and (self.uniform(y) or 0) < _LOWEST and x.is_float:
            return self.add(x, self.where(mask, zero, y))
        if not y.is_constant and (self.uniform(x) or 0) < _LOWEST and y.is_float:
            return self.add(y, self.where(mask, x, zero))
        return self.pointwise("where", [mask, x, y], dtype)

    def _is_guard(self, mask: View, softmax: View) -> bool:
        """Return whether the mask finds just the rows of a softmax that were masked as a whole."""
        if softmax.node not in self._scores:
            return False
        scores, axes, result = self._scores[softmax.node]
        is_masked = self.pointwise("equal", self.ordered(scores, self.scalar(-inf)), "bool")
        rows = self.broadcast(self.reduce("all", is_masked, axes), scores.shape)
        guards = [self.pointwise("is_nan", [softmax], "bool").place]
        return mask.place in guards + [rows.place] * (result.place == softmax.place)

    def along(self, kind: str, x: View, axes: Iterable[int], dtype: str, attrs: Attrs = ()) -> View:
        """Return a node that works along those axes as one, and keeps the shape."""
        views, axes = [x], set(axes)
        every = self.loops(views)
        rows = in_order([loop for loop in every if loop.axis not in axes], views)
        row = [loop for loop in every if loop.axis in axes]
        row = in_order(row, views) if "softmax" in kind else row
        node = self.node(kind, [over(x, 0, rows, row)], x.size, dtype, attrs)
        return View(node, 0, laid_out(x.rank, every, rows + row), dtype)

    def reduce(self, function: str, x: View, axes: Iterable[int], attrs: Attrs = ()) -> View:
        """Return the reduction, in which each of those axes has the size 1."""
        if not x.size:
            raise NoNormalForm("it reduces an empty tensor")
        views, axes, is_position = [x], set(axes), function.startswith("arg")
        every = self.loops(views)
        others = [loop for loop in every if loop.axis not in axes]
        rows = in_order([loop for loop in others if loop.strides[0]], views)
        row = [loop for loop in every if loop.axis in axes]
        if not (row or is_position):
            return x
        is_linear_in_x = function == "sum" or (function in ("max", "min") and x.factor > 0)
        factor = x.factor if is_linear_in_x else 1
        matrix = over(x, 0, rows, row if is_position else in_order(row, views))
        matrix = matrix.unit() if is_linear_in_x else matrix
        kind, dtype = (function, "i64") if is_position else (f"reduce_{function}", x.dtype)
        node = self.node(kind, [matrix], extent(rows), dtype, attrs)
        return View(node, 0, laid_out(x.rank, others, rows), dtype, factor)

    def softmax(self, scores: View, axes: Sequence[int], is_log: bool = False) -> View:
        x = scores
        # Subtracting the largest of a row changes nothing.
        for term, rest in _both_ways(self.parts(x, "add")):
            if term.node.kind == "reduce_max" and not any(varies(term, axis) for axis in axes):
                x = rest.times(x.factor)
        kind = "log_softmax" if is_log else "softmax"
        result = self.along(kind, self._masked(x, axes), axes, x.dtype)
        self._scores[result.node] = (x, tuple(axes), result)
        return result

    def _masked(self, scores: View, axes: Sequence[int]) -> View:
        """Return the scores, with minus infinity for whichever very low number masks them."""
        for mask, rest in _both_ways(self.parts(scores, "add")):
            mask, rest = mask.times(scores.factor), rest.times(scores.factor)
            if mask.is_constant and not mask.node.absence and mask.distinct <= _MOST_MASKED:
                compact = tuple(
                    axis if varies(mask, at) else () for at, axis in enumerate(mask.axes)
                )
                numbers = self.known(mask._replace(axes=compact))
                is_low = numbers <= _MASKED
                if np.isfinite(numbers[is_low]).any() and not is_low.all(tuple(axes)).any():
                    lowered = self.literal(np.where(is_low, -inf, numbers), mask.dtype)
                    return self.add(rest, lowered, [scores.node])
            elif parts := self.parts(mask, "where"):
                fills = [self.uniform(part.times(mask.factor)) for part in parts[1:]]
                if 0 in fills and min(fill or 0 for fill in fills) < _LOWEST:
                    exact = [self.scalar(-inf if fill else 0, mask.dtype) for fill in fills]
                    return self.add(rest, self.where(parts[0], *exact), [scores.node])
        return scores

    def _summed_axes(self, powers: View, total: View) -> list[int] | None:
        """Return the axes along which `total` is the sum of `powers`, but for a factor."""
        if total.node.kind != "reduce_sum" or total.node.operands[0].node is not powers.node:
            return None
        axes = [axis for axis in range(total.rank) if not varies(total, axis)]
        again = self.broadcast(self.reduce("sum", powers, axes), total.shape)
        return axes if again.place == total.place else None

    def _softmax(self, powers: View, inverse: View) -> View | None:
        if powers.node.kind != "exp":
            return None
        exponents, (total, exponent) = self.parts(powers, "exp"), self._as_power(inverse)
        axes = self._summed_axes(powers, total) if exponent == -1 else None
        if not exponents or axes is None:
            return None
        return self.softmax(exponents[0], axes).times(powers.factor * inverse.factor)

    def _log_softmax(self, x: View, logarithm: View) -> View | None:
        parts = self.parts(logarithm, "log") if logarithm.factor == -1 else None
        if not parts or parts[0].factor != 1 or parts[0].node.kind != "reduce_sum":
            return None
        axes = self._summed_axes(self.pointwise("exp", [x], x.dtype), parts[0])
        return None if axes is None else self.softmax(x, axes, is_log=True)

    def logarithm(self, x: View) -> View:
        if x.node.kind == "softmax" and x.factor == 1:
            node = x.node
            return x._replace(node=self.node("log_softmax", node.operands, node.count, node.dtype))
        return self.pointwise("log", [x], x.dtype)


def is_linear(node: Node) -> bool:
    """Return whether it multiplies by one constant matrix."""
    if node.kind != "contract" or node.is_constant:
        return False
    return node.operands[1].is_constant and not node.operands[1].axes[0]


def promoted(views: Sequence[View]) -> str:
    """Return the type that a function of these is computed in."""
    ranks = {"bool": 0, "int": 1, "float": 2}
    return max(views, key=lambda view: (ranks[family(view.dtype)], not view.is_constant)).dtype


def _precedence(view: View) -> tuple[bool, int, int, int, str]:
    node = view.node
    return view.is_constant, -node.products, -view.distinct, -node.depth, node.kind


def varies(view: View, axis: int) -> bool:
    return any(stride for _, stride in view.axes[axis])


def _both_ways(parts: list[View] | None) -> list[list[View]]:
    return [parts[::-1], parts] if parts else []
