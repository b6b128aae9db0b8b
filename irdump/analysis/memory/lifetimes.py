"""When each tensor is live, and where a plan puts it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

from irdump.model import Graph, Module, Operand, Operation, Placement, byte_size
from irdump.model.index import data_reads, present
from irdump.model.walks import roots


@dataclass(slots=True)
class Span:
    """The first and the last step, both included."""

    first: int
    last: int
    starts_with_write: bool = False
    ends_with_read: bool = False


@dataclass(slots=True)
class Block:
    """Some bytes, for some steps."""

    graph: Graph
    operand: Operand
    size: int
    first: int
    last: int
    can_take_over: bool
    can_hand_over: bool
    arena: str | None = None
    offset: int = 0
    holds: str | None = None
    element: int | list[int] | None = None
    is_stated: bool = False
    is_handed_over: bool = False
    """The operation that reads it last writes its result into the same bytes."""

    @property
    def end(self) -> int:
        """The first step at which its bytes are free for, or taken by, another block."""
        return self.last if self.is_handed_over else self.last + 1


class Lifetimes:
    """The lifetimes that follow from a graph's order. A view or update is one with its source."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps = _timeline(graph)
        self.operands = {operand.id: operand for operand in graph.operands}
        self._roots = roots(
            {
                operand.id: source
                for operand in graph.operands
                if (source := self._shared_source(operand)) is not None
            }
        )
        self.spans: dict[int, list[Span]] = {}
        self._trace()

    def root(self, operand_id: int) -> int:
        """The operand that owns the memory."""
        return self._roots.get(operand_id, operand_id)

    def _shared_source(self, operand: Operand) -> int | None:
        source = operand.updates if operand.view_of is None else operand.view_of
        if source is None or source not in self.operands:
            return None
        # A plan may give an update bytes of its own, to be copied back later.
        own, theirs = operand.placements, self.operands[source].placements
        if operand.view_of is None and own and theirs:
            taken = {(each.arena, each.offset) for each in theirs}
            return source if any((each.arena, each.offset) in taken for each in own) else None
        return source

    def _trace(self) -> None:
        graph, spans, root = self.graph, self.spans, self.root
        start = self.steps[0][0] if self.steps else 0
        end = self.steps[-1][0] if self.steps else 0
        lasting = [each.id for each in graph.operands if each.role in ("state", "parameter")]
        fed = {each for op in graph.operations if not op.inputs for each in op.outputs}
        for operand_id in present(graph.inputs):
            if operand_id not in fed:
                spans[root(operand_id)] = [Span(start, start)]
        unscheduled = _unscheduled_results(graph)

        def extend(operand_id: int, step: int, is_read: bool) -> None:
            if operand_id not in unscheduled:
                span = spans.setdefault(root(operand_id), [Span(start, step)])[-1]
                span.last, span.ends_with_read = step, is_read

        for step, operation, is_backward in self.steps:
            written = present(operation.outputs)
            for operand_id in data_reads(operation) + (written if is_backward else []):
                extend(operand_id, step, is_read=True)
            for operand_id in written:
                own = spans.setdefault(root(operand_id), [])
                if own and (root(operand_id) != operand_id or own[-1].last == step):
                    extend(operand_id, step, is_read=False)
                else:
                    own.append(Span(step, step, starts_with_write=True))
        for operand_id in present(graph.outputs):
            extend(operand_id, end, is_read=False)
        for operand_id in lasting:
            spans[root(operand_id)] = [Span(start, end)]

    def block(self, operand: Operand, size: int, span: Span, place: Placement | None) -> Block:
        ends = span.first, span.last, span.starts_with_write, span.ends_with_read
        where = (place.arena, place.offset, place.holds, place.element) if place else ()
        return Block(self.graph, operand, size, *ends, *where)

    def planned(self) -> Iterator[Block]:
        """A block for each placement and span."""
        for operand in self.graph.operands:
            owner = self.operands[self.root(operand.id)]
            is_view = owner is not operand and operand.view_of is not None
            for place in operand.placements:
                size = byte_size(operand) if place.size is None else place.size
                if size and place.first is not None and place.last is not None:
                    # The source does not say what ends a lifetime, so any that lasts may be reused.
                    span = Span(place.first, place.last, True, place.first < place.last)
                    yield replace(self.block(operand, size, span, place), is_stated=True)
                # When a gradient or an optimiser's state is live does not follow from the value.
                elif size and not place.holds and not (is_view and owner.placements):
                    for span in self.spans.get(owner.id, []):
                        block = self.block(operand, size, span, place)
                        block.first = span.first if place.first is None else place.first
                        block.last = span.last if place.last is None else place.last
                        yield block


def _timeline(graph: Graph) -> list[tuple[int, Operation, bool]]:
    """Each step, its operation, and whether that runs backward there."""
    operations = graph.operations
    steps = [(each.step, each, False) for each in operations if each.step is not None]
    steps.sort(key=lambda step: step[0])
    steps = steps or [(position, each, False) for position, each in enumerate(operations)]
    backward = [(each.backward_step, each) for each in operations if each.backward_step is not None]
    if backward:
        backward.sort(key=lambda step: step[0])
        shift = max(0, steps[-1][0] + 1 - backward[0][0])
        steps += [(step + shift, operation, True) for step, operation in backward]
    return steps


def _unscheduled_results(graph: Graph) -> set[int | None]:
    """What operations outside a stated order give, such as shapes, takes no tensor memory."""
    outside = [operation for operation in graph.operations if operation.step is None]
    if len(outside) == len(graph.operations):
        return set()
    return {operand_id for operation in outside for operand_id in operation.outputs}


def planned_blocks(module: Module) -> dict[tuple[str, str | None], list[Block]]:
    """The blocks of each arena, by timeline and in order of time.

    Where graphs share an arena, stated lifetimes are on one timeline (`None`), and derived ones
    on that of their graph.
    """
    found: dict[str, list[Block]] = {}
    for graph in module.graphs:
        if not any(operand.placements for operand in graph.operands):
            continue
        lifetimes = Lifetimes(graph)
        latest: dict[object, Block] = {}
        for block in sorted(lifetimes.planned(), key=attrgetter("first")):
            part = (block.holds, str(block.element))
            family = (lifetimes.root(block.operand.id), part, block.arena, block.offset)
            same = latest.get(family)
            if same and block.first <= same.last:
                same.size = max(same.size, block.size)
                if block.last > same.last:
                    same.last, same.can_hand_over = block.last, block.can_hand_over
            else:
                latest[family] = block
                found.setdefault(str(block.arena), []).append(block)
    timelines: dict[tuple[str, str | None], list[Block]] = {}
    for arena, blocks in found.items():
        is_shared = len({block.graph.name for block in blocks}) > 1
        for block in blocks:
            timeline = block.graph.name if is_shared and not block.is_stated else None
            timelines.setdefault((arena, timeline), []).append(block)
    for timeline_blocks in timelines.values():
        mark_handovers(timeline_blocks)
    return timelines


def mark_handovers(blocks: list[Block]) -> None:
    """Sort by time, and mark in-place reuse: one step reads a range last, and writes it anew."""
    blocks.sort(key=attrgetter("first", "last"))
    by_range: dict[tuple[str, int, int], list[Block]] = {}
    for block in blocks:
        if block.arena is not None:
            by_range.setdefault((block.arena, block.offset, block.size), []).append(block)
    for same_range in by_range.values():
        for earlier, later in pairwise(same_range):
            is_reuse = earlier.can_hand_over and later.can_take_over
            earlier.is_handed_over = is_reuse and earlier.last == later.first


def collisions(blocks: list[Block]) -> Iterator[tuple[Block, Block]]:
    """Pairs that are live together and share bytes, given blocks in order of time.

    Both of a pair are then set aside, so that one misplaced tensor gives one pair.
    """
    # Disjoint ranges by offset. A dead block stays until another one needs its place.
    placed: list[Block] = []
    for block in blocks:
        if block.end <= block.first:
            continue
        low = bisect_left(placed, block.offset, key=attrgetter("offset"))
        high = bisect_left(placed, block.offset + block.size, low, key=attrgetter("offset"))
        if low and placed[low - 1].offset + placed[low - 1].size > block.offset:
            low -= 1
        live = [other for other in placed[low:high] if other.end > block.first]
        if live:
            yield live[0], block
        placed[low:high] = live[1:] if live else [block]
