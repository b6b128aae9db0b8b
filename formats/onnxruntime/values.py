"""The types, stored tensors and attributes of an `.ort` file, as the ONNX adapter gives them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from irdump.decoding import weights
from irdump.decoding.flatbuffer import Tables
from irdump.decoding.stored import stored_in
from irdump.decoding.string_tensors import set_strings
from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_values import as_map, sparse, spelled
from irdump.formats.onnxruntime import schema
from irdump.formats.onnxruntime.schema import (
    ATTRIBUTE,
    DIMENSION,
    DIMENSION_VALUE,
    MAP_TYPE,
    SEQUENCE_TYPE,
    SHAPE,
    SPARSE_TENSOR,
    TENSOR,
    TENSOR_TYPE,
    TYPE_INFO,
)
from irdump.limits import MAX_RANK, MAX_VALUE_DEPTH
from irdump.model import Dimension, Operand, Value
from irdump.model.contents import Absent
from irdump.operators.onnx.dtypes import dtype_of
from irdump.plugin.profiles import TensorType

T = TypeVar("T")


def in_rows(items: Iterable[T], lengths: list[int]) -> Iterator[list[T]]:
    """Yield `[a, b]` and `[c]` for the items `a, b, c` and the lengths `[2, 1]`."""
    remaining = iter(items)
    return (list(islice(remaining, length)) for length in lengths)


def read_types(infos: Tables, depth: int = 0) -> list[TensorType]:
    """Return the dtype and shape of each TypeInfo."""
    if depth > MAX_VALUE_DEPTH:
        raise ReadError(f"a type is nested deeper than the limit of {MAX_VALUE_DEPTH}")
    types = infos.unions(TYPE_INFO.value_type, partial(_types_of_kind, depth=depth))
    return [stated or (None, None) for stated in types]


def _types_of_kind(kind: int, members: Tables, depth: int) -> Sequence[TensorType]:
    if kind == schema.IS_TENSOR:
        return _tensor_types(members)
    if kind == schema.IS_SEQUENCE:
        elements = _spelled(members.tables(SEQUENCE_TYPE.elem_type), depth)
        return [(f"sequence<{element}>", None) for element in elements]
    if kind == schema.IS_MAP:
        keys = [dtype_of(key) or "?" for key in members.scalars(MAP_TYPE.key_type, "i")]
        pairs = zip(keys, _spelled(members.tables(MAP_TYPE.value_type), depth), strict=True)
        return [(f"map<{key},{value}>", None) for key, value in pairs]
    members.buffer.file.warn("type", f"the kind of type {kind} is not known, and is left out")
    return [(None, None)] * len(members)


def _spelled(infos: Tables, depth: int) -> list[str]:
    return list(map(spelled, read_types(infos, depth + 1)))


def _tensor_types(types: Tables) -> list[TensorType]:
    """An absent shape is unknown, and an empty one is a scalar's."""
    shapes = types.tables(TENSOR_TYPE.shape)
    dimensions, ranks = shapes.children(SHAPE.dim)
    values = dimensions.tables(DIMENSION.value)
    sizes = map(
        _dimension,
        values.scalars(DIMENSION_VALUE.dim_type, "b"),
        values.scalars(DIMENSION_VALUE.dim_value, "q"),
        values.strings(DIMENSION_VALUE.dim_param),
    )
    dtypes = map(dtype_of, types.scalars(TENSOR_TYPE.elem_type, "i"))
    return [
        (dtype, tuple(shape) if is_stated else None)
        for dtype, is_stated, shape in zip(
            dtypes, shapes.positions, in_rows(sizes, ranks), strict=True
        )
    ]


def _dimension(kind: int, size: int, symbol: str | None) -> Dimension:
    if kind == schema.IS_SIZE and size != -1:
        return size
    return symbol or None if kind == schema.IS_SYMBOL else None


def read_tensors(tensors: Tables) -> list[Operand]:
    """Return an operand, with no id yet, for each stored tensor."""
    file = tensors.buffer.file
    operands = _declared(tensors, tensors.vectors(TENSOR.dims, "q"))
    for operand, strings, (start, size), offset in zip(
        operands,
        tensors.string_vectors(TENSOR.string_data),
        tensors.ranges(TENSOR.raw_data),
        tensors.scalars(TENSOR.external_data_offset, "q", -1),
        strict=True,
    ):
        if operand.dtype == "string":
            set_strings(operand, file.source, strings)
        elif offset >= 0:
            operand.external = {"offset": offset}
            operand.contents = Absent(f"{file.source.name}: it does not name its weight file")
        else:
            file.set_contents(operand, start, size)
    return operands


def read_sparse_tensors(tensors: Tables) -> list[Operand]:
    """Return the same for sparse ones. Their size is that of the values and the indices."""
    values, indices = tensors.tables(SPARSE_TENSOR.values), tensors.tables(SPARSE_TENSOR.indices)
    operands = _declared(values, tensors.vectors(SPARSE_TENSOR.dims, "q"))
    file = tensors.buffer.file
    parts = (
        [
            stored_in(part, file.data, *place)
            for part, place in zip(
                _declared(tables, tables.vectors(TENSOR.dims, "q")),
                tables.ranges(TENSOR.raw_data),
                strict=True,
            )
        ]
        for tables in (values, indices)
    )
    for operand, stored_values, stored_indices in zip(operands, *parts, strict=True):
        operand.layout, operand.size = "sparse(coo)", stored_values.size + stored_indices.size
        weights.set_contents(operand, file.source, sparse(operand, stored_values, stored_indices))
    return operands


def _declared(tensors: Tables, shapes: list[list[int]]) -> list[Operand]:
    if max(map(len, shapes), default=0) > MAX_RANK:
        raise ReadError(f"the rank of a stored tensor is over the limit of {MAX_RANK}")
    names, dtypes = tensors.strings(TENSOR.name), tensors.scalars(TENSOR.data_type, "i")
    return [
        Operand(0, name, dtype_of(dtype), tuple(shape))
        for name, dtype, shape in zip(names, dtypes, shapes, strict=True)
    ]


def attribute_values(kind: int, attributes: Tables) -> Sequence[Value]:
    """Return the value of each attribute. All are of that kind, which is not one of graphs."""
    file = attributes.buffer.file
    match kind:
        case schema.FLOAT:
            return attributes.scalars(ATTRIBUTE.f, "f", 0.0)
        case schema.INT:
            return attributes.scalars(ATTRIBUTE.i, "q")
        case schema.STRING:
            ranges = attributes.ranges(ATTRIBUTE.s)
            file.spend(sum(size for _, size in ranges))
            return [weights.as_text(file.data[start : start + size]) for start, size in ranges]
        case schema.ONE_TENSOR:
            return list(map(as_map, read_tensors(attributes.tables(ATTRIBUTE.t))))
        case schema.FLOATS:
            return attributes.vectors(ATTRIBUTE.floats, "f")
        case schema.INTS:
            return attributes.vectors(ATTRIBUTE.ints, "q")
        case schema.STRINGS:
            lists = attributes.string_vectors(ATTRIBUTE.strings)
            return [list(map(weights.as_text, strings)) for strings in lists]
        case schema.TENSORS:
            tensors, lengths = attributes.children(ATTRIBUTE.tensors)
            return list(in_rows(map(as_map, read_tensors(tensors)), lengths))
    file.warn("attribute", f"the kind of attribute {kind} is not known, so its values are left out")
    return [None] * len(attributes)
