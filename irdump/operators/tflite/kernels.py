"""What LiteRT's kernels take, from the table that scripts/generate_tflite_kernels.py writes."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

import orjson

from irdump.model import Operand, element_count
from irdump.model.dtypes import is_float
from irdump.notation.literals import format_type
from irdump.operators.calls import Call
from irdump.operators.dialect import words
from irdump.operators.schemas import Fault, Schema, Slot

_BROADCASTING = words(
    "ADD SUB MUL DIV POW MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD LOGICAL_AND"
    " LOGICAL_OR EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
)
# The position of the data. The filter is input 1.
_FILTERED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 0, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 2}


class Kernel(NamedTuple):
    version: int
    """The newest version of the operator that LiteRT runs, or 0 if it runs none."""
    schema: Schema
    result_like: int | None
    """The input whose type the first result should have, where the kernel does not check that."""


class Kernels(NamedTuple):
    release: str
    by_operator: dict[str, Kernel]


@cache
def kernels() -> Kernels:
    """Return the kernel of every builtin operator."""
    table = orjson.loads(pkgutil.get_data("irdump.operators.tflite", "kernels.json") or b"")
    return Kernels(
        table["release"], {name: _kernel(**row) for name, row in table["kernels"].items()}
    )


def _kernel(
    version: int, counts: Any = (), types: Any = None, like: int | None = None, **sides: Any
) -> Kernel:
    slots: dict[str, Any] = {
        side: [
            Slot(name, types[variable].split() if variable else (), variable, is_optional)
            for name, variable, is_optional in rows
        ]
        for side, rows in sides.items()
    }
    return Kernel(version, Schema(*counts)._replace(**slots), like)


def operand_faults(call: Call) -> Iterator[Fault]:
    """Yield what is wrong with the operands of a builtin operator, taken together."""
    operator = call.operation.type
    if (position := kernels().by_operator[operator].result_like) is not None:
        source, result = call.input(position), call.output()
        if source and result and source.dtype != result.dtype and _is_other_kind(source, result):
            message = f"{operator} gives {source.dtype} here, and the file says {result.dtype}"
            yield Fault("type_mismatch", "warning", message)
    if operator in _BROADCASTING:
        left, right = call.input(0), call.input(1)
        if left and right and left.shape != right.shape and not _broadcast(left, right):
            yield Fault(
                "shape_mismatch", "error", f"cannot broadcast {_type(left)} with {_type(right)}"
            )
    elif operator in _FILTERED:
        data, weights = call.input(_FILTERED[operator]), call.input(1)
        if not (data and weights):
            return
        pair = f"the input {_type(data)} with the filter {_type(weights)}"
        if is_float(weights.dtype) and data.dtype in ("i8", "u8", "i16"):
            yield Fault(
                "type_mismatch", "error", f"cannot multiply {pair}: quantise the filter too"
            )
        if not _depths_fit(operator, data, weights):
            yield Fault("shape_mismatch", "error", f"cannot multiply {pair}: their depths differ")


def _is_other_kind(source: Operand, result: Operand) -> bool:
    """Return whether only one is float. A quantised kernel may well give another integer type."""
    return bool(source.dtype and result.dtype) and is_float(source.dtype) != is_float(result.dtype)


def _broadcast(left: Operand, right: Operand) -> bool:
    sizes = zip_longest(reversed(left.shape or ()), reversed(right.shape or ()))
    return all(len({size for size in pair if type(size) is int} - {1}) < 2 for pair in sizes)


def _depths_fit(operator: str, data: Operand, weights: Operand) -> bool:
    """Return whether the last axis of the filter fits the input, or cannot be told not to."""
    # Older converters give a tensor of unknown rank a shape of no or one axis.
    if not (data.shape and data.shape[1:] and weights.shape):
        return True
    depth = element_count(data.shape if operator == "FULLY_CONNECTED" else data.shape[-1:])
    filter_depth = element_count(weights.shape[-1:])
    if not (depth and filter_depth):
        return True
    # A depthwise filter has a multiple of the input's channels, and any other a divisor.
    return not (filter_depth % depth if operator == "DEPTHWISE_CONV_2D" else depth % filter_depth)


def _type(operand: Operand) -> str:
    return format_type(operand.dtype, operand.shape)
