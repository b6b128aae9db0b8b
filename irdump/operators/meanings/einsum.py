"""The cost of an einsum whose operands are multiplied two at a time, as torch does it.

For `ij,jk,kl->il` it takes `ij,jk->ik`, at a cost of i*j*k, and then `ik,kl->il`. An axis that
only one of a pair has, and nothing needs later, is summed first and costs no product. A pair with
nothing to sum over is multiplied element by element, which is not counted either.
"""

from collections import Counter
from collections.abc import Sequence

from irdump.limits import MAX_RANK
from irdump.operators.calls import Unknown
from irdump.operators.expressions import Size, product

Axes = dict[str, Size]
"""The size of each labelled axis. One of size 1 is broadcast, and left out."""


def einsum_macs(equation: str, shapes: list[tuple[Size, ...]], path: Sequence[int] = ()) -> Size:
    """Return the multiply-accumulates. `path` lists the pairs, where the order was optimised."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not len(terms) == len(shapes) <= MAX_RANK or len(path) not in (0, 2 * len(terms) - 2):
        raise Unknown("malformed")
    operands = list(map(_axes, terms, shapes))
    if not arrow:
        right = "..." + "".join(label for label, count in Counter(left).items() if count == 1)
    kept = {label for axes in operands for label in axes if label[0] in right}
    total: Size = 0
    for step in range(len(terms) - 1):
        pair = path[2 * step : 2 * step + 2] or [0, 1]
        if pair[0] == pair[1] or not all(
            type(at) is int and 0 <= at < len(operands) for at in pair
        ):
            raise Unknown("malformed")
        first, second = (operands.pop(at) for at in sorted(pair, reverse=True))
        needed = kept.union(*operands)
        result = {label: size for label, size in (first | second).items() if label in needed}
        summed = [size for label, size in first.items() if label in second and label not in needed]
        total += product(result.values()) * product(summed) if summed else 0
        operands.insert(len(operands) if path else 0, result)
    return total


def _axes(term: str, shape: tuple[Size, ...]) -> Axes:
    """Return the axes of one operand. Those under `...` are `.1`, `.2` and so on, backwards."""
    before, dots, after = term.partition("...")
    hidden = len(shape) - len(before) - len(after)
    if hidden < 0 or (hidden and not dots):
        raise Unknown("malformed")
    labels = [*before, *(f".{number}" for number in range(hidden, 0, -1)), *after]
    return {label: size for label, size in zip(labels, shape, strict=True) if size != 1}
