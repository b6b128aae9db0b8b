"""`diff` by meaning, on real conversions and on small graphs in text."""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
from conversions import FILES, FOLDER, NETWORKS, converted, path_of, recorded
from interpreter import agree, outputs_of
from pages import facts_of

import irdump
from irdump.decoding.stored import stored_in

from support import FIXTURES, load_quietly, run


def nameless(module):
    module = deepcopy(module)
    for graph in module.graphs:
        for record in (*graph.operands, *graph.operations):
            record.name = None
        for operation in graph.operations:
            operation.scope, operation.location, operation.stack = (), None, ()
    return module


def onnx(*lines, inputs="%0: f32[2,3]", outputs="%9"):
    """A module in ONNX's dialect."""
    declared = inputs.split("; ")
    ids = ", ".join(text.split(":")[0] for text in declared)
    body = [*(f"input {text}" for text in declared), *lines]
    module = irdump.loads("\n".join([f'graph "main" ({ids}) -> ({outputs}) {{', *body, "}"]))
    module.dialect = "onnx"
    return module


def headings(a, b, **options):
    text = irdump.diff(a, b, by="meaning", **options).text()
    return [" ".join(line.split()) for line in text.splitlines() if " x " in line[:20]]


# Each file meets two others here. That any two agree follows, as all have one normal form.
@pytest.mark.parametrize("position", range(len(FILES)), ids=FILES)
@pytest.mark.parametrize("network", NETWORKS)
def test_a_faithful_conversion_is_the_same_computation_without_any_names(network, position):
    other = FILES[(position + 1 + NETWORKS.index(network)) % len(FILES)]
    a, b = (nameless(converted(network, file)) for file in (FILES[position], other))
    result = irdump.diff(a, b, by="meaning")
    assert result.equal, result.text()
    agreement = result.agreement
    assert agreement.paired_operations == agreement.operations > 20
    assert agreement.paired_weights == agreement.weights > 5
    assert len(result.text().splitlines()) <= 2


def test_the_command_compares_two_formats_by_meaning_unless_told_otherwise():
    files = path_of("cnn", "model.pt2"), path_of("cnn", "model.tflite")
    result = run("diff", *files)
    assert result.exit_code == 0
    assert result.output == (
        "same computation: 33 of 33 operations and 19 of 19 weights pair up\n"
        "  2 weights transposed, 2 batch norms folded, NCHW -> NHWC\n"
    )
    assert run("diff", *files, "--by", "structure").exit_code == 1
    assert run("diff", files[0], path_of("cnn", "xnnpack.pte")).exit_code == 0
    files = path_of("cnn", "traced.onnx"), path_of("cnn", "optimized.onnx")
    assert (run("diff", *files).exit_code, run("diff", *files, "--by=meaning").exit_code) == (1, 0)


def test_a_dialect_that_knows_only_costs_is_compared_by_structure():
    log = load_quietly(FIXTURES / "onert" / "cnn.log")
    assert irdump.diff(log, converted("cnn", "model.tflite")).agreement is None
    assert {change.kind for change in irdump.diff(log, log, by="meaning").changes} == {
        "not_compared"
    }
    with pytest.raises(irdump.UsageError, match="choose meaning or structure"):
        irdump.diff(log, log, by="name")


@pytest.mark.parametrize(
    ("network", "file", "least"),
    [
        ("cnn", "model.tflite", 12),
        ("vit", "model.onnx", 30),
        ("vit", "xnnpack.pte", 30),
        ("decoder", "model.hlo", 60),
    ],
)
def test_the_values_of_each_pair_are_equal_once_aligned(network, file, least):
    result = irdump.diff(converted(network, "model.pt2"), converted(network, file))
    values = []
    for module, side in zip(map(deepcopy, result.modules), "ab", strict=True):
        module.main.outputs = [getattr(pair, side) for pair in result.pairs]
        values.append(outputs_of(module, [recorded(network)[0]]))
    assert len(result.pairs) >= least
    for pair, a, b in zip(result.pairs, *values, strict=True):
        assert agree(a, pair.aligned(b)), pair


def test_json_has_the_pairs():
    files = path_of("cnn", "model.pt2"), path_of("cnn", "model.tflite")
    report = json.loads(run("diff", *files, "--format", "json").output)
    assert (report["equal"], report["changes"], report["agreement"]["weights"]) == (True, [], 19)
    pair = next(pair for pair in report["pairs"] if pair["a_name"] == "relu")
    assert converted("cnn", "model.tflite").main.operand(pair["b"]).name == pair["b_name"]
    assert (pair["shape"], pair["split"]) == ([2, 6, 12, 14], [2, 168, 6])
    assert pair["permutation"] == [0, 2, 1]


@pytest.mark.parametrize(
    ("network", "file", "new", "least", "most"),
    [
        ("cnn", "half.xml", "f16", 1e-4, 1e-3),
        ("decoder", "half.xml", "f16", 1e-4, 1e-3),
        ("depthwise", "half.mlpackage", "f16", 1e-4, 1e-3),
        ("vit", "half.mlpackage", "f16", 1e-4, 1e-3),
        ("cnn", "static.onnx", "int8", 1e-3, 1e-2),
        ("vit", "static.onnx", "int8", 1e-3, 1e-2),
        ("cnn", "static.tflite", "int8", 1e-3, 1e-2),
        ("depthwise", "static.tflite", "int8", 1e-3, 1e-2),
        ("decoder", "dynamic.onnx", "int8", 1e-3, 1e-2),
        ("decoder", "blocks.onnx", "int4", 0.03, 0.15),
    ],
)
def test_a_change_of_precision_pairs_up_and_is_told_once(network, file, new, least, most):
    modules = converted(network, "model.pt2"), converted(network, file)
    result = irdump.diff(*modules)
    [change] = result.changes
    assert (change.field, change.occurrences[0].old, change.occurrences[0].new) == (
        "precision",
        "f32",
        new,
    )
    assert least < change.error < most
    assert result.agreement.paired_operations == result.agreement.operations
    assert result.agreement.paired_weights == result.agreement.weights
    assert irdump.diff(*modules, ignore="dtype" if new == "f16" else "quantization").equal
    assert irdump.diff(modules[1], modules[1], by="meaning").equal


@pytest.mark.parametrize(("gain", "is_same"), [(1, True), (2, False)])
def test_weights_whose_scale_is_applied_after_the_product(gain, is_same):
    weight = np.random.default_rng(0).normal(size=(3, 4)).astype("f")
    scale = float(abs(weight).max() / 127)
    bias = "parameter %2: f32[4] = [1.0, -2.0, 3.0, 0.5]"
    a = onnx(
        f"parameter %1: f32[3,4] = {weight.tolist()}",
        bias,
        "%3 = @0_MatMul(%0, %1)",
        "%9 = @1_Add(%3, %2)",
    )
    b = onnx(
        f"parameter %1: i8[3,4] = {(weight / scale).round().astype(int).tolist()}",
        bias,
        f"parameter %3: f32[] = {gain * scale}",
        "%4: u8[2,3], %5: f32[], %6: u8[] = @0_DynamicQuantizeLinear(%0)",
        "%7: i32[2,4] = @1_MatMulInteger(%4, %1, %6)",
        "%8 = @2_Cast(%7) {to=f32}",
        "%10 = @3_Mul(%5, %3)",
        "%11 = @4_Mul(%8, %10)",
        "%9 = @5_Add(%11, %2)",
    )
    assert irdump.diff(a, b, by="meaning", ignore="quantization").equal == is_same


def test_other_scales_of_activations_are_a_change():
    a = converted("cnn", "static.tflite")
    b = deepcopy(a)
    b.main.operand(b.main.operations[3].outputs[0]).quantization["scale"] *= 2
    assert headings(a, b) == ["changed 2 x tensor precision: int8 -> int8"]


def test_it_finds_what_a_real_converter_got_wrong():
    result = irdump.diff(converted("zoo", "model.pt2"), converted("zoo", "xnnpack.pte"))
    assert "rewritten 1 x gelu_tanh -> gelu" in result.text()
    assert "the same numbers in another order" in result.text()
    assert len(result.changes) == 2


def test_core_ml_s_gru_is_pytorch_s_though_it_is_a_loop():
    result = irdump.diff(converted("zoo", "model.pt2"), converted("zoo", "model.mlpackage"))
    # It adds an epsilon of its own to a reciprocal, and to a group norm.
    assert [(at.kind, at.field) for at in result.changes] == [("changed", "scale"), ("added", None)]
    assert "gru" not in result.text()


def test_a_nameless_file_s_fault_is_named_by_the_other_s_module_and_line():
    b = nameless(converted("cnn", "model.tflite"))
    fused = [at for at in b.main.operations if at.attrs.get("fused_activation_function") == "RELU"]
    fused[1].attrs["fused_activation_function"] = "NONE"
    [change] = irdump.diff(converted("cnn", "model.pt2"), b).changes
    assert (change.kind, change.before) == ("removed", ["relu"])
    assert change.occurrences[0].b.operations == [fused[1].id]
    assert change.locations[0].startswith("converted_networks.py:")
    fused[1].attrs |= {"fused_activation_function": "RELU", "dilation_w_factor": 2}
    [change] = irdump.diff(converted("cnn", "model.pt2"), b).changes
    assert (change.field, change.scopes) == ("dilation", ["first"])


def test_an_operator_without_a_meaning_is_not_compared():
    a = converted("vit", "model.pt2")
    b = deepcopy(converted("vit", "model.tflite"))
    next(operation for operation in b.main.operations if operation.type == "GELU").type = "MyGelu"
    for one in (a, b):
        result = irdump.diff(one, b, by="meaning")
        assert not result.equal
        assert {(change.kind, change.subject) for change in result.changes} == {
            ("not_compared", "MyGelu")
        }
        assert "same" not in result.conclusion


def test_weights_that_are_not_at_hand_are_not_compared(tmp_path):
    original = path_of("cnn", "model.pt2")
    listing = irdump.loads(irdump.dumps(converted("cnn", "model.onnx"), "json"))
    result = irdump.diff(converted("cnn", "model.pt2"), listing)
    assert [change.kind for change in result.changes] == ["not_compared"]
    assert result.weights_not_compared == 6
    assert irdump.diff(converted("cnn", "model.pt2"), listing, ignore="weights").equal
    package = shutil.copytree(FOLDER / "cnn" / "model.mlpackage", tmp_path / "model.mlpackage")
    next(package.rglob("weight.bin")).unlink()
    command = run("diff", original, package)
    assert command.exit_code == 1
    assert "not compared" in command.output


def test_sizes_that_are_left_open_are_chosen_and_told():
    a = onnx("%9 = Relu(%0)", inputs="%0: f32[batch,length]")
    b = onnx("%9 = Clip(%0) {min=0.0}", inputs="%0: f32[?,5]")
    result = irdump.diff(a, b, by="meaning")
    assert result.equal
    assert result.text().endswith("compared at length=5, batch=3\n")
    fixed = onnx(
        "constant %1: i64[2] = [1, -1]",
        "%2 = Reshape(%0, %1)",
        "%9 = Relu(%2)",
        inputs="%0: f32[n,5]",
    )
    assert headings(a, fixed) == ["changed 1 x output shape: [3, 5] -> [1, 15]"]


def test_inputs_and_outputs_may_have_their_channels_last():
    a = onnx("%9 = Softmax(%0) {axis=1}", inputs="%0: f32[1,3,4,5]")
    b = onnx("%9 = Softmax(%0) {axis=3}", inputs="%0: f32[1,4,5,3]")
    result = irdump.diff(a, b, by="meaning")
    assert result.equal
    assert "input 0 has its channels elsewhere, output 0 has" in result.text()
    assert headings(a, onnx("%9 = Softmax(%0) {axis=1}", inputs="%0: f32[1,4,5,3]"))


TWO = "%0: f32[3,3]; %1: f32[3,3]"
HALF, TWICE = "constant %5: f32[] = 0.5", "constant %5: f32[] = 2.0"


@pytest.mark.parametrize(
    ("ones", "others", "is_same"),
    [
        (["%9 = Add(%0, %1)"], ["%9 = Add(%1, %0)"], True),
        (["%9 = Sub(%0, %1)"], ["%9 = Sub(%1, %0)"], False),
        (["%9 = Div(%0, %1)"], ["%9 = Div(%1, %0)"], False),
        (["%9 = MatMul(%0, %1)"], ["%9 = MatMul(%1, %0)"], False),
        (["%9 = MatMul(%0, %1)"], ["%9 = Gemm(%0, %1) {transB=1}"], False),
        (["%9 = Relu(%0)"], ["%9 = Relu(%1)"], False),
        (["%9 = Relu(%0)"], ["%2 = Relu(%0)", "%9 = Transpose(%2)"], False),
        (["%9 = Relu(%0)"], ["%2 = Neg(%0)", "%3 = Relu(%2)", "%9 = Neg(%3)"], False),
        (["%9 = Relu(%0)"], ["%9 = Clip(%0) {min=0.0, max=65504.0}"], False),
        (
            [HALF, "%2 = Mul(%0, %5)", "%9 = Relu(%2)"],
            [TWICE, "%2 = Relu(%0)", "%9 = Div(%2, %5)"],
            True,
        ),
        (
            [HALF, "%2 = Mul(%0, %5)", "%9 = Tanh(%2)"],
            [HALF, "%2 = Tanh(%0)", "%9 = Mul(%2, %5)"],
            False,
        ),
        (
            [HALF, "%2 = Mul(%0, %5)", "%9 = Add(%2, %1)"],
            [HALF, "%2 = Add(%0, %1)", "%9 = Mul(%2, %5)"],
            False,
        ),
        (["%9 = Identity(%0)"], ["%2 = Cast(%0) {to=f16}", "%9 = Cast(%2) {to=f32}"], False),
        (["%9 = Identity(%0)"], ["%2 = Cast(%0) {to=i32}", "%9 = Cast(%2) {to=f32}"], False),
    ],
)
def test_algebra(ones, others, is_same):
    a, b = onnx(*ones, inputs=TWO), onnx(*others, inputs=TWO)
    assert irdump.diff(a, b, by="meaning").equal == irdump.diff(b, a, by="meaning").equal == is_same


def test_ends_that_differ_in_number_or_order():
    lines = "%8 = Relu(%0)", "%9 = Tanh(%0)"
    both = onnx(*lines, outputs="%8, %9")
    assert headings(both, onnx(*lines, outputs="%9, %8"))
    assert headings(both, onnx(*lines, outputs="%8")) == ["removed 1 x {tanh, output}"]
    more = onnx(*lines, outputs="%8, %9", inputs="%0: f32[2,3]; %1: f32[2]")
    assert headings(both, more) == ["changed 1 x graph inputs: 1 input -> 2 inputs"]


@pytest.mark.parametrize(
    "file",
    [
        "pt2/mutation.pt2",
        "pt2/while.pt2",
        "executorch/nested_cond.pte",
        "executorch/mutation_portable.pte",
        "mlir/cf_blocks.mlir",
        "coreml/stateful.mlpackage",
        "executorch/two_methods.pte",
    ],
)
def test_state_jumps_open_loops_and_further_graphs_are_not_called_the_same(file):
    module = load_quietly(FIXTURES / file)
    result = irdump.diff(module, module, by="meaning")
    assert {change.kind for change in result.changes} == {"not_compared"}


@pytest.mark.parametrize("program", ["chain", "encoder", "scanned"])
def test_a_jaxpr_is_the_same_as_its_stablehlo(program):
    files = (FIXTURES / "jaxpr" / f"{program}.{ending}" for ending in ("txt", "mlir"))
    result = irdump.diff(*map(load_quietly, files))
    assert result.conclusion.startswith("same computation"), result.text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("lt bm 3:", "lt bm 4:"),
        ("mul v 2.0", "mul v 3.0"),
        ("gt n", "lt n"),
        ("reverse=False", "reverse=True"),
        ("add bd bc", "sub bd bc"),
        ("] bj bh", "] bh bj"),
    ],
)
def test_a_fault_in_a_branch_or_a_loop(old, new):
    text = (FIXTURES / "jaxpr" / "control.txt").read_text().replace("add l f", "add l 1.0:f32[]")
    lowered = load_quietly(FIXTURES / "jaxpr" / "control.mlir")
    result = irdump.diff(irdump.loads(text.replace(old, new)), lowered)
    assert result.equal == (old == new), result.text()
    assert "not compared" not in result.text()


def test_a_loop_without_an_end_is_not_compared():
    text = (FIXTURES / "jaxpr" / "control.txt").read_text().replace("add bi 1:", "add bi 0:")
    result = irdump.diff(irdump.loads(text), load_quietly(FIXTURES / "jaxpr" / "control.mlir"))
    assert "it is too long to unroll" in result.text()


@pytest.mark.parametrize("stated", ["", ": f32[4,4]"])
def test_an_unknown_operator_inside_a_branch_is_not_compared(stated):
    branches = (
        f'graph "{name}" () -> (%2) {{\ncapture %0: f32[4,4] outer %0\n'
        f"%1{stated} = {operator}(%0)\n%2 = Relu(%1)\n}}\n"
        for name, operator in (("a", "Mine"), ("b", "Tanh"))
    )
    module = irdump.loads(
        'graph "main" (%0, %1) -> (%2) {\ninput %0: f32[4,4]\ninput %1: bool[]\n'
        "%2: f32[4,4] = If(%1) graphs(then=a, else=b) needs(%0)\n}\n" + "".join(branches)
    )
    module.dialect = "onnx"
    assert {change.detail for change in irdump.diff(module, module, by="meaning").changes} == {
        "Mine inside it: irdump does not know what it computes"
    }


def test_attention_with_a_cache_is_attention_on_the_joined_keys():
    def decoder(*lines):
        shapes = ["1,4,2,8", "1,2,2,8", "1,2,2,8", "1,2,3,8", "1,2,3,8"]
        inputs = "; ".join(f"%{at}: f32[{shape}]" for at, shape in enumerate(shapes))
        return onnx(*lines, inputs=inputs, outputs="%9, %7, %8")

    def joined(last_seen):
        seen = [str(key <= last).lower() for last in last_seen for key in range(5)]
        return decoder(
            f"constant %5: bool[2,5] = [{', '.join(seen)}]",
            "%7 = Concat(%3, %1) {axis=2}",
            "%8 = Concat(%4, %2) {axis=2}",
            "%9 = Attention(%0, %7, %8, %5)",
        )

    fused = decoder("%9, %7, %8 = Attention(%0, %1, %2, %?, %3, %4) {is_causal=1}")
    assert irdump.diff(fused, joined([3, 4]), by="meaning").equal
    assert headings(fused, joined([0, 1])) == ["changed 1 x weight value"]
    scaled = decoder("%9, %7, %8 = Attention(%0, %1, %2, %?, %3, %4) {is_causal=1, scale=0.5}")
    assert headings(fused, scaled) == ["changed 1 x attention scale: 0.3535534 -> 0.5"]


def test_one_number_of_a_weight_that_spans_many_blocks():
    def layer(weight, attrs):
        module = onnx(
            f"parameter %1: f32{list(weight.shape)}",
            f"%9 = Gemm(%0, %1) {attrs}",
            inputs="%0: f32[1,700]",
        )
        operand = module.main.operand(1)
        operand.contents = stored_in(operand, weight.tobytes(), 0, weight.nbytes)
        return module

    weight = np.random.default_rng(0).normal(size=(700, 900)).astype(np.float32)
    a = layer(weight, "")
    assert irdump.diff(a, layer(weight.T, "{transB=1}"), by="meaning").equal
    weight[699, 899] += 1e-3
    [change] = irdump.diff(a, layer(weight.T, "{transB=1}"), by="meaning").changes
    assert change.detail.startswith("1 of 630,000 numbers differ")


def test_a_narrower_input_or_constant_is_a_change():
    wide, narrow = (
        onnx("%9 = Cast(%0) {to=f32}", inputs=f"%0: {dtype}[2]") for dtype in ("f32", "f16")
    )
    assert headings(wide, narrow) == ["changed 1 x tensor precision: f32 -> f16"]
    weight = "constant %1: f32[3] = [0.1, 0.2, 0.3]"
    rounded = onnx(weight, "%2 = Cast(%1) {to=bf16}", "%3 = Cast(%2) {to=f32}", "%9 = Add(%0, %3)")
    assert headings(onnx(weight, "%9 = Add(%0, %1)"), rounded) == [
        "changed 1 x tensor precision: f32 -> bf16"
    ]


def aten(*lines, **ends):
    module = onnx(*lines, **ends)
    module.dialect = "aten"
    return module


def test_a_write_in_place_is_seen_through_every_view():
    written = aten(
        "%1: f32[2,3] = aten.relu.default(%0)",
        "%2: f32[3,2] = aten.t.default(%1)",
        "%3: f32[3] = aten.select.int(%1) {dim=0, index=1}",
        "%4: f32[2] = aten.slice.Tensor(%3) {dim=0, start=1}",
        "%5: f32[2] = aten.mul_.Tensor(%4) {other=2}, %5 updates %4",
        "%6: f32[2] = aten.add_.Tensor(%5) {other=1}, %6 updates %5",
        "%9: f32[3,2] = aten.clone.default(%2)",
        outputs="%9, %1, %3",
    )
    outputs = outputs_of(written, [np.float32([[1, -2, 3], [4, -5, 6]])])
    assert [output.tolist() for output in outputs] == [
        [[1, 4], [0, 1], [3, 13]],
        [[1, 0, 3], [4, 1, 13]],
        [4, 1, 13],
    ]


@pytest.mark.parametrize(("columns", "is_same"), [((1, 2), True), ((2, 1), False), ((0, 1), False)])
def test_a_write_to_a_slice_is_a_scatter_to_its_places(columns, is_same):
    ends = {"inputs": "%0: f32[2,3]; %1: f32[2]"}
    written = aten(
        "%9: f32[2,3] = aten.clone.default(%0)",
        "%2: f32[3] = aten.select.int(%9) {dim=0, index=1}",
        "%3: f32[2] = aten.slice.Tensor(%2) {dim=0, start=1}",
        "%4: f32[2] = aten.copy_.default(%3, %1), %4 updates %3",
        **ends,
    )
    places = f"constant %2: i64[2,2] = [1, {columns[0]}, 1, {columns[1]}]"
    scattered = onnx(places, "%9 = ScatterND(%0, %2, %1)", **ends)
    assert irdump.diff(written, scattered).equal == is_same


def test_a_write_to_every_other_element_is_not_compared():
    written = aten(
        "%9: f32[2,3] = aten.relu.default(%0)",
        "%2: f32[2,2] = aten.slice.Tensor(%9) {dim=1, step=2}",
        "%3: f32[2,2] = aten.mul_.Tensor(%2) {other=2}, %3 updates %2",
    )
    assert "it is changed in place" in irdump.diff(written, written, by="meaning").text()


def test_a_setting_that_no_record_holds_is_not_passed_over():
    plain, other = (
        aten(f"%9: f32[2,3] = aten.softplus.default(%0) {attrs}") for attrs in ("", "{threshold=1}")
    )
    assert headings(plain, other) == ["not compared 1 x aten.softplus.default"]


@pytest.mark.parametrize(
    ("dialect", "operator", "idle", "telling"),
    [
        ("onnx", "Equal(%0, %1)", "broadcast=1", "axis=0"),
        ("aten", "aten.mm.default(%0, %1)", "device=cuda", "novel=1"),
        ("aten", '"aten::embedding.out"(%0, %1)', "arg2=0", "arg9=1"),
        ("aten", "XNNAdd(%0, %1)", "flags=64", "flags=2"),
        ("tflite", "ADD(%0, %1)", "pot_scale_int16=true", "novel=1"),
        ("mlir", "stablehlo.add(%0, %1)", "mhlo.sharding=replicated", "novel=1"),
        ("hlo", "add(%0, %1)", "sharding=replicated", "novel=1"),
        ("jaxpr", "add(%0, %1)", "weak_type=true", "novel=1"),
        ("mil", "add(%0, %1)", "groups=1", "groups=2"),
        ("openvino", "Add(%0, %1)", "version=opset1", "novel=1"),
    ],
)
def test_an_attribute_that_no_rule_reads_is_not_compared(dialect, operator, idle, telling):
    def module(attrs):
        made = onnx(f"%9 = {operator} {{{attrs}}}", inputs="%0: f32[3,3]; %1: i64[3,3]")
        made.dialect = dialect
        return made

    assert irdump.diff(module(""), module(idle), by="meaning").equal
    [change] = irdump.diff(module(""), module(telling), by="meaning").changes
    assert change.kind == "not_compared"


@pytest.mark.parametrize("limits", ["{quant_min=-7, quant_max=7}", "{arg3=-7, arg4=7}"])
def test_the_limits_of_a_quantisation_count(limits):
    def rounded(source, limits):
        scaling = "{scale=0.5, zero_point=0, " + limits[1:]
        return aten(
            "constant %1: f32[3] = [-9.0, 1.0, 9.0]",
            f"%2: i8[3] = quantized_decomposed.quantize_per_tensor.default({source}) {scaling}",
            f"%3: f32[3] = quantized_decomposed.dequantize_per_tensor.default(%2) {scaling}",
            "%9: f32[3] = aten.add.Tensor(%0, %3)",
            inputs="%0: f32[3]",
        )

    assert outputs_of(rounded("%1", limits), [np.zeros(3)])[0].tolist() == [-3.5, 1, 3.5]
    narrow, whole = rounded("%0", limits), rounded("%0", "{quant_min=-128, quant_max=127}")
    assert headings(narrow, narrow) == []
    assert headings(narrow, whole) == ["changed 2 x tensor precision: int8 -> int8"]


def test_the_scales_beside_an_upsampling_s_sizes_say_where_it_samples():
    def upsampled(size, attrs=""):
        call = f"aten.upsample_nearest2d.default(%0) {{output_size=[1, {size}]{attrs}}}"
        return aten(f"%9: f32[1,1,1,{size}] = {call}", inputs="%0: f32[1,1,1,3]")

    image, scales = [np.float32([[[[0, 1, 2]]]])], ", scales_h=1.0, scales_w="
    assert outputs_of(upsampled(4), image)[0].ravel().tolist() == [0, 0, 1, 2]
    assert outputs_of(upsampled(4, f"{scales}1.6"), image)[0].ravel().tolist() == [0, 0, 1, 1]
    assert headings(upsampled(6), upsampled(6, f"{scales}2.0")) == []
    for unsure in (f"{scales}2.1", ", scales_w=3.0"):
        assert headings(upsampled(6), upsampled(6, unsure))[0].startswith("not compared")


def test_a_sum_that_first_truncates_is_not_compared():
    plain = aten("%9: f32[] = aten.sum.default(%0)")
    truncating = aten("%9: i64[] = aten.sum.default(%0) {dtype=i64}")
    assert headings(plain, truncating) == ["not compared 1 x aten.sum.default"]


def test_the_factors_of_a_sum_of_products_count():
    module = aten(
        "%9: f32[2,2] = aten.addbmm.default(%0, %1, %1) {beta=2, alpha=3}",
        inputs="%0: f32[2,2]; %1: f32[3,2,2]",
    )
    bias, batch = np.float32([[1, 2], [3, 4]]), np.arange(12, dtype="f4").reshape(3, 2, 2)
    assert agree(outputs_of(module, [bias, batch])[0], 2 * bias + 3 * (batch @ batch).sum(0))


def test_a_select_by_rows_is_not_one_that_broadcasts():
    def selection(operator, mask):
        module = onnx(f"%9 = {operator}(%2, %0, %1)", inputs=f"{TWO}; %2: bool[{mask}]")
        module.dialect = "tflite"
        return module

    assert headings(selection("SELECT", "3,3"), selection("SELECT_V2", "3,3")) == []
    assert headings(selection("SELECT", "3"), selection("SELECT_V2", "3")) == [
        "not compared 1 x SELECT"
    ]


def test_open_sizes_grow_until_each_window_fits():
    def pooled(size):
        return onnx(f"%9 = MaxPool(%0) {{kernel_shape=[{size}]}}", inputs="%0: f32[1,1,samples]")

    result = irdump.diff(pooled(100), pooled(100), by="meaning")
    assert (result.equal, result.agreement.sizes) == (True, {"samples": 352})
    assert "does not fit" in irdump.diff(pooled(10**6), pooled(10**6), by="meaning").text()


def test_a_roll_is_a_gather_along_each_axis():
    # The axes of windows that have been put together again are ones that only a copy can cut.
    windows = (
        "%1 = aten.permute.default(%0) {dims=[0, 1, 3, 2, 4]}",
        "%2 = aten.reshape.default(%1) {shape=[2, 8, 8]}",
    )
    ends = {"inputs": "%0: f32[2,2,2,4,4]"}
    rolled = aten(*windows, "%9 = aten.roll.default(%2) {shifts=[-1, -1], dims=[1, 2]}", **ends)
    gathered = aten(
        *windows,
        "constant %3: i64[8] = [1, 2, 3, 4, 5, 6, 7, 0]",
        "%4 = aten.index_select.default(%2, %3) {dim=1}",
        "%9 = aten.index_select.default(%4, %3) {dim=2}",
        **ends,
    )
    assert headings(rolled, gathered) == []


@pytest.mark.parametrize(("last", "is_same"), [("Sub", True), ("Add", False)])
def test_a_normalisation_may_take_its_mean_off_its_bias(last, is_same):
    start = (
        "constant %2: f32[3] = [1.0, 2.0, 3.0]",
        "constant %3: f32[3] = [4.0, 6.0, 5.0]",
        "%4 = ReduceMean(%0) {axes=[1]}",
        "%5 = Mul(%1, %2)",
    )
    ends = {"inputs": "%0: f32[2,3]; %1: f32[2,1]"}
    centred = onnx(*start, "%6 = Sub(%0, %4)", "%7 = Mul(%6, %5)", "%9 = Add(%7, %3)", **ends)
    terms = "%6 = Mul(%4, %5)", f"%7 = {last}(%3, %6)", "%8 = Mul(%0, %5)", "%9 = Add(%8, %7)"
    assert irdump.diff(centred, onnx(*start, *terms, **ends), by="meaning").equal == is_same


@pytest.mark.parametrize(("attr", "cuts"), [("indices=[1, 5]", [1, 5]), ("sections=3", 3)])
def test_a_tensor_is_split_as_numpy_splits_it(attr, cuts):
    line = f"%1, %2, %3 = aten.tensor_split.default(%0) {{dim=1, {attr}}}"
    array = np.arange(14, dtype="f4").reshape(2, 7)
    parts = outputs_of(aten(line, inputs="%0: f32[2,7]", outputs="%1, %2, %3"), [array])
    assert [at.tolist() for at in parts] == [at.tolist() for at in np.array_split(array, cuts, 1)]


@pytest.mark.parametrize(("dim", "axes"), [(0, 1), (1, 0), (-1, None)])
def test_a_weight_norm_gives_each_slice_its_length(dim, axes):
    line = f"%9 = aten._weight_norm.default(%0, %1) {{dim={dim}}}"
    weight = np.float32([[1, 2, 3], [4, 5, 6]])
    module = aten(line, inputs="%0: f32[2,3]; %1: f32[1,1]")
    [normed] = outputs_of(module, [weight, np.float32([[2]])])
    assert agree(normed, 2 * weight / np.linalg.norm(weight, axis=axes, keepdims=True))


def test_what_follows_from_an_unknown_operator_is_no_changed_weight():
    def layer(*lines):
        bias = "constant %1: f32[3] = [1.0, 2.0, 3.0]"
        return onnx(bias, *lines, "%4 = Tanh(%3)", "%9 = Add(%4, %1)", inputs="%0: f32[3,3]")

    a, b = layer("%3: f32[3,3] = Mine(%0)"), layer("%3 = Transpose(%0)")
    assert headings(a, b) == ["not compared 1 x Mine"]


def test_a_long_name_is_cut_in_its_middle():
    name = f"start/{'layer/' * 50}end"
    result = irdump.diff(onnx("%9 = Relu(%0)"), onnx(f'%9 "{name}" = Tanh(%0)'), by="meaning")
    [line] = [line for line in result.text().splitlines() if "Tanh" in line]
    assert len(line) < 140
    assert all(part in line for part in ('"start/', "...", '/end"'))


@pytest.mark.parametrize(
    ("total", "sizes"),
    [("total", "new=13, past=224, total=237"), ('"past + 1"', "new=1, past=160")],
)
def test_a_decoder_s_mask_spans_its_cache_and_its_new_tokens(total, sizes):
    decoder = onnx(
        "%3 = Unsqueeze(%0) {axes=[1, 3]}",
        "%4 = Concat(%2, %3) {axis=2}",
        "%5 = Unsqueeze(%1) {axes=[1, 3]}",
        "%9 = Mul(%4, %5)",
        inputs=f"%0: f32[batch,new]; %1: f32[batch,{total}]; %2: f32[batch,1,past,1]",
    )
    result = irdump.diff(decoder, decoder, by="meaning")
    assert result.equal
    assert result.text().endswith(f"{sizes}\n")


@pytest.mark.parametrize("zero_point", [0, 7])
def test_a_pair_relates_the_numbers_that_codes_stand_for(zero_point):
    plain = onnx("%1 = Sigmoid(%0)", "%9 = Tanh(%1)")
    coded = onnx(
        "constant %5: f32[] = 0.25",
        f"constant %6: i8[] = {zero_point}",
        "%1: i8[2,3] = QuantizeLinear(%0, %5, %6)",
        "%2: i8[2,3] = com.microsoft.QLinearSigmoid(%1, %5, %6, %5, %6)",
        "%3 = DequantizeLinear(%2, %5, %6)",
        "%9 = Tanh(%3)",
    )
    pairs = irdump.diff(plain, coded, by="meaning").pairs
    assert [(pair.a, pair.b, pair.scale) for pair in pairs] == [(0, 0, 1), (1, 2, 1), (9, 9, 1)]


def test_a_constant_of_any_size_is_not_computed():
    lines = (
        "constant %1: i64[] = 0",
        "constant %2: i64[] = 1000000000000",
        "constant %3: i64[] = 1",
        "%9 = Range(%1, %2, %3)",
    )
    [change, _] = irdump.diff(onnx(*lines), onnx(*lines), by="meaning").changes
    assert (change.kind, change.detail) == ("not_compared", "a constant is too large to compute")


def test_the_page_shows_a_comparison_by_meaning(tmp_path):
    page = tmp_path / "diff.html"
    result = run("diff", path_of("cnn", "model.pt2"), path_of("cnn", "half.xml"), "-o", page)
    assert result.exit_code == 1
    facts = facts_of(page.read_text(encoding="utf-8"))
    [change] = facts["changes"]
    assert change["heading"].startswith("tensor precision: f32 -> f16 (12 weights")
    assert all(side["targets"] for side in change["occurrences"][0]["sides"])
    assert "33 of 33 operations" in facts["conclusion"]
