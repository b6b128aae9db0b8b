"""Runs grammar.lark over a module, and words its complaints."""

from functools import cache

from lark import Lark, Token
from lark.lexer import PatternRE, TerminalDef

from irdump.decoding.grammars import run_parser
from irdump.errors import ReadError
from irdump.formats.xla import printed
from irdump.formats.xla.program import CLOSING, Program
from irdump.formats.xla.syntax import Syntax
from irdump.notation.excerpts import error_at

QUICK_FROM = 50_000
"""The length from which the shortcuts save more time than compiling their patterns takes."""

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


def program(text: str, start: int, end: int) -> Program:
    """Return the module in that part of the text."""
    parser = _parser(end - start >= QUICK_FROM)
    parsed: Program = run_parser(parser, text[start:end], text, start, _unexpected)
    return parsed


@cache
def _parser(is_quick: bool) -> Lark:
    def add_shortcut(terminal: TerminalDef) -> None:
        if is_quick and terminal.name in printed.PATTERNS:
            terminal.pattern = PatternRE(printed.PATTERNS[terminal.name])

    return Lark.open(
        "grammar.lark", __file__, parser="lalr", transformer=Syntax(), edit_terminals=add_shortcut
    )


def _unexpected(text: str, start: int, token: Token, expected: set[str]) -> ReadError:
    position = start + (token.start_pos or 0)
    is_open = bool(expected & {"IN_BRACES", "IN_PARENTHESES"})
    if token.type == "$END" and is_open and CLOSING.match(text, text.rfind("\n", 0, position) + 1):
        return error_at(text, position, "the text ends with a bracket still open")
    if token.type == "$END" or text.find("}", position) < 0:
        return error_at(text, position + len(token), "the text is cut short")
    if text.startswith('"', position):
        return error_at(text, position, "this string is never closed, or an earlier one is not")
    nouns = [noun for name, noun in _TOKEN_NOUNS.items() if name in expected]
    cause = f"expected {' or '.join(nouns)}" if 0 < len(nouns) <= 3 else "this is not part of HLO"
    return error_at(text, position, cause)
