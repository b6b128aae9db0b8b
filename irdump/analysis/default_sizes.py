"""The sizes at which figures are given for a model whose symbols are not bound."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cache

from irdump.model import Dimension, Module, Operand, Operation, byte_size, true_shape
from irdump.model.index import present
from irdump.operators import dialect_of
from irdump.operators.expressions import Size, substituted, symbols_of
from irdump.operators.size_text import stated_size

_BY_NAME = ((re.compile("(?i)past|cache"), 0), (re.compile("(?i)batch"), 1))
_IMAGE, _CHANNELS, _OTHER = 224, 3, 128
_MOST_DOUBLINGS = 12


def default_sizes(module: Module) -> dict[str, int]:
    """Return a size for each symbol in the module's shapes, those of the inputs first.

    A batch is 1, a cache empty, an image's side 224 and all else 128. Where that leaves some tensor
    empty, as a model of raw audio would, the last two are doubled until none is. A symbol that the
    model fixes has a size at which it runs.
    """
    shapes = {true_shape(operand) for graph in module.graphs for operand in graph.operands}
    texts = {size for shape in shapes for size in shape or () if isinstance(size, str)}
    stated = [size for size in map(stated_size, sorted(texts)) if size is not None]
    sizes: dict[str, int] = {}
    for operand in filter(None, map(module.main.operand, present(module.main.inputs))):
        shape = true_shape(operand) or ()
        for axis, size in enumerate(map(stated_size, shape)):
            for name in sorted(symbols_of(size or 0)):
                sizes.setdefault(name, _default(name, axis, len(shape)))
    for name in sorted(frozenset[str]().union(*map(symbols_of, stated)) - sizes.keys()):
        sizes[name] = _default(name, 1, 2)
    fixed = _fixed(module, sizes) if sizes else {}
    sizes |= fixed
    for doublings in range(_MOST_DOUBLINGS):
        grown = {name: size << doublings * (size > _CHANNELS) for name, size in sizes.items()}
        grown |= fixed
        probe = {name: max(size, 1) for name, size in grown.items()}
        if all(at_sizes(size, probe) > 0 for size in stated):
            return grown
    return sizes


def _fixed(module: Module, defaults: dict[str, int]) -> dict[str, int]:
    """Return the sizes of the symbols that the model fixes, each by itself."""
    from irdump.transforms.inference.fixed import fixed_sizes
    from irdump.transforms.inference.modules import inferred

    dialect = dialect_of(module)
    sizes = {}
    for size, value, *_ in fixed_sizes(inferred(module, dialect)) if dialect.table else ():
        [name, *others] = symbols_of(size)
        if not others and name in defaults:
            sizes[name] = _solution(size, name, value, defaults[name])
    return sizes


def _solution(size: Size, name: str, value: int, default: int) -> int:
    """Return the default, or else the roundest number, at which a growing size has that value."""

    def at(number: int) -> int:
        return at_sizes(size, {name: number})

    lowest = bisect_left(range(1 << 32), value, 1, key=at)
    rounded = [-(-lowest >> bits) << bits for bits in reversed(range(12))]
    return next((number for number in (default, *rounded) if at(number) == value), default)


def at_default_sizes(
    module: Module, known: dict[str, int] | None = None
) -> tuple[Module, dict[str, int]]:
    """Return the module with numbers in every shape that needs them to have bytes, and the sizes.

    A tensor that a file or its plan gives a size keeps its symbols. `known` is `default_sizes`.
    """
    sizes = default_sizes(module) if known is None else known
    used: set[str] = set()

    @cache
    def bound(dimension: Dimension) -> Dimension:
        size = stated_size(dimension)
        used.update(symbols_of(size or 0))
        return dimension if size is None else at_sizes(size, sizes)

    def sized(operand: Operand) -> Operand:
        shape = true_shape(operand) or ()
        if str not in map(type, shape) or byte_size(operand) is not None:
            return operand
        if operand.inferred_shape is None:
            return replace(operand, shape=tuple(map(bound, shape)))
        return replace(operand, inferred_shape=tuple(map(bound, shape)))

    if sizes:
        graphs = [replace(at, operands=list(map(sized, at.operands))) for at in module.graphs]
        module = replace(module, graphs=graphs)
    return module, {name: size for name, size in sizes.items() if name in used}


def sources_of_sizes(module: Module, names: Set[str]) -> Iterator[tuple[str, Operation]]:
    """Yield each of those symbols that no input has, with the first operation that gives it."""
    left = set(names)
    for operand in filter(None, map(module.main.operand, present(module.main.inputs))):
        left -= _symbols_in(operand)
    for graph in module.graphs:
        for operand in graph.operands if left else ():
            if (new := left & _symbols_in(operand)) and (producer := graph.producer(operand.id)):
                left -= new
                yield from ((name, producer) for name in sorted(new))


def _symbols_in(operand: Operand) -> frozenset[str]:
    texts = [size for size in true_shape(operand) or () if isinstance(size, str)]
    return frozenset[str]().union(*(symbols_of(stated_size(text) or 0) for text in texts))


def _default(name: str, axis: int, rank: int) -> int:
    for pattern, size in _BY_NAME:
        if pattern.search(name):
            return size
    if axis == 0 < rank - 1:
        return 1
    return _OTHER if rank != 4 else _CHANNELS if "chan" in name.lower() else _IMAGE


def at_sizes(size: Size, sizes: dict[str, int]) -> int:
    """Return the number that it comes to, which is never negative."""
    if isinstance(size, int):
        return size
    try:
        number = substituted(size, {name: sizes.get(name, _OTHER) for name in symbols_of(size)})
    except ZeroDivisionError:
        return 0
    return max(number, 0) if isinstance(number, int) else 0
