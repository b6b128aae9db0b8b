"""The meanings of the kinds of loop that several dialects have."""

from collections.abc import Container

from irdump.model import Graph
from irdump.operators.calls import Call, Integer
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Cast, Loop, Reshape, Shuffle

_MOST_COPIES = 8


def while_loop(call: Call, trips: int | None = None) -> Loop:
    """Return a loop that carries an input for each result. Any further inputs stay as they are."""
    carried = "c" * len(call.operation.outputs)
    return Loop(trips, inputs=carried.ljust(len(call.operation.inputs), "f"))


def bounded_loop(trips: Integer, is_exact: bool, inputs: str | None = None) -> Loop:
    """Return a loop of that many trips, or of at most so many."""
    # Exporters write a `while` with the largest count that their integers hold.
    is_stated = isinstance(trips, int) and 0 <= trips < 2**31 - 1
    return Loop(trips if is_stated and isinstance(trips, int) else None, not is_exact, inputs)


def is_true(
    dialect: Dialect, graph: Graph, operand_id: int | None, true_inputs: Container[int | None] = ()
) -> bool:
    """Return whether the operand is a copy of a constant true, or of one of those inputs."""
    for _ in range(_MOST_COPIES):
        operand = None if operand_id is None else graph.operand(operand_id)
        if operand is None:
            break
        if operand.outer is not None and (caller := dialect.callers.get(graph.name)):
            graph, operand_id, true_inputs = caller, operand.outer, ()
            continue
        if operand.id in true_inputs or (operand.role != "input" and operand.value in (1, [1])):
            return True
        step = graph.producer(operand.id)
        is_plain = step and step.inputs and not step.subgraphs
        meaning = dialect.meaning(Call(graph, step, {})) if step and is_plain else None
        if not step or not isinstance(meaning, Cast | Reshape | Shuffle):
            break
        operand_id = step.inputs[0]
    return False
