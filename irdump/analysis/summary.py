"""Totals over a module: operations, backends, weights and times."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from irdump.model import CALL, Graph, Module, Operation, byte_size, element_count
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES, Index, data_reads, phases, present


@dataclass(slots=True)
class Weights:
    dtype: str | None
    tensors: int = 0
    elements: int = 0
    bytes: int = 0
    unsized: int = 0


@dataclass(slots=True)
class Crossing:
    """The tensors that one backend writes and another reads."""

    source: str
    target: str
    tensors: int = 0
    bytes: int = 0
    unsized: int = 0


@dataclass(slots=True)
class Timing:
    """Of one operation, or of all `count` operations of a type."""

    type: str
    count: int = 0
    seconds: float = 0.0
    share: float = 0.0
    flops_per_second: float | None = None
    graph: str | None = None
    operation: int | None = None


@dataclass(slots=True)
class Summary:
    """Counts cover every graph, each once however often it is called."""

    format: str | None
    graphs: int
    inputs: list[int | None]
    outputs: list[int | None]
    operations: int = 0
    types: dict[str, int] = field(default_factory=dict)
    backends: dict[str, int] = field(default_factory=dict)
    types_by_backend: dict[str, dict[str, int]] = field(default_factory=dict)
    fallbacks: dict[str, int] = field(default_factory=dict)
    """By type, the operations beside a delegate that it did not take."""
    crossings: list[Crossing] = field(default_factory=list)
    weights: list[Weights] = field(default_factory=list)
    phases: dict[str, int] = field(default_factory=dict)
    seconds: float | None = None
    slowest_operations: list[Timing] = field(default_factory=list)
    slowest_types: list[Timing] = field(default_factory=list)


def summarize(module: Module, *, top: int = 10) -> Summary:
    """The module's totals, with the `top` slowest operations and types where it has times."""
    with paused_collector():
        operations = [operation for graph in module.graphs for operation in graph.operations]
        by_backend: dict[str, list[str]] = {}
        for operation in operations:
            if operation.backend is not None:
                by_backend.setdefault(operation.backend, []).append(operation.type)
        backends = _ranked(name for name, types in by_backend.items() for _ in types)
        summary = Summary(
            module.format,
            len(module.graphs),
            module.main.inputs,
            module.main.outputs,
            len(operations),
            _ranked(operation.type for operation in operations),
            backends,
            {name: _ranked(by_backend[name]) for name in backends},
            _ranked(each.type for graph in module.graphs for each in _fallbacks(graph)),
            _crossings(module) if backends else [],
            _weights(module),
            _ranked(
                p for graph in module.graphs for op in graph.operations for p in phases(graph, op)
            ),
        )
        _add_timings(summary, module, top)
    return summary


def _ranked(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))


def _fallbacks(graph: Graph) -> list[Operation]:
    """A delegate is a backend that runs a whole subgraph, or an opaque payload, in one call."""
    calls = (each for each in graph.operations if CALL in each.subgraphs or "payload" in each.attrs)
    delegates = {each.backend for each in calls} - {None}
    if not delegates:
        return []
    return [each for each in graph.operations if each.backend not in (None, *delegates)]


def _crossings(module: Module) -> list[Crossing]:
    found: dict[tuple[str, str], Crossing] = {}
    for graph in module.graphs:
        index = Index(graph)
        transfers = set()
        for position, operation in enumerate(graph.operations):
            for read in data_reads(operation):
                writer = index.producer(read, position)
                source = None if writer is None else graph.operations[writer].backend
                if source and operation.backend and source != operation.backend:
                    transfers.add((source, operation.backend, read, writer))
        for source, target, read, _ in transfers:
            crossing = found.setdefault((source, target), Crossing(source, target))
            size = byte_size(index.operands[read]) if read in index.operands else None
            crossing.tensors += 1
            crossing.bytes += size or 0
            crossing.unsized += size is None
    return [found[key] for key in sorted(found)]


def _weights(module: Module) -> list[Weights]:
    found: dict[str | None, Weights] = {}
    for graph in module.graphs:
        for operand in graph.operands:
            if operand.role in CONSTANT_ROLES and operand.view_of is None:
                weights = found.setdefault(operand.dtype, Weights(operand.dtype))
                weights.tensors += 1
                weights.elements += element_count(operand.shape) or 0
                weights.bytes += (size := byte_size(operand)) or 0
                weights.unsized += size is None
    return sorted(found.values(), key=lambda weights: (-weights.bytes, weights.dtype or ""))


def _add_timings(summary: Summary, module: Module, top: int) -> None:
    timed = [
        (graph, op) for graph in module.graphs for op in graph.operations if op.seconds is not None
    ]
    if not timed:
        return
    total = summary.seconds = sum(operation.seconds or 0.0 for _, operation in timed)

    def timing(operations: list[Operation]) -> Timing:
        seconds = sum(operation.seconds or 0.0 for operation in operations)
        flops = sum(present(operation.flops for operation in operations))
        rate = flops / seconds if flops and seconds else None
        return Timing(operations[0].type, len(operations), seconds, total and seconds / total, rate)

    by_type: dict[str, list[Operation]] = {}
    for _, operation in timed:
        by_type.setdefault(operation.type, []).append(operation)
    types = sorted(map(timing, by_type.values()), key=lambda each: (-each.seconds, each.type))
    summary.slowest_types = types[:top]
    for graph, operation in sorted(timed, key=lambda each: -(each[1].seconds or 0.0))[:top]:
        slow = timing([operation])
        slow.graph, slow.operation = graph.name, operation.id
        summary.slowest_operations.append(slow)
