"""`not_finite` and `f16_overflow`, on runs that are worked out here with numpy."""

import numpy as np
import pytest
from onnx_text import onnx_module

import irdump

X = np.array([[1, 0, -2], [3, 4, 500]], "f4")
KEEP = np.array([[1, 1, 0], [1, 0, 0]], "f4")


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


FUNCTIONS = {
    **{name: getattr(np, name.lower()) for name in ("Add", "Exp", "Log", "Sqrt", "Tanh", "Where")},
    "Mul": np.multiply,
    "Div": np.divide,
    "Sub": np.subtract,
    "Min": np.minimum,
    "MatMul": lambda a, b: a @ b.T,
    "Softmax": softmax,
}


def findings(rule, program, *constants, x=X, hidden=()):
    """%0 is `x`, %1 is `KEEP`, the constants follow, and then the result of each step."""
    lines = ["input %0: f32", "input %1: f32"]
    lines += [f"constant %{at}: f32[] = {value!r}" for at, value in enumerate(constants, 2)]
    values = [x, KEEP, *map(np.float32, constants)]
    for at, (name, *reads) in enumerate(map(str.split, program.split(","))):
        lines.append(f"%{len(values)}: f32 = @{at}_{name}({', '.join(f'%{r}' for r in reads)})")
        with np.errstate(all="ignore"):
            values.append(FUNCTIONS[name](*[values[int(read)] for read in reads]))
    module = onnx_module(*lines)
    module.main.inputs, module.main.outputs = [0, 1], [len(values) - 1]
    left_out = {*hidden, *range(2, 2 + len(constants))}
    arrays = {f"%{at}": value for at, value in enumerate(values) if at not in left_out}
    every = irdump.check(irdump.with_values(module, arrays))
    return {each.operation: each.message for each in every if each.rule == rule}


def test_first_nan_is_named_with_its_inputs_and_nothing_after_it():
    assert findings("not_finite", "Tanh 0, Sqrt 2, Add 3 0, Log 4") == {
        1: "Sqrt is the first to give 1 NaN, from %2 in -0.964..1: its argument is below zero"
    }


def test_faults_on_separate_branches_are_each_named():
    messages = findings("not_finite", "Exp 0, Div 0 1, Add 2 3")
    assert list(messages) == [0, 1]
    assert messages[1].endswith("it divides by zero")


def test_later_fault_counts_only_if_it_is_the_one_that_lasts():
    (message,) = findings("not_finite", "Exp 0, Tanh 2, Div 3 1, Tanh 4").values()
    assert message.endswith("the outputs are finite, but may be wrong")
    assert list(findings("not_finite", "Exp 0, Tanh 2, Div 3 1")) == [0, 2]


@pytest.mark.parametrize(
    ("program", "constants"),
    [
        ("Where 1 0 2, Softmax 3", [-np.inf]),
        ("Where 1 0 2", [-np.inf]),
        ("Where 1 3 2, Add 0 4, Softmax 5", [-np.inf, 0.0]),
        ("Sub 3 1, Mul 4 2, Add 5 5, Add 0 6, Softmax 7", [-3e38, 1.0]),
        ("Log 1, Add 0 2, Softmax 3", []),
        ("Where 1 0 2, Min 3 0", [np.inf]),
    ],
)
def test_mask_is_no_fault(program, constants):
    assert findings("not_finite", program, *constants) == {}


@pytest.mark.parametrize(
    ("program", "operation", "words"),
    [
        ("Add 0 2, Softmax 3", 1, "a row is masked whole"),
        ("Mul 1 2, Add 0 3", 0, "0 times the infinity of a mask"),
        ("Log 1, Add 0 3", 0, "its argument is zero"),
    ],
)
def test_what_only_looks_like_a_mask_is_a_fault(program, operation, words):
    messages = findings("not_finite", program, -np.inf)
    assert list(messages) == [operation]
    assert words in messages[operation]


def test_bad_input_is_blamed_once():
    messages = findings("not_finite", "Tanh 0, Exp 0, Add 2 3", x=np.where(X, X, np.nan))
    assert list(messages) == [0]
    assert messages[0].endswith("the input %0 is not finite to begin with")


def test_tensors_that_were_not_recorded():
    assert list(findings("not_finite", "Sqrt 0, Tanh 2, Exp 3", hidden=[3])) == [0]
    assert "may have begun earlier" in findings("not_finite", "Sqrt 0, Tanh 2", hidden=[2])[1]


def test_operations_to_keep_in_f32_are_those_that_give_or_take_too_much():
    messages = findings("f16_overflow", "Tanh 0, Mul 0 0, Sqrt 3, Add 4 2")
    assert messages == {
        1: "Mul gives 250000 in %3, which is beyond f16; keep it in f32",
        2: "Sqrt takes 250000 in %3, which is beyond f16; keep it in f32",
    }


def test_mask_may_overflow_unless_it_is_multiplied():
    assert findings("f16_overflow", "Where 1 0 2, Softmax 3", -1e9) == {}
    program = "Sub 3 1, Mul 4 2, Add 0 5, Softmax 6"
    assert list(findings("f16_overflow", program, -1e9, 1.0)) == [1]
