"""What a run has shown of an operand: its `range` and its `not_finite` counts."""

from irdump.model.records import Operand

NAN, PLUS_INF, MINUS_INF = "nan", "inf", "minus_inf"

MASKING = -9000
"""Models mask scores with numbers below this: -10,000, a type's least, or minus infinity."""


def bounds(operand: Operand) -> tuple[float, float] | None:
    """Return the least and the greatest finite element, or None if none is known."""
    match operand.range:
        case [int() | float() as low, int() | float() as high]:
            return low, high
    return None
