"""`irdump outline`."""

from typing import Any

import click

from irdump.analysis.cost import Costs
from irdump.analysis.outline.totals import outline_with
from irdump.cli.console import progress
from irdump.cli.inputs import FILE, read, reading_options, selection_options, typing_flag
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.dumpers.reports import outline as report
from irdump.dumpers.reports.costs import caveats, formula_notes
from irdump.dumpers.reports.documents import as_json
from irdump.dumpers.reports.tables import render, shown_runs
from irdump.transforms.inference import with_shapes

EXAMPLES = """\b
Examples:
  irdump outline model.onnx --dim sequence_length=512
  irdump outline model.pt2 --scope '*layers.3'
  irdump outline optimized.onnx --profile profile.json
"""


@click.command("outline", epilog=EXAMPLES)
@click.argument("file", type=FILE)
@click.option(
    "--depth",
    type=click.IntRange(0),
    metavar="N",
    help="Show every block down to this level, instead of what fits a screen.",
)
@selection_options
@report_options()
@reading_options
def command(
    file: str, depth: int | None, format: str | None, output: str | None, **reading: Any
) -> None:
    """Show how a model is built: a tree of blocks with their costs, and equal ones folded."""
    module = read(file, wants_shapes=True, **reading)
    with progress("finding blocks"):
        module = with_shapes(module, for_costs=True)
        costs = Costs(module)
        root = outline_with(module, costs, depth)
    notes = [
        *formula_notes(root.formula, costs),
        *caveats(costs, typing_flag(module)),
        *shown_runs(module),
        *report.unplaced_time(module),
    ]
    if report_format(format, output) == "json":
        emit(as_json(root), output)
    else:
        parts = report.details(root, notes, depth is not None, costs.has_shares)
        emit(render(parts, wants_color(output)), output)
