"""Types and attributes, which the XML holds as untyped text."""

import re
from functools import lru_cache
from xml.etree.ElementTree import Element

from irdump.errors import ReadError
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import Shape, Value, dtype_name

_DTYPES = {
    **dict.fromkeys(("", "unspecified", "undefined", "dynamic")),
    "bin": "u1",
    "f8e4m3": "f8e4m3fn",
}
_INTEGER = re.compile("-?[0-9]{1,19}")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|inf|nan)")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")

# A list of one looks like a scalar, and an empty one like a string.
_LISTS = frozenset(
    """activations activations_alpha activations_beta anchors aspect_ratio axes begin_mask density
    dilations ellipsis_mask end_mask fixed_ratio fixed_size kernel mask max_size min_size
    new_axis_mask output_padding pads_begin pads_end rates shrink_axis_mask sizes strides
    variance""".split()
)
_STRINGS = frozenset(("equation", "variable_id", "variable_shape"))


def dtype_of(spelling: str | None) -> str | None:
    """Return `f32` for `FP32` and for `f32`, and None for a type that is left open."""
    name = dtype_name(spelling or "")
    return _DTYPES.get(name, name)


def shape_of(text: str) -> Shape | None:
    """Return `(1, None, None)` for `1,?,1..64`, and None for `...`, which is any rank."""
    if text.strip() == "...":
        return None
    sizes = [size.strip() for size in text.split(",")] if text.strip() else []
    return tuple(
        int(size) if _INTEGER.fullmatch(size) and size[0] != "-" else None for size in sizes
    )


def tensor_names(text: str | None) -> list[str]:
    """Return `["a,b", "c"]` for `a\\,b,c`."""
    return [name.replace("\\,", ",") for name in _UNESCAPED_COMMA.split(text or "") if name]


def attribute(name: str, text: str) -> Value:
    """Return `[1, 1]` for `1, 1`, and True for `true`. A word stays a string."""
    value = _attribute(name, text)
    return list(value) if isinstance(value, tuple) else value


@lru_cache(maxsize=1024)
def _attribute(name: str, text: str) -> Value:
    if name in _STRINGS:
        return text
    if name not in _LISTS and "," not in text:
        return _scalar(text)
    items = tuple(_scalar(item.strip()) for item in text.split(",")) if text else ()
    return items if name in _LISTS or not any(isinstance(item, str) for item in items) else text


def _scalar(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 400 and _FLOAT.fullmatch(text) else text


def runtime_info(element: Element, depth: int = 0) -> dict[str, Value]:
    """Return what an `rt_info` holds, such as `{"layout": {"layout": "[N,C,H,W]"}}`."""
    if depth > MAX_VALUE_DEPTH // 2:
        raise ReadError(f"its rt_info is nested deeper than the limit of {MAX_VALUE_DEPTH // 2}")
    info: dict[str, Value] = {}
    for child in element:
        stated: dict[str, Value] = {
            key: text for key, text in child.items() if key not in ("name", "version")
        }
        stated |= runtime_info(child, depth + 1)
        info[child.get("name", child.tag)] = stated["value"] if [*stated] == ["value"] else stated
    return info
