"""irdump's own full text."""

import re

from irdump.decoding.logs import PREFIX
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# The header, or the first line of a graph as `dump_lowered_graph` gives it.
OPENING = (
    rf"(?m)^(?:{PREFIX})?[ \t]*"
    r'(irdump [0-9]+( from .*| canonical)?|(\w+ )?graph ".*\) -> \(.*\) \{)[ \t]*$'
)


def detect(source: Source) -> bool:
    text = source.text
    return ("irdump " in text or 'graph "' in text) and bool(re.search(OPENING, text))


def read(source: Source) -> Module:
    from irdump.formats.text.parser import parse

    return parse(source, re.compile(OPENING))


ADAPTER = Adapter("irdump's full text", detect, read)
