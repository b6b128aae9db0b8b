import pytest
from operations import single

import irdump
from irdump.model import element_count

from support import FIXTURES, load_quietly

FOLDER = FIXTURES / "megengine"


@pytest.mark.parametrize("name", ["cnn_lite", "conv_bn_fold_before", "conv_bn_fold_after"])
def test_macs_agree_with_the_footprints_of_the_profile(name):
    module = load_quietly(FOLDER / f"{name}.profile.json")
    flops = 0
    for operation in module.main.operations:
        if operation.type in ("ConvolutionForward", "ConvBiasForward", "MatrixMul"):
            flops += operation.flops
        if operation.type == "ConvBiasForward" and len(operation.inputs) > 2:
            # The footprint adds one for the bias at each element of the result.
            flops -= element_count(module.main.operand(operation.outputs[0]).shape)
    summary = irdump.summarize(module)
    assert flops and (summary.macs, summary.macs_unknown) == (flops // 2, 0)


def test_bare_graph_is_counted_from_its_shapes():
    assert irdump.summarize(irdump.load(FOLDER / "mlp_not_run.json")).macs == 2 * (16 + 4) * 32


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "layout", "macs"),
    [
        ("ConvolutionForward", "f32[1,6,8,8] f32[2,2,3,3,3]", "f32[1,4,8,8]", "NCHW", 256 * 27),
        ("ConvolutionForward", "f32[1,8,8,3] f32[4,3,3,3]", "f32[1,8,8,4]", "NHWC", 256 * 27),
        ("ConvBiasForward", "i8[1,1,5,5,4] i8[8,1,3,3,4]", "i8[1,2,5,5,4]", "NCHW4", 200 * 36),
        ("ConvBiasForward", "i8[1,5,5,1,4] i8[1,3,3,8,4]", "i8[2,5,5,1,4]", "CHWN4", 200 * 36),
        ("ConvolutionBackwardData", "f32[4,3,2,2] f32[1,4,5,5]", "f32[1,3,10,10]", "NCHW", 1200),
        ("Convolution3DForward", "f32[1,2,4,4,4] f32[5,2,3,3,3]", "f32[1,5,2,2,2]", "", 40 * 54),
        ("BatchedMatrixMul", "f32[7,4,3] f32[7,4,5]", "f32[7,3,5]", "", 105 * 4),
        ("Dot", "f32[9] f32[9]", "f32[1]", "", 9),
        ("LSTMForward", "f32[9]", "f32[1]", "", None),
    ],
)
def test_macs(operator, inputs, output, layout, macs):
    module = single(operator, inputs, output, "megengine", format=layout)
    assert irdump.summarize(module).macs == macs
