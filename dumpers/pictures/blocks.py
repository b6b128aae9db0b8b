"""One graph in DOT, as the blocks of its outline.

A block within the depth is a frame around what it holds, and a deeper one is a box with its
totals. Of equal blocks only the first is drawn, and it stands for the others.
"""

from collections.abc import Iterator
from itertools import count

from irdump.dumpers.pictures.markup import small, stacked, text
from irdump.dumpers.pictures.numbering import Numbered
from irdump.dumpers.pictures.operations import Picture
from irdump.dumpers.pictures.parts import Node, Part
from irdump.dumpers.pictures.totals import Totals
from irdump.dumpers.reports.tables import format_count, format_seconds, format_size
from irdump.notation.literals import counted

_MOST_SINGLE_TERMINALS = 6


class BlockPicture(Picture):
    def __init__(
        self, numbered: Numbered, totals: Totals, colours: dict[str, str], depth: int
    ) -> None:
        super().__init__(numbered.flow, f"g{numbered.number}", colours)
        self.numbered, self.totals = numbered, totals
        self.owners: dict[int, str] = {}
        self.copies: dict[int, dict[Part, int]] = {}
        """For an operation inside opened groups, which copy of each it is in."""
        nodes = numbered.root.nodes if depth else [numbered.root]
        self.body = list(self._nodes(nodes, depth))

    def owner(self, position: int) -> str:
        return self.owners[position]

    def lines(self) -> Iterator[str]:
        yield from self.body
        edges: dict[tuple[str, str], dict[int, None]] = {}
        entries: dict[int, set[str]] = {}
        exits: dict[int, set[str]] = {}
        for operand_id, source, target in self.flow.links:
            if target is None:
                exits.setdefault(operand_id, set() if source is None else {self.owner(source)})
            elif source is None:
                entries.setdefault(operand_id, set()).add(self.owner(target))
            elif self._is_shown(source, target):
                edges.setdefault((self.owner(source), self.owner(target)), {})[operand_id] = None
        numbers = count()
        for terminals, is_exit in ((entries, False), (exits, True)):
            for operand_ids in _bundled(terminals):
                first, node = operand_ids[0], f"{self.prefix}_end{next(numbers)}"
                name = self.name(first) + _more(operand_ids)
                yield self.terminal(node, "output" if is_exit else self.role(first), name)
                for other in sorted(terminals[first]):
                    edges[(other, node) if is_exit else (node, other)] = dict.fromkeys(operand_ids)
        for (tail, head), carried in edges.items():
            label = self.edge_label(next(iter(carried))) + _more(list(carried))
            yield f"  {tail} -> {head} [label=<&nbsp;{label}&nbsp;>]\n"

    def _is_shown(self, source: int, target: int) -> bool:
        """Return False for a link inside a box, or inside a group but not in its first copy."""
        ours, theirs = self.copies.get(source, {}), self.copies.get(target, {})
        is_repeated = any(ours[group] or theirs[group] for group in ours.keys() & theirs.keys())
        return self.owner(source) != self.owner(target) and not is_repeated

    def _nodes(self, nodes: list[Node] | list[Part], depth: int) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, int):
                self.owners[node] = super().owner(node)
                yield self.node(node)
            elif depth > 1:
                yield from self._frame(node, depth)
            else:
                yield self._box(node)

    def _frame(self, part: Part, depth: int) -> Iterator[str]:
        yield f"  subgraph cluster_part{self.numbered.parts[part]} {{\n"
        yield f'  label=<{self._title(part)}>; labeljust=l; style=rounded; color="#999999"\n'
        shown = part.parts[0] if part.kind == "copies" else part
        yield from self._nodes(shown.nodes, depth - 1)
        yield "  }\n"
        for number, copy in enumerate(part.parts if part.kind == "copies" else ()):
            assert copy.block and shown.block
            for position, twin in zip(copy.block.walk(), shown.block.walk(), strict=True):
                self.owners[position] = self.owners.get(twin, self.entry or "")
                self.copies[position] = self.copies.get(twin, {}) | {part: number}

    def _box(self, part: Part) -> str:
        node, total = f"part{self.numbered.parts[part]}", self.totals.parts[part]
        self.entry = self.entry or node
        self.owners.update(dict.fromkeys(part.positions(), node))
        weights, (formula, uncounted, seconds) = total.weight_bytes, total.cost
        macs = self.totals.numbering.costs.at_default(formula)
        amounts = [
            counted(total.operations, "operation"),
            weights and f"{format_size(weights)} of weights",
            macs and f"{'at least ' if uncounted else ''}{format_count(macs)} MACs",
            seconds and format_seconds(seconds),
        ]
        types = (f"{number:,} {name}" for name, number in total.counts("type")[:3])
        rows = [", ".join(str(amount) for amount in amounts if amount), ", ".join(types)]
        label = stacked([self._title(part), *(small(text(row, 80)) for row in rows)])
        backends = [name for name, _ in total.counts("backend")]
        colour = self.colours.get(backends[0], "white") if len(backends) == 1 else "white"
        border = "peripheries=2" if part.kind == "copies" else "penwidth=1.5"
        return f'  {node} [label=<{label}>, fillcolor="{colour}", {border}]\n'

    def _title(self, part: Part) -> str:
        copies = f" x {len(part.parts):,}" if part.kind == "copies" else ""
        return f"<b>{text(self.numbered.titles[part])}</b>{copies}"


def _more(operand_ids: list[int]) -> str:
    return f" and {len(operand_ids) - 1:,} more" if operand_ids[1:] else ""


def _bundled(terminals: dict[int, set[str]]) -> list[list[int]]:
    """Return the operands of each terminal to draw. Of many, those with the same nodes are one."""
    are_many = len(terminals) > _MOST_SINGLE_TERMINALS
    bundles: dict[object, list[int]] = {}
    for operand_id, nodes in terminals.items():
        bundles.setdefault(frozenset(nodes) if are_many else operand_id, []).append(operand_id)
    return list(bundles.values())
