"""From vars and their memory chunks to operands."""

import math
from operator import itemgetter
from typing import Any, NamedTuple

from irdump.decoding.once import Once
from irdump.formats.megengine.arenas import Plan
from irdump.formats.megengine.fields import (
    CompNode,
    Fields,
    comp_node,
    dimensions,
    integer,
    name_of,
    node_id,
    string,
)
from irdump.model import Operand, Shape, Value, byte_size, dtype_name
from irdump.notation.literals import to_float32

EITHER_INFINITY = "±inf"

_MAX_ADDRESS = 1 << 61

_OUTSIDE_THE_ARENA = {
    "PERSISTENT_DEVICE_VALUE",
    "NO_SYS_MEM_ALLOC",
    "NO_SYS_STATIC_MEM_ALLOC",
    "RT_FORCE_DYNAMIC_MEM_ALLOC",
}
# The types that MegEngine spells in a way of its own.
_DTYPES = {"Byte": "u8", "IntB1": "i1", "IntB2": "i2", "IntB4": "i4", "UintB4": "u4"}
_QUANTIZED_DTYPES = {
    "Quantized4Asymm": "u4",
    "Quantized8Asymm": "u8",
    "QuantizedS1": "i1",
    "QuantizedS4": "i4",
    "QuantizedS8": "i8",
    "QuantizedS16": "i16",
    "QuantizedS32": "i32",
}

_var_of = itemgetter("var")


class Traits(NamedTuple):
    """What follows from a var's comp node, kind of shape inference and flags."""

    backend: str
    role: str | None
    arena: CompNode | None
    notes: dict[str, Value]


class Layout(NamedTuple):
    dtype: str
    shape: Shape | None
    is_quantized: bool
    size: int | None


class Variables:
    """Reads the chunks, and then the vars. Only their operators can tell most of their roles."""

    def __init__(self) -> None:
        self.operands: dict[int | None, Operand] = {}
        self.inferred_from: dict[int | None, str] = {}
        """For each var, the ids of those that its shape or value follows from, between commas.

        One string takes far less time to keep and to free than a list of them.
        """
        self.shapeless: dict[int | None, Operand] = {}
        self.shapes = Once(dimensions)
        self.has_infinity = False
        self.plan = Plan()
        self._chunks: dict[str, tuple[str, int, int]] = {}
        self._traits = Once(_traits)
        self._layouts = Once(_layout)

    def read_chunk(self, key: str, record: Fields) -> None:
        size, address = _byte_count(record["size"]), _byte_count(record["dev_ptr"] or 0)
        self._chunks[key] = (record["owner_var"], size, address)

    def read_var(self, key: str, record: Fields) -> None:
        tags = record["static_infer_tags"]
        shape_tag, value_tag = tags["SHAPE"], tags["VALUE"]
        traits = self._traits[record["comp_node"], shape_tag["infer_type"], *record["flag"]]
        operand = Operand(node_id(key), name_of(record))
        if dependencies := shape_tag["deps"] + value_tag["deps"]:
            self.inferred_from[operand.id] = ",".join(map(_var_of, dependencies))
        self.operands[operand.id] = operand
        operand.backend = traits.backend
        operand.role = traits.role
        operand.notes = traits.notes.copy()
        if (source := record.get("mem_readonly_fwd_src")) is not None:
            operand.view_of = node_id(source)
        if (source := record.get("force_update_src")) is not None:
            operand.updates = node_id(source)
        if address := record.get("prev_dev_ptr"):
            operand.notes["address"] = integer(address)

        if plan := record.get("mem_plan"):
            self._read_plan(operand, key, plan, traits.arena)
        else:
            operand.shape = self.shapes[tuple(shape_tag["inferred_result"] or ())]
            if operand.shape is None:
                self.shapeless[operand.id] = operand
            # A dynamic var is freed by the end of a run, and only its last range is left.
            if address and operand.view_of is None and (end := record.get("prev_dev_ptr_end")):
                operand.size = _byte_count(end - address)
        if type(value_tag["inferred_result"]) is list:
            self._read_value(operand, value_tag)

    def _read_plan(self, operand: Operand, key: str, plan: Fields, arena: CompNode | None) -> None:
        stated = plan["layout"]
        operand.dtype, operand.shape, is_quantized, size = self._layouts[
            stated["dtype"], *stated["shape"]
        ]
        if is_quantized:
            operand.quantization = {}
        chunk = self._chunks.get(plan["mem_chunk_id"])
        if chunk is None:
            return
        owner_key, chunk_size, address = chunk
        if owner_key == key:
            # Rows of 4-bit elements are padded, and a var with no value has no shape.
            if chunk_size != size:
                operand.size = chunk_size
            if arena and chunk_size and address:
                self.plan.add_owner(operand, arena, address, chunk_size)
            return
        owner, offset = node_id(owner_key), _byte_count(plan["offset_byte"])
        self.plan.add_guest(operand, owner, offset)
        if operand.updates is None:
            if operand.view_of is None:
                operand.view_of = owner
            operand.notes["offset_in_chunk"] = offset
            operand.notes["strides"] = self.shapes[tuple(stated["stride"])]

    def _read_value(self, operand: Operand, tag: Fields) -> None:
        values = [_element(number, operand.dtype) for number in tag["inferred_result"]]
        if tag["infer_type"] == "CONST":
            operand.value = values
            self.has_infinity |= EITHER_INFINITY in values
        else:
            operand.notes["last_value"] = values


def _traits(key: tuple[Any, ...]) -> Traits:
    where, shape_inference, *flags = map(string, key)
    node = comp_node(where)
    notes: dict[str, Value] = {"shape_inference": shape_inference}
    if flags:
        notes["flags"] = tuple(flags)
    if node.logical != node.physical:
        notes["logical_comp_node"] = node.logical
    role = "workspace" if "VOLATILE_CONTENT" in flags else None
    arena = node if _OUTSIDE_THE_ARENA.isdisjoint(flags) else None
    return Traits(node.physical, role, arena, notes)


def _layout(key: tuple[Any, ...]) -> Layout:
    name, shape = string(key[0]), dimensions(key[1:])
    dtype = _DTYPES.get(name) or _QUANTIZED_DTYPES.get(name) or dtype_name(name)
    size = byte_size(Operand(0, dtype=dtype, shape=shape))
    return Layout(dtype, shape, name in _QUANTIZED_DTYPES, size)


def _byte_count(value: Any) -> int:
    """Return a size, offset or address, which must be so small that sums fit in 64 bits."""
    count = value if type(value) is int else integer(value)
    if 0 <= count < _MAX_ADDRESS:
        return count
    raise ValueError(f"{count!a:.40} is no size or address that memory can have")


def _element(element: Any, dtype: str | None) -> Value:
    """Return an element in its own type. The dump writes all as reals of 15 digits."""
    if element in ("inf", "nan"):
        return math.nan if element == "nan" else EITHER_INFINITY
    if type(element) not in (int, float):
        raise ValueError(f"expected a number, not {element!a:.40}")
    if dtype in ("f32", "f16", "bf16"):
        return to_float32(float(element))
    number: float = element
    return bool(number) if dtype == "bool" else number
