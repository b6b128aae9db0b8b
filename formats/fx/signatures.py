"""The names of an operator's arguments, and the ATen operator that a call in Python stands for.

signatures.json has a line for each overload, such as `1 self:T other:T * alpha:f=1`. The number
counts the results, with 2 for any more than one. After `*` come the keywords. The kinds are
`T` tensor, `L` list of tensors, `I` list of integers (`I2` if one integer stands for two), `i`
integer, `f` number, `b` flag, `d` dtype, `s` any other word, and `x` anything.
"""

import json
import re
from collections.abc import Container
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from irdump.formats.frameworks.torch_arguments import ARGUMENT_NAMES, Use, is_tensor
from irdump.model import element_bits

_REQUIRED = object()
_PARAMETER = re.compile(r"(\w+):(\w)([0-9]*)(?:=(.*))?")
_MODULES = re.compile(r"torch\.(?:(?:\w+\.)*?(linalg|fft|special)\.|(?:\w+\.)*)")
# What Python calls an argument, and what a schema may call it.
_SYNONYMS = {
    "input": ("self", "indices"),
    "training": ("train",),
    "axis": ("dim",),
    "keepdims": ("keepdim",),
}
# Python's wrappers take these, and no operator does.
_SWITCHES = ("inplace", "return_indices", "_stacklevel")
# Torch wraps a number in a tensor for these, and so passes over their overload `Scalar`.
_WRAPS_NUMBERS = re.compile(r"aten\.(add|sub|mul|div|floor_divide)_?")
_CASTS = {"float": "f32", "half": "f16", "double": "f64", "bfloat16": "bf16", "bool": "bool"}
_CASTS |= {"long": "i64", "int": "i32", "short": "i16", "char": "i8", "byte": "u8"}


class Parameter(NamedTuple):
    name: str
    kind: str
    length: int
    default: Any
    is_keyword: bool


class Signature(NamedTuple):
    results: int | None
    parameters: tuple[Parameter, ...] = ()
    names: tuple[str, ...] = ()
    """Those of the positional parameters."""


class Bound(NamedTuple):
    """A call with a name for each argument. `results` is None where no schema tells."""

    operator: str
    results: int | None
    positional: dict[str, Any]
    keywords: dict[str, Any]


@cache
def table() -> dict[str, dict[str, str]]:
    """Return the lines of each operator's overloads."""
    return dict(json.loads(files("irdump.formats.fx").joinpath("signatures.json").read_bytes()))


@lru_cache(maxsize=1 << 12)
def _signature(operator: str) -> Signature:
    name, _, overload = operator.rpartition(".")
    if not (line := table().get(name, {}).get(overload)):
        is_on_sizes = operator.startswith(("_operator.", "torch.sym_", "math."))
        names = ("a", "b") if is_on_sizes else ARGUMENT_NAMES.get(operator, ())
        return Signature(2 if operator.startswith("higher_order.") else None, (), names)
    results, *words = line.split(" ")
    parameters, is_keyword = [], False
    for word in words:
        if parts := _PARAMETER.fullmatch(word):
            default = json.loads(parts[4].replace("'", '"')) if parts[4] else _REQUIRED
            parameters.append(
                Parameter(parts[1], parts[2], int(parts[3] or 0), default, is_keyword)
            )
        is_keyword = is_keyword or word == "*"
    names = tuple(parameter.name for parameter in parameters if not parameter.is_keyword)
    return Signature(int(results), tuple(parameters), names)


def bind(target: str, arguments: list[Any], keywords: dict[str, Any]) -> Bound:
    """Return the call of a function that is written so, as `torch.export` would record it."""
    if target.startswith("torch.ops."):
        operator = target[len("torch.ops.") :]
        is_packet = operator.count(".") == 1
        resolved = _resolved(operator, arguments, keywords) if is_packet else None
        return resolved or named(operator, arguments, keywords)
    if not (module := _MODULES.match(target)) or target.startswith("torch.sym_"):
        return named(target, arguments, keywords)
    name = target[module.end() :]
    if module[1] and not name.startswith(module[1]):
        name = f"{module[1]}_{name}"
    if target.startswith("torch.nn.functional.") and f"functional.{name}" in table():
        return _functional(name, arguments, keywords)
    if f"aten.{name}" in table():
        return bind_method(name, arguments, keywords)
    return named(f"torch.{name}", arguments, keywords)


def bind_method(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Bound:
    """Return the call of a tensor's method. It has no overload if none fits."""
    if name in _CASTS and len(arguments) == 1:
        name, arguments = "to", [*arguments, _CASTS[name]]
    operator = f"aten.{name}"
    return _resolved(operator, arguments, keywords) or named(operator, arguments, keywords)


def named(operator: str, arguments: list[Any], keywords: dict[str, Any]) -> Bound:
    """Return the call of that very overload. An argument without a name gets its position."""
    results, _, names = _signature(operator)
    if len(arguments) > len(names):
        names += tuple(f"arg{at}" for at in range(len(names), len(arguments)))
    positional = dict(zip(names, arguments, strict=False))
    return Bound(operator, results, positional, keywords)


def _functional(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Bound:
    """Return the call of a wrapper in `torch.nn.functional`, whose arguments go by their names."""
    wrapper = _signature(f"functional.{name}.default")
    if len(arguments) > len(wrapper.names):
        return named(f"torch.{name}", arguments, keywords)
    defaults = {p.name: p.default for p in wrapper.parameters if p.default is not _REQUIRED}
    positional = dict(zip(wrapper.names, arguments, strict=False))
    given = defaults | positional | keywords
    idle = {key for key in defaults if _is_same(given[key], defaults[key])}
    operator = f"aten.{name}{'_' * (given.pop('inplace', False) is True)}"
    # Whether cuDNN may be used is a setting of the process, which the wrapper passes on.
    given |= {"cudnn_enabled": False}
    return _resolved(operator, [], given, idle | {"cudnn_enabled"}) or Bound(
        f"torch.{name}", None, positional, keywords
    )


def _resolved(
    operator: str, arguments: list[Any], keywords: dict[str, Any], idle: Container[str] = ()
) -> Bound | None:
    """Return the call of the first overload that fits. `idle` keywords need not be in it."""
    overloads = [f"{operator}.{overload}" for overload in table().get(operator, ())]
    for overload in overloads:
        if bound := _fitted(overload, arguments, keywords, idle):
            return bound
    # In `x.view(2, 3)` and `einsum("i,i", a, b)`, the last arguments are one list.
    for overload in overloads:
        lists = (at for at, p in enumerate(_signature(overload).parameters) if p.kind in "IL")
        if (at := next(lists, len(arguments))) < len(arguments) and (
            bound := _fitted(overload, [*arguments[:at], arguments[at:]], keywords, idle)
        ):
            return bound
    return None


def _fitted(
    overload: str, arguments: list[Any], keywords: dict[str, Any], idle: Container[str]
) -> Bound | None:
    results, parameters, names = _signature(overload)
    if len(arguments) > len(names):
        return None
    given = dict(zip(names, arguments, strict=False))
    known = {parameter.name for parameter in parameters}
    for key, value in keywords.items():
        name = next((name for name in (key, *_SYNONYMS.get(key, ())) if name in known), None)
        if name and name not in given:
            given[name] = value
        elif key not in idle and not (key in _SWITCHES and value is not True):
            return None
    wraps_numbers = _WRAPS_NUMBERS.fullmatch(overload.rpartition(".")[0])
    positional, named_ones, stated = {}, {}, 0
    for parameter in parameters:
        value = given.get(parameter.name, parameter.default)
        if value is None and parameter.default is not _REQUIRED:
            value = parameter.default
        if parameter.length and _is_kind("i", value):
            value = [value] * parameter.length
        is_default = _is_same(value, parameter.default)
        fits = _is_kind(parameter.kind, value) or (wraps_numbers and _is_kind("f", value))
        if value is _REQUIRED or not (fits or is_default or value is None):
            return None
        if not parameter.is_keyword:
            positional[parameter.name] = value
            stated = stated if is_default else len(positional)
        elif not is_default:
            named_ones[parameter.name] = value
    return Bound(overload, results, dict(list(positional.items())[:stated]), named_ones)


def _is_same(value: object, default: object) -> bool:
    return type(value) is not Use and value == default


def _is_kind(kind: str, value: Any) -> bool:
    is_number = type(value) is Use and value.is_number
    match kind:
        case "T":
            return is_tensor(value)
        case "L":
            return type(value) is list and all(is_tensor(at) or at is None for at in value)
        case "I":
            return type(value) is list and all(_is_kind("i", entry) for entry in value)
        case "i":
            return is_number or type(value) is int
        case "f":
            return is_number or type(value) in (int, float, bool)
        case "b":
            return is_number or type(value) is bool
        case "d" | "s":
            return type(value) is str and (kind == "d") == bool(element_bits(value))
    return True
