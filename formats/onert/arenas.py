"""Turns allocations into named arenas and placements."""

from collections import Counter, deque
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from irdump.formats.onert.matching import Warn
from irdump.formats.onert.sections import Allocation, Claim, Executor, Plan
from irdump.model import Arena, Graph, Operand, Placement, UniqueNames
from irdump.model.index import present


class Purpose(NamedTuple):
    """One of the arenas of training."""

    suffix: str
    plan: str
    holds: str | None


# By the word before `TENSOR`. The optimiser's state repeats the layout of the weights.
_PURPOSES = {
    "": Purpose("", "non-constant", None),
    "TRAINABLE": Purpose("/weights", "constant", None),
    "OPTIM_VAR": Purpose("/optimizer", "constant", "optimizer"),
    "BACK_PROP": Purpose("/backprop", "back-propagated", "gradient"),
    "GRADIENT": Purpose("/gradients", "gradient", "gradient"),
    "DISPOSABLE BACK_PROP": Purpose("/disposable", "disposable back-prop", "partial_gradient"),
}


def place_operands(executed: list[tuple[Graph, Executor]], warn: Warn) -> list[Arena]:
    """Give the operands their placements, and return the arenas."""
    allocations = [
        (graph, executor, allocation, name)
        for graph, executor in executed
        for allocation, name in _named_allocations(graph, executor)
    ]
    uses = Counter(name for *_, name in allocations)
    names, arenas = UniqueNames(), []
    for graph, executor, allocation, name in allocations:
        is_plain = uses[name] == 1 or graph.name == "main"
        arena = Arena(names.take(name if is_plain else f"{graph.name}/{name}"), allocation.size)
        arenas.append(arena)
        for operand_id, placement in _placements(arena.name, allocation, executor, warn):
            if operand := graph.operand(operand_id):
                operand.placements.append(placement)
            else:
                warn("places an operand that is not in its graph; that placement is left out")
    for graph, _ in executed:
        _mark_views(graph)
    return arenas


def _named_allocations(graph: Graph, executor: Executor) -> list[tuple[Allocation, str]]:
    """Return the allocations that hold operands, each with a name after its backend and purpose.

    The rest are empty, a kernel's own, or made during a run.
    """
    backends = {operand.id: operand.backend for operand in graph.operands}
    for operation in graph.operations:
        backends.update(dict.fromkeys(present(operation.outputs), operation.backend))
    named = []
    for allocation in executor.allocations:
        operands = [*allocation.addressed, *(claim.operand for claim in allocation.plan.claims)]
        if not operands:
            continue
        owners = {backends.get(operand) for operand in operands} - {None}
        purpose = _purpose(allocation, executor)
        # Only `builtin` claims what another backend defines, and only in inference.
        if purpose and len(owners) > 1:
            owners.discard("builtin")
        owner = "builtin" if "builtin" in owners else owners.pop() if len(owners) == 1 else "arena"
        named.append((allocation, f"{owner}{purpose.suffix if purpose else ''}"))
    # The log has the backends in the order of a hash table of addresses.
    return named if executor.training_plans else sorted(named, key=itemgetter(1))


def _purpose(allocation: Allocation, executor: Executor) -> Purpose | None:
    """Return what an allocation of training is for, or None in inference."""
    if not executor.training_plans or allocation.label is None:
        return None
    return _PURPOSES.get(allocation.label, Purpose(f"/{allocation.label.lower()}", "", "other"))


def _placements(
    arena: str, allocation: Allocation, executor: Executor, warn: Warn
) -> Iterator[tuple[int, Placement]]:
    """Yield each operand of the allocation with a placement, once for each of its offsets."""
    purpose = _purpose(allocation, executor)
    plan = executor.training_plans.get(purpose.plan, Plan()) if purpose else allocation.plan
    claims: dict[int, deque[Claim]] = {}
    for stated in plan.claims:
        claims.setdefault(stated.operand, deque()).append(stated)
    planned = dict(allocation.planned)
    if not (purpose and purpose.holds == "optimizer"):
        for operand, own in claims.items():
            if offsets := [stated.offset for stated in own if stated.offset is not None]:
                planned[operand] = offsets
    for operand, offsets in (allocation.addressed | planned).items():
        if sorted(allocation.addressed.get(operand, offsets)) != sorted(offsets):
            warn("gives a tensor an address that is not at its planned offset; the plan stands")
        own = claims.get(operand, deque())
        for offset in offsets:
            # An operand's claims go with its offsets in turn, and one claim may serve several.
            claim = own.popleft() if len(own) > 1 else own[0] if own else None
            placement = Placement(arena, offset, claim.size if claim else None)
            if purpose:
                placement.holds = purpose.holds
            if purpose and claim:
                placement.first = claim.first
                placement.last = plan.clock if claim.last is None else claim.last
            yield operand, placement


def _mark_views(graph: Graph) -> None:
    """Make a view of each result that has no claim of its own and lies on its first input."""
    placed: dict[int | None, Operand] = {
        operand.id: operand for operand in graph.operands if operand.placements
    }
    places = {
        (operand.id, place.arena, place.offset)
        for operand in placed.values()
        for place in operand.placements
    }
    for operation in graph.operations:
        if operation.inputs and operation.outputs and (result := placed.get(operation.outputs[0])):
            own = result.placements[0]
            if own.size is None and (operation.inputs[0], own.arena, own.offset) in places:
                result.view_of = operation.inputs[0]
