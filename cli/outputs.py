"""Where results go, and whether they are coloured."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from irdump.api.writing import format_of, write
from irdump.cli.inputs import options, remembered

color_option: Callable[[Any], Any] = remembered(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="Colour: auto is on a terminal, unless NO_COLOR is set.",
)
output_option: Callable[[Any], Any] = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    callback=lambda ctx, param, path: None if path == "-" else path,
    help="Write to this file. Its extension picks the format.",
)


def report_options(*formats: str) -> Callable[[Any], Any]:
    choices = click.Choice(["text", "json", *formats])
    return options(
        click.option("--format", "-f", type=choices, help="The form of the report."),
        output_option,
        color_option,
    )


def report_format(format: str | None, output: str | None, *formats: str) -> str:
    format = format or (format_of(output) if output else "text")
    return format if format in ("json", *formats) else "text"


def wants_color(output: str | None) -> bool:
    choice = click.get_current_context().meta["color"]
    if choice != "auto":
        return bool(choice == "always")
    is_declined = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return output is None and not is_declined and sys.stdout.isatty()


def emit(pieces: Iterable[Any], output: str | None, *, is_listing: bool = False) -> None:
    """Write a result. A listing is in irdump's notation, and is coloured where that is wanted."""
    if is_listing and wants_color(output):
        from irdump.cli.highlighting import highlight

        pieces = map(highlight, pieces)
    write(pieces, output or sys.stdout.buffer)
    sys.stdout.flush()
