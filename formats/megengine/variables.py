"""From vars and memory chunks to operands and arenas."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from irdump.errors import ReadError
from irdump.formats.json_fields import items, optional, required, typed
from irdump.formats.megengine.fields import (
    CompNode,
    Fields,
    comp_node,
    dimensions,
    node_id,
    optional_integer,
    plain,
)
from irdump.model import Arena, Operand, Placement, UniqueNames, Value, byte_size
from irdump.notation.literals import to_float32

# Seen on CPU. The dump does not state it.
_ALIGNMENT = 64
_MAX_ADDRESS = 1 << 62

_OUTSIDE_THE_ARENA = frozenset(
    (
        "PERSISTENT_DEVICE_VALUE",
        "NO_SYS_MEM_ALLOC",
        "NO_SYS_STATIC_MEM_ALLOC",
        "RT_FORCE_DYNAMIC_MEM_ALLOC",
    )
)
_DTYPES = {
    "Bool": "bool",
    "Byte": "u8",
    "BFloat16": "bf16",
    "Complex64": "c64",
    "Float16": "f16",
    "Float32": "f32",
    "Int8": "i8",
    "Int16": "i16",
    "Int32": "i32",
    "IntB1": "i1",
    "IntB2": "i2",
    "IntB4": "i4",
    "Uint8": "u8",
    "Uint16": "u16",
    "UintB4": "u4",
}
_QUANTIZED_DTYPES = {
    "Quantized4Asymm": "u4",
    "Quantized8Asymm": "u8",
    "QuantizedS1": "i1",
    "QuantizedS4": "i4",
    "QuantizedS8": "i8",
    "QuantizedS16": "i16",
    "QuantizedS32": "i32",
}
_EITHER_INFINITY = "±inf"


class Chunk(NamedTuple):
    owner: int
    size: int
    address: int | None


class Variables:
    """Reads the vars. What only their operators can tell, such as roles, is left to those."""

    def __init__(self, graph: Fields, prefix: str, warn: Callable[[str], None]) -> None:
        self.operands: dict[int, Operand] = {}
        self.inferred_from: dict[int, list[int]] = {}
        """For each var, those that MegEngine needs to infer its shape or value."""
        self.chunk_sizes: dict[int, int] = {}
        self._static: dict[CompNode, dict[int, Chunk]] = {}
        self._views: list[tuple[Operand, int, int]] = []
        self._has_infinity = False

        chunks = optional(graph, "mem_chunk", dict, prefix[:-1]) or {}
        self._chunks = {key: _chunk(chunks[key], f"{prefix}mem_chunk.{key}") for key in chunks}
        chunks.clear()
        records = required(graph, "var", dict, prefix[:-1])
        # Each record is dropped once it is read, so that the model grows into its memory.
        while records:
            key, record = records.popitem()
            place = f"{prefix}var.{key}"
            self._add(node_id(key, place), typed(record, dict, place), place)
        self.arenas = self._place()
        if self._has_infinity:
            warn(f'MegEngine writes no sign on an infinite constant; it is "{_EITHER_INFINITY}"')

    def _add(self, var_id: int, record: Fields, place: str) -> None:
        operand = self.operands[var_id] = Operand(var_id, optional(record, "name", str, place))
        notes = operand.notes
        node = comp_node(required(record, "comp_node", str, place))
        operand.backend = node.physical
        if node.logical != node.physical:
            notes["logical_comp_node"] = node.logical
        if flags := items(record, "flag", str, place):
            notes["flags"] = flags
            if "VOLATILE_CONTENT" in flags:
                operand.role = "workspace"
        if (source := record.get("mem_readonly_fwd_src")) is not None:
            operand.view_of = node_id(source, place)
        if (source := record.get("force_update_src")) is not None:
            operand.updates = node_id(source, place)
        if address := optional_integer(record, "prev_dev_ptr", place):
            notes["address"] = address

        if plan := optional(record, "mem_plan", dict, place):
            static = None if _OUTSIDE_THE_ARENA.intersection(flags) else node
            self._read_plan(operand, plan, static, f"{place}.mem_plan")
        elif address and operand.view_of is None:
            # A dynamic var is freed by the end of a run, and only its last range is left.
            end = optional_integer(record, "prev_dev_ptr_end", place)
            if end and 0 < address <= end:
                operand.size = end - address
        if tags := optional(record, "static_infer_tags", dict, place):
            self._read_tags(operand, tags, f"{place}.static_infer_tags")

    def _read_plan(
        self, operand: Operand, plan: Fields, static: CompNode | None, place: str
    ) -> None:
        """`static` is the comp node whose arena the var's flags allow it into."""
        layout = required(plan, "layout", dict, place)
        operand.shape = dimensions(layout.get("shape"), place)
        dtype = optional(layout, "dtype", str, place) or ""
        operand.dtype = _DTYPES.get(dtype) or _QUANTIZED_DTYPES.get(dtype) or dtype or None
        if dtype in _QUANTIZED_DTYPES:
            operand.quantization = {}

        chunk = self._chunks.get(required(plan, "mem_chunk_id", str, place))
        if chunk is None:
            return
        if chunk.owner == operand.id:
            self.chunk_sizes[operand.id] = chunk.size
            # Rows of 4-bit elements are padded, and a var with no value has no shape.
            if chunk.size != byte_size(operand):
                operand.size = chunk.size
            if static and chunk.size and chunk.address:
                self._static.setdefault(static, {})[operand.id] = chunk
        elif operand.updates is None:
            if operand.view_of is None:
                operand.view_of = chunk.owner
            offset = optional_integer(plan, "offset_byte", place) or 0
            operand.notes["offset_in_chunk"] = offset
            operand.notes["strides"] = list(dimensions(layout.get("stride"), place) or ())
            self._views.append((operand, chunk.owner, offset))

    def _read_tags(self, operand: Operand, tags: Fields, place: str) -> None:
        shape_tag = required(tags, "SHAPE", dict, place)
        value_tag = required(tags, "VALUE", dict, place)
        if operand.shape is None:
            operand.shape = dimensions(shape_tag.get("inferred_result"), place)
        operand.notes["shape_inference"] = optional(shape_tag, "infer_type", str, place)

        elements = value_tag.get("inferred_result")
        if type(elements) is list:
            values = [_element(each, operand.dtype, place) for each in elements]
            if value_tag.get("infer_type") == "CONST":
                operand.value = values
                self._has_infinity |= _EITHER_INFINITY in values
            else:
                operand.notes["last_value"] = values

        self.inferred_from[operand.id] = [
            node_id(typed(dependency, dict, place).get("var"), place)
            for tag in (shape_tag, value_tag)
            for dependency in optional(tag, "deps", list, place) or ()
        ]

    def _place(self) -> list[Arena]:
        """The dump has no arenas, but each is one allocation, so its chunks' addresses give it."""
        arenas = []
        names = UniqueNames()
        for node, chunks in sorted(self._static.items()):
            name = names.take(node.physical)
            start = min(chunk.address or 0 for chunk in chunks.values())
            extent = 0
            for owner, size, address in chunks.values():
                offset = (address or 0) - start
                self.operands[owner].placements.append(Placement(name, offset, size))
                extent = max(extent, offset + size)
            arenas.append(Arena(name, extent + -extent % _ALIGNMENT))
        owned = {owner for chunks in self._static.values() for owner in chunks}
        for view, owner, offset in self._views:
            if owner in owned:
                whole = self.operands[owner].placements[0]
                view.placements.append(Placement(whole.arena, whole.offset + offset))
        return arenas


def _chunk(record: Any, place: str) -> Chunk:
    typed(record, dict, place)
    size = optional_integer(record, "size", place)
    address = optional_integer(record, "dev_ptr", place)
    if size is None or not (0 <= size < _MAX_ADDRESS and 0 <= (address or 0) < _MAX_ADDRESS):
        raise ReadError("lacks a size and an address that memory could have", place)
    return Chunk(node_id(record.get("owner_var"), place), size, address)


def _element(element: Any, dtype: str | None, place: str) -> Value:
    """Every element is written as a real of 15 digits, whatever its type."""
    if element in ("inf", "nan"):
        return math.nan if element == "nan" else _EITHER_INFINITY
    number = typed(element, float, place)
    if dtype in ("f32", "f16", "bf16"):
        return to_float32(number)
    return bool(number) if dtype == "bool" else plain(element, place)
