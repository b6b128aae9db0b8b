"""`outline`: the tree of blocks with the totals of each, and equal ones folded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from irdump.analysis.cost import Costs, stored_weights
from irdump.model import Graph, Module, byte_size
from irdump.model.checkpoints import is_checkpoint
from irdump.model.collector import paused_collector
from irdump.model.index import Index
from irdump.model.reprs import short_repr
from irdump.operators.expressions import Size, total
from irdump.operators.size_text import formula_text, identifiers
from irdump.structure.blocks.trees import Block, block_trees, group_name
from irdump.transforms.inference import with_shapes

# A subgraph that is small, or holds no product, counts as part of the operation that calls it.
_FEWEST_IN_A_SUBGRAPH = 16
_DEEPEST_SUBGRAPH = 40
_NEARLY_ALL = 0.999


@dataclass(slots=True, repr=False)
class Outline:
    """A block, or `repeats` equal ones. The figures are for one repeat, with all inside it."""

    name: str
    repeats: int = 1
    operations: int = 0
    weight_bytes: int = 0
    macs: int | None = 0
    """None where it rests on a symbol, or where there are products and none could be counted."""
    seconds: float | None = None
    """The mean over the repeats."""
    macs_unknown: int = 0
    unsized: int = 0
    """How many weights have no known size."""
    blocks: list["Outline"] = field(default_factory=list)
    macs_formula: str | None = "0"
    """The exact count in Python's arithmetic. The symbols are those of `summarize`."""
    default_macs: int = 0
    """The count at the default sizes, which the shares are of."""
    formula: Size = field(default=0, repr=False, metadata={"is_private": True})

    __repr__ = short_repr

    def add(self, other: "Outline") -> None:
        """Count the other's figures in, for all its repeats."""
        self.operations += other.operations * other.repeats
        self.weight_bytes += other.weight_bytes * other.repeats
        self.formula += other.formula * other.repeats
        self.macs_unknown += other.macs_unknown * other.repeats
        self.unsized += other.unsized * other.repeats
        if other.seconds is not None:
            self.seconds = (self.seconds or 0.0) + other.seconds * other.repeats


def outline(module: Module, *, depth: int | None = None) -> Outline:
    """Return the module as a tree of blocks, down to `depth` levels below the root.

    The root's figures are those of `summarize`. What several equal blocks share, such as a
    weight, counts once in the block around them.
    """
    with paused_collector():
        module = with_shapes(module, for_costs=True)
        return outline_with(module, Costs(module), depth)


def outline_with(module: Module, costs: Costs, depth: int | None = None) -> Outline:
    """Return `outline`, for a caller that has worked out the costs."""
    from irdump.analysis.outline.checkpoints import named_outline

    root = named_outline(module.main) if is_checkpoint(module) else _Totals(module, costs).root()
    text = cache(partial(formula_text, names=identifiers(costs.symbols)))
    level = [root]
    while level:
        for row in level:
            row.blocks = list(map(_collapsed, row.blocks))
            is_counted = bool(row.formula) or not row.macs_unknown
            row.macs = row.formula if is_counted and isinstance(row.formula, int) else None
            row.macs_formula = text(row.formula) if is_counted else None
            row.default_macs = costs.at_default(row.formula)
            row.blocks = [] if depth == 0 else row.blocks
        level = [inner for row in level for inner in row.blocks]
        depth = None if depth is None else depth - 1
    return root


class _Totals:
    def __init__(self, module: Module, costs: Costs) -> None:
        self.module, self.costs = module, costs
        self.trees = block_trees(module)
        self.top = Block(module.main.name)
        self.parents: dict[Block, Block] = {}
        self.repeated: set[Block] = set()
        self.own: dict[Block, Outline] = {self.top: Outline("")}
        self.homes: dict[str, list[Block]] = {}
        """For each graph, the block that each of its operations counts in."""

    def root(self) -> Outline:
        costs = self.costs
        one_run: dict[str, Size] = {}
        for graph in reversed(costs.graphs):
            called = [one_run[site.callee] * site.formula for site in costs.sites[graph.name]]
            one_run[graph.name] = total([*filter(None, costs.formulas[graph.name]), *called])
        callers: dict[str, list[tuple[str, int, Size]]] = {}
        shown: set[str] = set()
        tenth = sum(len(graph.operations) for graph in costs.graphs) / 10
        for graph in costs.graphs:
            sites = callers.get(graph.name, [])
            blocks = [self.homes[caller][position] for caller, position, _ in sites]
            if not sites or (
                len(graph.operations) >= _FEWEST_IN_A_SUBGRAPH
                and (
                    costs.dtypes[graph.name]
                    or one_run[graph.name]
                    or len(graph.operations) >= tenth
                )
                and len(set(blocks)) == 1
                and shown.issuperset(caller for caller, _, _ in sites)
                and len(self._path(blocks[0])) < _DEEPEST_SUBGRAPH
            ):
                shown.add(graph.name)
                self._show(graph, blocks[0] if blocks else self.top)
            else:
                home = self._home(blocks)
                self.homes[graph.name] = [home] * len(graph.operations)
                self._count(graph, home, range(len(graph.operations)), 0)
                for (caller, _, times), block in zip(sites, blocks, strict=True):
                    macs = one_run[graph.name] * times * costs.run_formulas[caller]
                    self.own[block].add(Outline("", formula=macs if caller in shown else 0))
            for position, callee, _, times in costs.sites[graph.name]:
                callers.setdefault(callee, []).append((graph.name, position, times))
        self._count_weights()

        order = {tree: at for at, tree in enumerate(self.trees.values())}
        self.top.blocks.sort(key=order.__getitem__)
        if len(self.top.blocks) > 1:
            return self._row(self.top)
        self.own[self.top.blocks[0]].add(self.own[self.top])
        return self._row(self.top.blocks[0])

    def _show(self, graph: Graph, host: Block) -> None:
        """Hang the graph's own tree under a block."""
        root = self.trees[graph.name]
        # The scopes of a subgraph start with those of its caller.
        while host is not self.top and len(root.blocks) == 1 and root.blocks[0].is_scope:
            root.operations += root.blocks[0].operations
            root.blocks = root.blocks[0].blocks
        host.blocks.append(root)
        self.parents[root] = host
        homes = self.homes[graph.name] = [root] * len(graph.operations)
        blocks = [root]
        for block in blocks:
            self.own[block] = Outline(block.name)
            self._count(graph, block, block.operations, self.costs.run_formulas[graph.name])
            for position in block.operations:
                homes[position] = block
            if block.blocks:
                counts = Counter(inner.signature for inner in block.blocks)
                self.repeated.update(b for b in block.blocks if counts[b.signature] > 1)
                self.parents.update(dict.fromkeys(block.blocks, block))
                blocks += block.blocks

    def _count(self, graph: Graph, block: Block, positions: Sequence[int], runs: Size) -> None:
        own, macs, operations = self.own[block], self.costs.formulas[graph.name], graph.operations
        own.operations += len(positions)
        counted: list[Size] = []
        for position in positions:
            if (formula := macs[position]) is None:
                own.macs_unknown += 1
            elif formula:
                counted.append(formula)
            if (seconds := operations[position].seconds) is not None:
                own.seconds = (own.seconds or 0.0) + seconds
        own.formula += total(counted) * runs if counted else 0

    def _count_weights(self) -> None:
        for sharers in stored_weights(self.module):
            blocks = []
            for graph, operand in sharers:
                index, homes = graph.derived(Index), self.homes[graph.name]
                positions = index.writers.get(operand.id) or index.readers.get(operand.id, [])
                blocks += [homes[position] for position in positions]
            own = self.own[self._home(blocks)]
            own.weight_bytes += (size := byte_size(sharers[0][1])) or 0
            own.unsized += size is None

    def _path(self, block: Block) -> list[Block]:
        """Return the blocks from the top down to this one."""
        path = [block]
        while path[-1] in self.parents:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def _home(self, users: list[Block]) -> Block:
        """Return the block that counts a weight or subgraph which those blocks share.

        That is the first of them. If it lies in a repeated block that does not hold them all, it is
        the parent of that block, so that the repeats keep equal figures.
        """
        distinct = list(dict.fromkeys(users))
        if len(distinct) < 2:
            return distinct[0] if distinct else self.top
        paths = list(map(self._path, distinct))
        shared = sum(len(set(level)) == 1 for level in zip(*paths, strict=False))
        for block in paths[0][shared:]:
            if block in self.repeated:
                return self.parents[block]
        return distinct[0]

    def _row(self, block: Block) -> Outline:
        row = self.own[block]
        row.name = block.name
        equal: dict[object, list[Outline]] = {}
        for inner in block.blocks:
            part = self._row(inner)
            equal.setdefault((inner.signature, _figures(part)), []).append(part)
        for rows in equal.values():
            inner_row = _folded(rows)
            row.add(inner_row)
            row.blocks.append(inner_row)
        return row


def _figures(row: Outline) -> tuple[object, ...]:
    """Return the figures that equal blocks must share to fold, so that the totals add up."""
    own = row.repeats, row.operations, row.weight_bytes, row.formula, row.macs_unknown, row.unsized
    return (*own, *map(_figures, row.blocks))


def _folded(rows: list[Outline], name: str | None = None) -> Outline:
    """Return one row for equal ones, with their mean time. A `name` is that of an inner row."""
    if len(rows) == 1:
        return rows[0]
    times = [row.seconds for row in rows if row.seconds is not None]
    return replace(
        rows[0],
        name=name or group_name([row.name for row in rows]),
        repeats=rows[0].repeats if name else len(rows),
        seconds=sum(times) / len(rows) if times else None,
        blocks=[
            _folded(list(same), same[0].name or " ")
            for same in zip(*(row.blocks for row in rows), strict=True)
        ],
    )


def _collapsed(row: Outline) -> Outline:
    """Return `encoder/layer.{0..5}` as one row where `encoder` holds no other operation."""
    while len(row.blocks) == 1:
        (inner,) = row.blocks
        # The weights that copies share lie in none of them. A few scalars are not worth a row.
        own = inner.weight_bytes * inner.repeats
        has_shared = inner.repeats > 1 and own < _NEARLY_ALL * row.weight_bytes
        if has_shared or row.operations != inner.operations * inner.repeats:
            break
        joint = "/" if row.operations else "."
        row = replace(
            inner, name=row.name + joint + inner.name, repeats=row.repeats * inner.repeats
        )
    return row
