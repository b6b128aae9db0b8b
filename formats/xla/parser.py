"""Finds the modules among other lines, and parses each."""

import re
from collections.abc import Iterator
from itertools import pairwise

from irdump.formats.xla import printed
from irdump.formats.xla.program import CLOSING, Program
from irdump.formats.xla.values import STRING
from irdump.notation.excerpts import error_at, passed_over
from irdump.plugin.source import Source

_COMMENT = re.compile(r"//.*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?")
# An open string runs to the end, or each quote after it would start a search of its own.
_STRING_OR_COMMENT = re.compile(f"{STRING}?|{_COMMENT.pattern}")
_BEGUN = re.compile(
    r"(?m)^[ \t]*+(?:ENTRY\b|ROOT |%[\w.-]++ \(|[\w.-]++ (?:\(.*)?\{[ \t]*+$)|HloModule "
    r"|= \(*+[a-z][a-z0-9]*+\[[0-9,]*+\]\S*+ [a-z-]++\("
)
_ENTRY = re.compile(r"(?m)^[ \t]*+ENTRY\b")
# The line at which LLVM's lit cuts a file into tests.
_SEPARATOR = re.compile(r"\n// -----(?=[ \t]*+\n)")


def parse(source: Source, starts: list[int]) -> list[Program]:
    """Return the modules of the file. `starts` has each place at which one seems to begin."""
    text = source.text
    programs, outside, position = [], [], 0
    for start, limit in _extents(text, starts):
        end = _end_of_module(text, start, limit)
        program = printed.program(text, start, end) or _by_grammar(text, start, end)
        entries = sum(computation.is_entry for computation in program.computations)
        if entries > 1:
            cause = (
                f"this module has {entries} ENTRY computations; begin each with `HloModule NAME`"
            )
            raise error_at(text, start, cause)
        programs.append(program)
        outside.append(text[position:start])
        position = end
    lines = _COMMENT.sub("", "\n".join([*outside, text[position:]])).splitlines()
    if count := sum(1 for line in lines if line.strip()):
        source.warn(passed_over(count))
    return programs


def _by_grammar(text: str, start: int, end: int) -> Program:
    # Importing lark and building its parser take longer than reading most dumps.
    from irdump.formats.xla import grammar

    return grammar.program(text, start, end)


def _extents(text: str, starts: list[int]) -> Iterator[tuple[int, int]]:
    """Yield where each module begins, and where the next one does."""
    for start, limit in pairwise([*_outside_strings(text, starts), len(text)]):
        cuts = [separator.end() for separator in _SEPARATOR.finditer(text, start, limit)]
        if not cuts or len(_ENTRY.findall(text, start, limit)) == 1:
            yield start, limit
            continue
        parts = list(pairwise([start, *cuts, limit]))
        yield from [part for part in parts if "{" in _COMMENT.sub("", text[slice(*part)])] or parts


def _outside_strings(text: str, starts: list[int]) -> Iterator[int]:
    """Yield the starts but for those in a string or comment: an attribute may hold a module."""
    passed = _STRING_OR_COMMENT.finditer(text, starts[0])
    first = end = starts[0]
    for start in starts:
        while end < start:
            match = next(passed, None)
            first, end = match.span() if match else (len(text), len(text))
        if not first < start < end:
            yield start


def _end_of_module(text: str, start: int, limit: int) -> int:
    """Return the end of the last line that is a `}`, unless more HLO begins after it."""
    line = limit
    while (line := text.rfind("\n", start, line)) >= 0:
        if closing := CLOSING.match(text, line + 1, limit):
            is_last = not _BEGUN.search(_COMMENT.sub("", text[closing.end() : limit]))
            return closing.end() if is_last else limit
    return limit
