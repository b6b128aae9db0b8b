"""safetensors and GGUF, and the commands on them."""

import json
import shutil
from random import Random

import numpy as np
import pytest

import irdump
from irdump.dumpers.reports.checkpoints import details
from irdump.formats.gguf.header import DTYPES
from irdump.model.dtypes import packed_size

from checkpoint_writer import safetensors, with_header
from damage import damaged
from support import FIXTURES, errors, load_quietly, run

FOLDER = FIXTURES / "checkpoints"
LLAMA, QUANTIZED = FOLDER / "llama.safetensors", FOLDER / "llama_q4.gguf"
NOISE = np.random.default_rng(0).standard_normal((3, 64, 48), np.float32)


@pytest.fixture
def gguf():
    return pytest.importorskip("gguf")


@pytest.fixture
def copies(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "copies", copy_function=shutil.copyfile)


def test_types_and_blocks_are_those_of_the_gguf_package(gguf):
    for number, dtype in DTYPES.items():
        kind = gguf.GGMLQuantizationType(number)
        elements, size = gguf.GGML_QUANT_SIZES[kind]
        assert dtype.removeprefix("ggml_") == kind.name.lower()
        assert (packed_size(dtype, elements), packed_size(dtype, elements + 1)) == (size, 2 * size)


def test_gguf_is_read_as_its_package_reads_it(gguf):
    module, theirs = irdump.load(QUANTIZED), gguf.GGUFReader(QUANTIZED)
    for operand, tensor in zip(module.main.operands, theirs.tensors, strict=True):
        assert (operand.name, operand.size) == (tensor.name, tensor.n_bytes)
        assert np.array_equal(
            irdump.numbers(operand), gguf.dequantize(tensor.data, tensor.tensor_type)
        )
    stated = {key: field.contents() for key, field in theirs.fields.items() if "GGUF" not in key}
    assert (
        len(stated.pop("tokenizer.ggml.tokens"))
        == module.attrs.pop("tokenizer.ggml.tokens")["length"]
    )
    assert module.attrs == stated


@pytest.mark.parametrize("name", ["Q4_K", "Q6_K", "IQ4_XS", "MXFP4"])
def test_blocks_that_straddle_the_pieces_of_a_large_tensor(name, gguf, tmp_path):
    kind = gguf.GGMLQuantizationType[name]
    shape = gguf.quant_shape_to_byte_shape((3000, 512), kind)
    blocks = np.random.default_rng(0).integers(0, 64, shape, "u1")
    writer = gguf.GGUFWriter(tmp_path / "large.gguf", "llama")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    (operand,) = irdump.load(tmp_path / "large.gguf").main.operands
    assert np.array_equal(irdump.numbers(operand), gguf.dequantize(blocks, kind))


@pytest.mark.torch
def test_safetensors_is_read_as_its_package_wrote_it():
    import torch
    from safetensors.torch import save

    names = "float64 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e8m0fnu int8 uint16 bool"
    tensors = {name: (torch.rand(5, 7) * 9).to(getattr(torch, name)) for name in names.split()}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
    module = irdump.loads(save(tensors, {"step": "7"}))
    assert (module.attrs, len(module.main.operands)) == ({"step": "7"}, len(tensors))
    for operand in module.main.operands:
        assert np.array_equal(irdump.numbers(operand), tensors[operand.name].double().numpy())


@pytest.mark.parametrize(
    ("shards", "whole"),
    [
        ("shards.safetensors.index.json", LLAMA),
        (".", LLAMA),
        ("split-00001-of-00002.gguf", QUANTIZED),
        ("split-00002-of-00002.gguf", QUANTIZED),
    ],
)
def test_shards_equal_the_whole(shards, whole):
    result = run("diff", FOLDER / shards, whole)
    assert (result.exit_code, result.stdout) == (0, "10 pairs of tensors: 10 are equal\n")
    assert run("check", FOLDER / shards).stdout == "0 errors, 0 warnings\n"


@pytest.mark.parametrize("path", [LLAMA, QUANTIZED])
def test_file_cut_at_any_place_says_so(path):
    content = path.read_bytes()
    for length in [*range(11, 1300, 37), len(content) - 1]:
        try:
            module = load_quietly(content[:length])
        except irdump.ReadError as error:
            assert "is cut short inside its header" in str(error)
        else:
            (finding,) = errors(module)
            assert f"is cut short: it has {length:,} of {len(content):,} bytes" in finding.message
            assert irdump.outline(module) == irdump.outline(irdump.load(path))


def test_numbers_of_a_cut_file_end_in_status_2(tmp_path):
    (cut := tmp_path / "cut.safetensors").write_bytes(LLAMA.read_bytes()[:-100])
    for result in (run("weights", cut), run("diff", LLAMA, cut)):
        assert result.exit_code == 2
        assert "error" in result.stderr and "is cut short" in result.stderr


@pytest.mark.parametrize(
    ("main", "shard"),
    [
        ("shards.safetensors.index.json", "shards-00002-of-00002.safetensors"),
        ("split-00001-of-00002.gguf", "split-00002-of-00002.gguf"),
    ],
)
def test_missing_shard_is_an_error(main, shard, copies):
    (copies / shard).unlink()
    result = run("check", copies / main)
    assert result.exit_code == 1
    assert f'error[damaged_file] graph "main": the shard "{shard}" is missing' in result.stdout
    assert run("weights", copies / main, "--scope", "*norm").exit_code != 1


def test_shard_that_git_has_not_fetched(copies):
    (copies / "shards-00002-of-00002.safetensors").write_text("version https://git-lfs.github.com")
    assert "is a Git LFS pointer; run `git lfs pull`" in run("check", copies).stdout


def test_folder_of_one_file_and_index_among_other_lines(copies, tmp_path):
    shutil.copyfile(LLAMA, tmp_path / "model.safetensors")
    index = copies / "shards.safetensors.index.json"
    index.write_text(f"```json\n{index.read_text()}\n```\n", encoding="utf-16")
    assert run("diff", tmp_path, copies).stdout == "10 pairs of tensors: 10 are equal\n"


def test_summary_of_a_repository_has_its_exports_and_not_its_tokenizer(tmp_path):
    words = ["operator", "var", "operations", *map(str, range(200))]
    (tmp_path / "vocab.json").write_text(json.dumps({word: at for at, word in enumerate(words)}))
    (tmp_path / "merges.txt").write_text('#version: 0.2\n{ "\n" [\n')
    shutil.copyfile(LLAMA, tmp_path / "model.safetensors")
    shutil.copyfile(FIXTURES / "examples/net.onnx", tmp_path / "model.onnx")
    rows = json.loads(run("summary", tmp_path, "--format", "json").stdout)["files"]
    assert [row.get("format") for row in rows] == ["onnx", "safetensors"]


def test_index_opens_nothing_outside_its_folder(copies):
    (copies / "inner").mkdir()
    (index := copies / "inner/index.json").write_text(
        '{"weight_map": {"w": "../llama.safetensors"}}'
    )
    (finding,) = errors(load_quietly(index))
    assert "is not a path within the model's folder" in finding.message


def test_header_that_contradicts_itself():
    def tensor(*offsets):
        return {"dtype": "F32", "shape": [2], "data_offsets": offsets}

    content = with_header({"a": tensor(0, 8), "b": tensor(4, 12), "c": tensor(12, 16)}, bytes(16))
    assert [each.rule for each in errors(load_quietly(content))] == ["damaged_file", "stored_size"]
    with pytest.raises(irdump.ReadError, match=r'"a"\.data_offsets: expected a start and an end'):
        irdump.loads(with_header({"a": tensor(8, 0)}))


def test_big_endian_gguf_is_refused():
    with pytest.raises(irdump.ReadError, match="big-endian"):
        irdump.loads(b"GGUF\0\0\0\3" + bytes(16))


def test_outline_folds_equal_layers_and_adds_up():
    tensors = {f"layers.{at}.w": NOISE[0][: 2 + (at == 10)] for at in range(11)}
    root = irdump.outline(irdump.loads(safetensors(tensors)))
    rows = [(row.name, row.repeats) for row in root.blocks]
    assert rows == [("layers.{0..9}.w f32[2,48]", 10), ("layers.10.w f32[3,48]", 1)]
    assert root.weight_bytes == sum(tensor.nbytes for tensor in tensors.values())


def test_scope_selects_by_name():
    part = irdump.select(irdump.load(LLAMA), scope="layers.1.self_attn")
    assert [each.name[15:] for each in part.main.operands] == [
        "self_attn.q_proj.weight",
        "self_attn.v_proj.weight",
    ]


def test_quantised_gguf_is_measured_against_its_original(gguf):
    result = run("diff", LLAMA, QUANTIZED, "-f", "json")
    pairs = json.loads(result.stdout)["numbers"]["tensors"]
    originals = {each.name: irdump.numbers(each) for each in irdump.load(LLAMA).main.operands}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2)
    assert (result.exit_code, len(pairs)) == (1, len(originals))
    for pair in pairs:
        assert pair["b_name"] == names.get_name(pair["a_name"], [".weight"])
        exact, kind = originals[pair["a_name"]], gguf.GGMLQuantizationType[pair["b_dtype"].upper()]
        error = exact - gguf.dequantize(gguf.quantize(exact, kind), kind)
        ratio = 10 * np.log10((exact**2).sum() / (error**2).sum()) if error.any() else 200
        assert (pair["sqnr_db"], pair["max_abs"]) == pytest.approx((ratio, abs(error).max()))
    manual = (FIXTURES.parent / "docs/formats/checkpoints.md").read_text(encoding="utf-8")
    assert "\n".join(run("diff", LLAMA, QUANTIZED).stdout.split("\n")[:5]) in manual


def test_tensors_pair_by_name_and_else_by_their_numbers():
    a = {"kept": NOISE[0], "old": NOISE[1], "turned": NOISE[2], "gone": NOISE[0] * 9}
    b = {"kept": -NOISE[0], "new": NOISE[1].astype("f2"), "turned": NOISE[2].T, "come": -NOISE[1]}
    result = irdump.diff_weights(irdump.loads(safetensors(a)), irdump.loads(safetensors(b)))
    assert [(p.a_name, p.b_name, p.arrangement, p.sqnr_db // 20) for p in result.tensors] == [
        ("kept", "kept", None, -1),
        ("old", "new", None, 3),
        ("turned", "turned", "transposed", 10),
    ]
    assert (result.only_a, result.only_b) == (["gone"], ["come"])


def test_long_list_of_layers_is_cut_between_its_numbers():
    a = {f"model.layers.{at}.mlp.down_proj.weight": NOISE[0] for at in range(0, 60, 3)}
    module, other = (safetensors({name: a[name] * by for name in a}) for by in (1, 2))
    result = irdump.diff(irdump.loads(module), irdump.loads(other))
    table = list(details(irdump.diff_weights(*result.modules), result, False))[1]
    assert table.rows[0][0] == "model.layers.{0,3,6,...}.mlp.down_proj.weight"


def packed(folder, form, **settings):
    """Return the folder, with that fixture and a `config.json` that describes it."""
    shutil.copyfile(FOLDER / f"packed/{form}.safetensors", folder / "model.safetensors")
    stated = {"quant_method": "gptq", "checkpoint_format": form}
    stated = {"quant_method": "awq", "version": "GEMM"} if form == "awq" else stated
    config = {"quantization_config": stated | {"group_size": 16} | settings}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(("form", "dtype"), [("gptq", "u4"), ("gptq_v2", "u3"), ("awq", "u4")])
def test_packed_weight_gives_the_numbers_that_its_packer_was_given(form, dtype, tmp_path):
    module = irdump.load(packed(tmp_path, form))
    original = irdump.loads(safetensors({"up.weight": irdump.numbers(*module.main.find("exact"))}))
    result = irdump.diff_weights(original, irdump.select(module, scope="up"))
    (pair,) = result.tensors
    assert (pair.b_dtype, pair.max_abs, pair.arrangement, result.only_b) == (dtype, 0, None, [])


def test_groups_of_a_packed_weight_may_come_in_any_order(tmp_path):
    module = irdump.load(packed(tmp_path, "gptq"), digests=True)
    arrays = {each.name: irdump.numbers(each) for each in module.main.operands}
    turned = {name: arrays[name][::-1] for name in ("up.scales", "up.qzeros")}
    turned["up.g_idx"] = np.repeat(np.array([1, 0], "i4"), 16)
    (tmp_path / "turned.safetensors").write_bytes(safetensors(arrays | turned))
    result = irdump.diff_weights(module, irdump.load(tmp_path / "turned.safetensors"))
    assert [(pair.b_name, pair.max_abs) for pair in result.tensors] == [
        ("exact", 0),
        ("up.qweight", 0),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"checkpoint_format": "marlin"}, "No scale is known for 1 tensor of i32"),
        ({"group_size": 8}, "its scales do not fit its shape"),
    ],
)
def test_packing_that_is_not_known_is_not_guessed(settings, words, tmp_path):
    report = run("weights", packed(tmp_path, "gptq", **settings)).stdout
    assert words in report and "Nothing is odd in those that were decoded" in report


def test_diff_says_where_it_measures_bare_integers():
    sides = [FOLDER / f"packed/{form}.safetensors" for form in ("gptq", "awq")]
    assert "no scale is known for 1 pair" in run("diff", *sides).stdout


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_damaged_packing_gives_a_report_or_a_clear_error(name, tmp_path):
    for seed in range(20):
        path = packed(tmp_path, ("gptq", "awq")[seed % 2]) / name
        path.write_bytes(damaged(path.read_bytes(), Random(seed)))
        assert "internal error" not in run("weights", tmp_path).stderr, seed
