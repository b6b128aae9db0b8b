"""The rules on what points elsewhere: to a subgraph, another operand or an arena."""

from collections.abc import Iterator
from operator import attrgetter

from irdump.analysis.checks.wiring import shown_path
from irdump.model import LINKS, Graph, Module, Operand, Placement, byte_size
from irdump.model.index import call_graph
from irdump.model.walks import cycles, shortest_cycle
from irdump.notation.literals import counted, format_type, quote
from irdump.operators.shapes import shapes_conflict
from irdump.plugin.interfaces import Finding
from irdump.structure.lifetimes import Block, collisions, planned_blocks

RULES = (
    "missing_subgraph",
    "recursive_subgraph",
    "link_id_range",
    "gradient_shape",
    "missing_arena",
    "placement_range",
    "placement_size",
    "overlap",
)

_link_fields = attrgetter(*LINKS, "outer")
_UNLINKED = (None,) * (len(LINKS) + 1)


def findings(module: Module) -> Iterator[Finding]:
    yield from _subgraphs(module)
    callers = module.callers()
    for graph in module.graphs:
        for operand in graph.operands:
            if _link_fields(operand) != _UNLINKED:
                yield from _links(graph, operand, callers.get(graph.name))
    yield from _placements(module)


def _subgraphs(module: Module) -> Iterator[Finding]:
    calls = call_graph(module)
    missing = set()
    for graph in module.graphs:
        for operation in graph.operations:
            for role, name in sorted(operation.subgraphs.items()) if operation.subgraphs else ():
                if name not in calls and name not in missing:
                    missing.add(name)
                    message = f"its {role} graph {quote(name)} is not in the module"
                    yield Finding("missing_subgraph", "error", message, graph.name, operation.id)
    graphs = module.graphs_by_name()
    for group in cycles(calls, calls.__getitem__):
        path = shortest_cycle(min(group), group, calls.__getitem__)
        call = next(op for op in graphs[path[0]].operations if path[1] in op.subgraphs.values())
        message = f"the graph calls itself: {shown_path([quote(name) for name in path])}"
        yield Finding("recursive_subgraph", "error", message, path[0], call.id)


def _links(graph: Graph, operand: Operand, caller: Graph | None) -> Iterator[Finding]:
    links = (
        ("gradient_of", operand.gradient_of, graph),
        ("view_of", operand.view_of, graph),
        ("updates", operand.updates, graph),
        ("outer", operand.outer, caller),
    )
    for field, target_id, home in links:
        if target_id is None or home is None:
            continue
        target = home.operand(target_id)
        if target is None:
            message = f"the {field} of %{operand.id}, %{target_id}, names no operand"
            yield Finding("link_id_range", "error", message, graph.name, None, operand.id)
        elif field == "gradient_of" and shapes_conflict(operand.shape, target.shape):
            message = (
                f"the gradient %{operand.id} is {format_type(None, operand.shape)},"
                f" and its operand %{target_id} is {format_type(None, target.shape)}"
            )
            yield Finding("gradient_shape", "error", message, graph.name, None, operand.id)


def _placement(
    graph: Graph, operand: Operand, place: Placement, size: int | None
) -> Iterator[Finding]:
    """Yield the faults of one placement in an arena of that size."""
    # A strided or broadcast view spans other bytes than its shape says.
    needed = None if operand.view_of is not None else byte_size(operand)
    room = needed or 0 if place.size is None else place.size
    if place.offset < 0 or (size is not None and place.offset + room > size):
        message = (
            f"%{operand.id} takes bytes {place.offset} to {place.offset + room}, outside the"
            f" arena {quote(place.arena)}{'' if size is None else f' of {size} bytes'}"
        )
        yield Finding("placement_range", "error", message, graph.name, None, operand.id)
    if needed and room < needed and place.holds is None and place.element is None:
        message = f"%{operand.id} needs {needed} bytes, and its placement has {room}"
        yield Finding("placement_size", "warning", message, graph.name, None, operand.id)


def _placements(module: Module) -> Iterator[Finding]:
    sizes = {arena.name: arena.size for arena in module.arenas}
    for graph in module.graphs:
        unsized = []
        for operand in graph.operands:
            for place in operand.placements:
                if place.arena not in sizes:
                    sizes[place.arena] = None
                    message = f"%{operand.id} lies in {quote(place.arena)}, an undeclared arena"
                    yield Finding("missing_arena", "warning", message, graph.name, None, operand.id)
                if place.size is None and operand.view_of is None and byte_size(operand) is None:
                    unsized.append(operand.id)
                yield from _placement(graph, operand, place, sizes[place.arena])
        if unsized:
            message = (
                f"overlaps are not checked for {counted(len(unsized), 'placement')} of unknown"
                f" size, such as that of %{unsized[0]}; --dim gives symbolic dimensions"
            )
            yield Finding("placement_size", "warning", message, graph.name, None, unsized[0])
    for (name, _), blocks in planned_blocks(module).items():
        for earlier, later in collisions(blocks):
            message = (
                f"{_described(later, later)} and {_described(earlier, later)}"
                f" share bytes of the arena {quote(name)} while both are live"
            )
            yield Finding("overlap", "error", message, later.graph.name, None, later.operand.id)


def _described(block: Block, beside: Block) -> str:
    what = f"the {block.holds} of " if block.holds else ""
    what += "" if block.element is None else f"element {block.element} of "
    where = "" if block.graph is beside.graph else f" of {quote(block.graph.name)}"
    return (
        f"{what}%{block.operand.id}{where} (bytes {block.offset} to {block.offset + block.size},"
        f" steps {block.first} to {block.last})"
    )
