"""The contents of constants, which lie in the model or in a weight file beside it."""

import struct
from functools import lru_cache

from irdump.decoding import weights
from irdump.decoding.ties import Place, Ties
from irdump.errors import MissingFileError
from irdump.formats.coreml.program import Blob, Constant, Packed
from irdump.model import Operand, Value, byte_size, element_bits, element_count
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# A blob's offset leads to this record: a marker, a dtype, and the size and offset of the bytes.
_RECORD = struct.Struct("<I4xQQ40x")
_MARKER = 0xDEADBEEF
_MOST_DECODED = 4096


def plain_value(constant: Constant) -> Value:
    """Return all of a constant as a value for an attribute. What does not decode stays bytes."""
    (dtype, shape, _), content = constant
    if isinstance(content, Blob):
        return {"path": content.path, "offset": content.offset}
    if not isinstance(content, Packed):
        return content
    raw = content.data[content.start : content.start + content.size]
    count, bits = element_count(shape), element_bits(dtype) or 0
    if count is None or count > _MOST_DECODED or not bits or len(raw) != (count * bits + 7) // 8:
        return raw
    elements = weights.decode_elements(dtype or "", raw, count)
    return raw if elements is None else elements if shape else elements[0]


class Contents:
    """Fills in the constants of one model. Weight files are sought in its folder alone."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.ties = Ties()
        # A file that is kept stays open, and a damaged model may name any number.
        self._file = lru_cache(maxsize=8)(self._open)
        self._digests: dict[Blob, str] = {}

    def fill(self, operand: Operand, constant: Constant) -> None:
        operand.dtype, operand.shape, _ = constant.type
        operand.role, content = "constant", constant.content
        if isinstance(content, Blob):
            self._fill_weight(operand, content)
        elif isinstance(content, Packed):
            weights.set_contents(operand, *content, self.source.digests)
        elif isinstance(content, list) and len(content) > weights.MAX_KEPT_ELEMENTS:
            # Such as the labels of a classifier.
            lines = "\n".join(map(str, content)).encode()
            operand.size = len(lines)
            operand.digest = weights.digest([lines]) if self.source.digests else None
        else:
            operand.value = content

    def _fill_weight(self, operand: Operand, blob: Blob) -> None:
        location = blob.path.removeprefix("@model_path/")
        operand.role, operand.external = "parameter", {"location": location, "offset": blob.offset}
        self.ties.add(operand, Place(blob))
        file = self._file(location)
        if isinstance(file, str):
            operand.size = byte_size(operand)
            if self.source.path is not None:
                operand.notes["weight_file"] = file
            return
        record = file.data[blob.offset : blob.offset + _RECORD.size] if blob.offset >= 0 else b""
        marker, size, start = _RECORD.unpack(record) if len(record) == _RECORD.size else (0, 0, 0)
        if marker != _MARKER or start + size > len(file.data):
            self._warn(location, "does not hold all the weights that the model places in it")
            operand.size = byte_size(operand)
            operand.notes["stored_bytes"] = (
                max(len(file.data) - start, 0) if marker == _MARKER else 0
            )
            return
        weights.set_contents(operand, file.data, start, size, digests=False)
        if self.source.digests and blob not in self._digests:
            self.source.budget.spend(size)
            self._digests[blob] = weights.digest(weights.chunks(file.data, start, size))
        operand.digest = self._digests.get(blob)

    def _open(self, location: str) -> Source | str:
        """Return the weight file, or else why it cannot be had."""
        try:
            return self.source.sibling(location)
        except MissingFileError as error:
            if self.source.path is not None or self.source.digests:
                ending = "; the graph is complete without it" * (error.cause == "is missing")
                self._warn(location, error.cause + ending)
            return error.cause

    def _warn(self, location: str, problem: str) -> None:
        self.source.warn_once(problem, f"the weight file {quote(location)} {problem}")
