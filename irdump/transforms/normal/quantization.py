"""Lowers quantisation to the scale and shift that it is. Its rounding is only noted."""

from collections.abc import Sequence

from irdump.model.dtypes import code_bits
from irdump.operators import meanings
from irdump.transforms.normal.arithmetic import along_axis
from irdump.transforms.normal.nodes import ODD_TYPE, NoNormalForm, View, family
from irdump.transforms.normal.steps import UNSTATED, Step, Terms


def spread_over(terms: Terms, numbers: View, x: View, axis: int | None, block: int = 0) -> View:
    """Return scales or zero points in a shape that broadcasts to the tensor's."""
    numbers = numbers.typed("f32")
    if numbers.size == 1:
        return terms.reshape(numbers, ())
    if numbers.rank != x.rank:
        if axis is None:
            raise NoNormalForm(UNSTATED)
        return along_axis(numbers, axis, x.rank)
    for at, (count, size) in enumerate(zip(numbers.shape, x.shape, strict=True)):
        if 1 < count < size:
            runs = (*numbers.axes[at], (block or size // count, 0))
            numbers = terms.slice(numbers.with_axis(at, runs), {at: range(size)})
    return numbers


def dequantized(terms: Terms, x: View, scale: View, zero_point: View) -> View:
    if x.is_constant and not x.is_float:
        x.node.precision = x.node.precision or x.dtype
    elif original := terms.unquantized.get(
        (x, terms.compacted(scale), terms.compacted(zero_point))
    ):
        return original
    return terms.mul(terms.add(x.typed("f32"), zero_point.times(-1)), scale)


def quantized(
    step: Step, x: View, scale: View, zero_point: View, dtype: str, limits: Sequence[int] = ()
) -> View:
    """Return the integers that stand for a tensor. Only those of a constant are rounded."""
    terms = step.terms
    if family(dtype) != "int":
        raise NoNormalForm(ODD_TYPE)
    limits = tuple(limits) or limits_of(dtype)
    if x.is_constant:
        steps = terms.add(terms.apply("round", terms.apply("div", x, scale)), zero_point)
        codes = terms.pointwise("clip", [steps, *map(terms.scalar, limits)], "f32")
        codes.node.precision = dtype
        return codes
    parameters = [
        terms.known(at).reshape(-1).tolist() for at in (scale, zero_point) if at.is_constant
    ]
    parameters += [list(limits)] if limits != limits_of(dtype) else []
    step.rounding = dtype, tuple(number for numbers in parameters for number in numbers)
    x = saturated(terms, x, terms.uniform(zero_point), limits[0])
    integers = terms.add(terms.mul(x, terms.apply("reciprocal", scale)), zero_point)
    terms.unquantized[integers, terms.compacted(scale), terms.compacted(zero_point)] = x
    return integers


def limits_of(dtype: str) -> tuple[int, int]:
    """Return the lowest and the highest integer of that type."""
    span = 1 << (code_bits(dtype) or 8)
    return (0, span - 1) if dtype[0] == "u" else (-span // 2, span // 2 - 1)


def saturated(terms: Terms, x: View, zero_point: object, lowest: int) -> View:
    """Return a layer's result behind the ReLU that a range which starts at zero stands for."""
    is_layer = x.node.kind in ("add", "contract", "convolve") and not x.is_constant
    is_layer = is_layer and all(view.distinct > 1 for view in x.node.operands)
    return terms.apply("relu", x) if is_layer and zero_point == lowest else x


def quantization(step: Step, meaning: meanings.Quantize | meanings.Dequantize) -> list[View]:
    terms, x, result = step.terms, step.tensor(0), step.call.output()
    if isinstance(meaning, meanings.Quantize) and meaning.levels is not None:
        return [_fake_quantized(step, x, meaning.levels)]
    if isinstance(meaning, meanings.Dequantize) and meaning.is_palette:
        palette = step.tensor(1)
        if palette.size not in palette.shape or list(x.shape) != step.result_shape():
            raise NoNormalForm("irdump does not decode its palettes")
        return [terms.gather(terms.reshape(palette, [palette.size]), [0], [x])]
    if meaning.scale is None:
        if x.is_float and len(step.call.operation.outputs) == 3:
            # It works out a scale and a zero point, which whatever reads them takes off again.
            step.rounding = "u8", ()
            return [x, terms.scalar(1), terms.scalar(0)]
        has_own_scales = (
            x.is_float and result and (result.quantization or meaning.kind != "quantize")
        )
        if not has_own_scales or step.call.input(1):
            raise NoNormalForm(UNSTATED)
        return [x]
    axis = None if meaning.axis is None else step.integer(meaning.axis)
    given = step.value(meaning.scale), step.value(meaning.zero_point)
    scale, zero_point = (
        spread_over(terms, at, x, axis, step.integer(meaning.block)) for at in given
    )
    if isinstance(meaning, meanings.Dequantize):
        return [dequantized(terms, x, scale, zero_point).typed(step.result_dtype("f32"))]
    dtype = (result and result.dtype) or (given[1].dtype if step.call.input(2) else "u8")
    return [quantized(step, x, scale, zero_point, dtype, step.integers(meaning.limits))]


def _fake_quantized(step: Step, x: View, levels: int) -> View:
    terms, apply = step.terms, step.terms.apply
    low, high, new_low, new_high = bounds = [step.tensor(position) for position in range(1, 5)]
    if x.is_constant:
        share = apply(
            "div", apply("sub", apply("clip", x, low, high), low), apply("sub", high, low)
        )
        share = apply("round", share.times(levels - 1)).times(1 / (levels - 1))
        return terms.add(terms.mul(share, apply("sub", new_high, new_low)), new_low)
    numbers = [terms.known(bound).reshape(-1).tolist() for bound in bounds]
    if numbers[:2] != numbers[2:]:
        raise NoNormalForm("it moves its input to another range")
    step.rounding = f"i{(levels - 1).bit_length()}", (*numbers[0], *numbers[1])
    return x
