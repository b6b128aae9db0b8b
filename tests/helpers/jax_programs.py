"""Compiles small JAX programs, and writes their StableHLO to the folder that is given."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def descend(loss, weights):
    return jax.tree.map(lambda weight, slope: weight - slope, weights, jax.grad(loss)(weights))


def attention(weights, x):
    def loss(weights):
        hidden = x
        for number, (query, value) in enumerate(weights):
            with jax.named_scope("net"), jax.named_scope(f"layer_{number}"):
                scores = jax.nn.softmax(jnp.einsum("btd,bsd->bts", hidden @ query, hidden))
                hidden = hidden + scores @ (hidden @ value)
        return (hidden**2).mean()

    return descend(loss, weights)


def cnn(weights, x):
    def loss(weights):
        hidden = jax.nn.relu(lax.conv(x, weights[0], (2, 2), "SAME"))
        hidden = lax.conv_general_dilated(hidden, weights[1], (1, 1), "SAME", feature_group_count=8)
        return (hidden**2).mean()

    return descend(loss, weights)


def layers(weights, x):
    def loss(weights):
        return lax.scan(lambda state, weight: (jnp.tanh(state @ weight), None), x, weights)[0].sum()

    return descend(loss, weights)


def cache(keys, row):
    def write(at, keys):
        return keys.at[at].set(row * at).at[jnp.array([1, 5]) + at].add(row)

    return lax.fori_loop(0, 20, write, keys)


def control(x, y):
    x = lax.cond(x.sum() > 0, lambda: jnp.exp(x) + y, lambda: x * jnp.cumsum(y, 0))
    return lax.while_loop(lambda x: x.max() < 100, lambda x: x * 2 + y, x)


def sorting(x, y):
    return jnp.sort(x * y), jnp.argsort(x + y), lax.top_k(y, 4)


def ones(*shape):
    return np.ones(shape, np.float32)


for function, *arguments in [
    (attention, [(ones(32, 32), ones(32, 32))] * 2, ones(4, 16, 32)),
    (cnn, [ones(8, 3, 3, 3), ones(8, 1, 3, 3)], ones(2, 3, 16, 16)),
    (layers, ones(5, 64, 64), ones(32, 64)),
    (cache, ones(64, 256), ones(256)),
    (control, ones(64, 64), ones(64, 64)),
    (sorting, ones(64, 64), ones(64, 64)),
]:
    lowered = jax.jit(function, donate_argnums=0).lower(*arguments)
    Path(sys.argv[1], f"{function.__name__}.mlir").write_text(lowered.as_text())
    lowered.compile()
