"""The facts of the page for a diff."""

from collections.abc import Mapping

from irdump.analysis.compare.changes import Change, Occurrence, Place
from irdump.analysis.compare.diff import Diff
from irdump.analysis.compare.wording import heading
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.records import Records
from irdump.dumpers.html.tables import given
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbering
from irdump.model import Module
from irdump.model.paths import ShortPaths
from irdump.notation.full import short_graph_text
from irdump.notation.literals import printable
from irdump.structure.blocks.trees import Block
from irdump.transforms.inference import with_shapes

_MOST_LINES = 60
_LONGEST_LINE = 600
_MOST_NEIGHBOURS = 6

Partners = Mapping[tuple[str, int], tuple[str, int]]


def sides_of(result: Diff) -> tuple["Side", "Side"]:
    backwards = {partner: operation for operation, partner in result.paired.items()}
    return Side(result.modules[0], result.paired), Side(result.modules[1], backwards)


def facts(result: Diff, sides: tuple["Side", "Side"], titles: tuple[str, str]) -> Facts:
    """Return both modules, and where each change lies in them."""
    models = [
        Records(side.numbering, {}).facts(title) for side, title in zip(sides, titles, strict=True)
    ]
    return {
        "models": models,
        "changes": [_change(change, *sides) for change in result.changes],
        "conclusion": "; ".join(map(str.strip, result.conclusion.splitlines())),
    }


class Side:
    """One module, and the partner of each of its operations in the other."""

    def __init__(self, module: Module, partners: Partners) -> None:
        # A change is drawn with its surroundings, so no blocks are needed.
        flat = {
            graph.name: Block(graph.name, list(range(len(graph.operations))))
            for graph in module.graphs
        }
        self.paths = ShortPaths(module)
        stated = self.paths.module(module)
        self.stated = stated.graphs_by_name()
        """The full lines show what the files state, which is what was compared."""
        self.numbering = Numbering(with_shapes(stated), flat, shows_values=False)
        self.partners = partners

    def place(self, place: Place, context: list[tuple[str, int]], in_full: bool) -> Facts:
        """Return the place, with full or compact lines. `context` is shown if it holds nothing."""
        graphs = self.numbering.graphs
        targets: list[str] = []
        lines: list[str] = []
        if numbered := graphs.get(place.graph) if place.graph is not None else None:
            graph = self.stated[numbered.graph.name]
            operations = list(filter(None, map(graph.operation, place.operations)))
            results = {result for operation in operations for result in operation.outputs}
            operands = [operand_id for operand_id in place.operands if operand_id not in results]
            targets += [numbered.target(None, operand_id) for operand_id in operands]
            targets += [numbered.target(operation.id, None) for operation in operations]
            text = graph.derived(short_graph_text)
            if in_full or not operations:
                lines += map(text.operand, filter(None, map(graph.operand, operands)))
            if in_full:
                lines += map(text.operation, operations)
            else:
                positions = [numbered.positions[operation.id] for operation in operations]
                listed = list(filter(numbered.text.is_listed, positions)) or positions
                lines += [f"{numbered.text.line(at)}  {numbered.text.types(at)}" for at in listed]
            if lines[_MOST_LINES:]:
                lines[_MOST_LINES:] = [f"... {len(lines):,} in all"]
        is_nested = place.graph not in (None, self.numbering.module.main.name)
        where = (f"graph {place.graph}" if is_nested else None, place.scope, place.location)
        return {
            "targets": [target for target in targets if target[0] != "b"],
            "context": [graphs[name].target(operation_id, None) for name, operation_id in context],
            "lines": [shortened(line, _LONGEST_LINE) for line in lines],
            "where": printable(", ".join(filter(None, where))),
        }

    def neighbours_opposite(self, place: Place) -> list[tuple[str, int]]:
        """Return the other side's partners of the operations next to the place."""
        if place.graph is None:
            return []
        numbered = self.numbering.graphs[place.graph]
        index, operations = numbered.flow.index, numbered.graph.operations
        near = {
            other
            for position in map(numbered.positions.get, place.operations)
            if position is not None
            for other in index.producers[position] + index.consumers[position][:_MOST_NEIGHBOURS]
        }
        for operand_id in place.operands:
            near.update(index.readers.get(operand_id, [])[:_MOST_NEIGHBOURS])
        partners = (self.partners.get((place.graph, operations[at].id)) for at in sorted(near))
        return list(filter(None, partners))[:_MOST_NEIGHBOURS]


def _change(change: Change, a: Side, b: Side) -> Facts:
    # The page shows the kind and the count, with which the heading starts, by themselves.
    title = heading(change).partition(" x ")[2]
    return {
        "kind": change.kind,
        "heading": printable(
            a.paths.text(title + (f" ({change.detail})" if change.detail else ""))
        ),
        "occurrences": [_occurrence(occurrence, a, b) for occurrence in change.occurrences],
    }


def _occurrence(occurrence: Occurrence, a: Side, b: Side) -> Facts:
    # A compact line may leave out the very field that changed.
    old, new = a.paths.text(occurrence.old or ""), b.paths.text(occurrence.new or "")
    values = [shortened(value, _LONGEST_LINE) for value in (old, new)]
    sides = [
        side.place(
            place, [] if place.operations else other.neighbours_opposite(opposite), any(values)
        )
        for side, place, other, opposite in (
            (a, occurrence.a, b, occurrence.b),
            (b, occurrence.b, a, occurrence.a),
        )
    ]
    return given(sides=sides, values=values if any(values) else None)
