"""The whole model as msgpack, with the same maps and lists as the JSON."""

from collections.abc import Iterator
from typing import Any

import msgpack

from irdump.dumpers.document import graph_head, module_head, record
from irdump.errors import WriteError
from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter


def write(module: Module, options: DumpOptions) -> Iterator[bytes]:
    packer = msgpack.Packer()

    def open_map(head: dict[str, Any], more_keys: int) -> bytes:
        entries = (packer.pack(part) for entry in head.items() for part in entry)
        return packer.pack_map_header(len(head) + more_keys) + b"".join(entries)

    def open_list(key: str, length: int) -> bytes:
        return packer.pack(key) + packer.pack_array_header(length)

    try:
        yield open_map(module_head(module), 1) + open_list("graphs", len(module.graphs))
        for graph in module.graphs:
            yield open_map(graph_head(graph), 2) + open_list("operands", len(graph.operands))
            yield from map(packer.pack, map(record, graph.operands))
            yield open_list("operations", len(graph.operations))
            yield from map(packer.pack, map(record, graph.operations))
    except (OverflowError, UnicodeEncodeError) as error:
        raise WriteError(f"msgpack cannot hold this module: {error}") from error


EMITTER = Emitter("the whole model, in binary", write, (".msgpack", ".mpk"), binary=True)
