"""Makes a `Program` of what the grammar finds."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lark import Token, Transformer

from irdump.decoding.grammars import Fault
from irdump.errors import ReadError
from irdump.formats.xla import printed
from irdump.formats.xla.program import INLINE, Computation, Instruction, Pairs, Program
from irdump.formats.xla.shapes import parse_type
from irdump.limits import MAX_VALUE_DEPTH


class _Expression(NamedTuple):
    """The right side of an instruction. An operand may be one too: `add(abs(x), y)`."""

    shape: str | None
    opcode: str
    arguments: Sequence["str | _Expression"]
    depth: int = 0


class _Attribute(NamedTuple):
    key: Token
    parts: Sequence[str | Computation]


class _Statement(NamedTuple):
    result: Token
    expression: _Expression
    attributes: list[_Attribute]


class Syntax(Transformer[Token, Program]):
    """Runs inside the parser, so that no tree is built."""

    def start(self, children: list[Any]) -> Program:
        if not isinstance(children[0], tuple):
            children.insert(0, (None, ()))
        (name, attributes), tables, *computations = children
        return Program(name, attributes, tables, computations)

    def header(self, children: list[Any]) -> tuple[str, Pairs]:
        return _bare(children[0].split()[-1].removesuffix(":")), _pairs(children[1], "", [])

    def tables(self, children: list[Token]) -> list[str]:
        return [token.value for token in children]

    def computation(self, children: list[Any]) -> Computation:
        is_entry = children[0].type == "ENTRY"
        body, attributes = children[-2:]
        name = _bare(children[is_entry])
        pairs = _pairs(attributes, name, body.inline)
        return Computation(name, body.instructions, body.inline, is_entry, pairs)

    def signature(self, children: list[Any]) -> None:
        """The parameters and the root say the same, with layouts."""

    def body(self, children: list[Token | _Statement]) -> Computation:
        instructions: list[Instruction] = []
        inline: list[Computation] = []
        for child in children:
            if isinstance(child, Token):
                instructions += printed.instructions(child)
                continue
            words = child.result[:-1].replace("%", " ").split()
            root, name = "ROOT " if words[1:] else "", words[-1]
            call = _flattened(child.expression, name, instructions, len(instructions))
            instructions.append((root, name, *call, _pairs(child.attributes, name, inline)))
        return Computation("", instructions, inline)

    def instruction(self, children: list[Any]) -> _Statement:
        return _Statement(*children)

    def expression(self, children: list[Any]) -> _Expression:
        shape, opening, *operands = children
        if opening[:-1].rstrip() == "parameter":
            raise Fault(opening, "a parameter takes its number, as in parameter(0)")
        depths = [operand.depth + 1 for operand in operands if isinstance(operand, _Expression)]
        if max(depths, default=0) > MAX_VALUE_DEPTH:
            raise Fault(opening, f"operands are nested over the limit of {MAX_VALUE_DEPTH}")
        return _Expression(shape, opening[:-1].rstrip(), operands, max(depths, default=0))

    def parameter(self, children: list[Any]) -> _Expression:
        shape, call = children
        return _Expression(shape, "parameter", [call[:-1].partition("(")[2].strip()])

    def constant(self, children: list[Any]) -> _Expression:
        shape, _, *literal = children
        return _Expression(shape, "constant", ["".join(_leaves(literal))])

    def reference(self, children: list[Any]) -> str:
        return _bare(children[1])

    def array(self, children: list[Token]) -> str:
        return _checked(children[0].value, children[0])

    def composite(self, children: list[Any]) -> str:
        opening, *elements = children
        return _checked(f"{opening}{', '.join(elements)})", opening)

    def attributes(self, children: list[_Attribute]) -> list[_Attribute]:
        return children

    def attribute(self, children: list[Any]) -> _Attribute:
        return _Attribute(children[0], ["".join(_leaves(children[1:]))])

    def callee(self, children: list[Any]) -> _Attribute:
        return _Attribute(children[0], children[1:])

    callees = callee

    def group(self, children: list[Any]) -> list[Any]:
        return children

    braces = parentheses = group


def _bare(name: str) -> str:
    return str(name).removeprefix("%")


def _checked(shape: str, token: Token) -> str:
    """Return the shape, having refused one that is past a limit while its place is known."""
    try:
        parse_type(shape)
    except ReadError as error:
        raise Fault(token, error.cause) from error
    return shape


def _leaves(nested: list[Any]) -> Iterator[str]:
    """Yield the tokens in lists of lists, in order."""
    stack = nested[::-1]
    while stack:
        if isinstance(part := stack.pop(), list):
            stack += reversed(part)
        else:
            yield part


def _flattened(
    expression: _Expression, owner: str, instructions: list[Instruction], start: int
) -> tuple[str, str, str]:
    """Return the shape, opcode and arguments, having added each nested operand as an instruction.

    In `y = add(abs(x), x)` the first operand gets the name `y~0`, which no text can have.
    """
    names = []
    for argument in expression.arguments:
        if isinstance(argument, _Expression):
            call = _flattened(argument, owner, instructions, start)
            names.append(f"{owner}~{len(instructions) - start}")
            instructions.append(("", names[-1], *call, ()))
        else:
            names.append(argument)
    return expression.shape or "", expression.opcode, ", ".join(names)


def _pairs(attributes: list[_Attribute], owner: str, inline: list[Computation]) -> Pairs:
    """Return keys and values. A computation in a value is named for its owner, and set aside."""
    pairs: dict[str, str] = {}
    for token, parts in attributes:
        key = token[1:-1].rpartition("*/")[2].split()[-1]
        if key in pairs:
            raise Fault(token, f"the attribute {key} is given twice")
        texts = []
        for position, part in enumerate(parts):
            if isinstance(part, Computation):
                label = f"{owner}.{key}{position if parts[1:] else ''}"
                inline.append(part._replace(name=f"{label}{INLINE}{token.start_pos}"))
            texts.append(inline[-1].name if isinstance(part, Computation) else part.strip())
        pairs[key] = ", ".join(texts)
    return tuple(pairs.items())
