"""The ranks, axes and shapes that an operator refuses, beyond those that its meaning does."""

from collections.abc import Callable, Sequence

from irdump.model import Shape, true_shape
from irdump.notation.literals import format_type
from irdump.operators.calls import Call
from irdump.operators.schemas import Schema
from irdump.operators.shapes import shapes_conflict

Shapes = Sequence[Shape | None]
Rule = Callable[[Call, Shapes], str | None]


def fault(call: Call, schema: Schema) -> str | None:
    """Return what is wrong with the shapes of the inputs, to follow the operator's name."""
    operation = call.operation
    rule, ranks = _RULES.get(operation.type), _RANKS.get(operation.type)
    if not (rule or ranks or operation.type in _WITH_AXIS):
        return None
    shapes = [true_shape(call.operands.get(read)) for read in operation.inputs]
    for slot, shape, allowed in zip(schema.inputs, shapes, ranks or (), strict=False):
        if shape is not None and allowed != "_" and str(len(shape)) not in list(allowed):
            wanted = " or ".join(allowed)
            return f"takes a rank of {wanted} for `{slot.name}`, and has {_text(shape)}"
    axis = operation.attrs.get("axis") if operation.type in _WITH_AXIS else None
    if isinstance(axis, int) and shapes and (first := shapes[0]) is not None and 0 not in first:
        # Flatten takes the axis as a place to cut, which may be after the last.
        last = len(first) - (operation.type != "Flatten")
        if not -len(first) <= axis <= last:
            return f"has {axis} for `axis`, which {_text(first)} does not have"
    return rule and rule(call, shapes)


def _text(shape: Shape) -> str:
    return format_type(None, shape)


def _loss(call: Call, shapes: Shapes) -> str | None:
    scores, labels, weights, *_ = [*shapes, None]
    for noun, shape, wanted in (
        ("labels", labels, scores and scores[:1] + scores[2:]),
        ("weights", weights, scores and scores[1:2]),
    ):
        if scores and wanted and shape is not None and shapes_conflict(shape, wanted):
            return f"needs {noun} of {_text(wanted)} for {_text(scores)}, and has {_text(shape)}"
    return None


def _equal_ranks(call: Call, shapes: Shapes) -> str | None:
    known = [shape for shape in shapes if shape is not None]
    if len(set(map(len, known))) > 1:
        return f"needs inputs of one rank, and has {' and '.join(map(_text, known))}"
    return None


_RULES: dict[str, Rule] = {
    "NegativeLogLikelihoodLoss": _loss,
    "SoftmaxCrossEntropyLoss": _loss,
    "GridSample": _equal_ranks,
    "GatherElements": _equal_ranks,
    "ScatterElements": _equal_ranks,
}

# The ranks that each input may have, with `_` for any.
_RANKS = {
    name: ranks.split()
    for names, ranks in {
        "Attention": "34 34 34 _ 4 4",
        "ai.onnx.preview.FlexAttention": "4 4 4",
        "LinearAttention": "3 3 3 4 3 3",
        "RNN GRU LSTM": "3 3 3 2 1 3 3 2",
        "DepthToSpace SpaceToDepth": "4",
        "RoiAlign": "4 2 1",
        "NonMaxSuppression": "3 3",
        "AffineGrid": "3 1",
        "Expand Tile": "_ 01",
        "Resize": "_ 01 01 1",
        "EyeLike ai.onnx.ml.TreeEnsemble": "2",
        "ImageDecoder": "1",
        "Reshape": "_ 1",
        "CausalConvWithState": "3 3 1 3",
        "Dropout": "_ 01 01",
    }.items()
    for name in names.split()
}

_AXIS_NAMES = """ArgMax ArgMin Compress Concat Gather GatherElements Hardmax LayerNormalization
    LogSoftmax LpNormalization RMSNormalization ScatterElements Softmax Split SplitToSequence TopK
    Flatten Unique"""
_WITH_AXIS = frozenset(_AXIS_NAMES.split())
