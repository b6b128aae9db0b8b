"""Where the numbers of two runs part, and how much error each operation adds."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irdump.analysis.compare.diff import Diff
from irdump.analysis.numbers.causes import Causes
from irdump.analysis.numbers.distance import EXACT_DB, decibels, usual_magnitude
from irdump.analysis.numbers.pairing import Pair, Pairing, output_operands
from irdump.analysis.numbers.recording import Recording
from irdump.model import Operand, Operation, element_bits, element_count
from irdump.model.dtypes import is_float
from irdump.model.paths import ShortPaths
from irdump.model.reprs import short_repr
from irdump.model.scopes import scope_text
from irdump.operators.dialect import words
from irdump.operators.meanings import (
    Conversion,
    Elementwise,
    Meaning,
    Movement,
    Normalization,
    Pooling,
    Product,
    Quantize,
    Reduction,
    Softmax,
)

EXPLAINED = 10
"""How many of the tensors that add most error get their causes."""


class _Precision(NamedTuple):
    name: str
    shallow_db: int
    """What the outputs of a faithful conversion keep, in a model of a few products."""
    deep_db: int
    """The same in one of many, whose errors add up."""
    rounded_db: int
    """About what one rounding leaves. Error up to there is no operation's fault."""

    def bar(self, products: int) -> int:
        lost = decibels(max(products, _FEW_PRODUCTS), _FEW_PRODUCTS)
        return max(round(self.shallow_db - lost), self.deep_db)


_FEW_PRODUCTS = 8
_PRECISIONS = (
    _Precision("f32", 100, 90, 120),
    _Precision("f16", 40, 35, 66),
    _Precision("bf16", 25, 18, 48),
    _Precision("8 bits", 20, 12, 40),
    _Precision("under 8 bits", 10, 5, 22),
)
# These never make an error larger, though they may make the signal smaller.
_GENTLE = words(
    """abs add clip elu gelu gelu_tanh hard_sigmoid identity leaky_relu max mean min neg relu
    sigmoid silu softplus sub tanh where"""
)
_RECTIFYING = ("relu", "clip", "max")
# An error that is this much weaker all the way to the outputs has come to nothing.
_DILUTED_DB = 30
_RELEVANT_DB = 15
_RUINOUS_DB = 10
# No step of a sound conversion that was tried fell this far, to under the bar.
_STEEP_DB = 15
# An output's mean is taken out of its power where it is most of that, as in a model's logits.
# A few numbers have no spread to speak of, and one that is nearly constant may still agree.
_FEWEST_SPREAD = 256
_LEAST_OFFSET_DB, _MOST_OFFSET_DB = 6, 20
# The power of a normal distribution, over the square of its median magnitude.
_POWER_PER_MEDIAN = 2.2
_UNEXPLAINED = "no cause was found in it, so it may only magnify the error of its input"


@dataclass(slots=True, repr=False)
class TensorDistance:
    a_name: str | None
    b_name: str | None
    sqnr_db: float
    max_abs: float
    a: int
    b: int
    is_output: bool
    in_db: float
    """What the errors of the tensors that it is computed from account for."""
    added_db: float = 0.0
    """How far it falls short of that, and of one rounding."""
    centered_db: float | None = None
    """Of an output whose mean is most of its power, the SQNR without that."""
    type: str | None = None
    """That of the operation to blame for what is added."""
    a_operation: int | None = None
    b_operation: int | None = None
    scope: str | None = None
    location: str | None = None
    causes: list[str] = field(default_factory=list)

    __repr__ = short_repr


@dataclass(slots=True, repr=False)
class RunDiff:
    agree: bool
    precision: str
    """The narrowest that either model computes in."""
    min_sqnr_db: float
    first: TensorDistance | None
    """Where the error enters, if the outputs differ or one step ruins a tensor."""
    tensors: list[TensorDistance]
    differing_outputs: list[str]
    unpaired_outputs: list[str]
    is_seeded: bool = False
    """Whether irdump made all the inputs up."""

    __repr__ = short_repr

    def ranked(self) -> list[TensorDistance]:
        """Return the tensors at which error is added, the most first."""
        adding = [each for each in self.tensors if each.added_db >= 1]
        return sorted(adding, key=lambda each: -each.added_db)


def divergence(a: Recording, b: Recording, structure: Diff, min_sqnr_db: float | None) -> RunDiff:
    """Return how two runs on the same inputs differ. `structure` is the diff of their modules."""
    precision = _PRECISIONS[max(map(_narrowness, (a, b)))]
    products = sum(isinstance(each, Product) for each in a.dialect.meanings(a.graph))
    least = precision.bar(products) if min_sqnr_db is None else min_sqnr_db
    ceiling = max(precision.rounded_db, least + 10)
    with np.errstate(all="ignore"):
        pairing = Pairing(a, b, structure)
        causes, paths = Causes(pairing, structure), (ShortPaths(a.module), ShortPaths(b.module))
        records = {pair: _record(pair, pairing, causes, paths) for pair in pairing.pairs.values()}
        outputs = [pair for pair in records if pair.is_output]
        # The bars were set on plain figures, so one about the mean is held only to the lowest.
        slack = least - precision.deep_db if min_sqnr_db is None else math.inf
        kept = {pair: _kept_db(records[pair], slack) for pair in outputs}
        wrong = [pair for pair in outputs if kept[pair] < (least if pair.is_float else EXACT_DB)]
        lasting = _lasting(list(records), wrong or outputs)
        added = _falls(records, lasting, ceiling)
        if wrong:
            # Rounding is not what its type says on all hardware, and quantising may cost far more.
            # A fall near the level of the outputs then matters, and the first roundings do not.
            worst = max(min(map(kept.__getitem__, wrong)), 0)
            late = _falls(records, lasting, min(ceiling, worst + _RELEVANT_DB))
            is_clear = max(late) >= _RUINOUS_DB and late[added.index(max(added))] < max(late) / 2
            added = late if is_clear or precision in _PRECISIONS[-2:] else added
        for record, fall in zip(records.values(), added, strict=True):
            record.added_db = fall
        ranked = sorted(records, key=lambda pair: (pair not in lasting, -records[pair].added_db))
        # Outputs may hardly depend on a layer, least of all on seeded inputs.
        ruined = [pair for pair in ranked if _is_ruined(records[pair], lasting.get(pair), least)]
        entries = ranked if wrong else ruined
        adding = [pair for pair in ranked[:EXPLAINED] if records[pair].added_db >= 1]
        lost = [pair for pair in records if pair.distance.noise == math.inf]
        for pair in {*adding, *entries[:1], *lost[:1]}:
            records[pair].causes = causes.of(pair)
    first = records[entries[0]] if entries else None
    if first and not first.causes:
        first.causes = causes.elsewhere() or [_UNEXPLAINED] * (first.in_db < ceiling)
    paired = {pair.a for pair in outputs}, {pair.b for pair in outputs}
    unpaired = [
        f"{_label(end)} of {word}"
        for word, side, ids in zip("AB", (a, b), paired, strict=True)
        for end in output_operands(side)
        if end.id not in ids
    ]
    return RunDiff(
        agree=bool(outputs) and not (first or unpaired),
        precision=precision.name,
        min_sqnr_db=least,
        first=first,
        tensors=list(records.values()),
        differing_outputs=[_label(b.operand(pair.b)) for pair in wrong],
        unpaired_outputs=unpaired,
    )


def _kept_db(record: TensorDistance, slack: float) -> float:
    centered = record.centered_db
    return record.sqnr_db if centered is None else min(record.sqnr_db, centered + slack)


def _centered_db(pair: Pair, side: Recording) -> float | None:
    exact = side.real(pair.a) if pair.is_output and pair.is_float else None
    if exact is None or exact.size < _FEWEST_SPREAD or not 0 < pair.distance.noise < math.inf:
        return None
    power = pair.distance.signal / pair.distance.count
    offset = decibels(power, float(exact.var(dtype=np.float64)))
    is_offset = offset >= _LEAST_OFFSET_DB
    return pair.distance.sqnr_db - min(offset, _MOST_OFFSET_DB) if is_offset else None


def _is_ruined(record: TensorDistance, lasting: float | None, least: float) -> bool:
    """Return whether one step takes it steeply or far below the bar, and the outputs feel that."""
    is_felt = lasting is not None and lasting - record.sqnr_db < _DILUTED_DB
    is_far = record.sqnr_db < min(least - _RUINOUS_DB, least * 3 / 4)
    is_steep = record.sqnr_db < least and record.added_db >= _STEEP_DB
    return is_felt and (is_steep or (is_far and record.added_db >= _RUINOUS_DB))


def _label(operand: Operand) -> str:
    return operand.name or f"%{operand.id}"


def _narrowness(side: Recording) -> int:
    """Return the place in `_PRECISIONS` of the narrowest type that stands for real numbers."""
    places = [0]
    for operand in side.graph.operands:
        coding = side.codings.get(operand.id)
        dtype = coding.codes.dtype if coding and coding.codes else side.dtypes.get(operand.id)
        bits = element_bits(dtype) or 32
        if (coding or is_float(dtype)) and bits <= 16 and element_count(operand.shape) != 1:
            places.append(1 + (dtype == "bf16") if bits > 8 else 3 + (bits < 8))
    return max(places)


def _lasting(pairs: list[Pair], outputs: list[Pair]) -> dict[Pair, float]:
    """Return, for each pair that leads to those outputs, the best SQNR on its worst way there."""
    lasting = {pair: pair.distance.sqnr_db if pair.is_float else -EXACT_DB for pair in outputs}
    for pair in reversed(pairs):
        for parent in pair.parents if pair in lasting else ():
            onward = max(parent.distance.sqnr_db, lasting[pair])
            lasting[parent] = min(onward, lasting.get(parent, math.inf))
    return lasting


def _is_gentle(meaning: Meaning | None) -> bool:
    if isinstance(meaning, Elementwise | Pooling | Reduction):
        return meaning.function in _GENTLE
    return isinstance(meaning, Movement | Conversion)


def _carried_db(pair: Pair, side: Recording) -> float:
    """Return the SQNR that the result would have if its operations added no error."""
    meanings = [side.dialect.meanings(side.graph)[at] for at in pair.stretches[0].operations]
    distances = [parent.distance for parent in pair.parents]
    noise = sum(distance.noise / (distance.count or 1) for distance in distances)
    if noise == math.inf:
        return -EXACT_DB
    harsh = [meaning for meaning in meanings if not _is_gentle(meaning)]
    if not harsh and all(parent.is_float for parent in pair.parents):
        # What a ReLU sets to zero loses its error too.
        is_rectified = any(getattr(each, "function", None) in _RECTIFYING for each in meanings)
        noise *= pair.density if is_rectified else 1
        return decibels(pair.distance.signal / (pair.distance.count or 1), noise)
    relative = decibels(1, sum(10 ** (-each.sqnr_db / 10) for each in distances if each.noise))
    # A norm evens out the few large elements that hid the error of all the others.
    if harsh and all(isinstance(each, Normalization) for each in harsh) and len(distances) == 1:
        given = side.real(pair.parents[0].a)
        usual = 0 if given is None else usual_magnitude(given)
        uncovered = decibels(_POWER_PER_MEDIAN * usual * usual, noise)
        return min(relative, max(uncovered, pair.distance.sqnr_db))
    # A power multiplies a relative error by its exponent.
    if [getattr(each, "function", None) for each in harsh] == ["pow"]:
        stated = [side.real(number) for number in pair.stretches[0].constants]
        exponents = [abs(each.item()) for each in stated if each is not None and each.size == 1]
        raised = relative - 2 * decibels(max([1, *exponents]), 1) * bool(noise)
        return min(relative, max(raised, pair.distance.sqnr_db))
    # An exponential turns an absolute error into a relative one.
    if any(isinstance(each, Softmax) or getattr(each, "function", None) == "exp" for each in harsh):
        return min(relative, decibels(1, noise))
    return relative


def _falls(
    records: dict[Pair, TensorDistance], lasting: dict[Pair, float], ceiling: float
) -> list[float]:
    """Return how far each SQNR falls under the ceiling. At 0 dB there is no more to lose."""
    falls = []
    for pair, record in records.items():
        # An infinity has no size, so it costs just what lasts of it.
        felt = lasting.get(pair, 0) - (0 if pair.distance.noise == math.inf else _DILUTED_DB)
        falls.append(max(min(record.in_db, ceiling) - max(record.sqnr_db, felt, 0), 0.0))
    return falls


def _record(
    pair: Pair, pairing: Pairing, causes: Causes, paths: tuple[ShortPaths, ShortPaths]
) -> TensorDistance:
    a, b, distance = pairing.a, pairing.b, pair.distance
    names = a.operand(pair.a).name, b.operand(pair.b).name
    figures = distance.sqnr_db, distance.max_abs
    record = TensorDistance(*names, *figures, pair.a, pair.b, pair.is_output, _carried_db(pair, a))
    record.centered_db = _centered_db(pair, a)
    blamed = [_blamed(side, pair, pairing, causes) for side in (0, 1)]
    record.a_operation, record.b_operation = (each.id if each else None for each, _ in blamed)
    # A tells the type and the place, unless only B's operation is new. What only rounds a tensor
    # has the place of the operation that gives it.
    sides = (1, 0) if blamed[1][1] > blamed[0][1] else (0, 1)
    candidates = [(blamed[side][0], side) for side in sides]
    for operation, side in [*candidates, (a.graph.producer(pair.a), 0)]:
        if operation:
            record.type = record.type or operation.type
            record.scope = record.scope or scope_text(operation.scope) or None
            record.location = record.location or paths[side].location(operation.location)
    return record


def _blamed(
    side: int, pair: Pair, pairing: Pairing, causes: Causes
) -> tuple[Operation | None, bool]:
    """Return the stretch's operation that was changed or else does most, and whether it was."""
    recording, stretch = (pairing.a, pairing.b)[side], pair.stretches[side]
    meanings, operations = recording.dialect.meanings(recording.graph), recording.graph.operations
    # A side branch, such as a table of positions, comes after what the paired tensors go through.
    reached: set[int | None] = set(stretch.ends)
    ranks = {}
    for position in sorted(stretch.operations):
        meaning = meanings[position]
        is_reached = not reached.isdisjoint(operations[position].inputs)
        reached.update(operations[position].outputs if is_reached else ())
        ranks[position] = (
            bool(causes.changes_at(side, position)),
            is_reached,
            isinstance(meaning, Product),
            not _is_gentle(meaning),
            not isinstance(meaning, Movement | Conversion),
            isinstance(meaning, Quantize),
        )
    if not ranks:
        return None, False
    position = max(ranks, key=ranks.__getitem__)
    return operations[position], ranks[position][0]
