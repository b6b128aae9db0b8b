"""The real conversions in fixtures/conversions."""

from functools import cache

import numpy as np

from support import FIXTURES, load_quietly

FOLDER = FIXTURES / "conversions"
NETWORKS = ("cnn", "depthwise", "vit", "decoder", "lstm")
FILES = """model.pt2 model.onnx traced.onnx optimized.onnx model.tflite model.pte xnnpack.pte
    tflite.mlir model.mlir model.hlo model.xml model.mlpackage""".split()


def path_of(network, file):
    return FOLDER / network / (file if file.endswith(".mlpackage") else f"{file}.gz")


@cache
def converted(network, file):
    """The module, which its callers share and so must not change."""
    return load_quietly(path_of(network, file))


def recorded(network):
    """The input, and a list of PyTorch's outputs."""
    given, *outputs = np.load(FOLDER / network / "outputs.npz").values()
    return given, outputs
