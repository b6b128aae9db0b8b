"""Output never destroys a file, and closed or full streams end cleanly."""

import gc
import shutil
import signal
import subprocess
import sys
import threading

import pytest

import irdump
from irdump.model.collector import paused_collector

from support import FIXTURES, run

LOWERED = FIXTURES / "lowered.json"


def shell(arguments, folder):
    command = f"{sys.executable} -m irdump {arguments}"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "link"])
def test_own_stream_is_appended_to(target, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "link").symlink_to("/dev/stdout")
    assert shell(f"check {LOWERED} -o {target} >> log", tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "earlier\n0 errors, 0 warnings\n"


@pytest.mark.parametrize(
    ("folder", "arguments", "victim"),
    [
        ("onert", ["cnn.log", "--model", "cnn.circle", "-f", "text"], "cnn.circle"),
        ("onnx", ["storage.onnx"], "storage.bin"),
        ("onnx", ["diff", "encoder.onnx", "storage.onnx"], "storage.bin"),
        (
            "xla",
            ["memory", "mlp_train.cpu_after_optimizations.txt"],
            "mlp_train.cpu_after_optimizations-buffer-assignment.txt",
        ),
    ],
)
def test_no_file_that_the_run_reads_is_replaced(folder, arguments, victim, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / folder, tmp_path / folder, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path / folder)
    result = run(*arguments, "-o", victim)
    assert (result.exit_code, "would replace it" in result.stderr) == (2, True)
    assert (tmp_path / folder / victim).read_bytes() == (FIXTURES / folder / victim).read_bytes()


def test_standard_input_is_not_replaced(tmp_path):
    shutil.copyfile(LOWERED, tmp_path / "graph")
    assert shell("- -o graph < graph", tmp_path).returncode == 2
    assert (tmp_path / "graph").read_bytes() == LOWERED.read_bytes()


def test_read_only_file_is_refused(tmp_path):
    kept = tmp_path / "kept.txt"
    kept.write_text("mine")
    kept.chmod(0o444)
    result = run(LOWERED, "-o", kept)
    assert (result.exit_code, "read-only" in result.stderr, kept.read_text()) == (2, True, "mine")


@pytest.mark.parametrize(
    ("arguments", "status", "complaints"),
    [
        (f"{LOWERED} 2>&-", 0, 0),
        (f"{LOWERED} -o out.txt >&-", 0, 0),
        ("diff nope b 2>/dev/full", 2, 0),
        ("--no-such-flag 2>/dev/full", 2, 0),
        ("--help >/dev/full", 2, 1),
        ("check --help >/dev/full", 2, 1),
        ("--help >&-", 2, 1),
        (f"{LOWERED} >/dev/full", 2, 1),
        (f"{LOWERED} >&-", 2, 1),
        ("- <&-", 2, 1),
        (f"{LOWERED} -o loop", 2, 1),
    ],
    ids=lambda value: str(value).replace(str(LOWERED), "FILE"),
)
def test_broken_streams(arguments, status, complaints, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    done = shell(arguments, tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, complaints), done.stderr
    assert "bug" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_signal_leaves_no_scratch_file(number, tmp_path):
    program = f"""
import os, signal, sys
from irdump.cli.main import run
from irdump.dumpers import text
signal.signal({number:d}, signal.SIG_DFL)
def write(module, options):
    yield os.kill(os.getpid(), {number:d})
text.EMITTER = text.EMITTER._replace(write=write)
sys.argv = ["irdump", "{LOWERED}", "-o", "out.txt"]
run()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 128 + number
    assert list(tmp_path.iterdir()) == []


def test_collector_runs_again_when_the_last_thread_ends_its_pause():
    entered, may_leave = threading.Event(), threading.Event()

    def pause():
        with paused_collector():
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=pause)
    with paused_collector():
        thread.start()
        entered.wait()
    assert not gc.isenabled()
    irdump.load(LOWERED)
    may_leave.set()
    thread.join()
    assert gc.isenabled()


def test_standard_input_has_no_side_files_even_where_they_lie_at_hand(monkeypatch):
    """git's textconv depends on it: an old version comes without its weight file."""
    monkeypatch.chdir(FIXTURES / "compare")
    piped = run("--canonical", "-", input=(FIXTURES / "compare/ext.onnx").read_bytes())
    assert piped.exit_code == 0 and "warning" in piped.stderr
    assert piped.stdout.count("digest") < run("--canonical", "ext.onnx").stdout.count("digest")


@pytest.mark.parametrize("ending", ["new/", "new/.", "kept.txt/"])
def test_output_that_names_a_folder_is_refused(ending, tmp_path):
    (tmp_path / "kept.txt").write_text("kept")
    result = run(FIXTURES / "lowered.json", "-o", f"{tmp_path}/{ending}")
    assert result.exit_code == 2 and "names a folder" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
