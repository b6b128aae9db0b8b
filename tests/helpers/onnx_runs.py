"""Holds the inferred type of every tensor of an ONNX model to a real run in onnxruntime."""

from typing import NamedTuple

import onnx
import onnxruntime

import irdump
from irdump.model import true_shape
from irdump.operators.expressions import substituted, symbols_of
from irdump.operators.size_text import stated_size


class Verdict(NamedTuple):
    """Tensors go by name."""

    count: int
    wrong: list
    unknown: list
    by_data: list
    """The symbols that no input has."""


def without_result_types(model):
    """Return a copy that states the types of its inputs and no others."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    graphs = [bare.graph]
    for graph in graphs:
        del graph.value_info[:]
        for output in graph.output:
            output.ClearField("type")
        graphs += [at.g for node in graph.node for at in node.attribute if at.HasField("g")]
    return bare


def parsed(text, opset=21):
    """Return the model of a graph in ONNX's text."""
    imports = f'"": {opset}, "com.microsoft": 1, "com.microsoft.nchwc": 1, "demo": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


class Witness:
    """A model, what irdump infers from its inputs alone, and a session that gives every tensor."""

    def __init__(self, model):
        bare = without_result_types(model)
        self.module = irdump.loads(bare.SerializeToString(), "onnx")
        self.typed = irdump.with_shapes(self.module)
        self.names = [name for node in bare.graph.node for name in node.output if name]
        # onnxruntime needs the element types that a subgraph states.
        bare.graph.ClearField("node")
        bare.graph.node.extend(model.graph.node)
        del bare.graph.output[:]
        bare.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.names)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(bare.SerializeToString(), options)

    def verdicts(self, feeds):
        """Return one for the shapes in symbols, and one for those from the shapes of the feeds."""
        arrays = feeds | dict(zip(self.names, self.session.run(None, feeds), strict=True))
        # An optional comes back as what it holds.
        tensors = {at.name for at in self.session.get_outputs() if at.type.startswith("tensor")}
        arrays = {name: at for name, at in arrays.items() if name in tensors or name in feeds}
        bound = irdump.bind_shapes(self.module, {name: at.shape for name, at in feeds.items()})
        return [
            _verdict(module, arrays, feeds) for module in (self.typed, irdump.with_shapes(bound))
        ]


def _verdict(module, arrays, feeds):
    """A symbol takes its size from the first tensor that has it alone on an axis."""
    operands = {operand.name: operand for operand in module.main.operands}
    shapes = {name: true_shape(operands[name]) for name in arrays}
    sizes, by_data, wrong, unknown = {}, [], [], []
    for name, array in arrays.items():
        for size, real in zip(map(stated_size, shapes[name] or ()), array.shape, strict=False):
            if getattr(size, "atom", None) and not size.atom.arguments:
                [symbol] = symbols_of(size)
                by_data += [symbol] * (symbol not in sizes and name not in feeds)
                sizes.setdefault(symbol, real)
    for name, array in arrays.items():
        shape, dtype = shapes[name], operands[name].dtype
        stated = [stated_size(size) for size in shape or ()]
        numbers = [None if size is None else substituted(size, sizes) for size in stated]
        pairs = zip(numbers, array.shape, strict=False)
        if dtype not in (None, _dtype(array)) or (
            shape is not None
            and (len(shape) != array.ndim or any(size not in (None, real) for size, real in pairs))
        ):
            wrong.append(f"{name}: {dtype}{shape} is {array.dtype}{array.shape}")
        elif dtype is None or shape is None or None in numbers:
            unknown.append(name)
    return Verdict(len(arrays) - len(feeds), wrong, unknown, by_data)


def _dtype(array):
    named = {"b": "bool", "O": "string", "U": "string"}.get(array.dtype.kind)
    return named or f"{array.dtype.kind}{8 * array.dtype.itemsize}"
