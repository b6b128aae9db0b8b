"""Types. Those with a shape give a dtype, a shape and more; any other stays as its text."""

import re
from typing import NamedTuple

from irdump.formats.mlir.brackets import split
from irdump.formats.mlir.skeleton import Malformed
from irdump.limits import MAX_RANK
from irdump.model import Dimension, Shape, Value, dtype_name

SCALAR = r"[su]?i[0-9]++|(?:b|t|)f[0-9]\w*+|index"

_is_scalar = re.compile(SCALAR).fullmatch
_SHAPED = re.compile(
    r"(tensor|memref|vector) ?< ?((?:(?:[0-9]{1,19}+|[?*]|\[[0-9]++\]) ?x ?)*+)(.*)>"
)
_TORCH = re.compile(r"!torch\.v?tensor(?:< ?(?:\*|\[([-0-9?, ]*+)\]) ?, ?(.*)>)?")
_TORCH_ELEMENTS = {"!torch.qint8": "qi8", "!torch.quint8": "qu8", "!torch.qint32": "qi32"}
_NAMED = {"i1": "bool", "complex<f16>": "c32", "complex<f32>": "c64", "complex<f64>": "c128"}
_TOKENS = ("!stablehlo.token", "!mhlo.token")
_QUANTIZED = re.compile(
    r"!quant\.uniform<([su]?i?[0-9]++)(?:<(-?[0-9]{1,19}):(-?[0-9]{1,19})>)?"
    r":(\w++)(?::([0-9]{1,9}))?,(\{?)([^{}>]++)\}?>"
)
_PARAMETERS = re.compile(r"([-+]?[0-9]++\.?[0-9]*+(?:[eE][-+]?[0-9]++)?)(?::(-?[0-9]{1,19}))?")


class Type(NamedTuple):
    """The fields of an operand that its type gives."""

    dtype: str | None = None
    shape: Shape | None = None
    layout: str | None = None
    quantization: dict[str, Value] | None = None


def decode_type(text: str) -> Type:
    """Return `Type("f32", (None, 4))` for `tensor<?x4xf32>`.

    A memref or a vector says in its layout that it is one: `memref, strided<[1]>`.
    """
    if shaped := _SHAPED.fullmatch(text):
        kind, sizes = shaped[1], shaped[2].replace(" ", "").split("x")[:-1]
        element, *rest = split(shaped[3]) or [""]
        dtype, quantization = _element(element)
        layout = ", ".join(rest if kind == "tensor" else [kind, *rest]) or None
        return Type(dtype, None if "*" in sizes else _shape(sizes), layout, quantization)
    if (torch := _TORCH.fullmatch(text)) is not None:
        element, *rest = split(torch[2] or "") or ["unk"]
        shape = None if torch[1] is None else _shape(split(torch[1]))
        known = _TORCH_ELEMENTS.get(element) or _element(element)[0]
        return Type(None if element == "unk" else known, shape, ", ".join(rest) or None)
    if text in _TOKENS:
        return Type("token")
    dtype, quantization = _element(text)
    return Type(dtype, () if _is_scalar(text) or dtype != text else None, None, quantization)


def element_text(text: str) -> str | None:
    """Return `f32` for `memref<4xf32, 1>`, and None for a type that has no elements."""
    shaped = _SHAPED.fullmatch(text)
    return next(iter(split(shaped[3])), None) if shaped else None


def with_element(text: str, element: str) -> str:
    """Return `tensor<4xi1>` for `tensor<4xf32>` and `i1`, and the element alone for a scalar."""
    shaped = _SHAPED.fullmatch(text)
    if not shaped:
        return element
    return f"{shaped[1]}<{shaped[2]}{', '.join([element, *split(shaped[3])[1:]])}>"


def _shape(sizes: list[str]) -> Shape:
    if len(sizes) > MAX_RANK:
        raise Malformed(f"has a type whose rank is over the limit of {MAX_RANK}")
    return tuple(map(_dimension, sizes))


def _dimension(size: str) -> Dimension:
    if size.startswith("["):
        return f"{size[1:-1]}*vscale"
    return int(size) if size.isdigit() and len(size) < 20 else None


def _element(text: str) -> tuple[str, dict[str, Value] | None]:
    """Return the dtype and the quantisation."""
    packed = text.replace(" ", "")
    if packed in _NAMED or _is_scalar(text):
        return _NAMED.get(packed) or dtype_name(text), None
    quantized = _QUANTIZED.fullmatch(packed)
    if not quantized:
        return text, None
    storage, low, high, expressed, axis, is_list, listed = quantized.groups()
    pairs = [match for pair in listed.split(",") if (match := _PARAMETERS.fullmatch(pair))]
    if len(pairs) != (listed.count(",") + 1 if is_list else 1):
        return text, None
    scales, zero_points = [float(pair[1]) for pair in pairs], [int(pair[2] or 0) for pair in pairs]
    quantization: dict[str, Value] = {
        "scale": scales if is_list else scales[0],
        "zero_point": zero_points if is_list else zero_points[0],
    }
    if axis:
        quantization["axis"] = int(axis)
    if low:
        quantization["storage_range"] = [int(low), int(high)]
    if expressed != "f32":
        quantization["expressed"] = dtype_name(expressed)
    return dtype_name(storage), quantization
