"""Writes a module of shapes.py as an `.ort` file."""

from shapes import DIMENSIONS

from flatbuffer_writer import Raw, flatbuffer

_GRAPH_ATTRIBUTE = 5


def _type():
    sizes = [{0: {0: Raw("b", 1), 1: Raw("q", size)}} for size in DIMENSIONS]
    return {1: Raw("B", 1), 2: {0: 1, 1: {0: sizes}}}


def _graph(graph, graphs):
    def names(operand_ids):
        return [graph.operands[operand_id].name for operand_id in operand_ids]

    nodes = []
    for operation in graph.operations:
        node = {0: f"n{operation.id}", 4: operation.id, 5: operation.type}
        node |= {8: names(operation.inputs), 9: names(operation.outputs)}
        for name in operation.subgraphs.values():
            node[10] = [{0: "body", 2: _GRAPH_ATTRIBUTE, 7: _graph(graphs[name], graphs)}]
        nodes.append(node)
    values = [{0: operand.name, 2: _type()} for operand in graph.operands]
    return {1: values, 2: nodes, 5: names(graph.inputs), 6: names(graph.outputs)}


def write(module, path):
    main = _graph(module.main, {graph.name: graph for graph in module.graphs})
    path.write_bytes(flatbuffer({0: "6", 1: {0: Raw("q", 8), 7: main}}, b"ORTM"))
