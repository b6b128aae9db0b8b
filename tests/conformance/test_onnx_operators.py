"""`check` and the dialect's tables beside onnx's full checker and onnxruntime."""

import runpy
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from random import Random

import pytest

import irdump
from irdump.operators import calls, dialect_of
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
    dialect = dialect_of(bound)
    products = [(dialect.product(call), call) for call in calls(bound.main)]
    assert sum(product.macs(call) for product, call in products if product) == 1_434_451_968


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
    refused, found, found_plainly = Counter(), Counter(), Counter()
    for fault in faults.NEED_NO_SHAPES + faults.NEED_SHAPES:
        for model in map(deepcopy, random.sample(models, MODELS_FOR_EACH_FAULT)):
            with suppress(faults.NoPlace):
                fault(model, random)
                if is_refused_by_both(model):
                    refused[fault] += 1
                    found[fault] += bool(errors(irdump.load(model, infer_shapes=True)))
                    found_plainly[fault] += bool(errors(irdump.load(model)))
    need_no_shapes = sum(refused[fault] for fault in faults.NEED_NO_SHAPES)
    plainly = sum(found_plainly[fault] for fault in faults.NEED_NO_SHAPES)
    print(f"{found.total()} of {refused.total()}; without shapes, {plainly} of {need_no_shapes}")
    assert len(refused) == 17 and refused.total() > 1000
    assert found.total() >= 0.97 * refused.total()
    assert plainly >= 0.90 * need_no_shapes
