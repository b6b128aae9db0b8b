"""The contents of constants, which lie in the model or in a weight file beside it."""

import struct

from irdump.decoding import weights
from irdump.decoding.elements import packed_strings
from irdump.decoding.stored import Recoded, stored_in
from irdump.decoding.ties import Place, Ties
from irdump.decoding.weight_files import WeightFiles
from irdump.formats.coreml.program import Blob, Constant, Packed
from irdump.model import Contents, Operand, Value, byte_size, element_count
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
    count = element_count(shape)
    if count is None or count > _MOST_DECODED:
        return raw
    elements = weights.shown_elements(dtype, raw, count)
    return raw if elements is None else elements if shape else elements[0]


class Constants:
    """Fills in the constants of one model."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.ties = Ties()
        self._files = WeightFiles(source)

    def fill(self, operand: Operand, constant: Constant) -> None:
        operand.dtype, operand.shape, _ = constant.type
        operand.role, content = "constant", constant.content
        if isinstance(content, Blob):
            self._fill_weight(operand, content)
        elif isinstance(content, Packed):
            weights.set_stored(operand, self.source, *content)
        elif isinstance(content, list) and len(content) > weights.MAX_KEPT_ELEMENTS:
            # Such as the labels of a classifier.
            lines = "\n".join(map(str, content)).encode()
            operand.size = len(lines)
            recode = _strings if operand.dtype == "string" else None
            contents = Recoded([stored_in(operand, lines, 0, len(lines))], recode)
            weights.set_contents(operand, self.source, contents)
        else:
            operand.value = content

    def _fill_weight(self, operand: Operand, blob: Blob) -> None:
        location = blob.path.removeprefix("@model_path/")
        operand.role, operand.external = "parameter", {"location": location, "offset": blob.offset}
        self.ties.add(operand, Place(blob))
        if (file := self._files.file(location, operand)) is None:
            operand.size = byte_size(operand)
            return
        record = file.data[blob.offset : blob.offset + _RECORD.size] if blob.offset >= 0 else b""
        marker, size, start = _RECORD.unpack(record) if len(record) == _RECORD.size else (0, 0, 0)
        if marker != _MARKER or start + size > len(file.data):
            operand.size = byte_size(operand)
            held = len(file.data) - start if marker == _MARKER else 0
            self._files.note_shortage(location, held, operand)
            return
        weights.set_stored(operand, self.source, file.data, start, size)


def _strings(lines: Contents) -> list[bytes]:
    return [packed_strings(b"".join(lines.stored()).split(b"\n"))]
