import irdump
from irdump.analysis.summary import Crossing, Weights

from support import FIXTURES, parsed


def test_counts_by_backend_and_the_tensors_that_cross():
    summary = irdump.summarize(irdump.load(FIXTURES / "lowered.json"))
    assert (summary.operations, summary.backends) == (10, {"cpu": 7, "ruy": 3})
    assert summary.types_by_backend["ruy"] == {"Conv2D": 3}
    assert summary.crossings == [Crossing("ruy", "cpu", 3, 1024 + 1024 + 512)]
    assert summary.fallbacks == {}


def test_fallbacks_weights_and_phases():
    summary = irdump.summarize(
        parsed(
            "input %0",
            "parameter %1: i8[4,4]",
            "parameter %2: f32[2]",
            "constant %3: f32[3]",
            "%4 = Delegate(%0) graphs(call=inner) on npu phase forward",
            "%9 = Erf(%4) on cpu phase backward",
        )
    )
    assert summary.fallbacks == {"Erf": 1}
    assert summary.weights == [Weights("f32", 2, 5, 20), Weights("i8", 1, 16, 16)]
    assert summary.phases == {"backward": 1, "forward": 1}


def test_delegate_whose_contents_are_unknown_has_fallbacks_too():
    module = parsed("input %0", "%1 = Run(%0) {payload={size=9}} on npu", "%9 = Erf(%1) on cpu")
    assert irdump.summarize(module).fallbacks == {"Erf": 1}


def test_operation_that_the_backward_pass_revisits_counts_in_both_phases():
    module = parsed("scheduled", "input %0", "%1 = A(%0)", "%9 = B(%1) backward_step 0")
    assert irdump.summarize(module).phases == {"forward": 2, "backward": 1}


def test_slowest_operations_and_types():
    module = parsed(
        "input %0",
        "%1 = @0_Conv(%0) seconds 0.25 flops 100",
        "%2 = @1_Conv(%1) seconds 0.375 flops 150",
        "%3 = @2_Copy(%2) seconds 0.0 flops 5",
        "%9 = @3_Sort(%3) seconds 0.625",
    )
    summary = irdump.summarize(module, top=2)
    assert summary.seconds == 1.25
    assert [(t.operation, t.share) for t in summary.slowest_operations] == [(3, 0.5), (1, 0.3)]
    conv = summary.slowest_types[0]
    assert (conv.type, conv.count, conv.flops_per_second) == ("Conv", 2, 400.0)
