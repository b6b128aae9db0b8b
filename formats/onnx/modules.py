"""A whole model."""

from typing import Any

from google.protobuf.message import EncodeError

from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.schema import Message, text
from irdump.errors import ReadError
from irdump.formats.onnx.external import mark_shared
from irdump.formats.onnx.graphs import GraphReader, Scope
from irdump.formats.onnx.rules import note_duplicates, note_imports, note_untyped_inputs
from irdump.formats.onnx.schema import SCHEMA, entries, notes_of
from irdump.model import Module, Value
from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.plugin.source import Source

_FIRST_WITH_OPSETS = 3


def read_module(source: Source) -> Module:
    messages = Messages(
        SCHEMA, source, source.data if source.live is None else _encoded(source.live)
    )
    model = messages.root("Model")
    if not model.graph:
        raise ReadError("holds no graph; the file is cut short, or is not an ONNX model")
    opsets = _opsets(model)
    # They are written after the graph, so they are all that a cut just there takes away.
    if not opsets and model.ir_version >= _FIRST_WITH_OPSETS:
        source.warn("imports no operator set, though it must; the file may be cut short")
    if model.configuration:
        source.warn("its multi-device configurations are left out")

    reader = GraphReader(messages)
    functions = _read_graphs(reader, model, opsets)
    # Only now that the tables of names are freed, since this is the peak of memory.
    for graph in reader.graphs:
        if graph.name not in functions:
            note_duplicates(graph.operations)

    producer = text(b" ".join(filter(None, (model.producer_name, model.producer_version))))
    attrs = _stated(ir_version=model.ir_version, opsets=opsets)
    notes = notes_of(model) | _stated(domain=text(model.domain), model_version=model.model_version)
    module = Module("onnx", producer or None, attrs, reader.graphs, notes=notes)
    if reader.tensors.external.is_used:
        mark_shared(module)
    if source.origins:
        from irdump.formats.onnx.origins import set_origins

        set_origins(module)
    return module


def _read_graphs(reader: GraphReader, model: Message, opsets: dict[str, int]) -> set[str]:
    """Read all the graphs of the model, and return the names of its functions."""
    main = reader.open_graph(model.graph, "main")
    functions = [reader.messages.decode("Function", lazy) for lazy in model.functions]
    names = list(map(reader.declare_function, functions))
    reader.read_graph(main)
    note_untyped_inputs(main.scope.graph)
    for function, name in zip(functions, names, strict=True):
        first, own = len(reader.graphs), _opsets(function)
        graph = reader.read_function(function, name)
        note_imports(reader.graphs[first:], own)
        if not own.items() <= opsets.items():
            graph.attrs["opsets"] = own
    for training in model.training_info:
        _read_training(reader, training, main.scope)
    return set(names)


def _encoded(model: Any) -> bytes:
    try:
        return bytes(model.SerializeToString())
    except (EncodeError, ValueError) as error:
        cause = "is over protobuf's limit of 2 GiB; save it with external data and load the file"
        raise ReadError(cause) from error


def _stated(**values: Value) -> dict[str, Value]:
    return {key: value for key, value in values.items() if value}


def _opsets(message: Message) -> dict[str, int]:
    return {text(opset.domain) or STANDARD_DOMAIN: opset.version for opset in message.opset_import}


def _read_training(reader: GraphReader, training: Message, main: Scope) -> None:
    """Read two graphs that nothing calls. Bindings say which parameter each output replaces."""
    for role, lazy, bindings in (
        ("initialization", training.initialization, training.initialization_binding),
        ("algorithm", training.algorithm, training.update_binding),
    ):
        if lazy:
            body = reader.open_graph([lazy], role, main)
            reader.read_graph(body)
            body.scope.graph.attrs = _stated(training=role, bindings=entries(bindings))
