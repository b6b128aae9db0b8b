"""Computations on constants alone, and the names that their folded results get."""

from dataclasses import replace

from irdump.analysis.editing import renumber_steps, without_uncalled
from irdump.analysis.flow import CONSTANT_ROLES, Flow, data_reads, postorder, present, reads
from irdump.collector import paused_collector
from irdump.errors import UsageError
from irdump.model import Graph, Module, Operand, Operation
from irdump.notation.literals import quote


class Sources:
    """The parameters upstream of each operation, as bits of an integer, worked out on demand."""

    def __init__(self, graph: Graph) -> None:
        self.flow = Flow(graph)
        self.names: list[str] = []
        self.bits: dict[tuple[str, int], int] = {}
        self.upstream: dict[int, int] = {}
        self.visited: set[int] = set()
        self.texts: dict[int, str] = {}

    def text(self, operand_id: int) -> str:
        operations = self.flow.graph.operations
        start = self.flow.producer(operand_id, len(operations))
        for position in postorder(present([start]), self._producers, self.visited):
            mask = 0
            for read in present(operations[position].inputs):
                other = self._mask(read, position)
                # Reusing an equal integer keeps a long chain from holding a copy at each step.
                joined = mask | other
                mask = mask if joined == mask else other if joined == other else joined
            self.upstream[position] = mask
        mask = self._mask(operand_id, len(operations))
        if mask not in self.texts:
            self.texts[mask] = ",".join(sorted(self._names(mask)))
        return self.texts[mask]

    def _producers(self, position: int) -> list[int]:
        inputs = present(self.flow.graph.operations[position].inputs)
        return present(self.flow.producer(read, position) for read in inputs)

    def _mask(self, operand_id: int, reader: int) -> int:
        operand = self.flow.operands.get(self.flow.origin(operand_id))
        producer = self.flow.producer(operand_id, reader)
        if operand is None or operand.role != "parameter":
            return 0 if producer is None else self.upstream.get(producer, 0)
        key, name = ("operand", operand.id), operand.name
        if producer is not None:
            key, name = ("operation", producer), self.flow.graph.operations[producer].name or name
        if key not in self.bits:
            self.bits[key] = len(self.names)
            self.names.append(f"%{operand.id}" if name is None else name)
        return 1 << self.bits[key]

    def _names(self, mask: int) -> list[str]:
        lowest = (mask & -mask).bit_length() - 1
        digits = f"{mask >> lowest:b}"[::-1] if mask else ""
        return [self.names[lowest + at] for at, digit in enumerate(digits) if digit == "1"]


def fused_name(graph: Graph, operand_id: int) -> str:
    """`fuse(<parameters upstream>):<name>@<id>`, as MegEngine names a folded parameter."""
    sources = graph.derived(Sources)
    operand = sources.flow.operands.get(operand_id)
    if operand is None:
        raise UsageError(f"graph {quote(graph.name)} has no operand %{operand_id}")
    return f"fuse({sources.text(operand_id)}):{operand.name or ''}@{operand_id}"


def fold_constants(module: Module) -> Module:
    """A module in which each computation on constants alone is one constant: see `fused_name`."""
    with paused_collector():
        return without_uncalled(module, [_fold(graph) for graph in module.graphs])


def _fold(graph: Graph) -> Graph:
    graph = replace(graph)
    flow = graph.derived(Sources).flow
    constants = _fixed_operands(flow)
    computed: set[int] = set()
    folded: set[int] = set()
    for position in postorder(range(len(graph.operations)), flow.producers.__getitem__):
        operation = graph.operations[position]
        if _is_foldable(operation, flow, constants):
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
            needed.update((flow.origin(operand.id), operand.view_of, operand.updates))
    operands = [
        _as_constant(graph, operand) if operand.id in computed else operand
        for operand in graph.operands
        if operand.id in needed or operand.id not in touched
    ]
    return replace(graph, operands=operands, operations=renumber_steps(kept))


def _fixed_operands(flow: Flow) -> set[int]:
    """Constants, less the weights that training or an in-place write changes."""
    operands = flow.graph.operands
    changing = {link for each in operands for link in (each.gradient_of, each.updates)}
    return {
        operand.id
        for operand in operands
        if operand.role in CONSTANT_ROLES
        and operand.id not in changing
        and not any(placement.holds for placement in operand.placements)
        and not any(flow.graph.operations[at].inputs for at in flow.writers.get(operand.id, ()))
    }


def _is_foldable(operation: Operation, flow: Flow, constants: set[int]) -> bool:
    inputs, outputs = data_reads(operation), present(operation.outputs)
    results = [flow.operands.get(each) for each in outputs]
    if not outputs or any(len(flow.writers[each]) > 1 for each in outputs):
        return False
    if not inputs:
        return constants.issuperset(outputs)
    return all(flow.origin(each) in constants for each in inputs) and all(
        result and result.id not in flow.given and result.updates is None for result in results
    )


def _as_constant(graph: Graph, operand: Operand) -> Operand:
    name = fused_name(graph, operand.id)
    return replace(operand, name=name, role="constant", placements=[], view_of=None)
