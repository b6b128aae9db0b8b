"""Lays the compact lines out under the headings of their blocks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from irdump.dumpers.compact.arithmetic import Arithmetic
from irdump.dumpers.compact.lines import CompactText, type_text
from irdump.dumpers.compact.values import small_values
from irdump.model import Graph, Module, exact
from irdump.model.checkpoints import holds_only_weights
from irdump.model.index import CONSTANT_ROLES, present, reads
from irdump.model.walks import postorder, reach
from irdump.notation.literals import counted, printable, quote, word
from irdump.notation.ranges import range_text
from irdump.notation.short import short_list, short_text
from irdump.operators import dialect_of
from irdump.operators.constants import Constants, Fixed
from irdump.structure.blocks.trees import Block, Group, block_trees, folded

_TYPE_COLUMN, _WIDTH = 72, 120
# A smaller block gets no heading. Its name follows its first line.
_FEWEST_UNDER_A_HEADING = 3
_MOST_INPUT_LINES = 12


@dataclass(slots=True, eq=False)
class Heading:
    """A block as it is listed: once, for all its copies."""

    name: str
    parent: "Heading | None"
    scope: tuple[str, ...]
    lines: int = 0
    location: str | None = None
    copies: list[Block] = field(default_factory=list)
    """The other blocks that it stands for."""

    def path(self) -> list["Heading"]:
        path: list[Heading] = []
        heading = self
        while heading.parent:
            path.append(heading)
            heading = heading.parent
        return path[::-1]


def listing(module: Module) -> Iterator[str]:
    origin = "" if module.format is None else f" of {word(module.format)}"
    yield f"// A compact listing{origin}, for the eye. It does not read back: --format text does.\n"
    dialect, trees, constants = dialect_of(module), block_trees(module), Constants(module)
    values = small_values(dialect)
    first: dict[int, str] = {}
    stand_ins = {name: first.setdefault(tree.signature, name) for name, tree in trees.items()}
    counts = Counter(stand_ins.values())
    for graph in module.graphs:
        if graph.name in counts:
            text = CompactText(
                graph, dialect, values[graph.name], lambda name: stand_ins.get(name, name)
            )
            yield "\n"
            listed = _GraphListing(graph, text, trees[graph.name], constants.fixed(graph))
            yield from listed.lines(counts[graph.name])


class _GraphListing:
    def __init__(self, graph: Graph, text: CompactText, tree: Block, fixed: Fixed) -> None:
        self.graph, self.text, self.tree, self.fixed = graph, text, tree, fixed
        self.listed = list(map(text.is_listed, range(len(graph.operations))))
        self.arithmetic = Arithmetic(text, tree)
        for position in self.arithmetic.nested.values():
            self.listed[position] = False
        self.has_ranges = any(operand.range is not None for operand in graph.operands)
        self.homes: dict[int, Heading] = {}
        self.tags: dict[int, str] = {}
        self.folded_into: dict[int, Heading] = {}
        self.copies: dict[int, list[int]] = {}
        """For an operation, those in the next copies of its block that its line stands for."""
        self._place(tree, Heading("", None, ()))

    def _place(self, block: Block, heading: Heading) -> None:
        self.homes.update(dict.fromkeys(block.operations, heading))
        operations = self.graph.operations
        locations = (operations[at].location for at in block.operations if self.listed[at])
        heading.location = next(filter(None, locations), None)
        places = {inner: at for at, inner in enumerate(block.blocks)}
        for group in folded(block.blocks):
            shown = sorted(at for at in group.blocks[0].walk() if self.listed[at])
            is_series = len(shown) >= _FEWEST_UNDER_A_HEADING and _is_series(group, places)
            for inner in group.blocks[: 1 if is_series else None]:
                if len(shown) < _FEWEST_UNDER_A_HEADING:
                    self.homes.update(dict.fromkeys(inner.walk(), heading))
                    first = min((at for at in inner.walk() if self.listed[at]), default=None)
                    if first is not None and inner.is_scope:
                        self.tags[first] = inner.name
                    continue
                name = group.name if is_series else inner.name
                below = Heading(name, heading, (*heading.scope, inner.name))
                below.copies = group.blocks[1:] if is_series else []
                for copy in below.copies:
                    self.folded_into.update(dict.fromkeys(copy.walk(), below))
                    self._note_varying(inner, copy)
                self._place(inner, below)

    def _note_varying(self, block: Block, copy: Block) -> None:
        graph = self.graph
        for ours, theirs in zip(block.walk(), copy.walk(), strict=True):
            self.copies.setdefault(ours, []).append(theirs)
            pairs = zip(graph.operations[ours].inputs, graph.operations[theirs].inputs, strict=True)
            for read, other in pairs:
                first, second = (None if at is None else graph.operand(at) for at in (read, other))
                if first and second and exact(first.value) != exact(second.value):
                    self.text.varying.add(first.id)

    def lines(self, equal_graphs: int) -> Iterator[str]:
        graph, text = self.graph, self.text
        ends = [short_list(ids, text.label) for ids in (graph.inputs, graph.outputs)]
        times = f"  // stands for {equal_graphs:,} equal graphs" if equal_graphs > 1 else ""
        yield f"graph {quote(graph.name)} ({ends[0]}) -> ({ends[1]}){times}\n"
        yield from self._given()
        if holds_only_weights(graph):
            yield f"  // only {counted(len(graph.operands), 'weight')}, which `outline` shows\n"
        handed_on = self._handed_on()
        current: list[Heading] = []
        last_location = None
        order = [position for position in self._order() if self.listed[position]]
        closing = self._closing(order)
        for position in order:
            if position in self.folded_into:
                continue
            operation = graph.operations[position]
            heading = self.homes[position]
            path = heading.path()
            for depth, entered in enumerate(path):
                if current[depth : depth + 1] != [entered]:
                    copies = f" x {len(entered.copies) + 1:,}" if entered.copies else ""
                    title = f"{'  ' * (depth + 1)}{printable(entered.name)}{copies}:"
                    last_location = entered.location
                    yield _columns(title, "", _place(entered.location, None))
            current = path
            line = "  " * (len(path) + 1) + self.arithmetic.line(position, heading.scope)
            remark = printable(self.tags.get(position, ""))
            if operation.location != last_location and not remark:
                remark = _place(operation.location, heading.location if path else last_location)
                last_location = operation.location
            elif any(f"{before}{remark}." in line for before in "( "):
                remark = ""  # A weight's name says it.
            about = f"{text.types(position)}  {self._range(position)}".strip()
            yield _columns(line, about, remark)
            for series in reversed(path):
                if closing.get(series) == position:
                    results = short_list(handed_on[series], text.label)
                    more = f"// {len(series.copies):,} more like it"
                    indent = "  " * (len(series.path()) + 1)
                    yield f"{indent}{more}{f', which give {results}' * bool(results)}\n"

    def _range(self, position: int) -> str:
        """Return the range of its results in a run, with those of all that its line stands for."""
        operations, operands = self.graph.operations, self.text.index.operands
        positions = reach([position], lambda at: self.copies.get(at, ())) if self.has_ranges else ()
        results = (
            operands.get(out) for at in positions for out in present(operations[at].outputs[:1])
        )
        return range_text(filter(None, results))

    def _closing(self, order: list[int]) -> dict[Heading, int]:
        """Return, for each series, its last line before the other copies begin."""
        closing: dict[Heading, int] = {}
        closed: set[Heading] = set()
        for position in order:
            if series := self.folded_into.get(position):
                closed.update([series] if series in closing else [])
            else:
                path = self.homes[position].path()
                closing |= {at: position for at in path if at.copies and at not in closed}
        return closing

    def _order(self) -> list[int]:
        """Return the file's order, unless that hops between blocks and its order means nothing.

        An optimiser may sort a graph breadth first, which interleaves all its branches.
        """
        graph, index, order = self.graph, self.text.index, list(self._file_order())
        is_bound = any(at.step is not None or not at.outputs for at in graph.operations)
        is_bound = is_bound or any(operand.updates is not None for operand in graph.operands)
        if is_bound or not graph.single_assignment:
            return order
        grouped = list(postorder(_by_block(self.tree), index.producers.__getitem__))
        return grouped if 3 * self._hops(grouped) < 2 * self._hops(order) else order

    def _hops(self, order: list[int]) -> int:
        homes = (self.homes[at] for at in order if self.listed[at] and at in self.homes)
        return sum(one is not other for one, other in pairwise(homes))

    def _file_order(self) -> Iterator[int]:
        """Yield the positions in file order, but work on weights alone just before its first user.

        Quantisers gather such operations at the top, far from their layers.
        """
        index, operations = self.text.index, self.graph.operations
        deferred = {
            at
            for at in self.fixed.operations
            if operations[at].inputs and operations[at].step is None
        }
        if not deferred:
            return iter(range(len(operations)))
        starts = sorted(range(len(operations)), key=deferred.__contains__)
        return postorder(starts, lambda at: filter(deferred.__contains__, index.producers[at]))

    def _given(self) -> Iterator[str]:
        """Yield a line for each value that no listed operation writes and that is no weight."""
        index = self.text.index
        given = [
            operand
            for operand in self.graph.operands
            if operand.id not in index.writers
            and operand.role not in CONSTANT_ROLES
            and (operand.id in index.readers or operand.role == "input")
        ]
        for operand in given[:_MOST_INPUT_LINES]:
            name = f" {short_text(printable(operand.name), 48)}" if operand.name else ""
            role = operand.role or ("view" if operand.view_of is not None else "undefined")
            source = operand.outer if operand.view_of is None else operand.view_of
            of = "" if source is None else f" of %{source}"
            about = f"{type_text(operand)}  {range_text([operand])}".strip()
            yield _columns(f"  {role} %{operand.id}{name}{of}", about, "")
        if given[_MOST_INPUT_LINES:]:
            yield f"  // and {counted(len(given) - _MOST_INPUT_LINES, 'more input')}\n"

    def _handed_on(self) -> dict[Heading, list[int]]:
        """Return, for each series, what its unlisted copies give to the rest of the graph."""
        index, operations = self.text.index, self.graph.operations
        used = set(present(self.graph.outputs))
        for position, operation in enumerate(operations):
            if position not in self.folded_into:
                used.update(reads(operation))
        handed: dict[Heading, list[int]] = {series: [] for series in self.folded_into.values()}
        for operand_id in sorted(used):
            writer = index.producer(operand_id, len(operations))
            if writer is not None and writer in self.folded_into and self.listed[writer]:
                handed[self.folded_into[writer]].append(operand_id)
        return handed


def _is_series(group: Group, places: dict[Block, int]) -> bool:
    """Return whether one of the equal blocks can stand for all.

    A query and a key have different jobs, and so have `norm1` and `norm2` with a block between.
    """
    first, *others = map(places.__getitem__, group.blocks)
    is_pair_apart = len(others) == 1 and others[0] > first + 1
    return not (group.name.startswith("{") or is_pair_apart)


def _by_block(block: Block) -> list[int]:
    """Return the positions block by block, with the blocks in the order of their ends."""
    members = [[position] for position in block.operations] + list(map(_by_block, block.blocks))
    members.sort(key=lambda positions: positions[-1:])
    return [position for positions in members for position in positions]


def _place(location: str | None, beside: str | None) -> str:
    """Return `model.py:12`, or `:12` in the same file as the place that it stands beside."""
    if location is None:
        return ""
    file, colon, line = location.rpartition(":")
    if beside and file == beside.rpartition(":")[0]:
        return printable(colon + line)
    return printable(location.replace("\\", "/").rpartition("/")[2])


def _columns(line: str, types: str, remark: str) -> str:
    """Return the line with the rest in a column beside it. A long one breaks between arguments."""
    right = "  ".join(filter(None, (types, remark and f"// {remark}")))
    room = _WIDTH - 2 - len(right)
    first, *pieces = line.split(", ") if len(line) > max(room, _TYPE_COLUMN) else [line]
    rows, indent = [first], " " * (len(line) - len(line.lstrip()) + 4)
    for piece in pieces:
        if len(rows[-1]) + 2 + len(piece) > max(room, _TYPE_COLUMN):
            rows[-1:] = f"{rows[-1]},", indent + piece
        else:
            rows[-1] += f", {piece}"
    rows[-1] = f"{rows[-1].ljust(min(room, _TYPE_COLUMN - 2))}  {right}" if right else rows[-1]
    return "\n".join(rows) + "\n"
