"""Installs irdump as a user would, away from the checkout. This downloads its dependencies."""

import doctest
import os
import re
import subprocess
import sys
import venv
from zipfile import ZipFile

import pytest

from support import FIXTURES, ROOT

pytestmark = pytest.mark.install

# What stands for each placeholder in the README's commands.
FILES = {
    "FILE": "fixtures/onnxruntime/fallback_webgpu.optimized.onnx",
    "A": "fixtures/onnx/encoder.onnx",
    "B": "fixtures/onnx/encoder_optimized.onnx",
    "P": "fixtures/onnxruntime/fallback_webgpu.profile.json",
    "FOLDER": "fixtures/passes/xla",
    "X": "copy.1",
    "model.pt2": "fixtures/conversions/cnn/model.pt2.gz",
    "model.tflite": "fixtures/conversions/cnn/model.tflite.gz",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, so that a file missing from either is noticed."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_wheel_holds_the_whole_tree_under_one_name(wheel):
    folders = ["irdump", "cli", "dumpers", "formats"]
    tracked = subprocess.check_output(["git", "ls-files", *folders], cwd=ROOT, text=True).split()
    expected = {
        name if name.startswith("irdump/") else f"irdump/{name}"
        for name in tracked
        # The settings of the page's linters are not needed to run it.
        if name.removeprefix("irdump/") not in folders and not name.endswith(".jsonc")
    }
    assert {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def assert_readme_holds(folder):
    """Run its examples as written, and the commands of its table that need no runtime."""
    (folder / "fixtures").symlink_to(FIXTURES)
    environment = {"PATH": f"{folder}/venv/bin{os.pathsep}{os.defpath}", "PYTHONUTF8": "1"}

    def shell(command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, shell=True, cwd=folder, env=environment, text=True, **pipes)

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)^```", readme):
        assert doctest.OutputChecker().check_output(shown, shell(command).stdout, doctest.ELLIPSIS)
    (folder / "example.txt").write_text(re.findall(r"(?s)```pycon\n(.*?)```", readme)[0])
    assert shell("python -m doctest example.txt").returncode == 0
    commands = re.findall(r"(?m)^\| \[`(irdump .*?)`\]", readme)
    assert len(commands) > 10
    for command in commands:
        done = shell(" ".join(FILES.get(word, word) for word in command.split()))
        if "run" in command:
            assert (done.returncode, "'irdump[onnxruntime]'" in done.stdout) == (2, True), command
        else:
            assert done.returncode == ("diff A B" in command), done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_command_runs_elsewhere(route, wheel, tmp_path):
    venv.create(tmp_path / "venv")  # Giving it a pip of its own would take seconds.
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv", "install", "--quiet"]
    subprocess.run([*pip, wheel if route == "wheel" else f"git+{ROOT.as_uri()}"], check=True)

    def run(program, *arguments, **options):
        command = [tmp_path / "venv/bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True, **options)

    golden = (FIXTURES / "golden/lowered.json.txt").read_text()
    assert run("irdump", "--format", "text", FIXTURES / "lowered.json") == golden
    assert run("irdump", "-", input=golden) == golden
    assert "BiasGelu" in run("irdump", "summary", FIXTURES / "onnx/encoder_optimized.onnx")
    refused = FIXTURES / "onnx/seven_faults.onnx"
    assert run("irdump", "check", FIXTURES / "examples/net.onnx") == "0 errors, 0 warnings\n"
    assert "0 errors" in run("irdump", "check", FIXTURES / "tflite/tf_cnn_int8.tflite")
    run("irdump", refused, "-o", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "seven_faults.onnx" in page
    assert "class Explorer" in page
    assert_readme_holds(tmp_path)
    assert "q4_0" in run("irdump", "weights", FIXTURES / "checkpoints/llama_q4.gguf")
    program = "from importlib.metadata import packages_distributions as owners\n"
    program += "print(*[name for name, owner in owners().items() if 'irdump' in owner])"
    assert run("python", "-c", program).split() == ["irdump"]
