"""Pairs the inputs and outputs of two graphs, and chooses the sizes that they leave open."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from irdump.model import Graph, Module, Operand, Shape, element_count, true_shape
from irdump.transforms.dimensions import bind_dimensions
from irdump.transforms.normal.graphs import Fed

# Sizes that no example is likely to have had, so that one which an export fixed is noticed.
_BATCH, _LENGTHS, _SIDES = 3, (11, 13, 17, 19, 23), (96, 160, 224)


class Feeding(NamedTuple):
    module: Module
    """With the sizes of its symbols."""
    inputs: dict[int, Fed]
    sizes: dict[str, int]


def listed(graph: Graph, ids: Sequence[int | None]) -> list[Operand]:
    return [operand for end in ids if end is not None and (operand := graph.operand(end))]


def order_by_name(ones: Sequence[Operand], others: Sequence[Operand]) -> list[int]:
    """Return the positions of B's ends in the order of A's: by name if they share all names."""
    names, positions = (
        [one.name for one in ones],
        {other.name: at for at, other in enumerate(others)},
    )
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


def feedings(a: Module, b: Module) -> tuple[Feeding, Feeding]:
    """Return how each module is fed, so that paired inputs are the same tensor."""
    ones, others = listed(a.main, a.main.inputs), listed(b.main, b.main.inputs)
    others = [others[at] for at in order_by_name(ones, others)]
    orders = {
        (1, position): channel_order(one.shape or (), other.shape or ())
        for position, (one, other) in enumerate(zip(ones, others, strict=False))
    }
    ends = {
        (side, at): end for side, own in enumerate((ones, others)) for at, end in enumerate(own)
    }
    modules, serials = [a, b], count()
    sizes: dict[tuple[int, int], int] = {}
    chosen: list[dict[str, int]] = [{}, {}]

    def shape_of(side: int, position: int) -> Shape | None:
        """Return an input's shape as far as it is bound, with its axes in A's order."""
        end = ends.get((side, position))
        operand = modules[side].main.operand(end.id) if end else None
        shape, order = true_shape(operand) if operand else None, orders.get((side, position))
        return (
            tuple(shape[order.index(at)] for at in range(len(order))) if shape and order else shape
        )

    # A symbol whose partner is a formula of other symbols has to wait for the second round.
    for is_last in (False, True, True):
        places = [
            (side, (position, axis), size, len(shape))
            for side, position in ends
            for shape in [shape_of(side, position) or ()]
            for axis, size in enumerate(shape)
        ]
        sizes = {place: size for _, place, size, _ in places if isinstance(size, int)} | sizes
        formulas = {
            at for _, at, size, _ in places if isinstance(size, str) and not size.isidentifier()
        }
        symbols: list[dict[str, int]] = [{}, {}]
        for side, place, size, rank in sorted(places, key=lambda entry: entry[1] not in sizes):
            if isinstance(size, str) and size.isidentifier() and (is_last or place not in formulas):
                if size not in symbols[side]:
                    symbols[side][size] = sizes.get(place, _default(place[1], rank, next(serials)))
                sizes.setdefault(place, symbols[side][size])
        for side, own in enumerate(symbols):
            modules[side] = bind_dimensions(modules[side], own) if own else modules[side]
            chosen[side] |= own
    inputs: list[dict[int, Fed]] = [{}, {}]
    for (side, position), end in ends.items():
        shape = shape_of(side, position)
        shape = shape_of(1 - side, position) if shape is None else shape
        filled = []
        for axis, size in enumerate(shape or ()):
            if not isinstance(size, int):
                size = sizes.setdefault((position, axis), _default(axis, len(shape or ()), axis))
                chosen[side][f"{end.name or f'%{end.id}'}[{axis}]"] = size
            filled.append(size)
        is_sound = (
            shape is not None
            and element_count(tuple(filled)) is not None
            and min(filled, default=0) >= 0
        )
        order = orders.get((side, position), ())
        inputs[side][end.id] = Fed(position, tuple(filled) if is_sound else None, order)
    return Feeding(modules[0], inputs[0], chosen[0]), Feeding(modules[1], inputs[1], chosen[1])


def _default(axis: int, rank: int, serial: int) -> int:
    sizes = _SIDES if rank > 3 else _LENGTHS
    return sizes[serial % len(sizes)] if axis else _BATCH
