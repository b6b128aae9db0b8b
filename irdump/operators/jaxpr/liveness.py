"""The equations that a jaxpr's results depend on. That of a gradient holds many others."""

from irdump.model import CALL, Graph, Module, Operation
from irdump.model.index import present
from irdump.model.nesting import Nesting
from irdump.model.walks import reach

_EFFECTS = ("swap", "io_callback")

Node = tuple[str, str, int]
"""`value` or `equation`, with the name of a graph and an id in it."""


def needed(module: Module) -> set[tuple[str, int]]:
    """Return the graph's name and the id of each. A shared jaxpr keeps what any caller needs."""
    nesting = Nesting(module)
    needs: dict[Node, list[Node]] = {}
    roots = [
        ("value", name, output)
        for name, graph in nesting.top_level.items()
        for output in present(graph.outputs)
    ]
    with_effects = set()
    for graph in nesting.callees_first:
        for operation in graph.operations:
            callees = [
                nesting.graphs[at] for at in operation.subgraphs.values() if at in nesting.graphs
            ]
            _add_needs(needs, graph, operation, callees)
            has_effect = not (operation.outputs or callees) or operation.type in _EFFECTS
            if has_effect or any(callee.name in with_effects for callee in callees):
                roots.append(("equation", graph.name, operation.id))
                with_effects.add(graph.name)
    reached = reach(roots, lambda node: needs.get(node, ()))
    return {(name, number) for kind, name, number in reached if kind == "equation"}


def _add_needs(
    needs: dict[Node, list[Node]], graph: Graph, operation: Operation, callees: list[Graph]
) -> None:
    def values(owner: Graph, ids: list[int | None]) -> list[Node]:
        return [("value", owner.name, -1 if number is None else number) for number in ids]

    def link(needing: list[Node], needed: list[Node]) -> None:
        for one, other in zip(needing, needed, strict=False):
            needs.setdefault(one, []).append(other)

    equation = ("equation", graph.name, operation.id)
    inputs, outputs = values(graph, operation.inputs), values(graph, operation.outputs)
    link(outputs, [equation] * len(outputs))
    if not callees or not (CALL in operation.subgraphs or operation.type in ("scan", "cond")):
        needs[equation] = inputs + [
            end for inner in callees for end in values(inner, inner.outputs)
        ]
        return
    # These pass values by position, so each result needs only its own part of the inner jaxpr.
    selectors = int(operation.type == "cond")
    needs[equation] = inputs[:selectors]
    for callee in callees:
        given, results = values(callee, callee.inputs), values(callee, callee.outputs)
        link(outputs, results)
        link(given, inputs[selectors:])
        fixed, carried = (operation.attrs.get(key) for key in ("num_consts", "num_carry"))
        if operation.type == "scan" and type(fixed) is int and type(carried) is int:
            link(given[fixed:][:carried], results)
