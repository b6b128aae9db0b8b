"""Files that TensorRT wrote for other people, held against plain `json`."""

import json

import pytest

import irdump

from support import assert_round_trips, errors, load_quietly, samples

pytestmark = pytest.mark.conformance

# The costs of ResNet-18 and MobileNetV2 for one image of 224 x 224.
MACS = {"trt8_resnet18": 1_814_073_344, "trt8_mobilenet": 300_774_272}


def facts(graph, operand_ids):
    operands = [graph.operand(operand_id) for operand_id in operand_ids]
    return [(operand.name, list(operand.shape)) for operand in operands]


@pytest.mark.parametrize("path", samples("tensorrt/public/*.[lw]*.json"))
def test_layers(path):
    document = json.loads(path.read_text(), strict=False)
    engine = document.get("inspector", document)
    module = load_quietly(path)
    graph = module.main
    assert errors(module) == []
    assert_round_trips(module)
    for step, (layer, operation) in enumerate(zip(engine["Layers"], graph.operations, strict=True)):
        assert operation.step == step
        if isinstance(layer, str):
            assert operation.name == layer
            continue
        assert operation.name == layer["Name"]
        assert operation.type == layer.get("ParameterType", layer["LayerType"])
        assert operation.stream == layer.get("StreamId")
        assert operation.notes.get("TacticName") == layer.get("TacticName")
        nodes = [f"[ONNX Layer: {node}]" for node in operation.notes.get("onnx_nodes", ())]
        assert "\x1e".join(nodes) == layer.get("Metadata", "").replace("\x1f", "\x1e")
        weights = [(key, [layer[key]["Count"]]) for key in ("Weights", "Bias") if key in layer]
        inputs = [(tensor["Name"], tensor["Dimensions"]) for tensor in layer["Inputs"]]
        assert facts(graph, operation.inputs) == inputs + [w for w in weights if w[1] != [0]]
        outputs = [graph.operand(output).name for output in operation.outputs]
        assert outputs == [tensor["Name"] for tensor in layer["Outputs"]]
    if graph.operands:
        assert all(operand.dtype for operand in graph.operands)
        ends = [graph.operand(end).name for end in graph.inputs + graph.outputs]
        assert sorted(ends) == sorted(engine["Bindings"])
    for prefix, macs in MACS.items():
        if path.name.startswith(prefix):
            assert irdump.summarize(module).macs == macs * graph.operands[0].shape[0]


@pytest.mark.parametrize("path", samples("tensorrt/public/*.profile.json"))
def test_profile_fits_its_own_engine_and_no_other(path):
    own = path.with_name(path.name.replace(".profile.", ".layers."))
    medians = [entry["medianMs"] / 1000 for entry in json.loads(path.read_text())[1:]]
    operations = load_quietly(own, profile=path).main.operations
    assert [operation.seconds for operation in operations] == pytest.approx(medians)
    for other in set(path.parent.glob("*.layers.json")) - {own}:
        with pytest.raises(irdump.ReadError, match="not a profile of this model"):
            load_quietly(other, profile=path)


@pytest.mark.parametrize("path", samples("tensorrt/public/*other_engine.log"))
def test_table_in_a_log(path):
    operations = irdump.load(path).main.operations
    assert len(operations) == 15
    assert sum(op.seconds for op in operations) == pytest.approx(0.0804e-3, abs=0.0005e-3)
    with pytest.raises(irdump.ReadError, match="not a profile of this model"):
        irdump.load(path.with_name("trt10_16_mnist.layers.json"), profile=path)
