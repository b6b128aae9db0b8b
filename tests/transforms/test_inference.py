"""Shape inference on ONNX's operators, and what `summary` and `check` make of it."""

import json
from random import Random

import pytest

import irdump
from irdump import Graph, Module, Operand, Operation
from irdump.notation.literals import format_type
from irdump.operators.onnx import tables
from irdump.operators.size_text import LONGEST_SIZE

from onnx_writer import I64, declared, field, model, node, pairs, tensor
from support import FIXTURES, run

HEADER = "irdump 1 from onnx\nattr opsets={ai.onnx=21, com.microsoft=1, demo=1}\n"


def onnx(signature, *lines, others=""):
    return irdump.loads("\n".join([f'{HEADER}graph "g" {signature} {{', *lines, "}", others]))


def types(module):
    operands = irdump.with_shapes(module).main.operands
    return {at.id: format_type(at.dtype, at.shape).replace('"', "") for at in operands}


def messages(module, rule):
    return [finding.message for finding in irdump.check(module) if finding.rule == rule]


def macs(module, **sizes):
    return irdump.summarize(irdump.bind_dimensions(module, sizes)).macs


def test_batch_that_a_reshape_freezes():
    module = onnx(
        "(%0) -> (%4)",
        'input %0: f32[batch,4,6,6] "x"',
        "parameter %1: f32[15,4,1,1] 240 bytes",
        "parameter %2: i64[5] = [1, 3, 5, 6, 6]",
        "%3 = @0_Conv(%0, %1)",
        '%4: f32[batch,3,5,6,6] = @1_Reshape(%3, %2) named "to_grid"',
    )
    [finding] = irdump.check(module)
    assert (finding.rule, finding.severity, finding.operation) == ("fixed_dimension", "warning", 1)
    assert finding.message.startswith(
        '`batch` is declared dynamic and can only be 1, because of "to_grid"'
    )
    assert irdump.check(irdump.bind_dimensions(module, {"batch": 1})) == []
    [finding] = irdump.check(irdump.bind_dimensions(module, {"batch": 2}))
    assert (finding.rule, finding.severity, finding.operation) == ("shape_mismatch", "error", 1)


@pytest.mark.parametrize(
    ("constant", "operation", "told"),
    [
        ("[3,4]", "Concat(%0, %1) {axis=1}", "`n` is declared dynamic and can only be 3, because"),
        ("[5,4]", "Add(%0, %1)", "`n` is declared dynamic and can only be 5 (or 1, which is"),
        ("[2,7]", "MatMul(%1, %0)", "`n` is declared dynamic and can only be 7, because"),
        ("[3,4]", "Concat(%0, %1) {axis=0}", None),
        ("[1,4]", "Add(%0, %1)", None),
        ("[4,7]", "MatMul(%0, %1)", None),
    ],
)
def test_size_that_a_constant_fixes(constant, operation, told):
    lines = "input %0: f32[n,4]", f"parameter %1: f32{constant}", f"%2 = @0_{operation}"
    fixed = messages(onnx("(%0) -> (%2)", *lines), "fixed_dimension")
    assert [message[: len(told)] for message in fixed] == ([told] if told else [])


def test_fixed_size_is_traced_to_the_reshape_that_hides_it():
    module = onnx(
        "(%0) -> (%4)",
        "input %0: f32[batch,3,4]",
        "parameter %1: i64[2] = [1, -1]",
        "parameter %2: f32[12,5]",
        "%3 = @0_Reshape(%0, %1)",
        "%4 = @1_MatMul(%3, %2)",
    )
    [message] = messages(module, "fixed_dimension")
    assert "`batch` is declared dynamic and can only be 1" in message
    assert "comes from @0_Reshape, after input %0 [batch,3,4]" in message


def test_figures_are_for_sizes_at_which_the_model_runs():
    module = onnx(
        "(%0) -> (%4)",
        "input %0: f32[batch,bands,frames]",
        "parameter %1: f32[4,80,3]",
        "parameter %2: f32[4,1500]",
        "%3 = @0_Conv(%0, %1) {pads=[1, 1], strides=[2]}",
        "%4 = @1_Add(%3, %2)",
    )
    assert irdump.summarize(module).default_sizes == {"bands": 80, "batch": 1, "frames": 3000}


def test_mismatch_tells_where_its_shape_comes_from():
    module = onnx(
        "(%0) -> (%5)",
        'input %0: f32[n,6,4] "x"',
        "parameter %1: f32[4,2]",
        "%2 = @0_Transpose(%0) {perm=[0, 2, 1]}",
        "%3 = @1_Relu(%2)",
        "%4 = @2_Concat(%3, %3) {axis=2}",
        "%5 = @3_MatMul(%4, %1)",
    )
    assert messages(module, "shape_mismatch") == [
        "MatMul cannot multiply [n,4,12] by [4,2]: the inner sizes 12 and 4 differ; [n,4,12] comes"
        ' from @2_Concat, after @0_Transpose [n,4,6], after input %0 "x" [n,6,4]'
    ]


def decoder(mask="past + 1", use="%6 = @3_Add(%5, %7)"):
    return onnx(
        "(%0, %1, %2, %7) -> (%3, %5, %6)",
        "input %0: f32[1,past,8]",
        "input %1: f32[1,seq,8]",
        "input %2: f32[1,seq,8]",
        f'input %7: f32[1,"{mask}"]',
        '%3: f32[1,"past + 1",8] = @0_Concat(%0, %1) {axis=1}',
        "%4 = @1_Transpose(%3) {perm=[0, 2, 1]}",
        "%5 = @2_MatMul(%2, %4)",
        use,
    )


@pytest.mark.parametrize("mask", ["past + 1", "total_sequence_length"])
@pytest.mark.parametrize("use", ["%6 = @3_Add(%5, %7)", "%6 = @3_Relu(%7)"])
def test_label_of_a_cache_or_a_mask_gives_way_to_what_is_computed(mask, use):
    module = decoder(mask, use)
    assert types(module)[3] == "f32[1,past+seq,8]" and types(module)[7] == "f32[1,past+seq]"
    assert (macs(module, seq=512, past=0), macs(module, seq=1, past=512)) == (2_097_152, 4_104)
    prefill = irdump.bind_dimensions(module, {"seq": 512, "past": 0})
    assert (types(prefill)[3], types(prefill)[7]) == ("f32[1,512,8]", "f32[1,512]")
    assert irdump.check(module) == irdump.check(prefill) == []


def test_cache_of_grouped_query_attention_is_as_long_as_the_mask():
    module = onnx(
        "(%0, %1, %2) -> (%6, %7)",
        "input %0: f32[batch,seq,64]",
        "input %1: f32[batch,2,past,8]",
        "input %2: i64[batch,keys]",
        "%3 = @0_Shape(%2) {start=1}",
        "%4 = @1_Cast(%3) {to=i32}",
        "%6, %7, %8 = @2_com.microsoft.GroupQueryAttention(%0, %?, %?, %1, %1, %4, %4)"
        " {kv_num_heads=2, num_heads=4}",
    )
    assert (types(module)[6], types(module)[7]) == ("f32[batch,seq,32]", "f32[batch,2,past+seq,8]")
    assert macs(module, batch=1, seq=1, past=99) == 2 * 32 * 100
    # A cache with room to spare is updated in place.
    roomy = irdump.bind_dimensions(module, {"batch": 1, "seq": 1, "past": 512, "keys": 100})
    assert types(roomy)[7] == "f32[1,2,512,8]" and not messages(roomy, "shape_mismatch")


def test_label_of_a_result_is_not_bound_with_the_input_that_has_it():
    module = onnx("(%0) -> (%1)", "input %0: f32[n]", "%1: f32[n] = @0_Concat(%0, %0) {axis=0}")
    bound = irdump.bind_dimensions(module, {"n": 3})
    assert types(bound)[1] == "f32[6]" and irdump.check(bound) == []


def test_function_costs_what_each_of_its_calls_does():
    module = onnx(
        "(%0, %1) -> (%2, %3)",
        "input %0: f32[2,2]",
        "input %1: f32[n,n]",
        "%2 = @0_demo.Square(%0) graphs(call=square)",
        "%3 = @1_demo.Square(%1) graphs(call=square)",
        others='graph "square" (%0) -> (%1) {\ninput %0\n%1 = @0_MatMul(%0, %0)\n}',
    )
    assert (types(module)[2], types(module)[3]) == ("f32[2,2]", "f32[n,n]")
    assert irdump.summarize(module).macs_formula == "n * n * n + 8"
    assert macs(module, n=3) == 35


def test_constant_of_a_function_takes_the_attribute_of_the_call():
    body = "%1 = @0_Constant() {value_ints=$to}\n%2 = @1_Reshape(%0, %1)"
    module = onnx(
        "(%0) -> (%1, %2)",
        "input %0: f32[n,6]",
        "%1 = @0_demo.View(%0) {to=[-1, 2]} graphs(call=view)",
        "%2 = @1_demo.View(%0) {to=[0, 2, 3]} graphs(call=view)",
        others=f'graph "view" (%0) -> (%2) {{\ninput %0\n{body}\n}}',
    )
    assert (types(module)[1], types(module)[2]) == ("f32[3*n,2]", "f32[n,2,3]")


def test_size_that_the_data_decide_is_another_at_each_call():
    module = onnx(
        "(%0, %1) -> (%2, %3)",
        "input %0: f32[9]",
        "input %1: f32[9]",
        "%2 = @0_demo.Find(%0) graphs(call=find)",
        "%3 = @1_demo.Find(%1) graphs(call=find)",
        others='graph "find" (%0) -> (%1) {\ninput %0\n%1 = @0_NonZero(%0)\n}',
    )
    assert (types(module)[2], types(module)[3]) == ("i64[1,n_nonzero_1]", "i64[1,n_nonzero_1_2]")


def test_size_that_the_data_decide_can_be_bound():
    module = onnx(
        "(%0, %1) -> (%4)",
        "input %0: f32[n,4]",
        "input %1: bool[n]",
        "parameter %2: f32[4,5]",
        "%3: f32[n,4] = @0_Compress(%0, %1) {axis=0} scope [filter]",
        "%4 = @1_MatMul(%3, %2)",
    )
    assert irdump.summarize(module).macs_formula == "20 * n_compress_3"
    assert (macs(module, n=9), macs(module, n_compress_3=7)) == (None, 140)
    report = run("summary", "-", input=irdump.dumps(module, "json")).output
    assert "n_compress_3 is known only in a run: it comes from @0_Compress in filter." in report


BODY = """graph "body" (%0, %1, %2) -> (%1, %3, %3) {
input %0: i64[]
input %1: bool[]
input %2
%3 = @0_MatMul(%2, %2)
}"""


def test_loop_runs_as_often_as_a_size_says():
    module = onnx(
        "(%0, %1) -> (%4, %5)",
        "input %0: f32[steps]",
        "input %1: f32[3,3]",
        "parameter %2: bool[] = true",
        "%3 = @0_Size(%0)",
        "%4, %5 = @1_Loop(%3, %2, %1) graphs(body=body)",
        others=BODY,
    )
    assert (types(module)[4], types(module)[5]) == ("f32[3,3]", "f32[steps,3,3]")
    assert (irdump.summarize(module).macs_formula, macs(module, steps=10)) == ("27 * steps", 270)


def test_profile_gives_a_loop_its_real_count():
    path = FIXTURES / "onnxruntime/early_loop.onnx"
    bound = irdump.summarize(irdump.load(path))
    assert (bound.macs, bound.macs_is_bound) == (64_000, True)
    real = irdump.summarize(irdump.load(path, profile=path.with_suffix(".profile.json")))
    assert (real.macs, real.macs_is_bound) == (192, False)


def test_sequence_keeps_the_shape_of_each_item():
    module = onnx(
        "(%0) -> (%4, %5)",
        "input %0: f32[n,7]",
        "parameter %1: i64[] = 3",
        "parameter %2: i64[] = -1",
        "%3 = @0_SplitToSequence(%0, %1) {axis=1}",
        "%4 = @1_SequenceAt(%3, %2)",
        "%5 = @2_ConcatFromSequence(%3) {axis=1}",
    )
    assert [types(module)[at] for at in (3, 4, 5)] == ["sequence<f32[n,?]>", "f32[n,1]", "f32[n,7]"]


def test_shape_gives_an_input_sizes_that_have_no_names():
    lines = 'input %0: f32[?,?] "x"', "parameter %1: f32[4,5]", "%2: f32[?,5] = @0_MatMul(%0, %1)"
    text = irdump.dumps(onnx("(%0) -> (%2)", *lines))

    def summary(*options):
        return json.loads(run("summary", "-", "--format", "json", *options, input=text).stdout)

    assert (summary()["macs"], summary()["macs_formula"]) == (None, "20 * x_0")
    assert summary("--shape", "x=3,4")["macs"] == summary("--dim", "x_0=3")["macs"] == 60
    assert summary("--shape", "x=rows,4")["macs_formula"] == "20 * rows"
    assert run("check", "-", "--shape", "x=3,6", input=text).exit_code == 1


def test_shape_constant_is_read_from_a_side_file_and_beyond_what_a_listing_shows(tmp_path):
    (tmp_path / "data").write_bytes(b"".join(size.to_bytes(8, "little") for size in (4, 5)))
    outside = tensor("outside", I64, [2], field(14, 1) + pairs(13, location="data"))
    many = tensor("many", I64, [20], field(9, (1).to_bytes(8, "little") * 20))
    parts = [f"part{at}" for at in range(20)]
    nodes = node("Reshape", ["x", "outside"], ["y"]), node("Split", ["x", "many"], parts)
    (tmp_path / "m.onnx").write_bytes(model(*nodes, field(5, outside, many), declared(11, "x", 20)))
    graph = irdump.load(tmp_path / "m.onnx", infer_shapes=True).main
    assert (graph.find("y")[0].shape, graph.find("part19")[0].shape) == ((4, 5), (1,))


def test_expression_that_grows_too_long_becomes_a_symbol():
    count = 150
    lines = [f"input %{at}: f32[length{at}]" for at in range(count)]
    signature = ", ".join(f"%{at}" for at in range(count))
    module = onnx(f"({signature}) -> (%999)", *lines, f"%999 = @0_Concat({signature}) {{axis=0}}")
    assert count * len("length") > LONGEST_SIZE and types(module)[999] == "f32[n_concat_999]"


NUMBERS = [-(2**63), -3, -2, -1, -1, 0, 0, 1, 1, 1, 2, 2, 3, 4, 100, 2**63 - 1]
WORDS = ["", "SAME_UPPER", "VALID", "none", "bidirectional", "not_larger", "ij,j...->i", "f32"]


def senseless_operand(random, number):
    if random.random() < 0.35:
        shape = random.choice([(), (), (0,), (1,), (2,), (3,), (4,), (2, 2)])
        dtype, pool = random.choice(
            [("i64", NUMBERS)] * 3 + [("f32", [0.0, 0.5, -2.0, 1e30, float("nan")])]
        )
        value = [random.choice(pool) for _ in range(4 if shape == (2, 2) else sum(shape))]
        return Operand(
            number, None, dtype, shape, "parameter", value=value if shape else random.choice(pool)
        )
    sizes = [0, 1, 1, 2, 3, 4, 6, None, "n", "past", "n-2", 2**62]
    shape = tuple(random.choices(sizes, k=random.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 5])))
    dtype = random.choice(["f32", "f32", "i64", "u8", "bool", None])
    if random.random() < 0.1:
        dtype, shape = random.choice([dtype, "sequence<f32[2,?]>", "optional<sequence<i64>>"]), None
    return Operand(number, None, dtype, shape, "input")


def senseless_value(random, kind):
    kind = kind if random.random() < 0.9 else random.choice(["int", "ints", "string", "float"])
    if kind == "ints":
        return random.choices(NUMBERS, k=random.randrange(5))
    return random.choice({"int": NUMBERS, "string": WORDS}.get(kind, [0.5, []]))


@pytest.mark.parametrize("seed", range(3))
def test_no_rule_fails_on_an_operation_that_makes_no_sense(seed):
    random = Random(seed)
    graph = Graph(operands=[senseless_operand(random, number) for number in range(300)])
    graph.inputs = [operand.id for operand in graph.operands if operand.role == "input"]
    for operator in list(tables.operator_names()) * 6:
        schema = random.choice([at.schema for at in tables.versions(operator) if at.schema])
        attrs = {
            name: senseless_value(random, attribute.kind)
            for name, attribute in schema.attributes.items()
            if random.random() < 0.6
        }
        count = random.choice([random.randrange(4), schema.least_inputs, len(schema.inputs)])
        known = [random.choice([300] * 4 + [len(graph.operands)]) for _ in range(count)]
        inputs = [random.randrange(at) if random.random() < 0.95 else None for at in known]
        outputs = [len(graph.operands) + at for at in range(random.choice([0, 1, 1, 1, 2, 4]))]
        graph.operands += map(Operand, outputs)
        graph.operations.append(
            Operation(len(graph.operations), operator, None, inputs, outputs, attrs)
        )
    opsets = tables.newest_opsets() | {"ai.onnx": [8, 17, 25][seed % 3]}
    module = Module("onnx", attrs={"opsets": opsets}, graphs=[graph])
    shapes = [operand.shape for operand in irdump.with_shapes(module).main.operands[300:]]
    sizes = [size for shape in shapes for size in shape or ()]
    assert len(sizes) > 1000 and all(0 <= size < 2**63 for size in sizes if isinstance(size, int))
    assert irdump.summarize(module).macs_unknown and irdump.check(module)


def length_worked_out_again(*lines):
    """Returns a model with `Range(0, (n - 3) / 2 + 1)`, whose division rounds towards zero."""
    return onnx(
        "(%0) -> (%9)",
        'input %0: f32[1,1,n] "x"',
        "parameter %1: f32[1,1,3] 12 bytes",
        *(f"parameter %{10 + at}: i64[] = {at}" for at in range(4)),
        *lines,
        "%3 = @1_Shape(%0)",
        "%4 = @2_Gather(%3, %12)",
        "%5 = @3_Sub(%4, %13)",
        "%6 = @4_Div(%5, %12)",
        "%7 = @5_Add(%6, %11)",
        "%9 = @6_Range(%10, %7, %11)",
    )


def test_length_of_a_convolution_that_the_model_works_out_again():
    known = types(length_worked_out_again("%2 = @0_Conv(%0, %1) {strides=[2]}"))
    assert (known[2], known[9]) == ("f32[1,1,(n+1)//2-1]", "i64[(n+1)//2-1]")


@pytest.mark.parametrize(("n", "length"), [(1, 0), (2, 1), (3, 1), (4, 1), (5, 2), (10, 4)])
def test_division_of_what_may_be_negative_rounds_towards_zero(n, length):
    typed = irdump.with_shapes(length_worked_out_again())
    assert irdump.bind_dimensions(typed, {"n": n}).main.operand(9).shape == (length,)


def test_one_unknown_size_of_a_reshape_takes_the_rest():
    module = onnx(
        "(%0, %1) -> (%4)",
        'input %0: f32[n,6] "x"',
        'input %1: i64[1] "rows"',
        "parameter %2: i64[1] = [3]",
        "%3 = @0_Concat(%1, %2) {axis=0}",
        "%4 = @1_Reshape(%0, %3)",
    )
    assert types(module)[4] == "f32[2*n,3]"


def test_places_of_ones_are_a_range_and_those_of_data_are_not():
    module = onnx(
        "(%0) -> (%3, %4, %6)",
        'input %0: i64[n] "x"',
        "%1 = @0_Shape(%0)",
        "%2 = @1_ConstantOfShape(%1) {value={dtype=i64, shape=[1], value=[1]}}",
        "%3 = @2_NonZero(%2)",
        "%4 = @3_NonZero(%0)",
        "%5 = @4_ConstantOfShape(%1) {value={dtype=i64, shape=[1], value=[0]}}",
        "%6 = @5_NonZero(%5)",
    )
    known = types(module)
    assert [known[at] for at in (3, 4, 6)] == [
        "i64[1,n]",
        "i64[1,n_nonzero_4]",
        "i64[1,n_nonzero_6]",
    ]


@pytest.mark.parametrize("n", range(1, 9))
def test_slice_from_an_index_of_either_sign(n):
    module = onnx(
        "(%0) -> (%5)",
        'input %0: f32[n] "x"',
        "parameter %1: i64[1] = [-2]",
        "parameter %2: i64[1] = [9223372036854775807]",
        "%3 = @0_Shape(%0)",
        "%4 = @1_Div(%3, %1)",
        "%5 = @2_Slice(%0, %4, %2)",
    )
    bound = irdump.bind_dimensions(irdump.with_shapes(module), {"n": n})
    assert bound.main.operand(5).shape == (len(range(n)[-(n // 2) :]),)
