"""A cache that is as quick as a dict, for the parts that a large file repeats."""

from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Once(dict[K, V]):
    """Works out the value of each distinct key on first use: `Once(parse_type)["f32[4]"]`."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self.compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self.compute(key)
        return value
