"""The rules on scales and zero points. tests/conformance holds them to LiteRT's verdicts."""

import pytest
from operations import single

from support import errors

FILTER = "i8[1,2,2,4] i8[2,1,1,4] i32[2]", "i8[1,2,2,2]"
DENSE = "i8[1,6] i8[4,6] i32[4]", "i8[1,4]"
PAIR = "i8[4] i8[4]", "i8[4]"
ONE, WIDE = ("i8[4]", "i8[4]"), ("i16[4]", "i16[4]")


def messages(operator, operands, quantizations, **attrs):
    """Each quantisation is a scale, or that with a zero point and perhaps an axis, or None."""
    module = single(operator, *operands, **attrs)
    for operand, stated in zip(module.main.operands, quantizations, strict=True):
        values = stated if isinstance(stated, tuple) else (stated, 0)
        entries = dict(zip(("scale", "zero_point", "axis"), values, strict=False))
        operand.quantization = entries if stated else None
    return [f"{finding.rule}: {finding.message}" for finding in errors(module)]


@pytest.mark.parametrize(
    ("operator", "operands", "sound", "wrong", "need"),
    [
        ("CONCATENATION", PAIR, [0.25] * 3, [0.25, 0.5, 0.25], "one scale and zero point"),
        ("PACK", PAIR, [(1.0, 3)] * 3, [(1.0, 3), (1.0, 3), 1.0], "one scale and zero point"),
        # The tolerance is 2% of the result's scale.
        ("FULLY_CONNECTED", DENSE, [0.5, 0.25, 0.16, 2.0], [0.5, 0.25, 0.17, 2.0], "a bias with"),
        (
            "FULLY_CONNECTED",
            DENSE,
            [0.5, ([0.25] * 4, [0] * 4, 0), 9.0, 2.0],
            [0.5, ([0.25] * 6, [0] * 6, 1), 9.0, 2.0],
            "the scales of %1 along axis 0",
        ),
        ("CONV_2D", FILTER, [1.0, 1.0, 9.0, 1.0], [1.0, (1.0, 2), 1.0, 1.0], "weights with a zero"),
        ("CONV_2D", FILTER, [1.0, 1.0, None, 1.0], [1.0, 1.0, (1.0, 2), 1.0], "a zero point of 0"),
        ("CONV_2D", FILTER, [1.0] * 4, [1.0, None, 1.0, 1.0], "a scale and zero point for %1"),
        ("SOFTMAX", ONE, [1.0, (0.003907, -128)], [1.0, 1 / 256], "a result with scale 1/256 and"),
        ("LOGISTIC", ONE, [1.0, 1 / 256], [1.0, 0.003907], "a result with scale 1/256,"),
        ("TANH", WIDE, [1.0, 2**-15], [1.0, 2**-14], "a result with scale 1/32768"),
        ("RELU", WIDE, [1.0, 2.0], [(1.0, 1), 2.0], "a zero point of 0 with i16"),
        ("HARD_SWISH", ONE, [127.0, 1.0], [128.0, 1.0], "a result's scale above 1/128"),
        ("ADD", PAIR, [1.0, 2.0, 1e-5], [1.0, 2.0, 1e-6], "a larger scale for its result"),
        ("SUB", PAIR, [1.0, 2.0, 1e-9], [(1.0, 128), 2.0, 1.0], "zero points that fit i8"),
    ],
)
def test_rule_has_an_error_on_one_side_only(operator, operands, sound, wrong, need):
    assert messages(operator, operands, sound) == []
    [message] = messages(operator, operands, wrong)
    assert message.startswith(f"quantization: {operator} needs {need}")


def test_u8_concatenation_rescales_and_floats_have_no_rules():
    assert messages("CONCATENATION", ("u8[4] u8[4]", "u8[8]"), [0.25, 0.5, 1.0]) == []
    assert messages("SOFTMAX", ("f32[4]", "f32[4]"), [1.0, 1.0]) == []


def test_scale_of_zero_is_one_fault():
    [message] = messages("CONCATENATION", PAIR, [1.0, (0.0, 0), 1.0])
    assert "must be above zero" in message
