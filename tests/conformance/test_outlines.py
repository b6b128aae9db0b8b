"""Outlines and compact listings of real models, and the manual's examples against onnx itself."""

import lzma
from random import Random

import pytest

import irdump

from layered_graphs import shuffled, stripped
from support import FIXTURES, corpus, load_quietly, run, samples

pytestmark = pytest.mark.conformance


def rows(root):
    found = [root]
    for row in found:
        found += row.blocks
    return found


def most_repeats(module):
    return max(row.repeats for row in rows(irdump.outline(module)) if row.operations > 20)


@pytest.mark.parametrize("path", corpus("minilm*.onnx"))
def test_minilm_has_six_layers_without_its_names_and_in_any_order(path):
    module = stripped(irdump.load(path))
    assert most_repeats(module) == most_repeats(shuffled(module, Random(1))) == 6


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_minilm_on_one_screen(path):
    sizes = ["--infer-shapes", "--dim", "batch_size=1", "--dim", "sequence_length=128"]
    lines = run("outline", path, *sizes).stdout.splitlines()
    assert len(lines) < 60
    assert any(line.split()[:3] == ["encoder/layer.{0..5}", "x", "6"] for line in lines)
    listing = irdump.dumps(irdump.load(path), "compact").splitlines()
    assert len(listing) <= 70
    assert max(map(len, listing)) <= 120


@pytest.mark.parametrize("path", samples("*/large/smollm2_6_layers*.xz"))
def test_language_model(path):
    data = lzma.decompress(path.read_bytes())
    module = load_quietly(data)
    assert len(run("outline", "-", input=data).stdout.splitlines()) < 60
    layers = [row for row in rows(irdump.outline(module)) if row.name.startswith("layers.")]
    assert sum(row.repeats for row in layers) == 6
    assert most_repeats(stripped(module)) == 6
    part = irdump.select(module, scope="*layers.3.self_attn").main
    assert {operation.scope[2:4] for operation in part.operations} == {("layers.3", "self_attn")}


@pytest.mark.parametrize("name", ["net.onnx", "net_quantized.onnx"])
def test_examples_agree_with_onnx(name):
    import onnx

    path = FIXTURES / "examples" / name
    graph, theirs = irdump.load(path).main, onnx.load(path).graph

    def names(ids):
        return [graph.operand(operand_id).name for operand_id in ids]

    assert [(op.type, names(op.inputs), names(op.outputs)) for op in graph.operations] == [
        (node.op_type, node.input, node.output) for node in theirs.node
    ]
