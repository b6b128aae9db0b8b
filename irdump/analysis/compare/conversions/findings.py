"""Puts what verification finds into the terms of both files."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from irdump.analysis.compare.changes import Change, Changes, Occurrence, Place
from irdump.analysis.compare.conversions.constants import Likeness, are_rearranged, likeness
from irdump.analysis.compare.conversions.sides import Side
from irdump.errors import IrdumpError
from irdump.model import Operand, element_count
from irdump.transforms.normal.nodes import STORED, UNKNOWN, Node, NoNormalForm, View

NOT_COMPARED = "not_compared"

Nodes = tuple[Node, Node]

# The settings of the source's operations that may lie behind a change of each field.
_CAUSES = {
    "value": ("epsilon", "mode", "coordinates"),
    "layout": ("axis", "mode", "coordinates"),
    "padding": ("ceil_mode",),
    "scale": ("scale",),
    None: ("mode", "coordinates", "is_causal"),
}
_DETAILS = {"layout": "it reads other elements, or in another order"}
_MOST_EXCHANGED = 16


class Mismatch(NamedTuple):
    """Two constants that differ, and the nodes that read them."""

    pair: Nodes
    one: View
    other: View
    likeness: Likeness


class Findings:
    def __init__(self, a: Side, b: Side) -> None:
        self.a, self.b = a, b
        self.changes = Changes()
        self.faulty: set[Node] = set()
        """A's paired nodes that a change is about."""
        self.faulty_weights: set[int] = set()
        self._told: set[Hashable] = set()

    def places(
        self, pair: Nodes, ones: Sequence[Operand] = (), others: Sequence[Operand] = ()
    ) -> Occurrence:
        """Return where the nodes are in the files, or those weights of theirs."""
        a, b = self.a, self.b
        return _shared(a.place(a.operations(pair[0]), ones), b.place(b.operations(pair[1]), others))

    def changed(self, pair: Nodes, field: str, old: str, new: str) -> None:
        """Report a setting that differs, as the one of the source's that caused it if any did."""
        self.faulty.add(pair[0])
        terms = self.a.term(pair[0]), self.b.term(pair[1])
        if field == "value" and terms[0] != terms[1]:
            self.rewritten([pair[0]], [pair[1]])
            return
        subject = terms[0]
        if cause := _cause(field, self.a.facts(pair[0].origins), self.b.facts(pair[1].origins)):
            field, old, new = cause
            subject = "attention" if field == "scale" else subject
        if "epsilon" in (field, subject):
            subject, field = "normalization", "epsilon" if field == "value" else field
        occurrence = self.places(pair)
        occurrence.old, occurrence.new = old, new
        change = Change("changed", field, 1, [terms[0]], [terms[1]], [occurrence], subject)
        change.detail = _DETAILS.get(field)
        self._add((field, subject, *(() if field == "layout" else (old, new))), change)

    def rewritten(self, removed: list[Node], added: list[Node], beside: Node | None = None) -> None:
        """Report nodes without a partner. `beside` stands in their place on a side with none."""
        self.faulty.update(removed)
        places, terms, facts = [], [], []
        for side, nodes in ((self.a, removed), (self.b, added)):
            operations = [operation for node in nodes for operation in side.operations(node)]
            if not nodes and beside in side.numbers:
                operations = side.leading_to(beside)
            places.append(side.place(operations))
            facts.append(side.facts(operations) if len(places[-1].operations) == 1 else {})
            steps = {(side.term(node), *map(id, node.origins)): side.term(node) for node in nodes}
            terms.append(list(steps.values()))
        kind = "rewritten" if removed and added else "added" if added else "removed"
        occurrence = _shared(places[0], places[1], prefers_b=not removed)
        change = Change(kind, None, 1, terms[0], terms[1], [occurrence], "operations")
        if cause := _cause(None, facts[0], facts[1]):
            change.kind, change.subject = "changed", (terms[0] + terms[1])[0]
            change.field, occurrence.old, occurrence.new = cause
        self._add((kind, *map(tuple, map(sorted, terms)), cause), change)

    def mismatches(self, listed: Sequence[Mismatch]) -> None:
        """Report the constants that differ."""
        for mismatch in listed:
            pair, one, other, alike = mismatch
            facts = self.a.facts(pair[0].origins), self.b.facts(pair[1].origins)
            if alike.size == 1 or _cause("value", *facts):
                self.changed(pair, "value", *map(spelled, alike.worst))
                continue
            self.faulty.add(pair[0])
            try:
                detail = _how(mismatch, listed[:_MOST_EXCHANGED])
                ones, others = _blamed(self.a, one, other), _blamed(self.b, other, one)
            except (IrdumpError, NoNormalForm):
                detail, ones, others = "its numbers differ", [], []
            if (epsilon := (facts[0] | facts[1]).get("epsilon")) and alike.differing == alike.size:
                detail += f"; a normalization with the epsilon {spelled(epsilon)} is part of it"
            # A weight that is folded into two constants is one change.
            if not ones or self.faulty_weights.isdisjoint([ones[0].id]):
                self.faulty_weights.update(weight.id for weight in ones)
                subject = "weight" if ones or others else self.a.term(pair[0])
                occurrence = self.places(pair, ones, others)
                change = Change("changed", "value", 1, [], [], [occurrence], subject, detail=detail)
                self._add(("value", subject), change)

    def absent(self, pair: Nodes, one: View, other: View, reason: str) -> None:
        occurrence = self.places(pair, largest(one.node.weights), largest(other.node.weights))
        change = Change(NOT_COMPARED, None, 1, [], [], [occurrence], "weight", detail=reason)
        self._add((NOT_COMPARED, "weight"), change)

    def unknowns(self) -> None:
        """Report what has no normal form. A node with no reason merely follows from another."""
        for at, side in enumerate((self.a, self.b)):
            for node in side.nodes:
                if node.kind != UNKNOWN or not (reason := node.attr("reason")):
                    continue
                operand = side.normal.graph.operand(node.attr("operand"))
                given = [operand] if operand and operand.role and not node.operands else []
                subject = str(given[0].role) if given else side.term(node)
                where = [Occurrence.on_one_side(at, side.place(node.origins, given))]
                before, after = ([], [subject]) if at else ([subject], [])
                change = Change(NOT_COMPARED, None, 1, before, after, where, subject, detail=reason)
                self._add((NOT_COMPARED, at, subject, reason), change)

    def _add(self, key: Hashable, change: Change) -> None:
        """Count a change once for its places in the files, however many nodes it touches."""
        [occurrence] = change.occurrences
        places = [(*at.operations, None, *at.operands) for at in (occurrence.a, occurrence.b)]
        if (key, *places) not in self._told:
            self._told.add((key, *places))
            self.changes.add(key, change)


def _cause(
    field: str | None, ones: dict[str, object], others: dict[str, object]
) -> tuple[str, str, str] | None:
    """Return the setting that both sides state differently, with its two values."""
    for name in _CAUSES.get(field, ()):
        if name in ones and name in others and spelled(ones[name]) != spelled(others[name]):
            return name, spelled(ones[name]), spelled(others[name])
    return None


def _how(mismatch: Mismatch, every: Sequence[Mismatch]) -> str:
    """Return how the numbers differ, and say so if they have only changed places."""
    _, one, other, alike = mismatch
    elsewhere = (at.other for at in every if at.one != one and at.other.size == one.size)
    if any(not likeness(one, view, [1], may_fit=False).differing for view in elsewhere):
        return "its numbers are those of another weight"
    if alike.differing > 1 and are_rearranged(one, other):
        return "it has the same numbers in another order, as if transposed"
    old, new = map(spelled, alike.worst)
    folded = "" if one.node.kind == other.node.kind == STORED else " once constants are folded"
    return (
        f"{alike.differing:,} of {alike.size:,} numbers differ, most of all {old} -> {new}{folded}"
    )


def _blamed(side: Side, view: View, opposite: View) -> list[Operand]:
    """Return the largest stored tensor behind a constant that the other has no like of."""

    def whole(weight: Operand) -> View:
        count = element_count(weight.shape) or 0
        return side.normal.terms.stored(weight, [count], weight.dtype or "f32")

    weights = view.node.weights
    others = list(map(whole, opposite.node.weights)) if weights[1:] else []
    own = [at for at in weights if not any(are_rearranged(whole(at), other) for other in others)]
    return largest(own or weights)


def largest(weights: Sequence[Operand]) -> list[Operand]:
    return sorted(weights, key=lambda weight: -(element_count(weight.shape) or 0))[:1]


def _shared(a: Place, b: Place, prefers_b: bool = False) -> Occurrence:
    """Return the occurrence, with the scope and line of the side that knows them best on both."""
    best = max((b, a) if prefers_b else (a, b), key=lambda at: (bool(at.location), bool(at.scope)))
    for place in (a, b):
        if best.location or not place.scope:
            place.scope, place.location = best.scope, best.location
    return Occurrence(a, b)


def spelled(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(spelled, value))}]"
    return f"{value:.7g}" if isinstance(value, float) else str(value).lower()
