"""Finds the stretches of a sequence that repeat end to end, such as `bc` in `abcbcbcd`.

In a stretch with the period p, at least p items in a row equal the item p further on. So it is
enough to probe every p-th place, and all periods together take about n log n probes. The sequence
is a string, so that comparing stretches runs in C.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import compress, count
from operator import eq
from sys import maxunicode
from typing import NamedTuple

from irdump.model.names import Numbers

LONGEST_PERIOD = 4096


class Stretch(NamedTuple):
    """From `start` up to `end`, each item equals the one `period` further on."""

    start: int
    end: int
    period: int


def stretches(items: Iterable[Hashable]) -> list[Stretch]:
    """Return each longest stretch of two or more whole periods, with its shortest period."""
    numbers = Numbers[Hashable]()
    text = "".join([chr(numbers[item] % maxunicode) for item in items])
    periods: dict[tuple[int, int], int] = {}
    for period in range(1, min(len(text) // 2, LONGEST_PERIOD) + 1):
        for span in _with_period(text, period):
            periods.setdefault(span, period)
        if (0, len(text)) in periods:
            break
    return [Stretch(*span, period) for span, period in periods.items()]


def _with_period(text: str, period: int) -> Iterator[tuple[int, int]]:
    half, end = (period + 1) // 2, 0
    for probe in compress(count(0, period), map(eq, text[::period], text[period::period])):
        if probe + period < end:
            continue
        twin = probe + period
        if text[probe : probe + half] == text[twin : twin + half] or (
            text[probe - half : probe] == text[twin - half : twin]
        ):
            start = probe - _matching(text, probe, period, -1)
            end = twin + _matching(text, probe, period, 1)
            if end - start >= 2 * period:
                yield start, end


def _matching(text: str, probe: int, period: int, direction: int) -> int:
    """Return how many items, going that way from the probe, equal the item one period on."""
    room = len(text) - probe - period if direction > 0 else probe
    length, step = 0, 1
    while step:
        low = probe + length if direction > 0 else probe - length - step
        is_equal = length + step <= room and text.startswith(text[low : low + step], low + period)
        length, step = (length + step, step * 2) if is_equal else (length, step // 2)
    return length
