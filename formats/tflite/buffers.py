"""Where the bytes of constants lie: in the FlatBuffer, after it, or in another file."""

import struct
from collections import defaultdict
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from irdump.decoding.flatbuffer import MAX_KEPT_BYTES, File, Range, Tables
from irdump.decoding.stored import Recoded, Stored, stored_in
from irdump.decoding.weight_files import WeightFiles
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, as_text, set_contents, set_unread
from irdump.formats.tflite.slots import BUFFER, EXTERNAL_BUFFER, EXTERNAL_GROUP, MODEL
from irdump.model import Operand, Value, element_count

if TYPE_CHECKING:
    from irdump.formats.tflite.sparsity import Sparsity


class ExternalBuffer(NamedTuple):
    location: str
    offset: int
    length: int
    packing: str | None


class Buffers:
    """Gives tensors their contents. Call `finish` when all the subgraphs have been read."""

    def __init__(self, file: File, model: Tables, has_external: bool) -> None:
        self.file = file
        self._files = WeightFiles(file.source)
        buffers = model.table_vectors(MODEL.buffers)[0].expect(BUFFER)
        self.ranges = stored_ranges(buffers, BUFFER.data, BUFFER.offset, BUFFER.size)
        self._external = _external_buffers(model) if has_external else {}
        # A converter shares equal weights by one buffer, or by two buffers with the same offset.
        self._names: dict[Range, str] = {}
        self._holders: dict[str, list[Operand]] = defaultdict(list)
        self._elsewhere: list[tuple[Operand, ExternalBuffer]] = []

    def attach(self, operand: Operand, index: int, sparsity: "Sparsity | None") -> None:
        """Make the tensor a parameter, if the buffer with that index holds any bytes."""
        if index >= len(self.ranges):
            if index:
                message = f"tensor {operand.id} names buffer {index}, which does not exist"
                self.file.warn("buffer", message)
            return
        start, size = self.ranges[index]
        if not size:
            return
        operand.role = "parameter"
        if operand.layout:
            values = stored_in(operand, self.file.data, start, size)
            self._set_packed(operand, values, sparsity)
        else:
            self.file.set_contents(operand, start, size)
        if strings := self._strings(operand, start, size):
            operand.value, operand.size = strings if operand.shape else strings[0], None
            operand.contents = None
        self._holders[self._names.setdefault((start, size), f"buffer_{index}")].append(operand)

    def attach_external(self, operand: Operand, buffer_id: int) -> None:
        """Make the tensor a parameter whose bytes lie in another file."""
        operand.role = "parameter"
        if (buffer := self._external.get(buffer_id)) is None:
            message = f"tensor {operand.id} names external buffer {buffer_id}, which does not exist"
            self.file.warn("external buffer", message)
            return
        location, offset, length, packing = buffer
        self.file.spend(len(location) + len(packing or ""))
        operand.external = {"location": location, "offset": offset, "length": length}
        operand.size, operand.layout = length, packing or operand.layout
        self._holders[f"{location}+{offset}:{length}"].append(operand)
        self._elsewhere.append((operand, buffer))

    def finish(self) -> None:
        """Mark the tensors that share their bytes, and look into the other files."""
        for name, holders in self._holders.items():
            # A variable only starts with these bytes.
            constants = [operand for operand in holders if operand.role == "parameter"]
            if len(constants) > 1:
                for operand in constants:
                    operand.storage = name
        for operand, (location, offset, length, _) in self._elsewhere:
            if (file := self._files.file(location, operand)) is None:
                continue
            if offset + length > len(file.data):
                self._files.note_shortage(location, len(file.data) - offset, operand)
            elif operand.layout:
                self._set_packed(operand, stored_in(operand, file.data, offset, length), None)
            else:
                set_unread(operand, self.file.source, file.data, offset, length)

    def _set_packed(self, operand: Operand, values: Stored, sparsity: "Sparsity | None") -> None:
        """Fill in a tensor that has a layout. Of those, irdump decodes the sparse ones."""
        is_compressed = not str(operand.layout).endswith(")")
        parts = [values, *sparsity.parts()] if sparsity else [values]
        contents = Recoded(parts, sparsity.dense if sparsity and not is_compressed else None)
        operand.size = values.size
        set_contents(operand, self.file.source, contents)

    def _strings(self, operand: Operand, start: int, size: int) -> list[Value] | None:
        """Return the strings of a small string tensor, or None.

        It is stored as a count, one offset more than that, and the characters.
        """
        if operand.dtype != "string" or size > MAX_KEPT_BYTES:
            return None
        count = element_count(operand.shape) or 0
        if count > MAX_KEPT_ELEMENTS or size < 4 * (count + 2):
            return None
        self.file.spend(size)
        raw = self.file.data[start : start + size]
        stated, *offsets = struct.unpack_from(f"<{count + 2}I", raw)
        if stated != count or offsets != sorted(offsets) or offsets[-1] > size:
            return None
        return [as_text(raw[first:end]) for first, end in pairwise(offsets)]


def stored_ranges(
    tables: Tables, vector_slot: int, offset_slot: int, size_slot: int
) -> list[Range]:
    """Return where each table's bytes lie: in its vector, or at its offset if that is above 1."""
    offsets, sizes = tables.scalars(offset_slot, "Q"), tables.scalars(size_slot, "Q")
    ranges = tables.ranges(vector_slot)
    for index, offset in enumerate(offsets):
        if offset > 1:
            tables.buffer.file.check_range(offset, sizes[index], "a buffer")
            ranges[index] = (offset, sizes[index])
    return ranges


def _external_buffers(model: Tables) -> dict[int, ExternalBuffer]:
    """Return the external buffers by id. Each belongs to a group, which is named after its file."""
    groups = model.table_vectors(MODEL.external_buffer_groups)[0].expect(EXTERNAL_GROUP)
    locations = dict(enumerate(groups.strings(EXTERNAL_GROUP.name)))
    buffers = model.table_vectors(MODEL.external_buffers)[0].expect(EXTERNAL_BUFFER)
    described = map(
        ExternalBuffer,
        [locations.get(group) or "" for group in buffers.scalars(EXTERNAL_BUFFER.group, "I")],
        buffers.scalars(EXTERNAL_BUFFER.offset, "Q"),
        buffers.scalars(EXTERNAL_BUFFER.length, "Q"),
        buffers.strings(EXTERNAL_BUFFER.packing),
    )
    return dict(zip(buffers.scalars(EXTERNAL_BUFFER.id, "I"), described, strict=True))
