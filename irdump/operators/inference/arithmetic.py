"""The result types of the operations that compute numbers, and hold no product."""

from math import ceil, inf, prod

from irdump.model.dtypes import is_float
from irdump.operators.calls import Input
from irdump.operators.expressions import Expression, Size, product
from irdump.operators.inference.elements import cast, computed, element_at, indices, small
from irdump.operators.inference.sites import (
    Element,
    Results,
    ShapeRule,
    Site,
    Type,
    Undecided,
    as_size,
    shape_text,
)
from irdump.operators.meanings import (
    Cast,
    Constant,
    Dequantize,
    Elementwise,
    Normalization,
    Other,
    Quantize,
    Range,
    Reduction,
    ShapeOf,
    Softmax,
)
from irdump.operators.ratios import Ratio, rounded

_TESTS = "equal not_equal greater greater_equal less less_equal is_finite is_inf is_nan".split()
_COMBINING = {"sum": "add", "prod": "mul", "max": "max", "min": "min", "all": "and", "any": "or"}


def result_dtype(site: Site, otherwise: str | None = None) -> str | None:
    """Return the first result's element type as the file or the schema gives it, or that one."""
    return (site.dtypes[0] if site.dtypes else None) or otherwise


def like_first(meaning: object, site: Site) -> Results:
    return [Type(*site.type(0)[:2])]


def _elementwise(meaning: Elementwise, site: Site) -> Results:
    fields = meaning.arguments or tuple(map(Input, range(len(site.inputs))))
    arguments = [
        site.type(field.position) if isinstance(field, Input) else Type(None, (), (field,))
        for field in fields
    ]
    function = meaning.function
    typed = [argument.dtype for argument in arguments[function == "where" :] if argument.dtype]
    dtype = "bool" if function in _TESTS else typed[0] if len(set(typed)) == 1 else None
    dtype = result_dtype(site, dtype)
    if not arguments or any(argument.shape is None for argument in arguments):
        return [Type(dtype)]
    tensors = [site.shape(field.position) for field in fields if isinstance(field, Input)]
    if meaning.vector_axis is not None:
        return [Type(dtype, site.shape())]
    shape = site.broadcast(tensors)
    sizes = small(shape)
    if sizes is None or meaning.activation or not any(argument.elements for argument in arguments):
        return [Type(dtype, shape)]
    rows = ([element_at(argument, index) for argument in arguments] for index in indices(sizes))
    return [Type(dtype, shape, tuple(_element(site, function, row, dtype) for row in rows))]


def _element(site: Site, function: str, arguments: list[Element], dtype: str | None) -> Element:
    # Exporters work a convolution's length out again, with a division that rounds towards zero.
    if function == "trunc_div" or (function == "div" and not is_float(dtype)):
        floor = computed("floor_div", arguments, dtype)
        if isinstance(floor, Expression) and site.not_negative(floor) == floor:
            return floor
    if function != "clip" or len(arguments) != 3:
        return computed(function, arguments, dtype)
    value, low, high = arguments
    value = value if low == -inf else computed("max", [value, low], dtype)
    return value if high == inf else computed("min", [value, high], dtype)


def _reduction(meaning: Reduction, site: Site) -> Results:
    source, shape, rank = site.type(0), site.shape(), len(site.shape())
    dtype = None if meaning.function in ("argmax", "argmin") else source.dtype
    try:
        axes = range(rank) if meaning.axes == "all" else site.axes(meaning.axes, max(rank, 1))
    except Undecided:
        if meaning.keeps_axes:
            return [Type(dtype, tuple(1 if size == 1 else None for size in shape))]
        raise
    kept = [1 if at in axes else size for at, size in enumerate(shape)]
    kept = kept if meaning.keeps_axes else [shape[at] for at in range(rank) if at not in axes]
    function = _COMBINING.get(meaning.function or "")
    elements = None
    if function and source.elements and product(kept) == 1:
        [element, *others] = source.elements
        for other in others:
            element = computed(function, [element, other], dtype)
        elements = (element,)
    # Further results, such as the places of the largest elements, have the same shape.
    return [Type(dtype, tuple(kept), elements), *[Type(None, tuple(kept))] * len(site.dtypes[1:])]


def _normalization(meaning: Normalization, site: Site) -> Results:
    shape = site.type(0).shape
    if meaning.kind in ("batch", "instance") and shape and shape[1:] and meaning.axis is not None:
        channels = site.shape()[site.axis(meaning.axis, len(shape))]
        for position in (meaning.scale, meaning.bias, *(meaning.statistics or ())):
            if len(given := site.type(position).shape or ()) == 1:
                cause = f"needs a value for each channel of {shape_text(shape)}"
                cause += f", and has {shape_text(given)}"
                site.equal(channels, site.shape(position)[0], cause)
    return like_first(meaning, site)


def _cast(meaning: Cast, site: Site) -> Results:
    source, dtype = site.type(0), result_dtype(site, meaning.dtype)
    elements = source.elements and tuple(cast(element, dtype) for element in source.elements)
    return [Type(dtype, source.shape, elements)]


def _constant(meaning: Constant, site: Site) -> Results:
    if meaning.shape is not None:
        shape = site.sizes(meaning.shape)
    elif meaning.value is not None and site.inputs:
        shape = site.shape()
    else:
        return []
    dtype, sizes = result_dtype(site), small(shape)
    value = cast(site.scalar(meaning.value), dtype)
    return [Type(dtype, shape, None if sizes is None or value is None else (value,) * prod(sizes))]


def _range(meaning: Range, site: Site) -> Results:
    if meaning.stop is None:
        return []
    bounds = start, stop, step = tuple(
        map(site.scalar, (meaning.start, meaning.stop, meaning.step))
    )
    dtype = result_dtype(site, site.type(0).dtype)
    first, last, stride = map(as_size, bounds)
    count: Size | None = None
    if first is not None and last is not None and stride is not None and stride != 0:
        count = site.not_negative(rounded(Ratio(last - first, stride), "ceil"))
    elif (
        isinstance(start, int | float) and isinstance(stop, int | float) and isinstance(step, float)
    ):
        # The runtime's own rounding decides a count that lies close to a whole number.
        exact = (stop - start) / step if step else inf
        is_clear = abs(exact) < 1e6 and 1e-3 < exact % 1 < 1 - 1e-3
        count = max(ceil(exact), 0) if is_clear else None
    sizes = small([count])
    if sizes is None or first is None or stride is None:
        return [Type(dtype, (count,))]
    return [Type(dtype, sizes, tuple(cast(first + at * stride, dtype) for at in range(sizes[0])))]


def _shape_of(meaning: ShapeOf, site: Site) -> Results:
    dtype = result_dtype(site)
    if meaning.gives is None or site.type(0).shape is None:
        return [Type(dtype, {"sizes": (None,), None: None}.get(meaning.gives, ()))]
    shape = site.shape()
    if meaning.gives == "sizes":
        [start] = site.numbers(None if meaning.start is None else (meaning.start,))
        sizes = shape[start : meaning.end]
        return [Type(dtype, (len(sizes),), sizes)]
    if meaning.gives == "size":
        return [Type(dtype, (), (shape[site.axis(meaning.start, len(shape))],))]
    return [Type(dtype, (), (product(shape) if meaning.gives == "count" else len(shape),))]


def _other(meaning: Other, site: Site) -> Results:
    function, dtype, stated = meaning.function, site.type(0).dtype, site.type(0).shape
    if function in ("like_first", "cumsum", "cumprod", "rotary", "triangle", "overwrite"):
        return [Type(None, stated)]
    if function == "top_k":
        count, axis = (
            site.size(at) if isinstance(at, int | Input) else None for at in meaning.arguments[:2]
        )
        shape: list[Size | None] = [*site.shape()]
        shape[site.axis(axis if isinstance(axis, int) else None, len(shape))] = count
        return [Type(dtype, (*shape,)), Type(None, (*shape,))]
    if function in ("nonzero", "nonzero_by_axis"):
        rank = len(stated or ()) or None
        return [Type(None, (None, rank) if function == "nonzero" else (rank, None))]
    return []


def _converted(meaning: object, site: Site) -> Results:
    return [Type(None, site.type(0).shape)]


def _dequantize(meaning: Dequantize, site: Site) -> Results:
    """The positions in a palette may be packed, and each may stand for a vector."""
    return [] if meaning.is_palette else _converted(meaning, site)


RULES: dict[type, ShapeRule] = {
    Elementwise: _elementwise,
    Reduction: _reduction,
    Softmax: like_first,
    Normalization: _normalization,
    Cast: _cast,
    Quantize: _converted,
    Dequantize: _dequantize,
    Constant: _constant,
    Range: _range,
    ShapeOf: _shape_of,
    Other: _other,
}
