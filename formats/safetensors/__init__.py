"""safetensors: one file, or the shards that an index lists."""

import re
from collections.abc import Iterable

from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Finding
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    if source.is_folder:
        return len(_models_in(source)) == 1
    if b'"weight_map"' in source.head and b'.safetensors"' in source.head:
        return "weight_map" in source.json
    return source.head[4:9] == b"\0\0\0\0{" and bool(re.match(rb'\s*["}]', source.head[9:]))


def read(source: Source) -> Module:
    from irdump.formats.safetensors.headers import read_module

    if source.is_folder:
        if not detect(source):
            raise ReadError("holds no safetensors model, or several; give a file in it")
        source = source.sibling(_models_in(source)[0]).unpacked()
    return read_module(source)


def _models_in(folder: Source) -> list[str]:
    """Return the names of its indexes or, if it has none, of its safetensors files."""
    names = [path.name for path in folder.path.glob("*.safetensors*")] if folder.path else []
    indexes = [name for name in names if name.endswith(".safetensors.index.json")]
    return indexes or [name for name in names if name.endswith(".safetensors")]


def _damage(module: Module) -> Iterable[Finding]:
    from irdump.formats.frameworks.checkpoints import damage

    return damage(module)


ADAPTER = Adapter(
    "safetensors weights, or the index of their shards",
    detect,
    read,
    rules={"damaged_file": _damage},
)
