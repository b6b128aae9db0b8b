"""The tree of blocks in each graph. Scopes give it where they can, and structure elsewhere."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from irdump.model import Graph, Module
from irdump.model.names import Numbers
from irdump.model.nesting import Nesting
from irdump.model.scopes import Scope, folded_names, shared_scope
from irdump.operators import dialect_of
from irdump.operators.dialect import Dialect
from irdump.structure.blocks.calls import with_calls
from irdump.structure.blocks.names import block_name, block_words
from irdump.structure.blocks.repeats import Part, layered
from irdump.structure.blocks.signatures import Node, Signatures
from irdump.structure.blocks.wiring import Wiring

MAX_DEPTH = 24
"""Deeper scopes count as the one at this depth, so code may recurse over blocks."""

# Inside a scope, structure is consulted only where names leave this many operations in a heap.
_FEWEST_LOOSE = 64
_SMALL_SCOPE = 4
_MOST_NAMES_LISTED = 4


@dataclass(slots=True, eq=False)
class Block:
    """Blocks with one `signature` have the same structure and shapes, whatever their weights.

    Their `operations` and `blocks` then correspond, item by item.
    """

    name: str
    operations: list[int] = field(default_factory=list)
    """The positions in the graph of the operations that lie in no inner block."""
    blocks: list["Block"] = field(default_factory=list)
    signature: int = -1
    is_scope: bool = True
    """False for a block that was found by structure, whose name is made up."""

    def walk(self) -> Iterator[int]:
        """Yield the position of every operation inside. Equal blocks yield corresponding ones."""
        waiting = [self]
        while waiting:
            block = waiting.pop()
            yield from block.operations
            waiting += reversed(block.blocks)


class Group(NamedTuple):
    """Equal blocks under one parent, with a name for all of them such as `layer.{0..5}`."""

    name: str
    blocks: list[Block]


def block_trees(module: Module) -> dict[str, Block]:
    """Return the tree of each graph by its name. Signatures compare between these trees only."""
    numbers = Numbers[Hashable]()
    signatures = Signatures(numbers)
    dialect = dialect_of(module)
    nesting = Nesting(module)
    called = {name for names in nesting.callees.values() for name in names}
    trees: dict[str, Block] = {}
    signed: dict[str, int] = {}
    for graph in nesting.callees_first:
        name, wiring = graph.name, Wiring(graph, dialect, numbers, signed)
        trees[name] = root = _Builder(wiring, dialect).tree()
        if name in called:
            signed[name] = _sign(root, wiring, signatures, numbers)
        else:
            for block in root.blocks:
                _signed(block, wiring, signatures)
            root.signature = numbers["graph", name]
    return {name: trees[name] for name in nesting.graphs}


def block_paths(tree: Block) -> dict[int, Scope]:
    """Return, for each position, the names of the blocks around it."""
    paths: dict[int, Scope] = {}
    waiting: list[tuple[Block, Scope]] = [(tree, ())]
    for block, path in waiting:
        paths.update(dict.fromkeys(block.operations, path))
        waiting += [(inner, (*path, inner.name)) for inner in block.blocks]
    return paths


def folded(blocks: list[Block]) -> list[Group]:
    """Return the blocks with equal ones in a group, in order of each group's first."""
    equal: dict[int, list[Block]] = {}
    for block in blocks:
        equal.setdefault(block.signature, []).append(block)
    return [Group(group_name([block.name for block in same]), same) for same in equal.values()]


def group_name(names: list[str]) -> str:
    """Return `layer.{0..5}` or `{query,key,value}` for the names of equal blocks."""
    short = folded_names(names) if names[1:] else names
    if len(short) == 1:
        return short[0]
    return f"{{{','.join(short[:_MOST_NAMES_LISTED])}{',...' * (len(short) > _MOST_NAMES_LISTED)}}}"


def _sign(root: Block, wiring: Wiring, signatures: Signatures, numbers: Numbers[Hashable]) -> int:
    """Set and return a called graph's signature, which covers the order of its ends."""
    graph, node = wiring.graph, _signed(root, wiring, signatures)
    inputs = {operand_id: at for at, operand_id in enumerate(graph.inputs)}
    inputs |= {
        result: at
        for at, result in enumerate(
            (result for at in node.positions for result in graph.operations[at].outputs),
            len(graph.inputs),
        )
        if result not in inputs
    }
    ends = [operand_id for _, operand_id in node.inputs] + graph.outputs + graph.inputs
    root.signature = numbers["graph", node.label, *map(inputs.get, ends)]
    return root.signature


def _signed(block: Block, wiring: Wiring, signatures: Signatures) -> Node:
    labels, edges, own = wiring.labels, wiring.edges, block.operations
    nodes = [Node(labels[position], edges[position], (position,)) for position in own]
    nodes += [_signed(inner, wiring, signatures) for inner in block.blocks]
    node, order = signatures.sign(nodes)
    if order:
        block.operations = [own[at] for at in order[: len(own)]]
        block.blocks = [block.blocks[at - len(own)] for at in order[len(own) :]]
    block.signature = node.label
    return node


class _Builder:
    def __init__(self, wiring: Wiring, dialect: Dialect) -> None:
        self.wiring, self.dialect = wiring, dialect
        self.graph: Graph = wiring.graph
        self.scopes = with_calls(self.graph, _scopes(wiring))
        self.starts: dict[Block, int] = {}

    def tree(self) -> Block:
        return self._block(self.graph.name, self.wiring.order, 0)

    def _block(self, name: str, positions: list[int], depth: int) -> Block:
        block, scopes = Block(name), self.scopes
        inner: dict[str, list[int]] = {}
        for position in positions:
            if len(scopes[position]) > depth:
                inner.setdefault(scopes[position][depth], []).append(position)
            else:
                block.operations.append(position)
        if len(positions) >= _FEWEST_LOOSE or (not inner and not depth and positions):
            self._find_layers(block, inner, positions, is_bare=not inner and not depth)
        block.blocks += [self._block(key, inner[key], depth + 1) for key in inner]
        if len(block.blocks) > 1 and inner:
            block.blocks.sort(key=self._first_step)
        return block

    def _first_step(self, block: Block) -> int:
        """Return the position at which the block starts. Constants, often listed first, go last."""
        if block in self.starts:
            return self.starts[block]
        edges, positions = self.wiring.edges, block.walk()
        return min(block.operations or positions, key=lambda at: (not edges[at], at))

    def _is_small(self, positions: list[int]) -> bool:
        """Return whether the scope has next to no operations, beside those that unpack weights."""
        if not _SMALL_SCOPE <= len(positions) <= 3 * _SMALL_SCOPE:
            return len(positions) < _SMALL_SCOPE
        edges, on_weights = self.wiring.edges, set[int]()
        for position in positions:
            if all(producer in on_weights for producer, _ in edges[position]):
                on_weights.add(position)
        return len(positions) - len(on_weights) < _SMALL_SCOPE

    def _find_layers(
        self, block: Block, inner: dict[str, list[int]], positions: list[int], is_bare: bool
    ) -> None:
        """Where scopes tell little, put layers in the place of the loose operations."""
        small = {at: name for name in inner if self._is_small(inner[name]) for at in inner[name]}
        loose = {*block.operations, *small}
        if not is_bare and len(loose) < max(_FEWEST_LOOSE, len(positions) // 2):
            return
        parts, outside = layered(self.wiring, [at for at in positions if at in loose])
        series: dict[int | None, list[Part]] = {}
        for part in parts:
            series.setdefault(part.series, []).append(part)
        series.pop(None, None)
        if not parts or (not is_bare and 2 * self._covered(series.values(), small) < len(loose)):
            return
        for name in set(small.values()):
            del inner[name]
        block.operations = sorted(outside)
        names = {at: block_name(self.graph, self.dialect, series[at][0].path) for at in series}
        named = []
        for part in parts:
            if part.series is not None:
                named.append((names[part.series], part))
            elif len(part.positions) >= _SMALL_SCOPE:
                named.append((block_name(self.graph, self.dialect, part.path), part))
            else:
                block.operations += part.positions
        counts = Counter([*inner, *(name for name, _ in named)])
        numbers: Counter[str] = Counter()
        for name, part in named:
            numbered = f"{name}.{numbers[name]}" if counts[name] > 1 else name
            numbers[name] += 1
            block.blocks.append(Block(numbered, part.positions, is_scope=False))
            self.starts[block.blocks[-1]] = part.path[0]

    def _covered(self, series: Iterable[list[Part]], small: dict[int, str]) -> int:
        """Return how many operations lie in layers that say more than the small scopes do.

        Reshapes that come twice do not, nor do layers that are those very scopes.
        """
        covered = 0
        for layers in series:
            path = layers[0].path
            is_scope = path[0] in small and len(set(map(small.get, path))) == 1
            if not is_scope and (layers[2:] or block_words(self.graph, self.dialect, path)):
                covered += sum(len(layer.positions) for layer in layers)
        return covered


def _scopes(wiring: Wiring) -> list[Scope]:
    """Return each operation's scope. One without takes the scope that encloses its neighbours.

    Optimisers leave the operations that they add without one, in the midst of a layer.
    """
    scopes = [operation.scope[:MAX_DEPTH] for operation in wiring.graph.operations]
    if all(scopes) or not any(scopes):
        return scopes
    bare = [at for at in wiring.order if not scopes[at] and at not in wiring.aliases]

    def enclosing(neighbours: list[Scope | None]) -> Scope | None:
        known = [scope for scope in neighbours if scope is not None]
        return shared_scope(known) if known else None

    # None stands for "computed from weights alone".
    above: dict[int, Scope | None] = {}
    inputs = set(wiring.graph.inputs)
    for position in bare:
        edges = wiring.edges[position]
        if not inputs.isdisjoint(wiring.graph.operations[position].outputs):
            above[position] = ()
            continue
        above[position] = enclosing(
            [above.get(at, scopes[at]) if at >= 0 else () for at, _ in edges]
        )
    below: dict[int, Scope] = {}
    for position in reversed(bare):
        users = wiring.consumers[position]
        if above[position] is None:
            scopes[position] = enclosing([scopes[at] for at in users]) or ()
        else:
            below[position] = enclosing([below.get(at, scopes[at]) for at in users]) or ()
            scopes[position] = enclosing([above[position], below[position]]) or ()
    return scopes
