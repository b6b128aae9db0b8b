"""The types of values, and what else the tables of a graph say of them."""

from collections.abc import Mapping
from typing import Any

from irdump.decoding.json_fields import items, optional, required
from irdump.errors import ReadError
from irdump.formats.frameworks.torch_tensors import EXPORT_DTYPES
from irdump.limits import MAX_RANK
from irdump.model import Dimension, Operand, Shape
from irdump.notation.literals import quote
from irdump.plugin.source import Source

LAYOUTS = {
    **dict(enumerate(("sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc"), 1)),
    **dict(enumerate(("mkldnn", "strided"), 6)),
}
MEMORY_FORMATS = dict(
    enumerate(("contiguous_format", "channels_last", "channels_last_3d", "preserve_format"), 1)
)


def variant(union: object, place: str) -> tuple[str, Any]:
    """Return the name and content of a union, which is an object with one key."""
    if type(union) is not dict or len(union) != 1:
        raise ReadError(f"expected an object with one key, not {union!a:.40}", place)
    return next(iter(union.items()))


def device_name(device: dict[str, Any], place: str) -> str:
    kind, index = required(device, "type", str, place), optional(device, "index", int, place)
    return kind if index is None else f"{kind}:{index}"


class Types:
    """Reads types for a whole module, and warns once of each kind of unknown thing."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._expressions: dict[str, str] = {}

    def unknown(self, noun: str, which: object, outcome: str) -> None:
        self.source.warn_once(noun, f"irdump does not know the {noun} {which!a:.60}; {outcome}")

    def named(self, names: Mapping[int, str], number: int, noun: str) -> str:
        if number not in names:
            self.unknown(noun, number, "it is shown by its number")
        return names.get(number) or f"{noun.replace(' ', '_')}_{number}"

    def describe_tensor(self, operand: Operand, meta: dict[str, Any], place: str) -> None:
        if dtype := optional(meta, "dtype", int, place):
            operand.dtype = self.named(EXPORT_DTYPES, dtype, "dtype")
        if meta.get("sizes") is not None:
            operand.shape = shape = self._sizes(meta, "sizes", place)
            strides = self._sizes(meta, "strides", place)
            if strides and not _is_row_major(shape, strides):
                if _is_row_major(_examples(meta["sizes"]), _examples(meta["strides"])):
                    operand.notes |= {"strides": list(strides), "contiguous": True}
                else:
                    operand.strides = strides
        layout = optional(meta, "layout", int, place)
        if layout and LAYOUTS.get(layout) != "strided":
            operand.layout = self.named(LAYOUTS, layout, "layout")
        if device := optional(meta, "device", dict, place):
            name = device_name(device, place)
            operand.backend = None if name == "cpu" else name
        if optional(meta, "requires_grad", bool, place):
            operand.notes["requires_grad"] = True

    def expression(self, record: dict[str, Any], place: str) -> str:
        text = required(record, "expr_str", str, place)
        if text not in self._expressions:
            from irdump.formats.pt2.symbols import readable

            if (spelled := readable(text)) is None:
                self.unknown("notation of the size", text, "it is kept as written")
            self._expressions[text] = spelled or text.replace(" ", "")
        return self._expressions[text]

    def _sizes(self, meta: dict[str, Any], key: str, place: str) -> tuple[int | str, ...]:
        sizes: list[int | str] = []
        for union in items(meta, key, dict, place):
            size = optional(union, "as_int", int, place)
            if size is None:
                sizes.append(self.expression(required(union, "as_expr", dict, place), place))
            elif size.bit_length() < 64:
                sizes.append(size)
            else:
                raise ReadError(f"a number in {quote(key)} does not fit in 64 bits", place)
        if len(sizes) > MAX_RANK:
            raise ReadError(f"the rank is over the limit of {MAX_RANK}", place)
        return tuple(sizes)


def _examples(sizes: list[dict[str, Any]]) -> tuple[Dimension, ...]:
    """Return the sizes that the example inputs gave. One that depends on data is None."""
    hints = [
        size if size.get("as_int") is not None else size["as_expr"].get("hint") for size in sizes
    ]
    numbers = [hint.get("as_int") if type(hint) is dict else None for hint in hints]
    return tuple([number if type(number) is int else None for number in numbers])


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    """Return whether the elements are packed in row order. False where a symbol decides it."""
    expected: int | None = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=False):
        if size != 1 and (expected is None or stride != expected):
            return False
        expected = expected * size if expected and isinstance(size, int) else None
    return True
