"""The report of `outline`."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

from irdump.analysis.outline.totals import Outline
from irdump.analysis.timing import unplaced_seconds
from irdump.dumpers.reports.tables import Table, format_count, format_seconds, format_size
from irdump.model import Module
from irdump.notation.literals import counted
from irdump.notation.short import short_middle

MOST_LINES = 59
_LONGEST_NAME = 56
# Opening a block with a smaller share than this would not be worth its lines.
_LEAST_SHARE = 0.01


def details(
    root: Outline, notes: list[str], is_depth_given: bool, has_shares: bool = True
) -> Iterator[Table | str]:
    """Yield the table and its notes. Unless the user gave a depth, they fit `MOST_LINES`.

    `has_shares` is False where too few MACs are known for their shares to mean much.
    """
    notes = notes.copy()
    # The header, the blank line, and two notes that are added below.
    room = None if is_depth_given else MOST_LINES - 4 - len(notes)
    opened = _opened(root, room)
    shows_macs = bool(root.default_macs)
    rows = [
        _cells(row, indent, times, root, has_shares) for row, indent, times in _rows(root, opened)
    ]
    header = ["block", "", "operations ", " ", "weights ", " "]
    header += ["MACs ", " "] * shows_macs + ["time ", " "] * (root.seconds is not None)
    if root.blocks and not root.operations:
        header, rows = header[:2] + header[4:], [row[:2] + row[4:] for row in rows]
    yield Table(header, rows)
    if any(row[1] for row in rows):
        notes.insert(0, "Counts are for one copy of a block; percentages are for all its copies.")
    if hidden := _size(root) - sum(map(len, opened.values())) - 1:
        notes.append(f"Left out: {counted(hidden, 'block')}. --depth N or --scope GLOB shows more.")
    if notes:
        yield "\n".join(notes)


def unplaced_time(module: Module) -> Iterator[str]:
    """Yield a note of the profile's time that no row holds, if there is any."""
    if (seconds := unplaced_seconds(module)) is not None:
        yield f"Another {format_seconds(seconds)} belong to no operation of this model."


def _size(row: Outline) -> int:
    return 1 + sum(map(_size, row.blocks))


def _share(row: Outline, times: int, root: Outline) -> float:
    """Return the largest of the row's shares of the whole, for `times` copies."""
    pairs = (
        (row.operations, root.operations),
        (row.weight_bytes, root.weight_bytes),
        (row.default_macs, root.default_macs),
        (row.seconds, root.seconds),
    )
    return max(((part or 0) * times / whole for part, whole in pairs if whole), default=0)


def _opened(root: Outline, room: int | None) -> dict[int, list[Outline]]:
    """Return the inner rows to show, by the `id` of their row. Large blocks open first."""
    opened: dict[int, list[Outline]] = {}
    left = None if room is None else room - 1
    arrival = count()
    queue = [(0.0, next(arrival), root, 1)]
    while queue:
        _, _, row, times = heappop(queue)
        shown = row.blocks
        if left is not None:
            if len(shown) + 1 > left:
                # A long list is cut to its largest rows only where it holds most of the model.
                if left < 6 or _share(row, times, root) < 0.5:
                    continue
                largest = sorted(shown, key=lambda inner: -_share(inner, inner.repeats, root))
                kept = set(map(id, largest[: left - 1]))
                shown = [inner for inner in shown if id(inner) in kept]
            left -= len(shown) + bool(_rest(row, shown, times, root))
        opened[id(row)] = shown
        for inner in shown if room is None else _distinct(shown):
            share = _share(inner, times * inner.repeats, root)
            if inner.blocks and (room is None or share >= _LEAST_SHARE):
                heappush(queue, (-share, next(arrival), inner, times * inner.repeats))
    return opened


def _distinct(rows: list[Outline]) -> list[Outline]:
    """Return the rows less those that would open to much the same lines as a more repeated one."""
    alike: dict[object, Outline] = {}
    for row in sorted(rows, key=lambda row: -row.repeats):
        inside = tuple(
            (inner.name, inner.weight_bytes >> 10, inner.default_macs) for inner in row.blocks
        )
        alike.setdefault(inside, row)
    return list(alike.values())


def _rest(row: Outline, shown: list[Outline], times: int, root: Outline) -> Outline | None:
    """Return a row for what lies in none of the inner rows shown, or None if that is too little."""
    inside = Outline("")
    for inner in shown:
        inside.add(inner)
    hidden = len(row.blocks) - len(shown)
    rest = Outline(
        f"({counted(hidden, 'more block')}, and the rest)" if hidden else "(the rest)",
        operations=row.operations - inside.operations,
        weight_bytes=row.weight_bytes - inside.weight_bytes,
        default_macs=row.default_macs - sum(inner.default_macs * inner.repeats for inner in shown),
        seconds=None if row.seconds is None else max(row.seconds - (inside.seconds or 0), 0),
        macs_unknown=row.macs_unknown - inside.macs_unknown,
        unsized=row.unsized - inside.unsized,
    )
    return rest if shown and (hidden or _share(rest, times, root) >= 5 * _LEAST_SHARE) else None


def _rows(root: Outline, opened: dict[int, list[Outline]]) -> Iterator[tuple[Outline, int, int]]:
    """Yield each row with its indent, and how many copies of it the model has."""
    waiting = [(root, 0, 1)]
    while waiting:
        row, indent, times = waiting.pop()
        yield row, indent, times
        shown = opened.get(id(row), [])
        if rest := _rest(row, shown, times, root):
            shown = [*shown, rest]
        waiting += [(inner, indent + 1, times * inner.repeats) for inner in reversed(shown)]


def _cells(row: Outline, indent: int, times: int, root: Outline, has_shares: bool) -> list[str]:
    def share(part: float | None, whole: float | None) -> str:
        if row is root or not (part and whole):
            return ""
        return f"{ratio:.0%}" if (ratio := part * times / whole) >= 0.005 else "<1%"

    def partial(text: str, unknown: int) -> str:
        return f"{text}+?" if text and unknown else "?" if unknown else text

    cells = [
        "  " * indent + short_middle(row.name, _LONGEST_NAME),
        f"x {row.repeats:,}" if row.repeats > 1 else "",
        f"{row.operations:,}",
        share(row.operations, root.operations),
        partial(format_size(row.weight_bytes) if row.weight_bytes else "", row.unsized),
        share(row.weight_bytes, root.weight_bytes),
    ]
    if root.default_macs:
        macs = partial(format_count(row.default_macs) if row.default_macs else "", row.macs_unknown)
        cells += [macs, share(row.default_macs, root.default_macs) if has_shares else ""]
    if root.seconds is not None:
        time = format_seconds(row.seconds) if row.seconds else ""
        cells += [time, share(row.seconds, root.seconds)]
    return cells
