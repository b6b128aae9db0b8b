"""How often a `while` runs its body."""

from collections.abc import Mapping

from irdump.model import Graph, Operation
from irdump.operators.calls import Call

_MOST_COPIES = 8


def trip_count(loop: Call, graphs: Mapping[str, Graph]) -> int | None:
    """Return the count that the compiler states, or else that of `i = a; i < b; i += c`, or None.

    The compiler states it only after optimising, and the second is how JAX writes a `scan`.
    """
    stated = loop.operation.attrs.get("backend_config")
    for key in ("known_trip_count", "n"):
        # A protobuf leaves out a count of zero.
        stated = stated.get(key, 0 if key == "n" else None) if isinstance(stated, dict) else None
    if str(stated).isdecimal() and len(str(stated)) < 20:
        return int(str(stated))

    condition, body = (
        graphs.get(loop.operation.subgraphs.get(role, "")) for role in ("cond", "body")
    )
    if not condition or not body or not condition.outputs or not body.outputs:
        return None
    test = _producer(condition, condition.outputs[0])
    if not test or test.attrs.get("direction") != "LT" or len(test.inputs) != 2:
        return None
    index, limit = _state_index(condition, test.inputs[0]), _constant(condition, test.inputs[1])
    step = _producer(body, _packed(body, body.outputs[0], index))
    if not step or step.type != "add" or len(step.inputs) != 2 or not loop.operation.inputs:
        return None
    start = _constant(loop.graph, _packed(loop.graph, loop.operation.inputs[0], index))
    is_counter = _state_index(body, step.inputs[0]) == index
    stride = _constant(body, step.inputs[1]) if is_counter else None
    if start is None or limit is None or stride is None or stride < 1:
        return None
    return max(0, -((start - limit) // stride))


def _producer(graph: Graph, operand_id: int | None) -> Operation | None:
    """Return the operation that gives the value, looking through copies."""
    for _ in range(_MOST_COPIES):
        producer = None if operand_id is None else graph.producer(operand_id)
        if not producer or producer.type != "copy" or not producer.inputs:
            return producer
        operand_id = producer.inputs[0]
    return None


def _state_index(graph: Graph, operand_id: int | None) -> object:
    """Return which element of the graph's parameter the value is, or None."""
    producer = _producer(graph, operand_id)
    if producer and producer.type == "get-tuple-element" and producer.inputs == graph.inputs:
        return producer.attrs.get("index")
    return None


def _packed(graph: Graph, operand_id: int | None, index: object) -> int | None:
    """Return the operand that a `tuple` put at that index, or None."""
    producer = _producer(graph, operand_id)
    if producer and producer.type == "tuple" and isinstance(index, int):
        return producer.inputs[index] if 0 <= index < len(producer.inputs) else None
    return None


def _constant(graph: Graph, operand_id: int | None) -> int | None:
    producer = _producer(graph, operand_id)
    result = graph.operand(producer.outputs[0] or 0) if producer and producer.outputs else None
    return result.value if result and type(result.value) is int else None
