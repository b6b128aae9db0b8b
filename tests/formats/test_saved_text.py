"""Dumps as loggers, CI systems, terminals and editors leave them."""

import re

import pytest

import irdump

from support import FIXTURES, load_quietly, run

TEXTS = [
    "xla/control.as_hlo_text.txt",
    "mlir/linalg_cnn.mlir",
    "mlir/cf_blocks.generic.mlir",
    "coreml/control.mil",
    "openvino/cnn.exec.xml",
    "onnxruntime/control.profile.json",
    "tensorrt/engine.layers.json",
    "tensorrt/engine.profile.json",
    "tensorrt/engine.log",
    "chainerx/mlp_loss.txt",
    "passes/tosa.log",
    "version2/module.txt",
    "lowered.json",
]
LOG = "WARNING:absl:No GPU found, falling back to CPU.\n"


def on_each_line(pattern):
    return lambda text: "".join(pattern % line + "\n" for line in text.splitlines())


SAVED = {
    "timestamps": on_each_line("2026-01-02T03:04:05.1234567Z %s"),
    "torchrun": on_each_line("[rank0]: %s"),
    "glog": on_each_line("I0102 03:04:05.123456  1234 dump.cc:12] %s"),
    "colours": on_each_line("\x1b[32m%s\x1b[0m"),
    "trailing spaces": on_each_line("%s  "),
    "one logged message": lambda text: f"INFO:root:{text}",
    "after a long log": lambda text: LOG * 200 + text,
    "in an issue": lambda text: f"<details>\n\n```\n{text}\n```\n</details>\n",
    "carriage returns": lambda text: text.replace("\n", "\r"),
}


def text_of(path):
    return irdump.dumps(load_quietly(path))


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_saved_text_reads_as_the_clean_one(name, way, tmp_path):
    text = (FIXTURES / name).read_text()
    clean, saved = tmp_path / "clean", tmp_path / "saved"
    clean.write_bytes(text.encode())
    saved.write_bytes(SAVED[way](text).encode())
    assert text_of(saved) == text_of(clean)


@pytest.mark.parametrize(
    "edit",
    [
        SAVED["timestamps"],
        SAVED["trailing spaces"],
        SAVED["carriage returns"],
        on_each_line("    %s"),
        lambda text: re.sub(r"(?m)^(  )+", lambda indent: "\t" * (len(indent[0]) // 2), text),
        lambda text: re.sub(r"(?m)^ +", lambda indent: "\xa0" * len(indent[0]), text),
    ],
)
def test_pass_log_keeps_its_changes(edit, tmp_path):
    log = FIXTURES / "passes/tosa.log"
    (tmp_path / "log").write_bytes(edit(log.read_text()).encode())
    assert run("passes", tmp_path / "log", "--each").stdout == run("passes", log, "--each").stdout


@pytest.mark.parametrize("line", [LOG, "[rank0]: step 1\n", "m.py:3:5: warning: unused\n", "...\n"])
def test_foreign_line_inside_mlir_is_no_part_of_an_operation(line):
    clean = FIXTURES / "mlir/tosa_cnn.mlir"
    lines = clean.read_text().splitlines(keepends=True)
    with pytest.warns(irdump.IrdumpWarning, match="line 7 is no MLIR"):
        module = irdump.loads("".join([*lines[:6], line, *lines[6:]]))
    assert irdump.dumps(module) == text_of(clean)


def test_profile_with_a_prefix_on_each_line():
    model, profile = (FIXTURES / f"tensorrt/engine.{name}" for name in ("layers.json", "log"))
    saved = SAVED["timestamps"](profile.read_text()).encode()
    assert irdump.load(model, profile=saved) == irdump.load(model, profile=profile)


def test_json_that_was_wrapped_inside_a_string_is_told():
    with pytest.warns(irdump.IrdumpWarning, match="line 2: a string holds a line break"):
        irdump.loads('{"operations":\n[{"type": "Re\nlu"}]}')


@pytest.mark.parametrize(
    ("profile", "cause"),
    [(b"\xfd7zXZ", "xz -dc"), (b'[{"startEnqMs": 0.1}]', "--exportProfile")],
)
def test_wrong_profile_is_named(profile, cause):
    with pytest.raises(irdump.ReadError, match=cause):
        irdump.load(FIXTURES / "lowered.json", profile=profile)


def test_torchscript_archive_is_named_whichever_member_is_first():
    with pytest.raises(irdump.ReadError, match="TorchScript"):
        irdump.loads(b"PK\x03\x04" + bytes(26) + b"traced/data/0")
