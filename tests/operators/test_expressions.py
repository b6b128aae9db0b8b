"""Symbolic sizes, beside plain integer arithmetic."""

import operator
from random import Random

import pytest

from irdump.dumpers.reports.formulas import rounded_formula
from irdump.operators.expressions import at_least, least, most, substituted, symbol, symbols_of
from irdump.operators.size_text import (
    dimension_of,
    formula_size,
    formula_text,
    identifiers,
    size_of,
    stated_size,
)

# Each with the least that it is taken to be.
NAMES = {"a": 1, "b": 1, "past": 0, "odd name": 1, "in": 1}
SIGNS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max]


def drawn(random, depth=3):
    """Return an expression, and a function that works it out on plain integers."""
    if not depth or random.random() < 0.15:
        if random.random() < 0.35:
            number = random.choice([-3, -1, 0, 1, 2, 2, 3, 4, 6, 8])
            return number, lambda sizes: number
        name = random.choice(list(NAMES))
        return symbol(name), operator.itemgetter(name)
    sign = random.choice(SIGNS)
    (one, first), (other, second) = drawn(random, depth - 1), drawn(random, depth - 1)
    if sign in (operator.floordiv, operator.mod) and (other == 0 or random.random() < 0.7):
        other = random.choice([2, 3, 4, 8, -2])
        second = lambda sizes: other  # noqa: E731
    size = {min: least, max: most}.get(sign, sign)(one, other)
    return size, lambda sizes: sign(first(sizes), second(sizes))


def cases(seed, count=400):
    """Yield expressions, each with some sizes and what it comes to at them."""
    random = Random(seed)
    for _ in range(count):
        size, plain = drawn(random)
        points = []
        for _ in range(6):
            sizes = {name: low + random.choice([0, 0, 1, 2, 5, 30]) for name, low in NAMES.items()}
            try:
                points.append((sizes, plain(sizes)))
            except ZeroDivisionError:
                continue
        yield size, points


@pytest.mark.parametrize("seed", range(3))
def test_simplified_expression_has_the_value_of_plain_arithmetic(seed):
    for size, points in cases(seed):
        for sizes, number in points:
            assert substituted(size, sizes) == number, (size, sizes)
            assert substituted(substituted(size, {"a": sizes["a"]}), sizes) == number, (size, sizes)


def test_what_is_proved_holds():
    proved = 0
    for size, points in cases(3):
        for bound in (-1, 0, 1, 2):
            is_over, is_under = at_least(size, bound), at_least(bound, size)
            proved += is_over + is_under
            for _, number in points:
                assert (number >= bound or not is_over) and (number <= bound or not is_under), size
    assert proved > 500


def test_text_in_a_shape_reads_back_with_the_same_value():
    for size, points in cases(4):
        again = size if isinstance(size, int) else size_of(dimension_of(size))
        assert [substituted(again, sizes) for sizes, _ in points] == [at for _, at in points], size


def test_formula_is_python_and_reads_back():
    names = identifiers(NAMES)
    for size, points in cases(5):
        text = formula_text(size, names)
        assert rounded_formula(size, {})
        for sizes, number in points:
            renamed = {names[name]: sizes[name] for name in sizes}
            assert eval(text, {}, renamed) == number == substituted(formula_size(text), renamed), (
                text
            )


@pytest.mark.parametrize(
    ("text", "simplest"),
    [
        ("(2*a+b+5)//2", "(b+1)//2+a+2"),
        ("((a+1)//2+1)//2", "(a+3)//4"),
        ("(a*b*6+b*2)//(3*a+1)", "2*b"),
        ("floor(a/2 + 1/2)", "(a+1)//2"),
        ("Max(1, a)", "a"),
        ("min(a+past, a)", "a"),
        ("max(past, 1)", "max(past,1)"),
    ],
)
def test_normal_form(text, simplest):
    assert str(size_of(text)) == simplest


@pytest.mark.parametrize("text", ["a/2", "9**9**9", "a +", "open('x')", "1//0", "(" * 300])
def test_what_is_no_size_is_one_symbol(text):
    assert symbols_of(stated_size(text)) == {text}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("b*s*(10616832+4608*s)", "b * s * (10.6 M + 4.6 k * s)"),
        ("7+3*s*s", "7 + 3 * s**2"),
        ("4000*((h+1)//2)*((w+1)//2)", "about 1.0 k * h * w"),
        # The last term is small at these sizes, and the largest at others.
        ("10**9*(h//2)+4*(h//2)*(h//2)", "about h * (500.0 M + h)"),
    ],
)
def test_formula_for_the_eye(text, shown):
    assert rounded_formula(size_of(text), {"h": 224, "w": 224}) == shown
