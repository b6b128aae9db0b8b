"""A model, with its subgraphs, signatures and metadata."""

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.formats.tflite.buffers import Buffers
from irdump.formats.tflite.operators import OperatorReader, tensor_lists
from irdump.formats.tflite.quantization import wire_scales
from irdump.formats.tflite.schema import Schema
from irdump.formats.tflite.slots import (
    CIRCLE_MODEL,
    CIRCLE_SUBGRAPH,
    METADATA,
    MODEL,
    SIGNATURE,
    SUBGRAPH,
    TENSOR_MAP,
)
from irdump.formats.tflite.tensors import TensorReader
from irdump.model import Graph, Module, Operation, UniqueNames, Value
from irdump.model.index import present
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_MAX_METADATA_TEXT = 256
# Arm's Vela compiler gives its operator a command stream, the weights, and two scratch tensors.
_VELA_OPERATOR, _VELA_SCRATCH = "ethos-u", slice(2, 4)


class GraphNames:
    """Returns a subgraph's name by its index.

    An index with no subgraph gets a name that no graph has, for `check` to find.
    """

    def __init__(self, file: File, stated: list[str | None]) -> None:
        self._file = file
        self._unique = UniqueNames()
        self._names = {at: self._take(at, name) for at, name in enumerate(stated)}

    def __call__(self, index: int) -> str:
        if index not in self._names:
            self._names[index] = self._take(index, None)
        self._file.spend(len(self._names[index]))
        return self._names[index]

    def _take(self, index: int, name: str | None) -> str:
        return self._unique.take(name or (f"subgraph_{index}" if index else "main"))


def read_model(source: Source, format: str) -> Module:
    """Return the module in a file of that format, which is `tflite` or `circle`."""
    file = File(source)
    schema = Schema(file, format)
    model = file.root().expect(CIRCLE_MODEL if schema.is_circle else MODEL)
    [subgraphs] = model.table_vectors(MODEL.subgraphs)
    subgraphs.expect(CIRCLE_SUBGRAPH if schema.is_circle else SUBGRAPH)
    buffers = Buffers(file, model, has_external=not schema.is_circle)
    names = GraphNames(file, subgraphs.strings(SUBGRAPH.name))
    tensors = TensorReader(schema, buffers)
    operators = OperatorReader(file, schema, model.table_vectors(MODEL.operator_codes)[0], names)
    graphs = [
        Graph(names(index), "plain", inputs, outputs, operands, operations)
        for index, inputs, outputs, operands, operations in zip(
            range(len(subgraphs)),
            tensor_lists(subgraphs, SUBGRAPH.inputs),
            tensor_lists(subgraphs, SUBGRAPH.outputs),
            map(tensors.read, subgraphs.table_vectors(SUBGRAPH.tensors)),
            map(operators.read, subgraphs.table_vectors(SUBGRAPH.operators)),
            strict=True,
        )
    ]
    for graph in graphs:
        _set_roles(graph, file)
        wire_scales(graph)
        if source.origins:
            from irdump.formats.tflite.scopes import set_scopes

            set_scopes(graph)
    buffers.finish()
    if schema.is_circle:
        formats = subgraphs.scalars(CIRCLE_SUBGRAPH.data_format, "?")
        for graph, channels_first in zip(graphs, formats, strict=True):
            if channels_first:
                graph.attrs["data_format"] = "CHANNELS_FIRST"
    _add_signatures(graphs, model.table_vectors(MODEL.signature_defs)[0], file)

    notes: dict[str, Value] = {"schema_version": model.scalars(MODEL.version, "I")[0]}
    if metadata := _metadata(model.table_vectors(MODEL.metadata)[0], buffers.ranges, file):
        notes["metadata"] = metadata
    return Module(format, model.strings(MODEL.description)[0] or None, graphs=graphs, notes=notes)


def _set_roles(graph: Graph, file: File) -> None:
    """Give tensors the roles that follow from how they are used."""
    operands = graph.operands
    for index in graph.inputs:
        if index is not None and 0 <= index < len(operands) and operands[index].role != "state":
            operands[index].role = "input"
    for operation in graph.operations:
        if operation.notes or operation.type == _VELA_OPERATOR:
            for index in _scratch_tensors(operation):
                if 0 <= index < len(operands) and operands[index].role is None:
                    operands[index].role = "workspace"
    # A constant with no elements, such as the shape of a scalar, has no bytes to be known by.
    unusual = [tensor for tensor in operands if tensor.role or 0 in (tensor.shape or ())]
    empty = [tensor for tensor in unusual if tensor.role is None]
    variables = [tensor.id for tensor in unusual if tensor.role == "state"]
    if empty or variables:
        written = {index for operation in graph.operations for index in operation.outputs}
        graph.single_assignment = written.isdisjoint(variables)
        for operand in empty:
            if operand.id not in written:
                operand.role = "parameter"
                file.set_contents(operand, 0, 0)


def _scratch_tensors(operation: Operation) -> list[int]:
    """Return the tensors that the kernel uses only while it runs."""
    if operation.type == _VELA_OPERATOR:
        return present(operation.inputs[_VELA_SCRATCH])
    intermediates = operation.notes.get("intermediates")
    return intermediates if isinstance(intermediates, list) else []


def _add_signatures(graphs: list[Graph], signatures: Tables, file: File) -> None:
    for inputs, outputs, key, index in zip(
        signatures.expect(SIGNATURE).table_vectors(SIGNATURE.inputs),
        signatures.table_vectors(SIGNATURE.outputs),
        signatures.strings(SIGNATURE.signature_key),
        signatures.scalars(SIGNATURE.subgraph_index, "I"),
        strict=True,
    ):
        if index >= len(graphs):
            message = f"the signature {quote(key or '')} names no subgraph, and is left out"
            file.warn("signature", message)
            continue
        graphs[index].attrs[f"signature.{key or ''}"] = {
            "inputs": _tensor_map(graphs[index], inputs, file),
            "outputs": _tensor_map(graphs[index], outputs, file),
        }


def _tensor_map(graph: Graph, entries: Tables, file: File) -> dict[str, Value]:
    """Return each argument's tensor, by name if it has one, since that outlasts a renumbering."""
    by_key: dict[str, Value] = {}
    keys = entries.expect(TENSOR_MAP).strings(TENSOR_MAP.name)
    for key, index in zip(keys, entries.scalars(TENSOR_MAP.tensor_index, "I"), strict=True):
        name = graph.operands[index].name if index < len(graph.operands) else None
        file.spend(len(name or ""))
        by_key[key or ""] = name or index
    return by_key


def _metadata(entries: Tables, buffers: list[Range], file: File) -> dict[str, Value]:
    """Return each entry's text, where it is a short one, or else its size."""
    metadata: dict[str, Value] = {}
    names = entries.expect(METADATA).strings(METADATA.name)
    for name, index in zip(names, entries.scalars(METADATA.buffer, "I"), strict=True):
        start, size = buffers[index] if index < len(buffers) else (0, 0)
        raw = file.data[start : start + size] if size <= _MAX_METADATA_TEXT else b""
        text = raw.rstrip(b"\0").decode("latin-1")
        is_text = text and text.isascii() and text.isprintable()
        metadata[name or ""] = text if is_text else {"size": size}
    return metadata
