"""Writes a module of shapes.py as TensorRT's inspector would. An engine has no subgraphs."""

import json

from shapes import DIMENSIONS


def _tensors(graph, operand_ids):
    common = {"Dimensions": DIMENSIONS, "Format/Datatype": "Row major linear FP32"}
    return [{"Name": f"{graph.name}.{operand_id}", **common} for operand_id in operand_ids]


def write(module, path):
    layers = [
        {
            "Name": f"/{graph.name}/n{operation.id}",
            "LayerType": operation.type,
            "Inputs": _tensors(graph, operation.inputs),
            "Outputs": _tensors(graph, operation.outputs),
            "Metadata": f"[ONNX Layer: /{graph.name}/n{operation.id}]",
        }
        for graph in module.graphs
        for operation in graph.operations
    ]
    ends = [end for graph in module.graphs for end in _tensors(graph, graph.inputs + graph.outputs)]
    path.write_text(json.dumps({"Layers": layers, "Bindings": [end["Name"] for end in ends]}))
