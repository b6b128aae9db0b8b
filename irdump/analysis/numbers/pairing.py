"""Which tensors of two runs hold the same thing, and the operations between such pairs."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from irdump.analysis.compare.diff import Diff
from irdump.analysis.numbers.distance import Distance
from irdump.analysis.numbers.inputs import fed_operands
from irdump.analysis.numbers.layouts import aligned
from irdump.analysis.numbers.real import Array
from irdump.analysis.numbers.recording import Recording
from irdump.model import Operand
from irdump.model.index import Index, data_reads, present
from irdump.model.ranges import MASKING
from irdump.model.walks import postorder
from irdump.operators.constants import Constants
from irdump.operators.meanings import Conversion, Elementwise, Meaning, Movement, Product, ShapeOf

Ids = tuple[int, int]

_MOST_SEARCHED = 48
# An attention with its projections is three products deep.
_MOST_FUSED = 3
# Unrelated tensors have an SQNR of 0 dB at best.
_RELATED_DB = 1
_CLEARLY_DB = 6
_EQUAL_DB = 100


class Stretch(NamedTuple):
    """What lies between a tensor and the paired ones that it is computed from."""

    operations: list[int]
    """Their positions, from the last one back."""
    constants: list[int]
    ends: list[int]


@dataclass(slots=True, eq=False)
class Pair:
    a: int
    b: int
    distance: Distance
    is_float: bool
    is_output: bool
    density: float
    """The share of A's elements that are not zero."""
    stretches: tuple[Stretch, Stretch] = (Stretch([], [], []), Stretch([], [], []))
    parents: list["Pair"] = field(default_factory=list)


def _sqnr(pair: Pair) -> float:
    return pair.distance.sqnr_db


def _is_same_work(one: Meaning | None, other: Meaning | None) -> bool:
    if isinstance(one, Elementwise) and isinstance(other, Elementwise):
        return one.function == other.function
    return one is not None and type(one) is type(other)


def structural_pairs(structure: Diff) -> list[Ids]:
    """Return the operands of the two main graphs that stand in the same place."""
    if structure.agreement:
        return [(pair.a, pair.b) for pair in structure.pairs]
    a, b = (module.main for module in structure.modules)
    pairs: list[tuple[int | None, int | None]] = []
    for (graph_a, id_a), (graph_b, id_b) in structure.paired.items():
        one, other = a.operation(id_a), b.operation(id_b)
        if one and other and (graph_a, graph_b) == (a.name, b.name):
            pairs += zip(one.outputs, other.outputs, strict=False)
            if len(one.inputs) == len(other.inputs):
                pairs += zip(one.inputs, other.inputs, strict=True)
    return [(one, other) for one, other in pairs if one is not None and other is not None]


def paired_ends(ends_a: list[Operand], ends_b: list[Operand], known: Iterable[Ids]) -> list[Ids]:
    """Return pairs of inputs, or of outputs: by name, then by structure, and then in order."""
    left, right = ({end.id: end for end in ends} for ends in (ends_a, ends_b))
    named = {end.name: end.id for end in ends_a if end.name}
    # Exporters count names out, so a few that are alike may be so by chance.
    if sum(end.name in named for end in ends_b) < min(len(ends_a), len(ends_b)):
        named = {}
    pairs = []
    for one, other in [*[(named.get(end.name or ""), end.id) for end in ends_b], *known]:
        if one in left and other in right:
            pairs.append((left.pop(one).id, right.pop(other).id))
    return pairs + list(zip(left, right, strict=False))


def paired_inputs(a: Recording, b: Recording, known: list[Ids]) -> list[Ids]:
    return paired_ends(fed_operands(a.graph), fed_operands(b.graph), known)


def output_operands(side: Recording) -> list[Operand]:
    """Return the outputs, less those that only write a new state back."""
    operands = filter(None, map(side.graph.operand, dict.fromkeys(present(side.graph.outputs))))
    targets = {operand.id for operand in side.graph.operands if operand.role == "state"}
    return [operand for operand in operands if operand.updates not in targets]


class Pairing:
    """Pairs and measures the tensors. Structure offers partners, and the numbers choose.

    A converter that fuses or quantises moves a name or a place to another tensor. So where an offer
    is poor, a better partner is looked for just after those of the tensor's own sources.
    """

    def __init__(self, a: Recording, b: Recording, structure: Diff) -> None:
        self.a, self.b = a, b
        self.is_foreign = a.module.dialect != b.module.dialect
        self.fixed = [Constants(side.module).fixed(side.graph).operands for side in (a, b)]
        self._relations = {(pair.a, pair.b): pair for pair in structure.pairs}
        self._real = [lru_cache(_MOST_SEARCHED)(side.real) for side in (a, b)]
        self._places = {other: at for at, other in enumerate(self._in_order())}
        offered = self._offered(structural_pairs(structure))
        nearest = self._nearest(offered)
        self._link(nearest)
        kept = self._believed(nearest, offered)
        self.pairs = {
            other: pair for other in nearest if (pair := kept.get(other) or offered.get(other))
        }
        """By their operand in B, each after those that it is computed from."""
        self._link(self.pairs)
        partners = {pair.a for pair in self.pairs.values()}
        for pair in self.pairs.values():
            if not any(parent.a == pair.a for parent in pair.parents):
                pair.stretches = self._stretch(0, pair.a, partners), pair.stretches[1]

    def _offered(self, known: list[Ids]) -> dict[int, Pair]:
        """Return the best of the partners that each tensor of B has by its place or its name."""
        a, b = self.a, self.b
        offers: dict[int, set[int]] = {}
        for one, other in [*paired_inputs(a, b, known), *known, *self._named_alike()]:
            if one not in self.fixed[0] and other not in self.fixed[1]:
                offers.setdefault(other, set()).add(one)
        ends = paired_ends(output_operands(a), output_operands(b), known)
        outputs = {other: {one} for one, other in ends}
        pairs = {
            other: self._best(sorted(ones), other, other in outputs)
            for other, ones in (offers | outputs).items()
        }
        return {other: pair for other, pair in pairs.items() if pair}

    def _best(self, ones: Iterable[int], other: int, is_output: bool = False) -> Pair | None:
        measured = (self._measured(one, other, is_output) for one in ones)
        return max(filter(None, measured), key=_sqnr, default=None)

    def _nearest(self, offered: dict[int, Pair]) -> dict[int, Pair]:
        """Return for each tensor of B its offer, or a tensor that is clearly nearer."""
        pairs: dict[int, Pair] = {}
        meanings = self.b.dialect.meanings(self.b.graph)
        for other in self._places:
            offer = offered.get(other)
            is_open = not offer or (offer.is_float and not offer.is_output)
            if is_open and other in self.b.keys and other not in self.fixed[1]:
                stretch = self._stretch(1, other, pairs, _MOST_SEARCHED)
                parents = [pairs[end] for end in stretch.ends]
                to_beat = max(_sqnr(offer) + _CLEARLY_DB if offer else 0, _RELATED_DB)
                if parents and (not offer or to_beat < min(_EQUAL_DB, *map(_sqnr, parents))):
                    last = max(parents, key=lambda pair: (pair.is_float, self._places[pair.b]))
                    products = sum(isinstance(meanings[at], Product) for at in stretch.operations)
                    best = self._best(self._after(last.a, products), other)
                    offer = best if best and best.is_float and _sqnr(best) > to_beat else offer
            if offer:
                pairs[other] = offer
        return pairs

    def _after(self, start: int, products: int) -> list[int]:
        """Return the nearest tensors of A from that one on, past as many products as may fuse."""
        graph, meanings = self.a.graph, self.a.dialect.meanings(self.a.graph)
        readers, left = graph.derived(Index).readers, {start: _MOST_FUSED * products}
        order = [start]
        for current in order:
            for at in readers.get(current, ()) if len(order) < _MOST_SEARCHED else ():
                remaining = left[current] - isinstance(meanings[at], Product)
                if remaining >= 0 and not isinstance(meanings[at], ShapeOf):
                    outputs = present(graph.operations[at].outputs)
                    results = [out for out in outputs if out not in left]
                    left |= dict.fromkeys(results, remaining)
                    order += results
        return order[:_MOST_SEARCHED]

    def _link(self, pairs: dict[int, Pair]) -> None:
        """Give each pair its stretch in B, and the pairs that it is computed from."""
        for other, pair in pairs.items():
            back, place = self._stretch(1, other, pairs), self._places[other]
            pair.stretches = Stretch([], [], []), back
            pair.parents = [pairs[end] for end in back.ends if self._places[end] < place]

    def _believed(self, nearest: dict[int, Pair], offered: dict[int, Pair]) -> dict[int, Pair]:
        """Return the pairs, less those that the numbers gave and that are only somewhat alike.

        The steps inside a decomposed operator are such. They have a nearer rival for their partner,
        or are further from it than the tensors before and after them.
        """
        best: dict[int, float] = {}
        later: dict[Pair, list[float]] = {}
        for pair in nearest.values():
            best[pair.a] = max(_sqnr(pair), best.get(pair.a, -math.inf))
            for parent in pair.parents:
                later.setdefault(parent, []).append(_sqnr(pair))
        kept: dict[int, Pair] = {}
        for other, pair in nearest.items():
            own, makers = _sqnr(pair), (self._maker(self.a, pair.a), self._maker(self.b, other))
            is_copy = isinstance(makers[1], Conversion | Movement) and any(
                parent.a == pair.a and parent.b in kept for parent in pair.parents
            )
            around = min([_EQUAL_DB, *map(_sqnr, pair.parents), *later.get(pair, ())])
            is_alike = own > around - _CLEARLY_DB or _is_same_work(*makers)
            if pair is offered.get(other) or is_copy or (own > best[pair.a] - 1 and is_alike):
                kept[other] = pair
        return kept

    def _maker(self, side: Recording, operand_id: int) -> Meaning | None:
        position = side.graph.derived(Index).producer(operand_id, len(side.graph.operations))
        return None if position is None else side.dialect.meanings(side.graph)[position]

    def _named_alike(self) -> list[Ids]:
        named = {key: one for one, key in self.a.keys.items() if not key.startswith("%")}
        alike = [(named[key], other) for other, key in self.b.keys.items() if key in named]
        return [] if self.is_foreign else alike

    def _in_order(self) -> list[int]:
        graph = self.b.graph
        order = postorder(range(len(graph.operations)), graph.derived(Index).producers.__getitem__)
        results = [result for at in order for result in graph.operations[at].outputs]
        return present(dict.fromkeys([*graph.inputs, *results, *graph.outputs]))

    def arrays(self, one: int, other: int, is_output: bool = False) -> tuple[Array, Array] | None:
        """Return the real numbers of both, in one layout, or None if they cannot be compared."""
        left, right = self._real[0](one), self._real[1](other)
        if left is None or right is None:
            return None
        # An output that is only turned is a wrong one, unless it is an image in another format.
        turned = aligned(left, right, self.is_foreign and (right.ndim > 3 or not is_output))
        if turned is None:
            return None
        # A converter may move a factor past a tensor, though not past an output. The factor may be
        # a fault too, so the numbers say whether it applies.
        ways = [(turned, right)]
        if not is_output and (relation := self._relations.get((one, other))):
            if relation.scale != 1:
                ways.append((turned, right / relation.scale))
            if relation.split and left.shape == relation.shape:
                ways.append((left, relation.aligned(right)))
        return max(ways, key=lambda way: Distance().add(*way).sqnr_db) if ways[1:] else ways[0]

    def _measured(self, one: int, other: int, is_output: bool) -> Pair | None:
        is_recorded = one in self.a.keys and other in self.b.keys
        if not is_recorded or (arrays := self.arrays(one, other, is_output)) is None:
            return None
        left, right = arrays
        is_float = left.dtype.kind == "f"
        if is_float != (right.dtype.kind == "f") and not is_output:
            return None
        # Masks differ from type to type, and would drown all else.
        if is_float and left.size and left.min() <= MASKING < -left.max():
            is_open = (left > MASKING) | ~(right <= MASKING)
            left, right = left[is_open], right[is_open]
        density = np.count_nonzero(left != 0) / (left.size or 1)
        return Pair(one, other, Distance().add(left, right), is_float, is_output, float(density))

    def _stretch(
        self, side: int, start: int, paired: Container[int], most: int | None = None
    ) -> Stretch:
        """Return what lies between a tensor and the paired ones, up to `most` tensors back."""
        recording = (self.a, self.b)[side]
        graph, index = recording.graph, recording.graph.derived(Index)
        meanings, stretch = recording.dialect.meanings(graph), Stretch([], [], [])
        waiting, seen = [start], {start}
        for current in islice(waiting, most):
            position = index.producer(current, len(graph.operations))
            if position is None or isinstance(meanings[position], ShapeOf):
                continue
            stretch.operations.append(position)
            for read in data_reads(graph.operations[position]):
                if read in seen:
                    continue
                seen.add(read)
                if read in paired:
                    stretch.ends.append(read)
                elif read in self.fixed[side] or index.producer(read, position) is None:
                    stretch.constants.append(read)
                else:
                    waiting.append(read)
        return stretch._replace(operations=list(dict.fromkeys(stretch.operations)))
