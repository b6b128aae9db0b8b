"""The inputs of a run: those that the user gave, and seeded ones that fit their use."""

import re
import warnings
from collections.abc import Mapping

import numpy as np

from irdump.analysis.numbers.real import Array, widened
from irdump.analysis.numbers.recording import Recording, fits, keys_in
from irdump.analysis.numbers.uses import Use, use_of
from irdump.decoding.elements import STRUCT_CODES
from irdump.errors import IrdumpWarning, UsageError
from irdump.model import Graph, Module, Operand
from irdump.model.dtypes import is_float
from irdump.model.index import present
from irdump.notation.brief import named
from irdump.notation.literals import format_type, quote
from irdump.transforms.dimensions import bind_dimensions, dimension_names

Inputs = dict[int, Array]
"""Real numbers, by the ids of the inputs."""

_BATCH, _LENGTH = 1, 32


def fed_operands(graph: Graph) -> list[Operand]:
    """Return the inputs that a caller has to give."""
    operands = filter(None, map(graph.operand, dict.fromkeys(present(graph.inputs))))
    return [each for each in operands if each.contents is None and each.value is None]


def given_inputs(model: Recording, arrays: Mapping[str, Array], name: str) -> Inputs:
    """Return the inputs among the arrays, which go by name or else by their order."""
    operands, keys = fed_operands(model.graph), keys_in(model.graph, arrays)
    if not any(operand.id in keys for operand in operands):
        in_order = [f"arr_{at}" for at in range(len(operands))]
        listed = list(arrays) if len(arrays) == len(operands) == 1 else in_order
        keys = {one.id: key for one, key in zip(operands, listed, strict=True) if key in arrays}
    lacking = [operand for operand in operands if operand.id not in keys]
    strangers = sorted(arrays.keys() - keys.values())
    if lacking and strangers:
        wanted = ", ".join(quote(operand.name or f"%{operand.id}") for operand in operands)
        raise UsageError(f"{name}: {quote(strangers[0])} is no input; the inputs are {wanted}")
    if lacking:
        seeded = ", ".join(map(named, lacking))
        warnings.warn(f"{name}: lacks {seeded}, which is seeded", IrdumpWarning, stacklevel=2)
    fed = {
        f"%{number}": arrays[key] for number, key in keys.items() if number in model.graph.inputs
    }
    own = Recording(model.module, fed)
    given = {}
    for operand in operands:
        if operand.id in keys and (array := own.real(operand.id)) is not None:
            if not fits(operand.shape, array.shape):
                shapes = format_type(None, array.shape), format_type(None, operand.shape)
                raise UsageError(f"{name}: {named(operand)} is {shapes[0]}, and not {shapes[1]}")
            given[operand.id] = array
    return given


def input_sizes(graph: Graph, inputs: Mapping[int, Array]) -> dict[str, int]:
    """Return the size that those inputs give to each symbol."""
    return {
        symbol: size
        for operand in fed_operands(graph)
        if operand.id in inputs
        for symbol, size in zip(operand.shape or (), inputs[operand.id].shape, strict=False)
        if isinstance(symbol, str)
    }


def completed(model: Recording, given: Inputs, uses: Mapping[int, Use] | None = None) -> Inputs:
    """Return all the inputs: those that are given, and the others seeded."""
    inputs = dict(given)
    shapes = _shapes(model.module, input_sizes(model.graph, given))
    for at, operand in enumerate(fed_operands(model.graph)):
        if operand.id in inputs:
            continue
        if (shape := shapes.get(operand.id)) is None or _numpy_type(operand) is None:
            typed = "has no stated rank" if shape is None else f"is {operand.dtype or 'untyped'}"
            raise UsageError(f"{named(operand)} cannot be seeded, since it {typed}; give --inputs")
        use = (uses or {}).get(operand.id) or use_of(model, operand)
        inputs[operand.id] = _seeded(operand, shape, use, np.random.default_rng(at))
    return inputs


def _shapes(module: Module, sizes: dict[str, int]) -> dict[int, tuple[int, ...]]:
    """Return the inputs' shapes. An open size is 1 on the first of several axes, and else 32."""
    operands = fed_operands(module.main)
    ends = Module(graphs=[Graph(inputs=[each.id for each in operands], operands=operands)])
    firsts = {operand.shape[0] for operand in operands if operand.shape and operand.shape[1:]}
    ranges = module.main.attrs.get("ranges")
    chosen = {}
    for symbol in filter(re.compile(r"[\w.]+").fullmatch, dimension_names(ends)):
        size = _BATCH if symbol in firsts else _LENGTH
        match ranges.get(symbol) if isinstance(ranges, dict) else None:
            case [low, high]:
                size = min(max(size, low or 0), high or max(size, low or 0))
        chosen[symbol] = sizes.get(symbol, size)
    shapes = {}
    for operand in bind_dimensions(ends, chosen).main.operands:
        if (shape := operand.shape) is not None:
            usual = [_BATCH if at == 0 and shape[1:] else _LENGTH for at in range(len(shape))]
            shapes[operand.id] = tuple(
                size if isinstance(size, int) and size >= 0 else sizes.get(str(size), default)
                for size, default in zip(shape, usual, strict=True)
            )
    return shapes


def _seeded(
    operand: Operand, shape: tuple[int, ...], use: Use, random: np.random.Generator
) -> Array:
    if use.rows:
        return np.array(random.integers(use.rows, size=shape))
    is_named_mask = re.search("(?i)(?<![a-z])mask(?![a-z])", operand.name or "")
    if use.fill is not None or is_named_mask:
        return np.full(shape, 1 if use.fill is None else use.fill)
    if use.limits and use.limits[0] < 0 and not use.must_be_positive:
        # Centred data seldom reach their extremes. Even numbers would overdrive the later ranges.
        low, high = use.limits
        centred = random.normal((low + high) / 2, (high - low) / 7, shape)
        return np.array(np.clip(centred, low, high), np.float32)
    if use.limits or use.must_be_positive:
        return np.array(random.uniform(*use.limits or (0.5, 1.5), shape), np.float32)
    if operand.dtype in ("u8", "i8"):
        bounds = np.iinfo(STRUCT_CODES[operand.dtype])
        return np.array(random.integers(bounds.min, bounds.max + 1, shape))
    if is_float(operand.dtype) or str(operand.dtype).startswith("c"):
        return np.array(random.standard_normal(shape), np.float32)
    return np.ones(shape, np.int64)


def _numpy_type(operand: Operand) -> str | None:
    others = {"bf16": "f", "c64": "F", "c128": "D"}
    return (STRUCT_CODES | others).get(operand.dtype or "")


def as_stored(model: Recording, inputs: Inputs) -> Inputs:
    """Return the inputs in the types that the model takes, quantised where it wants that."""
    stored = {}
    for operand in fed_operands(model.graph):
        array, kind = inputs[operand.id], np.dtype(_numpy_type(operand) or inputs[operand.id].dtype)
        if kind.kind in "iu" and (limits := model.limits(operand.id)):
            bounds = np.iinfo(kind)
            share = (np.clip(array, *limits) - limits[0]) / (limits[1] - limits[0])
            array = np.rint(bounds.min + share * (bounds.max - bounds.min))
        with np.errstate(all="ignore"):
            stored[operand.id] = np.asarray(array).astype(kind, order="C")
        if kind.kind in "biu" and not np.array_equal(widened(stored[operand.id]), array):
            raise UsageError(f"{named(operand)} is {operand.dtype}, which cannot hold its input")
    return stored
