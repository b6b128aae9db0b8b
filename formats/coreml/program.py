"""A MIL program as both of its forms state it, before it is made into graphs."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from irdump.decoding.protobuf.wire import Data
from irdump.model import Shape, Value, element_bits
from irdump.notation.literals import format_type

_FLOAT_CODES = {"f16": "e", "f32": "f", "f64": "d"}


class Type(NamedTuple):
    dtype: str | None = None
    shape: Shape | None = None
    is_state: bool = False

    def __str__(self) -> str:
        """Return `f32[?,3]`, for use inside the dtype of a list, tuple or dictionary."""
        return f"{self.dtype or '?'}{format_type(None, self.shape)}"


class Blob(NamedTuple):
    path: str
    offset: int


class Packed(NamedTuple):
    """Elements in little-endian row order, within `data`."""

    data: Data
    start: int
    size: int


class Constant(NamedTuple):
    type: Type
    content: Blob | Packed | Value
    """A plain value is a string, or a list, tuple or dictionary of other constants' values."""


Typed = tuple[str, Type]


class Node(NamedTuple):
    type: str
    outputs: list[Typed]
    arguments: dict[str, list[str | Constant]]
    attrs: dict[str, Constant]
    blocks: list["Block"]


class Block(NamedTuple):
    inputs: list[Typed]
    nodes: list[Node]
    outputs: list[str]


class Function(NamedTuple):
    """Its body has the function's inputs as its own."""

    name: str
    opset: str
    body: Block
    attrs: dict[str, Value]


class Program(NamedTuple):
    functions: list[Function]
    attrs: dict[str, Value]


def container_type(kind: str, members: Sequence[Type]) -> Type:
    """Return the type of a list, dictionary, tuple or state, named as for other formats."""
    if kind == "state" and len(members) == 1:
        return members[0]._replace(is_state=True)
    name = {"list": "sequence", "dict": "map"}.get(kind, kind)
    return Type(f"{name}<{','.join(map(str, members))}>")


def tensor_constant(type: Type, elements: Sequence[Any]) -> Constant:
    """Return a constant with those elements, which are packed if they fit its dtype."""
    dtype = type.dtype or ""
    raw = None if dtype == "string" else _packed(dtype, elements)
    if raw is not None:
        return Constant(type, Packed(raw, 0, len(raw)))
    return Constant(type, elements[0] if type.shape == () and len(elements) == 1 else [*elements])


def _packed(dtype: str, elements: Sequence[Any]) -> bytes | None:
    bits, is_signed = element_bits(dtype) or 0, dtype.startswith("i")
    try:
        if dtype in _FLOAT_CODES:
            return struct.pack(f"<{len(elements)}{_FLOAT_CODES[dtype]}", *elements)
        if dtype.startswith(("i", "u", "bool")) and bits in (8, 16, 32, 64):
            code = "bhiq"[bits.bit_length() - 4]
            return struct.pack(f"<{len(elements)}{code if is_signed else code.upper()}", *elements)
    except (struct.error, OverflowError):
        return None
    if not (dtype.startswith(("i", "u")) and 0 < bits < 8):
        return None
    least = -(1 << bits - 1) if is_signed else 0
    if not all(type(number) is int and 0 <= number - least < 1 << bits for number in elements):
        return None
    # Narrow integers lie end to end, from the lowest bit of the first byte.
    digits = "".join([f"{number % (1 << bits):0{bits}b}" for number in reversed(elements)])
    return int(digits or "0", 2).to_bytes((len(digits) + 7) // 8, "little")
