"""What a constant lost when it was converted to another float type."""

from dataclasses import replace
from typing import Any

from irdump.decoding.weights import contents_of
from irdump.errors import EncodingError
from irdump.model import Operand
from irdump.model.contents import Splat

BECAME_INFINITE, BECAME_ZERO = LOSSES = "became_infinite", "became_zero"

# Nearly every large weight has a few elements too small for f16, and that does no harm.
_ZEROED_SHARE = 1 / 16


def losses(one: Operand, other: Operand) -> list[tuple[str, float, float]]:
    """Return each kind of loss, with the first element that shows it, before and after."""
    if one.shape != other.shape:
        return []
    before, after = _elements(one), _elements(other)
    if before is None or after is None:
        return []
    import numpy as np

    before, after = np.broadcast_arrays(before, after)
    is_infinite, is_zeroed = np.isfinite(before) & ~np.isfinite(after), (before != 0) & (after == 0)
    lost = {BECAME_INFINITE: is_infinite}
    if np.count_nonzero(is_zeroed) >= _ZEROED_SHARE * np.count_nonzero(before):
        lost[BECAME_ZERO] = is_zeroed
    firsts = {kind: mask.argmax() for kind, mask in lost.items() if mask.any()}
    return [(kind, float(before[at]), float(after[at])) for kind, at in firsts.items()]


def _elements(operand: Operand) -> Any:
    """Return a flat array, or None. A splat gives one element, since it may claim any number."""
    if (contents := contents_of(operand)) is None:
        return None
    from irdump.decoding.arrays import numbers

    if isinstance(contents, Splat):
        operand = replace(operand, shape=(), contents=Splat(contents.dtype, 1, contents.code))
    try:
        return numbers(operand).reshape(-1)
    except EncodingError:
        return None
