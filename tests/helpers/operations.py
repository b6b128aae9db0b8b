"""Modules of one operation, for the tests of dialects."""

from irdump import Graph, Module, Operand, Operation


def single(operator, inputs, outputs, format="tflite", /, **attrs):
    """Return a module of one operation. Operands are words such as `f32[2,3]`, and `-` for none."""
    graph = Graph(operations=[Operation(0, operator, attrs=attrs)])
    for words, ids, ends in (
        (inputs, graph.operations[0].inputs, graph.inputs),
        (outputs, graph.operations[0].outputs, graph.outputs),
    ):
        for text in words.split():
            ids.append(None if text == "-" else len(graph.operands))
            if text != "-":
                dtype, sizes = text[:-1].split("[")
                shape = tuple(
                    None if size == "?" else int(size) for size in sizes.split(",") if size
                )
                ends.append(ids[-1])
                graph.operands.append(Operand(ids[-1], None, dtype, shape))
    return Module(format, graphs=[graph])
