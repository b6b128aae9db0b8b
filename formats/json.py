"""irdump's own JSON, which is also how any other compiler hands over a graph."""

from irdump.formats.native.document import is_document, read_document
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return is_document(source.json)


def read(source: Source) -> Module:
    return read_document(source.read_json())


ADAPTER = Adapter("irdump's JSON, or one bare graph in its schema", detect, read)
