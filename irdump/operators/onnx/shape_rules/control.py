"""ONNX's loops, and the sequences and optionals that they pass round."""

from collections.abc import Sequence
from functools import reduce

from irdump.operators.calls import Input
from irdump.operators.expressions import Size, most
from irdump.operators.inference import by_meaning
from irdump.operators.inference.control import either, settled
from irdump.operators.inference.sites import (
    MOST_ELEMENTS,
    UNKNOWN,
    Held,
    Results,
    Run,
    ShapeRule,
    Site,
    Type,
    Undecided,
)
from irdump.operators.meanings import Concatenate, Loop
from irdump.operators.onnx.shape_rules.parts import positive, replaced, shaped

_ANYTHING = Held(UNKNOWN)


def _stacked(part: Type, count: Size | None, axis: int = 0) -> Type:
    if part.shape is None:
        return Type(part.dtype)
    axis %= len(part.shape) + 1
    return Type(part.dtype, (*part.shape[:axis], count, *part.shape[axis:]))


def _loop(meaning: Loop, site: Site) -> Results:
    """Its body takes the counter and the condition first, and gives the condition first."""
    counters = [Type("i64", ()), Type("bool", site.type(1).shape or ())]
    trips = None if meaning.may_stop else site.size(Input(0))
    count = None if trips is None else most(trips, 0)
    # Exporters write a `while` with the largest count that their integers hold.
    times = None if isinstance(count, int) and count >= 2**31 - 1 else count
    carried, parts = yield from settled("body", counters, site.inputs[2:], skip=1, times=times)
    return [*carried, *(_stacked(part, count) for part in parts)]


def scan(site: Site, opset: int) -> Results:
    """Before opset 9 it had the lengths of the sequences first, and all else had a batch."""
    inputs, batch = list(site.inputs), None
    if opset < 9:
        batch = site.shape(-1, 2)[0]
        inputs = [Type(type.dtype, type.shape and type.shape[1:]) for type in inputs[1:]]
    scanned = positive(site, "num_scan_inputs")
    states, parts, count = inputs[:-scanned], [], None
    axes = site.call.integers("scan_input_axes") or (0,) * len(inputs)
    for type, stated in zip(inputs[-scanned:], axes, strict=False):
        if shape := type.shape:
            axis = site.axis(stated, len(shape))
            count, shape = shape[axis], shape[:axis] + shape[axis + 1 :]
        parts.append(Type(type.dtype, shape))
    times = count if count is None or batch is None else count * batch
    carried, made = yield from settled("body", [], states, parts, times=times)
    axes = site.call.integers("scan_output_axes") or (0,) * len(made)
    results = [*carried, *map(_stacked, made, [count] * len(made), axes)]
    return results if batch is None else [_stacked(type, batch) for type in results]


def _tensor(type: Type) -> Type:
    return type._replace(held=None)


def _sequence(items: Sequence[Type]) -> Type:
    items = tuple(map(_tensor, items))
    common = reduce(either, items) if items else None
    return Type(held=Held(common, len(items), items if len(items) <= MOST_ELEMENTS else None))


def _held(site: Site) -> Held:
    return site.type(0).held or _ANYTHING


def _place(site: Site, position: int, held: Held, default: int) -> int | None:
    """Return the index that an input gives, from the start, if the items are known."""
    index = site.size(site.call.input_value(position, default))
    if held.items is None or not isinstance(index, int) or abs(index) > len(held.items):
        return None
    return index + len(held.items) * (index < 0)


def _item(meaning: object, site: Site) -> Results:
    held = _held(site)
    place = _place(site, 1, held, 0)
    picked = () if held.items is None or place is None else held.items[place:][:1]
    return picked or [held.common or UNKNOWN]


def _inserted(meaning: object, site: Site) -> Results:
    held, new = _held(site), _tensor(site.type(1))
    if held.items is not None and (at := _place(site, 2, held, len(held.items))) is not None:
        return [_sequence([*held.items[:at], new, *held.items[at:]])]
    common = either(held.common or new, new)
    return [Type(held=Held(common, None if held.length is None else held.length + 1))]


def _erased(meaning: object, site: Site) -> Results:
    held = _held(site)
    if held.items is not None and (at := _place(site, 1, held, -1)) is not None:
        return [_sequence(held.items[:at] + held.items[at + 1 :])]
    return [Type(held=Held(held.common, None if held.length is None else held.length - 1))]


def _split(meaning: object, site: Site) -> Results:
    """It takes a list of lengths, or one for all parts but the last, or else cuts at every step."""
    shape, dtype = site.shape(), site.type(0).dtype
    axis = site.axis(site.call.integer("axis", 0), len(shape))
    length, is_stated = shape[axis], site.call.input(1) is not None

    def part(size: Size | None) -> Type:
        sizes = [size] if is_stated or site.call.flag("keepdims", True) else []
        return replaced(shape, axis, *sizes)._replace(dtype=dtype)

    if is_stated and site.shape(1):
        return [_sequence(list(map(part, site.sizes(Input(1)))))]
    each = site.size(site.call.input_value(1, 1))
    if each is None:
        return [Type(held=Held(part(None)))]
    count = (length + each - 1) // each
    last = length - (count - 1) * each
    if isinstance(count, int) and 0 < count <= MOST_ELEMENTS:
        return [_sequence([part(each)] * (count - 1) + [part(last)])]
    return [Type(held=Held(either(part(each), part(last)), count))]


def _joined(meaning: object, site: Site) -> Results:
    held, axis, stacks = _held(site), site.call.integer("axis"), site.call.flag("new_axis")
    if held.items and all(None not in (item.shape or ()) for item in held.items):
        site.inputs = held.items
        return by_meaning(Concatenate(axis, stacks), site)
    shape = held.common and held.common.shape
    if shape is None:
        raise Undecided
    axis = site.axis(axis, len(shape) + stacks)
    if stacks:
        return [_stacked(shaped(*shape), held.length, axis)]
    each = shape[axis]
    return [
        replaced(shape, axis, None if each is None or held.length is None else each * held.length)
    ]


def _mapped(meaning: object, site: Site) -> Results:
    """Its body takes an item of each input that is a sequence, and the others whole."""
    count = _held(site).length
    inputs = [(type.held.common or UNKNOWN) if type.held else type for type in site.inputs]
    outputs = yield Run("body", inputs, is_repeated=True, times=count)
    return [
        Type(type.dtype and f"sequence<{type.dtype}>", held=Held(_tensor(type), count))
        for type in outputs
    ]


def _optional(meaning: object, site: Site) -> Results:
    content = site.type(0)
    if site.call.input(0) is None:
        return [Type(held=Held(None, 0))]
    return [] if _is_optional(content) else [Type(held=Held(content, 1))]


def _is_optional(type: Type) -> bool:
    return type.dtype is None or type.dtype.startswith("optional<")


def _content(meaning: object, site: Site) -> Results:
    """From opset 18 it passes on a value that is no optional."""
    return [(_held(site).common or UNKNOWN) if _is_optional(site.type(0)) else site.type(0)]


def _has_content(meaning: object, site: Site) -> Results:
    count = _held(site).length if _is_optional(site.type(0)) else 1
    return [Type("bool", (), (0 if site.call.input(0) is None else count,))]


RULES: dict[str, ShapeRule] = {
    "Loop": _loop,
    "SequenceEmpty": lambda meaning, site: [_sequence([])],
    "SequenceConstruct": lambda meaning, site: [_sequence(site.inputs)],
    "SequenceLength": lambda meaning, site: [Type("i64", (), (_held(site).length,))],
    "SequenceAt": _item,
    "SequenceInsert": _inserted,
    "SequenceErase": _erased,
    "SplitToSequence": _split,
    "ConcatFromSequence": _joined,
    "SequenceMap": _mapped,
    "Optional": _optional,
    "OptionalGetElement": _content,
    "OptionalHasElement": _has_content,
}
