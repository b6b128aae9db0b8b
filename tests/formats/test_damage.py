"""A damaged file ends in output or in a clear error. IRDUMP_DAMAGE_ROUNDS tries more of them."""

import os
import shutil
import warnings
from random import Random

import pytest

import irdump
from irdump.decoding.protobuf.wire import field_at

from damage import bend, damaged, exercise, exercise_module, originals
from support import FIXTURES, fixture_files, fixture_id, load_quietly

ROUNDS = int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6"))
ORIGINALS = originals()
HLO = "xla/mlp_train.cpu_after_optimizations"
SECOND = "00002-of-00002"


def survives(path, data, label, main=None, **options):
    """A failure leaves the damaged file where pytest keeps it, and says so."""
    path.write_bytes(data)
    try:
        return exercise(main or path, **options)
    except Exception as error:
        error.add_note(f"the damaged file is {path} ({label})")
        raise


@pytest.mark.parametrize("name", ORIGINALS)
def test_damaged_file(name, tmp_path):
    data = ORIGINALS[name]()
    for seed in range(ROUNDS):
        label = f"{name} {seed}"
        survives(tmp_path / str(seed), damaged(data, Random(label)), label)


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_graph_whose_operators_make_no_sense(path):
    """Most damaged files are refused, and so never reach what knows the operators."""
    for seed in range(ROUNDS // 3):
        module = load_quietly(path)
        bend(module, Random(f"{path.name} {seed}"))
        exercise_module(module)


@pytest.mark.parametrize(
    ("main", "side"),
    [
        (f"{HLO}.txt", f"{HLO}-buffer-assignment.txt"),
        (f"{HLO}.txt", f"{HLO}-live-range.txt"),
        ("onnx/storage.onnx", "onnx/storage.bin"),
        ("checkpoints/shards.safetensors.index.json", "checkpoints/shards.safetensors.index.json"),
        ("checkpoints/shards.safetensors.index.json", f"checkpoints/shards-{SECOND}.safetensors"),
        ("checkpoints/split-00001-of-00002.gguf", f"checkpoints/split-{SECOND}.gguf"),
        ("onert/cnn.log", "onert/cnn.circle"),
        ("onert/cnn.log", "onert/cnn.log"),
        ("onert/while_loop_v02.log", "onert/while_loop.circle"),
    ],
)
def test_damage_to_one_of_several_files(main, side, tmp_path):
    folder = main.partition("/")[0]
    shutil.copytree(FIXTURES / folder, tmp_path / folder, copy_function=shutil.copyfile)
    options = {}
    if folder == "onert":
        options["model"] = tmp_path / side.replace(".log", ".circle")
    data = (FIXTURES / side).read_bytes()
    assert survives(tmp_path / side, data, "whole", tmp_path / main, **options)
    for seed in range(ROUNDS * 2):
        label = f"{side} {seed}"
        survives(tmp_path / side, damaged(data, Random(label)), label, tmp_path / main, **options)


def read_silently(source, **options):
    """The module, or None where there is an error or a warning."""
    with warnings.catch_warnings(action="error", category=irdump.IrdumpWarning):
        try:
            return irdump.load(source, digests=True, **options)
        except (irdump.ReadError, irdump.IrdumpWarning):
            return None


def cuts(data, name):
    """Anywhere, near the end, and between lines, where a cut is hardest to see."""
    random = Random(name)
    ends = range(len(data))
    lines = [at + 1 for at in ends[:-1] if data[at] == ord("\n")]
    for choices in (ends, ends[-64:], lines):
        yield from random.sample(choices, min(ROUNDS // 2, len(choices)))


def ends_an_onnx_field(name, data, end):
    """Protobuf marks no end, so what is left is a whole model with fewer functions or notes."""
    position = 0
    while name.endswith(".onnx") and position < end:
        *_, position = field_at(data, position)
    return 0 < position == end


# Logs, brief text and ChainerX dumps have no mark at their end. Their adapters' tests hold what
# can be told of a cut.
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in ORIGINALS
        if not name.endswith(".log") and not name.startswith(("brief/", "chainerx/"))
    ],
)
def test_cut_file_is_not_passed_off_as_whole(name):
    data = ORIGINALS[name]()
    whole = load_quietly(data, digests=True)
    for end in cuts(data, name):
        module = read_silently(data[:end])
        assert module in (None, whole) or ends_an_onnx_field(name, data, end), f"cut at byte {end}"


@pytest.mark.parametrize(
    ("main", "side"),
    [
        (f"{HLO}.txt", f"{HLO}-buffer-assignment.txt"),
        (f"{HLO}.txt", f"{HLO}-live-range.txt"),
        ("onnx/storage.onnx", "onnx/storage.bin"),
    ],
)
def test_cut_side_file_is_not_passed_off_as_whole(main, side, tmp_path):
    folder = main.partition("/")[0]
    shutil.copytree(FIXTURES / folder, tmp_path / folder, copy_function=shutil.copyfile)
    whole = read_silently(tmp_path / main)
    assert whole is not None
    data = (FIXTURES / side).read_bytes()
    for end in cuts(data, side):
        (tmp_path / side).write_bytes(data[:end])
        module = read_silently(tmp_path / main)
        assert module in (None, whole), f"cut at byte {end}"
