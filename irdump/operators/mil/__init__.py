"""The operators of MIL, the language of Core ML's programs."""

from collections.abc import Collection, Mapping
from functools import cache, partial

from irdump.model import Operation, Value
from irdump.operators.calls import Call
from irdump.operators.codings import Codings
from irdump.operators.dialect import Rule, neutral_lists, rows
from irdump.operators.meanings import (
    Attention,
    Branch,
    Cast,
    Contraction,
    Convolution,
    Dequantize,
    Einsum,
    Layout,
    Loop,
    Meaning,
    Other,
    Quantize,
    Recurrence,
    Reshape,
    ShapeOf,
    Shuffle,
    Slice,
    Transpose,
    matrix_axes,
)
from irdump.operators.mil.codings import shown_codings
from irdump.operators.schemas import SchemaDialect


def argument_names(operator: str) -> tuple[str, ...]:
    """Return an operator's arguments in the order of its declaration, which inputs follow."""
    return _operators().get(operator, ())


@cache
def _operators() -> dict[str, tuple[str, ...]]:
    from importlib.resources import files

    lines = files(__name__).joinpath("arguments.txt").read_text(encoding="ascii").splitlines()
    return {operator: tuple(arguments) for operator, *arguments in map(str.split, lines)}


def _matmul(call: Call) -> Meaning:
    axes = matrix_axes(call, call.flag("transpose_x"), call.flag("transpose_y"))
    return Contraction(contracted=axes)


def _recurrence(cell: str, first_weight: int, call: Call) -> Meaning:
    positions = range(first_weight, len(call.operation.inputs))
    weights = tuple(at for at in positions if len(call.stated_shape(at)) != 1 and call.input(at))
    return Recurrence(cell, weights, str(call.peek("direction", "forward")), 0)


_GROUPS: dict[str, Rule] = {
    "conv conv_quantized": Convolution(groups=None),
    "conv_transpose": Convolution(Layout(weight="io*"), groups=None, is_transposed=True),
    "einsum": lambda call: Einsum(call.attr("equation", ""), (0, 1)),
    "gru": partial(_recurrence, "gru", 2),
    "lstm": partial(_recurrence, "lstm", 3),
    "rnn": partial(_recurrence, "rnn", 2),
    "linear": lambda call: Contraction(contracted=((-1,), (-1,)), bias=call.given(2)),
    "matmul": _matmul,
    "scaled_dot_product_attention": Attention(),
    "cast constexpr_cast": Cast(),
    "quantize": Quantize(),
    "dequantize constexpr_affine_dequantize constexpr_blockwise_shift_scale": Dequantize(),
    "expand_dims flatten2d reshape reshape_like squeeze": Reshape(),
    "identity read_state": Shuffle("copy", is_view=True),
    "slice_by_index slice_by_size": Slice(),
    "tile": Shuffle(),
    "transpose": Transpose(),
    "shape": ShapeOf(),
    "cond": Branch(),
    "while_loop": Loop(),
    # A stage that pipelines end with.
    "nonMaximumSuppression": Other(),
}
# An option of one of these names has this default for every operator that lets it be left out.
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("ceil_mode", "exclude_padding_from_average", "interleave"), False),
    **dict.fromkeys(("keep_dims", "validate_indices"), False),
    "batch_dims": 0,
    "groups": 1,
}
# The same, for options with a value for each axis.
_DEFAULT_ELEMENTS = {
    **dict.fromkeys(("begin_mask", "end_mask", "squeeze_mask"), False),
    "dilations": 1,
    "stride": 1,
    "strides": 1,
    "pad": 0,
}


class Mil(SchemaDialect):
    description = "the operators of Core ML's programs"
    table = rows(_GROUPS)

    def operator_names(self) -> Collection[str]:
        return _operators()

    def rule(self, operation: Operation) -> Rule | None:
        return self.table.get(operation.type, Other() if operation.type in _operators() else None)

    def packed(self, call: Call) -> Mapping[int, str]:
        """Before iOS 18, the indices into a table of 2^N entries take N bits each of some bytes."""
        is_packed = call.operation.type == "constexpr_lut_to_dense" and call.peek("shape")
        bits = next((bits for bits in (1, 2, 4, 6) if call.stated_shape(1) == (1 << bits,)), None)
        return {0: f"u{bits}"} if is_packed and bits else {}

    def codings(self, call: Call) -> Codings:
        return shown_codings(call)

    def defaults(self, call: Call) -> Mapping[str, Value]:
        if call.operation.type == "cast":
            return {"dtype": call.peek("dtype")}
        is_pad = call.operation.type == "pad"
        return _DEFAULTS | ({} if is_pad else neutral_lists(call, _DEFAULT_ELEMENTS))
