"""Numbers the operations, values and parts of all graphs, as pictures refer to them."""

from dataclasses import dataclass

from irdump.analysis.cost import Costs
from irdump.dumpers.compact.lines import CompactText
from irdump.dumpers.compact.values import small_values
from irdump.dumpers.pictures.flow import Flow
from irdump.dumpers.pictures.parts import Part, part_tree, titles
from irdump.model import Graph, Module
from irdump.model.index import present
from irdump.model.scopes import Scope
from irdump.structure.blocks.trees import Block


@dataclass(slots=True)
class Numbered:
    """One graph, with the numbers for what it holds."""

    graph: Graph
    number: int
    flow: Flow
    text: CompactText
    root: Part
    first_operation: int
    first_value: int
    positions: dict[int | None, int]
    """By operation id."""
    values: dict[int, int]
    """By operand id. Ids that are used and never declared have a number too."""
    parts: dict[Part, int]
    """Each comes before those inside it."""
    homes: list[Part]
    """For each position, the innermost part that holds it."""
    titles: dict[Part, str]
    paths: dict[Part, Scope]
    """The names of the blocks down to each part."""

    def target(self, operation_id: int | None, operand_id: int | None) -> str:
        """Return `o7` or `v7` for the first of the ids that exists, or else the graph's `b0`."""
        if operation_id in self.positions:
            return f"o{self.first_operation + self.positions[operation_id]}"
        if operand_id is not None and operand_id in self.values:
            return f"v{self.values[operand_id]}"
        return f"b{self.parts[self.root]}"


class Numbering:
    """A module's graphs by name, and the calls that lead to them."""

    def __init__(self, module: Module, trees: dict[str, Block], shows_values: bool = True) -> None:
        """`shows_values` is whether lines have what shape arithmetic comes to in its place."""
        self.module = module
        self.costs = Costs(module)
        self.graphs: dict[str, Numbered] = {}
        known = small_values(self.costs.dialect) if shows_values else {}
        operations = values = parts = 0
        for graph in module.graphs:
            flow = Flow(graph)
            root = part_tree(flow, trees[graph.name])
            homes = [root] * len(graph.operations)
            walked = list(root.walk())
            for part in walked:
                for position in part.operations:
                    homes[position] = part
            numbered = self.graphs[graph.name] = Numbered(
                graph=graph,
                number=len(self.graphs),
                flow=flow,
                text=CompactText(graph, self.costs.dialect, known.get(graph.name, {})),
                root=root,
                first_operation=operations,
                first_value=values,
                positions={operation.id: at for at, operation in enumerate(graph.operations)},
                values={operand_id: at for at, operand_id in enumerate(_ids(graph), values)},
                parts={part: at for at, part in enumerate(walked, parts)},
                homes=homes,
                titles=titles(root),
                paths=_paths(walked),
            )
            operations += len(graph.operations)
            values += len(numbered.values)
            parts += len(numbered.parts)
        self.callers: dict[str, tuple[str, int]] = {}
        """For each called graph, the graph and position of its first call. These form no cycle."""
        for graph in self.costs.graphs:
            for position, callee, *_ in self.costs.sites[graph.name]:
                self.callers.setdefault(callee, (graph.name, position))


def _paths(parts: list[Part]) -> dict[Part, Scope]:
    paths: dict[Part, Scope] = {parts[0]: ()}
    for part in parts:
        for child in part.parts:
            paths[child] = (*paths[part], child.name) if child.kind == "block" else paths[part]
    return paths


def _ids(graph: Graph) -> list[int]:
    ids = [*(operand.id for operand in graph.operands), *graph.inputs, *graph.outputs]
    for operation in graph.operations:
        ids += operation.inputs + operation.dependencies + operation.outputs
    return present(dict.fromkeys(ids))
