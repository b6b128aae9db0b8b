"""Where the numbers of two runs part, and how much error each operation adds."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irdump.analysis.compare.diff import Diff
from irdump.analysis.numbers.causes import Causes
from irdump.analysis.numbers.distance import EXACT_DB, decibels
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

    __repr__ = short_repr

    def ranked(self) -> list[TensorDistance]:
        """Return the tensors at which error is added, the most first."""
        return sorted(
            (each for each in self.tensors if each.added_db >= 1), key=lambda each: -each.added_db
        )


def divergence(a: Recording, b: Recording, structure: Diff, min_sqnr_db: float | None) -> RunDiff:
    """Return how two runs on the same inputs differ. `structure` is the diff of their modules."""
    with np.errstate(all="ignore"):
        pairing = Pairing(a, b, structure)
        pairs = list(pairing.pairs.values())
        precision = _PRECISIONS[max(map(_narrowness, (a, b)))]
        products = sum(isinstance(each, Product) for each in a.dialect.meanings(a.graph))
        least = precision.bar(products) if min_sqnr_db is None else min_sqnr_db
        outputs = [pair for pair in pairs if pair.is_output]
        wrong = [
            pair
            for pair in outputs
            if pair.distance.sqnr_db < (least if pair.is_float else EXACT_DB)
        ]
        causes, lasting = Causes(pairing, structure), _lasting(pairs, wrong or outputs)
        paths = ShortPaths(a.module), ShortPaths(b.module)
        records = [_record(pair, pairing, causes, paths) for pair in pairs]
        ceiling = max(precision.rounded_db, least + 10)
        added = _falls(pairs, records, lasting, ceiling)
        if wrong:
            # Rounding is not what its type says on all hardware, and quantising may cost far more.
            # A fall near the level of the outputs then matters, and the first roundings do not.
            worst = max(min(pair.distance.sqnr_db for pair in wrong), 0)
            late = _falls(pairs, records, lasting, min(ceiling, worst + _RELEVANT_DB))
            is_clear = max(late) >= _RUINOUS_DB and late[added.index(max(added))] < max(late) / 2
            added = late if is_clear or precision in _PRECISIONS[-2:] else added
        for record, fall in zip(records, added, strict=True):
            record.added_db = fall
        ranked = sorted(
            range(len(pairs)), key=lambda at: (pairs[at] not in lasting, -records[at].added_db)
        )
        # Outputs may hardly depend on a layer, least of all on seeded inputs.
        ruined = [at for at in ranked if _is_ruined(records[at], lasting.get(pairs[at]), least)]
        entries = ranked if wrong else ruined
        for at in {*ranked[:EXPLAINED], *entries[:1]}:
            records[at].causes = causes.of(pairs[at]) if records[at].added_db >= 1 or wrong else []
        for at in entries[:1]:
            records[at].causes = records[at].causes or causes.elsewhere()
    paired = {pair.a for pair in outputs}, {pair.b for pair in outputs}
    unpaired = [
        f"{_label(end)} of {word}"
        for word, side, ids in zip("AB", (a, b), paired, strict=True)
        for end in output_operands(side)
        if end.id not in ids
    ]
    return RunDiff(
        agree=bool(outputs) and not (entries or unpaired),
        precision=precision.name,
        min_sqnr_db=least,
        first=records[entries[0]] if entries else None,
        tensors=records,
        differing_outputs=[_label(_operand(b, pair.b)) for pair in wrong],
        unpaired_outputs=unpaired,
    )


def _is_ruined(record: TensorDistance, lasting: float | None, least: float) -> bool:
    """Return whether one step takes the tensor far below the bar, and the outputs feel that."""
    is_felt = lasting is not None and lasting - record.sqnr_db < _DILUTED_DB
    is_far = record.sqnr_db < min(least - _RUINOUS_DB, least * 3 / 4)
    return is_felt and is_far and record.added_db >= _RUINOUS_DB


def _operand(side: Recording, operand_id: int) -> Operand:
    return side.graph.operand(operand_id) or Operand(operand_id)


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


def _carried_db(pair: Pair, meanings: list[Meaning | None]) -> float:
    """Return the SQNR that the result would have if its operations added no error."""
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
    relative = decibels(
        1, sum(10 ** (-distance.sqnr_db / 10) for distance in distances if distance.noise)
    )
    # An exponential turns an absolute error into a relative one.
    if any(isinstance(each, Softmax) or getattr(each, "function", None) == "exp" for each in harsh):
        return min(relative, decibels(1, noise))
    return relative


def _falls(
    pairs: list[Pair], records: list[TensorDistance], lasting: dict[Pair, float], ceiling: float
) -> list[float]:
    """Return how far each SQNR falls under the ceiling. At 0 dB there is no more to lose."""
    levels = (
        (min(record.in_db, ceiling), max(record.sqnr_db, lasting.get(pair, 0) - _DILUTED_DB, 0))
        for pair, record in zip(pairs, records, strict=True)
    )
    return [max(before - after, 0.0) for before, after in levels]


def _record(
    pair: Pair, pairing: Pairing, causes: Causes, paths: tuple[ShortPaths, ShortPaths]
) -> TensorDistance:
    a, b, sqnr = pairing.a, pairing.b, pair.distance.sqnr_db
    carried = _carried_db(
        pair, [a.dialect.meanings(a.graph)[at] for at in pair.stretches[0].operations]
    )
    names = _operand(a, pair.a).name, _operand(b, pair.b).name
    record = TensorDistance(
        *names, sqnr, pair.distance.max_abs, pair.a, pair.b, pair.is_output, carried
    )
    blamed = [_blamed(side, pair, pairing, causes) for side in (0, 1)]
    record.a_operation, record.b_operation = (
        None if each is None else each.id for each, _ in blamed
    )
    # A tells the type and the place, unless only B's operation is new. What only rounds a tensor
    # has the place of the operation that gives it.
    sides = (1, 0) if blamed[1][1] > blamed[0][1] else (0, 1)
    for operation, side in [
        *[(blamed[side][0], side) for side in sides],
        (a.graph.producer(pair.a), 0),
    ]:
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
    weights = {}
    for position in sorted(stretch.operations):
        meaning, is_reached = (
            meanings[position],
            not reached.isdisjoint(operations[position].inputs),
        )
        reached.update(operations[position].outputs if is_reached else ())
        weights[position] = (
            bool(causes.changes_at(side, position)),
            is_reached,
            isinstance(meaning, Product),
            not _is_gentle(meaning),
            not isinstance(meaning, Movement | Conversion),
            isinstance(meaning, Quantize),
        )
    if not weights:
        return None, False
    position = max(weights, key=weights.__getitem__)
    return operations[position], weights[position][0]
