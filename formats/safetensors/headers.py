"""The JSON at the head of a safetensors file, and that of an index."""

from typing import Any

import orjson

from irdump.decoding.json_fields import items, kept, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.checkpoints import Checkpoint, Entry
from irdump.model import Module, Operand, Value, dtype_name
from irdump.model.contents import Absent
from irdump.notation.literals import counted, quote
from irdump.plugin.source import Source

_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000
_METADATA = "__metadata__"
_DTYPES = {"F4": "f4e2m1", "F8_E4M3": "f8e4m3fn"}
# Checkpoints with a `weight_scale_inv` have a scale for each square of this side.
_USUAL_BLOCK = 128


def read_module(source: Source) -> Module:
    checkpoint = Checkpoint(source)
    if source.head.lstrip().startswith(b"{") and b"\0" not in source.head[:_LENGTH_BYTES]:
        metadata = _add_shards(checkpoint, source.read_json())
    else:
        metadata, entries = _header(source)
        checkpoint.add_file(source, entries)
    _link_scales(checkpoint.named)
    return Module("safetensors", attrs=metadata, graphs=[checkpoint.graph])


def _add_shards(checkpoint: Checkpoint, index: dict[str, Any]) -> dict[str, Value]:
    """Add the tensors of each shard, and return their metadata."""
    listed: dict[str, list[str]] = {}
    for name, shard in required(index, "weight_map", dict, "").items():
        listed.setdefault(typed(shard, str, f"weight_map[{quote(name)}]"), []).append(name)
    metadata: dict[str, Value] = {}
    for shard, names in sorted(listed.items()):
        if file := checkpoint.shard(shard):
            try:
                own, entries = _header(file)
            except ReadError as error:
                error.file = file.name
                raise
            metadata |= own
            checkpoint.add_file(file, entries, shard)
        lacking = [name for name in names if name not in checkpoint.named]
        if file and lacking:
            count = counted(len(lacking), "tensor")
            checkpoint.damaged(
                f"the shard {quote(shard)} lacks {count} of the index, such as {quote(lacking[0])}"
            )
        for name in lacking:
            reason = f"{checkpoint.source.name}: the shard {quote(shard)} is missing or incomplete"
            checkpoint.add(Operand(0, name, contents=Absent(reason)), shard)
    return metadata


def _header(file: Source) -> tuple[dict[str, Value], list[Entry]]:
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


def _link_scales(named: dict[str | None, Operand]) -> None:
    """Point each 8-bit weight to the tensors that hold its scales, which go by its name."""
    for name, weight in named.items():
        if not str(weight.dtype).startswith(("i8", "f8")):
            continue
        if f"{name}_scale_inv" in named:
            weight.quantization = {"scale": f"{name}_scale_inv", "block_size": _USUAL_BLOCK}
        elif f"{name}_scale" in named:
            weight.quantization = {"scale": f"{name}_scale", "axis": 0}
            if f"{name}_zero_point" in named:
                weight.quantization["zero_point"] = f"{name}_zero_point"
