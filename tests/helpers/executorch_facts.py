"""Holds a module against what ExecuTorch's exporter said of the program in its memory."""

import json

import irdump

from support import errors

DTYPES = {"FLOAT": "f32", "LONG": "i64"}


def assert_agrees_with_exporter(path):
    module = irdump.load(path)
    facts = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    graphs = {graph.name: graph for graph in module.graphs}
    inner = set(module.callers())
    assert graphs.keys() - inner == facts["methods"].keys()
    for name, method in facts["methods"].items():
        graph = graphs[name]
        assert [_spelled(each) for each in graph.operations] == method["order"]
        sizes = [arena.size for arena in module.arenas if arena.name.startswith(f"{name}:")]
        assert sizes == method["non_const_buffer_sizes"][1:]
        assert method["planned_tensors"] == {
            str(operand.id): f"{place.arena.removeprefix(f'{name}:')}:{place.offset}"
            for operand in graph.operands
            for place in operand.placements
        }
        for ids, stated in ((graph.inputs, method["inputs"]), (graph.outputs, method["outputs"])):
            assert ids == [value["index"] for value in stated]
            for value in (each for each in stated if each["kind"] == "Tensor"):
                operand = graph.operand(value["index"])
                assert (operand.dtype, [*operand.shape]) == (DTYPES[value["dtype"]], value["shape"])
        calls = [each for each in graph.operations if each.subgraphs]
        for call, delegate in zip(calls, method["delegates"], strict=True):
            callee = graphs[call.subgraphs["call"]]
            assert [each.type for each in callee.operations] == delegate["order"]
            assert len(callee.operands) == delegate["values"]
            assert sorted(callee.inputs) == sorted(delegate["input_ids"])
            assert sorted(callee.outputs) == sorted(delegate["output_ids"])
            pairs = zip(call.inputs + call.outputs, callee.inputs + callee.outputs, strict=True)
            for outer, own in pairs:
                assert graph.operand(outer).shape == callee.operand(own).shape
    assert errors(module) == []
    return module


def _spelled(operation):
    return f"delegate:{operation.backend}" if operation.type == "DelegateCall" else operation.type
