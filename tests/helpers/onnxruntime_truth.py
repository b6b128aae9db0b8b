"""Holds modules to what ONNX Runtime itself says of a profile or an `.ort` file."""

import json
from collections import Counter
from statistics import median

import pytest

from irdump.model import byte_size, dtype_name


def read_truth(path):
    name = path.name.removesuffix(".json")
    return json.loads(path.with_name(f"{name}.truth.json").read_text(encoding="utf-8"))


def qualified(node):
    return f"{node['domain']}.{node['type']}" if node["domain"] else node["type"]


def names(graph, operand_ids):
    return ["" if number is None else graph.operand(number).name for number in operand_ids]


def graph_at(module, path, find):
    """Follow `[1, "body", 3, "then_branch"]`, with `find` for a node's number in a graph."""
    graph = module.main
    for number, attribute in zip(path[::2], path[1::2], strict=False):
        graph = module.graph(find(graph, number).subgraphs[attribute.removesuffix("_branch")])
    return graph


def by_id(graph, number):
    return graph.operation(number)


def by_index(graph, number):
    [found] = [
        op
        for op in graph.operations
        if number == (op.id if op.node_index is None else op.node_index)
    ]
    return found


def microseconds_by_run(node):
    runs = Counter()
    for call in node["calls"]:
        runs[call["run"]] += call["microseconds"]
    return runs


def own_seconds(node, timed):
    """The median over the runs, less the timed nodes directly inside."""
    runs = microseconds_by_run(node)
    for inner in timed:
        if inner["path"][:-2] == node["path"]:
            runs.subtract(microseconds_by_run(inner))
    return median(runs.values()) / 1e6


def by_input_size(truth):
    """Yield the truth of each set of runs in which the first node had the same inputs."""
    runs = {}
    for call in truth["operations"][0]["calls"]:
        runs.setdefault(str(call["inputs"]), set()).add(call["run"])
    for group in runs.values():
        nodes = [
            node | {"calls": [call for call in node["calls"] if call["run"] in group]}
            for node in truth["operations"]
        ]
        yield truth | {"operations": nodes}


def assert_profiled(module, truth, untold=()):
    """`untold` has the paths of the nodes whose branches nothing in the profile tells apart."""
    nodes = truth["operations"]
    timed = [node for node in nodes if node["calls"] and node["path"][:-2] not in untold]
    assert sum(len(graph.operations) for graph in module.graphs) == len(nodes)
    first_events = {}
    for node in nodes:
        graph = graph_at(module, node["path"], by_id)
        operation = graph.operation(node["path"][-1])
        assert (operation.type, operation.name or "") == (qualified(node), node["name"])
        if node not in timed:
            assert (operation.seconds, operation.backend, operation.step) == (None, None, None)
            continue
        assert operation.backend == node["provider"]
        # The truth has no times where the profile is not valid JSON.
        if "event" in node["calls"][0]:
            assert operation.seconds == pytest.approx(own_seconds(node, timed), abs=1e-12)
        first_events[graph.name, operation.id] = node["calls"][0].get("event", 0)
        for call in node["calls"]:
            for number, ran in zip(operation.outputs, call["outputs"], strict=True):
                assert_could_have_run(graph.operand(number), ran)
    for graph in module.graphs:
        ran = [operation for operation in graph.operations if operation.step is not None]
        assert [operation.step for operation in ran] == list(range(len(ran)))
        events = [first_events[graph.name, operation.id] for operation in ran]
        assert events == sorted(events)


def assert_could_have_run(operand, ran):
    if isinstance(ran, dict):
        assert operand.dtype == dtype_name(ran["dtype"])
        for size, real in zip(operand.shape, ran["shape"], strict=True):
            assert size == real or not isinstance(size, int)


def assert_ort_file(module, truth):
    assert module.attrs["opsets"] == {
        domain or "ai.onnx": version for domain, version in truth["opsets"].items()
    }
    assert len(module.graphs) == len(truth["graphs"])
    assert sum(len(graph.operations) for graph in module.graphs) == len(truth["operations"])
    for stated in truth["graphs"]:
        graph = graph_at(module, stated["graph"], by_index)
        assert names(graph, graph.inputs) == stated["inputs"]
        assert names(graph, graph.outputs) == stated["outputs"]
        assert [
            (operand.name, operand.dtype, list(operand.shape), byte_size(operand))
            for operand in graph.operands
            if operand.role == "parameter"
        ] == [
            (tensor["name"], dtype_name(tensor["dtype"]), tensor["shape"], tensor["bytes"])
            for tensor in stated["initializers"]
        ]
    for node in truth["operations"]:
        graph = graph_at(module, node["graph"], by_index)
        operation = by_index(graph, node["index"])
        assert (operation.type, operation.name or "") == (qualified(node), node["name"])
        assert (operation.backend or "") == node["provider"]
        assert names(graph, operation.inputs) == node["inputs"]
        assert names(graph, operation.outputs) == node["outputs"]
        assert sorted(names(graph, operation.dependencies)) == sorted(node["implicit_inputs"])
        plain = {name: stated for name, stated in node["attrs"].items() if type(stated) is not dict}
        assert len(node["attrs"]) == len(operation.attrs) + len(operation.subgraphs)
        for name in plain.keys() - {"to", "stash_type"}:
            assert operation.attrs[name] == pytest.approx(plain[name])
    for value in truth["values"]:
        graph = graph_at(module, value["graph"], by_index)
        for operand in graph.operands:
            if operand.name == value["name"] and "dtype" in (stated := value["type"] or ()):
                shape = None if operand.shape is None else list(operand.shape)
                assert (operand.dtype, shape) == (dtype_name(stated["dtype"]), stated["shape"])
