"""Pairs the inputs and outputs of two graphs, and chooses the sizes that they leave open."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from irdump.model import Graph, Module, Operand, true_shape
from irdump.notation.literals import printable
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
    orders = [
        channel_order(one.shape or (), other.shape or ())
        for one, other in zip(ones, others, strict=False)
    ]
    orders += [()] * (len(others) - len(orders))
    shapes_a = [true_shape(one) for one in ones]
    shapes_b = [
        (shape and order and tuple(shape[order.index(at)] for at in range(len(order)))) or shape
        for shape, order in zip(map(true_shape, others), orders, strict=True)
    ]
    # The sizes that must be equal: those of one name, and those at one place in a pair of inputs.
    places = [
        (side, position, axis, size, len(shape))
        for side, shapes in enumerate((shapes_a, shapes_b))
        for position, shape in enumerate(shapes)
        if shape
        for axis, size in enumerate(shape)
    ]
    stated = {
        (position, axis): size for _, position, axis, size, _ in places if isinstance(size, int)
    }
    symbols: tuple[dict[str, int], dict[str, int]] = {}, {}
    for side, position, axis, size, _ in places:
        if isinstance(size, str) and size.isidentifier() and (position, axis) in stated:
            symbols[side].setdefault(size, stated[position, axis])
    serials = count()
    for side, position, axis, size, rank in places:
        if isinstance(size, str) and size.isidentifier():
            if size not in symbols[side]:
                default = _default(axis, rank, next(serials))
                symbols[side][size] = stated.get((position, axis), default)
            stated.setdefault((position, axis), symbols[side][size])
    feeds = []
    for module, ends, sizes in ((a, ones, symbols[0]), (b, others, symbols[1])):
        module = bind_dimensions(module, sizes) if sizes else module
        inputs, chosen = {}, dict(sizes)
        for position, end in enumerate(ends):
            order = orders[position] if ends is others else ()
            bound = module.main.operand(end.id)
            shape = true_shape(bound) if bound else None
            if shape is None:
                partner = (shapes_b if ends is ones else shapes_a)[position : position + 1]
                shape = partner[0] if partner else None
            elif order:
                shape = tuple(shape[order.index(at)] for at in range(len(order)))
            filled = []
            for axis, size in enumerate(shape or ()):
                if not isinstance(size, int):
                    size = stated.setdefault(
                        (position, axis), _default(axis, len(shape or ()), axis)
                    )
                    chosen[f"{printable(end.name or f'%{end.id}')}[{axis}]"] = size
                filled.append(size)
            inputs[end.id] = Fed(position, None if shape is None else tuple(filled), order)
        feeds.append(Feeding(module, inputs, chosen))
    return feeds[0], feeds[1]


def _default(axis: int, rank: int, serial: int) -> int:
    sizes = _SIDES if rank > 3 else _LENGTHS
    return sizes[serial % len(sizes)] if axis else _BATCH
