"""`irdump memory`."""

from typing import Any

import click

import irdump
from irdump.cli.console import progress
from irdump.cli.inputs import FILE, read, reading_options
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.dumpers.reports import memory as report
from irdump.dumpers.reports.documents import as_json
from irdump.dumpers.reports.plan import plan_svg
from irdump.dumpers.reports.tables import render

EXAMPLES = """\b
Examples:
  irdump memory model.onnx --infer-shapes --dim batch_size=1
  irdump memory onert.log -o plan.svg
"""


@click.command("memory", epilog=EXAMPLES)
@click.argument("file", type=FILE)
@click.option("--lifetimes", is_flag=True, help="List every tensor, not only those at the peak.")
@report_options("svg")
@reading_options
def command(
    file: str, lifetimes: bool, format: str | None, output: str | None, **reading: Any
) -> None:
    """Estimate tensor memory: the peak, what is live there, and the waste in each arena."""
    module = read(file, **reading)
    format = report_format(format, output, "svg")
    with progress("tracing lifetimes"):
        if format == "svg":
            pieces = plan_svg(module)
        elif format == "json":
            pieces = as_json(irdump.memory(module))
        else:
            parts = report.details(irdump.memory(module), module, lifetimes)
            pieces = render(parts, wants_color(output))
    emit(pieces, output)
