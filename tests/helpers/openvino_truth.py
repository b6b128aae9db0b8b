"""Holds a module to OpenVINO's own account of the same graph."""

import json

import pytest

from irdump.model import byte_size, dtype_name

_SPELLINGS = {"ReLU": "Relu", "PReLU": "PRelu", "SoftMax": "Softmax"}
_OPERANDS = ("Parameter", "Result", "Constant", "Const", "Input", "Output")
_TIE_KEYS = ("axis", "start", "end", "stride", "part_size")


def read_truth(path):
    return json.loads(path.with_suffix(".truth.json").read_text(encoding="utf-8"))


def type_of(node):
    return node.get("rt_info", {}).get("layerType", node["type"])


def origin(graph, operand_id):
    """The layer and the position of its output, or None for a parameter or a constant."""
    producer = graph.producer(operand_id)
    return producer and [producer.name, producer.outputs.index(operand_id)]


def assert_tensors(graph, operand_ids, tensors, given):
    for operand_id, tensor in zip(operand_ids, tensors, strict=True):
        operand = graph.operand(operand_id)
        if origin(graph, operand_id) is None:
            assert operand.role == given[tensor["from"][0]]
            assert operand.name in (*tensor["names"], tensor["from"][0])
        else:
            assert origin(graph, operand_id) == tensor["from"]
            assert (
                sorted(operand.notes.get("names", filter(None, [operand.name]))) == tensor["names"]
            )
        assert (operand.dtype or "dynamic") == dtype_name(tensor["dtype"])
        sizes = tensor["shape"] and [
            size if type(size) is int else None for size in tensor["shape"]
        ]
        assert operand.shape == (None if sizes is None else tuple(sizes))


def assert_graph(module, graph, truth):
    nodes = truth["operations"]
    roles = {"Parameter": "input", "Input": "input", "Constant": "constant", "Const": "constant"}
    given = {node["name"]: roles[type_of(node)] for node in nodes if type_of(node) in roles}
    assert_tensors(graph, graph.inputs, truth["inputs"], given)
    assert_tensors(graph, graph.outputs, truth["outputs"], given)
    computing = [node for node in nodes if type_of(node) not in _OPERANDS]
    operations = {(op.name, _SPELLINGS.get(op.type, op.type)): op for op in graph.operations}
    assert len(graph.operations) == len(computing)
    for node in computing:
        operation = operations[node["name"], type_of(node)]
        assert_tensors(graph, operation.inputs, node["inputs"], given)
        assert_tensors(graph, operation.outputs, node["outputs"], given)
        if "rt_info" in node and "execOrder" in node["rt_info"]:
            assert_executed(graph, operation, node["rt_info"])
            continue
        assert operation.attrs.get("version", "opset1") == node["version"]
        for name, value in node.get("attrs", {}).items():
            assert (
                value in (operation.attrs[name], str(operation.attrs[name]))
                or name == "variable_shape"
            )
        assert len(operation.subgraphs) == len(node.get("bodies", ()))
        for name, body in node.get("bodies", {}).items():
            role = name.removesuffix("_body")
            assert_graph(module, module.graph(operation.subgraphs[role]), body)
            assert_maps(operation, "" if role == "body" else f"{role}_", body)
    assert_constants(graph, [node for node in nodes if "bytes" in node])


def assert_constants(graph, nodes):
    constants = {operand.name: operand for operand in graph.operands if operand.role == "constant"}
    for node in nodes:
        operand = constants[(node["outputs"][0]["names"] or [node["name"]])[0]]
        assert byte_size(operand) == node["bytes"]
        if "value" in node:
            assert (operand.value if operand.shape else [operand.value]) == node["value"]


def assert_maps(operation, prefix, body):
    for side, inner in (("input", "body_parameter_index"), ("output", "body_value_index")):
        ties = [
            {"outer": tie[f"{side}_index"], "inner": tie[inner]}
            | {key: tie[key] for key in _TIE_KEYS if key in tie}
            for tie in body[f"{side}_map"]
        ]
        ours = [tie for tie in operation.attrs[f"{prefix}{side}_map"] if "outer" in tie]
        assert ours == sorted(ties, key=lambda tie: (tie["outer"], tie["inner"]))
    merged = [tie for tie in body["input_map"] if "body_value_index" in tie]
    edges = [[tie["body_value_index"], tie["body_parameter_index"]] for tie in merged]
    assert operation.attrs.get("back_edges", []) == sorted(edges)


def assert_executed(graph, operation, info):
    assert operation.notes["execOrder"] == int(info["execOrder"])
    earlier = [op for op in graph.operations if op.notes["execOrder"] < int(info["execOrder"])]
    assert operation.step == len(earlier)
    time = info["execTimeMcs"]
    assert operation.seconds == (None if time == "not_executed" else pytest.approx(int(time) / 1e6))
    assert operation.backend == info["primitiveType"].rpartition("_")[0]
    assert operation.attrs["runtimePrecision"] == info["runtimePrecision"]
    fused = ",".join(operation.notes.get("originalLayersNames", ()))
    assert fused == info["originalLayersNames"].strip(",")
    layouts = {graph.operand(output).layout or "undef" for output in operation.outputs}
    assert layouts <= set(info["outputLayouts"].split(","))
