"""What the operations of MLIR's dialects mean. MHLO goes by the names of StableHLO."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from types import MappingProxyType

from irdump.model import CALL, Module, Operation, Value
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Product, Runs, words
from irdump.operators.mlir import linalg, loops, stablehlo, tosa
from irdump.operators.mlir.blocks import block_of, blocks
from irdump.operators.mlir.torch import Torch
from irdump.operators.mlir.values import Values
from irdump.operators.sharing import Share


def _named(**dialects: str) -> frozenset[str]:
    return frozenset(
        f"{dialect}.{name}" for dialect, names in dialects.items() for name in names.split()
    )


_DIALECTS = words("""
    affine arith bufferization builtin cf chlo complex flow func hal index iree_encoding
    iree_tensor_ext linalg math memref ml_program quant scf sdy shape stablehlo stream tensor
    torch_c tosa util vector
""")
# In those dialects, what may hold a product that is not counted. A call is known by its callee.
_may_multiply = re.compile(
    r"custom_call|composite|conv(?!ert|ersion)|dot|matmul|contract|outerproduct|winograd"
    r"|\.call(?:_indirect)?$|\.dispatch(?:\.extern|\.indirect)?$|tosa\.custom|ragged"
).search
# JAX's markers for sharding and shapes, which compute nothing.
_MARKERS = words("""
    Sharding SPMDFullToShardShape SPMDShardToFullShape shape_assertion annotate_device_placement
    LayoutConstraint mhlo.topk mhlo.erf mhlo.tan ApproxTopK TopK stablehlo.dynamic_top_k
    stablehlo.dynamic_reduce_window stablehlo.dynamic_rng_bit_generator cu_threefry2x32_ffi
""")
_VIEWS = _named(
    stablehlo="reshape dynamic_reshape bitcast_convert get_tuple_element",
    tensor="cast bitcast collapse_shape expand_shape reshape",
    memref="cast collapse_shape expand_shape reshape subview view reinterpret_cast transpose"
    " assume_alignment",
    bufferization="to_tensor to_buffer to_memref",
    tosa="reshape identity",
    quant="scast",
    sdy="sharding_constraint",
    flow="tensor.reshape tensor.bitcast tensor.tie_shape dispatch.tie_shape",
    stream="resource.subview",
    torch="tensor_static_info_cast prims.collapse prims.split_dim",
    torch_c="to_builtin_tensor from_builtin_tensor",
)
_BARRIERS = _named(
    stablehlo="optimization_barrier", util="optimization_barrier", hal="tensor.barrier"
)
_CONVERSIONS = {
    **dict.fromkeys(
        _named(
            stablehlo="convert",
            tosa="cast",
            arith="extf truncf extsi extui trunci sitofp uitofp fptosi fptoui",
            torch="aten.to.dtype aten._to_copy prims.convert_element_type",
        ),
        "cast",
    ),
    **dict.fromkeys(_named(stablehlo="uniform_quantize", quant="qcast"), "quantize"),
    **dict.fromkeys(_named(stablehlo="uniform_dequantize", quant="dcast"), "dequantize"),
    "torch.aten.quantize_per_tensor": "quantize",
    "torch.aten.dequantize.self": "dequantize",
    "torch.aten.dequantize.tensor": "dequantize",
    "onnx.Cast": "cast",
    "onnx.QuantizeLinear": "quantize",
    "onnx.DequantizeLinear": "dequantize",
}
_LOOPS = _named(scf="for parallel forall while", affine="for parallel")
_OPEN_ENDED = _LOOPS | _named(
    stablehlo="while case if",
    scf="if index_switch",
    affine="if",
    tosa="cond_if while_loop",
    torch="prim.If prim.Loop",
)
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("fastmath", "overflowFlags"), "none"),
    **dict.fromkeys(("batch_group_count", "feature_group_count"), 1),
    **dict.fromkeys(("indices_are_sorted", "unique_indices", "has_side_effect"), False),
    "precision_config": ["DEFAULT", "DEFAULT"],
    "nan_mode": "PROPAGATE",
    "backend_config": "",
}
_ONES = "strides dilations stride dilation window_strides lhs_dilation rhs_dilation base_dilations"
# The number that says nothing, if all the entries of the attribute are that.
_NEUTRAL = {
    **dict.fromkeys([*_ONES.split(), "window_dilations", "static_strides"], 1),
    **dict.fromkeys(("padding", "pad", "interior_padding", "window_reversal"), 0),
}
_SCALAR = Product(lambda call: prod(call.output_shape()))


class Mlir(Dialect):
    products = MappingProxyType({**stablehlo.PRODUCTS, **tosa.PRODUCTS})
    conversions = MappingProxyType(_CONVERSIONS)
    views = _VIEWS
    rearrangements = _VIEWS | _named(
        stablehlo="transpose broadcast broadcast_in_dim slice reverse",
        tosa="transpose slice reverse tile",
        linalg="transpose broadcast",
        tensor="extract_slice",
        torch="aten.t aten.transpose.int aten.permute aten.view aten.reshape aten.expand",
        onnx="Transpose Reshape",
    )
    shape_queries = _named(
        stablehlo="get_dimension_size",
        tensor="dim rank",
        memref="dim rank",
        shape="shape_of",
        torch="aten.size aten.size.int aten.dim",
        onnx="Shape",
    )
    allows_unused = True

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.values = Values(module)
        self.torch = Torch(self.values)

    def operator(self, operation: Operation) -> str:
        name = operation.type
        if name == "torch.operator":
            return str(operation.attrs.get("name"))
        return f"stable{name[1:]}" if name.startswith("mhlo.") else name

    def is_return(self, operation: Operation) -> bool:
        return operation.type.endswith("return")

    def knows(self, operation: Operation) -> bool:
        if operation.type.startswith("torch."):
            return self.torch.knows(operation)
        name = self.operator(operation)
        if name == "stablehlo.custom_call":
            return str(operation.attrs.get("call_target_name")) in _MARKERS
        is_linked = bool(operation.subgraphs) and name.partition(".")[0] in _DIALECTS
        return is_linked or _is_no_product(name) or bool(self._named_product(name))

    def _named_product(self, name: str) -> Product | None:
        return self.products.get(name) or linalg.named_product(name)

    def product(self, call: Call) -> Product | None:
        product = self._product(call)
        return (
            product._replace(macs=_under_branches) if product and _is_uncertain(call) else product
        )

    def _product(self, call: Call) -> Product | None:
        operation, name = call.operation, self.operator(call.operation)
        if operation.type.startswith("torch."):
            return self.torch.product(call)
        if name == "linalg.generic":
            body = self.values.graphs.get(operation.subgraphs.get("body", ""))
            return linalg.ITERATIONS if body and linalg.is_contraction(operation, body) else None
        if name in linalg.MULTIPLICATIONS:
            holder = self.values.holders.get(call.graph.name)
            is_in_loop = (holder and holder[1].type in _LOOPS) or _is_in_loop_of_branches(call)
            return _SCALAR if is_in_loop and linalg.is_accumulation(call.graph, operation) else None
        return self._named_product(name)

    def runs(self, call: Call, role: str) -> Runs:
        times, is_stated = self._runs(call, role)
        return Runs(times, is_stated and not _is_uncertain(call))

    def _runs(self, call: Call, role: str) -> Runs:
        name = self.operator(call.operation)
        if name not in _OPEN_ENDED:
            # A function of several blocks may loop, and an unknown operation may do anything.
            is_plain = role != "callee" and name.partition(".")[0] in _DIALECTS
            return Runs(1, is_stated=is_plain or role == CALL)
        times = loops.trip_count(call, name, self.values)
        if times is None:
            return Runs(1, is_stated=False)
        return Runs(times + (role == "cond"))

    def shares(self, call: Call) -> list[Share]:
        operation = call.operation
        if self.operator(operation) in _BARRIERS:
            return [
                Share(at, at) for at in range(min(len(operation.inputs), len(operation.outputs)))
            ]
        if operation.type.startswith(("torch.aten.", "torch.operator")):
            dialect, restated = self.torch.restated(operation)
            is_view = dialect.operator(restated) in dialect.views and len(operation.outputs) == 1
            return [Share(0, 0)] if is_view else []
        return super().shares(call)

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        implied = {
            key: value
            for key, value in operation.attrs.items()
            if key == "operandSegmentSizes" or (key in _NEUTRAL and _is_all(value, _NEUTRAL[key]))
        }
        return _DEFAULTS | implied


def _is_uncertain(call: Call) -> bool:
    """Return whether branches decide how often the operation runs."""
    block = block_of(call.operation)
    return bool(block) and block in call.graph.derived(blocks).uncertain


def _is_in_loop_of_branches(call: Call) -> bool:
    block = block_of(call.operation)
    return bool(block) and block in call.graph.derived(blocks).looping


def _under_branches(call: Call) -> int:
    raise Unknown("as branches decide the number of runs")


@lru_cache(maxsize=1 << 12)
def _is_no_product(name: str) -> bool:
    return name.partition(".")[0] in _DIALECTS and not _may_multiply(name)


def _is_all(value: Value, number: int) -> bool:
    return (
        all(_is_all(part, number) for part in value) if isinstance(value, list) else value == number
    )


DIALECT = Mlir
