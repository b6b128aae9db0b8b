"""Pieces of error messages."""

from collections.abc import Iterable

from irdump.errors import ReadError
from irdump.notation.literals import counted, printable, quote

_CONTEXT = 60


def error_at(text: str, position: int, cause: str) -> ReadError:
    """Return an error that gives the line and column of `text[position]` and shows that line."""
    start = text.rfind("\n", 0, position) + 1
    line = text.count("\n", 0, start) + 1
    before = printable(text[max(start, position - _CONTEXT) : position])
    if position - start > _CONTEXT:
        before = f"...{before}"
    after = text[position : position + _CONTEXT + 1].partition("\n")[0]
    if len(after) > _CONTEXT:
        after = f"{after[:_CONTEXT]}..."
    excerpt = f"  {before}{printable(after)}\n  {' ' * len(before)}^"
    return ReadError(cause, f"line {line}, column {position - start + 1}", excerpt)


def skipped_lines(text: str, start: int, end: int) -> str | None:
    """Return a warning about the lines outside `text[start:end]`, if any has something on it."""
    outside = f"{text[:start]}\n{text[end:]}".splitlines()
    return passed_over(count) if (count := sum(1 for line in outside if line.strip())) else None


def passed_over(count: int) -> str:
    """Return the warning about that many lines which are no part of a dump."""
    return f"passed over {counted(count, 'line')} around the dump"


def suggestion(wrong: str, candidates: Iterable[str], count: int = 1) -> str:
    """Return `; did you mean "x"?` with the nearest candidates, or "" where none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(wrong, sorted(set(candidates)), n=count, cutoff=0.5)
    return f"; did you mean {' or '.join(map(quote, nearest))}?" if nearest else ""
