"""A GGUF file, with the others that it was split from."""

import re

from irdump.formats.frameworks.checkpoints import Checkpoint
from irdump.formats.gguf.header import read_header
from irdump.model import Module
from irdump.plugin.source import Source

_SHARD_NAME = re.compile(r"(?s)(.*)-[0-9]{5}-of-([0-9]{5})\.gguf")
_SPLIT_KEYS = ("split.no", "split.count", "split.tensors.count")


def read_module(source: Source) -> Module:
    checkpoint = Checkpoint(source)
    metadata, entries = read_header(source)
    count = metadata.get("split.count")
    named = _SHARD_NAME.fullmatch(source.path.name if source.path else "")
    is_split = isinstance(count, int) and count > 1
    if is_split and named and int(named[2]) == count:
        metadata = {}
        for number in range(1, int(named[2]) + 1):
            shard = f"{named[1]}-{number:05}-of-{named[2]}.gguf"
            metadata |= checkpoint.add_shard(shard, read_header) or {}
    else:
        checkpoint.add_file(source, entries)
        if is_split:
            checkpoint.damaged(
                f"the file is one of {count} shards, and the others cannot be found;"
                f" they need names such as model-00001-of-{count:05}.gguf"
            )
    # How a model is split says nothing about it.
    notes = {key: metadata.pop(key) for key in _SPLIT_KEYS if key in metadata}
    return Module("gguf", attrs=metadata, graphs=[checkpoint.graph], notes=notes)
