"""Checks and converts the value of a field, by the type that the model declares for it."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

from irdump.limits import MAX_VALUE_DEPTH, TOO_DEEP
from irdump.model import Ref, Value
from irdump.model.fields import fields_of

_SCALARS = {NoneType, bool, int, float, str, bytes}


class Content(NamedTuple):
    """What a field may hold in a document, and how that becomes the model's value."""

    expected: str
    types: set[type]
    items: "Content | None" = None
    """What the items of a list, or the values of a map, are."""
    choices: tuple[str, ...] = ()
    convert: Callable[[Any], Any] | None = None

    def accepts(self, column: Iterable[Any], types: set[type] | None = None) -> bool:
        """Return whether every value has the right type. The loops all run in C.

        `types` are those in the column, if the caller has them. The column is gone through twice
        only where it holds containers or choices.
        """
        if not (set(map(type, column)) if types is None else types) <= self.types:
            return False
        if self.choices:
            return set(column) <= set(self.choices)
        if self.items is None:
            return True
        containers: Iterable[Iterable[Any]] = column
        if dict in self.types:
            containers = map(dict.values, column)
        elif int in self.types:
            containers = [value for value in column if type(value) is list]
        return self.items.accepts(chain.from_iterable(containers))

    def mismatch(self, key: str, value: Any) -> tuple[str, str]:
        """Return the place within a value that is not accepted, and what is wrong there."""
        content = self
        if self.items and type(value) is list and list in self.types:
            at = next(at for at, item in enumerate(value) if not self.items.accepts([item]))
            key, content, value = f"{key}[{at}]", self.items, value[at]
        return key, f"expected {content.expected}, not {value!a:.40}"


def untagged(value: Any, depth: int = 0) -> Value:
    """Return the value that a JSON value stands for: see `tagged` in dumpers/document.py."""
    if type(value) in _SCALARS:
        plain: Value = value
        return plain
    if depth >= MAX_VALUE_DEPTH:
        raise ValueError(TOO_DEEP)
    if type(value) is list:
        is_plain = _SCALARS.issuperset(map(type, value))
        return value if is_plain else [untagged(item, depth + 1) for item in value]
    if type(value) is not dict:
        raise ValueError(f"{value!a:.40} is no value that irdump knows")
    tag, content = next(iter(value.items())) if len(value) == 1 else ("", None)
    match tag, content:
        case "$float", str():
            return float(content)
        case "$int", str():
            return int(content)
        case "$bytes", str():
            return bytes.fromhex(content)
        case "$ref", int() | str() if not isinstance(content, bool):
            return Ref(content)
        case "$map", dict():
            return _entries(content, depth + 1)
        case str(), _ if tag.startswith("$"):
            raise ValueError(f'{value!a:.40} is no valid tag; put a plain map inside "$map"')
    return _entries(value, depth + 1)


def _entries(entries: dict[Any, Any], depth: int = 0) -> dict[str, Value]:
    for key, value in entries.items():
        if type(key) is not str:
            raise ValueError(f"the key {key!a:.40} is not a string")
        if type(value) not in _SCALARS:
            entries[key] = untagged(value, depth)
    return entries


def _number(value: Any) -> float:
    number = untagged(value)
    if not isinstance(number, int | float):
        raise ValueError("expected a number")
    return float(number)


_INTEGER = Content("an integer", {int})
_STRING = Content("a string", {str})
_DIMENSION = Content("an integer, a string or null", {int, str, NoneType})
_ID = Content("an integer or null", {int, NoneType})

_CONTENTS = {
    "integer": _INTEGER,
    "string": _STRING,
    "boolean": Content("true or false", {bool}),
    "number": Content("a number", {int, float, dict}, convert=_number),
    "label": Content("an integer or a string", {int, str}),
    "ids": Content("a list of operand ids", {list}, _ID),
    "integers": Content("a list of operand ids", {list}, _INTEGER),
    "path": Content("an integer or a list of them", {int, list}, _INTEGER),
    "strings": Content("a list of strings", {list}, _STRING, convert=tuple),
    "shape": Content("a list of dimensions", {list}, _DIMENSION, convert=tuple),
    "names": Content("an object of graph names", {dict}, _STRING, convert=_entries),
    "sizes": Content("an object of sizes", {dict}, _INTEGER, convert=_entries),
    "entries": Content("an object", {dict}, convert=_entries),
    "value": Content("a value", {bool, int, float, str, bytes, list, dict}, convert=untagged),
    "records": Content("a list of objects", {list}, Content("an object", {dict})),
}


@cache
def content_of(record: Any, key: str) -> Content:
    """Return what that field of a record class may hold."""
    field = fields_of(record)[key]
    if choices := field.about.choices:
        return Content(f"one of {', '.join(choices)}", {str}, choices=choices)
    return _CONTENTS[field.form]
