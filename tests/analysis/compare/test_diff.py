import copy
from dataclasses import replace
from random import Random

import pytest

import irdump
from irdump import Arena, Graph, Module, Operand, Operation, Placement
from irdump.model import RunGroup, UnplacedTime
from irdump.model.fields import fields_of

from random_graphs import disguised, edited, random_module, with_operation_inserted
from support import FIXTURES, parsed


def entries(a, b, **options):
    return [(c.kind, c.field, c.count) for c in irdump.diff(a, b, **options).changes]


def chain(*types, start="input %0"):
    lines = [f"%{at} = {kind}(%{at - 1})" for at, kind in enumerate(types, 1)]
    return parsed(start, *lines, signature=f"(%0) -> (%{len(types)})")


@pytest.mark.parametrize("seed", range(150))
def test_disguise_is_no_difference_and_an_edit_always_is(seed):
    random = Random(seed)
    module = random_module(random, random.randint(1, 25))
    other = disguised(module, random)
    assert irdump.diff(module, other).equal
    assert not irdump.diff(other, edited(module, random)[0]).equal


@pytest.mark.parametrize("seed", range(100))
def test_one_edit_is_one_entry_where_all_reaches_an_output(seed):
    random = Random(seed)
    module = random_module(random, 20)
    read = {read for operation in module.main.operations for read in operation.inputs}
    module.main.outputs = [operand.id for operand in module.main.operands if operand.id not in read]
    changed, kind, field = edited(module, random)
    assert entries(disguised(module, random), changed) == [(kind, field, 1)]


@pytest.mark.parametrize("seed", range(100))
def test_diff_and_canonical_form_agree_on_a_rewiring(seed):
    random = Random(seed)
    module = random_module(random, 10)
    other = copy.deepcopy(module)
    operation = random.choice(other.main.operations)
    operation.inputs = [random.randrange(operation.outputs[0]) for _ in operation.inputs]
    texts = {irdump.dumps(irdump.canonical(side)) for side in (module, other)}
    assert irdump.diff(module, other).equal == (len(texts) == 1)


SAMPLE = """irdump 1 from onnx
arena "a" 64
graph "main" (%0) -> (%3) {
  scheduled
  input %0: f32[2] "x"
  parameter %1: f32[2] "w" = [1.0, 2.0]
  parameter %4: f32[20] "big" 80 bytes digest "aa"
  %2: f32[2] = @0_Add(%0, %1, %4) {alpha=2.0} backward_step 0, %2 at a+0
  %3: f32[2] = @1_Relu(%2)
}"""
EDITS = {
    Module: {
        "format": "other", "producer": "p", "attrs": {"a": 1}, "notes": {"a": 1}, "canonical": True,
        "graphs": [Graph()], "arenas": [Arena("a", 65)], "dialect": "tflite", "guessed_size": 1,
        "profiled_dimensions": {"n": 1}, "unplaced": [UnplacedTime(1.0)],
        "run_groups": [RunGroup("n=1", 1, 1.0)],
    },
    Graph: {
        "name": "other", "kind": "lowered", "inputs": [0, 1], "outputs": [2], "attrs": {"a": 1},
        "operands": [], "operations": [], "single_assignment": False, "notes": {"a": 1},
        "faults": {"a": 1}, "incidental": ("position",),
    },
    Operation: {
        "id": 7, "type": "Sub", "name": "n", "inputs": [1, 0, 4], "outputs": [2, None],
        "attrs": {"alpha": 2}, "subgraphs": {"call": "f"}, "dependencies": [0], "backend": "npu",
        "stream": 1, "phase": "forward", "step": 5, "backward_step": None, "seconds": 1.0,
        "flops": 3, "notes": {"a": 1}, "scope": ("a",), "location": "a.py:1", "stack": ("a.py:1",),
        "version": 2, "runs": {"body": 2}, "node_index": 5, "faults": {"a": 1},
    },
    Operand: {
        "name": "v", "dtype": "f16", "shape": (4, 5), "role": "state", "layout": "nz",
        "quantization": {}, "backend": "npu", "placements": [Placement("a", 8)], "gradient_of": 0,
        "view_of": 0, "updates": 0, "outer": 0, "size": 81, "digest": "bb",
        "external": {"offset": 1}, "notes": {"a": 1}, "value": [1.0, -2.0], "storage": "w",
        "strides": (2,), "inferred_shape": (3,), "faults": {"a": 1}, "incidental": ("position",),
        "printed_name": "0", "range": [0.0, 1.0], "not_finite": {"nan": 1}, "made_from": "w",
    },
}  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "field"),
    [(kind, name) for kind in EDITS for name in fields_of(kind) if (kind, name) != (Operand, "id")],
)
def test_every_field_is_compared_unless_it_is_listed(kind, field):
    module = irdump.loads(SAMPLE)
    graph = module.main
    operand = graph.operand(1 if field == "value" else 4)
    record = {Module: module, Graph: graph, Operation: graph.operations[0], Operand: operand}[kind]
    setattr(record, field, EDITS[kind][field])
    result = irdump.diff(irdump.loads(SAMPLE), module, by="structure")
    assert result.equal == (fields_of(kind)[field].about.compared == "never"), result.text()


@pytest.mark.parametrize(
    ("ignored", "old", "new"),
    [
        ("weights", '"aa"', '"bb"'),
        ("weights", "[1.0, 2.0]", "[0.0, 0.0]"),
        ("shape", "%2: f32[2]", "%2: f32[3]"),
        ("dtype", "%2: f32[2]", "%2: f16[2]"),
        ("backend", "Relu(%2)", "Relu(%2) on npu"),
        ("placement", "a+0", "a+8"),
        ("order", "  scheduled\n", ""),
        ("attrs", "alpha=2.0", "alpha=-2.0"),
    ],
)
def test_ignore(ignored, old, new):
    a, b = irdump.loads(SAMPLE), irdump.loads(SAMPLE.replace(old, new))
    assert len(entries(a, b)) == 1
    assert entries(a, b, ignore=[ignored]) == []


def test_misspelt_field_to_ignore():
    with pytest.raises(irdump.UsageError, match='did you mean "weights"'):
        irdump.diff(chain("A"), chain("A"), ignore="shape,wieghts")


def test_weights_without_digests_are_counted():
    bare = irdump.loads(SAMPLE.replace(' digest "aa"', ""))
    result = irdump.diff(irdump.loads(SAMPLE), bare)
    assert (result.equal, result.weights_not_compared) == (True, 1)
    assert "1 weight not compared" in str(result)


def test_types_that_one_side_knows_make_one_entry():
    typed = chain("A", "B", "C")
    for operand in typed.main.operands:
        operand.dtype, operand.shape = "f32", (1, 2)
    (change,) = irdump.diff(chain("A", "B", "C"), typed).changes
    assert change.is_one_sided


def test_stated_order_is_a_difference_and_blames_the_one_that_moved():
    lines = [f"%{at} = @{at}_Op{at}(%0)" for at in range(1, 6)]
    moved = lines[1:] + lines[:1]
    assert entries(parsed("input %0", *lines), parsed("input %0", *moved)) == []
    (change,) = irdump.diff(*(parsed("scheduled", "input %0", *x) for x in (lines, moved))).changes
    assert (change.field, change.count, change.before) == ("step", 1, ["Op1"])


def test_equal_rewrites_are_one_entry():
    block = ("Mean", "Sub", "Div", "Dense")
    (change,) = irdump.diff(chain(*block * 5), chain(*("Norm", "Dense") * 5)).changes
    assert (change.kind, change.count) == ("rewritten", 5)
    assert (change.before, change.after) == (["Mean", "Sub", "Div"], ["Norm"])


def test_rewrites_whose_attributes_vary_say_so():
    before, after = chain(*("Mean", "Sub", "Dense") * 3), chain(*("Norm", "Dense") * 3)
    assert "vary" not in irdump.diff(before, after).text()
    after.main.operations[2].attrs["epsilon"] = 99.0
    assert "3 x {Mean, Sub} -> Norm (attributes vary" in irdump.diff(before, after).text()


def test_operation_is_not_taken_for_a_view_of_the_same_operand():
    a, b = parsed("input %0", "%9 = Copy(%0)"), parsed("input %0", "operand %9 view_of %0")
    assert entries(a, b) == [("rewritten", None, 1)]


def test_swapped_arguments_are_one_change():
    a, b = (parsed("input %0", "%1 = Neg(%0)", f"%9 = Sub({x})") for x in ("%0, %1", "%1, %0"))
    assert entries(a, b) == [("changed", "inputs", 1)]


def test_shape_stored_among_the_weights_is_not_ignored_with_them():
    a, b = (parsed(f"parameter %0: i64[2] = {v}", "%9 = Fill(%0)") for v in ("[2, 2]", "[4, 1]"))
    assert entries(a, b, ignore="weights") == [("changed", "value", 1)]


def test_edits_far_apart_in_a_repeating_chain_stay_apart():
    types = ["Add", "Tanh"] * 300
    other = [*types[:100], "Neg", *types[100:300], "Exp", *types[301:500], *types[501:]]
    assert sorted(entries(chain(*types), chain(*other))) == [
        ("added", None, 1),
        ("changed", "type", 1),
        ("removed", None, 1),
    ]


def test_insertion_does_not_hide_a_rewiring():
    start = ("input %0", "%1 = A(%0)", "%2 = B(%0)")
    ends = "(%0) -> (%9, %1, %2)"
    a = parsed(*start, "%9 = C(%1)", signature=ends)
    b = parsed(*start, "%3 = New(%2)", "%9 = C(%3)", signature=ends)
    assert sorted(entries(a, b)) == [("added", None, 1), ("changed", "inputs", 1)]


def test_constant_that_becomes_stored_must_keep_its_value():
    given = parsed("input %0", "constant %1: f32[] = Constant(), %1 = 2.0", "%9 = Mul(%0, %1)")
    stored = [
        parsed("input %0", f"constant %1: f32[] = {v}", "%9 = Mul(%0, %1)") for v in (2.0, 3.0)
    ]
    assert entries(given, stored[0]) == [("rewritten", None, 1)]
    assert ("changed", "value", 1) in entries(given, stored[1])


BRANCHES = """graph "main" (%0, %1) -> (%3) {
  input %0 "a"
  input %1 "b"
  %2 = Relu(%1)
  %3 = If(%0) graphs(then=NAME) needs(%1, %2)
}
graph "NAME" () -> (%2) {
  capture %0 outer %1
  capture %1 outer %2
  %2 = Sub(%0, %1) {axis=0}
}"""


def test_subgraphs_pair_through_their_callers():
    a = irdump.loads(BRANCHES)
    assert (
        entries(a, irdump.loads(BRANCHES.replace("NAME", "other").replace("(%1, %2)", "(%2, %1)")))
        == []
    )
    (change,) = irdump.diff(a, irdump.loads(BRANCHES.replace("axis=0", "axis=1"))).changes
    assert (change.field, change.occurrences[0].a.graph) == ("attrs.axis", "NAME")
    assert not irdump.diff(a, irdump.loads(BRANCHES.replace("Sub(%0, %1)", "Sub(%1, %0)"))).equal


def test_renamed_output_is_a_difference_unless_its_name_is_made_up():
    for role, expected in (("", [("changed", "name", 1)]), ("temporary", [])):
        a, b = (parsed("input %0", f'{role} %9 "{name}" = Relu(%0)') for name in "ab")
        assert entries(a, b) == expected


def test_insertion_anywhere_in_a_model_is_one_entry():
    module = irdump.load(FIXTURES / "onnx/encoder.onnx")
    for operation in module.main.operations:
        inserted = with_operation_inserted(module, operation.outputs[0], "Sqrt")
        assert entries(module, inserted) == [("added", None, 1)], operation.id


def test_backend_changes_come_first():
    a, b = (irdump.load(FIXTURES / f"onert/{name}.log") for name in ("cnn", "cnn_ruy"))
    first = irdump.diff(a, b).changes[0]
    assert (first.field, first.count, first.before) == ("backend", 3, ["Conv2D"])


def test_graph_that_only_one_side_has():
    a = chain("A")
    b = replace(a, graphs=[a.main, Graph("extra")])
    assert entries(a, b) == [("added", None, 1)]
    assert entries(b, a) == [("removed", None, 1)]


def test_rewrite_lies_in_the_scope_that_holds_all_of_it():
    a = parsed("input %0", "%1 = @0_A(%0)", "%2 = @1_A(%0)", "%9 = @2_Join(%1, %2)")
    b = parsed(
        "input %0", "%3 = @0_Pack(%0)", "%1 = @1_B(%3)", "%2 = @2_B(%3)", "%9 = @3_Join(%1, %2)"
    )
    for operation, name in zip(b.main.operations, ("query", "query", "key"), strict=False):
        operation.scope = ("attention", name)
    assert [change.scopes for change in irdump.diff(a, b).changes] == [["attention"]]


@pytest.mark.parametrize(
    ("format", "line", "default", "other"),
    [
        ("onnx", "Conv(%0, %0)", "group=1, pads=[0, 0], strides=[1]", "group=1, strides=[2]"),
        ("pt2", "aten.add.Tensor(%0, %0)", "alpha=1", "alpha=2"),
        ("xla", "sort(%0)", "is_stable=false", "is_stable=true"),
        ("tflite", "SOFTMAX(%0)", "beta=1.0", "beta=2.0"),
    ],
)
def test_an_attribute_that_is_spelled_at_its_default_is_no_change(format, line, default, other):
    def module(attrs):
        lines = ['graph "main" (%0) -> (%1) {', "input %0", f"%1 = {line}{attrs}", "}"]
        return irdump.loads("\n".join([f"irdump 1 from {format}", *lines]))

    bare = module("")
    assert irdump.diff(bare, module(f" {{{default}}}")).equal
    assert irdump.diff(irdump.canonical(module(f" {{{default}}}")), bare).equal
    assert len(irdump.diff(bare, module(f" {{{other}}}")).changes) == 1
