"""A GGUF file, with the others that it was split from."""

import re

from irdump.errors import ReadError
from irdump.formats.frameworks.checkpoints import Checkpoint
from irdump.formats.gguf.header import Header
from irdump.model import Module
from irdump.plugin.source import Source

_SHARD_NAME = re.compile(r"(?s)(.*)-[0-9]{5}-of-([0-9]{5})\.gguf")
_SPLIT_KEYS = ("split.no", "split.count", "split.tensors.count")


def read_module(source: Source) -> Module:
    checkpoint, header = Checkpoint(source), Header(source)
    count, metadata = header.metadata.get("split.count"), header.metadata
    named = _SHARD_NAME.fullmatch(source.path.name if source.path else "")
    is_split = isinstance(count, int) and count > 1
    if is_split and named and int(named[2]) == count:
        metadata = {}
        for number in range(1, int(named[2]) + 1):
            shard = f"{named[1]}-{number:05}-of-{named[2]}.gguf"
            if file := checkpoint.shard(shard):
                header = _header_of(file)
                metadata |= header.metadata
                checkpoint.add_file(file, header.entries, shard)
    else:
        checkpoint.add_file(source, header.entries)
        if is_split:
            checkpoint.damaged(
                f"the file is one of {count} shards, and the others cannot be found;"
                f" they need names such as model-00001-of-{count:05}.gguf"
            )
    # How a model is split says nothing about it.
    notes = {key: metadata.pop(key) for key in _SPLIT_KEYS if key in metadata}
    return Module("gguf", attrs=metadata, graphs=[checkpoint.graph], notes=notes)


def _header_of(file: Source) -> Header:
    try:
        return Header(file)
    except ReadError as error:
        error.file = file.name
        raise
