"""A weight's elements, which may lie at any offset and strides in a storage that others share."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from irdump.decoding.json_fields import items, required
from irdump.decoding.ties import Place
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, Bytes, digest, set_contents
from irdump.decoding.zip import Members
from irdump.errors import ReadError
from irdump.model import Operand, add_fault, element_bits, element_count
from irdump.notation.literals import printable, quote
from irdump.plugin.source import Source

# Picking out a run of bytes takes about as long as hashing this many.
_RUN_COST = 200

Axis = tuple[int, int]
"""A length, and a stride in bytes."""


def set_stored_contents(
    operand: Operand, members: Members, path: str, meta: dict[str, Any], source: Source
) -> Place | None:
    """Fill in the weight, and return where it lies if it has any bytes."""
    count, bits = element_count(operand.shape), element_bits(operand.dtype)
    if count is None or bits is None or operand.layout is not None:
        return None
    place = printable(path)
    sizes, strides = (
        [required(union, "as_int", int, place) for union in items(meta, key, dict, place)]
        for key in ("sizes", "strides")
    )
    offset = required(required(meta, "storage_offset", dict, place), "as_int", int, place)
    width, stored = bits // 8, members.entries[path].file_size
    # A fake tensor is saved with no bytes, and a module may be given a weight of another shape.
    if (count and not stored) or tuple(sizes) != operand.shape:
        return None
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=False))
    name = quote(operand.name or "")
    if len(strides) != len(sizes) or min([offset, *strides]) < 0:
        raise ReadError(f"the weight {name} lies outside its bytes", place)
    if count and (last + 1) * width > stored:
        source.warn_once("short", f"the weight {name} lies outside its bytes, and has no value")
        add_fault(operand, "stored_bytes", max(stored - offset * width, 0))
        return None
    if source.digests or count <= MAX_KEPT_ELEMENTS:
        axes = [(size, stride * width) for size, stride in zip(sizes, strides, strict=True)]
        _read(operand, members, path, offset * width, axes, width, source.digests)
    has_gaps = last + 1 - offset > count
    return Place(path, offset * width, (last + 1) * width, has_gaps) if count else None


def _read(
    operand: Operand,
    members: Members,
    path: str,
    offset: int,
    axes: list[Axis],
    width: int,
    digests: bool,
) -> None:
    count = prod(length for length, _ in axes)
    size = count * width
    data, start = members.locate(path)
    start += offset
    # The innermost axes that are packed make one run of bytes.
    axes = [(length, stride) for length, stride in axes if length > 1]
    run = width
    while axes and axes[-1][1] == run:
        run *= axes.pop()[0]
    if not axes or not count:
        members.spend(size, path)
        set_contents(operand, data, start, size, digests)
    elif count <= MAX_KEPT_ELEMENTS:
        set_contents(operand, b"".join(_runs(data, start, axes, run)), 0, size, digests)
    else:
        members.spend(size + size // run * _RUN_COST, path)
        operand.digest = digest(_runs(data, start, axes, run))


def _runs(data: Bytes, start: int, axes: list[Axis], run: int) -> Iterator[bytes | memoryview]:
    """Yield the elements in row order, given the outer axes and the bytes in a run."""
    *outer, inner = ([index * stride for index in range(size)] for size, stride in axes)
    for offsets in product(*outer):
        row = start + sum(offsets)
        yield b"".join([data[row + at : row + at + run] for at in inner])
