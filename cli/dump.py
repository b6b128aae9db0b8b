"""`irdump dump`."""

import os
import sys
from contextlib import nullcontext
from typing import Any

import click

import irdump
from irdump.api.registry import emitters
from irdump.api.writing import emitted, format_of
from irdump.cli.console import TROUBLE, progress
from irdump.cli.inputs import FILE, Files, completing, ignore_option, options, read, reading_options
from irdump.cli.outputs import color_option, emit, output_option
from irdump.model import Module
from irdump.notation.literals import printable
from irdump.plugin.interfaces import DumpOptions

EXAMPLES = """\b
Examples:
  irdump model.onnx --names | grep Softmax
  irdump onert.log --stage before --format brief
  irdump model.tflite --downstream %4 --upstream '*logits*' -o part.svg
  irdump model.onnx --canonical -o golden.txt

X is an operand (%7), an operation (@3), a name or a glob. Selections combine with "and".
"""

SELECTORS = {
    "around": ("X", "Select what lies near X."),
    "upstream": ("X", "Select what X is computed from."),
    "downstream": ("X", "Select what is computed from X."),
    "op": ("TYPE", "Select operations by type."),
    "backend": ("NAME", "Select operations by backend."),
    "phase": ("NAME", "Select operations by phase, such as backward."),
    "scope": ("GLOB", "Select a scope with all that is inside it. . and / are alike."),
    "source": ("FILE[:LINE]", "Select what that file or line of the source made."),
    "graph": ("NAME", "Select a graph, or the graph that the other selections apply to."),
}


@click.command("dump", epilog=EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--format",
    "-f",
    metavar="FORMAT",
    shell_complete=completing(emitters),
    help="text (the default), brief, json, msgpack, tree, dot or svg.",
)
@output_option
@click.option("--notes", is_flag=True, help="Also print notes, such as addresses and stack traces.")
@click.option("--names", is_flag=True, help="Refer to operands by name instead of id.")
@click.option("--digests", is_flag=True, help="Add a short hash of each constant's content.")
@click.option("--canonical", is_flag=True, help="Print the form that ignores ids and naming.")
@ignore_option
@click.option("--depth", type=click.IntRange(0), metavar="N", help="tree: stop at this depth.")
@options(
    *(
        click.option(f"--{name}", metavar=metavar, multiple=True, help=text)
        for name, (metavar, text) in SELECTORS.items()
    )
)
@click.option("--radius", type=click.IntRange(0), metavar="N", help="How far --around goes (2).")
@color_option
@reading_options
def command(
    files: tuple[str, ...],
    format: str | None,
    output: str | None,
    notes: bool,
    names: bool,
    digests: bool,
    canonical: bool,
    ignore: tuple[str, ...],
    depth: int | None,
    radius: int | None,
    **reading: Any,
) -> None:
    """Print or convert graphs. This is the default command, and - is standard input."""
    selection = {name: given for name in SELECTORS if (given := reading.pop(name))}
    emitter = emitters[format or (format_of(output) if output else "text")]
    if radius is not None:
        selection["radius"] = radius
    misuses = {
        "-o takes one input file": output and len(files) > 1,
        "--radius needs --around": radius is not None and "around" not in selection,
        "--ignore needs --canonical": ignore and not canonical,
        "this format is binary; use -o or a pipe": emitter.binary
        and not output
        and sys.stdout.isatty(),
    }
    for message in filter(misuses.get, misuses):
        raise click.UsageError(message)

    def prepare(file: str) -> Module:
        module = read(file, digests=digests or canonical, **reading)
        with progress("making the canonical form" if canonical else "selecting"):
            module = irdump.select(module, **selection) if selection else module
            return irdump.canonical(module, ignore=ignore) if canonical else module

    modules = Files(files, prepare)
    for file, module in modules:
        if len(files) > 1 and emitter.listing:
            emit([f"// {printable(file)}\n"], output, is_listing=True)
        title = None if file == "-" else os.path.basename(file.rstrip("/"))  # noqa: PTH119
        # A display would garble a terminal, or a pager, that is showing the output.
        with progress(f"writing {output}") if output else nullcontext():
            pieces = emitted(emitter, module, DumpOptions(notes, names, depth, title=title))
            emit(pieces, output, is_listing=emitter.listing)
    click.get_current_context().exit(TROUBLE if modules.failed else 0)
