"""Tells which sections are about the same subgraph.

Lowering, shape inference and executor generation each visit the subgraphs in an order of their
own, and only the last says which subgraph it is at. So they are matched by content:

    lowering                 shape inference      executor
    @0_Add(%0,%1)  %0 [4]    %0 [9]               subgraph 2: @0_Add(%0,%1), %0 claims 36 bytes
    @0_Add(%0,%1)  %0 [9]    %0 [4]               subgraph 1: @0_Add(%0,%1), %0 claims 16 bytes

Operation lines match most subgraphs. Here they are equal, so sizes decide: 4 is to 9 as 16 is to
36, and the first lowering is subgraph 1. A run of inferred shapes goes to the lowering that it
repeats. Where nothing decides, only what the candidates agree on is kept.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeVar

from irdump.formats.native.graph_dumper import Block
from irdump.formats.onert.sections import Compilation, Executor, Inferred, Info, Lowering
from irdump.model import element_count

T = TypeVar("T")
Shapes = dict[int, Inferred]
Warn = Callable[[str], None]


@dataclass(slots=True)
class Subgraph:
    """The sections of a log that are about one subgraph."""

    lowering: Lowering
    executor: Executor | None = None
    number: int | None = None
    name: str = ""
    plain_copies: set[tuple[int, int]] = field(default_factory=set)


def subgraphs(compilation: Compilation, warn: Warn) -> list[Subgraph]:
    """Return the subgraphs by number. Those that share a number are in order of lowering."""
    lowerings, executors = compilation.lowerings, compilation.executors
    _hand_out_shapes(compilation, warn)
    by_calls = _groups(executors, lambda executor: frozenset(executor.calls))
    paired: list[Subgraph] = []
    for calls, twins in _groups(
        lowerings, lambda lowering: frozenset(lowering.block.calls)
    ).items():
        paired += _pair(twins, by_calls.pop(calls, []), warn)
    # An executor's lines differ from its graph's where the log stops short, and for a loss.
    left = [executor for group in by_calls.values() for executor in group]
    waiting = [subgraph for subgraph in paired if subgraph.executor is None]
    if len(left) == len(waiting) == 1 and _is_part_of(left[0], waiting[0].lowering):
        waiting[0].executor = left[0]
    elif not waiting:
        paired += [Subgraph(_lowering_of(executor), executor) for executor in left]
        if left:
            warn("lacks the lowering of a subgraph, so its shapes and signature are not known")
    for subgraph in paired:
        subgraph.plain_copies = compilation.plain_copies
        if subgraph.executor:
            subgraph.number = subgraph.executor.number
        elif len(paired) == 1 and compilation.subgraph_count <= 1:
            subgraph.number = 0
    return sorted(paired, key=lambda subgraph: (subgraph.number is None, subgraph.number))


def _groups(members: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def _is_part_of(executor: Executor, lowering: Lowering) -> bool:
    known = {call._replace(type="") for call in lowering.block.calls}
    return all(call._replace(type="") in known for call in executor.calls)


def _lowering_of(executor: Executor) -> Lowering:
    block = Block()
    block.calls, block.is_closed = executor.forward or executor.calls, True
    return Lowering(after=block, is_training=bool(executor.backward))


def _pair(twins: list[Lowering], executors: list[Executor], warn: Warn) -> Iterator[Subgraph]:
    """Pair off lowerings and executors that all have the same operation lines."""
    if len(twins) != len(executors):
        # Some are missing, so sizes cannot be compared across the two sets.
        usable = iter(executors if len(twins) > len(executors) and _are_alike(twins) else [])
        yield from (Subgraph(lowering, next(usable, None)) for lowering in twins)
        return
    groups = [(twins, executors)]
    if not _are_alike(twins):
        groups = _split_by_size(twins, executors) or groups
    for lowerings, candidates in groups:
        if not _are_alike(lowerings):
            warn(
                "does not tell apart subgraphs with the same operations;"
                " what differs between them is left out"
            )
            lowerings = [_common(lowerings)] * len(lowerings)
        yield from map(Subgraph, lowerings, candidates)


def _are_alike(lowerings: list[Lowering]) -> bool:
    facts = [(lowering.infos, lowering.inferred, lowering.signature) for lowering in lowerings]
    return all(fact == facts[0] for fact in facts[1:])


def _split_by_size(
    twins: list[Lowering], executors: list[Executor]
) -> list[tuple[list[Lowering], list[Executor]]]:
    """Return the lowerings and executors in groups of the same proportions, or none at all.

    The log has no dtypes. So each operand's elements, and its bytes, are taken relative to the
    least that any twin has, which cancels the width of an element.
    """
    sizes = [
        {
            claim.operand: claim.size
            for allocation in executor.allocations
            for claim in allocation.plan.claims
        }
        for executor in executors
    ]
    counts = [
        {
            operand: element_count(lowering.inferred.get(operand, info).shape) or 0
            for operand, info in lowering.infos.items()
        }
        for lowering in twins
    ]
    operands = [
        operand for operand in sizes[0] if all(table.get(operand) for table in sizes + counts)
    ]

    def by_proportions(items: list[T], tables: list[dict[int, int]]) -> dict[Hashable, list[T]]:
        least = {operand: min(table[operand] for table in tables) for operand in operands}
        keys = (
            tuple(Fraction(table[operand], least[operand]) for operand in operands)
            for table in tables
        )
        return _groups(items, lambda _: next(keys))

    lowered, executed = by_proportions(twins, counts), by_proportions(executors, sizes)
    groups = [(group, executed.get(key, [])) for key, group in lowered.items()]
    return groups if all(len(ours) == len(theirs) for ours, theirs in groups) else []


def _common(lowerings: list[Lowering]) -> Lowering:
    """Return a lowering with only what all of these agree on."""

    def agreed(values: Iterable[T]) -> T | None:
        first, *others = values
        return first if all(value == first for value in others) else None

    infos, inferred = {}, {}
    for operand in set(lowerings[0].infos).intersection(
        *(lowering.infos for lowering in lowerings)
    ):
        said = [lowering.infos[operand] for lowering in lowerings]
        infos[operand] = Info(
            agreed(info.shape for info in said),
            all(info.is_constant for info in said),
            agreed(info.size for info in said),
            agreed(info.backend for info in said),
        )
        if line := agreed(lowering.inferred.get(operand) for lowering in lowerings):
            inferred[operand] = line
    signature = agreed(lowering.signature for lowering in lowerings)
    return replace(lowerings[0], infos=infos, inferred=inferred, signature=signature)


def _hand_out_shapes(compilation: Compilation, warn: Warn) -> None:
    """Give each lowering the inferred shapes that are its own."""
    lowerings = compilation.lowerings
    if len(lowerings) == 1 and compilation.subgraph_count <= 1:
        lowerings[0].inferred = {line.operand: line for line in compilation.inferred}
        return
    runs = _groups(_runs(compilation), frozenset)
    for operands, group in _groups(
        lowerings, lambda lowering: frozenset(lowering.block.origins)
    ).items():
        # Inference seldom changes a shape, so most runs repeat what one lowering said.
        echoes = _groups(
            runs.get(operands, []),
            lambda run: frozenset((operand, line.shape) for operand, line in run.items()),
        )
        declared = _groups(
            group,
            lambda twin: frozenset((operand, info.shape) for operand, info in twin.infos.items()),
        )
        unserved = []
        for shapes, same in declared.items():
            if _serve(same, echoes.get(shapes, [])):
                del echoes[shapes]
            else:
                unserved += same
        spare = [run for same_runs in echoes.values() for run in same_runs]
        if unserved and not _serve(unserved, spare) and compilation.inferred:
            warn("does not tell which subgraph has which inferred shapes; the declared ones stand")


def _serve(lowerings: list[Lowering], runs: list[Shapes]) -> bool:
    """Give the lowerings their shapes if all the runs are equal, and return whether it did."""
    if len(lowerings) != len(runs) or any(run != runs[0] for run in runs):
        return False
    for lowering in lowerings:
        lowering.inferred = runs[0]
    return True


def _runs(compilation: Compilation) -> Iterator[Shapes]:
    """Yield the shape lines of each subgraph, which follow one another with no heading.

    A subgraph's lines come in the order of its final `Origin` lines. So a trie of those orders
    cuts the lines into runs, by the longest match that has not been used yet.
    """
    trie: dict[tuple[int, int], int] = {}
    ends = Counter[int]()
    for lowering in compilation.lowerings:
        node = 0
        for operand in lowering.block.origins:
            node = trie.setdefault((node, operand), len(trie) + 1)
        ends[node] += 1
    lines, start = compilation.inferred, 0
    while start < len(lines):
        node, stop, end = 0, start, 0
        for position in range(start, len(lines)):
            node = trie.get((node, lines[position].operand), 0)
            if not node:
                break
            if ends[node]:
                stop, end = position + 1, node
        if not end:
            return
        ends[end] -= 1
        yield {line.operand: line for line in lines[start:stop]}
        start = stop
