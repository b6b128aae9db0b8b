"""Which operations and blocks got slower, between two profiled runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from irdump.analysis.compare.changes import Changes, Place, shorten_locations
from irdump.analysis.compare.diff import graph_pairs
from irdump.analysis.compare.wording import listed_types
from irdump.errors import UsageError
from irdump.model import Module, Operation
from irdump.model.collector import paused_collector
from irdump.model.reprs import short_repr
from irdump.model.scopes import scope_text
from irdump.structure.net import nets
from irdump.transforms.comparable import comparable


@dataclass(slots=True)
class TimeChange:
    """The seconds on each side. None is for what is absent there, or did not run."""

    name: str
    """A type, `{MatMul, Add} -> Gemm` for a rewrite, or a scope."""
    before: float | None
    after: float | None
    a: Place | None = None
    b: Place | None = None

    @property
    def gain(self) -> float:
        """How much longer it takes now."""
        return (self.after or 0) - (self.before or 0)


@dataclass(slots=True, repr=False)
class TimeDiff:
    """Each list begins with what got slower by most, and ends with what got faster by most."""

    before: float
    after: float
    operations: list[TimeChange] = field(default_factory=list)
    types: list[TimeChange] = field(default_factory=list)
    blocks: list[TimeChange] = field(default_factory=list)
    """Every scope, with all that is inside it."""

    __repr__ = short_repr


def diff_times(a: Module, b: Module) -> TimeDiff:
    """Return where the time of two profiled runs differs. Operations pair as they do in `diff`."""
    timed_a, timed_b = _timed(a), _timed(b)
    for side, timed in (("first", timed_a), ("second", timed_b)):
        if not timed:
            raise UsageError(f"the {side} model has no times; give it a profile")
    with paused_collector():
        rows = list(_operations(a, b))
    shorten_locations(((row.a, row.b) for row in rows), a, b)
    blocks: tuple[dict[str, float], dict[str, float]] = ({}, {})
    types: tuple[dict[str, float], dict[str, float]] = ({}, {})
    for timed, by_type, by_block in zip((timed_a, timed_b), types, blocks, strict=True):
        for operation in timed:
            scopes = [scope_text(operation.scope[: end + 1]) for end in range(len(operation.scope))]
            for totals, names in ((by_type, [operation.type]), (by_block, scopes)):
                for name in names:
                    totals[name] = totals.get(name, 0) + (operation.seconds or 0)
    return TimeDiff(
        _seconds(timed_a) or 0.0,
        _seconds(timed_b) or 0.0,
        _slowest_first(row for row in rows if (row.before, row.after) != (None, None)),
        _slowest_first(_by_name(*types)),
        _slowest_first(_by_name(*blocks)),
    )


def _timed(module: Module) -> list[Operation]:
    operations = (operation for graph in module.graphs for operation in graph.operations)
    return [operation for operation in operations if operation.seconds is not None]


def _operations(a: Module, b: Module) -> Iterator[TimeChange]:
    """Yield a row for each pair, each rewrite, and each operation of a graph that has no pair."""
    left = {(graph.name, operation.id) for graph in a.graphs for operation in graph.operations}
    right = {(graph.name, operation.id) for graph in b.graphs for operation in graph.operations}
    for pair in graph_pairs(nets(comparable(a)), nets(comparable(b)), Changes()):
        groups = [([one], [other]) for one, other in pair.pairs]
        groups += [(rewrite.removed, rewrite.added) for rewrite in pair.rewrites]
        for nodes_a, nodes_b in groups:
            yield _row(
                pair.a.graph.name,
                _take(left, pair.a.graph.name, map(pair.a.operation, nodes_a)),
                pair.b.graph.name,
                _take(right, pair.b.graph.name, map(pair.b.operation, nodes_b)),
            )
    for graph in a.graphs:
        yield from (
            _row(graph.name, [rest], "", []) for rest in _take(left, graph.name, graph.operations)
        )
    for graph in b.graphs:
        yield from (
            _row("", [], graph.name, [rest]) for rest in _take(right, graph.name, graph.operations)
        )


def _take(
    untold: set[tuple[str, int]], graph: str, operations: Iterable[Operation | None]
) -> list[Operation]:
    """Return those that no row has yet, and strike them out. A graph may have several pairs."""
    taken = [operation for operation in operations if operation and (graph, operation.id) in untold]
    untold.difference_update((graph, operation.id) for operation in taken)
    return taken


def _row(graph_a: str, old: list[Operation], graph_b: str, new: list[Operation]) -> TimeChange:
    names = (listed_types([operation.type for operation in side]) for side in (old, new) if side)
    name = " -> ".join(dict.fromkeys(names))
    return TimeChange(
        name, _seconds(old), _seconds(new), _place(graph_a, old), _place(graph_b, new)
    )


def _place(graph: str, operations: list[Operation]) -> Place | None:
    if not operations:
        return None
    last = operations[-1]
    ids = [operation.id for operation in operations]
    return Place(graph, ids, [], scope_text(last.scope) or None, last.location)


def _seconds(operations: list[Operation]) -> float | None:
    times = [operation.seconds for operation in operations if operation.seconds is not None]
    return sum(times) if times else None


def _by_name(before: dict[str, float], after: dict[str, float]) -> Iterator[TimeChange]:
    return (TimeChange(name, before.get(name), after.get(name)) for name in before | after)


def _slowest_first(rows: Iterable[TimeChange]) -> list[TimeChange]:
    return sorted(rows, key=lambda row: -row.gain)
