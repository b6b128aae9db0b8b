"""Pairs the nodes of two nets.

The idea: begin with the pairs that are sure, and let each pair propose its neighbours. The inputs
and outputs are sure, and so is a weight whose name or digest occurs once on each side.

    a:   x --> MatMul --> Relu ----------> MatMul --> output
         |       |         |                 |          |        pairs spread from both ends,
    b:   x --> MatMul --> Relu --> Clip --> MatMul --> output    and leave the edit between them

Where that stalls, weaker evidence starts it again: an equal past, equal surroundings, the same
arguments, and at last a run of equal nodes as in a line diff. A name can mislead, as when a layer
is put into a numbered list, so structure alone gets a try too and the closer fit wins.

Whatever is paired is compared afterwards, so a poor pair can lengthen the report but never hide a
difference.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import product, takewhile

from irdump.model import exact
from irdump.model.names import Numbers
from irdump.operators.made_up import lasting_attrs
from irdump.structure.hashes import with_upstream
from irdump.structure.net import NODE_MASK, SLOT_SHIFT, Net

UNPAIRED = -1

# How far to look past an edit for a run of nodes that agree again, and how long a run counts.
_WINDOW = 8
_RUN = 4
_MANY = 32


class Side:
    def __init__(self, net: Net, label_numbers: Numbers[Hashable], by_name: bool) -> None:
        self.net = net
        labels = (
            net.labels if by_name else [_bare_label(net, node) for node in range(len(net.order))]
        )
        self.labels = list(map(label_numbers.__getitem__, labels))
        self.partner = [UNPAIRED] * len(net.order)
        self._slots: dict[int, dict[int, int]] = {}

    def slot(self, node: int, source: int) -> int:
        """Return the first place at which the node reads the source."""
        upstream = self.net.upstream[node]
        if len(upstream) <= _MANY:
            return upstream.index(source)
        if node not in self._slots:
            self._slots[node] = {above: at for at, above in reversed(list(enumerate(upstream)))}
        return self._slots[node][source]

    def unpaired(self) -> list[int]:
        partner = self.partner
        return [node for node in self.net.order if partner[node] == UNPAIRED]

    def gap(self, start: int) -> Iterator[int]:
        """Return the unpaired nodes from that place in the order on."""
        nodes = map(self.net.order.__getitem__, range(start, len(self.partner)))
        return takewhile(lambda node: self.partner[node] == UNPAIRED, nodes)

    @property
    def readers(self) -> list[list[int]]:
        return self.net.readers

    def is_private(self, node: int) -> bool:
        """Return whether it is a weight or constant with a single reader."""
        return not self.net.edges[node] and len(self.readers[node]) == 1

    def pasts(self) -> list[int]:
        """Return, for each node, a hash of it and of all that lies upstream."""
        return with_upstream(self.labels, self.net.upstream, self.net.order)

    def surroundings(self, pair_numbers: Iterable[int]) -> list[int]:
        """Return, for each unpaired node, a hash of all around it, up to the nearest pairs."""
        hashes, unpaired = [-2 - number for number in pair_numbers], self.unpaired()
        for node in unpaired:
            hashes[node] = self.labels[node]
        for node in reversed(unpaired):
            readers = sorted([hashes[reader] for reader in self.readers[node]])
            hashes[node] = hash((hashes[node], *readers))
        return with_upstream(hashes, self.net.upstream, unpaired)


def match(a: Net, b: Net) -> "Matching":
    """Return the pairs that names and digests suggest, unless structure alone fits better."""
    by_name = Matching(a, b, by_name=True)
    if by_name.are_same or _identities(by_name.a) == _identities(by_name.b):
        return by_name
    return min(by_name, Matching(a, b, by_name=False), key=Matching.misfit)


class Matching:
    def __init__(self, a: Net, b: Net, by_name: bool) -> None:
        label_numbers = Numbers[Hashable]()
        self.a, self.b = Side(a, label_numbers, by_name), Side(b, label_numbers, by_name)
        self.fresh: deque[tuple[int, int]] = deque()
        self.likely: deque[tuple[int, int]] = deque()
        self.doubtful: deque[tuple[int, int]] = deque()
        self.disagreeing: list[tuple[int, int]] = []
        self.are_same = self._are_same()
        if self.are_same:
            for one, other in zip(a.order, b.order, strict=True):
                self.a.partner[one], self.b.partner[other] = other, one
        else:
            self._search(by_name)

    def corresponds(self, value_a: int, value_b: int) -> bool:
        return self.a.partner[value_a & NODE_MASK] | value_a & ~NODE_MASK == value_b

    def misfit(self) -> int:
        """Return how many nodes have no partner, plus how many edges of pairs disagree."""
        a, b = self.a, self.b
        seams = sum(
            not self.corresponds(*values)
            for node, other in enumerate(a.partner)
            if other != UNPAIRED
            for values in zip(a.net.edges[node], b.net.edges[other], strict=False)
        )
        return a.partner.count(UNPAIRED) + b.partner.count(UNPAIRED) + seams

    def _are_same(self) -> bool:
        a, b = self.a, self.b
        return [a.labels[node] for node in a.net.order] == [
            b.labels[node] for node in b.net.order
        ] and all(
            a.net.wiring(one) == b.net.wiring(other)
            for one, other in zip(a.net.order, b.net.order, strict=True)
        )

    def _search(self, by_name: bool) -> None:
        a, b = self.a, self.b
        for end in ("nothing", "inputs_node", "outputs_node"):
            self._pair(getattr(a.net, end), getattr(b.net, end))
        # Every node reads or may read "nothing", which therefore says nothing of its readers.
        self.fresh.popleft()
        if by_name:
            self._pair_unique(_given_names)
            self._pair_unique(_digest)
        self._pair_positions()
        pasts = {a: a.pasts(), b: b.pasts()}
        self._pair_unique(lambda side, node: pasts[side][node])
        self._spread()
        self._pair_unique(_typed_leaf)
        # What is left has look-alikes, or lies behind an edit and ahead of no pair.
        around = {a: a.surroundings(a.partner), b: b.surroundings(range(len(b.partner)))}
        self._pair_in_order(lambda side, node: around[side][node])
        self._pair_unique(lambda side, node: pasts[side][node])
        self._spread()
        self._pair_in_order(self._twin)
        self._spread(doubtfully=True)
        self._pair_replacements()
        self._pair_in_order(_typed_leaf)
        self._pair_in_order(lambda side, node: pasts[side][node])
        self._spread(doubtfully=True)
        self._pair_in_order(lambda side, node: None if side.readers[node] else side.labels[node])
        self._spread(doubtfully=True)
        self._pair_replacements()
        self._align_gaps()
        self._pair_replacements()
        self._pair_unique(_isolated)
        self._slide(a, b)
        self._slide(b, a)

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
            if (shared := key(self.a, node)) is not None:
                groups.setdefault(shared, ([], []))[0].append(node)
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
        """Return a node's edges in side b's numbering, if it has some and all lead to pairs."""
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
        while self.fresh or self.likely or (doubtfully and self.doubtful):
            if self.fresh:
                one, other = self.fresh.popleft()
                self._propose_upstream(one, other)
                self._propose_downstream(one, other)
            else:
                one, other = (self.likely or self.doubtful).popleft()
                if self._are_free(one, other):
                    self._pair(one, other)

    def _read_alike(self, one: int, other: int) -> bool:
        """Return whether each two arguments are a pair, or look as if they will be."""
        a, b = self.a, self.b
        return all(
            a.partner[above_a] == above_b
            or (self._are_free(above_a, above_b) and a.net.kind(above_a) == b.net.kind(above_b))
            # A node is proposed once for each argument, so only the first of very many count.
            for above_a, above_b in zip(
                a.net.upstream[one][:_MANY], b.net.upstream[other], strict=False
            )
        )

    def _propose(self, one: int, other: int) -> None:
        if self.a.labels[one] == self.b.labels[other]:
            # One wrong pair in a stack of equal layers would spread, so the surer ones go first.
            if self._read_alike(one, other):
                self._pair(one, other)
            else:
                self.likely.append((one, other))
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
            slot = side.slot(node, source[side])
            return side.net.kind(node), slot, side.net.edges[node][slot] >> SLOT_SHIFT

        for group_a, group_b in self._groups(use, dict.fromkeys(ones), dict.fromkeys(others)):
            if len(group_a) == len(group_b) == 1:
                self._propose(group_a[0], group_b[0])

    def _pair_replacements(self) -> None:
        """Pair operations of different types that read the same arguments."""
        undecided = []
        while self.disagreeing:
            one, other = self.disagreeing.pop()
            arguments = self._are_free(one, other) and self._arguments(self.a, one)
            if arguments and arguments == self._arguments(self.b, other):
                self._pair(one, other)
                self._spread(doubtfully=True)
            elif self._are_free(one, other):
                undecided.append((one, other))
        self.disagreeing = undecided
        self._pair_unique(
            lambda side, node: None if side.readers[node] else self._arguments(side, node)
        )
        self._spread(doubtfully=True)

    def _slide(self, side: Side, opposite: Side) -> None:
        """Hand a partner to an equal, unpaired neighbour where more arguments then match.

        An inserted Add is easily taken for the Add next to it, which then seems new.
        """
        net = side.net
        for spare in side.unpaired():
            for taken in (net.upstream[spare] + net.readers[spare])[:_WINDOW]:
                wanted = side.partner[taken]
                if side.labels[taken] != side.labels[spare] or side.partner[spare] != UNPAIRED:
                    continue
                if wanted == UNPAIRED or net.readers[taken][_MANY:] or net.readers[spare][_MANY:]:
                    continue
                near = {taken, spare, *net.readers[taken], *net.readers[spare]}
                before = _seams(side, opposite, near)
                side.partner[taken], side.partner[spare] = UNPAIRED, wanted
                if _seams(side, opposite, near) >= before:
                    side.partner[taken], side.partner[spare] = wanted, UNPAIRED
                    continue
                for leaf in filter(side.is_private, net.upstream[taken]):
                    if side.partner[leaf] != UNPAIRED:
                        opposite.partner[side.partner[leaf]] = side.partner[leaf] = UNPAIRED
                self._pair(*((spare, wanted) if side is self.a else (wanted, spare)))
                self._spread(doubtfully=True)

    def _align_gaps(self) -> None:
        """Pair runs of equal nodes in regions that edits cut off from every pair."""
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


_SKIPS = sorted(product(range(_WINDOW), repeat=2), key=lambda skips: (max(skips), -min(skips)))


def _seams(side: Side, opposite: Side, nodes: set[int]) -> int:
    """Return how many distinct arguments of these nodes do not match those of their partners.

    Nodes without a partner are passed over.
    """
    seams: set[tuple[int, int]] = set()
    for node in nodes:
        if (other := side.partner[node]) != UNPAIRED:
            for own, theirs in zip(
                side.net.upstream[node], opposite.net.upstream[other], strict=False
            ):
                # A constant follows its only reader, and equal spare nodes will be paired next.
                are_spare = side.partner[own] == opposite.partner[theirs] == UNPAIRED
                if are_spare or (side.is_private(own) and opposite.is_private(theirs)):
                    agree = side.labels[own] == opposite.labels[theirs]
                else:
                    agree = side.partner[own] == theirs
                seams.update(() if agree else [(own, theirs)])
    return len(seams)


def _bare_label(net: Net, node: int) -> Hashable:
    """Return the node's label, with a weight's shape in place of its name."""
    operand = net.operand(node)
    if operand is None or net.inputs[node] or operand.role not in ("parameter", "state"):
        return net.labels[node]
    return net.kind(node), operand.role, operand.shape


def _identities(side: Side) -> set[Hashable]:
    return {_given_names(side, node) or _digest(side, node) for node in side.net.order}


def _given_names(side: Side, node: int) -> Hashable:
    net = side.net
    if net.inputs[node] or not (operand := net.operand(node)):
        return None
    name = net.given_name(operand, node)
    return name and (net.kind(node), name)


def _computation(side: Side, node: int) -> Hashable:
    return side.labels[node] if side.net.inputs[node] else None


def _typed_leaf(side: Side, node: int) -> Hashable:
    """Return what tells apart the operations that read nothing, such as allocations."""
    net = side.net
    if net.edges[node] or not (operation := net.operation(node)):
        return None
    result = net.operand(node)
    contents = result and (result.dtype, result.shape, exact(result.value), result.digest)
    return operation.type, exact(lasting_attrs(operation)), contents


def _isolated(side: Side, node: int) -> Hashable:
    return None if side.readers[node] or side.net.edges[node] else side.net.kind(node)


def _digest(side: Side, node: int) -> Hashable:
    net = side.net
    if net.inputs[node] or not (operand := net.operand(node)) or operand.value is not None:
        return None
    return operand.digest and (net.kind(node), operand.digest)
