"""The shapes that an operator refuses. A rule passes over every size that is not a number."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from math import prod

from irdump.model import Dimension, Graph, Shape, true_shape
from irdump.notation.literals import format_type
from irdump.notation.short import short_value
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


def _differ(one: Dimension, other: Dimension) -> bool:
    return type(one) is int and type(other) is int and one != other and min(one, other) >= 0


def _clash(one: Shape, other: Shape) -> str | None:
    for left, right in zip(reversed(one), reversed(other), strict=False):
        if left != 1 and right != 1 and _differ(left, right):
            return f"{left} and {right} differ, and neither is 1"
    return None


def _broadcast(call: Call, shapes: Shapes) -> str | None:
    if "broadcast" in call.operation.attrs:  # Before opset 7, an `axis` lined the shapes up.
        return None
    joint: Shape = ()
    for shape in shapes:
        if shape is None or shape == joint:
            continue
        if clash := _clash(joint, shape):
            return f"cannot broadcast {_text(joint)} with {_text(shape)}: {clash}"
        pairs = zip_longest(reversed(joint), reversed(shape), fillvalue=1)
        joint = tuple(old if old != 1 and type(old) is int else new for old, new in pairs)[::-1]
    return None


def _matmul(second: int) -> Rule:
    def rule(call: Call, shapes: Shapes) -> str | None:
        left, right, attrs = shapes[0], shapes[second], call.operation.attrs
        if left is None or right is None or attrs.get("transBatchA") or attrs.get("transBatchB"):
            return None
        cause = f"cannot multiply {_text(left)} by {_text(right)}"
        if not left or not right:
            return f"{cause}: a scalar is no matrix"
        if call.operation.type.endswith("Gemm") and not len(left) == len(right) == 2:
            return f"{cause}: both must have two dimensions"
        columns = left[-2 if attrs.get("transA") and left[1:] else -1]
        rows = right[-1 if attrs.get("transB") or not right[1:] else -2]
        if _differ(columns, rows):
            return f"{cause}: the inner sizes {columns} and {rows} differ"
        clash = _clash(left[:-2], right[:-2])
        return clash and f"{cause}: the batch sizes {clash}"

    return rule


def _gemm(call: Call, shapes: Shapes) -> str | None:
    left, right, bias, *_ = [*shapes, None]
    if (fault := _matmul(1)(call, shapes)) or not (left and right and bias):
        return fault
    attrs = call.operation.attrs
    result = left[1 if attrs.get("transA") else 0], right[0 if attrs.get("transB") else 1]
    pairs = zip(reversed(bias), reversed(result), strict=False)
    if bias[2:] or any(size != 1 and _differ(size, wanted) for size, wanted in pairs):
        return f"cannot broadcast its bias {_text(bias)} to the result {_text(result)}"
    return None


def _convolution(weight: int, *, is_transposed: bool = False) -> Rule:
    def rule(call: Call, shapes: Shapes) -> str | None:
        data, kernel, groups = shapes[0], shapes[weight], call.operation.attrs.get("group", 1)
        if data is None or kernel is None or not isinstance(groups, int):
            return None
        cause = f"cannot apply the weight {_text(kernel)} to {_text(data)}"
        if len(data) != len(kernel) or len(data) < 3:
            return f"{cause}: they need one rank, of 3 or more"
        wanted = kernel[0 if is_transposed else 1]
        if isinstance(wanted, int) and not is_transposed:
            wanted *= groups
        if _differ(data[1], wanted):
            return f"{cause}: with group={groups} it takes {wanted} channels, and has {data[1]}"
        return None

    return rule


def _per_channel(call: Call, shapes: Shapes) -> str | None:
    data = shapes[0]
    for shape in shapes[1:] if data and data[1:] and call.operation.attrs.get("spatial", 1) else ():
        if data and shape is not None and shapes_conflict(shape, data[1:2]):
            return f"needs a value for each channel of {_text(data)}, and has {_text(shape)}"
    return None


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


def _concat(call: Call, shapes: Shapes) -> str | None:
    known, axis = [shape for shape in shapes if shape is not None], call.operation.attrs.get("axis")
    # Runtimes pass over an empty input, whatever its shape.
    known = [shape for shape in known if 0 not in shape]
    for shape in known[1:] if isinstance(axis, int) else ():
        pairs = enumerate(zip(known[0], shape, strict=False))
        if len(shape) != len(known[0]) or any(
            _differ(*pair) for at, pair in pairs if axis not in (at, at - len(shape))
        ):
            shown = f"{_text(known[0])} and {_text(shape)}"
            return f"cannot join {shown} along axis {axis}: all other sizes must be equal"
    return None


def _reshape(call: Call, shapes: Shapes) -> str | None:
    shape, given = shapes[0], call.input(1)
    # An input of the graph may replace the initializer of its name.
    if shape is None or given is None or given.id in call.graph.derived(_input_ids):
        return None
    target = given.value if isinstance(given.value, list) else [0]
    sizes = [size for size in shape if isinstance(size, int) and size > 0]
    fixed = [size for size in target if isinstance(size, int) and size > 0]
    if len(sizes) < len(shape) or len(fixed) + min(target.count(-1), 1) < len(target):
        return None
    if prod(sizes) % prod(fixed) if -1 in target else prod(sizes) != prod(fixed):
        return f"cannot fit the elements of {_text(shape)} into {_text(tuple(target))}"
    return None


def _einsum(call: Call, shapes: Shapes) -> str | None:
    terms = str(call.operation.attrs.get("equation")).replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=False):
        if shape is None:
            continue
        before, dots, after = term.partition("...")
        rank = len(before + after)
        if len(shape) < rank or (len(shape) > rank and not dots):
            cause = (
                f"has {short_value(term)} in `equation` for {_text(shape)}, of rank {len(shape)}"
            )
            return f"{cause}; give the term one label for each axis"
        labelled = shape[: len(before)] + shape[len(shape) - len(after) :]
        for label, size in zip(before + after, labelled, strict=True):
            # A size of 1 is broadcast.
            if isinstance(size, int) and size > 1 and sizes.setdefault(label, size) != size:
                return f"needs one size for the label `{label}`, and has {sizes[label]} and {size}"
    return None


def _input_ids(graph: Graph) -> set[int | None]:
    return set(graph.inputs)


_BROADCASTING = """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual
    Less LessOrEqual Max Mean Min Mod Mul Or Pow StringConcat Sub Sum Where Xor"""

_RULES: dict[str, Rule] = {
    **dict.fromkeys(_BROADCASTING.split(), _broadcast),
    **dict.fromkeys(("MatMul", "MatMulInteger", "com.microsoft.FusedMatMul"), _matmul(1)),
    **dict.fromkeys(("Gemm", "com.microsoft.FusedGemm"), _gemm),
    **dict.fromkeys(("Conv", "ConvInteger", "com.microsoft.FusedConv"), _convolution(1)),
    "QLinearMatMul": _matmul(3),
    "QLinearConv": _convolution(3),
    "ConvTranspose": _convolution(1, is_transposed=True),
    "BatchNormalization": _per_channel,
    "InstanceNormalization": _per_channel,
    "NegativeLogLikelihoodLoss": _loss,
    "SoftmaxCrossEntropyLoss": _loss,
    "GridSample": _equal_ranks,
    "GatherElements": _equal_ranks,
    "ScatterElements": _equal_ranks,
    "Concat": _concat,
    "Einsum": _einsum,
    "Reshape": _reshape,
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
