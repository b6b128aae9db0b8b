"""The buffer assignment and the live ranges that XLA dumps beside an optimised module."""

import re
from typing import NamedTuple

from irdump.errors import MissingFileError, ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.plugin.source import Source

Position = tuple[str, tuple[int, ...]]
"""The name of an instruction, and the tuple indices that lead to a part of its result."""

_POSITION = r"([\w.-]++) ?(?:\{((?:[0-9]{1,18},?)*+)\})?"
_ALLOCATION = re.compile(r"allocation ([0-9]{1,18}): (?:0x\w++, )?size ([0-9]{1,18})(,.*|):")
_VALUE = re.compile(
    rf"value: <[0-9]++ {_POSITION}(?: ?\(phi\))?(?: ?@[0-9]++)?>"
    r" \(size=([0-9]{1,18}),offset=([0-9]{1,18})\): (.+)"
)
_ASSIGNMENT_END = re.compile(r"Total bytes used|Used values|HloLiveRange")
_TIME = re.compile(r"(?m)^[ \t]*+([0-9]{1,18}):([\w.-]++)[ \t]*+\n")
_RANGE = re.compile(rf"(?m)^[ \t]*+{_POSITION}:([0-9]{{1,18}})-([0-9]{{1,18}})[ \t]*+\n")


class Buffer(NamedTuple):
    position: Position
    size: int
    offset: int
    shape: str


class Allocation(NamedTuple):
    number: int
    size: int
    flags: str
    buffers: list[Buffer]


class LiveRanges(NamedTuple):
    times: dict[str, int]
    """When each instruction runs, with called computations inlined before their caller."""
    spans: dict[Position, tuple[int, int]]
    is_whole: bool = False
    """Whether the heading that follows the last span is there."""


def read_text(source: Source, name: str) -> str | None:
    """Return the text of the side file with that name, or None where there is none."""
    try:
        sibling = source.sibling(name).unpacked()
    except MissingFileError as error:
        if error.cause != "is missing":
            raise
        return None if name.endswith(".gz") else read_text(source, f"{name}.gz")
    if len(sibling.data) > MAX_TEXT_BYTES:
        raise ReadError(f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB for text")
    if sibling.is_binary:
        raise ReadError("is not text")
    return sibling.text


def allocations(text: str) -> list[Allocation]:
    start = text.find("BufferAssignment:")
    if start < 0:
        raise ReadError("holds no buffer assignment")
    allocations: dict[int, Allocation] = {}
    buffers: list[Buffer] | None = None
    lines = map(str.strip, text[start:].split("\n")[1:])
    for number, line in enumerate(lines, text.count("\n", 0, start) + 2):
        if (match := _VALUE.fullmatch(line)) and buffers is not None:
            name, index, size, offset, shape = match.groups()
            buffers.append(Buffer(_position(name, index), int(size), int(offset), shape))
        elif (match := _ALLOCATION.fullmatch(line)) and int(match[1]) not in allocations:
            buffers = []
            allocations[int(match[1])] = Allocation(int(match[1]), int(match[2]), match[3], buffers)
        elif _ASSIGNMENT_END.match(line):
            break
        elif line:
            raise ReadError(f"is damaged or cut short at line {number}")
    if not allocations:
        raise ReadError("is cut short")
    return list(allocations.values())


def live_ranges(text: str) -> LiveRanges:
    sequence, heading, spans = text.partition("HloLiveRange")[2].partition("BufferLiveRange:")
    if not heading:
        raise ReadError("is cut short, or holds no live ranges")
    return LiveRanges(
        {name: int(time) for time, name in _TIME.findall(sequence)},
        {
            _position(name, index): (int(first), int(last))
            for name, index, first, last in _RANGE.findall(spans)
        },
        "Live ranges at" in spans,
    )


def _position(name: str, index: str | None) -> Position:
    return name, tuple(map(int, re.findall("[0-9]{1,18}", index))) if index else ()
