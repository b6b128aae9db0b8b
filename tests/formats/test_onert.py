"""What the onert adapter takes from whole, untidy and damaged logs."""

import re
import warnings
from itertools import permutations

import pytest

import irdump

from support import FIXTURES, errors, load_quietly

pytestmark = pytest.mark.filterwarnings("error")

LOGS = FIXTURES / "onert"


def log(name):
    return (LOGS / f"{name}.log").read_text()


def read(text, **options):
    """The module and the warnings, as one string."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        module = irdump.loads(text, **options)
    return module, "\n".join(str(warning.message) for warning in caught)


def without(text, pattern):
    return re.sub(f"(?m)^.*(?:{pattern}).*\n", "", text)


def operation_lines(graph):
    return sorted(irdump.dump_graph(graph).splitlines())


@pytest.mark.parametrize(
    ("fixture", "name"), [("lowered.json", "cnn_ruy"), ("trainable.json", "mlp_train_last2")]
)
def test_json_fixtures_are_what_the_logs_say(fixture, name):
    assert (FIXTURES / fixture).read_text() == irdump.dumps(irdump.loads(log(name)), "json")


def test_lowered_graph_agrees_with_the_dot_file():
    graph, dot = irdump.loads(log("cnn_ruy")).main, (LOGS / "cnn_ruy.dot").read_text()
    nodes, edges = [], []
    for operation in graph.operations:
        nodes.append((str(operation.id), operation.type, operation.backend))
        edges += [f"operand{operand} -> operation{operation.id}" for operand in operation.inputs]
        edges += [f"operation{operation.id} -> operand{operand}" for operand in operation.outputs]
    assert sorted(nodes) == sorted(re.findall(r'label="(\d+) : (\w+)\n\[(\w+)\]', dot))
    assert sorted(edges) == sorted(re.findall(r"\w+ -> \w+", dot))


@pytest.mark.parametrize("stage", ["before", "after"])
@pytest.mark.parametrize("path", sorted(LOGS.glob("*.log")), ids=lambda path: path.stem)
def test_real_logs_pass_check(path, stage):
    assert errors(load_quietly(path, stage=stage)) == []


def test_before_lowering_has_the_old_numbers_and_no_backends():
    module = irdump.loads(log("shared_constant"), stage="before")
    assert irdump.dump_lowered_graph(module.main).splitlines() == [
        'graph "main" (%0) -> (%3) {',
        "  input %0: [1,4]",
        "  constant %1: [1,4] 16 bytes",
        "",
        "  %2: [1,4] = @0_Mul(%0, %1)",
        "  %3: [1,1] = @1_FullyConnected(%2, %1, %?)",
        "}",
    ]
    assert module.arenas == []


def test_both_stages_name_and_link_subgraphs_alike():
    for stage in ("before", "after"):
        module = irdump.loads(log("while_loop_v02"), stage=stage)
        types = {graph.name: graph.operation(0).type for graph in module.graphs}
        assert types == {"main": "While", "subgraph_1": "Comparison", "subgraph_2": "Add"}
        assert module.main.operation(0).subgraphs == {"cond": "subgraph_1", "body": "subgraph_2"}


def test_an_unknown_stage_is_refused():
    with pytest.raises(irdump.UsageError, match="use before or after"):
        irdump.loads(log("cnn"), stage="during")


def test_options_are_notes_and_addresses_are_nowhere():
    module = irdump.loads(log("cnn_ruy"))
    assert (module.attrs, module.notes["backend_list"]) == ({}, "cpu/ruy")
    assert irdump.loads(log("cnn_ruy").replace("0x562e", "0x7f00")) == module


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r"(?m)^", "03-14 09:26:53.589  4242  4242 I onert   : ", text) + "\n",
        lambda text: re.sub(r"(?m)^(?=.)", "[2025-01-01T00:00:00Z] ", text),
        lambda text: re.sub(r"(?m)^(.+)$", "\x1b[32m\\1\x1b[0m", text),
        lambda text: text.replace("\n", '\n{"step": 1}\n[ Other ] %1 = @0_A(%0)\n'),
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: re.sub(r" +(?=[%@\]])|(?<=\[) +", " ", text).replace("( %", "(%"),
        str.rstrip,
    ],
    ids=["logcat", "timestamps", "colour", "mixed", "windows", "unpadded", "no last line end"],
)
@pytest.mark.parametrize("name", ["while_loop_v02", "mlp_train_last2"])
def test_untidy_logs_read_the_same(name, change):
    assert irdump.loads(change(log(name))) == irdump.loads(log(name))


def test_the_layout_of_mid_2023_reads_the_same():
    old = without(log("cnn_ruy"), r"Origin\(|partial graph").replace("Linearize", "GraphDumper")
    old = old.replace("{ ruy }", "{ ruy(NHWC) }")
    assert irdump.loads(old) == irdump.loads(log("cnn_ruy"))


def test_dataflow_order_is_that_of_the_first_run():
    text = log("cnn_ruy_dataflow")
    again = "".join(f"[DataflowExecutor] Run job {job}\n" for job in range(10))
    order = [operation.id for operation in irdump.loads(text + again).main.operations]
    assert order == [0, 4, 1, 2, 3, 5, 6, 7, 8, 9]
    never_run = irdump.loads(without(text, "Run job")).main
    assert {operation.step for operation in never_run.operations} == {None}


def test_only_trained_weights_are_parameters():
    graph = irdump.loads(log("mlp_train_last2")).main
    roles = {operand.id: operand.role for operand in graph.operands if operand.size}
    assert roles == {1: "constant", 2: "constant", 4: "parameter", 5: "parameter"}
    assert [graph.operation(number).backward_step for number in (3, 2, 1, 0, 4)] == [
        0,
        1,
        2,
        3,
        None,
    ]


def test_overlap_fires_on_every_move_onto_a_tensor_that_training_holds_too():
    module = irdump.loads(log("mlp_train_last2"))
    placed = [
        (operand.id, place) for operand in module.main.operands for place in operand.placements
    ]
    moves = [
        (moved, target)
        for (one, moved), (other, target) in permutations(placed, 2)
        if one != other and moved.arena == target.arena and target.first < moved.first < target.last
    ]
    assert {moved.arena for moved, _ in moves} == {arena.name for arena in module.arenas}
    for moved, target in moves:
        offset, moved.offset = moved.offset, target.offset
        assert "overlap" in [finding.rule for finding in errors(module)]
        moved.offset = offset


def test_overlap_fires_on_a_faulty_plan_in_the_log():
    module, said = read(log("cnn_ruy").replace("alloc(  %6): [+1024,", "alloc(  %6): [+512,"))
    assert [finding.rule for finding in errors(module)] == ["overlap"]
    assert "not at its planned offset" in said


def test_subgraphs_with_the_same_lines_are_told_apart_by_size():
    module = irdump.loads(log("many_subgraphs"))
    theirs = irdump.load(LOGS / "many_subgraphs.circle")
    shapes = [[graph.operand(2).shape for graph in loaded.graphs] for loaded in (module, theirs)]
    assert shapes[0] == shapes[1] and len(set(shapes[0])) == 14


def test_subgraphs_that_cannot_be_told_apart_keep_what_they_share():
    module, said = read(without(log("many_subgraphs"), "PLANNER|TENSOR"))
    assert "does not tell apart" in said
    for graph in module.graphs[1:]:
        assert (graph.operand(0).shape, graph.operand(1).shape) == ((1,), None)
        assert (graph.operand(1).role, graph.operand(1).size) == ("constant", None)


def test_inferred_shapes_reach_their_subgraph():
    text = log("while_loop_v02").replace("%6, Static, shape : {1 4}", "%6, Dynamic, shape : {-1 4}")
    assert irdump.loads(text).graphs[2].operand(6).shape == (None, 4)


def test_two_runs_in_one_file_are_both_read():
    module, said = read(log("while_loop_v02") * 2)
    assert "holds 2 models" in said
    assert module.graphs[3].name == "main#2"
    assert module.graphs[3].operation(0).subgraphs["body"] == "subgraph_2#2"
    assert errors(module) == []


@pytest.mark.parametrize("name", ["shared_constant", "while_loop_v02", "mlp_train_last2"])
def test_a_cut_log_is_never_passed_off_as_whole(name):
    text = log(name)
    first_block = text.index("{\n") + 2
    end = re.search("Execution finished|Successfully unloaded", text).start()
    for cut in range(first_block, end, 149):
        assert "stops short" in read(text[:cut])[1]
    with pytest.raises(irdump.ReadError, match="stops before onert dumps its first graph"):
        irdump.loads(text[: first_block - 2])


def test_a_log_cut_during_lowering_gives_the_scheduled_graph():
    module, said = read(log("cnn_ruy").partition("[  insertPermute ]")[0])
    assert "before lowering" in said
    assert [operation.id for operation in module.main.operations if operation.backend == "ruy"] == [
        0,
        1,
        4,
    ]
    assert (module.main.name, module.main.outputs, errors(module)) == ("main", [19], [])


def test_subgraphs_get_no_number_that_the_log_does_not_give():
    module, said = read(log("while_loop_v02").partition("Executor generation of Subgraph 1")[0])
    assert [graph.name for graph in module.graphs] == ["main", "unnumbered", "unnumbered#2"]
    assert "does not give the number" in said


def test_a_log_without_its_beginning_gives_the_executed_graph():
    text = log("cnn_ruy")
    module, said = read(text[text.index("[       LIR") :])
    assert "lacks the lowering" in said
    assert operation_lines(module.main) == operation_lines(irdump.loads(text).main)
    assert [(arena.name, arena.size) for arena in module.arenas] == [("cpu", 2560), ("ruy", 2560)]


def test_a_damaged_line_is_reported_and_spoils_no_other_operand():
    module, said = read(log("cnn").replace("Operand   %2 Info", "Operand   %x Info"))
    assert re.search(r"1 line that cannot be read, from line \d+", said)
    assert module.main.operand(1).size == 432


def test_a_long_chain():
    lines = [f"[GraphDumper] %{at + 1} = @{at}_ReLU(%{at})\n" for at in range(3000)]
    graph = irdump.loads(f"[GraphDumper] {{\n{''.join(lines)}[GraphDumper] }}\n").main
    assert (graph.inputs, graph.outputs, len(graph.operations)) == ([0], [3000], 3000)
