"""Modules for the tests of the page, and the facts that a page holds."""

import base64
import json
import re
import zlib

from irdump import Graph, Module, Operand, Operation

NASTY = "</script><img src=x onerror=alert(1)><!--\"'`${a}$b&amp;\\"

_LAYER = {
    "attention": ("MatMul", "Transpose", "Softmax", "Reshape"),
    "mlp": ("MatMul", "Erf", "Mul", "Tanh"),
}


def layers(count):
    """Return a chain of equal layers. Each has two blocks, and each of those a 4 x 4 weight."""
    graph = Graph(inputs=[0], operands=[Operand(0, "x", "f32", (1, 4), "input")])

    def operand(*fields):
        graph.operands.append(Operand(len(graph.operands), *fields))
        return graph.operands[-1].id

    last = 0
    for number in range(count):
        for block, types in _LAYER.items():
            scope = (f"layer.{number}", block)
            for type in types:
                weight = f"{'.'.join(scope)}.weight"
                weights = [operand(weight, "f32", (4, 4), "parameter")] if type == "MatMul" else []
                inputs, last = [last, *weights], operand(None, "f32", (1, 4))
                operation = Operation(len(graph.operations), type, None, inputs, [last])
                operation.scope, operation.location = scope, f"net.py:{10 + len(block)}"
                operation.backend, operation.seconds = ("gpu", 3e-3) if weights else ("cpu", 1e-3)
                graph.operations.append(operation)
    graph.outputs = [last]
    return Module("onnx", graphs=[graph])


def tangle(count, random):
    """Return a graph with no names and nothing that repeats."""
    operations = [
        Operation(at, f"T{random.randrange(50)}", None, [at, random.randint(max(0, at - 9), at)])
        for at in range(count)
    ]
    for operation in operations:
        operation.outputs = [operation.id + 1]
    operands = [Operand(at, None, "f32", (4,)) for at in range(count + 1)]
    return Module(graphs=[Graph("main", "plain", [0], [count], operands, operations)])


def facts_of(page):
    packed = re.search(r'<script id="facts"[^>]*>([^<]*)<', page)[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))
