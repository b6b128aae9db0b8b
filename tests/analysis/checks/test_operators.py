"""The rules that hold operations to their schemas, on graphs in ONNX's dialect."""

import pytest
from onnx_text import onnx_module

import irdump
from irdump.analysis.checks.operators import RULES


def found(*lines, **options):
    findings = irdump.check(onnx_module(*lines, **options))
    return [finding for finding in findings if finding.rule in RULES]


X = "input %0: f32[2,8]"


@pytest.mark.parametrize(
    ("opset", "lines", "rule", "words"),
    [
        (17, ["%9 = @0_Rellu(%0)"], "unknown_operator", 'did you mean "Relu"?'),
        (17, ["%9 = @0_RELU(%0)"], "unknown_operator", 'did you mean "Relu"?'),
        (17, ["%9 = @0_FastGelu(%0)"], "unknown_operator", 'it is in "com.microsoft"'),
        (17, ["%9 = @0_Gelu(%0)"], "operator_version", "came with opset 20; this model imports 17"),
        (17, ["%9 = @0_Upsample(%0, %0)"], "operator_version", "left the opset at 10"),
        (18, ["%9 = @0_GroupNormalization(%0, %0, %0)"], "operator_version", "at 21 or later"),
        (17, ["%9 = @0_acme.Gelu(%0)"], "missing_import", '"acme" is not imported'),
        (17, ["%9 = @0_Add(%0)"], "input_count", "takes 2 inputs (A, B), and has 1"),
        (17, ["%9 = @0_Add(%0, %?)"], "input_count", "needs its input `B`"),
        (17, ["%9 = @0_Concat() {axis=0}"], "input_count", "at least 1 input"),
        (17, ["%9 = @0_ReduceMean(%0, %0)"], "input_count", "`axes` became an input at opset 18"),
        (17, ["%9 = @0_Resize(%0)"], "input_count", "`scales` or the input `sizes`"),
        (17, ['%9 = @0_Einsum(%0) {equation="ij,jk"}'], "input_count", "2 terms"),
        (17, ["%9, %8 = @0_Relu(%0)"], "output_count", "gives 1 output (Y), and has 2"),
        (17, ["%9, %8 = @0_BatchNormalization(%0, %0, %0, %0, %0)"], "output_count", "1 or 3"),
        (18, ["%9, %8 = @0_Split(%0) {num_outputs=4}"], "output_count", "makes 4 parts"),
        (17, ["%9 = @0_Softmax(%0) {axes=1}"], "unknown_attribute", 'did you mean "axis"?'),
        (
            18,
            ["%9 = @0_ReduceMean(%0) {axes=[1]}"],
            "unknown_attribute",
            "`axes` became an input at opset 18; this model imports 18",
        ),
        (13, ["%9 = @0_Shape(%0) {end=1}"], "unknown_attribute", "`end` came with opset 15"),
        (17, ["%9 = @0_Relu(%0) {consumed_inputs=[0]}"], "unknown_attribute", "dropped at opset 6"),
        (17, ["%9 = @0_Concat(%0, %0)"], "missing_attribute", "`axis`; give it an int"),
        (11, ["%9 = @0_Unsqueeze(%0)"], "missing_attribute", "became an input at opset 13"),
        (18, ["%9, %8 = @0_Split(%0)"], "missing_attribute", "`num_outputs`"),
        (17, ["%9 = @0_Constant()"], "missing_attribute", "`value`"),
        (
            17,
            ["%9 = @0_Elu(%0) {alpha=1}"],
            "attribute_kind",
            "a float for `alpha`, and has an int",
        ),
        (17, ["%9 = @0_Transpose(%0) {perm=1}"], "attribute_kind", "a list of ints"),
        (17, ["%9 = @0_Transpose(%0) {perm=[0, 2, 1]}"], "attribute_value", "no order of 2 axes"),
        (17, ["%9 = @0_Cast(%0) {to=99}"], "attribute_value", "no element type"),
        (17, ["%9 = @0_Not(%0)"], "element_type", "does not take f32 for `X`; it takes bool"),
        (13, ["input %1: i32[2]", "%9 = @0_Relu(%1)"], "element_type", "it does from opset 14"),
        (17, ["input %1: f16[8]", "%9 = @0_Add(%0, %1)"], "type_mismatch", "has f32 and f16"),
        (17, ["%9: f16 = @0_Relu(%0)"], "type_mismatch", "gives f32 for `Y`"),
        (17, ["%9: f32 = @0_Cast(%0) {to=f16}"], "type_mismatch", "declared as f32"),
        (17, ["input %1: f32[7]", "%9 = @0_Mul(%0, %1)"], "shape_mismatch", "8 and 7 differ"),
        (17, ["%9 = @0_MatMul(%0, %0)"], "shape_mismatch", "the inner sizes 8 and 2 differ"),
        (17, ["%9 = @0_Gemm(%0, %0, %0) {transB=1}"], "shape_mismatch", "bias [2,8]"),
        (17, ["%9 = @0_Softmax(%0) {axis=2}"], "shape_mismatch", "[2,8] does not have"),
        (17, ["%9 = @0_SpaceToDepth(%0) {blocksize=2}"], "shape_mismatch", "a rank of 4"),
        (17, ["input %1: f32[3,7]", "%9 = @0_Concat(%0, %1) {axis=0}"], "shape_mismatch", "join"),
        (
            17,
            ["parameter %1: i64[2] = [5, -1]", "%9 = @0_Reshape(%0, %1)"],
            "shape_mismatch",
            "fit",
        ),
        (
            17,
            ["input %1: f32[1,4,8,8]", "input %2: f32[6,3,1,1]", "%9 = @0_Conv(%1, %2)"],
            "shape_mismatch",
            "takes 3 channels, and has 4",
        ),
    ],
)
def test_one_fault_is_one_error_with_its_cause(opset, lines, rule, words):
    (finding,) = found(X, *lines, opset=opset)
    assert (finding.rule, finding.severity, finding.operation) == (rule, "error", 0)
    assert words in finding.message


@pytest.mark.parametrize(
    "lines",
    [
        ["%9 = @0_Clip(%0, %?, %?)"],
        ["%9 = @0_Gemm(%0, %0) {transB=1}"],
        ["%9 = @0_Flatten(%0) {axis=2}"],
        ["%9 = @0_LayerNormalization(%0, %0) {anything=1}"],
        ["%9 = @0_Elu(%0) {alpha=$alpha}"],
        ["%9 = @0_ReduceMean(%0) {axes=[]}"],
        ["input %1: f32[n,1]", "%9 = @0_Add(%0, %1)"],
        ["parameter %1: i64[2] = [0, 8]", "%9 = @0_Reshape(%0, %1)"],
        ["%1 = @0_SequenceConstruct(%0)", "%9: f32 = @1_ConcatFromSequence(%1) {axis=0}"],
    ],
)
def test_sound_operations_pass(lines):
    assert found(X, *lines) == []


def test_types_are_carried_to_a_fault_and_no_further():
    lines = ["%1 = @0_Cast(%0) {to=f16}", "%2 = @1_Relu(%1)", "%3 = @2_Add(%2, %0)"]
    (finding,) = found(X, *lines, "%4 = @3_Add(%3, %0)", "%9 = @4_Add(%3, %1)")
    assert (finding.rule, finding.operation) == ("type_mismatch", 2)


def test_a_fault_is_found_behind_sound_operations_that_look_alike():
    sound = [f"%{at + 2} = @{at}_Add(%0, %0)" for at in range(3)]
    faulty = ["%8 = @3_Add(%0, %1)", "%9 = @4_Add(%0, %1)"]
    assert [finding.operation for finding in found(X, "input %1: f32[3,8]", *sound, *faulty)] == [
        3,
        4,
    ]


@pytest.mark.parametrize(
    ("type", "options", "rule"),
    [
        ("LayerNormalization", {"opset": 11}, "operator_version"),
        ("com.microsoft.BiasGelu", {}, "missing_import"),
        ("acme.Mix", {"acme": 1}, "unchecked_operator"),
        ("Future", {"opset": 99}, "unchecked_operator"),
    ],
)
def test_what_a_runtime_may_take_is_one_warning(type, options, rule):
    (finding,) = found(X, f"%1 = @0_{type}(%0, %0)", f"%9 = @1_{type}(%1, %0)", **options)
    assert (finding.rule, finding.severity) == (rule, "warning")


@pytest.mark.parametrize(
    ("opset", "call", "words"),
    [
        (18, "Resize(%0, %?, %0) {mode=bilinear}", 'only nearest, linear, cubic; write "linear"'),
        (18, "Resize(%0, %?, %0) {nearest_mode=flor}", 'did you mean "floor"?'),
        (18, "Resize(%0, %?, %0) {mode=linear, nearest_mode=unused}", None),
        (2, "Pad(%0) {mode=replicate, pads=[0, 0]}", 'write "edge"'),
        (16, "GridSample(%0, %0) {mode=bilinear}", None),
        (16, "GridSample(%0, %0) {mode=linear}", 'write "bilinear"'),
        (20, "GridSample(%0, %0) {mode=bilinear}", 'write "linear"'),
        (18, "Conv(%0, %0) {auto_pad=SAME}", "only NOTSET, SAME_UPPER, SAME_LOWER, VALID"),
        (18, 'Conv(%0, %0) {auto_pad=""}', None),
    ],
)
def test_words_of_string_attributes(opset, call, words):
    findings = found("input %0: f32", f"%9 = @0_{call}", opset=opset)
    assert [finding.rule for finding in findings] == ["attribute_value"] * bool(words)
    assert all(words in finding.message for finding in findings)


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("ij, kj -> ik", None),
        ("...j,i...j", None),
        ("ijk,jk->ik", '"ijk" in `equation` for [2,8], of rank 2'),
        ("i,jk->ik", "one label for each axis"),
        ("ij,jk->ik", "one size for the label `j`, and has 8 and 2"),
        ("ij,kj->iz", '"z" in the result'),
        ("ij,kj->ii", "once each"),
        ("i1,kj->i", "a term is letters"),
    ],
)
def test_einsum_is_held_to_its_equation(equation, words):
    findings = found(X, f'%9 = @0_Einsum(%0, %0) {{equation="{equation}"}}')
    assert [finding.severity for finding in findings] == ["error"] * bool(words)
    assert all(words.replace('"', "") in finding.message.replace('"', "") for finding in findings)


@pytest.mark.parametrize(("dtype", "count"), [("f32", 0), ("i64", 1)])
def test_branches_must_give_one_type(dtype, count):
    module = irdump.loads(
        f"""graph "main" (%0) -> (%1) {{
            input %0: bool[]
            %1: f32 = @0_If(%0) graphs(else=b, then=a)
        }}
        graph "a" () -> (%0) {{
            %0 = @0_RandomNormal() {{shape=[2]}}
        }}
        graph "b" () -> (%1) {{
            %0 = @0_RandomNormal() {{shape=[2]}}
            %1 = @1_Cast(%0) {{to={dtype}}}
        }}"""
    )
    module.format, module.attrs["opsets"] = "onnx", {"ai.onnx": 18}
    findings = irdump.check(module)
    assert [finding.rule for finding in findings] == ["type_mismatch"] * count
    assert all("f32 (then) and i64 (else); cast" in finding.message for finding in findings)
