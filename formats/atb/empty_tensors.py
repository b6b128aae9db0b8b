"""Which tensors ATB lets be empty: with no axes, or with one of the size 0.

A graph's input or output may be empty if a node that has it takes an empty one there. Only a log
states that, so it is derived from the nodes, as ATB does it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from irdump.formats.atb.rules import MODEL
from irdump.model import CALL, Graph, Module, Operand, Operation
from irdump.model.nesting import Nesting
from irdump.plugin.interfaces import Finding

SIDES = ("inputs", "outputs")

# With these, what is optional depends on parameters that no dump holds, or on the user's code.
_UNTOLD = """Graph If MlaPreprocess MultiLatentAttention PagedCacheLoad Plugin""".split()


class Permissions(NamedTuple):
    """The positions that may be empty, and those of which that is not known."""

    allowed: frozenset[int] = frozenset()
    unknown: frozenset[int] = frozenset()

    def forbids(self, position: int) -> bool:
        return position not in self.allowed and position not in self.unknown


def key_of(side: str) -> str:
    """Return the name of the attribute that lists a graph's permissions."""
    return f"{side}_may_be_empty"


def permissions(module: Module, side: str) -> dict[str, Permissions]:
    """Return what follows from its nodes for each graph's `inputs` or `outputs`."""
    by_graph: dict[str, Permissions] = {}
    for graph in Nesting(module).callees_first:
        allowed, unknown = set(), set()
        for operation in graph.operations:
            node, tensors = _of_node(operation, side, by_graph), getattr(operation, side)
            allowed |= {tensor for at, tensor in enumerate(tensors) if at in node.allowed}
            unknown |= {tensor for at, tensor in enumerate(tensors) if at in node.unknown}
        ends = list(enumerate(getattr(graph, side)))
        by_graph[graph.name] = Permissions(
            *(
                frozenset(at for at, tensor in ends if tensor in tensors)
                for tensors in (allowed, unknown - allowed)
            )
        )
    return by_graph


def _of_node(operation: Operation, side: str, by_graph: dict[str, Permissions]) -> Permissions:
    untold = Permissions(unknown=frozenset(range(len(getattr(operation, side)))))
    if CALL in operation.subgraphs:
        return by_graph.get(operation.subgraphs[CALL], untold)
    name = operation.type.removesuffix("Operation")
    if name == operation.type or name in _UNTOLD:
        return untold
    match name, side, len(getattr(operation, side)):
        case ("Elewise", "inputs", 3) | ("TopkToppSampling", "outputs", 3):
            return Permissions(frozenset([2]))
        case "LinearParallel", "inputs", count if count > 3:
            # The bias of a quantised product. That of a mixture of experts has none.
            is_plain = operation.attrs.get("type") in range(5)
            return Permissions(frozenset([2])) if is_plain else untold
        case "LaserAttention", "inputs", _:
            return Permissions(frozenset(range(3, 10)))
        case "LaserAttentionGrad", "inputs", _:
            return Permissions(frozenset([4, 5, 6, 7, 12, 13, 14]))
    return Permissions()


def note_permissions(module: Module) -> Module:
    """Give each graph its permissions as notes, which no comparison counts. Return the module."""
    for side in SIDES:
        by_graph = permissions(module, side)
        for graph in module.graphs:
            if allowed := by_graph[graph.name].allowed:
                graph.notes[key_of(side)] = [*sorted(allowed)]
    return module


def empty_tensor(module: Module) -> Iterator[Finding]:
    """Yield each place that is handed an empty tensor and takes none. ATB tests every one."""
    handed: dict[str, set[int]] = {}
    by_graph: dict[str, Permissions] = {}
    for graph in reversed(Nesting(module).callees_first):
        empty: set[int | None] = {operand.id for operand in graph.operands if _is_empty(operand)}
        empty.difference_update(*(operation.outputs for operation in graph.operations))
        empty |= {at for slot, at in enumerate(graph.inputs) if slot in handed.get(graph.name, ())}
        if not empty:
            continue
        by_graph = by_graph or permissions(module, "inputs")
        for operation in graph.operations:
            slots = {slot for slot, at in enumerate(operation.inputs) if at in empty}
            if CALL in operation.subgraphs:
                handed.setdefault(operation.subgraphs[CALL], set()).update(slots)
                continue
            node = _of_node(operation, "inputs", by_graph)
            for slot in filter(node.forbids, sorted(slots)):
                message = f"input {slot} of {operation.type} is empty, and it is not optional"
                yield Finding("empty_tensor", "error", message, graph.name, operation.id)
        yield from _unread(graph, empty)


def _unread(graph: Graph, empty: set[int | None]) -> Iterator[Finding]:
    read = {at for operation in graph.operations for at in operation.inputs}
    # The library above ATB hands a model's inputs to its nodes alone.
    for at in () if graph.attrs.get(MODEL) else graph.inputs:
        if at in empty and at not in read:
            message = "this input is empty, and no node reads it as an optional one"
            yield Finding("empty_tensor", "error", message, graph.name, operand=at)


def _is_empty(operand: Operand) -> bool:
    return operand.size == 0 if operand.shape is None else not operand.shape or 0 in operand.shape


def empty_permissions(module: Module) -> Iterator[Finding]:
    """Yield each graph for which a log allows an empty tensor that none of its nodes takes."""
    for side in SIDES:
        key = key_of(side)
        logged = [
            (at, stated) for at in module.graphs if isinstance(stated := at.attrs.get(key), list)
        ]
        by_graph = permissions(module, side) if logged else {}
        for graph, stated in logged:
            derived = by_graph[graph.name]
            if extra := [at for at in stated if type(at) is int and derived.forbids(at)]:
                message = (
                    f"the log lets {side} {extra} be empty, and no node takes an empty tensor there"
                    " in ATB 8.5"
                )
                yield Finding("empty_permissions", "warning", message, graph.name)
