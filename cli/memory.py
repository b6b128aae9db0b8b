"""`irdump memory`."""

import warnings
from dataclasses import replace
from typing import Any

import click

from irdump.analysis.memory.peaks import Memory, memory_of_typed
from irdump.cli.console import progress
from irdump.cli.inputs import FILE, read, reading_options, typing_flag
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.dumpers.reports import memory as report
from irdump.dumpers.reports.costs import shape_flag
from irdump.dumpers.reports.documents import as_json
from irdump.dumpers.reports.plan import plan_svg
from irdump.dumpers.reports.tables import render
from irdump.errors import IrdumpWarning, UsageError
from irdump.model.names import matching
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.transforms.inference import with_shapes

EXAMPLES = """\b
Examples:
  irdump memory decoder.onnx --dim seq=1 --dim past=4096
  irdump memory train_step.hlo --graph 'region_0*'
  irdump memory onert.log -o plan.svg
"""


@click.command("memory", epilog=EXAMPLES)
@click.argument("file", type=FILE)
@click.option("--lifetimes", is_flag=True, help="List every tensor, not only those at the peak.")
@click.option("--graph", metavar="NAME", help="Report on that graph alone, such as a loop's body.")
@report_options("svg")
@reading_options
def command(
    file: str,
    lifetimes: bool,
    graph: str | None,
    format: str | None,
    output: str | None,
    **reading: Any,
) -> None:
    """Estimate tensor memory: the peak, what is live there, and the waste in each arena."""
    module = read(file, wants_shapes=True, **reading)
    format = report_format(format, output, "svg")
    with progress("tracing lifetimes"):
        module = with_shapes(module, for_costs=True)
        memory = memory_of_typed(module)
        if graph is not None:
            memory = _only(memory, graph)
        if format == "svg":
            pieces = plan_svg(module, None if graph is None else memory.graphs[0].name)
        elif format == "json":
            pieces = as_json(memory)
        else:
            flag = typing_flag(module) or shape_flag(module.main)
            details = report.details(memory, module, lifetimes, flag)
            pieces = render(details, wants_color(output))
    # The text has this warning beside the figure.
    for figures in memory.graphs if format in ("svg", "json") else ():
        if figures.contradicted and (contradicted := module.graph(figures.name)):
            warnings.warn(report.contradiction(contradicted, figures), IrdumpWarning, stacklevel=1)
    emit(pieces, output)


def _only(memory: Memory, pattern: str) -> Memory:
    """Return the figures of the graphs whose name fits."""
    names = {figures.name for figures in memory.graphs}
    if not (chosen := matching(pattern, names)):
        raise UsageError(f"no graph is named {quote(pattern)}{suggestion(pattern, names)}")
    return replace(memory, graphs=[figures for figures in memory.graphs if figures.name in chosen])
