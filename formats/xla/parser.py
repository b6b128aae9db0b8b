"""Finds the modules among other lines, and runs the grammar over each."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from lark import Lark, Token
from lark.lexer import PatternRE, TerminalDef

from irdump.decoding.grammars import run_parser
from irdump.errors import ReadError
from irdump.formats.xla import printed
from irdump.formats.xla.syntax import Program, Syntax
from irdump.formats.xla.values import STRING
from irdump.notation.excerpts import error_at, passed_over
from irdump.plugin.source import Source

QUICK_FROM = 50_000
"""The length from which the quick path saves more time than compiling its patterns takes."""

_COMMENT = re.compile(r"//.*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?")
# An open string runs to the end, or each quote after it would start a search of its own.
_STRING_OR_COMMENT = re.compile(f"{STRING}?|{_COMMENT.pattern}")
_CLOSING = re.compile(r"(?m)[ \t]*+\}[ \t]*+(?:(?:,|//).*)?$")
_BEGUN = re.compile(
    r"(?m)^[ \t]*+(?:ENTRY\b|ROOT |%[\w.-]++ \(|[\w.-]++ (?:\(.*)?\{[ \t]*+$)|HloModule "
    r"|= \(*+[a-z][a-z0-9]*+\[[0-9,]*+\]\S*+ [a-z-]++\("
)
_ENTRY = re.compile(r"(?m)^[ \t]*+ENTRY\b")
# The line at which LLVM's lit cuts a file into tests.
_SEPARATOR = re.compile(r"\n// -----(?=[ \t]*+\n)")

_TOKEN_NOUNS = {
    "ARRAY": "a shape such as f32[2,8]",
    "KEY": "an attribute such as `, index=0`",
    "NAME": "a name",
    "OPERAND": "a name",
    "OPCODE": "an operation such as add(...)",
    "RESULT": "an instruction",
    "WORD": "a value",
    "COMMA": '","',
    "LBRACE": '"{"',
    "RBRACE": '"}"',
    "RPAR": '")"',
}


@cache
def _parser(is_quick: bool) -> Lark:
    def add_shortcut(terminal: TerminalDef) -> None:
        if is_quick and terminal.name in printed.PATTERNS:
            terminal.pattern = PatternRE(printed.PATTERNS[terminal.name])

    return Lark.open(
        "grammar.lark", __file__, parser="lalr", transformer=Syntax(), edit_terminals=add_shortcut
    )


def parse(source: Source, starts: list[int]) -> list[Program]:
    """Return the modules of the file. `starts` has each place at which one seems to begin."""
    text = source.text
    programs, outside, position = [], [], 0
    for start, limit in _extents(text, starts):
        end = _end_of_module(text, start, limit)
        parser = _parser(end - start >= QUICK_FROM)
        program: Program = run_parser(parser, text[start:end], text, start, _unexpected)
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
        if closing := _CLOSING.match(text, line + 1, limit):
            is_last = not _BEGUN.search(_COMMENT.sub("", text[closing.end() : limit]))
            return closing.end() if is_last else limit
    return limit


def _unexpected(text: str, start: int, token: Token, expected: set[str]) -> ReadError:
    position = start + (token.start_pos or 0)
    is_open = bool(expected & {"IN_BRACES", "IN_PARENTHESES"})
    if token.type == "$END" and is_open and _CLOSING.match(text, text.rfind("\n", 0, position) + 1):
        return error_at(text, position, "the text ends with a bracket still open")
    if token.type == "$END" or text.find("}", position) < 0:
        return error_at(text, position + len(token), "the text is cut short")
    if text.startswith('"', position):
        return error_at(text, position, "this string is never closed, or an earlier one is not")
    nouns = [noun for name, noun in _TOKEN_NOUNS.items() if name in expected]
    cause = f"expected {' or '.join(nouns)}" if 0 < len(nouns) <= 3 else "this is not part of HLO"
    return error_at(text, position, cause)
