"""How far one tensor lies from another."""

import math

import numpy as np

from irdump.analysis.numbers.real import Array

EXACT_DB = 200.0
"""The SQNR of equal tensors. Its negative is that of a NaN or an infinity on one side only."""


class Distance:
    """Sums the squares of a reference and of the error against it, a block at a time."""

    def __init__(self) -> None:
        self.signal = self.noise = self.max_abs = 0.0
        self.count = 0

    def add(self, reference: Array, other: Array) -> "Distance":
        """Count in two blocks of one shape. The same NaN or infinity on both sides is no error."""
        wide = reference.astype(np.float64).ravel()
        error = wide - other.ravel()
        peak = float(max(error.max(initial=0), -error.min(initial=0)))
        if not math.isfinite(peak):
            other, is_finite = other.ravel(), np.isfinite(error)
            is_alike = (wide == other) | (np.isnan(wide) & np.isnan(other))
            if not (is_finite | is_alike).all():
                self.noise = self.max_abs = math.inf
            return self.add(wide[is_finite], other[is_finite])
        # einsum, since BLAS would keep every core spinning for work that waits on memory.
        self.signal += float(np.einsum("i,i", wide, wide))
        self.noise += float(np.einsum("i,i", error, error))
        self.max_abs, self.count = max(self.max_abs, peak), self.count + wide.size
        return self

    @property
    def sqnr_db(self) -> float:
        return decibels(self.signal, self.noise)


def decibels(signal: float, noise: float) -> float:
    """Return the ratio of two powers, held to within `EXACT_DB` of zero."""
    if not noise:
        return EXACT_DB
    if not (signal and math.isfinite(noise)):
        return -EXACT_DB
    return max(-EXACT_DB, min(10 * (math.log10(signal) - math.log10(noise)), EXACT_DB))


def usual_magnitude(array: Array) -> float:
    """Return the median magnitude of the elements that are not zero, or 0 if all are."""
    return float(np.median(np.abs(array[array != 0]))) if array.any() else 0.0
