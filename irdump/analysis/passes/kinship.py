"""Tells which operation of one dump each operation of the next one was.

Three kinds of evidence, the strongest first:

1. The name, if this pass kept names: most of what `diff` pairs has the same name on both sides.
2. The pairs of `diff`.
3. For what was fused, inlined, cloned or hoisted, and so lies in another graph now: an operation
   that looks the same, with the same things upstream of it for as many steps as possible. These
   steps go through calls, so that a fusion's border makes no difference:

       before:  x -> Mul -> Add              after:  x -> fusion
                                                          `- parameter -> Mul -> Add
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from irdump.analysis.compare.changes import Changes
from irdump.analysis.compare.diff import graph_pairs
from irdump.model import Module, Operand, exact
from irdump.model.nesting import Nesting, Use
from irdump.model.walks import reach
from irdump.operators.made_up import has_lasting_names, lasting_attrs
from irdump.structure.hashes import with_upstream
from irdump.structure.net import NODE_MASK, nets

Node = tuple[str, int]
"""The name of a graph, and a node of its net."""

_STEPS_UPSTREAM = 4
_MOST_CANDIDATES = 32


class Kin(NamedTuple):
    how: str
    """`kept`, `moved`, `cloned`, or `made` for what is new."""
    earlier: list[Node]
    """What it may have been, the likeliest first. For what is new, what it stands in place of."""
    is_guess: bool = False
    """For what is new: that it is only a step towards the result which replaces those."""


class State:
    """One dump, as nodes."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.nesting = Nesting(module)
        self.nets = nets(module)
        self.nodes = [
            (net.graph.name, node)
            for net in (self.nets[graph.name] for graph in self.nesting.callees_first)
            for node in net.order
            if net.operation(node) or net.is_source(node)
        ]

    def kind(self, node: Node) -> str:
        net = self.nets[node[0]]
        operand = net.operand(node[1]) if net.is_source(node[1]) else None
        return operand.role or "operand" if operand else net.kind(node[1])

    def name(self, node: Node) -> str | None:
        """Return the name of the operation, or else that of its result."""
        net = self.nets[node[0]]
        operation, result = net.operation(node[1]), net.operand(node[1])
        return (operation and operation.name) or (result.name if result else None)

    def has_name(self, node: Node) -> bool:
        """Return whether its name may outlast a pass. A number only counts the lines."""
        return has_lasting_names(self.module) and not (self.name(node) or "0")[0].isdigit()

    @cached_property
    def named(self) -> dict[str | None, Node]:
        """The nodes that have a name which no other has."""
        names = [(self.name(node), node) for node in self.nodes if self.has_name(node)]
        uses = Counter(name for name, _ in names)
        return {name: node for name, node in names if uses[name] == 1}

    def marks(self, node: Node) -> object:
        """Return what a pass is least likely to change: its place in the source, and its type."""
        net = self.nets[node[0]]
        operation, result = net.operation(node[1]), net.operand(node[1])
        return operation and (operation.scope, operation.location), result and _contents(result)

    @cached_property
    def looks(self) -> list[dict[Node, int]]:
        """For 0, 1, 2 and so on steps, a hash of each node with what lies that far upstream."""
        numbers = {node: number for number, node in enumerate(self.nodes)}
        # One more number stands for an argument that is left out.
        hashes = [*(hash(self._look(node)) for node in numbers), 0]
        upstream = [
            [numbers.get(self._source(node, at), -1) for at in self.nets[node[0]].inputs[node[1]]]
            for node in numbers
        ]
        levels = [hashes]
        for _ in range(_STEPS_UPSTREAM):
            levels.append(with_upstream(levels[-1], upstream, numbers.values(), is_one_step=True))
        return [dict(zip(numbers, level, strict=False)) for level in levels]

    def _look(self, node: Node) -> object:
        net = self.nets[node[0]]
        operation = net.operation(node[1])
        results = filter(None, map(net.operands.get, net.results[node[1]]))
        attrs = operation and exact(lasting_attrs(operation))
        return self.kind(node), attrs, *map(_contents, results)

    def _source(self, node: Node, value: int) -> Node:
        """Return the node that really gives one of the node's arguments, in whichever graph."""
        net = self.nets[node[0]]
        if (operand_id := net.operand_id(value)) is None:
            return node[0], value & NODE_MASK
        use = self.nesting.source(Use(net.graph, operand_id, node[1]))
        name, writer = use.graph.name, use.writer
        return name, self.nets[name].source_node(use.operand_id) if writer is None else writer


def _contents(operand: Operand) -> object:
    return operand.dtype, operand.shape, exact(operand.value) or operand.digest


def kinship(old: State, new: State) -> dict[Node, Kin]:
    """Return what each node of the new dump was in the old one."""
    paired: dict[Node, Node] = {}
    replaced: dict[Node, Kin] = {}
    old_graphs: dict[str, str] = {}
    for pair in graph_pairs(old.nets, new.nets, Changes()):
        name_a, name_b = pair.a.graph.name, pair.b.graph.name
        old_graphs.setdefault(name_b, name_a)
        for one, other in pair.pairs:
            if pair.a.kind(one) == pair.b.kind(other):
                paired.setdefault((name_b, other), (name_a, one))
            else:
                replaced[name_b, other] = Kin("made", [(name_a, one)])
        for rewrite in pair.rewrites:
            gone = [(name_a, node) for node in reversed(rewrite.removed) if pair.a.operation(node)]
            for added in rewrite.added:
                is_step = len(gone) > 1 and added != rewrite.added[-1]
                replaced[name_b, added] = Kin("made", gone, is_step)

    kept = _by_name(old, new, paired)
    claimed = set(kept.values())
    kin = {}
    for node in new.nodes:
        earlier = kept.get(node) or paired.get(node)
        if earlier and (node in kept or earlier not in claimed):
            claimed.add(earlier)
            is_in_place = old_graphs.get(node[0], node[0]) == earlier[0]
            kin[node] = Kin("kept" if is_in_place else "moved", [earlier])
        elif earlier and old_graphs[node[0]] != node[0] and len(old.nesting.sites[earlier[0]]) > 1:
            kin[node] = Kin("cloned", [earlier])
    if rest := [node for node in new.nodes if node not in kin]:
        search = _Search(old, new, claimed, old_graphs)
        for node in rest:
            made = replaced.get(node, Kin("made", []))
            kin[node] = search.find(node) or search.among(node, made.earlier) or made
    return kin


def _by_name(old: State, new: State, paired: dict[Node, Node]) -> dict[Node, Node]:
    """Return, for each new node, the old one of its name and type. Empty if names were reused."""
    same = {node: old.named[name] for name, node in new.named.items() if name in old.named}
    votes = [paired[node] == earlier for node, earlier in same.items() if node in paired]
    if sum(votes) < 0.8 * len(votes):
        return {}
    return {node: earlier for node, earlier in same.items() if new.kind(node) == old.kind(earlier)}


class _Search:
    """Looks for an operation in the other graphs of the old dump."""

    def __init__(
        self, old: State, new: State, claimed: set[Node], old_graphs: dict[str, str]
    ) -> None:
        self.old, self.new, self.claimed, self.old_graphs = old, new, claimed, old_graphs
        self._inlined: dict[str, set[str]] = {}
        self.alike: list[dict[int, list[Node]]] = [{} for _ in old.looks]
        # What has vanished comes first: it is likelier to have moved than another to be cloned.
        for node in sorted(old.nodes, key=claimed.__contains__):
            for looks, alike in zip(old.looks, self.alike, strict=True):
                alike.setdefault(looks[node], []).append(node)

    def find(self, node: Node) -> Kin | None:
        """Return the node as kin of the old ones that are most like it, or None."""
        net = self.new.nets[node[0]]
        result = net.operand(node[1])
        if not net.operation(node[1]) or (result and result.role == "input"):
            return None
        for steps in reversed(range(len(self.alike))):
            alike = self.alike[steps].get(self.new.looks[steps][node], [])[:_MOST_CANDIDATES]
            candidates = [earlier for earlier in alike if self._could_be(node, earlier, steps)]
            if candidates:
                vanished = [earlier for earlier in candidates if earlier not in self.claimed]
                marks = self.new.marks(node)
                best = sorted(vanished or candidates, key=lambda old: self.old.marks(old) != marks)
                is_guess = not steps and bool(net.inputs[node[1]])
                is_in_place = best[0][0] == self.old_graphs.get(node[0])
                how = "cloned" if not vanished else "kept" if is_in_place else "moved"
                return Kin(how, best, is_guess)
        return None

    def among(self, node: Node, replaced: list[Node]) -> Kin | None:
        """Return the node as `kept`, if its rewrite removed an unclaimed operation of its type.

        `diff` left the two unpaired, though they are most likely one. Otherwise return None.
        """
        old, new = self.old, self.new
        candidates = [
            earlier
            for earlier in replaced[: _MOST_CANDIDATES**2]
            if old.kind(earlier) == new.kind(node) and earlier not in self.claimed
        ]
        closer = [earlier for earlier in candidates if old.marks(earlier) == new.marks(node)]
        if not new.nets[node[0]].inputs[node[1]]:
            candidates = closer  # A constant with another value is another constant.
        return Kin("kept", closer or candidates, not closer) if candidates else None

    def _could_be(self, node: Node, earlier: Node, steps: int) -> bool:
        """Return whether the node may have come from `earlier`, which looks alike for `steps`.

        If `earlier` is still there, the node is its clone only in a new graph or by inlining.
        """
        graph = self.old_graphs.get(node[0])
        if graph is None:
            return bool(steps) or earlier not in self.claimed
        if earlier not in self.claimed:
            return bool(steps) or earlier[0] != graph
        if graph not in self._inlined:
            callees = self.old.nesting.callees
            self._inlined[graph] = reach(self._lost_callees(graph), callees.__getitem__)
        return bool(steps) and earlier[0] in self._inlined[graph]

    def _lost_callees(self, graph: str) -> Iterator[str]:
        """Yield the subgraphs of the operations that vanished. Only those can have been inlined."""
        for node, operation in enumerate(self.old.nets[graph].operations):
            if (graph, node) not in self.claimed:
                yield from filter(self.old.nets.__contains__, operation.subgraphs.values())
