"""The report of `memory`."""

import json

import irdump

from support import FIXTURES, parsed, run

LOOP = FIXTURES / "xla/loop.gpu_after_optimizations.txt"


def report(module, *options):
    return run("memory", "-", *options, input=irdump.dumps(module, "json"))


def test_a_training_step_fits_one_screen_with_the_arenas_near_the_top():
    text = run("memory", FIXTURES / "xla/jax0430_train.cpu_after_optimizations.txt").stdout
    assert len(text.splitlines()) <= 40
    assert text.index("\narena") < text.index("live at the peak") < text.index("other graphs")
    assert ["all", "1,776"] in [line.split() for line in text.splitlines()]


def test_graph_shows_a_loop_body_by_its_elements():
    text = run("memory", LOOP, "--graph", "region_0*").stdout
    assert 'graph "region_0.4"' in text and '{1}: i8[4194304] "dynamic_slice_fusion"' in text
    chosen = json.loads(run("memory", LOOP, "--graph", "region_0.4", "-f", "json").stdout)
    assert [graph["peak_bytes"] for graph in chosen["graphs"]] == [5_259_284]
    assert "region_0.4" in run("memory", LOOP, "--graph", "region_0.4", "-f", "svg").stdout
    wrong = run("memory", LOOP, "--graph", "region_0.5")
    assert wrong.exit_code == 2 and "did you mean" in wrong.stderr


def test_the_peak_says_where_it_is():
    module = parsed("input %0: u8[1]", "%9: u8[1] = @0_A(%0)")
    module.main.operations[0].scope, module.main.operations[0].location = ("a", "b"), "net.py:7"
    assert "scope      a/b\nsource     net.py:7\n" in report(module).stdout


def test_what_is_computed_from_constants_is_told():
    lines = "input %0: u8[1]", "parameter %1: u8[90]", "%2: u8[90] = @0_Turn(%1)"
    module = parsed(*lines, "%9: u8[1] = @1_Use(%0, %2)")
    assert "90 bytes of it is computed from constants" in report(module).stdout
    assert "peak       2 bytes\nat " in report(module, "--fold-constants").stdout


def test_a_guess_is_marked():
    module = parsed("input %0: u8[?]", "%9: u8[1] = @0_A(%0)")
    assert "8 bytes, a guess" in report(module, "--dim", "?=7").stdout


def test_a_contradicted_shape_counts_as_inferred_with_a_warning():
    module = parsed("input %0: u8[1]", "%9: u8[1] = @0_A(%0)")
    module.main.operand(9).inferred_shape = (50,)
    text = report(module).stdout
    assert "peak       51 bytes" in text and "contradicts the stated shape of %9" in text
    assert "contradicts" in report(module, "-f", "json").stderr


def test_symbols_take_default_sizes_in_every_form_and_equal_tensors_share_a_row():
    lines = [f'input %{at}: f32[batch,seq] "x.{at}"' for at in range(3)]
    module = parsed(*lines, "%9 = Sum(%0, %1, %2)")
    module.format, module.main.inputs, module.main.operand(9).name = "onnx", [0, 1, 2], "y"
    figures = irdump.memory(module)
    assert (figures.graphs[0].peak_bytes, figures.default_sizes) == (2048, {"batch": 1, "seq": 128})
    text = report(module).stdout
    assert "batch=1, seq=128" in text and "0..0   4 x f32[batch,seq]: x.{0..2}, y" in text
    assert "2,048 bytes (2.0 KiB) at step 0, with batch=1" in report(module, "-f", "svg").stdout
    text = report(module, "--dim", "seq=2").stdout
    assert "peak       32 bytes" in text and "It is for batch=1." in text
