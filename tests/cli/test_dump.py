import json
import os
import pty
import signal
import subprocess
import sys

import click
import msgpack
import pytest

import irdump

from support import FIXTURES, run

LOWERED = FIXTURES / "lowered.json"
TEXT = (FIXTURES / "golden/lowered.json.txt").read_text()
COMMAND = [sys.executable, "-m", "irdump"]


@pytest.mark.parametrize(
    "arguments",
    [
        [LOWERED],
        ["dump", LOWERED],
        ["--format", "text", LOWERED],
        [LOWERED, "--from", "json"],
        [LOWERED, "-o", "-"],
    ],
)
def test_ways_to_ask_for_the_text(arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr) == (0, TEXT, "")


@pytest.mark.parametrize("format", ["text", "json", "msgpack"])
def test_standard_input(format):
    assert run("-", input=run(LOWERED, "-f", format).stdout_bytes).stdout == TEXT


def test_extension_picks_the_format_unless_one_is_given(tmp_path):
    run(LOWERED, "-o", tmp_path / "a.JSON")
    run(LOWERED, "-o", tmp_path / "a.msgpack")
    run(LOWERED, "-o", tmp_path / "b.json", "--format", "text")
    document = json.loads((tmp_path / "a.JSON").read_bytes())
    assert document == msgpack.unpackb((tmp_path / "a.msgpack").read_bytes())
    assert (tmp_path / "b.json").read_text() == TEXT


def test_one_bad_file_does_not_stop_the_rest(tmp_path):
    result = run(tmp_path / "missing", LOWERED)
    assert (result.exit_code, result.stdout) == (2, f"// {LOWERED}\n{TEXT}")
    assert result.stderr == f"irdump: error: {tmp_path / 'missing'}: no such file or directory\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-f", "yaml"], 'no output format "yaml"'),
        (["--from", "caffe"], 'no input format "caffe"'),
        (["--stage", "before"], "it is for onert"),
        (["--option", "stage"], "expected KEY=VALUE"),
        (["--dim", "n=many"], "not a valid integer"),
        (["--radius", "1"], "--radius needs --around"),
        (["--around", "%999"], "has no %999"),
        ([LOWERED, "-o", "x"], "-o takes one input file"),
        (["-o", "graph.png"], "for a picture, .svg"),
        (["chek"], "did you mean `irdump check"),
        (["--around", "7"], "write %7 for an operand"),
        (["-o", "no/such/folder/x"], "cannot be written"),
    ],
)
def test_misuse(arguments, message):
    result = run(LOWERED, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("command", ["dump", "check", "memory"])
def test_output_never_replaces_the_input(command, tmp_path):
    (tmp_path / "model").write_bytes(LOWERED.read_bytes())
    assert run(command, tmp_path / "model", "-o", tmp_path / "model").exit_code == 2
    assert (tmp_path / "model").read_bytes() == LOWERED.read_bytes()


def test_traceback_only_on_request():
    assert "Traceback" in run("-", "--debug", input="nonsense").stderr
    assert "Traceback" in run("--debug", "check", "-", input="nonsense").stderr


def test_warning_goes_to_standard_error():
    result = run("-", input=f"starting\n{LOWERED.read_text()}done\n")
    assert (result.exit_code, result.stdout) == (0, TEXT)
    assert result.stderr.endswith("passed over 2 lines around the dump\n")


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run([*COMMAND, *arguments], stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 100)
    os.close(ours), os.close(theirs)
    return shown


def test_colour_only_on_a_terminal_or_on_request():
    small = FIXTURES / "onnx/seven_faults.onnx"
    assert b"\x1b[" in on_a_terminal(small)
    assert b"\x1b[" not in on_a_terminal(small, NO_COLOR="1")
    coloured = run(LOWERED, "--color", "always").stdout
    assert coloured != TEXT == click.unstyle(coloured)


@pytest.fixture
def long_input(tmp_path):
    operations = [{"type": "Relu", "inputs": [at], "outputs": [at + 1]} for at in range(9000)]
    (tmp_path / "long.json").write_text(json.dumps({"operations": operations}))
    return tmp_path / "long.json"


def test_closed_pipe_ends_quietly(long_input):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, long_input], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("failure", [KeyboardInterrupt, irdump.WriteError])
def test_failed_write_leaves_the_old_file_whole(long_input, tmp_path, monkeypatch, failure):
    def fail_late(module, options):
        yield from ["line\n"] * 5000
        raise failure

    monkeypatch.setattr("irdump.dumpers.text.EMITTER", irdump.Emitter("", fail_late))
    (tmp_path / "old").write_text("old")
    assert run(long_input, "-o", tmp_path / "old").exit_code in (2, 130)
    assert (tmp_path / "old").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.json", "old"]


def test_output_keeps_a_link_and_the_mode_of_its_target(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    run(LOWERED, "-o", tmp_path / "link")
    assert (tmp_path / "real").read_text() == TEXT
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


EVERY_OUTPUT = """
import sys
from irdump.cli.main import main
for arguments in (["-f", "json"], ["-f", "dot"], ["-f", "tree"], ["--canonical"], ["--flatten"]):
    main([*sys.argv[1:], *arguments], standalone_mode=False)
for report in ("summary", "check"):
    main([report, *sys.argv[1:]], standalone_mode=False)
"""


def test_same_bytes_under_any_locale_and_hash_seed(tmp_path):
    (tmp_path / "a.json").write_bytes('{"operations": [{"type": "卷积", "outputs": [0]}]}'.encode())
    files = [
        tmp_path / "a.json",
        *(FIXTURES / f"{name}.json" for name in ("trainable", "sequence")),
    ]
    files += [
        FIXTURES / "onert/many_subgraphs.log",
        FIXTURES / "xla/control.cpu_after_optimizations.txt",
    ]
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "COLUMNS": "20"}
    outputs = {
        subprocess.check_output([sys.executable, "-c", EVERY_OUTPUT, *files], env=os.environ | own)
        for own in ({"PYTHONHASHSEED": "1", "LC_ALL": "C.UTF-8"}, {"PYTHONHASHSEED": "2", **plain})
    }
    assert len(outputs) == 1 and "卷积".encode() in outputs.pop()


def test_small_file_imports_nothing_heavy():
    program = "import sys; from irdump.cli.main import main\n"
    program += "main(standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, LOWERED], text=True).split()
    assert not {"lark", "rich", "msgpack", "google.protobuf", "importlib.metadata"} & set(loaded)


def test_version_and_help():
    assert run("--version").stdout == f"irdump {irdump.__version__}\n"
    assert "Examples:" in run("--help").stdout and "--around" in run("dump", "-h").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("su", "plain,summary"),
        ("--can", "plain,--canonical"),
        ("a.json --format ms", "plain,msgpack"),
        ("check --from one", "plain,onert"),
        ("fixtures/lo", "file,fixtures/lo"),
    ],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"irdump {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | words | {"_IRDUMP_COMPLETE": "bash_complete"}
    assert subprocess.check_output(COMMAND, env=environment, text=True).split() == [offered]


@pytest.mark.parametrize(
    "name",
    [
        "lowered.json",
        "onnx/encoder.onnx",
        "tflite/torch_cnn.tflite",
        "xla/accelerator.hlo",
        "coreml/attention_enumerated.mlpackage",
    ],
)
def test_listing_imports_no_meanings_and_leaves_after_other_exit_handlers(name):
    program = """
import atexit, sys
from irdump.cli import dump
from irdump.cli.main import run
listing = dump.emit
def emit(*arguments, **options):
    atexit.register(lambda: print(*sys.modules))
    listing(*arguments, **options)
dump.emit = emit
run()
"""
    command = [sys.executable, "-c", program, FIXTURES / name]
    listed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    imported = listed.splitlines()[-1].split()
    unwanted = ("irdump.operators.meanings", "irdump.analysis", "irdump.transforms", "numpy")
    assert "irdump.dumpers.text" in imported
    assert [module for module in imported if module.startswith(unwanted)] == []
