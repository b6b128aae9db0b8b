"""Finds the weights that are the same stored bytes, for `Operand.storage`."""

from collections.abc import Hashable
from typing import NamedTuple

from irdump.model import Module, Operand, UniqueNames


class Place(NamedTuple):
    """Where a weight lies. `holder` is any value that stands for one file, buffer or key."""

    holder: Hashable
    start: int = 0
    end: int = 0
    has_gaps: bool = False
    """Whether its strides leave out some of the bytes between, which others may then have."""


class Ties:
    """Collects where each weight lies while a file is read."""

    def __init__(self) -> None:
        # Operands compare by value and cannot be hashed, so they go by identity.
        self._places: dict[int, tuple[Operand, Place]] = {}

    def add(self, operand: Operand, place: Place) -> None:
        self._places[id(operand)] = operand, place

    def name_shared(self, module: Module) -> None:
        """Give one `storage` to each weight and those that lie on it: its name, or `forward:3`."""
        held: dict[Hashable, list[tuple[Place, Operand, str]]] = {}
        for graph in module.graphs if self._places else ():
            for operand in graph.operands:
                if id(operand) in self._places:
                    _, place = self._places[id(operand)]
                    held.setdefault(place.holder, []).append((place, operand, graph.name))
        names = UniqueNames()
        for weights in held.values():
            weights.sort(key=lambda weight: (weight[0].start, -weight[0].end))
            whole, owner, graph_name = weights[0]
            for place, operand, home in weights[1:]:
                if place == whole or (place.end <= whole.end and not whole.has_gaps):
                    name = owner.storage or names.take(owner.name or f"{graph_name}:{owner.id}")
                    operand.storage = owner.storage = name
                else:
                    whole, owner, graph_name = place, operand, home
