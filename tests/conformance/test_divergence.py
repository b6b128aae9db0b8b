"""`diff --run` on real conversions of real models, faithful and with faults at known places."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from conversions import path_of
from conversions import recorded as recorded_run

import irdump

from support import FIXTURES, corpus, run
from torch_runs import in_process

pytestmark = pytest.mark.conformance
LAYER = "/encoder/layer.3/"


def changing(position, change):
    """Return a fault that changes a constant input of a node."""

    def fault(model, node):
        from onnx import numpy_helper

        tensors = {each.name: each for each in model.graph.initializer}
        tensors |= {
            n.output[0]: n.attribute[0].t for n in model.graph.node if n.op_type == "Constant"
        }
        tensor = tensors[node.input[position]]
        array = numpy_helper.to_array(tensor)
        tensor.CopyFrom(
            numpy_helper.from_array(np.asarray(change(array), array.dtype), tensor.name)
        )

    return fault


def becoming(kind):
    def fault(model, node):
        node.op_type = kind
        del node.input[1:]

    return fault


def on_axis_2(model, node):
    node.attribute[0].i = 2


def with_fault(model, node, fault):
    """Return the model with the fault at that node, and with no names inside."""
    fault(model, node)
    names = {end.name: end.name for end in model.graph.output}
    for step in model.graph.node:
        step.name = ""
        step.input[:] = [names.get(read, read) for read in step.input]
        step.output[:] = [names.setdefault(out, f"t{len(names)}") for out in step.output]
    del model.graph.value_info[:]
    return model


def minilm(form):
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    name = f"minilm_{form}.onnx" if form in ("quantized", "optimized") else "minilm.onnx"
    model = onnx.load(Path(os.environ["IRDUMP_CORPUS"], name))
    return convert_float_to_float16(model, keep_io_types=True) if form == "f16" else model


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
@pytest.mark.parametrize(
    ("form", "precision", "pairs"),
    [("optimized", "f32", 150), ("f16", "f16", 450), ("quantized", "8 bits", 450)],
)
def test_faithful_minilm_agrees(path, form, precision, pairs, ir_conversion):
    result = ir_conversion.check(path, minilm(form), values_a=recorded(path))
    assert (result.precision, result.first) == (precision, None)
    assert len(result.tensors) > pairs


@cache
def recorded(path):
    return irdump.run(path)


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
@pytest.mark.parametrize(
    ("form", "node", "fault", "place", "cause"),
    [
        ("f32", "output/dense/MatMul", changing(1, lambda w: w * 1.01), None, "differs: 40.0 dB"),
        ("f32", "output/LayerNorm/Add", changing(1, lambda _: 0.01), None, "1e-12f -> 0.01f"),
        ("f16", "intermediate/intermediate_act_fn/Erf", becoming("Tanh"), None, "Erf -> Tanh"),
        ("quantized", "attention/self/Softmax", on_axis_2, None, "axis: 3 -> 2"),
        (
            "quantized",
            "output/dense/MatMul_quant_scales_mul",
            changing(1, lambda scale: scale * 4),
            "output/dense/MatMul",
            "its weight",
        ),
    ],
)
def test_fault_in_minilm_is_found(path, form, node, fault, place, cause):
    model = minilm(form)
    (target,) = [each for each in model.graph.node if each.name == LAYER + node]
    first = irdump.diff_runs(path, with_fault(model, target, fault), values_a=recorded(path)).first
    assert f"/{first.scope}/{first.type}" == LAYER + (place or node)
    assert cause in first.causes[0]


def test_command_runs_both_or_one(tmp_path):
    sides = FIXTURES / "numbers/mlp.onnx", FIXTURES / "numbers/mlp_f16.onnx"
    for options in ([], ["--values-b", FIXTURES / "numbers/mlp_f16.npz"]):
        result = run("diff", *sides, "--run", *options)
        assert result.exit_code == 1
        assert "the error enters at norm Mul" in result.stdout
        assert ("on seeded inputs" in result.stdout) == (not options)
    np.savez(tmp_path / "small.npz", x=np.full((1, 8, 16), 0.125))
    given = ["--run", "--inputs", tmp_path / "small.npz"]
    assert run("diff", *sides, *given).exit_code == 0
    mixed = run("diff", *sides, *given, "--values-a", FIXTURES / "numbers/mlp.npz")
    assert "different numbers for the input" in mixed.stderr


@pytest.mark.parametrize(
    ("network", "file", "precision"),
    [
        ("cnn", "static.onnx", "8 bits"),
        ("cnn", "static.tflite", "8 bits"),
        ("depthwise", "model.tflite", "f32"),
        ("vit", "optimized.onnx", "f32"),
        ("decoder", "blocks.onnx", "under 8 bits"),
    ],
)
def test_faithful_conversion_agrees(network, file, precision, ir_conversion):
    result = ir_conversion.check(path_of(network, "model.onnx"), path_of(network, file))
    assert (result.precision, len(result.tensors) > 12) == (precision, True)


def cnn(file):
    import onnx

    return onnx.load_from_string(gzip.decompress(path_of("cnn", file).read_bytes()))


def test_cnn_in_f16_agrees(ir_conversion):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half = convert_float_to_float16(cnn("traced.onnx"))
    assert ir_conversion.check(path_of("cnn", "model.tflite"), half).precision == "f16"


def test_range_that_is_too_narrow_in_a_quantised_cnn():
    model = cnn("static.onnx")
    second = [each for each in model.graph.node if each.op_type == "Conv"][2]
    (quantize,) = [each for each in model.graph.node if second.output[0] in each.input]
    narrow = with_fault(model, quantize, changing(1, lambda scale: scale / 8))
    first = irdump.diff_runs(path_of("cnn", "model.onnx"), narrow).first
    assert (first.scope, first.causes[0][:9]) == ("second", "it clips:")


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("network", "fault", "file", "scope", "cause"),
    [
        ("cnn", "resize_mode", "model.tflite", "up", "nearest -> linear"),
        ("cnn", "ceil_mode", "traced.onnx", "pool", "ceil_mode"),
        ("cnn", "bias", "static.tflite", "head", "added bias"),
        ("vit", "gelu", "traced.onnx", "layers.1/gelu", "gelu_tanh -> gelu"),
        ("vit", "number", "model.tflite", "layers.1/up", "1 of 192 numbers differ"),
        ("decoder", "mask", "model.tflite", "layers.1", "added mask"),
    ],
)
def test_fault_in_pytorch_is_found_across_formats(network, fault, file, scope, cause, tmp_path):
    import torch

    from converted_networks import build

    torch.export.save(torch.export.export(*build(network, fault)), tmp_path / "model.pt2")
    module, inputs, results = in_process(tmp_path / "model.pt2")
    values = {f"%{number}": array for number, array in (inputs | results).items()}
    first = irdump.diff_runs(module, path_of(network, file), values_a=values).first
    assert (first.scope, cause in " ".join(first.causes)) == (scope, True)


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
def test_live_program_agrees_on_outputs_whose_names_have_shifted(ir_conversion):
    import torch

    from converted_networks import build

    result = ir_conversion.check(torch.export.export(*build("zoo")), path_of("zoo", "model.onnx"))
    assert sum(each.is_output for each in result.tensors) > 50


def test_quantised_operators_agree_with_another_format(ir_conversion, tmp_path):
    from onnxruntime import quantization

    model = cnn("traced.onnx")
    images = np.random.default_rng(0).standard_normal((8, *recorded_run("cnn")[0].shape), "f4")

    class Calibration(quantization.CalibrationDataReader):
        rows = iter([{model.graph.input[0].name: image} for image in images])

        def get_next(self):
            return next(self.rows, None)

    form, unsigned = quantization.QuantFormat.QOperator, quantization.QuantType.QUInt8
    path = tmp_path / "operators.onnx"
    quantization.quantize_static(
        model, path, Calibration(), form, per_channel=True, activation_type=unsigned
    )
    result = ir_conversion.check(path_of("cnn", "model.tflite"), path)
    assert min(each.sqnr_db for each in result.tensors) > 15
