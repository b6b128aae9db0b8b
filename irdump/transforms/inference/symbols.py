"""Gives a symbol to each size that is not known, and reads those that a file states."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod

from irdump.decoding.weights import shown_elements
from irdump.errors import ReadError
from irdump.limits import MAX_RANK
from irdump.model import Graph, Operand, Value, true_shape
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES, present
from irdump.operators.expressions import Expression, Size, symbol, symbols_of
from irdump.operators.inference.elements import small
from irdump.operators.inference.sites import Element, Held, Type
from irdump.operators.schemas import plain_dtype
from irdump.operators.size_text import dimension_of, is_open, stated_size

# Marks the symbol of a size that stays unknown: one that may differ from one trip of a loop to the
# next, or that no rule gives.
_PASSING = "n_?"
_CONTAINER = re.compile(r"(?:sequence|optional)<(sequence<[^<>]*>|[^<>]*)>")
_TENSOR = re.compile(r"(\w+)(?:\[([^()]*)\])?")
# A float constant that bears on a shape has no more than a scale for each axis.
_MOST_FLOATS = 8


class Symbols:
    """The symbols of one module."""

    def __init__(self, main: Graph, labels: Mapping[str, Size]) -> None:
        """`labels` gives the sizes that some texts in the inputs' shapes stand for."""
        self.labels = labels
        self.inputs: dict[int | None, Type] = {
            operand.id: self._input_type(operand)
            for operand in filter(None, map(main.operand, present(main.inputs)))
        }
        shapes = [type.shape or () for type in self.inputs.values()]
        self.given = {name for shape in shapes for size in shape for name in symbols_of(size or 0)}
        """Those of the model's inputs."""
        self.taken = set(self.given)
        self._uses: Counter[str] = Counter()
        self.count = 0
        """How many sizes have been given a symbol or a stated one."""

    def _input_type(self, operand: Operand) -> Type:
        type = stated_type(operand)
        if type.shape is None:
            return type
        sizes = [
            symbol(axis_name(operand, axis)) if size is None else self.labels.get(str(text), size)
            for axis, (size, text) in enumerate(zip(type.shape, operand.shape or (), strict=False))
        ]
        return type._replace(shape=tuple(sizes))

    def completed(self, type: Type, operand: Operand, source: str | None) -> Type:
        """Return the type with the stated size, or else a new symbol, for each that is unknown.

        `source` is the operator whose data decide those sizes, or None if they are only not known.
        """
        if type.shape is None or not any(map(is_open, type.shape)):
            return type
        stated = operand.shape if len(operand.shape or ()) == len(type.shape) else None
        sizes: list[Size | None] = []
        for axis, size in enumerate(type.shape):
            if is_open(size):
                self.count += 1
                size = stated_size(stated[axis]) if stated else None
                # Nothing makes a size that the data decide equal to another of the same label.
                if size is None or (source and not self.taken.isdisjoint(symbols_of(size))):
                    passing = symbol(f"{_PASSING}{self.count}")
                    size = self._symbol(source, operand.id) if source else passing
                self.taken |= symbols_of(size)
            sizes.append(size)
        return type._replace(shape=tuple(sizes))

    def _symbol(self, stem: str, operand_id: int) -> Size:
        """Return `n_nonzero_12` for a size of %12, which a NonZero gives."""
        word = re.sub("[^a-z0-9]", "", stem.lower().removesuffix(".default").rpartition(".")[2])
        name = first = f"n_{word[:20]}_{operand_id}".replace("-", "_").replace("__", "_")
        while name in self.taken:
            self._uses[first] += 1
            name = f"{first}_{self._uses[first] + 1}"
        return symbol(name)


def is_passing(size: Element) -> bool:
    """Return whether it rests on a size that stays unknown, whose symbol no report shows."""
    return isinstance(size, Expression) and _PASSING in size.text


def lasting(type: Type) -> Type:
    """Return the type without the sizes that stay unknown, and without its elements."""
    if held := type.held:
        length = None if is_passing(held.length) else held.length
        items = held.items and tuple(map(lasting, held.items))
        return Type(type.dtype, held=Held(held.common and lasting(held.common), length, items))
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
    if stated is None and _CONTAINER.fullmatch(operand.dtype or ""):
        return _parsed(operand.dtype or "")
    shape = None if stated is None or len(stated) > MAX_RANK else tuple(map(stated_size, stated))
    is_fixed = operand.role in CONSTANT_ROLES and not operand.quantization
    if not is_fixed or (sizes := small(shape)) is None:
        return Type(operand.dtype, shape)
    if is_float(operand.dtype) and prod(sizes) > _MOST_FLOATS:
        return Type(operand.dtype, shape)
    value = _stored_value(operand, prod(sizes)) if operand.value is None else operand.value
    elements = () if value is None else tuple(_numbers(value))
    return Type(operand.dtype, shape, elements if len(elements) == prod(sizes) else None)


def _stored_value(operand: Operand, count: int) -> Value:
    """Return the elements that a listing leaves unread, in a side file or for their number."""
    contents, dtype = operand.contents, operand.dtype
    is_size = dtype in ("i32", "i64", "bool") or is_float(dtype)
    if not (contents and is_size) or operand.layout or contents.cost() > 64 * count:
        return None
    try:
        return shown_elements(dtype, next(contents.chunks(), b""), count)
    except ReadError:
        return None


def _parsed(text: str) -> Type:
    """Return the type of `sequence<f32[n,3]>`. There, `n` may differ from item to item."""
    if container := _CONTAINER.fullmatch(text):
        return Type(plain_dtype(text), held=Held(_parsed(container[1])))
    tensor = _TENSOR.fullmatch(text)
    if tensor is None or tensor[2] is None:
        return Type(tensor[1] if tensor else None)
    sizes = tensor[2].split(",") if tensor[2] else []
    return Type(
        tensor[1], tuple(int(at) if at.isdecimal() and not at[18:] else None for at in sizes)
    )


def spelled_dtype(type: Type) -> str | None:
    """Return the element type, or a container's with the shape of what it holds."""
    content = type.held and type.held.common
    if not (content and type.dtype and (container := _CONTAINER.fullmatch(type.dtype))):
        return type.dtype
    content = lasting(content._replace(dtype=container[1]))
    sizes = ",".join(
        "?" if size is None else str(dimension_of(size)) for size in content.shape or ()
    )
    inner = spelled_dtype(content) if content.shape is None else f"{content.dtype}[{sizes}]"
    return f"{type.dtype.partition('<')[0]}<{inner}>"


def _numbers(value: Value) -> Iterator[Element]:
    waiting = [value]
    while waiting:
        if isinstance(part := waiting.pop(), list):
            waiting += reversed(part)
        else:
            yield part + 0 if isinstance(part, int | float) else None
