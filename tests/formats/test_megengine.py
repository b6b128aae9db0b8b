import json
import math
import random
import re
import warnings

import pytest

import irdump
from irdump import IrdumpWarning, ReadError, Ref

from support import FIXTURES, assert_round_trips, errors, load_quietly

FOLDER = FIXTURES / "megengine"
DUMPS = sorted(path.name for path in FOLDER.glob("*.json"))


def load(name):
    return load_quietly(FOLDER / name)


def document(name):
    return json.loads((FOLDER / name).read_bytes(), strict=False)


def loads(dump):
    return irdump.loads(json.dumps(dump))


def test_sequence_fixture_is_what_the_adapter_reads():
    module = load("cnn_lite.profile.json")
    # The fixture is of format version 1, which has no scopes.
    for operation in module.main.operations:
        operation.scope = ()
    expected = irdump.dumps(module, "json")
    assert (FIXTURES / "sequence.json").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize("name", DUMPS)
def test_keeps_ids_names_wiring_and_order(name):
    dump = document(name)
    dump = dump.get("graph_exec", dump)
    module = load(name)
    graph = module.main
    assert {str(var.id): var.name for var in graph.operands} == {
        key: var["name"] for key, var in dump["var"].items()
    }
    assert {
        str(op.id): [op.type, op.name, [*map(str, op.inputs)], [*map(str, op.outputs)]]
        for op in graph.operations
    } == {
        key: [record["type"], record["name"], record["input"], record["output"]]
        for key, record in dump["operator"].items()
    }
    steps = [(op.step, str(op.id)) for op in graph.operations if op.step is not None]
    assert steps == list(enumerate(dump["comp_seq"]))
    assert errors(module) == []


# `alloc` and `upper_bound` in the debug log of the runs that wrote the files.
@pytest.mark.parametrize(
    ("name", "arenas"),
    [
        ("cnn_lite.profile.json", {"cpu0:0": (44544, 65568)}),
        ("conv_bn_fold_before.profile.json", {"cpu0:0": (3648, 4784)}),
        ("dtypes.json", {"cpu0:0": (64, 273)}),
        ("force_update.json", {"cpu0:0": (320, 160)}),
        ("multi_output.json", {"cpu0:0": (256, 352)}),
        ("two_devices.profile.json", {"cpu0:0": (512, 512), "cpu1:0": (512, 512)}),
        ("mlp_trace.profile.json", {}),
        ("mlp_not_run.json", {}),
    ],
)
def test_arenas_equal_megengines_figures(name, arenas):
    found = irdump.memory(load(name)).arenas
    assert {arena.name: (arena.size, arena.without_reuse) for arena in found} == arenas


def test_comp_nodes_that_share_a_device_have_an_arena_each():
    text = (FOLDER / "two_devices.profile.json").read_text()
    module = irdump.loads(text.replace(r"CompNode(\"cpu1:0", r"CompNode(\"cpu0:0"))
    assert [(arena.name, arena.size) for arena in module.arenas] == [
        ("cpu0:0", 512),
        ("cpu0:0#2", 512),
    ]


def test_chunk_moved_onto_a_live_one_is_an_overlap():
    dump = document("two_devices.profile.json")
    chunks = dump["graph_exec"]["mem_chunk"]
    chunks["chk9"]["dev_ptr"] = chunks["chk7"]["dev_ptr"]
    assert [finding.rule for finding in errors(loads(dump))] == ["overlap"]


def test_chunk_lives_from_its_first_use_to_the_last_use_of_a_view():
    graph = load("cnn_lite.profile.json").main
    (pooled,) = graph.operand(23).placements
    assert (pooled.first, pooled.last) == (graph.operation(22).step, graph.operation(39).step)


def test_two_runs_give_the_same_text():
    first, second = load("mlp.json"), load("mlp_second_run.json")
    assert irdump.dumps(first) == irdump.dumps(second)
    assert irdump.dumps(first, notes=True) != irdump.dumps(second, notes=True)


@pytest.mark.parametrize(("model", "count"), [("fuse_rule", 5), ("conv_bn_fold", 2)])
def test_fused_names_are_megengines(model, count):
    before, after = load(f"{model}_before.profile.json"), load(f"{model}_after.profile.json")
    fused = {op.name for op in after.main.operations if op.name.startswith("fuse(")}
    assert len(fused) == count
    assert {irdump.fused_name(before.main, int(name.split("@")[-1])) for name in fused} == fused
    folded = irdump.fold_constants(before).main
    assert {var.name for var in folded.operands if var.name.startswith("fuse(")} == fused


def test_workspace_counter_is_a_dependency_and_no_input():
    graph = load("cnn_lite.profile.json").main
    assert (graph.inputs, graph.outputs, graph.attrs) == ([5], [43], {})
    assert graph.operation(10).dependencies == [14]
    assert (graph.operand(14).role, graph.operand(14).value) == (None, None)
    assert graph.operand(12).role == "workspace"


def test_input_that_is_read_only_for_its_shape_stays_an_input():
    dump = document("cnn_lite.profile.json")
    dump["graph_exec"]["operator"]["25"]["input"] = ["14"]
    assert loads(dump).main.inputs == [5, 14]


def test_scope_comes_from_the_name_or_else_from_the_result():
    dump = document("mlp.json")
    dump["operator"]["8"]["name"] = "body.layers.0.fc1.MatrixMul"
    dump["operator"]["30"]["name"] = "matrix_mul(RELU,fc2.weight)[30]"
    scopes = {operation.id: operation.scope for operation in loads(dump).main.operations}
    assert [scopes[key] for key in (8, 30, 28, 4)] == [
        ("body", "layers.0", "fc1"),
        ("fc2",),
        (),
        (),
    ]


def test_parameters_at_one_address_share_their_storage():
    dump = document("fuse_rule_before.profile.json")
    assert not any(operand.storage for operand in loads(dump).main.operands)
    variables = dump["graph_exec"]["var"]
    variables["39"]["prev_dev_ptr"] = variables["37"]["prev_dev_ptr"]
    shared = {var.id: var.storage for var in loads(dump).main.operands if var.storage}
    assert shared == {37: "var_37", 39: "var_37"}


def test_trace_of_another_profiler_gets_no_advice_on_megengine():
    with pytest.raises(ReadError, match=r"is a Chrome trace, which has times and no graph$"):
        irdump.loads('{"traceEvents": []}')


def test_live_trace():
    graph = load("mlp_trace.profile.json").main
    assert (graph.inputs, graph.outputs) == ([1, 4, 12, 42, 48], [38, 51])
    assert [graph.operand(output).role for output in graph.outputs] == ["temporary", None]
    assert graph.operand(1).shape == (2, 16)
    assert (graph.operand(2).dtype, graph.operand(2).role) == ("token", None)
    assert (graph.operand(7).dtype, graph.operand(7).size) == (None, 256)


def test_guessed_outputs_are_marked():
    graph = load("two_devices.profile.json").main
    assert (graph.outputs, graph.attrs) == ([17], {"outputs_guessed": True})


def test_waits():
    dump = document("two_devices.profile.json")
    (wait,) = dump["graph_exec"]["operator"]["4"]["waiting_spec"].values()
    wait["dev_ready"].append("15")
    copy = loads(dump).main.operation(4)
    assert (copy.backend, copy.attrs) == ("cpu1:0", {"waits": {"cpu1:0": [Ref(0)]}})
    assert copy.dependencies == [15]


def test_views_and_updates():
    reversed_rows = load("multi_output.json").main.operand(27)
    assert (reversed_rows.view_of, reversed_rows.notes["offset_in_chunk"]) == (25, 92)
    assert load("force_update.json").main.operand(11).updates == 5
    dump = document("cnn_lite.profile.json")
    dump["graph_exec"]["var"]["36"]["mem_plan"]["offset_byte"] = 8
    assert loads(dump).main.operand(36).placements == [irdump.Placement("cpu0:0", 8)]


def test_infinity_gets_no_sign_and_input_data_is_no_value():
    with pytest.warns(IrdumpWarning, match="no sign"):
        graph = irdump.load(FOLDER / "odd_values.json").main
    constant = graph.operand(3).value
    assert constant[:2] == ["±inf", "±inf"]
    assert math.isnan(constant[2])
    assert constant[3] == 0.10000000149011612
    assert (graph.operand(1).value, graph.operand(5).value) == (None, None)


def test_time_is_that_of_the_slowest_comp_node():
    dump = document("two_devices.profile.json")
    dump["profiler"]["device"]["2"] = {
        "a": {"start": 1, "kern": 1, "end": 1.1},
        "b": {"start": 0.1, "kern": 0.2, "end": 0.3},
    }
    operation = loads(dump).main.operation(2)
    assert (operation.seconds, operation.flops, operation.attrs) == (0.2, 64, {"mode": "EXP"})


def test_footprints_without_a_profiler_and_a_partition_without_chunks():
    dump = document("two_devices.profile.json")
    dump["opr_footprint"] = dump.pop("profiler")["opr_footprint"]
    dump["opr_footprint"]["2"]["param"] = [{"axis": 0}]
    del dump["graph_exec"]["mem_chunk"]
    module = loads(dump)
    operation = module.main.operation(2)
    assert (operation.attrs, operation.seconds) == ({"index": [{"axis": 0}]}, None)
    assert module.arenas == []


def test_bare_comp_node_of_old_versions():
    dump = document("mlp.json")
    for var in dump["var"].values():
        var["comp_node"] = "gpu0:0"
    assert {operation.backend for operation in loads(dump).main.operations} == {"gpu0:0"}


def test_broken_graph_still_prints():
    dump = document("two_devices.profile.json")
    del dump["graph_exec"]["operator"]["6"], dump["graph_exec"]["var"]["9"]
    with pytest.warns(IrdumpWarning, match="profile of 1 operator"):
        module = loads(dump)
    assert "@6_?()" in irdump.dumps(module)
    assert "Elemwise(%7, %9!)" in irdump.dumps(module)
    assert_round_trips(module)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("graph_exec.var", None, 'graph_exec: lacks the key "var"'),
        ("graph_exec.comp_seq", ["0", "0"], "comp_seq[1]: operator 0 is scheduled twice"),
        ("graph_exec.comp_seq", ["x"], "comp_seq[0]: expected an id"),
        ("graph_exec.var.7", {}, 'graph_exec.var.7: lacks the key "static_infer_tags"'),
        ("graph_exec.var.7.name", 7, "graph_exec.var.7: expected a string"),
        ("graph_exec.var.7.mem_plan.layout.shape", [1e30], "var.7: expected a 64-bit integer"),
        ("graph_exec.operator.6.input", "5", "operator.6: expected a list of ids"),
        ("graph_exec.mem_chunk.chk7.size", -1, "mem_chunk.chk7: -1 is no size"),
        ("profiler.device.6", {"cpu": {"start": 0, "end": "nan"}}, "expected finite numbers"),
        ("profiler.device.6", [1], "profiler.device.6: holds a value of another kind"),
        ("profiler.opr_footprint.6.param", json.loads("[" * 200 + "]" * 200), "nested deeper"),
    ],
)
def test_fault_is_named_with_its_place(path, value, message):
    holder = dump = document("two_devices.profile.json")
    *parents, key = path.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    with pytest.raises(ReadError, match=re.escape(message)):
        loads(dump)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("conv_bn_fold.mge", "binary model.*load_and_run"),
        ("not_a_graph.chrome_timeline.json", "Chrome trace.*get_profile"),
        ("StaticMemoryInfo.json", "memory plan and no graph.*graph.json"),
    ],
)
def test_says_what_a_related_file_is(name, message):
    with pytest.raises(ReadError, match=message):
        irdump.load(FOLDER / "refused" / name)


def test_deep_chain_outside_the_sequence_comes_producers_first():
    graph = loads(chain(3000, scheduled=1)).main
    assert [operation.id for operation in graph.operations] == list(range(0, 6000, 2))


def chain(length, scheduled, seed=0):
    """A profile of over 1 MiB, with its tables shuffled and names that look like its syntax."""
    template = document("two_devices.profile.json")
    graph, profile = template["graph_exec"], template["profiler"]
    positions = random.Random(seed).sample(range(length), length)
    name = '}, "12": {"var": {'
    return {
        "profiler": {
            table: {str(2 * at): profile[table]["2"] for at in positions}
            for table in ("host", "opr_footprint", "device")
        },
        "graph_exec": {
            "operator": {
                str(2 * at): graph["operator"]["2"]
                | {"input": [str(2 * at - 1)] if at else [], "output": [str(2 * at + 1)]}
                for at in positions
            },
            "comp_seq": [str(2 * at) for at in range(length - scheduled, length)],
            "mem_chunk": {},
            "var": {str(2 * at + 1): graph["var"]["3"] | {"name": name} for at in positions},
        },
    }


def read_whole(text):
    """A first line that is blank keeps a large file from being read piece by piece."""
    return irdump.loads(f"\n{text}")


@pytest.mark.parametrize(("seed", "indent"), [(1, None), (2, 1)])
def test_large_file_is_read_without_parsing_it_whole(seed, indent, monkeypatch):
    text = json.dumps(chain(1500, 1500, seed), indent=indent)
    expected = read_whole(text)
    monkeypatch.delattr(irdump.Source, "json")
    assert irdump.loads(text, "megengine") == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('": {', '":{'),
        lambda text: text.replace('"device": {', '"device":  {'),
        lambda text: text.replace('"name": "}', '"name": "\x01}'),
        lambda text: text.replace('"name": "}', '"name": "é}'),
        lambda text: f"{text}\nthe run took 2 s",
    ],
    ids=["compact", "one table spaced", "control character", "not ASCII", "log line"],
)
def test_large_file_that_cannot_be_read_in_pieces_gives_the_same(change):
    text = change(json.dumps(chain(1500, 1500)))
    with warnings.catch_warnings(action="ignore", category=IrdumpWarning):
        assert irdump.loads(text, "megengine") == read_whole(text)


def test_large_file_that_is_cut_short_is_refused():
    text = json.dumps(chain(1500, 1500))
    after_a_record = [*re.finditer(r', "\d+": ', text)][-1].start()
    for end in (len(text) - 1, len(text) - 2, len(text) - 3, after_a_record):
        with pytest.raises(ReadError, match="cut short"):
            irdump.loads(text[:end], "megengine")
