"""What a model's description says of its inputs and outputs, beyond their types in the program."""

from collections.abc import Iterable

from irdump.decoding.protobuf.schema import Message, text
from irdump.formats.coreml.program import Type
from irdump.model import Value

_ARRAY_DTYPES = {65552: "f16", 65568: "f32", 65600: "f64", 131080: "i8", 131104: "i32"}
_COLOR_SPACES = {10: "GRAYSCALE", 20: "RGB", 30: "BGR", 40: "GRAYSCALE_FLOAT16"}


def feature_type(feature: Message) -> Type:
    """Return the type of a number, a string, or an array of a fixed shape."""
    for field, member in feature.type.ListFields():
        if field.name == "array":
            is_fixed = member.shape and not (member.enumerated.shapes or member.ranges.ranges)
            return Type(_ARRAY_DTYPES.get(member.dtype), tuple(member.shape) if is_fixed else None)
        return Type() if field.name == "image" else Type(field.name, ())
    return Type()


def feature_attrs(inputs: Iterable[Message]) -> dict[str, Value]:
    """Return the attributes of a graph for its flexible shapes and images, each by input."""
    attrs: dict[str, dict[str, Value]] = {}
    for feature in inputs:
        is_image = feature.type.HasField("image")
        facts = _image(feature.type.image) if is_image else _array(feature.type.array)
        for key, value in facts.items():
            attrs.setdefault(key, {})[text(feature.name)] = value
    return {**attrs}


def compiled_attrs(attrs: dict[str, Value]) -> dict[str, Value]:
    """Return a function's attributes, with ranges of shapes as `feature_attrs` gives them."""
    renamed = dict(attrs)
    match renamed.get("FlexibleShapeInformation"):
        case [["DefaultShapes", defaults], ["RangeDims", dict(ranges)]]:
            del renamed["FlexibleShapeInformation"]
            renamed |= {"default_shapes": defaults, "shape_ranges": ranges}
    return renamed


def _array(array: Message) -> dict[str, Value]:
    facts: dict[str, Value] = {}
    if array.ranges.ranges:
        facts["shape_ranges"] = list(map(_bounds, array.ranges.ranges))
    if array.enumerated.shapes:
        facts["enumerated_shapes"] = [list(choice.shape) for choice in array.enumerated.shapes]
    return facts and facts | {"default_shapes": list(array.shape)}


def _image(image: Message) -> dict[str, Value]:
    facts: dict[str, Value] = {"images": _COLOR_SPACES.get(image.color_space, image.color_space)}
    if image.HasField("ranges"):
        facts["image_ranges"] = [_bounds(image.ranges.height), _bounds(image.ranges.width)]
    if sizes := image.enumerated.sizes:
        facts["image_sizes"] = [[size.height, size.width] for size in sizes]
    return facts


def _bounds(sizes: Message) -> Value:
    return [sizes.lower, sizes.upper]
