"""What the operations of MLIR's dialects mean. MHLO goes by the names of StableHLO."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

from irdump.model import Module, Operation, Value
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Rule, rows, words
from irdump.operators.hlo import HINTS
from irdump.operators.hlo.meanings import hlo_meanings
from irdump.operators.loops import while_loop
from irdump.operators.meanings import (
    Branch,
    Broadcast,
    Cast,
    Dequantize,
    Formula,
    Invocation,
    Loop,
    Meaning,
    Other,
    Product,
    Quantize,
    Reshape,
    Runs,
    ShapeOf,
    Shuffle,
    Slice,
    Transpose,
    Uncounted,
)
from irdump.operators.mlir import linalg, loops, tosa
from irdump.operators.mlir.blocks import block_of, blocks
from irdump.operators.mlir.borrowed import BORROWED, Borrowed
from irdump.operators.mlir.values import Values
from irdump.operators.sharing import Share

if TYPE_CHECKING:
    from irdump.operators.inference.sites import Results, Site


def _named(rule: Rule, **dialects: str) -> dict[str, Rule]:
    """Return a row with that rule for each of the operations of each dialect."""
    return {
        f"{dialect}.{name}": rule for dialect, names in dialects.items() for name in names.split()
    }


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
_OTHER = Other()
_LOOPS = _named(Loop(), scf="for parallel forall while", affine="for parallel")
_BARRIERS = ("stablehlo.optimization_barrier", "util.optimization_barrier", "hal.tensor.barrier")
_TABLE = {
    **tosa.PRODUCTS,
    **_named(
        Reshape(),
        tensor="cast collapse_shape expand_shape reshape",
        memref="cast collapse_shape expand_shape reshape",
        tosa="reshape",
        flow="tensor.reshape",
        torch="tensor_static_info_cast prims.collapse prims.split_dim",
    ),
    **_named(
        Shuffle(is_view=True),
        tensor="bitcast",
        memref="subview view reinterpret_cast transpose assume_alignment",
        bufferization="to_tensor to_buffer to_memref",
        tosa="identity",
        quant="scast",
        sdy="sharding_constraint",
        flow="tensor.bitcast tensor.tie_shape dispatch.tie_shape",
        stream="resource.subview",
        torch_c="to_builtin_tensor from_builtin_tensor",
    ),
    **_named(Transpose(), tosa="transpose", linalg="transpose"),
    **_named(Slice(), tosa="slice", tensor="extract_slice"),
    **_named(Broadcast(is_partial=True), linalg="broadcast"),
    **_named(Shuffle(), tosa="reverse tile"),
    **_named(Cast(), arith="extf truncf extsi trunci sitofp fptosi"),
    # These round otherwise, or take a signless integer as unsigned.
    **_named(Cast(is_partial=True), tosa="cast", arith="extui uitofp fptoui"),
    **_named(Quantize(), quant="qcast"),
    **_named(Dequantize(), quant="dcast"),
    **_named(ShapeOf(None), tensor="dim rank", memref="dim rank", shape="shape_of"),
    **_named(Branch(), scf="if", tosa="cond_if", torch="prim.If"),
    **_named(Branch(is_partial=True), scf="index_switch", affine="if"),
    **_named(Loop(), tosa="while_loop", torch="prim.Loop"),
    **_LOOPS,
}
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("fastmath", "overflowFlags"), "none"),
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
_SCALAR = Formula(lambda call: prod(call.output_shape()))


class Mlir(Dialect):
    description = "StableHLO, linalg, TOSA, torch, onnx, tfl and MLIR's own dialects"
    is_exact = True
    implied = ("operandSegmentSizes",)
    harmless = HINTS | words(
        "block new_shape reassociation result_layout splat static_output_shape xla_shape"
    )
    allows_unused = True

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.values = Values(module)
        self.borrowed = Borrowed(self.values)
        hlo = hlo_meanings(self)
        self.table = _TABLE | rows(hlo, "stablehlo.") | rows(hlo, "chlo.")
        self.table |= dict.fromkeys(loops.COUNTED, self._loop)
        self.table |= dict.fromkeys(linalg.MULTIPLICATIONS, self._multiplication)
        self.table |= {"linalg.generic": self._generic, "stablehlo.custom_call": _custom_call}

    def operator(self, operation: Operation) -> str:
        name = operation.type
        if name == "torch.operator":
            return str(operation.attrs.get("name"))
        return f"stable{name[1:]}" if name.startswith("mhlo.") else name

    def is_return(self, operation: Operation) -> bool:
        return operation.type.endswith("return")

    def rule(self, operation: Operation) -> Rule | None:
        name = self.operator(operation)
        if rule := self.table.get(name) or linalg.named_product(name):
            return rule
        if operation.type.startswith(BORROWED):
            return self.borrowed.meaning
        # The rest of torch's dialect is constants, lists and changes of type.
        if not operation.subgraphs:
            return _OTHER if _is_no_product(name) or name.startswith("torch.") else None
        return Invocation() if name.partition(".")[0] in _DIALECTS else None

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        if isinstance(meaning, Product) and _is_uncertain(call):
            return Uncounted("as branches decide the number of runs", meaning.factors)
        return meaning

    def result_types(self, site: "Site") -> "Results":
        operation = site.call.operation
        if operation.type.startswith("onnx.") and not operation.subgraphs:
            return self.borrowed.onnx_result_types(site)
        return super().result_types(site)

    def _loop(self, call: Call) -> Meaning:
        name = self.operator(call.operation)
        trips = loops.trip_count(call, name, self.values)
        return while_loop(call, trips) if name == "stablehlo.while" else Loop(trips)

    def _generic(self, call: Call) -> Meaning:
        body = self.module.graph(call.operation.subgraphs.get("body"))
        is_product = body and linalg.is_contraction(call.operation, body)
        return linalg.ITERATIONS if is_product else Invocation()

    def _multiplication(self, call: Call) -> Meaning:
        holder = self.values.holders.get(call.graph.name)
        is_in_loop = (holder and holder[1].type in _LOOPS) or _is_in_loop_of_branches(call)
        is_product = is_in_loop and linalg.is_accumulation(call.graph, call.operation)
        return _SCALAR if is_product else _OTHER

    def runs(self, call: Call, meaning: Meaning | None, role: str) -> Runs:
        runs = super().runs(call, meaning, role)
        # A callee may have several blocks, and so may loop.
        return runs._replace(is_stated=False) if role == "callee" or _is_uncertain(call) else runs

    def shares(self, call: Call) -> list[Share]:
        operation = call.operation
        if self.operator(operation) in _BARRIERS:
            return [
                Share(at, at) for at in range(min(len(operation.inputs), len(operation.outputs)))
            ]
        return super().shares(call)

    def is_harmless(self, call: Call, name: str) -> bool:
        """A name with a dot is another dialect's remark, which any pass may drop."""
        return "." in name or super().is_harmless(call, name)

    def defaults(self, call: Call) -> Mapping[str, Value]:
        attrs = call.operation.attrs
        neutral = attrs.keys() & _NEUTRAL.keys()
        return _DEFAULTS | {
            key: attrs[key] for key in neutral if _is_all(attrs[key], _NEUTRAL[key])
        }


def _custom_call(call: Call) -> Meaning | None:
    return _OTHER if str(call.peek("call_target_name")) in _MARKERS else None


def _is_uncertain(call: Call) -> bool:
    """Return whether branches decide how often the operation runs."""
    block = block_of(call.operation)
    return bool(block) and block in call.graph.derived(blocks).uncertain


def _is_in_loop_of_branches(call: Call) -> bool:
    block = block_of(call.operation)
    return bool(block) and block in call.graph.derived(blocks).looping


@lru_cache(maxsize=1 << 12)
def _is_no_product(name: str) -> bool:
    return name.partition(".")[0] in _DIALECTS and not _may_multiply(name)


def _is_all(value: Value, number: int) -> bool:
    return (
        all(_is_all(part, number) for part in value) if isinstance(value, list) else value == number
    )
