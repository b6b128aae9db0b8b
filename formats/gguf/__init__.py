"""GGUF, the weights of llama.cpp and other programs that are built on ggml."""

from collections.abc import Iterable

from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Finding
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return source.head.startswith(b"GGUF") and b"\0" in source.head[4:8]


def read(source: Source) -> Module:
    from irdump.formats.gguf.shards import read_module

    return read_module(source)


def _damage(module: Module) -> Iterable[Finding]:
    from irdump.formats.frameworks.checkpoints import damage

    return damage(module)


ADAPTER = Adapter("GGUF weights, with their shards", detect, read, rules={"damaged_file": _damage})
