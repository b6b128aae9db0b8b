"""The values of two files that are the same tensor, and how their layouts relate."""

from collections.abc import Hashable
from itertools import pairwise
from math import isclose

from irdump.analysis.compare.changes import Pair
from irdump.analysis.compare.conversions.sides import Side, computed_operands
from irdump.analysis.compare.conversions.verification import Verification
from irdump.model import Operand
from irdump.model.walks import postorder
from irdump.transforms.normal.nodes import Node, View, family

Values = dict[Node, list[tuple[Operand, View]]]

_MOST_TRIED = 4


def value_pairs(verification: Verification) -> list[Pair]:
    """Return a pair for each node that both files have a whole value of, in A's order."""
    ones, others = _values(verification.a), _values(verification.b)
    partners = {
        one: (other, verification.relations[one].ratio or 1.0)
        for one, other in verification.partners.items()
        if one in verification.aligned
    }
    _add_bypassed(partners, verification, ones, others)
    pairs = []
    for node in filter(partners.__contains__, ones):
        other, ratio = partners[node]
        candidates = [
            (a, view_a, b, view_b, ratio * view_b.factor / view_a.factor)
            for a, view_a in ones[node][:_MOST_TRIED]
            for b, view_b in others.get(other, [])[:_MOST_TRIED]
        ]
        # The first values that need no scaling, and if possible no permutation either.
        candidates.sort(key=lambda at: (not _is_one(at[4]), at[1].shape != at[3].shape))
        for a, view_a, b, view_b, scale in candidates[:1]:
            if layout := _relation(view_a, view_b):
                scale = 1.0 if _is_one(scale) else scale
                pairs.append(Pair(a.id, b.id, a.name, b.name, view_a.shape, *layout, scale))
    return pairs


def _is_one(scale: float) -> bool:
    return isclose(scale, 1, rel_tol=1e-3)


def _values(side: Side) -> Values:
    """Return, for each computed node, the source's operands that hold all of it."""
    normal, values = side.normal, Values()
    originals = {codes: x for (codes, _, _), x in normal.terms.unquantized.items()}
    dtypes = normal.shared.dialect.dtypes(normal.graph) if originals else {}
    for operand_id, held in normal.views.items():
        operand, view = normal.graph.operand(operand_id), originals.get(held, held)
        if not operand or not view.size or view.is_constant or not view.is_whole:
            continue
        # A pair relates the numbers that codes stand for, and never the codes.
        is_integer = family(dtypes.get(operand_id) or "f32") == "int" and not operand.quantization
        if not (is_integer and view.is_float and held not in originals):
            values.setdefault(view.node, []).append((operand, view))
    return values


def _add_bypassed(
    partners: dict[Node, tuple[Node, float]],
    verification: Verification,
    ones: Values,
    others: Values,
) -> None:
    """Pair the values that folding has bypassed on both sides, such as a layer norm's result."""
    a, b = verification.a, verification.b

    def key(node: Node, above: list[Node | None]) -> Hashable:
        reads = [
            (view.distinct, len(view.node.weights))
            if view.is_constant
            else (at, view.offset, view.axes, f"{view.factor:.4g}")
            for view, at in zip(node.operands, above, strict=True)
        ]
        return node.kind, node.attrs, node.count, *reads

    def bypassed(side: Side, values: Values) -> list[Node]:
        def above(node: Node) -> list[Node]:
            return [] if node in side.numbers else computed_operands(node)

        return [node for node in postorder(values, above) if node not in side.numbers]

    by_key: dict[Hashable, list[Node]] = {}
    for node in bypassed(b, others):
        by_key.setdefault(key(node, [view.node for view in node.operands]), []).append(node)
    for node in bypassed(a, ones):
        above = [partners.get(view.node, (None, 0.0)) for view in node.operands]
        alike = by_key.get(
            key(node, [other if _is_one(ratio) else None for other, ratio in above]), []
        )
        if len(alike) == 1:
            partners[node] = alike[0], 1.0


def _relation(a: View, b: View) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Return the sizes that B's elements are split into, and their permutation into A's order."""
    cuts = sorted({a.size, *[stride for view in (a, b) for _, stride in view.runs]})
    sizes = {inner: outer // inner for inner, outer in pairwise(cuts)}
    if any(outer % inner for inner, outer in pairwise(cuts)):
        return None
    strides_a, strides_b = (
        [
            cut
            for size, stride in view.runs
            for cut in reversed(sizes)
            if stride <= cut < size * stride
        ]
        for view in (a, b)
    )
    if strides_a == strides_b:
        return (), ()
    return tuple(map(sizes.__getitem__, strides_b)), tuple(map(strides_b.index, strides_a))
