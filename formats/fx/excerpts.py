"""A graph, schedule or message where it lies in a file, and its text without a logger's marks."""

from collections.abc import Callable
from dataclasses import dataclass

from irdump.decoding.logs import without_colours
from irdump.errors import ReadError
from irdump.notation.literals import printable
from irdump.notation.short import short_text
from irdump.plugin.source import Source

_SHOWN = 120


class Malformed(Exception):
    """A line that cannot be read. Whoever catches it knows the place."""


@dataclass(slots=True)
class Excerpt:
    open: Callable[[], Source]
    start: int = 0
    end: int | None = None
    prefix: str = ""
    """What each of its lines holds before its text. Lines without it are another's."""
    file: str | None = None
    """Its file, if that is one in a folder."""

    def has(self, word: str) -> bool:
        return self.open().text.find(word, self.start, self.end) >= 0

    def line_from(self, word: str) -> str:
        """Return the rest of the first line that has the word, or ""."""
        text = self.open().text
        at = text.find(word, self.start, self.end)
        return "" if at < 0 else text[at + len(word) : at + 1000].partition("\n")[0]

    def text(self, most: int | None = None) -> str:
        """Return its text, or about that much of it. Another's line becomes an empty one."""
        text = self.open().text
        end = len(text) if self.end is None else self.end
        text = text[self.start : end if most is None else min(end, self.start + most)]
        if self.prefix:
            # A tab sets off the payload of a trace. Any other prefix ends in a space.
            skipped = self.prefix != "\t"
            lines = [line.partition(self.prefix)[2][skipped:] for line in text.split("\n")]
            text = "\n".join(lines)
        if " \n" in text:  # A terminal may have padded the lines.
            text = "\n".join([line.rstrip(" ") for line in text.split("\n")])
        return without_colours(text) if "\x1b" in text else text

    def error(self, cause: str, line: int, shown: str = "") -> ReadError:
        """Return an error at that line of `text`, counted from 0."""
        number = self.open().text.count("\n", 0, self.start) + line + 1
        shown = printable(short_text(shown.strip(), _SHOWN))
        place = f"{printable(self.file)}: line {number}" if self.file else f"line {number}"
        error = ReadError(cause, place, f"  {shown}" if shown else None)
        error.is_final = bool(self.prefix)
        return error
