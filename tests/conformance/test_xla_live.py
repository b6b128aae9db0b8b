"""HLO's costs, inferred shapes and memory against XLA itself."""

import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

import irdump

from support import errors

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.filterwarnings("error::irdump.errors.IrdumpWarning"),
]

PROGRAMS = ["attention", "cache", "cnn", "control", "layers", "sorting"]


def random_convolution(random):
    is_plain = random.random() < 0.5
    rank, groups = random.randint(1, 2), random.choice([1, 1, 2])
    kernel = [random.randint(1, 4) for _ in range(rank)]
    window = {
        "size": kernel,
        "pad": [f"{random.randint(-1, 4)}_{random.randint(0, 4)}" for _ in kernel],
        **{
            key: [random.randint(1, 3) for _ in kernel]
            for key in ("stride", "lhs_dilate", "rhs_dilate")
        },
    }
    if is_plain:
        del window["pad"], window["lhs_dilate"]
    spelled = " ".join(f"{key}={'x'.join(map(str, values))}" for key, values in window.items())
    by_batch = random.random() < 0.3
    image = [4, *(random.randint(11, 15) for _ in kernel), 3 if by_batch else 3 * groups]
    axes = "01"[:rank]
    return (
        f"a = f32{image} parameter(0)\nb = f32{[6, 3, *kernel]} parameter(1)\n"
        f"c = convolution(a, b), window={{{spelled}}}, dim_labels=b{axes}f_oi{axes}->bf{axes},"
        f" {'batch' if by_batch else 'feature'}_group_count={groups}"
    )


def random_dot(random):
    batch, shared, left, right = (
        [random.randint(1, 5) for _ in range(random.randint(0, 2))] for _ in range(4)
    )

    def axes(start, sizes):
        return f"{{{','.join(map(str, range(start, start + len(sizes))))}}}"

    return (
        f"a = f32{batch + left + shared} parameter(0)\n"
        f"b = f32{shared + batch + right} parameter(1)\n"
        f"c = dot(a, b), lhs_batch_dims={axes(0, batch)},"
        f" rhs_batch_dims={axes(len(shared), batch)},"
        f" lhs_contracting_dims={axes(len(batch + left), shared)},"
        f" rhs_contracting_dims={axes(0, shared)}"
    )


@pytest.mark.parametrize("make", [random_dot, random_convolution])
def test_macs_and_inferred_shapes_are_those_of_xla(make):
    from jaxlib import _hlo, _jax, xla_client

    client = xla_client.make_cpu_client()
    for seed in range(200):
        text = f"HloModule m\nENTRY e {{\n{make(Random(seed))}\n}}"
        theirs, ours = _hlo.hlo_module_from_text(text), irdump.loads(text)
        flops = _jax.hlo_module_cost_analysis(client, theirs).get("flops", 0)
        # XLA leaves out the taps on padding, which every other dialect counts.
        assert "pad=" in text or 2 * irdump.summarize(ours).macs == flops, text
        printed = irdump.loads(theirs.to_string())
        assert ours.main.operands[-1].shape == printed.main.operands[-1].shape, text


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """XLA reads its flags once, so another process compiles the programs."""
    folder = tmp_path_factory.mktemp("dumps")
    script = Path(__file__).parents[1] / "helpers/jax_programs.py"
    flags = {"XLA_FLAGS": f"--xla_dump_to={folder} --xla_dump_hlo_as_text", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, script, folder], check=True, env=os.environ | flags)
    return folder


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_peak_is_within_the_total_with_or_without_the_plan(dumps, name):
    (path,) = dumps.glob(f"*.jit_{name}.*after_optimizations.txt")
    planned = irdump.load(path)
    total = sum(arena.size for arena in planned.arenas)
    assert errors(planned) == []
    for module in (planned, irdump.loads(path.read_text())):
        assert total / 2 < max(graph.peak_bytes for graph in irdump.memory(module).graphs) <= total


@pytest.mark.parametrize("name", ["attention", "cnn", "layers"])
def test_every_form_of_a_program_has_the_same_macs(dumps, name):
    paths = [dumps / f"{name}.mlir", *sorted(dumps.glob(f"*.jit_{name}.*_optimizations.txt"))]
    summaries = [irdump.summarize(irdump.load(path)) for path in paths]
    assert [summary.macs_unknown for summary in summaries] == [0, 0, 0]
    stablehlo, lowered, compiled = (summary.macs for summary in summaries)
    assert stablehlo == lowered > 0
    # The CPU's compiler makes the gradient of a grouped convolution a dense one.
    assert compiled > lowered if name == "cnn" else compiled == lowered


def test_both_passes_of_a_layer_have_its_scope_and_its_line(dumps):
    (path,) = dumps.glob("*.jit_attention.before_optimizations.txt")
    dots = [operation for operation in irdump.load(path).main.operations if operation.type == "dot"]
    assert {(dot.scope, dot.phase) for dot in dots} == {
        (("net", f"layer_{number}"), phase)
        for number in (0, 1)
        for phase in ("forward", "backward")
    }
    assert all("jax_programs.py:" in dot.location for dot in dots)
