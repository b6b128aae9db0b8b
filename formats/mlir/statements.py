"""Cuts the text into operations, blocks and regions, with no dialect's help.

An operation runs until the next one starts outside all brackets. It starts with results, or with a
quoted or dotted name. A `{` opens a region if an operation or a label follows it. In the text of
the operation that holds it, a region shrinks to one mark:

    %r = scf.if %c -> f32 {            % = scf.if % -> f32 § else §
      scf.yield %a : f32                   scf.yield % : f32
    } else { scf.yield %b : f32 }          scf.yield % : f32

A line that was once a whole operation is looked up, and not scanned again.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from irdump.decoding.logs import PREFIX
from irdump.formats.mlir.brackets import BRACKET, closing, track
from irdump.formats.mlir.skeleton import Malformed, Skeleton
from irdump.limits import MAX_GRAPH_DEPTH

REGION = "§"
RESULTS = r"%(?:\s*+:\s*+[0-9]++)?+(?:\s*+,\s*+%(?:\s*+:\s*+[0-9]++)?+)*+\s*+=\s*+"
IDENTIFIER = r"[A-Za-z_][\w$.]*+"

_NAME = r"(?:[A-Za-z_]\w*+\.[\w$.]++(?!:[0-9]|/)|(?:module|return|call|yield)(?![\w$.]))"
_GENERIC = r'"[0-9]++"\s*+\('
_ALIAS = r"[#!][\w$.-]++(?=\s*+=)"
_START = (
    rf"{RESULTS}(?!m(?:ax|in)\b|affine_map)[A-Za-z_\"]|[}}^]|{_NAME}|{_GENERIC}|{_ALIAS}|\{{-#|\Z"
)
_line = re.compile(rf"([^\n]{{0,1000}}+)\n\s*+(?={_START})").match
# A logger's line, a compiler's diagnostic, or the mark of something left out.
_is_foreign = re.compile(
    rf"{PREFIX}|[^\s:]++:[0-9]++:[0-9]++: (?:error|warning|note|remark):|\.\.\.[ \t]*+\n"
).match
_space = re.compile(r"\s*+").match
_starts = re.compile(_START).match
_head = re.compile(rf'(?:{RESULTS})?+({IDENTIFIER}|"[0-9]++")').match
_alias = re.compile(rf"({_ALIAS})\s*+=\s*+(loc%\s*+)?").match
_label = re.compile(r"\^[\w$.-]++").match
_TOKEN = rf'{BRACKET}|"[0-9]++"|(?P<stray>")'
_inside = re.compile(_TOKEN).search
_outside = re.compile(
    rf"(?P<line>\n)\s*+|(?<![^\s)\]>}}])(?P<start>{RESULTS}(?:{_NAME}|{_GENERIC})|\{{-#)"
    rf"|(?<![^\s)\]>}}])(?P<name>{_NAME}|{_GENERIC}|\^[\w$.-]++:)"
    rf"|(?P<typed>:|->)|%(?:\s*+,\s*+%)++|{_TOKEN}"
).search
_opens_region = re.compile(
    rf"\{{\s*+(?:{RESULTS}|\^|{_GENERIC}|{_NAME}\s*+[^=,}}]|[\w.]*(?:return|yield)\s*+\}})"
    rf"|\{{[ \t]*+\n\s*+(?:{_NAME}\s*+)?\}}|\{{\s*+\}}(?!\s*+:)"
).match
_is_terminator = re.compile(r"[\w.]*(?:return|yield)\b").match
_RESOURCE = re.compile(r'([\w$.-]++|"[0-9]++")\s*+:\s*+("[0-9]++")')

# After these an operation cannot end, or a `{` is no region.
_UNFINISHED = ("=", ",", ":", "->", " applies", "torch.operator", ".br")
_NO_REGION = ("attributes", "linalg.map", "linalg.reduce")
_UNITS = ("module", "builtin.module", "func.func")


class Statement(NamedTuple):
    """An operation, a block's label or the value of an alias, as a piece of the skeleton."""

    text: str
    names: list[str]
    offset: int
    regions: "tuple[list[Block], ...]" = ()

    def labelled(self) -> tuple[bool, ...]:
        """Return for each region whether it starts with a label."""
        return tuple([bool(blocks and blocks[0].label) for blocks in self.regions])


class Block(NamedTuple):
    label: Statement | None
    statements: list[Statement]


@dataclass(slots=True)
class _Open:
    """A statement whose end has not been reached."""

    offset: int
    name: str
    is_generic: bool = False
    is_typed: bool = False
    pieces: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    brackets: list[str] = field(default_factory=list)
    regions: list[list[Block]] = field(default_factory=list)


class Scanner:
    """Fills `top`, `aliases`, `locations`, `resources` and `skipped` from a skeleton."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.text = skeleton.text
        self.top: list[Block] = []
        self.aliases: dict[str, Statement] = {}
        self.locations: dict[str, str] = {}
        self.resources: dict[str, str] = {}
        self.skipped: list[int] = []
        """The offsets of the lines that are no MLIR, such as a tool's log."""
        self._position = 0
        self._used = 0
        self._holders: list[_Open] = []
        self._name_counts: dict[str, int] = {}
        try:
            self._scan()
        except Malformed as error:
            raise skeleton.error(str(error), self._position) from error

    def _scan(self) -> None:
        text = self.text
        while self._skip_space() < len(text):
            if text[self._position] == "}" and self._holders:
                self._position += 1
                self._finish(self._holders.pop(), self._position)
            elif text[self._position] == "^":
                self._blocks().append(Block(self._read_label(), []))
            elif self._known_lines():
                continue
            elif _is_foreign(text, self._position):
                self._skip_line()
            elif self._holders or not self._outer_text():
                self._operation()
        if self._holders:
            self._position = self._holders[-1].offset
            raise Malformed("the file ends inside a region of this operation; is it cut short?")

    def _skip_space(self) -> int:
        self._position = _space(self.text, self._position).end()  # type: ignore[union-attr]
        return self._position

    def _blocks(self) -> list[Block]:
        return self._holders[-1].regions[-1] if self._holders else self.top

    def _statements(self) -> list[Statement]:
        blocks = self._blocks()
        if not blocks:
            blocks.append(Block(None, []))
        return blocks[-1].statements

    def _known_lines(self) -> bool:
        """Take all the lines from here on that were seen before, and return whether any was."""
        text, names, counts = self.text, self.skeleton.names, self._name_counts
        position, used = self._position, self._used
        known = []
        while (line := _line(text, position)) and (count := counts.get(form := line[1])):
            known.append(Statement(form, names[used : used + count], position))
            position, used = line.end(), used + count
        if known:
            self._statements().extend(known)
            self._position, self._used = position, used
        return bool(known)

    def _take(self, start: int, end: int) -> list[str]:
        """Move to the end of a range, and return the names in it."""
        first = self._used
        self._position, self._used = end, first + self.text.count("%", start, end)
        return self.skeleton.names[first : self._used]

    def _outer_text(self) -> bool:
        """Take an alias, the resources or a line of a log, and return whether there was one."""
        text, start = self.text, self._position
        if alias := _alias(text, start):
            if alias[2]:
                number = int(self._take(start, alias.end())[0] or 0)
                self.locations[alias[1]] = "".join(self.skeleton.locations[number : number + 1])
            else:
                self._position = alias.end()
                self._finish(_Open(start, alias[1]), alias.end())
        elif text.startswith("{-#", start):
            if (end := text.find("#-}", start)) < 0:
                raise Malformed("the file ends inside its resources; is it cut short?")
            for key, token in _RESOURCE.findall(text, start, end):
                self.resources[self.skeleton.string(key) if key[0] == '"' else key] = token
            self._take(start, end + len("#-}"))
        elif _starts(text, start) or text[start] == "%":
            return False
        else:
            self._skip_line()
        return True

    def _skip_line(self) -> None:
        start = self._position
        self.skipped.append(start)
        self._take(start, self.text.find("\n", start) + 1 or len(self.text))

    def _read_label(self) -> Statement:
        text, start = self.text, self._position
        name = _label(text, start)
        self._position = name.end() if name else start
        if text.startswith("(", self._skip_space()):
            self._position = closing(text, self._position)
        if not name or not text.startswith(":", self._skip_space()):
            raise Malformed("expected the `:` that ends a block's label")
        end = self._position
        return Statement(text[start:end], self._take(start, end + 1), start)

    def _operation(self) -> None:
        start = self._position
        head = _head(self.text, start)
        if not head:
            raise Malformed("expected an operation")
        is_generic = head[1][0] == '"'
        name = self.skeleton.string(head[1]) if is_generic else head[1]
        self._position = head.end()
        self._finish(_Open(start, name, is_generic), start)

    def _finish(self, statement: _Open, start: int) -> None:
        """Read on to the statement's end and file it, or to its next region and enter that."""
        is_region = self._advance(statement)
        statement.pieces.append(piece := self.text[start : self._position])
        # The scan steps over brackets, and a mark in there would be taken for a region.
        if REGION in piece:
            self._position = start + piece.index(REGION)
            raise Malformed("stray text")
        names = self._take(start, self._position)
        statement.names += names
        if "" in names:
            self._position = statement.offset
            raise Malformed("expected a name after a `%` in this operation")
        if is_region:
            if len(self._holders) == MAX_GRAPH_DEPTH:
                raise Malformed(f"nests regions deeper than the limit of {MAX_GRAPH_DEPTH}")
            self._position += 1
            statement.regions.append([])
            self._holders.append(statement)
            return
        text = REGION.join(statement.pieces)
        done = Statement(text, statement.names, statement.offset, tuple(statement.regions))
        if statement.name.startswith(("#", "!")):
            self.aliases[statement.name] = done
            return
        self._statements().append(done)
        if not statement.regions:
            self._name_counts[text] = len(statement.names)

    def _advance(self, statement: _Open) -> bool:
        """Move to the statement's end or to the `{` of a region, and return whether to a region."""
        text, opened, position = self.text, statement.brackets, self._position
        while token := (_inside if opened else _outside)(text, position):
            kind, self._position, position = token.lastgroup, token.start(), token.end()
            if kind == "stray":
                raise Malformed("this string is never closed")
            if kind == "typed":
                statement.is_typed = True
            elif kind in ("line", "start", "name"):
                if self._ends_here(statement, kind, position):
                    return False
                position = position if kind == "line" else _after_word(token)
            elif token[0] == "}" and not opened:
                return False
            elif token[0] == "{" and self._is_region(statement):
                return True
            elif kind == "open" and token[0] == "(" and not statement.is_generic:
                position = closing(text, token.start())
            elif kind in ("open", "close"):
                track(opened, token[0])
        if opened:
            self._position = statement.offset
            raise Malformed(f"a `{opened[-1]}` in this operation is never closed")
        self._position = len(text)
        return False

    def _before(self) -> str:
        """Return the last few characters ahead of the white space before this position."""
        end = self._position
        while end and self.text[end - 1].isspace():
            end -= 1
        return self.text[max(0, end - 16) : end]

    def _ends_here(self, statement: _Open, kind: str, after: int) -> bool:
        before = self._before()
        if before.endswith(_UNFINISHED):
            return False
        if kind == "name":
            # Within a line, a dotted word may also be a part of the operation.
            is_over = statement.is_typed or before.endswith("}") or statement.name.endswith(".br")
            return is_over or bool(_is_terminator(self.text, self._position))
        if kind == "start" or _starts(self.text, after) or _is_foreign(self.text, after):
            return True
        # Whatever follows a whole module or function is no part of it.
        is_unit = not self._holders and statement.regions and statement.name in _UNITS
        is_whole = statement.is_typed if statement.is_generic else True
        return bool(is_unit) and is_whole and not self.text.startswith(("loc%", "->"), after)

    def _is_region(self, statement: _Open) -> bool:
        if statement.is_generic:
            return statement.brackets == ["("] and not statement.is_typed
        if statement.brackets or statement.name[0] in "#!":
            return False
        is_region = _opens_region(self.text, self._position)
        return bool(is_region) and not self._before().endswith(_NO_REGION)


def _after_word(token: re.Match[str]) -> int:
    """Return where to go on after a token that began no operation: its `(` must still be seen."""
    return token.end() - token[0].endswith("(")
