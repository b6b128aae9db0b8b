"""Core ML: recorded models, Apple's compiler's text, and models that coremltools makes here."""

import json
import sys

import pytest

import irdump
from irdump.model.contents import digest_of

from coreml_facts import assert_agrees
from support import ROOT, assert_round_trips, errors, load_quietly, readable_diff, samples

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("path", samples("coreml/samples/*.mlpackage"))
def test_agrees_with_recorded_facts(path):
    module = irdump.load(path, digests=True)
    assert_agrees(module, json.loads(path.with_suffix(".truth.json").read_text()))
    assert irdump.summarize(module).macs_unknown == 0 or "attention" in path.name
    assert_round_trips(module)


@pytest.mark.parametrize("path", samples("coreml/public/*.mlmodelc"))
def test_compiled_text(path):
    module = load_quietly(path)
    assert errors(module) == []
    assert_round_trips(module)
    if (specification := path.with_suffix(".mlmodel")).exists():
        other = load_quietly(specification)
        # The compiler sorts the inputs by name.
        other.main.inputs.sort(key=lambda given: other.main.operand(given).name)
        assert readable_diff(module, other).equal


@pytest.fixture(scope="module")
def ct():
    with pytest.MonkeyPatch.context() as patch:
        # It imports this if it is installed, which is slow, and fails without its dependencies.
        patch.setitem(sys.modules, "executorch", None)
        import coremltools

        return coremltools


def test_table_of_arguments_is_current(ct):
    from runpy import run_path

    script = run_path(str(ROOT / "scripts/generate_mil_arguments.py"))
    assert script["table"]() == script["TARGET"].read_text()


def network(ct, weights):
    """Every kind of product, with `weights` noting the arrays that go into it."""
    import numpy
    from coremltools.converters.mil import Builder as mb

    random = numpy.random.default_rng(0)

    def weight(*shape):
        weights.append(random.normal(size=shape).astype("float32"))
        return weights[-1]

    @mb.program([mb.TensorSpec((2, 4, 6, 6))], opset_version=ct.target.iOS18)
    def main(x):
        x = mb.conv(x=x, weight=weight(8, 2, 3, 3), groups=2, pad_type="same")
        x = mb.conv_transpose(x=x, weight=weight(8, 3, 2, 2), strides=[2, 2])
        x = mb.linear(x=x, weight=weight(10, 12))
        x = mb.scaled_dot_product_attention(query=x, key=x, value=x)
        x = mb.matmul(x=x, y=weight(12, 5), transpose_x=True)
        x = mb.einsum(values=(x, weight(2, 5, 10, 7)), equation="nchw,nwhu->nchu")
        x = mb.reshape(x=x, shape=[30, 2, 7])
        states = {"initial_h": weight(2, 12), "initial_c": weight(2, 12)}
        cells = {
            f"weight_{kind}{way}": weight(24, size)
            for kind, size in (("ih", 7), ("hh", 6))
            for way in ("", "_back")
        }
        x, _, _ = mb.lstm(x=x, **states, **cells, direction="bidirectional", output_sequence=True)
        return mb.rnn(x=x, initial_h=weight(2, 9), weight_ih=weight(9, 12), weight_hh=weight(9, 9))

    return ct.convert(
        main,
        minimum_deployment_target=ct.target.iOS18,
        compute_precision=ct.precision.FLOAT32,
        pass_pipeline=ct.PassPipeline.EMPTY,
        skip_model_load=True,
    )


MACS = {
    "conv": 2 * 8 * 36 * 18,
    "conv_transpose": 2 * 8 * 36 * 12,
    "linear": 2 * 3 * 12 * 12 * 10,
    "scaled_dot_product_attention": 2 * 6 * 12 * 12 * 10,
    "matmul": 6 * 10 * 12 * 5,
    "einsum": 6 * 10 * 5 * 7,
    "lstm": 60 * 2 * 24 * 13,
    "rnn": 60 * 9 * 21,
}


def assert_wired_as_specified(module, model):
    function = model.get_spec().mlProgram.functions["main"]
    stated = function.block_specializations[function.opset].operations
    constants = {node.outputs[0].name for node in stated if node.type == "const"}
    graph = module.main
    nodes = [node for node in stated if node.type != "const"]
    for operation, node in zip(graph.operations, nodes, strict=True):
        assert operation.type == node.type
        results = [graph.operand(result) for result in operation.outputs]
        assert [(result.name, [*result.shape]) for result in results] == [
            (result.name, [size.constant.size for size in result.type.tensorType.dimensions])
            for result in node.outputs
        ]
        bound = {binding.name for key in node.inputs for binding in node.inputs[key].arguments}
        read = {graph.operand(taken).name or "" for taken in operation.inputs}
        assert bound - constants - {""} <= read <= bound
        assert {*operation.attrs, *operation.notes["arguments"]} == set(node.inputs)
    assert errors(module) == []
    assert irdump.summarize(module).macs_by_type == MACS


def test_a_fresh_model_plain_and_compressed(ct, tmp_path):
    weights = []
    model = network(ct, weights)
    model.save(str(tmp_path / "plain.mlpackage"))
    module = irdump.load(tmp_path / "plain.mlpackage", digests=True)
    assert_wired_as_specified(module, model)
    digests = {operand.digest for operand in module.main.operands}
    assert {digest_of([array.tobytes()]) for array in weights} <= digests

    optimize = ct.optimize.coreml
    for name, compress, config in (
        ("u3", optimize.palettize_weights, optimize.OpPalettizerConfig("uniform", 3)),
        ("i4", optimize.linear_quantize_weights, optimize.OpLinearQuantizerConfig(dtype="int4")),
        ("u1", optimize.prune_weights, optimize.OpMagnitudePrunerConfig(target_sparsity=0.6)),
    ):
        config.weight_threshold = 100
        smaller = compress(model, optimize.OptimizationConfig(config))
        smaller.save(str(tmp_path / f"{name}.mlpackage"))
        module = irdump.load(tmp_path / f"{name}.mlpackage", digests=True)
        assert_wired_as_specified(module, smaller)
        assert name in [kind.dtype for kind in irdump.summarize(module).weights]
