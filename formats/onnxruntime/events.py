"""The events of a profile, as `onnxruntime/core/common/profiler.cc` writes them (1.19 to 1.32).

An event is written when it ends, so it follows those that it contains. It claims the events of its
thread that are still unclaimed and started no earlier than it did:

    model_run    |-----------------------------------|
    Execute       |---------------------------------|     one for each execution of any graph
    nodes          |Relu| |---------Loop-----------|
    Execute                |----------| |---------|
    nodes                   |Mul| |Add|  |Mul||Add|
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from irdump.decoding.json_fields import optional, required, typed
from irdump.errors import ReadError
from irdump.formats.onnxruntime import is_profile
from irdump.formats.onnxruntime.event_types import CommonTypes
from irdump.limits import MAX_GRAPH_DEPTH
from irdump.notation.literals import counted
from irdump.plugin.json_loader import escape_raw_strings, load_records
from irdump.plugin.profiles import Profile, ProfileReader, Timing
from irdump.plugin.source import Source

REMEDY = (
    "for the graph that ran, set SessionOptions.optimized_model_filepath in the session that is"
    " profiled, and give that file"
)

_SUFFIX = "_kernel_time"
_EXECUTE = "SequentialExecutor::Execute"
_RAW_NAME = r'(?<="name" :)"(.*?)"(?=,"args" : \{)'
_MOST_GROUPS_TRIED = 64
_LONGEST_MICROSECONDS = 2**63


class Node(NamedTuple):
    """What tells one node from the others of its graph."""

    label: str
    type: str | None
    number: str | None


class Call(NamedTuple):
    """One execution of a node."""

    start: float
    microseconds: float
    node: Node
    args: dict[str, Any]
    executions: list["Execution"]


class Execution(NamedTuple):
    """One execution of a graph."""

    start: float
    calls: list[Call]


T = TypeVar("T", Call, Execution)
Sizes = dict[Node, frozenset[str]]
"""For each node, the types that its calls took and gave."""


@dataclass
class Tally:
    """All calls of one node."""

    provider: str | None
    calls: int = 0
    microseconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    inputs: CommonTypes = field(default_factory=CommonTypes)
    outputs: CommonTypes = field(default_factory=CommonTypes)
    graphs: dict[frozenset[Node], dict[Node, "Tally"]] = field(default_factory=dict)


def read_events(source: Source) -> list[Profile]:
    """Return a profile for each size that ran, from the whole runs or else from what there is."""
    events, is_cut = _events(source)
    runs = Runs()
    for position, event in enumerate(events):
        runs.add(typed(event, dict, f"[{position}]"), f"[{position}]")
    rest = runs.unfinished()
    if rest and runs.finished:
        count = counted(len(runs.finished), "run")
        source.warn(f"stops in the middle of a run, which is left out; the times are of {count}")
    elif rest:
        source.warn("stops in the middle of its first run, so operations are missing")
    elif is_cut:
        source.warn(f"is cut short, after {counted(len(runs.finished), 'run')}")
    if runs.device_events:
        source.warn(
            f"passed over {counted(runs.device_events, 'event')} of the device; the times are"
            " those that the host spent on each node"
        )
    alike = Profile([], REMEDY, runs.is_sequential, is_whole=bool(runs.finished))
    return [
        alike._replace(timings=_timings(_tallies(group)), runs=len(group))
        for group in _by_size(runs.finished or [rest])
    ]


def _events(source: Source) -> tuple[list[Any], bool]:
    """Return the events, and whether the file is cut short."""
    # Older releases write names raw. Those with fence events are old for sure, and there even a
    # name that parses may be wrong: `dir\name` has no line break in it.
    is_raw = '_fence_before","args" : {' in source.text
    try:
        records = load_records(
            escape_raw_strings(source.text, _RAW_NAME) if is_raw else source.text
        )
    except ReadError:
        if is_raw:
            raise
        records = load_records(escape_raw_strings(source.text, _RAW_NAME))
    if records.warning:
        source.warn(records.warning)
    return records.items, records.is_cut


class Runs:
    """Builds the tree of each run from the events, in the order of the file."""

    def __init__(self) -> None:
        self.finished: list[list[Call]] = []
        self.is_sequential = True
        self.device_events = 0
        self._calls: dict[int | None, list[Call]] = defaultdict(list)
        self._executions: dict[int | None, list[Execution]] = defaultdict(list)

    def add(self, event: dict[str, Any], place: str) -> None:
        category, name = event.get("cat"), required(event, "name", str, place)
        if category not in ("Session", "Node"):
            self.device_events += 1
            return
        thread, start = optional(event, "tid", int, place), _time(event, "ts", place)
        if category == "Node" and name.endswith(_SUFFIX):
            args = optional(event, "args", dict, place) or {}
            number = args.get("node_index")
            type = optional(args, "op_name", str, f"{place}.args") or None
            node = Node(name.removesuffix(_SUFFIX), type, None if number is None else str(number))
            inner = _claim(self._executions[thread], start)
            self._calls[thread].append(Call(start, _time(event, "dur", place), node, args, inner))
        elif name == _EXECUTE:
            self._executions[thread].append(Execution(start, _claim(self._calls[thread], start)))
        elif name == "model_run":
            self._finish(thread, start)

    def _finish(self, thread: int | None, start: float) -> None:
        executions = _claim(self._executions[thread], start)
        calls = [call for execution in executions for call in execution.calls]
        if not calls:
            # In parallel mode the nodes run in threads of a pool.
            threads = [claimed for own in self._calls.values() if (claimed := _claim(own, start))]
            calls = sorted((call for claimed in threads for call in claimed), key=_start)
            self.is_sequential &= len(threads) < 2
            self._calls = defaultdict(list, {key: own for key, own in self._calls.items() if own})
        self.finished.append(calls)

    def unfinished(self) -> list[Call]:
        """Return the calls that no run has claimed."""
        calls = [call for own in self._calls.values() for call in own]
        for executions in self._executions.values():
            calls += [call for execution in executions for call in execution.calls]
        return sorted(calls, key=_start)


def _start(call: Call) -> float:
    return call.start


def _claim(unclaimed: list[T], start: float) -> list[T]:
    """Remove and return the last events, as far back as they started no earlier than `start`."""
    first = len(unclaimed)
    while first and unclaimed[first - 1].start >= start:
        first -= 1
    claimed = unclaimed[first:]
    del unclaimed[first:]
    return claimed


def _time(event: dict[str, Any], key: str, place: str) -> float:
    microseconds = required(event, key, float, place)
    if not 0 <= microseconds < _LONGEST_MICROSECONDS:
        raise ReadError(f"expected a time in microseconds, not {microseconds}", f"{place}.{key}")
    return microseconds


def _by_size(runs: list[list[Call]]) -> list[list[list[Call]]]:
    """Return the runs in groups, within which each node always had the same sizes.

    Runs that only take different branches stay together.
    """
    groups: list[list[list[Call]]] = []
    # By the sizes in the main graph: each group, with the sizes in its subgraphs.
    known: dict[object, list[tuple[list[list[Call]], Sizes]]] = {}
    for run in filter(None, runs):
        nested = _sizes(_nested_calls(run))
        alike = known.setdefault(frozenset(_sizes(run).items()), [])
        for group, sizes in alike[-_MOST_GROUPS_TRIED:]:
            if all(sizes.get(node, seen) == seen for node, seen in nested.items()):
                group.append(run)
                sizes.update(nested)
                break
        else:
            groups.append([run])
            alike.append((groups[-1], nested))
    return groups or [runs]


def _nested_calls(run: list[Call]) -> list[Call]:
    calls = list(run)
    for call in calls:
        calls += [inner for execution in call.executions for inner in execution.calls]
    return calls[len(run) :]


def _sizes(calls: list[Call]) -> Sizes:
    sizes = defaultdict(set)
    for call in calls:
        # What a loop stacks up only counts its trips, which vary at one size as branches do.
        outputs = None if call.node.type == "Loop" else call.args.get("output_type_shape")
        sizes[call.node].add(repr((call.args.get("input_type_shape"), outputs)))
    return {node: frozenset(seen) for node, seen in sizes.items()}


def _tallies(runs: list[list[Call]]) -> dict[Node, Tally]:
    """Return the main graph's nodes. Executions with the same nodes are taken for one graph."""
    main: dict[Node, Tally] = {}
    waiting = [(main, run, calls, 0) for run, calls in enumerate(runs)]
    for tallies, run, calls, depth in waiting:
        if depth > MAX_GRAPH_DEPTH:
            raise ReadError(f"nests graphs deeper than the limit of {MAX_GRAPH_DEPTH}")
        for call in calls:
            tally = tallies.get(call.node)
            if tally is None:
                provider = optional(call.args, "provider", str, "args")
                tally = tallies[call.node] = Tally(provider or None)
            tally.calls += 1
            tally.microseconds[run] += call.microseconds
            tally.inputs.add(call.args.get("input_type_shape"))
            tally.outputs.add(call.args.get("output_type_shape"))
            for execution in call.executions:
                if nodes := frozenset(inner.node for inner in execution.calls):
                    graph = tally.graphs.setdefault(nodes, {})
                    waiting.append((graph, run, execution.calls, depth + 1))
    return main


def _timings(main: dict[Node, Tally]) -> list[Timing]:
    result: list[Timing] = []
    waiting = [(main, result)]
    for tallies, timings in waiting:
        for (label, type, number), tally in tallies.items():
            subgraphs: list[list[Timing]] = [[] for _ in tally.graphs]
            waiting += zip(tally.graphs.values(), subgraphs, strict=True)
            timing = Timing(
                label,
                {run: microseconds / 1e6 for run, microseconds in tally.microseconds.items()},
                type,
                tally.provider,
                int(number) if number and re.fullmatch("[0-9]{1,18}", number) else None,
                label == f"{type}_{number}",
                tally.inputs.common or (),
                tally.outputs.common or (),
                subgraphs,
                tally.calls,
            )
            timings.append(timing)
    return result


PROFILEREADER = ProfileReader("ONNX Runtime's profile", is_profile, read_events)
