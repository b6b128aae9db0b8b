"""The result types of the operations that reshape, reorder, repeat, join or pad."""

from fractions import Fraction
from math import floor, prod
from struct import pack, unpack

from irdump.operators.calls import Input
from irdump.operators.expressions import Size, at_least, product, total
from irdump.operators.inference.arithmetic import like_first
from irdump.operators.inference.elements import computed, element_at, indices, moved, small
from irdump.operators.inference.sites import (
    Element,
    Mismatch,
    Results,
    ShapeRule,
    Site,
    Sizes,
    Type,
    Undecided,
    as_size,
    shape_text,
)
from irdump.operators.meanings import (
    Broadcast,
    Concatenate,
    Movement,
    Pad,
    Reshape,
    Resize,
    Shuffle,
    Transpose,
)

Open = list[Size | None]


def _reshape(meaning: Reshape, site: Site) -> Results:
    source = site.type(0)
    if meaning.shape is not None:
        shape = _new_sizes(meaning, site)
    elif meaning.matrix_axis is not None:
        old, axis = site.shape(), meaning.matrix_axis
        shape = [product(old[:axis]), product(old[axis:])]
    elif meaning.inserted != ():
        shape = [*site.shape()]
        rank = len(shape) + len(site.sizes(meaning.inserted))
        if None in site.sizes(meaning.inserted):
            return [Type(source.dtype, (None,) * rank)]
        for axis in sorted(site.axes(meaning.inserted, rank)):
            shape.insert(axis, 1)
    elif meaning.removed != ():
        shape = _squeezed(meaning, site)
    else:
        return [Type(source.dtype)]
    return [Type(source.dtype, tuple(shape), source.elements if small(shape) is not None else None)]


def _squeezed(meaning: Reshape, site: Site) -> Open:
    """A symbol that is not sure to be more than 1 may or may not go."""
    old = site.shape()
    if meaning.removed == "all":
        if not all(isinstance(size, int) or at_least(size, 2) for size in old):
            raise Undecided
        return [size for size in old if size != 1]
    if None in (named := site.sizes(meaning.removed)):
        return [None] * (len(old) - len(named))
    axes = site.axes(meaning.removed, len(old))
    kept = (
        at for at, size in enumerate(old) if at not in axes or (isinstance(size, int) and size != 1)
    )
    return [old[at] for at in kept]


def _new_sizes(meaning: Reshape, site: Site) -> Open:
    stated = site.sizes(meaning.shape)
    if site.type(0).shape is None:
        if meaning.span:
            raise Undecided
        unknown = (-1, 0) if meaning.copies_zeros else (-1,)
        return [None if size in unknown else size for size in stated]
    old = site.shape()
    first, last = site.axes(meaning.span, len(old) or 1) if meaning.span else (0, len(old) - 1)
    new: Open = [*stated]
    if meaning.copies_zeros:
        new = [old[at] if size == 0 and at < len(old) else size for at, size in enumerate(new)]
    # One size that is not known must take up what the others leave.
    others = [size for size in new if size is not None]
    if len(others) == len(new) - 1 and all(at_least(size, 1) for size in others):
        new[new.index(None)] = -1
    if None not in new and new.count(-1) < 2:
        count = product(old[first : last + 1])
        fixed = product(size for size in new if size is not None and size != -1)
        cause = f"cannot fit the elements of {shape_text(old)} into {shape_text(stated)}"
        if -1 not in new:
            site.equal(count, fixed, cause)
        elif isinstance(count, int) and isinstance(fixed, int) and fixed and count % fixed:
            raise Mismatch(cause)
        elif fixed != 0:
            new[new.index(-1)] = count // fixed
    return [*old[:first], *(None if size == -1 else size for size in new), *old[last + 1 :]]


def _transpose(meaning: Transpose, site: Site) -> Results:
    source, rank = site.type(0), len(site.shape())
    order = [*range(rank)]
    if meaning.swapped:
        one, other = site.axes(meaning.swapped, rank)
        order[one], order[other] = other, one
    elif meaning.permutation == "reversed":
        order.reverse()
    elif None in site.sizes(meaning.permutation):
        return [Type(source.dtype, (None,) * rank)]
    else:
        order = [*site.axes(meaning.permutation, rank)]
    if sorted(order) != [*range(rank)]:
        raise Undecided
    shape = [site.shape()[axis] for axis in order]
    return [moved(source, shape, lambda index: [index[order.index(at)] for at in range(rank)])]


def _broadcast(meaning: Broadcast, site: Site) -> Results:
    source, wanted = site.type(0), site.sizes(meaning.shape)
    if meaning.axes is not None:
        return [Type(source.dtype, wanted)]
    old = site.shape()
    known = tuple(1 if size is None or size == -1 else size for size in wanted)
    joint = site.broadcast([old, known])
    padded = [0] * (len(joint) - len(wanted)) + [*wanted]
    # Where the wanted size is unknown, only an input's size of more than 1 decides it.
    shape = [
        size if asked is not None or at_least(size, 2) else None
        for size, asked in zip(joint, padded, strict=True)
    ]
    return [moved(source, shape, lambda index: index)]


def _shuffle(meaning: Shuffle, site: Site) -> Results:
    source = site.type(0)
    match meaning.function, meaning.arguments:
        case "copy", _:
            return [source]
        case ("reverse" | "roll", _):
            return like_first(meaning, site)
        case "tile", (tuple() | Input() as field,):
            repeats, old = site.sizes(field), site.shape()
            rank = max(len(repeats), len(old))
            pairs = zip(
                (1,) * (rank - len(old)) + old, (1,) * (rank - len(repeats)) + repeats, strict=True
            )
            shape = [None if times is None else size * times for size, times in pairs]
            sizes = small(old) or ()
            return [
                moved(source, shape, lambda index: [*map(int.__mod__, index[-len(sizes) :], sizes)])
            ]
        case str(function), (int(block), int(axis)) if "depth" in function and block > 0:
            return [Type(source.dtype, _in_blocks(site, function, block, axis))]
    return []


def _in_blocks(site: Site, function: str, block: int, axis: int) -> Sizes:
    """Return the shape after `depth_to_space` or its inverse, with the features at `axis`."""
    shape = [*site.shape(least_rank=3)]
    features = site.axis(axis, len(shape))
    for at in (features - 2, features - 1) if axis == -1 else (features + 1, features + 2):
        if at < len(shape):
            shape[at] = shape[at] * block if function.startswith("depth") else shape[at] // block
    area = block * block
    shape[features] = (
        shape[features] // area if function.startswith("depth") else shape[features] * area
    )
    return tuple(shape)


def _concatenate(meaning: Concatenate, site: Site) -> Results:
    positions = range(len(site.inputs)) if meaning.parts is None else meaning.parts
    parts = list(map(site.type, positions))
    shapes = [site.shape(at) for at in positions if site.type(at).shape is not None]
    dtypes = {part.dtype for part in parts} - {None}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    # Runtimes pass over an empty input, whatever its shape.
    full = [shape for shape in shapes if 0 not in shape or meaning.stacks] or shapes[:1]
    if not full:
        return [Type(dtype)]
    axis = site.axis(meaning.axis, len(full[0]) + meaning.stacks)
    if meaning.stacks:
        shapes = full = [(*shape[:axis], 1, *shape[axis:]) for shape in full]
    joint = _agreed(site, full, axis)
    # An empty input of another rank adds nothing.
    parts = [
        part._replace(shape=shape)
        for part, shape in zip(parts, shapes, strict=False)
        if len(shape) == len(joint)
    ]
    lengths = [shape[axis] for shape in shapes if len(shape) == len(joint)]
    joint[axis] = total(lengths) if len(shapes) == len(positions) else None
    sizes = small(joint)
    if sizes is None or not any(part.elements for part in parts):
        return [Type(dtype, tuple(joint))]
    pairs = zip(parts, [length for length in lengths if isinstance(length, int)], strict=False)
    places = [(part, at) for part, length in pairs for at in range(length)]
    elements = [
        element_at(part, (*index[:axis], at, *index[axis + 1 :]))
        for index in indices(sizes)
        for part, at in places[index[axis] :][:1]
    ]
    return [Type(dtype, sizes, tuple(elements) if len(elements) == prod(sizes) else None)]


def _agreed(site: Site, shapes: list[Sizes], axis: int) -> Open:
    """Return the sizes that all the shapes must have on the axes that are not joined."""
    joint = [*shapes[0]]
    for shape in dict.fromkeys(shapes[1:]):
        cause = f"cannot join {shape_text(shapes[0])} and {shape_text(shape)} along axis {axis}"
        cause += ": all other sizes must be equal"
        if len(shape) != len(joint):
            raise Mismatch(cause)
        for at, size in enumerate(shape):
            joint[at] = joint[at] if at == axis else site.equal(joint[at], size, cause)
    return [*joint]


def _pad(meaning: Pad, site: Site) -> Results:
    old, dtype = site.shape(), site.type(0).dtype
    shape: Open = [*old]
    try:
        axes = site.axes(meaning.axes, len(old)) or tuple(range(len(old)))
        amounts = site.sizes(meaning.amounts)
    except Undecided:
        return [Type(dtype, (None,) * len(old))]
    if len(amounts) != 2 * len(axes) or meaning.interior is None:
        raise Undecided
    for at, axis in enumerate(axes):
        before, after = (
            amounts[2 * at : 2 * at + 2] if meaning.is_paired else amounts[at :: len(axes)]
        )
        between = sum(meaning.interior[at : at + 1]) * (old[axis] - 1) if old[axis] != 0 else 0
        is_known = before is not None and after is not None
        shape[axis] = old[axis] + (before or 0) + (after or 0) + between if is_known else None
    return [Type(dtype, tuple(shape))]


def _resize(meaning: Resize, site: Site) -> Results:
    old, dtype = site.shape(), site.type(0).dtype
    shape: Open = [*old]
    axes = site.axes(meaning.axes, len(old)) or tuple(range(len(old)))
    sizes: Open = []
    try:
        sizes = [*site.sizes(meaning.sizes)] if meaning.sizes is not None else []
    except Undecided:
        sizes = [None] * len(axes)
    if not sizes:
        field = meaning.scales
        scales = site.type(field.position).elements if isinstance(field, Input) else field
        is_cropped = meaning.coordinates == "tf_crop_and_resize"
        if scales and len(scales) == len(axes) and not is_cropped:
            sizes = [_scaled(old[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
    for axis, size in zip(
        axes, sizes if len(sizes) == len(axes) else [None] * len(axes), strict=True
    ):
        shape[axis] = size
    return [Type(dtype, tuple(shape))]


def _scaled(size: Size, scale: Element) -> Size | None:
    """Return the size times the scale, rounded down, unless the width of a float decides that."""
    if isinstance(size, int) and isinstance(scale, float) and abs(size * scale) < 1 << 24:
        narrow = floor(unpack("f", pack("f", size * scale))[0])
        return narrow if narrow == floor(size * scale) else None
    if isinstance(scale, float) and 0 < scale < 1 << 24:
        # A float that is a fraction rounded up, as 1/300 is, never takes a product below its own.
        near = Fraction(scale).limit_denominator(1 << 10)
        if near <= scale == unpack("f", pack("f", near))[0]:
            return size * near.numerator // near.denominator
    return as_size(computed("floor", [computed("mul", [size, scale], "f64")], "f64"))


RULES: dict[type, ShapeRule] = {
    Movement: like_first,
    Reshape: _reshape,
    Transpose: _transpose,
    Broadcast: _broadcast,
    Shuffle: _shuffle,
    Concatenate: _concatenate,
    Pad: _pad,
    Resize: _resize,
}
