"""Finds a decoder's KV cache by what is done with it.

A cache is a tensor that the caller or the model keeps between runs. New tokens are joined to it or
written into it, the result is kept in turn, and attention reads that.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from irdump.model import Graph, Operand, byte_size, true_shape
from irdump.model.index import Index, present
from irdump.model.nesting import Nesting, Use
from irdump.model.walks import reach
from irdump.operators.calls import Call
from irdump.operators.constants import Constants
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import (
    Attention,
    Concatenate,
    Contraction,
    Conversion,
    Einsum,
    Elementwise,
    Gather,
    Rearrangement,
    Scatter,
)

# On its way to a product, a cache is repeated for each group of heads, transposed and scaled.
_FURTHEST, _MOST_READERS = 10, 8


@dataclass(slots=True)
class Cache:
    graph: str
    """The graph that adds the new tokens."""
    operands: list[int]
    """The keys and values there, with the new tokens in them."""
    bytes: int | None
    bytes_per_token: int | None
    """What one more token of one sequence adds."""


class _Grown(NamedTuple):
    """A cache with the new tokens in it, and the axis along which the tokens lie."""

    operand: Operand
    axis: int | None


def kv_cache(dialect: Dialect, constants: Constants) -> Cache | None:
    """Return the cache of the first graph that has one. The module's sizes should be numbers."""
    nesting = Nesting(dialect.module)
    for graph in nesting.graphs.values():
        kept = [operand for operand in graph.operands if _is_kept(graph, operand, nesting)]
        finder = _Finder(graph, dialect, constants)
        grown = {old.id: list(finder.grown(old)) for old in kept}
        parts = {part.operand.id: part for parts in grown.values() for part in parts}
        if parts:
            main = dialect.module.main
            names = {operand.name for operand in kept if grown[operand.id]} - {None}
            given = filter(None, map(main.operand, present(main.inputs)))
            others = (
                true_shape(operand) or ()
                for operand in given
                if operand.name not in names and not (graph is main and grown.get(operand.id))
                if operand.role == "input"
            )
            batch = next((shape[0] for shape in others if len(shape) > 1), 1)
            return Cache(
                graph.name,
                list(parts),
                _sum([byte_size(part.operand) for part in parts.values()]),
                _sum([_token_bytes(part, batch) for part in parts.values()]),
            )
    return None


def _is_kept(graph: Graph, operand: Operand, nesting: Nesting) -> bool:
    """Return whether it comes from outside the model, and has room for tokens and their heads."""
    if operand.role not in ("input", "state", "capture") or len(true_shape(operand) or ()) < 3:
        return False
    source = nesting.source(Use(graph, operand.id, 0))
    outer = source.graph.operand(source.operand_id)
    is_given = outer is not None and outer.role in ("input", "state")
    return is_given and source.graph.name in nesting.top_level


def _sum(sizes: list[int | None]) -> int | None:
    return None if None in sizes else sum(filter(None, sizes))


def _token_bytes(part: _Grown, batch: object) -> int | None:
    shape, size = true_shape(part.operand) or (), byte_size(part.operand)
    if not size or part.axis is None or not -len(shape) <= part.axis < len(shape):
        return None
    axis = part.axis % len(shape)
    length = shape[axis]
    sequences = batch if isinstance(batch, int) and batch in shape[:axis][:2] else 1
    return size // (length * sequences) if isinstance(length, int) and length * sequences else None


class _Finder:
    def __init__(self, graph: Graph, dialect: Dialect, constants: Constants) -> None:
        self.graph, self.dialect, self.constants = graph, dialect, constants
        self.index = graph.derived(Index)
        self.outputs = set(graph.outputs)

    def grown(self, old: Operand) -> Iterator[_Grown]:
        """Yield what the operand becomes with the new tokens, if it is a cache."""
        for value in sorted(reach([old.id], self._moved, _FURTHEST)):
            for call, meaning in self._readers(value):
                part = _with_tokens(call, meaning, value)
                if part is None or self._adds_nothing(call, meaning, value):
                    continue
                later = reach([part.operand.id], self._moved, _FURTHEST)
                is_kept = old.role == "state" or not self.outputs.isdisjoint(later)
                if is_kept and (isinstance(meaning, Attention) or self._is_attended(part.operand)):
                    yield part

    def _readers(self, value: int) -> Iterator[tuple[Call, object]]:
        for position in self.index.readers.get(value, [])[:_MOST_READERS]:
            call = Call(self.graph, self.graph.operations[position], self.index.operands)
            yield call, self.dialect.meanings(self.graph)[position]

    def _moved(self, value: int, may_scale: bool = False) -> Iterator[int]:
        """Yield the tensors that hold the same numbers in another order or type."""
        for call, meaning in self._readers(value):
            data = meaning.data if isinstance(meaning, Rearrangement | Gather) else 0
            is_moved = isinstance(meaning, Rearrangement | Gather | Conversion)
            is_moved = is_moved and value in call.operation.inputs[data:][:1]
            is_scaled = may_scale and isinstance(meaning, Elementwise | Concatenate)
            if is_moved or is_scaled or self._adds_nothing(call, meaning, value):
                yield from present(call.operation.outputs[:_MOST_READERS])

    def _adds_nothing(self, call: Call, meaning: object, value: int) -> bool:
        """Return whether it joins the value to no more than constants, such as an empty tensor."""
        if not isinstance(meaning, Concatenate) or len(call.operation.inputs) > _MOST_READERS:
            return False
        others = set(present(call.operation.inputs)) - {value}
        return all(self.constants.is_constant(self.graph, other) for other in others)

    def _is_attended(self, operand: Operand) -> bool:
        """Return whether it is multiplied by something that is no weight."""
        for value in reach([operand.id], lambda at: self._moved(at, may_scale=True), _FURTHEST):
            for call, meaning in self._readers(value):
                if isinstance(meaning, Attention | Contraction | Einsum):
                    factors = filter(None, map(call.input, meaning.factors))
                    if not any(self.constants.is_constant(self.graph, at.id) for at in factors):
                        return True
        return False


def _with_tokens(call: Call, meaning: object, value: int) -> _Grown | None:
    """Return the result in which the operation adds to the value, or None."""
    inputs, result = call.operation.inputs, call.output()
    if isinstance(meaning, Attention) and meaning.past is not None:
        # The keys and the values go in and come out side by side, or as one tensor.
        caches = inputs[meaning.past :][:2]
        result = call.output(1 + caches.index(value)) if value in caches else None
        return _Grown(result, -2) if result and len(true_shape(result) or "????") > 3 else None
    if result and isinstance(meaning, Concatenate) and not meaning.stacks:
        first = (meaning.parts or (0,))[0]
        axis = meaning.axis if isinstance(meaning.axis, int) else None
        return _Grown(result, axis) if value in inputs[first:][:1] else None
    if result and isinstance(meaning, Scatter) and inputs[0] == value:
        whole = call.stated_shape(0)
        new = call.stated_shape(getattr(meaning.updates, "position", 0))
        axes = [at for at, sizes in enumerate(zip(whole, new, strict=False)) if len({*sizes}) > 1]
        return _Grown(result, axes[0] if len(axes) == 1 and len(new) == len(whole) else None)
    return None
