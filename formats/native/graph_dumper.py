"""The blocks that onert's GraphDumper prints, which are also irdump's brief text.

{
    %3 =   @0_FullyConnected(  %0,  %1,  %?)
  Origin(  %3):    3
}
"""

import re
from contextlib import suppress
from typing import NamedTuple

from irdump.decoding.logs import without_colours
from irdump.errors import ReadError
from irdump.model import Graph, Operand, Operation, UniqueNames
from irdump.model.index import present
from irdump.notation.excerpts import passed_over
from irdump.notation.literals import counted
from irdump.plugin.source import Source

Ids = tuple[int | None, ...]

UNCLOSED = "stops short: a block has no closing `}`, so operations may be missing"

# Both reach to the end of the line, where brief text has a bracket or a quote.
_TAGGED = r"(?m)\[ *+(?:GraphDumper *+\] *+\{|Compiler *+\] ==== Compiler Options ====)[ \t]*+$"
# A custom operation's name may hold anything, so its inputs start at the last bracket.
_CALL = r"(?:([^@=]*)=\s*)?@(-?[0-9]+)_(.*)\(([^()]*)\)"
_ORIGIN = r"Origin\( *%([0-9]{1,18})\): *(?:([0-9]{1,18})|\?)"


class Call(NamedTuple):
    """One operation line."""

    id: int
    type: str
    inputs: Ids
    outputs: Ids

    def operation(self) -> Operation:
        return Operation(self.id, self.type, inputs=list(self.inputs), outputs=list(self.outputs))


class Block:
    """The lines between two braces."""

    def __init__(self, name: str = "main") -> None:
        self.name = name
        self.calls: list[Call] = []
        self.origins: dict[int, int | None] = {}
        """For each operand, its tensor in the model file."""
        self.is_closed = False

    def operand_ids(self) -> set[int]:
        named = (operand_id for call in self.calls for operand_id in (*call.inputs, *call.outputs))
        return {*present(named), *self.origins}

    def graph(self, name: str) -> Graph:
        """A block states no signature, so its graph takes in and gives out its loose ends."""
        operands = list(map(Operand, self.operand_ids()))
        for operand in operands:
            if (origin := self.origins.get(operand.id)) not in (None, operand.id):
                operand.notes["origin"] = origin
        read = {operand_id for call in self.calls for operand_id in present(call.inputs)}
        written = {operand_id for call in self.calls for operand_id in present(call.outputs)}
        return Graph(
            name,
            inputs=[*sorted(read - written)],
            outputs=[*sorted(written - read)],
            operands=operands,
            operations=[call.operation() for call in self.calls],
        )


class LineReader:
    """Reads operation and `Origin` lines. A log repeats each of them, so results are kept."""

    def __init__(self) -> None:
        self._match_call = re.compile(_CALL).fullmatch
        self._match_origin = re.compile(_ORIGIN).fullmatch
        self._calls: dict[str, Call] = {}

    def call(self, line: str) -> Call | None:
        call = self._calls.get(line)
        if call is None and (match := self._match_call(line)):
            outputs, number, name, inputs = match.groups("")
            with suppress(ValueError):
                call = Call(_integer(number), _unquoted(name), ids(inputs), ids(outputs))
                self._calls[line] = call
        return call

    def add(self, block: Block, line: str) -> bool:
        """Add a stripped line to an open block. False if it is no line of a block."""
        if match := self._match_origin(line):
            block.origins[int(match[1])] = int(match[2]) if match[2] else None
        elif call := self.call(line):
            block.calls.append(call)
        elif line == "}":
            block.is_closed = True
        else:
            return not line
        return True


def ids(text: str) -> Ids:
    """Return the operands in `%1,  %?`. Raises ValueError for anything else."""
    return tuple(map(_operand_id, text.split(","))) if text.strip() else ()


def _operand_id(token: str) -> int | None:
    token = token.strip()
    if not token.startswith("%"):
        raise ValueError(token)
    return None if token == "%?" else _integer(token[1:])


def _integer(digits: str) -> int:
    number = int(digits)
    if not -(2**63) <= number < 2**63:
        raise ValueError(digits)
    return number


def _unquoted(name: str) -> str:
    if name.startswith('"'):
        import orjson

        with suppress(orjson.JSONDecodeError):
            return str(orjson.loads(name))
    return name


def is_tagged(text: str) -> bool:
    """Return whether onert's logger wrote it, with `[ GraphDumper ]` before each line."""
    has_tag = "GraphDumper" in text or "Compiler Options" in text
    return has_tag and re.search(_TAGGED, text) is not None


def untagged_blocks(source: Source) -> list[Block]:
    """Return every block, named by the `// graph "name"` line before it."""
    reader = LineReader()
    blocks: list[Block] = []
    inside: list[int] = []
    around: list[int] = []
    block, name, opened_at = None, "main", 0
    for number, line in enumerate(map(str.strip, without_colours(source.text).split("\n")), 1):
        if line.startswith('// graph "'):
            name = _unquoted(line.removeprefix("// graph "))
        elif not line or line.startswith("//"):
            continue
        elif line == "{":
            block, name, opened_at = Block(name), "main", number
            blocks.append(block)
        elif block is None or block.is_closed:
            around.append(number)
        elif reader.add(block, line):
            continue
        elif block.calls or block.origins or "@" in line:
            inside.append(number)
        else:
            # The brace opened something else, such as a JSON object.
            around += [opened_at, number]
            blocks.pop()
            block = None
    if not blocks:
        raise ReadError("holds no block of operation lines between `{` and `}`")
    if around:
        source.warn(passed_over(len(around)))
    if inside:
        source.warn(unread_lines(len(inside), inside[0]))
    return blocks


def block_graphs(blocks: list[Block], names: UniqueNames, source: Source) -> list[Graph]:
    if not all(block.is_closed for block in blocks):
        source.warn(UNCLOSED)
    return [block.graph(names.take(block.name)) for block in blocks]


def unread_lines(count: int, first_line: int) -> str:
    return f"left out {counted(count, 'line')} that cannot be read, from line {first_line} on"
