"""Works out which module each node is in. FX prints only the paths of the weights.

A node that applies a weight, or gives its gradient, is in that weight's module. A module runs
without a break, so a node between two of those is in the innermost module that holds both:

    linear(x, attention.qkv.weight)      attention/qkv
    scaled_dot_product_attention         attention
    linear(x, attention.out.weight)      attention/out
"""

from itertools import groupby, pairwise
from math import nan
from operator import attrgetter

from irdump.model import Graph, Operation
from irdump.model.index import present
from irdump.model.scopes import Scope, module_path, shared_scope

_NEAR = 3
"""Lines this close together are not in two classes."""


def set_scopes(graph: Graph) -> None:
    owners = {
        operand.id: module_path(operand.name.rpartition(".")[0])
        for operand in graph.operands
        if operand.role in ("parameter", "state") and operand.name and "." in operand.name
    }
    if not owners and not any(operation.scope for operation in graph.operations):
        return
    _from_gradients(graph, owners)
    for operation in graph.operations:
        inputs = [graph.operands[given] for given in present(operation.inputs)]
        scopes = [
            owners.get(operand.id if operand.view_of is None else operand.view_of)
            for operand in inputs
        ]
        if known := [scope for scope in scopes if scope is not None]:
            operation.scope = shared_scope(known)
            if len(known) == len(scopes):  # Such as a transposed weight.
                owners |= dict.fromkeys(present(operation.outputs), operation.scope)
    for _, operations in groupby(graph.operations, attrgetter("phase")):
        _fill_gaps(list(operations))


def _from_gradients(graph: Graph, owners: dict[int, Scope]) -> None:
    """Go back from each gradient, as far as the first node that combines two values."""
    wanted = {
        operand.id if operand.view_of is None else operand.view_of: owners[operand.gradient_of]
        for operand in graph.operands
        if operand.gradient_of in owners and operand.gradient_of is not None
    }
    for operation in reversed(graph.operations) if wanted else ():
        scopes = [wanted[result] for result in operation.outputs if result in wanted]
        if scopes and operation.phase == "backward":
            operation.scope = shared_scope(scopes)
            if len(inputs := present(operation.inputs)) == 1 and "sum" not in operation.type:
                wanted.setdefault(inputs[0], operation.scope)


def _fill_gaps(operations: list[Operation]) -> None:
    runs = [list(run) for _, run in groupby(operations, lambda operation: bool(operation.scope))]
    for at, run in enumerate(runs):
        if run[0].scope:
            continue
        before = runs[at - 1][-1] if at else None
        after = runs[at + 1][0] if at + 1 < len(runs) else None
        between = shared_scope([before.scope, after.scope]) if before and after else ()
        for operation in run:
            operation.scope = between
        # The function that calls a module, or applies its weight, runs in the module around it.
        for anchor, outwards, direction in ((before, run, 1), (after, run[::-1], -1)):
            for nearer, operation in pairwise([anchor, *outwards]) if anchor else ():
                if not anchor or not 0 <= direction * _lines_from(nearer, operation) <= _NEAR:
                    break
                operation.scope = max(operation.scope, anchor.scope[:-1], key=len)


def _lines_from(one: Operation, other: Operation) -> float:
    """Return how many lines further on the other is. NaN where they are not in one file."""
    (file, _, line), (other_file, _, other_line) = (
        (operation.location or "").rpartition(":") for operation in (one, other)
    )
    return float(other_line) - float(line) if file and file == other_file else nan
