"""Which blocks of a region run exactly once, where branches lead from one to another.

With each loop taken as one block, the blocks are put in an order in which all branches go forward.
A block always runs if no branch, and no return, jumps over it:

    0 -> 1 -> 2 -> 3        1 may not run. 2 and 3 run once.
     `--------^
"""

from typing import NamedTuple

from irdump.model import Graph, Operation
from irdump.model.walks import cycles, postorder


class Blocks(NamedTuple):
    looping: set[int]
    uncertain: set[int]
    """Those in a loop, and those that may not run."""


def block_of(operation: Operation) -> int:
    number = operation.attrs.get("block")
    return number if type(number) is int else 0


def blocks(graph: Graph) -> Blocks:
    """Return the blocks that do not simply run once."""
    successors: dict[int, list[int]] = {0: []}
    for operation in graph.operations:
        if isinstance(targets := operation.attrs.get("successors"), list):
            successors[block_of(operation)] = [block for block in targets if type(block) is int]
    loops = cycles(successors, lambda block: successors.get(block, ()))
    leaders = {block: loop[0] for loop in loops for block in loop}
    forward: dict[int, set[int]] = {}
    for block, following in successors.items():
        leader = leaders.get(block, block)
        forward.setdefault(leader, set()).update(leaders.get(to, to) for to in following)
        forward[leader].discard(leader)

    order = list(postorder([leaders.get(0, 0)], lambda block: forward.get(block, ())))[::-1]
    positions = {block: position for position, block in enumerate(order)}
    uncertain, furthest = set(leaders), 0
    for position, block in enumerate(order):
        if furthest > position:
            uncertain.add(block)
        landings = [positions[to] for to in forward.get(block, ())] or [len(order)]
        furthest = max(furthest, *landings)
    return Blocks(set(leaders), uncertain)
