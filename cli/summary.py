"""`irdump summary`."""

import sys
from pathlib import Path
from typing import Any

import click

import irdump
from irdump.cli.console import TROUBLE, say
from irdump.cli.inputs import FILE, Files, read, reading_options
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.dumpers.reports import summary as report
from irdump.dumpers.reports.documents import as_json
from irdump.dumpers.reports.tables import render
from irdump.errors import NotAGraphError
from irdump.notation.literals import counted


@click.command("summary")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="How many of the slowest operations and types to list (10).",
)
@report_options()
@reading_options
def command(
    files: tuple[str, ...], top: int, format: str | None, output: str | None, **reading: Any
) -> None:
    """Count operations, backends, weights and times. Several files, or a folder, get a row each."""
    is_json = report_format(format, output) == "json"
    if len(files) == 1 and not Path(files[0]).is_dir():
        module = read(files[0], **reading)
        summary = irdump.summarize(module, top=top)
        parts = report.details(summary, module)
        emit(as_json(summary) if is_json else render(parts, wants_color(output)), output)
        return

    found = {name: _contents(name) for name in files if Path(name).is_dir()}
    modules = Files(
        [each for name in files for each in found.get(name, [name])],
        lambda file: read(file, **reading),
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
    if modules.failed or not summaries:
        sys.exit(TROUBLE)


def _contents(folder: str) -> list[str]:
    paths = sorted(Path(folder).rglob("*"))
    visible = (p for p in paths if not any(part[0] == "." for part in p.relative_to(folder).parts))
    return [str(path) for path in visible if path.is_file()]
