"""A training step as one graph with phases, from a joint graph or from its two halves.

AOTAutograd's halves hand over the saved values by position, since later passes rename them:

    forward    primals...                          -> results..., saved tensors..., saved sizes...
    backward   saved sizes..., saved tensors..., tangents...  -> a gradient or None for each primal
"""

from irdump.model import Graph, Operand
from irdump.model.index import present
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_NOT_SAVED = ("tangents_", "bwd_")
_SAVING = ("aten.alias.default", "aten.detach.default")


def set_phase(graphs: list[Graph], phase: str) -> None:
    for graph in graphs:
        for operation in graph.operations:
            operation.phase = phase


def is_tangent(operand: Operand) -> bool:
    return str(operand.name).startswith("tangents_")


def mark_joint(graph: Graph) -> None:
    """Link the gradients of a joint graph, whose outputs end with one for each primal."""
    primals = [given for given in present(graph.inputs) if not is_tangent(graph.operands[given])]
    if 0 < len(primals) <= len(graph.outputs):
        _link_gradients(graph, primals, graph.outputs[-len(primals) :])


def split_phases(graph: Graph) -> None:
    """Give each node of a joint graph its phase. The backward pass was traced last."""
    operations, operands = graph.operations, graph.operands
    results = {end for end in present(graph.outputs) if operands[end].gradient_of is None}
    ends = (node.id for node in operations if not results.isdisjoint(node.outputs))
    start = max(ends, default=-1) + 1
    tangents = {given for given in present(graph.inputs) if is_tangent(operands[given])}
    # A write to an input comes after everything else, and may be a result too.
    seeds = (node.id for node in operations if not tangents.isdisjoint(node.inputs))
    start = min(start, first_seed := next(seeds, len(operations)))
    while start < first_seed and operations[start].type in _SAVING:
        start += 1
    for operation in operations:
        operation.phase = "forward" if operation.id < start else "backward"
    graph.kind = "trainable"


def join(forward: Graph, backward: Graph, source: Source) -> None:
    """Move the backward graph into the forward one, where it reads the saved values themselves."""
    primals = present(forward.inputs)
    saved = _saved(forward, backward)
    ids: dict[int | None, int | None] = dict([(None, None), *saved.items()])
    added = [operand for operand in backward.operands if operand.id not in saved]
    ids |= {operand.id: at for at, operand in enumerate(added, len(forward.operands))}
    inputs = set(backward.inputs)
    for operand in added:
        if operand.id in inputs and not str(operand.name).startswith(_NOT_SAVED):
            cause = f"the forward graph gives no {quote(str(operand.name))} for the backward one"
            source.warn_once("saved", f"{cause}, so that is shown as an input")
        operand.id = ids[operand.id] or 0
        operand.view_of, operand.updates = ids[operand.view_of], ids[operand.updates]
    first = len(forward.operations)
    for operation in backward.operations:
        operation.id += first
        operation.inputs = [ids[given] for given in operation.inputs]
        operation.outputs = [ids[result] for result in operation.outputs]
    forward.operands += added
    forward.operations += backward.operations
    forward.inputs += [ids[given] for given in backward.inputs if given not in saved]
    gradients = [ids[result] for result in backward.outputs]
    # A result that is saved too is listed twice.
    handed_over = set(saved.values())
    results = forward.outputs
    while results and saved and results[-1] in handed_over:
        results.pop()
        saved.popitem()
    results += gradients
    if len(gradients) == len(primals):
        _link_gradients(forward, primals, gradients)
    forward.kind = "trainable"


def _saved(forward: Graph, backward: Graph) -> dict[int, int]:
    """Return, for each input of the backward graph that was saved, its id in the forward one."""
    inputs = [backward.operands[given] for given in present(backward.inputs)]
    taken = [operand for operand in inputs if not str(operand.name).startswith(_NOT_SAVED)]
    taken.sort(key=lambda operand: "equals" in operand.notes)
    outputs = [forward.operands[result] for result in present(forward.outputs)]
    pairs = list(zip(reversed(taken), reversed(outputs), strict=False))
    if len(pairs) < len(taken) or not all(_could_be_one(*pair) for pair in pairs):
        by_name = {operand.name: operand for operand in outputs}
        pairs = [(operand, by_name[operand.name]) for operand in taken if operand.name in by_name]
    for later, earlier in pairs:
        earlier.dtype = earlier.dtype or later.dtype
    return {later.id: earlier.id for later, earlier in pairs}


def _could_be_one(one: Operand, other: Operand) -> bool:
    fields = ((one.dtype, other.dtype), (one.shape, other.shape))
    return all(None in pair or pair[0] == pair[1] for pair in fields)


def _link_gradients(graph: Graph, primals: list[int], gradients: list[int | None]) -> None:
    """Mark the graph's last outputs as the gradients of the primals, and drop those of None."""
    del graph.outputs[len(graph.outputs) - len(gradients) :]
    for primal, gradient in zip(primals, gradients, strict=True):
        if gradient is None:
            continue
        operand = graph.operands[gradient]
        # One value may be the gradient of two inputs, and an operand can say so of one only.
        if operand.gradient_of is not None or operand.role is not None:
            view = Operand(len(graph.operands), operand.name, operand.dtype, operand.shape)
            view.view_of, operand = operand.id, view
            graph.operands.append(view)
        operand.gradient_of = primal
        graph.outputs.append(operand.id)
