"""Runs a model with onnxruntime, so that each tensor is what its own operator gives."""

import ctypes
from collections.abc import Iterator, Mapping, Set
from importlib import import_module
from pathlib import Path
from typing import Any

from irdump.decoding.arrays import numbers
from irdump.decoding.protobuf.wire import LENGTH, Data, encoded_field, encoded_varint, field_at
from irdump.decoding.stored import stored_in
from irdump.model import Module, Operand
from irdump.model.dtypes import code_bits
from irdump.model.index import CONSTANT_ROLES
from irdump.operators import dialect_of
from irdump.operators.onnx.dtypes import dtype_of
from irdump.plugin.source import Source

_GRAPH, _NODE, _GRAPH_OUTPUT = (number << 3 | LENGTH for number in (7, 1, 12))
_NAME, _INPUT, _OUTPUT, _OP_TYPE = (number << 3 | LENGTH for number in (1, 1, 2, 4))
_UNROUNDED = b" (before rounding)"
_FATAL_ONLY = 4


def saved(model: Any, folder: str) -> str:
    (path := Path(folder, "model.onnx")).write_bytes(model.SerializeToString())
    return str(path)


def tensors(source: Source, module: Module, inputs: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    """Yield the id and the array of each result in the main graph."""
    runtime, graph = import_module("onnxruntime"), module.main
    runtime.disable_telemetry_events()
    written = {result for operation in graph.operations for result in operation.outputs}
    results = [
        operand
        for operand in graph.operands
        if operand.id in graph.outputs
        or (operand.id in written and operand.role not in CONSTANT_ROLES)
    ]
    dtypes = dialect_of(module).dtypes(graph)
    halves = ("f16", None) if "f16" in dtypes.values() else ()
    rounded = {_name(operand) for operand in results if dtypes.get(operand.id) in halves}
    marked = [_name(operand) for operand in results if operand.id not in graph.outputs]

    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    # For one run, packing the weights and spinning between operators only cost time.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    folder = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(folder, str((source.path or Path()).parent))
    model = _instrumented(source.data, marked, rounded)
    session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = {
        operand.name: runtime.OrtValue.ortvalue_from_numpy(inputs[operand.id])
        for operand in graph.operands
        if operand.id in inputs
    }
    values = session.run_with_ort_values([operand.name for operand in results], feed)
    for operand, value in zip(results, values, strict=True):
        is_tensor = value.has_value() and value.is_tensor()
        if is_tensor and code_bits(dtype := dtype_of(value.element_type())):
            yield operand.id, _array(value, dtype)


def _name(operand: Operand) -> bytes:
    return (operand.name or "").encode()


def _array(value: Any, dtype: str | None) -> Any:
    """Return it through its bytes, since numpy lacks some of the types."""
    size, tensor = value.tensor_size_in_bytes(), Operand(0, None, dtype, tuple(value.shape()))
    tensor.contents = stored_in(tensor, ctypes.string_at(value.data_ptr(), size), 0, size)
    return numbers(tensor)


def _instrumented(model: Data, marked: list[bytes], rounded: Set[bytes]) -> bytes:
    """Return the model with more outputs, and with an `Identity` after each `rounded` result.

    On a CPU, onnxruntime computes `f16` in `f32` and hands the unrounded numbers on to the next
    operator, which hides every overflow. It cannot hand them past an `Identity`.
    """
    pieces: list[bytes | memoryview] = []
    whole = memoryview(model)
    for tag, head, start, end in _fields(model, 0, len(model)):
        if tag != _GRAPH:
            pieces.append(whole[head:end])
            continue
        inner = [
            _rounding(model, first, last, rounded) if kind == _NODE and rounded else whole[at:last]
            for kind, at, first, last in _fields(model, start, end)
        ]
        inner += [encoded_field(_GRAPH_OUTPUT, encoded_field(_NAME, name)) for name in marked]
        pieces += [encoded_varint(tag), encoded_varint(sum(map(len, inner))), *inner]
        marked = []
    return b"".join(pieces)


def _fields(data: Data, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each field's tag, where it begins, and where its content starts and ends."""
    while position < end:
        tag, start, following = field_at(data, position)
        yield tag, position, start, following
        position = following


def _rounding(model: Data, start: int, end: int, rounded: Set[bytes]) -> bytes:
    """Return the node, followed by an `Identity` that takes over each of those results' names."""
    fields, identities = [], []
    for tag, head, first, last in _fields(model, start, end):
        if tag == _OUTPUT and (name := model[first:last]) in rounded:
            fields.append(encoded_field(_OUTPUT, name + _UNROUNDED))
            parts = (_INPUT, name + _UNROUNDED), (_OUTPUT, name), (_OP_TYPE, b"Identity")
            identities.append(b"".join(encoded_field(*part) for part in parts))
        else:
            fields.append(model[head:last])
    return b"".join(encoded_field(_NODE, node) for node in [b"".join(fields), *identities])
