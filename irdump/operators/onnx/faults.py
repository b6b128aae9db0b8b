"""What a runtime refuses in an operation that fits its schema."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from irdump.limits import MAX_RANK
from irdump.model import Graph, fault_detail, true_shape
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_value
from irdump.operators.calls import Call
from irdump.operators.onnx import shapes
from irdump.operators.onnx.dtypes import DTYPES
from irdump.operators.onnx.words import wrong_word
from irdump.operators.schemas import Dtypes, Fault, Schema

_TERM = re.compile(r"[A-Za-z]*+(?:\.\.\.)?[A-Za-z]*+")


def first_fault(
    call: Call, schema: Schema, graphs: Mapping[str, Graph], opset: int
) -> Fault | None:
    """Return a fault in how its parts go together, its attributes' values or its shapes."""
    operation = call.operation
    if schema.attributes is None:
        return None
    fault = None
    if operation.type in _COMBINATIONS:
        fault = _COMBINATIONS[operation.type](call, schema)
    elif operation.subgraphs:
        fault = _subgraphs(call, schema, graphs)
    if not fault and operation.attrs and (cause := _attribute_value(call, opset)):
        fault = "attribute_value", cause
    if not fault and (cause := shapes.fault(call, schema)):
        fault = "shape_mismatch", cause
    if not fault and (error := fault_detail(operation, "inference_error")):
        # Files of format version 2 hold what another library's inference said.
        fault = "shape_mismatch", f"fails shape inference: {error!s}"
    return fault and Fault(fault[0], "error", f"{operation.type} {fault[1]}")


def differing_branches(then: Dtypes, otherwise: Dtypes) -> Fault | None:
    """Return the fault of an If whose branches give those element types, if it has one."""
    for position, (first, second) in enumerate(zip(then, otherwise, strict=False)):
        # Containers may be wrapped or unwrapped on the way.
        if first != second and first in DTYPES.values() and second in DTYPES.values():
            message = (
                f"If needs one type for output {position}, and its branches give {first} (then)"
                f" and {second} (else); cast one to the other's"
            )
            return Fault("type_mismatch", "error", message)
    return None


def holds_constant(call: Call) -> bool:
    """Return whether the adapter has moved the attribute of a Constant to its result."""
    result = call.output()
    return result is None or result.role is not None


def _attribute_value(call: Call, opset: int) -> str | None:
    for name, value in call.operation.attrs.items():
        if name == "to" and type(value) is int and value not in DTYPES:
            return f"has {value} for `to`, which is no element type"
        if isinstance(value, str) and (cause := wrong_word(call.operation, name, value, opset)):
            return cause
        if name in ("strides", "dilations", "kernel_shape") and isinstance(value, list):
            if any(isinstance(size, int) and size < 1 for size in value):
                return f"has {short_value(value)} for `{name}`, which must all be 1 or more"
        elif name == "perm" and isinstance(value, list) and value:
            shape = true_shape(call.input(0))
            rank = len(value if shape is None else shape)
            if len(value) != rank or not all(map(value.__contains__, range(min(rank, MAX_RANK)))):
                return f"has {short_value(value)} for `perm`, which is no order of {rank} axes"
    return None


Cause = tuple[str, str] | None
"""A rule, and the cause to follow the operator's name."""


def _subgraphs(call: Call, schema: Schema, graphs: Mapping[str, Graph]) -> Cause:
    """A Loop's body takes the counter and condition too, and gives the condition."""
    operation = call.operation
    inputs, outputs = len(operation.inputs), len(operation.outputs)
    # At opset 8, a Scan has the lengths of its sequences first, which it does not pass on.
    scanned = inputs - ("directions" in (schema.attributes or ()))
    wanted = {
        "If": (0, outputs),
        "Loop": (inputs, outputs + 1),
        "Scan": (scanned, outputs),
        "SequenceMap": (inputs, outputs),
    }.get(operation.type)
    for role, name in operation.subgraphs.items():
        if wanted and (graph := graphs.get(name)):
            # Before IR version 4, every initializer was listed among the inputs.
            stored = sum(operand.role == "parameter" for operand in graph.operands)
            for noun, count, least, most in (
                ("input", len(graph.inputs), wanted[0], wanted[0] + stored),
                ("output", len(graph.outputs), wanted[1], wanted[1]),
            ):
                if not least <= count <= most:
                    cause = f"needs {counted(least, noun)} of its {role} graph, which has {count}"
                    return f"{noun}_count", cause
    return None


def _constant(call: Call, schema: Schema) -> Cause:
    if call.operation.attrs or holds_constant(call):
        return None
    return "missing_attribute", "needs the attribute `value`"


def _split(call: Call, schema: Schema) -> Cause:
    count, has_sizes = call.operation.attrs.get("num_outputs"), call.input(1) is not None
    if "num_outputs" in (schema.attributes or ()) and has_sizes == (count is not None):
        cause = (
            "needs the input `split` or the attribute `num_outputs`, and not both, from opset 18"
        )
        return "missing_attribute", cause
    sizes = call.operation.attrs.get("split", getattr(call.input(1), "value", None))
    count = len(sizes) if isinstance(sizes, list) and sizes else count
    if isinstance(count, int) and count != len(call.operation.outputs):
        return "output_count", f"makes {count} parts, and has {len(call.operation.outputs)} outputs"
    return None


def _resize(call: Call, schema: Schema) -> Cause:
    if len(schema.inputs) > 2 and call.input(2) is None and call.input(3) is None:
        return "input_count", "needs the input `scales` or the input `sizes`"
    return None


def _einsum(call: Call, schema: Schema) -> Cause:
    equation, count = call.operation.attrs.get("equation"), len(call.operation.inputs)
    if not isinstance(equation, str):
        return None
    left, _, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != count:
        return "input_count", f"has {counted(len(terms), 'term')} in `equation`, and {count} inputs"
    for term in (*terms, result):
        if not _TERM.fullmatch(term):
            cause = (
                f"has {short_value(term)} in `equation`; a term is letters and at most one `...`"
            )
            return "attribute_value", cause
    for label, uses in Counter(result.replace(".", "")).items():
        if uses > 1 or label not in left:
            cause = f"has {quote(label)} in the result of `equation`"
            return "attribute_value", f"{cause}, which takes only labels of the inputs, once each"
    return None


def _batch_normalization(call: Call, schema: Schema) -> Cause:
    mode = call.operation.attrs.get("training_mode", 0)
    if "training_mode" in (schema.attributes or ()) and isinstance(mode, int):
        wanted, count = 3 if mode else 1, len(call.operation.outputs)
        if count != wanted:
            cause = f"gives {counted(wanted, 'output')} with training_mode={mode}, and has {count}"
            return "output_count", cause
    return None


def _attention(call: Call, schema: Schema) -> Cause:
    missing = sorted({"q_num_heads", "kv_num_heads"} - call.operation.attrs.keys())
    if missing and len(true_shape(call.input(0)) or ()) == 3:
        return "missing_attribute", f"needs the attribute `{missing[0]}` for inputs of rank 3"
    return None


_COMBINATIONS: dict[str, Callable[[Call, Schema], Cause]] = {
    "Attention": _attention,
    "BatchNormalization": _batch_normalization,
    "Constant": _constant,
    "Einsum": _einsum,
    "Resize": _resize,
    "Split": _split,
}
