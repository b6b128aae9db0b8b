"""A module as its text has it, before names are resolved and values are read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Pairs = tuple[tuple[str, str], ...]
"""Attributes: each key with the text of its value."""

Instruction = tuple[str, str, str, str, str, str | Pairs]
"""Its root mark, name, shape, opcode, arguments and attributes. What is left out is empty.

The arguments are the text in the parentheses. The attributes of a printed line are its text too,
so that equal ones are cut up once.
"""

INLINE = "@"
"""In the name of a computation that is written inline, it precedes a number that is unique."""

CLOSING = re.compile(r"(?m)[ \t]*+\}[ \t]*+(?:(?:,|//).*)?$")
"""A line that ends a computation."""


class Computation(NamedTuple):
    name: str
    instructions: list[Instruction] | str
    """Printed lines stay text until they are needed, which takes far less memory."""
    inline: Sequence["Computation"]
    """The computations that are written inside its attributes."""
    is_entry: bool = False
    attributes: Pairs = ()


class Program(NamedTuple):
    name: str | None
    attributes: Pairs
    tables: list[str]
    computations: list[Computation]
