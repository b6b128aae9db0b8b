"""OpenVINO's files: the recorded samples, and fresh ones from its own package."""

import os
import subprocess
import sys

import pytest

import irdump

from openvino_truth import assert_graph, read_truth
from support import assert_round_trips, corpus, errors, samples

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.filterwarnings("error::irdump.IrdumpWarning"),
]

_SETTINGS = {"PERF_COUNT": "YES", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}


def test_importing_it_sends_nothing(tmp_path):
    program = """
import os, sys
sys.addaudithook(lambda event, _: event in ("urllib.Request", "socket.connect") and os._exit(1))
import openvino
"""
    # It heeds `CI` too, and where it may report, it first writes an id under the home folder.
    environment = os.environ | {"HOME": str(tmp_path), "CI": ""}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", samples("openvino/samples/*.xml"))
def test_recorded_file(path):
    module = irdump.load(path, digests=True)
    assert_graph(module, module.main, read_truth(path))
    assert errors(module) == []
    assert_round_trips(module)


def tensor_truth(output):
    shape = output.get_partial_shape()
    sizes = (
        None if shape.rank.is_dynamic else [s.get_length() if s.is_static else "?" for s in shape]
    )
    return {
        "from": [output.get_node().get_friendly_name(), output.get_index()],
        "names": sorted(output.get_names()),
        "dtype": output.get_element_type().get_type_name(),
        "shape": sizes,
    }


def node_truth(node):
    info = node.get_rt_info()
    truth = {
        "name": node.get_friendly_name(),
        "type": node.get_type_name(),
        "version": node.get_type_info().version_id,
        "inputs": list(map(tensor_truth, node.input_values())),
        "outputs": list(map(tensor_truth, node.outputs())),
    }
    if "execOrder" in info:
        truth["rt_info"] = {key: info[key].astype(str) for key in info}
    elif truth["type"] == "Constant":
        truth["bytes"] = node.get_byte_size()
    return truth


def assert_same(path, model):
    """Hold the file to a model that OpenVINO has in memory, and return its module."""
    module = irdump.load(path)
    results = [result for result in model.get_results() if "stub_" not in result.friendly_name]
    truth = {
        "inputs": [tensor_truth(parameter.output(0)) for parameter in model.get_parameters()],
        "outputs": [tensor_truth(result.input_value(0)) for result in results],
        "operations": list(map(node_truth, model.get_ordered_ops())),
    }
    assert_graph(module, module.main, truth)
    assert errors(module) == []
    return module


def saved_and_run(model, folder):
    """Return the modules of the IR and of its execution graph, once both agree with OpenVINO."""
    import numpy
    import openvino

    core = openvino.Core()
    openvino.save_model(model, folder / "model.xml")
    saved = assert_same(folder / "model.xml", core.read_model(folder / "model.xml"))
    compiled = core.compile_model(folder / "model.xml", "CPU", _SETTINGS)
    compiled([numpy.ones(port.shape, port.element_type.to_dtype()) for port in compiled.inputs])
    ran = compiled.get_runtime_model()
    openvino.serialize(ran, folder / "ran.xml")
    return saved, assert_same(folder / "ran.xml", ran)


def products():
    """Each is a function of the opset, the shapes of its inputs, and the MACs counted by hand."""
    window = {"strides": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0], "dilations": [1, 1]}
    return {
        "transposed": (lambda ops, *ins: ops.matmul(*ins, True, True), [(3, 7, 2), (5, 7)], 210),
        "vector": (lambda ops, *ins: ops.matmul(*ins, False, False), [(3, 2, 7), (7,)], 42),
        "einsum": (lambda ops, *ins: ops.einsum(list(ins), "ab,bc->ac"), [(2, 3), (3, 4)], 24),
        "grouped": (
            lambda ops, *ins: ops.group_convolution(*ins, **window),
            [(2, 6, 5, 5), (3, 4, 2, 3, 3)],
            2 * 12 * 9 * 2 * 9,
        ),
        "deconvolution": (
            lambda ops, *ins: ops.convolution_backprop_data(*ins, strides=[2, 2]),
            [(1, 4, 3, 3), (4, 6, 2, 2)],
            4 * 9 * 6 * 4,
        ),
        "attention": (
            lambda ops, *ins: ops.scaled_dot_product_attention(*ins),
            [(1, 2, 3, 8), (1, 2, 5, 8), (1, 2, 5, 4)],
            2 * 3 * 5 * (8 + 4),
        ),
        "lstm": (
            lambda ops, x, h, c, *weights: ops.lstm_sequence(
                x, h, c, ops.constant([3, 3]), *weights, 4, "forward"
            ),
            [(2, 3, 5), (2, 1, 4), (2, 1, 4), (1, 16, 5), (1, 16, 4), (1, 16)],
            2 * 3 * 16 * (5 + 4),
        ),
        "gru": (
            lambda ops, *ins: ops.gru_cell(*ins, 4),
            [(2, 5), (2, 4), (12, 5), (12, 4), (12,)],
            2 * 12 * (5 + 4),
        ),
    }


@pytest.mark.parametrize("name", products())
def test_macs_of_fresh_products(name, tmp_path):
    import openvino
    from openvino import opset13

    build, shapes, macs = products()[name]
    inputs = [opset13.parameter(shape) for shape in shapes]
    model = openvino.Model(build(opset13, *inputs).outputs(), inputs)
    openvino.save_model(model, tmp_path / "model.xml")
    module = assert_same(tmp_path / "model.xml", openvino.Core().read_model(tmp_path / "model.xml"))
    summary = irdump.summarize(module)
    assert (summary.macs, summary.macs_unknown) == (macs, 0)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("u4", [1, 15, 7]),
        ("i4", [-8, 7, 1]),
        ("bf16", [1.5, -2.0]),
        ("f8e4m3", [448.0, -0.5]),
        ("f4e2m1", [6.0, -0.5, 1.0]),
        ("boolean", [True, False]),
    ],
)
def test_values_of_small_constants(dtype, values, tmp_path):
    import openvino
    from openvino import opset13

    constant = openvino.op.Constant(
        getattr(openvino.Type, dtype), openvino.Shape([len(values)]), values
    )
    model = openvino.Model([opset13.convert(constant, "f32")], [])
    openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    assert irdump.load(tmp_path / "model.xml").main.operands[0].value == values


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_minilm_has_the_macs_of_onnx(path, tmp_path):
    import openvino
    from openvino._offline_transformations import apply_moc_transformations

    # These are the rewrites of `convert_model`, which would also try to send telemetry.
    model = openvino.Core().read_model(path)
    model.reshape({port: openvino.PartialShape([1, 128]) for port in model.inputs})
    apply_moc_transformations(model, cf=False)
    saved, ran = saved_and_run(model, tmp_path)
    summary = irdump.summarize(saved)
    assert (summary.macs, summary.macs_unknown) == (1_434_451_968, 0)
    padding = (tmp_path / "model.bin").stat().st_size - sum(kind.bytes for kind in summary.weights)
    assert 0 <= padding < 100
    assert [block.repeats for block in irdump.outline(saved).blocks] == [1, 6]
    # Whether attention becomes generated code, which cannot be counted, depends on the processor.
    assert irdump.summarize(ran).macs_by_type["FullyConnected"] == 6 * 128 * 384 * 384 * 12
