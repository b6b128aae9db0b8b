"""An estimate of tensor memory, and how much of a plan's arenas is waste."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from irdump.analysis.cost import stored_weights
from irdump.analysis.default_sizes import at_default_sizes
from irdump.analysis.memory.caches import Cache, kv_cache
from irdump.model import Graph, Module, Operation, byte_size
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES, data_reads
from irdump.model.paths import ShortPaths
from irdump.model.reprs import short_repr
from irdump.model.scopes import scope_text
from irdump.operators import dialect_of
from irdump.operators.calls import calls
from irdump.operators.constants import Constants
from irdump.operators.sharing import Sharing
from irdump.structure.lifetimes import Block, Lifetimes, mark_handovers, planned_blocks
from irdump.structure.owners import Pair, Tensor, split
from irdump.transforms.inference import with_shapes


@dataclass(slots=True)
class Lifetime:
    operand: int
    bytes: int | None
    first: int
    last: int
    element: list[int] | None = None
    """The indices that lead to this array, where the operand is a tuple."""
    is_at_peak: bool = False
    padding_bytes: int = 0
    """How much of `bytes` its layout adds, as by filling up tiles."""


@dataclass(slots=True)
class Saved:
    """A tensor of the forward pass that the backward pass reads."""

    operand: int
    bytes: int | None
    scope: str | None = None
    location: str | None = None
    """The line that made it. An input has none."""


@dataclass(slots=True, repr=False)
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
    """Bytes that several constants share count once, in the first graph that has them."""
    lifetimes: list[Lifetime]
    peak_scope: str | None = None
    peak_location: str | None = None
    foldable_bytes: int = 0
    """How much of the peak is computed from constants alone."""
    contradicted: list[int] = field(default_factory=list)
    """The operands whose stated shape contradicts the inferred one, by which they are counted."""
    is_kernel: bool = False
    """Whether the graph is the inside of a kernel, such as a fusion, and takes no memory."""
    padding_bytes: int = 0
    """How much of the peak is padding."""
    saved: list[Saved] = field(default_factory=list)
    """What is kept for the backward pass, largest first. Weights are not listed."""

    __repr__ = short_repr


@dataclass(slots=True)
class ArenaMemory:
    name: str
    size: int | None
    without_reuse: int
    lower_bound: int
    waste: int | None


@dataclass(slots=True, repr=False)
class Memory:
    graphs: list[GraphMemory]
    arenas: list[ArenaMemory]
    guessed_size: int | None = None
    """The size that every unnamed dimension was given. With one, all figures are guesses."""
    default_sizes: dict[str, int] = field(default_factory=dict)
    """The size that the figures take for each symbol that is not bound."""
    cache: Cache | None = None
    """A decoder's keys and values."""

    __repr__ = short_repr


def memory(module: Module) -> Memory:
    """Return the peak of live bytes in each graph, and the figures of each arena."""
    return memory_of_typed(with_shapes(module, for_costs=True))


def memory_of_typed(module: Module) -> Memory:
    """Return `memory` for a module that has been through `with_shapes`."""
    with paused_collector():
        module, sizes = at_default_sizes(module)
        dialect, constants = dialect_of(module), Constants(module)
        constant_bytes: Counter[str] = Counter()
        for (graph, operand), *_ in stored_weights(module):
            constant_bytes[graph.name] += (byte_size(operand) or 0) + dialect.padding(operand)
        graphs = [
            _graph_memory(graph, dialect, constants, constant_bytes[graph.name])
            for graph in module.graphs
        ]
        paths = ShortPaths(module)
        for figures in graphs:
            figures.peak_location = paths.location(figures.peak_location)
            for saved in figures.saved:
                saved.location = paths.location(saved.location)
        cache = kv_cache(dialect, constants)
        return Memory(graphs, _arena_memory(module), module.guessed_size, sizes, cache)


def tensor_blocks(lifetimes: Lifetimes) -> list[Block]:
    """Return a block for each span of each tensor but the constants. Unsized ones have size 0."""
    blocks = []
    for tensor, spans in lifetimes.spans.items():
        operand = lifetimes.operands.get(split(tensor)[0])
        if operand is not None and operand.role not in CONSTANT_ROLES:
            size, place = lifetimes.size(tensor) or 0, lifetimes.place(tensor)
            blocks += [lifetimes.block(tensor, size, span, place) for span in spans]
    for block in _held_by_caller(lifetimes, blocks) if lifetimes.steps else ():
        block.first, block.last = lifetimes.steps[0][0], lifetimes.steps[-1][0]
        block.can_hand_over = block.can_take_over = False
    mark_handovers(blocks)
    _mark_overwrites(lifetimes, {block.tensor: block for block in blocks})
    return blocks


def _held_by_caller(lifetimes: Lifetimes, blocks: list[Block]) -> list[Block]:
    """Return the blocks of the inputs and captures, less those that the file gives up early.

    It does so by donating one, by writing over it, or by a plan that ends it or reuses its bytes.
    """
    graph = lifetimes.graph
    captures = [operand.id for operand in graph.operands if operand.outer is not None]
    given = set(lifetimes.tensors([*graph.inputs, *captures]))
    given -= {old for _, old in lifetimes.carried}
    donated = {
        (graph.inputs[at], path)
        for at, path in lifetimes.dialect.donated(graph)
        if at < len(graph.inputs)
    }
    places = [place for operand in graph.operands for place in operand.placements]
    plan_end = max((place.last or 0 for place in places), default=0)
    reused = _overlapping(blocks)

    def is_given_up(block: Block) -> bool:
        operand_id, path = split(block.tensor)
        place = lifetimes.place(block.tensor)
        return (
            any((operand_id, path[:length]) in donated for length in range(len(path) + 1))
            or len(lifetimes.spans[block.tensor]) > 1
            or block.tensor in reused
            or (place is not None and place.last is not None and place.last < plan_end)
        )

    return [block for block in blocks if block.tensor in given and not is_given_up(block)]


def _overlapping(blocks: list[Block]) -> set[Tensor]:
    """Return the tensors whose bytes a plan also gives to another, at whatever time."""
    placed = [block for block in blocks if block.arena is not None and block.size]
    tensors: set[Tensor] = set()
    furthest = None
    for block in sorted(placed, key=attrgetter("arena", "offset")):
        end = furthest.offset + furthest.size if furthest and furthest.arena == block.arena else 0
        if furthest and block.offset < end:
            tensors.update((furthest.tensor, block.tensor))
        if block.offset + block.size > end:
            furthest = block
    return tensors


def _mark_overwrites(lifetimes: Lifetimes, blocks: dict[Tensor, Block]) -> None:
    """Hand over what the dialect says is written over, where no plan has said so already."""

    def owning(pairs: Iterable[Pair]) -> Iterator[tuple[Block, Block]]:
        for tensors in pairs:
            later, earlier = (blocks.get(lifetimes.root(tensor)) for tensor in tensors)
            if later and earlier and later is not earlier and later.can_take_over:
                yield later, earlier

    taken: set[Tensor] = set()
    for later, earlier in owning(lifetimes.carried + lifetimes.joined):
        if earlier.first <= later.first <= earlier.last <= later.last:
            earlier.last, earlier.is_handed_over = later.first, True
            taken.add(later.tensor)

    for call in calls(lifetimes.graph):
        if not (reuses := lifetimes.dialect.reuses(call)):
            continue
        outputs, inputs = call.operation.outputs, call.operation.inputs
        for later, earlier in owning(lifetimes.pairs(reuses, outputs, inputs)):
            is_free = earlier.can_hand_over and not earlier.is_handed_over
            fits = (earlier.size, earlier.last, later.arena) == (later.size, later.first, None)
            if is_free and fits and later.tensor not in taken:
                earlier.is_handed_over = True
                taken.add(later.tensor)


def live_bytes(blocks: list[Block]) -> list[tuple[int, int]]:
    """Return each step at which the live bytes change, with their number from there on."""
    changes: Counter[int] = Counter()
    for block in blocks:
        if block.end > block.first:
            changes[block.first] += block.size
            changes[block.end] -= block.size
    total = 0
    return [(step, total := total + changes[step]) for step in sorted(changes)]


def peak(blocks: list[Block]) -> tuple[int, int]:
    """Return the first step with the most live bytes, and those bytes."""
    return max(live_bytes(blocks), key=lambda change: change[1], default=(0, 0))


def _graph_memory(
    graph: Graph, dialect: Sharing, constants: Constants, constant_bytes: int
) -> GraphMemory:
    figures = GraphMemory(graph.name, 0, 0, None, [], 0, constant_bytes, [])
    if dialect.is_kernel(graph):
        figures.is_kernel = True
        return figures
    lifetimes = Lifetimes(graph, dialect)
    blocks = tensor_blocks(lifetimes)
    figures.peak_step, figures.peak_bytes = peak(blocks)
    later = (operation for step, operation, _ in lifetimes.steps if step >= figures.peak_step)
    if operation := next(later, None):
        figures.peak_operation, figures.peak_location = operation.id, operation.location
        figures.peak_scope = scope_text(operation.scope) or None

    sizes = {block.tensor: block.size or lifetimes.size(block.tensor) for block in blocks}
    figures.unsized = sum(size is None for size in sizes.values())
    for block in blocks:
        is_live = block.first <= figures.peak_step < block.end
        path = list(split(block.tensor)[1]) or None
        span = (block.first, block.last)
        padding = lifetimes.padding(block.tensor)
        figures.lifetimes.append(
            Lifetime(block.operand.id, sizes[block.tensor], *span, path, is_live, padding)
        )
    live = at_peak(figures)
    figures.padding_bytes = sum(lifetime.padding_bytes for lifetime in live)
    figures.live = list(dict.fromkeys(lifetime.operand for lifetime in live))
    figures.foldable_bytes = _foldable_bytes(lifetimes, live, constants)
    figures.saved = _saved(lifetimes)
    figures.contradicted = [
        operand.id for operand in graph.operands if operand.inferred_shape is not None
    ]
    return figures


def _saved(lifetimes: Lifetimes) -> list[Saved]:
    """Return the tensors whose bytes the forward pass had first, and the backward pass reads."""
    steps = [operation for _, operation, _ in lifetimes.steps]
    if not any(operation.phase == "backward" for operation in steps):
        return []
    # By the tensor that owns the bytes: the last to be computed into them, and its operation.
    forward: dict[Tensor, tuple[Tensor, Operation | None]] = {}
    saved: dict[Tensor, Saved] = {}
    inputs = set(lifetimes.tensors(lifetimes.graph.inputs))
    for operation in steps:
        read = [lifetimes.root(tensor) for tensor in lifetimes.tensors(data_reads(operation))]
        if operation.phase == "forward":
            forward |= {
                root: (root, None) for root in read if root in inputs and root not in forward
            }
        for root in filter(forward.__contains__, read) if operation.phase == "backward" else ():
            tensor, maker = forward[root]
            operand = lifetimes.operands.get(split(tensor)[0])
            if operand and root not in saved:
                saved[root] = Saved(operand.id, lifetimes.size(root))
                if maker:
                    saved[root].scope = scope_text(maker.scope) or None
                    saved[root].location = maker.location
        for tensor in lifetimes.tensors(operation.outputs):
            root = lifetimes.root(tensor)
            operand = lifetimes.operands.get(split(tensor)[0])
            owner = lifetimes.operands.get(split(root)[0])
            if not owner or owner.role in (*CONSTANT_ROLES, "state"):
                continue
            if root == tensor or (operand and operand.updates is not None):
                forward.pop(root, None)
                forward |= {root: (tensor, operation)} if operation.phase == "forward" else {}
    return sorted(saved.values(), key=lambda entry: (-(entry.bytes or 0), entry.operand))


def at_peak(figures: GraphMemory) -> list[Lifetime]:
    """Return the lifetimes that make up the peak, largest first."""
    live = [lifetime for lifetime in figures.lifetimes if lifetime.is_at_peak]
    return sorted(live, key=lambda lifetime: (-(lifetime.bytes or 0), lifetime.operand))


def _foldable_bytes(lifetimes: Lifetimes, live: list[Lifetime], constants: Constants) -> int:
    """Return the live bytes that hold constants, and that nothing else is written over."""
    graph = lifetimes.graph
    fixed = {span.operand for span in live if constants.is_constant(graph, span.operand)}
    for tensor in lifetimes.tensors(lifetimes.operands) if fixed else ():
        if not constants.is_constant(graph, split(tensor)[0]):
            fixed.discard(split(lifetimes.root(tensor))[0])
    return sum(span.bytes or 0 for span in live if span.operand in fixed)


def _arena_memory(module: Module) -> list[ArenaMemory]:
    arenas = {
        arena.name: ArenaMemory(arena.name, arena.size, 0, 0, None) for arena in module.arenas
    }
    for (name, _), blocks in planned_blocks(module).items():
        arena = arenas.setdefault(name, ArenaMemory(name, None, 0, 0, None))
        arena.without_reuse += sum(block.size for block in blocks)
        arena.lower_bound = max(arena.lower_bound, peak(blocks)[1])
        # With nothing known to lie in an arena, nothing is known of its waste.
        arena.waste = None if arena.size is None else arena.size - arena.lower_bound
    return list(arenas.values())
