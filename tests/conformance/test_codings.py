"""Quantised weights decode to what the producers' own quantisers started from."""

import numpy as np
import pytest

import irdump

from support import FIXTURES, samples

pytestmark = pytest.mark.conformance


def product(weight):
    import onnx

    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f" g (float[1,{len(weight)}] x) => (float[1,n] y) {{ y = MatMul(x, w) }}"
    )
    model.graph.node[0].name = "product"
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    return model


def largest_as_numbers(source):
    from irdump.analysis.numbers.stored import stored_tensors

    arrays = [weight.real.array() for weight in stored_tensors(irdump.load(source))]
    return max(arrays, key=np.size)


WEIGHT = (np.random.default_rng(0).standard_normal((80, 24)) * np.arange(1, 25) + 3).astype("f4")


def closeness(real, exact=WEIGHT):
    return 10 * np.log10((exact**2).sum() / ((real - exact) ** 2).sum())


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
@pytest.mark.parametrize("is_symmetric", [True, False])
def test_onnxruntime_blocks_of_4_bits(form, is_symmetric):
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        product(WEIGHT), block_size=32, is_symmetric=is_symmetric, quant_format=QuantFormat[form]
    )
    quantizer.process()
    real = largest_as_numbers(quantizer.model.model)
    assert 19 < closeness(real if form == "QDQ" else real.T) < 26


@pytest.mark.parametrize("form", ["QOperator", "QDQ", "dynamic"])
@pytest.mark.parametrize("per_channel", [True, False])
def test_onnxruntime_8_bits(form, per_channel, tmp_path):
    from onnxruntime import quantization

    class Data(quantization.CalibrationDataReader):
        rows = iter([{"x": np.ones((1, 80), "f4")}])

        def get_next(self):
            return next(self.rows, None)

    path = tmp_path / "quantized.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(product(WEIGHT), path, per_channel=per_channel)
    else:
        kind = quantization.QuantFormat[form]
        quantization.quantize_static(product(WEIGHT), path, Data(), kind, per_channel=per_channel)
    assert 34 < closeness(largest_as_numbers(path)) < 50


@pytest.mark.parametrize("name", ["int4_ios18", "palettized_ios16"])
def test_core_ml_decodes_as_coremltools_does(name):
    assert_decodes_as_coremltools(FIXTURES / f"coreml/{name}.mlpackage")


@pytest.mark.parametrize("path", samples("coreml/samples/[ip]*_ios1?.mlpackage"))
def test_core_ml_samples_decode_as_coremltools_does(path):
    assert_decodes_as_coremltools(path)


def assert_decodes_as_coremltools(path):
    import coremltools

    model = coremltools.models.MLModel(str(path), skip_model_load=True)
    plain = coremltools.optimize.coreml.decompress_weights(model)
    metadata = coremltools.optimize.coreml.get_weights_metadata(plain, 0)
    expected = max((weight.val for weight in metadata.values()), key=np.size)
    assert np.allclose(largest_as_numbers(path), expected, 2e-3)
