"""Where two runs part, on runs that are worked out here with numpy."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx_text import onnx_module

import irdump
from irdump import Graph, GraphBuilder, Module, Operand
from irdump.analysis.numbers.layouts import aligned
from irdump.analysis.numbers.recording import Recording
from irdump.analysis.numbers.shared_inputs import shared_inputs
from irdump.decoding.stored import Stored
from irdump.dumpers.reports.divergence import details
from irdump.testing.conversions import IrConversion

from support import FIXTURES, run

FOLDER = FIXTURES / "numbers"
LAYERS, WIDTH = 5, 32


def network(seed, faulty=None, strength=0.0, noise=0.0, output=lambda array: array):
    """Return a module of residual layers that has no names to go by, and its values.

    The weight of the layer `faulty` is disturbed, and each result has relative noise added.
    """
    random, disturbing = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    builder = GraphBuilder(Graph(), spell=lambda name: None)
    builder.add_input("x", dtype="f32", shape=(WIDTH, WIDTH))
    arrays = {"x": random.standard_normal((WIDTH, WIDTH), "f4")}

    def step(kind, reads, array):
        name = len(arrays)
        builder.add_operation(kind, reads, [name], scope=(f"layer.{layer}",))
        arrays[name] = array * (1 + noise * disturbing.standard_normal(array.shape, "f4"))
        return name

    current = "x"
    for layer in range(LAYERS):
        weight = random.standard_normal((WIDTH, WIDTH), "f4") / 6
        weight += (layer == faulty) * strength * disturbing.standard_normal(weight.shape, "f4") / 6
        contents = Stored("f32", weight.size, weight.tobytes(), 0, weight.nbytes)
        builder.define(
            ("w", layer), Operand(0, None, "f32", weight.shape, "parameter", contents=contents)
        )
        product = step("MatMul", [current, ("w", layer)], arrays[current] @ weight)
        active = step("Relu", [product], np.maximum(arrays[product], 0))
        current = step("Sub", [current, active], arrays[current] - arrays[active])
    builder.graph.outputs, arrays[current] = [builder[current]], output(arrays[current])
    module = Module("onnx", attrs={"opsets": {"ai.onnx": 17}}, graphs=[builder.graph])
    return module, {f"%{builder[name]}": array for name, array in arrays.items()}


def compared(a, b, **options):
    return irdump.diff_runs(a[0], b[0], values_a=a[1], values_b=b[1], **options)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(0, LAYERS - 1), st.sampled_from([0.003, 0.1, 1, 30]))
def test_error_enters_at_the_changed_weight(seed, layer, strength):
    result = compared(network(seed), network(seed, layer, strength, noise=1e-7))
    assert (result.agree, result.first.scope, result.first.type) == (
        False,
        f"layer.{layer}",
        "MatMul",
    )
    assert result.first.causes[0].startswith("its weight")
    assert result.ranked()[0] is result.first


@pytest.mark.parametrize("layer", range(1, LAYERS))
def test_entry_is_not_just_the_first_tensor_under_the_bar(layer):
    result = compared(network(0), network(0, layer, 0.5, noise=0.01), min_sqnr_db=40)
    assert next(each for each in result.tensors if each.sqnr_db < 40).scope == "layer.0"
    assert (result.first.scope, result.first.type) == (f"layer.{layer}", "MatMul")


def test_rounding_alone_agrees_and_each_figure_is_numpy_s():
    a, b = network(0), network(0, noise=1e-7)
    result = compared(a, b)
    assert (result.agree, result.first, len(result.tensors)) == (True, None, 1 + 3 * LAYERS)
    for tensor in result.tensors[1:]:
        exact, other = a[1][f"%{tensor.a}"].astype("f8"), b[1][f"%{tensor.b}"]
        ratio = 10 * np.log10((exact**2).sum() / ((exact - other) ** 2).sum())
        assert (tensor.sqnr_db, tensor.max_abs) == pytest.approx((ratio, abs(exact - other).max()))


def test_tensor_that_was_recorded_wrongly_and_harms_nothing_is_not_blamed():
    a, b = network(0), network(0, 3, 0.01)
    b[1]["%2"] = -b[1]["%2"]
    assert compared(a, b).first.scope == "layer.3"
    assert compared(a, (a[0], a[1] | {"%2": -a[1]["%2"]})).agree


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (lambda array: array.clip(-2, None), "it clips: its result reaches"),
        (lambda array: np.where(array > 1, np.nan, array), "gives NaN or infinity"),
        (np.transpose, None),
    ],
)
def test_last_operation_at_fault(output, cause):
    first = compared(network(0), network(0, output=output)).first
    assert (first.scope, first.type) == (f"layer.{LAYERS - 1}", "Sub")
    assert cause in first.causes[0] if cause else not first.causes


def test_large_mean_does_not_flatter_an_output():
    a = network(0, output=lambda array: array + 100)
    b = network(0, 2, 4e-4, output=lambda array: array + 100)
    result = compared(a, b)
    output = result.tensors[-1]
    assert output.centered_db < 90 < result.min_sqnr_db < output.sqnr_db
    assert (result.agree, result.first.scope) == (False, "layer.2")
    assert compared(a, b, min_sqnr_db=result.min_sqnr_db).differing_outputs == []


def test_error_that_builds_up_is_not_said_to_enter():
    result = compared(network(0), network(0, noise=0.15), min_sqnr_db=11)
    assert "the error enters at layer.0" in next(details(result))
    result.first.added_db = result.tensors[4].added_db = result.tensors[7].added_db = 5
    report = list(details(result))
    assert "the error builds up over many operations" in report[0]
    assert "noise can hide a fault" in report[-1]


def one_step(line, compute, exact, other):
    """Return the comparison of `y = step(-x)`, where the two runs have those numbers for `-x`."""
    lines = "constant %3: f32[] = 3.0", "%1 = @0_Neg(%0)", f"%2 = @1_{line}"
    module = onnx_module("input %0: f32[32,32]", *lines)
    module.main.inputs, module.main.outputs = [0], [2]
    runs = [{"%0": -exact, "%1": each, "%2": compute(each)} for each in (exact, other)]
    return compared((module, runs[0]), (module, runs[1]))


@pytest.mark.parametrize(
    ("line", "compute", "peak"),
    [
        ("LayerNormalization(%1, %3)", lambda x: x / x.std(1, keepdims=True), 1000),
        ("Pow(%1, %3)", lambda x: x**3, 1),
    ],
)
def test_operation_that_only_brings_an_error_out_is_not_blamed(line, compute, peak):
    exact, noise = np.random.default_rng(0).standard_normal((2, WIDTH, WIDTH))
    exact[0, 0] = peak
    result = one_step(line, compute, exact, exact + noise * exact.clip(-3, 3) / 1000)
    assert result.tensors[2].sqnr_db < result.tensors[1].sqnr_db - 4
    assert [each.type for each in result.ranked()] == ["Neg"]


def test_infinity_that_dies_out_is_told_and_is_no_difference():
    exact = np.random.default_rng(0).standard_normal((WIDTH, WIDTH)) * 40
    result = one_step("Tanh(%1)", np.tanh, exact, np.where(exact > 90, np.inf, exact))
    assert result.agree and "which dies out, arises at Neg" in next(details(result))


def test_steep_fall_to_under_the_bar_is_a_difference():
    exact, noise = np.random.default_rng(0).standard_normal((2, WIDTH, WIDTH))
    result = one_step("Add(%1, %3)", lambda x: x + 1.4, exact, exact + noise * 1.4e-5)
    assert (result.differing_outputs, result.first.type) == ([], "Neg")


def test_output_that_cannot_be_compared_never_agrees():
    result = compared(network(0), network(0, output=lambda array: array[1:]))
    assert (result.agree, len(result.unpaired_outputs)) == (False, 2)


def test_runs_on_different_inputs_are_refused():
    with pytest.raises(irdump.UsageError, match="different numbers for the input"):
        compared(network(0), network(1))


@pytest.mark.parametrize(
    ("shape", "lay_out"),
    [
        ((1, 8, 8, 8), lambda array: array.transpose(0, 2, 3, 1)),
        ((2, 4, 6, 5), lambda array: array.transpose(0, 2, 1, 3).reshape(2, 6, 20)),
        ((2, 6, 20), lambda array: array.reshape(2, 6, 4, 5).transpose(0, 2, 1, 3)),
        ((2, 6, 20), lambda array: array.reshape(12, 20)),
    ],
)
def test_layouts(shape, lay_out):
    array = np.random.default_rng(0).standard_normal(shape)
    assert np.array_equal(aligned(array, lay_out(array) * 1.1, may_turn=True), lay_out(array))


@pytest.mark.parametrize("side", [8, 3])
def test_image_is_fed_in_each_model_s_layout(side):
    first = onnx_module(f"input %0: f32[1,3,{side},{side}]", "%2 = @0_Conv(%0, %1)")
    lines = "%3 = @0_Transpose(%0) {perm=[0, 3, 1, 2]}", "%2 = @1_Conv(%3, %1)"
    last = onnx_module(f"input %0: f16[1,{side},{side},3]", *lines)
    first.main.inputs = last.main.inputs = [0]
    a, b = shared_inputs(Recording(first, {}), Recording(last, {}), [(0, 0)], None, {})
    assert np.array_equal(a[0].transpose(0, 2, 3, 1), b[0].astype("f2"))


def recorded(name):
    sides = [FOLDER / "mlp.onnx", FOLDER / f"{name}.onnx"]
    return [*sides, "--values-a", FOLDER / "mlp.npz", "--values-b", FOLDER / f"{name}.npz"]


def test_json_and_status():
    result = run("diff", *recorded("mlp_f16"), "-f", "json")
    report = json.loads(result.stdout)
    first = report["numbers"]["first"]
    assert (result.exit_code, first["a_name"], first["b_name"]) == (1, "square", "square")
    assert (first["sqnr_db"], first["max_abs"]) == (-200, None)
    assert report["changes"] and first in report["numbers"]["tensors"]
    same = run("diff", *recorded("mlp"), "-f", "json")
    assert (same.exit_code, json.loads(same.stdout)["numbers"]["first"]) == (0, None)
    assert run("diff", *recorded("mlp_int8"), "--min-sqnr", "3").exit_code == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--values-a", FOLDER / "mlp.npz"],
        ["--min-sqnr", "3"],
        ["--run", "--flatten"],
    ],
)
def test_options_that_do_not_go_together(options):
    result = run("diff", FOLDER / "mlp.onnx", FOLDER / "mlp.onnx", *options)
    assert (result.exit_code, "Usage:" in result.stderr) == (2, True)


def test_plugin_returns_the_result_or_fails_with_the_report():
    a, b = network(0), network(0, 2, 0.1)
    assert IrConversion().check(a[0], a[0], values_a=a[1], values_b=a[1]).agree
    with pytest.raises(AssertionError, match=r"the error enters at layer\.2 MatMul"):
        IrConversion().check(a[0], b[0], values_a=a[1], values_b=b[1])
