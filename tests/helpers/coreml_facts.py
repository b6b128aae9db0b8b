"""Holds a module against what coremltools reads from the same model."""

from math import inf

from pytest import approx

from irdump.model import dtype_name

from support import errors

ROLES = {"cond": ("then", "else"), "while_loop": ("cond", "body")}


def assert_agrees(module, truth):
    """`truth` lists blocks and operations. A block's path has the positions that lead to it."""
    operations = {}
    for operation in truth["operations"]:
        operations.setdefault(tuple(operation["block"]), []).append(operation)
    constants = {
        stated["outputs"][0]["name"]: stated["attrs"]["val"]
        for stated in truth["operations"]
        if stated["type"] == "const"
    }
    graphs = {}
    for block in sorted(truth["blocks"], key=lambda block: len(block["block"])):
        path = tuple(block["block"])
        graph = graphs.get(path) or module.graph(_function_name(path))
        _assert_ends(graph, block)
        listed = [(at, node) for at, node in enumerate(operations[path]) if node["type"] != "const"]
        for operation, (position, stated) in zip(graph.operations, listed, strict=True):
            _assert_operation(graph, operation, stated, constants)
            for number, role in enumerate(ROLES.get(operation.type, ())):
                graphs[(*path, position, number)] = module.graph(operation.subgraphs[role])
    assert errors(module) == []


def _function_name(path):
    return f"model{path[0]}/{path[1]}" if type(path[0]) is int else path[0]


def _assert_ends(graph, block):
    given = [stated for stated in block["inputs"] if "state" not in stated]
    for operand_id, stated in zip(graph.inputs, given, strict=True):
        _assert_type(graph.operand(operand_id), stated)
    states = [operand for operand in graph.operands if operand.role == "state"]
    stated_states = [stated for stated in block["inputs"] if "state" in stated]
    for operand, stated in zip(states, stated_states, strict=True):
        _assert_type(operand, stated | stated["state"])
    assert [graph.operand(output).name for output in graph.outputs] == block["outputs"]


def _assert_operation(graph, operation, stated, constants):
    assert (operation.type, operation.name) == (stated["type"], stated["name"])
    for operand_id, result in zip(operation.outputs, stated["outputs"], strict=True):
        _assert_type(graph.operand(operand_id), result)
    inputs = {}
    for key, operand_id in zip(operation.notes.get("arguments", []), operation.inputs, strict=True):
        inputs.setdefault(key, []).append(graph.operand(operand_id))
    bound = stated["inputs"] | {key: [value] for key, value in stated["attrs"].items()}
    assert inputs.keys() | operation.attrs.keys() == bound.keys()
    for key, bindings in bound.items():
        values = [constants.get(name) if type(name) is str else name for name in bindings]
        if key not in inputs:
            known = [-inf if element == "-inf" else element for element in values[0]["value"]]
            assert _listed(operation.attrs[key]) == approx(known)
            continue
        for operand, binding, value in zip(inputs[key], bindings, values, strict=True):
            assert operand.name == (binding if type(binding) is str else None)
            if value and operand.role != "capture":
                _assert_constant(operand, value)


def _assert_constant(operand, stated):
    _assert_type(operand, stated)
    if "file" in stated:
        location = stated["file"].removeprefix("@model_path/")
        assert operand.external == {"location": location, "offset": stated["offset"]}
    assert operand.role == ("parameter" if "file" in stated else "constant")
    known = stated.get("value") or stated.get("first_stored")
    if known and operand.value is not None and operand.dtype not in ("i4", "u4", "u2"):
        assert _listed(operand.value)[: len(known)] == approx(known)


def _assert_type(operand, stated):
    assert operand.name == stated.get("name", operand.name)
    if "shape" in stated:
        shape = tuple(size if type(size) is int else None for size in stated["shape"])
        assert (operand.dtype, operand.shape) == (dtype_name(stated["dtype"]), shape)


def _listed(value):
    return value if type(value) is list else [value]
