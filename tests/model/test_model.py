import pytest

from irdump import Operand, Operation, Placement
from irdump.model import UniqueNames, byte_size


def with_attribute(value):
    return Operation(0, "A", attrs={"a": [value]})


@pytest.mark.parametrize(("one", "other"), [(2, 2.0), (0.0, -0.0), (1, True), ("a", b"a")])
def test_records_tell_apart_what_python_calls_equal(one, other):
    assert with_attribute(one) != with_attribute(other)


def test_record_with_nan_equals_itself():
    assert with_attribute(float("nan")) == with_attribute(float("nan"))


@pytest.mark.parametrize(
    ("operand", "size"),
    [
        (Operand(0, dtype="f32", shape=(2, 3)), 24),
        (Operand(0, dtype="bf16", shape=()), 2),
        (Operand(0, dtype="u4", shape=(3,)), 2),
        (Operand(0, dtype="f8e4m3fn", shape=(0, 3)), 0),
        (Operand(0, dtype="f32", shape=("n", 3)), None),
        (Operand(0, dtype="f32", shape=(-1, 3)), None),
        (Operand(0, dtype="string", shape=(3,)), None),
        (Operand(0, dtype="f32", shape=(2,), size=5), 5),
        (Operand(0, placements=[Placement("a", 0, 8), Placement("b", 0, 9, "gradient")]), 8),
    ],
)
def test_byte_size(operand, size):
    assert byte_size(operand) == size


def test_unique_names_avoid_each_other():
    names = UniqueNames()
    assert [names.take(name) for name in ("a", "a#2", "a", "a#2")] == ["a", "a#2", "a#3", "a#2#2"]
