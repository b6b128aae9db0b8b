"""Profiles and `.ort` files: the recorded samples, and fresh ones from onnxruntime."""

import json
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median

import pytest

import irdump

from onnxruntime_truth import assert_ort_file, assert_profiled, by_input_size, read_truth
from support import assert_round_trips, corpus, errors, load_quietly, samples

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.filterwarnings("error::irdump.IrdumpWarning"),
]

RUNS = 3
MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
net (float[batch,4,6,6] x, int64 n) => (float[batch,5] y) {
  one = Constant<value = float {1}>()
  conv = Conv<pads = [1, 1, 1, 1]>(x, w)
  relu = Relu(conv)
  left = Tanh(relu)
  right = Tanh(conv)
  gated = Mul(left, right)
  shifted = Add(gated, one)
  rows = Flatten(shifted)
  product = MatMul(rows, fc)
  start = Add(product, bias)
  y = Loop(n, , start) <body = step (int64 i, bool go, float[batch,5] state)
      => (bool on, float[batch,5] next) {
    on = Identity(go)
    mixed = MatMul(state, mix)
    next = Sigmoid(mixed)
  }>
}
"""


@pytest.mark.parametrize("path", samples("onnxruntime/samples/*.profile.json"))
def test_recorded_profile(path):
    truth = read_truth(path)
    model = path.with_name(truth["paths_refer_to"])
    assert irdump.check(irdump.load(path)) == []
    if "saving_optimized_fails_with" in truth:
        with pytest.warns(irdump.IrdumpWarning, match="on 1 of the 3 operations"):
            module = irdump.load(model, profile=path)
        compiled = [part for part in truth["partitions"] if "microseconds" in part]
        medians = [median(part["microseconds"]) / 1e6 for part in compiled]
        assert [entry.seconds for entry in module.unplaced] == medians
        return
    untold = [[1, "body", 3]] if path.name.startswith("control_unnamed") else []
    for number, group in enumerate(by_input_size(truth), 1):
        module = irdump.load(model, profile=path, runs=number)
        assert_profiled(module, group, untold)
        assert errors(module) == []
        assert_round_trips(module)


@pytest.mark.parametrize("path", samples("onnxruntime/samples/*.profile.json"))
def test_recorded_profile_fits_its_own_original_and_no_other(path):
    truths = map(read_truth, path.parent.glob("*.profile.json"))
    for original in sorted({truth["original"] for truth in truths}):
        if original == read_truth(path)["original"]:
            assert errors(load_quietly(path.with_name(original), profile=path)) == []
        else:
            with pytest.raises(irdump.ReadError, match="not a profile of this model"):
                irdump.load(path.with_name(original), profile=path)


@pytest.mark.parametrize("path", samples("onnxruntime/samples/*.ort"))
def test_recorded_ort_file(path):
    module = irdump.load(path, digests=True)
    assert_ort_file(module, read_truth(path))
    assert errors(module) == []
    assert_round_trips(module)


def profile_of(model, feed, saved, level="ORT_ENABLE_ALL", mode="ORT_SEQUENTIAL"):
    """Run the model, save the graph that ran, and return the path of the profile."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(saved)
    options.optimized_model_filepath = str(saved)
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.execution_mode = getattr(onnxruntime.ExecutionMode, mode)
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for _ in range(RUNS):
        session.run(None, feed)
    return Path(session.end_profiling())


def fresh_model(path, is_named, channels=8):
    """Save the model, and return what to feed it."""
    import numpy
    import onnx

    model = onnx.parser.parse_model(MODEL)
    shapes = {"w": (channels, 4, 3, 3), "fc": (channels * 36, 5), "bias": (5,), "mix": (5, 5)}
    for name, shape in shapes.items():
        weight = numpy.random.default_rng(0).random(shape, numpy.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    for node in [*model.graph.node, *model.graph.node[-1].attribute[0].g.node] * is_named:
        node.name = f"/{node.output[0]}/{node.op_type}"
    onnx.save(model, path)
    return {"x": numpy.ones((2, 4, 6, 6), numpy.float32), "n": numpy.array(4)}


def medians_by_label(profile):
    """What plain arithmetic on the events gives each name, with what ran inside it."""
    runs, run = defaultdict(lambda: [0] * RUNS), 0
    for event in json.loads(profile.read_text()):
        run += event["name"] == "model_run"
        if event["cat"] == "Node":
            runs[event["name"].removesuffix("_kernel_time")][run] += event["dur"]
    return {label: median(times) / 1e6 for label, times in runs.items()}


def times_by_result(graph):
    timed = [operation for operation in graph.operations if operation.seconds is not None]
    return {(op.type, graph.operand(op.outputs[0]).name): op.seconds for op in timed}


LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_ALL"]


@pytest.mark.parametrize(
    ("level", "is_named", "suffix"), list(product(LEVELS, [True, False], ["onnx", "ort"]))
)
def test_fresh_profile(level, is_named, suffix, tmp_path):
    original, saved = tmp_path / "model.onnx", tmp_path / f"ran.{suffix}"
    profile = profile_of(original, fresh_model(original, is_named), saved, level)
    module = irdump.load(saved, profile=profile)
    operations = [operation for graph in module.graphs for operation in graph.operations]
    assert {operation.backend for operation in operations} == {"CPUExecutionProvider"}
    expected = medians_by_label(profile)
    for operation in operations:
        if operation.name and not operation.subgraphs:
            assert operation.seconds == pytest.approx(expected[operation.name])
    assert errors(module) == []
    assert irdump.summarize(module).macs_unknown == 0
    assert module.main.operand(module.main.inputs[0]).shape == (2, 4, 6, 6)

    # An operation of the original gets the time of the one that writes the same tensor.
    before = load_quietly(original, profile=profile)
    ran, placed = times_by_result(module.main), times_by_result(before.main)
    assert {("Flatten", "rows"), ("Loop", "y")} <= placed.keys() & ran.keys()
    assert {key: ran.get(key, seconds) for key, seconds in placed.items()} == placed
    assert errors(before) == []


def test_fresh_profile_in_parallel_mode(tmp_path):
    original, saved = tmp_path / "model.onnx", tmp_path / "ran.onnx"
    profile = profile_of(original, fresh_model(original, True), saved, mode="ORT_PARALLEL")
    module = irdump.load(saved, profile=profile)
    assert all(op.seconds is not None for graph in module.graphs for op in graph.operations)
    assert errors(module) == []


def test_fresh_profile_of_a_wider_model_is_refused(tmp_path):
    narrow, wide = tmp_path / "narrow.onnx", tmp_path / "wide.onnx"
    fresh_model(narrow, True)
    profile = profile_of(wide, fresh_model(wide, True, 16), tmp_path / "ran.onnx", LEVELS[0])
    with pytest.raises(irdump.ReadError, match=r'"/conv/Conv" ran with a tensor f32\[16,4,3,3'):
        irdump.load(narrow, profile=profile)


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_minilm(path, tmp_path):
    import numpy

    names = ("input_ids", "attention_mask", "token_type_ids")
    feed = dict.fromkeys(names, numpy.ones((1, 128), numpy.int64))
    onnx, ort = tmp_path / "ran.onnx", tmp_path / "ran.ort"
    profile = profile_of(path, feed, onnx)
    module = irdump.load(onnx, profile=profile)
    summary = irdump.summarize(module)
    assert {op.name: op.seconds for op in module.main.operations} == pytest.approx(
        medians_by_label(profile)
    )
    assert summary.macs == 1_434_451_968
    assert summary.seconds == pytest.approx(sum(medians_by_label(profile).values()))
    # Fused nodes are in their layers too, so the six fold into one block.
    assert [block.repeats for block in irdump.outline(module).blocks] == [1, 6]
    with warnings.catch_warnings(record=True, action="always") as told:
        assert (
            irdump.summarize(irdump.load(path, profile=profile)).unplaced_seconds < summary.seconds
        )
    assert "optimized_model_filepath" in str(told[0].message)
    with pytest.raises(irdump.ReadError, match="not a profile of this model"):
        irdump.load(path.with_name("minilm_quantized.onnx"), profile=profile)

    profile_of(path, feed, ort)
    pair = [irdump.load(saved, digests=True) for saved in (onnx, ort)]
    changes = irdump.diff(*pair, ignore=["shape", "dtype", "backend"], by="structure").changes
    assert [change.field for change in changes] == ["name"]
