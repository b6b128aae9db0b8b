"""What `lint-imports` cannot see: imports by name, and the page that the top layer attaches."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest

from support import FIXTURES, ROOT

CONTRACT = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
LAYERS = CONTRACT["contracts"][0]["layers"]
"""From the top down."""


def layers_named(source):
    """The layers whose modules the source names in strings, or reaches through `irdump` itself."""
    if 'import_module("irdump")' in source:
        yield "api"
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if name := re.fullmatch(r"(?:irdump\.|\.\.+)(\w+)[\w.:]*", node.value):
                yield name[1]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or alias.name for alias in node.names]
            if "irdump" in modules:
                yield "api"


def test_names_of_modules_are_seen():
    source = 'import_module("irdump.dumpers.html"); import_module(f"irdump.cli.{name}")'
    assert sorted(layers_named(source)) == ["cli", "dumpers"]
    assert list(layers_named("from irdump import load")) == ["api"]


@pytest.mark.parametrize("layer", LAYERS)
def test_no_module_reaches_upward_by_name(layer):
    above = LAYERS[: LAYERS.index(layer)]
    folder = ROOT / layer if (ROOT / layer).is_dir() else ROOT / "irdump" / layer
    files = list(folder.rglob("*.py")) or [folder.with_suffix(".py")]
    upward = [
        (file.name, name)
        for file in files
        for name in layers_named(file.read_text(encoding="utf-8"))
        if name in above
    ]
    assert upward == []


@pytest.mark.parametrize(
    "module",
    [
        "irdump.load(path)",
        "irdump.select(irdump.load(path), around='@0')",
        "irdump.Module(graphs=[irdump.Graph()])",
    ],
)
def test_a_module_shows_its_page_in_a_new_process(module):
    program = f"""
import sys, irdump
assert "irdump.model" not in sys.modules
path = sys.argv[1]
module = {module}
assert "irdump.dumpers.html" not in sys.modules
print(module._repr_html_()[:7])
"""
    command = [sys.executable, "-c", program, FIXTURES / "onnx/encoder.onnx"]
    assert subprocess.check_output(command, text=True, cwd=ROOT) == "<iframe\n"
