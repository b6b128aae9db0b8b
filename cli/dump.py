"""`irdump dump`."""

import sys
from typing import Any

import click

from irdump.cli.console import TROUBLE
from irdump.cli.inputs import FILE, Files, read, reading_options
from irdump.writing import dump


@click.command("dump")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--format", "-f")
@click.option("--output", "-o")
@click.option("--notes", is_flag=True)
@click.option("--names", is_flag=True)
@click.option("--digests", is_flag=True)
@reading_options
def command(
    files: tuple[str, ...], format: str | None, output: str, notes: bool, names: bool, **how: Any
) -> None:
    """Print graphs."""
    modules = Files(files, lambda file: read(file, **how))
    for _, module in modules:
        dump(module, output or sys.stdout.buffer, format, notes=notes, names=names)
    if modules.failed:
        sys.exit(TROUBLE)
