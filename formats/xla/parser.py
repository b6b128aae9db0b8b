"""Finds the module among other lines, and runs the grammar over it."""

import re
from functools import cache

from lark import Lark, Token

from irdump.decoding.grammars import run_parser
from irdump.errors import ReadError
from irdump.formats.xla.syntax import Program, Syntax
from irdump.notation.excerpts import error_at, skipped_lines
from irdump.plugin.source import Source

_CLOSING = re.compile(r"(?m)^[ \t]*+\}[ \t]*+(?:(?:,|//).*)?$")
_BEGUN = re.compile(r"(?m)^[ \t]*+(?:ENTRY\b|%[\w.-]++ \(|[\w.-]++ \{[ \t]*+$)|HloModule ")

_TOKEN_NOUNS = {
    "ARRAY": "a shape such as f32[2,8]",
    "KEY": "an attribute such as `, index=0`",
    "NAME": "a name",
    "OPCODE": "an operation such as add(...)",
    "RESULT": "an instruction",
    "TEXT": "a value",
    "COMMA": '","',
    "LBRACE": '"{"',
    "RBRACE": '"}"',
    "RPAR": '")"',
}


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", transformer=Syntax())


def parse(source: Source, start: int) -> tuple[Program, str]:
    """The module that begins at `start`, and the text that its slices are of."""
    text = source.text
    end = _end_of_module(text, start)
    own_text = text[start:end]
    program: Program = run_parser(_parser(), own_text, text, start, _unexpected)
    entries = sum(computation.is_entry for computation in program.computations)
    if not entries:
        raise ReadError("has no ENTRY computation; XLA prints it last, so the text is cut short")
    if entries > 1:
        raise ReadError(f"has {entries} ENTRY computations; save each module to a file of its own")
    if warning := skipped_lines(text, start, end):
        source.warn(warning)
    return program, own_text


def _end_of_module(text: str, start: int) -> int:
    """After the last `}`, unless more HLO begins there."""
    end = start
    for closing in _CLOSING.finditer(text, start):
        end = closing.end()
    return len(text) if end == start or _BEGUN.search(text, end) else end


def _unexpected(text: str, start: int, token: Token, expected: set[str]) -> ReadError:
    position = start + (token.start_pos or 0)
    if text.rfind("HloModule ", start + 1, position + len("HloModule ")) > 0:
        position = text.index("HloModule ", start + 1)
        return error_at(text, position, "a second module begins here; save each to its own file")
    if text.find("}", position) < 0 or (
        token.type == "$END" and not _CLOSING.search(text, position)
    ):
        return error_at(text, len(text.rstrip()), "the text is cut short")
    if token.type == "$END":
        return error_at(text, position, "the text ends with a bracket still open")
    if text.startswith('"', position):
        return error_at(text, position, "this string is never closed, or an earlier one is not")
    if "_BRACKETED" in expected:
        return error_at(text, position, "this bracket does not match the one that is open")
    nouns = [noun for name, noun in _TOKEN_NOUNS.items() if name in expected]
    cause = f"expected {' or '.join(nouns)}" if 0 < len(nouns) <= 3 else "this is not part of HLO"
    return error_at(text, position, cause)
