"""The stages of each frame as dumps for `passes`, and an operation's way through them."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from irdump.errors import ReadError, UsageError
from irdump.formats.fx.assembly import read_stage
from irdump.formats.fx.frames import SCHEDULES, Compilation, Stage, compilations
from irdump.formats.fx.records import PROVENANCE
from irdump.formats.fx.schedules import LIBRARY
from irdump.model import Graph, Operation
from irdump.model.index import Index, present
from irdump.model.names import matching
from irdump.model.walks import reach
from irdump.notation.excerpts import suggestion
from irdump.notation.full import short_graph_text
from irdump.notation.literals import quote
from irdump.plugin.dumps import Dump
from irdump.plugin.frames import Event, Frame
from irdump.plugin.source import Source

_PYTHON = ("dynamo", "before_pre_grad", "pre_grad")
_TRANSLATIONS = {
    "joint": "decomposed, with the backward pass added",
    "aot": "decomposed into functional ATen operators",
    "pre_fusion": "lowered to loops and library calls",
    "kernels": "written as calls of kernels",
}
_MOST_NAMED = 8


def dumps(source: Source) -> Iterator[Dump | Frame]:
    # A dump is opened again for the one after it, and is known again by its source.
    @lru_cache(maxsize=2)
    def opened(number: str) -> Source:
        return Source(name=source.name, live=read_stage(stages[number], source))

    stages = {stage.number: stage for frame in compilations(source) for stage in frame.stages}
    for frame in compilations(source):
        yield frame.listed()
        earlier = None
        for stage in frame.stages:
            is_split = stage.name == "aot" and earlier and earlier.name == "joint"
            is_new = not earlier or earlier.aside != stage.aside
            translation = None if is_split else _TRANSLATIONS.get(stage.name)
            if earlier and (earlier.name in _PYTHON) != (stage.name in _PYTHON):
                translation = translation or _TRANSLATIONS["aot"]
            if earlier and stage.name == "post_fusion" and earlier.name not in SCHEDULES:
                translation = _TRANSLATIONS["pre_fusion"]
            yield Dump(
                stage.title,
                partial(opened, stage.number),
                stage.number,
                file=stage.parts[0].file or source.name,
                module=frame.name,
                is_first=is_new,
                translation=None if earlier and earlier.name == stage.name else translation,
                follow=partial(_follow, frame, source),
            )
            earlier = stage


class _Found(NamedTuple):
    operations: list[Operation]
    is_sure: bool = True


def _follow(frame: Compilation, source: Source, wanted: str) -> tuple[str, list[Event]]:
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
            trail = _Trail(frame, stage, graph, nodes[name], name)
            events = [_event(stage, graph, "present", _Found([nodes[name]]))]
            for later, lowered in graphs:
                events += trail.events(later, lowered)
            line = graph.derived(short_graph_text).operation(nodes[name])
            return f"{line}  // in frame {frame.name}", events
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


def _event(stage: Stage, graph: Graph, what: str, nodes: _Found) -> Event:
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
        self.is_python = stage.name in _PYTHON
        self.tables = _provenance(frame) if node.phase != "backward" else {}
        self.lowered = self.tables.get("preToPost", {}).get(name) if self.is_python else [name]
        """The names of the nodes that it became, where those are recorded."""
        self.types = {_short(node.type)}

    def events(self, stage: Stage, graph: Graph) -> list[Event]:
        is_backward = self.node.phase == "backward"
        operations = [op for op in graph.operations if (op.phase == "backward") == is_backward]
        if stage.name == "kernels":
            kernels, is_sure = self._kernels(operations)
            events = [_event(stage, graph, "runs", _Found([kernel], is_sure)) for kernel in kernels]
        else:
            is_same = stage.name in _PYTHON or not self.is_python
            nodes = _named(graph, operations, [self.name] if is_same else self.lowered or [])
            nodes = nodes if nodes.operations else self._on_its_line(operations)
            self.types |= {_short(operation.type) for operation in nodes.operations}
            events = [_event(stage, graph, "lowered", nodes)] if nodes.operations else []
            is_sure = False
        gone = Event(stage.title, stage.number, "gone", self.node.type, self.name, graph.name)
        gone.detail, gone.is_sure = "as a view or a constant needs no work", is_sure
        return events or [gone]

    def _on_its_line(self, operations: list[Operation]) -> _Found:
        """A line runs as often in each stage, so its n-th run there is its n-th run here."""
        own = [op for op in self.graph.operations if op.phase == self.node.phase]
        before, after = (
            [
                list(run)
                for line, run in groupby(nodes, attrgetter("location", "stack"))
                if line == place
            ]
            for place in [(self.node.location, self.node.stack)]
            for nodes in (own, operations)
        )
        if not (self.node.location or self.node.stack) or len(before) != len(after):
            return _Found([], False)
        at = next(at for at, run in enumerate(before) if any(op is self.node for op in run))
        return _Found(after[at], len(before[at]) == 1)

    def _kernels(self, kernels: list[Operation]) -> _Found:
        if self.lowered and (by_node := self.tables.get("postToCppCode")):
            handles = {handle for name in self.lowered for handle in by_node.get(name, ())}
            return _Found([k for k in kernels if handles & {k.notes.get("handle"), k.name}])
        sources = [_listed(kernel.notes.get("source_nodes")) for kernel in kernels]
        if named := [k for k, names in zip(kernels, sources, strict=True) if self.name in names]:
            # The next library call is named too, if it reads a view that this node ends in.
            return _Found(named[:1] if named[0].backend == LIBRARY else named)
        # C++ kernels have no comment. Take the first that could follow what this is computed from.
        producers = self.graph.derived(Index).producers
        upstream = {
            _name(self.graph, self.graph.operations[at])
            for at in reach([self.node.id], producers.__getitem__)
        }
        start = max((at + 1 for at, names in enumerate(sources) if upstream & {*names}), default=0)
        for kernel, names in zip(kernels[start:], sources[start:], strict=True):
            fused = {
                _short(name).removeprefix("native_") for name in _listed(kernel.attrs.get("fused"))
            }
            if not names and fused & self.types:
                return _Found([kernel], False)
        return _Found([], False)


def _named(graph: Graph, operations: list[Operation], names: list[str]) -> _Found:
    wanted = set(names)
    return _Found(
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
