"""Inputs that were saved with gzip or as UTF-16."""

import gzip
import shutil
import tracemalloc
import zlib

import pytest

import irdump

from support import FIXTURES, fixture_files, fixture_id, load_quietly, run

PACKINGS = {
    "gzip": gzip.compress,
    "PowerShell": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda data: f"\ufeff{data.decode()}".encode("utf-16-be"),
    "no mark": lambda data: data.decode().encode("utf-16-le"),
    "no mark, big-endian": lambda data: data.decode().encode("utf-16-be"),
    "both": lambda data: gzip.compress(data.decode().encode("utf-16")),
}
ONE_OF_EACH = {(path.parent, path.suffix): path for path in fixture_files()}.values()
LOWERED = (FIXTURES / "lowered.json").read_bytes()


@pytest.mark.parametrize("path", ONE_OF_EACH, ids=fixture_id)
def test_every_format_reads_the_same(path):
    data = path.read_bytes()
    plain = load_quietly(data)
    for name in ["gzip"] if irdump.Source(data).is_binary else ["gzip", "PowerShell"]:
        assert load_quietly(PACKINGS[name](data)) == plain, name


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_standard_input_profiles_and_lists_are_read(pack, tmp_path):
    model, profile = (
        FIXTURES / "onnxruntime" / name
        for name in ("unnamed.optimized.onnx", "unnamed.profile.json")
    )
    assert run("-", input=pack(LOWERED)).stdout == run("-", input=LOWERED).stdout != ""
    assert irdump.loads(pack(LOWERED)) == irdump.loads(LOWERED)
    packed = tmp_path / "packed"
    packed.write_bytes(pack(profile.read_bytes()))
    assert irdump.load(model, profile=packed) == irdump.load(model, profile=profile)
    packed.write_bytes(pack(b"Conv2D, Add\n"))
    report = run("check", "-", "--allow-ops", packed, input=LOWERED).stdout
    assert "ReLU is not on the list" in report and "Conv2D is not" not in report


@pytest.mark.parametrize(("packing", "ending"), [("gzip", ".gz"), ("PowerShell", "")])
def test_side_files_are_read(packing, ending, tmp_path):
    for path in FIXTURES.glob("xla/mlp_train.cpu*"):
        (tmp_path / f"{path.name}{ending}").write_bytes(PACKINGS[packing](path.read_bytes()))
    name = "mlp_train.cpu_after_optimizations.txt"
    module = irdump.load(tmp_path / f"{name}{ending}")
    assert module.arenas and module == irdump.load(FIXTURES / "xla" / name)


def test_folder_of_packed_dumps_has_the_same_passes(tmp_path):
    folder = next(FIXTURES.glob("passes/**/module_*")).parent
    for path in folder.glob("module_*"):
        (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert run("passes", tmp_path).stdout == run("passes", folder).stdout != ""


def test_packed_model_finds_its_weights_which_are_never_unpacked(tmp_path):
    for name in ("cnn_fp16.xml", "cnn_fp16.bin"):
        shutil.copy(FIXTURES / "openvino" / name, tmp_path)
    model, weights = tmp_path / "cnn_fp16.xml", tmp_path / "cnn_fp16.bin"
    weights.write_bytes(b"\x1f\x8b\x08" + weights.read_bytes()[3:])
    (tmp_path / "cnn_fp16.xml.gz").write_bytes(gzip.compress(model.read_bytes()))
    module = irdump.load(tmp_path / "cnn_fp16.xml.gz", digests=True)
    assert module == irdump.load(model, digests=True) and any(
        o.digest for o in module.main.operands
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-20], r"<data>: byte \d+: the gzip is cut short"),
        (lambda data: data[:-8] + bytes(8), "the gzip is damaged: CRC"),
        (lambda data: data[:10] + b"\xff" * 20, "the gzip is damaged"),
    ],
)
def test_damaged_gzip_is_refused(damage, cause):
    with pytest.raises(irdump.ReadError, match=cause):
        irdump.loads(damage(gzip.compress(LOWERED)))


def test_bomb_of_ten_gibibytes_is_stopped_near_its_start():
    packer = zlib.compressobj(9, wbits=31)
    start, block = (packer.compress(bytes(1 << 22)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    tracemalloc.start()
    try:
        with pytest.raises(irdump.ReadError, match="expands over 500 times its size"):
            irdump.loads(start + block * 2560)
        assert tracemalloc.get_traced_memory()[1] < 400 << 20
    finally:
        tracemalloc.stop()
