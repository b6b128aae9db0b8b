"""The result types of products, and of all else that slides a window."""

from collections.abc import Sequence

from irdump.model.dtypes import is_float
from irdump.notation.short import short_value
from irdump.operators.calls import Unknown
from irdump.operators.expressions import Size, least, product
from irdump.operators.inference.sites import (
    Mismatch,
    Results,
    ShapeRule,
    Site,
    Sizes,
    Type,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import (
    Attention,
    Contraction,
    Convolution,
    Einsum,
    Pooling,
    Product,
    Window,
)
from irdump.operators.meanings.windows import labelled


def _dtype(meaning: Product, site: Site) -> str | None:
    """A product of floats keeps their type. That of integers is the operator's own."""
    dtypes = {site.type(position).dtype for position in meaning.factors}
    return dtypes.pop() if len(dtypes) == 1 and all(map(is_float, dtypes)) else None


def _contraction(meaning: Contraction, site: Site) -> Results:
    left_axes, right_axes = meaning.contracted
    dtype = _dtype(meaning, site)
    if meaning.result is not None or (left_axes, right_axes) == (None, None):
        return [Type(dtype)]
    left = site.shape(meaning.left)
    if right_axes is None:
        return [Type(dtype)]
    right = site.shape(meaning.right)
    cause = f"cannot multiply {shape_text(left)} by {shape_text(right)}"
    if not (left and right) and (left_axes or right_axes):
        raise Mismatch(f"{cause}: a scalar is no matrix")
    summed = site.axes(right_axes, len(right))
    if left_axes is None:
        if len(right) != 2 or right_axes != (-1,):
            raise Undecided
        count, depth = product(left), right[1]
        if isinstance(count, int) and isinstance(depth, int) and (not depth or count % depth):
            raise Mismatch(f"{cause}: its elements make no whole rows of {depth}")
        return [Type(dtype, (count // depth, right[0]))]
    taken = site.axes(left_axes, len(left))
    for one, other in zip(taken, summed, strict=False):
        sizes = f"{cause}: the inner sizes {left[one]} and {right[other]} differ"
        site.equal(left[one], right[other], sizes)
    if meaning.batch is None:
        if min(taken, default=0) < len(left) - 2 or min(summed, default=0) < len(right) - 2:
            raise Undecided
        try:
            batch = site.broadcast([left[:-2], right[:-2]])
        except Mismatch as clash:
            raise Mismatch(f"{cause}: the batch sizes {str(clash).rpartition(': ')[2]}") from None
        taken, summed = (*taken, *range(len(left) - 2)), (*summed, *range(len(right) - 2))
    else:
        ones, others = (
            site.axes(meaning.batch[0], len(left)),
            site.axes(meaning.batch[1], len(right)),
        )
        cause += ": the batch sizes differ"
        pairs = zip(ones, others, strict=False)
        batch = tuple(site.equal(left[one], right[other], cause) for one, other in pairs)
        taken, summed = taken + ones, summed + others
    shape = (*batch, *_others(left, taken), *_others(right, summed))
    _check_bias(site, meaning.bias, shape)
    return [Type(dtype, shape)]


def _others(shape: Sizes, axes: Sequence[int]) -> list[Size]:
    return [size for axis, size in enumerate(shape) if axis not in axes]


def _check_bias(site: Site, position: int | None, shape: Sizes) -> None:
    if bias := site.type(position).shape and site.shape(position):
        cause = f"cannot broadcast its bias {shape_text(bias)} to the result {shape_text(shape)}"
        for size, wanted in zip(reversed(bias), reversed(shape), strict=False):
            if size != 1 and isinstance(size, int):
                site.equal(size, wanted, cause)
        if len(bias) > len(shape):
            raise Mismatch(cause)


def _einsum(meaning: Einsum, site: Site) -> Results:
    left, arrow, result = meaning.equation.replace(" ", "").partition("->")
    sizes: dict[str, Size] = {}
    leading = []
    for term, position in zip(left.split(","), meaning.operands, strict=False):
        shape = site.shape(position)
        before, dots, after = term.partition("...")
        rank, rest = len(before + after), len(shape) - len(after)
        if len(shape) < rank or (len(shape) > rank and not dots):
            cause = f"has {short_value(term)} in `equation` for {shape_text(shape)}"
            raise Mismatch(f"{cause}, of rank {len(shape)}; give the term one label for each axis")
        leading.append(shape[len(before) : rest])
        for label, size in zip(before + after, shape[: len(before)] + shape[rest:], strict=True):
            try:
                [sizes[label]] = site.broadcast([(sizes.get(label, 1),), (size,)])
            except Mismatch:
                cause = f"needs one size for the label `{label}`, and has {sizes[label]} and {size}"
                raise Mismatch(cause) from None
    if not arrow:
        result = "..." + "".join(sorted(label for label in sizes if left.count(label) == 1))
    before, dots, after = result.partition("...")
    if not sizes.keys() >= {*before, *after}:
        raise Undecided
    middle = site.broadcast(leading) if dots else ()
    shape = (*map(sizes.__getitem__, before), *middle, *map(sizes.__getitem__, after))
    return [Type(_dtype(meaning, site), shape)]


def _by_label(labels: str | None, shape: Sizes) -> dict[str, Size]:
    try:
        pairs = labelled(labels, shape)
    except Unknown:
        raise Undecided from None
    if len(dict(pairs)) < len(pairs):
        raise Undecided
    return dict(pairs)


def _in_order(labels: str | None, sizes: dict[str, Size | None]) -> tuple[Size | None, ...]:
    order = _by_label(labels, (1,) * len(sizes))
    return tuple(map(sizes.get, order))


def _spatial(sizes: dict[str, Size]) -> list[Size]:
    return [sizes[label] for label in sorted(filter(str.isdigit, sizes))]


def _each_axis(numbers: tuple[int, ...] | None, rank: int, neutral: int) -> tuple[int, ...]:
    if numbers is None or len(numbers) not in (0, rank) or min(numbers, default=1) < neutral:
        raise Undecided
    return numbers or (neutral,) * rank


def _slid(
    site: Site,
    window: Window | None,
    image: Sequence[Size],
    kernel: Sequence[Size],
    output_padding: tuple[int, ...] | None = None,
) -> list[Size | None]:
    """Return the result's spatial sizes. A transposed convolution has an `output_padding`."""
    rank = len(image)
    if window is None or window.padding is None or len(kernel) != rank:
        raise Undecided
    strides, dilations, holes = (
        _each_axis(numbers, rank, 1)
        for numbers in (window.strides, window.dilations, window.image_dilations)
    )
    if isinstance(window.padding, str):
        if not window.padding.startswith("same"):
            raise Undecided
        if output_padding is not None:
            return [
                None if output_padding else size * at
                for size, at in zip(image, strides, strict=True)
            ]
        return [(size + stride - 1) // stride for size, stride in zip(image, strides, strict=True)]
    if len(padding := window.padding or ((0, 0),) * rank) != rank:
        raise Undecided
    sizes: list[Size | None] = []
    for axis, ((before, after), stride) in enumerate(zip(padding, strides, strict=True)):
        reach = (kernel[axis] - 1) * dilations[axis] + 1
        if output_padding is not None:
            extra = _each_axis(output_padding, rank, 0)[axis]
            sizes.append((image[axis] - 1) * stride + reach - before - after + extra)
            continue
        length = (image[axis] - 1) * holes[axis] + 1
        room = length + before + after - reach
        if window.rounds_up:
            # The last window must start on the image or ahead of it.
            sizes.append(least((room + stride - 1) // stride, (length + before - 1) // stride) + 1)
        elif isinstance(room, int) and room < 0 and image[axis] != 0:
            raise Mismatch(f"has a window of {reach} on a size of {room + reach}, padding included")
        else:
            site.never_negative.add(room // stride)
            sizes.append(room // stride + 1)
    return sizes


def _convolution(meaning: Convolution, site: Site) -> Results:
    layout, dtype = meaning.layout, _dtype(meaning, site)
    if meaning.result is not None or None in layout:
        return [Type(dtype)]
    if not isinstance(meaning.image, int) or not isinstance(meaning.weight, int):
        return [Type(dtype)]
    data, kernel = site.shape(meaning.image), site.shape(meaning.weight)
    cause = f"cannot apply the weight {shape_text(kernel)} to {shape_text(data)}"
    if len(data) < 2 or len(kernel) < 2:
        raise Mismatch(f"{cause}: they need one rank, of 3 or more")
    image, weight = _by_label(layout.image, data), _by_label(layout.weight, kernel)
    if len(_spatial(image)) != len(_spatial(weight)) or not (_spatial(image) or meaning.may_spread):
        raise Mismatch(f"{cause}: they need one rank, of 3 or more")
    groups = meaning.groups
    taken, made = (weight.get(label, 1) * weight.get("g", 1) for label in "io")
    channels = image.get("f", 1)
    if "g" in weight or meaning.is_transposed or groups:
        wanted = taken if "g" in weight or meaning.is_transposed else taken * (groups or 1)
        cause += f": {f'with group={groups} ' * bool(groups)}it takes {wanted} channels"
        site.equal(channels, wanted, f"{cause}, and has {channels}")
    elif isinstance(channels, int) and isinstance(taken, int) and taken and channels % taken:
        raise Mismatch(f"{cause}: it takes {taken} channels in each group, and has {channels}")
    sizes: dict[str, Size | None] = {**image, "f": made}
    if meaning.is_transposed and "g" not in weight:
        sizes["f"] = groups and made * groups
    if meaning.may_spread and groups is None:
        sizes["b"] = None  # The groups may divide the batch.
    is_open = meaning.is_transposed and meaning.output_padding is None
    extent = meaning.output_padding if meaning.is_transposed else None
    slid = _slid(
        site, None if is_open else meaning.window, _spatial(image), _spatial(weight), extent
    )
    sizes |= {str(axis): size for axis, size in enumerate(slid)}
    return [Type(dtype, _in_order(layout.result, sizes))]


def _pooling(meaning: Pooling, site: Site) -> Results:
    image = _by_label(meaning.layout, site.shape())
    spatial = _spatial(image)
    if meaning.window is None:
        slid = [*site.sizes(meaning.fitted_size)] or [1] * len(spatial)
    else:
        slid = _slid(site, meaning.window, spatial, meaning.window.size or ())
    if len(slid) != len(spatial):
        raise Undecided
    shape = _in_order(meaning.layout, image | {str(axis): size for axis, size in enumerate(slid)})
    # A second result has the place of each largest element.
    return [Type(site.type(0).dtype, shape), Type(None, shape)]


def _attention(meaning: Attention, site: Site) -> Results:
    dtype = site.type(meaning.query).dtype
    if meaning.is_gradient or meaning.projection is not None or meaning.value in (0, meaning.key):
        return [Type(dtype)]
    query, value = site.shape(meaning.query, 2), site.shape(meaning.value, 2)
    heads, shared = meaning.heads or (None, None)
    if len(query) == len(value) == 3 and meaning.heads:
        width = value[-1] // shared * heads if heads and shared else None
    else:
        width = value[-1] if len(query) == len(value) else None
    return [Type(dtype, (*query[:-1], width))]


RULES: dict[type, ShapeRule] = {
    Contraction: _contraction,
    Einsum: _einsum,
    Convolution: _convolution,
    Pooling: _pooling,
    Attention: _attention,
}
