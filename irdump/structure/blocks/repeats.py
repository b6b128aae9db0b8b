"""Finds the layers of a graph that has no names, from its structure alone.

The longest path through a network passes through every layer, and does not depend on the order in
the file. Where the labels along it repeat, each period is one layer. The other operations then
join the layer that uses them, and what several layers use stays outside:

    embed - norm - attend - add - norm - attend - add - head      the longest path
               \\    /  \\            \\    /  \\
                key    mask           key    mask                 a key joins its layer; the one
          [      layer 0      ] [      layer 1      ]             mask that both use joins none
"""

from collections import Counter
from collections.abc import Callable, Hashable
from heapq import heapify, heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from irdump.structure.blocks.periods import Stretch, stretches
from irdump.structure.blocks.wiring import Wiring

_FEWEST_COVERED = 4
# Layers that differ in their sizes are found by their types alone, where equal ones cover less.
_EQUAL_LABELS_BONUS = 1.5
_SHARED = -1
_STEP = 1 << 12


class Part(NamedTuple):
    """A layer, or what lies between two series of layers."""

    positions: list[int]
    path: list[int]
    """Those of the positions that are on the longest path."""
    series: int | None
    """The same for the layers of one series, and None for what is no layer."""


def layered(wiring: Wiring, positions: list[int]) -> tuple[list[Part], list[int]]:
    """Return the parts of those operations in order, and the operations that join none.

    The positions must have producers before consumers. With no repeats there are no parts.
    """
    path, reached = _longest_path(wiring, positions)
    series = _series(wiring, path, reached)
    if not series:
        return [], positions
    parts: list[Part] = []
    done = 0
    for number, (start, end, period) in enumerate([*series, Stretch(len(path), len(path), 1)]):
        if done < start:
            parts.append(Part([], path[done:start], None))
        parts += [Part([], path[at : at + period], number) for at in range(start, end, period)]
        done = end
    homes = _homes(wiring, positions, parts, reached)
    outside: list[int] = []
    for position in positions:
        (outside if homes[position] == _SHARED else parts[homes[position]].positions).append(
            position
        )
    if len(path) < len(positions):
        outside += _trim(wiring, parts)
    return parts, outside


def _longest_path(wiring: Wiring, positions: list[int]) -> tuple[list[int], dict[int, int]]:
    """Return the path and, for each operation, how many of the path's it is or comes after.

    Of equally long ones it is that with the most arguments: the convolutions, not the shortcut.
    """
    producers, labels, operations = wiring.producers, wiring.labels, wiring.graph.operations
    lengths: dict[int, int] = {}
    before: dict[int, int | None] = {}
    for position in positions:
        length, best = 0, None
        for producer in producers[position]:
            if lengths.get(producer, 0) > length:
                length, best = lengths[producer], producer
        lengths[position] = length + _STEP + len(operations[position].inputs)
        before[position] = best
    longest = max(lengths.values())
    last: int | None = max(
        (at for at in positions if lengths[at] == longest), key=labels.__getitem__
    )
    path = []
    while last is not None:
        path.append(last)
        last = before[last]
    path.reverse()
    reached = {position: at for at, position in enumerate(path, 1)}
    for position in positions:
        if position not in reached:
            reached[position] = max([reached.get(at, 0) for at in producers[position]], default=0)
    return path, reached


def _series(wiring: Wiring, path: list[int], reached: dict[int, int]) -> list[Stretch]:
    """Return stretches of whole periods that do not overlap. Those that cover most go first."""
    candidates = [
        (stretch, _EQUAL_LABELS_BONUS) for stretch in stretches(wiring.labels[at] for at in path)
    ]
    if not any((end - start) * bonus >= len(path) for (start, end, _), bonus in candidates):
        types = (wiring.graph.operations[at].type for at in path)
        candidates += [(stretch, 1.0) for stretch in stretches(types) if stretch.period > 1]

    def entry(stretch: Stretch, bonus: float) -> tuple[float, int, Stretch, float]:
        start, end, period = stretch
        return -bonus * ((end - start) // period * period), period, stretch, bonus

    queue = [entry(*candidate) for candidate in candidates]
    heapify(queue)
    taken = bytearray(len(path))
    chosen = []
    cuts = None
    while queue:
        _, period, (start, end, _), bonus = heappop(queue)
        whole = (end - start) // period * period
        if whole < max(2 * period, _FEWEST_COVERED):
            continue
        if taken.find(1, start, end) < 0:
            if whole < end - start:
                cuts = cuts or _cut_costs(wiring, path, reached)
                start = min(range(start, end - whole + 1), key=lambda at: cuts[at + period])
            taken[start : start + whole] = b"\1" * whole
            chosen.append(Stretch(start, start + whole, period))
            continue
        # What is left of it on either side may still be a series.
        while (start := taken.find(0, start, end)) >= 0:
            free_end = end if (busy := taken.find(1, start, end)) < 0 else busy
            heappush(queue, entry(Stretch(start, free_end, period), bonus))
            start = free_end
    return sorted(chosen)


def _cut_costs(wiring: Wiring, path: list[int], reached: dict[int, int]) -> list[tuple[int, int]]:
    """Return how bad a boundary is before each place on the path.

    A layer starts where the fewest values cross, and among such places at the fork of a residual.
    """
    changes = [0] * (len(path) + 2)
    consumers = wiring.consumers
    # An operation beside the path runs with the next one on it.
    times = {position: count + 1 for position, count in reached.items() if count}
    times |= {position: reached[position] for position in path}
    for position, first in times.items():
        last = max([times.get(consumer, 0) for consumer in consumers[position]], default=0)
        if first < last:
            changes[first] += 1
            changes[last] -= 1
    forks = [0, *(-len(consumers[position]) for position in path)]
    return list(zip(accumulate(changes), forks, strict=False))


def _homes(
    wiring: Wiring, positions: list[int], parts: list[Part], reached: dict[int, int]
) -> dict[int, int]:
    """Return the number of each operation's part, or `_SHARED`."""
    homes = {position: number for number, part in enumerate(parts) for position in part.path}
    along_path = [*homes.values(), len(parts) - 1]
    for position in reversed(positions):
        if position in homes:
            continue
        users = {homes[user] for user in wiring.consumers[position] if user in homes}
        earliest = along_path[reached[position]]
        is_on_stream = reached[position] > 0 and parts[earliest].series is not None
        if position in wiring.aliases or users == {_SHARED} or len(users) > 2:
            home = _SHARED
        elif not users or (is_on_stream and all(parts[user].series is None for user in users)):
            # Such as a cache that a layer hands out, or the gradient of its weight.
            home = earliest if reached[position] else _SHARED
        elif len(users) == 1:
            (home,) = users
        else:
            home = earliest if reached[position] and earliest in users else _SHARED
        homes[position] = home
    return homes


def _trim(wiring: Wiring, parts: list[Part]) -> list[int]:
    """Take out and return the side branches that a layer has more than most of its series."""
    operations = wiring.graph.operations
    series: dict[int | None, list[Part]] = {}
    for part in parts:
        series.setdefault(part.series, []).append(part)
    series.pop(None, None)
    removed: list[int] = []
    for layers in series.values():
        usual = sorted(layers, key=lambda layer: len(layer.positions))[(len(layers) - 1) // 2]
        for layer in layers:
            if len(layer.positions) > len(usual.positions):
                # Layers that differ in their sizes have only their types in common.
                extra = _extra(wiring, layer, usual, wiring.labels.__getitem__)
                if extra is None:
                    extra = _extra(wiring, layer, usual, lambda at: operations[at].type)
                removed += extra or ()
    return removed


def _extra(
    wiring: Wiring, layer: Part, usual: Part, label: Callable[[int], Hashable]
) -> list[int] | None:
    """Take out and return the dead ends that the usual layer lacks. None if it is not all there."""
    surplus, expected = (Counter(map(label, part.positions)) for part in (layer, usual))
    if not surplus >= expected:
        return None
    surplus -= expected
    kept, on_path = set(layer.positions), set(layer.path)
    for position in reversed(layer.positions):
        is_needed = position in on_path or not kept.isdisjoint(wiring.consumers[position])
        if surplus[label(position)] > 0 and not is_needed:
            surplus[label(position)] -= 1
            kept.remove(position)
    removed = [position for position in layer.positions if position not in kept]
    layer.positions[:] = [position for position in layer.positions if position in kept]
    return removed
