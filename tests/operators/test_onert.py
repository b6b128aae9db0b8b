import pytest
from operations import single

import irdump

from support import FIXTURES, load_quietly

FOLDER = FIXTURES / "onert"


@pytest.mark.parametrize(
    ("log", "model"),
    [
        ("cnn.log", "cnn.circle"),
        ("mlp_bump.log", "mlp.circle"),
        ("lstm.log", "../tflite/lstm.circle"),
        ("shared_constant.log", "shared_constant.circle"),
    ],
)
def test_log_costs_what_its_model_does(log, model):
    stated = irdump.summarize(irdump.load(FOLDER / model))
    bare = irdump.summarize(load_quietly(FOLDER / log))
    joined = irdump.summarize(load_quietly(FOLDER / log, model=FOLDER / model))
    assert stated.macs and (bare.macs, bare.macs_unknown) == (stated.macs, 0)
    assert (joined.macs_by_dtype, joined.weights) == (stated.macs_by_dtype, stated.weights)


@pytest.mark.parametrize(
    ("operator", "macs"),
    [
        *[(name, 60) for name in ("BatchMatMul", "BatchMatMulV2")],
        *[(name, 0) for name in ("ReduceSUM", "Comparison", "Permute", "RSqrt", "FusedBatchNorm")],
        *[(name, None) for name in ("Einsum", "Bulk", "My.Op")],
    ],
)
def test_operators_go_by_the_names_of_onert(operator, macs):
    module = single(operator, "f32[3,4] f32[4,5]", "f32[3,5]", "onert")
    assert irdump.summarize(module).macs == macs
