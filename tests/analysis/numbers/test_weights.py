"""`weights`, held to numpy on the whole tensor."""

import json
import os
import pty
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx_text import onnx_module

import irdump
from irdump import Graph, Module, Operand
from irdump.analysis.numbers.real import RealWeight
from irdump.decoding.stored import Stored
from irdump.dumpers.reports.weights import details
from irdump.model.contents import Splat
from irdump.operators.codings import Coding

from checkpoint_writer import safetensors
from damage import attempt, bend, damaged
from support import FIXTURES, ROOT, fixture_files, fixture_id, load_quietly, run

NOISE = np.random.default_rng(0).standard_normal((64, 48), np.float32)


def stats(**tensors):
    return {each.name: each for each in irdump.weights(irdump.loads(safetensors(tensors)))}


def holding(array, number=0, **fields):
    dtype = f"{array.dtype.kind}{8 * array.itemsize}"
    contents = Stored(dtype, array.size, array.tobytes(), 0, array.nbytes)
    return Operand(number, None, dtype, array.shape, "parameter", contents=contents, **fields)


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@settings(max_examples=30)
@given(
    st.sampled_from([(), (7,), (500_000,), (700, 601), (2, 3, 100_001), (2, 300_000)]),
    st.sampled_from(["f2", "f4", "f8"]),
    st.sampled_from([(0, 1), (1000, 1), (0, 1e-30), (0, 1e30)]),
    st.integers(0, 3),
)
def test_figures_are_those_of_numpy(shape, dtype, spread, faults):
    random = np.random.default_rng(faults)
    with np.errstate(over="ignore"):
        array = np.array(random.normal(*spread, shape)).astype(dtype)
    for value in [0, np.nan, -np.inf][:faults]:
        array.flat[random.integers(array.size, size=3)] = value
    record, finite = stats(w=array)["w"], array[np.isfinite(array)].astype("f8")
    counts = [np.count_nonzero(mask) for mask in (array == 0, np.isnan(array), np.isinf(array))]
    assert [record.zeros, record.nan, record.inf] == counts
    if not finite.size:
        assert (record.min, record.max, record.mean, record.std) == (None,) * 4
        return
    assert (record.min, record.max) == (finite.min(), finite.max())
    assert record.mean == pytest.approx(finite.mean(), rel=1e-6, abs=1e-6 * spread[1])
    assert record.std == pytest.approx(finite.std(), rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("array", "odd"),
    [
        (NOISE, []),
        (changed(NOISE, (1, 1), np.nan), ["nan"]),
        (changed(NOISE, (1, 1), -np.inf), ["infinity"]),
        (np.triu(np.full((8, 8), -np.inf, "f4"), 1), []),
        (0 * NOISE, ["all_zero"]),
        (np.zeros(64, "i8"), []),
        (np.array([1, -65519], "f4"), []),
        (np.array([1, -65520], "f4"), ["f16_overflow"]),
        (NOISE * 1e-9, ["f16_underflow"]),
        (changed(NOISE, 3, NOISE[3] * 30), ["uneven_channels"]),
        (changed(np.tile(NOISE.ravel(), 4), 3, 500), ["outlier"]),
    ],
)
def test_what_is_odd(array, odd):
    assert stats(w=array)["w"].odd == odd


def test_duplicate_has_the_same_elements_and_not_only_the_same_figures():
    signs = np.sign(NOISE)
    records = stats(first=signs, turned=signs[::-1], copy=signs)
    assert [each.duplicate_of for each in records.values()] == [None, None, "first"]


def test_tied_weights_are_listed_once():
    module = irdump.load(FIXTURES / "pt2/tied.pt2")
    assert not any(each.duplicate_of for each in irdump.weights(module))
    assert len(irdump.weights(module)) < sum(
        each.role == "parameter" for each in module.main.operands
    )


@pytest.mark.parametrize(
    ("line", "ratio"), [("MatMul(%0, %1)", 1), ("Gemm(%0, %1) {transB=1}", 40)]
)
def test_channels_are_the_outputs_of_the_product(line, ratio):
    module = onnx_module("input %0", "parameter %1", f"%2 = @0_{line}")
    module.main.operands[1] = holding(changed(np.ones((8, 8), "f4"), 2, 40), 1)
    assert irdump.weights(module)[0].channel_ratio == ratio


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_scales_along_an_axis_of_a_tensor_of_several_blocks(axis):
    random = np.random.default_rng(axis)
    codes = random.integers(-128, 128, (3, 700, 500), "i1")
    along = [-1 if at == axis else 1 for at in range(3)]
    scale, zero = random.random(codes.shape[axis]), random.integers(-5, 5, codes.shape[axis])
    real = RealWeight(holding(codes), Coding(scale.tolist(), zero.tolist(), axis)).array()
    assert np.allclose(real, (codes - zero.reshape(along)) * scale.reshape(along), 1e-6)


def test_f8_with_a_scale_for_each_square():
    scales = np.array([[1, 2], [3, 4]], "f4")
    one = b"\x38"
    weight = stats(w=("F8_E4M3", (130, 192), one * 130 * 192), w_scale_inv=scales)["w"]
    expected = scales.repeat(128, 0).repeat(128, 1)[:130, :192]
    assert (weight.min, weight.max, weight.mean) == (1, 4, pytest.approx(expected.mean()))


def test_blocks_of_another_size_and_scales_that_are_no_floats():
    weight, scales = ("F8_E4M3", (1, 256), b"\x38" * 256), np.array([[1, 2, 3, 4]], "f4")
    assert stats(w=weight, w_scale_inv=scales)["w"].mean == 2.5
    assert not stats(w=np.ones((1, 256), "i1"), w_scale=scales.astype("u1"))["w"].is_real


def test_dynamic_quantisation_gives_nearly_the_weights_that_it_was_made_from():
    exact, rounded = (
        {
            each.name: each
            for each in irdump.weights(irdump.load(FIXTURES / f"examples/{name}.onnx"))
        }
        for name in ("net", "net_quantized")
    )
    matrices = [name for name in exact if f"{name}_quantized" in rounded]
    assert len(matrices) == 21
    for name in matrices:
        assert rounded[f"{name}_quantized"].std == pytest.approx(exact[name].std, rel=0.01)


def test_scales_that_do_not_fit_give_no_figures():
    weight = holding(np.ones((2, 3), "i1"), quantization={"scale": [1.0, 2.0], "axis": 1})
    (record,) = irdump.weights(Module(graphs=[Graph(operands=[weight])]))
    assert (record.max, record.unread) == (None, "its scales do not fit its shape")


def test_splat_of_any_size_is_quick():
    splat = Operand(0, "w", "f16", (1 << 50,), "parameter", contents=Splat("f16", 1 << 50, 0))
    assert irdump.weights(Module(graphs=[Graph(operands=[splat])]))[0].zeros == 1 << 50


def test_integers_without_a_scale_are_said_to_be_so():
    result = run("weights", "-", input=safetensors({"qweight": np.arange(512, dtype="i4")}))
    assert "No scale is known for 1 tensor of i32" in result.stdout


def test_json_of_a_selection():
    result = run("weights", FIXTURES / "examples/net.onnx", "--scope", "layers.2.up", "-f", "json")
    (tensor,) = json.loads(result.stdout)["tensors"]
    assert (tensor["dtype"], tensor["shape"], tensor["nan"]) == ("f32", [16, 48], 0)
    assert tensor["scope"] == "layers.2/up"


def test_source_without_numbers_is_an_error():
    result = run("weights", FIXTURES / "lowered.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "its source does not hold them" in result.stderr


def test_terminal_gets_a_bar():
    program = """
import time
from irdump.cli.console import progress
with progress("reading") as tell:
    tell(0.5)
    time.sleep(1.6)
"""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    subprocess.run([sys.executable, "-c", program], stderr=theirs, cwd=ROOT, env=environment)
    assert "━━━" in os.read(ours, 1 << 16).decode(errors="ignore")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_any_file_sound_or_not_gives_a_report(path):
    if path.suffix == ".gguf":
        pytest.importorskip("gguf")
    bent = load_quietly(path)
    bend(bent, Random(path.name))
    for module in (
        load_quietly(path),
        bent,
        attempt(damaged(path.read_bytes(), Random(path.name))),
    ):
        try:
            tensors = irdump.weights(module) if module else []
        except irdump.ReadError:
            assert module is not bent
        else:
            assert all((each.unread is None) != (each.nan is None) for each in tensors)
            list(details(tensors, 10))
