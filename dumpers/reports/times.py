"""The report of `irdump diff --slower`."""

import re
from collections.abc import Iterator

from irdump.analysis.compare.times import TimeChange, TimeDiff
from irdump.analysis.timing import shown_sizes
from irdump.dumpers.reports.tables import Table, format_seconds, render
from irdump.model import Module
from irdump.model.scopes import folded_names
from irdump.notation.short import short_text

_SLOWER_SHOWN = 10
_FASTER_SHOWN = 3
_LEAST_SHARE = 0.01
_LONGEST_NAME = 70
_DOMAIN = re.compile(r"\b(?:\w++\.)++(?=\w)")


def times_text(times: TimeDiff, notes: list[str], color: bool, each: bool) -> list[str]:
    """Return the report of what slowed down and sped up most or, with `each`, of every change."""
    total = TimeChange("", times.before, times.after)
    before, after, gain, ratio = _figures(total)
    heading = f"time in operations: {before} -> {after}, {gain} {ratio}".rstrip()
    columns = ["before ", "after ", "change ", " "]
    parts: list[Table | str] = ["\n".join([heading, *notes])]
    groups = [[row] for row in times.operations] if each else _alike(times.operations)
    parts.append(Table(["operation", *columns, "where"], list(_operation_rows(groups, each))))
    for title, rows in (("type", times.types), ("block", _without_wrappers(times.blocks))):
        lines = [[row.name, *_figures(row)] for row in _extremes(rows, each)]
        parts.append(Table([title, *columns], lines))
    return render(parts, color)


def size_notes(a: Module, b: Module) -> list[str]:
    """Return a line on the sizes that ran, if a profile has others or the two disagree."""
    sizes = shown_sizes(a), shown_sizes(b)
    has_others = bool(a.run_groups or b.run_groups)
    if not has_others and (sizes[0] == sizes[1] or not all(sizes)):
        return []
    told = " -> ".join(short_text(size or "?", 100) for size in dict.fromkeys(sizes))
    return [f"sizes: {told}{'; --runs-a and --runs-b take others' * has_others}"]


def _alike(rows: list[TimeChange]) -> list[list[TimeChange]]:
    """Return the rows in groups: one change, the same way, in the same part of each layer."""
    groups: dict[object, list[TimeChange]] = {}
    for row in rows:
        place = row.b or row.a
        part = place and re.sub("[0-9]+", "", place.scope or "")
        groups.setdefault((row.name, part, row.gain > 0), []).append(row)
    return list(groups.values())


def _operation_rows(groups: list[list[TimeChange]], each: bool) -> Iterator[list[str]]:
    """Yield a row for each of the extreme groups, and then one that makes up the total."""
    sums = [_sum(group) for group in groups]
    members = {id(row): group for row, group in zip(sums, groups, strict=True)}
    for row in _extremes(sorted(sums, key=lambda row: -row.gain), each):
        group = members.pop(id(row))
        times = f"{len(group):,} x " if group[1:] else ""
        yield [times + _short_name(row.name), *_figures(row), _where(group)]
    if rest := [row for group in members.values() for row in group]:
        yield [f"and {len(rest):,} more; see --each", *_figures(_sum(rest)), ""]


def _sum(rows: list[TimeChange]) -> TimeChange:
    before = [row.before for row in rows if row.before is not None]
    after = [row.after for row in rows if row.after is not None]
    return TimeChange(rows[0].name, sum(before) if before else None, sum(after) if after else None)


def _short_name(name: str) -> str:
    """Return the name or, if it is long, both of its sides without the domains of their types."""
    if len(name) <= _LONGEST_NAME:
        return name
    sides = _DOMAIN.sub("", name).split(" -> ")
    room = max(_LONGEST_NAME - min(map(len, sides)) * (len(sides) - 1), _LONGEST_NAME // 2)
    return " -> ".join(short_text(side, room) for side in sides)


def _without_wrappers(blocks: list[TimeChange]) -> list[TimeChange]:
    """Return the blocks, less those whose time is all in one block inside them."""
    outer = {(row.name.rpartition("/")[0], row.before, row.after) for row in blocks}
    return [row for row in blocks if (row.name, row.before, row.after) not in outer]


def _extremes(rows: list[TimeChange], each: bool) -> list[TimeChange]:
    """Return the first and the last rows, less those that are nothing beside the largest."""
    least = max((abs(row.gain) for row in rows), default=0) * _LEAST_SHARE
    slower = [row for row in rows if row.gain > least]
    faster = [row for row in rows if row.gain < -least]
    return rows if each else slower[:_SLOWER_SHOWN] + faster[-_FASTER_SHOWN:]


def _figures(row: TimeChange) -> list[str]:
    times = ["-" if time is None else format_seconds(time) for time in (row.before, row.after)]
    ratio = f"{row.after / row.before:.2f} x" if row.before and row.after is not None else ""
    return [*times, f"{'-' if row.gain < 0 else '+'}{format_seconds(abs(row.gain))}", ratio]


def _where(rows: list[TimeChange]) -> str:
    """Return the id of the operation that changed most, and the scopes of all the rows."""
    worst = max(rows, key=lambda row: abs(row.gain))
    if (place := worst.b or worst.a) is None:
        return "not placed in the model"
    number = f"@{place.operations[-1]}{'' if worst.b else ' of A'}"
    scopes = (each.scope for row in rows if (each := row.b or row.a) and each.scope)
    scope = short_text(", ".join(folded_names(scopes)), _LONGEST_NAME)
    return " ".join(filter(None, (number, scope, place.location)))
