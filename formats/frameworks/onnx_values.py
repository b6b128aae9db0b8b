"""How the parts of an ONNX model are spelled, whether it is a protobuf or an `.ort` file."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller

from irdump.decoding.elements import decode_elements
from irdump.decoding.stored import Recoded, scattered
from irdump.decoding.weights import summary_of
from irdump.model import CALL, UNKNOWN_TYPE, Contents, Operand, Shape, Value, element_count
from irdump.model.dtypes import packed_size
from irdump.notation.literals import format_type
from irdump.operators.onnx import STANDARD_DOMAIN

Type = tuple[str | None, Shape | None]

_ROLES = {"then_branch": "then", "else_branch": "else", CALL: f"{CALL}_attribute"}

decoded_name = methodcaller("decode", "utf-8", "backslashreplace")
"""Return a name as text, without a call in Python for each. Other bytes than UTF-8 stay visible."""


def qualified(domain: str, name: str | None) -> str:
    """Return an operation's type: `Relu`, `com.microsoft.BiasGelu`."""
    prefix = "" if domain in ("", STANDARD_DOMAIN) else f"{domain}."
    return prefix + (name or UNKNOWN_TYPE)


def role_of(attribute_name: str) -> str:
    """Return the role of the subgraph that an attribute holds."""
    return _ROLES.get(attribute_name, attribute_name)


def spelled(value_type: Type) -> str:
    """Return `f32[?,3]`. The dtype is never quoted, or each nesting would double the escapes."""
    dtype, shape = value_type
    return f"{dtype or '?'}{format_type(None, shape)}"


def as_map(tensor: Operand) -> dict[str, Value]:
    """Return a tensor as the value of an attribute."""
    keys = ("dtype", "layout", "value", "size", "external")
    stated = {key: getattr(tensor, key) for key in keys if getattr(tensor, key) is not None}
    return summary_of(tensor, stated | {"shape": list(tensor.shape or ())})


def sparse(tensor: Operand, values: Contents, indices: Contents) -> Contents:
    """Return the handle on all the elements of a sparse tensor, its zeros too."""
    shape = tensor.shape or ()
    return Recoded([values, indices], partial(_dense, shape), element_count(shape))


def _dense(shape: Shape, values: Contents, indices: Contents) -> list[bytes]:
    return scattered(values, _positions(shape, values, indices), element_count(shape))


def _positions(shape: Shape, values: Contents, indices: Contents) -> Iterator[int]:
    """Yield the position in row order of each value. It has that, or an index for each axis."""
    packed, dtype = b"".join(indices.chunks()), str(indices.dtype)
    if dtype not in ("i8", "i16", "i32", "i64") or len(packed) != packed_size(dtype, indices.count):
        raise ValueError(dtype)
    numbers = decode_elements(dtype, packed, indices.count or 0) or []
    if indices.count == values.count:
        yield from numbers
        return
    for start in range(0, len(numbers), len(shape)):
        position = 0
        for size, index in zip(shape, numbers[start : start + len(shape)], strict=True):
            if not (isinstance(size, int) and 0 <= index < size):
                raise IndexError(index)
            position = position * size + index
        yield position
