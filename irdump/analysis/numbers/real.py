"""The real numbers that a tensor stands for, whatever it is stored as."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irdump.decoding.arrays import numbers, pieces
from irdump.errors import EncodingError
from irdump.model import Operand
from irdump.model.dtypes import is_block, is_float
from irdump.operators.codings import Coding, Parameter

Array = NDArray[Any]
Lookup = Callable[[Operand], Array]

# Blocks of about this many elements stay in the processor's cache between passes.
_LONGEST_ROW = 1 << 18


class RealWeight:
    """A stored tensor as a matrix, which is read a few rows at a time.

    The first `leading` axes count the rows. Each method raises `ReadError` for numbers that are
    not at hand.
    """

    def __init__(self, operand: Operand, coding: Coding | None = None) -> None:
        self.operand, self.coding = operand, coding
        self.codes = (coding and coding.codes) or operand
        self.stored_shape = tuple(size for size in self.codes.shape or () if type(size) is int)
        width = coding and coding.width
        self.shape = (*self.stored_shape[:-1], width) if width else self.stored_shape
        rank = len(self.shape)
        fitting = (at for at in range(1, rank) if math.prod(self.shape[at:]) <= _LONGEST_ROW)
        self.leading = 1 if width else next(fitting, rank)

    @property
    def is_real(self) -> bool:
        """False for integers that no scale is known for."""
        return bool(self.coding or is_float(self.operand.dtype) or is_block(self.operand.dtype))

    def blocks(self) -> Iterator[Array]:
        """Yield the matrix in order, some whole rows at a time."""
        shape, coding = self.stored_shape, self.coding
        decoder = _Decoder(coding, shape, numbers) if coding and not coding.applied else None
        first = 0
        for codes in _in_rows(pieces(self.codes), math.prod(shape[self.leading :])):
            block = widened(codes)
            if decoder:
                places = self.places(first, len(block))
                shaped = block.reshape(len(block), *shape[self.leading :])
                block = decoder(shaped, places).reshape(len(block), -1)
            yield block[:, : math.prod(self.shape[self.leading :])]
            first += len(block)

    def rows(self, width: int, count: int) -> Iterator[Array]:
        """Yield the elements as rows of any width, `count` at a time until they run out."""
        return _in_rows((block.ravel() for block in self.blocks()), width, count)

    def places(self, first: int, count: int) -> tuple[Array, ...]:
        """Return the indices of those rows along each leading axis."""
        leading = self.shape[: self.leading]
        return np.unravel_index(np.arange(first, first + count), leading) if leading else ()

    def array(self) -> Array:
        blocks = list(self.blocks())
        return np.concatenate(blocks).reshape(self.shape) if blocks else np.zeros(self.shape)


def widened(array: Array) -> Array:
    """Return the array in a type that arithmetic is quick in. Complex numbers give magnitudes."""
    if array.dtype.kind == "c":
        return np.abs(array)
    if array.dtype == np.float16:
        return array.astype(np.float32)
    return array.view(np.uint8) if array.dtype == np.bool_ else array


def decoded(codes: Array, coding: Coding, lookup: Lookup) -> Array:
    """Return the real numbers of a whole tensor. `lookup` gives those of its scales."""
    return _Decoder(coding, codes.shape, lookup)(codes, ())


class _Decoder:
    def __init__(self, coding: Coding, shape: tuple[int, ...], lookup: Lookup) -> None:
        self.coding, self.shape, self.lookup = coding, shape, lookup
        parameters = coding.zero_point, coding.scale, coding.factor
        self.zero, *self.scales = map(self._ranked, parameters)
        self.table = self.starts = None
        if coding.table:
            table = widened(lookup(coding.table))
            groups = table.shape[:-2]
            starts = np.arange(0, table.size, max(table.size // (math.prod(groups) or 1), 1))
            self.table, self.starts = table.ravel(), self._fitted(starts.reshape(groups or -1))

    def __call__(self, codes: Array, places: tuple[Array, ...]) -> Array:
        """Return the numbers of the rows at those places, or of the whole for no places."""
        try:
            if self.table is not None and self.starts is not None:
                looked_up: Array = self.table[codes + self._spread(self.starts, places)]
                return looked_up
            real: Array = codes.astype(np.float64 if codes.itemsize > 2 else np.float32)
            if self.zero is not None:
                real -= self._spread(self.zero, places)
            for scale in self.scales:
                if scale is not None:
                    real *= self._spread(scale, places)
        except (IndexError, TypeError, ValueError):
            raise _misfit() from None
        return real

    def _ranked(self, parameter: Parameter) -> Array | None:
        if parameter is None:
            return None
        if isinstance(parameter, Operand):
            return self._fitted(widened(self.lookup(parameter)))
        try:
            return self._fitted(np.array(parameter, np.float64))
        except (OverflowError, TypeError, ValueError):
            raise _misfit() from None

    def _fitted(self, entries: Array) -> Array:
        """Return the parameter with the tensor's rank."""
        rank, axis = len(self.shape), self.coding.axis
        if entries.size == 1:
            return entries.reshape((1,) * rank)
        if entries.ndim == 1 and rank > 1:
            if axis is None or not -rank <= axis < rank or entries.size != self.shape[axis]:
                raise _misfit()
            return entries.reshape([-1 if at == axis % rank else 1 for at in range(rank)])
        if entries.ndim != rank or not entries.size:
            raise _misfit()
        return entries

    def _spread(self, entries: Array, places: tuple[Array, ...]) -> Array:
        """Return the entries for those rows, in a shape that broadcasts over them."""
        steps = list(map(self._step, self.shape, entries.shape))
        if places:
            entries = entries[tuple(at // step for at, step in zip(places, steps, strict=False))]
        for axis in range(len(places) - len(self.shape), 0):
            if entries.shape[axis] not in (1, self.shape[axis]):
                entries = entries.take(np.arange(self.shape[axis]) // steps[axis], axis)
        return entries

    def _step(self, size: int, count: int) -> int:
        """Return how many elements along an axis share one of its `count` entries."""
        block = self.coding.block
        if count not in (1, size) and block > 0 and -(-size // block) <= count:
            return block
        if size % count:
            raise _misfit()
        return max(size // count, 1)


def _misfit() -> EncodingError:
    return EncodingError("its scales do not fit its shape")


def _in_rows(flat: Iterable[Array], width: int, rows: int = 0) -> Iterator[Array]:
    """Yield the same elements as matrices: of that many rows but for the last, or of any number."""
    step = width * (rows or 1)
    held: list[Array] = []
    count = 0
    for piece in flat if width else ():
        held.append(piece)
        count += piece.size
        if count >= step:
            joined = np.concatenate(held) if held[1:] else piece
            end = count - count % step
            size = step if rows else end
            yield from (joined[at : at + size].reshape(-1, width) for at in range(0, end, size))
            held, count = [joined[end:]] if end < count else [], count - end
    if count:
        yield np.concatenate(held).reshape(-1, width)
