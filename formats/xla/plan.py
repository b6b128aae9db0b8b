"""The memory plan: an arena for each allocation, and a placement for each value in it.

Values that are one buffer by design, such as loop state and the results of branches, need no
links. XLA states their lifetimes end to end, so that each hands its bytes to the next.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from irdump.errors import ReadError
from irdump.formats.xla import side_files
from irdump.formats.xla.computations import Built
from irdump.formats.xla.shapes import Type, parse_type
from irdump.formats.xla.side_files import Allocation, Buffer, LiveRanges
from irdump.model import Arena, Module, Operand, Operation, Placement
from irdump.notation.full import format_placement
from irdump.notation.literals import counted, printable, quote
from irdump.plugin.source import Source

# The flags of an allocation, and the word for each in the name of its arena.
_PURPOSES = {
    ", parameter ": "parameter",
    ", maybe-live-out": "output",
    ", constant": "constant",
    ", preallocated-temp": "temp",
}
_is_array = re.compile(
    r"[a-z]\w*+\[(?:(?:(?:<=)?[0-9]{1,18}|\?)(?:,(?!\])|(?=\])))*+\](?:\{.*)?"
).fullmatch


class Definition(NamedTuple):
    operation: Operation
    result: Operand
    type: Type


def add_plan(source: Source, stem: str, module: Module, built: list[Built]) -> None:
    """Add the plan in the side files. A fault in one costs what it gives, and never the module."""
    file = f"{stem}-buffer-assignment.txt"
    try:
        text = side_files.read_text(source, file)
        if text is None:
            return
        plan = Plan(module, built)
        allocations = side_files.allocations(text)
        plan.check_buffers(allocations)
    except ReadError as error:
        source.warn(f"{printable(file)} {error.cause}; the memory plan is left out")
        return

    assignment_name = printable(file)
    live = LiveRanges({}, {})
    try:
        # Older versions write both into one file.
        if "HloLiveRange" not in text:
            file = f"{stem}-live-range.txt"
            text = side_files.read_text(source, file)
        if text is None:
            raise ReadError("is missing")
        stated = side_files.live_ranges(text)
        plan.check_order(stated.times)
        live, cause = stated, "is cut short, or lacks some values"
    except ReadError as error:
        cause = error.cause

    assigned = {buffer.position for allocation in allocations for buffer in allocation.buffers}
    if lost := [name for name, index in live.spans if (name, index) not in assigned]:
        source.warn(
            f"{assignment_name} is cut short or of another module: it has no place for"
            f" {quote(lost[0])}; the memory plan is left out"
        )
        return
    plan.place(allocations, live)
    may_be_cut = not live.is_whole and len(live.spans) < len(assigned)
    if plan.untimed or not live.times or may_be_cut:
        remark = f"; {counted(plan.untimed, 'offset')} with no lifetime went to the notes"
        source.warn(f"{printable(file)} {cause}{remark if plan.untimed else ''}")
    if plan.hidden:
        source.warn(
            f"{assignment_name} places {counted(plan.hidden, 'value')} that the text does not"
            " show, presumably inside asynchronous operations; they are left out"
        )


class Plan:
    def __init__(self, module: Module, built: list[Built]) -> None:
        self.module = module
        self.defined = {
            str(result.name): Definition(operation, result, type)
            for graph, types, _ in built
            if graph.operations and graph.operations[0].step is not None
            for operation, result, type in zip(
                graph.operations, graph.operands, types, strict=False
            )
        }
        # `x-start` may be short for an `async-start` whose computation is not printed.
        self.may_hide = any(
            operation.type.endswith("-start") and "calls" not in operation.subgraphs
            for operation, _, _ in self.defined.values()
        )
        self.untimed = self.hidden = 0

    def check_buffers(self, allocations: list[Allocation]) -> None:
        for allocation in allocations:
            for (name, index), _, _, shape in allocation.buffers:
                if self._is_shown(name):
                    own = self.defined[name].type.at(index)
                    if own is None or not _is_of_type(shape, own):
                        raise _mismatch(f"it gives {quote(name)} another shape")

    def check_order(self, times: dict[str, int]) -> None:
        # Where the text has `pair#0`, the schedule has the name that the instruction had.
        if not any("#" in name for name in self.defined):
            for name in times:
                self._is_shown(name)
        for graph in self.module.graphs:
            names = [str(operand.name) for operand in graph.operands[: len(graph.operations)]]
            names = [name for name in names if "#" not in name]
            if graph is self.module.main or (names and names[0] in times):
                order = [times.get(name, -1) for name in names]
                if any(earlier >= later for earlier, later in pairwise([-1, *order])):
                    raise _mismatch(f"it has another schedule for {quote(graph.name)}")

    def _is_shown(self, name: str) -> bool:
        if name not in self.defined and not self.may_hide:
            raise _mismatch(f"it names {quote(name)}, which is not here")
        return name in self.defined

    def place(self, allocations: list[Allocation], live: LiveRanges) -> None:
        for name, time in live.times.items():
            if name in self.defined:
                self.defined[name].operation.notes["time"] = time
        # Every scalar in a reducer or a comparator has an allocation. One arena stands for all.
        local_bytes = 0
        for allocation in allocations:
            if ", thread-local" in allocation.flags:
                local_bytes += allocation.size
            else:
                self._place_allocation(allocation, live)
        for _, result, _ in self.defined.values():
            result.placements.sort(key=_index)
        if 0 < local_bytes < 1 << 63:
            self.module.arenas.append(Arena("thread-local", local_bytes))

    def _place_allocation(self, allocation: Allocation, live: LiveRanges) -> None:
        purposes = [word for flag, word in _PURPOSES.items() if flag in allocation.flags]
        purposes += [f"color{n}" for n in re.findall(", color ([0-9]+)", allocation.flags)]
        arena = Arena(".".join([f"alloc{allocation.number}", *purposes]), allocation.size)
        self.module.arenas.append(arena)
        buffers = [buffer for buffer in allocation.buffers if buffer.position[0] in self.defined]
        self.hidden += len(allocation.buffers) - len(buffers)
        is_timed = all(buffer.position in live.spans for buffer in buffers)
        for buffer in buffers:
            result = self.defined[buffer.position[0]].result
            placement = self._placement(arena, buffer)
            if is_timed:
                placement.first, placement.last = live.spans[buffer.position]
            if is_timed or len(buffers) == 1:
                result.placements.append(placement)
            else:
                # A derived lifetime is that of a whole tuple, and would show false overlaps.
                noted = result.notes.setdefault("at", [])
                assert isinstance(noted, list)
                noted.append(format_placement(placement))
                self.untimed += 1

    def _placement(self, arena: Arena, buffer: Buffer) -> Placement:
        index = buffer.position[1]
        return Placement(
            arena.name,
            buffer.offset,
            buffer.size,
            holds="pointers" if buffer.shape.startswith("(") else None,
            element=index[0] if len(index) == 1 else list(index) or None,
        )


def _index(placement: Placement) -> list[int]:
    return [placement.element] if isinstance(placement.element, int) else placement.element or []


def _is_of_type(shape: str, own: Type) -> bool:
    """Return whether they agree. The arrays of a tuple are values of their own, compared apart."""
    if own.depth:
        return shape.endswith(")")
    return bool(_is_array(shape)) and parse_type(shape.partition("{")[0])[:2] == own[:2]


def _mismatch(detail: str) -> ReadError:
    return ReadError(f"does not match this module: {detail}")
