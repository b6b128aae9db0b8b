"""The tensors of a subgraph, as operands."""

from typing import TYPE_CHECKING

from irdump.decoding.flatbuffer import Tables
from irdump.decoding.stored import Stored
from irdump.formats.tflite.buffers import Buffers
from irdump.formats.tflite.quantization import set_quantization
from irdump.formats.tflite.schema import Schema
from irdump.formats.tflite.slots import (
    CIRCLE_TENSOR,
    DIMENSION,
    INDEX_VECTOR,
    SPARSITY,
    TENSOR,
    VARIANT,
)
from irdump.model import Contents, Operand, dtype_name

if TYPE_CHECKING:
    from irdump.formats.tflite.sparsity import Sparsity

# By the tag of a sparse index vector.
_INDEX_TYPES = {1: ("i32", 4), 2: ("u16", 2), 3: ("u8", 1)}


class TensorReader:
    """Reads the tensors of one subgraph after another."""

    def __init__(self, schema: Schema, buffers: Buffers) -> None:
        self.schema = schema
        self.buffers = buffers
        self._sparsities: dict[int, Sparsity] = {}

    def read(self, tensors: Tables) -> list[Operand]:
        """Return an operand for each tensor, with its index for an id."""
        self._sparsities.clear()
        tensors.expect(TENSOR)
        names, shapes = tensors.strings(TENSOR.name), tensors.shapes(TENSOR.shape)
        dtypes = self._dtypes(tensors.scalars(TENSOR.type, "b"))
        operands = list(map(Operand, range(len(tensors)), names, dtypes, shapes))

        # In this order, because a layout decides how contents are read.
        for slot, set_field in (
            (TENSOR.shape_signature, _set_signatures),
            (TENSOR.quantization, self._set_quantization),
            (TENSOR.variant_tensors, self._note_variants),
            (TENSOR.sparsity, self._set_sparsity),
            (CIRCLE_TENSOR.compression_type, _set_compression)
            if self.schema.is_circle
            else (TENSOR.external_buffer, self._set_external),
            (TENSOR.buffer, self._set_contents),
            (TENSOR.is_variable, _set_variables),
        ):
            if tensors.has(slot):
                indices, rows = tensors.having(slot)
                set_field([operands[index] for index in indices], rows)
        # Older converters never write `has_rank`, and to them an empty shape is a scalar.
        if tensors.has(TENSOR.has_rank):
            ranked = tensors.scalars(TENSOR.has_rank, "?")
            for operand, has_rank in zip(operands, ranked, strict=True):
                if not (has_rank or operand.shape or operand.role):
                    operand.shape = None
        return operands

    def _dtypes(self, numbers: list[int]) -> list[str]:
        dtypes = {
            number: dtype_name(self.schema.name("TensorType", number) or f"TYPE_{number}")
            for number in sorted(set(numbers))
        }
        return list(map(dtypes.__getitem__, numbers))

    def _set_quantization(self, operands: list[Operand], tensors: Tables) -> None:
        set_quantization(operands, tensors.tables(TENSOR.quantization), self.schema)

    def _note_variants(self, operands: list[Operand], tensors: Tables) -> None:
        variants = tensors.table_vectors(TENSOR.variant_tensors)
        for operand, held in zip(operands, variants, strict=True):
            dtypes = self._dtypes(held.expect(VARIANT).scalars(VARIANT.type, "b"))
            shapes, ranked = held.vectors(VARIANT.shape, "i"), held.scalars(VARIANT.has_rank, "?")
            if dtypes:
                operand.notes["variant_tensors"] = [
                    {"dtype": dtype, "shape": shape if shape or has_rank else None}
                    for dtype, shape, has_rank in zip(dtypes, shapes, ranked, strict=True)
                ]

    def _set_sparsity(self, operands: list[Operand], tensors: Tables) -> None:
        """Set a layout such as `sparse(8,1,csr)`, and keep where the indices lie."""
        from irdump.formats.tflite.sparsity import Level, Sparsity

        sparsity = tensors.tables(TENSOR.sparsity).expect(SPARSITY)
        for operand, order, block_map, dimensions in zip(
            operands,
            sparsity.vectors(SPARSITY.traversal_order, "i"),
            sparsity.vectors(SPARSITY.block_map, "i"),
            sparsity.table_vectors(SPARSITY.dim_metadata),
            strict=True,
        ):
            sizes = dimensions.expect(DIMENSION).scalars(DIMENSION.dense_size, "i")
            formats = zip(dimensions.scalars(DIMENSION.format, "b"), sizes, strict=True)
            parts = {"sparse": ["csr" if is_sparse else size for is_sparse, size in formats]}
            if order != list(range(len(order))):
                parts["order"] = order
            if block_map:
                parts["block_map"] = block_map
            operand.layout = " ".join(f"{key}({','.join(map(str, parts[key]))})" for key in parts)
            segments = dimensions.unions(DIMENSION.array_segments_type, _index_arrays)
            indices = dimensions.unions(DIMENSION.array_indices_type, _index_arrays)
            levels = list(map(Level, sizes, segments, indices))
            self._sparsities[operand.id] = Sparsity(operand.shape or (), order, block_map, levels)

    def _set_external(self, operands: list[Operand], tensors: Tables) -> None:
        ids = tensors.scalars(TENSOR.external_buffer, "I")
        for operand, buffer_id in zip(operands, ids, strict=True):
            if buffer_id:
                self.buffers.attach_external(operand, buffer_id)

    def _set_contents(self, operands: list[Operand], tensors: Tables) -> None:
        for operand, index in zip(operands, tensors.scalars(TENSOR.buffer, "I"), strict=True):
            self.buffers.attach(operand, index, self._sparsities.get(operand.id))


def _set_signatures(operands: list[Operand], tensors: Tables) -> None:
    """Take each shape from the signature, where -1 stands for a size that may change."""
    for operand, signature in zip(operands, tensors.shapes(TENSOR.shape_signature), strict=True):
        if signature and signature != operand.shape:
            operand.notes["initial_shape"] = list(operand.shape or ())
            operand.shape = tuple(None if size == -1 else size for size in signature)


def _set_compression(operands: list[Operand], tensors: Tables) -> None:
    methods = tensors.scalars(CIRCLE_TENSOR.compression_type, "b")
    for operand, method in zip(operands, methods, strict=True):
        if method:
            name = "huffman" if method == 1 else f"compression_{method}"
            operand.layout = f"{operand.layout} {name}" if operand.layout else name


def _set_variables(operands: list[Operand], tensors: Tables) -> None:
    for operand, is_variable in zip(
        operands, tensors.scalars(TENSOR.is_variable, "?"), strict=True
    ):
        if is_variable:
            operand.role = "state"


def _index_arrays(tag: int, vectors: Tables) -> list[Contents]:
    dtype, width = _INDEX_TYPES.get(tag, ("u8", 1))
    return [
        Stored(dtype, size // width, vectors.buffer.file.data, start, size)
        for start, size in vectors.ranges(INDEX_VECTOR.values, width)
    ]
