"""Whenever two small random models give different outputs in their runtimes, `diff` says so.

One of the two is often the other with a small fault, and has been through a real converter. The
same models judge the meanings of what those converters write, by their own runtimes.
"""

import os
from collections import Counter
from functools import cache
from random import Random

import numpy as np
import pytest
from interpreter import NotUnderstood, agree, outputs_of

import irdump

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]

ROUNDS = int(os.environ.get("IRDUMP_CONVERSION_ROUNDS", "60"))
SHAPE = (2, 4, 4, 4)


class Model:
    """Every tensor has one shape, so any step may follow any other, and any axis be mistaken."""

    def __init__(self, seed, fault=None):
        """The choice with the number `fault` goes another way, and no other does."""
        self.random, self.fault, self.choices = Random(seed), fault, 0
        self.nodes, self.weights, self.values = [], [], ["x"]
        for _ in range(self.random.randint(3, 7)):
            step = self.random.choice([name for name in dir(self) if name.startswith("step_")])
            self.values.append(getattr(self, step)(self.values[-1]))

    def pick(self, *options):
        at, self.choices = self.random.randrange(len(options)), self.choices + 1
        return options[(at + (self.choices == self.fault)) % len(options)]

    def node(self, operator, *inputs, **attrs):
        from onnx.helper import make_node

        self.nodes.append(make_node(operator, inputs, [f"v{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def constant(self, value, dtype=np.float32):
        from onnx.numpy_helper import from_array

        self.weights.append(from_array(np.asarray(value, dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, low=-1.0):
        numbers = np.random.default_rng(self.random.getrandbits(32)).uniform(low, 1, shape)
        nudged = numbers.copy()
        nudged.flat[-1] += 0.05
        return self.constant(self.pick(numbers, nudged, numbers * 1.5, np.flip(numbers)))

    def step_activation(self, x):
        return self.node(
            self.pick("Relu", "Tanh", "Sigmoid", "Identity", "Neg", "Abs", "Elu", "HardSwish"), x
        )

    def step_gelu(self, x):
        inner = self.node("Erf", self.node("Div", x, self.constant(self.pick(2**0.5, 1.41))))
        product = self.node("Mul", x, self.node("Add", inner, self.constant(1)))
        return self.node("Mul", product, self.constant(self.pick(0.5, 1)))

    def step_clip(self, x):
        return self.node(
            "Clip", x, self.constant(self.pick(0, -1)), self.constant(self.pick(6, 0.5))
        )

    def step_with_earlier(self, x):
        operands = x, self.pick(*self.values)
        return self.node(
            self.pick("Add", "Sub", "Mul", "Max", "MatMul"), *self.pick(operands, operands[::-1])
        )

    def step_with_number(self, x):
        operands = x, self.constant(self.pick(0.5, -2, 3))
        return self.node(
            self.pick("Add", "Sub", "Mul", "Min"), *self.pick(operands, operands[::-1])
        )

    def step_with_vector(self, x):
        return self.node(
            self.pick("Add", "Mul", "Div"),
            x,
            self.weight(*self.pick((4,), (4, 1), (4, 1, 1)), low=0.5),
        )

    def step_linear(self, x):
        operands = x, self.weight(4, 4)
        return self.node("MatMul", *self.pick(operands, operands[::-1]))

    def step_convolution(self, x):
        pads = self.pick([1, 1, 1, 1], [2, 0, 0, 2], [0, 1, 2, 1])
        weight, bias = self.weight(4, 4, 3, 3), self.weight(4)
        return self.node("Conv", x, weight, *self.pick([bias], []), pads=pads)

    def step_padded(self, x):
        pads = self.constant([0, 0, 1, 0, 0, 0, 0, 1], np.int64)
        x = self.node(
            "Pad", x, pads, self.constant(self.pick(0, 1)), mode=self.pick("constant", "edge")
        )
        return self.node(self.pick("MaxPool", "AveragePool"), x, kernel_shape=[2, 2])

    def step_pooling(self, x):
        window = {"kernel_shape": [3, 3], "pads": [1] * 4}
        return self.node("AveragePool", x, count_include_pad=self.pick(0, 1), **window)

    def step_batch_norm(self, x):
        tensors = [self.weight(4, low=0.5) for _ in range(4)]
        return self.node("BatchNormalization", x, *tensors, epsilon=self.pick(1e-5, 1e-2))

    def step_layer_norm(self, x):
        return self.node(
            "LayerNormalization", x, self.weight(4), self.weight(4), epsilon=self.pick(1e-3, 0.1)
        )

    def step_softmax(self, x):
        return self.node(self.pick("Softmax", "LogSoftmax"), x, axis=self.pick(1, 2, 3))

    def step_centred(self, x):
        reduced = self.node(
            self.pick("ReduceMean", "ReduceMax"), x, axes=self.pick([1], [3], [2, 3])
        )
        return self.node("Sub", x, reduced)

    def step_transpose(self, x):
        return self.node("Transpose", x, perm=self.pick([0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2]))

    def step_shuffle(self, x):
        x = self.node("Reshape", x, self.constant(self.pick([2, 2, 2, 16], [2, 8, 2, 4]), np.int64))
        x = self.node("Transpose", x, perm=[0, 2, 1, 3])
        return self.node("Reshape", x, self.constant(SHAPE, np.int64))

    def step_rotation(self, x):
        axis, cut = self.pick(1, 3), self.pick(1, 2)
        bounds = [
            [self.constant([at], np.int64) for at in (*ends, axis)] for ends in ((cut, 4), (0, cut))
        ]
        high, low = (self.node("Slice", x, *inputs) for inputs in bounds)
        return self.node("Concat", self.node(self.pick("Neg", "Identity"), high), low, axis=axis)

    def serialized(self):
        from onnx import helper

        ends = [[helper.make_tensor_value_info(name, 1, SHAPE)] for name in ("x", self.values[-1])]
        graph = helper.make_graph(self.nodes, "random", *ends, self.weights)
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def in_onnxruntime(model, given, folder, is_optimized=True):
    """The model as onnxruntime leaves it, and its output."""
    import onnxruntime

    settings, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    settings.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if is_optimized else levels.ORT_DISABLE_ALL
    )
    settings.optimized_model_filepath = str(folder / "model.onnx")
    settings.log_severity_level, settings.intra_op_num_threads = 3, 1
    [output] = onnxruntime.InferenceSession(model, settings).run(None, {"x": given})
    return irdump.loads((folder / "model.onnx").read_bytes()), output


@cache
def _core():
    import openvino

    return openvino.Core()


def in_openvino(model, given, folder):
    import openvino
    from openvino._offline_transformations import apply_moc_transformations

    # These are the rewrites of `convert_model`, which would also try to send telemetry.
    read = _core().read_model(model, b"")
    apply_moc_transformations(read, cf=False)
    openvino.save_model(read, folder / "model.xml", compress_to_fp16=False)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = _core().compile_model(folder / "model.xml", "CPU", settings)
    return irdump.load(folder / "model.xml"), compiled(given)[0]


@pytest.mark.parametrize(
    ("converted", "rounds"), [(in_onnxruntime, ROUNDS), (in_openvino, ROUNDS // 3)]
)
def test_models_whose_outputs_differ_are_never_the_same(converted, rounds, tmp_path):
    counts = Counter()
    for seed in range(rounds):
        given = np.random.default_rng(seed).normal(size=SHAPE).astype(np.float32)
        original = Model(seed)
        a, expected = in_onnxruntime(original.serialized(), given, tmp_path, is_optimized=False)
        for fault in (None, *Random(seed).sample(range(1, original.choices + 1), 2)):
            b, output = converted(Model(seed, fault).serialized(), given, tmp_path)
            [ours] = outputs_of(b, [given])
            assert not isinstance(ours, NotUnderstood), (seed, fault, ours)
            assert agree(ours, output, 2e-3), (seed, fault)
            result = irdump.diff(a, b, by="meaning")
            differs = not agree(output, expected, 2e-4)
            assert not (differs and result.equal), (seed, fault)
            counts[
                "caught" if differs else "faithful" if fault is None and result.equal else "other"
            ] += 1
    # Calling everything different would pass the rest.
    assert counts["faithful"] >= 0.95 * rounds, counts
    assert counts["caught"] >= 1.5 * rounds, counts
