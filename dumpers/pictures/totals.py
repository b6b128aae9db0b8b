"""What each operation is and costs, and the totals of each part.

An operation's cost includes that of its subgraphs, for all the times that it runs them. The
subgraphs' operations, weights and time count once, under their first caller.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from irdump.analysis.cost import stored_weights
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.pictures.parts import Part
from irdump.model import Operation, byte_size, element_bits
from irdump.model.index import present
from irdump.operators.expressions import Size, terms_of, total
from irdump.operators.meanings import Conversion, Meaning, Rearrangement, ShapeOf

# Nested loops multiply, and a damaged file may claim any count.
_MOST_MACS, _MOST_TERMS = 1 << 200, 500
_MOST_TYPES, _MOST_OF_ANOTHER_TRAIT = 8, 64

_Key = tuple[str, str]
"""A trait and one of its values."""


class Traits(NamedTuple):
    """What operations are counted and coloured by. One that only gives a constant has none."""

    type: str | None = None
    kind: str | None = None
    backend: str | None = None
    precision: str | None = None
    phase: str | None = None


class Cost(NamedTuple):
    macs: Size = 0
    uncounted: int = 0
    """How many operations are missing from `macs`."""
    seconds: float | None = None


FREE = Cost()


class Total(NamedTuple):
    operations: int
    weight_bytes: int
    """Each weight that the part reads counts once."""
    cost: Cost
    leaders: tuple[tuple[_Key, int], ...]
    """The commonest values of each trait, with how many operations have them."""

    def counts(self, trait: str) -> list[tuple[str, int]]:
        """Return those of one trait, such as the backends, the commonest first."""
        return [(value, count) for (name, value), count in self.leaders if name == trait]


class _Tally:
    """The counts of a part, which its parent takes over.

    The smaller is always added to the larger, so the work does not grow with the depth.
    """

    __slots__ = ("counts", "leaders", "operations", "weight_bytes", "weights")

    def __init__(self) -> None:
        self.counts: Counter[_Key] = Counter()
        self.leaders: Iterable[_Key] = ()
        self.weights: set[int] = set()
        self.operations = self.weight_bytes = 0


class Totals:
    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.parts: dict[Part, Total] = {}
        self.traits: dict[str, list[Traits]] = {}
        """By the graph's name and the position in it, as are `costs`."""
        self.costs: dict[str, list[Cost]] = {}
        self._tallies: dict[Part, _Tally] = {}
        self._keys: Callable[[Traits], list[_Key]] = cache(_keys)
        self._sizes: list[int] = []
        self._weights: dict[str, dict[int | None, int]] = {name: {} for name in numbering.graphs}
        for sharers in stored_weights(numbering.module):
            for graph, operand in sharers:
                self._weights[graph.name][operand.id] = len(self._sizes)
            self._sizes.append(byte_size(sharers[0][1]) or 0)
        for graph in reversed(numbering.costs.graphs):
            self._count(numbering.graphs[graph.name])

    def _count(self, numbered: Numbered) -> None:
        graph, formulas = numbered.graph, self.numbering.costs.formulas[numbered.graph.name]
        operations, weights = graph.operations, self._weights[graph.name]
        traits = self.traits[graph.name] = self._all_traits(numbered)
        costs = self.costs[graph.name] = [
            FREE
            if macs == 0 and operation.seconds is None
            else Cost(macs or 0, int(macs is None), operation.seconds)
            for operation, macs in zip(operations, formulas, strict=True)
        ]
        called = self._add_calls(graph.name, costs)
        for part in reversed(numbered.parts):
            own = part.operations
            inner = part.parts + [root for at in own for root in called.get(at, ())]
            ends = [end for at in own for end in operations[at].inputs + operations[at].outputs]
            held = weights.keys() if part is numbered.root else weights.keys() & ends
            tally = self._tallies[part] = self._merged(
                list(map(self._tallies.pop, inner)),
                [traits[at] for at in own],
                map(weights.__getitem__, held),
            )
            spent = [costs[at] for at in own] + [self.parts[child].cost for child in part.parts]
            leaders = tuple([(key, tally.counts[key]) for key in tally.leaders])
            self.parts[part] = Total(
                tally.operations, tally.weight_bytes, self._sum(spent), leaders
            )

    def _add_calls(self, name: str, costs: list[Cost]) -> dict[int, list[Part]]:
        """Add what subgraphs cost to their callers. Return those that each is first to call."""
        numbering = self.numbering
        called: dict[int, list[Part]] = {}
        for position, callee, _, times in numbering.costs.sites[name]:
            root, roots = numbering.graphs[callee].root, called.setdefault(position, [])
            inner = self.parts[root].cost
            is_first = numbering.callers[callee] == (name, position) and root not in roots
            roots += [root] * is_first
            added = (inner if is_first else FREE)._replace(macs=inner.macs * times)
            costs[position] = self._sum([costs[position], added])
        return called

    def _sum(self, costs: Sequence[Cost]) -> Cost:
        costs = [cost for cost in costs if cost is not FREE]
        if len(costs) < 2:
            return costs[0] if costs else FREE
        macs = total(cost.macs for cost in costs)
        terms = terms_of(macs)
        if len(terms) > _MOST_TERMS or any(
            abs(factor) > _MOST_MACS or len(atoms) > _MOST_TERMS for atoms, factor in terms.items()
        ):
            macs = min(self.numbering.costs.at_default(macs), _MOST_MACS)
        times = [cost.seconds for cost in costs if cost.seconds is not None]
        return Cost(macs, sum(cost.uncounted for cost in costs), sum(times) if times else None)

    def _merged(self, inner: list[_Tally], own: list[Traits], weights: Iterable[int]) -> _Tally:
        tally = max(inner, key=lambda at: len(at.counts) + len(at.weights)) if inner else _Tally()
        counts, added = tally.counts, set(weights)
        keys = [*chain.from_iterable(map(self._keys, own))]
        counts.update(keys)
        tally.operations += len(own)
        # Counts only grow, so a leader was one before, or has just been added to.
        candidates = {*tally.leaders, *keys}
        for other in inner:
            if other is not tally:
                counts.update(other.counts)
                candidates.update(other.counts)
                added |= other.weights
                tally.operations += other.operations
        added -= tally.weights
        tally.weights |= added
        tally.weight_bytes += sum(map(self._sizes.__getitem__, added))
        ranked = sorted(sorted(candidates), key=counts.__getitem__, reverse=True)
        tally.leaders = ranked if len(ranked) <= _MOST_TYPES else _leading(ranked)
        return tally

    def _all_traits(self, numbered: Numbered) -> list[Traits]:
        graph, costs = numbered.graph, self.numbering.costs
        products, text = costs.dtypes[graph.name], numbered.text
        meanings = costs.dialect.meanings(graph)
        known: dict[object, Traits] = {}
        traits = []
        for position, operation in enumerate(graph.operations):
            is_sizing, is_drawn = text.is_sizing(position), numbered.flow.is_drawn[position]
            placed = operation.backend, operation.phase, products.get(position, False)
            key = text.likes[position], is_sizing, is_drawn, placed
            if key not in known:
                known[key] = (
                    self._traits(numbered, position, operation, meanings[position])
                    if is_drawn
                    else Traits()
                )
            traits.append(known[key])
        return traits

    def _traits(
        self, numbered: Numbered, position: int, operation: Operation, meaning: Meaning | None
    ) -> Traits:
        """A product has the precision of its factors, and another operation that of its result."""
        costs = self.numbering.costs
        dialect, products = costs.dialect, costs.dtypes[numbered.graph.name]
        if position in products:
            kind, precision = "product", products[position]
        else:
            results = map(numbered.flow.index.operands.get, present(operation.outputs))
            dtypes = (result.dtype for result in results if result)
            precision = next(filter(element_bits, dtypes), None)
            kinds = {
                "subgraph": bool(operation.subgraphs),
                "shape": isinstance(meaning, ShapeOf) or numbered.text.is_sizing(position),
                "conversion": isinstance(meaning, Conversion),
                "rearrangement": isinstance(meaning, Rearrangement),
            }
            kind = next(filter(kinds.get, kinds), "other")
        return Traits(
            type=shortened(dialect.title(operation), 60),
            kind=kind,
            backend=operation.backend and shortened(operation.backend, 60),
            precision=precision and shortened(precision, 24),
            phase=operation.phase and shortened(operation.phase, 24),
        )


def _keys(traits: Traits) -> list[_Key]:
    return [(trait, value) for trait, value in traits._asdict().items() if value is not None]


def _leading(ranked: list[_Key]) -> list[_Key]:
    room = dict.fromkeys(Traits._fields, _MOST_OF_ANOTHER_TRAIT) | {"type": _MOST_TYPES}
    leaders = []
    for key in ranked:
        room[key[0]] -= 1
        if room[key[0]] >= 0:
            leaders.append(key)
    return leaders
