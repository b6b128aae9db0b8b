"""Pairs the nodes of two nets.

Sure pairs come first, and each pair proposes its neighbours. Whatever is paired is compared
afterwards, so a poor pair can lengthen the report but never hide a difference.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import product, takewhile

from irdump.analysis.compare.net import NODE_MASK, SLOT_SHIFT, Net

UNPAIRED = -1

# How far to look past an edit for a run of nodes that agree again, and how long a run counts.
_WINDOW = 8
_RUN = 4


class Side:
    def __init__(self, net: Net, label_numbers: dict[Hashable, int]) -> None:
        self.net = net
        number = label_numbers.setdefault
        self.labels = [number(label, len(label_numbers)) for label in net.labels]
        self.partner = [UNPAIRED] * len(net.order)

    def unpaired(self) -> list[int]:
        partner = self.partner
        return [node for node in self.net.order if partner[node] == UNPAIRED]

    def gap(self, start: int) -> Iterator[int]:
        """The unpaired nodes from that place in the order on."""
        nodes = map(self.net.order.__getitem__, range(start, len(self.partner)))
        return takewhile(lambda node: self.partner[node] == UNPAIRED, nodes)

    @cached_property
    def readers(self) -> list[list[int]]:
        readers: list[list[int]] = [[] for _ in self.partner]
        upstream = self.net.upstream
        for node in self.net.order:
            for other in upstream[node]:
                readers[other].append(node)
        return readers

    def pasts(self) -> list[int]:
        """For each node, a hash of it and of all that lies upstream."""
        hashes, upstream = self.labels.copy(), self.net.upstream
        for node in self.net.order:
            hashes[node] = hash((hashes[node], *[hashes[other] for other in upstream[node]]))
        return hashes

    def surroundings(self, pair_numbers: Iterable[int]) -> list[int]:
        """For each unpaired node, a hash of all around it, up to the nearest pairs."""
        hashes, unpaired = [-2 - number for number in pair_numbers], self.unpaired()
        for node in unpaired:
            hashes[node] = self.labels[node]
        for node in reversed(unpaired):
            readers = sorted([hashes[reader] for reader in self.readers[node]])
            hashes[node] = hash((hashes[node], *readers))
        for node in unpaired:
            hashes[node] = hash((hashes[node], *[hashes[n] for n in self.net.upstream[node]]))
        return hashes


class Matching:
    def __init__(self, a: Net, b: Net) -> None:
        label_numbers: dict[Hashable, int] = {}
        self.a, self.b = Side(a, label_numbers), Side(b, label_numbers)
        self.fresh: deque[tuple[int, int]] = deque()
        self.doubtful: deque[tuple[int, int]] = deque()
        self.disagreeing: list[tuple[int, int]] = []
        if self._are_same():
            for one, other in zip(a.order, b.order, strict=True):
                self.a.partner[one], self.b.partner[other] = other, one
        else:
            self._search()

    def corresponds(self, value_a: int, value_b: int) -> bool:
        return self.a.partner[value_a & NODE_MASK] | value_a & ~NODE_MASK == value_b

    def _are_same(self) -> bool:
        a, b = self.a, self.b
        return [a.labels[node] for node in a.net.order] == [
            b.labels[node] for node in b.net.order
        ] and all(
            a.net.wiring(one) == b.net.wiring(other)
            for one, other in zip(a.net.order, b.net.order, strict=True)
        )

    def _search(self) -> None:
        a, b = self.a, self.b
        for end in ("nothing", "inputs_node", "outputs_node"):
            self._pair(getattr(a.net, end), getattr(b.net, end))
        # Every node reads or may read "nothing", which therefore says nothing of its readers.
        self.fresh.popleft()
        self._pair_unique(_given_names)
        self._pair_unique(_digest)
        self._pair_positions()
        pasts = {a: a.pasts(), b: b.pasts()}
        self._pair_unique(lambda side, node: pasts[side][node])
        self._spread()
        # What is left has look-alikes, or lies behind an edit and ahead of no pair.
        around = {a: a.surroundings(a.partner), b: b.surroundings(range(len(b.partner)))}
        self._pair_in_order(lambda side, node: around[side][node])
        self._pair_unique(lambda side, node: pasts[side][node])
        self._spread()
        self._pair_in_order(self._twin)
        self._spread(doubtfully=True)
        self._pair_replacements()
        self._pair_in_order(lambda side, node: pasts[side][node])
        self._spread(doubtfully=True)
        self._pair_in_order(lambda side, node: None if side.readers[node] else side.labels[node])
        self._spread(doubtfully=True)
        self._pair_replacements()
        self._align_gaps()
        self._pair_replacements()
        self._pair_unique(_isolated)

    def _pair(self, one: int, other: int) -> None:
        # A view has edges as an operation does, and may look like one from its neighbours.
        if self.a.net.is_source(one) == self.b.net.is_source(other):
            self.a.partner[one], self.b.partner[other] = other, one
            self.fresh.append((one, other))

    def _are_free(self, one: int, other: int) -> bool:
        return self.a.partner[one] == self.b.partner[other] == UNPAIRED

    def _groups(
        self, key: Callable[[Side, int], Hashable], nodes_a: Iterable[int], nodes_b: Iterable[int]
    ) -> Iterable[tuple[list[int], list[int]]]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = {}
        for node in nodes_a:
            if (found := key(self.a, node)) is not None:
                groups.setdefault(found, ([], []))[0].append(node)
        for node in nodes_b if groups else ():
            if group := groups.get(key(self.b, node)):
                group[1].append(node)
        return groups.values()

    def _pair_unique(self, key: Callable[[Side, int], Hashable]) -> None:
        for ones, others in self._groups(key, self.a.unpaired(), self.b.unpaired()):
            if len(ones) == len(others) == 1:
                self._pair(ones[0], others[0])

    def _pair_in_order(self, key: Callable[[Side, int], Hashable]) -> None:
        """Pair look-alikes one by one, last first, so that each takes its own arguments along."""
        for ones, others in self._groups(key, self.a.unpaired()[::-1], self.b.unpaired()[::-1]):
            free = (node for node in others if self.b.partner[node] == UNPAIRED)
            for one in ones:
                if self.a.partner[one] == UNPAIRED and (other := next(free, None)) is not None:
                    self._pair(one, other)
                    self._spread()

    def _pair_positions(self) -> None:
        a, b = self.a.net, self.b.net
        for one, other in zip(a.upstream[a.inputs_node], b.upstream[b.inputs_node], strict=False):
            if self._are_free(one, other) and a.kind(one) == b.kind(other):
                self._pair(one, other)

    def _arguments(self, side: Side, node: int) -> tuple[int, ...] | None:
        """A node's edges in side b's numbering, if it has some and all lead to paired nodes."""
        edges = side.net.edges[node]
        if not edges or any(side.partner[value & NODE_MASK] == UNPAIRED for value in edges):
            return None
        if side is self.b:
            return tuple(edges)
        return tuple(side.partner[value & NODE_MASK] | value & ~NODE_MASK for value in edges)

    def _twin(self, side: Side, node: int) -> Hashable:
        arguments = self._arguments(side, node)
        return arguments and (side.labels[node], arguments)

    def _spread(self, doubtfully: bool = False) -> None:
        """Pair the neighbours of fresh pairs: equal ones, and `doubtfully` those of one type."""
        while self.fresh or (doubtfully and self.doubtful):
            if self.fresh:
                one, other = self.fresh.popleft()
                self._propose_upstream(one, other)
                self._propose_downstream(one, other)
            else:
                one, other = self.doubtful.popleft()
                if self._are_free(one, other):
                    self._pair(one, other)

    def _propose(self, one: int, other: int) -> None:
        if self.a.labels[one] == self.b.labels[other]:
            self._pair(one, other)
        elif self.a.net.kind(one) == self.b.net.kind(other):
            self.doubtful.append((one, other))
        else:
            self.disagreeing.append((one, other))

    def _propose_upstream(self, one: int, other: int) -> None:
        partner_a, partner_b = self.a.partner, self.b.partner
        for value_a, value_b in zip(self.a.net.edges[one], self.b.net.edges[other], strict=False):
            node_a, node_b = value_a & NODE_MASK, value_b & NODE_MASK
            is_same_slot = value_a >> SLOT_SHIFT == value_b >> SLOT_SHIFT
            if partner_a[node_a] == partner_b[node_b] == UNPAIRED and is_same_slot:
                self._propose(node_a, node_b)

    def _propose_downstream(self, one: int, other: int) -> None:
        a, b = self.a, self.b
        ones = [node for node in a.readers[one] if a.partner[node] == UNPAIRED]
        if not ones:
            return
        others = [node for node in b.readers[other] if b.partner[node] == UNPAIRED]
        source = {a: one, b: other}

        def use(side: Side, node: int) -> Hashable:
            slot = side.net.upstream[node].index(source[side])
            return side.net.kind(node), slot, side.net.edges[node][slot] >> SLOT_SHIFT

        for group_a, group_b in self._groups(use, dict.fromkeys(ones), dict.fromkeys(others)):
            if len(group_a) == len(group_b) == 1:
                self._propose(group_a[0], group_b[0])

    def _pair_replacements(self) -> None:
        """An operation of another type on the same arguments is that operation, changed."""
        while self.disagreeing:
            one, other = self.disagreeing.pop()
            arguments = self._are_free(one, other) and self._arguments(self.a, one)
            if arguments and arguments == self._arguments(self.b, other):
                self._pair(one, other)
                self._spread(doubtfully=True)
        self._pair_unique(
            lambda side, node: None if side.readers[node] else self._arguments(side, node)
        )
        self._spread(doubtfully=True)

    def _align_gaps(self) -> None:
        """Get past edits that cut a region off from every pair, as a line diff would."""
        order, partner = self.a.net.order, self.a.partner
        for at in range(1, len(order)):
            if partner[order[at]] == UNPAIRED and (before := partner[order[at - 1]]) != UNPAIRED:
                self._align_gap(at, self.b.net.rank[before] + 1)
                self._spread(doubtfully=True)

    def _align_gap(self, start_a: int, start_b: int) -> None:
        a, b = self.a, self.b
        for skip_a, skip_b in _SKIPS:
            run_a = a.net.order[start_a + skip_a : start_a + skip_a + _RUN]
            run_b = b.net.order[start_b + skip_b : start_b + skip_b + _RUN]
            if len(run_a) == len(run_b) == _RUN and all(
                self._are_free(one, other) and a.labels[one] == b.labels[other]
                for one, other in zip(run_a, run_b, strict=True)
            ):
                self._pair(run_a[-1], run_b[-1])
                return
        # The edits are dense here. What comes as often on both sides is likely to have survived.
        for ones, others in self._groups(_computation, a.gap(start_a), b.gap(start_b)):
            if len(ones) == len(others):
                for one, other in zip(ones, others, strict=True):
                    self._pair(one, other)


_SKIPS = sorted(product(range(_WINDOW), repeat=2), key=lambda s: (max(s), abs(s[0] - s[1])))


def _given_names(side: Side, node: int) -> Hashable:
    net = side.net
    if net.inputs[node] or not (operand := net.operand(node)):
        return None
    name = net.given_name(operand, node)
    return name and (net.kind(node), name)


def _computation(side: Side, node: int) -> Hashable:
    return side.labels[node] if side.net.inputs[node] else None


def _isolated(side: Side, node: int) -> Hashable:
    return None if side.readers[node] or side.net.edges[node] else side.net.kind(node)


def _digest(side: Side, node: int) -> Hashable:
    net = side.net
    if net.inputs[node] or not (operand := net.operand(node)) or operand.value is not None:
        return None
    return operand.digest and (net.kind(node), operand.digest)
