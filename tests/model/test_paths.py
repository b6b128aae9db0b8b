"""No report holds the absolute source paths of its maker."""

import json
from copy import deepcopy

import pytest

import irdump
from irdump import Graph, Module, Operation
from irdump.dumpers.html import comparison, explorer
from irdump.model.paths import ShortPaths

from layered_graphs import network
from support import run

HOME = "/home/someone/clients/acme"
WINDOWS = r"C:\Users\Some One\clients\acme"


def paths_of(*frames):
    return ShortPaths(Module(graphs=[Graph(operations=[Operation(0, "A", stack=frames)])]))


@pytest.mark.parametrize(
    "shown",
    [
        {f"{HOME}/net.py:9": "net.py:9", "/home/someone/run.py:1": "run.py:1"},
        {f"{HOME}/train.py:1": "train.py:1", f"{HOME}/models/net.py:9": "models/net.py:9"},
        {f"{HOME}/a/net.py:1": "a/net.py:1", f"{HOME}/ab/net.py:1": "ab/net.py:1"},
        {f"{HOME}/net.py:9": "net.py:9", "/tmp/x/y/z.py:1": "z.py:1", "/a.py:1": "a.py:1"},
        {"/data/someone/net.py:9": "net.py:9", "/data/shared/lib.py:1": "lib.py:1"},
        {f"{HOME}/.venv/lib/python3.12/site-packages/torch/nn/x.py:4": "torch/nn/x.py:4"},
        {"/usr/lib/python3.12/json/decoder.py:3": "json/decoder.py:3"},
        {rf"{WINDOWS}\go.py:1": "go.py:1", rf"{WINDOWS}\models\net.py:9": "models/net.py:9"},
        {rf"{WINDOWS}\venv\Lib\site-packages\torch\x.py:4": "torch/x.py:4"},
        {r"\\server\share\someone\net.py:9": "net.py:9", "D:/work/net.py:2": "net.py:2"},
        {"models/net.py:9": "models/net.py:9", "<stdin>:1": "<stdin>:1"},
    ],
)
def test_frame_is_shown_from_its_package_or_project_down(shown):
    paths = paths_of(*shown)
    assert {frame: paths.frame(frame) for frame in shown} == shown
    assert [paths.text(f"at {frame}, x") for frame in shown] == [
        f"at {frame}, x" for frame in shown.values()
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f'File "{HOME}/net.py", line 9, in forward', 'File "net.py", line 9, in forward'),
        (f"{HOME}/net.py(7): forward\n/opt/x/b.py(1): f", "net.py(7): forward\nb.py(1): f"),
        (repr([rf"{WINDOWS}\net.py"]), "['net.py']"),
        (f"trained on {HOME}/data/coco and /home/someone", "trained on coco and ~"),
        (f"from=file://{HOME}/m.onnx;", "from=m.onnx;"),
        ("/encoder/layer.0/MatMul from /srv/a/net.py", "/encoder/layer.0/MatMul from net.py"),
        ("/model/h.0/attn.c_proj/Gemm, a / b, https://example.org/a/net.py, jit(f)/a.py", None),
    ],
)
def test_paths_inside_text_are_shortened_and_names_are_not(text, shown):
    assert paths_of().text(text) == (shown or text)


def made_in(folder, activation):
    module = network(2, activation=lambda layer: activation)
    module.notes = {"source": f"{folder}/export.py"}
    for operation in module.main.operations:
        operation.location = f"{folder}/net.py:9"
        operation.stack = (operation.location, f"{folder}/env/site-packages/torch/linear.py:134")
        operation.notes = {"metadata": {"trace": [f'File "{operation.stack[1]}", line 134']}}
        operation.seconds = len(activation) / 1000
    return module


@pytest.mark.parametrize("folder", [HOME, WINDOWS])
def test_no_report_has_the_folder_and_a_saved_module_keeps_it(folder, tmp_path):
    modules = made_in(folder, "Relu"), made_in(folder, "Unheard")
    originals = deepcopy(modules)
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    irdump.dump(modules[0], a)
    irdump.dump(modules[1], b)
    commands = [("check", b), ("memory", a), ("diff", a, b), ("diff", a, b, "--slower")]
    reports = [run(*words, "-f", form).stdout for words in commands for form in ("text", "json")]
    reports += [run(a, "-f", "compact").stdout, run(a, "-f", "tree", "--notes").stdout]
    reports.append(irdump.diff(*modules).text())
    for page in (
        explorer.facts(modules[0], "", [], seconds=0),
        comparison.facts(result := irdump.diff(*modules), comparison.sides_of(result), ("a", "b")),
    ):
        reports.append(json.dumps(page, default=str))
        assert "torch/linear.py:134" in reports[-1]
    for report in reports:
        assert "net.py:9" in report and "acme" not in report
    assert modules == originals and irdump.load(a) == modules[0]
    assert irdump.select(modules[0], source=f"{folder}/net.py:9").main.operations


def test_compact_listing_names_the_file_where_no_heading_does():
    module = network(0)
    assert irdump.dumps(module, "compact").count("// net.py:1\n") == 1
