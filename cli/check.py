"""`irdump check`."""

import sys
from typing import Any

import click

import irdump
from irdump.api.reading import open_source
from irdump.cli.console import FAULT_OR_DIFFERENCE, TROUBLE, progress
from irdump.cli.inputs import FILE, Files, read, reading_options, run_options
from irdump.cli.outputs import emit, report_format, report_options
from irdump.dumpers.reports import findings as report
from irdump.dumpers.reports.documents import as_json
from irdump.errors import UsageError
from irdump.notation.literals import printable

EXAMPLES = """\b
Examples:
  irdump check model.onnx --dim batch_size=8
  irdump check model.tflite --allow-ops npu_operators.txt
  irdump check model_fp16.onnx --run
  irdump check models/*.onnx --strict --skip unused_input
"""


@click.command("check", epilog=EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--skip", metavar="RULE", multiple=True, help="Leave out this rule's findings.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--each", is_flag=True, help="List every finding, not one of those that repeat.")
@click.option(
    "--allow-ops",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Report each operator type that this file does not list, one a line.",
)
@run_options
@report_options()
@reading_options
def command(
    files: tuple[str, ...],
    skip: tuple[str, ...],
    strict: bool,
    each: bool,
    allow_ops: str | None,
    format: str | None,
    output: str | None,
    **reading: Any,
) -> None:
    """List every fault. The status is 1 if any is an error."""
    if reading["inputs"] and not reading["run"]:
        raise click.UsageError("--inputs needs --run")
    if reading["run"] and reading["values"]:
        raise click.UsageError("give --run or --values, and not both")
    is_json = report_format(format, output) == "json"
    rules = [rule for listed in skip for rule in listed.split(",")]
    allowed = None if allow_ops is None else _text_of(allow_ops)
    modules = Files(files, lambda file: read(file, is_one_of_several=len(files) > 1, **reading))
    pieces: list[str] = []
    records: list[dict[str, Any]] = []
    severities: set[str] = set()
    for file, module in modules:
        with progress(f"checking {file}"):
            findings = irdump.check(module, skip=rules, allow_ops=allowed)
        severities.update(finding.severity for finding in findings)
        shown_file = file if len(files) > 1 else None
        if is_json:
            records += report.records(findings, module, shown_file)
        else:
            pieces += report.lines(findings, module, shown_file, each)
    if not (modules.errors and len(files) == 1):
        emit(as_json({"findings": records}) if is_json else pieces, output, is_listing=not is_json)
    if modules.errors:
        sys.exit(TROUBLE)
    if "error" in severities or (strict and severities):
        sys.exit(FAULT_OR_DIFFERENCE)


def _text_of(path: str) -> str:
    source = open_source(path)
    if source.is_binary:
        raise UsageError(f"{printable(path)}: is not text; list one operator on each line")
    return source.text
