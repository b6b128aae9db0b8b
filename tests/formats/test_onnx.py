"""The ONNX adapter, on fixtures and on models that are encoded here, field by field."""

import hashlib
import json
import math
import struct
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump
from irdump.formats.onnx import detect
from irdump.formats.onnx.attributes import MAX_KEPT_BYTES
from irdump.limits import MAX_GRAPH_DEPTH
from irdump.model import CALL, Ref, exact
from irdump.plugin.source import Source

from onnx_writer import (
    F16,
    F32,
    I8,
    I64,
    STRING,
    attribute,
    branch,
    declared,
    field,
    model,
    node,
    pairs,
    tensor,
    varint,
)
from support import FIXTURES, assert_round_trips, errors, run

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")

FOLDER = FIXTURES / "onnx"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def external(**place):
    return field(5, tensor("w", F32, [20], pairs(13, **place) + field(14, 1)))


def graph(*parts, **options):
    return irdump.loads(model(*parts), **options).main


def names(graph, ids):
    return ["" if number is None else graph.operand(number).name for number in ids]


def by_name(graph):
    return {operand.name: operand for operand in graph.operands}


def sha(raw):
    return hashlib.sha256(raw).hexdigest()[:16]


@pytest.mark.parametrize("name", EXPECTED)
def test_fixture_has_the_nodes_that_onnx_reads(name):
    module = irdump.load(FOLDER / name)
    found = [
        [
            f"{', '.join(names(graph, op.outputs))} = {op.type.rpartition('.')[2]}"
            f"({', '.join(names(graph, op.inputs))})"
            for op in graph.operations
        ]
        for graph in module.graphs
    ]
    assert found == EXPECTED[name]
    assert all(op.step is None for op in module.main.operations)
    assert name == "seven_faults.onnx" or errors(module) == []


def test_seven_faults_are_found_in_one_run():
    module = irdump.load(FOLDER / "seven_faults.onnx")
    assert [(finding.rule, finding.operation) for finding in errors(module)] == [
        ("read_before_write", 0),
        ("read_before_write", 1),
        ("reassigned", 3),
        ("never_written", None),
        ("shape_mismatch", 4),
        ("type_mismatch", 5),
        ("unknown_attribute", 6),
    ]


NAMES = st.lists(st.text("ab/:é", max_size=2), max_size=3)


@given(
    st.lists(st.tuples(NAMES, NAMES, st.sampled_from(["", "n"]), st.sampled_from(["", "d" * 5000])))
)
def test_any_wiring_is_kept(nodes):
    encoded = [
        node("Op", inputs, outputs, field(3, name) if name else b"", field(6, doc))
        for inputs, outputs, name, doc in nodes
    ]
    read = graph(field(2, "g"), *encoded)
    assert nodes == [
        (names(read, op.inputs), names(read, op.outputs), op.name or "", op.notes.get("doc", ""))
        for op in read.operations
    ]
    assert len(by_name(read)) == len(read.operands)


def test_long_chain_in_reverse_finds_its_producers():
    nodes = [node("Relu", [f"v{at}"], [f"v{at + 1}"]) for at in reversed(range(2500))]
    read = graph(*nodes, declared(11, "v0", 2), *[declared(13, f"v{at}", at) for at in range(2501)])
    assert [op.id for op in read.operations] == list(range(2500))
    assert read.operations[0].inputs == read.operations[1].outputs
    assert len(read.operands) == 2501
    assert (by_name(read)["v0"].shape, by_name(read)["v2500"].shape) == ((2,), (2500,))


def test_names_that_are_not_utf8_stay_apart():
    module = irdump.loads(model(node(b"\xfe", [b"\xff", "\\xff"], ["y"], field(3, b"\xc3"))))
    assert len(set(module.main.operations[0].inputs)) == 2
    assert_round_trips(module)


def test_attribute_values_keep_their_bits():
    numbers, strings = irdump.load(FOLDER / "attributes.onnx").main.operations[:2]
    floats = struct.unpack("5f", struct.pack("5f", -0.0, 1e-45, 1 / 3, -math.inf, math.nan))
    assert exact(numbers.attrs) == exact({"f": 2.0, "i": -(2**63), "floats": floats, "ints": []})
    assert strings.attrs["vocabulary"] == b"\x00\xff\xfe"


def test_equal_attributes_are_not_shared():
    first, second = graph(*[node("T", [], [], attribute("p", 7, field(8, 1, 0)))] * 2).operations
    first.attrs["p"].append(2)
    assert second.attrs == {"p": [1, 0]}


def test_attribute_of_the_first_ir_version_has_no_type():
    read = graph(node("Elu", [], [], field(5, field(1, "alpha") + field(2, 0.5))))
    assert read.operations[0].attrs == {"alpha": 0.5}


def test_only_standard_operators_name_dtypes():
    to = attribute("to", 2, field(3, F16))
    read = graph(
        node("Cast", [], [], to), node("Send", [], [], to, field(7, "demo"), field(8, "v"))
    )
    assert [op.attrs for op in read.operations] == [{"to": "f16"}, {"to": F16, "overload": "v"}]


def test_huge_string_attribute_counts_as_a_weight():
    blob = bytes(MAX_KEPT_BYTES + 1)
    read = graph(node("EPContext", [], [], attribute("cache", 3, field(4, blob))), digests=True)
    assert read.operations[0].attrs == {"cache": {"size": len(blob), "digest": sha(blob)}}


def test_second_constant_of_one_name_keeps_its_value():
    nodes = [node("Constant", [], ["c"], attribute("value_int", 2, field(3, at))) for at in (1, 2)]
    read = graph(*nodes)
    assert (read.operands[0].role, read.operands[0].value) == ("constant", 1)
    assert [op.attrs for op in read.operations] == [{}, {"value_int": 2}]


def test_minus_one_is_an_unknown_size_and_zero_is_not():
    assert graph(declared(11, "x", -1, 0, "n", "")).operands[0].shape == (None, 0, "n", None)


def test_initializer_that_is_an_input_is_one_parameter():
    read = graph(declared(11, "w", "n"), field(5, tensor("w", I8, [1], field(9, b"\xff"))))
    assert [(operand.role, operand.shape, operand.value) for operand in read.operands] == [
        ("parameter", (1,), [-1])
    ]
    assert read.inputs == [0]


def test_initializers_of_one_name_are_not_merged():
    stored = [tensor("w", I8, [], field(9, raw)) for raw in (b"\1", b"\2")]
    with pytest.warns(irdump.IrdumpWarning, match='two initializers are named "w"'):
        read = graph(field(5, *stored), node("Neg", ["w"], ["y"]))
    assert [operand.value for operand in read.operands] == [1, 2, None]
    assert read.operations[0].inputs == [1]


def test_doc_strings_and_metadata_are_notes():
    value = field(11, field(1, "x") + field(3, "pixels") + pairs(4, unit="px"))
    nodes = node("A", [], []) + node("B", [], [], pairs(9, line=7, file=""))
    module = irdump.loads(model(value, nodes, field(10, "graph")) + field(6, "model"))
    assert (module.notes, module.main.notes) == ({"doc": "model"}, {"doc": "graph"})
    notes = module.main.operands[0].notes
    assert (notes["doc"], notes["metadata"]) == ("pixels", {"unit": "px"})
    assert [op.notes for op in module.main.operations] == [
        {},
        {"metadata": {"line": "7", "file": ""}},
    ]


def test_quantization_annotation():
    read = graph(declared(11, "x"), field(14, field(1, "x") + pairs(2, SCALE_TENSOR="s")))
    assert read.operands[0].quantization == {"SCALE_TENSOR": "s"}


def test_captures_pass_through_every_level():
    main, step, grow, _ = irdump.load(FOLDER / "control_flow.onnx").graphs
    inner, middle = by_name(grow)["scaled"], by_name(step)["scaled"]
    assert (inner.role, inner.outer, middle.outer) == (
        "capture",
        middle.id,
        by_name(main)["scaled"].id,
    )
    assert names(step, step.operations[1].dependencies) == ["state", "scaled", "bias"]
    assert names(main, main.operations[1].dependencies) == ["flag", "scaled", "bias"]
    assert grow.inputs == []


def test_local_names_hide_outer_ones_and_unknown_ones_are_not_captures():
    body = branch(node("Neg", ["ghost"], ["t"]), node("Neg", ["t"], ["u"]))
    module = irdump.loads(model(node("If", [], ["t"], body), node("If", [], ["v"], body)))
    assert [graph.name for graph in module.graphs] == ["main", "then", "then#2"]
    assert [operand.role for operand in module.graphs[1].operands] == [None, None, None]
    assert module.main.operations[0].dependencies == []


def nested(depth, *inputs):
    inner = node("Sum", inputs, ["y"])
    for _ in range(depth):
        inner = node("If", [], [], branch(inner))
    return model(inner, *[declared(11, name) for name in inputs])


def test_nesting_up_to_the_limit():
    module = irdump.loads(nested(MAX_GRAPH_DEPTH, "x"))
    assert [graph.operands[-1].role for graph in module.graphs[1:]] == ["capture"] * MAX_GRAPH_DEPTH
    with pytest.raises(irdump.ReadError, match="deeper than the limit"):
        irdump.loads(nested(MAX_GRAPH_DEPTH + 1, "x"))


def test_captures_cannot_outgrow_the_file():
    with pytest.raises(irdump.ReadError, match="expands over 1000 times"):
        irdump.loads(nested(500, *map(str, range(500))))


def test_functions_are_told_apart_by_overload():
    main, activate, smooth, block = irdump.load(FOLDER / "functions.onnx").graphs
    called = [op.subgraphs[CALL] for op in main.operations]
    assert called == [activate.name, activate.name, smooth.name, block.name]
    assert activate.attrs == {"defaults": {"slope": 0.25}}
    assert activate.operations[0].attrs == {"alpha": Ref("slope")}


def test_training_graphs_see_the_main_graph():
    algorithm = field(2, node("Neg", ["w"], ["new"])) + pairs(4, w="new")
    _, step = irdump.loads(model(declared(11, "w")) + field(20, algorithm)).graphs
    assert step.attrs == {"training": "algorithm", "bindings": {"w": "new"}}
    assert by_name(step)["w"].role == "capture"


@pytest.mark.parametrize("count", [3, 20, 5000])
@pytest.mark.parametrize("digests", [False, True])
def test_contents_do_not_depend_on_storage(count, digests):
    numbers = [at % 200 - 100 for at in range(count)]
    floats = struct.pack(f"<{count}f", *numbers)
    varints = b"".join(map(varint, numbers))
    ways = [
        (F32, floats, field(4, floats)),
        (F32, floats, field(4, floats[:8], floats[8:])),
        (F32, floats, field(4, *map(float, numbers))),
        (I8, struct.pack(f"<{count}b", *numbers), field(5, varints)),
        (I64, struct.pack(f"<{count}q", *numbers), field(7, varints)),
        (I64, struct.pack(f"<{count}q", *numbers), field(7, *numbers)),
    ]
    for dtype, raw, typed in ways:
        constant = attribute("value", 4, field(5, tensor("", dtype, [count], typed)))
        stored = [tensor("a", dtype, [count], field(9, raw)), tensor("b", dtype, [count], typed)]
        read = graph(field(5, *stored), node("Constant", [], ["c"], constant), digests=digests)
        expected = (numbers, None) if count <= 16 else (None, len(raw))
        assert [(operand.value, operand.size) for operand in read.operands] == [expected] * 3
        assert {operand.digest for operand in read.operands} == {sha(raw) if digests else None}


def test_strings_are_hashed_as_tflite_stores_them():
    read = graph(field(5, tensor("s", STRING, [2], field(6, "ab", b"\xff"))), digests=True)
    assert read.operands[0].value == ["ab", b"\xff"]
    assert read.operands[0].digest == sha(struct.pack("<4i", 2, 16, 18, 19) + b"ab\xff")


def test_tensor_that_does_not_fill_its_shape():
    with pytest.warns(irdump.IrdumpWarning, match="has 4 bytes, and its type calls for 8"):
        read = graph(field(5, tensor("w", F32, [2], field(9, bytes(4)))))
    assert (read.operands[0].value, read.operands[0].size) == (None, 4)


def test_weights_are_not_copied_wherever_they_lie():
    size = 4 << 20
    raw, typed = (tensor("w", F32, [size // 4], field(at, bytes(size))) for at in (9, 4))
    constant = node("Constant", [], ["c"], attribute("value", 4, field(5, raw)))
    data = model(field(5, typed), node("If", [], [], branch(constant, field(5, raw))))
    irdump.loads(data)
    tracemalloc.start()
    module = irdump.loads(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [operand.size for graph in module.graphs for operand in graph.operands] == [size] * 3
    assert peak < size // 8


def test_external_data_is_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = by_name(irdump.load(FOLDER / "storage.onnx", digests=True).main)
    assert stored["external"].external == {"location": "storage.bin", "offset": 16, "length": 80}
    digests = {stored[name].digest for name in ("raw", "typed", "external")}
    assert digests == {sha(struct.pack("<20f", *range(20)))}


@pytest.mark.parametrize(
    ("place", "problem"),
    [
        ({"location": "absent.bin", "length": 3 << 30}, "is missing"),
        ({"location": "nul\0"}, "is missing"),
        ({"location": "../outside.bin"}, "not a path within"),
        ({"location": "{root}/outside.bin"}, "not a path within"),
        ({"location": "link.bin"}, "not a path within"),
        ({"location": "."}, "not a regular file"),
        ({"location": "inside.bin", "offset": 1}, "does not hold all the bytes"),
        ({"location": "inside.bin", "offset": -1}, "does not hold all the bytes"),
    ],
)
def test_external_data_that_is_not_read(tmp_path, place, problem):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "outside.bin").write_bytes(bytes(80))
    (folder / "inside.bin").write_bytes(bytes(80))
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    place = place | {"location": place["location"].format(root=tmp_path)}
    (folder / "m.onnx").write_bytes(model(external(**place)))
    with pytest.warns(irdump.IrdumpWarning, match=problem):
        (weight,) = irdump.load(folder / "m.onnx", digests=True).main.operands
    assert (weight.digest, weight.size) == (None, place.get("length", 80))
    assert weight.external["location"] == place["location"]


def test_model_from_a_stream_has_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.bin").write_bytes(bytes(80))
    with pytest.warns(irdump.IrdumpWarning, match="not given by its path"):
        assert graph(external(location="w.bin"), digests=True).operands[0].digest is None


def test_fields_may_come_in_any_order_and_the_graph_in_parts():
    first, second = node("Relu", ["x"], ["y"]), declared(11, "x", 2)
    shuffled = field(8, field(2, 21)) + field(7, second) + field(1, 10) + field(7, first)
    assert irdump.loads(shuffled) == irdump.loads(model(first, second))


def test_every_cut_is_noticed():
    data = (FOLDER / "control_flow.onnx").read_bytes()
    for size in range(len(data)):
        with pytest.raises((irdump.ReadError, irdump.IrdumpWarning)):
            irdump.loads(data[:size], "onnx")


def test_cut_file_names_the_place():
    with pytest.raises(irdump.ReadError, match=r"byte 2: a field of \d+ bytes .* cut short"):
        irdump.loads((FOLDER / "control_flow.onnx").read_bytes()[:300])


def test_node_cannot_run_on_into_the_next():
    good, bad = node("A", [], []), field(1, b"\x0a\x03")
    data = model(good, bad, good, good)
    with pytest.raises(irdump.ReadError, match=f"byte {data.index(bad) + 2}: .* Node"):
        irdump.loads(data)


@pytest.mark.parametrize(
    "data",
    [
        b": a line of text\n" * 9,
        field(1, 1) + field(2, bytes(9000)),
        tensor("t", F32, [3, 4], field(9, bytes(48))),
        b"\x08" + b"\xff" * 20,
    ],
    ids=["text", "saved model", "bare tensor", "endless number"],
)
def test_other_files_are_not_claimed(data):
    assert not detect(Source(data))


def test_long_doc_string_does_not_hide_the_model():
    assert irdump.loads(field(1, 10) + field(6, "doc " * 2000) + model()).format == "onnx"


def test_inference_needs_no_other_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = run(FOLDER / "encoder.onnx", "--infer-shapes")
    assert result.exit_code == 0
    assert all(operand.shape is not None for operand in irdump.loads(result.stdout).main.operands)
