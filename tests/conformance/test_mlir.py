"""Every MLIR sample, and programs that JAX lowers here, against MLIR's own bindings."""

import json

import pytest

import irdump

from mlir_truth import Score, facts
from support import assert_round_trips, samples

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("error::irdump.IrdumpWarning")]

# These move from the attributes to the operands, the subgraphs or the graph.
MOVED = {
    "value",
    "values",
    "torch.onnx.value",
    "initial_value",
    "callee",
    "decomposition",
    "entry_points",
}


@pytest.mark.parametrize("path", samples("mlir/samples/*.mlir"))
def test_sample(path):
    module = irdump.load(path, digests=True)
    truth = json.loads(path.with_name(f"{path.name.split('.')[0]}.truth.json").read_text())
    score = Score(module, truth)
    assert (score.wrong, score.left_out) == ([], [])
    assert irdump.check(module) == []
    assert_round_trips(module)
    for fact, operation in score.pairs:
        if "generic" in path.name and "attributes" in fact:
            assert set(fact["attributes"]) - MOVED <= operation.attrs.keys()
        # An operation that is not printed got its position from the parser, in the file `-`.
        frames = fact.get("location", {}).get("frames")
        if frames and not frames[0].startswith("-:"):
            assert operation.location == frames[0].rpartition(":")[0]


@pytest.mark.parametrize("path", samples("xla/samples/*.stablehlo.mlir"))
def test_stablehlo_has_the_macs_of_its_hlo(path):
    hlo = path.with_name(path.name.replace("stablehlo.mlir", "before_optimizations.txt"))
    assert irdump.summarize(irdump.load(path)).macs == irdump.summarize(irdump.load(hlo)).macs


def recurrent_training(jax, jnp):
    """A gated cell in a scan, with rematerialisation, under a gradient."""

    def loss(weights, tokens):
        @jax.checkpoint
        def cell(state, token):
            with jax.named_scope("gate"):
                gate = jax.nn.sigmoid(jnp.concatenate([state, token], -1) @ weights["gate"])
            return gate * jnp.tanh(state @ weights["state"]), gate.max()

        state, peaks = jax.lax.scan(cell, jnp.zeros((2, 8)), tokens)
        return jnp.sum(state**2) + jnp.cumsum(peaks)[-1]

    weights = {"gate": jnp.ones((12, 8)), "state": jnp.ones((8, 8))}
    return jax.value_and_grad(loss), (weights, jnp.ones((5, 2, 4)))


def convolution_training(jax, jnp):
    """Strided, grouped and transposed convolutions with pooling, and their gradients."""

    def loss(first, second, image):
        with jax.named_scope("down"):
            hidden = jax.lax.conv_general_dilated(
                image, first, (2, 2), "SAME", rhs_dilation=(1, 2), feature_group_count=2
            )
        window = (1, 1, 2, 2)
        hidden = jax.lax.reduce_window(hidden, -jnp.inf, jax.lax.max, window, window, "VALID")
        with jax.named_scope("up"):
            hidden = jax.lax.conv_transpose(hidden.transpose(0, 2, 3, 1), second, (2, 2), "SAME")
        return jnp.flip(hidden, 1)[:, ::2].astype(jnp.bfloat16).sum().astype(jnp.float32)

    arguments = jnp.ones((6, 2, 3, 3)), jnp.ones((3, 3, 6, 5)), jnp.ones((2, 4, 12, 12))
    return jax.grad(loss, (0, 1, 2)), arguments


def routing(jax, jnp):
    """Sorting, gathering, scattering, branches, an open loop, random numbers and a transform."""

    def route(scores, experts, key):
        best, chosen = jax.lax.top_k(scores + jax.random.normal(key, scores.shape), 2)
        mixed = jnp.einsum("tk,tkij,tj->ti", best, experts[chosen], scores)
        load = jnp.zeros(4).at[chosen.ravel()].add(1.0)
        mixed = jax.lax.fori_loop(0, 3, lambda _, rows: rows @ experts[0], mixed)
        mixed = jax.lax.switch(load.argmax(), [jnp.sin, lambda rows: rows @ experts[1]], mixed)
        left = jax.lax.while_loop(lambda rest: rest.sum() > 1, lambda rest: rest / 2, load)
        return jnp.fft.rfft(mixed).real, jnp.argsort(left), jax.lax.reduce_precision(left, 5, 3)

    return route, (jnp.ones((6, 4)), jnp.ones((4, 4, 4)), jax.random.key(0))


@pytest.mark.parametrize("program", [recurrent_training, convolution_training, routing])
def test_program_lowered_by_jax(program):
    import jax

    function, arguments = program(jax, jax.numpy)
    lowered = jax.jit(function).lower(*arguments)
    live = lowered.compiler_ir().operation
    truth = facts(live)
    forms = [
        irdump.loads(live.get_asm(enable_debug_info=True, print_generic_op_form=is_generic))
        for is_generic in (False, True)
    ]
    for module in forms:
        score = Score(module, truth)
        assert (score.wrong, score.left_out) == ([], [])
        assert score.total.total() > 30
        assert irdump.check(module) == []
    assert irdump.diff(*forms).equal, irdump.diff(*forms).text()

    hlo = irdump.loads(lowered.as_text("hlo", debug_info=True))
    assert irdump.summarize(forms[0]).macs == irdump.summarize(hlo).macs > 0
    assert products(forms[0], "stablehlo.dot_general", "stablehlo.convolution") == products(
        hlo, "dot", "convolution"
    )


def products(module, *types):
    """Return the scope and source line of each product."""
    operations = [operation for graph in module.graphs for operation in graph.operations]
    return {(found.scope[-1:], found.location) for found in operations if found.type in types}
