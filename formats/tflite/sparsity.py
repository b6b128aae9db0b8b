"""The positions of a sparse tensor's values."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from irdump.decoding.elements import decode_elements
from irdump.decoding.stored import scattered
from irdump.errors import EncodingError
from irdump.model import Contents, Shape, element_count


class Level(NamedTuple):
    """One axis, in the order of traversal. A compressed one has segments and indices."""

    dense_size: int
    segments: Contents | None
    indices: Contents | None


class Sparsity(NamedTuple):
    shape: Shape
    order: Sequence[int]
    """The axes from the outermost level in. Those past the rank run inside a block."""
    block_map: Sequence[int]
    """The axis that each of those belongs to."""
    levels: Sequence[Level]

    def parts(self) -> list[Contents]:
        """Return all the segments, and then all the indices."""
        arrays = [level.segments for level in self.levels] + [
            level.indices for level in self.levels
        ]
        return list(filter(None, arrays))

    def dense(self, values: Contents, *_: Contents) -> list[bytes]:
        """Return the elements in row order, with the zeros filled in."""
        return scattered(values, self._positions(values), element_count(self.shape))

    def _positions(self, values: Contents) -> Iterator[int]:
        """Yield where each value goes. Damage raises `IndexError` or `ValueError`."""
        positions, most = [0], values.cost() + sum(part.cost() for part in self.parts())
        for level, step in zip(self.levels, self._steps(), strict=True):
            if level.segments and level.indices:
                starts, indices = _integers(level.segments), _integers(level.indices)
                if starts != sorted(starts):
                    raise ValueError(starts)
                rows = [indices[starts[at] : starts[at + 1]] for at in range(len(positions))]
                positions = [
                    position + index * step
                    for position, row in zip(positions, rows, strict=True)
                    for index in row
                ]
            elif len(positions) * level.dense_size <= most:
                positions = [
                    at + index * step for at in positions for index in range(level.dense_size)
                ]
            else:
                raise EncodingError("its sparse indices do not fit its values and its shape")
        yield from positions

    def _steps(self) -> list[int]:
        """Return how far in row order one step at each level goes."""
        sizes = [size for size in self.shape if isinstance(size, int)]
        steps = [prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        for axis in self.block_map:
            block_size = self.levels[self.order.index(len(steps))].dense_size
            steps.append(steps[axis])
            steps[axis] *= block_size
        return [steps[axis] for axis in self.order]


def _integers(array: Contents) -> list[int]:
    return decode_elements(str(array.dtype), b"".join(array.stored()), array.count or 0) or []
