"""Compares two graphs whose nodes have been paired."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from itertools import islice

from irdump.analysis.compare.changes import Change, Changes, Occurrence, Place
from irdump.analysis.compare.matching import UNPAIRED, match
from irdump.analysis.compare.narrowing import LOSSES
from irdump.analysis.compare.records import (
    ABSENT,
    Difference,
    are_plainly_equal,
    differences,
    has_uncompared_contents,
    loss_differences,
    operand_differences,
    operation_differences,
    uncompared_blobs,
)
from irdump.analysis.compare.rewrites import Rewrite, Rewrites, is_constant
from irdump.model import Operand, Operation, exact
from irdump.model.index import present
from irdump.model.scopes import scope_text, shared_scope
from irdump.notation.brief import format_operand_brief
from irdump.notation.literals import format_value
from irdump.structure.fields import real_name
from irdump.structure.net import NODE_MASK, Net

_GROUPED_ACROSS_TYPES = ("backend", "stream", "phase", "step", "backward_step", "flops")
# Changes of these fields are alike whatever the two values are.
_GROUPED_WHATEVER_THE_VALUES = {
    *("digest", "value", "quantization", "placements", "name", "flops", "step", "backward_step"),
    *("inputs", "dependencies", "gradient_of", "view_of", "updates", "overwrites", "outer"),
    *("subgraphs", *LOSSES),
}


class GraphPair:
    """`caller` is the pair that calls these graphs, and `call` the pair of nodes that does."""

    def __init__(
        self,
        a: Net,
        b: Net,
        changes: Changes,
        caller: "GraphPair | None" = None,
        call: tuple[int, int] = (0, 0),
    ) -> None:
        self.a, self.b, self.changes = a, b, changes
        self.caller, self.call = caller, call
        self.matching = match(a, b)
        partner = self.matching.a.partner
        self.pairs = [(node, partner[node]) for node in a.order if partner[node] != UNPAIRED]
        self.compared: set[tuple[int, int]] = set()
        self.weights_not_compared = 0
        self.outputs = set(a.graph.outputs), set(b.graph.outputs)
        self.seams = [
            (pair, field, value_a, value_b)
            for pair in self.pairs
            if [partner[value & NODE_MASK] | value & ~NODE_MASK for value in a.edges[pair[0]]]
            != b.edges[pair[1]]
            or pair[0] in a.links
            for field, value_a, value_b in self._edges(*pair)
            if not self.matching.corresponds(value_a, value_b)
        ]
        self.rewrites = Rewrites(self.matching, [seam[2:] for seam in self.seams])

    def compare(self) -> None:
        a, b = self.a, self.b
        for difference in differences(a.graph, b.graph):
            self.changed((a.nothing, b.nothing), difference)
        for rewrite in self.rewrites:
            self._rewritten(rewrite)
            self._compare_replaced_constant(rewrite)
        for pair in self.pairs:
            self._compare_nodes(pair)
        self._compare_seams()
        self._compare_output_names()
        self._compare_order("step")
        self._compare_order("backward_step")

    def operation_pairs(self) -> Iterator[tuple[tuple[str, int], tuple[str, int]]]:
        """Yield each pair of operations, as the names of their graphs and their ids."""
        a, b = self.a.graph, self.b.graph
        for one, other in self.pairs:
            if one < len(a.operations):
                yield (a.name, a.operations[one].id), (b.name, b.operations[other].id)

    def _edges(self, one: int, other: int) -> Iterator[tuple[str, int, int]]:
        """Yield the edges that both nodes have, each with its field."""
        a, b = self.a, self.b
        field = "outputs" if one == a.outputs_node else "inputs"
        if len(a.inputs[one]) == len(b.inputs[other]):
            for values in zip(a.inputs[one], b.inputs[other], strict=True):
                yield field, *values
        links_a, links_b = a.links.get(one, {}), b.links.get(other, {})
        for key in sorted(links_a.keys() & links_b.keys()):
            yield key[1], links_a[key], links_b[key]
        needs_a, needs_b = self._own_needs(a, one), self._own_needs(b, other)
        if len(needs_a) == len(needs_b):
            partner = self.matching.a.partner
            mapped = {partner[value & NODE_MASK] | value & ~NODE_MASK: value for value in needs_a}
            shared = mapped.keys() & needs_b
            kept = {mapped[value] for value in shared}
            left = [value for value in needs_a if value not in kept]
            right = [value for value in needs_b if value not in shared]
            for values in zip(left, right, strict=True):
                yield "dependencies", *values

    @staticmethod
    def _own_needs(net: Net, node: int) -> list[int]:
        """Return its dependencies, less the captures, which are compared inside the subgraph."""
        if node not in net.needs:
            return []
        captured = set(net.captured(node))
        return [value for need, value in net.needs[node].items() if need not in captured]

    def _compare_nodes(self, pair: tuple[int, int]) -> None:
        a, b = self.a, self.b
        one, other = pair
        if one < len(a.operations):
            operation_a, operation_b = a.operations[one], b.operations[other]
            if not are_plainly_equal(operation_a, operation_b):
                blobs = uncompared_blobs(operation_a.attrs, operation_b.attrs)
                self.weights_not_compared += blobs or 0
                for difference in operation_differences(operation_a, operation_b):
                    self.changed(pair, difference)
        if len(a.inputs[one]) != len(b.inputs[other]):
            field = "outputs" if one == a.outputs_node else "inputs"
            self.changed(pair, self._listing(field, a.inputs[one], b.inputs[other]))
        if one in a.links or other in b.links or one in a.needs or other in b.needs:
            self._compare_edge_counts(pair)
        results_a, results_b = a.results[one], b.results[other]
        is_alike = len(results_a) == len(results_b)
        for id_a, id_b in zip(results_a, results_b, strict=False):
            operand_a, operand_b = a.operands.get(id_a), b.operands.get(id_b)
            if operand_a and operand_b:
                self._compare_operands(pair, operand_a, operand_b)
            elif operand_a or operand_b or (id_a is None) != (id_b is None):
                is_alike = False
        if not is_alike:
            self.changed(pair, Difference("outputs", _ids(a, results_a), _ids(b, results_b)))

    def _compare_edge_counts(self, pair: tuple[int, int]) -> None:
        a, b = self.a, self.b
        links_a, links_b = a.links.get(pair[0], {}), b.links.get(pair[1], {})
        for key in sorted(links_a.keys() ^ links_b.keys()):
            values = ([links[key]] if key in links else [] for links in (links_a, links_b))
            self.changed(pair, self._listing(key[1], *values))
        needs_a, needs_b = self._own_needs(a, pair[0]), self._own_needs(b, pair[1])
        if len(needs_a) != len(needs_b):
            self.changed(pair, self._listing("dependencies", needs_a, needs_b))

    def _compare_operands(self, pair: tuple[int, int], one: Operand, other: Operand) -> None:
        a, b = self.a, self.b
        is_given = one.role or other.role or a.is_source(pair[0])
        if not is_given and are_plainly_equal(one, other):
            return
        if (one.id, other.id) in self.compared:
            return
        self.compared.add((one.id, other.id))
        self.weights_not_compared += has_uncompared_contents(one, other)
        changed = operand_differences(one, other)
        # Many sources type only the outputs, so becoming one is no news about a value's type.
        if (one.id in self.outputs[0]) != (other.id in self.outputs[1]):
            changed = [difference for difference in changed if not difference.is_one_sided]
        changed += _differing("role", a.role(one), b.role(other))
        if a.role(one) == b.role(other):
            names = a.given_name(one, pair[0]), b.given_name(other, pair[1])
            changed += self._renaming(one, other, *names)
        if not self._capture_alike(one, other):
            old, new = format_operand_brief(one.outer), format_operand_brief(other.outer)
            changed.append(Difference("outer", old, new))
        for difference in changed:
            self.changed(pair, difference, (one, other))

    def _renaming(
        self, one: Operand, other: Operand, name_a: str | None, name_b: str | None
    ) -> list[Difference]:
        """Return the change of a name that counts. It shows a made-up name as it is."""
        if name_a == name_b:
            return []
        old = name_a or real_name(one.name, self.a.is_canonical)
        new = name_b or real_name(other.name, self.b.is_canonical)
        return _differing("name", old, new) or _differing("name", name_a, name_b)

    def _capture_alike(self, one: Operand, other: Operand) -> bool:
        caller = self.caller
        if caller is None or one.outer is None or other.outer is None:
            return one.outer == other.outer
        value_a = caller.a.captured_value(one.outer, self.call[0])
        value_b = caller.b.captured_value(other.outer, self.call[1])
        if value_a is None or value_b is None:
            return value_a is value_b
        return caller.matching.corresponds(value_a, value_b) or caller.rewrites.explains(
            value_a, value_b
        )

    def _compare_seams(self) -> None:
        rewired: dict[tuple[tuple[int, int], str], list[tuple[int, int]]] = {}
        for pair, field, value_a, value_b in self.seams:
            if self.rewrites.explains(value_a, value_b):
                self._compare_constants(value_a, value_b)
            else:
                rewired.setdefault((pair, field), []).append((value_a, value_b))
        for (pair, field), values in rewired.items():
            self.changed(pair, self._listing(field, *map(list, zip(*values, strict=True))))

    def _compare_constants(self, value_a: int, value_b: int) -> None:
        """Report what differs between two constants that the graphs give in different ways."""
        one, other = self.a.operand(value_a), self.b.operand(value_b)
        a, b = self.matching.a, self.matching.b
        if one and other and is_constant(a, value_a) and is_constant(b, value_b):
            for difference in operand_differences(one, other):
                self.changed((value_a & NODE_MASK, value_b & NODE_MASK), difference, (one, other))

    def _compare_replaced_constant(self, rewrite: Rewrite) -> None:
        """A converter may store a weight in a narrow type, behind an operation that widens it."""
        old = [node for node in rewrite.removed if is_constant(self.matching.a, node)]
        new = [node for node in rewrite.added if is_constant(self.matching.b, node)]
        if len(old) == len(new) == 1:
            one, other = self.a.operand(old[0]), self.b.operand(new[0])
            assert one and other
            for difference in loss_differences(one, other):
                self.changed((old[0], new[0]), difference, (one, other))

    def _compare_output_names(self) -> None:
        a, b = self.a, self.b
        ends = (a.outputs_node, b.outputs_node)
        rewired = {seam[2:] for seam in self.seams if not self.rewrites.explains(*seam[2:])}
        for values in zip(a.inputs[ends[0]], b.inputs[ends[1]], strict=False):
            one, other = a.operand(values[0]), b.operand(values[1])
            if len(a.graph.outputs) != len(b.graph.outputs) or values in rewired:
                continue
            if one and other and not a.given_name(one, values[0] & NODE_MASK):
                for difference in self._renaming(
                    one, other, a.output_name(one), b.output_name(other)
                ):
                    self.changed(ends, difference, (one, other))

    def _compare_order(self, field: str) -> None:
        """Report the fewest operations that, by moving, turn one stated order into the other."""
        a, b = self.a, self.b
        stating = [
            any(getattr(operation, field) is not None for operation in net.operations)
            for net in (a, b)
        ]
        if not any(stating):
            return
        steps = {
            pair: (getattr(a.operations[pair[0]], field), getattr(b.operations[pair[1]], field))
            for pair in self.pairs
            if pair[0] < len(a.operations)
        }
        if not all(stating):
            words = ["stated" if states else ABSENT for states in stating]
            if any(both != (None, None) for both in steps.values()):
                self.changed((a.nothing, b.nothing), Difference(field, words[0], words[1]))
            return
        ordered = sorted((pair for pair in steps if None not in steps[pair]), key=steps.__getitem__)
        in_place = {ordered[at] for at in _longest_rise([steps[pair][1] for pair in ordered])}
        for pair, both in steps.items():
            if pair not in in_place and both != (None, None):
                old, new = (ABSENT if step is None else str(step) for step in both)
                self.changed(pair, Difference(field, old, new))

    def _listing(self, field: str, values_a: list[int], values_b: list[int]) -> Difference:
        ids_a, ids_b = map(self.a.operand_id, values_a), map(self.b.operand_id, values_b)
        return Difference(field, _ids(self.a, list(ids_a)), _ids(self.b, list(ids_b)))

    def changed(
        self,
        pair: tuple[int, int],
        difference: Difference,
        operands: tuple[Operand, Operand] | None = None,
    ) -> None:
        field, old, new, is_one_sided = difference
        place_a, before = _located(self.a, [pair[0]])
        place_b, after = _located(self.b, [pair[1]])
        subject = before[0] if before else "graph"
        if operands:
            place_a.operands, place_b.operands = [operands[0].id], [operands[1].id]
            is_output = pair[0] == self.a.outputs_node
            subject = "output" if is_output else self.a.role(operands[0]) or "result"
        # A backend and the like change for one reason across types; attributes do not.
        is_across_types = before and not operands and field in _GROUPED_ACROSS_TYPES
        is_any_value = field.partition(".")[0] in _GROUPED_WHATEVER_THE_VALUES
        values = None if is_any_value else (old, new)
        key: object = (field, "operation" if is_across_types else subject, values)
        if is_one_sided:
            key, subject = "one-sided", "operand"
        occurrence = Occurrence(place_a, place_b, old, new)
        change = Change("changed", field, 1, before, after, [occurrence], subject, is_one_sided)
        self.changes.add(key, change)

    def _rewritten(self, rewrite: Rewrite) -> None:
        place_a, before = _located(self.a, rewrite.removed)
        place_b, after = _located(self.b, rewrite.added)
        kind = "added" if rewrite.added else "removed"
        if rewrite.is_constant_moved or (rewrite.added and rewrite.removed):
            kind = "rewritten"
        is_of_a = rewrite.removed and not (before and rewrite.added)
        net, nodes = (self.a, rewrite.removed) if is_of_a else (self.b, rewrite.added)
        operand = net.operand(nodes[0])
        subject = (net.role(operand) if operand else None) or "operand"
        if before and after:
            subject = "operations"
        key = (
            kind,
            "" if before or after else subject,
            tuple(sorted(before)),
            tuple(sorted(after)),
        )
        change = Change(kind, None, 1, before, after, [Occurrence(place_a, place_b)], subject)
        change.attributes = _attributes(self.a, rewrite.removed), _attributes(self.b, rewrite.added)
        self.changes.add(key, change)


def _attributes(net: Net, nodes: list[int]) -> Hashable:
    operations = filter(None, map(net.operation, nodes))
    return frozenset((operation.type, exact(operation.attrs)) for operation in operations)


def _located(net: Net, nodes: list[int]) -> tuple[Place, list[str]]:
    operations = [operation for node in nodes if (operation := net.operation(node))]
    sources = present(net.results[node][0] for node in nodes if net.is_source(node))
    place = Place(net.graph.name, [operation.id for operation in operations], sources)
    # A weight lies where it is first used.
    users = (
        net.operation(user) for node in nodes if node != net.nothing for user in net.readers[node]
    )
    for operation in operations[::-1] or filter(None, islice(users, 1)):
        if operation.scope or operation.location:
            around = shared_scope(end.scope for end in _ends(net, nodes) if end.scope)
            place.scope = scope_text(around or operation.scope) or None
            place.location = operation.location
            break
    return place, [operation.type for operation in operations]


def _ends(net: Net, nodes: list[int]) -> Iterator[Operation]:
    """Return the operations among the nodes that no other of them reads."""
    read = {above for node in nodes for above in net.upstream[node]}
    return filter(None, (net.operation(node) for node in nodes if node not in read))


def _ids(net: Net, operand_ids: list[int | None]) -> str:
    marks = ["" if number is None or number in net.operands else "!" for number in operand_ids]
    labels = map(format_operand_brief, operand_ids)
    return ", ".join(label + mark for label, mark in zip(labels, marks, strict=True)) or ABSENT


def _differing(field: str, old: str | None, new: str | None) -> list[Difference]:
    spelled = [ABSENT if value is None else format_value(value) for value in (old, new)]
    return [] if old == new else [Difference(field, spelled[0], spelled[1])]


def _longest_rise(numbers: list[int]) -> list[int]:
    """Return the positions of a longest subsequence that never falls."""
    ends: list[int] = []
    previous = []
    for at, number in enumerate(numbers):
        length = bisect_right(ends, number, key=numbers.__getitem__)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [at]
    rise = ends[-1:]
    while rise and previous[rise[-1]] >= 0:
        rise.append(previous[rise[-1]])
    return rise
