"""Tensors whose bytes lie in another file."""

from collections.abc import Mapping
from functools import lru_cache

from irdump.decoding.protobuf.wire import Data
from irdump.decoding.ties import Place, Ties
from irdump.errors import MissingFileError
from irdump.model import Module, Value, byte_size
from irdump.notation.literals import quote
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
    """Finds weight files in the model's folder, and never anywhere else."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_used = False
        # A model may have a file for each tensor, and each one that is kept stays open.
        self._sibling = lru_cache(maxsize=8)(source.sibling)

    def find(
        self, place: Mapping[str, Value], needed: int | None, notes: dict[str, Value]
    ) -> Range | None:
        """Return the tensor's bytes, or else warn and leave the reason in `notes`, for `check`.

        `needed` is the size that its type calls for, which onnxruntime takes a length of 0 to mean.
        """
        self.is_used = True
        location = str(place.get("location", ""))
        try:
            data = self._sibling(location).data
        except MissingFileError as error:
            if self.source.path is not None:
                notes["weight_file"] = error.cause
            if self.source.path is not None or self.source.digests:
                ending = "; the graph is complete without it" * (error.cause == "is missing")
                self._warn(location, error.cause + ending)
            return None
        offset, length = place.get("offset", 0), place.get("length") or needed
        held = max(len(data) - offset, 0) if isinstance(offset, int) else 0
        length = held if length is None else length
        if isinstance(offset, int) and isinstance(length, int) and length <= held:
            return data, offset, length
        notes["stored_bytes"] = held if isinstance(length, int) else 0
        self._warn(location, "does not hold all the bytes that the model places in it")
        return None

    def _warn(self, location: str, problem: str) -> None:
        self.source.warn_once(problem, f"the weight file {quote(location)} {problem}")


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
