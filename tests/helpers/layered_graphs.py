"""A small network of equal layers, with scopes, for the tests of outlines and listings."""

from dataclasses import replace

from irdump import Graph, GraphBuilder, Module, Operand
from irdump.model.walks import postorder

WIDTH = 8


def network(layers=4, activation=lambda layer: "Relu", width=lambda layer: 2 * WIDTH):
    """Each layer has two products, a side branch, a mask that all share, and a residual."""
    builder = GraphBuilder(Graph("net"))

    def add(type, inputs, scope, columns=WIDTH, line=1):
        name = f"v{len(builder)}"
        builder.add_operation(type, inputs, [name], scope=scope, location=f"/src/net.py:{line}")
        builder.find(name).dtype, builder.find(name).shape = "f32", (1, columns)
        return name

    def weight(scope, rows, columns):
        operand = Operand(0, None, "f32", (rows, columns), "parameter", size=4 * rows * columns)
        return builder.define(".".join((*scope, "weight")), operand).name

    builder.add_input("x", dtype="f32", shape=(1, WIDTH))
    mask = add("Sign", ["x"], ())
    stream = add("MatMul", ["x", weight(("embed",), WIDTH, WIDTH)], ("embed",))
    for layer in range(layers):
        own, wide = (f"layers.{layer}",), width(layer)
        gate = add("Mul", [add("Sigmoid", [stream], own), mask], own)
        hidden = add("MatMul", [stream, weight((*own, "up"), WIDTH, wide)], (*own, "up"), wide, 10)
        hidden = add(activation(layer), [hidden], own, wide, 11)
        hidden = add(
            "MatMul", [hidden, weight((*own, "down"), wide, WIDTH)], (*own, "down"), line=12
        )
        stream = add("Add", [add("Sub", [hidden, gate], own), stream], own)
    builder.graph.outputs = [builder.use(add("Softmax", [stream], ("head",)))]
    return Module("onnx", attrs={"opsets": {"ai.onnx": 17}}, graphs=[builder.graph])


def stripped(module):
    """The module with no name, scope or note."""
    graphs = [
        replace(
            graph,
            operands=[replace(operand, name=None, notes={}) for operand in graph.operands],
            operations=[
                replace(operation, name=None, notes={}, scope=(), location=None, stack=())
                for operation in graph.operations
            ],
        )
        for graph in module.graphs
    ]
    return replace(module, graphs=graphs)


def shuffled(module, random):
    """The module with its main graph's operations in another valid order."""
    graph = module.main
    by_id = {operation.id: operation for operation in graph.operations}

    def producers(operation_id):
        found = [graph.producer(read) for read in by_id[operation_id].inputs if read is not None]
        return [producer.id for producer in random.sample(found, len(found)) if producer]

    order = postorder(random.sample(list(by_id), len(by_id)), producers)
    return replace(module, graphs=[replace(graph, operations=[by_id[at] for at in order])])
