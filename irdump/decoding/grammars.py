"""Runs a lark grammar over part of a text, and gives its complaints a line and a column."""

from collections.abc import Callable
from typing import Any

from lark import Lark, Token
from lark.exceptions import UnexpectedCharacters, UnexpectedToken

from irdump.errors import ReadError
from irdump.notation.excerpts import error_at

Explain = Callable[[str, int, Token, set[str]], ReadError]
"""From the text, the part's start, an unexpected token and the terminals that would have done."""


class Fault(Exception):
    """What a transformer raises for text that follows the grammar and still makes no sense."""

    def __init__(self, token: Token, cause: str) -> None:
        self.position = token.start_pos or 0
        self.cause = cause


def run_parser(parser: Lark, part: str, text: str, start: int, explain: Explain) -> Any:
    """What the parser's transformer makes of `part`, which lies at `start` in `text`."""
    try:
        return parser.parse(part)
    except Fault as fault:
        raise error_at(text, start + fault.position, fault.cause) from fault
    except UnexpectedToken as error:
        raise explain(text, start, error.token, error.expected) from error
    except UnexpectedCharacters as error:
        token = Token("", error.char, error.pos_in_stream)
        raise explain(text, start, token, error.allowed) from error
