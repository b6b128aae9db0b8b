from random import Random

import pytest

import irdump

from random_graphs import random_module
from support import FIXTURES, errors, parsed

DIAMOND = parsed(
    'input %0 "x"',
    'parameter %1 "w[0]"',
    '%2 "stem" = @0_Conv(%0, %1) on npu',
    '%3 "left" = @1_Relu(%2) on cpu',
    '%4 "right" = @2_Tanh(%2) on cpu named "squash"',
    "%5 = @3_Shape(%0) phase backward",
    "%6 = @4_Add(%3, %4) needs(%5) on npu",
    "%9 = @5_Softmax(%6) on cpu",
)


@pytest.mark.parametrize(
    ("criteria", "ids"),
    [
        ({"around": "%3", "radius": 1}, [1, 4]),
        ({"around": "@1", "radius": 0}, [1]),
        ({"around": "@1", "radius": 1}, [0, 1, 4]),
        ({"around": "w[0]", "radius": 1}, [0]),
        ({"upstream": "left"}, [0, 1]),
        ({"upstream": "%6"}, [0, 1, 2, 3, 4]),
        ({"downstream": "squash"}, [2, 4, 5]),
        ({"downstream": "stem", "upstream": "%6"}, [1, 2, 4]),
        ({"upstream": ["l*t", "%5"]}, [0, 1, 3]),
        ({"op": "S*"}, [3, 5]),
        ({"backend": "cpu", "upstream": "@4"}, [1, 2]),
        ({"phase": "backward"}, [3]),
    ],
)
def test_criteria(criteria, ids):
    assert [operation.id for operation in irdump.select(DIAMOND, **criteria).main.operations] == ids


def test_cut_edges_become_inputs_and_outputs_and_the_original_is_untouched():
    part = irdump.select(DIAMOND, backend="npu").main
    assert (part.inputs, part.outputs) == ([0, 3, 4, 5], [2, 6])
    assert (part.operand(3).role, part.operand(1).role) == ("input", "parameter")
    assert DIAMOND.main.operand(3).role is None


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        ({"around": "rihgt"}, 'did you mean "right"'),
        ({"op": "conv"}, 'did you mean "Conv"'),
        ({"around": "%77"}, "has no %77"),
        ({"graph": "zzz"}, 'there are "main"'),
        ({"op": "Relu", "backend": "npu"}, "no operation meets"),
    ],
)
def test_nothing_matches(criteria, message):
    with pytest.raises(irdump.UsageError, match=message):
        irdump.select(DIAMOND, **criteria)


@pytest.mark.parametrize("seed", range(40))
def test_selection_of_a_sound_graph_is_sound(seed):
    random = Random(seed)
    module = random_module(random, 20)
    walk = random.choice(["around", "upstream", "downstream"])
    assert errors(irdump.select(module, **{walk: f"@{random.randrange(20)}"})) == []


def test_operations_that_a_backward_pass_revisits_are_in_that_phase():
    part = irdump.select(irdump.load(FIXTURES / "trainable.json"), phase="backward")
    assert sorted(operation.backward_step for operation in part.main.operations) == [0, 1, 2, 3]


def test_called_subgraphs_come_along_and_others_do_not():
    module = irdump.load(FIXTURES / "onert/while_loop_v02.log")
    assert len(irdump.select(module, op="While").graphs) == 3
    (body,) = irdump.select(module, op="Tanh").graphs
    assert [operation.type for operation in body.operations] == ["Tanh"]


def test_subgraph_alone_takes_its_captures_as_inputs():
    module = irdump.loads(
        """graph "main" (%0) -> (%1) {
          input %0
          %1 = If() graphs(then=branch) needs(%0)
        }
        graph "branch" () -> (%1) {
          capture %0 outer %0
          %1 = Relu(%0)
        }"""
    )
    (alone,) = irdump.select(module, graph="branch").graphs
    assert (alone.inputs, alone.operand(0).outer) == ([0], None)
