"""`--values`, and the inputs that a run is given. No runtime is needed."""

import io
import os
import re
import sys
import warnings
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from onnx_text import onnx_module

import irdump
from irdump.analysis.numbers.inputs import as_stored, completed, given_inputs
from irdump.analysis.numbers.recording import Recording
from irdump.api.values import open_arrays
from irdump.dumpers.html import explorer

from checkpoint_writer import safetensors
from damage import damaged
from support import FIXTURES, assert_round_trips, run

FOLDER = FIXTURES / "numbers"
MLP, VALUES = FOLDER / "mlp.onnx", FOLDER / "mlp.npz"
INT8 = FIXTURES / "tflite/tf_cnn_int8.tflite"


@pytest.fixture
def arrays():
    with np.load(VALUES) as file:
        return dict(file)


def test_each_tensor_has_its_range(arrays):
    module = irdump.with_values(irdump.load(MLP), VALUES)
    for operand in module.main.operands:
        array = arrays[operand.name] if operand.name in arrays else irdump.numbers(operand)
        assert operand.range == pytest.approx([array.min(), array.max()], rel=1e-4)
    assert_round_trips(module)
    assert irdump.diff(module, irdump.load(MLP)).equal
    (page,) = explorer.facts(module, "", [], seconds=0)["models"]
    shown = {value["name"]: value["range"] for value in page["values"]}
    assert shown["active"] == f"0..{arrays['active'].max():.3g}"


def test_every_kind_of_file_gives_the_same(arrays, tmp_path):
    (tmp_path / "run.safetensors").write_bytes(safetensors(arrays))
    np.savez_compressed(tmp_path / "run.npz", **arrays)
    (tmp_path / "run").mkdir()
    for name, array in arrays.items():
        np.save(tmp_path / "run" / f"_{name}", array)
    expected = run(MLP, "--values", VALUES).stdout
    assert expected.count(" range [") == 10
    for name in ("run.safetensors", "run.npz", "run"):
        assert run(MLP, "--values", tmp_path / name).stdout == expected


def test_quantised_tensor_shows_its_real_range_though_it_is_dumped_flat():
    module = irdump.with_values(irdump.load(INT8), {"%18": np.arange(-128, -64, dtype="i1")})
    assert module.main.operand(18).range == pytest.approx([0, 63 / 256], rel=1e-4)


def test_symbolic_sizes_are_those_of_the_run(tmp_path):
    np.savez(tmp_path / "run.npz", tokens=np.ones((3, 8, 20)))
    encoder = FIXTURES / "onnx/encoder.onnx"
    summary = run("summary", encoder, "--values", tmp_path / "run.npz").stdout
    assert summary == run("summary", encoder, "--dim", "batch=3").stdout


def test_folded_layer_shows_the_range_of_all_its_copies():
    module = irdump.load(FIXTURES / "examples/net.onnx")
    relus = [each.outputs[0] for each in module.main.operations if each.type == "Relu"]
    values = {f"%{out}": np.full((1, 32, 48), at + 0.5) for at, out in enumerate(relus)}
    values[f"%{relus[2]}"][0, 0, 0] = np.nan
    listing = irdump.dumps(irdump.with_values(module, values), "compact")
    (line,) = [line for line in listing.splitlines() if "Relu" in line]
    assert "0.5..3.5 NaN" in line


@pytest.mark.parametrize(
    ("model", "values", "reason"),
    [
        (FIXTURES / "examples/net.onnx", VALUES, "no operand is named for 8 of its 8 arrays"),
        (FOLDER / "mlp_f16.onnx", VALUES, "that had other operations"),
        (MLP, {"x": np.ones((1, 8, 17))}, r'"x" is \[1,8,17\], and not \[1,8,16\]'),
    ],
)
def test_values_of_another_model_are_refused(model, values, reason):
    with pytest.raises(irdump.UsageError, match=f"is from another model: {reason}"):
        irdump.with_values(irdump.load(model), values)


def test_one_changed_weight_makes_another_model_and_a_listing_does_not():
    module = irdump.load(MLP)
    assert irdump.with_values(irdump.loads(irdump.dumps(module)), VALUES).main.operand(0).range
    row = irdump.numbers(module.main.find("up_weight")[0])[3].tobytes()
    with pytest.raises(irdump.UsageError, match="that had other weights"):
        irdump.with_values(irdump.loads(MLP.read_bytes().replace(row, bytes(len(row)))), VALUES)


def test_pickle_is_never_opened(tmp_path):
    np.savez(tmp_path / "run.npz", x=np.array([{}], object))
    result = run(MLP, "--values", tmp_path / "run.npz")
    assert (result.exit_code, "is a pickle" in result.stderr) == (2, True)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["run.npz", "run.safetensors", "x.npy", "run/x.npy"])
def test_damaged_values_and_inputs_give_a_clear_error(name, arrays, tmp_path):
    kinds = {".npz": VALUES.read_bytes(), ".safetensors": safetensors(arrays)}
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    whole, path = kinds.get(file.suffix) or as_npy(arrays["x"]), tmp_path / name.partition("/")[0]
    model = Recording(irdump.load(MLP), {})
    for seed in range(int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6")) * 4):
        # Most bytes are numbers, so every other mishap is in the header.
        end = 128 if seed % 2 and name != "run.npz" else len(whole)
        file.write_bytes(damaged(whole[:end], Random(seed)) + whole[end:])
        for result in (
            run("check", MLP, "--values", path),
            run("diff", MLP, MLP, "--values-a", VALUES, "--values-b", path),
        ):
            assert "internal error" not in result.stderr, seed
        with (
            suppress(irdump.ReadError, irdump.UsageError),
            warnings.catch_warnings(action="ignore"),
        ):
            as_stored(model, completed(model, given_inputs(model, open_arrays(path), name)))


def test_file_of_one_array(arrays, tmp_path):
    (path := tmp_path / "image.npy").write_bytes(as_npy(arrays["x"]))
    (given,) = given_inputs(Recording(irdump.load(MLP), {}), open_arrays(path), "").values()
    assert np.array_equal(given, arrays["x"])
    assert "is no .npz" in run(MLP, "--values", MLP).stderr


def test_values_that_are_not_all_there_are_refused(arrays, tmp_path):
    claim = as_npy(arrays["x"]).replace(b"(1, 8, 16), }" + b" " * 12, b"(1, 8, 16000000000000), }")
    for name, content in {"x.npy": claim, "run.safetensors": safetensors(arrays)[:-9]}.items():
        (tmp_path / name).write_bytes(content)
        result = run("check", MLP, "--values", tmp_path / name)
        assert result.exit_code == 2
        assert re.search(f"error: .*{name}: .*is (cut short|damaged)", result.stderr)


def seeded(typed, *lines):
    module = onnx_module(f"input %0: {typed}", *lines)
    module.main.inputs = [0]
    model = Recording(module, {})
    return as_stored(model, completed(model, {}))[0]


def test_token_ids_lie_inside_the_vocabulary():
    lines = "parameter %1: f32[5,8]", "%2 = @0_Cast(%0) {to=i64}", "%3 = @1_Gather(%1, %2)"
    tokens = seeded("i32[batch,length]", *lines)
    assert (tokens.shape, tokens.dtype, set(tokens.flat)) == ((1, 32), "i4", {0, 1, 2, 3, 4})


@pytest.mark.parametrize(
    ("dtype", "lines", "fill"),
    [
        ("i64", ["%2 = @0_Cast(%0) {to=f32}"], 1),
        ("f32", ["constant %1: f32[] = 1.0", "%2 = @0_Sub(%1, %0)"], 1),
        ("f32", ["%2 = @0_Add(%1, %0)", "%3 = @1_Softmax(%2)"], 0),
        ("bool", ["constant %1: f32[] = -inf", "%2 = @0_Where(%0, %1, %9)"], 0),
        ("bool", ["constant %1: f32[] = -inf", "%2 = @0_Where(%0, %9, %1)"], 1),
    ],
)
def test_mask_lets_everything_through(dtype, lines, fill):
    assert set(seeded(f"{dtype}[4,4]", *lines).flat) == {fill}


def test_floats_fit_their_use():
    assert seeded("f16[99]", "%1 = @0_Relu(%0)").min() < -1
    assert seeded("f16[99]", "%1 = @0_Log(%0)").min() > 0
    model = Recording(irdump.load(INT8), {})
    image = completed(model, {})[0]
    assert 0 <= image.min() < 0.05 and 0.95 < image.max() <= 1


def test_floats_for_a_quantised_input_are_quantised():
    module = onnx_module('input %0: i8[3] "x" quantized(scale=0.5, zero_point=10)')
    module.main.inputs = [0]
    model = Recording(module, {})
    for given in (np.array([-1, 2.1, 99]), np.array([8, 14, 127], "i1")):
        inputs = given_inputs(model, {"arr_0": given}, "given")
        assert as_stored(model, inputs)[0].tolist() == [8, 14, 127]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"a": np.ones(1), "b": np.ones(1)}, '"a" is no input; the inputs are "tokens"'),
        ({"tokens": np.ones((2, 32))}, r"is \[2,32\], and not \[1,32\]"),
        ({"tokens": np.full((1, 32), 0.5)}, "is i64, which cannot hold its input"),
    ],
)
def test_inputs_that_do_not_fit(given, words):
    model = Recording(irdump.load(FIXTURES / "examples/net.onnx"), {})
    with pytest.raises(irdump.UsageError, match=words):
        as_stored(model, given_inputs(model, given, "given"))


def test_missing_runtime_is_named_with_its_extra(monkeypatch, tmp_path):
    monkeypatch.setattr("irdump.api.running.find_spec", lambda name: None)
    for model, extra in (
        (MLP, "onnxruntime"),
        (INT8, "litert"),
        (FIXTURES / "pt2/cnn.pt2", "pytorch"),
    ):
        result = run("run", model, "-o", tmp_path / "run.npz")
        assert (result.exit_code, f"'irdump[{extra}]'" in result.stderr) == (2, True)
    assert "runs only" in run("check", "--run", FIXTURES / "lowered.json").stderr
    assert not list(tmp_path.iterdir())


def test_crash_of_a_runtime_is_an_error(monkeypatch, tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nprint('last words', flush=True)\nos.abort()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    with pytest.raises(irdump.RunError, match=r"onnxruntime crashed \(Abort.*\): last words"):
        irdump.run(MLP)
