"""Writes a module of shapes.py as OpenVINO's IR. A call becomes a loop with a body."""

from shapes import DIMENSIONS

_DIMS = "".join(f"<dim>{size}</dim>" for size in DIMENSIONS)


def _ports(side, numbers):
    ports = "".join(f'<port id="{number}" precision="FP32">{_DIMS}</port>' for number in numbers)
    return f"<{side}>{ports}</{side}>"


def _layer(number, kind, inputs, outputs, more=""):
    ports = _ports("input", range(inputs)) + _ports("output", range(inputs, inputs + outputs))
    return f'<layer id="{number}" name="/m/n{number}" type="{kind}">{ports}{more}</layer>\n'


def _graph(graph, graphs):
    """Return the graph's XML. A layer has its result's id, and the outputs' layers come last."""
    layers = [_layer(number, "Parameter", 0, 1) for number in graph.inputs]
    ports = dict.fromkeys(graph.inputs, 0)
    edges = []
    for operation in graph.operations:
        [result], count = operation.outputs, len(operation.inputs)
        body = _body(graphs[operation.subgraphs["call"]], graphs) if operation.subgraphs else ""
        layers.append(_layer(result, "TensorIterator" if body else operation.type, count, 1, body))
        ports[result] = count
        edges += [(read, result, port) for port, read in enumerate(operation.inputs)]
    for number, output in enumerate(graph.outputs, start=len(graph.operands)):
        layers.append(_layer(number, "Result", 1, 0))
        edges.append((output, number, 0))
    lines = "".join(
        f'<edge from-layer="{start}" from-port="{ports[start]}" to-layer="{end}" to-port="{port}"/>'
        for start, end, port in edges
    )
    return f"<layers>{''.join(layers)}</layers><edges>{lines}</edges>"


def _body(graph, graphs):
    ties = '<input external_port_id="0" internal_layer_id="0"/>'
    ties += f'<output external_port_id="1" internal_layer_id="{len(graph.operands)}"/>'
    return f"<port_map>{ties}</port_map><body>{_graph(graph, graphs)}</body>"


def write(module, path):
    graphs = {graph.name: graph for graph in module.graphs}
    path.write_text(f'<net name="main" version="11">{_graph(module.main, graphs)}</net>')
