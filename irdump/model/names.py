"""Names: making them unique, numbering them, and finding them by a glob."""

from collections.abc import Hashable, Set
from fnmatch import fnmatchcase
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


class UniqueNames:
    """Hands out `body`, then `body#2`, `body#3` and so on.

    Graph and arena names must be unique in a module, and few sources promise that.
    """

    def __init__(self) -> None:
        self._last_number: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._last_number:
            self._last_number[wanted] += 1
            name = f"{wanted}#{self._last_number[wanted]}"
        self._last_number[name] = 1
        return name


class Numbers(dict[Key, int]):
    """Numbers its keys in order of first use: `numbers[key]` is the key's position."""

    def __missing__(self, key: Key) -> int:
        number = self[key] = len(self)
        return number


def matching(pattern: str, names: Set[str]) -> set[str]:
    """Return the names that fit a glob. An exact match wins, since names may hold brackets."""
    return {pattern} if pattern in names else {name for name in names if fnmatchcase(name, pattern)}
