"""irdump's own JSON, which is also how any other compiler hands over a graph."""

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return not source.json.keys().isdisjoint(("irdump", "graphs", "operations"))


def read(source: Source) -> Module:
    from irdump.formats.native.document import read_document

    return read_document(source.read_json(), source.origins)


ADAPTER = Adapter("irdump's JSON, or one bare graph in its schema", detect, read)
