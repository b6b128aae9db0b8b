"""Finds the dumps among the other lines of a program's output."""

import re

from irdump.errors import ReadError
from irdump.formats.chainerx.dump import Dump
from irdump.formats.chainerx.lines import ARRAY, Line, parse_line
from irdump.model import Graph, UniqueNames
from irdump.notation.excerpts import error_at, passed_over
from irdump.plugin.source import Source

# The indent, which is nearly all of a deep dump, is measured and never copied.
_LINE = re.compile(r"( *+)(.*)\n?")


def read_dumps(source: Source) -> list[Graph]:
    """Return a graph for each dump in the text."""
    text = source.text
    names = UniqueNames()
    graphs: list[Graph] = []
    dump: Dump | None = None
    last: Line | None = None
    skipped = shifted = 0
    for match in _LINE.finditer(text):
        position, content = match.start(2), match[2].rstrip()
        indent = position - match.start()
        is_inside = dump is not None and last is not None and indent > dump.indent
        if not content:
            if is_inside and position == len(text):
                raise error_at(text, position, "the dump is cut short")
            continue
        line = parse_line(content, position, indent)
        if line is None or not (indent or line.kind == ARRAY):
            if is_inside or "ArrayNode<" in content:
                raise error_at(text, position, _fault(content, match.end(2) == len(text)))
            skipped += 1
            last = None
            continue
        if line.kind == ARRAY and not (is_inside or (dump and dump.takes_input(indent))):
            if dump:
                graphs.append(dump.finish())
                shifted += last is not None and indent != dump.indent
            dump = Dump(text, names.take("main"), indent)
        if dump is None:
            raise error_at(text, position, "the start of the dump is missing")
        dump.add(line)
        last = line
    if dump is None:
        raise ReadError("holds no ChainerX dump: no line begins with `ArrayNode<`")
    graphs.append(dump.finish())
    if skipped:
        source.warn(passed_over(skipped))
    if shifted:
        source.warn("a dump is indented less than the one before it, which may lack its start")
    if last and not text.endswith("\n"):
        source.warn("the last line has no line end, so the dump may be cut short")
    return graphs


def _fault(content: str, is_last: bool) -> str:
    """Return what is wrong with a line that lies in a dump and cannot be read."""
    if content.find("ArrayNode<") > 0:
        return "only spaces may come before `ArrayNode<`; remove what the log puts before each line"
    if is_last:
        return "the dump is cut short"
    return "expected `ArrayNode<...>`, `Op<...>`, `body=...`, `grad=<...>` or `(null)`"
