"""Tells which sections are about the same subgraph.

Lowering, shape inference and executor generation each visit the subgraphs in an order of their
own, and only the last says which subgraph it is at. So they are matched by content.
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
    lowering: Lowering
    executor: Executor | None = None
    number: int | None = None
    name: str = ""
    plain_copies: set[tuple[int, int]] = field(default_factory=set)


def subgraphs(compilation: Compilation, warn: Warn) -> list[Subgraph]:
    """In order of number. Those that share a number are in order of lowering."""
    lowerings, executors = compilation.lowerings, compilation.executors
    _hand_out_shapes(compilation, warn)
    by_calls = _groups(executors, lambda each: frozenset(each.calls))
    found: list[Subgraph] = []
    for calls, twins in _groups(lowerings, lambda each: frozenset(each.block.calls)).items():
        found += _pair(twins, by_calls.pop(calls, []), warn)
    # An executor's lines differ from its graph's where the log stops short, and for a loss.
    left = [executor for group in by_calls.values() for executor in group]
    waiting = [each for each in found if each.executor is None]
    if len(left) == len(waiting) == 1 and _is_part_of(left[0], waiting[0].lowering):
        waiting[0].executor = left[0]
    elif not waiting:
        found += [Subgraph(_lowering_of(executor), executor) for executor in left]
        if left:
            warn("lacks the lowering of a subgraph, so its shapes and signature are not known")
    for subgraph in found:
        subgraph.plain_copies = compilation.plain_copies
        if subgraph.executor:
            subgraph.number = subgraph.executor.number
        elif len(found) == 1 and compilation.subgraph_count <= 1:
            subgraph.number = 0
    return sorted(found, key=lambda each: (each.number is None, each.number))


def _groups(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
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
    facts = [(each.infos, each.inferred, each.signature) for each in lowerings]
    return all(each == facts[0] for each in facts[1:])


def _split_by_size(
    twins: list[Lowering], executors: list[Executor]
) -> list[tuple[list[Lowering], list[Executor]]]:
    """Groups in which one element width for each operand turns every shape into its claim."""
    sizes = [
        {claim.operand: claim.size for each in executor.allocations for claim in each.plan.claims}
        for executor in executors
    ]
    counts = [
        {
            operand: element_count(lowering.inferred.get(operand, info).shape) or 0
            for operand, info in lowering.infos.items()
        }
        for lowering in twins
    ]
    operands = [each for each in sizes[0] if all(table.get(each) for table in sizes + counts)]

    def by_proportions(items: list[T], tables: list[dict[int, int]]) -> dict[Hashable, list[T]]:
        least = {each: min(table[each] for table in tables) for each in operands}
        keys = (tuple(Fraction(table[each], least[each]) for each in operands) for table in tables)
        return _groups(items, lambda _: next(keys))

    lowered, executed = by_proportions(twins, counts), by_proportions(executors, sizes)
    groups = [(group, executed.get(key, [])) for key, group in lowered.items()]
    return groups if all(len(ours) == len(theirs) for ours, theirs in groups) else []


def _common(lowerings: list[Lowering]) -> Lowering:
    """What all of these say."""

    def agreed(values: Iterable[T]) -> T | None:
        first, *others = values
        return first if all(each == first for each in others) else None

    infos, inferred = {}, {}
    for operand in set(lowerings[0].infos).intersection(*(each.infos for each in lowerings)):
        said = [each.infos[operand] for each in lowerings]
        infos[operand] = Info(
            agreed(each.shape for each in said),
            all(each.is_constant for each in said),
            agreed(each.size for each in said),
            agreed(each.backend for each in said),
        )
        if line := agreed(each.inferred.get(operand) for each in lowerings):
            inferred[operand] = line
    signature = agreed(each.signature for each in lowerings)
    return replace(lowerings[0], infos=infos, inferred=inferred, signature=signature)


def _hand_out_shapes(compilation: Compilation, warn: Warn) -> None:
    lowerings = compilation.lowerings
    if len(lowerings) == 1 and compilation.subgraph_count <= 1:
        lowerings[0].inferred = {line.operand: line for line in compilation.inferred}
        return
    runs = _groups(_runs(compilation), frozenset)
    for operands, group in _groups(lowerings, lambda each: frozenset(each.block.origins)).items():
        # Inference seldom changes a shape, so most runs repeat what one lowering said.
        echoes = _groups(
            runs.get(operands, []),
            lambda run: frozenset((operand, line.shape) for operand, line in run.items()),
        )
        declared = _groups(
            group,
            lambda each: frozenset((operand, info.shape) for operand, info in each.infos.items()),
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
    """Give each lowering a run, if it makes no difference which."""
    if len(lowerings) != len(runs) or any(run != runs[0] for run in runs):
        return False
    for lowering in lowerings:
        lowering.inferred = runs[0]
    return True


def _runs(compilation: Compilation) -> Iterator[Shapes]:
    """The shape lines of each subgraph, which come in the order of its final `Origin` lines."""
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
