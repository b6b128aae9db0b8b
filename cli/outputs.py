"""Where results go, and whether they are coloured."""

import os
import stat
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

from irdump.api.writing import format_of, write
from irdump.cli.console import is_terminal, say
from irdump.cli.inputs import options, remembered
from irdump.errors import UsageError, WriteError
from irdump.notation.literals import printable
from irdump.plugin.files import on_open


def _guarded(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    """Return the path for output, and refuse to go on if the command opens it as an input."""
    if path is None or path == "-":
        return None
    try:
        output = os.stat(path)  # noqa: PTH116 - importing pathlib slows the start
    except OSError:
        return path

    def refuse(name: str, status: os.stat_result) -> None:
        if stat.S_ISREG(status.st_mode) and os.path.samestat(status, output):
            raise UsageError(f"-o names the input {printable(name)}, and would replace it")

    ctx.find_root().call_on_close(partial(on_open.reset, on_open.set(refuse)))
    return path


color_option: Callable[[Any], Any] = remembered(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="Colour: auto is on a terminal, unless NO_COLOR is set.",
)


def output_option(
    text: str = "Write to this file. Its extension picks the format.",
) -> Callable[[Any], Any]:
    path = click.Path(dir_okay=False, allow_dash=True, readable=False)
    return click.option("--output", "-o", type=path, callback=_guarded, help=text)


def report_options(*formats: str) -> Callable[[Any], Any]:
    choices = click.Choice(["text", "json", *formats])
    return options(
        click.option("--format", "-f", type=choices, help="The form of the report."),
        output_option(),
        color_option,
    )


def report_format(format: str | None, output: str | None, *formats: str) -> str:
    """Return the form of a report. `formats` are those that it has beside text and JSON."""
    format = format or (format_of(output) if output else "text")
    if format in ("text", "json", *formats):
        return format
    say("warning", f"this report has no {format} form, so {output} gets its text")
    return "text"


def wants_color(output: str | None) -> bool:
    choice = click.get_current_context().meta["color"]
    if choice != "auto":
        return bool(choice == "always")
    is_declined = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return output is None and not is_declined and is_terminal(sys.stdout)


def emit(pieces: Iterable[Any], output: str | None, *, is_listing: bool = False) -> None:
    """Write a result. A listing is in irdump's notation, and is coloured where that is wanted."""
    if is_listing and wants_color(output):
        from irdump.cli.highlighting import highlight

        pieces = map(highlight, pieces)
    if output:
        write(pieces, output)
    elif sys.stdout is None:
        raise WriteError("standard output is closed")
    else:
        write(pieces, sys.stdout.buffer)
        sys.stdout.flush()
