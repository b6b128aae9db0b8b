"""`diff`: pairs the graphs of two modules, and gathers what differs."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from irdump.analysis.compare.changes import (
    Agreement,
    Change,
    Changes,
    Occurrence,
    Pair,
    Place,
    shorten_locations,
)
from irdump.analysis.compare.defaults import spelled_alike
from irdump.analysis.compare.graphs import GraphPair
from irdump.analysis.compare.records import ABSENT, Difference, differences, entry_differences
from irdump.analysis.compare.released import in_like_terms
from irdump.analysis.compare.wording import conclusion, diff_lines
from irdump.errors import ReadError, UsageError
from irdump.model import Module
from irdump.model.collector import paused_collector
from irdump.model.reprs import short_repr
from irdump.notation.literals import counted, quote
from irdump.operators import dialect_of
from irdump.structure.fields import ignored_names
from irdump.structure.net import Net, nets
from irdump.transforms.comparable import comparable, top_level_names
from irdump.transforms.digests import absences, with_digests

Pairs = dict[tuple[str, int], tuple[str, int]]


@dataclass(slots=True, repr=False)
class Diff:
    equal: bool
    weights_not_compared: int
    """How many paired weights lacked a digest or a value on one side or both."""
    changes: list[Change]
    modules: tuple[Module, Module] = field(repr=False, compare=False)
    paired: Pairs = field(default_factory=dict, repr=False, compare=False)
    """For each operation of A that has a partner, its partner in B: a graph's name and an id."""
    pairs: list[Pair] = field(default_factory=list, repr=False)
    """By meaning: the values that are the same tensor. Their ids are those in `modules`."""
    agreement: Agreement | None = None
    """None for a comparison by structure."""

    __repr__ = short_repr

    @property
    def conclusion(self) -> str:
        """The end of the report."""
        return conclusion(self.changes, self.weights_not_compared, self.agreement, self.modules)

    def text(self, *, each: bool = False) -> str:
        """Return the command's report: one example of each change, or `each` occurrence."""
        return "".join([*diff_lines(self.changes, *self.modules, each), self.conclusion, "\n"])

    def __str__(self) -> str:
        return self.text()


def diff(a: Module, b: Module, *, ignore: str | Iterable[str] = (), by: str | None = None) -> Diff:
    """Return how two modules differ, whatever their ids, made-up names and unstated order.

    `by` is `structure`, or `meaning` for what they compute, which is the default for two formats.
    `ignore` names what to leave out: `weights`, `shape`, `backend`, `placement`, `order`,
    `dtype`, `quantization` or `attrs`. Weights are read now. Where by structure nothing differs and
    some cannot be read, it raises `ReadError`.
    """
    ignored = ignored_names(ignore)
    if way_to_compare(a, b, by) == "meaning":
        return _by_meaning(a, b, ignored)
    result = diff_of_readable(a, b, ignored)
    if result.equal and "weights" not in ignored and (reasons := absences(a) or absences(b)):
        raise ReadError(
            f"{reasons[0]}, so {counted(len(reasons), 'weight')} cannot be compared;"
            " nothing else differs, and --ignore weights accepts that"
        )
    return result


def way_to_compare(a: Module, b: Module, by: str | None) -> str:
    """Return `by`, or else `meaning` for two formats whose dialects say all that they compute."""
    if by not in (None, "meaning", "structure"):
        raise UsageError(f"cannot compare by {quote(str(by))}; choose meaning or structure")
    are_two_formats = None not in (a.format, b.format) and a.format != b.format
    # Weights are what a comparison by meaning goes by. One dialect can do without it.
    are_two_formats = are_two_formats and not any(map(_only_names_its_weights, (a, b)))
    is_across = by is None and (are_two_formats or a.dialect != b.dialect)
    is_exact = is_across and all(
        side.graphs and side.main.outputs and dialect_of(side).is_exact for side in (a, b)
    )
    return by or ("meaning" if is_exact else "structure")


def _only_names_its_weights(module: Module) -> bool:
    """Return whether it has parameters, and says of none what or where its elements are."""
    operands = (operand for graph in module.graphs for operand in graph.operands)
    weights = [operand for operand in operands if operand.role == "parameter"]
    facts = (fact for w in weights for fact in (w.value, w.contents, w.digest, w.external))
    return bool(weights) and all(fact is None for fact in facts)


def _by_meaning(a: Module, b: Module, ignored: set[str]) -> Diff:
    # It needs numpy, which is slow to import.
    from irdump.analysis.compare.conversions.comparison import by_meaning

    if not (a.graphs and b.graphs):
        raise UsageError("a comparison by meaning needs a graph on each side")
    with paused_collector():
        modules, changes, uncompared, agreement, pairs, paired = by_meaning(a, b, ignored)
    shorten_locations(_places(changes), *modules)
    return Diff(not changes, uncompared, changes, modules, paired, pairs, agreement)


def diff_of_readable(a: Module, b: Module, ignored: set[str]) -> Diff:
    """Return the same, but only count the weights that cannot be read."""
    changes = Changes()
    uncompared = 0
    paired: Pairs = {}
    with paused_collector():
        if "weights" not in ignored:
            a, b = with_digests(a), with_digests(b)
        left, right = (comparable(side, ignored) for side in spelled_alike(*in_like_terms(a, b)))
        for pair in graph_pairs(nets(left), nets(right), changes):
            pair.compare()
            uncompared += 0 if "weights" in ignored else pair.weights_not_compared
            paired.update(pair.operation_pairs())
    for difference in differences(left, right):
        if not _is_unsaid(a, b, difference.field):
            _note(changes, "module", difference)
    sizes = ({arena.name: arena.size for arena in side.arenas} for side in (left, right))
    for name, old, new, _ in entry_differences("", *sizes):
        _note(changes, f"arena {quote(name[1:])}", Difference("arenas", old, new))
    listed = changes.listed()
    shorten_locations(_places(listed), a, b)
    return Diff(not listed, uncompared, listed, (a, b), paired)


def _places(changes: list[Change]) -> Iterator[tuple[Place, Place]]:
    return ((at.a, at.b) for change in changes for at in change.occurrences)


def _is_unsaid(a: Module, b: Module, field: str) -> bool:
    """Return whether it is an attribute of the module that one of two formats does not state."""
    name = field.removeprefix("attrs.")
    is_one_sided = a.format != b.format and (name in a.attrs) != (name in b.attrs)
    return is_one_sided and a.dialect == b.dialect and name in dialect_of(a).optional_attrs


def _note(
    changes: Changes,
    subject: str,
    difference: Difference,
    a: str | None = None,
    b: str | None = None,
) -> None:
    """Add a change of the module, or of the graphs named `a` and `b`."""
    occurrence = Occurrence(Place(a), Place(b), difference.old, difference.new)
    changes.add(
        (subject, difference), Change("changed", difference.field, 1, [], [], [occurrence], subject)
    )


def graph_pairs(
    nets_a: dict[str, Net], nets_b: dict[str, Net], changes: Changes
) -> Iterator[GraphPair]:
    """Yield the pairs of graphs: top-level ones by name, and subgraphs through their callers."""
    tops = top_level_names(nets_a), top_level_names(nets_b)
    queue: deque[tuple[Net, Net, GraphPair | None, tuple[int, int]]] = deque(
        (nets_a[one], nets_b[other], None, (0, 0))
        for one, other in _top_level_pairs(*tops, changes)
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
                elif one.type != other.type:
                    continue  # The change of type says it all.
                elif name_a != name_b or name_a in nets_a or name_b in nets_b:
                    old, new = _callee(name_a, nets_a), _callee(name_b, nets_b)
                    pair.changed(nodes, Difference(f"subgraphs.{role}", old, new))


def _callee(name: str | None, known: dict[str, Net]) -> str:
    return ABSENT if name is None else quote(name) + ("" if name in known else " (missing)")


def _top_level_pairs(
    tops_a: dict[str, str], tops_b: dict[str, str], changes: Changes
) -> list[tuple[str, str]]:
    pairs = [(tops_a[name], tops_b[name]) for name in tops_a if name in tops_b]
    only_a = [name for name in tops_a if name not in tops_b]
    only_b = [name for name in tops_b if name not in tops_a]
    main_a, main_b = next(iter(tops_a)), next(iter(tops_b))
    if main_a != main_b and (main_a in tops_b or main_b in tops_a):
        _note(changes, "module", Difference("main", quote(main_a), quote(main_b)))
    for one, other in zip(only_a, only_b, strict=False):
        pairs.append((tops_a[one], tops_b[other]))
        _note(changes, "graph", Difference("name", quote(one), quote(other)), *pairs[-1])
    for name in only_a[len(only_b) :]:
        whole = [Occurrence(Place(tops_a[name]), Place())]
        changes.add("graph removed", Change("removed", None, 1, [], [], whole, "graph"))
    for name in only_b[len(only_a) :]:
        whole = [Occurrence(Place(), Place(tops_b[name]))]
        changes.add("graph added", Change("added", None, 1, [], [], whole, "graph"))
    return pairs
