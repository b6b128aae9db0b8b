"""The one rule for what is constant, and that its users agree."""

from random import Random

import pytest

import irdump
from irdump.operators.constants import Constants

from random_graphs import disguised, random_module
from support import parsed

WEIGHT = ("input %0: f32[4]", "parameter %1: f32[4]")


def constant_ids(module):
    constants, graph = Constants(module), module.main
    return {operand.id for operand in graph.operands if constants.is_constant(graph, operand.id)}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["%2 = @0_Neg(%1)", "%9 = @1_Add(%0, %2)"], {1, 2}),
        (["%9 = @0_Add(%2, %3)", "%3 = @1_Exp(%2)", "%2 = @2_Neg(%1)"], {1, 2, 3, 9}),
        (["operand %2 view_of %1", "%9 = @0_Neg(%2)"], {1, 2, 9}),
        (["constant %2 = @0_Constant()", "%9 = @1_Zeros()"], {1, 2}),
        (["%9 = @0_RandomNormalLike(%1)"], {1}),
        (["%9 = @0_Neg(%1), %9 updates %1"], set()),
        (["%2 = @0_Add(%1, %9)", "%9 = @1_Neg(%2)"], {1}),
    ],
)
def test_constants_spread_through_operations(lines, expected):
    assert constant_ids(parsed(*WEIGHT, *lines)) == expected


def test_a_subgraph_that_draws_numbers_is_no_constant_for_memory_either():
    text = """graph "main" (%0) -> (%3) {
      input %0: f32[4]
      parameter %1: f32[4]
      %2: f32[4] = @0_Call(%1) graphs(call=inner)
      %3: f32[4] = @1_Add(%0, %2)
    }
    graph "inner" (%0) -> (%1) {
      input %0
      %1 = @0_KIND(%0)
    }"""
    for kind, ids, size in (("Neg", {1, 2}, 16), ("Dropout", {1}, 0)):
        module = irdump.loads(text.replace("KIND", kind))
        assert constant_ids(module) == ids
        assert irdump.memory(module).graphs[0].foldable_bytes == size


def test_the_order_of_lines_does_not_matter_and_folding_leaves_nothing_to_fold():
    counts = []
    for seed in range(60):
        module = random_module(Random(seed))
        forms = (module, disguised(module, Random(seed)), irdump.fold_constants(module))
        count, shuffled, left = (len(Constants(m).fixed(m.main).operations) for m in forms)
        assert (shuffled, left) == (count, 0)
        counts.append(count)
    assert max(counts) > 2
