"""Input beyond a limit is refused by a real process that has little memory and time to do it in."""

import json
import re
import resource
import struct
import subprocess
import sys
import zipfile

import msgpack
import pytest

import irdump
from irdump.limits import MAX_GRAPH_DEPTH, MAX_RANK, MAX_TEXT_BYTES, MAX_VALUE_DEPTH

import onnx_writer as onnx
from damage import exercise, unzipped, zipped
from flatbuffer_writer import flatbuffer
from support import FIXTURES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")

MEMORY_BYTES = 512 << 20
CPU_SECONDS = 10


@pytest.fixture
def file(tmp_path):
    def written(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


def capped(*arguments, memory=MEMORY_BYTES):
    def set_caps():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "irdump", *arguments]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=set_caps, check=False)


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert re.match(rf"irdump: error: \S+: .*({cause})", result.stderr), result.stderr
    assert len(result.stderr) < 600


def edited(name, pattern, new):
    """A fixture, or the program in one, with each match replaced."""

    def edit(data):
        changed, count = re.subn(pattern.encode(), new.encode(), data)
        assert count
        return changed

    data = (FIXTURES / name).read_bytes()
    if not name.endswith(".pt2"):
        return edit(data)
    members = unzipped(data)
    [program] = [member for member in members if member.endswith("models/model.json")]
    return zipped(members | {program: edit(members[program])})


def own_document(shape=(), value=None):
    operands = [
        {"id": 0, "dtype": "f32", "shape": shape, "role": "input"},
        {"id": 1, "dtype": "f32", "shape": shape, "role": "constant"},
        {"id": 2, "dtype": "f32", "shape": shape, "placements": [{"arena": "cpu", "offset": 0}]},
        {"id": 3, "dtype": "f32", "shape": shape, "placements": [{"arena": "cpu", "offset": 64}]},
    ]
    operations = [
        {"id": 0, "type": "Add", "inputs": [0, 1], "outputs": [2], "attrs": {"a": value}},
        {"id": 1, "type": "Relu", "inputs": [2], "outputs": [3]},
    ]
    graph = {"inputs": [0], "outputs": [3], "operands": operands, "operations": operations}
    return {"irdump": 1, "arenas": [{"name": "cpu"}], "graphs": [graph]}


def listed(items, separator=","):
    return separator.join(map(str, items))


def narrow(shape):
    """For the formats whose dimensions have 32 bits."""
    return [min(size, 2**31 - 1) for size in shape]


def tflite_model(tensors):
    subgraph = {0: tensors, 1: [0], 2: [1], 3: [{1: [0], 2: [1]}]}
    return flatbuffer({1: [{}], 2: [subgraph], 4: [{}, {0: bytes(4)}]}, b"TFL3")


def executorch_program(tensors):
    plan = {0: "forward", 2: [{0: 5, 1: tensor} for tensor in tensors], 3: [0], 4: [0]}
    return flatbuffer({1: [plan]}, b"ET12")


def atb_log(shape):
    """Shapes come from the runner, which names the operations by their addresses."""
    creation = (FIXTURES / "atb/log_flat.log").read_bytes().replace(b"13851", b"4242")
    creation = creation.replace(b"55b756cd7b70", b"aaaad0c01230")
    creation = creation.replace(b"55b756cd8520", b"aaaad0c03450")
    return creation + edited("atb/log_runner_graph_constructed.log", r"\[2, 2\]", str(shape))


def hlo(instruction):
    return f"HloModule m, is_scheduled=true\n\nENTRY main {{\n  ROOT a = {instruction}\n}}\n"


WITH_SHAPE = {
    "json": lambda shape: json.dumps(own_document(shape)),
    "msgpack": lambda shape: msgpack.packb(own_document(shape)),
    "text": lambda shape: f'graph "main" (%0) -> (%0) {{\n  input %0: f32[{listed(shape)}]\n}}\n',
    "onnx": lambda shape: onnx.model(
        onnx.node("Add", ["x", "w"], ["y"]),
        onnx.field(5, onnx.tensor("w", onnx.F32, shape, b"")),
        onnx.declared(11, "x", *shape),
        onnx.declared(12, "y", *shape),
    ),
    "tflite": lambda shape: tflite_model([{0: narrow(shape)}] * 2 + [{0: narrow(shape), 2: 1}]),
    "executorch": lambda shape: executorch_program([{0: 6, 2: narrow(shape), 6: {0: 1}}]),
    "pt2": lambda shape: edited(
        "pt2/mutation.pt2",
        r'"sizes": ?\[[^]]*\]',
        f'"sizes": {json.dumps([{"as_int": size} for size in shape])}',
    ),
    "megengine": lambda shape: edited(
        "megengine/mlp.json", r'"shape": \[[^]]*\]', f'"shape": {shape}'
    ),
    "onert": lambda shape: edited(
        "onert/mlp_bump.log", r"hape +: \{.*\}", f"hape : {{{listed(narrow(shape), ' ')}}}"
    ),
    "atb": atb_log,
    "chainerx": lambda shape: edited("chainerx/split.txt", r"\(2, 2\)", str(tuple(shape))),
    "xla": lambda shape: hlo(f"f32[{listed(shape)}] constant({{...}})"),
}
# The product is beyond a float, and has more digits than Python agrees to print.
ASTRONOMICAL = [10**18 - 1] * MAX_RANK
COMMANDS = [
    "dump --digests",
    "check",
    "summary",
    "summary --format json",
    "memory --lifetimes",
    "memory --format json",
    "memory --format svg",
    "diff",
]


def run_command(command, path):
    return capped(*command.split(), *[path] * (2 if command == "diff" else 1))


@pytest.mark.parametrize("format", [name for name in WITH_SHAPE if name != "xla"])
def test_rank(format, file):
    result = capped(file(WITH_SHAPE[format]([10**9] * 20_000)))
    assert_refused(result, f"rank .*over the limit of {MAX_RANK}")


@pytest.mark.parametrize("command", COMMANDS)
def test_astronomical_shape_in_each_command(command, file):
    result = run_command(command, file(WITH_SHAPE["json"](ASTRONOMICAL)))
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("format", WITH_SHAPE)
def test_astronomical_shape_in_each_format(format, file):
    path = file(WITH_SHAPE[format](ASTRONOMICAL))
    result = run_command("dump --digests", path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"\[(\d{10,},){255}", result.stdout)
    assert exercise(path)


def nested_list(depth):
    return "[" * depth + "]" * depth


def onnx_type(depth):
    sequence = onnx.field(1, onnx.field(1, onnx.F32))
    for _ in range(depth):
        sequence = onnx.field(4, onnx.field(1, sequence))
    return onnx.model(onnx.field(11, onnx.field(1, "x") + onnx.field(2, sequence)))


def pt2_argument(depth):
    maps = '{"as_string_to_argument": {"k": ' * depth + '{"as_int": 1}' + "}}" * depth
    return edited("pt2/mutation.pt2", r'"name": "self", "arg": \{.*?\}\}', f'"arg": {maps}')


WITH_VALUE = {
    "json": lambda depth: json.dumps(own_document(value="?")).replace('"?"', nested_list(depth)),
    "msgpack": lambda depth: msgpack.packb(own_document(value="?")).replace(
        b"\xa1?", b"\x91" * depth + b"\x90"
    ),
    "text": lambda depth: f'graph "main" () -> () {{\n  attr a={nested_list(depth)}\n}}\n',
    "onnx": lambda depth: onnx_type(min(depth, 5000)),
    "pt2": pt2_argument,
    "megengine": lambda depth: edited(
        "megengine/cnn_lite.profile.json", r'"axis": 1', f'"axis": {nested_list(depth)}'
    ),
    "atb": lambda depth: edited(
        "atb/raw_single_op.json", r'"axis":0', f'"axis":{nested_list(depth)}'
    ),
}


@pytest.mark.parametrize("depth", [MAX_VALUE_DEPTH + 2, 200_000])
@pytest.mark.parametrize("format", WITH_VALUE)
def test_value_nesting(format, depth, file):
    # Older releases of protobuf do not say why they refuse a message.
    cause = "nested|kind Type cannot be decoded" if format == "onnx" else "nested"
    assert_refused(capped(file(WITH_VALUE[format](depth))), cause)


def test_nested_flexbuffer_stays_bytes(file):
    # Each vector is a length, the distance back to its one element, and that element's type.
    options = b"\0" + b"\x01\x01\x28" + b"\x01\x03\x28" * 1000 + b"\x02\x28\x01"
    subgraph = {0: [{}], 3: [{2: [0], 5: options}]}
    result = capped(file(flatbuffer({1: [{}], 2: [subgraph]}, b"TFL3")))
    assert (result.returncode, "custom_options=" in result.stdout) == (0, True)


def onnx_graphs(depth):
    inner = onnx.node("Relu", [], ["y"])
    for _ in range(depth):
        inner = onnx.node("If", [], [], onnx.branch(inner))
    return onnx.model(inner)


def atb_graphs(depth):
    return '{"opName":"g","opType":"G","inTensorNum":0,"nodes":[' * depth + "]}" * depth


def pt2_graphs(depth):
    opening = (
        '{"inputs": [], "outputs": [], "nodes": [{"target": "cond", "outputs": [], "inputs":'
        ' [{"name": "f", "arg": {"as_graph": {"name": "f", "graph": '
    )
    graph = opening * depth + '{"inputs": [], "outputs": [], "nodes": []}' + "}}}]}]}" * depth
    return f'{{"schema_version": {{"major": 8}}, "graph_module": {{"graph": {graph}}}}}'


# How deep Python's own JSON parser goes depends on its version.
@pytest.mark.parametrize(
    ("build", "times"), [(onnx_graphs, 5), (atb_graphs, 100), (pt2_graphs, 50)]
)
def test_graph_nesting(build, times, file):
    assert_refused(capped(file(build(times * MAX_GRAPH_DEPTH))), "nested too deeply|nests graphs")


def lengthen(path, size):
    """With a hole, which takes no room on the disk."""
    with path.open("r+b") as opened:
        opened.truncate(size)
    return path


# The file is mapped, which takes addresses and no memory.
ROOM_TO_MAP = MAX_TEXT_BYTES + MEMORY_BYTES


@pytest.mark.parametrize("name", ["lowered.json", "onert/cnn.log"])
def test_text_size(name, file):
    path = lengthen(file((FIXTURES / name).read_bytes()), MAX_TEXT_BYTES + 1)
    assert_refused(capped(path, memory=ROOM_TO_MAP), "over the limit of 2 GiB for text")


@pytest.mark.parametrize("head", [b'{"graph_exec": {"operator": {', b"\x83\xa6irdump\x01"])
def test_size_of_what_is_parsed_without_being_text(head, file):
    path = lengthen(file(head), MAX_TEXT_BYTES + 1)
    assert_refused(capped(path, memory=ROOM_TO_MAP), "over the limit of 2 GiB")


def test_binary_file_may_be_larger(file):
    path = lengthen(file(tflite_model([{}, {}])), MAX_TEXT_BYTES + 1)
    result = capped(path, memory=ROOM_TO_MAP)
    assert (result.returncode, "@0_ADD(%0)" in result.stdout) == (0, True)


def test_stream_size(file, monkeypatch):
    # At its real value, the limit would take that much memory to reach.
    monkeypatch.setattr("irdump.plugin.files.MAX_TEXT_BYTES", 1 << 20)
    with lengthen(file(b"x"), 1 << 40).open("rb") as stream:
        with pytest.raises(irdump.ReadError, match=r"over the limit .* for a stream"):
            irdump.load(stream)
        assert stream.tell() <= 2 << 20


def test_size_of_a_side_file(file):
    lengthen(file("BufferAssignment:", "m-buffer-assignment.txt"), MAX_TEXT_BYTES + 1)
    result = capped(file(hlo("f32[] constant(1)"), "m.txt"), memory=ROOM_TO_MAP)
    assert (result.returncode, "over the limit of 2 GiB" in result.stderr) == (0, True)


def test_zip_member_that_understates_its_size(file):
    members = {"m/archive_format": "pt2", "m/models/model.json": bytes(50 << 20)}
    data = zipped(members, zipfile.ZIP_DEFLATED)
    data = data.replace(struct.pack("<I", 50 << 20), struct.pack("<I", 100))
    assert_refused(capped(file(data), memory=100 << 20), "its size or checksum is wrong")


def test_weight_that_repeats_one_element_without_end(file):
    members = unzipped((FIXTURES / "pt2/cnn.pt2").read_bytes())
    for name in members:
        if name.endswith(".json"):
            for key, number in ((b"sizes", 10**4), (b"strides", 0)):
                axes = json.dumps([{"as_int": number}] * 3).encode()
                pattern = rb'"%b": ?\[[^]]*\]' % key
                members[name] = re.sub(pattern, b'"%b": %b' % (key, axes), members[name])
    assert_refused(capped("--digests", file(zipped(members))), "expands over 1000 times")


@pytest.mark.parametrize(
    "build",
    [
        lambda: tflite_model([{3: "n" * 100_000}] * 20_000),
        lambda: executorch_program([{0: 6, 9: {1: "n" * 100_000}}] * 20_000),
    ],
    ids=["tflite", "executorch"],
)
def test_shared_parts(build, file):
    assert_refused(capped(file(build())), "expands over")
