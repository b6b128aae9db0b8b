"""irdump's own JSON, which is also how any other compiler hands over a graph."""

from irdump.formats.document import is_document, read_document
from irdump.interfaces import Adapter
from irdump.model import Module
from irdump.source import Source


def detect(source: Source) -> bool:
    return is_document(source.json)


def read(source: Source) -> Module:
    return read_document(source.read_json())


ADAPTER = Adapter("irdump's JSON, or one bare graph in its schema", detect, read)
