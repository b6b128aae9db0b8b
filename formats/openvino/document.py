"""Parses the XML. A document type is refused, so no entity can be declared or expanded."""

import re
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from irdump.errors import ReadError
from irdump.notation.excerpts import skipped_lines
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_START = r"<\?xml|<!|<net\b"
_INTEGER = re.compile("-?[0-9]{1,18}")
_CUT = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_PARTIAL_CHAR,
)


def parse(source: Source) -> Element:
    """Return the `net` element. Log lines around it are passed over."""
    text = source.text
    start = re.search(_START, text)
    if not start:
        raise ReadError("holds no <net> element")
    end = text.rfind("</net>")
    end = len(text) if end < start.start() else end + len("</net>")
    if skipped := skipped_lines(text, start.start(), end):
        source.warn(skipped)
    builder = TreeBuilder()
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_declaration
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text[start.start() : end], True)
    except expat.ExpatError as error:
        fault = expat.errors.messages[error.code]
        line = error.lineno + text.count("\n", 0, start.start())
        cause = "the XML is cut short" if fault in _CUT else f"invalid XML: {fault}"
        raise ReadError(cause, f"line {line}, column {error.offset + 1}") from error
    root = builder.close()
    if root.tag != "net":
        raise ReadError(f"its root is {quote(root.tag)}, and that of an OpenVINO model is <net>")
    return root


def _refuse_declaration(*declaration: object) -> NoReturn:
    raise ReadError("has a <!DOCTYPE>, which OpenVINO never writes and irdump does not read")


def children(element: Element, tag: str) -> list[Element]:
    """Return what is inside the child with that tag, such as the ports of `input`."""
    child = element.find(tag)
    return [] if child is None else child[:]


def integer(text: str | None, what: str, place: str) -> int:
    """Return the number in an attribute or an element, or raise with `what` it should be."""
    if text is None or not _INTEGER.fullmatch(text.strip()):
        given = "nothing" if text is None else quote(text[:40])
        raise ReadError(f"expected a number for {what}, and found {given}", place)
    return int(text)
