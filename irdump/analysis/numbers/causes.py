"""Why a stretch of operations adds the error that it does, where the numbers or the graphs tell."""

import math
from collections.abc import Iterator

import numpy as np

from irdump.analysis.compare.changes import Change
from irdump.analysis.compare.diff import Diff
from irdump.analysis.compare.wording import heading
from irdump.analysis.numbers.distance import Distance, decibels
from irdump.analysis.numbers.layouts import aligned
from irdump.analysis.numbers.pairing import Pair, Pairing
from irdump.analysis.numbers.real import Array
from irdump.analysis.numbers.recording import Recording
from irdump.model.dtypes import F16_OVERFLOW
from irdump.notation.brief import named
from irdump.notation.short import short_middle, short_number
from irdump.operators.meanings import Conversion, Normalization, Product, Quantize

# What is this near to the error of the result can account for it.
_WITHIN_DB = 10
_LARGEST_CHANGE = 8
_FEW_CHANGES = 3
# Every tensor of a converted model differs in these, which say no more than its precision does.
_OF_PRECISION = "digest dtype layout name precision quantization shape size strides".split()


class Causes:
    def __init__(self, pairing: Pairing, structure: Diff) -> None:
        self.pairing, self.a, self.b = pairing, pairing.a, pairing.b
        steps = zip(self.b.graph.operations, self.b.dialect.meanings(self.b.graph), strict=True)
        self._conversions = {step.id for step, meaning in steps if isinstance(meaning, Conversion)}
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
        return self._conversions.isdisjoint(change.occurrences[0].b.operations)

    def changes_at(self, side: int, position: int) -> list[Change]:
        """Return what `diff` says of the operation at that position, or of a constant of it."""
        operation = (self.a, self.b)[side].graph.operations[position]
        keys = [(side, "@", operation.id)]
        keys += [(side, "%", read) for read in operation.inputs if read in self.pairing.fixed[side]]
        return [change for key in keys for change in self._changes.get(key, ())]

    def of(self, pair: Pair) -> list[str]:
        """Return each cause in a few words, the surest first."""
        arrays = self.pairing.arrays(pair.a, pair.b, pair.is_output)
        told = [*self._overflows(pair), *self._clipped_inputs(pair)]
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
            told = [
                f"or at any of {len(operations):,} operations around it, where nothing pairs up"
            ]
        return list(dict.fromkeys([*told, *map(_words, changes)] or self._coarse_inputs(pair)))

    def elsewhere(self) -> list[str]:
        """Return the changes of the whole graph, if they are few enough to be the cause."""
        few = self._telling if len(self._telling) <= _FEW_CHANGES else []
        return [f"elsewhere: {_words(change)}" for change in few]

    def _overflows(self, pair: Pair) -> Iterator[str]:
        if any(parent.distance.noise == math.inf for parent in pair.parents):
            return
        exact = self.a.real(pair.a)
        peak = _peak(exact[np.isfinite(exact)]) if exact is not None else 0
        if (
            pair.distance.noise == math.inf
            and peak >= F16_OVERFLOW
            and self.b.dtypes.get(pair.b) == "f16"
        ):
            yield f"it overflows: its result reaches {short_number(peak)}, and f16 ends at 65504"
            return
        for position in reversed(pair.stretches[1].operations):
            operation = self.b.graph.operations[position]
            result = self.b.real(next(iter(operation.outputs), None))
            if result is not None and (np.isnan(result) | (result == np.inf)).any():
                yield f"@{operation.id}_{operation.type} of B gives NaN or infinity"
                return

    def _quantized(self, pair: Pair) -> Iterator[tuple[str, Array, tuple[float, float], int]]:
        """Yield each tensor that B quantises on the way: its word, numbers, limits and levels."""
        for position in reversed(pair.stretches[1].operations):
            operation = self.b.graph.operations[position]
            is_quantizing = isinstance(self.b.dialect.meanings(self.b.graph)[position], Quantize)
            if is_quantizing and operation.inputs and operation.outputs:
                before, codes = self.b.real(operation.inputs[0]), operation.outputs[0]
                if before is not None and before.size and (limits := self.b.limits(codes)):
                    is_read = (
                        operation.inputs[0] in pair.stretches[1].ends
                        and pair.stretches[0].operations
                    )
                    levels = 65535 if "16" in str(self.b.dtypes.get(codes)) else 255
                    yield "input" if is_read else "result", before, limits, levels

    def _clipped_inputs(self, pair: Pair) -> Iterator[str]:
        for word, before, (low, high), _ in self._quantized(pair):
            # A converter leaves a ReLU to a range that starts at zero.
            kept = before.clip(min=0) if low == 0 else before
            if (
                Distance().add(kept, kept.clip(low, high)).sqnr_db
                < pair.distance.sqnr_db + _WITHIN_DB
            ):
                reach = kept.max() if kept.max() - high > low - kept.min() else kept.min()
                yield (
                    f"it clips: its {word} reaches {short_number(float(reach))}, and is quantised"
                    f" with a range of {short_number(low)}..{short_number(high)}"
                )

    def _coarse_inputs(self, pair: Pair) -> Iterator[str]:
        for word, before, (low, high), levels in self._quantized(pair):
            step, usual = (
                (high - low) / levels,
                float(np.median(np.abs(before[before != 0])) if before.any() else 0),
            )
            if (
                usual
                and decibels(usual * usual, step * step / 12) < pair.distance.sqnr_db + _WITHIN_DB
            ):
                yield (
                    f"its {word} is quantised in steps of {short_number(step)}, to span"
                    f" {short_number(low)}..{short_number(high)}, and half of it is within"
                    f" {short_number(usual)} of zero"
                )

    def _changed_weights(self, pair: Pair) -> Iterator[str]:
        left, right = (
            _weights(side, stretch.constants)
            for side, stretch in zip((self.a, self.b), pair.stretches, strict=True)
        )
        norms = [
            sum(
                isinstance(side.dialect.meanings(side.graph)[at], Normalization)
                for at in stretch.operations
            )
            for side, stretch in zip((self.a, self.b), pair.stretches, strict=True)
        ]
        # A norm that is folded in changes a weight rightly.
        for number, exact in left.items() if norms[0] == norms[1] else ():
            laid = [
                (aligned(exact, other, self.pairing.is_foreign), other) for other in right.values()
            ]
            distances = [Distance().add(one, other) for one, other in laid if one is not None]
            best = max(distances, key=lambda distance: distance.sqnr_db, default=None)
            operand = self.a.graph.operand(number)
            # Another format may order its elements in a way that no transpose gives.
            least = _WITHIN_DB if self.pairing.is_foreign else -math.inf
            if (
                best
                and operand
                and best.noise
                and least < best.sqnr_db < pair.distance.sqnr_db + _WITHIN_DB
            ):
                yield (
                    f"its weight {short_middle(named(operand), 72)} differs:"
                    f" {best.sqnr_db:.1f} dB, by up to {short_number(best.max_abs)}"
                )


def _words(change: Change) -> str:
    """Return `changed Softmax attrs.axis: 3 -> 2`."""
    words = " ".join(heading(change).split()).replace(f" {change.count} x", "", 1)
    return f"{words}: {change.detail}" if change.detail and change.count == 1 else words


def _weights(side: Recording, constants: list[int]) -> dict[int, Array]:
    arrays = {number: side.real(number) for number in constants}
    return {
        number: array
        for number, array in arrays.items()
        if array is not None and array.size > 1 and array.dtype.kind == "f"
    }


def _peak(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


def _lost_in_result(exact: Array, other: Array, noise: float) -> Iterator[str]:
    """Yield what accounts for most of the error, if that is a limit that B's numbers stop at."""
    if not (0 < noise < math.inf and np.isfinite(exact).all() and np.isfinite(other).all()):
        return
    for limit, is_beyond in (
        (other.max(), exact > other.max()),
        (other.min(), exact < other.min()),
    ):
        is_flat = np.count_nonzero(other[is_beyond] == limit) > max(
            np.count_nonzero(is_beyond) / 2, 1
        )
        if is_flat and Distance().add(exact[is_beyond], other[is_beyond]).noise > noise / 2:
            reach = exact.max() if limit == other.max() < exact.max() else exact.min()
            ends = short_number(float(reach)), short_number(float(limit))
            word = "vanishes" if not other.any() else "clips"
            yield f"it {word}: its result reaches {ends[0]}, and stops at {ends[1]} in B"
