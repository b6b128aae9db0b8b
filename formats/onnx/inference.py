"""Fills in missing types with onnx-shape-inference, which `irdump[shapes]` installs."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from irdump.decoding.protobuf.messages import LARGE, Messages
from irdump.decoding.protobuf.schema import Field, Message
from irdump.decoding.protobuf.wire import encoded_field
from irdump.errors import UsageError
from irdump.formats.frameworks.onnx_values import Type, role_of
from irdump.formats.onnx.external import stated_place
from irdump.formats.onnx.graphs import GraphReader
from irdump.formats.onnx.tensors import EXTERNAL
from irdump.model import Dimension, Graph, Module, Operand, Shape, add_fault, byte_size
from irdump.model.index import present
from irdump.notation.literals import counted, printable
from irdump.operators import dialect_of
from irdump.operators.onnx import INFERENCE_ERROR
from irdump.operators.onnx.dtypes import dtype_of
from irdump.operators.shapes import shapes_conflict

# What onnx's own inference and this library call a size that they cannot work out.
_MADE_UP = re.compile(r"\b(?:unk__|_d)\d+\b")
_NAME = re.compile(r"[^\W\d][\w.]*+(?!\()")
_is_number = re.compile(r"[0-9]{1,18}").fullmatch
# The encoding of `data_location: EXTERNAL`.
_STORED_ELSEWHERE = bytes((14 << 3, EXTERNAL))
_SILENCE = logging.NullHandler()
_RUNTIME_DOMAIN = "com.microsoft"
_FIRST_WITH_LAYER_NORM = 17

MAX_FAILED_NODES = 10
"""Inference starts again after each node that it fails at, up to this many times."""


def fill_in_types(module: Module, reader: GraphReader) -> None:
    """Give each operand the type that the file leaves out, and note each fault that is met."""
    inference = Inference(module, reader)
    outcome = inference.run("strict")
    if outcome.failure or _guesses(outcome.nodes, inference.ir):
        outcome = inference.run_without_guesses()
        # Strict inference stops at a stale shape. Only a run that replaces it finds the true one.
        judged = inference.run("override")
        if inference.note_faults(judged):
            outcome = judged
    if outcome.failure:
        inference.source.warn(f"shape inference {outcome.failure}")
    if outcome.model is None:
        return
    untyped = 0
    solved: set[str] = set()
    dialect = dialect_of(module)
    # Where the schemas give an element type, they are surer than the library.
    carried = {graph.name: dialect.dtypes(graph) for graph in module.graphs}
    for graph, inferred, outer in _paired_graphs(module, outcome.model.graph, inference.ir):
        for operand in graph.operands:
            if outer is not None and operand.outer is not None:
                captured = outer.operands[operand.outer]
                _merge(operand, (captured.dtype, captured.shape), inference.given)
        for operand, (dtype, shape) in inference.types(graph, inferred):
            known = carried[graph.name][operand.id]
            if outer is None and inference.solves_symbols:
                solved |= _solve_symbols(operand, shape, inference.given)
            _merge(
                operand, (known if known and "<" not in known else dtype, shape), inference.given
            )
        untyped += sum(operand.dtype is None for operand in graph.operands)
    if solved:
        module.notes["inferred_dimensions"] = sorted(solved)
    if untyped:
        inference.source.warn(f"shape inference found no type for {counted(untyped, 'value')}")


class Outcome(NamedTuple):
    model: Any
    """The library's model, with what it inferred, or None if it could not read the file."""
    nodes: dict[str, Any]
    """Its nodes, by the names that `_prepare_graphs` gave them."""
    faults: dict[str, str]
    """What is wrong with each node at fault."""
    failure: str | None = None
    """Where and why inference first failed, which may be no fault of the model's."""


class Inference:
    """Runs the library on a copy of the model that has no weights."""

    def __init__(self, module: Module, reader: GraphReader) -> None:
        try:
            names = ("onnx", "onnx_ir", "onnx_shape_inference")
            self.onnx, self.ir, self.library = map(import_module, names)
        except ImportError as error:
            remedy = "pip install 'irdump[shapes]'"
            raise UsageError(f"inferring shapes needs an extra package: {remedy}") from error
        for name in names:
            # They log what `check` reports, which Python would print if nothing took it.
            logging.getLogger(name).addHandler(_SILENCE)
        self.module, self.reader, self.source = module, reader, reader.messages.source
        shapes = [module.main.operands[at].shape or () for at in present(module.main.inputs)]
        self.given = {size for shape in shapes for size in shape if isinstance(size, str)}
        """The symbolic dimensions of the model's inputs."""
        # The library takes what a loop carries to keep its first shape, so there a name is surer.
        self.solves_symbols = not any(
            operation.type == "Loop" for graph in module.graphs for operation in graph.operations
        )
        self._guessers: dict[str, list[Any]] = {}

    @cached_property
    def _proto(self) -> Message:
        proto = self.onnx.ModelProto.FromString(_without_weights(self.reader.messages))
        _prepare_messages(proto, self.reader, self.given)
        # The library would keep an output's own symbol, rather than the input's that it equals.
        for output in proto.graph.output if self.solves_symbols else ():
            for size in output.type.tensor_type.shape.dim:
                if _is_free(size.dim_param, self.given):
                    size.Clear()
        return proto

    def run(self, policy: str) -> Outcome:
        """Infer under that policy for stated types. A node that fails is passed over next time."""
        model = failure = None
        nodes: dict[str, Any] = {}
        faults: dict[str, str] = {}
        try:
            model = self.ir.from_proto(self._proto)
            nodes = _prepare_graphs(model, self.ir)
            for name, node in nodes.items():
                # The library takes what a loop carries to keep its first shape.
                if name in self._guessers or (policy == "override" and node.op_type == "Loop"):
                    _pass_over(node, self._guessers.get(name, ()))
            for _ in range(1 if policy == "strict" else MAX_FAILED_NODES):
                try:
                    self.library.infer_symbolic_shapes(model, policy=policy, warn_on_missing=False)
                    return Outcome(model, nodes, faults, failure)
                except (self.library.ShapeInferenceError, self.library.OpUsageError) as error:
                    is_usage = isinstance(error, self.library.OpUsageError)
                    node = error.node if is_usage else nodes[error.node_name]
                    cause = _brief(error.__cause__ or error.message)
                    failure = failure or f"failed at {printable(node.op_type)}: {cause}"
                    if not (is_usage or error.__cause__):
                        faults[node.name] = cause
                    _pass_over(node, ())
        # A broken graph fails in any number of ways there, and still prints here.
        except Exception as error:
            failure = f"stopped early: {_brief(error)}"
        return Outcome(model, nodes, faults, failure)

    def run_without_guesses(self) -> Outcome:
        """Infer until no node is left whose shape is a guess. Their element types are kept."""
        for _ in range(MAX_FAILED_NODES):
            outcome = self.run("refine")
            guesses = _guesses(outcome.nodes, self.ir)
            if not guesses:
                break
            self._guessers |= {node.name: [out.type for out in node.outputs] for node in guesses}
        return outcome

    def types(self, graph: Graph, inferred: Any) -> Iterator[tuple[Operand, Type]]:
        """Yield each input and result of the graph with the type that the library gave it."""
        values = {value.name: value for node in inferred for value in node.outputs}
        values |= {value.name: value for value in inferred.inputs}
        for operand in graph.operands:
            if operand.outer is None and (value := values.get(operand.name)) is not None:
                try:
                    encoded = self.ir.serde.serialize_value(value).type.SerializeToString()
                except self.ir.serde.SerdeError:  # A sequence of what has no type.
                    continue
                yield operand, self.reader.types[encoded]

    def note_faults(self, outcome: Outcome) -> bool:
        """Mark each node at fault and each stale shape. Return whether any is stale."""
        is_stale = False
        model = outcome.model
        pairs = (
            _paired_graphs(self.module, model.graph, self.ir, enters_loops=False) if model else ()
        )
        for graph, inferred, _ in pairs:
            for operation, node in zip(graph.operations, inferred, strict=False):
                if node.name in outcome.faults:
                    add_fault(operation, INFERENCE_ERROR, outcome.faults[node.name])
            for operand, (_, shape) in self.types(graph, inferred):
                if shape is not None and not operand.role and shapes_conflict(operand.shape, shape):
                    sizes = [None if _is_made_up(size, self.given) else size for size in shape]
                    operand.inferred_shape = tuple(sizes)
                    is_stale = True
        return is_stale


def _guesses(nodes: dict[str, Any], ir: Any) -> list[Any]:
    """Return the nodes that the library gives a shape although it lacks what decides it."""

    def is_guess(node: Any) -> bool:
        decider = node.inputs[1] if len(node.inputs) > 1 else None
        match node.op_type:
            case "Split" | "Squeeze" if decider is not None:
                return ir.convenience.get_const_tensor(decider) is None
            case "Unique":
                return "axis" in node.attributes
            case "Scan":
                return bool(node.inputs) and node.inputs[0] is None
            case "If":
                branches = [getattr(held.value, "outputs", ()) for held in node.attributes.values()]
                pairs = zip(*branches, strict=False)
                return any(len({value.shape is None for value in pair}) > 1 for pair in pairs)
        return False

    return [node for node in nodes.values() if not node.domain and is_guess(node)]


def _pass_over(node: Any, types: Sequence[Any]) -> None:
    node.op_type = "PassedOver"
    for output, type in zip(node.outputs, types, strict=False):
        if output.type is None:
            output.type = type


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
    operand = Operand(0, dtype=dtype_of(tensor.data_type), shape=tuple(tensor.dims))
    found = reader.tensors.external.find(place, byte_size(operand), operand) if place else None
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
    from irdump.formats.onnx.inference_gaps import adopt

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
    for node in nodes.values():
        adopt(node)
    return nodes


def _paired_graphs(
    module: Module, main: Any, ir: Any, *, enters_loops: bool = True
) -> Iterator[tuple[Graph, Any, Graph | None]]:
    """Yield each of our graphs with the library's, and the graph around it.

    Functions are left alone, since their types differ from call to call.
    """
    graphs = module.graphs_by_name()
    waiting: list[tuple[Graph, Any, Graph | None]] = [(module.main, main, None)]
    while waiting:
        graph, inferred, _ = pair = waiting.pop()
        yield pair
        for operation, node in zip(graph.operations, inferred, strict=False):
            if operation.type == "Loop" and not enters_loops:
                continue
            for name, attribute in node.attributes.items():
                nested = operation.subgraphs.get(role_of(name))
                if nested and attribute.type == ir.AttributeType.GRAPH:
                    waiting.append((graphs[nested], attribute.value, graph))


def _is_made_up(size: Dimension, given: set[str]) -> bool:
    return isinstance(size, str) and not given.issuperset(_MADE_UP.findall(size))


def _is_free(size: Dimension, given: set[str]) -> bool:
    """Return whether the size is a symbol that the sizes of the inputs do not decide."""
    return isinstance(size, str) and size not in given and not given.issuperset(_NAME.findall(size))


def _solve_symbols(operand: Operand, shape: Shape | None, given: set[str]) -> set[str]:
    """Open each free symbol that inference has worked out, for `_merge` to fill. Return them."""
    if operand.role or not operand.shape or not shape or shapes_conflict(operand.shape, shape):
        return set()
    sizes, solved = list(operand.shape), set()
    for axis, (stated, size) in enumerate(zip(operand.shape, shape, strict=True)):
        is_named = _is_free(stated, given) and not _is_made_up(stated, given)
        if is_named and size is not None and not _is_free(size, given):
            sizes[axis] = None
            solved.add(str(stated))
    operand.shape = tuple(sizes)
    return solved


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
