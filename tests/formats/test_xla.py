"""HLO text: what becomes of its instructions, and what is refused."""

import json
import math
import random
import re
from collections import Counter

import pytest

import irdump
from irdump.errors import IrdumpWarning, ReadError

from support import FIXTURES, assert_round_trips, errors

pytestmark = pytest.mark.filterwarnings("error::irdump.errors.IrdumpWarning")

XLA = FIXTURES / "xla"
DUMPS = sorted(XLA.glob("*.cpu_after_optimizations.txt"))
COPIES = "".join(f" c{number} = copy(p)" for number in range(999))


def dump(name):
    return XLA / f"{name}.cpu_after_optimizations.txt"


def entry(*lines, header=""):
    return irdump.loads("\n".join([f"HloModule m{header}", "ENTRY main {", *lines, "}"]))


def named(graph, name):
    return next(operand for operand in graph.operands if operand.name == name)


def producer(graph, name):
    return graph.operation(named(graph, name).id)


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.name)
def test_agrees_with_the_executable(path):
    expected = json.loads((XLA / f"{path.name.split('.')[0]}.expected.json").read_text())
    computations = expected["after_optimizations"]["computations"]
    module = irdump.load(path)
    assert {graph.name for graph in module.graphs} == computations.keys()
    for graph in module.graphs:
        facts = computations[graph.name]
        assert Counter(operation.type for operation in graph.operations) == facts["histogram"]
        assert (
            sum(len(operation.inputs) for operation in graph.operations) == facts["operand_edges"]
        )
        steps = {graph.operand(operation.id).name: operation.step for operation in graph.operations}
        assert (set(steps.values()) == {None}) == facts["fused"]
        for step, name in enumerate(facts.get("schedule", [])):
            assert steps[name] == step
    assert errors(module) == []


def test_entry_is_first_and_callers_come_before_callees():
    module = irdump.load(dump("control"))
    order = {graph.name: position for position, graph in enumerate(module.graphs)}
    assert module.main.name == "main.10"
    roles = Counter()
    for graph in module.graphs:
        for operation in graph.operations:
            roles.update((operation.type, role) for role in operation.subgraphs)
            assert all(order[name] > order[graph.name] for name in operation.subgraphs.values())
    assert roles == {
        ("fusion", "call"): 8,
        ("call", "call"): 2,
        ("while", "cond"): 2,
        ("while", "body"): 2,
        ("reduce", "to_apply"): 2,
        ("conditional", "branch0"): 1,
        ("conditional", "branch1"): 1,
    }


def test_inputs_are_in_the_order_of_their_numbers():
    graph = entry("b = f32[] parameter(1)", "ROOT a = f32[] parameter(0)", "c = f32[] abs(b)").main
    assert (graph.inputs, graph.outputs) == ([1, 0], [1])
    assert [operand.role for operand in graph.operands] == ["input", "input", None]
    with pytest.warns(IrdumpWarning, match="not numbered 0, 1, 2"):
        entry("a = f32[] parameter(1)")


@pytest.mark.parametrize(
    ("op_name", "phase"),
    [
        ("jit(f)/jvp()/transpose", "forward"),
        ("jit(f)/jvp(f)/transpose[permutation=(1, 0)]", "forward"),
        ("jit(f)/vmap(transpose(jvp(f)))/mul", "backward"),
        ("jit(f)/jvp()/mul;jit(f)/transpose(jvp())/mul", "backward"),
        ("jit(f)/custom_jvp(g)/mul", None),
        ("jit(f)/sub", None),
    ],
)
def test_phase(op_name, phase):
    graph = entry(f'a = f32[] rng(), metadata={{op_name="{op_name}"}}').main
    assert graph.operations[0].phase == phase
    assert graph.operations[0].notes == {"op_name": op_name}
    assert (graph.kind == "trainable") == (phase == "backward")


def test_source_positions_of_both_versions():
    notes = producer(irdump.load(dump("control")).main, "compare_convert_fusion").notes
    assert notes["source"] == "make_xla.py:66"
    assert notes["stack"] == ["make_xla.py:66:8 in control", "make_xla.py:172:14 in <module>"]
    old = entry('a = f32[] rng(), metadata={source_file="a b.py" source_line=7}')
    assert old.main.operations[0].notes == {"source": "a b.py:7"}


def test_location_is_the_innermost_frame_that_is_not_of_a_framework():
    text = dump("mutation").read_text()
    operation = irdump.loads(text).main.operations[-1]
    assert operation.stack[-1] == operation.location == operation.notes["source"]
    assert len(operation.stack) == len(operation.notes["stack"]) == 2
    text = text.replace('1 "make_xla.py"', '1 "net.py"\n2 "lib/site-packages/flax/linear.py"')
    text = text.replace("file_name_id=1 function_name_id=2", "file_name_id=2 function_name_id=2")
    operation = irdump.loads(text).main.operations[-1]
    assert operation.location == operation.stack[0] and "flax" in operation.stack[1]


def test_frames_that_loop_end_the_stack():
    text = dump("mutation").read_text().replace("parent_frame_id=2", "parent_frame_id=4")
    assert len(irdump.loads(text).main.operations[-1].notes["stack"]) == 1


def test_views_and_donation():
    graph = entry(
        "p = (f32[4], f32[4]) parameter(0)",
        "a = f32[4] get-tuple-element(p), index=1",
        "b = f32[4] negate(a)",
        "c = f32[2,2] bitcast(b)",
        "d = s32[4] bitcast-convert(b)",
        "ROOT t = (s32[4], f32[2,2]) tuple(d, c)",
        "e = s32[4] get-tuple-element(t), index=0",
        header=", input_output_alias={ {1}: (0, {1}, may-alias) }",
    ).main
    assert [operand.view_of for operand in graph.operands] == [None, 0, None, 2, None, None, 4]
    assert [operand.updates for operand in graph.operands] == [
        None,
        None,
        1,
        None,
        None,
        None,
        None,
    ]
    assert (named(graph, "p").size, named(graph, "t").size) == (32, 0)


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "layout"),
    [
        ("pred[]", "bool", (), None),
        ("s4[0,3]{1,0}", "i4", (0, 3), None),
        ("f8e8m0fnu[2,3]{0,1}", "f8e8m0", (2, 3), "{0,1}"),
        ("f32[<=8,?]", "f32", ("<=8", None), None),
        ("u32[]{:T(256)}", "u32", (), "{:T(256)}"),
        ("f32[9]{0:D(C)P((s32[9]{0}))}", "f32", (9,), "{0:D(C)P((s32[9]{0}))}"),
        ("token[]", "token", None, None),
        ("((), /*index=1*/s8[2]{0})", "tuple<tuple<>,i8[2]>", None, None),
        ("b(f32[2]{0})", "buffer<f32[2]>", None, None),
    ],
)
def test_shapes(text, dtype, shape, layout):
    module = entry(f"a = {text} parameter(0)", f"b = {text} copy({text} %a)")
    for operand in module.main.operands:
        assert (operand.dtype, operand.shape, operand.layout) == (dtype, shape, layout)
    assert_round_trips(module)


@pytest.mark.parametrize(
    ("shape", "literal", "value", "size"),
    [
        ("f32[4]", "{-inf, nan(0x1), -0, 2}", [-math.inf, math.nan, -0.0, 2.0], None),
        ("f32[2]", "{0.1, 1.40129846e-45}", [0.10000000149011612, 2.0**-149], None),
        ("s32[2,1,1]", "{ { /*i0=0*/ {1} }, { /*i0=1*/ {-2} } }", [1, -2], None),
        ("pred[2]", "{1, 0}", [True, False], None),
        ("pred[]", "false", False, None),
        ("u64[]", "18446744073709551615", 2**64 - 1, None),
        ("c64[]", "(1, 2)", [1.0, 2.0], None),
        ("f32[0]", "{}", [], None),
        ("bf16[4,3]", "{...}", None, 24),
        ("s8[17]", f"{{{', '.join('1' * 17)}}}", None, 17),
    ],
)
def test_constants(shape, literal, value, size):
    module = entry(f"a = {shape} constant({literal})")
    operand = module.main.operands[0]
    assert (operand.role, repr(operand.value), operand.size) == ("constant", repr(value), size)
    assert_round_trips(module)


@pytest.mark.parametrize(("shape", "literal"), [("(s8[], s8[])", "( 1, 2 )"), ("s8[2]", "{1}")])
def test_a_literal_that_is_no_array_of_its_shape_stays_text(shape, literal):
    assert entry(f"a = {shape} constant({literal})").main.operations[0].attrs["literal"] == literal


def test_large_literals_differ_by_digest():
    def digest(literal):
        text = f"HloModule m\nENTRY e {{\na = s8[17] constant({{{literal}}})\n}}"
        return irdump.loads(text, digests=True).main.operands[0].digest

    ones = ["1"] * 17
    assert digest(",".join(ones)) == digest(", ".join(ones)) != digest(",".join([*ones[1:], "2"]))
    assert digest("...") is None


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("k", "-3", -3),
        ("epsilon", "1e-05", 1e-05),
        ("k", "99999999999999999999", "99999999999999999999"),
        ("is_stable", "true", True),
        ("dimensions", "{}", []),
        ("replica_groups", "{{0,1},{2,3}}", [[0, 1], [2, 3]]),
        ("replica_groups", "[2,2]<=[2,2]T(1,0)", "[2,2]<=[2,2]T(1,0)"),
        ("replica_groups", "mesh['a'=2,'b'=2] {'b'}", "mesh['a'=2,'b'=2] {'b'}"),
        ("operand_precision", "{highest,default}", ["highest", "default"]),
        ("window", "{size=3x3 pad=1_1x0_-1}", {"size": [3, 3], "pad": [[1, 1], [0, -1]]}),
        ("padding", "1_2_3", [[1, 2, 3]]),
        ("dim_labels", "b01f_01io->b01f", "b01f_01io->b01f"),
        ("slice", "{[0:1], [0:6:2]}", "{[0:1], [0:6:2]}"),
        ("sharding", "{replicated}", "{replicated}"),
        ("literal", "s32[2]{0} {1, 2}", "s32[2]{0} {1, 2}"),
        ("frontend_attributes", '{a="1",b.c="x=y, }"}', {"a": "1", "b.c": "x=y, }"}),
        ("frontend_attributes", "{a={n = 1 : i32}}", {"a": "{n = 1 : i32}"}),
        ("target", r'"caf\303\251\n\"\'"', "café\n\"'"),
        ("backend_config", r'"\377\x00"', b"\xff\x00"),
        ("backend_config", r'"{\"a\":[1,null]}"', {"a": [1, None]}),
        ("backend_config", "{mode = 76 : ui8}", "{mode = 76 : ui8}"),
        ("backend_config", '{"a":99999999999999999999}', '{"a":99999999999999999999}'),
        ("deep", "{" * 200 + "}" * 200, "{" * 200 + "}" * 200),
    ],
)
def test_attribute_values(key, text, value):
    module = entry(f"a = f32[] rng(), {key}={text}, last=1 // comment", "b = f32[] abs(a)")
    assert repr(module.main.operations[0].attrs) == repr({key: value, "last": 1})
    assert_round_trips(module)


def test_key_order_in_backend_config_changes_no_byte():
    one = entry('a = f32[] rng(), backend_config={"a":1,"b":{"c":2,"d":3}}')
    other = entry('a = f32[] rng(), backend_config={"b":{"d":3,"c":2},"a":1}')
    assert irdump.dumps(one, "json") == irdump.dumps(other, "json")


def test_control_predecessors_and_asynchronous_calls():
    module = irdump.load(XLA / "accelerator.hlo")
    graph = module.main
    assert producer(graph, "count-done").dependencies == [named(graph, "all-reduce-start").id]
    assert producer(graph, "count-start").subgraphs == {"calls": "wrapped_count"}
    assert errors(module) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace("%", ""),
        lambda text: text.replace(", metadata=", ",\n    metadata="),
        lambda text: re.sub(r"(?m)^(\S.*?) \(.*\{$", r"\1 {", text),
    ],
)
def test_spelling_changes_nothing(change):
    text = dump("control").read_text()
    assert change(text) != text
    assert irdump.loads(change(text)) == irdump.loads(text)


def test_a_header_of_several_lines_may_hold_another_module():
    inner = '{\n  {"a"} : {"b"},\n  "\n    HloModule r\n    ENTRY e {\n    }\n  "\n}'
    module = entry("a = f32[] rng()", header=f", origin_recovery_table={inner}")
    assert module.notes["origin_recovery_table"] == inner
    assert [graph.name for graph in module.graphs] == ["main"]


def test_log_lines_around_the_module():
    text = dump("mutation").read_text()
    with pytest.warns(IrdumpWarning, match="passed over 3 lines"):
        assert irdump.loads(f"start\nI0000 a.cc:1] {text}done {{}}\n") == irdump.loads(text)


def test_a_broken_graph_is_read():
    with pytest.warns(IrdumpWarning, match="share a name"):
        module = entry(
            "a = f32[] add(later, nowhere)",
            "later = f32[] rng()",
            "a = f32[] abs(a)",
            "b = f32[] call(a), to_apply=gone",
        )
    assert [operation.inputs for operation in module.main.operations] == [[1, 4], [], [0], [2]]
    assert Counter(finding.rule for finding in errors(module)) == {
        "read_before_write": 2,
        "missing_subgraph": 1,
    }


def test_long_chains_of_instructions_and_of_calls():
    parts = ["HloModule m\nc0 {\np = f32[] parameter(0)\n}"]
    parts += [f"c{n + 1} {{\nr = f32[] call(), to_apply=c{n}\n}}" for n in range(1500)]
    parts += ["ENTRY e {\nv0 = f32[] call(), to_apply=c1500"]
    parts += [f"v{n + 1} = f32[] bitcast(v{n})" for n in range(1500)]
    module = irdump.loads("\n".join([*parts, "}"]))
    assert [graph.name for graph in module.graphs[1:]] == [f"c{n}" for n in range(1500, -1, -1)]


def test_a_module_that_is_cut_short_is_refused():
    text = dump("mutation").read_text().rstrip()
    ends = [*random.Random(0).sample(range(30, len(text)), 150), text.index("ENTRY"), len(text) - 1]
    for end in ends:
        with pytest.raises(ReadError, match="cut short"):
            irdump.loads(text[:end], "xla")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a = f32[x] rng()", "line 3, column 5: expected a shape"),
        ("a = f32[] rng(), k={{{1}", "a bracket still open"),
        ("a = f32[] parameter()", "line 3, column 11: a parameter takes its number"),
        (f"p = ({'s8[], ' * 999}s8[]) rng()" + COPIES, "expands over 20 times"),
        ("a = f32[] rng(), k={} stray", "line 3, column 23: expected"),
        (f"a = {'abs(' * 102}x{')' * 102}", "nested over the limit"),
        ('a = f32[] rng(), k="open', "line 3, column 20: this string is never closed"),
        ("a = f32[] rng(), k=1, k=2", "line 3, column 21: the attribute k is given twice"),
        (f"a = f32[{'1,' * 256}1] rng()", "line 3, column 5: the rank is over the limit"),
        (f"a = {'(' * 101}{')' * 101} rng()", "nested over the limit"),
        ("}\nENTRY e {", "line 1, column 1: this module has 2 ENTRY computations"),
    ],
)
def test_errors_give_the_place(line, message):
    with pytest.raises(ReadError, match=message):
        entry(line)
