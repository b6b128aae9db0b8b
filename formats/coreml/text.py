"""Reads `model.mil`, the text that Apple's compiler writes.

    program   = "program" "(" version ")" [attrs] "{" function* "}"
    function  = "func" name "<" opset ">" "(" typed, ... ")" [attrs] body ";"
    body      = "{" operation* "}" "->" "(" name, ... ")"
    operation = [typed, ... "="] name "(" argument, ... ")" [attrs] block* ";"
    argument  = name "=" (binding | "(" binding, ... ")")
    binding   = name | value
    block     = [name] ["(" typed, ... ")"] body
    attrs     = "[" name "=" value, ... "]"
    typed     = type name
    type      = name ["<" (type | size | "[" size, ... "]"), ... ">"]
    value     = type "(" literal ")"
    literal   = number | string | value | "BLOBFILE(" name "=" value, ... ")"
              | "[" literal, ... "]" | "(" literal, ... ")" | "{" pair, ... "}"
    pair      = "{" literal "," literal "}"

Half of a file is types that recur, so a whole `tensor<...>` is one token, and is decoded once.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from irdump.errors import ReadError
from irdump.formats.coreml import PROGRAM_TEXT
from irdump.formats.coreml.constants import plain_value
from irdump.formats.coreml.program import (
    Blob,
    Block,
    Constant,
    Function,
    Node,
    Program,
    Type,
    Typed,
    container_type,
    tensor_constant,
)
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Dimension, Value, dtype_name
from irdump.notation.excerpts import error_at, skipped_lines
from irdump.plugin.source import Source

T = TypeVar("T")

_TOKEN = re.compile(
    r"(?:\s|//.*)*+"
    r'(tensor<\w++, ?\[[0-9?, ]*+\]>|[A-Za-z_][\w@]*+|"(?:[^"\\\n]|\\.)*+"?|->'
    r"|-?\w(?:[\w.]|(?<=[eEpP])[+-])*+|\S|\Z)",
    re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_][\w@]*")
_SIZE = re.compile(r"\?|[0-9]{1,18}")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPE = re.compile(r"\\(.)")
_END = ""
# The compiler names an opset after the first iOS that has it.
_OPSETS = {f"ios{ios}": f"CoreML{number}" for number, ios in enumerate((15, 16, 17, 18, 26), 5)}
_MOST_NESTING = MAX_VALUE_DEPTH // 2


def parse(source: Source) -> Program:
    """Return the program in a text. Other lines around it are passed over."""
    opening = re.search(PROGRAM_TEXT, source.text)
    parser = Parser(source.text, opening.start() if opening else 0)
    program = parser.program()
    if any(parser.tokens[parser.at :]) or parser.start:
        end = parser.position(parser.at - 1) + 1
        if re.compile(PROGRAM_TEXT).search(source.text, end):
            raise error_at(source.text, end, "holds several programs; give each its own file")
        around = re.sub("//.*", "", source.text[: parser.start] + source.text[end:])
        if warning := skipped_lines(around, 0, 0):
            source.warn(warning)
    return program


class Parser:
    """Each method reads the part of the grammar that it is named after."""

    def __init__(self, text: str, start: int) -> None:
        self.text, self.start = text, start
        self.tokens: list[str] = [*_TOKEN.findall(text, start), _END]
        self.at = 0
        self._depth = 0
        self._tensor_types: dict[str, Type] = {}

    def program(self) -> Program:
        self._expect("program", "(")
        self._number()
        self._expect(")")
        attrs, functions = self._plain_attrs(), []
        self._expect("{")
        while not self._takes("}"):
            functions.append(self._function())
        # A stray brace would otherwise end the program early, and the rest pass for a log.
        if "func" in self.tokens[self.at :] or self.tokens[self.at] in ("}", ";", "->"):
            raise self._unexpected("the end of the file")
        return Program(functions, attrs)

    def _function(self) -> Function:
        self._expect("func")
        name = self._name()
        self._expect("<")
        opset = self._name()
        self._expect(">")
        inputs, attrs = self._list("(", self._typed, ")"), self._plain_attrs()
        body = self._body(inputs)
        self._expect(";")
        return Function(name, _OPSETS.get(opset, opset), body, attrs)

    def _body(self, inputs: list[Typed]) -> Block:
        self._open("{")
        nodes = []
        while not self._takes("}"):
            nodes.append(self._operation())
        self._depth -= 1
        self._expect("->")
        return Block(inputs, nodes, self._list("(", self._name, ")"))

    def _operation(self) -> Node:
        outputs = []
        if self.tokens[self.at + 1] != "(":
            outputs.append(self._typed())
            while self._takes(","):
                outputs.append(self._typed())
            self._expect("=")
        operator = self._name()
        arguments = dict(self._list("(", self._argument, ")"))
        attrs, blocks = self._attrs(), []
        while not self._takes(";"):
            blocks.append(self._block())
        return Node(operator, outputs, arguments, attrs, blocks)

    def _block(self) -> Block:
        if self.tokens[self.at].isidentifier() and self.tokens[self.at + 1] in ("(", "{"):
            self._name()
        if self.tokens[self.at] not in ("(", "{"):
            raise self._unexpected('";"')
        block = self._body(self._list("(", self._typed, ")") if self.tokens[self.at] == "(" else [])
        self._takes(",")
        return block

    def _argument(self) -> tuple[str, list[str | Constant]]:
        name = self._name()
        self._expect("=")
        is_list = self.tokens[self.at] == "("
        return name, self._list("(", self._binding, ")") if is_list else [self._binding()]

    def _binding(self) -> str | Constant:
        return self._value() if self.tokens[self.at + 1] in ("(", "<") else self._name()

    def _attrs(self) -> dict[str, Constant]:
        return dict(self._list("[", self._attr, "]")) if self.tokens[self.at] == "[" else {}

    def _plain_attrs(self) -> dict[str, Value]:
        return {name: plain_value(constant) for name, constant in self._attrs().items()}

    def _attr(self) -> tuple[str, Constant]:
        name = self._name()
        self._expect("=")
        return name, self._value()

    def _typed(self) -> Typed:
        type = self._type()
        return self._name(), type

    def _type(self) -> Type:
        token = self.tokens[self.at]
        if token.startswith("tensor<"):
            if token not in self._tensor_types:
                dtype, _, sizes = token[len("tensor<") : -len("]>")].partition(",")
                spellings = sizes.strip("[ ").replace(",", " ").split()
                self._tensor_types[token] = Type(
                    dtype_name(dtype), tuple(map(self._size, spellings))
                )
            self.at += 1
            return self._tensor_types[token]
        name = self._name()
        if self.tokens[self.at] != "<":
            return Type(dtype_name(name), ())
        parameters = self._list("<", self._parameter, ">")
        match parameters:
            case [Type() as element, list(shape)] if name == "tensor":
                return Type(element.dtype, None if "*" in shape else tuple(shape))
        return container_type(name, [member for member in parameters if type(member) is Type])

    def _parameter(self) -> Any:
        token = self.tokens[self.at]
        if token == "[":
            return self._list("[", self._dimension, "]")
        return self._dimension() if _SIZE.match(token) else self._type()

    def _dimension(self) -> Dimension:
        """Return a size, None for `?`, or `*` for any number of sizes."""
        if self._takes("*"):
            self._takes("?")
            return "*"
        size = self._size(self.tokens[self.at])
        self.at += 1
        return size

    def _size(self, spelling: str) -> int | None:
        if not _SIZE.fullmatch(spelling):
            raise self._unexpected("a size")
        return None if spelling == "?" else int(spelling)

    def _value(self) -> Constant:
        value_type = self._type()
        self._open("(")
        literal = self._blob() if self._takes("BLOBFILE") else self._literal()
        self._expect(")")
        self._depth -= 1
        if value_type.shape is None or isinstance(literal, Blob | dict):
            return Constant(value_type, literal)
        return tensor_constant(value_type, _flattened(literal))

    def _blob(self) -> Blob:
        start = self.at
        fields = {name: plain_value(value) for name, value in self._list("(", self._attr, ")")}
        match fields:
            case {"path": str(path), "offset": int(offset)}:
                return Blob(path, offset)
        raise self._error(start, "BLOBFILE needs a path and an offset")

    def _literal(self) -> Value:
        token = self.tokens[self.at]
        if token in ("[", "("):
            return self._list(token, self._literal, "]" if token == "[" else ")")
        if token == "{":
            return dict(sorted(dict(self._list("{", self._pair, "}")).items()))
        if _STRING.fullmatch(token):
            self.at += 1
            return _ESCAPE.sub(_unescaped, token[1:-1])
        if token in ("true", "false"):
            self.at += 1
            return token == "true"
        if token[:1].isalpha() and self.tokens[self.at + 1] in ("(", "<"):
            return plain_value(self._value())
        return self._number()

    def _pair(self) -> tuple[str, Value]:
        start = self.at
        match self._list("{", self._literal, "}"):
            case [key, value]:
                return str(key), value
        raise self._error(start, "an entry of a dictionary is a key and a value")

    def _number(self) -> int | float:
        token = self.tokens[self.at]
        for convert in (float.fromhex,) if "x" in token else (int, float):
            with suppress(ValueError, OverflowError):
                number: int | float = convert(token)
                if isinstance(number, float) or number.bit_length() <= 64:
                    self.at += 1
                    return number
        raise self._unexpected("a value")

    def _name(self) -> str:
        token = self.tokens[self.at]
        if not _NAME.fullmatch(token):
            raise self._unexpected("a name")
        self.at += 1
        return token

    def _list(self, opening: str, member: Callable[[], T], closing: str) -> list[T]:
        self._open(opening)
        members: list[T] = []
        while not self._takes(closing):
            if members and not self._takes(","):
                raise self._unexpected(f'"," or "{closing}"')
            members.append(member())
        self._depth -= 1
        return members

    def _open(self, bracket: str) -> None:
        self._depth += 1
        if self._depth > _MOST_NESTING:
            raise self._error(self.at, f"brackets nest deeper than the limit of {_MOST_NESTING}")
        self._expect(bracket)

    def _takes(self, token: str) -> bool:
        """Return whether that token is next, and if so step over it."""
        if self.tokens[self.at] != token:
            return False
        self.at += 1
        return True

    def _expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self._takes(token):
                raise self._unexpected(f'"{token}"')

    def _unexpected(self, wanted: str) -> ReadError:
        ending = "; the file is cut short" if self.tokens[self.at] == _END else ""
        return self._error(self.at, f"expected {wanted}{ending}")

    def _error(self, index: int, cause: str) -> ReadError:
        return error_at(self.text, self.position(index), cause)

    def position(self, index: int) -> int:
        """Return where that token starts in the text."""
        return next(islice(_TOKEN.finditer(self.text, self.start), index, None)).start(1)


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


def _flattened(literal: Value) -> list[Value]:
    """Return the elements of a tensor, which is written as lists in lists."""
    if not isinstance(literal, list):
        return [literal]
    return [element for row in literal for element in _flattened(row)]
