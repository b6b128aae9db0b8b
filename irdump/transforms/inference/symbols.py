"""Gives a symbol to each size that is not known, and reads those that a file states."""

import re
from collections.abc import Iterable, Iterator, Mapping

from irdump.limits import MAX_RANK
from irdump.model import Graph, Operand, Value, true_shape
from irdump.model.index import CONSTANT_ROLES, present
from irdump.operators.expressions import Expression, Size, product, symbol, symbols_of
from irdump.operators.inference.elements import small
from irdump.operators.inference.sites import Element, Tie, Type
from irdump.operators.size_text import is_open, size_of, stated_size

# Marks the symbol of a size that stays unknown: one that may differ from one trip of a loop to the
# next, or that no rule gives.
_PASSING = "n_?"


class Symbols:
    """The symbols of one module."""

    def __init__(self, main: Graph, labels: Mapping[str, Size]) -> None:
        """`labels` gives the sizes that some texts in the inputs' shapes stand for."""
        self.labels = labels
        self.inputs = {
            operand.id: self._input_type(operand)
            for operand in filter(None, map(main.operand, present(main.inputs)))
        }
        shapes = [type.shape or () for type in self.inputs.values()]
        self.given = {name for shape in shapes for size in shape for name in symbols_of(size or 0)}
        """Those of the model's inputs."""
        self.taken = set(self.given)
        self.made: dict[str, tuple[str, int]] = {}
        """For each of the others, the graph and the id of the operand that has it first."""
        self._passing = 0

    def _input_type(self, operand: Operand) -> Type:
        type = stated_type(operand)
        if type.shape is None:
            return type
        sizes = [
            symbol(axis_name(operand, axis)) if size is None else self.labels.get(str(text), size)
            for axis, (size, text) in enumerate(zip(type.shape, operand.shape or (), strict=False))
        ]
        return type._replace(shape=tuple(sizes))

    def completed(self, type: Type, operand: Operand, graph: str, source: str | None) -> Type:
        """Return the type with the stated size, or else a new symbol, for each that is unknown.

        `source` is the operator whose data decide those sizes, or None if they are only not known.
        """
        if type.shape is None or not any(map(is_open, type.shape)):
            return type
        stated = operand.shape if len(operand.shape or ()) == len(type.shape) else None
        sizes: list[Size | None] = []
        for axis, size in enumerate(type.shape):
            if is_open(size):
                size = stated_size(stated[axis]) if stated else None
                if size is None:
                    size = self._symbol(source, operand.id) if source else self._passing_symbol()
                for name in symbols_of(size) - self.taken:
                    self.taken.add(name)
                    self.made[name] = graph, operand.id
            sizes.append(size)
        return type._replace(shape=tuple(sizes))

    def _passing_symbol(self) -> Size:
        self._passing += 1
        return symbol(f"{_PASSING}{self._passing}")

    def _symbol(self, stem: str, operand_id: int) -> Size:
        """Return `n_nonzero_12` for a size of %12, which a NonZero gives."""
        word = re.sub("[^a-z0-9]", "", stem.lower().removesuffix(".default").rpartition(".")[2])
        name = first = f"n_{word[:20]}_{operand_id}".replace("-", "_").replace("__", "_")
        count = 1
        while name in self.taken:
            count += 1
            name = f"{first}_{count}"
        return symbol(name)


def is_passing(size: Element) -> bool:
    return isinstance(size, Expression) and _PASSING in size.text


def lasting(type: Type) -> Type:
    """Return the type without the sizes that stay unknown, and without its elements."""
    if not type.shape or not any(map(is_passing, type.shape)):
        return type._replace(elements=None) if type.elements else type
    return Type(type.dtype, tuple(None if is_passing(size) else size for size in type.shape))


def axis_name(operand: Operand, axis: int) -> str:
    """Return `input_ids_1` for the second size of an input that has no name for it."""
    stem = re.sub(
        r"\W+", "_", (operand.name or "").removeprefix("serving_default_").partition(":")[0]
    )
    return f"{stem if stem[:1].isalpha() else f'input{operand.id}'}_{axis}"


def stated_type(operand: Operand) -> Type:
    """Return the type as the file states it, with the value of a small constant."""
    stated = true_shape(operand)
    shape = None if stated is None or len(stated) > MAX_RANK else tuple(map(stated_size, stated))
    is_fixed = operand.role in CONSTANT_ROLES and not operand.quantization
    if operand.value is None or not is_fixed or (sizes := small(shape)) is None:
        return Type(operand.dtype, shape)
    elements = tuple(_numbers(operand.value))
    return Type(operand.dtype, shape, elements if len(elements) == product(sizes) else None)


def _numbers(value: Value) -> Iterator[Element]:
    waiting = [value]
    while waiting:
        if isinstance(part := waiting.pop(), list):
            waiting += reversed(part)
        else:
            yield part + 0 if isinstance(part, int | float) else None


def compound_labels(main: Graph) -> dict[str, Size]:
    """Return a symbol of its own for each size of an input that is written as arithmetic.

    Exporters label a decoder's mask `past + 1`, however many tokens it is run with.
    """
    shapes = [
        operand.shape or () for operand in filter(None, map(main.operand, present(main.inputs)))
    ]
    texts = {size for shape in shapes for size in shape if isinstance(size, str)}
    return {text: symbol(text) for text in texts if size_of(text) != symbol(text)}


def solved_labels(labels: Mapping[str, Size], ties: Iterable[Tie]) -> dict[str, Size]:
    """Return the size that the model needs each of those labels to be, where it needs one."""
    solved: dict[str, Size] = {}
    for tie in ties:
        for one, other in ((tie.one, tie.other), (tie.other, tie.one)):
            atom = one.atom if isinstance(one, Expression) else None
            options = atom.arguments if atom and atom.kind == "min" else (one,)
            if labels.keys().isdisjoint(symbols_of(other)) and not is_passing(other):
                for text in labels.keys() - solved.keys():
                    if labels[text] in options:
                        solved[text] = other
    return solved
