import pytest
from operations import single

import irdump

from support import FIXTURES


def test_linear_is_counted_without_the_input_that_needs_no_gradient():
    summary = irdump.summarize(irdump.load(FIXTURES / "chainerx/mlp_loss.txt"))
    assert (summary.macs, summary.macs_unknown) == (8 * (20 + 10) * 16, 0)


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "macs"),
    [
        ("dot", "f32[2,3] f32[3,4]", "f32[2,4]", 24),
        ("dot", "f32[2,3] -", "f32[2,4]", 24),
        ("conv", "- f32[3,2,3,3]", "f32[1,3,3,3]", 27 * 18),
        ("conv-grad-weight", "f32[1,2,5,5] f32[1,3,3,3]", "f32[3,2,3,3]", 27 * 18),
        ("conv_transpose", "f32[1,3,3,3] f32[3,2,3,3]", "f32[1,2,5,5]", 27 * 18),
        ("conv", "f32[1,2,5,5] -", "f32[1,3,3,3]", None),
        ("LinearFunction", "f32[2,3]", "f32[2,4]", None),
    ],
)
def test_macs(operator, inputs, output, macs):
    assert irdump.summarize(single(operator, inputs, output, "chainerx")).macs == macs
