"""Computations on constants alone, and the names that their folded results get."""

from dataclasses import replace

from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand, Operation
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES, Index, data_reads, present, reads
from irdump.model.walks import postorder, reach
from irdump.notation.literals import quote
from irdump.transforms.editing import renumber_steps, without_uncalled

_SMALL_GROUP = 64


class Sources:
    """The parameters upstream of each operation, worked out on demand.

    A group is a set of parameters. A large one is only a list of the groups that it joins until its
    text is asked for, so that a chain with a weight at each step holds no copy at each step.
    """

    def __init__(self, graph: Graph) -> None:
        self.index = Index(graph)
        self.members: list[frozenset[tuple[str, int, str]]] = [frozenset()]
        self.groups = {self.members[0]: 0}
        self.joins: dict[int, set[int]] = {}
        self.upstream: dict[int, int] = {}
        self.visited: set[int] = set()
        self.texts: dict[int, str] = {}

    def text(self, operand_id: int) -> str:
        operations = self.index.graph.operations
        start = self.index.producer(operand_id, len(operations))
        for position in postorder(present([start]), self._producers, self.visited):
            inputs = present(operations[position].inputs)
            self.upstream[position] = self._join({self._group(read, position) for read in inputs})
        group = self._group(operand_id, len(operations))
        if group not in self.texts:
            parts = reach([group], lambda each: self.joins.get(each, ()))
            self.members[group] = frozenset().union(*(self.members[each] for each in parts))
            self.joins.pop(group, None)
            self.texts[group] = ",".join(sorted(name for *_, name in self.members[group]))
        return self.texts[group]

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

    def _group_of(self, members: frozenset[tuple[str, int, str]]) -> int:
        if members not in self.groups:
            self.groups[members] = len(self.members)
            self.members.append(members)
        return self.groups[members]

    def _join(self, groups: set[int]) -> int:
        groups.discard(0)
        if len(groups) < 2:
            return max(groups, default=0)
        if all(
            each not in self.joins and len(self.members[each]) <= _SMALL_GROUP for each in groups
        ):
            return self._group_of(frozenset().union(*(self.members[each] for each in groups)))
        self.joins[len(self.members)] = groups
        self.members.append(frozenset())
        return len(self.members) - 1


def fused_name(graph: Graph, operand_id: int) -> str:
    """`fuse(<parameters upstream>):<name>@<id>`, as MegEngine names a folded parameter."""
    sources = graph.derived(Sources)
    operand = sources.index.operands.get(operand_id)
    if operand is None:
        raise UsageError(f"graph {quote(graph.name)} has no operand %{operand_id}")
    return f"fuse({sources.text(operand_id)}):{operand.name or ''}@{operand_id}"


def fold_constants(module: Module) -> Module:
    """A module in which each computation on constants alone is one constant: see `fused_name`."""
    with paused_collector():
        return without_uncalled(module, [_fold(graph) for graph in module.graphs])


def _fold(graph: Graph) -> Graph:
    graph = replace(graph)
    index = graph.derived(Sources).index
    constants = _fixed_operands(index)
    computed: set[int] = set()
    folded: set[int] = set()
    for position in postorder(range(len(graph.operations)), index.producers.__getitem__):
        operation = graph.operations[position]
        if _is_foldable(operation, index, constants):
            folded.add(position)
            constants.update(present(operation.outputs))
            computed.update(present(operation.outputs if data_reads(operation) else ()))

    kept = [each for position, each in enumerate(graph.operations) if position not in folded]
    needed = {*graph.inputs, *graph.outputs}
    for operation in kept:
        needed.update(reads(operation), operation.outputs)
    touched = {
        operand_id
        for position in folded
        for operand_id in (*graph.operations[position].outputs, *reads(graph.operations[position]))
    }
    for operand in graph.operands:
        if operand.id in needed and operand.id not in computed:
            needed.update((index.origin(operand.id), operand.view_of, operand.updates))
    operands = [
        _as_constant(graph, operand) if operand.id in computed else operand
        for operand in graph.operands
        if operand.id in needed or operand.id not in touched
    ]
    return replace(graph, operands=operands, operations=renumber_steps(kept))


def _fixed_operands(index: Index) -> set[int]:
    """Constants, less the weights that training or an in-place write changes."""
    operands = index.graph.operands
    changing = {link for each in operands for link in (each.gradient_of, each.updates)}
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
    results = [index.operands.get(each) for each in outputs]
    if not outputs or any(len(index.writers[each]) > 1 for each in outputs):
        return False
    if not inputs:
        return constants.issuperset(outputs)
    return all(index.origin(each) in constants for each in inputs) and all(
        result and result.id not in index.given and result.updates is None for result in results
    )


def _as_constant(graph: Graph, operand: Operand) -> Operand:
    name = fused_name(graph, operand.id)
    return replace(operand, name=name, role="constant", placements=[], view_of=None)
