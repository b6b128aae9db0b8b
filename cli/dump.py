"""`irdump dump`."""

import os
import sys
from contextlib import nullcontext
from typing import Any

import click

import irdump
from irdump.api.registry import emitters
from irdump.api.writing import emitted, format_of
from irdump.cli.console import TROUBLE, is_terminal, progress
from irdump.cli.inputs import (
    FILE,
    Files,
    completing,
    ignore_option,
    read,
    reading_options,
    selection_options,
)
from irdump.cli.outputs import color_option, emit, output_option
from irdump.errors import IrdumpError, SeveralGraphsError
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


@click.command("dump", epilog=EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--format",
    "-f",
    metavar="FORMAT",
    shell_complete=completing(emitters),
    help="text (the default), compact, brief, json, msgpack, tree, dot, svg or html.",
)
@output_option()
@click.option("--notes", is_flag=True, help="Also print notes, such as addresses and stack traces.")
@click.option("--names", is_flag=True, help="Refer to operands by name instead of id.")
@click.option("--digests", is_flag=True, help="Add a short hash of each constant's content.")
@click.option("--canonical", is_flag=True, help="Print the form that ignores ids and naming.")
@ignore_option
@click.option(
    "--depth", type=click.IntRange(0), metavar="N", help="tree, dot, svg: stop at this depth."
)
@selection_options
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
    **reading: Any,
) -> None:
    """Print or convert graphs. This is the default command, and - is standard input."""
    emitter = emitters[format or (format_of(output) if output else "text")]
    misuses = {
        "-o takes one input file": output and len(files) > 1,
        "--ignore needs --canonical": ignore and not canonical,
        "this format is binary; use -o or a pipe": emitter.binary
        and not output
        and is_terminal(sys.stdout),
    }
    for message in filter(misuses.get, misuses):
        raise click.UsageError(message)

    origins = notes or emitter is not emitters["text"]

    def prepare(file: str) -> Module:
        module = read(
            file,
            digests=digests or canonical,
            origins=origins,
            wants_shapes=emitter.wants_shapes,
            is_one_of_several=len(files) > 1,
            **reading,
        )
        with progress("making the canonical form"):
            return irdump.canonical(module, ignore=ignore) if canonical else module

    def is_listed(file: str, error: IrdumpError) -> bool:
        """A log of many graphs opens with their list, unless something was asked of one graph."""
        is_plain = len(files) == 1 and not (format or output or canonical or any(reading.values()))
        if is_plain and isinstance(error, SeveralGraphsError):
            emit([f"{error.excerpt}\n{error.file} {error.cause}\n"], None)
            return True
        return False

    modules = Files(files, prepare, is_listed)
    for file, module in modules:
        if len(files) > 1 and emitter.listing:
            emit([f"// {printable(file)}\n"], output, is_listing=True)
        title = None if file == "-" else os.path.basename(file.rstrip("/"))  # noqa: PTH119
        # A display would garble a terminal, or a pager, that is showing the output.
        with progress(f"writing {output}") if output else nullcontext():
            pieces = emitted(emitter, module, DumpOptions(notes, names, depth, title=title))
            emit(pieces, output, is_listing=emitter.listing)
    if modules.errors:
        sys.exit(TROUBLE)
