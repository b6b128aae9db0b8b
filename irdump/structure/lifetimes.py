"""When each tensor is live, and where a plan puts it.

One pass over the steps opens a span where a tensor is written, and stretches it to each later
read. A view has no span of its own and stretches that of its source. The arrays of a tuple each
have theirs, so a workspace does not last as long as the result that came with it.

    step  operation                x   a   p{0}  p{1}
      0   a = scale(x)             r   w
      1   v = view(a)                  |
      2   p = product(v, v)            r    w     w
      3   y = element(p, 0)                 |
      4   return y                          r

A span with a size is a block. Where one step reads a block for the last time and writes another
into the same bytes, the first is handed over, and the step counts those bytes once.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

from irdump.model import Graph, Module, Operand, Operation, Placement, byte_size
from irdump.model.index import data_reads
from irdump.operators import dialect_of
from irdump.operators.sharing import Sharing
from irdump.structure.owners import Owners, Tensor, split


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
    tensor: Tensor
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


class Lifetimes(Owners):
    """The lifetimes that follow from a graph's order, for each tensor that owns its memory.

    Without the module's dialect, only `view_of` and `updates` tell what is shared.
    """

    def __init__(self, graph: Graph, dialect: Sharing | None = None) -> None:
        super().__init__(graph, dialect or Sharing())
        self.steps = _timeline(graph)
        self.spans: dict[Tensor, list[Span]] = {}
        self._trace()

    def _trace(self) -> None:
        graph, spans, root, tensors = self.graph, self.spans, self.root, self.tensors
        operator, selections = self.dialect.operator, self.dialect.selections
        reads = data_reads if self.dialect.has_captures else attrgetter("inputs")
        start = self.steps[0][0] if self.steps else 0
        end = self.steps[-1][0] if self.steps else 0
        sources = [operation for operation in graph.operations if not operation.inputs]
        naming = [
            operation for operation in sources if operator(operation) in self.dialect.parameters
        ]
        named = set(tensors(_results(naming)))
        fed = _results(sources)
        for tensor in tensors(given for given in graph.inputs if given not in fed):
            spans[root(tensor)] = [Span(start, start)]
        unscheduled = set(tensors(_unscheduled_results(graph)))
        scratch = {operand.id for operand in graph.operands if operand.role == "workspace"}

        def extend(tensor: Tensor, step: int, is_read: bool) -> None:
            if tensor in unscheduled:
                return
            own = spans.setdefault(root(tensor), [])
            # Scratch that nothing writes is the kernel's to use while it runs.
            if not own or (
                tensor in scratch and not own[-1].starts_with_write and own[-1].last < step
            ):
                own.append(Span(step if tensor in scratch else start, step))
            own[-1].last = step
            own[-1].ends_with_read = is_read and (
                tensor not in scratch or own[-1].starts_with_write
            )

        for step, operation, is_backward in self.steps:
            written = tensors(operation.outputs)
            is_selection = selections and operator(operation) in selections
            read = [] if is_selection else tensors(reads(operation))
            for tensor in read + written if is_backward else read:
                extend(tensor, step, is_read=True)
            for tensor in written:
                own = spans.get(root(tensor))
                if tensor in named or (own and (root(tensor) != tensor or own[-1].last == step)):
                    extend(tensor, step, is_read=False)
                else:
                    spans.setdefault(root(tensor), []).append(
                        Span(step, step, starts_with_write=True)
                    )
        for tensor in tensors(graph.outputs):
            extend(tensor, end, is_read=False)
        lasting = (
            operand.id for operand in graph.operands if operand.role in ("state", "parameter")
        )
        for tensor in tensors(lasting):
            spans[root(tensor)] = [Span(start, end)]

    def block(self, tensor: Tensor, size: int, span: Span, place: Placement | None) -> Block:
        operand_id, path = split(tensor)
        ends = span.first, span.last, span.starts_with_write, span.ends_with_read
        block = Block(self.graph, self.operands[operand_id], tensor, size, *ends)
        if place:
            block.arena, block.offset = place.arena, place.offset
            block.holds, block.element = place.holds, place.element
        elif path:
            block.element = list(path) if path[1:] else path[0]
        return block

    def planned(self) -> Iterator[Block]:
        """Yield a block for each placement and span."""
        for operand in self.graph.operands:
            for place in operand.placements:
                tensor = self.placed(operand, place)
                owner = self.root(tensor)
                is_view = owner != tensor and operand.view_of is not None
                size = byte_size(operand) if place.size is None else place.size
                if size and place.first is not None and place.last is not None:
                    # The source does not say what ends a lifetime, so any that lasts may be reused.
                    span = Span(place.first, place.last, True, place.first < place.last)
                    yield replace(self.block(tensor, size, span, place), is_stated=True)
                # When a gradient or an optimiser's state is live does not follow from the value.
                elif size and not place.holds:
                    if is_view and self.operands[split(owner)[0]].placements:
                        continue
                    for span in self.spans.get(owner, []):
                        block = self.block(tensor, size, span, place)
                        block.first = span.first if place.first is None else place.first
                        block.last = span.last if place.last is None else place.last
                        yield block


def _results(operations: list[Operation]) -> set[int | None]:
    return {operand_id for operation in operations for operand_id in operation.outputs}


def _timeline(graph: Graph) -> list[tuple[int, Operation, bool]]:
    """Return each step, its operation, and whether that runs backward there."""
    operations = graph.operations
    steps = [
        (operation.step, operation, False) for operation in operations if operation.step is not None
    ]
    steps.sort(key=lambda step: step[0])
    steps = steps or [(position, operation, False) for position, operation in enumerate(operations)]
    backward = [
        (operation.backward_step, operation)
        for operation in operations
        if operation.backward_step is not None
    ]
    if backward:
        backward.sort(key=lambda step: step[0])
        shift = max(0, steps[-1][0] + 1 - backward[0][0])
        steps += [(step + shift, operation, True) for step, operation in backward]
    return steps


def _unscheduled_results(graph: Graph) -> set[int | None]:
    """Return what operations outside a stated order give. It is shapes, and takes no memory."""
    outside = [operation for operation in graph.operations if operation.step is None]
    return set() if len(outside) == len(graph.operations) else _results(outside)


def planned_blocks(module: Module) -> dict[tuple[str, str | None], list[Block]]:
    """Return the blocks of each arena, by timeline and in order of time.

    Where graphs share an arena, stated lifetimes are on one timeline (`None`), and derived ones
    on that of their graph.
    """
    by_arena: dict[str, list[Block]] = {}
    planned = [
        graph for graph in module.graphs if any(map(attrgetter("placements"), graph.operands))
    ]
    dialect = dialect_of(module) if planned else None
    wholes: list[Block] = []
    for graph in planned:
        lifetimes = Lifetimes(graph, dialect)
        joined = {whole for whole, _ in lifetimes.joined}
        latest: dict[object, Block] = {}
        for block in sorted(lifetimes.planned(), key=attrgetter("first")):
            # Where the dialect knows the tuple, the tensor already says which element this is.
            is_told = block.element is None or block.tensor in lifetimes.elements
            part = (block.holds, None if is_told else str(block.element))
            family = (lifetimes.root(block.tensor), part, block.arena, block.offset)
            same = latest.get(family)
            if same and block.first <= same.last:
                same.size = max(same.size, block.size)
                if block.last > same.last:
                    same.last, same.can_hand_over = block.last, block.can_hand_over
            else:
                latest[family] = block
                by_arena.setdefault(str(block.arena), []).append(block)
                wholes += [block] if block.tensor in joined else []
    timelines: dict[tuple[str, str | None], list[Block]] = {}
    for arena, blocks in by_arena.items():
        is_shared = len({block.graph.name for block in blocks}) > 1
        for block in blocks:
            timeline = block.graph.name if is_shared and not block.is_stated else None
            timelines.setdefault((arena, timeline), []).append(block)
    for timeline_blocks in timelines.values():
        mark_handovers(timeline_blocks)
    _mark_joins(wholes, by_arena)
    return timelines


def _mark_joins(wholes: list[Block], arenas: dict[str, list[Block]]) -> None:
    """Hand over to each joined tensor the blocks inside it, which other graphs may have written."""
    ending: dict[tuple[str | None, int], list[Block]] = {}
    for arena in {str(whole.arena) for whole in wholes}:
        for block in arenas[arena]:
            ending.setdefault((arena, block.last), []).append(block)
    for whole in wholes:
        for block in ending.get((whole.arena, whole.first), ()):
            is_inside = whole.offset <= block.offset <= whole.offset + whole.size - block.size
            block.is_handed_over |= is_inside and block is not whole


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
    """Yield the pairs that are live together and share bytes, given blocks in order of time.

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
