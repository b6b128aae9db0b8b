"""Reads the `param` of an ATB operation.

A model's top-level nodes have none, and nor do those that only runner text names. Of such a node
no parameter is known. Any other has ATB's default for a key that it lacks.
"""

from typing import NamedTuple

from irdump.model import Value, dtype_name
from irdump.operators.calls import Call

PLAIN, BEFORE_NORM, AFTER_NORM = 1, 2, 3
"""The `layerType` of a normalisation. The last two add a residual first."""

_NORM_GROUPS = {PLAIN: "normParam", BEFORE_NORM: "preNormParam", AFTER_NORM: "postNormParam"}
_INT8 = 2


def integer(call: Call, name: str, default: int) -> int | None:
    return call.integer(name, default) if call.operation.attrs else None


def within(call: Call, group: str, name: str, default: Value = None) -> Value:
    """Return a parameter that lies in a group of them, such as `normParam`."""
    members = call.peek(group)
    return members.get(name, default) if isinstance(members, dict) else default


def kind(call: Call, name: str) -> str:
    """Return `add` for `ELEWISE_ADD`, and nothing for a number that has no name."""
    return str(call.peek(name, "")).partition("_")[2].lower()


def stated_dtype(call: Call, name: str, otherwise: str | None) -> str | None:
    """Return the element type that the parameter names, or that one where it is not set."""
    stated = call.peek(name, "ACL_DT_UNDEFINED")
    if stated == "ACL_DT_UNDEFINED":
        return otherwise
    return dtype_name(stated.removeprefix("ACL_").lower()) if isinstance(stated, str) else None


class Norm(NamedTuple):
    """Which of its forms a `LayerNormOperation` or an `RmsNormOperation` has."""

    form: int
    group: str
    """The name of the parameters that apply."""
    is_quantized: bool
    is_dynamic: bool
    """Whether it works out the scale of its quantised result."""
    gamma: int
    """The position of the scale among the inputs."""


def norm(call: Call) -> Norm | None:
    """Return the normalisation's form. Without parameters, its numbers of tensors may tell."""
    operation = call.operation
    is_rms = operation.type.startswith("Rms")
    is_bare = (len(operation.inputs), len(operation.outputs)) == (2 if is_rms else 3, 1)
    form = call.peek("layerType", PLAIN if is_bare else None)
    if type(form) is not int or form not in _NORM_GROUPS:
        return None
    group = _NORM_GROUPS[form]
    is_quantized = within(call, group, "quantType") == _INT8
    is_dynamic = is_quantized and bool(within(call, group, "dynamicQuantType"))
    has_bias = is_rms and not is_quantized and len(operation.inputs) == 4
    return Norm(form, group, is_quantized, is_dynamic, 1 if form == PLAIN else 2 + has_bias)
