"""Writes a module of shapes.py as StableHLO in its custom form, with as many operations."""

from shapes import DIMENSIONS

TENSOR = f"tensor<{'x'.join(map(str, DIMENSIONS))}xf32>"
NAMES = {"Relu": "abs", "Tanh": "tanh", "Neg": "negate", "Mul": "multiply", "Add": "add"}


def _values(operand_ids):
    return ", ".join(f"%{operand_id}" for operand_id in operand_ids)


def _types(operand_ids):
    return ", ".join([TENSOR] * len(operand_ids))


def _operation(operation):
    inputs = _values(operation.inputs)
    signature = f"({_types(operation.inputs)}) -> {TENSOR}"
    if operation.subgraphs:
        return f"call @{operation.subgraphs['call']}({inputs}) : {signature}"
    if operation.type in NAMES:
        return f"stablehlo.{NAMES[operation.type]} {inputs} : {TENSOR}"
    return f"stablehlo.custom_call @{operation.type}({inputs}) : {signature}"


def _function(graph):
    arguments = ", ".join(f"%{operand_id}: {TENSOR}" for operand_id in graph.inputs)
    yield f"  func.func @{graph.name}({arguments}) -> ({_types(graph.outputs)}) {{\n"
    for operand in graph.operands:
        if operand.role == "parameter":
            yield f"    %{operand.id} = stablehlo.constant dense<{operand.id}.0> : {TENSOR}\n"
    for operation in graph.operations:
        yield f"    {_values(operation.outputs)} = {_operation(operation)}\n"
    returned = f" {_values(graph.outputs)} : {_types(graph.outputs)}" if graph.outputs else ""
    yield f"    return{returned}\n  }}\n"


def write(module, path):
    with path.open("w", encoding="utf-8") as file:
        file.write("module {\n")
        for graph in module.graphs:
            file.writelines(_function(graph))
        file.write("}\n")
