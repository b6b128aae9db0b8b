"""Takes out of a module what a comparison must not see. Ids and the names of graphs stay."""

from collections.abc import Set
from dataclasses import replace
from itertools import count

from irdump.model import Graph, Module, Operation, exact
from irdump.model.index import present
from irdump.structure.fields import MARK, without
from irdump.structure.net import Net, nets
from irdump.transforms.dimensions import without_made_up_dimensions
from irdump.transforms.editing import CUT, INNER_NAME, arenas_in_steps, renumber_steps


def comparable(module: Module, ignored: Set[str] = frozenset()) -> Module:
    """Return the module without what is ignored, and without the traces of rewrites.

    A made-up dimension, such as `unk__7`, becomes the unknown size that it is.
    """
    module = without(without_made_up_dimensions(module), ignored)
    if arenas_in_steps(module):
        module = renumber_steps(module)
    if not any(map(_has_traces, module.graphs)):
        return module
    graphs = list(map(_without_inner_names, module.graphs))
    open_nets = nets(replace(module, graphs=list(map(_opened, graphs))))
    return replace(module, graphs=[_closed(graph, open_nets[graph.name]) for graph in graphs])


def _has_traces(graph: Graph) -> bool:
    return bool(graph.incidental) or any(operand.incidental for operand in graph.operands)


def _without_inner_names(graph: Graph) -> Graph:
    operands = [
        replace(operand, name=None) if INNER_NAME in operand.incidental else operand
        for operand in graph.operands
    ]
    return replace(graph, operands=operands)


def _cut_ids(graph: Graph) -> set[int | None]:
    return {operand.id for operand in graph.operands if CUT in operand.incidental}


def _opened(graph: Graph) -> Graph:
    """Return the graph with its cut ends in no list, so that structure alone orders them."""
    cut = _cut_ids(graph)
    free_ids = count(max((operation.id for operation in graph.operations), default=0) + 1)
    readers = [
        Operation(next(free_ids), "<output>", inputs=[end]) for end in graph.outputs if end in cut
    ]
    return replace(
        graph,
        inputs=[end for end in graph.inputs if end not in cut],
        outputs=[end for end in graph.outputs if end not in cut],
        operations=graph.operations + readers,
    )


def _closed(graph: Graph, opened: Net) -> Graph:
    """Return the graph with its cut ends last, in the order in which the net meets them."""
    cut = _cut_ids(graph)
    met = dict.fromkeys(end for node in opened.order for end in present(opened.results[node]))
    inputs, outputs = cut.intersection(graph.inputs), cut.intersection(graph.outputs)
    return replace(
        graph,
        inputs=opened.graph.inputs + [end for end in met if end in inputs],
        outputs=opened.graph.outputs + [end for end in met if end in outputs],
    )


def top_level_names(all_nets: dict[str, Net]) -> dict[str, str]:
    """Return the top-level graphs' names, by the name that each goes by. The main one is first.

    A subgraph that lost its caller to a selection goes by `~part1`, and equal ones count once.
    """
    tops = [net.graph for net in all_nets.values() if net.is_top]
    parts = {}
    names = {}
    for graph in tops:
        if INNER_NAME in graph.incidental:
            net = all_nets[graph.name]
            steps = [operation.step for operation in filter(None, map(net.operation, net.order))]
            rest = ascii((graph.kind, exact(graph.attrs), steps))
            parts[tuple(map(net.kind, net.order)), net.fingerprint, rest] = graph.name
        else:
            names[graph.name] = graph.name
    return names | {
        f"{MARK}part{number}": parts[key] for number, key in enumerate(sorted(parts), 1)
    }
