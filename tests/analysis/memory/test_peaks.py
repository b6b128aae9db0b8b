from random import Random

import pytest

import irdump

from random_graphs import random_module
from support import FIXTURES, parsed


def figures(*lines):
    (graph,) = irdump.memory(parsed(*lines)).graphs
    return graph


def test_peak_is_the_first_of_equals_with_the_largest_first_and_constants_apart():
    graph = figures(
        "input %0: u8[0]",
        "parameter %5: u8[1000]",
        "%3: u8[10] = @3_Fill()",
        "%1: u8[30] = @0_Grow(%3, %5)",
        "%2: u8[10] = @1_Shrink(%1)",
        "%9: u8[1] = @2_Sum(%2)",
    )
    assert (graph.peak_bytes, graph.peak_operation, graph.live) == (40, 0, [1, 3, 0])
    assert (graph.constant_bytes, graph.unsized) == (1000, 0)


@pytest.mark.parametrize("link", ["view_of", "updates"])
def test_view_or_update_counts_once_and_keeps_its_source_live(link):
    graph = figures(
        "input %0: u8[10]",
        f"%1: u8[10] = @0_Same(%0), %1 {link} %0",
        "%2: u8[5] = @1_Make()",
        "%9: u8[1] = @2_Use(%1, %2)",
    )
    assert (graph.peak_bytes, graph.peak_operation) == (16, 2)


def test_rewritten_operand_is_dead_between_its_last_read_and_its_next_write():
    graph = figures(
        "multiple assignment",
        "input %0: u8[1]",
        "%1: u8[10] = @0_Fill(%0)",
        "%1: u8[10] = @1_InPlace(%1)",
        "%2: u8[1] = @2_Sum(%1)",
        "%3: u8[12] = @3_Grow(%2)",
        "%4: u8[1] = @4_Sum(%3)",
        "%1: u8[10] = @5_Fill(%4)",
        "%9: u8[1] = @6_Sum(%1)",
    )
    assert (graph.peak_bytes, graph.peak_operation) == (14, 3)


def test_capture_is_live_until_the_operation_that_calls_its_graph():
    start = ("input %0: u8[0]", "%2: u8[8] = @2_Fill()", "%1: u8[1] = @0_Test(%2)")
    assert figures(*start, "%9: u8[4] = @1_If(%1) graphs(then=a) needs(%2)").peak_bytes == 13
    assert figures(*start, "%9: u8[4] = @1_Fill(%1) needs(%2)").peak_bytes == 9


def test_backward_pass_keeps_activations_live():
    lines = ["scheduled", "input %0: u8[1]", "%1: u8[10] = @0_A(%0) X1", "%2: u8[10] = @1_B(%1) X0"]
    lines.append("%9: u8[10] = @2_Loss(%2)")
    assert figures(*(line.partition(" X")[0] for line in lines)).peak_bytes == 21
    assert figures(*(line.replace("X", "backward_step ") for line in lines)).peak_bytes == 31


def test_unknown_sizes_are_counted_not_guessed():
    graph = figures("input %0: f32[?,4]", "%1: u4[3] = @0_A(%0)", "%9 = @1_B(%1)")
    assert (graph.peak_bytes, graph.unsized) == (2, 2)


@pytest.mark.parametrize("seed", range(30))
def test_peak_equals_a_count_made_step_by_step(seed):
    module = random_module(Random(seed), 20)
    graph = module.main
    totals = []
    for step in range(len(graph.operations)):
        made = {
            0,
            *(operand_id for op in graph.operations[: step + 1] for operand_id in op.outputs),
        }
        needed = {*graph.outputs, *graph.operations[step].outputs, 0}
        needed.update(operand_id for op in graph.operations[step:] for operand_id in op.inputs)
        totals.append(
            sum(8 for operand_id in made & needed if graph.operand(operand_id).role != "constant")
        )
    assert irdump.memory(module).graphs[0].peak_bytes == max(totals)


def test_arena_figures_of_a_real_plan():
    ruy = irdump.memory(irdump.load(FIXTURES / "lowered.json")).arenas[1]
    # Its tensors take 1,024, 1,024 and 512 bytes, and the last two are never live together.
    assert (ruy.name, ruy.size, ruy.without_reuse, ruy.lower_bound) == ("ruy", 2560, 2560, 2048)
    assert ruy.waste == 512


def test_scratch_that_nothing_writes_is_live_only_where_it_is_used():
    lines = "input %0: u8[1]", "workspace %5: u8[100]", "%1: u8[50] = @0_A(%0)"
    graph = figures(*lines, "%2: u8[1] = @1_B(%1)", "%9: u8[1] = @2_C(%2, %5)")
    assert (graph.peak_bytes, graph.peak_operation) == (103, 2)


def test_constants_that_share_their_storage_count_once():
    tied = [f"parameter %{number}: u8[100] storage w" for number in (1, 2)]
    assert figures("input %0: u8[1]", *tied, "%9: u8[1] = @0_A(%0, %1, %2)").constant_bytes == 100


def test_a_view_that_only_the_dialect_knows_counts_once():
    module = parsed("input %0: u8[2,5]", "%9: u8[10] = @0_aten.view.default(%0)")
    assert irdump.memory(module).graphs[0].peak_bytes == 20
    module.format = "pt2"
    assert irdump.memory(module).graphs[0].peak_bytes == 10


@pytest.mark.parametrize(
    ("given", "placed", "last"),
    [
        ("", "", 2),
        (" at own+0", " at other+0", 2),
        (" at shared+0", " at shared+4", 0),
        (" at own+0 live 0..0", " at other+0 live 1..2", 0),
    ],
    ids=["no plan", "bytes of its own", "bytes reused", "stated end"],
)
def test_the_caller_holds_an_input_unless_a_plan_says_otherwise(given, placed, last):
    lines = f"input %0: u8[8]{given}", "%1: u8[1] = @0_A(%0)"
    lines += "%2: u8[8] = @1_B(%1)" + (placed and f", %2{placed}"), "%9: u8[1] = @2_C(%2)"
    assert [life.last for life in figures(*lines).lifetimes if life.operand == 0] == [last]
