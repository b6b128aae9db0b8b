"""The routines of ChainerX.

A backprop graph leaves out each input that needs no gradient, so a count takes whichever factor
is there.
"""

from irdump.model import Operation
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Rule, rows
from irdump.operators.meanings import (
    Broadcast,
    Cast,
    Contraction,
    Convolution,
    Layout,
    Meaning,
    Other,
    Reshape,
    Slice,
    Split,
    Transpose,
    Uncounted,
)


def _needing(meaning: Meaning, *positions: int) -> Rule:
    """Return the rule for a product that cannot be counted without the shapes of those inputs."""
    return lambda call: meaning if all(map(call.input, positions)) else Uncounted("shape")


def _matrix_product(call: Call, axis: int) -> Meaning:
    """The right factor is summed along that axis."""
    if call.input(1):
        return Contraction(contracted=(None, (axis,)))
    return Contraction(0, None, (None, None)) if call.input(0) else Uncounted("shape")


_GROUPS: dict[str, Rule] = {
    "dot": lambda call: _matrix_product(call, 0),
    "linear": lambda call: _matrix_product(call, -1),
    "conv": _needing(Convolution(), 1),
    "conv_transpose": _needing(Convolution(Layout(weight="io*"), is_transposed=True), 0, 1),
    "conv-grad-weight": _needing(Convolution(weight=None, result=1), 1),
    "astype": Cast(),
    "reshape": Reshape(is_view=False),
    "squeeze view": Reshape(),
    "transpose": Transpose(is_view=True),
    "broadcast_to": Broadcast(is_view=True),
    "get_item": Slice(is_view=True),
    "split": Split(None, is_view=True),
}


class ChainerX(Dialect):
    description = "ChainerX's routines"
    table = rows(_GROUPS)

    def rule(self, operation: Operation) -> Rule | None:
        # A function of Chainer's, which may do anything, goes by the name of its class.
        is_routine = operation.type.islower() and "rnn" not in operation.type
        return self.table.get(operation.type, Other() if is_routine else None)
