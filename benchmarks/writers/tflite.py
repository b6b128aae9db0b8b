"""Writes a module of shapes.py as a TFLite model."""

from shapes import DIMENSIONS

from writers import callee_of

from flatbuffer_writer import flatbuffer


def write(module, path):
    codes = {"Relu": 19, "Tanh": 28, "Concat": 2, "Call": 31}

    def operator(operation):
        call_options = {3: 16, 4: {0: callee_of(operation)}} if operation.subgraphs else {}
        return {
            0: [*codes].index(operation.type),
            1: operation.inputs,
            2: operation.outputs,
        } | call_options

    def subgraph(graph):
        tensors = [{0: [*DIMENSIONS], 3: operand.name} for operand in graph.operands]
        operators = [*map(operator, graph.operations)]
        return {0: tensors, 1: graph.inputs, 2: graph.outputs, 3: operators, 4: graph.name}

    model = {1: [{0: code} for code in codes.values()], 2: [*map(subgraph, module.graphs)], 4: [{}]}
    path.write_bytes(flatbuffer(model, b"TFL3"))
