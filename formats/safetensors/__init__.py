"""safetensors: one file, or the shards that an index lists."""

import re
from collections.abc import Iterable

from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Finding
from irdump.plugin.source import Source

INDEX = "*.safetensors.index.json"


def detect(source: Source) -> bool:
    if source.is_folder and source.path:
        return len(list(source.path.glob(INDEX))) == 1
    if b'"weight_map"' in source.head:
        return b'.safetensors"' in source.head and source.head.lstrip().startswith(b"{")
    return source.head[4:9] == b"\0\0\0\0{" and bool(re.match(rb'\s*["}]', source.head[9:]))


def read(source: Source) -> Module:
    from irdump.formats.safetensors.headers import read_module

    if source.is_folder and source.path:
        source = source.sibling(next(source.path.glob(INDEX), source.path / INDEX).name)
    return read_module(source)


def _damage(module: Module) -> Iterable[Finding]:
    from irdump.formats.frameworks.checkpoints import damage

    return damage(module)


ADAPTER = Adapter(
    "safetensors weights, or the index of their shards",
    detect,
    read,
    rules={"damaged_file": _damage},
)
