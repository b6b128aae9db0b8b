"""What every rewrite of a module has to put right afterwards.

A rewrite never changes its input. The result shares the records that stay the same.

A rewrite can bring an accident of the source to where comparisons look: the name of a temporary
becomes that of an input. The listing keeps such things for its reader, and the field `incidental`
tells `diff` and the canonical form to pass over them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from irdump.model import Graph, Module, Operand, Placement

R = TypeVar("R", Graph, Operand)

CUT = "position"
"""On an operand that became an input or output. Its place among those means nothing."""
INNER_NAME = "name"
"""On an operand or graph whose name no comparison read before the rewrite."""


def with_incidental(record: R, *parts: str) -> R:
    """Return a copy in which those parts are marked as incidental too."""
    return replace(record, incidental=tuple(sorted({*record.incidental, *parts})))


def arenas_in_steps(module: Module) -> set[str]:
    """Return the arenas whose stated lifetimes count steps, as some there are not stated."""
    kinds = {
        (placement.arena, placement.first is None or placement.last is None)
        for graph in module.graphs
        for operand in graph.operands
        for placement in operand.placements
    }
    return {arena for arena, is_derived in kinds if is_derived and (arena, False) in kinds}


def retimed(
    operand: Operand, arenas: set[str], first: Callable[[int], int], last: Callable[[int], int]
) -> Operand:
    """Return the operand with the two ends of its lifetimes in those arenas mapped to new steps."""

    def moved(placement: Placement) -> Placement:
        return replace(
            placement,
            first=None if placement.first is None else first(placement.first),
            last=None if placement.last is None else last(placement.last),
        )

    placements = [moved(old) if old.arena in arenas else old for old in operand.placements]
    return replace(operand, placements=placements) if placements else operand


def renumber_steps(module: Module) -> Module:
    """Return the module with its steps counted from 0 again, and stated lifetimes to match.

    A step at which a lifetime begins or ends keeps a number, even if its operation is gone.
    """
    arenas = arenas_in_steps(module)
    return replace(module, graphs=[_renumbered(graph, arenas) for graph in module.graphs])


def _renumbered(graph: Graph, arenas: set[str]) -> Graph:
    steps = {operation.step for operation in graph.operations if operation.step is not None}
    ends = {
        end
        for operand in graph.operands
        for placement in operand.placements
        for end in (placement.first, placement.last)
        if end is not None and placement.arena in arenas
    }
    rank = {step: position for position, step in enumerate(sorted(steps | ends))}
    # Backward steps follow the forward ones on one timeline, and a lifetime may span both.
    is_fixed = ends and any(operation.backward_step is not None for operation in graph.operations)
    if not steps or is_fixed or list(rank) == list(rank.values()):
        return graph
    operations = [
        operation if operation.step is None else replace(operation, step=rank[operation.step])
        for operation in graph.operations
    ]
    new_step = rank.__getitem__
    operands = [retimed(operand, arenas, new_step, new_step) for operand in graph.operands]
    return replace(graph, operands=operands, operations=operations)
