"""Scopes, from the names that a converter gives to the results of operators.

    Keras         model/re_lu/Relu6;model/conv2d/Conv2D           model, conv2d
    jax           jit(f)/jit(main)/Encoder/Dense_0/dot_general    Encoder, Dense_0
    PyTorch       net.Net/net.Mlp_mlp/torch.nn.Linear_up_proj;1   mlp, up_proj

A fused operator lists the names of all that went into it, with `;` between them. A constant that
several layers share brings in the names of them all, so only the first is surely its own.
"""

import re
from collections import Counter
from functools import lru_cache
from itertools import takewhile

from irdump.model import Graph, Operand, Operation
from irdump.model.scopes import Scope

_JIT = re.compile(r"p?jit[(_]")
# The full name of a module's class, and then the name that its parent has for it.
_TORCH_MODULE = re.compile(r"(?:\w+\.)+(_*[A-Z][^\W_]*)(?:_([^./]+))?")
_PRODUCT_NAME = re.compile(r"(?i)conv|depthwise|matmul|linear|dot_general|einsum")
_PRODUCTS = ("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_WEIGHT_STEPS = ("DEQUANTIZE", "DENSIFY")


def set_scopes(graph: Graph) -> None:
    """Give each operation the scope that its first result is named after.

    An operation that only widens a stored weight belongs where the weight is first used.
    """
    operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
    for operation in graph.operations:
        if operation.outputs and (result := operands.get(operation.outputs[0])) and result.name:
            operation.scope = _scope(result.name)
    steps = _weight_steps(graph, operands)
    for step in steps.values():
        step.scope = ()
    if any(operation.scope for operation in graph.operations):
        _place_products(graph, operands)
    for operation in reversed(graph.operations) if steps else ():
        for operand_id in operation.inputs:
            if operand_id in steps:
                steps[operand_id].scope = operation.scope


def _place_products(graph: Graph, operands: dict[int | None, Operand]) -> None:
    """Put each product in its own layer, rather than in that of an activation fused with it.

    Of the products that its name lists, that is one of its own kind, then the one nearest to the
    first name, and then the one that the fewest other operations list.
    """
    outputs = set(graph.outputs)
    products = []
    for operation in graph.operations:
        if operation.type in _PRODUCTS and operation.inputs[1:] and operation.outputs:
            # An output is renamed `Identity` or the like, but its filter still names the layer.
            is_renamed = not operation.scope and operation.outputs[0] in outputs
            named = operands.get(operation.inputs[1] if is_renamed else operation.outputs[0])
            if named and named.name:
                products.append((operation, named.name))
    listed = Counter(part for _, name in products for part in set(_layers(name)))
    for operation, name in products:
        first = name.partition(";")[0].split("/")
        is_depthwise = operation.type == "DEPTHWISE_CONV_2D"
        ranks = {
            part: (
                ("depthwise" in part.rpartition("/")[2]) != is_depthwise,
                -_common_length(first, part.split("/")[:-1]),
                listed[part],
            )
            for part in _layers(name)
        }
        operation.scope = _scope(f"{min(ranks, key=ranks.__getitem__)};" if ranks else name)


def _layers(name: str) -> list[str]:
    """Return the parts of a fused name that are products, without the counter at its end."""
    parts = name.rstrip("0123456789").split(";")
    return [part for part in parts if _PRODUCT_NAME.search(part.rpartition("/")[2])]


def _common_length(left: list[str], right: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, left, right)))


def _weight_steps(graph: Graph, operands: dict[int | None, Operand]) -> dict[int | None, Operation]:
    """Return the operations that only widen a stored weight, by their result."""
    steps: dict[int | None, Operation] = {}
    for operation in graph.operations:
        if operation.type in _WEIGHT_STEPS and operation.inputs and operation.outputs:
            source = operands.get(operation.inputs[0])
            if source and (source.role == "parameter" or source.id in steps):
                steps[operation.outputs[0]] = operation
    return steps


def _scope(name: str) -> Scope:
    first, is_fused, _ = name.partition(";")
    if is_fused and "." in first and (modules := _torch_scope(first)) is not None:
        return modules
    return _path(first.rpartition("/")[0])


@lru_cache(maxsize=4096)
def _path(path: str) -> Scope:
    return tuple(part for part in path.split("/") if part and not _JIT.match(part))


@lru_cache(maxsize=4096)
def _torch_scope(path: str) -> Scope | None:
    """Return the modules below the root, or None for a name that is not from PyTorch."""
    scope: list[str] = []
    parent = None
    for part in path.split("/"):
        if not (module := _TORCH_MODULE.fullmatch(part)):
            return None
        kind, name = module.groups()
        if name and name.isdecimal() and parent == "Sequential" and scope:
            scope[-1] += f".{name}"
        elif name and parent:
            # A `ModuleList` never runs, so its name is lost, and the class stands in for it.
            scope.append(f"{kind}.{name}" if name.isdecimal() else name)
        parent = kind
    return tuple(scope)
