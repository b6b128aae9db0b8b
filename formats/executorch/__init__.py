"""ExecuTorch programs: `.pte` files, and `.bpte` files, which bundle one with its tests."""

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return source.head[4:6] in (b"ET", b"BP") and source.head[6:8].isdigit() and source.is_binary


def read(source: Source) -> Module:
    from irdump.formats.executorch.methods import read_program

    return read_program(source)


ADAPTER = Adapter("an ExecuTorch program (.pte, .bpte)", detect, read)
