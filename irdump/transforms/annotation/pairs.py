"""Finds the operation of a graph that each timing of a profile belongs to, and never guesses.

A runtime rewrites the graph that it loads, and its profile describes the result:

    loaded    0 Conv "c"   1 Relu "r"   2 MatMul "m"   3 Add "a"   4 Softmax (no name)
    profile   0 Conv "c"                5 Gemm "m/fused"           4 Softmax "Softmax_4"

So a graph is one of three things. It is *the one that ran* if it has just the profile's
operations. It is *the one that was loaded* if every timing whose position lies inside it finds
its own operation there, as 0 and 4 do above; then those, and any that kept their name, are paired.
Otherwise it is another model.
"""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from irdump.model import Graph, Operand, Operation, element_count
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES, Index, present
from irdump.notation.literals import format_type, quote
from irdump.plugin.profiles import TensorType, Timing

Pair = tuple[Timing, Operation]


class Pairing(NamedTuple):
    graph: Graph
    pairs: list[Pair]
    """In the order of the profile."""
    is_complete: bool
    """Whether this is the graph that ran."""
    conflict: str | None = None
    """What shows that the graph is of another model."""


def pair_up(graph: Graph, timings: Sequence[Timing], is_sequential: bool) -> Pairing:
    """Return the pairs that are sure, and what they say of the graph."""
    operations = computing(graph)
    # A file that keeps the runtime's own numbers has gaps in them.
    positions = {
        position if operation.node_index is None else operation.node_index: operation
        for position, operation in enumerate(operations)
    }
    by_position = [
        (timing, positions[timing.position]) for timing in timings if timing.position in positions
    ]
    is_numbered = any(operation.node_index is not None for operation in operations)
    pairs = _as_it_ran(timings, operations, by_position, is_sequential and not is_numbered)
    if pairs is not None:
        return Pairing(graph, pairs, True, _other_sizes(graph, pairs, _is_static(graph)))
    for timing, operation in by_position:
        if not _fits(timing, operation):
            stated = (
                f"{operation.type} {quote(operation.name)}" if operation.name else operation.type
            )
            conflict = f"it has {quote(timing.name)} where the model has {stated} (@{operation.id})"
            return Pairing(graph, [], False, conflict)
    pairs = _as_loaded(timings, operations, by_position)
    return Pairing(graph, pairs, False, _other_sizes(graph, pairs, False))


def computing(graph: Graph) -> list[Operation]:
    """Return the operations in the order of their file, but for those that hold a constant."""
    constants = set(graph.derived(Index).constants)
    return [
        operation
        for operation in sorted(graph.operations, key=attrgetter("id"))
        if operation.inputs or not (operation.outputs and constants.issuperset(operation.outputs))
    ]


def has_type(timing: Timing, operation: Operation) -> bool:
    """Return whether the operation has the type that the profile states, if it states one."""
    return timing.type in (None, operation.type) or operation.type.endswith(f".{timing.type}")


def is_all_renamed(graph: Graph, timings: Sequence[Timing]) -> bool:
    """Return whether the runtime made every operation, and they take what this graph takes.

    A network of convolutions alone ends so when its layout is changed.
    """
    inputs = [operand for operand in graph.operands if operand.role == "input"]
    return all(timing.position is not None for timing in timings) and any(
        operand.dtype == tensor[0] and is_upright(operand, tensor)
        for tensor in timings[0].inputs[:1]
        for operand in inputs
    )


def is_upright(operand: Operand | None, tensor: TensorType) -> bool:
    """Return whether the tensor has the operand's rank, and its fixed sizes in their places."""
    shape = tensor[1]
    if operand is None or operand.shape is None or shape is None:
        return False
    return len(shape) == len(operand.shape) and all(
        stated == size or not isinstance(stated, int)
        for stated, size in zip(operand.shape, shape, strict=True)
    )


def _fits(timing: Timing, operation: Operation) -> bool:
    has_name = timing.may_be_unnamed if operation.name is None else operation.name == timing.name
    return has_name and has_type(timing, operation)


def _as_it_ran(
    timings: Sequence[Timing],
    operations: list[Operation],
    by_position: list[Pair],
    is_sequential: bool,
) -> list[Pair] | None:
    """Return the pairs if the graph has just these operations, and otherwise None."""
    if len(timings) != len(operations):
        return None
    # A graph is saved as it was loaded if nothing changed, and otherwise in the order of running.
    in_order = list(zip(timings, operations, strict=True)) if is_sequential else []
    for pairs in (by_position, in_order):
        is_all = len({operation.id for _, operation in pairs}) == len(operations)
        if is_all and all(_fits(*pair) for pair in pairs):
            return pairs
    names = {operation.name for operation in operations}
    types = {timing.type for timing in timings}
    timing_keys = [
        timing.name if timing.name in names or not timing.may_be_unnamed else (timing.type,)
        for timing in timings
    ]
    keys: list[object] = [
        op.name or (op.type if op.type in types else op.type.rpartition(".")[2],)
        for op in operations
    ]
    counts = Counter(keys)
    if counts != Counter(timing_keys):
        return None
    # Of several with one key, nothing tells which is which.
    keyed = dict(zip(keys, operations, strict=True))
    pairs = [
        (timing, keyed[key])
        for timing, key in zip(timings, timing_keys, strict=True)
        if counts[key] == 1
    ]
    return pairs if all(_fits(*pair) for pair in pairs) else None


def _as_loaded(
    timings: Sequence[Timing], operations: list[Operation], by_position: list[Pair]
) -> list[Pair]:
    """Return the pairs of the operations that kept their place or their name."""
    names = Counter(operation.name for operation in operations)
    labels = Counter(timing.name for timing in timings)
    named = {operation.name: operation for operation in operations}
    placed = {id(timing): operation for timing, operation in by_position}
    taken = {operation.id for operation in placed.values()}
    pairs = []
    for timing in timings:
        if id(timing) in placed:
            pairs.append((timing, placed[id(timing)]))
        elif names[timing.name] == labels[timing.name] == 1 and named[timing.name].id not in taken:
            pairs.append((timing, named[timing.name]))
    # A name may outlive its type, but a model in which none has both is another model.
    return pairs if any(has_type(*pair) for pair in pairs) else []


def _is_static(graph: Graph) -> bool:
    """Return whether all inputs have fixed sizes. Elsewhere, stated results are often stale."""
    inputs = map(graph.operand, present(graph.inputs))
    return all(operand and element_count(operand.shape) is not None for operand in inputs)


def _other_sizes(graph: Graph, pairs: list[Pair], trusts_results: bool) -> str | None:
    """Return how the sizes differ. Two models of one family differ in nothing else."""
    operands = graph.derived(Index).operands
    # An exporter states the outputs that its example happened to give, and runtimes let that pass.
    outputs = set(graph.outputs)

    def could_be(operand_id: int, tensor: TensorType) -> bool:
        operand = operands.get(operand_id)
        if operand is None:
            return True
        # Integer constants are mostly axes and shapes, which a rewrite may change.
        is_weight = operand.role in CONSTANT_ROLES and is_float(operand.dtype)
        is_inferred = trusts_results and operand_id not in outputs
        is_fixed = is_inferred or is_weight or operand.role == "input"
        return not is_fixed or _has_sizes(operand, tensor)

    for timing, operation in pairs:
        for ids, tensors in (
            (operation.inputs, timing.inputs),
            (operation.outputs, timing.outputs),
        ):
            candidates = present(ids)
            if len(tensors) > len(candidates) or not has_type(timing, operation):
                continue
            remaining = iter(candidates)
            for tensor in tensors:
                if not any(could_be(operand_id, tensor) for operand_id in remaining):
                    ran = f"{quote(timing.name)} ran with a tensor {format_type(*tensor)}"
                    return f"{ran}, and in the model it has none of that size"
    return None


def _has_sizes(operand: Operand, tensor: TensorType) -> bool:
    """Return whether the tensor has the operand's fixed sizes, in any order and but for ones."""
    shape = tensor[1]
    if operand.shape is None or shape is None or operand.shape == shape or None in shape:
        return True
    fixed = Counter(size for size in operand.shape if isinstance(size, int) and size > 1)
    return fixed <= Counter(shape)
