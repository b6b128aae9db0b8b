"""Verifies each pair that the matcher proposes, from the inputs down.

A converter may move a scalar factor: from attention's scores to its queries, or into a weight. So
each pair has a ratio, B's numbers over A's. Products multiply ratios, sums need them equal, and
every other node needs 1.

What merely follows from a change is held back, and told only if nothing else is. That shortens a
report, and never makes two graphs equal.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import isclose, prod
from typing import NamedTuple

from irdump.analysis.compare.conversions.constants import (
    Likeness,
    are_rearranged,
    compact,
    likeness,
    tolerance,
)
from irdump.analysis.compare.conversions.findings import Findings, Mismatch, Nodes, largest, spelled
from irdump.analysis.compare.conversions.precision import Precisions
from irdump.analysis.compare.conversions.sides import OUTPUT, Side, anchors
from irdump.analysis.compare.matching import Matching
from irdump.analysis.compare.rewrites import Rewrites
from irdump.errors import IrdumpError
from irdump.notation.literals import counted
from irdump.transforms.normal.algebra import is_linear
from irdump.transforms.normal.nodes import INPUT, STORED, UNKNOWN, Node, NoNormalForm, View

_PRODUCTS = ("mul", "contract", "convolve")
_COMMUTATIVE = ("add", "mul", "max", "min", "and", "or", "xor", "equal")
# The operands whose common factor comes out in the result. The second table needs it positive.
_LINEAR = dict.fromkeys(("add", "concatenate", "pad", "copy"), slice(None))
_LINEAR |= dict.fromkeys(("reduce_sum", "sum_pool", "cumsum", "gather"), slice(1))
_LINEAR |= {"where": slice(1, None)}
_MONOTONE = dict.fromkeys(("clip", "max", "min"), slice(None))
_MONOTONE |= dict.fromkeys(("max_pool", "reduce_max", "reduce_min", "leaky_relu", "abs"), slice(1))
# Factors are products of a few numbers that were rounded to f32.
_SAME_RATIO = 4e-6

Views = tuple[View, View]


class Relation(NamedTuple):
    ratio: float | None = 1.0
    """None behind a change."""
    blame: Nodes | None = None
    """The last pair at which the ratio changed."""
    is_shaken: bool = False
    """Whether a change above has moved elements, so that layouts need not agree here."""
    is_cut: bool = False
    """Whether nodes above were added or removed, which may have the same effect."""


_SHAKEN = Relation(None, None, True, True)


class Verification:
    def __init__(self, a: Side, b: Side, ignored: set[str]) -> None:
        self.a, self.b, self.ignored = a, b, ignored
        self.findings = Findings(a, b)
        self.precisions = Precisions(a, b, ignored)
        self.relations: dict[Node, Relation] = {}
        """For each of A's paired nodes."""
        self.aligned: set[Node] = set()
        """Those of them whose elements lie as their partners' do."""
        self.compared: set[int] = set()
        """The ids of A's weights whose numbers were compared."""
        self.uncompared: set[Hashable] = set()
        self.transposed: set[int] = set()
        self.largest_error = 0.0
        self._likenesses: dict[Hashable, Likeness] = {}
        self._shaken: set[Node] = set()
        self._mismatches: list[Mismatch] = []
        self._held_back: list[Callable[[], None]] = []

        matching = Matching(a.net({}), b.net({}), by_name=True)
        if not matching.are_same and "weights" not in ignored:
            words = anchors(a, b)
            matching = Matching(a.net(words), b.net(words), by_name=True)
        self.partners = {
            node: b.nodes[other]
            for node, other in zip(a.nodes, matching.a.partner, strict=False)
            if 0 <= other < len(b.nodes)
        }
        for pair in self.partners.items():
            self.relations[pair[0]] = relation = self._verified(pair)
            self._shaken.update(pair if relation.is_shaken else ())
        self._report_rewrites(matching)
        self.findings.mismatches(self._mismatches)
        self.findings.unknowns()
        while self._held_back and not self.findings.changes.listed():
            self._held_back.pop()()
        self.precisions.report(self.partners, self.findings.changes)

    def _tell(self, report: Callable[[], None], is_consequence: bool) -> None:
        if is_consequence:
            self._held_back.append(report)
        else:
            report()

    def _operands(self, pair: Nodes) -> list[Views]:
        """Return the operands side by side. Those of a commutative function may be crosswise."""
        ones, others = pair[0].operands, pair[1].operands
        if len(ones) != len(others):
            return []
        straight, crossed = (list(zip(ones, at, strict=True)) for at in (others, others[::-1]))
        ways = (straight, crossed) if pair[0].kind in _COMMUTATIVE else (straight,)
        return max(ways, key=lambda way: sum(map(self._correspond, way)))

    def _correspond(self, views: Views) -> bool:
        return _are_constant(views) or self.partners.get(views[0].node) is views[1].node

    def _report_rewrites(self, matching: Matching) -> None:
        """Report the nodes without a partner, and the edges that lead to other nodes."""
        a, b, findings = self.a, self.b, self.findings
        seams = {}
        for pair in self.partners.items():
            ones = matching.a.net.edges[a.numbers[pair[0]]]
            others = matching.b.net.edges[b.numbers[pair[1]]]
            for views, one in zip(self._operands(pair), ones, strict=False):
                if not self._correspond(views):
                    other = others[pair[1].operands.index(views[1])]
                    seams[pair, (one, other)] = views[0].node, views[1].node
        rewrites = Rewrites(matching, [values for _, values in seams])
        beside: dict[Node, Node] = {}
        for (pair, values), (old, new) in seams.items():
            beside[old], beside[new] = new, old
            report = partial(findings.changed, pair, "inputs", a.term(old), b.term(new))
            self._tell(report, rewrites.explains(*values) or any(map(self._is_no_news, (old, new))))
        for rewrite in rewrites:
            removed = [a.nodes[at] for at in rewrite.removed if at < len(a.nodes)]
            added = [b.nodes[at] for at in rewrite.added if at < len(b.nodes)]
            if nodes := removed + added:
                opposite = next(filter(None, map(beside.get, nodes[::-1])), None)
                report = partial(findings.rewritten, removed, added, opposite)
                is_unknown = any(node.kind == UNKNOWN for node in nodes)
                self._tell(report, is_unknown or all(map(self._is_no_news, nodes)))

    def _is_no_news(self, node: Node) -> bool:
        """Return whether it is told elsewhere, or is a fixed gather that other sizes brought in.

        Whether such a gather is a node or only a view depends on the sizes. A layer on a part of
        its input is no news either, since it comes and goes with what reads that part.
        """
        if is_linear(node):
            return node.operands[0].distinct < node.operands[0].node.count
        if node.kind != "gather" or not all(view.is_constant for view in node.operands[1:]):
            return node.kind == UNKNOWN
        return node.operands[0].node in self._shaken

    def _verified(self, pair: Nodes) -> Relation:
        one, other = pair
        operands, findings = self._operands(pair), self.findings
        above = [self._relation(views) for views in operands]
        is_shaken = any(relation.is_shaken for relation in above)
        is_shaken = is_shaken or one in self.a.unsure or other in self.b.unsure
        is_cut = any(relation.is_cut for relation in above)
        if UNKNOWN in (one.kind, other.kind):
            return _SHAKEN
        if one.kind != other.kind:
            findings.rewritten([one], [other])
            return Relation(None, None, is_shaken or one.count != other.count, True)
        if len(one.operands) != len(other.operands):
            old, new = (counted(len(node.operands), "input") for node in pair)
            findings.changed(pair, "inputs", old, new)
            return _SHAKEN
        if one.kind == INPUT and one.attrs == other.attrs and one.count != other.count:
            return _SHAKEN  # It is told with the inputs' own shapes.
        if difference := _difference(pair, operands):
            is_resized = any(a.shape != b.shape for a, b in operands if not _are_constant((a, b)))
            follows = is_cut and (is_resized or difference[0] in ("layout", "shape"))
            self._tell(partial(findings.changed, pair, *difference), follows)
            for a, b in filter(_are_constant, operands):
                if a.distinct == b.distinct > 1 and a.node.weights and b.node.weights:
                    self._compare(pair, compact(a), compact(b), None)
            return _SHAKEN
        if not is_shaken:
            self.aligned.add(one)
        return self._scaled(pair, operands, above)._replace(is_shaken=is_shaken, is_cut=is_cut)

    def _relation(self, views: Views) -> Relation:
        """Return that of two operands, with their own factors."""
        relation = self.relations.get(views[0].node)
        if relation is None or not self._correspond(views):
            is_shaken = bool(relation and relation.is_shaken)
            return Relation(None, None, is_shaken, not _are_constant(views))
        return relation._replace(ratio=relation.ratio and relation.ratio * _factors(views))

    def _scaled(self, pair: Nodes, operands: list[Views], above: list[Relation]) -> Relation:
        """Return the pair's ratio, after comparing its constants and the ratios of its operands."""
        kind, positions = pair[0].kind, range(len(operands))
        constants = [at for at in positions if _are_constant(operands[at])]
        ratios = [relation.ratio for relation in above]
        blames = [
            relation.blame if isclose(_factors(views), 1, rel_tol=_SAME_RATIO) else pair
            for views, relation in zip(operands, above, strict=True)
        ]
        if kind in _PRODUCTS:
            for at in constants:
                ratios[at] = self._compare(pair, *operands[at], None)
                blames[at] = None if ratios[at] == 1 else pair
            known = list(filter(None, ratios))
            blame = next(filter(None, blames[::-1]), None)
            return Relation(prod(known) if len(known) == len(ratios) else None, blame)
        if kind == "power" and ratios[0] and (ratios[0] > 0 or not pair[0].attr("exponent") % 1):
            return Relation(ratios[0] ** pair[0].attr("exponent"), blames[0])
        shared = positions[_LINEAR.get(kind) or _MONOTONE.get(kind) or slice(0)]
        leaders = [at for at in shared if at not in constants]
        known = list(filter(None, [ratios[at] for at in leaders]))
        common = min(known, key=lambda ratio: abs(ratio - 1), default=None) if shared else 1.0
        if kind in _MONOTONE and common and common < 0:
            common = 1.0
        # A ratio that was fitted to rounded weights is itself a little off.
        if common and constants and leaders and self._is_one(common):
            common = 1.0
        blame = next(filter(None, [blames[at] for at in leaders]), None)
        is_sound = all(ratios[at] for at in positions if at not in constants)
        for at in positions:
            wanted = common if at in shared else 1.0
            if at in constants:
                ratio = self._compare(pair, *operands[at], wanted, blame)
                is_sound &= ratio is not None
                if at in shared and not leaders and common is None:
                    common, blame = ratio, pair
            elif (ratio := ratios[at]) and wanted and not self._is_one(ratio / wanted):
                self.findings.changed(
                    blames[at] or blame or pair, "scale", "1", f"{ratio / wanted:.6g}"
                )
                is_sound = False
        return Relation(common if is_sound or not shared else None, None if common == 1 else blame)

    def _is_one(self, ratio: float) -> bool:
        return isclose(ratio, 1, rel_tol=_SAME_RATIO) or self.precisions.explains(abs(ratio - 1))

    def _compare(
        self, pair: Nodes, one: View, other: View, ratio: float | None, blame: Nodes | None = None
    ) -> float | None:
        """Return the ratio of two constants, or None if they differ. A given one must hold."""
        if not one.size:
            return ratio or 1.0
        if "weights" in self.ignored and max(one.distinct, other.distinct) > 1 and one.is_float:
            return None
        ratios = [1.0, other.factor / one.factor] if ratio is None else [ratio]
        alike = self._likeness(pair, one, other, ratios, ratio is None)
        if alike is None:
            return None
        self.compared.update(weight.id for weight in one.node.weights)
        if self._agrees(pair, one, other, alike):
            are_stored = one.node.kind == other.node.kind == STORED
            if are_stored and compact(one).axes != compact(other).axes:
                self.transposed.add(one.node.weights[0].id)
            return alike.ratio
        # The constant may be as it was, and what it meets be scaled.
        plain = self._likeness(pair, one, other, [1.0], False) if blame and ratio else None
        mismatch = Mismatch(pair, one, other, alike)
        if blame and plain and self._agrees(pair, one, other, plain):
            self.findings.changed(blame, "scale", "1", f"{ratio:.6g}")
        elif pair[0] not in self.aligned and (not one.node.weights or are_rearranged(one, other)):
            self._held_back.append(partial(self.findings.mismatches, [mismatch]))
        else:
            self._mismatches.append(mismatch)
        return None

    def _likeness(
        self, pair: Nodes, one: View, other: View, ratios: Sequence[float], may_fit: bool
    ) -> Likeness | None:
        """Return None, and report it, if either's numbers are not at hand."""
        key = one, other, *ratios, may_fit
        absence = one.node.absence or other.node.absence
        if not absence and key not in self._likenesses:
            try:
                self._likenesses[key] = likeness(one, other, ratios, may_fit)
            except (IrdumpError, NoNormalForm) as error:
                absence = str(error)
        if not absence:
            return self._likenesses[key]
        self.uncompared.add((one.node, other.node))
        self.findings.absent(pair, one, other, absence)
        return None

    def _agrees(self, pair: Nodes, one: View, other: View, alike: Likeness) -> bool:
        """Return whether they differ by no more than rounding, to f32 or to a type of one side."""
        if not alike.differing:
            self.largest_error = max(self.largest_error, alike.error if alike.error < 1e-3 else 0)
            return True
        old, new = one.node.precision, other.node.precision
        # A bias that a shift was folded into gathers the errors of a whole column.
        is_summed = one.node.is_summed or other.node.is_summed
        most = max(tolerance(old), tolerance(new)) * (16 if is_summed else 1)
        if old == new or alike.error > most:
            return alike.size == 1 and self.precisions.explains(alike.error)
        where = self.findings.places(pair, largest(one.node.weights), largest(other.node.weights))
        self.precisions.add_weight(old, new, 0 if is_summed else alike.error, where)
        return True


def _are_constant(views: Views) -> bool:
    return views[0].is_constant and views[1].is_constant


def _factors(views: Views) -> float:
    return views[1].factor / views[0].factor


def _difference(pair: Nodes, operands: list[Views]) -> tuple[str, str, str] | None:
    """Return the first setting or layout in which the nodes differ, with both its values."""
    one, other = pair
    for (name, old), (_, new) in zip(one.attrs, other.attrs, strict=True):
        if old != new:
            return name, spelled(old), spelled(new)
    for a, b in operands:
        is_moved = not _are_constant((a, b)) and (a.offset, a.axes) != (b.offset, b.axes)
        if a.shape != b.shape and (one.kind == OUTPUT or not is_moved):
            return "shape", spelled(a.shape), spelled(b.shape)
        if is_moved:
            return "layout", _layout(a), _layout(b)
    return None if one.count == other.count else ("shape", str(one.count), str(other.count))


def _layout(view: View) -> str:
    """Return text like `[2*5, 5*1] from 3`: the count and stride of each run, and the start."""
    axes = (" ".join(f"{size}*{stride}" for size, stride in axis) for axis in view.axes if axis)
    return f"[{', '.join(axes)}]" + (f" from {view.offset}" if view.offset else "")
