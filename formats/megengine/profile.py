"""What a profile adds to the operations: parameters, counts and times."""

import math

from irdump.formats.megengine.fields import Fields, check_depth, integer
from irdump.formats.megengine.variables import Variables
from irdump.model import Operation


class Profile:
    """Reads the tables of a profile, once the graph has been read."""

    def __init__(self, operations: dict[str, Operation], variables: Variables) -> None:
        self.strays: set[str] = set()
        """The operators that it has records of, and that the graph lacks."""
        self._operations = operations
        self._variables = variables

    def read_device_times(self, key: str, timings: Fields) -> None:
        if operation := self._operations.get(key):
            operation.seconds = _longest(timings) if timings else None
        else:
            self.strays.add(key)

    def read_host_times(self, key: str, timings: Fields) -> None:
        if operation := self._operations.get(key):
            operation.notes["host_seconds"] = _longest(timings) if timings else None
        else:
            self.strays.add(key)

    def read_footprint(self, key: str, footprint: Fields) -> None:
        operation = self._operations.get(key)
        if operation is None:
            self.strays.add(key)
            return
        if (flops := footprint["computation"]) is not None:
            operation.flops = integer(flops)
        operation.notes["bytes_accessed"] = integer(footprint["memory"])
        if parameters := footprint.get("param"):
            check_depth(parameters)
            # Indexing operators have a list, with an entry for each axis.
            operation.attrs |= parameters if type(parameters) is dict else {"index": parameters}
        # Nothing else gives the shape of what a callback brings in.
        shapeless = self._variables.shapeless
        if shapeless and not shapeless.keys().isdisjoint(operation.inputs):
            for var_id, shape in zip(operation.inputs, footprint["in_shapes"], strict=False):
                if shape and var_id in shapeless:
                    shapeless.pop(var_id).shape = self._variables.shapes[tuple(shape)]


def _longest(timings: Fields) -> float:
    """Return the longest time that an operator took on any comp node or thread, in seconds."""
    longest = -math.inf
    try:
        for timing in timings.values():
            seconds = timing["end"] - timing["start"]
            if seconds > longest:
                longest = seconds
        # What lies below a nanosecond comes from the subtraction, not from the clock.
        return round(longest * 1e9) / 1e9
    except (OverflowError, TypeError) as error:
        raise ValueError('expected finite numbers for "start" and "end"') from error
