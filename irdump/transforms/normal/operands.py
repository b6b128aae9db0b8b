"""What an operand's own record says: its stored numbers, its type, and how it is rounded."""

from collections.abc import Sequence
from math import prod

from irdump.model import Operand, true_shape
from irdump.operators.meanings import Contraction, Meaning
from irdump.transforms.normal.nodes import NoNormalForm, View, check_type, family
from irdump.transforms.normal.quantization import dequantized, limits_of, saturated, spread_over
from irdump.transforms.normal.steps import Terms


def sizes_of(operand: Operand) -> list[int] | None:
    """Return the shape if all of it is numbers, and else None."""
    shape = true_shape(operand)
    sizes = [size for size in shape or () if type(size) is int and size >= 0]
    return sizes if shape is not None and len(sizes) == len(shape) else None


def real_dtype(operand: Operand) -> str:
    """Return the type of the numbers that it stands for."""
    return "f32" if operand.quantization else operand.dtype or "f32"


def stored(terms: Terms, operand: Operand, needs: Sequence[View]) -> View:
    """Return the numbers that a weight stands for. `needs` are the scales of its blocks."""
    shape, scaling = sizes_of(operand), operand.quantization
    check_type(dtype := operand.dtype or "?")
    if shape is None:
        raise NoNormalForm("the file does not state its shape")
    view = terms.stored(operand, shape, dtype)
    if not scaling:
        return view
    if "scale" in scaling:
        parts = [terms.literal(scaling.get(key, 0), "f32") for key in ("scale", "zero_point")]
    else:
        parts = sorted(needs, key=lambda part: not part.is_float)
        if [part.is_float for part in parts] not in ([True], [True, False]):
            raise NoNormalForm("its scales are not at hand")
    axis = scaling.get("axis")
    scale, zero_point, *_ = (
        spread_over(terms, part, view, axis if isinstance(axis, int) else None)
        for part in [*parts, terms.scalar(0)]
    )
    return dequantized(terms, view, scale, zero_point)


def as_stated(terms: Terms, view: View, result: Operand, meaning: Meaning | None) -> View:
    """Return the view in the result's stated type. Its shape must be the stated one."""
    stated, sizes = true_shape(result), sizes_of(result)
    is_flattened = isinstance(meaning, Contraction) and meaning.contracted[0] is None
    if sizes and (is_flattened or view.size == prod(sizes) == 1):
        view = terms.reshape(view, sizes)
    pairs = zip(stated or (), view.shape, strict=False)
    is_other = any(type(one) is int and one != other for one, other in pairs)
    if stated is not None and (is_other or len(stated) != view.rank):
        raise NoNormalForm(f"its result is not of the stated shape, but {list(view.shape)}")
    if result.quantization and result.dtype:
        lowest, _ = limits_of(result.dtype)
        return saturated(terms, view, result.quantization.get("zero_point"), lowest)
    dtype = result.dtype or view.dtype
    if not view.is_float:
        return terms.cast(view, dtype)
    # The integers that stand for a quantised tensor stay floats, and are left unrounded.
    return view.typed(dtype) if family(dtype) == "float" else view


def own_rounding(operand: Operand) -> tuple[str, tuple[object, ...]] | None:
    """Return the type, and the scales and zero points, of a quantised operand."""
    if not (operand.quantization and operand.dtype):
        return None
    entries = (operand.quantization.get(key, 0) for key in ("scale", "zero_point"))
    lists = (entry if isinstance(entry, list) else [entry] for entry in entries)
    return operand.dtype, tuple(number for numbers in lists for number in numbers)
