"""ONNX Runtime's profiles on their own, and its `.ort` files."""

import json

import pytest

import irdump
from irdump.limits import MAX_GRAPH_DEPTH, MAX_VALUE_DEPTH

from flatbuffer_writer import Raw, RawVector, flatbuffer
from onnxruntime_truth import assert_ort_file, read_truth
from support import FIXTURES, errors, load_quietly

FOLDER = FIXTURES / "onnxruntime"
CONTROL = (FOLDER / "control.profile.json").read_text()

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")


def session(name, start, length, thread=1):
    return {"cat": "Session", "name": name, "ts": start, "dur": length, "tid": thread}


def node(name, start, length, thread=1, **args):
    event = session(f"{name}_kernel_time", start, length, thread)
    return event | {"cat": "Node", "args": {"op_name": "Relu", **args}}


def finish(start, length, thread=1):
    names = ("SequentialExecutor::Execute", "model_run")
    return [session(name, start, length, thread) for name in names]


def times(*events):
    module = irdump.loads(json.dumps(events))
    return [(op.name, op.seconds) for graph in module.graphs for op in graph.operations]


def test_profile_alone_has_each_node_that_ran_with_its_time():
    alone = irdump.load(FOLDER / "control.profile.json")
    joined = irdump.load(FOLDER / "control.ort", profile=FOLDER / "control.profile.json")

    def facts(module):
        operations = [op for graph in module.graphs for op in graph.operations if op.seconds]
        return sorted((op.name, op.type, op.step, op.seconds, op.scope) for op in operations)

    assert facts(alone) == facts(joined)
    assert [graph.operands for graph in alone.graphs] == [[]] * 5
    assert irdump.check(alone) == []


def test_names_that_1_19_does_not_escape():
    module = irdump.load(FOLDER / "odd_names_v1_19.profile.json")
    names = [operation.name for operation in module.main.operations]
    assert names[:3] == ['say "hi"', "dir\\name", "größe_kernel_time"]
    lines = (FOLDER / "odd_names_v1_19.profile.json").read_text(encoding="utf-8").splitlines()
    # The releases just after have no fence events, and do not escape either.
    unfenced = "\n".join(line for line in lines if "_fence_" not in line)
    assert irdump.loads(unfenced) == module
    # Without the quote it is valid JSON, in which the backslash would make a line break.
    valid = "\n".join(line for line in lines if '"hi"' not in line)
    assert irdump.loads(valid).main.operations[0].name == "dir\\name"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CONTROL.replace("\n", "\r\n"),
        json.dumps(json.loads(CONTROL), indent=2, sort_keys=True),
        json.dumps(json.loads(CONTROL), separators=(",", ":")),
        CONTROL.replace("}}\n]", "}},\n]"),
    ],
    ids=["windows", "indented", "one line", "last comma"],
)
def test_profile_as_users_save_it(saved):
    assert irdump.loads(saved) == irdump.loads(CONTROL)


def test_log_lines_around_a_profile():
    with pytest.warns(irdump.IrdumpWarning, match="passed over 2 lines"):
        assert irdump.loads(f"[info] start\n{CONTROL}\ndone\n") == irdump.loads(CONTROL)
    with pytest.raises(irdump.ReadError, match="several JSON lists"):
        irdump.loads(CONTROL + CONTROL)


def test_profile_cut_short_gives_its_whole_runs():
    lines = CONTROL.splitlines(keepends=True)
    second = [number for number, line in enumerate(lines) if "model_run" in line][1] + 1
    whole = irdump.loads("".join(lines[:second]).rstrip(",\n") + "]")
    assert whole.notes["profiled_runs"] == 2
    with pytest.warns(irdump.IrdumpWarning, match="is cut short, after 2 runs"):
        assert irdump.loads("".join(lines[:second])) == whole
    start = len("".join(lines[: second + 3]))
    for end in range(start, start + len(lines[second + 3]), 7):
        with pytest.warns(irdump.IrdumpWarning, match="middle of a run.* 2 runs"):
            assert irdump.loads(CONTROL[:end]) == whole


def test_profile_that_stops_in_its_first_run():
    with pytest.warns(irdump.IrdumpWarning, match="operations are missing"):
        assert times(node("a", 1, 2), node("b", 5, 1)) == [("a", 2e-6), ("b", 1e-6)]


def test_runs_at_once_in_two_threads_stay_apart():
    events = [node("a", 1, 2), node("a", 2, 4, thread=2), *finish(0, 8), *finish(1, 9, thread=2)]
    assert times(*events) == [("a", 3e-6)]


def test_nodes_in_a_pool_of_threads_belong_to_the_run():
    events = [node("b", 3, 1, thread=3), node("a", 2, 4, thread=2), *finish(0, 8)]
    assert times(*events) == [("a", 4e-6), ("b", 1e-6)]


def test_types_keep_what_all_calls_of_a_run_agree_on():
    calls = [
        node("a", start + 1, 1, output_type_shape=[{"float16": [1, length]}, {"Int4x2": [2]}])
        for start, length in ((0, 4), (10, 6))
    ]
    module = irdump.loads(json.dumps([*calls, *finish(0, 15)]))
    assert module.main.operations[0].notes["output_types"] == ["f16[1,?]", "i4[2]"]


def test_events_of_a_device_are_told():
    kernel = session("sgemm", 2, 1) | {"cat": "Kernel"}
    with pytest.warns(irdump.IrdumpWarning, match="1 event of the device"):
        assert times(node("a", 1, 2), kernel, *finish(0, 5)) == [("a", 2e-6)]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (node("a", 1, -1), r"\[0\].dur: expected a time"),
        (node("a", "soon", 1), r"\[0\].ts: expected a number"),
        (node("a", 1, 1, input_type_shape=[{"float": ["n"]}]), "expected a type such as"),
    ],
)
def test_event_that_makes_no_sense(event, message):
    with pytest.raises(irdump.ReadError, match=message):
        times(event, *finish(0, 5))


def test_profile_nested_too_deeply():
    events = []
    for start in range(MAX_GRAPH_DEPTH + 2, 0, -1):
        events += [node("if", start, 1), finish(start, 1)[0]]
    with pytest.raises(irdump.ReadError, match="deeper than the limit"):
        times(*events, session("model_run", 0, 1))


@pytest.mark.parametrize("name", ["cnn", "control", "odd_names"])
def test_ort_file_agrees_with_the_runtime(name):
    module = irdump.load(FOLDER / f"{name}.ort")
    assert_ort_file(module, read_truth(FOLDER / f"{name}.ort"))
    assert errors(module) == []


def test_ort_file_has_the_checks_and_costs_of_onnx():
    module = irdump.load(FOLDER / "cnn.ort")
    assert irdump.summarize(module).macs == 16 * 16 * 16 * (3 + 16) * 9 + 16 * 5
    module.main.find("/probs/Softmax")[0].inputs *= 2
    assert [finding.rule for finding in errors(module)] == ["input_count"]


def test_ort_file_equals_its_onnx_file_though_the_runtime_fills_in_defaults():
    onnx, ort = [
        irdump.load(FOLDER / name, digests=True)
        for name in ("control.optimized.onnx", "control.ort")
    ]
    changes = irdump.diff(onnx, ort, ignore=["shape", "dtype", "backend"], by="structure").changes
    fields = {change.field for change in changes} - {"name"}
    assert not fields


def ort_file(graph, version="6"):
    return flatbuffer({0: version, 1: {0: Raw("q", 8), 7: graph}}, b"ORTM")


def tensor(name, dtype, shape, fields):
    return {0: name, 2: RawVector("q", *shape), 3: dtype, **fields}


def test_each_kind_of_attribute_and_stored_tensor():
    pair = tensor("", 7, [2], {4: Raw("q", 3, 4).packed})
    attributes = [
        {0: "to", 2: 2, 4: Raw("q", 10)},
        {0: "f", 2: 1, 3: Raw("f", 0.5)},
        {0: "zero", 2: 1},
        {0: "s", 2: 3, 5: b"\xff"},
        {0: "t", 2: 4, 6: pair},
        {0: "floats", 2: 6, 8: [1.5]},
        {0: "strings", 2: 8, 10: ["a", "b"]},
        {0: "tensors", 2: 9, 11: [pair]},
    ]
    values = tensor("sparse", 1, [2], {4: Raw("f", 1, 2).packed})
    graph = {
        0: [tensor("words", 8, [2], {5: ["x", "y"]})],
        2: [{5: "Cast", 8: ["words", "", "sparse"], 9: ["y"], 10: attributes}],
        5: ["words"],
        7: [{0: values, 1: pair, 2: RawVector("q", 3, 3)}],
    }
    main = irdump.loads(ort_file(graph)).main
    as_map = {"dtype": "i64", "shape": [2], "value": [3, 4]}
    assert main.operations[0].attrs == {
        "to": "f16",
        "f": 0.5,
        "zero": 0.0,
        "s": b"\xff",
        "t": as_map,
        "floats": [1.5],
        "strings": ["a", "b"],
        "tensors": [as_map],
    }
    assert type(main.operations[0].attrs["zero"]) is float
    assert (main.inputs, main.operations[0].inputs) == ([0], [0, None, 1])
    words, sparse, _ = main.operands
    assert (words.role, words.value) == ("parameter", ["x", "y"])
    assert (sparse.shape, sparse.layout, sparse.size) == ((3, 3), "sparse(coo)", 24)


def typed_input(stated):
    return ort_file({1: [{0: "x", 2: stated}], 5: ["x"]})


def test_map_in_a_sequence():
    scalar = {1: Raw("B", 1), 2: {0: 1, 1: {}}}
    stated = {1: Raw("B", 2), 2: {0: {1: Raw("B", 3), 2: {0: 7, 1: scalar}}}}
    assert irdump.loads(typed_input(stated)).main.operands[0].dtype == "sequence<map<i64,f32[]>>"


def test_type_nested_too_deeply():
    stated = {}
    for _ in range(MAX_VALUE_DEPTH + 2):
        stated = {1: Raw("B", 2), 2: {0: stated}}
    with pytest.raises(irdump.ReadError, match="deeper than the limit"):
        irdump.loads(typed_input(stated))


def test_graphs_that_share_their_branches_cannot_explode():
    graph = {}
    for _ in range(40):
        branches = [{0: name, 2: 5, 7: graph} for name in ("then_branch", "else_branch")]
        graph = {2: [{5: "If", 10: branches}]}
    with pytest.raises(irdump.ReadError, match="which is the limit"):
        load_quietly(ort_file(graph))


def test_newer_version_is_told():
    with pytest.warns(irdump.IrdumpWarning, match='format version "7"'):
        irdump.loads(ort_file({}, "7"))
