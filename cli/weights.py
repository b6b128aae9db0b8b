"""`irdump weights`."""

from typing import Any

import click

from irdump.cli.console import progress
from irdump.cli.inputs import FILE, read, reading_options, selection_options
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.errors import ReadError, UsageError
from irdump.notation.literals import counted, printable

EXAMPLES = """\b
Examples:
  irdump weights model.onnx
  irdump weights model.safetensors --scope layers.3
  irdump weights model.gguf --format json
"""


@click.command("weights", epilog=EXAMPLES)
@click.argument("file", type=FILE)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="How many of the largest to list (10), and a third as many of each oddity.",
)
@selection_options
@report_options()
@reading_options
def command(file: str, top: int, format: str | None, output: str | None, **reading: Any) -> None:
    """Show what the weights hold: first what is odd, and then the largest."""
    from irdump.analysis.numbers.weights import weights_with
    from irdump.dumpers.reports import weights as report
    from irdump.dumpers.reports.documents import as_json
    from irdump.dumpers.reports.tables import render
    from irdump.transforms.digests import absences

    is_json = report_format(format, output) == "json"
    module = read(file, **reading)
    with progress("reading the weights") as tell:
        tensors = weights_with(module, tell)
    missing = absences(module)
    if tensors and not missing and all(tensor.unread for tensor in tensors):
        raise UsageError(f"{printable(file)}: {tensors[0].unread}")
    if is_json:
        emit(as_json({"tensors": tensors}), output)
    else:
        parts = report.details(tensors, top) if tensors else ["It has no weights."]
        emit(render(parts, wants_color(output)), output)
    if missing:
        raise ReadError(f"{missing[0]}, so {counted(len(missing), 'weight')} cannot be read")
