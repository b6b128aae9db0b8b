"""`irdump git-weights`, which git runs to compare two versions of a weight file.

Such a file has no names in it. They come from the model that was committed with each version.
"""

import filecmp
import os
import shutil
import subprocess
import warnings
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import irdump
from irdump.cli.outputs import emit
from irdump.notation.literals import format_type, format_value, printable, quote

_INDEX = ""
"""What stands before the colon to name a file of the index, as `HEAD` does for that commit."""

EXAMPLES = """\b
Examples:
  echo '*.onnx_data diff=irdump-weights' >> .gitattributes
  git config diff.irdump-weights.command 'irdump git-weights --'
"""


@click.command("git-weights", epilog=EXAMPLES)
@click.argument("path")
@click.argument("versions", nargs=-1)
def command(path: str, versions: tuple[str, ...]) -> None:
    """Name the changed weights of a side file, for `git diff`. Git gives the arguments."""
    if len(versions) < 6:
        emit([f"* Unmerged path {printable(path)}\n"], None)
        return
    old_file, old_blob, _, new_file, new_blob, _, *renamed = versions
    new_path = renamed[0] if renamed else path
    names = printable(f"a/{path}"), printable(f"b/{new_path}")
    old, new = _weights(path, old_file, old_blob), _weights(new_path, new_file, new_blob)
    lines = list(unified_diff(old, new, *names, n=0))
    if not lines and not filecmp.cmp(old_file, new_file, shallow=False):
        lines = [f"Binary files {names[0]} and {names[1]} differ, in no weight that irdump knows\n"]
    emit(lines, None)


def _weights(path: str, file: str, blob: str) -> list[str]:
    """Return a line for each weight in `file`, which is one version of `path`."""
    if file == os.devnull:
        return []
    revision = _revision(path, blob)
    lines = []
    with TemporaryDirectory() as checkout, warnings.catch_warnings():
        # The other weight files are left out, so that only this one's weights get digests.
        warnings.simplefilter("ignore", irdump.IrdumpWarning)
        Path(checkout, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, Path(checkout, path))
        for model in _models(path, revision):
            with suppress(irdump.ReadError, FileNotFoundError):
                if revision is None:
                    shutil.copyfile(model, Path(checkout, model))
                else:
                    content = _git("cat-file", "--filters", f"{revision}:{model}")
                    Path(checkout, model).write_bytes(content)
                lines += _lines(irdump.load(Path(checkout, model), digests=True))
    return lines


def _lines(module: irdump.Module) -> list[str]:
    return sorted(
        f"  {quote(weight.name or '')}: {format_type(weight.dtype, weight.shape)} "
        + (f"digest {weight.digest}" if weight.value is None else f"= {format_value(weight.value)}")
        + "\n"
        for graph in module.graphs
        for weight in graph.operands
        if weight.external and weight.digest
    )


def _revision(path: str, blob: str) -> str | None:
    """Return a revision that has that blob at the path, or None for the working tree."""
    if not blob.strip("0"):
        return None
    commits = _git("log", "--all", "--format=%H", f"--find-object={blob}", "--", path)
    for revision in (_INDEX, "HEAD", *commits.decode().split()):
        if _git("rev-parse", "--verify", "--quiet", f"{revision}:{path}").decode().strip() == blob:
            return revision
    return None


def _models(path: str, revision: str | None) -> list[str]:
    """Return the files that have `diff=irdump`, in the nearest folder around the path with any."""
    tree = [f"--with-tree={revision}"] if revision else []
    listed = _git("ls-files", "-z", *tree, "--", ":(attr:diff=irdump)")
    models = list(dict.fromkeys(filter(None, os.fsdecode(listed).split("\0"))))
    for folder in Path(path).parents:
        if inside := [model for model in models if Path(model).parent == folder]:
            return inside
    return []


def _git(*arguments: str) -> bytes:
    """Return git's output, which is empty for a path that a revision lacks."""
    return subprocess.run(["git", *arguments], capture_output=True, check=False).stdout
