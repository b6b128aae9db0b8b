"""The result types of calls, branches and loops, which follow from those of their subgraphs."""

from collections.abc import Generator, Sequence
from functools import reduce

from irdump.model import CALL
from irdump.operators.expressions import Size
from irdump.operators.inference.sites import Held, Results, Run, ShapeRule, Site, Type
from irdump.operators.meanings import Branch, Invocation, Loop


def either(one: Type, other: Type) -> Type:
    """Return what holds for both types."""
    if one == other:
        return one
    dtype = one.dtype if one.dtype == other.dtype else None
    if one.held and other.held:
        commons = [held.common for held in (one.held, other.held) if held.common]
        length = one.held.length if one.held.length == other.held.length else None
        return Type(dtype, held=Held(reduce(either, commons) if commons else None, length))
    if one.shape is None or other.shape is None or len(one.shape) != len(other.shape):
        return Type(dtype)
    pairs = zip(one.shape, other.shape, strict=True)
    return Type(dtype, tuple(size if size == also else None for size, also in pairs))


def settled(
    role: str,
    before: Sequence[Type],
    carried: Sequence[Type],
    after: Sequence[Type] = (),
    skip: int = 0,
    times: Size | None = None,
) -> Generator[Run, Sequence[Type], tuple[Sequence[Type], Sequence[Type]]]:
    """Run a loop's body until the types that it carries hold for every trip.

    The body takes `before`, `carried` and `after`, and gives the carried ones after its first
    `skip` outputs. Return those types, and all the outputs that follow them.
    """
    carried = [type._replace(elements=None) for type in carried]
    while True:
        outputs = yield Run(role, [*before, *carried, *after], is_repeated=True, times=times)
        given = [*outputs[skip:], *[Type()] * len(carried)]
        # Each round forgets something, so it ends.
        pairs = list(zip(carried, given, strict=False))
        wider = [either(old, new._replace(dtype=old.dtype)) for old, new in pairs]
        if wider == carried:
            last = [old._replace(dtype=new.dtype or old.dtype) for old, new in pairs]
            return last, outputs[skip + len(carried) :]
        carried = wider


def _invocation(meaning: Invocation, site: Site) -> Results:
    return (yield Run(CALL, site.inputs)) if CALL in site.call.operation.subgraphs else []


def _branch(meaning: Branch, site: Site) -> Results:
    """The first input picks a branch, and any others are passed to it."""
    roles, choice = site.call.operation.subgraphs, site.type(0).elements
    is_decided = choice in ((0,), (1,)) and roles.keys() == {"then", "else"}
    chosen = ("then" if choice == (1,) else "else") if is_decided else None
    results: Sequence[Type] | None = None
    for role in roles:
        is_taken = None if chosen is None else role == chosen
        times = None if is_taken is None else int(is_taken)
        outputs = yield Run(role, site.inputs[1:], is_taken=is_taken, times=times)
        if chosen in (None, role):
            results = outputs if results is None else list(map(either, results, outputs))
    return results or []


def _loop(meaning: Loop, site: Site) -> Results:
    """A `while`, which passes all its inputs round."""
    if site.call.operation.subgraphs.keys() != {"cond", "body"}:
        return []
    carried, _ = yield from settled(
        "body", [], site.inputs[: len(site.dtypes)], site.inputs[len(site.dtypes) :]
    )
    yield Run("cond", [*carried, *site.inputs[len(carried) :]], is_repeated=True)
    return carried


RULES: dict[type, ShapeRule] = {Invocation: _invocation, Branch: _branch, Loop: _loop}
