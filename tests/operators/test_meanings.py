"""Each dialect's meanings, run on real conversions and judged by PyTorch's recorded outputs."""

import numpy as np
import pytest
from conversions import FILES, NETWORKS, converted, recorded
from interpreter import NotUnderstood, agree, outputs_of

from irdump.operators import meanings
from irdump.transforms.normal.functions import FUNCTIONS

# Outputs of the zoo, by their position in EXHIBITS.
GELU_TANH, POWERS, ARGMAX, TOP_K, GROUP_NORM, TRANSPOSED, GATHER = 6, 8, 16, 20, 24, 34, 54
_IN_XLA = [ARGMAX, TOP_K, GROUP_NORM, GATHER]
NOT_UNDERSTOOD = {
    "model.tflite": [TOP_K],
    "tflite.mlir": [TOP_K],
    "model.mlir": _IN_XLA,
    "model.hlo": _IN_XLA,
}
# The converters' own doing. Core ML adds 1e-4 before it takes a reciprocal.
UNFAITHFUL = {"xnnpack.pte": [GELU_TANH, TRANSPOSED], "model.mlpackage": [POWERS]}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_gives_pytorchs_output(network, file):
    given, [expected] = recorded(network)
    [output] = outputs_of(converted(network, file), [given])
    assert agree(output, expected)


@pytest.mark.parametrize("file", FILES)
def test_each_operator_of_the_zoo_gives_pytorchs_output(file):
    given, expected = recorded("zoo")
    positions = [at for at in range(len(expected)) if at != TRANSPOSED or "tflite" not in file]
    outputs = dict(zip(positions, outputs_of(converted("zoo", file), [given]), strict=True))
    unknown = [at for at in outputs if isinstance(outputs[at], NotUnderstood)]
    wrong = [at for at in outputs if at not in unknown and not agree(outputs[at], expected[at])]
    assert (unknown, wrong) == (NOT_UNDERSTOOD.get(file, []), UNFAITHFUL.get(file, []))


@pytest.mark.parametrize(
    ("network", "file", "error"),
    [
        ("cnn", "half.xml", 0.01),
        ("vit", "half.mlpackage", 0.01),
        ("cnn", "static.onnx", 0.03),
        ("depthwise", "static.tflite", 0.03),
        ("decoder", "dynamic.onnx", 0.05),
        ("decoder", "blocks.onnx", 0.5),
    ],
)
def test_narrow_weights_stand_for_nearly_the_same_numbers(network, file, error):
    given, [expected] = recorded(network)
    [output] = outputs_of(converted(network, file), [given])
    assert 0 < np.linalg.norm(output - expected) < error * np.linalg.norm(expected)


def test_every_real_function_can_be_computed():
    assert meanings.FUNCTIONS - FUNCTIONS.keys() == {"complex", "real", "imag"}
