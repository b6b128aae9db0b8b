"""A MIL program as both of its forms state it, before it is made into graphs."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from irdump.decoding.elements import STRUCT_CODES
from irdump.decoding.protobuf.wire import Data
from irdump.model import Shape, Value
from irdump.model.contents import packed_codes
from irdump.model.dtypes import code_bits
from irdump.notation.literals import format_type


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
    bits = code_bits(dtype) or 0
    is_narrow = dtype.startswith(("i", "u")) and 0 < bits < 8
    try:
        if dtype in STRUCT_CODES:
            code = "B" if dtype == "bool" else STRUCT_CODES[dtype]
            return struct.pack(f"<{len(elements)}{code}", *elements)
    except (struct.error, OverflowError):
        return None
    least = -(1 << bits - 1) if is_narrow and dtype.startswith("i") else 0
    fits = all(type(number) is int and 0 <= number - least < 1 << bits for number in elements)
    return packed_codes(elements, bits) if is_narrow and fits else None
