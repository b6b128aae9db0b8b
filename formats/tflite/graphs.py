"""A model, with its subgraphs, signatures and metadata."""

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.formats.tflite.operators import OperatorReader, stored_ranges, tensor_lists
from irdump.formats.tflite.schema import Schema
from irdump.formats.tflite.tensors import TensorReader
from irdump.model import Graph, Module, UniqueNames, Value
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_VERSION, _OPERATOR_CODES, _SUBGRAPHS, _DESCRIPTION, _BUFFERS = range(5)
_METADATA, _SIGNATURES = 6, 7
_TENSORS, _INPUTS, _OUTPUTS, _OPERATORS, _NAME, _DATA_FORMAT = range(6)

_MAX_METADATA_TEXT = 256


class GraphNames:
    """By index. An index with no subgraph gets a name that no graph has, for `check` to find."""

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
    file = File(source)
    schema = Schema(file, format)
    model = file.root()
    [subgraphs] = model.table_vectors(_SUBGRAPHS)
    buffers = stored_ranges(file, model.table_vectors(_BUFFERS)[0], slot=0, offset_slot=1)
    names = GraphNames(file, subgraphs.strings(_NAME))
    tensors = TensorReader(file, schema, buffers)
    operators = OperatorReader(file, schema, model.table_vectors(_OPERATOR_CODES)[0], names)
    graphs = [
        Graph(names(index), "plain", inputs, outputs, operands, operations)
        for index, inputs, outputs, operands, operations in zip(
            range(len(subgraphs)),
            tensor_lists(subgraphs, _INPUTS),
            tensor_lists(subgraphs, _OUTPUTS),
            map(tensors.read, subgraphs.table_vectors(_TENSORS)),
            map(operators.read, subgraphs.table_vectors(_OPERATORS)),
            strict=True,
        )
    ]
    for graph in graphs:
        _set_roles(graph, file)
    if format == "circle":
        for graph, channels_first in zip(graphs, subgraphs.scalars(_DATA_FORMAT, "?"), strict=True):
            if channels_first:
                graph.attrs["data_format"] = "CHANNELS_FIRST"
    _add_signatures(graphs, model.table_vectors(_SIGNATURES)[0], file)

    notes: dict[str, Value] = {"schema_version": model.scalars(_VERSION, "I")[0]}
    if metadata := _metadata(model.table_vectors(_METADATA)[0], buffers, file):
        notes["metadata"] = metadata
    return Module(format, model.strings(_DESCRIPTION)[0] or None, graphs=graphs, notes=notes)


def _set_roles(graph: Graph, file: File) -> None:
    """The roles that follow from how a tensor is used."""
    operands = graph.operands
    for index in graph.inputs:
        if index is not None and 0 <= index < len(operands) and operands[index].role != "state":
            operands[index].role = "input"
    for operation in graph.operations:
        if operation.notes and isinstance(indices := operation.notes.get("intermediates"), list):
            for index in indices:
                if 0 <= index < len(operands) and operands[index].role is None:
                    operands[index].role = "workspace"
    # A constant with no elements, such as the shape of a scalar, has no bytes to be known by.
    empty = [each for each in operands if each.role is None and 0 in (each.shape or ())]
    variables = [each.id for each in operands if each.role == "state"]
    if empty or variables:
        written = {index for operation in graph.operations for index in operation.outputs}
        graph.single_assignment = written.isdisjoint(variables)
        for operand in empty:
            if operand.id not in written:
                operand.role = "parameter"
                file.set_contents(operand, 0, 0)


def _add_signatures(graphs: list[Graph], signatures: Tables, file: File) -> None:
    for inputs, outputs, key, index in zip(
        signatures.table_vectors(0),
        signatures.table_vectors(1),
        signatures.strings(2),
        signatures.scalars(4, "I"),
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
    """Tensors go by name where they have one, because a name outlasts a renumbering."""
    found: dict[str, Value] = {}
    for key, index in zip(entries.strings(0), entries.scalars(1, "I"), strict=True):
        name = graph.operands[index].name if index < len(graph.operands) else None
        file.spend(len(name or ""))
        found[key or ""] = name or index
    return found


def _metadata(entries: Tables, buffers: list[Range], file: File) -> dict[str, Value]:
    """Each entry's text, where it is a short one, or else its size."""
    found: dict[str, Value] = {}
    for name, index in zip(entries.strings(0), entries.scalars(1, "I"), strict=True):
        start, size = buffers[index] if index < len(buffers) else (0, 0)
        raw = file.data[start : start + size] if size <= _MAX_METADATA_TEXT else b""
        text = raw.rstrip(b"\0").decode("latin-1")
        is_text = text and text.isascii() and text.isprintable()
        found[name or ""] = text if is_text else {"size": size}
    return found
