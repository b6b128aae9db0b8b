"""Fills in missing types with onnx-shape-inference, which `irdump[shapes]` installs."""

import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from irdump.decoding.protobuf.messages import LARGE, Messages
from irdump.decoding.protobuf.schema import Field, Message
from irdump.decoding.protobuf.wire import encoded_field
from irdump.errors import UsageError
from irdump.formats.onnx.external import stated_place
from irdump.formats.onnx.graphs import GraphReader, role_of
from irdump.formats.onnx.tensors import EXTERNAL
from irdump.formats.onnx.value_types import Type
from irdump.model import Dimension, Graph, Module, Operand, byte_size
from irdump.model.index import present
from irdump.notation.literals import counted, printable
from irdump.operators.onnx import INFERENCE_ERROR
from irdump.operators.onnx.dtypes import dtype_of
from irdump.operators.shapes import INFERRED_SHAPE, shapes_conflict

# What onnx's own inference and this library call a size that they cannot work out.
_MADE_UP = re.compile(r"\b(?:unk__|_d)\d+\b")
_is_number = re.compile(r"[0-9]{1,18}").fullmatch
# The encoding of `data_location: EXTERNAL`.
_STORED_ELSEWHERE = bytes((14 << 3, EXTERNAL))
_RUNTIME_DOMAIN = "com.microsoft"
_FIRST_WITH_LAYER_NORM = 17
_PASSED_OVER = "PassedOver"

MAX_FAILED_NODES = 10
"""Inference starts again after each node that it fails at, up to this many times."""


def fill_in_types(module: Module, reader: GraphReader) -> None:
    """Give each operand the type that the file leaves out, and note each fault that is met."""
    inference = Inference(module, reader)
    outcome = inference.run("strict")
    if outcome.faults or outcome.failure:
        # Strict inference stops at a stale shape. Only a run that replaces it finds the true one.
        outcome = inference.run("override")
        if not inference.note_faults(outcome):
            outcome = inference.run("refine")
    if outcome.failure:
        inference.source.warn(f"shape inference stopped early: {outcome.failure}")
    if outcome.model is None:
        return
    untyped = 0
    for graph, inferred, outer in _paired_graphs(module, outcome.model.graph, inference.ir):
        for operand in graph.operands:
            if outer is not None and operand.outer is not None:
                captured = outer.operands[operand.outer]
                _merge(operand, (captured.dtype, captured.shape), inference.given)
        for operand, found in inference.types(graph, inferred):
            _merge(operand, found, inference.given)
        untyped += sum(operand.dtype is None for operand in graph.operands)
    if untyped:
        inference.source.warn(f"shape inference found no type for {counted(untyped, 'value')}")


class Outcome(NamedTuple):
    model: Any
    """The library's model, with what it inferred, or None if it could not read the file."""
    faults: dict[str, str]
    """What is wrong with each node at fault, by the name that `_prepare_graphs` gave it."""
    failure: str | None = None
    """Why some node was not inferred, where that may be no fault of the model's."""


class Inference:
    """Runs the library on a copy of the model that has no weights."""

    def __init__(self, module: Module, reader: GraphReader) -> None:
        try:
            names = ("onnx", "onnx_ir", "onnx_shape_inference")
            self.onnx, self.ir, self.library = map(import_module, names)
        except ImportError as error:
            remedy = "pip install 'irdump[shapes]'"
            raise UsageError(f"inferring shapes needs an extra package: {remedy}") from error
        self.module, self.reader, self.source = module, reader, reader.messages.source
        shapes = [module.main.operands[at].shape or () for at in present(module.main.inputs)]
        self.given = {size for shape in shapes for size in shape if isinstance(size, str)}
        """The symbolic dimensions of the model's inputs."""

    @cached_property
    def _proto(self) -> Message:
        proto = self.onnx.ModelProto.FromString(_without_weights(self.reader.messages))
        _prepare_messages(proto, self.reader, self.given)
        return proto

    def run(self, policy: str) -> Outcome:
        """Infer under that policy for stated types. A node that fails is passed over next time."""
        model = failure = None
        faults: dict[str, str] = {}
        try:
            model = self.ir.from_proto(self._proto)
            nodes = _prepare_graphs(model, self.ir)
            for _ in range(1 if policy == "strict" else MAX_FAILED_NODES):
                try:
                    self.library.infer_symbolic_shapes(model, policy=policy, warn_on_missing=False)
                    return Outcome(model, faults, failure)
                except (self.library.ShapeInferenceError, self.library.OpUsageError) as error:
                    is_usage = isinstance(error, self.library.OpUsageError)
                    node = error.node if is_usage else nodes[error.node_name]
                    cause = _brief(error.__cause__ or error.message)
                    failure = failure or f"{printable(node.op_type)}: {cause}"
                    if not (is_usage or error.__cause__):
                        faults[node.name] = cause
                    node.op_type = _PASSED_OVER
        # A broken graph fails in any number of ways there, and still prints here.
        except Exception as error:
            failure = failure or _brief(error)
        return Outcome(model, faults, failure)

    def types(self, graph: Graph, inferred: Any) -> Iterator[tuple[Operand, Type]]:
        """Yield each input and result of the graph with the type that the library gave it."""
        values = {value.name: value for node in inferred for value in node.outputs}
        values |= {value.name: value for value in inferred.inputs}
        for operand in graph.operands:
            if operand.outer is None and (value := values.get(operand.name)) is not None:
                encoded = self.ir.serde.serialize_value(value).type.SerializeToString()
                yield operand, self.reader.types[encoded]

    def note_faults(self, outcome: Outcome) -> bool:
        """Leave a note on each node at fault and each stale shape. Return whether any is stale."""
        is_stale = False
        model = outcome.model
        for graph, inferred, _ in (
            _paired_graphs(self.module, model.graph, self.ir) if model else ()
        ):
            for operation, node in zip(graph.operations, inferred, strict=False):
                if node.name in outcome.faults:
                    operation.notes[INFERENCE_ERROR] = outcome.faults[node.name]
            for operand, (_, shape) in self.types(graph, inferred):
                if shape is not None and not operand.role and shapes_conflict(operand.shape, shape):
                    sizes = [None if _is_made_up(size, self.given) else size for size in shape]
                    operand.notes[INFERRED_SHAPE] = sizes
                    is_stale = True
        return is_stale


def _brief(cause: object) -> str:
    return printable(str(cause))[:300]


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
    """Copy a small external tensor into the message, since it may be a shape."""
    place = stated_place({entry.key: entry.value for entry in tensor.external_data})
    del tensor.external_data[:]
    if tensor.data_location != EXTERNAL:
        return
    needed = byte_size(Operand(0, dtype=dtype_of(tensor.data_type), shape=tuple(tensor.dims)))
    found = reader.tensors.external.find(place, needed, {}) if place else None
    if found and found[2] < LARGE:
        data, start, size = found
        tensor.raw_data = data[start : start + size]
        tensor.ClearField("data_location")
    else:
        tensor.external_data.add(key="location", value="")


def _prepare_graphs(model: Any, ir: Any) -> dict[str, Any]:
    """Keep the library from asking for weights, and from stopping at nodes that are sound.

    Return the nodes by new names, since its errors name a node and the file's names may repeat.
    """
    graphs = [*model.graphs(), *model.functions.values()]
    nodes = {str(at): node for at, node in enumerate(node for graph in graphs for node in graph)}
    for name, node in nodes.items():
        node.name = name
    version = model.opset_imports.get("", 1)
    for graph in model.graphs():
        for value in graph.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = None
        for node in (node for node in graph if not node.domain):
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
    return nodes


def _paired_graphs(module: Module, main: Any, ir: Any) -> Iterator[tuple[Graph, Any, Graph | None]]:
    """Yield each of our graphs with the library's, and the graph around it.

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
    """Fill in what the file leaves open. What it states stands."""
    dtype, shape = inferred
    if operand.dtype is None and dtype is not None:
        operand.dtype = _MADE_UP.sub(lambda name: name[0] if name[0] in given else "?", dtype)
    if shape is None or (operand.shape is not None and len(operand.shape) != len(shape)):
        return
    sizes = list(operand.shape or [None] * len(shape))
    for axis, size in enumerate(shape):
        is_open = sizes[axis] is None or _is_made_up(sizes[axis], given)
        if is_open and size is not None and not _is_made_up(size, given):
            # The library leaves a size that it has worked out from symbols as text.
            sizes[axis] = int(size) if isinstance(size, str) and _is_number(size) else size
    operand.shape = tuple(sizes)
