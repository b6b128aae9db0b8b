import json
import re

import pytest
import restating
from operations import single

import irdump
from irdump.notation.literals import format_type
from irdump.transforms.inference import with_shapes
from irdump.transforms.input_types import bind_shapes

from support import FIXTURES, run


def test_linear_is_counted_whatever_the_layout_of_its_weight():
    for weight in ("f16[64,32]", "f16[1,2,64,16]"):
        module = single("LinearOperation", f"f16[2,3,32] {weight}", "f16[2,3,64]", "atb")
        assert irdump.summarize(module).macs_by_dtype == {"f16": 6 * 32 * 64}


def test_products_without_shapes_are_said_to_be_uncounted():
    summary = irdump.summarize(irdump.load(FIXTURES / "atb/raw_decoder_layer.json"))
    uncounted = summary.types["LinearOperation"] + summary.types["SelfAttentionOperation"]
    assert (summary.macs, summary.macs_unknown) == (None, uncounted)


def test_cast_is_told_by_its_parameter():
    module = single("ElewiseOperation", "f16[2]", "f32[2]", "atb", elewiseType="ELEWISE_CAST")
    assert irdump.summarize(module).conversions == {"cast": 1}


LAYER, TYPES = FIXTURES / "atb/raw_decoder_layer.json", FIXTURES / "atb/decoder_layer.shapes"


def typed_layer(**others):
    lines = [line for line in TYPES.read_text().splitlines() if line.startswith("%")]
    shapes = dict(line.split("=") for line in lines)
    shapes |= {f"%{name[1:]}": text for name, text in others.items()}
    return bind_shapes(irdump.load(LAYER), shapes)


def faults(module):
    return [at for at in irdump.check(module) if at.rule not in ("unused_input", "write_in_place")]


def type_of(operand):
    return format_type(operand.dtype, operand.shape)


def node(name, inputs, outputs, parameters):
    """A module of one operation, whose inputs have those types."""
    counts = {"inTensorNum": len(inputs.split()), "outTensorNum": outputs}
    document = {"opType": f"{name}Operation", "param": parameters, **counts}
    shapes = {f"%{at}": text for at, text in enumerate(inputs.split())}
    return bind_shapes(irdump.loads(json.dumps(document)), shapes)


def test_typed_inputs_give_every_tensor_a_type():
    module = with_shapes(typed_layer())
    assert all(at.dtype and at.shape for graph in module.graphs for at in graph.operands)
    assert {type_of(at) for at in module.graph("Mlp").operands[3:]} == {
        "f16[128,512]",
        "f16[128,1024]",
        "f16[128,2048]",
    }
    assert faults(typed_layer()) == []
    assert irdump.summarize(typed_layer()).macs_unknown == 1


def test_tokens_may_be_a_symbol():
    module = typed_layer(t6="f16[tokens,512]")
    assert type_of(with_shapes(module).main.operand(12)) == "f16[tokens,512]"
    assert faults(module) == []


def test_layer_file_takes_the_names_that_it_holds():
    module = irdump.load(FIXTURES / "atb/layer_decoder_layer.json")
    module = bind_shapes(module, {"Decoder_layer_1_input_6": "bf16[7,512]"})
    assert type_of(with_shapes(module).main.operand(13)) == "bf16[7,512]"


def test_model_takes_types_for_its_weights_and_for_what_has_no_parameters():
    module = irdump.load(FIXTURES / "atb/model_tiny.json")
    gathered = module.main.operand(module.main.operations[0].outputs[0])
    weight = next(at for at in module.main.operands if at.role == "parameter")
    typed = with_shapes(bind_shapes(module, {weight.name: "f16[9,8]", "%0": "i64[3]"}))
    assert type_of(typed.main.operand(weight.id)) == "f16[9,8]"
    assert typed.main.operand(gathered.id).shape is None
    typed = with_shapes(bind_shapes(module, {gathered.name: "f16[3,8]"}))
    assert "f16[3,8]" in map(type_of, typed.graphs[1].operands[13:])


@pytest.mark.parametrize(
    ("changed", "graph", "cause"),
    [
        ({"t5": "f16[1024,512]"}, "Mlp", "the inner sizes 1024 and 512 differ"),
        ({"t2": "bf16[512,512]"}, "Attention", "one element type, and has f16 and bf16"),
        ({"t1": "f16[1537,512]"}, "Attention", "cannot cut [128,1537] into 3 equal parts"),
        ({"t3": "f16[256]"}, "Decoder_layer", "needs input 1 as wide as [128,512]"),
    ],
)
def test_node_whose_inputs_do_not_fit(changed, graph, cause):
    [finding] = faults(typed_layer(**changed))
    assert (finding.rule, finding.severity, finding.graph) == ("shape_mismatch", "error", graph)
    assert cause in finding.message


def test_reshape_function_leaves_shapes_unknown_and_is_no_error():
    module = typed_layer(t6="f16[1,128,512]")
    [finding] = faults(module)
    assert (finding.rule, finding.severity) == ("unknown_reshape", "warning")
    attention = with_shapes(module).graph("Attention")
    assert type_of(attention.operand(10)) == "f16[1,128,512]"
    assert (attention.operand(13).dtype, attention.operand(13).shape) == ("f16", None)


def test_summary_says_how_to_give_the_types():
    assert "give --shape '%0=DTYPE[SIZES]' for each of 12 tensors" in run("summary", LAYER).stdout
    assert "--shape" not in run("summary", LAYER, "--shape", TYPES).stdout


PLAIN_NORM = {"layerType": 1, "normParam": {"quantType": 2, "dynamicQuantType": 1}}


@pytest.mark.parametrize(
    ("name", "inputs", "parameters", "results"),
    [
        ("Linear", "f16[2,3,32] f16[1,2,64,16]", {"hasBias": False}, "f16[2,3,64]"),
        ("Linear", "f16[5,3] f16[5,4]", {"transposeA": True, "transposeB": False}, "f16[3,4]"),
        ("Linear", "i8[2,32] i8[4,32] i32[4] i64[4]", {"outDataType": 27}, "bf16[2,4]"),
        ("Linear", "f16[2,3] f16[3,3]", None, "f16"),
        (
            "LinearParallel",
            "f16[8,3] f16[4,3]",
            {"backend": "lcoc", "type": 1, "rankSize": 2},
            "f16[4,4]",
        ),
        ("Elewise", "f16[2,1] f16[3]", {"elewiseType": 13}, "i8[2,3]"),
        ("Elewise", "f16[2,1] f16[3]", None, "[2,3]"),
        ("Elewise", "f32[2]", {"elewiseType": 1, "outTensorType": -1}, "f16[2]"),
        ("Elewise", "f16[2,32]", {"elewiseType": 19}, "i8[2,32] f32[2]"),
        ("Activation", "f16[2,64]", {"activationType": 6, "dim": -1}, "f16[2,32]"),
        ("RmsNorm", "f16[2,32] f16[32] f16[32]", PLAIN_NORM, "i8[2,32] f32[2]"),
        ("RmsNorm", "f16[2,32] f16[2,32] f16[32]", {"layerType": 2}, "f16[2,32] f16[2,32]"),
        ("SelfAttention", "f16[2,5,4,8] " * 3, {"headNum": 4}, "f16[2,5,32]"),
        (
            "SelfAttention",
            "f16[9,32] f16[9,16] f16[9,8]",
            {"headNum": 4, "kvHeadNum": 2},
            "f16[9,16]",
        ),
        (
            "PagedAttention",
            "f16[2,4,32] f16[9,8,4,32] f16[9,8,4,64]",
            {"headNum": 4},
            "f16[2,4,64]",
        ),
        ("Transdata", "i8[17,33]", {"transdataType": 2}, "i8[1,2,32,32]"),
        ("Slice", "f16[6,8]", {"offsets": [-2, 3], "size": [1, -1]}, "f16[1,5]"),
        ("Gather", "f16[9,8] i64[2,3]", {"axis": 0}, "f16[2,3,8]"),
        ("Gather", "f16[9,8] i64[2,3]", None, "f16"),
        ("AllGather", "f16[2,3]", {"rankSize": 4}, "f16[4,2,3]"),
        ("Sort", "f16[2,9]", {"num": [3]}, "f16[2,3] i32[2,3]"),
    ],
)
def test_result_types(name, inputs, parameters, results):
    module = node(name, inputs, len(results.split()), parameters)
    outputs = with_shapes(module).main.operands[len(inputs.split()) :]
    assert " ".join(map(type_of, outputs)) == results
    assert faults(module) == []


def test_runner_text_is_what_inference_gives():
    folder = FIXTURES / "atb"
    block = (folder / "log_flat.log").read_text()
    runner = (folder / "log_runner_graph_constructed.log").read_text().replace("4242", "13851")
    addresses = iter(re.findall(r"operation:(\w+)", block))
    runner = re.sub(r"opeation:\w+", lambda _: f"opeation:{next(addresses)}", runner)
    module = irdump.loads(block + runner)
    assert [word for word, *_ in restating.verdicts(module)] == ["right", "right"]
    # ATB has set such a graph up, so what does not fit was reshaped.
    assert faults(irdump.loads(block + runner.replace("shape:[2, 2]", "shape:[4]", 1))) == []


def quantizer(*inputs):
    """A graph around a graph around a quantisation, whose offset is optional."""
    leaf = {"opType": "ElewiseOperation", "param": {"elewiseType": 17}}
    for name, ids in (("Inner", [0, 1, 2]), ("Outer", [2, 1, 0])):
        wired = leaf | {"inTensorIds": ids, "outTensorIds": [len(inputs) if name == "Outer" else 3]}
        leaf = {"opType": name, "outTensorNum": 1, "internalTensorNum": 0, "nodes": [wired]}
        leaf["inTensorNum"] = len(inputs) if name == "Outer" else 3
    module = irdump.loads(json.dumps(leaf))
    return bind_shapes(module, {f"%{at}": text for at, text in enumerate(inputs)})


def test_permissions_rise_through_nested_graphs():
    module = quantizer("i8[]", "f16[8]", "f16[2,8]")
    assert [graph.notes["inputs_may_be_empty"] for graph in module.graphs] == [[0], [2]]
    assert faults(module) == []
    assert type_of(with_shapes(module).main.operand(3)) == "i8[2,8]"


@pytest.mark.parametrize(
    ("inputs", "graph"),
    [
        (("i8[8]", "f16[0]", "f16[2,8]"), "Inner"),
        (("i8[8]", "f16[8]", "f16[2,8]", "i8[]"), "Outer"),
    ],
)
def test_empty_tensor_that_no_node_takes(inputs, graph):
    assert [(at.rule, at.graph) for at in faults(quantizer(*inputs))] == [("empty_tensor", graph)]


def test_logged_permissions_are_held_to_the_nodes():
    log = (FIXTURES / "atb/log_decoder_layer.log").read_text()
    assert faults(irdump.loads(log)) == []
    log = log.replace("Mlp emptyInTensorPerms:0,0,0", "Mlp emptyInTensorPerms:0,1,0")
    assert [(at.rule, at.graph) for at in faults(irdump.loads(log))] == [
        ("empty_permissions", "Mlp")
    ]


def test_nested_graph_may_have_the_name_of_an_operation():
    module = typed_layer()
    module.main.operations[4].type = "SplitOperation"
    assert type_of(with_shapes(module).main.operand(12)) == "f16[128,512]"
