"""ATB's three kinds of JSON, and its rules."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irdump

from support import FIXTURES, as_bytes, assert_round_trips, errors

FOLDER = FIXTURES / "atb"


def node(inputs, outputs, **fields):
    counts = {"inTensorNum": len(inputs), "outTensorNum": len(outputs)}
    return {"opType": "Demo", "inTensorIds": inputs, "outTensorIds": outputs} | counts | fields


def raw(counts, nodes, name="g"):
    keys = ("inTensorNum", "outTensorNum", "internalTensorNum")
    return {"opType": name, "param": "", "nodes": nodes} | dict(zip(keys, counts, strict=True))


def named(inputs, outputs, **fields):
    return {"opName": "n", "opType": "Demo", "inTensors": inputs, "outTensors": outputs} | fields


def read(document):
    return irdump.loads(json.dumps(document))


def wiring(graph):
    return [(operation.inputs, operation.outputs) for operation in graph.operations]


def without_tensor_names(module):
    return [
        replace(graph, operands=[replace(tensor, name=None, notes={}) for tensor in graph.operands])
        for graph in module.graphs
    ]


def test_raw_and_layer_agree():
    one = irdump.load(FOLDER / "raw_decoder_layer.json")
    other = irdump.load(FOLDER / "layer_decoder_layer.json")
    assert without_tensor_names(one) == without_tensor_names(other)
    assert irdump.diff(one, other).equal
    first = other.main.operand(0)
    assert (first.name, first.notes) == (None, {"name": "Decoder_layer_1_input_0"})


def test_layer_gets_the_warnings_that_atb_logged():
    findings = irdump.check(irdump.load(FOLDER / "layer_decoder_layer.json"))
    assert [(finding.rule, finding.graph, finding.operand) for finding in findings] == [
        ("write_in_place", "Decoder_layer", 14),
        ("unused_input", "Attention", 7),
    ]


def test_flattened_model_reads_the_names_that_its_leaves_list():
    def leaves(owner):
        for child in owner["nodes"]:
            yield from leaves(child) if "nodes" in child else [child]

    path = FOLDER / "model_tiny.json"
    (graph,) = irdump.flatten(irdump.load(path)).graphs
    assert [
        (op.name, [graph.operand(tensor).name for tensor in op.inputs + op.outputs])
        for op in graph.operations
    ] == [
        (leaf["opName"], leaf["inTensors"] + leaf["outTensors"])
        for leaf in leaves(json.loads(path.read_text()))
    ]


def test_enums_are_named_and_pointers_are_notes():
    param = {"elewiseType": 20, "activationType": 99, "outDataType": 27, "hcclComm": 2**64 - 1}
    (operation,) = read(raw((1, 1, 0), [node([0], [1], param=param)])).main.operations
    assert operation.notes == {"hcclComm": "0xffffffffffffffff"}
    assert operation.attrs == {
        "elewiseType": "ELEWISE_TANH",
        "activationType": 99,
        "outDataType": "ACL_BF16",
    }


def test_floats_keep_their_bits():
    param = {"a": [2.0, -0.0, 1e-45, float("-inf"), float("nan")], "b": {"$float": None}}
    assert_round_trips(read(raw((1, 1, 0), [node([0], [1], param=param)])))


@pytest.mark.parametrize("format", ["json", "text"])
@pytest.mark.parametrize(
    ("document", "rules"),
    [
        (raw((1, 1, 0), [node([0], [1])], "9" * 128), []),
        (raw((1, 1, 0), [node([0], [1])], "9" * 129), ["bad_name"]),
        (raw((1, 1, 0), [node([0], [1])], "é"), ["bad_name"]),
        (raw((1, 1, 0), [node([0], [1])], "g#2"), ["bad_name"]),
        (raw((0, 0, 0), [node([], []) | raw((0, 0, 0), [])]), []),
        (raw((256, 0, 0), []), []),
        (raw((257, 0, 0), []), ["too_many_tensors"]),
        (raw((1, 1, 2**32 - 1), [node([0], [1, 70_000])]), ["too_many_tensors"]),
        (named([f"x{number}" for number in range(257)], [], param=""), ["too_many_tensors"]),
        (raw((0, 0, 0), [node([], [])] * 1024), []),
        (raw((0, 0, 0), [node([], [])] * 1025), ["too_many_nodes"]),
        ({"modelName": "a.b", "nodes": [named([], [])] * 1025, "inTensors": ["x"] * 257}, []),
        (raw((1, 1, 0), [{"inTensorIds": [0], "outTensorIds": [1]}]), ["null_operation"]),
        (raw((1, 1, 0), [{"name": "Own", "inTensorIds": [0], "outTensorIds": [1]}]), []),
        (raw((1, 1, 0), [node([0], [1], inTensorNum=2)]), ["input_count"]),
        (raw((1, 1, 0), [node([0], [1], outTensorNum=0)]), ["output_count"]),
        (raw((1, 1, 0), [node([2], [1])]), ["input_id_range"]),
        (raw((1, 1, 1), [node([0], [1])]), ["never_written"]),
    ],
)
def test_rules_hold_after_a_round_trip(document, rules, format):
    module = irdump.loads(as_bytes(read(document), format))
    assert [finding.rule for finding in errors(module)] == rules


def test_huge_count_lists_only_the_tensors_in_use():
    graph = read(raw((1, 1, 2**32 - 1), [node([0], [1, 70_000])])).main
    assert [operand.id for operand in graph.operands] == [0, 1, 70_000]
    assert graph.attrs == {"internalTensorNum": 2**32 - 1}


def test_call_that_works_in_place_reads_its_input_and_then_its_output():
    call = named(["x"], ["x"], nodes=[named(["x"], ["x"]), named(["x"], ["x"])])
    module = read(named(["x"], [], nodes=[call]))
    assert wiring(module.graphs[1]) == [([0], [1]), ([1], [1])]


def test_tensor_in_several_input_slots_is_reported():
    call = named(["x", "x"], ["y", "y"], nodes=[named(["x"], ["y"]), named(["x"], ["y"])])
    with pytest.warns(irdump.IrdumpWarning, match="fills several inputs"):
        module = read(named(["x"], ["y"], nodes=[call]))
    assert wiring(module.graphs[1]) == [([0], [2]), ([0], [3])]


def test_trimmed_model_takes_roles_from_names():
    nodes = [named(["M_weight_10", "M_weight_9", "M_input_0", "other"], ["M_output_0"])]
    with pytest.warns(irdump.IrdumpWarning, match="lists no tensors"):
        graph = read({"modelName": "M", "nodes": nodes}).main
    assert wiring(graph) == [([3, 2, 0, 4], [1])]
    assert [tensor.role for tensor in graph.operands] == [
        "input",
        None,
        "parameter",
        "parameter",
        None,
    ]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(*[st.lists(st.integers(0, 5), max_size=3)] * 2), max_size=6))
def test_names_give_back_the_ids(nodes):
    names = [f"g_0_{kind}_{at}" for kind in ("input", "output", "internal") for at in range(2)]
    listed = [named(*[[names[tensor] for tensor in ids] for ids in sides]) for sides in nodes]
    layer = named(names[:2], names[2:4], internalTensors=names[4:], nodes=listed)
    assert wiring(read(layer).main) == nodes
    assert wiring(read(raw((2, 2, 2), [node(*sides) for sides in nodes])).main) == nodes


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"name": "root", "type": "root", "children": []}, "model_tree.json, a tree of PyTorch"),
        (raw((1, 1, 0), [node([-1], [1])]), r"nodes\[0\].inTensorIds: expected unsigned"),
        (raw((1, 1, 0), [node(["0"], [1])]), r"inTensorIds\[0\]: expected an integer"),
        (raw((-1, 1, 0), []), '"inTensorNum" is not an unsigned'),
        (raw((0, 0, 0), [{"opType": "Demo"}]), 'lacks the key "inTensorIds"'),
        (named([], [], param=json.loads("[" * 150 + "]" * 150)), "param: is nested deeper"),
        ({"opType": "Demo", "inTensorNum": 2**31, "outTensorNum": 1}, "expands over 1000 times"),
        (raw((0, 0, 0), [node([], []) | raw((256,) * 3, [])] * 300), "expands over 1000 times"),
    ],
)
def test_refusal_names_the_cause(document, cause):
    with pytest.raises(irdump.ReadError, match=cause):
        read(document)
