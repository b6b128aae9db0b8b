"""Follows a node through the stages of its frame, from Dynamo's graph to its kernel."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from irdump.errors import ReadError, UsageError
from irdump.formats.fx.assembly import read_stage
from irdump.formats.fx.frames import IN_PYTHON, SCHEDULES, Compilation, Stage
from irdump.formats.fx.records import PROVENANCE
from irdump.formats.fx.schedules import LIBRARY
from irdump.model import Graph, Operation
from irdump.model.index import Index, present
from irdump.model.names import matching
from irdump.model.walks import reach
from irdump.notation.excerpts import suggestion
from irdump.notation.full import short_graph_text
from irdump.notation.literals import quote
from irdump.plugin.frames import Event
from irdump.plugin.source import Source

_MOST_NAMED = 8


class _Nodes(NamedTuple):
    """What a node has become in a later stage."""

    operations: list[Operation]
    is_sure: bool = True


def follow(frame: Compilation, source: Source, wanted: str) -> tuple[str, list[Event]]:
    """Return the line of the node in the first stage that has it, and what it is in each later."""
    stages = (stage for stage in frame.stages if stage.name not in SCHEDULES and not stage.aside)
    graphs = _readable(stages, source)
    names: set[str] = set()
    for stage, graph in graphs:
        nodes = _by_name(graph)
        names |= nodes.keys()
        # Dynamo names a node after the variable that it is assigned to, so its operator will do.
        fitting = matching(wanted.removeprefix("%"), nodes.keys())
        if fitting := fitting or {name for name in nodes if _short(nodes[name].type) == wanted}:
            name = next(name for name in nodes if name in fitting)
            others = f", the first of {len(fitting):,} that fit" if len(fitting) > 1 else ""
            trail = _Trail(frame, stage, graph, nodes[name], name)
            events = [_event(stage, graph, "present", _Nodes([nodes[name]]))]
            for later, lowered in graphs:
                events += trail.events(later, lowered)
            line = graph.derived(short_graph_text).operation(nodes[name])
            return f"{line}  // in frame {frame.name}{others}", events
    hint = suggestion(wanted.removeprefix("%"), names, 3)
    raise UsageError(f"no stage of frame {frame.name} has a node {quote(wanted)}{hint}")


def _readable(stages: Iterator[Stage], source: Source) -> Iterator[tuple[Stage, Graph]]:
    for stage in stages:
        try:
            yield stage, read_stage(stage, source).main
        except ReadError:
            continue  # The report counts the dumps that were not read.


def _by_name(graph: Graph) -> dict[str, Operation]:
    """Return each node by its own name and its results'. The forward pass's comes first."""
    nodes: dict[str, Operation] = {}
    for operation in graph.operations:
        for name in (
            operation.name,
            *(graph.operands[at].name for at in present(operation.outputs)),
        ):
            if name:
                nodes.setdefault(name, operation)
    return nodes


def _name(graph: Graph, operation: Operation) -> str | None:
    results = present(operation.outputs)
    return operation.name or (graph.operands[results[0]].name if results else None)


def _event(stage: Stage, graph: Graph, what: str, nodes: _Nodes) -> Event:
    *others, last = nodes.operations
    event = Event(stage.title, stage.number, what, last.type, _name(graph, last), graph.name)
    event.is_sure = nodes.is_sure
    if what == "runs":
        written = [str(graph.operands[result].name) for result in present(last.outputs)]
        event.detail = f"@{last.id}, which writes {', '.join(written) or 'nothing'}"
    elif others:
        listed = [str(_name(graph, operation)) for operation in others[:_MOST_NAMED]]
        event.detail = f"with {', '.join(listed)}{', ...' if others[_MOST_NAMED:] else ''}"
    return event


class _Trail:
    """Follows one node by what torch recorded of it, and failing that by its source line."""

    def __init__(
        self, frame: Compilation, stage: Stage, graph: Graph, node: Operation, name: str
    ) -> None:
        self.graph, self.node, self.name = graph, node, name
        self.is_python = stage.name in IN_PYTHON
        self.tables = _provenance(frame) if node.phase != "backward" else {}
        self.lowered = self.tables.get("preToPost", {}).get(name) if self.is_python else [name]
        """The names of the nodes that it became, where those are recorded."""
        self.types = {_short(node.type)}
        """Its operator, and those that it has been lowered to so far."""

    def events(self, stage: Stage, graph: Graph) -> list[Event]:
        is_backward = self.node.phase == "backward"
        operations = [op for op in graph.operations if (op.phase == "backward") == is_backward]
        if stage.name == "kernels":
            kernels, is_sure = self._kernels(operations)
            events = [_event(stage, graph, "runs", _Nodes([kernel], is_sure)) for kernel in kernels]
        else:
            is_same = stage.name in IN_PYTHON or not self.is_python
            nodes = _named(graph, operations, [self.name] if is_same else self.lowered or [])
            nodes = nodes if nodes.operations else self._on_its_line(operations)
            self.types |= {_short(operation.type) for operation in nodes.operations}
            events = [_event(stage, graph, "lowered", nodes)] if nodes.operations else []
            is_sure = False
        gone = Event(stage.title, stage.number, "gone", self.node.type, self.name, graph.name)
        gone.detail = "as a view or a constant needs no work" if is_sure else "or not recognised"
        gone.is_sure = is_sure
        return events or [gone]

    def _on_its_line(self, operations: list[Operation]) -> _Nodes:
        """Return the nodes that come from the same run of the same source line.

        A line runs as often in each stage. What the backward pass saves is added after the rest.
        """
        own = [op for op in self.graph.operations if op.phase == self.node.phase]
        before, after = (_runs(nodes, self.node) for nodes in (own, operations))
        if not (self.node.location or self.node.stack) or len(after) < len(before):
            return _Nodes([], False)
        at = next(at for at, run in enumerate(before) if any(op is self.node for op in run))
        old, new = (
            [op for op in runs[at] if _short(op.type) == _short(self.node.type)]
            for runs in (before, after)
        )
        if before[at][1:] and len(old) == len(new):
            pairs = zip(old, new, strict=True)
            return _Nodes([later for op, later in pairs if op is self.node], False)
        return _Nodes(after[at], len(before[at]) == 1 and len(before) == len(after))

    def _kernels(self, kernels: list[Operation]) -> _Nodes:
        if self.lowered and (by_node := self.tables.get("postToCppCode")):
            handles = {handle for name in self.lowered for handle in by_node.get(name, ())}
            return _Nodes([k for k in kernels if handles & {k.notes.get("handle"), k.name}])
        comments = [(kernel, _listed(kernel.notes.get("source_nodes"))) for kernel in kernels]
        # A library call's comment ends in its own node. Those before only made its arguments.
        own = [names[-1:] if kernel.backend == LIBRARY else names for kernel, names in comments]
        if named := [k for k, names in zip(kernels, own, strict=True) if self.name in names]:
            return _Nodes(named)
        producers = self.graph.derived(Index).producers
        upstream = {
            _name(self.graph, self.graph.operations[at])
            for at in reach([self.node.id], producers.__getitem__)
        }
        start = max((at + 1 for at, names in enumerate(own) if upstream & {*names}), default=0)
        # Take the first that could follow what it is computed from, and has its own operator.
        for types in ({_short(self.node.type)}, self.types):
            for kernel, names in comments[start:]:
                if names:  # Such as the `addmm` that an `mm` and its bias have become.
                    fits = self.name in names and _short(kernel.type).endswith(tuple(types))
                else:  # C++ kernels have no comment.
                    fused = map(_short, _listed(kernel.attrs.get("fused")))
                    fits = any(name.removeprefix("native_") in types for name in fused)
                if fits:
                    return _Nodes([kernel], False)
        return _Nodes([], False)


def _runs(operations: list[Operation], node: Operation) -> list[list[Operation]]:
    """Return each unbroken run of operations that come from the node's source line."""
    place = attrgetter("location", "stack")
    return [list(run) for line, run in groupby(operations, place) if line == place(node)]


def _named(graph: Graph, operations: list[Operation], names: list[str]) -> _Nodes:
    wanted = set(names)
    return _Nodes(
        [
            operation
            for operation in operations
            if any(graph.operands[result].name in wanted for result in present(operation.outputs))
        ]
    )


def _short(operator: str) -> str:
    """Return `add` for `aten.add_.Tensor`."""
    return (operator.split(".")[1:2] or [operator])[0].strip("_")


def _listed(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _provenance(frame: Compilation) -> dict[str, dict[str, list[str]]]:
    """Return Inductor's tables for the forward pass, from names to names. Empty without them."""
    excerpts = frame.said(PROVENANCE) if frame.only("post_grad") else []
    try:
        document = json.loads(excerpts[0].text()) if excerpts else None
    except (ValueError, RecursionError):
        return {}
    return {
        title: {name: _listed(names) for name, names in table.items()}
        for title, table in (document.items() if isinstance(document, dict) else ())
        if isinstance(table, dict)
    }
