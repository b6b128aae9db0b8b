"""What `run` records is what each operator gives, by numpy's reckoning or the runtime's own."""

import json
import pickle  # noqa: TID251 - for a trap that must stay shut
from pathlib import Path

import numpy as np
import pytest

import irdump

from damage import unzipped, zipped
from support import FIXTURES, corpus, run
from torch_runs import in_process

pytestmark = pytest.mark.conformance
FOLDER = FIXTURES / "numbers"


def parsed(text):
    import onnx

    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> main {text}')


def test_onnx_tensors_are_those_of_the_reference_evaluator():
    from onnx.reference import ReferenceEvaluator

    path = FIXTURES / "onnx/encoder.onnx"
    values = irdump.run(path, dimensions={"batch": 2})
    feed = {"tokens": values["tokens"]}
    expected = ReferenceEvaluator(str(path)).run(None, feed, intermediate=True)
    assert (len(values), feed["tokens"].shape) == (73, (2, 8, 20))
    for name, array in values.items():
        assert np.allclose(array, expected[name], 1e-3, 1e-4), name


def test_f16_is_rounded_between_operators():
    model = parsed("(float16[2] x) => (float16[2] y) { square = Mul(x, x) y = Sqrt(square) }")
    assert irdump.run(model, {"x": [300, 2]})["y"].tolist() == [np.inf, 2]


def test_types_that_numpy_lacks_are_widened_and_sequences_left_out():
    body = "short = Cast<to = 16>(x) list = SequenceConstruct(x) y = Cast<to = 1>(short)"
    values = irdump.run(parsed(f"(float[1] x) => (float[1] y) {{ {body} }}"), {"x": [1.01]})
    assert (list(values), values["short"].tolist()) == (["x", "short", "y"], [1.0078125])


def test_weights_in_a_side_file_are_found():
    assert len(irdump.run(FIXTURES / "onnx/storage.onnx")) == 2


def test_refusal_by_the_runtime_is_an_error_that_leaves_no_file(tmp_path):
    result = run("run", FIXTURES / "onnx/seven_faults.onnx", "-o", tmp_path / "run.npz")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "onnxruntime failed: " in result.stderr


@pytest.mark.parametrize("name", ["mlp", "mlp_f16"])
def test_recorded_fixtures_are_what_a_run_gives(name, tmp_path):
    model, inputs = FOLDER / f"{name}.onnx", FOLDER / "inputs.npz"
    assert run("run", model, "--inputs", inputs, "-o", tmp_path / "run.npz").exit_code == 0
    with np.load(tmp_path / "run.npz") as new, np.load(FOLDER / f"{name}.npz") as old:
        assert list(new) == list(old)
        assert all(np.allclose(new[key], old[key], 0.01, 0.01) for key in old)
    checked = run("check", model, "--run", "--inputs", inputs)
    assert checked.stdout == run("check", model, "--values", tmp_path / "run.npz").stdout


def test_litert_tensors_are_not_overwritten_by_later_ones():
    path = FIXTURES / "tflite/tf_cnn_int8.tflite"
    module, values = irdump.load(path), irdump.run(path)

    def real(number):
        operand = module.main.operand(number)
        scale, zero = operand.quantization["scale"], operand.quantization["zero_point"]
        return (values[operand.name].astype("f4") - zero) * scale

    assert np.allclose(real(10), values["args_0"], atol=0.002)
    assert np.allclose(real(14), np.maximum(real(11) + real(13), 0), atol=0.02)
    assert np.array_equal(real(15), np.concatenate([real(14), real(12)], 3))
    assert real(14).std() > 0.1


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_minilm_has_no_fault_though_it_is_padded(path, tmp_path):
    tokens = np.array([[101, 7592, 2088, 102, 0, 0]])
    np.savez(tmp_path / "in.npz", tokens, tokens > 0, 0 * tokens)
    result = run("check", path, "--run", "--inputs", tmp_path / "in.npz", "-f", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["rule"]) == (0, "f16_overflow")
    assert finding["message"].startswith("Mul multiplies by -3.4e+38")


@pytest.mark.torch
@pytest.mark.parametrize(
    "name",
    "cnn cond dynamic mlp_train multi_output mutation mutation_core tied unbacked while".split(),
)
def test_each_node_gives_what_it_does_in_torch_s_own_interpreter(name):
    import torch

    path = FIXTURES / f"pt2/{name}.pt2"
    module, inputs, results = in_process(path)
    graph, program, expected = module.main, torch.export.load(path), {}

    class Recorder(torch.fx.Interpreter):
        def run_node(self, node):
            if isinstance(value := super().run_node(node), torch.Tensor):
                expected[node.name] = value.numpy(force=True).copy()
            return value

    given = [torch.tensor(array) for array in inputs.values()]
    stored, specs = program.state_dict | program.constants, program.graph_signature.input_specs
    with torch.no_grad():
        Recorder(program.graph_module).run(
            *[stored[s.target] if s.target else given.pop(0) for s in specs]
        )
    assert len(results) == sum(len(operation.outputs) for operation in graph.operations)
    for number, array in results.items():
        if array.ndim or graph.operand(number).name in expected:
            assert np.array_equal(array, expected[graph.operand(number).name])


@pytest.mark.torch
def test_live_program_with_operations_in_place():
    import torch

    class Net(torch.nn.Module):
        def forward(self, x):
            return (x.bfloat16() * 2).relu_().add_(1)

    values = irdump.run(torch.export.export(Net(), (torch.ones(2),)), {"x": [-1, 3]})
    assert [values[name].tolist() for name in ("mul", "relu_", "add_")] == [[-2, 6], [0, 6], [1, 7]]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.torch
def test_archive_is_never_unpickled(tmp_path):
    members = unzipped((FIXTURES / "pt2/cnn.pt2").read_bytes())
    top = next(iter(members)).partition("/")[0]
    members[f"{top}/data/sample_inputs/model.pt"] = pickle.dumps(Trap(tmp_path / "sprung"))
    (path := tmp_path / "model.pt2").write_bytes(zipped(members))
    assert in_process(path)[2]
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(irdump.ReadError, match="is pickled"):
        in_process(FIXTURES / "pt2/torch_2_7.pt2")


@pytest.mark.torch
@pytest.mark.parametrize(
    "target", ["torch.load", "torch.ops.aten.from_file.default", "torch.ops.mine.op.default"]
)
def test_only_operators_are_called(target, tmp_path):
    members = unzipped((FIXTURES / "pt2/cond.pt2").read_bytes())
    old = b"torch.ops.aten.sum.default"
    members = {name: content.replace(old, target.encode()) for name, content in members.items()}
    (path := tmp_path / "model.pt2").write_bytes(zipped(members))
    with pytest.raises(irdump.RunError, match="irdump does not run"):
        in_process(path)
