"""Runs the examples in the documentation.

A `console` block is run in a shell and a `pycon` block as a doctest. `...` stands for output that
is left out. A block after `<!-- file: NAME -->` is first saved under that name, and one that is a
`pyproject.toml` makes its folder a package, which is installed for that page alone.

A command must end with the status 0, unless it ends in a comment such as `# status 1`. A page whose
examples need a program that is missing is skipped, and fails where the variable `CI` is set.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import FIXTURES, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"(?ms)^(?:<!-- file: (\S+) -->\n)?```(\w*)\n(.*?)^```$")
OTHER_PROGRAMS = {"jq ": "jq", ".svg": "dot", "git ": "git"}


def install(package, target):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
    subprocess.run([*command, "--no-build-isolation", "--target", target, package], check=True)


def run_session(session, folder):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(folder / "installed"), str(ROOT)]),
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        for text, program in OTHER_PROGRAMS.items():
            if text in command and not shutil.which(program):
                pytest.skip(f"`{command}` needs {program}")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, text=True, **pipes)
        if not doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS):
            assert done.stdout == expected, command
        stated = re.search(r"# status (\d+)$", command)
        assert done.returncode == (int(stated[1]) if stated else 0), command


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|pycon)", page.read_text(encoding="utf-8"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_examples(page, tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    monkeypatch.chdir(tmp_path)
    names = {}
    for file, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text(text, encoding="utf-8")
            if file.endswith("pyproject.toml"):
                install((tmp_path / file).parent, tmp_path / "installed")
        elif language == "console":
            run_session(text, tmp_path)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([\w./-]+)', prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for file, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", prose):
        text = (page.parent / file if file else page).read_text(encoding="utf-8")
        headings = re.findall(r"(?m)^#+ (.*)", text.lower())
        assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings], (
            file
        )
