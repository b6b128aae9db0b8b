"""StableHLO, MHLO, CHLO and Shardy. Attributes get the names and shapes of the generic form."""

import re

from irdump.formats.mlir.attributes import Attributes
from irdump.formats.mlir.dialects.rows import SYMBOL, UNKNOWN, Printed, Row
from irdump.formats.mlir.types import element_text
from irdump.model import Value

_NUMBER = re.compile(r"-?[0-9]{1,19}")
_WINDOW = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


def _numbers(text: object) -> list[int]:
    return list(map(int, _NUMBER.findall(str(text))))


def _dot(attrs: Attributes) -> None:
    """Turn `contracting_dims = [1] x [0]` into `dot_dimension_numbers`."""
    numbers: dict[str, Value] = {}
    for kind in ("batching", "contracting"):
        sides = str(attrs.pop(f"{kind}_dims", "")).split("x")
        for side, text in zip(("lhs", "rhs"), sides, strict=False):
            if dimensions := _numbers(text):
                numbers[f"{side}_{kind}_dimensions"] = dimensions
    attrs["dot_dimension_numbers"] = numbers


def _window(attrs: Attributes) -> None:
    if isinstance(window := attrs.get("window"), dict):
        del attrs["window"]
        attrs.update({_WINDOW.get(key) or key: value for key, value in window.items()})
    if isinstance(reversal := attrs.get("window_reversal"), list):
        attrs["window_reversal"] = list(map(bool, reversal))


def _slice(attrs: Attributes) -> None:
    """Turn `[0:4, 1:9:2]` into starts, limits and strides."""
    listed = attrs.get("ranges")
    ranges = [[*_numbers(text), 1] for text in listed] if isinstance(listed, list) else [[]]
    if all(len(numbers) > 2 for numbers in ranges):
        del attrs["ranges"]
        for at, key in enumerate(("start_indices", "limit_indices", "strides")):
            attrs[key] = [numbers[at] for numbers in ranges]


def _format(attrs: Attributes) -> None:
    """Turn `format = e5m10` into the two widths."""
    if len(widths := _numbers(attrs.get("format"))) == 2:
        del attrs["format"]
        attrs["exponent_bits"], attrs["mantissa_bits"] = widths


def _index(attrs: Attributes) -> None:
    if isinstance(listed := attrs.get("index"), list) and len(listed) == 1:
        attrs["index"] = listed[0]


def _target(attrs: Attributes) -> None:
    if isinstance(target := attrs.get("call_target_name"), str):
        attrs["call_target_name"] = target.removeprefix("@").strip('"')


def _reducer(name: str, printed: Printed, attrs: Attributes) -> list[str] | None:
    """Return the region that `applies stablehlo.add` stands for."""
    taken = printed.after(":")
    element = element_text(str(taken[0])) if taken else None
    if "applies" not in attrs or not element:
        return None
    scalar = f"tensor<{element}>"
    return [
        f"^bb0(%lhs: {scalar}, %rhs: {scalar})",
        f"%result = {attrs.pop('applies')!s} %lhs, %rhs : {scalar}",
        f"{name.partition('.')[0]}.return %result : {scalar}",
    ]


_PRECISION = {"precision": "precision_config"}
_HLO = {
    "constant": Row(words=("value",)),
    "broadcast": Row(names={"sizes": "broadcast_sizes"}),
    "broadcast_in_dim dynamic_broadcast_in_dim": Row(names={"dims": "broadcast_dimensions"}),
    "transpose": Row(names={"dims": "permutation"}),
    "reverse": Row(names={"dims": "dimensions"}),
    "iota dynamic_iota": Row(names={"dim": "iota_dimension"}),
    "concatenate get_dimension_size set_dimension_size": Row(names={"dim": "dimension"}),
    "dynamic_slice": Row(names={"sizes": "slice_sizes"}),
    "slice": Row(words=("ranges",), adjust=_slice),
    "pad": Row(
        names={
            "low": "edge_padding_low",
            "high": "edge_padding_high",
            "interior": "interior_padding",
        }
    ),
    "compare": Row(words=("comparison_direction", "compare_type")),
    "dot": Row(names=_PRECISION),
    "dot_general": Row(names=_PRECISION, adjust=_dot),
    "einsum unary_einsum": Row(names={"config": "einsum_config"}),
    "convolution dynamic_conv": Row(names={"dim_numbers": "dimension_numbers"}, adjust=_window),
    "fft": Row(names={"type": "fft_type", "length": "fft_length"}),
    "rng": Row(names={"distribution": "rng_distribution"}),
    "rng_bit_generator": Row(names={"algorithm": "rng_algorithm"}),
    "reduce_precision": Row(adjust=_format),
    "get_tuple_element": Row(words=("index",), adjust=_index),
    "custom_call": Row(words=("call_target_name",), adjust=_target),
    "composite": Row(words=("name",)),
    "reduce": Row(order="values init", names={"applies": "applies"}, body=_reducer, quirk="paired"),
    "while": Row(roles=("cond", "body"), quirk="shared"),
    "case": Row(roles=("branch{}",)),
    "if": Row(roles=("then", "else")),
    "select_and_scatter": Row(roles=("select", "scatter")),
}

TABLES: dict[str, dict[str, Row]] = {
    "stablehlo": _HLO,
    "mhlo": _HLO,
    "chlo": {"constant": Row(words=("value",)), "scan": UNKNOWN},
    "sdy": {
        "mesh": SYMBOL._replace(names={"=": "mesh"}),
        "constant": Row(words=("value",)),
        "sharding_constraint reshard": Row(words=("sharding",)),
        "named_computation": Row(words=("name",)),
    },
}
