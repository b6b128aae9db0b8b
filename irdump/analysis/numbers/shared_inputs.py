"""The same inputs for two models, each in its own layout."""

from dataclasses import replace

import numpy as np

from irdump.analysis.numbers.distance import Distance
from irdump.analysis.numbers.inputs import Inputs, completed, fed_operands
from irdump.analysis.numbers.layouts import aligned, as_input
from irdump.analysis.numbers.pairing import Ids
from irdump.analysis.numbers.recording import Recording
from irdump.analysis.numbers.uses import Use, use_of
from irdump.errors import UsageError
from irdump.model import Operand, element_count
from irdump.notation.brief import named
from irdump.notation.literals import counted, format_type

# Rounding one input to 8 bits leaves more than this.
_SAME_INPUT_DB = 20


def shared_inputs(
    a: Recording, b: Recording, ends: list[Ids], given_side: int | None, given: Inputs
) -> tuple[Inputs, Inputs]:
    """Return the inputs of both, from those that are given for one side, or seeded to suit both."""
    operands = [{each.id: each for each in fed_operands(side.graph)} for side in (a, b)]
    if len(operands[0]) != len(operands[1]):
        counts = counted(len(operands[0]), "input"), len(operands[1])
        raise UsageError(f"A takes {counts[0]} and B {counts[1]}, so they cannot be given the same")
    # Sizes that only one side fixes have to come from that side.
    opens = [sum(element_count(each.shape) is None for each in side.values()) for side in operands]
    first = int(opens[1] < opens[0]) if given_side is None else given_side
    sides = (a, b) if first == 0 else (b, a)
    pairs = [(operands[first][pair[first]], operands[1 - first][pair[1 - first]]) for pair in ends]
    uses = {one.id: (use_of(sides[0], one), use_of(sides[1], other)) for one, other in pairs}
    ours = completed(sides[0], given, {number: _joined(*uses[number]) for number in uses})
    theirs = {}
    for one, other in pairs:
        if one.id not in given and "f16" in (one.dtype, other.dtype):
            ours[one.id] = ours[one.id].astype(np.float16)
        features = tuple(use.feature_axis for use in uses[one.id])
        if (array := as_input(ours[one.id], other.shape, features)) is None:
            raise UsageError(f"the input {_typed(other)} cannot take the same as {_typed(one)}")
        theirs[other.id] = array
    return (ours, theirs) if first == 0 else (theirs, ours)


def _typed(operand: Operand) -> str:
    return f"{named(operand)} {format_type(operand.dtype, operand.shape)}"


def _joined(one: Use, other: Use) -> Use:
    return replace(
        one,
        rows=min(filter(None, (one.rows, other.rows)), default=None),
        fill=other.fill if one.fill is None else one.fill,
        must_be_positive=one.must_be_positive or other.must_be_positive,
        limits=one.limits or other.limits,
    )


def check_same_inputs(a: Recording, b: Recording, ends: list[Ids]) -> None:
    """Raise `UsageError` if the two runs show that they had different inputs."""
    for one, other in ends:
        left, right = a.real(one), b.real(other)
        if left is None or right is None:
            continue
        for limits in filter(None, (a.limits(one), b.limits(other))):
            left, right = left.clip(*limits), right.clip(*limits)
        laid = aligned(left, right, may_turn=True)
        distance = None if laid is None else Distance().add(laid, right)
        is_exact = left.dtype.kind != "f"
        if not distance or distance.sqnr_db < _SAME_INPUT_DB or (is_exact and distance.noise):
            name = named(a.operand(one))
            raise UsageError(f"the two runs had different numbers for the input {name}")
