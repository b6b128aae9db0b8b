"""Quantisation, whose scales lie in a tensor's own table or, block by block, in another tensor."""

from functools import partial

from irdump.decoding.flatbuffer import Tables
from irdump.formats.tflite.schema import Schema
from irdump.formats.tflite.slots import QUANTIZATION
from irdump.model import Graph, Operand, Value

# The fields of blockwise and multi-axis quantisation that hold the index of a tensor, or -1.
_TENSOR_FIELDS = ("scales", "zero_points")


def set_quantization(operands: list[Operand], parameters: Tables, schema: Schema) -> None:
    """Fill in `quantization`. Tensor indices stay in it until `wire_scales` takes them out."""
    read_details = partial(schema.records, "QuantizationDetails")
    for operand, low, high, scale, zero_point, details, axis in zip(
        operands,
        parameters.expect(QUANTIZATION).vectors(QUANTIZATION.min, "f"),
        parameters.vectors(QUANTIZATION.max, "f"),
        parameters.vectors(QUANTIZATION.scale, "f"),
        parameters.vectors(QUANTIZATION.zero_point, "q"),
        parameters.unions(QUANTIZATION.details_type, read_details),
        parameters.scalars(QUANTIZATION.quantized_dimension, "i"),
        strict=True,
    ):
        entries = _unwrapped(scale=scale, zero_point=zero_point)
        if len(scale) > 1 or len(zero_point) > 1:
            entries["axis"] = axis
        if details and "scales" in details:
            # The schema says that the fields above then count for nothing.
            entries = {"quantized_dimension": axis} if axis else {}
        entries |= {key: value for key, value in (details or {}).items() if value != []}
        operand.quantization = entries or None
        # The range that calibration saw. No kernel uses it.
        operand.notes.update(_unwrapped(min=low, max=high))


def wire_scales(graph: Graph) -> None:
    """Make each operation need the scales and zero points of the tensors that it touches.

    An index would not outlast a renumbering, and a dependency does. Where one operation touches
    two such tensors, each also gets the names of its own, to tell whose is whose.
    """
    needs = {
        operand.id: _take_indices(operand.quantization)
        for operand in graph.operands
        if operand.quantization and "scales" in operand.quantization
    }
    if not needs:
        return
    names = {operand.id: operand.name for operand in graph.operands}
    for operation in graph.operations:
        touched = sorted(needs.keys() & {*operation.inputs, *operation.outputs})
        operation.dependencies = sorted({at for tensor in touched for at in needs[tensor].values()})
        if len(touched) > 1:
            for tensor in touched:
                operand = graph.operands[tensor]
                own = {key: names.get(at) or at for key, at in needs[tensor].items()}
                operand.quantization = {**(operand.quantization or {}), **own}


def _take_indices(entries: dict[str, Value]) -> dict[str, int]:
    """Remove the tensor indices from a quantisation, and return those that are not -1."""
    indices = {key: entries.pop(key) for key in _TENSOR_FIELDS if key in entries}
    return {key: index for key, index in indices.items() if isinstance(index, int) and index != -1}


def _unwrapped(**vectors: list[Value]) -> dict[str, Value]:
    """Return the vectors that are not empty, with a number in place of a list of one."""
    return {key: items if len(items) > 1 else items[0] for key, items in vectors.items() if items}
