"""Computations on constants alone, and the names that their folded results get."""

from dataclasses import replace

from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand
from irdump.model.collector import paused_collector
from irdump.model.index import Index, call_graph, data_reads, present, reads
from irdump.model.nesting import Nesting
from irdump.model.walks import postorder, reach
from irdump.notation.literals import quote
from irdump.operators.constants import Constants
from irdump.transforms.computations import Computations, Computed
from irdump.transforms.editing import INNER_NAME, renumber_steps, with_incidental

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
        self.index = graph.derived(Index)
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
        # The copies have no lookup tables, which an edit in place may have left stale.
        module = replace(module, graphs=list(map(replace, module.graphs)))
        tops = Nesting(module).top_level
        constants, computations = Constants(module), Computations(module)
        graphs = [
            _folded(graph, constants.fixed(graph).operations, computations, graph.name in tops)
            for graph in module.graphs
        ]
        # A subgraph goes with its last caller.
        kept = reach(tops, call_graph(replace(module, graphs=graphs)).__getitem__)
        graphs = [graph for graph in graphs if graph.name in kept]
        return renumber_steps(replace(module, graphs=graphs))


def _folded(graph: Graph, folded: set[int], computations: Computations, is_top: bool) -> Graph:
    """Return the graph with constants in the place of the operations at those positions."""
    given: set[int | None] = set()
    computed: set[int | None] = set()
    for operation in map(graph.operations.__getitem__, folded):
        (computed if data_reads(operation) else given).update(present(operation.outputs))
    given.difference_update(graph.outputs if is_top else ())
    digests = computations.digests(graph.name, folded) if computed else {}
    gone = _needless(graph.derived(Index), folded, computed)
    operands = []
    for operand in graph.operands:
        if operand.id in gone:
            continue
        if operand.id in computed:
            operand = _as_constant(operand, fused_name(graph, operand.id), digests[operand.id])
            operand.contents = Computed(computations, graph.name, folded, operand.id)
        elif operand.id in given and operand.role == "constant":
            operand = with_incidental(operand, INNER_NAME)
        operands.append(operand)
    kept = [operation for at, operation in enumerate(graph.operations) if at not in folded]
    return replace(graph, operands=operands, operations=kept)


def _as_constant(operand: Operand, name: str, digest: str) -> Operand:
    return replace(
        operand,
        name=name,
        role="constant",
        placements=[],
        view_of=None,
        storage=None,
        digest=digest,
    )


def _needless(index: Index, folded: set[int], computed: set[int | None]) -> set[int | None]:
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
