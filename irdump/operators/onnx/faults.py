"""What a runtime refuses in an operation that fits its schema."""

from collections.abc import Container, Iterator, Mapping

from irdump.model import Graph
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_value
from irdump.operators.calls import Call
from irdump.operators.onnx import INFERENCE_ERROR, shapes
from irdump.operators.onnx.dtypes import DTYPES
from irdump.operators.schemas import Fault, Schema
from irdump.operators.shapes import true_shape

_CHOICES = {
    "auto_pad": ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"),
    "direction": ("forward", "reverse", "bidirectional", "LEFT", "RIGHT"),
}


def faults(
    call: Call, schema: Schema, graphs: Mapping[str, Graph], branches: Container[str]
) -> Iterator[Fault]:
    """Yield the first fault in its attributes' values, its subgraphs or its shapes."""
    operation = call.operation
    if schema.attributes is None:
        return
    if operation.type == "Constant" and not operation.attrs and not holds_constant(call):
        yield Fault("missing_attribute", "error", "Constant needs the attribute `value`")
    elif operation.attrs and (cause := _attribute_value(call)):
        yield Fault("attribute_value", "error", f"{operation.type} {cause}")
    elif operation.subgraphs and (fault := _subgraphs(call, graphs)):
        yield fault
    elif cause := _shapes(call):
        # A branch may be written for shapes under which it is not taken, and never run.
        severity = "warning" if call.graph.name in branches else "error"
        yield Fault("shape_mismatch", severity, f"{operation.type} {cause}")


def holds_constant(call: Call) -> bool:
    """Return whether the adapter has moved the attribute of a Constant to its result."""
    result = call.output()
    return result is None or result.role is not None


def _shapes(call: Call) -> str | None:
    operation = call.operation
    if rule := shapes.RULES.get(operation.type):
        inputs = [true_shape(call.operands.get(read)) for read in operation.inputs]
        if cause := rule(call, inputs):
            return cause
    noted = operation.notes.get(INFERENCE_ERROR)
    return f"fails shape inference: {noted}" if isinstance(noted, str) else None


def _attribute_value(call: Call) -> str | None:
    operation = call.operation
    for name, value in operation.attrs.items():
        if name == "to" and type(value) is int and value not in DTYPES:
            return f"has {value} for `to`, which is no element type"
        if name in _CHOICES and isinstance(value, str) and value not in (*_CHOICES[name], ""):
            return f"does not take {quote(value)} for `{name}`"
        if name in ("strides", "dilations", "kernel_shape") and isinstance(value, list):
            if any(isinstance(size, int) and size < 1 for size in value):
                return f"has {short_value(value)} for `{name}`, which must all be 1 or more"
        elif name == "perm" and isinstance(value, list) and value:
            shape = true_shape(call.input(0))
            rank = len(value if shape is None else shape)
            if len(value) != rank or sorted(map(str, value)) != sorted(map(str, range(rank))):
                return f"has {short_value(value)} for `perm`, which is no order of {rank} axes"
    return None


def _subgraphs(call: Call, graphs: Mapping[str, Graph]) -> Fault | None:
    """A Loop's body takes the counter and condition too, and gives the condition."""
    operation = call.operation
    inputs, outputs = len(operation.inputs), len(operation.outputs)
    wanted = {"If": (0, outputs), "Loop": (inputs, outputs + 1)}.get(operation.type)
    for role, name in operation.subgraphs.items():
        if wanted is None or name not in graphs:
            continue
        graph = graphs[name]
        # Before IR version 4, every initializer was listed among the inputs.
        stored = sum(operand.role == "parameter" for operand in graph.operands)
        for noun, count, least, most in (
            ("input", len(graph.inputs), wanted[0], wanted[0] + stored),
            ("output", len(graph.outputs), wanted[1], wanted[1]),
        ):
            if not least <= count <= most:
                cause = f"needs {counted(least, noun)} of its {role} graph, which has {count}"
                return Fault(f"{noun}_count", "error", f"{operation.type} {cause}")
    return None
