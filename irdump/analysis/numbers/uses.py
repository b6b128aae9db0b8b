"""What a graph does with an input, which tells what numbers make sense for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from irdump.analysis.numbers.recording import Recording
from irdump.model import Operand, true_shape
from irdump.model.dtypes import is_float
from irdump.model.index import Index, present
from irdump.model.ranges import MASKING
from irdump.operators.calls import Call, Input, Scalar
from irdump.operators.meanings import (
    Attention,
    Cast,
    Concatenate,
    Conversion,
    Convolution,
    Elementwise,
    Gather,
    Meaning,
    Pad,
    Quantize,
    Rearrangement,
    Softmax,
    Transpose,
)

_NEED_POSITIVE = ("log", "log2", "log10", "sqrt", "rsqrt", "reciprocal")


@dataclass(slots=True)
class Use:
    rows: int | None = None
    """How many rows the smallest table has that it picks from."""
    fill: int | None = None
    """For a mask, the number that lets everything through."""
    must_be_positive: bool = False
    limits: tuple[float, float] | None = None
    """The range that it is quantised to."""
    feature_axis: int | None = None
    """The axis that a convolution takes for the channels."""


def use_of(model: Recording, operand: Operand) -> Use:
    """Return what the operations say that read it, or read it moved about or converted."""
    use = Use(limits=model.limits(operand.id))
    for call, meaning, position, axes in _readers(model, operand):
        if isinstance(meaning, Gather) and position in meaning.indices:
            use.rows = min(present([use.rows, _rows(call, meaning, position)]), default=None)
        elif isinstance(meaning, Quantize) and position == 0 and call.operation.outputs:
            use.limits = use.limits or model.limits(call.operation.outputs[0])
        elif isinstance(meaning, Cast) and model.dtypes.get(_result(call)) == "bool":
            use.fill = 1 if use.fill is None else use.fill
        elif isinstance(meaning, Attention) and position in (meaning.mask, meaning.padding):
            use.fill = int(not is_float(model.dtypes.get(call.operation.inputs[position])))
        elif isinstance(meaning, Convolution) and position == meaning.image and axes:
            labels = meaning.layout.image or ""
            if (at := labels.find("f")) >= 0 and len(labels) <= len(axes):
                use.feature_axis = axes[at - len(labels) if "*" in labels[:at] else at]
        elif isinstance(meaning, Elementwise):
            _note_arithmetic(use, model, call, meaning, position)
    return use


def _readers(
    model: Recording, operand: Operand
) -> Iterator[tuple[Call, Meaning | None, int, tuple[int, ...]]]:
    """Yield each with the position at which it reads, and the input's axes as it sees them."""
    index, meanings = model.graph.derived(Index), model.dialect.meanings(model.graph)
    waiting, seen = [(operand.id, tuple(range(len(operand.shape or ()))))], {operand.id}
    for current, axes in waiting:
        for at in index.readers.get(current, ()):
            call = Call(model.graph, model.graph.operations[at], index.operands)
            if current not in call.operation.inputs:
                continue
            position, meaning = call.operation.inputs.index(current), meanings[at]
            yield call, meaning, position, axes
            is_moved = isinstance(meaning, Rearrangement) and position == meaning.data
            is_kept = isinstance(meaning, Conversion | Pad) and position == 0
            if is_moved or is_kept or isinstance(meaning, Concatenate):
                results = [out for out in present(call.operation.outputs) if out not in seen]
                seen.update(results)
                waiting += [(out, axes if is_kept else _turned(axes, meaning)) for out in results]


def _turned(axes: tuple[int, ...], meaning: Meaning | None) -> tuple[int, ...]:
    """Return the axes after a transpose, and none after any other movement."""
    order = meaning.permutation if isinstance(meaning, Transpose) else None
    if isinstance(order, tuple) and len(order) == len(axes) and {*order} == {*range(len(axes))}:
        return tuple([axes[at] for at in order if isinstance(at, int)])
    return ()


def _result(call: Call) -> int | None:
    return next(iter(call.operation.outputs), None)


def _rows(call: Call, gather: Gather, position: int) -> int:
    """Return the size of the axis that is indexed, or 1 where the file does not say."""
    table = call.input(gather.data)
    # A table that is only widened or dequantised has the shape that it is stored in.
    if table and true_shape(table) is None and (producer := call.graph.producer(table.id)):
        table = call._replace(operation=producer).input(0)
    shape = true_shape(table) or ()
    axis = gather.indices.index(position) if gather.indexing == "broadcast" else gather.axis
    size = shape[axis] if isinstance(axis, int) and -len(shape) <= axis < len(shape) else None
    return size if isinstance(size, int) and size > 0 else 1


def _note_arithmetic(
    use: Use, model: Recording, call: Call, meaning: Elementwise, position: int
) -> None:
    arguments = meaning.arguments or tuple(map(Input, range(len(call.operation.inputs))))
    place = arguments.index(Input(position)) if Input(position) in arguments else None
    function, stated = meaning.function, [_number(call, each) for each in arguments]
    meanings = model.dialect.meanings(model.graph)
    later = [meanings[at] for at in model.graph.derived(Index).readers.get(_result(call) or -1, ())]
    if function in _NEED_POSITIVE or (function, place) in (("div", 1), ("pow", 0)):
        use.must_be_positive = function != "pow" or bool((stated[-1] or 0) % 1)
    elif function == "where" and place == 0 and len(stated) == 3:
        use.fill = int((stated[1] or 0) > MASKING)
    elif function == "add" and any(isinstance(each, Softmax) for each in later):
        use.fill = 0
    elif (function == "sub" and 1 in stated) or function in ("equal", "not_equal"):
        use.fill = 1


def _number(call: Call, argument: Scalar) -> float | None:
    """Return an argument that is one stated number."""
    if not isinstance(argument, Input):
        return argument
    operand = call.input(argument.position)
    value = operand and operand.value
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value if isinstance(value, int | float) else None
