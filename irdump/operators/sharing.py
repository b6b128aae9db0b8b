"""What a dialect says of results that lie in the memory of an input."""

from collections.abc import Container
from typing import NamedTuple

from irdump.model import Operation
from irdump.operators.calls import Call


class Share(NamedTuple):
    """An output that lies on an input, by their positions."""

    output: int
    input: int


class Sharing:
    """The part of a dialect that `memory` asks."""

    views: Container[str] = ()
    """The operators whose results all lie on their first input."""

    def operator(self, operation: Operation) -> str:
        """Return the name under which the dialect's tables list the operation."""
        return operation.type

    def shares(self, call: Call) -> list[Share]:
        """Return the outputs that take no memory of their own."""
        if self.operator(call.operation) not in self.views:
            return []
        return [Share(output, 0) for output in range(len(call.operation.outputs))]
