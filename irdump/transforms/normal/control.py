"""Lowers a branch to a choice among its results, and a loop to each of its trips in turn."""

from collections.abc import Callable, Sequence
from itertools import count

from irdump.operators.meanings import Loop
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.steps import PARTLY_KNOWN, Terms

Value = View | list[View]
"""A tensor, or a tuple of them."""
Run = Callable[[str, Sequence[Value]], list[Value]]
"""Returns the outputs of the subgraph in that role, given its inputs."""

TOO_LONG = "it is too long to unroll"
TUPLE = "irdump does not follow this tuple"
_MOST_TRIPS = 1024


def branched(
    terms: Terms, run: Run, arities: dict[str, int], inputs: Sequence[Value | None]
) -> list[Value]:
    """Return a branch's results. `arities` has the number of inputs of each role's subgraph."""
    selector, *given = (value for value in inputs if value)
    index = terms.reshape(_tensor(selector), ())
    is_numbered = arities.keys() != {"then", "else"}
    roles = [f"branch{at}" for at in range(len(arities))] if is_numbered else ["then", "else"]
    if arities.keys() != set(roles):
        raise NoNormalForm(PARTLY_KNOWN)

    def results(role: str) -> list[Value]:
        # Either all branches take all the other inputs, or each has one of its own.
        has_own = arities[role] == 1 and len(given) == len(roles)
        return run(role, [given[roles.index(role)]] if has_own else given)

    order = roles if is_numbered else roles[::-1]
    if (number := terms.uniform(index)) is not None:
        return results(order[int(number) if number in range(len(order)) else -1])
    chosen = results(order[-1])
    for at in reversed(range(len(order) - 1)):
        is_other = terms.cast(terms.apply("sub", index, at) if at else index, "bool")
        pairs = zip(chosen, results(order[at]), strict=True)
        chosen = [_either(terms, is_other, *pair) for pair in pairs]
    return chosen


def _either(terms: Terms, mask: View, one: Value, other: Value) -> Value:
    if isinstance(one, list) and isinstance(other, list):
        return [_tensor(_either(terms, mask, *pair)) for pair in zip(one, other, strict=True)]
    one, other = _tensor(one), _tensor(other)
    if one.shape != other.shape:
        raise NoNormalForm("its branches give different shapes")
    return terms.where(mask, one, other)


def unrolled(
    terms: Terms, run: Run, loop: Loop, has_cond: bool, inputs: Sequence[Value | None]
) -> list[Value]:
    """Return what a loop carries after its last trip, and then what its trips stack up."""
    if loop.inputs is None:
        raise NoNormalForm(PARTLY_KNOWN)
    uses = list(zip(loop.inputs, inputs, strict=True))
    state = [value or terms.scalar(True, "bool") for use, value in uses if use in "gc"]
    limits = [_number(terms, value) for use, value in uses if use == "n" and value]
    limits += [_tensor(value).shape[0] for use, value in uses if use == "r"]
    trips, has_flag = min(limits, default=loop.trips), "g" in loop.inputs

    def arguments(trip: int, taken: str) -> list[Value]:
        carried, listed = iter(state), list[Value]()
        for use, value in uses:
            if use == "n":
                listed.append(terms.scalar(trip, "i64"))
            elif use == "r":
                rows = _tensor(value)
                at = rows.shape[0] - 1 - trip if loop.is_reversed else trip
                listed.append(terms.picked(rows, 0, at))
            elif use in "gc":
                listed.append(next(carried))
            elif use in taken and value:
                listed.append(value)
        return listed

    parts = []
    for trip in count():
        flags = run("cond", arguments(trip, "ft")) if has_cond else state[:has_flag]
        if (trips is not None and trip >= trips) or not all(_number(terms, at) for at in flags):
            break
        if trip == _MOST_TRIPS or (not flags and (trips or 0) > _MOST_TRIPS):
            raise NoNormalForm(TOO_LONG)
        outputs = run("body", arguments(trip, "fb"))
        state, part = outputs[: len(state)], map(_tensor, outputs[len(state) :])
        parts.append([view.unsqueezed() for view in part])
    stacks = zip(*parts[:: -1 if loop.is_reversed else 1], strict=True)
    return [*state[has_flag:], *(terms.concatenate(stack, 0) for stack in stacks)]


def _number(terms: Terms, value: Value) -> float:
    if (number := terms.uniform(_tensor(value))) is None:
        raise NoNormalForm("how often it runs depends on the data")
    return number


def _tensor(value: Value | None) -> View:
    if not isinstance(value, View):
        raise NoNormalForm(TUPLE)
    return value
