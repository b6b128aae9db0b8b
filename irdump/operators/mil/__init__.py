"""The operators of MIL, the language of Core ML's programs."""

from collections.abc import Collection, Mapping
from functools import cache
from math import prod
from types import MappingProxyType

from irdump.model import Operation, Value
from irdump.operators.calls import Call, sizes
from irdump.operators.dialect import Product
from irdump.operators.einsum import einsum_macs
from irdump.operators.schemas import SchemaDialect


def argument_names(operator: str) -> tuple[str, ...]:
    """Return an operator's arguments in the order of its declaration, which inputs follow."""
    return _operators().get(operator, ())


@cache
def _operators() -> dict[str, tuple[str, ...]]:
    from importlib.resources import files

    lines = files(__name__).joinpath("arguments.txt").read_text(encoding="ascii").splitlines()
    return {operator: tuple(arguments) for operator, *arguments in map(str.split, lines)}


def _linear(call: Call) -> int:
    return prod(call.output_shape()) * call.input_shape(0, 1)[-1]


def _matmul(call: Call) -> int:
    left = call.input_shape(0, 1)
    is_transposed = call.attr("transpose_x", False) and len(left) > 1
    return prod(call.output_shape()) * left[-2 if is_transposed else -1]


def _convolution(call: Call) -> int:
    """Return one filter for each element of the result. A weight is [out, in / groups, ...]."""
    return prod(call.output_shape()) * prod(call.input_shape(1, 2)[1:])


def _transposed_convolution(call: Call) -> int:
    """Return one filter for each element of the input. A weight is [in, out / groups, ...]."""
    return prod(call.input_shape(0)) * prod(call.input_shape(1, 2)[1:])


def _einsum(call: Call) -> int:
    shapes = [call.input_shape(at) for at in range(len(call.operation.inputs))]
    return einsum_macs(call.attr("equation", ""), shapes)


def _attention(call: Call) -> int:
    *rows, width = call.input_shape(0, 2)
    *_, keys, value_width = call.input_shape(2, 2)
    return prod(rows) * keys * (width + value_width)


def _recurrent(first_weight: int) -> Product:
    """Return the product for cells in which each input vector meets each matrix from there on."""

    def macs(call: Call) -> int:
        positions = range(first_weight, max(len(call.operation.inputs), first_weight + 2))
        weights = [shape for at in positions if len(shape := sizes(call.input(at))) == 2]
        return prod(call.input_shape(0, 1)[:-1]) * sum(map(prod, weights))

    return Product(macs, (0, first_weight))


_DEQUANTIZE = ("dequantize", "constexpr_affine_dequantize", "constexpr_blockwise_shift_scale")
_VIEWS = frozenset(
    ("expand_dims", "flatten2d", "identity", "read_state", "reshape", "reshape_like", "squeeze")
)
# An option of one of these names has this default for every operator that lets it be left out.
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("ceil_mode", "exclude_padding_from_average", "interleave"), False),
    **dict.fromkeys(("keep_dims", "transpose_x", "transpose_y", "validate_indices"), False),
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
    products = MappingProxyType(
        {
            "conv": Product(_convolution),
            "conv_quantized": Product(_convolution),
            "conv_transpose": Product(_transposed_convolution),
            "einsum": Product(_einsum),
            "gru": _recurrent(2),
            "linear": Product(_linear),
            "lstm": _recurrent(3),
            "matmul": Product(_matmul),
            "rnn": _recurrent(2),
            "scaled_dot_product_attention": Product(_attention),
        }
    )
    conversions = MappingProxyType(
        {"cast": "cast", "constexpr_cast": "cast", "quantize": "quantize"}
        | dict.fromkeys(_DEQUANTIZE, "dequantize")
    )
    views = _VIEWS
    rearrangements = _VIEWS | {"slice_by_index", "slice_by_size", "tile", "transpose"}
    shape_queries = ("shape",)

    def operator_names(self) -> Collection[str]:
        return _operators()

    def knows(self, operation: Operation) -> bool:
        # The second is a stage that pipelines end with.
        return operation.type in _operators() or operation.type == "nonMaximumSuppression"

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        found = dict(_DEFAULTS)
        for name, value in operation.attrs.items():
            if name in _DEFAULT_ELEMENTS and isinstance(value, list) and operation.type != "pad":
                found[name] = [_DEFAULT_ELEMENTS[name]] * len(value)
        if operation.type == "cast":
            found["dtype"] = operation.attrs.get("dtype")
        return found


DIALECT = Mil
