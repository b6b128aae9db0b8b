"""The text of what a run has shown of operands."""

from collections.abc import Iterable

from irdump.model import Operand
from irdump.model.ranges import MINUS_INF, NAN, PLUS_INF, bounds
from irdump.notation.short import short_number

WORDS = {NAN: "NaN", PLUS_INF: "inf", MINUS_INF: "-inf"}


def range_text(operands: Iterable[Operand]) -> str:
    """Return `-1.2..3.4 NaN` for all the operands together, or nothing where none was recorded."""
    ends: list[float] = []
    kinds: set[str] = set()
    for operand in operands:
        ends += bounds(operand) or ()
        kinds.update(operand.not_finite or ())
    span = "..".join(dict.fromkeys(map(short_number, (min(ends), max(ends))))) if ends else ""
    return " ".join(filter(None, [span, *[WORDS[kind] for kind in WORDS if kind in kinds]]))
