"""How the parts of an ONNX model are spelled, whether it is a protobuf or an `.ort` file."""

from operator import methodcaller

from irdump.model import CALL, UNKNOWN_TYPE, Operand, Shape, Value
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
    keys = ("dtype", "layout", "value", "size", "digest", "external")
    stated = {key: getattr(tensor, key) for key in keys if getattr(tensor, key) is not None}
    return stated | {"shape": list(tensor.shape or ())}
