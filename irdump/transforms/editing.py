"""What every rewrite of a module has to put right afterwards.

A rewrite never changes its input. The result shares the records that stay the same.
"""

from dataclasses import replace

from irdump.model import Graph, Module, Operation
from irdump.model.index import call_graph
from irdump.model.walks import reach


def renumber_steps(operations: list[Operation]) -> list[Operation]:
    """The operations with their steps counted from 0 again."""
    steps = sorted({each.step for each in operations if each.step is not None})
    rank: dict[int | None, int] = {step: at for at, step in enumerate(steps) if step != at}
    return [replace(op, step=rank[op.step]) if op.step in rank else op for op in operations]


def top_level(module: Module) -> list[Graph]:
    """The graphs that nothing calls, the main one first. Recursion cannot hide a graph."""
    calls = call_graph(module)
    called = {name for names in calls.values() for name in names} - {module.main.name}
    reached = reach(calls.keys() - called, calls.__getitem__)
    return [each for each in module.graphs if each.name not in called or each.name not in reached]


def without_uncalled(module: Module, graphs: list[Graph]) -> Module:
    """The module with these graphs, less those whose last caller the rewrite removed."""
    rewritten = replace(module, graphs=graphs)
    kept = reach([graph.name for graph in top_level(module)], call_graph(rewritten).__getitem__)
    return replace(module, graphs=[graph for graph in graphs if graph.name in kept])
