"""Finds the sizes that a model declares dynamic, and that one of its operations fixes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from irdump.operators.expressions import (
    Expression,
    common_factor,
    from_terms,
    symbols_of,
    terms_of,
)
from irdump.operators.inference.sites import Tie
from irdump.transforms.inference.modules import Inference
from irdump.transforms.inference.walks import Walk


class FixedSize(NamedTuple):
    """`size` can only be `value`, for a tie of the operation at that position in the walk."""

    size: Expression
    value: int
    tie: Tie
    walk: Walk
    position: int


def fixed_sizes(inference: Inference) -> Iterator[FixedSize]:
    """Yield the first place that fixes each symbol of the inputs, where it is sure to run."""
    dynamic = set(inference.symbols.given)
    for walk in inference.walks:
        for position, ties in walk.ties.items() if walk.request.is_sure else ():
            for tie in ties:
                solved = _solved(tie)
                if solved and symbols_of(solved[0]) <= dynamic:
                    dynamic -= symbols_of(solved[0])
                    yield FixedSize(*solved, tie, walk, position)


@lru_cache(maxsize=1 << 10)
def _solved(tie: Tie) -> tuple[Expression, int] | None:
    """Return the size that the tie leaves only one value for, and that value."""
    gap = tie.one - tie.other
    if isinstance(tie.one, int) or isinstance(tie.other, int):
        terms = terms_of(gap)
    elif tie.may_broadcast:
        return None
    else:
        terms = terms_of(gap // from_terms({common_factor(gap): 1}))
    variable = {atoms: factor for atoms, factor in terms.items() if atoms}
    if len(variable) != 1 or any(atom.kind in ("min", "max") for atom in min(variable)):
        return None
    [(atoms, factor)] = variable.items()
    value, rest = divmod(-terms.get((), 0), factor)
    return None if rest or value < 1 else (Expression({atoms: 1}), value)
