"""Scopes, from the names that a converter gives to the results of operators.

    Keras         model/re_lu/Relu6;model/conv2d/Conv2D           model, conv2d
    jax           jit(f)/jit(main)/Encoder/Dense_0/dot_general    Encoder, Dense_0
    PyTorch       net.Net/net.Mlp_mlp/torch.nn.Linear_up_proj;1   mlp, up_proj

A fused operator lists the names of all that went into it, with `;` between them. A constant that
several layers share brings in the names of them all, so only the first is surely its own.
"""

import re
from collections import Counter
from itertools import takewhile

from irdump.model import Graph, Operation
from irdump.model.index import present
from irdump.model.scopes import Scope

_JIT = re.compile(r"p?jit[(_]")
# The full name of a module's class, and then the name that its parent has for it.
_TORCH_MODULE = re.compile(r"(?:\w+\.)+(_*[A-Z][^\W_]*)(?:_([^./]+))?")
_PRODUCT_NAME = re.compile(r"(?i)conv|depthwise|matmul|linear|dot_general|einsum")
_PRODUCTS = {"CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
# Many outputs may have one filter, whose name would then be read for each.
_LONGEST_NAME = 1 << 13
_WEIGHT_STEPS = {"DEQUANTIZE", "DENSIFY"}


class _Scopes(dict[str, Scope]):
    """The scope for each path, worked out once. A path that ends in `;` may be PyTorch's."""

    def of_name(self, name: str) -> Scope:
        first, semicolon, _ = name.partition(";")
        return self[first + semicolon] if semicolon else self[first.rpartition("/")[0]]

    def __missing__(self, path: str) -> Scope:
        if path[-1:] == ";":
            modules = _torch_scope(path[:-1])
            scope = self[path.rpartition("/")[0]] if modules is None else modules
        elif "jit" in path:
            scope = tuple([part for part in path.split("/") if part and not _JIT.match(part)])
        else:
            scope = tuple(filter(None, path.split("/")))
        self[path] = scope
        return scope


def set_scopes(graph: Graph) -> None:
    """Give each operation the scope that its first result is named after.

    An operation that only widens a stored weight belongs where the weight is first used.
    """
    scopes = _Scopes()
    names: dict[int | None, str | None] = {operand.id: operand.name for operand in graph.operands}
    # A name may be long, so it is read only once even where a broken file has many writers.
    writers = {op.outputs[0]: op for op in graph.operations if op.outputs}
    for result, operation in writers.items():
        if name := names.get(result):
            operation.scope = scopes.of_name(name)
    steps = _weight_steps(graph)
    for step in steps.values():
        step.scope = ()
    if any(operation.scope for operation in graph.operations):
        for product, name in _own_names(writers, set(graph.outputs), names):
            product.scope = scopes.of_name(name)
    for operation in reversed(graph.operations) if steps else ():
        for operand_id in operation.inputs:
            if operand_id in steps:
                steps[operand_id].scope = operation.scope


def _own_names(
    writers: dict[int | None, Operation],
    outputs: set[int | None],
    names: dict[int | None, str | None],
) -> list[tuple[Operation, str]]:
    """Return each product with the name of its own layer, and not of an activation fused with it.

    Of the products that its name lists, that is one of its own kind, then the one nearest to the
    first name, and then the one that the fewest other operations list.
    """
    products = []
    for result, operation in writers.items():
        if operation.type in _PRODUCTS and len(operation.inputs) > 1:
            # An output is renamed `Identity` or the like, but its filter still names the layer.
            is_renamed = not operation.scope and result in outputs
            name = names.get(operation.inputs[1] if is_renamed else result) or ""
            if len(name) <= _LONGEST_NAME and (is_renamed or ";" in name):
                products.append((operation, name, _layers(name)))
    listed = Counter(layer for *_, layers in products for layer in layers)
    own_names = []
    for operation, name, layers in products:
        first = name.partition(";")[0].split("/")
        is_depthwise = operation.type == "DEPTHWISE_CONV_2D"
        ranks = {
            layer: (
                ("depthwise" in layer.rpartition("/")[2]) != is_depthwise,
                -sum(takewhile(bool, map(str.__eq__, first, layer.split("/")[:-1]))),
                listed[layer],
            )
            for layer in layers
        }
        own_names.append((operation, f"{min(ranks, key=ranks.__getitem__)};" if ranks else name))
    return own_names


def _layers(name: str) -> list[str]:
    """Return the parts of a fused name that are products, without the counter at its end."""
    parts = name.rstrip("0123456789").split(";")
    return [part for part in parts if _PRODUCT_NAME.search(part.rpartition("/")[2])]


def _weight_steps(graph: Graph) -> dict[int | None, Operation]:
    """Return the operations that only widen a stored weight, by their result."""
    steps: dict[int | None, Operation] = {}
    for operation in graph.operations:
        if operation.type in _WEIGHT_STEPS and operation.outputs:
            for source_id in present(operation.inputs[:1]):
                source = graph.operand(source_id)
                if source_id in steps or (source and source.role == "parameter"):
                    steps[operation.outputs[0]] = operation
    return steps


def _torch_scope(path: str) -> Scope | None:
    """Return the modules below the root, or None for a path that is not from PyTorch."""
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
