"""TFLite's costs against sums from the `tflite` package, and its checks against LiteRT."""

import json
import random
import subprocess
import sys
from collections import Counter
from math import prod

import pytest

import irdump

from support import FIXTURES, ROOT, corpus, errors, load_quietly, samples

pytestmark = pytest.mark.conformance

STATIC = [FIXTURES / "tflite" / name for name in ("tf_cnn_int8.tflite", "torch_cnn.tflite")]


def stated_macs(path):
    """Return the multiply-accumulates by operator, each from its textbook formula."""
    import tflite

    model = tflite.Model.GetRootAs(path.read_bytes(), 0)
    graph, totals = model.Subgraphs(0), Counter()
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        name = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
        indices = [*operator.InputsAsNumpy().tolist(), operator.Outputs(0)]
        *inputs, output = [
            [*map(graph.Tensors(at).Shape, range(graph.Tensors(at).ShapeLength()))]
            if at >= 0
            else []
            for at in indices
        ]
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            _, height, width, depth = inputs[1]
            totals[name] += prod(output) * height * width * (depth if name == "CONV_2D" else 1)
        elif name in ("TRANSPOSE_CONV", "Convolution2DTransposeBias"):
            channels, height, width, _ = inputs[1]
            image = inputs[2 if name == "TRANSPOSE_CONV" else 0]
            totals[name] += prod(image) * height * width * channels
        elif name == "FULLY_CONNECTED":
            totals[name] += prod(output) * inputs[1][1]
        elif name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
            (batch, steps, depth), units = inputs[0], output[-1]
            totals[name] += batch * steps * 4 * units * (depth + units)
    return totals


@pytest.mark.parametrize(
    "path",
    [*STATIC, *samples("tflite/public/[hmt]*.tflite"), *corpus("mediapipe/*.tflite")],
    ids=str,
)
def test_macs_equal_the_sums_from_the_tflite_package(path):
    module = irdump.load(path)
    # The package gives the sizes that a runtime starts with.
    for operand in module.main.operands:
        operand.shape = tuple(operand.notes.get("initial_shape", operand.shape or ()))
    summary = irdump.summarize(module)
    assert (summary.macs_by_type, summary.macs_unknown) == (stated_macs(path), 0)
    assert summary.macs


def break_one(model, choose):
    """Make one edit of the kind that a script which rewrites models may get wrong."""
    graph = model.subgraphs[0]
    operator = choose(graph.operators)
    inputs = [int(index) for index in operator.inputs]
    tensor = graph.tensors[choose([*(index for index in inputs if index >= 0), *operator.outputs])]
    kind = choose(["drop", "add", "omit", "type", "type", "version", "code", "depth", "axis"])
    if kind in ("drop", "add", "omit"):
        operator.inputs = inputs[:-1] + {"drop": [], "add": inputs[-1:] * 2, "omit": [-1]}[kind]
    elif kind == "type":
        tensor.type = choose([code for code in (0, 2, 4, 6, 9) if code != tensor.type])
    elif kind == "version":
        model.operatorCodes[operator.opcodeIndex].version = 30
    elif kind == "code":
        model.operatorCodes[operator.opcodeIndex].builtinCode = 900
    elif kind == "depth":
        weight = graph.tensors[choose(inputs[1:] or inputs)]
        if model.buffers[weight.buffer].data is not None and len(weight.shape):
            weight.shape = [*weight.shape[:-1], weight.shape[-1] + 1]
    elif tensor.quantization and tensor.quantization.scale is not None:
        tensor.quantization.quantizedDimension = 7 if len(tensor.quantization.scale) > 1 else 0


RUN_ALL = """
import os, resource, sys
from ai_edge_litert.interpreter import Interpreter
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for path in sys.argv[1:]:
    if not os.fork():
        try:
            interpreter = Interpreter(path)
            interpreter.allocate_tensors()
            interpreter.invoke()
            os._exit(0)
        finally:
            os._exit(1)
    print(int(os.wait()[1] == 0))
"""


def test_errors_follow_the_refusals_of_litert(tmp_path):
    from ai_edge_litert.tools import flatbuffer_utils

    choose, paths = random.Random(0).choice, []
    for number in range(200):
        model = flatbuffer_utils.read_model(str(STATIC[number % 2]))
        break_one(model, choose)
        paths.append(tmp_path / f"{number}.tflite")
        flatbuffer_utils.write_model(model, str(paths[-1]))
    # Some kernels crash on such models, so each is run in a process of its own.
    command = [sys.executable, "-c", RUN_ALL, *paths]
    runs = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    found = Counter(
        (verdict == "1", bool(errors(load_quietly(path))))
        for path, verdict in zip(paths, runs, strict=True)
    )
    assert found[True, False] > 20 and found[True, True] == 0
    assert found[False, True] >= 0.9 * runs.count("0") > 100


def test_errors_on_scales_follow_the_refusals_of_litert():
    """All 7,700 edits take minutes, so this tries one in 31."""
    command = [sys.executable, ROOT / "tests/helpers/tflite_scales.py", "31"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    rows = list(map(json.loads, output.splitlines()))
    assert [row for row in rows if row["runs"] and row["errors"]] == []
    refused = [row for row in rows if not row["runs"]]
    assert sum(bool(row["errors"]) for row in refused) >= 0.95 * len(refused) > 30


def test_kernels_are_those_that_the_script_finds():
    """Trying every kernel takes over a minute, so this tries one in eight, and all the versions."""
    program = (
        "import generate_tflite_kernels as script;"
        " print(script.generate(list(script.read_calls())[::8]))"
    )
    command = [sys.executable, "-c", program]
    output = subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, check=True).stdout
    found = json.loads(output)
    table = json.loads((ROOT / "irdump/operators/tflite/kernels.json").read_bytes())
    assert (table["release"], [*table["kernels"]]) == (found["release"], [*found["kernels"]])
    assert sum("types" in row for row in found["kernels"].values()) > 15
    for name, row in found["kernels"].items():
        assert {key: table["kernels"][name][key] for key in row} == row, name
