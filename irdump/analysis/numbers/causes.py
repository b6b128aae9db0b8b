"""Why a stretch of operations adds the error that it does, where the numbers or the graphs tell."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irdump.analysis.compare.changes import Change
from irdump.analysis.compare.diff import Diff
from irdump.analysis.compare.wording import heading
from irdump.analysis.numbers.distance import Distance, decibels, usual_magnitude
from irdump.analysis.numbers.layouts import aligned
from irdump.analysis.numbers.pairing import Pair, Pairing, Stretch
from irdump.analysis.numbers.real import Array
from irdump.analysis.numbers.recording import Recording
from irdump.model.dtypes import F16_OVERFLOW
from irdump.model.index import CONSTANT_ROLES
from irdump.notation.brief import named
from irdump.notation.short import short_middle, short_number
from irdump.operators.codings import scale_ids
from irdump.operators.meanings import Conversion, Normalization, Product, Quantize

# What is this near to the error of the result can account for it.
_WITHIN_DB = 10
_LARGEST_CHANGE = 8
_FEW_CHANGES = 3
# Every tensor of a converted model differs in these, which say no more than its precision does.
_OF_PRECISION = "digest dtype layout name precision quantization shape size strides".split()


class _Quantized(NamedTuple):
    word: str
    before: Array
    low: float
    high: float
    levels: int


class Causes:
    def __init__(self, pairing: Pairing, structure: Diff) -> None:
        self.pairing, self.a, self.b = pairing, pairing.a, pairing.b
        self._conversions = _conversions(self.a), _conversions(self.b)
        self._scales = scale_ids(self.a.codings), scale_ids(self.b.codings)
        self._changes: dict[tuple[int, str, int], list[Change]] = {}
        self._telling = list(filter(self._tells, structure.changes))
        for change in self._telling:
            for occurrence in change.occurrences:
                for side, place in enumerate((occurrence.a, occurrence.b)):
                    if place.graph == structure.modules[side].main.name:
                        keys = [(side, "@", number) for number in place.operations]
                        for key in keys + [(side, "%", number) for number in place.operands]:
                            self._changes.setdefault(key, []).append(change)

    def _tells(self, change: Change) -> bool:
        """Return whether a change is more than the other model's precision."""
        if change.is_one_sided or change.field in _OF_PRECISION:
            return False
        if max(len(change.before), len(change.after)) > _LARGEST_CHANGE:
            return False
        if change.kind in ("added", "removed") and change.subject in CONSTANT_ROLES:
            return False
        a, b = change.occurrences[0].a, change.occurrences[0].b
        # A scale is no other number's new value, though the structure may pair them.
        if self._scales[0].isdisjoint(a.operands) != self._scales[1].isdisjoint(b.operands):
            return False
        is_dropped = a.operations and self._conversions[0].issuperset(a.operations)
        return not is_dropped and self._conversions[1].isdisjoint(b.operations)

    def changes_at(self, side: int, position: int) -> list[Change]:
        """Return what `diff` says of the operation at that position, or of a constant of it."""
        operation = (self.a, self.b)[side].graph.operations[position]
        keys = [(side, "@", operation.id)]
        keys += [(side, "%", read) for read in operation.inputs if read in self.pairing.fixed[side]]
        return [change for key in keys for change in self._changes.get(key, ())]

    def of(self, pair: Pair) -> list[str]:
        """Return each cause in a few words, the surest first."""
        arrays = self.pairing.arrays(pair.a, pair.b, pair.is_output)
        told = [*self._overflows(pair), *self._clipped(pair)]
        if arrays and not told:
            told += _lost_in_result(*arrays, pair.distance.noise)
        told += self._changed_weights(pair)
        changes = [
            change
            for side, stretch in enumerate(pair.stretches)
            for position in sorted(stretch.operations)
            for change in self.changes_at(side, position)
        ]
        operations, meanings = pair.stretches[0].operations, self.a.dialect.meanings(self.a.graph)
        if sum(isinstance(meanings[at], Product) for at in operations) > 2:
            count = len(operations)
            told = [f"or at any of {count:,} operations around it, where nothing pairs up"]
        return list(dict.fromkeys([*told, *map(_words, changes)] or self._coarse(pair)))

    def elsewhere(self) -> list[str]:
        """Return the changes of the whole graph, if they are few enough to be the cause."""
        few = self._telling if len(self._telling) <= _FEW_CHANGES else []
        return [f"elsewhere: {_words(change)}" for change in few]

    def _overflows(self, pair: Pair) -> Iterator[str]:
        if any(parent.distance.noise == math.inf for parent in pair.parents):
            return
        exact = self.a.real(pair.a)
        peak = 0 if exact is None else float(np.abs(exact[np.isfinite(exact)]).max(initial=0))
        is_lost_half = pair.distance.noise == math.inf and self.b.dtypes.get(pair.b) == "f16"
        if is_lost_half and peak >= F16_OVERFLOW:
            yield f"it overflows: its result reaches {short_number(peak)}, and f16 ends at 65504"
            return
        for position in reversed(pair.stretches[1].operations):
            operation = self.b.graph.operations[position]
            result = self.b.real(next(iter(operation.outputs), None))
            if result is not None and (np.isnan(result) | (result == np.inf)).any():
                yield f"@{operation.id}_{operation.type} of B gives NaN or infinity"
                return

    def _quantized(self, pair: Pair) -> Iterator[_Quantized]:
        """Yield each tensor that B quantises on the way, and a result that is made quantised."""
        stretch, meanings = pair.stretches[1], self.b.dialect.meanings(self.b.graph)
        tensors = []
        for position in reversed(stretch.operations):
            step = self.b.graph.operations[position]
            if isinstance(meanings[position], Quantize) and step.inputs and step.outputs:
                is_read = step.inputs[0] in stretch.ends and pair.stretches[0].operations
                word = "input" if is_read else "result"
                tensors.append((word, self.b.real(step.inputs[0]), step.outputs[0]))
        for word, before, codes in tensors or [("result", self.a.real(pair.a), pair.b)]:
            if before is not None and before.size and (limits := self.b.limits(codes)):
                levels = 65535 if "16" in str(self.b.dtypes.get(codes)) else 255
                yield _Quantized(word, before, *limits, levels)

    def _clipped(self, pair: Pair) -> Iterator[str]:
        for word, before, low, high, _ in self._quantized(pair):
            # A converter leaves a ReLU to a range that starts at zero.
            kept = before.clip(min=0) if low == 0 else before
            if _accounts_for(Distance().add(kept, kept.clip(low, high)).sqnr_db, pair):
                reach = kept.max() if kept.max() - high > low - kept.min() else kept.min()
                yield (
                    f"it clips: its {word} reaches {short_number(float(reach))}, and is quantised"
                    f" with a range of {short_number(low)}..{short_number(high)}"
                )

    def _coarse(self, pair: Pair) -> Iterator[str]:
        for word, before, low, high, levels in self._quantized(pair):
            step, usual = (high - low) / levels, usual_magnitude(before)
            if usual and _accounts_for(decibels(usual * usual, step * step / 12), pair):
                yield (
                    f"its {word} is quantised in steps of {short_number(step)}, to span"
                    f" {short_number(low)}..{short_number(high)}, and half of it is within"
                    f" {short_number(usual)} of zero"
                )

    def _changed_weights(self, pair: Pair) -> Iterator[str]:
        sides = list(zip((self.a, self.b), pair.stretches, strict=True))
        # A norm that is folded in changes a weight rightly.
        if _norms(*sides[0]) != _norms(*sides[1]):
            return
        left, right = _weights(*sides[0]), _weights(*sides[1])
        # Another format may order its elements in a way that no transpose gives.
        is_foreign = self.pairing.is_foreign
        least = _WITHIN_DB if is_foreign else -math.inf
        for number, exact in left.items():
            laid = [(aligned(exact, other, is_foreign), other) for other in right.values()]
            distances = [Distance().add(one, other) for one, other in laid if one is not None]
            best = max(distances, key=lambda distance: distance.sqnr_db, default=None)
            if best and best.noise and best.sqnr_db > least and _accounts_for(best.sqnr_db, pair):
                name = short_middle(named(self.a.operand(number)), 72)
                most = short_number(best.max_abs)
                yield f"its weight {name} differs: {best.sqnr_db:.1f} dB, by up to {most}"


def _accounts_for(sqnr_db: float, pair: Pair) -> bool:
    return sqnr_db < pair.distance.sqnr_db + _WITHIN_DB


def _conversions(side: Recording) -> set[int]:
    steps = zip(side.graph.operations, side.dialect.meanings(side.graph), strict=True)
    return {step.id for step, meaning in steps if isinstance(meaning, Conversion)}


def _norms(side: Recording, stretch: Stretch) -> int:
    meanings = side.dialect.meanings(side.graph)
    return sum(isinstance(meanings[at], Normalization) for at in stretch.operations)


def _words(change: Change) -> str:
    """Return `changed Softmax attrs.axis: 3 -> 2`."""
    words = " ".join(heading(change).split()).replace(f" {change.count} x", "", 1)
    return f"{words}: {change.detail}" if change.detail and change.count == 1 else words


def _weights(side: Recording, stretch: Stretch) -> dict[int, Array]:
    arrays = {number: side.real(number) for number in stretch.constants}
    return {
        number: array
        for number, array in arrays.items()
        if array is not None and array.size > 1 and array.dtype.kind == "f"
    }


def _lost_in_result(exact: Array, other: Array, noise: float) -> Iterator[str]:
    """Yield what accounts for most of the error, if that is a limit that B's numbers stop at."""
    if not (0 < noise < math.inf and np.isfinite(exact).all() and np.isfinite(other).all()):
        return
    low, high = other.min(), other.max()
    for limit, reach, is_beyond in (
        (high, exact.max(), exact > high),
        (low, exact.min(), exact < low),
    ):
        is_flat = np.count_nonzero(other[is_beyond] == limit) > max(is_beyond.sum() / 2, 1)
        if is_flat and Distance().add(exact[is_beyond], other[is_beyond]).noise > noise / 2:
            ends = short_number(float(reach)), short_number(float(limit))
            word = "vanishes" if not other.any() else "clips"
            yield f"it {word}: its result reaches {ends[0]}, and stops at {ends[1]} in B"
