"""Tells the profile of a model with more or fewer layers from that of an optimised one.

Either pairs up in part, and leaves timings or operations over. But a runtime makes its operations
out of the model's own, and no product goes without something in its place.
"""

import re
from collections.abc import Sequence

from irdump.model import Graph, Operation
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES, Index, present
from irdump.model.walks import reach
from irdump.notation.literals import quote
from irdump.operators.made_up import is_made_up
from irdump.plugin.profiles import Timing
from irdump.transforms.annotation.pairs import Pairing, computing

_DIGITS = "0123456789"
_PARTS = re.compile(r"[/\s]")


def of_longer_model(pairing: Pairing, unplaced: Sequence[Timing]) -> str | None:
    """Return what ran that the runtime cannot have made from this graph, or None."""
    graph = pairing.graph
    names = [op.name for op in graph.operations] + [operand.name for operand in graph.operands]
    parts = {part for name in names for part in _PARTS.split(name or "")}
    families = {part.rstrip(_DIGITS) for part in parts if part[-1:].isdigit()} - {""}
    is_untouched = len(pairing.pairs) == len(computing(graph))
    for timing in unplaced:
        if timing.may_be_unnamed:
            # A runtime names what it inserts, and this replaces nothing.
            if is_untouched and timing.position is not None:
                return f"the model has no {quote(timing.name)}"
            continue
        for part in _PARTS.split(timing.name):
            is_next = part[-1:].isdigit() and part.rstrip(_DIGITS) in families
            if is_next and part not in parts and not is_made_up(part):
                return f"it has {quote(timing.name)}, and the model has no {quote(part)}"
    return None


def of_shorter_model(pairing: Pairing, unplaced: Sequence[Timing]) -> str | None:
    """Return which layer of this graph never ran, though nothing took its place, or None."""
    graph, timed = pairing.graph, [operation for _, operation in pairing.pairs]
    if unplaced or not timed or any(timing.position is None for timing, _ in pairing.pairs):
        return None
    layers = {operation.type for operation in timed if _reads_matrix(graph, operation)}
    index, last = graph.derived(Index), max(operation.id for operation in timed)
    ends = (index.producer(end, len(graph.operations)) for end in present(graph.outputs))
    for position in sorted(reach(present(ends), index.producers.__getitem__)):
        operation = graph.operations[position]
        if operation.id > last and operation.type in layers and _reads_matrix(graph, operation):
            return f"it ends before {quote(operation.name or operation.type)} (@{operation.id})"
    return None


def _reads_matrix(graph: Graph, operation: Operation) -> bool:
    """Return whether it applies a weight of two or more real axes to something computed."""
    operands = list(filter(None, map(graph.operand, present(operation.inputs))))
    weights = [operand for operand in operands if operand.role in CONSTANT_ROLES]
    return len(weights) < len(operands) and any(
        (is_float(weight.dtype) or weight.dtype in ("i8", "u8"))
        and sum(size != 1 for size in weight.shape or ()) > 1
        for weight in weights
    )
