"""Pairs the inputs and outputs of two graphs, and chooses the sizes that they leave open."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from irdump.model import Graph, Module, Operand, Shape, element_count, true_shape
from irdump.transforms.dimensions import bind_dimensions
from irdump.transforms.normal.graphs import Fed

# Sizes that no example is likely to have had, so that one which an export fixed is noticed.
_BATCH, _LENGTHS, _SIDES = 3, (11, 13, 17, 19, 23), (96, 160, 224)

Place = tuple[int, int]
"""The position of an input, and one of its axes."""
_TOKENS = (0, 1)


class Feeding(NamedTuple):
    module: Module
    """With the sizes of its symbols."""
    inputs: dict[int, Fed]
    sizes: dict[str, int]


def listed(graph: Graph, ids: Sequence[int | None]) -> list[Operand]:
    return [operand for end in ids if end is not None and (operand := graph.operand(end))]


def order_by_name(ones: Sequence[Operand], others: Sequence[Operand]) -> list[int]:
    """Return the positions of B's ends in the order of A's: by name if they share all names."""
    names = [one.name for one in ones]
    positions = {other.name: at for at, other in enumerate(others)}
    is_named = len(positions) == len(others) == len(names) and positions.keys() == set(names)
    return [positions[name] for name in names] if is_named else list(range(len(others)))


def channel_order(one: Sequence[object], other: Sequence[object]) -> tuple[int, ...]:
    """Return the permutation from one shape to the other, if that only moves the channels."""
    rank = len(one)
    if rank != len(other) or rank < 3 or _may_equal(one, other):
        return ()
    orders = (0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))
    return next((order for order in orders if _may_equal([one[at] for at in order], other)), ())


def _may_equal(one: Sequence[object], other: Sequence[object]) -> bool:
    pairs = zip(one, other, strict=True)
    return all(a == b or not (isinstance(a, int) and isinstance(b, int)) for a, b in pairs)


def feedings(a: Module, b: Module, growth: int) -> tuple[Feeding, Feeding]:
    """Return how each module is fed, so that paired inputs are the same tensor.

    `growth` multiplies each length and side that is chosen.
    """
    ones, others = listed(a.main, a.main.inputs), listed(b.main, b.main.inputs)
    others = [others[at] for at in order_by_name(ones, others)]
    orders = [
        channel_order(one.shape or (), other.shape or ())
        for one, other in zip(ones, others, strict=False)
    ]
    sides = Inputs(a, ones, []), Inputs(b, others, orders)
    sizes = Sizes(sides[0].shapes(), growth)
    # A symbol whose partner is a formula of other symbols has to wait for the second round.
    for waits in (True, False, False):
        _bind_symbols(sides, sizes, waits)
    return sides[0].feeding(sizes, sides[1]), sides[1].feeding(sizes, sides[0])


class Sizes(dict[Place, int]):
    """The size at each place among the inputs."""

    def __init__(self, stated: Sequence[Shape | None], growth: int) -> None:
        shapes = [shape or () for shape in stated]
        self.serials, self.growth = count(), growth
        # A decoder's mask spans its cache and its new tokens, which its shapes may not say.
        texts = Counter(size for shape in shapes for size in shape if isinstance(size, str))
        caches = [
            (at, len(shape) - 2)
            for at, shape in enumerate(shapes)
            if shape[3:] and shape[-2] in texts
        ]
        masks = [
            (at, 1)
            for at, shape in enumerate(shapes)
            if at and len(shape) == 2 and texts[str(shape[1])] == 1
        ]
        self.cache: Place | None = caches[0] if caches else None
        self.mask: Place | None = masks[0] if caches and masks else None
        length = str(shapes[self.mask[0]][1]) if self.mask else ""
        self.is_one_step = length.replace(" ", "").endswith("+1")

    def choose(self, place: Place, rank: int) -> int:
        """Return the size at that place, which is chosen now if it is open."""
        if place in self:
            return self[place]
        if place == self.mask and self.cache and self.cache in self and _TOKENS in self:
            return self.setdefault(place, self[self.cache] + self[_TOKENS])
        if place == _TOKENS and self.is_one_step:
            return self.setdefault(place, 1)
        sizes = _SIDES if rank > 3 else _LENGTHS
        size = sizes[next(self.serials) % len(sizes)] * self.growth
        return self.setdefault(place, size if place[1] else _BATCH)


class Inputs:
    """One side's inputs in A's order, while their symbols are being bound."""

    def __init__(self, module: Module, ends: list[Operand], orders: list[tuple[int, ...]]) -> None:
        self.module, self.ends = module, ends
        self.orders = [*orders, *[()] * (len(ends) - len(orders))]
        self.chosen: dict[str, int] = {}

    def shapes(self) -> list[Shape | None]:
        """Return the shapes as far as they are bound, with their axes in A's order."""
        operands = listed(self.module.main, [end.id for end in self.ends])
        return [
            tuple(shape[order.index(at)] for at in range(len(order))) if shape and order else shape
            for shape, order in zip(map(true_shape, operands), self.orders, strict=True)
        ]

    def feeding(self, sizes: Sizes, opposite: "Inputs") -> Feeding:
        """Return the feeding, with a size for all that is still open. No shape is the other's."""
        inputs, others = {}, dict(enumerate(opposite.shapes()))
        for position, (end, own) in enumerate(zip(self.ends, self.shapes(), strict=True)):
            shape, filled = others.get(position) if own is None else own, []
            for axis, size in enumerate(shape or ()):
                if not isinstance(size, int):
                    size = sizes.choose((position, axis), len(shape or ()))
                    self.chosen[f"{end.name or f'%{end.id}'}[{axis}]"] = size
                filled.append(size)
            is_sound = shape is not None and min(filled, default=0) >= 0
            is_sound = is_sound and element_count(tuple(filled)) is not None
            inputs[end.id] = Fed(position, (*filled,) if is_sound else None, self.orders[position])
        return Feeding(self.module, inputs, self.chosen)


def _bind_symbols(sides: Sequence[Inputs], sizes: Sizes, waits: bool) -> None:
    """Give each symbol the size of its place. With `waits`, not where the other has a formula."""
    symbols, formulas = [], set()
    for side in sides:
        for position, shape in enumerate(side.shapes()):
            for axis, size in enumerate(shape or ()):
                if isinstance(size, int):
                    sizes.setdefault((position, axis), size)
                elif size and size.isidentifier():
                    symbols.append((side, size, (position, axis), len(shape or ())))
                elif size and waits:
                    formulas.add((position, axis))
    bound: dict[Inputs, dict[str, int]] = {}
    symbols.sort(key=lambda entry: (entry[2] not in sizes, entry[2] == sizes.mask))
    for side, name, place, rank in symbols:
        if place not in formulas:
            own = bound.setdefault(side, {})
            own[name] = own[name] if name in own else sizes.choose(place, rank)
            sizes.setdefault(place, own[name])
    for side, own in bound.items():
        side.module = bind_dimensions(side.module, own)
        side.chosen |= own
