"""Writes the profile of one run of a module of shapes.py, as ONNX Runtime would."""

import json
from itertools import count

from shapes import DIMENSIONS


def _events(graph, graphs, clock):
    def event(category, name, start, args):
        return {
            "cat": category,
            "name": name,
            "ts": start,
            "dur": next(clock) - start,
            "args": args,
        }

    graph_start = next(clock)
    for operation in graph.operations:
        start = next(clock)
        for name in operation.subgraphs.values():
            yield from _events(graphs[name], graphs, clock)
        args = {"op_name": operation.type, "node_index": str(operation.id), "provider": "CPU"}
        args["input_type_shape"] = [{"float": DIMENSIONS}] * len(operation.inputs)
        yield event("Node", f"{operation.type}_{operation.id}_kernel_time", start, args)
    yield event("Session", "SequentialExecutor::Execute", graph_start, {})


def write(module, path):
    """Write a profile that fits the module as it is, without names."""
    events = _events(module.main, {graph.name: graph for graph in module.graphs}, count())
    path.write_text(json.dumps([*events, {"cat": "Session", "name": "model_run", "ts": 0}]))
