"""A graph reduced to what makes two of its parts equal: labels, and the edges between them."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

from irdump.model import Graph, Operand, Operation, element_bits, exact, true_shape
from irdump.model.index import CONSTANT_ROLES, Index, reads
from irdump.model.names import Numbers
from irdump.model.walks import inverted, postorder
from irdump.operators.dialect import Dialect
from irdump.structure.fields import is_index

Edge = tuple[int, int]
"""A value: its producer's position and the number of the result, or -1 and the operand's id."""


class Wiring:
    """Operations go by their position. Weights are no edges: their types are part of the labels."""

    def __init__(
        self, graph: Graph, dialect: Dialect, numbers: Numbers[Hashable], callees: Mapping[str, int]
    ) -> None:
        """`callees` has the signatures of the graphs that this one calls."""
        self.graph = graph
        index = graph.derived(Index)
        self.aliases = _aliases(index)
        """The operations that only pass on a weight which others read too, with that weight."""
        types = _types(graph, dialect, numbers)
        fixed: set[int | None] = {
            operand.id
            for operand in graph.operands
            if (operand.role in CONSTANT_ROLES and operand.id not in index.writers)
            # A size that is passed on says no more than the shapes do, and sums come in any order.
            or (operand.shape == () and operand.dtype == "i64" and operand.value is None)
        }
        for position, weight in self.aliases.items():
            for result in graph.operations[position].outputs:
                types[result] = types[weight]
                fixed.add(result)

        # Few distinct sets of attributes recur, and their `repr` is quicker to make than `exact`.
        attrs: dict[str, int] = {}

        def settings(operation: Operation) -> Hashable:
            if (key := repr(operation.attrs)) not in attrs:
                attrs[key] = numbers["attrs", exact(operation.attrs)]
            called = sorted(operation.subgraphs.items())
            return attrs[key], *[(role, callees.get(name, name)) for role, name in called]

        vague = _vague_slots(graph, fixed)

        def typed(operation: Operation) -> Iterable[Hashable]:
            ends = operation.inputs + operation.outputs
            if operation.type not in vague:
                return map(types.get, ends)
            slots, operands = vague[operation.type], index.operands
            return [
                types.get(end)
                if slot not in slots or end is None or end in fixed or end not in operands
                else (None if slots[slot] else operands[end].dtype)
                for slot, end in enumerate(ends)
            ]

        self.labels = [
            numbers[
                operation.type,
                settings(operation) if operation.attrs or operation.subgraphs else None,
                len(operation.inputs),
                *typed(operation),
            ]
            for operation in graph.operations
        ]
        self.edges = _edges(index, fixed)
        """For each operation, the values that it reads."""

    @cached_property
    def producers(self) -> list[list[int]]:
        return [[producer for producer, _ in edges if producer >= 0] for edges in self.edges]

    @cached_property
    def consumers(self) -> list[list[int]]:
        return inverted(self.producers)

    @cached_property
    def order(self) -> list[int]:
        """All positions, with producers before their consumers as far as cycles allow."""
        producers, positions = self.producers, range(len(self.edges))
        if all(producer < position for position in positions for producer in producers[position]):
            return list(positions)
        return list(postorder(positions, producers.__getitem__))


def _types(
    graph: Graph, dialect: Dialect, numbers: Numbers[Hashable]
) -> dict[int | None, Hashable]:
    """Return a key for each operand's type, and for its value where that is no weight.

    All sizes that are no numbers count alike. Exporters give each layer's cache a symbol of its
    own, and spell one sum in several ways.
    """
    known: dict[object, int] = {}
    types: dict[int | None, Hashable] = {}
    has_integers = any(operand.dtype == "i32" for operand in graph.operands)
    weights = dialect.integer_weights(graph) if has_integers else ()
    for operand in graph.operands:
        shape = true_shape(operand)
        typed = operand.dtype, shape
        if (number := known.get(typed)) is None:
            sizes = shape and tuple(size if type(size) is int else None for size in shape)
            number = known[typed] = numbers[operand.dtype, sizes]
        is_literal = (
            operand.value is not None and operand.id not in weights and _is_literal(operand)
        )
        types[operand.id] = (number, repr(operand.value)) if is_literal else number
    return types


def _vague_slots(graph: Graph, fixed: set[int | None]) -> dict[str, dict[int, bool]]:
    """Return, by operator, the places among its operands where some lack a size, or a dtype too.

    Types are often known only at a graph's ends, or as far as inference gets. What is known of one
    layer and not of the next must not set them apart.
    """
    lacking: dict[int | None, bool] = {
        operand.id: operand.dtype is None
        for operand in graph.operands
        if operand.dtype is None
        or (element_bits(operand.dtype) if operand.shape is None else None in operand.shape)
        if operand.id not in fixed
    }
    vague: dict[str, dict[int, bool]] = {}
    for operation in graph.operations if lacking else ():
        for slot, end in enumerate(operation.inputs + operation.outputs):
            if end in lacking:
                slots = vague.setdefault(operation.type, {})
                slots[slot] = slots.get(slot) or lacking[end]
    return vague


def _is_literal(operand: Operand) -> bool:
    """Return whether its value is structure, such as a shape or an axis, and no small weight."""
    return is_index(operand) or (operand.role == "constant" and not operand.shape)


def _aliases(index: Index) -> dict[int, int]:
    """Return the id of the weight that each copying operation passes on, by its position.

    Exporters store equal weights once, and copy them with an operation outside any scope.
    """
    operands: Mapping[Any, Operand] = index.operands
    candidates = {
        position: weight.id
        for position, operation in enumerate(index.graph.operations)
        if not operation.scope
        and len(operation.inputs) == len(operation.outputs) == 1
        and not operation.attrs
        and (weight := operands.get(operation.inputs[0]))
        and weight.role == "parameter"
        and weight.id not in index.writers
        and (result := operands.get(operation.outputs[0]))
        and result.dtype in (None, weight.dtype)
        and result.shape in (None, weight.shape)
    }
    return {at: weight for at, weight in candidates.items() if len(index.readers[weight]) > 1}


def _edges(index: Index, fixed: set[int | None]) -> list[list[Edge]]:
    graph = index.graph
    values: dict[int | None, Edge] = {operand.id: (-1, operand.id) for operand in graph.operands}
    for position, operation in enumerate(graph.operations):
        for slot, result in enumerate(operation.outputs):
            values[result] = position, slot
    for operand in graph.operands:
        if operand.view_of is not None:
            values[operand.id] = values.get(index.origin(operand.id), values[operand.id])
    for weight in (None, *fixed):
        values.pop(weight, None)
    if graph.single_assignment:
        return [
            [values[read] for read in operation.inputs + operation.dependencies if read in values]
            for operation in graph.operations
        ]
    return [
        [_latest_write(index, read, position) for read in reads(operation) if read in values]
        for position, operation in enumerate(graph.operations)
    ]


def _latest_write(index: Index, operand_id: int, reader: int) -> Edge:
    writer = index.producer(operand_id, reader)
    if writer is None:
        return -1, operand_id
    return writer, index.graph.operations[writer].outputs.index(index.origin(operand_id))
