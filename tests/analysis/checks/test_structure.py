import pytest

import irdump

from support import FIXTURES, errors, parsed


def found(module):
    return [(f.rule, f.severity, f.operation, f.operand) for f in irdump.check(module)]


def test_sound_graph_has_no_findings():
    assert found(parsed("input %0", "%1 = @0_Relu(%0, %?)", "%9 = @1_Tanh(%1)")) == []


def test_mean_of_a_norm_may_go_unused_and_a_part_of_a_split_may_not():
    module = parsed(
        "input %0: f32[2,4]",
        "input %1: f32[4]",
        "%2, %3, %4 = @0_LayerNormalization(%0, %1)",
        "%9, %5 = @1_Split(%2) {num_outputs=2}",
    )
    module.dialect, module.attrs = "onnx", {"opsets": {"ai.onnx": 18}}
    assert found(module) == [("unused_internal", "warning", 1, 5)]


def test_dangling_id_is_reported_once():
    module = parsed("input %0", "%1 = @0_Add(%0, %7!)", "%9, %8! = @1_Mul(%1, %7!)")
    assert found(module) == [("input_id_range", "error", 0, 7), ("output_id_range", "error", 1, 8)]


def test_never_defined_unsorted_and_cyclic_reads_are_told_apart():
    module = parsed(
        "input %0",
        "operand %1",
        "%2 = @0_Add(%1, %1)",
        "%3 = @1_Add(%2, %4)",
        "%4 = @2_Relu(%0)",
        "%5 = @3_Add(%3, %7)",
        "%6 = @4_Add(%5, %7)",
        "%7 = @5_Relu(%6)",
        "%9 = @6_Add(%7, %1)",
    )
    undefined, unsorted, cyclic = irdump.check(module)
    assert {finding.rule for finding in (undefined, unsorted, cyclic)} == {"read_before_write"}
    assert "never defined" in undefined.message
    assert "@2 writes later" in unsorted.message and "unsorted" in unsorted.message
    assert cyclic.message.endswith("@3 -> @4 -> @5 -> @3")


def test_operation_moved_ahead_of_both_its_arguments_is_one_finding():
    module = parsed("input %0", "%9 = @2_Add(%1, %2)", "%1 = @0_Relu(%0)", "%2 = @1_Tanh(%0)")
    assert found(module) == [("read_before_write", "error", 2, 1)]


def test_long_cycle_is_one_short_finding():
    lines = [f"%{at} = @{at}_Relu(%{(at - 1) % 3000})" for at in range(3000)]
    (finding,) = irdump.check(parsed(*lines, signature="() -> (%0)"))
    assert "cycle" in finding.message and len(finding.message) < 200


def test_output_never_written():
    module = parsed("input %0", "operand %9", "%1 = @0_Relu(%0)", signature="(%0) -> (%1, %9)")
    assert found(module) == [("never_written", "error", None, 9)]


@pytest.mark.parametrize(("mode", "severity"), [("", "error"), ("multiple assignment", "warning")])
def test_second_writer_is_an_error_only_under_single_assignment(mode, severity):
    module = parsed(mode, "input %0", "%9 = @0_Relu(%0)", "%9 = @1_Tanh(%0)", "%9 = @2_Neg(%9)")
    assert found(module) == [("reassigned", severity, 1, 9), ("write_in_place", severity, 2, 9)]


def test_overwriting_an_input_is_a_second_write_but_feeding_it_is_not():
    assert found(parsed("input %0 = @0_Feed()", "%9 = @1_Relu(%0)")) == []
    module = parsed("input %0", "input %1 = @0_Relu(%0)", signature="(%0, %1) -> (%1)")
    assert found(module) == [("reassigned", "error", 0, 1)]


def test_only_a_write_in_place_clears_the_used_mark():
    start = ("multiple assignment", "input %0", "%1 = @0_Relu(%0)", "%9 = @1_Relu(%1)")
    assert [f[0] for f in found(parsed(*start, "%1 = @2_Neg(%0)"))] == ["reassigned"]
    assert [f[0] for f in found(parsed(*start, "%1 = @2_Neg(%1)"))] == [
        "write_in_place",
        "unused_internal",
    ]


def test_unused_input_and_result_but_not_workspace():
    module = parsed(
        "input %0", "input %1", "%9, %2, workspace %3 = @0_Top(%0)", signature="(%0, %1) -> (%9)"
    )
    assert found(module) == [
        ("unused_input", "warning", None, 1),
        ("unused_internal", "warning", 0, 2),
    ]


def test_reading_a_view_reads_its_source():
    module = parsed("input %0", "operand %2 view_of %1", "%1 = @0_Relu(%0)", "%9 = @1_Neg(%2)")
    assert found(module) == []


def test_missing_and_recursive_subgraphs():
    module = irdump.loads(
        """graph "main" (%0) -> (%1) {
          input %0
          %1 = @0_If(%0) graphs(then=loop, else=gone)
        }
        graph "loop" (%0) -> (%1) {
          input %0
          %1 = @4_Call(%0) graphs(call=loop)
        }"""
    )
    assert [(f.rule, f.graph, f.operation) for f in irdump.check(module)] == [
        ("missing_subgraph", "main", 0),
        ("recursive_subgraph", "loop", 4),
    ]


@pytest.mark.parametrize(("shape", "count"), [("[2,3]", 0), ("[?,3]", 0), ("[3,2]", 1), ("[6]", 1)])
def test_gradient_shape(shape, count):
    module = parsed("input %0: [2,3]", f"%9: {shape} = @0_Grad(%0), %9 gradient_of %0")
    assert found(module) == [("gradient_shape", "error", 0, 9)] * count


def test_link_to_no_operand():
    module = parsed("input %0", "%9 = @0_Relu(%0), %9 updates %5!")
    assert found(module) == [("link_id_range", "error", 0, 9)]


def planned(*offsets, size=64):
    lines = [
        f"%{at}: f32[4] = @{at}_Add(%{at - 1}, %{max(at - 2, 0)}), %{at} at a+{offset}"
        for at, offset in enumerate(offsets, 1)
    ]
    module = parsed("input %0", *lines, signature=f"(%0) -> (%{len(offsets)})")
    module.arenas.append(irdump.Arena("a", size))
    return module


def test_placement_past_the_end_of_its_arena():
    assert found(planned(0, 48)) == []
    assert found(planned(0, 49)) == [("placement_range", "error", 2, 2)]


def test_overlap_needs_shared_bytes_and_shared_time():
    assert found(planned(0, 16, 32, 0)) == []
    assert found(planned(0, 8, 32, 48)) == [("overlap", "error", 2, 2)]
    assert found(planned(0, 0, 32, 48)) == [("overlap", "error", 2, 2)]


def test_identical_ranges_may_meet_at_one_step():
    assert found(planned(0, 16, 0)) == []
    assert found(planned(0, 32, 4)) == [("overlap", "error", 3, 3)]


@pytest.mark.parametrize(
    ("lines", "signature"),
    [
        (["%1: X, %9: X = Split(%0), %1 at a+0, %9 at a+0"], "(%0) -> (%9)"),
        (["%1: X = A(%0), %1 at a+0", "%9: X = B(%1), %9 at a+0"], "(%0) -> (%1, %9)"),
        (["state %1: X at a+0", "%9: X = A(%0, %1), %9 at a+0"], "(%0) -> (%9)"),
        (["parameter %1: X at a+0", "%9: X = A(%0, %1), %9 at a+0"], "(%0) -> (%9)"),
        (["input %1: X at a+0", "input %9: X at a+0", "A(%0, %1)", "B(%9)"], "(%0, %1, %9) -> ()"),
    ],
    ids=["two results", "an output", "state", "a weight", "two inputs"],
)
def test_only_a_tensor_read_for_the_last_time_can_be_reused(lines, signature):
    module = parsed(
        "input %0", *(line.replace("X", "f32[4]") for line in lines), signature=signature
    )
    assert [finding.rule for finding in errors(module)] == ["overlap"]


def test_placement_too_small_or_of_unknown_size():
    module = planned(0, 16)
    module.main.operand(1).placements[0].size = 8
    module.main.operand(2).shape = ("n",)
    assert found(module) == [
        ("placement_size", "warning", 1, 1),
        ("placement_size", "warning", 2, 2),
    ]


def test_steps_must_rise():
    module = parsed("input %0", "%1 = @0_A(%0) step 1", "%9 = @1_B(%1) step 0")
    assert found(module) == [("step_order", "error", 1, None)]


def test_stated_lifetime_wins_over_the_derived_one():
    module = planned(0, 16, 32, 0)
    module.main.operand(1).placements[0].first = 0
    module.main.operand(1).placements[0].last = 9
    assert found(module) == [("overlap", "error", 4, 4)]


def test_view_keeps_its_source_live():
    module = parsed(
        "input %0",
        "%1: f32[4] = @0_Relu(%0), %1 at a+0",
        "%2: f32[2,2] = @1_Reshape(%1), %2 view_of %1 at a+0",
        "%3: f32[2] = @2_Neg(%0), %3 at a+0",
        "%9 = @3_Add(%2, %3)",
    )
    assert found(module) == [("missing_arena", "warning", 0, 1), ("overlap", "error", 2, 3)]


def test_skip_takes_rule_names_and_refuses_a_misspelt_one():
    module = irdump.load(FIXTURES / "onnx/seven_faults.onnx")
    assert [f.rule for f in errors(module)] == [
        "read_before_write",
        "read_before_write",
        "reassigned",
        "never_written",
        "shape_mismatch",
        "type_mismatch",
        "unknown_attribute",
    ]
    assert {f.rule for f in irdump.check(module, skip=["read_before_write", "bad_name"])} == {
        "reassigned",
        "never_written",
        "shape_mismatch",
        "type_mismatch",
        "unknown_attribute",
    }
    with pytest.raises(irdump.UsageError, match='did you mean "reassigned"'):
        irdump.check(module, skip=["reasigned"])
