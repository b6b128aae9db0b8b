"""Tensors as runner text describes them: `dtype: float16, format: nd, shape:[2, 3]`."""

import re

from irdump.model import Operand

DESCRIPTOR = r"dtype: (\w+), format: (\w+), shape:\[((?:-?[0-9]{1,18}(?:, -?[0-9]{1,18})*+)?)\]"

_PREFIXES = {"float": "f", "int": "i", "uint": "u", "complex": "c"}
_DTYPES = {"float": "f32", "double": "f64", "undefined": None}


def describe_tensor(operand: Operand, dtype: str, layout: str, shape: str) -> None:
    operand.dtype = _dtype(dtype)
    # `nd` is the ordinary row-major order.
    operand.layout = None if layout in ("nd", "undefined") else layout
    # ATB has no scalars: a tensor with no dimensions is one that was left empty.
    if shape:
        operand.shape = tuple(map(int, shape.split(", ")))
    else:
        operand.size = 0


def _dtype(name: str) -> str | None:
    if sized := re.fullmatch(r"(float|u?int|complex)([0-9]\w*)", name):
        return _PREFIXES[sized[1]] + sized[2].replace("_", "")
    return _DTYPES.get(name, name)
