"""An estimate of tensor memory, and how much of a plan's arenas is waste."""

from collections import Counter
from dataclasses import dataclass

from irdump.analysis.memory.lifetimes import Block, Lifetimes, mark_handovers, planned_blocks
from irdump.model import Graph, Module, byte_size
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES


@dataclass(slots=True)
class Lifetime:
    operand: int
    bytes: int | None
    first: int
    last: int


@dataclass(slots=True)
class GraphMemory:
    name: str
    peak_bytes: int
    peak_step: int
    peak_operation: int | None
    live: list[int]
    """The operands that are live at the peak, largest first."""
    unsized: int
    """How many tensors have no known size. With any, the peak is a lower bound."""
    constant_bytes: int
    lifetimes: list[Lifetime]


@dataclass(slots=True)
class ArenaMemory:
    name: str
    size: int | None
    without_reuse: int
    lower_bound: int
    waste: int | None


@dataclass(slots=True)
class Memory:
    graphs: list[GraphMemory]
    arenas: list[ArenaMemory]


def memory(module: Module) -> Memory:
    """The peak of live bytes in each graph, and the figures of each arena."""
    with paused_collector():
        return Memory([_graph_memory(graph) for graph in module.graphs], _arena_memory(module))


def tensor_blocks(lifetimes: Lifetimes) -> list[Block]:
    """A block for each span of each tensor but the constants. An unsized one has the size 0."""
    blocks = []
    for operand_id, spans in lifetimes.spans.items():
        operand = lifetimes.operands.get(operand_id)
        if operand is None or operand.role in CONSTANT_ROLES:
            continue
        size = byte_size(operand) or 0
        place = next((each for each in operand.placements if each.holds is None), None)
        blocks += [lifetimes.block(operand, size, span, place) for span in spans]
    mark_handovers(blocks)
    return blocks


def live_bytes(blocks: list[Block]) -> list[tuple[int, int]]:
    """Each step at which the live bytes change, with their number from there on."""
    changes: Counter[int] = Counter()
    for block in blocks:
        if block.end > block.first:
            changes[block.first] += block.size
            changes[block.end] -= block.size
    total = 0
    return [(step, total := total + changes[step]) for step in sorted(changes)]


def peak(blocks: list[Block]) -> tuple[int, int]:
    """The first step with the most live bytes, and those bytes."""
    return max(live_bytes(blocks), key=lambda change: change[1], default=(0, 0))


def _graph_memory(graph: Graph) -> GraphMemory:
    lifetimes = Lifetimes(graph)
    blocks = tensor_blocks(lifetimes)
    peak_step, peak_bytes = peak(blocks)
    live = [block for block in blocks if block.first <= peak_step < block.end]
    live.sort(key=lambda block: (-block.size, block.operand.id))
    sizes = {block.operand.id: block.size or byte_size(block.operand) for block in blocks}
    constants = [
        operand
        for operand in graph.operands
        if operand.role in CONSTANT_ROLES and lifetimes.root(operand.id) == operand.id
    ]
    return GraphMemory(
        graph.name,
        peak_bytes,
        peak_step,
        next((op.id for step, op, _ in lifetimes.steps if step >= peak_step), None),
        [block.operand.id for block in live],
        sum(size is None for size in sizes.values()),
        sum(byte_size(operand) or 0 for operand in constants),
        [Lifetime(b.operand.id, sizes[b.operand.id], b.first, b.last) for b in blocks],
    )


def _arena_memory(module: Module) -> list[ArenaMemory]:
    found = {each.name: ArenaMemory(each.name, each.size, 0, 0, None) for each in module.arenas}
    for (name, _), blocks in planned_blocks(module).items():
        arena = found.setdefault(name, ArenaMemory(name, None, 0, 0, None))
        arena.without_reuse += sum(block.size for block in blocks)
        arena.lower_bound = max(arena.lower_bound, peak(blocks)[1])
        # With nothing known to lie in an arena, nothing is known of its waste.
        arena.waste = None if arena.size is None else arena.size - arena.lower_bound
    return list(found.values())
