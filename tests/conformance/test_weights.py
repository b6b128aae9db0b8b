"""The numbers of constants, against what each producer gives for them."""

import re

import numpy
import pytest

import irdump
from irdump.decoding.elements import code_of, decode_elements
from irdump.model import dtype_name, element_bits

from support import FIXTURES, fixture_id, load_quietly

pytestmark = pytest.mark.conformance

# Those that a format which irdump reads can store.
NAMES = """bfloat16 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn
    float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu int2 int4 uint2 uint4"""


def test_every_code_of_every_small_type_decodes_as_ml_dtypes_does():
    import ml_dtypes

    for name in NAMES.split():
        dtype = dtype_name(name)
        bits = element_bits(dtype)
        codes = numpy.arange(0, 1 << bits, 1 if bits <= 8 else 16, f"u{(bits + 7) // 8}")
        packed = sum(int(code) << (at * bits) for at, code in enumerate(codes))
        raw = packed.to_bytes(len(codes) * bits // 8, "little")
        expected = [repr(float(number)) for number in codes.view(getattr(ml_dtypes, name))]
        decoded = decode_elements(dtype, raw, len(codes))
        assert [repr(float(number)) for number in decoded] == expected, name


def test_numbers_round_as_in_ml_dtypes():
    import ml_dtypes

    random = numpy.random.default_rng(0)
    numbers = (random.normal(size=500) * 2.0 ** random.integers(-12, 10, 500)).astype("f4")
    for name in re.findall(r"b?float(?!8_e8m0)\w+", NAMES):
        held = numbers.astype(getattr(ml_dtypes, name))
        is_number = ~numpy.isnan(held.astype("f4"))
        codes = [code_of(dtype_name(name), number) for number in numbers[is_number].tolist()]
        assert codes == held[is_number].view(f"u{held.itemsize}").tolist(), name


def assert_same(operand, expected):
    numbers, expected = irdump.numbers(operand), numpy.asarray(expected)
    assert numbers.shape == expected.shape, operand
    numpy.testing.assert_array_equal(numbers.astype("c16"), expected.astype("c16"), str(operand))


def files(pattern):
    return pytest.mark.parametrize("path", sorted(FIXTURES.glob(pattern)), ids=fixture_id)


def weights_of(graph):
    weights = [operand for operand in graph.operands if operand.role in ("parameter", "constant")]
    return [operand for operand in weights if operand.dtype != "string"]


@pytest.mark.parametrize("count", [5, 3001])
def test_onnx_in_every_type_and_storage(count, tmp_path):
    import onnx
    from onnx import helper, numpy_helper

    numbers = numpy.random.default_rng(0).uniform(0, 1.9, count)
    tensors = []
    for code in helper.get_all_tensor_dtypes() - {onnx.TensorProto.STRING}:
        array = numbers.astype(helper.tensor_dtype_to_np_dtype(code))
        tensors.append(numpy_helper.from_array(array, f"raw{code}"))
        tensors.append(helper.make_tensor(f"typed{code}", code, [count], array))
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    model = helper.make_model(helper.make_graph([], "g", [], [], tensors))
    onnx.save(model, tmp_path / "inside.onnx")
    onnx.save(model, tmp_path / "outside.onnx", save_as_external_data=True, size_threshold=0)
    for name in ("inside.onnx", "outside.onnx"):
        weights = weights_of(irdump.load(tmp_path / name).main)
        assert len(weights) == len(expected)
        for weight in weights:
            assert_same(weight, expected[weight.name])


def test_ort_holds_what_its_onnx_did(tmp_path):
    import onnx
    import onnxruntime

    path, options = FIXTURES / "onnx/encoder.onnx", onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "encoder.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(path, options)
    graph = irdump.load(tmp_path / "encoder.ort").main
    for tensor in onnx.load(path).graph.initializer:
        assert_same(graph.find(tensor.name)[0], onnx.numpy_helper.to_array(tensor))


@files("tflite/t*_cnn*.tflite")
def test_litert(path):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    weights = weights_of(irdump.load(path).main)
    assert weights
    for weight in weights:
        assert_same(weight, interpreter.get_tensor(weight.id))


@pytest.mark.parametrize("name", "f32 f16 bf16 f8e4m3 f8e5m2 nf4 i4 u4 u2 u1 i64".split())
def test_openvino(name, tmp_path):
    import openvino
    from openvino import opset13

    numbers = numpy.random.default_rng(0).uniform(0, 1.9, (5, 8)).astype("f4")
    numbers = numbers if "f" in name else numbers.astype("i8")
    constant = openvino.op.Constant(
        getattr(openvino.Type, name), openvino.Shape([5, 8]), numbers.flatten().tolist()
    )
    model = openvino.Model([opset13.convert(constant, "f32")], [])
    openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    [weight] = weights_of(irdump.load(tmp_path / "model.xml").main)
    assert_same(weight, openvino.compile_model(model, "CPU")()[0])


@files("coreml/*_ios1[68].mlpackage")
def test_coremltools(path):
    from coremltools.converters.mil.frontend.milproto.load import load
    from coremltools.models.utils import load_spec

    folder = path / "Data/com.apple.CoreML"
    spec = load_spec(str(folder / "model.mlmodel"))
    program = load(spec, spec.specificationVersion, str(folder / "weights"))
    expected = [
        argument.val.astype("f8").tobytes()
        for operation in program.functions["main"].operations
        for argument in operation.get_flattened_inputs()
        if isinstance(argument.val, numpy.ndarray)
    ]
    weights = [weight for weight in weights_of(load_quietly(path).main) if weight.external]
    assert weights
    assert all(irdump.numbers(weight).astype("f8").tobytes() in expected for weight in weights)


@pytest.mark.parametrize("name", "float32 bfloat16 float8_e4m3fn int4 bool complex64".split())
@pytest.mark.parametrize("count", [4, 200])
def test_jax_in_stablehlo_and_hlo(name, count):
    import jax

    array = numpy.random.default_rng(0).integers(0, 3, (count, 2)) * 1.1
    array = array.astype(jax.numpy.dtype(name))
    lowered = jax.jit(lambda: jax.numpy.asarray(array)).lower()
    texts = lowered.as_text(), lowered.compiler_ir("hlo").as_hlo_text(print_large_constants=True)
    [a], [b] = (weights_of(irdump.loads(text, digests=True).main) for text in texts)
    assert a.digest == b.digest
    assert_same(a, array)
    assert_same(b, array)


@pytest.mark.torch
@pytest.mark.parametrize("name", ["cnn", "tied"])
def test_torch_saved_and_live(name):
    import torch

    program = torch.export.load(path := FIXTURES / f"pt2/{name}.pt2")
    for source in (path, program):
        graph = irdump.load(source).main
        for key, tensor in program.state_dict.items():
            assert_same(graph.find(key)[0], tensor.detach().numpy())
