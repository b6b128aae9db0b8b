"""`irdump diff`."""

import sys
from typing import Any

import click

import irdump
from irdump.cli.console import FOUND, progress
from irdump.cli.inputs import FILE, ignore_option, read, reading_options
from irdump.cli.outputs import emit, report_format, report_options

EXAMPLES = """\b
Examples:
  irdump diff model.onnx optimized.onnx
  irdump diff golden.txt model.tflite --ignore weights
  irdump diff onert.log onert.log --stage-a before --stage-b after
"""


@click.command("diff", epilog=EXAMPLES)
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@ignore_option
@click.option("--each", is_flag=True, help="List every occurrence, not one example of each.")
@click.option("--stage-a", metavar="before|after", help="onert: the stage of A.")
@click.option("--stage-b", metavar="before|after", help="onert: the stage of B.")
@report_options()
@reading_options
def command(
    a: str,
    b: str,
    ignore: tuple[str, ...],
    each: bool,
    stage_a: str | None,
    stage_b: str | None,
    format: str | None,
    output: str | None,
    **reading: Any,
) -> None:
    """Explain how B differs from A, by structure. The status is 1 if it does."""
    from irdump.analysis.compare.fields import ignored_names

    if a == b == "-":
        raise click.UsageError("only one side can be standard input")
    stage = reading.pop("stage", None)
    digests = "weights" not in ignored_names(ignore)
    left = read(a, stage=stage_a or stage, digests=digests, **reading)
    right = read(b, stage=stage_b or stage, digests=digests, **reading)
    with progress("comparing"):
        result = irdump.diff(left, right, ignore=ignore)
    if report_format(format, output) == "json":
        from irdump.dumpers.reports.documents import diff_json

        emit(diff_json(result), output)
    else:
        emit([result.text(each=each)], output, is_listing=True)
    if not result.equal:
        sys.exit(FOUND)
