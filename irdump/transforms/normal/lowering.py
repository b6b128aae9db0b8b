"""From any record to the views of its results."""

from collections.abc import Callable, Sequence
from typing import Any

from irdump.model.dtypes import is_float
from irdump.operators import meanings
from irdump.operators.meanings import Meaning
from irdump.transforms.normal import (
    arithmetic,
    attention,
    indexing,
    movements,
    others,
    products,
    quantization,
    recurrences,
    resizing,
)
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.quantization import dequantized, quantized, spread_over
from irdump.transforms.normal.steps import NOT_KNOWN, PARTLY_KNOWN, UNSTATED, Step

_LOWERINGS: dict[type[Meaning], Callable[[Step, Any], View | Sequence[View | None]]] = {
    meanings.Attention: attention.attention,
    meanings.Broadcast: movements.broadcast,
    meanings.Cast: arithmetic.cast,
    meanings.Concatenate: movements.concatenate,
    meanings.Constant: arithmetic.constant,
    meanings.Contraction: products.contraction,
    meanings.Convolution: products.convolution,
    meanings.Dequantize: quantization.quantization,
    meanings.Einsum: products.einsum,
    meanings.Elementwise: arithmetic.elementwise,
    meanings.Gather: indexing.gather,
    meanings.Normalization: arithmetic.normalization,
    meanings.Other: others.other,
    meanings.Pad: movements.pad,
    meanings.Pooling: arithmetic.pooling,
    meanings.Quantize: quantization.quantization,
    meanings.Range: arithmetic.counted,
    meanings.Recurrence: recurrences.recurrence,
    meanings.Reduction: arithmetic.reduction,
    meanings.Reshape: movements.reshape,
    meanings.Resize: resizing.resize,
    meanings.Scatter: indexing.scatter,
    meanings.ShapeOf: arithmetic.shape_of,
    meanings.Shuffle: movements.shuffle,
    meanings.Slice: movements.sliced,
    meanings.Softmax: arithmetic.softmax,
    meanings.Split: movements.split,
    meanings.Transpose: movements.transpose,
}
# These may take a tensor only for its shape or type, or have its numbers in their record.
_NEED_NOT_READ = (meanings.Constant, meanings.Rearrangement, meanings.Resize)


def lowered(step: Step, meaning: Meaning | None) -> list[View | None]:
    """Return the views of the operation's first results, or raise `NoNormalForm`."""
    if meaning is None or type(meaning) not in _LOWERINGS:
        raise NoNormalForm(NOT_KNOWN)
    if meaning.is_partial:
        raise NoNormalForm(PARTLY_KNOWN)
    _dequantize_inputs(step, meaning)
    given = _LOWERINGS[type(meaning)](step, meaning)
    first, *rest = [given] if isinstance(given, View) else given
    if first is None:
        raise NoNormalForm(UNSTATED)
    if meaning.activation:
        arguments = map(step.value, meaning.activation_arguments)
        first = step.terms.apply(meaning.activation, first, *arguments)
    for tensor, scale, zero_point in meaning.quantized:
        if tensor is None:
            dtype = "u8" if zero_point is None else step.tensor(zero_point).dtype
            first = quantized(step, first, *_scaling(step, first, scale, zero_point, None), dtype)
    if not isinstance(meaning, _NEED_NOT_READ):
        _refuse_unread(step)
    return [first, *rest]


def _refuse_unread(step: Step) -> None:
    """A tensor of floats that the record leaves out is sure to matter."""
    for position in range(len(step.call.operation.inputs)):
        operand = step.call.input(position)
        is_unread = operand and position not in step.tensors and is_float(operand.dtype or "f32")
        if is_unread and step.tensor(position).size > 1:
            raise NoNormalForm(f"irdump does not know what it does with its input {position}")


def _scaling(
    step: Step, x: View, scale: int | None, zero_point: int | None, axis: int | None
) -> tuple[View, View]:
    scales = step.terms.scalar(1) if scale is None else step.tensor(scale)
    zeros = step.terms.scalar(0) if zero_point is None else step.tensor(zero_point)
    return spread_over(step.terms, scales, x, axis), spread_over(step.terms, zeros, x, axis)


def _dequantize_inputs(step: Step, meaning: Meaning) -> None:
    """Put the numbers that quantised inputs stand for in their place."""
    terms, factors = step.terms, []
    for tensor, scale, zero_point in meaning.quantized:
        if tensor is None:
            continue
        # Several scales lie along the features of the result.
        axis = None
        if isinstance(meaning, meanings.Convolution) and tensor == meaning.weight:
            axis = 0
        elif isinstance(meaning, meanings.Contraction) and tensor == meaning.right:
            axis = -2 if meaning.contracted[1] == (-1,) else -1
        x = step.tensor(tensor)
        step.tensors[tensor] = dequantized(terms, x, *_scaling(step, x, scale, zero_point, axis))
        factors += [] if scale is None else [step.tensor(scale)]
    bias = getattr(meaning, "bias", None)
    if factors and bias is not None and not step.tensor(bias).is_float:
        for factor in factors:
            step.tensors[bias] = dequantized(terms, step.tensor(bias), factor, terms.scalar(0))
