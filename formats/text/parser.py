"""Runs the grammar over the text and turns its complaints into errors with a place."""

import re
from functools import cache
from pathlib import Path
from typing import Any, cast

from lark import Lark, Token, UnexpectedInput

from irdump.decoding.grammars import Fault, run_parser
from irdump.errors import ReadError
from irdump.formats.native.document import check_version
from irdump.formats.text import plain_lines
from irdump.formats.text.records import Records
from irdump.model import Module
from irdump.model.migration import FIELDS_VERSION, migrate
from irdump.notation.excerpts import error_at, skipped_lines
from irdump.plugin.source import Source

_BEGUN = re.compile(r'(?m)^[ \t]*(\w+ )?graph "')

_TOKEN_NOUNS = {
    "ASSIGNED": '"="',
    "BYTES": "a value",
    "CALL": "an operation such as @0_Add(...)",
    "COUNTER": '"step"',
    "FIELD": "a clause",
    "HEAD": "an operand such as %3",
    "INTEGER": "an integer",
    "KIND": '"graph"',
    "LIFETIME": "steps such as 2..9",
    "LINK": '"view_of"',
    "NAMED": '"named"',
    "NUMBER": "a value",
    "NUMBERS": "a value",
    "REFERENCE": "an operand such as %3",
    "REFERENCES": "operands such as (%0, %1)",
    "STRING": "a string",
    "WORD": "a name",
    "_EQUALS": '"="',
    "_NL": "the end of the line",
}


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", transformer=Records())


@cache
def _quick_parser() -> Lark:
    """Return a parser that also knows plain lines. Its errors are not fit to show."""
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    records = Records()
    starts = ["start", "clauses"]
    parser = Lark(grammar + plain_lines.GRAMMAR, parser="lalr", start=starts, transformer=records)
    records.parse_clauses = lambda text: cast(Any, parser.parse(f"{text}\n", "clauses"))
    return parser


def parse(source: Source, opening: re.Pattern[str]) -> Module:
    text = source.text
    first = opening.search(text)
    start = first.start(1) if first else 0
    if version := re.compile(r"irdump ([0-9]{1,20})").match(text, start):
        check_version(int(version[1]))
    end = _end_of_dump(text, start, opening)
    # Finding this out by parsing would take the slow parser through the whole text.
    if end == len(text) and _is_left_open(text, start):
        raise _cut_short(text)
    part = f"{text[start:end]}\n"
    try:
        module, stated_count = cast(Any, _quick_parser().parse(part, "start"))
    except (Fault, UnexpectedInput):
        module, stated_count = run_parser(_parser(), part, text, start, _unexpected)
    if version and int(version[1]) < FIELDS_VERSION:
        migrate(module)
    if stated_count and stated_count > len(module.graphs):
        source.warn(f"is cut short: it has {len(module.graphs)} of its {stated_count} graphs")
    if warning := skipped_lines(text, start, end):
        source.warn(warning)
    return cast(Module, module)


def _end_of_dump(text: str, start: int, opening: re.Pattern[str]) -> int:
    """Return the place after the last `}`, unless a graph that was cut short follows it."""
    end = start
    for closing in re.compile(r"(?m)^[ \t]*\}[ \t]*$").finditer(text, start):
        end = closing.end()
    begun = _BEGUN.search(text, end)
    return len(text) if end == start or begun or opening.search(text, end) else end


def _is_left_open(text: str, start: int) -> bool:
    """Return whether the text has a graph, and nothing that could close its last one."""
    begun = [graph.end() for graph in _BEGUN.finditer(text, start)]
    if not begun or re.compile(r"\n[ \t]*\}").search(text, begun[-1]):
        return False
    last_line = text.rstrip().rpartition("\n")[2]
    return last_line.count("}") <= last_line.count("{")


def _cut_short(text: str) -> ReadError:
    return error_at(text, len(text.rstrip()), "the text is cut short")


def _unexpected(text: str, start: int, token: Token, expected: set[str]) -> ReadError:
    if token.type == "$END":
        return _cut_short(text)
    position = start + (token.start_pos or 0)
    if text.startswith("irdump ", position):
        return error_at(text, position, "a second dump begins here; save each to a file of its own")
    patterns = {terminal.name: terminal.pattern.value for terminal in _parser().terminals}
    nouns = {_TOKEN_NOUNS.get(name) or f'"{patterns[name]}"' for name in expected & patterns.keys()}
    if len(nouns) > 6:
        return error_at(text, position, "this is not part of irdump's notation")
    return error_at(text, position, f"expected {' or '.join(sorted(nouns))}")
