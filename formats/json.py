"""irdump's own JSON, which is also how any other compiler hands over a graph."""

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    # A tokenizer's vocabulary has such words too, among thousands.
    keys = source.json.keys()
    return len(keys) < 100 and not keys.isdisjoint(("irdump", "graphs", "operations"))


def read(source: Source) -> Module:
    from irdump.formats.native.document import read_document

    return read_document(source.read_json(), source.origins)


ADAPTER = Adapter("irdump's JSON, or one bare graph in its schema", detect, read)
