"""Weights that are shared, that lie in another file, or whose scales are another tensor."""

import hashlib
import struct

import pytest

import irdump

from flatbuffer_writer import Raw, flatbuffer
from support import FIXTURES, assert_round_trips, errors, load_quietly

FOLDER = FIXTURES / "tflite"
FULLY_CONNECTED = {0: 9}
BLOCKWISE, MULTI_AXIS = 2, 3


def external_model(path, places, location="weights.bin", packing=""):
    """Write a model whose outputs are the f32[8] tensors at those offsets and lengths."""
    buffers = [
        {0: 7 + at, 2: Raw("Q", offset), 3: Raw("Q", length), 4: packing}
        for at, (offset, length) in enumerate(places)
    ]
    tensors = [{0: [8], 3: f"w{at}", 10: 7 + at} for at in range(len(places))]
    subgraph = {0: tensors, 2: list(range(len(places)))}
    path.write_bytes(flatbuffer({2: [subgraph], 8: [{0: location}], 9: buffers}, b"TFL3"))
    return path


def test_external_weight_is_a_parameter_with_a_digest():
    weight = irdump.load(FOLDER / "external_buffer.tflite", digests=True).main.operands[1]
    digest = hashlib.sha256((FOLDER / "weights.bin").read_bytes()[:512]).hexdigest()[:16]
    assert (weight.role, weight.size, weight.digest) == ("parameter", 512, digest)
    assert weight.external == {"location": "weights.bin", "offset": 0, "length": 512}


def test_external_weights_differ_by_their_bytes_and_not_by_their_place(tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(64) + bytes(range(32)))
    first, moved, other = (
        irdump.load(external_model(tmp_path / f"{offset}.tflite", [(offset, 32)]), digests=True)
        for offset in (0, 32, 64)
    )
    assert (irdump.diff(first, moved).equal, irdump.diff(first, other).equal) == (True, False)


@pytest.mark.parametrize(
    ("location", "stored", "warning", "finding"),
    [
        ("absent.bin", 32, "is missing", ("weight_file", "warning")),
        ("../weights.bin", 32, "is not a path within", ("weight_file", "warning")),
        ("weights.bin", 20, "does not hold all the bytes", ("stored_size", "error")),
    ],
)
def test_weight_file_that_falls_short(tmp_path, location, stored, warning, finding):
    (tmp_path / "weights.bin").write_bytes(bytes(stored))
    path = external_model(tmp_path / "model.tflite", [(0, 32)], location)
    with pytest.warns(irdump.IrdumpWarning, match=warning):
        module = irdump.load(path, digests=True)
    assert (module.main.operands[0].size, module.main.operands[0].digest) == (32, None)
    assert [found[:2] for found in irdump.check(module)] == [finding]


def test_packed_external_weight_has_a_layout(tmp_path):
    module = load_quietly(external_model(tmp_path / "model.tflite", [(0, 20)], packing="tiled"))
    assert (module.main.operands[0].layout, errors(module)) == ("tiled", [])


def test_shared_buffer_counts_once():
    module = irdump.load(FOLDER / "shared_buffer.tflite")
    assert [graph.operands[1].storage for graph in module.graphs] == ["buffer_1"] * 2
    assert irdump.outline(module).weight_bytes == 2048


def test_buffers_at_one_offset_are_shared_and_a_variable_is_not(tmp_path):
    buffers = [{}, *[{1: Raw("Q", offset), 2: Raw("Q", 100)} for offset in (1000, 1100, 1000)]]
    tensors = [{0: [25], 2: 1}, {0: [25], 2: 2}, {0: [25], 2: 3}, {0: [25], 2: 2, 5: 1}]
    data = flatbuffer({2: [{0: tensors}], 4: buffers}, b"TFL3").ljust(1200, b"\0")
    storages = [operand.storage for operand in irdump.loads(data).main.operands]
    assert storages == ["buffer_1", None, "buffer_1", None]
    external = load_quietly(external_model(tmp_path / "model.tflite", [(0, 32), (32, 32), (0, 32)]))
    first, second, third = (operand.storage for operand in external.main.operands)
    assert first == third != second


def scaled_model(first, second, operators, kind=BLOCKWISE, scales=(0.5, 0.25, 1, 2), fields=None):
    """Return a module with two i4[2,64] weights, whose scales are `first` and `second`."""
    weights = [
        {
            0: [2, 64],
            1: 17,
            2: 1,
            3: name,
            4: {4: kind, 5: {0: index, 1: -1, 2: 32} | (fields or {})},
        }
        for name, index in (("v", first), ("w", second))
    ]
    tensors = [
        {0: [1, 64], 3: "x"},
        *weights,
        {0: [len(scales)], 1: 1, 2: 2, 3: "s"},
        {0: [4], 1: 1, 2: 3, 3: "t"},
        {0: [1, 2], 3: "y"},
        {0: [1, 2], 3: "z"},
    ]
    halves = [struct.pack(f"<{len(values)}e", *values) for values in (scales, (3, 4, 5, 6))]
    root = {
        1: [FULLY_CONNECTED, {0: 32, 1: "Both"}],
        2: [{0: tensors, 1: [0], 2: [5, 6], 3: operators}],
        4: [{}, {0: bytes(64)}, *[{0: raw} for raw in halves]],
    }
    module = irdump.loads(flatbuffer(root, b"TFL3"), digests=True)
    assert_round_trips(module)
    return module


APART = [{1: [0, 1], 2: [5]}, {1: [0, 2], 2: [6]}]
TOGETHER = [{0: 1, 1: [0, 1, 2], 2: [5, 6]}]


def test_block_scales_are_wiring():
    module = scaled_model(3, 4, APART)
    assert module.main.operands[1].quantization == {"block_size": 32}
    assert [operation.dependencies for operation in module.main.operations] == [[3], [4]]
    assert irdump.check(module) == []
    part = irdump.select(module, upstream="z")
    assert {operand.name for operand in part.main.operands} >= {"w", "t"}


@pytest.mark.parametrize("operators", [APART, TOGETHER], ids=["apart", "together"])
def test_swapped_scales_are_a_difference(operators):
    assert not irdump.diff(scaled_model(3, 4, operators), scaled_model(4, 3, operators)).equal


@pytest.mark.parametrize("operators", [APART, TOGETHER], ids=["apart", "together"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scales": (1, 1, 0, 1)}, 'has a scale of zero: element 2 of %3 "s"'),
        ({"scales": (1, 1, 1)}, 'in blocks of 32 takes 4 scales, and %3 "s" has 3'),
        ({"fields": {2: -1}}, "has the block size -1"),
        ({"kind": MULTI_AXIS, "fields": {2: 0, 3: [0]}}, "along the axes [0] takes 2 scales"),
        ({"kind": MULTI_AXIS, "fields": {2: 0, 3: [0, 2]}}, "axes [0, 2], and is [2,64]"),
    ],
)
def test_scales_that_do_not_fit(operators, changes, message):
    finding = errors(scaled_model(3, 4, operators, **changes))[0]
    assert (finding.rule, finding.operand) == ("quantization", 1)
    assert message in finding.message


def test_multi_axis_scales_that_fit():
    module = scaled_model(3, 3, APART, MULTI_AXIS, scales=(1, 2), fields={2: 0, 3: [0]})
    assert module.main.operands[1].quantization == {"block_size": 0, "quantized_dimensions": [0]}
    assert errors(module) == []


def test_scales_that_name_no_tensor():
    assert [finding.rule for finding in errors(scaled_model(3, 99, APART))] == ["input_id_range"]
