"""Writes a module of shapes.py as an ONNX model."""

from onnx import TensorProto, helper
from shapes import DIMENSIONS

from writers import callee_of


def write(module, path):
    def described(graph):
        names = [f"{graph.name}/{operand.name}" for operand in graph.operands]
        values = [helper.make_tensor_value_info(n, TensorProto.FLOAT, DIMENSIONS) for n in names]
        nodes = [
            helper.make_node(
                operation.type,
                [names[read] for read in operation.inputs],
                [names[operation.outputs[0]]],
                body=described(module.graphs[callee_of(operation)])
                if operation.subgraphs
                else None,
            )
            for operation in graph.operations
        ]
        inputs, outputs = (
            [values[operand_id] for operand_id in ids] for ids in (graph.inputs, graph.outputs)
        )
        return helper.make_graph(nodes, graph.name, inputs, outputs, value_info=values)

    path.write_bytes(helper.make_model(described(module.main)).SerializeToString())
