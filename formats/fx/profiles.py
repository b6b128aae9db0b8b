"""The time of each of Inductor's kernels, from the Chrome trace that `torch.profiler` exports.

    Torch-Compiled Region: 0/0
      CompiledFunction                      has the sequence number of its backward pass
        ## Call CompiledFxGraph ... ##      one run of a graph
          graph_0_cpp_fused_gelu_1          a generated kernel
          aten::addmm                       a call to a library

A trace holds every graph that ran, so the runs of one are known by their kernels and their frame.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from irdump.decoding.json_fields import items, optional, required
from irdump.errors import ReadError
from irdump.model import Module, Operation
from irdump.model.index import present
from irdump.notation.literals import counted
from irdump.plugin.profiles import Profile, ProfileReader, TensorType, Timing
from irdump.plugin.source import Source

_REGION = "Torch-Compiled Region: "
_CALL = "## Call CompiledFxGraph"
_ON_HOST, _ON_DEVICE = ("cpu_op", "user_annotation"), ("kernel", "gpu_memcpy", "gpu_memset")
_GRAPH_NUMBER = re.compile(r"^graph_[0-9]+_")
_BOOKKEEPING = ("aten::empty", "aten::as_strided", "inductor::_reinterpret", "aten::item")
_REMEDY = "record the log and the trace in one run, with output_code in TORCH_LOGS"


@dataclass(slots=True)
class _Event:
    name: str
    seconds: float
    shapes: tuple[TensorType, ...]
    device_seconds: float = 0.0
    """That of the kernels which it, or anything inside it, started on a GPU."""


@dataclass(slots=True)
class _Call:
    frame: str | None
    sequence: int | None
    is_backward: bool
    events: list[_Event] = field(default_factory=list)


_Run = list[tuple[Operation | None, _Event]]
"""The events of one run of a graph, each with its kernel if it has one."""


def is_trace(source: Source) -> bool:
    return '"traceEvents"' in source.opening and '"schemaVersion"' in source.opening


def read_trace(source: Source) -> Profile:
    calls = list(_calls(items(source.read_json(), "traceEvents", dict, "")))
    if not calls:
        raise ReadError("holds no run of a graph that Inductor compiled")
    frames = {call.sequence: call.frame for call in calls if not call.is_backward}
    for call in calls:
        call.frame = frames.get(call.sequence) if call.is_backward else call.frame
    return Profile([], fitted=partial(_profiles, calls))


def _calls(events: list[dict[str, Any]]) -> Iterator[_Call]:
    spans, on_device = [], dict[int | None, float]()
    for at, event in enumerate(events):
        if event.get("ph") != "X" or event.get("cat") not in _ON_HOST + _ON_DEVICE:
            continue
        place = f"traceEvents[{at}]"
        start, length = (required(event, key, float, place) for key in ("ts", "dur"))
        if not (0 <= length < 2**63 and abs(start) < 2**63):
            raise ReadError("expected a time and a duration in microseconds", place)
        details = optional(event, "args", dict, place) or {}
        link = optional(details, "External id", int, place)
        if event["cat"] in _ON_DEVICE:
            on_device[link] = on_device.get(link, 0) + length / 1e6
        else:
            thread = f"{event.get('pid')} {event.get('tid')}"
            spans.append(
                (thread, start, -length, at, required(event, "name", str, place), link, details)
            )
    # For each span that is open: its thread, its end, and what those inside it inherit.
    around: list[tuple[str, float, _Call, bool, _Event | None]] = []
    calls: list[tuple[float, int, _Call]] = []
    for thread, start, negated, _, name, link, details in sorted(spans):
        while around and (around[-1][0] != thread or around[-1][1] <= start):
            around.pop()
        call, is_in_call, step = (
            around[-1][2:] if around else (_Call(None, None, False), False, None)
        )
        if name.startswith(_REGION):
            call, is_in_call, step = _Call(name.removeprefix(_REGION), None, False), False, None
        elif name in ("CompiledFunction", "CompiledFunctionBackward"):
            number = details.get("Sequence number")
            call = _Call(call.frame, number if type(number) is int else None, "Backward" in name)
        elif name.startswith(_CALL):
            call, is_in_call, step = _Call(call.frame, call.sequence, call.is_backward), True, None
            calls.append((start, len(calls), call))
        elif is_in_call and not step:
            step = _Event(_GRAPH_NUMBER.sub("", name), -negated / 1e6, _shapes(details))
            call.events.append(step)
        if step and link is not None:
            step.device_seconds += on_device.pop(link, 0)
        around.append((thread, start - negated, call, is_in_call, step))
    return (call for *_, call in sorted(calls))


def _shapes(details: dict[str, Any]) -> tuple[TensorType, ...]:
    """Return the shapes of the arguments that are tensors with axes."""
    listed = details.get("Input Dims")
    return tuple(
        (None, tuple(sizes))
        for sizes in (listed if type(listed) is list else ())
        if type(sizes) is list
        and sizes
        and all(type(size) is int and 0 <= size < 2**63 for size in sizes)
    )


def _profiles(calls: list[_Call], module: Module) -> list[Profile]:
    """Return the times of the module's kernels, in a profile for each size that it ran with."""
    if module.dialect != "inductor":
        raise ReadError(
            "times Inductor's kernels, and this graph has none; give --dump kernels, on a log with"
            " output_code in TORCH_LOGS, a TORCH_TRACE or a debug folder"
        )
    graph = module.main
    frame = str(module.notes.get("frame", "")).rpartition(".")[2].partition("#")[0]
    kernels = [operation for operation in graph.operations if operation.name]
    has_control = any(operation.subgraphs for operation in graph.operations)
    halves = {
        is_backward: [kernel for kernel in kernels if (kernel.phase == "backward") == is_backward]
        for is_backward in (False, True)
    }
    runs: dict[object, _Run] = {}
    frames = set()
    for at, call in enumerate(calls):
        if "/" in frame and call.frame not in (None, frame):
            continue
        pairs = _aligned(halves[call.is_backward], call.events, has_control)
        if pairs and all(_has_shapes(module, *pair) for pair in pairs):
            step = ("call", at) if call.sequence is None else call.sequence
            runs.setdefault(step, []).extend(pairs)
            frames |= {call.frame} - {None}
    if not runs:
        raise ReadError(
            f"is not a profile of this model: no graph in it has these kernels; {_REMEDY}"
        )
    if len(frames) > 1:
        listed = ", ".join(sorted(map(str, frames))[:8])
        raise ReadError(
            f"has the same kernels in the frames {listed}; give a log, which names them"
        )
    by_size: dict[object, list[_Run]] = {}
    for pairs in runs.values():
        sizes = tuple(
            event.shapes for kernel, event in pairs if kernel and kernel.phase != "backward"
        )
        by_size.setdefault(sizes, []).append(pairs)
    return [_profile(module, group) for group in by_size.values()]


def _traced_name(kernel: Operation) -> str:
    is_generated = kernel.backend == "generated"
    return str(kernel.name) if is_generated else "::".join(kernel.type.split(".")[:2])


def _aligned(kernels: list[Operation], events: list[_Event], has_control: bool) -> _Run:
    """Return each event with its kernel or None, or nothing if this was a run of another graph."""
    if not any("_fused" in event.name for event in events):
        kernels = [kernel for kernel in kernels if not str(kernel.name).startswith("cpp_")]
    if has_control:  # Nothing tells a library call of this graph from one in a branch or a loop.
        kernels = [kernel for kernel in kernels if kernel.backend == "generated"]
    names = list(map(_traced_name, kernels))
    known, pairs, taken = set(names), _Run(), 0
    for event in events:
        if taken < len(names) and event.name == names[taken]:
            pairs.append((kernels[taken], event))
            taken += 1
        elif not has_control and (event.name in known or re.search("_fused|mm$|conv", event.name)):
            return []
        elif not event.name.startswith(_BOOKKEEPING):
            pairs.append((None, event))
    return pairs if 0 < taken == len(names) else []


def _has_shapes(module: Module, kernel: Operation | None, event: _Event) -> bool:
    """Return False if a library was called with other sizes than the kernel's fixed ones."""
    if not kernel or kernel.backend == "generated" or not event.shapes:
        return True
    operands = filter(None, map(module.main.operand, present(kernel.inputs[:1])))
    fixed = (operand.shape for operand in operands if operand.shape)
    is_list = len(kernel.inputs) > len(event.shapes)
    return is_list or all(
        (None, shape) in event.shapes or not all(type(size) is int for size in shape)
        for shape in fixed
    )


def _profile(module: Module, runs: list[_Run]) -> Profile:
    positions = {operation.id: at for at, operation in enumerate(module.main.operations)}
    seconds: dict[object, dict[int, float]] = {}
    timings: dict[object, Timing] = {}
    for run, pairs in enumerate(runs):
        for kernel, event in pairs:
            key = kernel.id if kernel else event.name
            times = seconds.setdefault(key, {})
            times[run] = times.get(run, 0) + (event.device_seconds or event.seconds)
            if key not in timings and kernel:
                is_library = kernel.backend != "generated"
                shapes = event.shapes[: len(present(kernel.inputs))] if is_library else ()
                timings[key] = Timing(
                    str(kernel.name), times, position=positions[kernel.id], inputs=shapes
                )
            timings.setdefault(key, Timing(event.name, times))
    # Laying results side by side is no work.
    for operation in module.main.operations:
        if operation.type == "concatenation":
            timings[operation.id] = Timing("", {0: 0.0}, None, None, positions[operation.id], True)
    untimed = [operation for operation in module.main.operations if operation.id not in timings]
    omits = f"has no time for {counted(len(untimed), 'operation')}" if untimed else ""
    if any(
        str(kernel.name).startswith("cpp_") and kernel.phase != "backward" for kernel in untimed
    ):
        omits += "; to time C++ kernels, compile with TORCHINDUCTOR_CPP_ENABLE_KERNEL_PROFILE=1"
    ordered = sorted(timings.values(), key=lambda timing: timing.position or 0)
    return Profile(ordered, _REMEDY, runs=len(runs), is_whole=False, omits=omits)


PROFILEREADER = ProfileReader("torch.profiler's Chrome trace", is_trace, read_trace)
