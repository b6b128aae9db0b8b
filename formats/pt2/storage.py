"""A weight's elements, which may lie at any offset and strides in a storage that others share."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from irdump.decoding.json_fields import items, required
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, Bytes, digest, set_contents
from irdump.decoding.zip import Members
from irdump.errors import ReadError
from irdump.model import Operand, element_bits, element_count
from irdump.notation.literals import printable, quote

# Picking out a run of bytes takes about as long as hashing this many.
_RUN_COST = 200


def set_stored_contents(
    operand: Operand, members: Members, path: str, meta: dict[str, Any], digests: bool
) -> None:
    count, bits = element_count(operand.shape), element_bits(operand.dtype)
    if count is None or bits is None or operand.layout is not None:
        return
    place = printable(path)
    sizes, strides = (
        [required(each, "as_int", int, place) for each in items(meta, key, dict, place)]
        for key in ("sizes", "strides")
    )
    offset = required(required(meta, "storage_offset", dict, place), "as_int", int, place)
    width, stored = bits // 8, members.entries[path].file_size
    # A fake tensor is saved with no bytes, and a module may be given a weight of another shape.
    if (count and not stored) or tuple(sizes) != operand.shape:
        return
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=False))
    is_sound = len(strides) == len(sizes) and min([offset, *strides]) >= 0
    if not is_sound or (count and (last + 1) * width > stored):
        raise ReadError(f"the weight {quote(operand.name or '')} lies outside its bytes", place)
    if not (digests or count <= MAX_KEPT_ELEMENTS):
        return
    size = count * width
    data, start = members.locate(path)
    start += offset * width
    # The innermost axes that are packed make one run of bytes.
    axes = [(each, stride * width) for each, stride in zip(sizes, strides, strict=True) if each > 1]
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


def _runs(
    data: Bytes, start: int, axes: list[tuple[int, int]], run: int
) -> Iterator[bytes | memoryview]:
    """The elements in row order, given the size and the stride in bytes of each outer axis."""
    *outer, inner = ([index * stride for index in range(size)] for size, stride in axes)
    for offsets in product(*outer):
        row = start + sum(offsets)
        yield b"".join([data[row + at : row + at + run] for at in inner])
