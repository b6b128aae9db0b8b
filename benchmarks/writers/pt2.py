"""Writes a module of shapes.py as a `.pt2` archive."""

import json
from zipfile import ZipFile

from shapes import DIMENSIONS

from writers import callee_of


def write(module, path):
    meta = {"dtype": 7, "sizes": [{"as_int": size} for size in DIMENSIONS], "layout": 7}

    def tensors(ids):
        return [{"as_tensor": {"name": f"t{operand_id}"}} for operand_id in ids]

    def node(operation):
        arguments = tensors(operation.inputs)
        if len(arguments) > 1:
            arguments = [{"as_tensors": [one["as_tensor"] for one in arguments]}]
        if operation.subgraphs:
            callee = module.graphs[callee_of(operation)]
            arguments.append({"as_graph": {"name": callee.name, "graph": described(callee)}})
        inputs = [{"name": f"a{at}", "arg": one, "kind": 1} for at, one in enumerate(arguments)]
        target = f"torch.ops.aten.{operation.type}.default"
        return {"target": target, "inputs": inputs, "outputs": tensors(operation.outputs)}

    def described(graph):
        return {
            "inputs": tensors(graph.inputs),
            "outputs": tensors(graph.outputs),
            "nodes": [*map(node, graph.operations)],
            "tensor_values": {operand.name: meta for operand in graph.operands},
        }

    graph = described(module.main)
    signature = {
        f"{end}_specs": [{f"user_{end}": {"arg": argument}} for argument in graph[f"{end}s"]]
        for end in ("input", "output")
    }
    program = {
        "schema_version": {"major": 8, "minor": 20},
        "graph_module": {"graph": graph, "signature": signature},
    }
    with ZipFile(path, "w") as archive:
        archive.writestr("model/archive_format", "pt2")
        archive.writestr("model/models/model.json", json.dumps(program))
