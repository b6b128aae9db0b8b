"""Helpers for facts: rows of a table, and numbers that a browser can take."""

from math import isfinite
from typing import Any

from irdump.dumpers.html.document import Facts

Rows = tuple[tuple[str, str], ...]

_LARGEST_EXACT = 1 << 53


def given(**facts: Any) -> Facts:
    """Return the facts that are not None."""
    return {key: value for key, value in facts.items() if value is not None}


def amount(number: float) -> float:
    """Return the number within what JSON can hold. A damaged file may claim any."""
    if -_LARGEST_EXACT < number < _LARGEST_EXACT:
        return number
    is_finite = isinstance(number, int) or isfinite(number)
    return float(max(-1e300, min(number, 1e300))) if is_finite else 0


def identifier(number: int) -> int | str:
    """Return an id as it is, or as text where a browser would round it."""
    return number if -_LARGEST_EXACT < number < _LARGEST_EXACT else str(number)
