"""The rules on stored bytes, quantisation and overwriting, which hold for every format."""

import pytest

import irdump

from support import parsed


def found(*lines, **options):
    return [(finding.rule, finding.message) for finding in irdump.check(parsed(*lines, **options))]


def of_weight(declaration):
    return found("input %0", f"parameter %1: {declaration}", "%9 = @0_Mul(%0, %1)")


def test_too_few_bytes_are_an_error_and_padding_or_packing_is_none():
    assert of_weight('f32[20] "w" 40 bytes') == [
        ("stored_size", '%1 "w" has 40 bytes, and f32[20] calls for 80')
    ]
    assert of_weight("f32[20] 96 bytes") == of_weight("f32[20] layout sparse 8 bytes") == []


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (
            "axis=3, scale=[1.0, 1.0]",
            "axis 3, which i8[4,2] does not have; its 2 scales fit axis 1",
        ),
        ("axis=0, scale=[1.0, 1.0]", "has 2 scales, and axis 0 of i8[4,2] has 4"),
        ("axis=1, scale=[1.0, 1.0], zero_point=[0, 0, 0]", "2 scales and 3 zero points"),
        ("axis=1, scale=[1.0, 0.0]", "a scale of 0.0 for channel 1"),
        ("scale=-1.0", "a scale of -1.0;"),
    ],
)
def test_quantisation_must_fit_the_shape(entries, words):
    ((rule, message),) = of_weight(f"i8[4,2] quantized({entries})")
    assert rule == "quantization" and words in message


def test_quantisation_that_fits_is_clean():
    assert of_weight("i8[4,2] quantized(axis=1, scale=[0.5, 2.0], zero_point=[0, 0])") == []


def test_read_after_an_overwrite_is_an_error_only_under_a_schedule():
    lines = ["input %0", "%1 = @0_Neg(%0), %1 updates %0", "%9 = @1_Add(%0, %1)"]
    ((rule, message),) = found("scheduled", *lines)
    assert rule == "read_after_overwrite" and "reads %0 after @0 has overwritten it" in message
    assert found(*lines) == []
    assert found("scheduled", *lines[:2], "%9 = @1_Add(%1, %1)") == []


def test_operand_that_shares_storage_with_a_used_one_is_not_unused():
    module = parsed("input %0", "parameter %1", "parameter %2", "%9 = @0_Mul(%0, %1)")
    assert [finding.operand for finding in irdump.check(module)] == [2]
    module.main.operands[1].storage = module.main.operands[2].storage = "tied"
    assert irdump.check(module) == []


def test_workspace_needs_no_writer():
    assert found("input %0", "workspace %1", "%9 = @0_Mul(%0, %1)") == []
