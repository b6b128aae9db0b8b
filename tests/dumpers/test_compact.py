from random import Random

import click
import pytest

import irdump

from layered_graphs import network, stripped
from support import FIXTURES, run


def compact(module):
    return [" ".join(line.split()) for line in irdump.dumps(module, "compact").splitlines()]


def onnx(*lines):
    head = ["irdump 1 from onnx", "attr opsets={ai.onnx=17}", 'graph "g" (%0) -> (%9) {']
    return irdump.loads("\n".join([*head, *lines, "}"]))


def test_a_jump_that_reads_only_constants_keeps_its_place():
    lines = compact(onnx("input %0", "constant %1 = 0", "@0_br(%1)", "%9 = @1_Relu(%0)"))
    assert lines[-2:] == ["br(0)", "%9 = Relu(%0)"]


def test_repeated_block_is_shown_once_with_short_names_and_source_lines():
    lines = compact(network())
    assert "does not read back" in lines[0]
    assert lines[6:14] == [
        "layers.{0..3} x 4: // net.py:1",
        "%4 = Sigmoid(%3) f32[1,8]",
        "%5 = Mul(%4, %1) f32[1,8]",
        "%7 = MatMul(%3, up.weight f32[8,16]) f32[1,16]",
        "%8 = Relu(%7) f32[1,16] // :11",
        "%10 = MatMul(%8, down.weight f32[16,8]) f32[1,8]",
        "%11 = Sub(%10, %5) f32[1,8] // :1",
        "%12 = Add(%11, %3) f32[1,8]",
    ]
    assert lines[14:] == [
        "// 3 more like it, which give %39",
        "%40 = Softmax(%39) f32[1,8] // head",
    ]


def test_layers_without_names_fold_too():
    assert sum("Relu(" in line for line in compact(stripped(network(6)))) == 1


def test_constants_defaults_and_shape_arithmetic_take_no_lines():
    module = onnx(
        "input %0",
        "%1 = Shape(%0)",
        "constant %2: i64[] = Constant(), %2 = 0",
        "%3 = Gather(%1, %2) {axis=0}",
        "constant %4: i64[1] = [-1]",
        "%5 = Concat(%3, %4) {axis=0}",
        "%6 = Reshape(%0, %5) {allowzero=0}",
        "%9 = Clip(%6, %77, %?)",
    )
    assert compact(module)[4:] == [
        "%5 = Concat(Gather(Shape(%0), 0), [-1], axis=0) i64",
        "%6 = Reshape(%0, %5)",
        "%9 = Clip(%6, %77!)",
    ]


def test_shape_arithmetic_that_is_known_reads_as_its_value():
    module = onnx(
        "input %0: f32[batch,seq,8]",
        "constant %1: i64[2] = [2, 4]",
        "%2 = Shape(%0) {end=2}",
        "%3, %4 = Split(%2)",
        "%5 = Add(%4, %4)",
        "%6 = Concat(%3, %4, %1) {axis=0}",
        "%7 = Reshape(%0, %6)",
        "%8 = Cast(%5) {to=1}",
        "%9 = Mul(%7, %8)",
    )
    assert compact(module)[4:] == [
        "%7 = Reshape(%0, [batch,seq,2,4]) f32[batch,seq,2,4]",
        "%9 = Mul(%7, [2*seq]) f32[batch,seq,2,4]",
    ]
    module.main.outputs.append(6)
    assert compact(module)[4:6] == [
        "%6 = [batch,seq,2,4] i64[4]",
        "%7 = Reshape(%0, %6) f32[batch,seq,2,4]",
    ]


def test_weight_that_is_only_transposed_keeps_its_name():
    def listed(permutation):
        weight = 'parameter %1: f16[8,8] "head.weight"', "%2 = Cast(%1) {to=1}"
        turned = f"%3 = Transpose(%2) {{perm={permutation}}}"
        return compact(onnx("input %0: f32[1,8]", *weight, turned, "%9 = MatMul(%0, %3)"))[4:]

    assert listed([1, 0]) == ["%9 = MatMul(%0, head.weight f16[8,8] as f32 transposed) f32[1,8]"]
    assert len(listed([0, 1])) == 2
    # This exporter stored the transposed weight as `val_0`.
    exported = compact(irdump.load(FIXTURES / "examples/net.onnx"))
    assert "%25 = MatMul(%24, query.weight f32[16,16]) f32[1,32,16]" in exported


def test_branches_that_the_file_interleaves_are_listed_one_after_another():
    steps = [(branch, step) for step in range(4) for branch in (1, 2)]
    lines = [
        f"%{branch}{step} = {['Exp', 'Neg'][branch - 1]}(%{f'{branch}{step - 1}' if step else 0})"
        f" scope [{['left', 'right'][branch - 1]}]"
        for branch, step in steps
    ]
    module = onnx("input %0", *lines, "%9 = Add(%13, %23)")
    assert [line for line in compact(module) if line.endswith(":")] == ["left:", "right:"]
    for step, operation in enumerate(module.main.operations):
        operation.step = step
    assert sum(line.endswith(":") for line in compact(module)) == 8


def test_value_that_differs_between_copies_is_not_shown_as_that_of_all():
    lines = ["input %0: f32"]
    for layer in (0, 1):
        first, scope = 10 * layer + 10, f"scope [layer.{layer}]"
        lines += [
            f'parameter %{first}: f32[] "layer.{layer}.gain" = {layer}.5',
            f"%{first + 1} = Mul(%{13 * layer}, %{first}) {scope}",
            f"%{first + 2} = Exp(%{first + 1}) {scope}",
            f"%{first + 3} = Neg(%{first + 2}) {scope}",
        ]
    assert "%11 = Mul(%0, gain f32[]) f32" in compact(onnx(*lines))


def test_colour_changes_no_text():
    text = irdump.dumps(network(), "json")
    coloured = run("-", "-f", "compact", "--color", "always", input=text).stdout
    assert "\x1b[" in coloured
    assert click.unstyle(coloured) == irdump.dumps(network(), "compact")


def test_weight_that_is_only_widened_takes_no_line():
    module = onnx(
        "input %0: f32[1,8]",
        'parameter %1: f16[8,8] "lm_head.weight"',
        "%2: f32[8,8] = Cast(%1) {to=1}",
        "%9: f32[1,8] = MatMul(%0, %2)",
    )
    assert compact(module)[4:] == ["%9 = MatMul(%0, lm_head.weight f16[8,8] as f32) f32[1,8]"]


def test_name_of_a_weight_is_not_cut_inside_a_module_name():
    module = onnx(
        "input %0",
        'parameter %1: f32[8,8] "lm.lm_head.weight"',
        "%2 = Relu(%0)",
        "%3 = Tanh(%2)",
        "%4 = MatMul(%3, %1)",
        "%9 = Softmax(%4)",
    )
    for operation in module.main.operations[:3]:
        operation.scope = ("lm",)
    assert "%4 = MatMul(%3, lm_head.weight f32[8,8]) f32" in compact(module)


def test_slice_of_a_shape_stays_in_its_expression():
    module = onnx(
        "input %0",
        "constant %1: i64[1] = [1]",
        "constant %2: i64[1] = [3]",
        "%3 = Shape(%0)",
        "%4 = Slice(%3, %1, %2)",
        "%5 = Identity(%4)",
        "%9 = Reshape(%0, %5)",
    )
    assert compact(module)[4] == "%5 = Slice(Shape(%0), [1], [3]) i64[?]"


def test_layer_norm_that_is_spelled_out_takes_three_lines():
    module = onnx(
        "input %0: f32[1,8]",
        "constant %20: f32[] = 2.0",
        "constant %21: f32[] = 1e-05",
        'parameter %22: f32[8] "norm.weight"',
        'parameter %23: f32[8] "norm.bias"',
        "%1 = ReduceMean(%0) {axes=[-1]}",
        "%2 = Sub(%0, %1)",
        "%3 = Pow(%2, %20)",
        "%4 = ReduceMean(%3) {axes=[-1]}",
        "%5 = Add(%4, %21)",
        "%6 = Sqrt(%5)",
        "%7 = Div(%2, %6)",
        "%8 = Mul(%7, %22)",
        "%9 = Add(%8, %23)",
    )
    assert compact(module)[4:] == [
        "%2 = %0 - ReduceMean(%0, axes=[-1]) f32[1,8]",
        "%7 = %2 / Sqrt(ReduceMean(%2 ** 2.0, axes=[-1]) + 1e-05) f32[1,8]",
        "%9 = %7 * norm.weight f32[8] + norm.bias f32[8] f32[1,8]",
    ]
    module.main.outputs.append(6)
    assert "%9 = %2 / %6 * norm.weight f32[8] + norm.bias f32[8] f32[1,8]" in compact(module)


@pytest.mark.parametrize("seed", range(20))
def test_formulas_compute_what_the_graph_does(seed):
    random, values = Random(seed), {0: 0.7, 1: -1.3, 2: 1.9}
    functions = {"Add": float.__add__, "Sub": float.__sub__, "Mul": float.__mul__}
    functions |= {"Div": float.__truediv__, "Pow": lambda base, _: base**2}
    lines = ["input %0: f32[]", "constant %1: f32[] = -1.3", "constant %2: f32[] = 1.9"]
    for result in range(3, 10):
        type = random.choice(list(functions))
        last, other = result - 1 if result > 3 else 0, random.randrange(max(result - 2, 1))
        reads = [last, 20] if type == "Pow" else random.sample([last, other or 2], 2)
        values[result] = functions[type](*[values.get(read) or 2.0 for read in reads])
        lines.append(f"%{result} = {type}(%{reads[0]}, %{reads[1]}) scope [f]")
    listed = compact(onnx("constant %20: f32[] = 2.0", *lines))
    formulas = [line.partition(" f32[]")[0] for line in listed if line.startswith("%")]
    names = {"v0": 0.7}
    exec("\n".join(formulas).replace("%", "v"), names)
    assert len(formulas) < 7
    assert names["v9"] == pytest.approx(values[9])


def test_weight_that_is_only_numbered_or_copied_has_the_name_of_its_module():
    module = onnx(
        "input %0: f32[8,8]",
        'parameter %1: f32[8,8] "onnx::MatMul_7"',
        'parameter %2: f32[8] "h.0.up.bias"',
        '%3 "h.1.up.bias" = Identity(%2)',
        "%4 = MatMul(%0, %1) scope [h.1, up]",
        "%5 = Add(%4, %3) scope [h.1, up]",
        "%9 = Add(%5, %2) scope [h.1]",
    )
    assert compact(module)[4:] == [
        "h.1:",
        "%4 = MatMul(%0, up.weight f32[8,8]) f32[8,8]",
        "%5 = Add(%4, up.bias f32[8]) f32[8,8]",
        "%9 = Add(%5, h.0.up.bias f32[8]) f32[8,8]",
    ]


def test_long_line_breaks_between_arguments():
    weights = [f'parameter %{at}: f32[8,8] "some.long.name.of.weight{at}"' for at in range(1, 6)]
    module = onnx("input %0: f32[8,8]", *weights, "%9 = Sum(%0, %1, %2, %3, %4, %5)")
    rows = irdump.dumps(module, "compact").splitlines()[4:]
    assert max(map(len, rows)) <= 120
    assert " ".join(compact(module)[4:]).count(" f32[8,8], some.long") == 4


def test_two_equal_blocks_with_another_between_are_both_listed():
    lines = [
        f"%{at + 1} = {'Exp' if scope == 'mix' else 'Neg'}(%{at}) scope [{scope}]"
        for at, scope in enumerate(["norm1"] * 3 + ["mix"] * 3 + ["norm2"] * 3)
    ]
    headings = [line for line in compact(onnx("input %0", *lines)) if line.endswith(":")]
    assert headings == ["norm1:", "mix:", "norm2:"]
