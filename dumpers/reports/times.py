"""The report of `irdump diff --slower`."""

from irdump.analysis.compare.times import TimeChange, TimeDiff
from irdump.dumpers.reports.tables import Table, format_seconds, render
from irdump.notation.short import short_text

_SLOWER_SHOWN = 10
_FASTER_SHOWN = 3


def times_text(times: TimeDiff, color: bool, each: bool) -> list[str]:
    """Return the report of what slowed down and sped up most or, with `each`, of every change."""
    total = TimeChange("", times.before, times.after)
    before, after, gain, ratio = _figures(total)
    heading = f"time in operations: {before} -> {after}, {gain} {ratio}".rstrip()
    columns = ["before ", "after ", "change ", " "]
    parts: list[Table | str] = [heading]
    for title, rows in (("block", _without_wrappers(times.blocks)), ("type", times.types)):
        lines = [[row.name, *_figures(row)] for row in _extremes(rows, each)]
        parts.append(Table([title, *columns], lines))
    operations = [
        [short_text(row.name, 60), *_figures(row), _where(row)]
        for row in _extremes(times.operations, each)
    ]
    return render([*parts, Table(["operation", *columns, "where"], operations)], color)


def _without_wrappers(blocks: list[TimeChange]) -> list[TimeChange]:
    """Return the blocks, less those whose time is all in one block inside them."""
    outer = {(row.name.rpartition("/")[0], row.before, row.after) for row in blocks}
    return [row for row in blocks if (row.name, row.before, row.after) not in outer]


def _extremes(rows: list[TimeChange], each: bool) -> list[TimeChange]:
    slower = [row for row in rows if row.gain > 0]
    faster = [row for row in rows if row.gain < 0]
    return rows if each else slower[:_SLOWER_SHOWN] + faster[-_FASTER_SHOWN:]


def _figures(row: TimeChange) -> list[str]:
    times = ["-" if time is None else format_seconds(time) for time in (row.before, row.after)]
    ratio = f"{row.after / row.before:.2f} x" if row.before and row.after is not None else ""
    return [*times, f"{'-' if row.gain < 0 else '+'}{format_seconds(abs(row.gain))}", ratio]


def _where(row: TimeChange) -> str:
    place = row.b or row.a
    if place is None:
        return ""
    number = f"@{place.operations[-1]}{'' if row.b else ' of A'}"
    return " ".join(filter(None, (number, place.scope, place.location)))
