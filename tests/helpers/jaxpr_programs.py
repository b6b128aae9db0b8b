"""Small JAX programs, and their jaxprs as plain data. Run it to record fixtures/jaxpr."""

import json
import sys
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax import lax


def ones(*shape):
    return np.ones(shape, np.float32)


@jax.jit
def mix(x):
    return jnp.tanh(x @ x.T) @ x


def control(x, weight):
    y = mix(x) + mix(x * 2) + ones(4, 4)
    y = lax.cond(y.sum() > 0, lambda y: y * 2, lambda y: y @ weight, y)
    row, _ = lax.scan(lambda row, other: (row @ weight + other, row.max()), y[0], y)
    return row, lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] @ weight), (0, y))[1]


def encoder_loss(weights, x):
    for number, (query, value) in enumerate(weights):
        with jax.named_scope(f"layer_{number}"):
            scores = jax.nn.softmax(jnp.einsum("btd,bsd->bts", x @ query, x))
            x = x + jax.nn.relu(scores @ (x @ value))
    return (x**2).mean()


def cnn_loss(weights, x):
    hidden = jax.nn.relu(lax.conv(x, weights[0], (2, 2), "SAME"))
    hidden = lax.conv_general_dilated(hidden, weights[1], (1, 1), "SAME", feature_group_count=8)
    return lax.reduce_window(hidden, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").sum()


def scanned_loss(weights, x):
    layer = jax.checkpoint(lambda state, weight: (jnp.tanh(state @ weight), None))
    return (lax.scan(layer, x, weights)[0] @ weights[0]).sum()


def oddities(x, key):
    jax.debug.print("a ] {x} ; in (", x=x)
    reference = jax.new_ref(x)
    reference[0] = x[1]
    picked = reference[...][jnp.array([0, 1])].at[jnp.array([0])].add(1.0)
    noise = jax.random.normal(key, (2,)).astype(jnp.bfloat16)
    return jnp.pad(picked, 1), noise, 1.0, lax.top_k(x, 2)[0], jnp.where(x > 0, x, jnp.nan)


def chain(x):
    """It has enough variables for one to be called `in`."""
    for _ in range(240):
        x = jnp.sin(x)
    return jnp.concatenate([x] * 40) @ x.T


PROGRAMS = {
    "control": (control, ones(4, 4), ones(4, 4)),
    "encoder": (jax.grad(encoder_loss), [(ones(8, 8), ones(8, 8))] * 2, ones(2, 5, 8)),
    "cnn": (jax.grad(cnn_loss), [ones(8, 3, 3, 3), ones(8, 1, 3, 3)], ones(2, 3, 8, 8)),
    "scanned": (jax.grad(scanned_loss), ones(5, 8, 8), ones(4, 8)),
    "oddities": (oddities, ones(4, 4), jax.random.key(0)),
    "chain": (chain, ones(2, 3)),
}


def facts(jaxpr):
    """Return each equation with its arguments' numbers, its results' types and what it holds."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    numbers = {variable: at for at, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

    def number(atom):
        return None if isinstance(atom, jax.extend.core.Literal) else numbers[atom]

    equations = []
    for equation in jaxpr.eqns:
        inner = [
            facts(part)
            for _, value in sorted(equation.params.items())
            for part in (value if type(value) is tuple else [value])
            if isinstance(part, jax.extend.core.Jaxpr | jax.extend.core.ClosedJaxpr)
        ]
        types = [[str(out.aval.dtype), list(out.aval.shape)] for out in equation.outvars]
        equations.append([equation.primitive.name, [*map(number, equation.invars)], types, inner])
        for result in equation.outvars:
            numbers[result] = len(numbers)
    return {"equations": equations, "outputs": [*map(number, jaxpr.outvars)]}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (function, *arguments) in PROGRAMS.items():
        jaxpr = jax.make_jaxpr(function)(*arguments)
        has_origins = name == "encoder"
        text = jaxpr.pretty_print(source_info=has_origins, name_stack=has_origins)
        (folder / f"{name}.txt").write_text(text.replace(f"{Path(__file__).parent}/", "") + "\n")
        (folder / f"{name}.truth.json").write_text(json.dumps(facts(jaxpr)) + "\n")
        (folder / f"{name}.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
