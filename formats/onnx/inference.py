"""Fills in missing types with onnx-shape-inference, which `irdump[shapes]` installs."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from irdump.decoding.protobuf.messages import LARGE, Messages
from irdump.decoding.protobuf.schema import Field, Message
from irdump.decoding.protobuf.wire import encoded_field
from irdump.errors import UsageError
from irdump.formats.onnx.external import stated_place
from irdump.formats.onnx.graphs import GraphReader, role_of
from irdump.formats.onnx.tensors import EXTERNAL
from irdump.formats.onnx.value_types import Type
from irdump.model import Dimension, Graph, Module, Operand
from irdump.notation.literals import counted, printable

# What onnx's own inference and this library call a size that they cannot work out.
_MADE_UP = re.compile(r"\b(?:unk__|_d)\d+\b")
# The encoding of `data_location: EXTERNAL`.
_STORED_ELSEWHERE = bytes((14 << 3, EXTERNAL))
_RUNTIME_DOMAIN = "com.microsoft"
_FIRST_WITH_LAYER_NORM = 17


def fill_in_types(module: Module, reader: GraphReader) -> None:
    try:
        onnx, ir, library = map(import_module, ("onnx", "onnx_ir", "onnx_shape_inference"))
    except ImportError as error:
        remedy = "pip install 'irdump[shapes]'"
        raise UsageError(f"inferring shapes needs an extra package: {remedy}") from error

    source = reader.messages.source
    inputs = [module.main.operands[each] for each in module.main.inputs if each is not None]
    given = {size for each in inputs for size in each.shape or () if isinstance(size, str)}
    model = None
    try:
        proto = onnx.ModelProto.FromString(_without_weights(reader.messages))
        _prepare_messages(proto, reader, given)
        model = ir.from_proto(proto)
        _prepare_graphs(model, ir)
        library.infer_symbolic_shapes(model, warn_on_missing=False)
    # A broken graph fails in any number of ways there, and still prints here.
    except Exception as error:
        source.warn(f"shape inference stopped early: {printable(str(error))[:300]}")
    if model is None:
        return

    untyped = []
    for graph, inferred, outer in _paired_graphs(module, model.graph, ir):
        values = {value.name: value for node in inferred for value in node.outputs}
        values |= {value.name: value for value in inferred.inputs}
        for operand in graph.operands:
            if outer is not None and operand.outer is not None:
                captured = outer.operands[operand.outer]
                _merge(operand, (captured.dtype, captured.shape), given)
            elif (value := values.get(operand.name)) is not None:
                encoded = ir.serde.serialize_value(value).type.SerializeToString()
                _merge(operand, reader.types[encoded], given)
        untyped += [each for each in graph.operands if each.dtype is None]
    if untyped:
        source.warn(f"shape inference found no type for {counted(len(untyped), 'value')}")


def _without_weights(messages: Messages) -> bytes:
    def replace(tag: int, field: Field, start: int, end: int) -> bytes:
        if field.name.endswith("_data"):
            return _STORED_ELSEWHERE
        if field.type in messages.schema.fields:
            return encoded_field(tag, messages.rewritten(field.type, start, end, replace))
        return encoded_field(tag, messages.data[start:end])

    return messages.rewritten("Model", 0, len(messages.data), replace)


def _prepare_messages(proto: Message, reader: GraphReader, given: set[str]) -> None:
    """Take out every path, so that the library opens no file, and every size that is a guess."""
    waiting = [proto]
    while waiting:
        message = waiting.pop()
        kind = message.DESCRIPTOR.name
        if kind == "TensorProto":
            _bring_in(message, reader)
        elif kind == "Dimension":
            if message.dim_value < 0 or _is_made_up(message.dim_param, given):
                message.Clear()
        else:
            for field, held in message.ListFields():
                if field.message_type:
                    waiting += [held] if hasattr(held, "DESCRIPTOR") else held


def _bring_in(tensor: Message, reader: GraphReader) -> None:
    """A small external tensor may be a shape."""
    place = stated_place({entry.key: entry.value for entry in tensor.external_data})
    del tensor.external_data[:]
    if tensor.data_location != EXTERNAL:
        return
    files = reader.tensors.external
    found = files.find(place, None) if place else None
    if found and found[2] < LARGE and (opened := files.open(*found)):
        data, start, size = opened
        tensor.raw_data = data[start : start + size]
        tensor.ClearField("data_location")
    else:
        tensor.external_data.add(key="location", value="")


def _prepare_graphs(model: Any, ir: Any) -> None:
    """Keep the library from asking for weights, and from stopping at nodes that are sound."""
    version = model.opset_imports.get("", 1)
    for graph in model.graphs():
        for value in graph.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = None
        for node in (each for each in graph if not each.domain):
            stored = getattr(node.attributes.get("value"), "value", None)
            if node.op_type == "Constant" and isinstance(stored, ir.ExternalTensor):
                node.op_type = "ConstantWithoutValue"
                node.outputs[0].dtype, node.outputs[0].shape = stored.dtype, stored.shape
            elif node.op_type == "Loop":
                # The trip count and the condition are optional, and the library demands them.
                for position, value in enumerate(node.inputs[:2]):
                    node.replace_input_with(position, ir.Value() if value is None else value)
            elif node.op_type == "LayerNormalization" and version < _FIRST_WITH_LAYER_NORM:
                # onnxruntime's optimiser writes its own operator into the standard domain.
                node.domain = _RUNTIME_DOMAIN
                model.opset_imports.setdefault(_RUNTIME_DOMAIN, 1)


def _paired_graphs(module: Module, main: Any, ir: Any) -> Iterator[tuple[Graph, Any, Graph | None]]:
    """Each of our graphs with the library's, and the graph around it.

    Functions are left alone, since their types differ from call to call.
    """
    graphs = {graph.name: graph for graph in module.graphs}
    waiting: list[tuple[Graph, Any, Graph | None]] = [(module.main, main, None)]
    while waiting:
        graph, inferred, _ = pair = waiting.pop()
        yield pair
        for operation, node in zip(graph.operations, inferred, strict=False):
            for name, attribute in node.attributes.items():
                nested = operation.subgraphs.get(role_of(name))
                if nested and attribute.type == ir.AttributeType.GRAPH:
                    waiting.append((graphs[nested], attribute.value, graph))


def _is_made_up(size: Dimension, given: set[str]) -> bool:
    return isinstance(size, str) and not given.issuperset(_MADE_UP.findall(size))


def _merge(operand: Operand, inferred: Type, given: set[str]) -> None:
    """What the file states stands."""
    dtype, shape = inferred
    if operand.dtype is None and dtype is not None:
        operand.dtype = _MADE_UP.sub(lambda name: name[0] if name[0] in given else "?", dtype)
    if shape is None or (operand.shape is not None and len(operand.shape) != len(shape)):
        return
    sizes = list(operand.shape or [None] * len(shape))
    for axis, size in enumerate(shape):
        is_open = sizes[axis] is None or _is_made_up(sizes[axis], given)
        if is_open and size is not None and not _is_made_up(size, given):
            sizes[axis] = size
    operand.shape = tuple(sizes)
