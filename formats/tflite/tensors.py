"""The tensors of a subgraph, as operands."""

import struct
from functools import partial
from itertools import pairwise

from irdump.decoding.flatbuffer import MAX_KEPT_BYTES, File, Range, Tables
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, as_text
from irdump.formats.tflite.schema import Schema
from irdump.model import Operand, Value, element_count

_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _IS_VARIABLE, _SPARSITY = range(7)
_SHAPE_SIGNATURE, _HAS_RANK, _VARIANT_TENSORS, _COMPRESSION = range(7, 11)

_DTYPE_PREFIXES = {"BFLOAT": "bf", "FLOAT": "f", "COMPLEX": "c", "INT": "i", "UINT": "u"}
# By the tag of a sparse index vector.
_INDEX_WIDTHS = {1: 4, 2: 2, 3: 1}


class TensorReader:
    def __init__(self, file: File, schema: Schema, buffers: list[Range]) -> None:
        self.file = file
        self.schema = schema
        self.buffers = buffers
        self._sparse_indices: dict[int, list[Range]] = {}

    def read(self, tensors: Tables) -> list[Operand]:
        self._sparse_indices.clear()
        names, shapes = tensors.strings(_NAME), tensors.shapes(_SHAPE)
        dtypes = self._dtypes(tensors.scalars(_TYPE, "b"))
        operands = list(map(Operand, range(len(tensors)), names, dtypes, shapes))

        # In this order, because a layout decides how contents are read.
        for slot, set_field in (
            (_SHAPE_SIGNATURE, _set_signatures),
            (_QUANTIZATION, self._set_quantization),
            (_VARIANT_TENSORS, self._note_variants),
            (_SPARSITY, self._set_sparsity),
            (_COMPRESSION, self._set_compression),
            (_BUFFER, self._set_contents),
            (_IS_VARIABLE, _set_variables),
        ):
            if tensors.has(slot):
                indices, rows = tensors.having(slot)
                set_field([operands[index] for index in indices], rows)
        # Older converters never write `has_rank`, and to them an empty shape is a scalar.
        if tensors.has(_HAS_RANK):
            for operand, has_rank in zip(operands, tensors.scalars(_HAS_RANK, "?"), strict=True):
                if not (has_rank or operand.shape or operand.role):
                    operand.shape = None
        return operands

    def _dtypes(self, numbers: list[int]) -> list[str]:
        dtypes = {}
        for number in sorted(set(numbers)):
            name = self.schema.name("TensorType", number) or f"TYPE_{number}"
            family = name.rstrip("0123456789")
            dtypes[number] = name.replace(family, _DTYPE_PREFIXES.get(family, family)).lower()
        return [dtypes[number] for number in numbers]

    def _set_quantization(self, operands: list[Operand], tensors: Tables) -> None:
        parameters = tensors.tables(_QUANTIZATION)
        columns = zip(
            operands,
            parameters.vectors(0, "f"),
            parameters.vectors(1, "f"),
            parameters.vectors(2, "f"),
            parameters.vectors(3, "q"),
            parameters.unions(4, partial(self.schema.records, "QuantizationDetails")),
            parameters.scalars(6, "i"),
            strict=True,
        )
        for operand, low, high, scale, zero_point, details, axis in columns:
            per_channel = len(scale) > 1 or len(zero_point) > 1
            entries = _unwrapped(scale=scale, zero_point=zero_point)
            if per_channel:
                entries["axis"] = axis
            operand.quantization = entries | (details or {}) or None
            # The range that calibration saw. No kernel uses it.
            operand.notes.update(_unwrapped(min=low, max=high))

    def _note_variants(self, operands: list[Operand], tensors: Tables) -> None:
        for operand, held in zip(operands, tensors.table_vectors(_VARIANT_TENSORS), strict=True):
            dtypes = self._dtypes(held.scalars(1, "b"))
            columns = zip(dtypes, held.vectors(0, "i"), held.scalars(2, "?"), strict=True)
            if variants := [
                {"dtype": dtype, "shape": shape if shape or has_rank else None}
                for dtype, shape, has_rank in columns
            ]:
                operand.notes["variant_tensors"] = variants

    def _set_sparsity(self, operands: list[Operand], tensors: Tables) -> None:
        """Sets a layout such as `sparse(8,1,csr)`, and keeps where the indices lie."""
        sparsity = tensors.tables(_SPARSITY)
        orders, block_maps = sparsity.vectors(0, "i"), sparsity.vectors(1, "i")
        for operand, order, block_map, dimensions in zip(
            operands, orders, block_maps, sparsity.table_vectors(2), strict=True
        ):
            formats = zip(dimensions.scalars(0, "b"), dimensions.scalars(1, "i"), strict=True)
            parts = {"sparse": ["csr" if is_sparse else size for is_sparse, size in formats]}
            if order != list(range(len(order))):
                parts["order"] = order
            if block_map:
                parts["block_map"] = block_map
            operand.layout = " ".join(f"{key}({','.join(map(str, parts[key]))})" for key in parts)
            ranges = dimensions.unions(2, _index_ranges) + dimensions.unions(4, _index_ranges)
            self._sparse_indices[operand.id] = [each for each in ranges if each]

    def _set_compression(self, operands: list[Operand], tensors: Tables) -> None:
        for operand, method in zip(operands, tensors.scalars(_COMPRESSION, "b"), strict=True):
            if method and self.schema.format == "circle":
                name = "huffman" if method == 1 else f"compression_{method}"
                operand.layout = f"{operand.layout} {name}" if operand.layout else name

    def _set_contents(self, operands: list[Operand], tensors: Tables) -> None:
        for operand, index in zip(operands, tensors.scalars(_BUFFER, "I"), strict=True):
            if index >= len(self.buffers):
                if index:
                    message = f"tensor {operand.id} names buffer {index}, which does not exist"
                    self.file.warn("buffer", message)
                continue
            start, size = self.buffers[index]
            if not size:
                continue
            operand.role = "parameter"
            self.file.set_contents(operand, start, size)
            if strings := self._strings(operand, start, size):
                operand.value, operand.size = strings if operand.shape else strings[0], None
            if indices := self._sparse_indices.get(operand.id):
                operand.digest = self.file.digest((start, size), *indices)

    def _strings(self, operand: Operand, start: int, size: int) -> list[Value] | None:
        """A small string tensor is a count, one offset more than that, and the characters."""
        if operand.dtype != "string" or size > MAX_KEPT_BYTES:
            return None
        count = element_count(operand.shape) or 0
        if count > MAX_KEPT_ELEMENTS or size < 4 * (count + 2):
            return None
        self.file.spend(size)
        raw = self.file.data[start : start + size]
        stated, *offsets = struct.unpack_from(f"<{count + 2}I", raw)
        if stated != count or offsets != sorted(offsets) or offsets[-1] > size:
            return None
        return [as_text(raw[first:end]) for first, end in pairwise(offsets)]


def _unwrapped(**vectors: list[Value]) -> dict[str, Value]:
    return {key: items if len(items) > 1 else items[0] for key, items in vectors.items() if items}


def _set_signatures(operands: list[Operand], tensors: Tables) -> None:
    """Where the signature has -1, the shape holds only the size that a runtime starts with."""
    for operand, signature in zip(operands, tensors.vectors(_SHAPE_SIGNATURE, "i"), strict=True):
        if signature and tuple(signature) != operand.shape:
            operand.notes["initial_shape"] = list(operand.shape or ())
            operand.shape = tuple(None if size == -1 else size for size in signature)


def _set_variables(operands: list[Operand], tensors: Tables) -> None:
    for operand, is_variable in zip(operands, tensors.scalars(_IS_VARIABLE, "?"), strict=True):
        if is_variable:
            operand.role = "state"


def _index_ranges(tag: int, vectors: Tables) -> list[Range]:
    return vectors.ranges(0, _INDEX_WIDTHS.get(tag, 1))
