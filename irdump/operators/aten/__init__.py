"""PyTorch's operators, as `.pt2` and `.pte` files have them, and the nodes of XNNPACK delegates.

The tables name an operator without its overload: `aten.add` stands for `aten.add.Tensor` in a
`.pt2` file and for `aten::add.out` in a `.pte` file.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from types import MappingProxyType

from irdump.model import CALL, Operand, Operation, Ref, Value
from irdump.operators.aten.products import PRODUCTS
from irdump.operators.calls import Call
from irdump.operators.dialect import Runs
from irdump.operators.schemas import SchemaDialect
from irdump.operators.sharing import Share
from irdump.operators.xnnpack import NODES


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten.{name}" for name in names.split())


_VIEW_NAMES = (
    "_unsafe_view _reshape_alias alias as_strided broadcast_to chunk detach diagonal dsplit"
    " expand expand_as hsplit imag mT moveaxis movedim narrow numpy_T permute real select slice"
    " split split_with_sizes squeeze swapaxes swapdims t tensor_split transpose unbind unflatten"
    " unfold unsafe_chunk unsafe_split unsqueeze view view_as view_as_complex view_as_real vsplit"
)
_VIEWS = _aten(_VIEW_NAMES)
# Each of these returns its input, or a view of it, unless it has to copy.
_RESHAPES = _aten("contiguous flatten ravel reshape reshape_as")
_MOVES = _aten("to type_as")
_DROPOUTS = _aten("alpha_dropout dropout feature_alpha_dropout feature_dropout")

_OWN_OPERATOR = re.compile(
    r"(aten|prims|higher_order|profiler|_operator|math|torch|_?c10d(_functional)?|executorch_prim"
    r"|dim_order_ops|quantized_decomposed|cortex_m)\.|XNN(?!Node)|(Move|JumpFalse|Free)Call$"
    r"|llama\.update_cache"
)
# Among torch's own operators, the names of those that multiply matrices or hide a kernel.
_MAY_MULTIPLY = re.compile(
    r"mm(?![a-z])|matmul|matrix_(power|exp)|conv(?!ert)|attention|linear(?![123]d)|rnn|lstm|gru"
    r"|dot(?![a-z])|cdist|triton|delegate|torchbind|transformer"
)
# Higher-order operators that call the operator in that argument, with their own tensors.
_WRAPPERS = {
    "higher_order.out_dtype": "arg0",
    "higher_order.with_effects": "op",
    "higher_order.auto_functionalized": "op",
    "higher_order.auto_functionalized_v2": "op",
}
_LOOPS_OVER_ROWS = ("higher_order.map_impl", "higher_order.scan")
_CONVERSIONS = {
    **dict.fromkeys([*_MOVES, "aten._to_copy", "prims.convert_element_type"], "cast"),
    **dict.fromkeys(["dim_order_ops._to_dim_order_copy", "XNNConvert"], "cast"),
    **{
        f"{namespace}.{kind}{grain}": kind
        for namespace in ("aten", "quantized_decomposed", "torchao", "cortex_m", "cadence")
        for kind in ("quantize", "dequantize")
        for grain in (
            "",
            "_affine",
            "_per_tensor",
            "_per_channel",
            "_per_channel_group",
            "_per_token",
        )
    },
}
# Torch spells these out for every tensor that an operator makes.
_ORDINARY: dict[str, Value] = {"device": "cpu", "layout": "strided", "pin_memory": False}


class Aten(SchemaDialect):
    products = PRODUCTS
    conversions = MappingProxyType(_CONVERSIONS)
    views = _VIEWS
    rearrangements = frozenset(
        {*_VIEWS, *_RESHAPES, *(f"{view}_copy" for view in _VIEWS), *_aten("clone lift_fresh_copy")}
        | {"executorch_prim.et_view", "dim_order_ops._clone_dim_order"}
        | {"XNNStaticTranspose", "XNNStaticReshape", "XNNStaticSlice", "XNNCopy"}
    )
    shape_queries = _aten(
        "size sym_size sym_numel sym_stride sym_storage_offset _assert_tensor_metadata"
    )

    def operator(self, operation: Operation) -> str:
        if operation.type == "higher_order.out_dtype":
            return _without_overload(str(operation.attrs.get("arg0")))
        return _without_overload(operation.type)

    def title(self, operation: Operation) -> str:
        return operation.type.removesuffix(".default")

    def operator_names(self) -> Collection[str]:
        names = {*_schemas(), *map(_without_overload, _schemas()), *PRODUCTS, *_CONVERSIONS}
        names.update(f"{name}.default" for name in _schemas() if name.count(".") == 1)
        return names | {f"XNN{name}" for name, _ in NODES}

    def knows(self, operation: Operation) -> bool:
        name = self.operator(operation)
        if name == "DelegateCall":
            return bool(operation.subgraphs)
        if name in _WRAPPERS:
            return _is_no_product(_without_overload(str(operation.attrs.get(_WRAPPERS[name]))))
        return name in PRODUCTS or _is_no_product(name)

    def runs(self, call: Call, role: str) -> Runs:
        name = self.operator(call.operation)
        if name in _LOOPS_OVER_ROWS:
            return _rows(call)
        return Runs(1, role in (CALL, "payload") or name.startswith("higher_order.wrap"))

    def shares(self, call: Call) -> list[Share]:
        name, source, result = self.operator(call.operation), call.input(0), call.output()
        if source and result and _needs_no_copy(name, call.operation.attrs, source, result):
            return [Share(0, 0)]
        return super().shares(call)

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        return _defaults(operation.type)


@lru_cache(maxsize=1 << 12)
def _without_overload(type: str) -> str:
    return ".".join(type.replace("::", ".").split(".")[:2])


@lru_cache(maxsize=1 << 12)
def _is_no_product(name: str) -> bool:
    return bool(_OWN_OPERATOR.match(name)) and not (name in PRODUCTS or _MAY_MULTIPLY.search(name))


def _rows(call: Call) -> Runs:
    """Return the trip count of a loop over the first axis of its `xs`."""
    match call.operation.attrs.get("xs"):
        case [Ref(int(position)), *_]:
            rows = call.input(position)
        case _:
            rows = call.input(0)
    count = rows.shape[0] if rows and rows.shape else None
    return Runs(count) if type(count) is int and count >= 0 else Runs(1, is_stated=False)


def _needs_no_copy(name: str, attrs: Mapping[str, Value], source: Operand, result: Operand) -> bool:
    if name in _DROPOUTS:
        return attrs.get("train") is False
    if name in _RESHAPES and "memory_format" not in attrs:
        # A copy is always packed, and a view of what is not packed never is.
        return source.strides is None or result.strides is not None
    if name in _RESHAPES or name in _MOVES:
        is_alike = source.strides == result.strides
        stays = attrs.get("device", "cpu") == "cpu" and not (attrs.get("copy") or source.backend)
        return is_alike and stays and source.dtype == result.dtype
    return False


@lru_cache(maxsize=1 << 12)
def _defaults(type: str) -> dict[str, Value]:
    arguments = _schemas().get(type.replace("::", ".").removesuffix(".default"), {})
    if "::" in type:
        return {f"arg{position}": value for position, value in arguments.values()}
    return {name: value for name, (_, value) in arguments.items()} | _ORDINARY


@cache
def _schemas() -> dict[str, dict[str, tuple[int, Value]]]:
    """Return the position and default of each optional argument, for each overload."""
    import json
    from importlib.resources import files

    return dict(json.loads(files(__name__).joinpath("defaults.json").read_bytes()))


DIALECT = Aten
