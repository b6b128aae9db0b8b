from operations import single

import irdump

from support import FIXTURES


def test_linear_is_counted_whatever_the_layout_of_its_weight():
    for weight in ("f16[64,32]", "f16[1,2,64,16]"):
        module = single("LinearOperation", f"f16[2,3,32] {weight}", "f16[2,3,64]", "atb")
        assert irdump.summarize(module).macs_by_dtype == {"f16": 6 * 32 * 64}


def test_products_without_shapes_are_said_to_be_uncounted():
    summary = irdump.summarize(irdump.load(FIXTURES / "atb/raw_decoder_layer.json"))
    uncounted = summary.types["LinearOperation"] + summary.types["SelfAttentionOperation"]
    assert (summary.macs, summary.macs_unknown) == (None, uncounted)


def test_cast_is_told_by_its_parameter():
    module = single("ElewiseOperation", "f16[2]", "f32[2]", "atb", elewiseType="ELEWISE_CAST")
    assert irdump.summarize(module).conversions == {"cast": 1}
