"""Tensors whose bytes lie in another file."""

from collections.abc import Mapping

from irdump.decoding.protobuf.wire import Data
from irdump.decoding.ties import Place, Ties
from irdump.decoding.weight_files import WeightFiles
from irdump.model import Module, Operand, Value, byte_size
from irdump.plugin.source import Source

_MOST_DIGITS = 18

Range = tuple[Data, int, int]
"""What holds a tensor's bytes, where they start in it, and their number."""


def stated_place(stated: Mapping[str, str]) -> dict[str, Value]:
    """Return the `external_data` of a tensor, with its numbers, which are text, as integers."""
    place: dict[str, Value] = dict(stated)
    for key in ("offset", "length"):
        digits = stated.get(key, "")
        if digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS:
            place[key] = int(digits)
    return place


class ExternalFiles:
    def __init__(self, source: Source) -> None:
        self.files = WeightFiles(source)
        self.is_used = False

    def find(self, place: Mapping[str, Value], needed: int | None, weight: Operand) -> Range | None:
        """Return the tensor's bytes, or else warn and record the reason in its faults.

        `needed` is the size that its type calls for, which onnxruntime takes a length of 0 to mean.
        """
        self.is_used = True
        location = str(place.get("location", ""))
        if (file := self.files.file(location, weight)) is None:
            return None
        data = file.data
        offset, length = place.get("offset", 0), place.get("length") or needed
        held = max(len(data) - offset, 0) if isinstance(offset, int) else 0
        length = held if length is None else length
        if isinstance(offset, int) and isinstance(length, int) and length <= held:
            return data, offset, length
        self.files.note_shortage(location, held if isinstance(length, int) else 0, weight)
        return None


def mark_shared(module: Module) -> None:
    """Give one `storage` to the tensors that lie on the same bytes of a file, as tied ones do."""
    ties = Ties()
    for graph in module.graphs:
        for operand in graph.operands:
            place = operand.external
            if (
                place
                and (size := byte_size(operand))
                and type(start := place.get("offset", 0)) is int
            ):
                ties.add(operand, Place(str(place.get("location")), start, start + size))
    ties.name_shared(module)
