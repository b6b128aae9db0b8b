"""`diff`: pairs the graphs of two modules, and gathers what differs."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from irdump.analysis.compare.changes import Change, Changes, Occurrence, Place
from irdump.analysis.compare.fields import ignored_names, without
from irdump.analysis.compare.graphs import GraphPair
from irdump.analysis.compare.net import Net, nets
from irdump.analysis.compare.records import ABSENT, Difference, differences, entry_differences
from irdump.analysis.compare.wording import diff_lines
from irdump.model import Module
from irdump.model.collector import paused_collector
from irdump.notation.literals import quote


@dataclass(slots=True)
class Diff:
    equal: bool
    weights_not_compared: int
    """How many paired weights lacked a digest or a value on one side or both."""
    changes: list[Change]
    modules: tuple[Module, Module] = field(repr=False, compare=False)

    def text(self, *, each: bool = False) -> str:
        """The report that the command prints: one example of each change, or `each` occurrence."""
        return "".join(diff_lines(self.changes, *self.modules, self.weights_not_compared, each))

    def __str__(self) -> str:
        return self.text()


def diff(a: Module, b: Module, *, ignore: str | Iterable[str] = ()) -> Diff:
    """What differs between two modules, whatever their ids, temporaries' names and unstated order.

    `ignore` names what to leave out: `weights`, `shape`, `backend`, `placement`, `order`,
    `dtype`, `quantization` or `attrs`.
    """
    ignored = ignored_names(ignore)
    changes = Changes()
    uncompared = 0
    with paused_collector():
        left, right = without(a, ignored), without(b, ignored)
        for pair in _graph_pairs(left, right, changes):
            pair.compare()
            uncompared += pair.weights_not_compared
        for difference in differences(left, right):
            _note(changes, "module", difference)
        sizes = ({arena.name: arena.size for arena in each.arenas} for each in (left, right))
        for name, old, new, _ in entry_differences("", *sizes):
            _note(changes, f"arena {quote(name[1:])}", Difference("arenas", old, new))
    listed = changes.listed()
    return Diff(not listed, 0 if "weights" in ignored else uncompared, listed, (a, b))


def _note(
    changes: Changes, subject: str, found: Difference, a: str | None = None, b: str | None = None
) -> None:
    """Add a change of the module, or of the graphs named `a` and `b`."""
    occurrence = Occurrence(Place(a), Place(b), found.old, found.new)
    changes.add((subject, found), Change("changed", found.field, 1, [], [], [occurrence], subject))


def _graph_pairs(a: Module, b: Module, changes: Changes) -> Iterator[GraphPair]:
    """Top-level graphs pair by name, and subgraphs through the operations that call them."""
    nets_a, nets_b = nets(a), nets(b)
    queue: deque[tuple[Net, Net, GraphPair | None, tuple[int, int]]] = deque(
        (nets_a[one], nets_b[other], None, (0, 0))
        for one, other in _top_level_pairs(a, b, nets_a, nets_b, changes)
    )
    seen = {(one.graph.name, other.graph.name) for one, other, _, _ in queue}
    while queue:
        net_a, net_b, caller, call = queue.popleft()
        pair = GraphPair(net_a, net_b, changes, caller, call)
        yield pair
        for nodes in pair.pairs:
            one, other = net_a.operation(nodes[0]), net_b.operation(nodes[1])
            if not (one and other and (one.subgraphs or other.subgraphs)):
                continue
            for role in sorted(one.subgraphs.keys() | other.subgraphs.keys()):
                name_a, name_b = one.subgraphs.get(role), other.subgraphs.get(role)
                if name_a in nets_a and name_b in nets_b:
                    if (name_a, name_b) not in seen:
                        seen.add((name_a, name_b))
                        queue.append((nets_a[name_a], nets_b[name_b], pair, nodes))
                elif name_a != name_b or name_a in nets_a or name_b in nets_b:
                    old, new = _callee(name_a, nets_a), _callee(name_b, nets_b)
                    pair.changed(nodes, Difference(f"subgraphs.{role}", old, new))


def _callee(name: str | None, known: dict[str, Net]) -> str:
    return ABSENT if name is None else quote(name) + ("" if name in known else " (missing)")


def _top_level_pairs(
    a: Module, b: Module, nets_a: dict[str, Net], nets_b: dict[str, Net], changes: Changes
) -> list[tuple[str, str]]:
    tops_a = dict.fromkeys(each.name for each in a.graphs if nets_a[each.name].is_top)
    tops_b = dict.fromkeys(each.name for each in b.graphs if nets_b[each.name].is_top)
    pairs = [(name, name) for name in tops_a if name in tops_b]
    only_a = [name for name in tops_a if name not in tops_b]
    only_b = [name for name in tops_b if name not in tops_a]
    if a.main.name != b.main.name and (a.main.name in tops_b or b.main.name in tops_a):
        _note(changes, "module", Difference("main", quote(a.main.name), quote(b.main.name)))
    for one, other in zip(only_a, only_b, strict=False):
        pairs.append((one, other))
        renamed = Difference("name", quote(one), quote(other))
        _note(changes, "graph", renamed, one, other)
    for name in only_a[len(only_b) :]:
        whole = [Occurrence(Place(name), Place())]
        changes.add("graph removed", Change("removed", None, 1, [], [], whole, "graph"))
    for name in only_b[len(only_a) :]:
        whole = [Occurrence(Place(), Place(name))]
        changes.add("graph added", Change("added", None, 1, [], [], whole, "graph"))
    return pairs
