"""Recognises an activation, however it is spelled out.

Any chain of element-wise steps on one tensor and some numbers is a function of one variable. It is
sampled at some hundreds of points, and is taken for a known function if it agrees at all of them.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from math import expm1, isfinite
from typing import NamedTuple

import numpy as np

from irdump.transforms.normal.functions import FUNCTIONS
from irdump.transforms.normal.nodes import Array, View

_WIDE = np.geomspace(1e-4, 1e9, 60)
_POINTS = np.concatenate([[2.0, -1.0, 0.0], np.linspace(-9, 9, 200), _WIDE, -_WIDE])
_KNOWN = "gelu gelu_tanh silu hard_swish mish sigmoid tanh softplus softsign erf".split()
_MOST_ROOTS = 12
# The constants in a spelled-out function are rounded to its type.
_TOLERANCE, _NARROW_TOLERANCE = 2e-6, 4e-3


class Curve(NamedTuple):
    """`factor * function(root, *arguments)`."""

    root: View
    function: str
    factor: float
    arguments: tuple[float, ...] = ()


class Curves:
    def __init__(self) -> None:
        self._samples: dict[View, dict[View, Array]] = {}
        """For each view, its samples as a function of each tensor that it follows from alone."""

    def follow(self, function: str, arguments: Sequence[View | float]) -> dict[View, Array]:
        """Return the samples of a step's result, for each tensor that it follows from alone."""
        tables = {view: self._table(view) for view in arguments if isinstance(view, View)}
        first = next(iter(tables.values()), {})
        roots = [root for root in first if all(root in table for table in tables.values())]
        with np.errstate(all="ignore"):
            return {
                root: FUNCTIONS[function](
                    *[
                        tables[at][root] if isinstance(at, View) else np.float64(at)
                        for at in arguments
                    ]
                )
                for root in roots[-_MOST_ROOTS:]
            }

    def keep(self, view: View, samples: dict[View, Array]) -> None:
        if samples:
            self._samples[view] = samples

    def _table(self, view: View) -> dict[View, Array]:
        earlier = self._samples.get(view, {})
        return earlier | {view: _POINTS} if view.is_float else earlier


def recognised(samples: dict[View, Array]) -> Curve | None:
    """Return the known function that spans the most steps, if the samples are those of one."""
    for root, values in samples.items():
        tolerance = _TOLERANCE if root.dtype in ("f32", "f64") else _NARROW_TOLERANCE
        fits = [(_error(values, known, curve), curve) for curve, known in _candidates(root, values)]
        error, curve = min(fits, key=lambda fit: fit[0], default=(1.0, None))
        if error <= tolerance:
            return curve
    return None


def _candidates(root: View, values: Array) -> Iterator[tuple[Curve, Array]]:
    """Yield the functions that agree at the first three points, with their samples."""
    high, low, zero = map(float, values[:3])
    if not (high and isfinite(high) and isfinite(low)) or values.dtype == bool:
        return
    for function, known in _known().items():
        factor = high / float(known[0])
        if abs(low / factor - known[1]) + abs(zero / factor - known[2]) < 0.02:
            yield Curve(root, function, factor), known
    factor = high / 2
    slope, alpha = -low / factor, low / factor / expm1(-1)
    if not zero and abs(slope - 1) > _NARROW_TOLERANCE:
        for function, argument in (("leaky_relu", slope), ("elu", alpha)):
            with np.errstate(all="ignore"):
                known = FUNCTIONS[function](_POINTS, argument)
            yield Curve(root, function, factor, (argument,)), known


def _error(values: Array, known: Array, curve: Curve) -> float:
    # A function that grows with its input multiplies the rounding of its constants by that.
    sizes = np.abs(_POINTS if known[0] > 1.5 else known) + 1
    with np.errstate(all="ignore"):
        error = float((np.abs(values / curve.factor - known) / sizes).max())
    return error if isfinite(error) else 1.0


@cache
def _known() -> dict[str, Array]:
    with np.errstate(all="ignore"):
        return {function: FUNCTIONS[function](_POINTS) for function in _KNOWN}
