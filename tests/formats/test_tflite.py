import hashlib
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump

from flatbuffer_writer import Raw, RawVector, flatbuffer
from support import FIXTURES, assert_round_trips, errors

FOLDER = FIXTURES / "tflite"
MODELS = sorted([*FOLDER.glob("*.tflite"), *FOLDER.glob("*.circle")])
UNARY = {1: [0], 2: [1]}
# As the flatbuffers package writes {"a": [1, -2.5, "x"], "b": True, "c": {"d": None}}.
FLEXBUFFER = bytes.fromhex(
    "61000178000000000300000001000000000020c011000000060e14620063"
    "0064000103010101000003290f0e03010323010b2a6824062401"
)


def model(tensors=({}, {}), operators=(UNARY,), codes=({},), buffers=(), identifier=b"TFL3"):
    subgraph = {0: list(tensors), 1: [0], 2: [1], 3: list(operators)}
    return flatbuffer({1: list(codes), 2: [subgraph], 4: [{}, *buffers]}, identifier)


def only_operation(**parts):
    module = irdump.loads(model(**parts))
    assert_round_trips(module)
    return module.main.operations[0]


def third_tensor(tensor, digests=False, **parts):
    module = irdump.loads(model([{}, {}, tensor], **parts), digests=digests)
    assert_round_trips(module)
    return module.main.operands[2]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_fixture_is_sound_and_never_whole_when_cut(path):
    module = irdump.load(path)
    assert (module.format, errors(module)) == (path.suffix[1:], [])
    data = path.read_bytes()
    # The last bytes may be padding.
    for size in range(8, len(data) - 16, 29):
        with pytest.raises(irdump.ReadError, match="cut short"):
            irdump.loads(data[:size], "tflite")


def test_subgraphs_have_roles():
    module = irdump.load(FOLDER / "while_loop.circle")
    [loop] = [operation for operation in module.main.operations if operation.type == "WHILE"]
    names = [graph.name for graph in module.graphs]
    assert (loop.subgraphs, loop.attrs) == ({"cond": names[1], "body": names[2]}, {})


def test_missing_subgraph_is_a_finding():
    module = irdump.loads(model(operators=[UNARY | {3: 16, 4: {0: 7}}], codes=[{0: 31}]))
    assert module.main.operations[0].subgraphs == {"call": "subgraph_7"}
    assert [finding.rule for finding in errors(module)] == ["missing_subgraph"]


@pytest.mark.parametrize(
    ("code", "identifier", "name"),
    [
        ({0: 3}, b"TFL3", "CONV_2D"),
        ({3: 3}, b"TFL3", "CONV_2D"),
        ({0: 127, 3: 150}, b"TFL3", "GELU"),
        ({0: -2}, b"CIR0", "INSTANCE_NORM"),
        ({0: -2, 3: 254}, b"CIR0", "INSTANCE_NORM"),
        ({0: 32, 1: "My.Op"}, b"TFL3", "My.Op"),
    ],
)
def test_operator_codes(code, identifier, name):
    assert only_operation(codes=[code], identifier=identifier).type == name


def test_what_is_newer_than_the_tables_prints_by_number():
    data = model([{1: 99}, {}], [UNARY | {3: 240, 4: {}}], [{0: 127, 3: 999}])
    with pytest.warns(irdump.IrdumpWarning, match="is new to irdump") as caught:
        graph = irdump.loads(data).main
    [operation] = graph.operations
    assert (operation.type, operation.attrs) == ("BUILTIN_999", {"BuiltinOptions": 240})
    assert (graph.operands[0].dtype, len(caught)) == ("type_99", 3)


@pytest.mark.parametrize(
    ("table", "root"),
    [
        ("Model", {10: 1}),
        ("SubGraph", {2: [{6: 1}]}),
        ("Tensor", {2: [{0: [{11: 1}]}]}),
        ("QuantizationParameters", {2: [{0: [{4: {7: 1}}]}]}),
        ("Operator", {1: [{}], 2: [{3: [{14: 1}]}]}),
        ("OperatorCode", {1: [{4: 1}]}),
        ("Buffer", {4: [{3: 1}]}),
        ("ExternalBuffer", {9: [{5: 1}]}),
        ("SignatureDef", {7: [{5: 1}]}),
        ("BuiltinOptions 1", {1: [{}], 2: [{3: [{3: 1, 4: {9: 1}}]}]}),
    ],
)
def test_field_of_a_newer_schema_gives_a_warning(table, root):
    with pytest.warns(irdump.IrdumpWarning, match=f"{table} has fields that are new to irdump"):
        irdump.loads(flatbuffer({2: [{}]} | root, b"TFL3"))


@pytest.mark.parametrize(
    ("code", "raw", "dtype", "value"),
    [
        (19, b"\x1b", "i2", [-1, -2, 1, 0]),
        (20, b"\x1f\x80", "u4", [15, 1, 0, 8]),
        (21, b"\x38\xb8\x7e\0", "f8e4m3fn", [1.0, -1.0, 448.0, 0.0]),
        (22, b"\x3c\xbc\x7c\0", "f8e5m2", [1.0, -1.0, math.inf, 0.0]),
    ],
)
def test_narrow_types(code, raw, dtype, value):
    operand = third_tensor({0: [4], 1: code, 2: 1}, buffers=[{0: raw}])
    assert (operand.dtype, operand.value) == (dtype, value)


def test_scratch_tensors_of_vela_are_workspace():
    operands = irdump.load(FOLDER / "ethos_scratch.tflite").main.operands
    assert [operand.name for operand in operands if operand.role == "workspace"] == [
        "scratch",
        "scratch_fast",
    ]


def test_options_have_defaults_and_enum_names():
    assert only_operation(operators=[UNARY | {3: 1, 4: {0: 1, 1: 2, 2: 3, 3: 3}}]).attrs == {
        "padding": "VALID",
        "stride_w": 2,
        "stride_h": 3,
        "fused_activation_function": "RELU6",
        "dilation_w_factor": 1,
        "dilation_h_factor": 1,
    }


def test_composite_calls_its_decomposition():
    options = {0: "odml.rms_norm", 1: 0, 2: FLEXBUFFER}
    operation = only_operation(operators=[UNARY | {11: 21, 12: options}])
    assert operation.subgraphs == {"call": "main"}
    assert operation.attrs["composite_attributes"]["b"] is True


@pytest.mark.parametrize(
    ("raw", "attrs"),
    [
        (FLEXBUFFER, {"a": [1, -2.5, "x"], "b": True, "c": {"d": None}}),
        (b"\x01\0\0\0\xff\0\0\0", {"custom_options": b"\x01\0\0\0\xff\0\0\0"}),
        (bytes(5000), {"custom_options": {"size": 5000}}),
        # A vector that holds itself.
        (b"\x01\x00\x28\x02\x28\x01", {"custom_options": b"\x01\x00\x28\x02\x28\x01"}),
    ],
    ids=["flexbuffer", "struct", "large", "loop"],
)
def test_custom_options(raw, attrs):
    assert only_operation(operators=[UNARY | {5: raw}]).attrs == attrs


@given(st.integers(0, len(FLEXBUFFER) - 1), st.integers(0, 255))
def test_damaged_custom_options_still_print(at, byte):
    raw = FLEXBUFFER[:at] + bytes([byte]) + FLEXBUFFER[at + 1 :]
    assert only_operation(operators=[UNARY | {5: raw}]).inputs == [0]


def test_only_minus_one_is_an_omitted_input():
    assert only_operation(operators=[{1: [-1, 0, -2, 9], 2: [1]}]).inputs == [None, 0, -2, 9]


def test_shapes():
    tensors = [{0: [1, 1, 1, 3], 7: [1, -1, -1, 3], 8: 1}, {0: [], 8: 1}, {0: []}, {0: [0], 8: 1}]
    operands = irdump.loads(model(tensors)).main.operands
    assert [operand.shape for operand in operands] == [(1, None, None, 3), (), None, (0,)]
    assert (operands[3].role, operands[3].value) == ("parameter", [])
    assert third_tensor({0: []}).shape == ()


def test_quantization():
    per_tensor = {2: [0.5], 3: RawVector("q", -128)}
    per_channel = {2: [0.5, 0.25], 3: RawVector("q", 0, 1), 6: 3}
    assert third_tensor({4: per_tensor}).quantization == {"scale": 0.5, "zero_point": -128}
    expected = {"scale": [0.5, 0.25], "zero_point": [0, 1], "axis": 3}
    assert third_tensor({4: per_channel}).quantization == expected
    assert third_tensor({4: {}}).quantization is None


def test_values():
    mask = struct.pack("<2f", -math.inf, 2)
    assert third_tensor({0: [2], 2: 1}, buffers=[{0: mask}]).value == [-math.inf, 2.0]
    strings = struct.pack("<4i", 2, 16, 18, 19) + b"hi\xff"
    assert third_tensor({0: [2], 1: 5, 2: 1}, buffers=[{0: strings}]).value == ["hi", b"\xff"]


def test_sparse_indices_count_in_the_digest():
    def sparse(column):
        rows = {0: 1, 2: 3, 3: {0: b"\0\1\1"}, 4: 3, 5: {0: bytes([column])}}
        tensor = {0: [2, 2], 2: 1, 6: {0: [0, 1], 2: [{1: 2}, rows]}}
        return third_tensor(tensor, digests=True, buffers=[{0: struct.pack("<f", 7)}])

    first, other = sparse(0), sparse(1)
    assert (first.layout, first.size, first.value) == ("sparse(2,csr)", 4, None)
    assert first.digest != other.digest
    assert irdump.numbers(other).tolist() == [[0, 7], [0, 0]]


def test_buffer_after_the_flatbuffer():
    weights = bytes(range(100))
    buffer = {1: Raw("Q", 1000), 2: Raw("Q", 100)}
    data = model([{}, {}, {0: [25], 2: 1}], buffers=[buffer]).ljust(1000, b"\0") + weights
    operand = irdump.loads(data, digests=True).main.operands[2]
    assert (operand.size, operand.digest) == (100, hashlib.sha256(weights).hexdigest()[:16])
    with pytest.raises(irdump.ReadError, match="byte 1000: a buffer of 100 bytes runs past"):
        irdump.loads(data[:-1])


def test_signatures_and_equal_graph_names():
    subgraph = {0: [{3: "in:0"}], 1: [0], 2: [0], 4: "twin"}
    signature = {0: [{0: "x"}], 1: [{0: "y"}], 2: "serve", 4: 1}
    first, second = irdump.loads(flatbuffer({2: [subgraph] * 2, 7: [signature]}, b"TFL3")).graphs
    assert (first.name, second.name, first.attrs) == ("twin", "twin#2", {})
    assert second.attrs == {"signature.serve": {"inputs": {"x": "in:0"}, "outputs": {"y": "in:0"}}}


@pytest.mark.parametrize(
    "root",
    [
        {2: [{0: [{}] * 2000}] * 2000},
        {2: [{0: [{3: "n" * 9000}] * 2000}]},
        {1: [{0: 32, 1: "n" * 9000}], 2: [{3: [{}] * 2000}]},
        {1: [{}], 2: [{3: [{1: [0] * 2000}] * 2000}]},
    ],
    ids=["tables", "names", "types", "vectors"],
)
def test_shared_parts_cannot_expand_without_bound(root):
    with pytest.raises(irdump.ReadError, match="expands over 16 times"):
        irdump.loads(flatbuffer(root, b"TFL3"))


@given(st.lists(st.tuples(st.text(max_size=5), st.lists(st.integers(1, 2**31 - 1), max_size=4))))
def test_tensors_read_as_written(tensors):
    operands = irdump.loads(model([{0: shape, 3: name} for name, shape in tensors])).main.operands
    assert [(operand.name, list(operand.shape)) for operand in operands] == tensors
