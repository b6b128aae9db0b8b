"""A weight's elements, which may lie at any offset and strides in a storage that others share."""

from typing import Any

from irdump.decoding.json_fields import items, required
from irdump.decoding.stored import Stored, Strided
from irdump.decoding.ties import Place
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, set_contents, set_value
from irdump.decoding.zip import Deflated, Members, Unpacked
from irdump.errors import ReadError
from irdump.model import Operand, add_fault, element_count
from irdump.model.dtypes import code_bits
from irdump.notation.literals import printable, quote
from irdump.plugin.source import Source


def set_stored_contents(
    operand: Operand, members: Members, path: str, meta: dict[str, Any], source: Source
) -> Place | None:
    """Fill in the weight, and return where it lies if it has any bytes."""
    count, bits = element_count(operand.shape), code_bits(operand.dtype)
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
    span = (last + 1 - offset) * width if count else 0
    holder, start = members.locate(path)
    kind = Unpacked if isinstance(holder, Deflated) else Stored
    stored_span = kind(operand.dtype, count, holder, start + offset * width, span)
    contents = Strided(stored_span, sizes, strides)
    is_small = count <= MAX_KEPT_ELEMENTS
    if is_small and kind is Unpacked:
        members.spend(stored, path)
    if not (is_small and set_value(operand, source, b"".join(contents.stored()))):
        set_contents(operand, source, contents if contents.axes else stored_span)
    has_gaps = last + 1 - offset > count
    return Place(path, offset * width, (last + 1) * width, has_gaps) if count else None
