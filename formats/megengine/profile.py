"""What a profile adds to the operations: parameters, counts and times."""

import math
from collections.abc import Iterator
from typing import Any

from irdump.errors import ReadError
from irdump.formats.json_fields import optional, required, typed
from irdump.formats.megengine.fields import Fields, dimensions, node_id, optional_integer, plain
from irdump.model import Operand, Operation


class Profile:
    def __init__(self, operations: dict[int, Operation], operands: dict[int, Operand]) -> None:
        self.operations = operations
        self.shapeless = {key: each for key, each in operands.items() if each.shape is None}
        self.strays: set[int] = set()
        """The operators that it has records of and the graph lacks."""

    def read(self, tables: Fields, place: str) -> None:
        for operation, footprint, at in self._records(tables, "opr_footprint", place):
            self._read_footprint(operation, footprint, at)
        for operation, timings, at in self._records(tables, "device", place):
            operation.seconds = _longest(timings, at)
        for operation, timings, at in self._records(tables, "host", place):
            operation.notes["host_seconds"] = _longest(timings, at)

    def _records(
        self, tables: Fields, name: str, place: str
    ) -> Iterator[tuple[Operation, Fields, str]]:
        records = optional(tables, name, dict, place) or {}
        table_place = f"{place}.{name}" if place else name
        while records:
            key, record = records.popitem()
            at = f"{table_place}.{key}"
            if operation := self.operations.get(operator_id := node_id(key, at)):
                yield operation, typed(record, dict, at), at
            else:
                self.strays.add(operator_id)

    def _read_footprint(self, operation: Operation, footprint: Fields, place: str) -> None:
        operation.flops = optional_integer(footprint, "computation", place)
        operation.notes["bytes_accessed"] = optional_integer(footprint, "memory", place)
        if parameters := footprint.get("param"):
            plain(parameters, place)
            # Indexing operators have a list, with an entry for each axis.
            operation.attrs |= parameters if type(parameters) is dict else {"index": parameters}
        # Nothing else gives the shape of what a callback brings in.
        if not self.shapeless.keys().isdisjoint(operation.inputs):
            shapes = optional(footprint, "in_shapes", list, place) or ()
            for var_id, shape in zip(operation.inputs, shapes, strict=False):
                if var_id in self.shapeless:
                    operand = self.shapeless[var_id]
                    operand.shape = operand.shape or dimensions(shape, f"{place}.in_shapes")


def _longest(timings: dict[str, Any], place: str) -> float | None:
    """An operator has timestamps for each comp node or thread that it ran on."""
    longest = None
    for timing in timings.values():
        typed(timing, dict, place)
        seconds = required(timing, "end", float, place) - required(timing, "start", float, place)
        if not math.isfinite(seconds):
            raise ReadError("holds a time that is not finite", place)
        if longest is None or seconds > longest:
            longest = seconds
    # What lies below a nanosecond comes from the subtraction, not from the clock.
    return None if longest is None else round(longest, 9)
