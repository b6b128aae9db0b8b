"""The range and the moments of a tensor, gathered a block at a time."""

import math

import numpy as np

from irdump.analysis.numbers.real import Array

# Between these, the squares of `f32` numbers and their sums stay within its range.
_SAFE_IN_F32 = 1e-15, 1e15


class Tally:
    """All figures but `nan` and the infinities are of the finite elements."""

    def __init__(self) -> None:
        self.finite = self.zeros = self.nan = self.plus_inf = self.minus_inf = 0
        self.low: float = math.inf
        self.high: float = -math.inf
        self.mean = 0.0
        self._squares = 0.0

    @property
    def peak(self) -> float:
        """The largest magnitude."""
        return max(-self.low, self.high, 0)

    @property
    def std(self) -> float:
        return math.sqrt(self._squares / self.finite) if self.finite else 0.0

    def add_range(self, block: Array) -> Array:
        """Count the block in, but for its zeros and moments. Return its finite elements."""
        if not block.size:
            return block
        low, high = block.min().item(), block.max().item()
        if not (math.isfinite(low) and math.isfinite(high)):
            self.nan += int(np.count_nonzero(np.isnan(block)))
            self.plus_inf += int(np.count_nonzero(block == np.inf))
            self.minus_inf += int(np.count_nonzero(block == -np.inf))
            return self.add_range(block[np.isfinite(block)])
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.finite += block.size
        return block

    def add(self, block: Array) -> None:
        """Count the block in."""
        before = self.finite
        block = self.add_range(block)
        if not block.size:
            return
        self.zeros += int(np.count_nonzero(block == 0))
        if block.dtype != np.float32 or not _SAFE_IN_F32[0] < self.peak < _SAFE_IN_F32[1]:
            block = block.astype(np.float64)
        # Deviations from the block's own mean, since a sum of squares would lose a small spread.
        mean = block.mean()
        deviations = block - mean
        squares = float(np.square(deviations, out=deviations).sum())
        shift, share = float(mean) - self.mean, block.size / self.finite
        self._squares += squares + shift * shift * before * share
        self.mean += shift * share

    def repeat(self, times: int) -> None:
        """Count all that was added that many times over."""
        for name in ("finite", "zeros", "nan", "plus_inf", "minus_inf", "_squares"):
            setattr(self, name, getattr(self, name) * times)
