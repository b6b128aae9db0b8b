"""Holds a module against what ExecuTorch's own exporter or reader said of the program."""

import json

import irdump

from support import errors

DTYPES = {"FLOAT": "f32", "INT": "i32", "LONG": "i64", "BOOL": "bool", "CHAR": "i8", "BYTE": "u8"}


def assert_agrees_with_exporter(path):
    module = irdump.load(path)
    facts = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    graphs = {graph.name: graph for graph in module.graphs}
    inner = set(module.callers())
    assert graphs.keys() - inner == facts["methods"].keys()
    for name, method in facts["methods"].items():
        graph = graphs[name]
        assert list(map(_spelled, graph.operations)) == method["order"]
        sizes = [arena.size for arena in module.arenas if arena.name.startswith(f"{name}:")]
        assert sizes == method["non_const_buffer_sizes"][1:]
        assert method["planned_tensors"] == {
            str(operand.id): f"{place.arena.removeprefix(f'{name}:')}:{place.offset}"
            for operand in graph.operands
            for place in operand.placements
        }
        for ids, stated in ((graph.inputs, method["inputs"]), (graph.outputs, method["outputs"])):
            assert ids == [value["index"] for value in stated]
        _assert_tensors(graph, method)
        calls = [call for call in graph.operations if call.subgraphs]
        for call, delegate in zip(calls, method["delegates"], strict=True):
            callee = graphs[call.subgraphs["call"]]
            assert [node.type for node in callee.operations] == delegate["order"]
            assert len(callee.operands) == delegate["values"]
            assert sorted(callee.inputs) == sorted(delegate["input_ids"])
            assert sorted(callee.outputs) == sorted(delegate["output_ids"])
            pairs = zip(call.inputs + call.outputs, callee.inputs + callee.outputs, strict=True)
            for outer, own in pairs:
                assert graph.operand(outer).shape == callee.operand(own).shape
    assert errors(module) == []
    return module


def _assert_tensors(graph, method):
    """Facts from the reader list every tensor, and which of them each instruction names."""
    values = method["inputs"] + method["outputs"] + method.get("tensors", [])
    tensors = {value["index"]: value for value in values if value["kind"] == "Tensor"}
    for slot, value in tensors.items():
        operand = graph.operand(slot)
        assert (operand.dtype, [*operand.shape]) == (DTYPES[value["dtype"]], value["shape"])
    if "tensors_named" in method:
        named = [tensors.keys() & {*call.inputs, *call.outputs} for call in graph.operations]
        assert list(map(sorted, named)) == method["tensors_named"]


def _spelled(operation):
    return f"delegate:{operation.backend}" if operation.type == "DelegateCall" else operation.type
