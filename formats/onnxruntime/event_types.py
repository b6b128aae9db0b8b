"""The types in a node's events: `[{"float": [2, 8]}, {"int64": []}]`."""

from typing import Any

from irdump.errors import ReadError
from irdump.limits import MAX_RANK
from irdump.model import dtype_name
from irdump.plugin.profiles import TensorType

# Pairs of four-bit elements go by the name of their C++ class.
_PACKED = {"Int4x2": "i4", "UInt4x2": "u4", "Int2x4": "i2", "UInt2x4": "u2", "Float4E2M1": "f4e2m1"}


class CommonTypes:
    """What all calls of a node have in common in their inputs, or in their outputs."""

    def __init__(self) -> None:
        self.common: list[TensorType] | None = None
        self._last: object = self

    def add(self, stated: Any) -> None:
        if stated == self._last:
            return
        self._last = stated
        types = list(map(_tensor_type, stated)) if isinstance(stated, list) else []
        if self.common is None:
            self.common = types
        elif len(types) == len(self.common):
            self.common = list(map(_common, types, self.common))
        else:
            self.common = []


def _tensor_type(stated: Any) -> TensorType:
    if isinstance(stated, dict) and len(stated) == 1:
        [(dtype, shape)] = stated.items()
        is_shape = isinstance(shape, list) and len(shape) <= MAX_RANK
        if is_shape and all(type(size) is int and 0 <= size < 2**63 for size in shape):
            return _PACKED.get(dtype) or dtype_name(dtype) or None, tuple(shape)
    raise ReadError(f'expected a type such as {{"float":[2,8]}}, not {stated!a:.40}')


def _common(first: TensorType, second: TensorType) -> TensorType:
    dtype = first[0] if first[0] == second[0] else None
    if first[1] is None or second[1] is None or len(first[1]) != len(second[1]):
        return dtype, None
    sizes = zip(first[1], second[1], strict=True)
    return dtype, tuple(size if size == other else None for size, other in sizes)
