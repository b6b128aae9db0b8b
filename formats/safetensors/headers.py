"""The JSON at the head of a safetensors file, and that of an index."""

from typing import Any

import orjson

from irdump.decoding.json_fields import items, kept, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.checkpoints import Checkpoint, Entry, Header
from irdump.formats.safetensors.scales import link_scales
from irdump.model import Module, Operand, Value, dtype_name
from irdump.model.contents import Absent
from irdump.notation.literals import counted, quote
from irdump.plugin.source import Source

_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000
_METADATA = "__metadata__"
_DTYPES = {"F4": "f4e2m1", "F8_E4M3": "f8e4m3fn"}


def read_module(source: Source) -> Module:
    checkpoint = Checkpoint(source)
    if b'"weight_map"' in source.head and b"\0" not in source.head[:_LENGTH_BYTES]:
        metadata = _add_shards(checkpoint, source.read_json())
    else:
        metadata, entries = _header(source)
        checkpoint.add_file(source, entries)
    link_scales(checkpoint.named, source)
    return Module("safetensors", attrs=metadata, graphs=[checkpoint.graph])


def _add_shards(checkpoint: Checkpoint, index: dict[str, Any]) -> dict[str, Value]:
    """Add the tensors of each shard, and return their metadata."""
    listed: dict[str, list[str]] = {}
    for name, shard in required(index, "weight_map", dict, "").items():
        listed.setdefault(typed(shard, str, f"weight_map[{quote(name)}]"), []).append(name)
    metadata: dict[str, Value] = {}
    for shard, names in sorted(listed.items()):
        own = checkpoint.add_shard(shard, _header)
        metadata |= own or {}
        lacking = [name for name in names if name not in checkpoint.named]
        if own is not None and lacking:
            count = counted(len(lacking), "tensor")
            checkpoint.damaged(
                f"the shard {quote(shard)} lacks {count} of the index, such as {quote(lacking[0])}"
            )
        for name in lacking:
            reason = f"{checkpoint.source.name}: the shard {quote(shard)} is missing or incomplete"
            checkpoint.add(Operand(0, name, contents=Absent(reason)), shard)
    return metadata


def _header(file: Source) -> Header:
    length = int.from_bytes(file.head[:_LENGTH_BYTES], "little")
    end = _LENGTH_BYTES + length
    if length > _LONGEST_HEADER:
        raise ReadError("does not begin with the length of a safetensors header", "byte 0")
    if end > len(file.data):
        cause = f"is cut short inside its header, which has {end:,} bytes"
        raise ReadError(cause, f"byte {len(file.data)}")
    try:
        header = typed(orjson.loads(file.data[_LENGTH_BYTES:end]), dict, "the header")
    except orjson.JSONDecodeError as error:
        place = f"byte {_LENGTH_BYTES + error.pos}"
        raise ReadError(f"the header is damaged: {error.msg}", place) from None
    stated = optional(header, _METADATA, dict, "") or {}
    metadata = {key: kept(value, _METADATA) for key, value in stated.items()}
    return metadata, [_entry(name, header[name], end) for name in header if name != _METADATA]


def _entry(name: str, record: object, data_start: int) -> Entry:
    place = quote(name)
    fields = typed(record, dict, place)
    spelling = required(fields, "dtype", str, place)
    required(fields, "shape", list, place)
    shape, offsets = items(fields, "shape", int, place), items(fields, "data_offsets", int, place)
    if not all(0 <= size < 1 << 62 for size in shape):
        raise ReadError("a size is negative, or too large for any file", f"{place}.shape")
    if len(offsets) != 2 or not 0 <= offsets[0] <= offsets[1] < 1 << 62:
        raise ReadError("expected a start and an end", f"{place}.data_offsets")
    dtype = _DTYPES.get(spelling) or dtype_name(spelling.replace("_", ""))
    operand = Operand(0, name, dtype, tuple(shape))
    return Entry(operand, data_start + offsets[0], offsets[1] - offsets[0])
