"""The backprop graphs that ChainerX prints with `DebugDumpComputationalGraph`."""

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    start = -1 if source.is_binary else source.data.find(b"ArrayNode<", 0)
    return start >= 0 and source.data.find(b" rank=", start) >= 0


def read(source: Source) -> Module:
    from irdump.formats.chainerx.stream import read_dumps

    return Module("chainerx", graphs=read_dumps(source))


ADAPTER = Adapter("ChainerX backprop graph dumps and leak reports", detect, read)
