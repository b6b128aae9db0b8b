"""A method's value slots. Tensors are operands, and the rest are literals unless they vary."""

from typing import NamedTuple

from irdump.decoding.flatbuffer import STRING, Field, File, Tables
from irdump.errors import ReadError
from irdump.formats.executorch.storage import Storage
from irdump.limits import MAX_RANK
from irdump.model import Operand, Placement, Value, byte_size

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

_DTYPES = {
    **dict(enumerate(("u8", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "c32", "c64", "c128"))),
    **dict(enumerate(("bool", "i8", "u8", "i32", "bf16", "quint4x2", "quint2x4"), 11)),
    **dict(enumerate(("bits16", "f8e5m2", "f8e4m3fn", "f8e5m2fnuz", "f8e4m3fnuz"), 22)),
    **dict(enumerate(("u16", "u32", "u64"), 27)),
}
_QUANTIZED = range(12, 15)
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
    """What a planned tensor has in common with its views."""
    for place in operand.placements:
        return place.arena, place.offset, operand.dtype, byte_size(operand)
    return None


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
            for index, slot in enumerate(values.unions(0, self._of_kind))
        }
        for index, slot in slots.items():
            if isinstance(slot, Operand):
                slot.id = index
        return slots

    def _of_kind(self, tag: int, tables: Tables) -> list[Slot]:
        if tag == _TENSOR:
            return [*self._tensors(tables)]
        if tag in _SLOT_LISTS:
            return [SlotList(slots) for slots in tables.vectors(0, _SLOT_LISTS[tag])]
        if tag in _LITERALS:
            dtype, type = _LITERALS[tag]
            default = {"bool": False, "f64": 0.0}.get(dtype, 0)
            return [Literal(dtype, each) for each in tables.column(Field("", 0, type, default))]
        if tag != _NULL:
            self.file.warn("value", f"values of kind {tag} are new to irdump, and print as none")
        return [Literal(None, None)] * len(tables)

    def _tensors(self, tensors: Tables) -> list[Operand]:
        extras = tensors.tables(9)
        operands = [
            self._tensor(*fields)
            for fields in zip(
                extras.strings(1),
                tensors.scalars(0, "b"),
                tensors.vectors(2, "i"),
                tensors.vectors(3, "B"),
                tensors.scalars(8, "b"),
                strict=True,
            )
        ]
        indices, planned = tensors.having(6)
        places = planned.tables(6)
        columns = places.scalars(0, "I"), places.scalars(1, "I"), places.scalars(2, "i")
        for index, memory_id, low, high in zip(indices, *columns, strict=True):
            operands[index].placements.append(
                Placement(self.arena_name(memory_id), (high << 32) + low)
            )
        for operand, data_index, group, is_external, device, device_index in zip(
            operands,
            tensors.scalars(5, "I"),
            extras.scalars(0, "Q"),
            extras.scalars(2, "?"),
            extras.scalars(3, "b"),
            extras.scalars(4, "b"),
            strict=True,
        ):
            if device:
                operand.backend = f"{'cuda' if device == 1 else f'device{device}'}:{device_index}"
            if is_external or data_index:
                operand.role = "state" if operand.placements else "parameter"
            if is_external:
                operand.external = {"key": operand.name}
            elif data_index:
                self._set_contents(operand, data_index, group)
        return operands

    def _tensor(
        self, name: str | None, type: int, sizes: list[int], order: list[int], dynamism: int
    ) -> Operand:
        if len(sizes) > MAX_RANK:
            raise ReadError(f"the rank of a tensor is over the limit of {MAX_RANK}")
        operand = Operand(0, name or None, _DTYPES.get(type, f"type_{type}"), tuple(sizes))
        if type in _QUANTIZED:
            operand.quantization = {}
        if order != list(range(len(order))):
            operand.layout = f"dim_order({','.join(map(str, order))})"
        if dynamism:
            operand.notes["dynamism"] = _DYNAMISM.get(dynamism, dynamism)
        if operand.notes.get("dynamism") == "DYNAMIC_UNBOUND":
            operand.shape = (None,) * len(sizes)
        return operand

    def _set_contents(self, operand: Operand, index: int, group: int) -> None:
        dtype = _PACKED_WIDTHS.get(operand.dtype or "", operand.dtype)
        size = byte_size(Operand(0, dtype=dtype, shape=operand.shape))
        if size is None:
            return
        if operand.placements:
            found = self.storage.initial_state(group, index, size)
        else:
            found = self.storage.constant(index, size)
        if found:
            self.file.set_contents(operand, *found)
        else:
            self.file.warn("data", f"a tensor names the data {index}, which is not in the file")
