"""Which operations and blocks got slower, between two profiled runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from irdump.analysis.compare.changes import Changes, Place, shorten_locations
from irdump.analysis.compare.diff import graph_pairs
from irdump.analysis.compare.wording import listed_types
from irdump.errors import UsageError
from irdump.model import UNKNOWN_TYPE, Module, Operation
from irdump.model.collector import paused_collector
from irdump.model.reprs import short_repr
from irdump.model.scopes import scope_text, shared_scope
from irdump.structure.net import nets
from irdump.transforms.comparable import comparable

Sides = tuple[list[Operation], list[Operation]]

_LARGEST_REWRITE = 12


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
    unplaced_a, unplaced_b = _unplaced(a), _unplaced(b)
    timed_a, timed_b = _timed(a) + unplaced_a, _timed(b) + unplaced_b
    for side, timed in (("first", timed_a), ("second", timed_b)):
        if not timed:
            raise UsageError(f"the {side} model has no times; give it a profile")
    with paused_collector():
        rows = _with_unplaced(_operations(a, b), unplaced_a, unplaced_b)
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


def _unplaced(module: Module) -> list[Operation]:
    """Return an operation for each step that the profile has and the model lacks."""
    return [
        Operation(0, time.type or UNKNOWN_TYPE, seconds=time.seconds) for time in module.unplaced
    ]


def _with_unplaced(
    rows: Iterable[TimeChange], unplaced_a: list[Operation], unplaced_b: list[Operation]
) -> list[TimeChange]:
    """Return the rows, and one for each type of unplaced step.

    That takes in the operations of its type which have a time on the other side only: the runtime
    most likely ran them here too, under other names.
    """
    types_a, types_b = ({op.type for op in side} for side in (unplaced_a, unplaced_b))
    old, new, kept = unplaced_a.copy(), unplaced_b.copy(), []
    for row in rows:
        if row.before is None and row.name in types_a:
            new.append(Operation(0, row.name, seconds=row.after))
        elif row.after is None and row.name in types_b:
            old.append(Operation(0, row.name, seconds=row.before))
        else:
            kept.append(row)
    return kept + [
        TimeChange(_name(*sides), _seconds(sides[0]), _seconds(sides[1]))
        for sides in _by_type(old, new)
    ]


def _operations(a: Module, b: Module) -> Iterator[TimeChange]:
    """Yield a row for each pair, each rewrite, and each operation of a graph that has no pair."""
    left = {(graph.name, operation.id) for graph in a.graphs for operation in graph.operations}
    right = {(graph.name, operation.id) for graph in b.graphs for operation in graph.operations}
    for pair in graph_pairs(nets(comparable(a)), nets(comparable(b)), Changes()):
        groups = [([one], [other]) for one, other in pair.pairs]
        groups += [(rewrite.removed, rewrite.added) for rewrite in pair.rewrites]
        for nodes_a, nodes_b in groups:
            removed = _take(left, pair.a.graph.name, map(pair.a.operation, nodes_a))
            added = _take(right, pair.b.graph.name, map(pair.b.operation, nodes_b))
            for old, new in _parts(removed, added):
                yield _row(pair.a.graph.name, old, pair.b.graph.name, new)
    for graph in a.graphs:
        for rest in _take(left, graph.name, graph.operations):
            yield _row(graph.name, [rest], "", [])
    for graph in b.graphs:
        for rest in _take(right, graph.name, graph.operations):
            yield _row("", [], graph.name, [rest])


def _parts(old: list[Operation], new: list[Operation]) -> list[Sides]:
    """Return a rewrite in parts that are small enough to say where its time went.

    A type that both sides have is a part of its own. So is every type of a large rewrite, such as
    a whole network in another layout.
    """
    if len(old) < 2 and len(new) < 2:
        return [(old, new)]
    by_type = _by_type(old, new)
    rest = [sides for sides in by_type if not all(sides)]
    others = {id(operation) for sides in rest for side in sides for operation in side}
    if len(others) > _LARGEST_REWRITE:
        return by_type
    whole = [op for op in old if id(op) in others], [op for op in new if id(op) in others]
    return [*filter(all, by_type), whole]


def _by_type(old: list[Operation], new: list[Operation]) -> list[Sides]:
    """Return the operations of each type, whatever its domain: `nchwc.Conv` goes with `Conv`."""
    groups: dict[str, Sides] = {}
    for side, operations in enumerate((old, new)):
        for operation in operations:
            groups.setdefault(operation.type.rpartition(".")[2], ([], []))[side].append(operation)
    return list(groups.values())


def _take(
    untold: set[tuple[str, int]], graph: str, operations: Iterable[Operation | None]
) -> list[Operation]:
    """Return those that no row has yet, and strike them out. A graph may have several pairs."""
    taken = [operation for operation in operations if operation and (graph, operation.id) in untold]
    untold.difference_update((graph, operation.id) for operation in taken)
    return taken


def _row(graph_a: str, old: list[Operation], graph_b: str, new: list[Operation]) -> TimeChange:
    return TimeChange(
        _name(old, new), _seconds(old), _seconds(new), _place(graph_a, old), _place(graph_b, new)
    )


def _name(old: list[Operation], new: list[Operation]) -> str:
    sides = ([op for op in side if op.seconds is not None] or side for side in (old, new) if side)
    return " -> ".join(dict.fromkeys(listed_types([op.type for op in side]) for side in sides))


def _place(graph: str, operations: list[Operation]) -> Place | None:
    """Return the place of the operations, in the innermost scope that holds them all."""
    if not operations:
        return None
    scope = shared_scope(operation.scope for operation in operations if operation.scope)
    ids = [operation.id for operation in operations]
    return Place(graph, ids, [], scope_text(scope) or None, operations[-1].location)


def _seconds(operations: list[Operation]) -> float | None:
    times = [operation.seconds for operation in operations if operation.seconds is not None]
    return sum(times) if times else None


def _by_name(before: dict[str, float], after: dict[str, float]) -> Iterator[TimeChange]:
    return (TimeChange(name, before.get(name), after.get(name)) for name in before | after)


def _slowest_first(rows: Iterable[TimeChange]) -> list[TimeChange]:
    return sorted(rows, key=lambda row: -row.gain)
