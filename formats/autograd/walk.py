"""Follows `grad_fn` back to the leaves, and lists the nodes in the forward direction."""

import sys
from contextlib import suppress
from typing import Any

from irdump.errors import ReadError
from irdump.formats.frameworks.torch_tensors import set_live_contents, torch_dtype_name
from irdump.model import Graph, Module, Operand, Operation, Value
from irdump.model.walks import postorder
from irdump.plugin.source import Source

_SAVED = "_saved_"
_RAW = "_raw"
# Saved facts that only repeat the type of an operand.
_ECHOES = ("_sym_", "_scalar_type", "_layout", "_options")


def read_tensor(source: Source, named: dict[str, object]) -> Module:
    if not source.holds("torch", "Tensor"):
        raise ReadError("is not a live torch.Tensor; give one to irdump.load")
    tensor: Any = source.live
    if tensor.grad_fn is None:
        raise ReadError(
            "has no grad_fn; compute it from tensors that require grad, outside torch.no_grad()"
        )
    torch = sys.modules["torch"]
    names = {id(leaf): name for name, leaf in named.items()}
    graph = Graph()
    results: dict[Any, list[int]] = {}

    def add(typed: Any) -> Operand:
        graph.operands.append(_operand(len(graph.operands), typed))
        return graph.operands[-1]

    for node in postorder([tensor.grad_fn], _earlier):
        if type(node).__name__ == "AccumulateGrad":
            leaf = node.variable
            operand = add(leaf)
            operand.name = names.get(id(leaf))
            results[node] = [operand.id]
            if isinstance(leaf, torch.nn.Parameter):
                operand.role = "parameter"
                set_live_contents(operand, source, leaf)
            else:
                operand.role = "input"
                graph.inputs.append(operand.id)
            continue
        # The gradients that a node takes have the types of the results that it stands for.
        results[node] = [add(metadata).id for metadata in node._input_metadata]
        operation = Operation(len(graph.operations), node.name(), outputs=list(results[node]))
        operation.inputs = [
            None if earlier is None else results[earlier][at] for earlier, at in node.next_functions
        ]
        _add_saved(operation, node)
        graph.operations.append(operation)
    graph.outputs.append(results[tensor.grad_fn][tensor.output_nr])
    _clear_stand_ins(graph)
    return Module("autograd", f"torch {torch.__version__}", graphs=[graph])


def _earlier(node: Any) -> list[Any]:
    return [earlier for earlier, _ in node.next_functions if earlier is not None]


def _operand(number: int, typed: Any) -> Operand:
    """Return an operand with the type of a tensor, or of what a node records of one."""
    operand = Operand(number, dtype=torch_dtype_name(typed.dtype))
    with suppress(RuntimeError):  # A ragged tensor has no shape.
        operand.shape = tuple(
            size if type(size) is int else str(size).replace(" ", "") for size in typed.shape
        )
    return operand


def _clear_stand_ins(graph: Graph) -> None:
    """Blank the results that can have no gradient, which torch records as scalars."""
    read = {*graph.outputs, *(taken for node in graph.operations for taken in node.inputs)}
    for operand in graph.operands:
        if operand.shape == () and operand.id not in read:
            operand.dtype = operand.shape = None


def _add_saved(operation: Operation, node: Any) -> None:
    """Add what the node saved. Tensors are only named, as reading one may recompute it."""
    members = set(dir(node))
    tensors = []
    for member in sorted(member for member in members if member.startswith(_SAVED)):
        name = member.removeprefix(_SAVED)
        if _RAW + member in members:
            tensors.append(name)
        else:
            is_echo = any(echo in name for echo in _ECHOES)
            (operation.notes if is_echo else operation.attrs)[name] = _value(getattr(node, member))
    if tensors:
        operation.notes["saved_tensors"] = tensors


def _value(saved: object) -> Value:
    if isinstance(saved, tuple | list):
        return list(map(_value, saved))
    if type(saved) is int:
        # Torch hands back a negative axis as an unsigned number.
        return saved - (1 << 64) if saved >= 1 << 63 else saved
    if saved is None or isinstance(saved, bool | float | str):
        return saved
    if isinstance(saved, complex):
        return {"real": saved.real, "imag": saved.imag}
    return torch_dtype_name(saved) if type(saved).__name__ == "dtype" else str(saved)
