"""What the grammar finds, before names are resolved and values are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Token, Transformer

from irdump.decoding.grammars import Fault
from irdump.errors import ReadError
from irdump.formats.xla.shapes import Type, array_type, composite_type

Attributes = dict[str, slice]
"""Where the value of each key lies in the text."""


class Instruction(NamedTuple):
    name: str
    is_root: bool
    type: Type
    opcode: str
    attributes: Attributes
    operands: Sequence[str] = ()
    number: int | None = None
    """Of a parameter."""
    literal: slice | None = None


class Computation(NamedTuple):
    name: str
    is_entry: bool
    instructions: list[Instruction]
    attributes: Attributes


class Program(NamedTuple):
    name: str | None
    attributes: Attributes
    tables: list[str]
    computations: list[Computation]


class Syntax(Transformer[Token, Program]):
    """Runs inside the parser, so that no tree is built."""

    def start(self, children: list[Any]) -> Program:
        if not isinstance(children[0], tuple):
            children.insert(0, (None, {}))
        (name, attributes), tables, *computations = children
        return Program(name, attributes, tables, computations)

    def header(self, children: list[Any]) -> tuple[str, Attributes]:
        return _last_name(children[0]), children[1]

    def tables(self, children: list[Token]) -> list[str]:
        return [token.value for token in children]

    def computation(self, children: list[Any]) -> Computation:
        is_entry = children[0].type == "ENTRY"
        instructions = [child for child in children if isinstance(child, Instruction)]
        return Computation(_last_name(children[is_entry]), is_entry, instructions, children[-1])

    def signature(self, children: list[Any]) -> None:
        """The parameters and the root say the same, with layouts."""

    def instruction(self, children: list[Any]) -> Instruction:
        result, type, opcode, *operands, attributes = children
        return Instruction(*_result(result), type, opcode[:-1].rstrip(), attributes, operands)

    def parameter(self, children: list[Any]) -> Instruction:
        result, type, call, attributes = children
        number = int(call.removeprefix("parameter(")[:-1].strip())
        return Instruction(*_result(result), type, "parameter", attributes, number=number)

    def constant(self, children: list[Any]) -> Instruction:
        result, type, opening, closing, attributes = children
        literal = slice(opening.end_pos, closing.start_pos)
        return Instruction(*_result(result), type, "constant", attributes, literal=literal)

    def operand(self, children: list[Any]) -> str:
        name: str = children[-1].value
        return name.removeprefix("%")

    def array(self, children: list[Token]) -> Type:
        try:
            return array_type(children[0].value)
        except ReadError as error:
            raise Fault(children[0], error.cause) from error

    def composite(self, children: list[Any]) -> Type:
        opening, *elements = children
        try:
            return composite_type("tuple" if opening == "(" else "buffer", elements)
        except ReadError as error:
            raise Fault(opening, error.cause) from error

    def attributes(self, children: list[tuple[Token, slice]]) -> Attributes:
        found: Attributes = {}
        for token, value in children:
            key = token[1:-1].strip()
            if key in found:
                raise Fault(token, f"the attribute {key} is given twice")
            found[key] = value
        return found

    def attribute(self, children: list[Token]) -> tuple[Token, slice]:
        return children[0], slice(children[0].end_pos, children[-1].end_pos)

    def group(self, children: list[Token]) -> Token:
        return children[0]


def _result(token: Token) -> tuple[str, bool]:
    """The name in `ROOT %add.1 =`, and whether it is the root."""
    words = token[:-1].split()
    return words[-1].removeprefix("%"), len(words) > 1


def _last_name(token: Token) -> str:
    return token.split()[-1].removeprefix("%")
