"""Typed access to another producer's JSON, with errors that give the place."""

from typing import Any, TypeVar

from irdump.errors import ReadError
from irdump.limits import TOO_DEEP
from irdump.model.values import Value, is_too_deep

T = TypeVar("T")

_NOUNS: dict[type, str] = {
    bool: "true or false",
    dict: "an object",
    float: "a number",
    int: "an integer",
    list: "a list",
    str: "a string",
}


def typed(value: Any, kind: type[T], place: str) -> T:
    """Return the value, which must be of that JSON type. An integer will do for a float."""
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        raise ReadError(f"expected {_NOUNS[kind]}, not {value!a:.40}", place)
    return value


def optional(record: dict[str, Any], key: str, kind: type[T], place: str) -> T | None:
    """Return `record[key]`, or None where it is missing or null. `place` is the record's."""
    value = record.get(key)
    if value is None or type(value) is kind:
        return value
    return typed(value, kind, f"{place}.{key}" if place else key)


def required(record: dict[str, Any], key: str, kind: type[T], place: str) -> T:
    """Return `record[key]`, which must be there and of that JSON type."""
    value = optional(record, key, kind, place)
    if value is None:
        raise ReadError(f'lacks the key "{key}"', place or None)
    return value


def items(record: dict[str, Any], key: str, kind: type[T], place: str) -> list[T]:
    """Return the list `record[key]`, whose items must be of that type. A missing one is empty."""
    values = optional(record, key, list, place) or []
    if all(type(value) is kind for value in values):
        return values
    within = f"{place}.{key}" if place else key
    return [typed(value, kind, f"{within}[{at}]") for at, value in enumerate(values)]


def kept(value: Any, place: str) -> Value:
    """Return any JSON value for an attribute or a note, once it is known not to nest too deeply."""
    if is_too_deep(value):
        raise ReadError(TOO_DEEP, place)
    checked: Value = value
    return checked
