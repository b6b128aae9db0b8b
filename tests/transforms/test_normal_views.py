"""Views stand for the same elements as numpy's movements, however many follow one another."""

from random import Random

import numpy as np
import pytest

from irdump.transforms.normal.evaluation import Evaluator
from irdump.transforms.normal.nodes import INPUT
from irdump.transforms.normal.products import matmul
from irdump.transforms.normal.steps import Terms


def moved(terms, view, array, random):
    """One random step, taken by both."""
    axis = random.randrange(array.ndim)
    match random.choice("reshape transpose slice slice repeat join add sum linear pad".split()):
        case "reshape":
            first = random.choice([n for n in range(1, array.size + 1) if not array.size % n])
            rest = array.size // first
            second = random.choice([n for n in range(1, rest + 1) if not rest % n])
            shape = first, second, rest // second
            return terms.reshape(view, shape), array.reshape(shape)
        case "transpose":
            order = random.sample(range(3), 3)
            return terms.transpose(view, order), array.transpose(order)
        case "slice":
            cut = range(array.shape[axis])[
                random.randrange(array.shape[axis]) :: random.choice([1, 2, -1])
            ]
            return terms.slice(view, {axis: cut}), array.take(cut, axis)
        case "repeat":
            return terms.concatenate([view, view], axis), np.concatenate([array, array], axis)
        case "join":
            return terms.concatenate([view.times(-2), view], axis), np.concatenate(
                [-2 * array, array], axis
            )
        case "add":
            shift = np.arange(array.shape[-1])
            return terms.add(view, terms.literal(shift, "f32")), array + shift
        case "linear":
            weight = np.arange(array.shape[-1] * 4.0).reshape(-1, 4) % 3 - 1
            return matmul(terms, view, terms.literal(weight, "f32")), array @ weight
        case "sum":
            return terms.add(view, terms.reduce("sum", view, [axis])), array + array.sum(
                axis, keepdims=True
            )
    amounts = [(1, 0) if at == axis else (0, 0) for at in range(3)]
    return terms.pad(view, terms.scalar(0), {axis: (1, 0)}, {}), np.pad(array, amounts)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_a_chain_of_movements(first):
    for seed in range(first, first + 100):
        terms, random, array = Terms(), Random(seed), np.arange(72.0).reshape(4, 3, 6)
        node = terms.node(INPUT, [], array.size, "f32")
        view, evaluator = terms.whole(node, array.shape), Evaluator({node: array.reshape(-1)})
        for _ in range(7):
            view, array = moved(terms, view, array, random)
            np.testing.assert_allclose(
                evaluator.numbers(view), array, 1e-5, 1e-2, err_msg=f"seed {seed}"
            )
