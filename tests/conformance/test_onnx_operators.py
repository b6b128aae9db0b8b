"""`check` and the dialect's tables beside onnx's full checker and onnxruntime."""

import runpy
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from math import prod
from random import Random

import pytest

import irdump
from irdump.operators import dialect_of
from irdump.transforms.dimensions import bind_dimensions

from support import ROOT, corpus, errors

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")]

MODELS_FOR_EACH_FAULT = 120


def test_tables_are_current():
    script = runpy.run_path(str(ROOT / "scripts" / "generate_onnx_tables.py"))
    assert script["generate"]() == script["TARGET"].read_text(encoding="utf-8")


@pytest.mark.parametrize("folder", corpus("onnx_suite"))
def test_no_sound_model_of_the_suite_has_an_error(folder):
    paths = sorted(folder.glob("*.onnx"))
    assert len(paths) == 1914
    for infer_shapes in (False, True):
        found = {path.name: errors(irdump.load(path, infer_shapes=infer_shapes)) for path in paths}
        assert {name: findings for name, findings in found.items() if findings} == {}


@pytest.mark.parametrize("path", corpus("minilm*.onnx"))
def test_minilm_is_sound_and_costs_the_same_in_every_form(path):
    module = irdump.load(path, infer_shapes=True)
    bound = bind_dimensions(module, {"batch_size": 1, "sequence_length": 128})
    assert errors(module) == errors(bound) == []
    assert irdump.summarize(bound).macs == 1_434_451_968


@pytest.mark.parametrize("path", corpus("minilm*.onnx"))
def test_carried_element_types_are_the_inferred_ones(path):
    plain = irdump.load(path)
    inferred = irdump.load(path, infer_shapes=True).main.operands
    assert dialect_of(plain).dtypes(plain.main) == {found.id: found.dtype for found in inferred}


def is_refused_by_both(model):
    onnx, runtime = import_module("onnx"), import_module("onnxruntime")
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        with suppress(Exception):
            return not runtime.InferenceSession(model.SerializeToString(), options)
        return True
    return False


@pytest.mark.parametrize("folder", corpus("onnx_suite"))
def test_finds_what_both_the_checker_and_the_runtime_refuse(folder):
    onnx, faults = import_module("onnx"), import_module("onnx_faults")
    models = list(map(onnx.load, sorted(folder.glob("*.onnx"))))
    random = Random(0)
    refused, found = Counter(), Counter()
    for fault in faults.NEED_NO_SHAPES + faults.NEED_SHAPES:
        for model in map(deepcopy, random.sample(models, MODELS_FOR_EACH_FAULT)):
            with suppress(faults.NoPlace):
                fault(model, random)
                if is_refused_by_both(model):
                    refused[fault] += 1
                    found[fault] += bool(errors(irdump.load(model)))
    print(
        f"{found.total()} of {refused.total()}",
        {at.__name__: n for at, n in (refused - found).items()},
    )
    assert len(refused) == 17 and refused.total() > 1000
    assert found.total() >= 0.98 * refused.total()


def test_cnn_costs_the_same_after_onnxruntime_has_fused_and_blocked_it(tmp_path):
    onnx, runtime = import_module("onnx"), import_module("onnxruntime")
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21]> g (float[1,16,8,8] x) => (float[] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, kernel) r = Relu(c)
            p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r) f = Flatten(p)
            g = Gemm(f, weight) y = Relu(g) }"""
    )
    for name, shape in (("kernel", [32, 16, 3, 3]), ("weight", [512, 10])):
        tensor = onnx.helper.make_tensor(name, 1, shape, [0.5] * prod(shape))
        model.graph.initializer.append(tensor)
    for level in ("ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"):
        options = runtime.SessionOptions()
        options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
        options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "m.onnx"), 4
        runtime.InferenceSession(model.SerializeToString(), options)
        module = irdump.load(tmp_path / "m.onnx", infer_shapes=True)
        assert any(found.type.startswith("com.microsoft") for found in module.main.operations)
        assert errors(module) == []
        assert irdump.summarize(module).macs == 32 * 8 * 8 * 16 * 9 + 512 * 10


def test_inference_follows_the_older_exporters_expand():
    model = import_module("onnx").parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21]> g (float[n,2] x, float[1,3] row) => (float[] y)
        <int64[1] keep = {-1}> {
            n = Shape<end = 1>(x) wanted = Concat<axis = 0>(n, keep) rank = Shape(wanted)
            ones = ConstantOfShape<value = int64[1] {1}>(rank) minus = Mul(ones, keep)
            is_kept = Equal(wanted, minus) shape = Where(is_kept, ones, wanted)
            y = Expand(row, shape) }"""
    )
    assert irdump.load(model, infer_shapes=True).main.find("y")[0].shape == ("n", 3)
