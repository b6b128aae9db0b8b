"""A changed weight never passes as equal, wherever it lies."""

import hashlib
import os
import shutil
import subprocess
import sys

import numpy
import pytest

import irdump

import onnx_writer as onnx
from support import FIXTURES, fixture_files, fixture_id, load_quietly, run

# A model, and the files that must lie beside it. The last holds its weights.
SIDE_FILES = [
    ("onnx", "storage.onnx", "storage.bin"),
    ("tflite", "external_buffer.tflite", "weights.bin"),
    ("openvino", "cnn_fp16.xml", "cnn_fp16.bin"),
    ("coreml/int4_ios18.mlpackage/Data/com.apple.CoreML", "model.mlmodel", "weights/weight.bin"),
    ("weights", "mlp_external.pte", "_default_external_constant.ptd"),
    (
        "coreml",
        "int4_ios18.mlpackage",
        "int4_ios18.mlpackage/Data/com.apple.CoreML/weights/weight.bin",
    ),
]
side_files = pytest.mark.parametrize(("folder", "model", "data"), SIDE_FILES)


def copy_model(folder, model, data, target):
    for name in (model, data):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        source = FIXTURES / folder / name
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target / name)
    return target / model


def change_a_weight(model, file):
    """Flips a bit of the largest weight in that file."""
    content = bytearray(file.read_bytes())
    operands = [operand for graph in irdump.load(model).graphs for operand in graph.operands]
    holders = [each for each in operands if each.contents and (each.external or model == file)]
    stored = max((b"".join(operand.contents.stored()) for operand in holders), key=len)
    content[content.index(stored)] ^= 1
    file.write_bytes(content)


def changed_fields(a, b, **options):
    return [(change.field, change.count) for change in irdump.diff(a, b, **options).changes]


@pytest.mark.parametrize(
    "name",
    [
        "onnx/encoder.onnx",
        "onnxruntime/cnn.ort",
        "tflite/torch_cnn.tflite",
        "executorch/cnn_xnnpack.pte",
        "executorch/cnn_portable.pte",
        "pt2/cnn.pt2",
    ],
)
def test_weight_in_the_model(name, tmp_path):
    shutil.copyfile(FIXTURES / name, other := tmp_path / "other")
    change_a_weight(other, other)
    a, b = irdump.load(FIXTURES / name), irdump.load(other)
    assert changed_fields(a, b) == [("digest", 1)]
    assert changed_fields(a, b, ignore="weights") == []
    assert irdump.canonical(a) != irdump.canonical(b)


@pytest.mark.parametrize(("name", "number"), [("floats.hlo", "0.25"), ("rare.mlir", "-6")])
def test_weight_in_text(name, number):
    text = (FIXTURES / "weights" / name).read_text()
    a, b = irdump.loads(text), irdump.loads(text.replace(number, "1"))
    assert changed_fields(a, b) == [("digest", 1)]


def with_attribute(content):
    return irdump.loads(onnx.model(onnx.node("Custom", [], ["y"], content)))


@pytest.mark.parametrize(
    "attribute",
    [
        lambda raw: onnx.attribute("a", 3, onnx.field(4, raw)),
        lambda raw: onnx.attribute(
            "a", 4, onnx.field(5, onnx.tensor("", onnx.I8, [len(raw)], onnx.field(9, raw)))
        ),
    ],
)
def test_weight_in_an_attribute(attribute):
    a, b = (with_attribute(attribute(bytes([byte]) * 9_000_000)) for byte in (1, 2))
    assert changed_fields(a, b) == [("attrs.a", 1)]
    assert changed_fields(a, b, ignore="weights") == []
    with_listing = irdump.diff(irdump.loads(irdump.dumps(a)), a)
    assert (with_listing.equal, with_listing.weights_not_compared) == (True, 1)


def test_weight_under_a_folded_constant():
    text = (FIXTURES / "weights/floats.hlo").read_text()
    a, b = (irdump.fold_constants(irdump.loads(each)) for each in (text, text.replace("25", "26")))
    assert changed_fields(a, b) == [("digest", 1)]


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_late_digests_equal_early_ones(path):
    late, early = load_quietly(path), load_quietly(path, digests=True)
    assert irdump.canonical(late) == irdump.canonical(early)


def test_file_that_is_written_again_is_not_taken_for_the_first(tmp_path):
    def write(number):
        tensor = onnx.tensor("w", onnx.I8, [20], onnx.field(9, bytes([number]) * 20))
        (tmp_path / "model.onnx").write_bytes(onnx.model(onnx.field(5, tensor)))
        return tmp_path / "model.onnx"

    early, late = irdump.load(write(1), digests=True), irdump.load(write(1))
    current = irdump.load(write(2))
    assert changed_fields(early, current) == [("digest", 1)]
    with pytest.raises(irdump.ReadError, match=r"has changed.*digests=True"):
        irdump.diff(late, current)


@side_files
@pytest.mark.parametrize("option", [(), ("--fold-constants",)])
def test_missing_weight_file_is_no_equality(folder, model, data, option, tmp_path):
    path = copy_model(folder, model, data, tmp_path)
    assert run("diff", path, FIXTURES / folder / model, *option).exit_code == 0
    (tmp_path / data).unlink()
    result = run("diff", path, path, *option)
    assert result.exit_code == 2
    assert "is missing" in result.stderr and "--ignore weights" in result.stderr
    assert run("diff", path, FIXTURES / folder / model, *option).exit_code != 0
    assert run("diff", path, path, *option, "--ignore", "weights").exit_code == 0


def test_short_and_pickled_weights_are_no_equality(tmp_path):
    path = copy_model(*SIDE_FILES[0], tmp_path)
    (tmp_path / "storage.bin").write_bytes(b"short")
    for model in (path, FIXTURES / "pt2/torch_2_7.pt2"):
        with pytest.raises(irdump.ReadError, match="cannot be compared"):
            irdump.diff(load_quietly(model), load_quietly(model))


def move_to_blobs(snapshot, is_shared):
    """Makes each file a link, as huggingface_hub does. Its shared store is one link further."""
    repository = snapshot.parents[1]
    for file in [path for path in snapshot.rglob("*") if path.is_file()]:
        name = hashlib.sha256(file.read_bytes()).hexdigest()
        shared = [repository.parent / "blobs" / name[:2] / name] * is_shared
        for blob in (repository / "blobs" / name, *shared):
            blob.parent.mkdir(parents=True, exist_ok=True)
            file.replace(blob)
            file.symlink_to(os.path.relpath(blob, file.parent))
            file = blob


@side_files
@pytest.mark.parametrize("is_shared", [False, True])
def test_two_revisions_in_a_hugging_face_cache(folder, model, data, is_shared, tmp_path):
    snapshots = [tmp_path / "models--a--b/snapshots" / revision for revision in "12"]
    a, b = (copy_model(folder, model, data, snapshot / "sub") for snapshot in snapshots)
    change_a_weight(b, snapshots[1] / "sub" / data)
    for snapshot in snapshots:
        move_to_blobs(snapshot, is_shared)
    assert changed_fields(irdump.load(a), irdump.load(b)) == [("digest", 1)]
    assert irdump.check(irdump.load(a)) == irdump.check(irdump.load(FIXTURES / folder / model))


@pytest.mark.parametrize("location", ["../../blobs/other", "link", "folder/other"])
def test_paths_in_a_cached_model_do_not_lead_out(location, tmp_path):
    snapshot = tmp_path / "models--a--b/snapshots/1"
    snapshot.mkdir(parents=True)
    place = onnx.pairs(13, location=location) + onnx.field(14, 1)
    (snapshot / "m.onnx").write_bytes(onnx.model(onnx.field(5, onnx.tensor("w", 3, [4], place))))
    move_to_blobs(snapshot, False)
    for file in (snapshot / "../../blobs/other", tmp_path / "private"):
        file.write_bytes(b"1234")
    (snapshot / "link").symlink_to(tmp_path / "private")
    (snapshot / "folder").symlink_to("../../blobs")
    with pytest.warns(irdump.IrdumpWarning, match="is not opened"):
        assert irdump.load(snapshot / "m.onnx", digests=True).main.operands[0].digest is None


@pytest.mark.parametrize(("folder", "model", "data"), SIDE_FILES[:5])
def test_git_names_a_changed_weight_of_a_side_file(folder, model, data, tmp_path):
    def git(*arguments):
        driver = f"diff.irdump-weights.command={sys.executable} -m irdump git-weights --"
        settings = ["-c", driver, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True)

    path = copy_model(folder, model, data, tmp_path)
    (tmp_path / ".gitattributes").write_text(f"{model} diff=irdump\n{data} diff=irdump-weights\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    change_a_weight(path, tmp_path / data)
    uncommitted = git("diff")
    assert [line[0] for line in uncommitted.splitlines() if " digest " in line] == ["-", "+"]
    git("commit", "-qam", "second")
    git("rm", "-q", model, data)
    git("commit", "-qm", "third")
    assert git("diff", "HEAD~2", "HEAD~1") == uncommitted


def converted(numbers):
    """Returns the fields that differ when those numbers go from f32 to f16."""
    with numpy.errstate(over="ignore"):
        arrays = {onnx.F32: numpy.array(numbers, "f4"), onnx.F16: numpy.array(numbers, "f2")}
    tensors = (
        onnx.tensor("w", dtype, array.shape, onnx.field(9, array.tobytes()))
        for dtype, array in arrays.items()
    )
    a, b = (irdump.loads(onnx.model(onnx.field(5, tensor))) for tensor in tensors)
    return [field for field, _ in changed_fields(a, b)]


@pytest.mark.parametrize(
    ("numbers", "losses"),
    [
        (-3.4e38, ["became_infinite"]),
        (1e-12, ["became_zero"]),
        ([-65504, 1.2e-7, 0, -numpy.inf], []),
        ([1] * 14 + [1e9, 1e-12], ["became_infinite", "became_zero"]),
        ([1] * 999 + [1e9], ["became_infinite"]),
        ([1] * 999 + [1e-12], []),
        ([0] * 999 + [1e-12], ["became_zero"]),
    ],
)
def test_what_a_conversion_loses_comes_first(numbers, losses):
    assert converted(numbers) == [*losses, "dtype"]


def test_weight_that_is_stored_narrow_behind_a_cast():
    head = 'graph "main" (%0) -> (%3) {\n  input %0 "x"\n'
    wide = head + '  parameter %2: f32[2] "w" = [1e-12f, 1.0]\n  %3 = Add(%0, %2)\n}'
    narrow = wide.replace(
        '%2: f32[2] "w" = [1e-12f, 1.0]', "%1: f16[2] = [0.0, 1.0]\n  %2 = Cast(%1)"
    )
    assert changed_fields(irdump.loads(wide), irdump.loads(narrow))[0] == ("became_zero", 1)


def test_splat_of_any_size_can_become_infinite():
    line = "%0 = arith.constant dense<-1.0e9> : tensor<1000000x1000000x{}>"
    texts = (f"func.func @main() {{\n{line.format(dtype)}\nreturn\n}}" for dtype in ("f32", "f16"))
    assert "became infinite: " in str(irdump.diff(*map(irdump.loads, texts))).splitlines()[0]
