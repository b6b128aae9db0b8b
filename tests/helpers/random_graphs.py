"""Seeded random graphs with repeated and symmetric parts, ways to disguise them, and edits."""

import copy
from dataclasses import replace

from irdump import Graph, Module, Operand, Operation

ARITY = {"Relu": 1, "Tanh": 1, "Add": 2, "Mul": 2, "Split": 1, "Constant": 0}


def random_module(random, size=12):
    graph = Graph(operands=[Operand(0, "x", "f32", (2,), "input")], inputs=[0])

    def new_operand(**fields):
        graph.operands.append(Operand(len(graph.operands), dtype="f32", shape=(2,), **fields))
        return graph.operands[-1].id

    def new_operation(kind, inputs, attrs):
        fields = {"role": "constant", "value": [1.0, 2.0]} if kind == "Constant" else {}
        outputs = [new_operand(**fields) for _ in range(2 if kind == "Split" else 1)]
        graph.operations.append(
            Operation(len(graph.operations), kind, None, inputs, outputs, attrs)
        )
        return outputs

    for number in range(random.randint(0, 2)):
        new_operand(name=random.choice([f"w{number}", None]), role="parameter", digest="ab")
    while len(graph.operations) < size:
        if graph.operations and random.random() < 0.3:
            # Repeat the last few operations, so that there are twins to mistake for each other.
            renamed = {}
            for old in graph.operations[-random.randint(1, 4) :]:
                inputs = [renamed.get(operand_id, operand_id) for operand_id in old.inputs]
                outputs = new_operation(old.type, inputs, dict(old.attrs))
                renamed.update(zip(old.outputs, outputs, strict=True))
        else:
            kind = random.choice(list(ARITY))
            inputs = [random.choice(graph.operands[-6:]).id for _ in range(ARITY[kind])]
            new_operation(kind, inputs, random.choice([{}, {}, {"axis": 1}]))
    results = [operand_id for operation in graph.operations for operand_id in operation.outputs]
    graph.outputs = random.sample(results, min(len(results), random.randint(0, 2)))
    return Module(graphs=[graph])


def disguised(module, random):
    """The same graphs with other ids, other names for temporaries, and another valid order."""
    return replace(module, graphs=[_disguised(graph, random) for graph in module.graphs])


def _disguised(graph, random):
    count = len(graph.operands)
    ids = dict(
        zip([o.id for o in graph.operands], random.sample(range(3 * count), count), strict=True)
    )
    ids[None] = None
    written = {operand_id for operation in graph.operations for operand_id in operation.outputs}
    temporaries = written - set(graph.outputs)
    operands = [
        replace(o, id=ids[o.id], name=f"t{random.random()}" if o.id in temporaries else o.name)
        for o in graph.operands
    ]
    depth = {}
    keys = []
    for operation in graph.operations:
        reads = operation.inputs + operation.dependencies
        keys.append(max((depth.get(read, 0) for read in reads), default=0) + random.random())
        depth.update(dict.fromkeys(operation.outputs, keys[-1]))
    operations = [
        replace(
            graph.operations[position],
            id=number,
            name=f"n{random.random()}",
            inputs=[ids[operand_id] for operand_id in graph.operations[position].inputs],
            outputs=[ids[operand_id] for operand_id in graph.operations[position].outputs],
            dependencies=[
                ids[operand_id] for operand_id in graph.operations[position].dependencies
            ],
        )
        for number, position in enumerate(sorted(range(len(keys)), key=keys.__getitem__))
    ]
    inputs, outputs = (
        [ids[operand_id] for operand_id in ends] for ends in (graph.inputs, graph.outputs)
    )
    return replace(graph, inputs=inputs, outputs=outputs, operands=operands, operations=operations)


def with_operation_inserted(module, operand_id, kind="Sigmoid"):
    """A new operation reads the operand, and all that read the operand read its result instead."""
    graph = module.main
    new = max(operand.id for operand in graph.operands) + 1
    old = graph.operand(operand_id)
    operations = [
        replace(user, inputs=[new if read == operand_id else read for read in user.inputs])
        for user in graph.operations
    ]
    position = next(
        (at + 1 for at, found in enumerate(operations) if operand_id in found.outputs), 0
    )
    number = max(operation.id for operation in operations) + 1
    operations.insert(position, Operation(number, kind, None, [operand_id], [new]))
    operands = [*graph.operands, Operand(new, dtype=old.dtype, shape=old.shape)]
    return replace(module, graphs=[replace(graph, operands=operands, operations=operations)])


def edited(module, random):
    """One edit that no renaming can undo, and the kind and field that `diff` should report."""
    module = copy.deepcopy(module)
    graph = module.main
    operation = random.choice(graph.operations)
    result = graph.operand(operation.outputs[0])
    match random.choice(["type", "attr", "backend", "dtype", "shape", "insert"]):
        case "type" if operation.inputs:
            operation.type = "Exp"
            return module, "changed", "type"
        case "backend":
            operation.backend = "npu"
            return module, "changed", "backend"
        case "dtype":
            result.dtype = "f16"
            return module, "changed", "dtype"
        case "shape":
            result.shape = (3,)
            return module, "changed", "shape"
        case "insert":
            return with_operation_inserted(module, result.id), "added", None
    operation.attrs["axis"] = 7
    return module, "changed", "attrs.axis"
