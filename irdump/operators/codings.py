"""How the integers of a quantised tensor stand for real numbers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from irdump.decoding.stored import Recoded
from irdump.decoding.weights import contents_of
from irdump.model import Graph, Operand, Value, element_count
from irdump.model.dtypes import is_float
from irdump.operators.calls import Call, Input, Scalar, calls
from irdump.operators.meanings import Gather, Quantize, Rearrangement
from irdump.operators.meanings.arithmetic import Quantization

if TYPE_CHECKING:
    from irdump.operators.dialect import Dialect

Parameter = Operand | Value


class Coding(NamedTuple):
    """`real = (code - zero_point) * scale * factor`, or `table[code]`.

    A parameter is one number, a list along `axis`, or has the tensor's rank and an entry for each
    block of it.
    """

    scale: Parameter = None
    zero_point: Parameter = None
    axis: int | None = None
    block: int = 0
    """The elements that share an entry along an axis, where the sizes may not divide evenly."""
    factor: Parameter = None
    table: Operand | None = None
    """Its last axis but one has the numbers, and those before it are blocks of the tensor."""
    codes: Operand | None = None
    """The tensor with its true type and shape, where it is stored as bytes."""
    width: int | None = None
    """How many columns of `codes` count, where the rest are padding."""
    packed: str | None = None
    """The narrow type of which each stored integer holds several. It may be all that is known."""
    applied: tuple[Operand, ...] = ()
    """The scales and the like, where the contents of `codes` give the real numbers already."""

    @property
    def is_per_tensor(self) -> bool:
        """Whether one scale is known to serve all the elements."""
        if isinstance(self.scale, Operand):
            return element_count(self.scale.shape) == 1
        return isinstance(self.scale, int | float)


Codings = dict[int | None, Coding]


def codings(graph: Graph, dialect: "Dialect") -> Codings:
    """Return the coding of each operand that the graph shows one for, by its id."""
    named = {operand.name: operand for operand in graph.operands}
    known: Codings = {}
    meanings = dialect.meanings(graph)
    # Backwards, since rows may be picked out of a weight before they are dequantised.
    for call, meaning in reversed(list(zip(calls(graph), meanings, strict=True))):
        for operand_id, shown in dialect.codings(call).items():
            if shown.scale is not None or shown.table:
                known[operand_id] = shown
        if isinstance(meaning, Quantization) and meaning.scale is not None:
            coded = call.output() if isinstance(meaning, Quantize) else call.input(0)
            scale, zero = _given(call, meaning.scale), _given(call, meaning.zero_point)
            axis = meaning.axis if isinstance(meaning.axis, int) else None
            block = meaning.block if isinstance(meaning.block, int) else 0
            known[coded and coded.id] = Coding(scale, zero, axis, block)
        elif isinstance(meaning, Gather | Rearrangement):
            data, result = call.input(meaning.data), call.output()
            if data and result and result.id in known and known[result.id].is_per_tensor:
                known.setdefault(data.id, known[result.id])
    for operand in graph.operands:
        if operand.quantization and (coding := _stated(graph, operand, named)):
            known[operand.id] = coding
    known.pop(None, None)
    return known


def packed_in(operands: Iterable[Operand | None], dtype: str | None) -> Codings:
    """Return codings that say only that those operands pack that type, if there is one."""
    return {operand.id: Coding(packed=dtype) for operand in operands if operand} if dtype else {}


def scale_ids(coded: Codings) -> set[int]:
    """Return the operands that hold the scales, the zero points or the groups of others."""
    parts = (part for at in coded.values() for part in (at.scale, at.zero_point, *at.applied))
    return {part.id for part in parts if isinstance(part, Operand)}


def unpacked(operand: Operand, dtype: str, shape: tuple[int, ...]) -> Operand:
    """Return the operand that the bytes of this one make, in that type and shape."""
    stored, contents = contents_of(operand), None
    if stored:
        contents = Recoded([stored], lambda part: part.chunks(), element_count(shape))
        contents.dtype = dtype
    return replace(operand, dtype=dtype, shape=shape, value=None, contents=contents)


def _given(call: Call, scalar: Scalar) -> Parameter:
    return call.input(scalar.position) if isinstance(scalar, Input) else scalar


def _stated(graph: Graph, operand: Operand, named: dict[str | None, Operand]) -> Coding | None:
    """Return the coding in the operand's `quantization`, which may name other operands."""
    entries = operand.quantization or {}

    def entry(*keys: str) -> Parameter:
        value = next((entries[key] for key in keys if key in entries), None)
        return named.get(value) if isinstance(value, str) else value

    scale = entry("scale", "SCALE_TENSOR")
    zero = entry("zero_point", "ZERO_POINT_TENSOR")
    axis, block = entries.get("axis"), entries.get("block_size")
    if "packing" in entries:
        parts = [scale, zero, *[entry("groups")] * ("groups" in entries)]
        known = [part for part in parts if isinstance(part, Operand)]
        return _packed(operand, entries, known) if len(known) == len(parts) else None
    if scale is None and block:
        # TFLite's scales for blocks are what the tensor's operation needs besides its inputs.
        ids = [need for user in graph.users(operand.id)[:1] for need in user.dependencies]
        needs = list(filter(None, map(graph.operand, ids)))
        scale, zero = entry("scales"), entry("zero_points")
        if "scales" not in entries:
            scale = next((need for need in needs if is_float(need.dtype)), None)
            zero = next((need for need in needs if not is_float(need.dtype)), None)
    if scale is None:
        return None
    return Coding(
        scale, zero, axis if type(axis) is int else None, block if type(block) is int else 0
    )


def _packed(weight: Operand, entries: dict[str, Value], parts: list[Operand]) -> Coding | None:
    """Return the coding of a GPTQ or AWQ weight, with its outputs on the first axis."""
    from irdump.decoding.packed_words import real_rows

    packing, bits = entries["packing"], entries.get("bits")
    match packing, bits, weight.shape:
        case "awq", int(4), (int(inputs), int(words)):
            shape = 8 * words, inputs
        case "gptq" | "gptq_v2", int(2 | 3 | 4 | 8), (int(words), int(outputs)):
            shape = outputs, 32 * words // bits
        case _:
            return None
    block = entries.get("block_size")
    block = block if isinstance(block, int) and block > 0 else shape[1]
    real = unpacked(weight, f"u{bits}", shape)
    if isinstance(real.contents, Recoded):
        real.contents.dtype = "f32"
        real.contents.recode = lambda _: real_rows(packing, bits, block, shape, weight, *parts)
    return Coding(codes=real, applied=tuple(parts))
