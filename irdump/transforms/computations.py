"""The digest of a constant that is computed: a hash of its operations and of what they read.

It has a part for each thing that `--ignore` can leave out, so that ignoring composes with folding.
Order and placement have none, since what is folded does not run.
"""

from collections.abc import Iterable
from functools import cached_property

from irdump.errors import EncodingError
from irdump.model import Contents, Module, Operand, Operation, exact
from irdump.model.fields import fields_of
from irdump.model.index import CONSTANT_ROLES, call_graph
from irdump.model.walks import postorder
from irdump.structure.fields import (
    BY_VALUE,
    COMPUTATION,
    folded_digest,
    folded_parts,
    is_weight,
)
from irdump.structure.hashes import mix
from irdump.structure.net import NODE_MASK, SLOT_SHIFT, Net, nets
from irdump.transforms.comparable import comparable
from irdump.transforms.digests import absences, with_digests, with_former_digests

Parts = dict[str, list[object]]
Hashes = dict[str, int | None]
"""A hash for each part that has anything in it. That of the weights is None if one is unknown."""

_CONTENTS = ("placements", "size", "value", "digest")
_PART_OF_FIELD = {
    kind: {
        name: (*fields_of(kind)[name].about.ignored_with, COMPUTATION)[0]
        for name in BY_VALUE[kind]
        if name not in _CONTENTS
    }
    for kind in (Operation, Operand)
}


class Computations:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._calls = call_graph(module)
        self._graphs: dict[str, Hashes] = {}
        self._visited: set[str] = set()
        self._digests: dict[str, dict[int | None, str]] = {}

    @cached_property
    def with_weights(self) -> "Computations":
        return Computations(with_digests(self.module))

    @cached_property
    def former(self) -> "Computations":
        return Computations(with_former_digests(self.module))

    @cached_property
    def absence(self) -> str | None:
        return next(iter(absences(self.module)), None)

    @cached_property
    def _nets(self) -> dict[str, Net]:
        return nets(comparable(self.module))

    def digests(self, graph_name: str, positions: set[int]) -> dict[int | None, str]:
        """Return a digest for each result of those operations, which read only constants."""
        if graph_name in self._digests:
            return self._digests[graph_name]
        net = self._nets[graph_name]
        outputs = set(net.graph.outputs)
        hashes: dict[int, Hashes] = {}
        digests = self._digests[graph_name] = {}
        for node in net.order:
            if node not in positions and not net.is_source(node):
                continue
            parts = self._own(net, node)
            for value in net.edges[node]:
                _include(parts, hashes.get(value & NODE_MASK, {}), value >> SLOT_SHIFT)
            hashes[node] = _hashed(parts)
            for slot, result in enumerate(net.results[node] if node in positions else ()):
                name = net.output_name(net.operands.get(result)) if result in outputs else None
                own = {"weights": 0, **hashes[node]}
                own[COMPUTATION] = mix(own[COMPUTATION], slot, name)
                keys = sorted(own, key=lambda key: (key != COMPUTATION, key))
                known = {key: f"{own[key]:016x}"[:8] for key in keys if own[key] is not None}
                digests[result] = folded_digest(known)
        return digests

    def _own(self, net: Net, node: int) -> Parts:
        """Return what is compared about a node, apart from its edges."""
        parts: Parts = {COMPUTATION: [len(net.inputs[node]), sorted(net.links.get(node, ()))]}
        operation = net.operation(node)
        records = (operation, *map(net.operands.get, net.results[node]))
        for position, record in enumerate(records):
            for name, key in _PART_OF_FIELD[type(record)].items() if record else ():
                if (value := getattr(record, name)) not in (None, {}):
                    parts.setdefault(key, []).append((position, name, exact(value)))
            if isinstance(record, Operand):
                parts[COMPUTATION].append((net.role(record), net.given_name(record, node)))
                _include_contents(parts, record)
        for role, name in sorted(operation.subgraphs.items()) if operation else ():
            _include(parts, self._graph(name), role)
        return parts

    def _graph(self, name: str) -> Hashes:
        """Return the hashes of a subgraph. Callees come first, so that nothing recurses far."""
        starts: Iterable[str] = [name] if name in self._calls else []
        for callee in postorder(starts, self._calls.__getitem__, self._visited):
            net, parts = self._nets[callee], Parts()
            for node in net.order:
                _include(parts, _hashed(self._own(net, node)), net.wiring(node))
            self._graphs[callee] = _hashed(parts)
        return self._graphs.get(name, {})


class Computed(Contents):
    """The handle on a folded constant. It has a digest that covers the weights, and no elements."""

    __slots__ = ("computations", "graph_name", "positions", "result")

    def __init__(
        self, computations: Computations, graph_name: str, positions: set[int], result: int
    ) -> None:
        super().__init__(None, None)
        self.computations, self.graph_name = computations, graph_name
        self.positions, self.result = positions, result

    def stored(self) -> Iterable[bytes]:
        raise EncodingError("it is folded, and irdump does not compute it")

    def absence(self) -> str | None:
        return self.computations.absence

    def digest(self) -> str:
        return self.computations.with_weights.digests(self.graph_name, self.positions)[self.result]

    def former_digest(self) -> str:
        return self.computations.former.digests(self.graph_name, self.positions)[self.result]


def _include_contents(parts: Parts, operand: Operand) -> None:
    if folded := folded_parts(operand.digest):
        for key, part in {"weights": None, **folded}.items():
            parts.setdefault(key, []).append(part)
    elif operand.value is not None:
        key = "weights" if is_weight(operand) else COMPUTATION
        parts.setdefault(key, []).append(exact(operand.value))
    elif operand.role in CONSTANT_ROLES:
        parts.setdefault("weights", []).append(operand.digest)


def _include(parts: Parts, hashes: Hashes, how: object) -> None:
    """Add the hashes of an argument or a subgraph to those parts."""
    computation = parts.setdefault(COMPUTATION, [])
    computation.append(how)
    for key, part in hashes.items():
        # The length says which argument this is.
        parts.setdefault(key, []).append(None if part is None else (len(computation), part))


def _hashed(parts: Parts) -> Hashes:
    return {key: None if None in facts else mix(*facts) for key, facts in parts.items()}
