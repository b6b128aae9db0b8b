"""A profile without its model, which gives operations and no edges."""

from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_names import Scopes
from irdump.model import UNKNOWN_TYPE, Graph, Module, Operation, UniqueNames
from irdump.notation.literals import format_type
from irdump.plugin.profiles import Profile, Timing, choose_runs


def bare_module(profiles: list[Profile], runs: int | None) -> Module:
    """Return a graph for the model, and one for each different graph that ran inside a node."""
    profile, groups = choose_runs(profiles, runs)
    if not profile.timings:
        raise ReadError("holds no time of any operation; run the model before profiling ends")
    names, scopes = UniqueNames(), Scopes()
    waiting = [(Graph(names.take("main"), "sequence"), profile.timings)]
    for graph, timings in waiting:
        for step, timing in enumerate(timings):
            operation = _operation(step, timing)
            operation.scope = scopes.of_name(timing.name)
            graph.operations.append(operation)
            # Nothing in a profile says which branch ran.
            role = "branch" if timing.type == "If" else "body"
            for number, inner in enumerate(timing.subgraphs):
                subgraph = Graph(names.take(role), "sequence")
                is_only = len(timing.subgraphs) == 1
                operation.subgraphs[role if is_only else f"{role}.{number}"] = subgraph.name
                waiting.append((subgraph, inner))
    graphs = [graph for graph, _ in waiting]
    return Module(
        "onnxruntime", graphs=graphs, notes={"profiled_runs": profile.runs}, run_groups=groups
    )


def _operation(step: int, timing: Timing) -> Operation:
    operation = Operation(step, timing.type or UNKNOWN_TYPE, timing.name or None, step=step)
    operation.backend = timing.backend
    operation.seconds = timing.median(inner for graph in timing.subgraphs for inner in graph)
    operation.node_index = None if timing.position == step else timing.position
    for key, types in (("input_types", timing.inputs), ("output_types", timing.outputs)):
        if types:
            operation.notes[key] = [format_type(*tensor) for tensor in types]
    return operation
