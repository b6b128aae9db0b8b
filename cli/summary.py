"""`irdump summary`."""

import sys
from pathlib import Path
from typing import Any

import click

import irdump
from irdump.analysis.cost import Costs
from irdump.analysis.summary import summary_with
from irdump.api.reading import open_source
from irdump.api.registry import adapters
from irdump.cli.console import TROUBLE, progress, say
from irdump.cli.inputs import (
    FILE,
    Files,
    read,
    reading_options,
    selection_options,
    typing_flag,
)
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.dumpers.reports import summary as report
from irdump.dumpers.reports.costs import caveats
from irdump.dumpers.reports.documents import as_json
from irdump.dumpers.reports.tables import render
from irdump.errors import NotAGraphError
from irdump.notation.literals import counted
from irdump.transforms.inference import with_shapes

EXAMPLES = """\b
Examples:
  irdump summary decoder.onnx --dim sequence_length=1 --dim past_sequence_length=512
  irdump summary optimized.onnx --profile profile.json
  irdump summary models/
"""


@click.command("summary", epilog=EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="How many of the costliest and slowest to list (10).",
)
@selection_options
@report_options()
@reading_options
def command(
    files: tuple[str, ...], top: int, format: str | None, output: str | None, **reading: Any
) -> None:
    """Count operations, weights, MACs and times. Several files, or a folder, get a row each."""
    is_json = report_format(format, output) == "json"
    if len(files) == 1 and not _is_plain_folder(Path(files[0])):
        module = read(files[0], wants_shapes=True, **reading)
        with progress("counting"):
            module = with_shapes(module, for_costs=True)
            costs = Costs(module)
            summary = summary_with(module, costs, top)
        parts = report.details(summary, module, list(caveats(costs, typing_flag(module))))
        emit(as_json(summary) if is_json else render(parts, wants_color(output)), output)
        return

    contents = {name: _contents(name) for name in files if _is_plain_folder(Path(name))}
    modules = Files(
        [file for name in files for file in contents.get(name, [name])],
        lambda file: read(file, is_one_of_several=True, wants_shapes=True, **reading),
        # A dump folder holds side files and pictures too, and these are no fault.
        excused=lambda file, error: isinstance(error, NotAGraphError) and file not in files,
    )
    summaries = {file: irdump.summarize(module, top=top) for file, module in modules}
    if is_json:
        emit(as_json({"files": report.records(summaries, modules.errors)}), output)
    else:
        emit(render([report.rows(summaries, modules.errors)], wants_color(output)), output)
    if modules.passed_over:
        say("note", f"passed over {counted(modules.passed_over, 'file')} with no graph")
    if modules.errors or not summaries:
        sys.exit(TROUBLE)


def _is_plain_folder(path: Path) -> bool:
    """Return whether the path is a folder, and not one that a format reads as one model."""
    if not path.is_dir():
        return False
    source = open_source(path)
    # A model's repository holds its exports beside its weights, and each must get its row.
    formats = (name for name in adapters.built_in if name != "safetensors")
    return not any(adapters[name].detect(source) for name in formats)


def _contents(folder: str) -> list[str]:
    """Return the files and models under a folder, less the hidden ones."""
    files = []
    waiting = [Path(folder)]
    while waiting:
        for path in waiting.pop().glob("[!.]*"):
            if not _is_plain_folder(path):
                files += [path] if path.is_file() or path.is_dir() else []
            elif not path.is_symlink():
                waiting.append(path)
    return list(map(str, sorted(files)))
