"""PyTorch's operators, as `.pt2` and `.pte` files have them, and the nodes of XNNPACK delegates.

The tables name an operator without its overload: `aten.add` stands for `aten.add.Tensor` in a
`.pt2` file and for `aten::add.out` in a `.pte` file.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from irdump.model import Operation, Ref, Value
from irdump.operators.aten.arithmetic import ARITHMETIC
from irdump.operators.aten.movements import MOVEMENTS
from irdump.operators.aten.products import PRODUCTS
from irdump.operators.aten.xnnpack import NODE_MEANINGS, completed
from irdump.operators.calls import Call
from irdump.operators.codings import Codings, packed_in
from irdump.operators.dialect import Rule, rows, words
from irdump.operators.loops import while_loop
from irdump.operators.meanings import Branch, Invocation, Loop, Meaning, Other
from irdump.operators.schemas import SchemaDialect

if TYPE_CHECKING:
    from irdump.operators.inference.sites import ShapeRule

_OWN_OPERATOR = re.compile(
    r"(aten|prims|higher_order|profiler|_operator|math|torch|_?c10d(_functional)?|executorch_prim"
    r"|dim_order_ops|quantized_decomposed|cortex_m)\.|(Move|JumpFalse|Free)Call$"
    r"|llama\.update_cache"
)
# Among torch's own operators, the names of those that multiply matrices or hide a kernel.
_MAY_MULTIPLY = re.compile(
    r"mm(?![a-z])|matmul|matrix_(power|exp)|conv(?!ert)|attention|linear(?![123]d)|rnn|lstm|gru"
    r"|dot(?![a-z])|cdist|triton|delegate|torchbind|transformer"
)
# Higher-order operators that call the operator in their argument `op`, with their own tensors.
_WRAPPERS = (
    "higher_order.with_effects",
    "higher_order.auto_functionalized",
    "higher_order.auto_functionalized_v2",
)
# The input that holds narrow weights in wider integers, and their type.
_PACKED = {
    "aten._weight_int4pack_mm": (1, "u4"),
    "aten._weight_int4pack_mm_for_cpu": (1, "u4"),
    "quantized_decomposed.embedding_4bit": (0, "u4"),
    "quantized_decomposed.embedding_2bit": (0, "u2"),
}
# Torch spells these out for every tensor that an operator makes.
_ORDINARY: dict[str, Value] = {"device": "cpu", "layout": "strided", "pin_memory": False}
# These follow from the operands, say where a tensor lies, or bear only on speed or on gradients.
_HARMLESS = words("""
    allow_tf32 benchmark cudnn_enable cudnn_enabled deterministic device dtype enable_gqa
    group_input_channels group_output_channels implicit kernel memory_format non_blocking out_dtype
    output_size padding_idx pin_memory scale_grad_by_freq sparse sparse_grad
""")


def _loop_over_rows(call: Call) -> Meaning:
    """Return a loop over the first axis of its `xs`."""
    match call.peek("xs"):
        case [Ref(int(position)), *_]:
            shape = call.stated_shape(position)
        case _:
            shape = call.stated_shape(0)
    trips = shape[0] if shape and type(shape[0]) is int and shape[0] >= 0 else None
    lists = {"c": call.peek("init", []), "r": call.peek("xs"), "f": call.peek("additional_inputs")}
    letters = (use * len(given) if isinstance(given, list) else "" for use, given in lists.items())
    return Loop(trips, inputs="".join(letters) or None)


_CONTROL_FLOW: dict[str, Rule] = {
    "cond": Branch(),
    "while_loop": while_loop,
    "map_impl scan": _loop_over_rows,
    "wrap wrap_with_autocast wrap_with_set_grad_enabled wrap_activation_checkpoint": Invocation(),
}


class Aten(SchemaDialect):
    description = "PyTorch's operators, and ExecuTorch's kernels and XNNPACK nodes"
    is_exact = True
    optional_attrs = ("opsets",)
    table = ARITHMETIC | MOVEMENTS | PRODUCTS | NODE_MEANINGS | rows(_CONTROL_FLOW, "higher_order.")

    def operator(self, operation: Operation) -> str:
        if operation.type == "higher_order.out_dtype":
            return _without_overload(str(operation.attrs.get("arg0")))
        return _without_overload(operation.type)

    def title(self, operation: Operation) -> str:
        return operation.type.removesuffix(".default")

    def operator_names(self) -> Collection[str]:
        names = {*_schemas(), *map(_without_overload, _schemas()), *self.table}
        return names | {f"{name}.default" for name in _schemas() if name.count(".") == 1}

    def rule(self, operation: Operation) -> Rule | None:
        name = self.operator(operation)
        if name == "DelegateCall":
            return Invocation() if operation.subgraphs else None
        if name in _WRAPPERS:
            name = _without_overload(str(operation.attrs.get("op")))
            return productless(name) if name not in PRODUCTS else None
        # An operator whose name ends in `_` does the same in place.
        return self.table.get(name) or self.table.get(name.removesuffix("_")) or productless(name)

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        from irdump.operators.aten.shape_rules import RULES

        return RULES

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        is_node = call.operation.type in NODE_MEANINGS
        return completed(call, meaning) if meaning and is_node else meaning

    def codings(self, call: Call) -> Codings:
        position, dtype = _PACKED.get(self.operator(call.operation), (0, None))
        return packed_in([call.input(position)], dtype)

    def is_harmless(self, call: Call, name: str) -> bool:
        return _argument_names(call.operation.type).get(name, name) in _HARMLESS

    def defaults(self, call: Call) -> Mapping[str, Value]:
        return _defaults(call.operation.type)


@lru_cache(maxsize=1 << 12)
def _without_overload(type: str) -> str:
    return ".".join(type.replace("::", ".").split(".")[:2])


@lru_cache(maxsize=1 << 12)
def productless(name: str) -> Meaning | None:
    """Return `Other` for an operator of torch's own that is sure to hold no product."""
    return Other() if _OWN_OPERATOR.match(name) and not _MAY_MULTIPLY.search(name) else None


def _optional_arguments(type: str) -> dict[str, tuple[int, Value]]:
    return _schemas().get(type.replace("::", ".").removesuffix(".default"), {})


def _argument_names(type: str) -> dict[str, str]:
    """Return the names of the optional arguments, by what a `.pte` file calls them."""
    return {f"arg{position}": name for name, (position, _) in _optional_arguments(type).items()}


@lru_cache(maxsize=1 << 12)
def _defaults(type: str) -> dict[str, Value]:
    arguments = _optional_arguments(type)
    if "::" in type:
        return {f"arg{position}": value for position, value in arguments.values()}
    return {name: value for name, (_, value) in arguments.items()} | _ORDINARY


@cache
def _schemas() -> dict[str, dict[str, tuple[int, Value]]]:
    """Return the position and default of each optional argument, for each overload."""
    import json
    from importlib.resources import files

    return dict(json.loads(files(__name__).joinpath("defaults.json").read_bytes()))
