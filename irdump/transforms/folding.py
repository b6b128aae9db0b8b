"""Computations on constants alone, and the names that their folded results get."""

from dataclasses import replace

from irdump.analysis.compare.computations import Computations
from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand, Operation
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES, Index, call_graph, data_reads, present, reads
from irdump.model.walks import postorder, reach
from irdump.notation.literals import quote
from irdump.operators.randomness import is_random
from irdump.transforms.editing import (
    INNER_NAME,
    renumber_steps,
    top_level,
    with_incidental,
    without_uncalled,
)

_SMALL_GROUP = 64
# One step of a walk costs about as much as copying this many members of a set.
_MEMBERS_PER_STEP = 32

Members = frozenset[tuple[str, int, str]]
"""For each parameter: whether an operand or its operation is meant, which one, and its name."""


class Sources:
    """The parameters upstream of each operation, worked out on demand.

    A group is a set of parameters. A large one is only a list of the groups that it joins until its
    text is asked for, so that a chain with a weight at each step holds no copy at each step.
    """

    def __init__(self, graph: Graph) -> None:
        self.index = Index(graph)
        self.members: list[Members] = [frozenset()]
        self.groups = {self.members[0]: 0}
        self.joins: dict[int, set[int]] = {}
        self.upstream: dict[int, int] = {}
        self.visited: set[int] = set()
        self.texts: dict[Members, str] = {}
        self.steps_walked = 0

    def text(self, operand_id: int) -> str:
        operations = self.index.graph.operations
        start = self.index.producer(operand_id, len(operations))
        for position in postorder(present([start]), self._producers, self.visited):
            inputs = present(operations[position].inputs)
            self.upstream[position] = self._join({self._group(read, position) for read in inputs})
        group = self._group(operand_id, len(operations))
        if group in self.joins:
            self._spell_out(group)
        members = self.members[group]
        if members not in self.texts:
            self.texts[members] = ",".join(sorted(name for *_, name in members))
        return self.texts[members]

    def _spell_out(self, group: int) -> None:
        parts = reach([group], lambda part: self.joins.get(part, ()))
        self.members[group] = frozenset().union(*(self.members[part] for part in parts))
        self.joins.pop(group, None)
        # Asked from its end, a chain is walked again for each link. Once that has cost as much as
        # spelling out every group on the way, do so. Older groups have lower numbers.
        self.steps_walked += len(parts)
        if self.steps_walked > len(parts) * max(2, len(self.members[group]) // _MEMBERS_PER_STEP):
            self.steps_walked = 0
            for part in sorted(filter(self.joins.__contains__, parts)):
                joined = frozenset().union(*(self.members[inner] for inner in self.joins.pop(part)))
                self.members[part] = self.members[self._group_of(joined)]

    def _producers(self, position: int) -> list[int]:
        inputs = present(self.index.graph.operations[position].inputs)
        return present(self.index.producer(read, position) for read in inputs)

    def _group(self, operand_id: int, reader: int) -> int:
        operand = self.index.operands.get(self.index.origin(operand_id))
        producer = self.index.producer(operand_id, reader)
        if operand is None or operand.role != "parameter":
            return 0 if producer is None else self.upstream.get(producer, 0)
        key, name = ("operand", operand.id), operand.name
        if producer is not None and (own := self.index.graph.operations[producer].name):
            key, name = ("operation", producer), own
        return self._group_of(frozenset([(*key, f"%{operand.id}" if name is None else name)]))

    def _group_of(self, members: Members) -> int:
        if members not in self.groups:
            self.groups[members] = len(self.members)
            self.members.append(members)
        return self.groups[members]

    def _join(self, groups: set[int]) -> int:
        groups.discard(0)
        if len(groups) < 2:
            return max(groups, default=0)
        if all(
            part not in self.joins and len(self.members[part]) <= _SMALL_GROUP for part in groups
        ):
            return self._group_of(frozenset().union(*(self.members[part] for part in groups)))
        self.joins[len(self.members)] = groups
        self.members.append(frozenset())
        return len(self.members) - 1


def fused_name(graph: Graph, operand_id: int) -> str:
    """Return `fuse(<parameters upstream>):<name>@<id>`, as MegEngine names a folded parameter."""
    sources = graph.derived(Sources)
    operand = sources.index.operands.get(operand_id)
    if operand is None:
        raise UsageError(f"graph {quote(graph.name)} has no operand %{operand_id}")
    return f"fuse({sources.text(operand_id)}):{operand.name or ''}@{operand_id}"


def fold_constants(module: Module) -> Module:
    """Return a module in which each computation on constants alone is one constant.

    Its name is from `fused_name`, and comparisons go by a digest of the computation.
    """
    with paused_collector():
        folder = Folder(module)
        return renumber_steps(without_uncalled(module, list(map(folder.fold, module.graphs))))


class Folder:
    def __init__(self, module: Module) -> None:
        self.computations = Computations(module)
        self.top_level = {graph.name for graph in top_level(module)}
        self.random_graphs = {
            graph.name for graph in module.graphs if any(map(is_random, graph.operations))
        }
        calls = call_graph(module)
        for name in postorder(calls, calls.__getitem__):
            if self.random_graphs.intersection(calls[name]):
                self.random_graphs.add(name)

    def fold(self, graph: Graph) -> Graph:
        graph = replace(graph)
        index = graph.derived(Sources).index
        constants = _fixed_operands(index)
        given: set[int] = set()
        computed: set[int] = set()
        folded: set[int] = set()
        for position in postorder(range(len(graph.operations)), index.producers.__getitem__):
            operation = graph.operations[position]
            if _is_foldable(operation, index, constants) and not self._is_random(operation):
                folded.add(position)
                constants.update(present(operation.outputs))
                (computed if data_reads(operation) else given).update(present(operation.outputs))

        digests = self.computations.digests(graph.name, folded) if computed else {}
        named_outputs = set(graph.outputs if graph.name in self.top_level else ())
        gone = _needless(index, folded, computed)
        operands = []
        for operand in graph.operands:
            if operand.id in gone:
                continue
            if operand.id in computed:
                operand = self._as_constant(graph, operand, digests[operand.id])
            elif operand.id in given and operand.role == "constant":
                is_inner = operand.id not in named_outputs
                operand = with_incidental(operand, INNER_NAME) if is_inner else operand
            operands.append(operand)
        kept = [graph.operations[at] for at in range(len(graph.operations)) if at not in folded]
        return replace(graph, operands=operands, operations=kept)

    def _is_random(self, operation: Operation) -> bool:
        calls_random = not self.random_graphs.isdisjoint(operation.subgraphs.values())
        return calls_random or is_random(operation)

    def _as_constant(self, graph: Graph, operand: Operand, digest: str) -> Operand:
        return replace(
            operand,
            name=fused_name(graph, operand.id),
            role="constant",
            placements=[],
            view_of=None,
            storage=None,
            digest=digest,
        )


def _needless(index: Index, folded: set[int], computed: set[int]) -> set[int | None]:
    """Return the operands that only the folded operations had a use for."""
    graph = index.graph
    needed = {*graph.inputs, *graph.outputs}
    touched: set[int | None] = set()
    for position, operation in enumerate(graph.operations):
        (touched if position in folded else needed).update(reads(operation), operation.outputs)
        # A computation that nothing reads stays in sight, as a constant that nothing reads.
        if not index.consumers[position] and needed.isdisjoint(operation.outputs):
            needed.update(operation.outputs)
    for operand in graph.operands:
        if operand.id in needed and operand.id not in computed:
            needed.update((index.origin(operand.id), operand.view_of, operand.updates))
    return touched - needed


def _fixed_operands(index: Index) -> set[int]:
    """Return the constants, less the weights that training or an in-place write changes."""
    operands = index.graph.operands
    changing = {link for operand in operands for link in (operand.gradient_of, operand.updates)}
    return {
        operand.id
        for operand in operands
        if operand.role in CONSTANT_ROLES
        and operand.id not in changing
        and not any(placement.holds for placement in operand.placements)
        and not any(index.graph.operations[at].inputs for at in index.writers.get(operand.id, ()))
    }


def _is_foldable(operation: Operation, index: Index, constants: set[int]) -> bool:
    inputs, outputs = data_reads(operation), present(operation.outputs)
    results = map(index.operands.get, outputs)
    if not outputs or any(len(index.writers[output]) > 1 for output in outputs):
        return False
    # What reads a variable may take a constant, which is only the variable's first value.
    if any(
        need and need.role == "state" for need in map(index.operands.get, operation.dependencies)
    ):
        return False
    if not inputs:
        return constants.issuperset(outputs)
    return all(index.origin(read) in constants for read in inputs) and all(
        result and result.id not in index.given and result.updates is None for result in results
    )
