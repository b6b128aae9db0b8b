"""Values and types cut to fit a line of a report. The time does not grow with what is cut."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from irdump.model import Ref, Value
from irdump.notation.literals import format_value, word

T = TypeVar("T")

MOST_ITEMS = 16
_ITEMS_BEFORE_A_CUT = 3
_LONGEST_TEXT = 160


def short_list(items: Sequence[T], show: Callable[[T], str], separator: str = ", ") -> str:
    """Return `a, b, c, ... 512 in all` for a long list, and every item of a short one."""
    if len(items) <= MOST_ITEMS:
        return separator.join(map(show, items))
    return separator.join([*map(show, items[:_ITEMS_BEFORE_A_CUT]), f"... {len(items):,} in all"])


def short_text(text: str, longest: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def short_middle(name: str, longest: int) -> str:
    """Return a long name with its middle cut out, since the end has its numbers."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 3]}...{name[-half:]}"


def short_number(number: float) -> str:
    """Return three digits of a float, and all that stand before its point: `0.0123`, `65504`."""
    if isinstance(number, int) or 1000 <= abs(number) < 1e6:
        return str(round(number))
    return f"{number + 0.0:.3g}"


def short_value(value: Value, separator: str = ", ") -> str:
    """Return `format_value`, with long lists and strings cut."""
    if isinstance(value, str | bytes) and len(value) > _LONGEST_TEXT:
        return f"{format_value(value[: _LONGEST_TEXT // 2])}..."
    if isinstance(value, Mapping):
        return f"{{{short_entries(value)}}}"
    if isinstance(value, list | tuple) and not isinstance(value, Ref):
        return f"[{short_list(value, lambda item: short_value(item, separator), separator)}]"
    return format_value(value)


def short_entries(entries: Mapping[str, Value]) -> str:
    """Return `format_entries`, with long lists and strings cut."""
    most = 4 * MOST_ITEMS
    shown = [f"{word(key)}={short_value(entries[key])}" for key in sorted(islice(entries, most))]
    return ", ".join(shown) + ", ..." * (len(entries) > most)
