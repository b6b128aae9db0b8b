"""The history of an operation, from the pass that made it to the dump in which it was asked for.

Every operation's history is carried forward from dump to dump, as a chain of events that shares
its past with its clones. So the dumps are read once, in order, and none is kept.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from irdump.analysis.compare.records import operand_differences, operation_differences
from irdump.analysis.compare.wording import listed_types
from irdump.analysis.passes.kinship import Kin, Node, State, kinship
from irdump.errors import UsageError
from irdump.model import Module, Operand, Operation
from irdump.model.names import matching
from irdump.notation.excerpts import suggestion
from irdump.notation.full import short_graph_text
from irdump.notation.literals import quote
from irdump.notation.short import short_text
from irdump.operators.made_up import lasting_attrs
from irdump.plugin.frames import Event

_ID = re.compile(r"([%@])([0-9]{1,20})")


class _Link(NamedTuple):
    event: Event
    before: "_Link | None"
    origin: Event


class Trace(NamedTuple):
    line: str
    origin: Event
    is_sure: bool
    history: list[Event]


class Lineage:
    def __init__(self, wanted: str) -> None:
        self.wanted = wanted
        self._state: State | None = None
        self._links: dict[Node, _Link] = {}
        self._traced: tuple[str, _Link] | None = None
        self._node: Node | None = None
        self._end: Event | None = None

    def advance(self, module: Module, name: str, dump: str) -> None:
        """Take in the next dump that differs, which is the work of the pass with that name."""
        old, new = self._state, State(module)
        links = {}
        kin = kinship(old, new) if old else {}
        for node in new.nodes:
            event = Event(name, dump, "present", new.kind(node), new.name(node), node[0])
            if old is None:
                links[node] = _Link(event, None, event)
            else:
                links[node] = self._link(old, new, node, kin[node], event)
        if nodes := _find(new, self.wanted):
            self._traced, self._end = (_line(new, nodes), links[nodes[0]]), None
            self._node = nodes[0]
        elif self._traced and not self._end:
            # What became of it: what goes on from it under another name, or else nothing.
            heirs = (node for node in kin if kin[node].earlier[:1] == [self._node])
            heir = next((node for node in heirs if kin[node].how != "made"), None)
            last = self._traced[1].event
            self._end = Event(name, dump, "gone", last.type, last.operation, last.graph)
            if heir:
                self._end = Event(name, dump, "renamed", new.kind(heir), new.name(heir), heir[0])
                self._end.detail = f"in {quote(heir[0])}"
        self._state, self._links = new, links

    def trace(self) -> Trace:
        """Return the history of what was asked for, as it is in the last dump that has it."""
        if self._traced is None:
            names = filter(None, map(self._state.name, self._state.nodes)) if self._state else ()
            hint = suggestion(self.wanted.removeprefix("%"), names, 3)
            raise UsageError(f"no dump has an operation or value {quote(self.wanted)}{hint}")
        line, link = self._traced
        events = list(_events(link))
        since_origin = events[: [id(event) for event in events].index(id(link.origin)) + 1]
        is_sure = all(event.is_sure for event in since_origin)
        return Trace(line, link.origin, is_sure, [*events[::-1], *filter(None, [self._end])])

    def _link(self, old: State, new: State, node: Node, kin: Kin, event: Event) -> _Link:
        before = self._links[kin.earlier[0]] if kin.earlier else None
        if before is None or kin.how == "made":
            event.what = "made"
            if kin.earlier:
                types = [old.kind(earlier) for earlier in kin.earlier[:100]]
                event.detail = f"in place of {listed_types(types[::-1])}"
            return _Link(event, None if kin.is_guess else before, event)
        origins = {self._links[earlier].origin.name for earlier in kin.earlier}
        details = list(_differences(old, kin.earlier[0], new, node))
        event.is_sure = len(origins) == 1 and not kin.is_guess
        if others := ", ".join(sorted(origins - {before.origin.name})):
            details.append(f"one that looks the same is from {others}")
        if kin.how != "kept":
            event.what = kin.how
            details.insert(0, f"from {quote(kin.earlier[0][0])} to {quote(node[0])}")
        elif details or not event.is_sure:
            event.what = "changed"
        elif new.has_name(node) and event.operation != old.name(kin.earlier[0]):
            event.what = "renamed"
        else:
            return before
        event.detail = "; ".join(details) or None
        return _Link(event, before, before.origin)


def _events(link: _Link | None) -> Iterator[Event]:
    while link:
        yield link.event
        link = link.before


def _differences(old: State, earlier: Node, new: State, node: Node) -> Iterator[str]:
    net_a, net_b = old.nets[earlier[0]], new.nets[node[0]]
    one, other = net_a.operation(earlier[1]), net_b.operation(node[1])
    lasting = [replace(each, attrs=lasting_attrs(each)) for each in (one, other) if each]
    changed = operation_differences(*lasting) if one and other else []
    result_a, result_b = net_a.operand(earlier[1]), net_b.operand(node[1])
    changed += operand_differences(result_a, result_b) if result_a and result_b else []
    for field, was, now, _ in changed:
        if field not in ("size", "placements"):
            yield f"{field}: {short_text(was, 40)} -> {short_text(now, 40)}"


def _find(state: State, wanted: str) -> list[Node]:
    """Return what has that name, or else fits that glob or id. The main graph's comes first."""
    named: dict[str, list[Node]] = {}
    for graph in state.module.graphs:
        net = state.nets[graph.name]
        for node, results in enumerate(net.results):
            records = (net.operation(node), *map(net.operands.get, results))
            for name in dict.fromkeys(
                name for record in records if record for name in _names(record)
            ):
                named.setdefault(name, []).append((graph.name, node))
    names = matching(wanted, named.keys()) or matching(wanted.removeprefix("%"), named.keys())
    number = _ID.fullmatch(wanted)
    if names or not number:
        return list(dict.fromkeys(node for name in named if name in names for node in named[name]))
    net = state.nets[state.module.main.name]
    if number[1] == "@":
        nodes = [
            at for at, operation in enumerate(net.operations) if operation.id == int(number[2])
        ]
    else:
        nodes = [at for at, results in enumerate(net.results) if int(number[2]) in results]
    return [(net.graph.name, node) for node in nodes]


def _names(record: Operation | Operand) -> list[str]:
    """Return its name, and the one that the source prints where that is another."""
    printed = record.printed_name if isinstance(record, Operand) else None
    return list(filter(None, (record.name, printed)))


def _line(state: State, nodes: list[Node]) -> str:
    net, node = state.nets[nodes[0][0]], nodes[0][1]
    text = net.graph.derived(short_graph_text)
    operation, operand = net.operation(node), net.operand(node)
    line = text.operation(operation) if operation else text.operand(operand) if operand else "?"
    others = f", the first of {len(nodes):,} that fit" if nodes[1:] else ""
    return f"{line}  // in {quote(net.graph.name)}{others}"
