"""What each operation is and costs, and the totals of each part.

An operation's cost includes that of its subgraphs, for all the times that it runs them. The
subgraphs' operations, weights and time count once, under their first caller.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from irdump.analysis.cost import stored_weights
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.pictures.parts import Part
from irdump.model import Operation, byte_size, element_bits
from irdump.model.index import present
from irdump.operators.meanings import Conversion, Rearrangement, ShapeOf

# Nested loops multiply, and a damaged file may claim any count.
_MOST_MACS = 1 << 200


class Traits(NamedTuple):
    """What operations are counted and coloured by. One that only gives a constant has none."""

    type: str | None = None
    kind: str | None = None
    backend: str | None = None
    precision: str | None = None
    phase: str | None = None


class Cost(NamedTuple):
    macs: int = 0
    uncounted: int = 0
    """How many operations are missing from `macs`."""
    seconds: float | None = None

    def plus(self, other: "Cost") -> "Cost":
        seconds = self.seconds if other.seconds is None else (self.seconds or 0) + other.seconds
        macs = min(self.macs + other.macs, _MOST_MACS)
        return Cost(macs, self.uncounted + other.uncounted, seconds)


@dataclass(slots=True)
class Total:
    traits: Counter[Traits] = field(default_factory=Counter)
    weights: set[int] = field(default_factory=set)
    cost: Cost = field(default_factory=Cost)

    def add(self, inner: "Total", cost: Cost) -> None:
        self.traits.update(inner.traits)
        self.weights |= inner.weights
        self.cost = self.cost.plus(cost)

    def counts(self, trait: str) -> Counter[str]:
        """Return how many operations have each value of the trait, such as each backend."""
        counts: Counter[str] = Counter()
        for traits, count in self.traits.items():
            if (value := getattr(traits, trait)) is not None:
                counts[value] += count
        return counts


class Totals:
    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.parts: dict[Part, Total] = {}
        self.operations: dict[str, list[tuple[Traits, Cost]]] = {}
        """By the graph's name and the position in it."""
        self._sizes: list[int] = []
        self._weights: dict[str, dict[int | None, int]] = {name: {} for name in numbering.graphs}
        for sharers in stored_weights(numbering.module):
            for graph, operand in sharers:
                self._weights[graph.name][operand.id] = len(self._sizes)
            self._sizes.append(byte_size(sharers[0][1]) or 0)
        for graph in reversed(numbering.costs.graphs):
            self._count(numbering.graphs[graph.name])

    def weight_bytes(self, part: Part) -> int:
        """Return the size of the weights that the part reads, each counted once."""
        return sum(self._sizes[weight] for weight in self.parts[part].weights)

    def _count(self, numbered: Numbered) -> None:
        graph = numbered.graph
        self.parts.update((part, Total()) for part in numbered.parts)
        weights, macs = self._weights[graph.name], self.numbering.costs.macs[graph.name]
        called = self._called(numbered)
        counted = self.operations[graph.name] = []
        for position, operation in enumerate(graph.operations):
            total = self.parts[numbered.homes[position]]
            traits = self._traits(numbered, position, operation)
            cost = Cost(macs[position] or 0, int(macs[position] is None), operation.seconds)
            if inner := called.get(position):
                total.add(inner, Cost())
                cost = cost.plus(inner.cost)
            held = weights.keys() & (operation.inputs + operation.outputs)
            total.weights.update(weights[operand_id] for operand_id in held)
            total.traits[traits] += 1
            total.cost = total.cost.plus(cost)
            counted.append((traits, cost))
        self.parts[numbered.root].weights.update(weights.values())
        for part in reversed(numbered.parts):
            for inner in map(self.parts.__getitem__, part.parts):
                self.parts[part].add(inner, inner.cost)

    def _called(self, numbered: Numbered) -> dict[int, Total]:
        """Return what the subgraphs add, by the position of their caller."""
        numbering, name = self.numbering, numbered.graph.name
        called: dict[int, Total] = {}
        seen = set()
        for position, callee, times, _ in numbering.costs.sites[name]:
            inner = self.parts[numbering.graphs[callee].root]
            total = called.setdefault(position, Total())
            total.cost = total.cost.plus(Cost(inner.cost.macs * times))
            if callee not in seen and numbering.callers[callee] == (name, position):
                seen.add(callee)
                total.add(inner, inner.cost._replace(macs=0))
        return called

    def _traits(self, numbered: Numbered, position: int, operation: Operation) -> Traits:
        """A product has the precision of its factors, and another operation that of its result."""
        if not numbered.flow.is_drawn[position]:
            return Traits()
        costs = self.numbering.costs
        dialect, products = costs.dialect, costs.dtypes[numbered.graph.name]
        meaning = dialect.meanings(numbered.graph)[position]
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
