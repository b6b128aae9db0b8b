"""Modules of about `count` operations, in the shapes that show up work that is not linear."""

from array import array
from random import Random

from irdump import Arena, Graph, Module, Operand, Operation, Placement
from irdump.decoding.stored import stored_in

DIMENSIONS = (1, 16)
BYTES = 64


def _operand(graph, role=None):
    """Add an operand, and return its id, which is its position."""
    number = len(graph.operands)
    graph.operands.append(Operand(number, f"t{number}", "f32", DIMENSIONS, role))
    if role == "input":
        graph.inputs.append(number)
    return number


def _apply(graph, kind, inputs, **fields):
    result = _operand(graph)
    graph.operations.append(
        Operation(len(graph.operations), kind, None, inputs, [result], **fields)
    )
    return result


def chain(count, name="main"):
    graph = Graph(name)
    last = _operand(graph, "input")
    for step in range(count):
        last = _apply(graph, ("Relu", "Tanh")[step % 2], [last])
    graph.outputs = [last]
    return Module(graphs=[graph])


def fan_out(count):
    """Return a module of equal operations that all read one input, and are each an output."""
    graph = Graph()
    source = _operand(graph, "input")
    branches = [_apply(graph, "Relu", [source]) for _ in range(count)]
    graph.outputs = [*branches, _apply(graph, "Concat", branches)]
    return Module(graphs=[graph])


def fan_in(count):
    graph = Graph()
    branches = [_apply(graph, "Relu", [_operand(graph, "input")]) for _ in range(count)]
    graph.outputs = [_apply(graph, "Concat", branches)]
    return Module(graphs=[graph])


def subgraphs(count):
    """Return a module of calls side by side, each to a graph of its own with two operations."""
    graph = Graph()
    callees = [chain(2, f"g{number}").main for number in range(1, count // 3 + 1)]
    source = _operand(graph, "input")
    results = [
        _apply(graph, "Call", [source], subgraphs={"call": callee.name}) for callee in callees
    ]
    graph.outputs = [_apply(graph, "Concat", results)]
    return Module(graphs=[graph, *callees])


def nested(count):
    """Return ONNX functions that each have a weight, and call the next."""
    graphs = []
    for depth in range(count // 2):
        graph = Graph(f"f{depth}")
        last = _apply(graph, "Mul", [_operand(graph, "input"), _operand(graph, "parameter")])
        if depth + 1 < count // 2:
            last = _apply(graph, f"f{depth + 1}", [last], subgraphs={"call": f"f{depth + 1}"})
        graph.outputs = [last]
        graphs.append(graph)
    return Module("onnx", attrs={"opsets": {"ai.onnx": 17}}, graphs=graphs)


def regions(count):
    """Return graphs that each lie inside the one before, and capture a result of it."""
    graphs = [Graph()]
    last = _operand(graphs[0], "input")
    for depth in range(1, count // 2 + 1):
        outer, inner = graphs[-1], Graph(f"g{depth}")
        taken = _apply(outer, "Relu", [last])
        outer.outputs = [
            _apply(outer, "If", [last], subgraphs={"then": inner.name}, dependencies=[taken])
        ]
        last = _operand(inner, "capture")
        inner.operands[last].outer, inner.outputs = taken, [last]
        graphs.append(inner)
    for graph in graphs:
        for operand in graph.operands:
            operand.name = operand.name if operand.role == "input" else None
    return Module(graphs=graphs)


def no_outputs(count):
    """Return a chain with a dead end at each step."""
    graph = Graph()
    last = _operand(graph, "input")
    for _ in range(count // 2):
        last = _apply(graph, "Relu", [last])
        _apply(graph, "Tanh", [last])
    return Module(graphs=[graph])


def weights(count, start="input"):
    """Return a chain with a weight at each step, behind an operation that can be folded."""
    graph = Graph()
    last = _operand(graph, start)
    for _ in range(count // 2):
        last = _apply(graph, "Mul", [last, _apply(graph, "Neg", [_operand(graph, "parameter")])])
    graph.outputs = [last]
    return Module(graphs=[graph])


def weights_alone(count):
    """Return a chain that can be folded whole."""
    return weights(count, "parameter")


def layers(count):
    """Return an ONNX module of equal layers in scopes, each with a product and a residual."""
    graph = Graph()
    last = _operand(graph, "input")
    for number in range(count // 4):
        weight, scope = _operand(graph, "parameter"), ("encoder", f"layer.{number}")
        graph.operands[weight].shape = (DIMENSIONS[1],) * 2
        hidden = _apply(graph, "MatMul", [last, weight], scope=(*scope, "dense"))
        hidden = _apply(graph, "Tanh", [_apply(graph, "Relu", [hidden], scope=scope)], scope=scope)
        last = _apply(graph, "Add", [hidden, last], scope=scope)
    graph.outputs = [last]
    return Module("onnx", attrs={"opsets": {"ai.onnx": 17}}, graphs=[graph])


def growing(count):
    """Return an ONNX module with no stated results, in which no two steps have the same sizes.

    Each step halves a length and adds an input's, so that its expression soon passes the limit.
    """
    graph = Graph()
    last = _operand(graph, "input")
    for _ in range(count // 3):
        pooled = _apply(graph, "MaxPool", [last], attrs={"kernel_shape": [3], "strides": [2]})
        added = _apply(graph, "Relu", [_operand(graph, "input")])
        last = _apply(graph, "Concat", [pooled, added], attrs={"axis": 2})
    for operand in graph.operands:
        operand.shape = ("batch", 4, f"length{operand.id}") if operand.role else None
    graph.outputs = [last]
    return Module("onnx", attrs={"opsets": {"ai.onnx": 17}}, graphs=[graph])


def untyped_layers(count):
    """Return `layers` with a symbolic batch, and no stated results."""
    module = layers(count)
    for operand in module.main.operands:
        if operand.role != "parameter":
            operand.dtype, operand.shape = ("f32", ("batch", 16)) if operand.role else (None, None)
    return module


def weighted_layers(count):
    """Return the same layers, each with numbers of its own in its weight."""
    module, random = layers(count), Random(0)
    for operand in module.main.operands:
        if operand.role == "parameter":
            numbers = array(
                "f", [random.uniform(-1, 1) for _ in range(DIMENSIONS[1] ** 2)]
            ).tobytes()
            operand.contents = stored_in(operand, numbers, 0, len(numbers))
    return module


def with_plan(module):
    """Give each graph an order, and an arena in which results take the bytes of dead ones."""
    for graph in module.graphs:
        arena, free = Arena(graph.name, 0), []
        last_reader = {read: reader for reader in graph.operations for read in reader.inputs}
        last_reader |= dict.fromkeys(graph.outputs)
        for operation in graph.operations:
            if not free:
                free.append(arena.size)
                arena.size += BYTES
            operation.step = operation.id
            placement = Placement(arena.name, free.pop(), BYTES)
            graph.operands[operation.outputs[0]].placements.append(placement)
            for read in operation.inputs:
                if last_reader[read] is operation:
                    free += [place.offset for place in graph.operands[read].placements]
        module.arenas.append(arena)
    return module


def operations(module):
    return [operation for graph in module.graphs for operation in graph.operations]
