"""HLO as people write it in tests, and the shorthands of newer dumps."""

import pytest

import irdump
from irdump.errors import IrdumpWarning, ReadError

from support import assert_round_trips, errors

pytestmark = pytest.mark.filterwarnings("error::irdump.errors.IrdumpWarning")

BODY = "{\n a = f32[4] parameter(0)\n ROOT n = f32[4] negate(a)\n}"
PLAIN = f"HloModule m\nENTRY main {BODY}"


def entry(*lines):
    module = irdump.loads("\n".join(["HloModule m", "ENTRY main {", *lines, "}"]))
    assert_round_trips(module)
    return module


def wiring(graph):
    return [(operation.type, operation.inputs) for operation in graph.operations]


@pytest.mark.parametrize(
    "text",
    [
        f"HloModule m\nmain {BODY}",
        f"HloModule m:\nENTRY main {BODY}",
        f"main {BODY}",
        f"// RUN: opt %s\n// CHECK: HloModule other,\n/* ENTRY */\n{PLAIN}\n// CHECK: ROOT x {{",
        f"HloModule m\nENTRY %main (%a f32[4]) -> f32[4] {BODY}",
        PLAIN.replace("\n", " "),
        PLAIN.replace("f32[4]", "f32 [ 4 ] {0}").replace("(", " ( "),
        PLAIN.replace("f32[4] negate", "negate"),
        PLAIN.replace("ROOT n = ", "ROOT%n="),
    ],
)
def test_spellings_of_one_module(text):
    assert irdump.loads(text).graphs == irdump.loads(PLAIN).graphs


@pytest.mark.parametrize("value", ["{}", "1", '"a b"', "f32[] 1", "[2]<=[2]", "mesh['a'=2] {'a'}"])
def test_an_instruction_after_an_attribute_on_one_line(value):
    graph = entry(f"a = f32[] rng(), k={value} ROOT b = f32[] abs(a), k={value} c = abs(b)").main
    assert (len(graph.operations), graph.outputs) == (3, [1])
    assert graph.operations[0].attrs == graph.operations[1].attrs != {}


def test_elements_by_index_become_instructions_once():
    module = entry("p = (s8[], (f32[2], f32[3])) parameter(0)", "t = tuple(%p#1#1, p#0, p#1#1)")
    taken = "get-tuple-element"
    assert wiring(module.main)[1:] == [
        (taken, [0]),
        (taken, [1]),
        (taken, [0]),
        ("tuple", [2, 3, 2]),
    ]
    assert module.main.operands[2].name == "p#1#1"
    assert module.main.operands[-1].dtype == "tuple<f32[3],i8[],f32[3]>"
    assert errors(module) == []


def test_nested_operands():
    graph = entry(
        "ROOT y = add(abs(f32[4] parameter(0)), f32[4] broadcast(f32[] constant(2)))"
    ).main
    assert wiring(graph) == [
        ("parameter", []),
        ("abs", [0]),
        ("constant", []),
        ("broadcast", [2]),
        ("add", [1, 3]),
    ]
    assert (graph.inputs, graph.outputs, graph.operands[2].value) == ([0], [4], 2.0)


def test_computations_in_the_place_of_their_names():
    module = entry(
        "i = s32[] parameter(0)",
        "a = call(i), to_apply={ p = s32[] parameter(0) b = call(p), to_apply={ q = s8[] rng() } }",
        "c = conditional(i, i, i), branch_computations={{ r = f32[] rng() }, { s = f32[] rng() }}",
    )
    assert [graph.name for graph in module.graphs[1:]] == [
        "a.to_apply",
        "b.to_apply",
        "c.branch_computations0",
        "c.branch_computations1",
    ]
    assert [operand.dtype for operand in module.main.operands] == ["i32", "i8", "f32"]
    assert errors(module) == []


@pytest.mark.parametrize(
    ("expression", "dtype", "shape"),
    [
        ("compare(a, a), direction=LT", "bool", (2, 6)),
        ("transpose(a), dimensions={1,0}", "f32", (6, 2)),
        ("dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}", "f32", (6, 6)),
        ("concatenate(a, a, a), dimensions={0}", "f32", (6, 6)),
        ("slice(a), slice={[0:1], [1:6:2]}", "f32", (1, 3)),
        ("pad(a, z), padding=1_2x0_0_1", "f32", (5, 11)),
        ("reduce(a, z), dimensions={1}", "f32", (2,)),
        ("reduce-window(a, z), window={size=1x3 stride=1x2 pad=0_0x1_0}", "f32", (2, 3)),
        ("abs(complex(a, a))", "f32", (2, 6)),
        ("after-all()", "token", None),
    ],
)
def test_shapes_that_are_left_out(expression, dtype, shape):
    module = entry("a = f32[2,6] parameter(0)", "z = f32[] constant(0)", f"y = {expression}")
    assert (module.main.operands[-1].dtype, module.main.operands[-1].shape) == (dtype, shape)


@pytest.mark.parametrize("expression", ["reshape(a)", "transpose(a), dimensions={7}", "abs(a#0)"])
def test_a_shape_that_cannot_be_worked_out_is_unknown(expression):
    with pytest.warns(IrdumpWarning, match="has no shape"):
        module = entry("a = f32[2,6] parameter(0)", f"y = {expression}")
    assert module.main.operands[-1].dtype is None


@pytest.mark.parametrize(("header", "between"), [("HloModule m\n", "\n"), ("", "\n// -----\n")])
def test_each_of_several_modules_calls_its_own_computations(header, between):
    text = f"{header}f {BODY}\nENTRY main {{\n x = f32[4] rng()\n y = call(x), to_apply=f\n}}"
    module = irdump.loads(between.join([text, text]))
    assert [graph.name for graph in module.graphs] == ["main", "f", "main#2", "f#2"]
    assert module.graphs[2].operations[1].subgraphs == {"call": "f#2"}


def test_a_later_module_keeps_its_header_and_log_lines_are_counted():
    second = PLAIN.replace("HloModule m", "I0 a.cc:1] HloModule other, num_partitions=2")
    with pytest.warns(IrdumpWarning, match="passed over 2 lines"):
        later = irdump.loads(f"{PLAIN}\ncompiling\n{second}").graphs[1]
    assert (later.attrs, later.notes) == ({"num_partitions": 2}, {"module": "other"})


def test_without_an_entry_the_last_computation_must_fit_the_header():
    text = f"HloModule m, entry_computation_layout={{(f32[4]{{0}})->f32[4]{{0}}}}\nf {BODY}"
    with pytest.warns(IrdumpWarning, match="may be cut short"):
        assert irdump.loads(text).main.name == "f"
    with pytest.raises(ReadError, match="cut short"):
        irdump.loads(text.replace("->f32[4]", "->f32[5]"))


@pytest.mark.parametrize(
    "text",
    [
        "module {\n %0 = f.g : f32\n}",
        "// CHECK: HloModule m\n// CHECK: ENTRY e {\nfunc.func @f() {}",
    ],
)
def test_mlir_is_not_claimed(text):
    with pytest.raises(ReadError, match="holds no HLO module"):
        irdump.loads(text, "xla")
