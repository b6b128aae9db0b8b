"""Tensors as runner text describes them: `dtype: float16, format: nd, shape:[2, 3]`."""

from irdump.model import Operand, dtype_name

DESCRIPTOR = r"dtype: (\w+), format: (\w+), shape:\[((?:-?[0-9]{1,18}(?:, -?[0-9]{1,18})*+)?)\]"


def describe_tensor(operand: Operand, dtype: str, layout: str, shape: str) -> None:
    """Give the operand the three fields that `DESCRIPTOR` matches."""
    operand.dtype = None if dtype == "undefined" else dtype_name(dtype)
    # `nd` is the ordinary row-major order.
    operand.layout = None if layout in ("nd", "undefined") else layout
    # ATB has no scalars: a tensor with no dimensions is one that was left empty.
    if shape:
        operand.shape = tuple(map(int, shape.split(", ")))
    else:
        operand.size = 0
