"""Where the quantised operators of ONNX and onnxruntime keep their scales."""

from irdump.model import Operand
from irdump.model.index import Index
from irdump.operators.calls import Call
from irdump.operators.codings import Coding, Codings, packed_in, unpacked

# For each tensor, its position among the inputs or None for the result, and then those of its
# scale and its zero point.
_UNARY = ((0, 1, 2), (None, 3, 4))
_BINARY = ((0, 1, 2), (3, 4, 5), (None, 6, 7))
_PLACES: dict[str, tuple[tuple[int | None, int, int], ...]] = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), _BINARY),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), _UNARY),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), _UNARY),
    "QGemm": ((0, 1, 2), (3, 4, 5), (None, 7, 8)),
    "DynamicQuantizeMatMul": ((1, 2, 3),),
    "MatMulIntegerToFloat": ((0, 2, 4), (1, 3, 5)),
    "QAttention": ((0, 3, 6), (1, 4, 7)),
}
_BIASES = {"QLinearConv": 8, "QGemm": 6}
# The inputs that hold narrow weights or zero points in bytes, and the attribute with their width.
_PACKED = {
    "MatMulNBits": ((1, 3), "bits"),
    "MatMulBnb4": ((1,), "bits"),
    "GatherBlockQuantized": ((0, 3), "bits"),
    "QMoE": ((2, 5, 8), "expert_weight_bits"),
}


def shown_codings(call: Call) -> Codings:
    """Return the codings that the operation shows, by the ids of their operands."""
    name = call.operation.type.rpartition(".")[2]
    axis = 0 if "Conv" in name or call.flag("transB") else -1
    if name in _PACKED:
        positions, attribute = _PACKED[name]
        bits = call.peek(attribute, 4)
        packed = packed_in(map(call.input, positions), f"u{bits!s}" if bits in (2, 4) else None)
        return packed | (_blocks(call) if name == "MatMulNBits" else {})
    if name == "DynamicQuantizeLinear":
        return _of(call.output(), Coding(call.output(1), call.output(2)))
    if name in ("MatMulInteger", "ConvInteger"):
        return _of(call.input(1), Coding(_later_scale(call), call.input(3), axis))
    known: Codings = {}
    for position, scale, zero in _PLACES.get(name, ()):
        tensor = call.output() if position is None else call.input(position)
        known |= _of(tensor, Coding(call.input(scale), call.input(zero), axis))
    if name in _BIASES:
        known |= _of(
            call.input(_BIASES[name]), Coding(call.input(4), axis=-1, factor=call.input(1))
        )
    return known


def _of(tensor: Operand | None, coding: Coding) -> Codings:
    return {tensor.id: coding} if tensor and coding.scale is not None else {}


def _later_scale(call: Call) -> Operand | None:
    """Return the weight's scale in `Cast(product) * (input scale * weight scale)`, or None."""
    graph, operation = call.graph, call.operation
    results: list[int | None] = []
    for wanted in ("Cast", "Mul"):
        results = operation.outputs[:1]
        users = [user for result in results if result is not None for user in graph.users(result)]
        if [user.type for user in users] != [wanted]:
            return None
        operation = users[0]
    others = [read for read in operation.inputs if read is not None and read not in results]
    scales = graph.producer(others[0]) if others else None
    if scales is None or scales.type != "Mul":
        return None
    stored = list(filter(None, map(graph.derived(Index).constants.get, scales.inputs)))
    return stored[0] if len(stored) == 1 else None


def _blocks(call: Call) -> Codings:
    """`MatMulNBits` has a row of whole blocks for each column of its result."""
    rows, width, block = (call.integer(name) or 0 for name in ("N", "K", "block_size"))
    bits, weight, scale = call.integer("bits", 4), call.input(1), call.input(2)
    is_sound = bits in (2, 4, 8) and min(rows, width, block) > 0
    # A fifth input gives each column its block, in place of their order.
    if not (weight and scale and bits and is_sound) or call.input(4):
        return {}
    blocks, zero = -(-width // block), call.input(3)
    if zero and zero.dtype == "u8":
        zero = unpacked(zero, f"u{bits}", (rows, -(-blocks * bits // 8) * 8 // bits))
    elif zero:
        zero = unpacked(zero, str(zero.dtype), (rows, blocks))
    coding = Coding(
        unpacked(scale, str(scale.dtype), (rows, blocks)),
        zero or 1 << (bits - 1),
        block=block,
        codes=unpacked(weight, f"u{bits}", (rows, blocks * block)),
        width=width,
        packed=f"u{bits}" if bits < 8 else None,
    )
    return {weight.id: coding}
