"""A method's value slots. Tensors are operands, and the rest are literals unless they vary."""

from collections.abc import Iterable
from functools import partial
from math import prod
from typing import NamedTuple

from irdump.decoding.flatbuffer import STRING, Field, File, Tables
from irdump.decoding.stored import Recoded, Stored, Strided, stored_in
from irdump.decoding.ties import Place
from irdump.decoding.weights import set_contents
from irdump.errors import ReadError
from irdump.formats.executorch.schema import ALLOCATION, EXTRA, LITERAL, SCRATCH, TENSOR, VALUE
from irdump.formats.executorch.storage import Storage
from irdump.formats.frameworks.torch_tensors import QUANTIZED_TYPES, RUNTIME_DTYPES
from irdump.limits import MAX_RANK
from irdump.model import Contents, Operand, Placement, Value, byte_size
from irdump.model.dtypes import packed_size

_NULL, _TENSOR = 1, 5
# By tag: a literal's dtype, and how it is stored.
_LITERALS = {
    2: ("i64", "q"),
    3: ("bool", "?"),
    4: ("f64", "d"),
    6: ("string", STRING),
    8: ("sequence<f64[]>", "[d]"),
    9: ("sequence<bool[]>", "[?]"),
}
_SLOT_LISTS = {7: "q", 10: "i", 11: "i"}

# Bytes for each element, where the name of the dtype does not give them.
_PACKED_WIDTHS = {"quint4x2": "u8", "quint2x4": "u8", "bits16": "u16"}
_DYNAMISM = {1: "DYNAMIC_BOUND", 2: "DYNAMIC_UNBOUND"}

Location = tuple[str, int, str | None, int | None]


class Literal(NamedTuple):
    dtype: str | None
    value: Value


class SlotList(NamedTuple):
    """A list of tensors or integers. Its items are slots, and -1 is none."""

    slots: list[int]


Slot = Operand | Literal | SlotList


def location(operand: Operand) -> Location | None:
    """Return what a planned tensor has in common with its views."""
    for place in operand.placements:
        return place.arena, place.offset, operand.dtype, byte_size(operand)
    return None


def _in_row_order(operand: Operand, order: list[int], stored: Stored) -> Contents:
    """Return the handle on a tensor whose axes are stored in that order, the outermost first."""
    if not operand.layout:
        return stored
    sizes = [size for size in operand.shape or () if isinstance(size, int)]
    is_whole = stored.size == packed_size(stored.dtype, stored.count)
    if not is_whole or sorted(order) != list(range(len(sizes))):
        return Recoded([stored])
    strides = [
        prod(sizes[inner] for inner in order[order.index(axis) + 1 :]) for axis in sorted(order)
    ]
    return Recoded([stored], partial(_strided, sizes, strides))


def _strided(sizes: list[int], strides: list[int], stored: Stored) -> Iterable[bytes]:
    return Strided(stored, sizes, strides).stored()


class ValueReader:
    def __init__(self, file: File, storage: Storage, method: str) -> None:
        self.file = file
        self.storage = storage
        self.method = method

    def arena_name(self, memory_id: int) -> str:
        self.file.spend(len(self.method) // 8)
        return f"{self.method}:{memory_id}"

    def read(self, values: Tables) -> dict[int, Slot]:
        slots = {
            index: slot or Literal(None, None)
            for index, slot in enumerate(values.unions(VALUE.val_type, self._of_kind))
        }
        for index, slot in slots.items():
            if isinstance(slot, Operand):
                slot.id = index
        return slots

    def scratch(self, buffers: Tables) -> list[Operand]:
        """Return an operand, not yet numbered, for each scratch buffer of a delegate call."""
        places = self._placements(buffers.tables(SCRATCH.allocation))
        return [
            Operand(0, None, "u8", (size,), "workspace", placements=[place])
            for size, place in zip(buffers.scalars(SCRATCH.size, "q"), places, strict=True)
        ]

    def _placements(self, allocations: Tables) -> list[Placement]:
        columns = (
            allocations.scalars(ALLOCATION.memory_id, "I"),
            allocations.scalars(ALLOCATION.memory_offset_low, "I"),
            allocations.scalars(ALLOCATION.memory_offset_high, "i"),
        )
        return [
            Placement(self.arena_name(memory_id), (high << 32) + low)
            for memory_id, low, high in zip(*columns, strict=True)
        ]

    def _of_kind(self, tag: int, tables: Tables) -> list[Slot]:
        if tag == _TENSOR:
            return [*self._tensors(tables)]
        if tag in _SLOT_LISTS:
            return [SlotList(slots) for slots in tables.vectors(LITERAL.content, _SLOT_LISTS[tag])]
        if tag in _LITERALS:
            dtype, type = _LITERALS[tag]
            default = {"bool": False, "f64": 0.0}.get(dtype, 0)
            contents = tables.column(Field("", LITERAL.content, type, default))
            return [Literal(dtype, content) for content in contents]
        if tag != _NULL:
            self.file.warn("value", f"values of kind {tag} are new to irdump, and print as none")
        return [Literal(None, None)] * len(tables)

    def _tensors(self, tensors: Tables) -> list[Operand]:
        extras = tensors.expect(TENSOR).tables(TENSOR.extra_tensor_info).expect(EXTRA)
        orders = tensors.vectors(TENSOR.dim_order, "B")
        operands = [
            self._tensor(*fields)
            for fields in zip(
                extras.strings(EXTRA.fully_qualified_name),
                tensors.scalars(TENSOR.scalar_type, "b"),
                tensors.vectors(TENSOR.sizes, "i"),
                orders,
                tensors.scalars(TENSOR.shape_dynamism, "b"),
                strict=True,
            )
        ]
        indices, planned = tensors.having(TENSOR.allocation_info)
        places = self._placements(planned.tables(TENSOR.allocation_info))
        for index, place in zip(indices, places, strict=True):
            operands[index].placements.append(place)
        for operand, order, data_index, group, is_external, device, device_index in zip(
            operands,
            orders,
            tensors.scalars(TENSOR.data_buffer_idx, "I"),
            extras.scalars(EXTRA.mutable_data_segments_idx, "Q"),
            extras.scalars(EXTRA.location, "?"),
            extras.scalars(EXTRA.device_type, "b"),
            extras.scalars(EXTRA.device_index, "b"),
            strict=True,
        ):
            if device:
                operand.backend = f"{'cuda' if device == 1 else f'device{device}'}:{device_index}"
            if is_external or data_index:
                operand.role = "state" if operand.placements else "parameter"
            if is_external:
                operand.external = {"key": operand.name}
                if operand.name:
                    in_rows = partial(_in_row_order, operand, order)
                    self.storage.data_files.attach(operand, operand.name, in_rows)
                if operand.name and not operand.placements:
                    self.storage.ties.add(operand, Place(operand.name))
            elif data_index:
                self._set_contents(operand, order, data_index, group)
        return operands

    def _tensor(
        self, name: str | None, type: int, sizes: list[int], order: list[int], dynamism: int
    ) -> Operand:
        if len(sizes) > MAX_RANK:
            raise ReadError(f"the rank of a tensor is over the limit of {MAX_RANK}")
        operand = Operand(0, name or None, RUNTIME_DTYPES.get(type, f"type_{type}"), tuple(sizes))
        if type in QUANTIZED_TYPES:
            operand.quantization = {}
        if order != list(range(len(order))):
            operand.layout = f"dim_order({','.join(map(str, order))})"
        if dynamism:
            operand.notes["dynamism"] = _DYNAMISM.get(dynamism, dynamism)
        if operand.notes.get("dynamism") == "DYNAMIC_UNBOUND":
            operand.shape = (None,) * len(sizes)
        return operand

    def _set_contents(self, operand: Operand, order: list[int], index: int, group: int) -> None:
        dtype = _PACKED_WIDTHS.get(operand.dtype or "", operand.dtype)
        size = byte_size(Operand(0, dtype=dtype, shape=operand.shape))
        if size is None:
            return
        # State gets a copy of its first value, so it shares nothing.
        is_state = bool(operand.placements)
        room = (
            self.storage.initial_state(group, index) if is_state else self.storage.constant(index)
        )
        if room is None:
            self.file.warn("data", f"a tensor names the data {index}, which is not in the file")
            return
        if operand.layout:
            stored = stored_in(operand, self.file.data, room[0], min(size, room[1]))
            operand.size = stored.size
            set_contents(operand, self.file.source, _in_row_order(operand, order, stored))
        else:
            self.file.set_contents(operand, room[0], min(size, room[1]))
        if size and not is_state:
            self.storage.ties.add(operand, Place(None, room[0], room[0] + size))
