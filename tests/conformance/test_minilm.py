"""`diff` and the canonical form on a real transformer and its real rewrites."""

import difflib
from collections import Counter
from random import Random

import pytest

import irdump

from random_graphs import disguised, with_operation_inserted
from support import corpus

pytestmark = [pytest.mark.conformance, pytest.mark.parametrize("path", corpus("minilm.onnx"))]


def load(path):
    return irdump.load(path, digests=True)


def entries(a, b):
    return [(change.kind, change.field, change.count) for change in irdump.diff(a, b).changes]


def canonical_lines(module):
    return irdump.dumps(irdump.canonical(module)).splitlines()


def test_renamed_and_reordered_is_the_same_and_one_axis_is_one_change(path):
    module = load(path)
    other = disguised(module, Random(0))
    assert entries(module, other) == []
    assert canonical_lines(module) == canonical_lines(other)
    softmax = [operation for operation in other.main.operations if operation.type == "Softmax"][3]
    softmax.attrs = {"axis": 2}
    assert entries(module, other) == [("changed", "attrs.axis", 1)]


def test_one_zeroed_weight_is_one_change(path):
    import onnx

    model = onnx.load(path)
    weight = model.graph.initializer[30]
    weight.raw_data = bytes(len(weight.raw_data))
    assert entries(load(path), disguised(load(model), Random(1))) == [("changed", "digest", 1)]


@pytest.mark.parametrize("kind", ["Identity", "Add"])
def test_insertion_anywhere_is_one_entry_and_a_few_lines(path, kind):
    module = load(path)
    before = canonical_lines(module)
    edges = sorted({read for operation in module.main.operations for read in operation.inputs})
    for operand_id in edges[kind == "Add" :: 2]:
        inserted = with_operation_inserted(module, operand_id, kind)
        assert entries(module, inserted) == [("added", None, 1)], operand_id
        changes = difflib.unified_diff(before, canonical_lines(inserted), n=0)
        assert sum(line[:2] in ("+ ", "- ") for line in changes) <= 20, operand_id


def test_optimiser_is_explained_by_a_few_rewrites(path):
    result = irdump.diff(load(path), load(path.with_name("minilm_optimized.onnx")))
    rewrites = {
        tuple(change.after): change.count for change in result.changes if change.kind == "rewritten"
    }
    assert (rewrites["LayerNormalization",], rewrites["com.microsoft.BiasGelu",]) == (13, 6)
    assert len(result.text().splitlines()) <= 60


def test_quantised_matmuls_are_grouped(path):
    quantised = load(path.with_name("minilm_quantized.onnx"))
    rewrites = [
        change
        for change in irdump.diff(load(path), quantised).changes
        if change.kind == "rewritten"
    ]
    assert [(rewrite.before, rewrite.count) for rewrite in rewrites] == [
        (["MatMul"], 18),
        (["MatMul"] * 3, 6),
    ]
    assert (
        Counter(operation.type for operation in quantised.main.operations)["MatMulInteger"]
        == 18 + 3 * 6
    )
