"""Lays out the headings and tables of a report."""

from collections.abc import Iterable, Iterator, Sequence
from operator import add
from typing import NamedTuple

import click
from rich.cells import cell_len

from irdump.model import Module
from irdump.notation.literals import counted, printable
from irdump.notation.short import short_text


class Table(NamedTuple):
    """A column is aligned to the right if it holds integers, or if its header ends in a space."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def render(parts: Iterable[Table | str], color: bool) -> list[str]:
    """Return paragraphs and tables with a blank line between. Nothing is ever wrapped."""
    blocks = [
        _table(part, color)
        if isinstance(part, Table)
        else "\n".join(map(printable, part.split("\n")))
        for part in parts
        if not isinstance(part, Table) or part.rows
    ]
    return ["\n\n".join(blocks), "\n"]


def _table(part: Table, color: bool) -> str:
    columns = []
    for at, title in enumerate(part.header):
        is_numeric = title.endswith(" ") or any(type(row[at]) is int for row in part.rows)
        cells = [printable(title.strip()), *(_cell(row[at]) for row in part.rows)]
        columns.append(_aligned(cells, to_right=is_numeric))
    header, *rows = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join([click.style(header, bold=True) if color else header, *rows])


def _aligned(cells: list[str], to_right: bool) -> list[str]:
    """Return the cells, padded to one width on a terminal, where some letters take two columns."""
    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    return list(map(add, gaps, cells) if to_right else map(add, cells, gaps))


def _cell(value: object) -> str:
    if value is None:
        return "?"
    return f"{value:,}" if type(value) is int else printable(str(value))


def format_bytes(count: int) -> str:
    """Return `2,556,416 bytes (2.4 MiB)`."""
    text = f"{count:,} {'byte' if count == 1 else 'bytes'}"
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if 1 << shift <= count < 1 << 64:
            return f"{text} ({count / (1 << shift):.1f} {unit})"
    return text


def format_size(count: int) -> str:
    """Return `2.4 MiB`, or `512 B`."""
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def format_count(count: float) -> str:
    """Return `1.4 G`, or `512`."""
    return _scaled(count, 1000, ("", "k", "M", "G", "T", "P"))


def format_seconds(seconds: float) -> str:
    """Return `2.5 ms`."""
    return _scaled(seconds * 1e9, 1000, ("ns", "us", "ms", "s"))


def _scaled(number: float, base: int, units: tuple[str, ...]) -> str:
    power = next((at for at in range(len(units)) if number < base ** (at + 1)), len(units) - 1)
    # A damaged file may claim more than a float holds.
    scaled = min(number, 1e300) / base**power
    return f"{scaled:,.{1 if power else 0}f} {units[power]}".rstrip()


def shown_runs(module: Module) -> Iterator[str]:
    """Yield which runs the times are of, if the profile has others at other sizes."""
    for number, group in enumerate(module.run_groups, 1):
        if group.is_shown:
            yield (
                f"Times are of group {number} of {len(module.run_groups):,}:"
                f" {counted(group.runs, 'run')} at {short_text(group.sizes, 80)}."
                " --runs N takes another."
            )
