"""The dialect of a module, and the shape that counts where the stated one is stale."""

import json

import msgpack
import pytest

import irdump
from irdump.model import Module, Operand, byte_size, true_shape

from support import as_bytes, assert_round_trips, parsed

GRAPH = {"operations": [{"type": "Relu", "inputs": [0], "outputs": [1]}]}
TEXT = 'graph "main" () -> () {\n}\n'


@pytest.mark.parametrize(
    ("format", "dialect"), [("onnx", "onnx"), ("pt2", "aten"), ("mine", None), (None, None)]
)
def test_format_implies_a_dialect_that_no_file_states(format, dialect):
    module = irdump.loads(json.dumps({"format": format, **GRAPH}))
    assert module.dialect == Module(format).dialect == dialect
    for written in (irdump.dumps(module), irdump.dumps(module, "json")):
        assert "dialect" not in written and written.startswith(("irdump 1", '{"irdump":1'))
    assert_round_trips(module)


def test_implied_dialect_follows_the_format_and_a_stated_one_stays():
    implied, stated = Module("onnx"), Module("onnx", dialect="aten")
    implied.format = stated.format = "xla"
    assert (implied.dialect, stated.dialect) == ("hlo", "aten")


@pytest.mark.parametrize(
    "data",
    [
        json.dumps({"dialect": "onnx", **GRAPH}),
        json.dumps({"irdump": 1, "format": "tflite", "dialect": "onnx", "graphs": [GRAPH]}),
        msgpack.packb({"irdump": 2, "dialect": "onnx", "graphs": [GRAPH]}),
        f"irdump 1 from mine\ndialect onnx\n{TEXT}",
    ],
    ids=["bare graph", "json", "msgpack", "text"],
)
def test_stated_dialect_is_read_in_any_version_and_written_as_version_3(data):
    module = irdump.loads(data)
    assert module.dialect == irdump.canonical(module).dialect == "onnx"
    assert json.loads(as_bytes(module, "json"))["irdump"] == 3
    assert irdump.dumps(module).splitlines()[1] == "dialect onnx"
    assert_round_trips(module)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("dialect 3", "expected a string"),
        ("dialekt onnx", "not part of irdump's notation"),
        ("profiled_dimensions {n=a}", "expected an object of sizes"),
        ("unplaced {name=a}", 'lacks the key "seconds"'),
    ],
)
def test_wrong_field_of_a_module_is_refused_with_its_line(line, cause):
    with pytest.raises(irdump.ReadError, match=f"line 2.*{cause}"):
        irdump.loads(f"irdump 3\n{line}\n{TEXT}")


def test_inferred_shape_gives_the_size():
    stale = Operand(0, dtype="f32", shape=(1, 8), size=32, inferred_shape=(64, 8))
    assert (true_shape(stale), byte_size(stale)) == ((64, 8), 2048)
    assert true_shape(Operand(0, shape=(1,), inferred_shape=())) == ()
    assert true_shape(Operand(0, shape=(1,))) == (1,)


def product(shape, inferred=None):
    module = parsed(
        "input %0: f32[n,8]",
        "parameter %1: f32[8,8]",
        f"%2: f32{shape} = @0_Relu(%0)",
        f"%9: f32{shape} = @1_MatMul(%2, %1)",
    )
    module.main.operand(2).inferred_shape = module.main.operand(9).inferred_shape = inferred
    module.format = "onnx"
    return irdump.bind_dimensions(module, {"n": 64})


def test_stale_shape_gives_the_figures_of_the_true_one():
    stale, sound = product("[1,8]", inferred=("n", 8)), product("[n,8]")
    assert irdump.summarize(stale) == irdump.summarize(sound)
    assert irdump.summarize(stale).macs == irdump.outline(stale).macs == 4096
    peaks = [irdump.memory(module).graphs[0].peak_bytes for module in (stale, sound)]
    assert peaks[0] == peaks[1] >= 4096
