"""The text with all that differs from line to line taken out, so that equal forms are equal text.

    %7 = foo.op %a, %b#1 {note = "x // y"} : i32 loc("f.py":3:1)  // A comment
    % = foo.op %, % {note = "0"} : i32 loc%

The names are then `7`, `a`, `b#1` and `0`, the number of the location. What is left holds no
comment, and no bracket or `%` inside a string.
"""

import re
from collections.abc import Iterator
from itertools import islice

from irdump.errors import ReadError
from irdump.model.contents import digest_of
from irdump.notation.excerpts import error_at

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
PIECE = 1 << 22
"""How many characters of a blob are copied at a time."""

# Each branch starts with a rare character, which keeps the search quick.
_MASKED = re.compile(
    rf'"(?P<blob>0x[^"]{{256,}}+)"|{STRING}?+|//[^\n]*+'
    r"|\((?<=loc\()(?<![\w$.@%]loc\()(?P<location>#[\w$.-]++\)|)"
    r'|\[(?<=dense<\[)(?P<elements>[^<>"/]{256,}+)(?=>)'
)
_is_closed = re.compile(STRING).fullmatch
_PARENTHESIS = re.compile(rf'(?:[^()"]++|{STRING})*+([()])')
# `%a#0` is `%a`.
_NAME = re.compile(r"%((?:[0-9]++|[\w$.-]*[\w$.]|)(?:#[1-9][0-9]*+)?+)(?:#0)?+", re.ASCII)
_NUMBERED = re.compile(r'"([0-9]++)"')
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_LONGEST_BLOB = 4096


class Malformed(Exception):
    """Text that makes no sense. Whoever knows its place turns this into a `ReadError`."""


def split_names(text: str) -> tuple[str, list[str]]:
    """Return `("% = neg %", ["b", "a"])` for `%b = neg %a`."""
    parts = _NAME.split(text)
    return "%".join(parts[::2]), parts[1::2]


def unescape(raw: str) -> str:
    """Return the content of a string. `\\22` stands for one byte of UTF-8."""
    if "\\" not in raw:
        return raw
    return _ESCAPE.sub(_unescaped, raw.encode()).decode(errors="backslashreplace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)


class Skeleton:
    """One stretch of a file, masked. Long constants stay where they are, and are not copied."""

    def __init__(self, original: str, start: int, end: int) -> None:
        self.original = original
        self._start, self._end = start, end
        self._strings: list[str | slice] = []
        self._tokens: dict[str | int, str] = {}
        self._summaries: dict[str, str] = {}
        self._locations: dict[str, int] = {}
        self.text, self.names = split_names("".join(piece for piece, _ in self._pieces()))
        self.locations = list(self._locations)

    def _pieces(self) -> Iterator[tuple[str, int]]:
        """Yield the masked text piece by piece, each with its offset in the original."""
        original, position, end = self.original, self._start, self._end
        while match := _MASKED.search(original, position, end):
            start = match.start()
            yield original[position:start], position
            position, kind = match.end(), match.lastgroup
            if kind == "location":
                position = position if match[kind] else self._closing(position)
                text = original[start + 1 : position - 1]
                yield f"%{self._locations.setdefault(text, len(self._locations))} ", start
            elif kind:
                span = slice(*match.span(kind if kind == "blob" else 0))
                yield self._tokens.get(start) or self._add(start, span), start
            elif token := self._tokens.get(string := match[0]):
                yield token, start
            elif string[0] == '"':
                yield self._add(string, string[1:-1]) if _is_closed(string) else '" ', start
        yield original[position:end], position

    def _add(self, key: str | int, content: str | slice) -> str:
        self._tokens[key] = f'"{len(self._strings)}"'
        self._strings.append(content)
        return self._tokens[key]

    def _closing(self, start: int) -> int:
        """Return the end of the parenthesis that is open at that offset."""
        position, depth = start, 1
        while depth:
            match = _PARENTHESIS.match(self.original, position, self._end)
            if not match:
                raise error_at(self.original, start - len("loc("), "this location is never closed")
            position, depth = match.end(), depth + (1 if match[1] == "(" else -1)
        return position

    def span(self, token: str) -> tuple[str, int, int]:
        """Return a text, and the range in it that a token such as `"3"` stands for."""
        match = _NUMBERED.fullmatch(token)
        if not match or len(token) > 20 or int(match[1]) >= len(self._strings):
            raise Malformed("expected a string")
        entry = self._strings[int(match[1])]
        if isinstance(entry, slice):
            return self.original, entry.start, entry.stop
        return entry, 0, len(entry)

    def raw(self, token: str) -> str:
        """Return what stood between the quotes of `"3"`. A long blob gives its size and digest."""
        text, start, end = self.span(token)
        if end - start <= _LONGEST_BLOB or text is not self.original:
            return text[start:end]
        return self._summaries.get(token) or self._summarize(token, start, end)

    def _summarize(self, token: str, start: int, end: int) -> str:
        text = self.original
        hashed = digest_of(
            text[at : min(at + PIECE, end)].encode() for at in range(start, end, PIECE)
        )
        self._summaries[token] = f"<{end - start} characters, digest {hashed}>"
        return self._summaries[token]

    def string(self, token: str) -> str:
        return unescape(self.raw(token))

    def unmasked(self, text: str) -> str:
        """Return a part of the skeleton with its strings back in place."""
        return _NUMBERED.sub(lambda token: f'"{self.raw(token[0])}"', text)

    def error(self, cause: str, offset: int) -> ReadError:
        """Return an error with the line and column of that offset in the skeleton."""
        return error_at(self.original, self._original_offset(offset), cause)

    def line(self, offset: int) -> int:
        """Return the file's line for an offset in the skeleton. It masks the text again."""
        return self.original.count("\n", 0, self._original_offset(offset)) + 1

    def _original_offset(self, offset: int) -> int:
        pieces = list(self._pieces())
        masked = "".join(piece for piece, _ in pieces)
        names = islice(_NAME.finditer(masked), self.text.count("%", 0, offset))
        offset += sum(len(name[0]) - 1 for name in names)
        for piece, start in pieces:
            if offset < len(piece):
                return start + offset
            offset -= len(piece)
        return self._end
