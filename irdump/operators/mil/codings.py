"""How Core ML's compressed weights give their numbers."""

from irdump.model import element_count
from irdump.operators.calls import Call, integers
from irdump.operators.codings import Coding, Codings, unpacked


def shown_codings(call: Call) -> Codings:
    """Return the coding of the weight that the operation expands, by its id."""
    weight, second, third = map(call.input, range(3))
    if not (weight and second):
        return {}
    match call.operation.type:
        case "constexpr_affine_dequantize" if third:
            return {weight.id: Coding(third, second, call.integer("axis"))}
        case "constexpr_blockwise_shift_scale":
            return {weight.id: Coding(second, third)}
        case "constexpr_lut_to_dense" if shape := integers(call.peek("shape")):
            # Up to iOS 17 the indices are bytes, and the table's length tells their width.
            bits = (element_count(second.shape) or 1).bit_length() - 1
            codes = unpacked(weight, f"u{bits}", shape)
            packed = codes.dtype if 0 < bits < 8 else None
            return {weight.id: Coding(table=second, codes=codes, packed=packed)}
        case "constexpr_lut_to_dense" if (second.shape or ())[-1:] == (1,):
            return {weight.id: Coding(table=second)}
    return {}
