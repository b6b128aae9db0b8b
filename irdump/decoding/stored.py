"""Handles on elements that lie as bytes: in row order, at strides, sparse, or in another code."""

import math
import mmap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, product
from typing import Protocol

from irdump.errors import EncodingError
from irdump.limits import MAX_EXPANSION
from irdump.model import Contents, Operand, element_count
from irdump.model.contents import CHUNK
from irdump.model.dtypes import code_bits
from irdump.plugin.files import MappedFile

# Picking out a run of bytes takes about as long as hashing this many.
_RUN_COST = 200
_VIEW_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


class Holder(Hashable, Protocol):
    """What has bytes that are not in memory, such as a file."""

    def read(self, start: int, size: int) -> Iterator[bytes]:
        """Yield that range in pieces, or raise `ReadError`."""


Data = bytes | mmap.mmap
Bytes = Data | Holder


class Stored(Contents):
    """Elements that lie packed in a range of bytes. It keeps no file open."""

    __slots__ = ("holder", "size", "start")

    def __init__(
        self, dtype: str | None, count: int | None, data: Bytes, start: int, size: int
    ) -> None:
        super().__init__(dtype, count)
        self.holder = data.file if isinstance(data, MappedFile) else data
        self.start, self.size = start, size

    def cost(self) -> int:
        return self.size

    def key(self) -> Hashable:
        return self.dtype, self.count, self.holder, self.start, self.size

    def stored(self) -> Iterator[bytes]:
        holder, end = self.holder, self.start + self.size
        if isinstance(holder, Data):
            return (holder[at : min(at + CHUNK, end)] for at in range(self.start, end, CHUNK))
        return holder.read(self.start, self.size)


def stored_in(operand: Operand, data: Bytes, start: int, size: int) -> Stored:
    """Return the handle on a typed operand's elements, which fill that range."""
    return Stored(operand.dtype, element_count(operand.shape), data, start, size)


def raw(data: Bytes, start: int, size: int) -> Stored:
    """Return a handle on bytes of no type."""
    return Stored(None, None, data, start, size)


class Recoded(Contents):
    """Elements that a function makes from stored parts, or that are in a code that is not known."""

    __slots__ = ("parts", "recode")

    def __init__(
        self,
        parts: Sequence[Contents],
        recode: Callable[..., Iterable[bytes]] | None = None,
        count: int | None = None,
    ) -> None:
        """`recode` takes the parts and yields elements, by default as many as the first has."""
        super().__init__(parts[0].dtype, parts[0].count if count is None else count)
        self.parts, self.recode = parts, recode

    def cost(self) -> int:
        return sum(part.cost() for part in self.parts)

    def absence(self) -> str | None:
        return next(filter(None, [part.absence() for part in self.parts]), None)

    def key(self) -> Hashable:
        return self.dtype, self.count, self.recode, *[part.key() for part in self.parts]

    def stored(self) -> Iterable[bytes]:
        return chain.from_iterable(part.stored() for part in self.parts)

    def elements(self) -> Iterable[bytes]:
        if self.recode is None:
            raise EncodingError("its elements are packed in a way that irdump does not decode")
        return self.recode(*self.parts)


def translated(table: bytes, part: Contents) -> Iterator[bytes]:
    """Yield the part's bytes, each replaced by its entry in the table."""
    return (piece.translate(table) for piece in part.stored())


class Strided(Contents):
    """Elements of whole bytes that lie in `span` at strides, which count elements."""

    __slots__ = ("axes", "run", "span")

    def __init__(self, span: Stored, shape: Sequence[int], strides: Sequence[int]) -> None:
        super().__init__(span.dtype, math.prod(shape))
        self.span, self.run = span, (code_bits(span.dtype) or 8) // 8
        pairs = zip(shape, strides, strict=True)
        self.axes = [(length, stride * self.run) for length, stride in pairs if length > 1]
        # The innermost axes that are packed make one run of bytes.
        while self.axes and self.axes[-1][1] == self.run:
            self.run *= self.axes.pop()[0]

    def cost(self) -> int:
        return self.span.size + math.prod(length for length, _ in self.axes) * (
            self.run + _RUN_COST
        )

    def key(self) -> Hashable:
        return self.span.key(), self.run, *self.axes

    def stored(self) -> Iterable[bytes]:
        if not (self.axes and self.count):
            yield from self.span.stored()
            return
        data, run = b"".join(self.span.stored()), self.run
        *outer, (length, stride) = self.axes
        for indices in product(*[range(size) for size, _ in outer]):
            row = sum([index * step for index, (_, step) in zip(indices, outer, strict=True)])
            if run in _VIEW_CODES and stride and not stride % run:
                view = memoryview(data)[row : row + (length - 1) * stride + run]
                yield view.cast(_VIEW_CODES[run])[:: stride // run].tobytes()  # type: ignore[call-overload]
            else:
                yield from (
                    data[row + at * stride : row + at * stride + run] for at in range(length)
                )


def scattered(values: Contents, positions: Iterable[int], count: int | None) -> list[bytes]:
    """Return `count` elements that are zero but for the values, at their positions in row order."""
    bits, given = code_bits(values.dtype), b"".join(values.chunks())
    if not bits or bits % 8 or count is None:
        raise EncodingError("irdump does not decode a sparse tensor of that type")
    width = bits // 8
    if count * width > MAX_EXPANSION * len(given) + CHUNK:
        raise EncodingError(f"it expands over {MAX_EXPANSION} times its size, which is the limit")
    dense = bytearray(count * width)
    try:
        for start, position in zip(range(width, len(given) + 1, width), positions, strict=True):
            if not 0 <= position < count:
                raise IndexError(position)
            dense[position * width : (position + 1) * width] = given[start - width : start]
    except (IndexError, ValueError) as error:
        raise EncodingError("its sparse indices do not fit its values and its shape") from error
    return [bytes(dense)]
