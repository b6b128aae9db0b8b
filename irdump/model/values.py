"""The values that attributes, constants and notes hold."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from irdump.limits import MAX_VALUE_DEPTH


class Ref(NamedTuple):
    """A part of an attribute that is given elsewhere.

    An integer is a position in the operation's `inputs`, as for `n` in `reshape(x, [n, 4])`.
    A string names an attribute of the operation that calls this graph.
    """

    target: int | str


Value: TypeAlias = (
    bool | int | float | str | bytes | Ref | Sequence["Value"] | Mapping[str, "Value"] | None
)
Dimension: TypeAlias = int | str | None
Shape: TypeAlias = tuple[Dimension, ...]


def exact(value: object) -> Hashable:
    """Return a key that is equal only for the same value.

    Python's `==` takes 2 for 2.0, 0.0 for -0.0 and 1 for True, and never takes NaN for NaN.
    The key's `repr` is the same in every process.
    """
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, Ref):
        return ("ref", value.target)
    if isinstance(value, list | tuple):
        return ("list", *map(exact, value))
    if isinstance(value, dict):
        return ("map", *[(key, exact(value[key])) for key in sorted(value)])
    fields = getattr(value, "__match_args__", None)
    if fields:
        return ("record", *[exact(getattr(value, name)) for name in fields])
    return (type(value).__name__, repr(value))


def is_too_deep(value: object) -> bool:
    """Return whether lists and maps are nested in it beyond the limit. It does not recurse."""
    level: list[Any] = [value] if type(value) in (list, dict) else []
    for _ in range(MAX_VALUE_DEPTH):
        inner = (part.values() if type(part) is dict else part for part in level)
        level = [part for parts in inner for part in parts if type(part) in (list, dict)]
        if not level:
            return False
    return True
