"""How often a loop runs, where constants say so."""

import re
from math import prod

from irdump.model import Graph, Operation, Value
from irdump.operators.calls import Call
from irdump.operators.mlir.values import Values

_CONSTANT_MAP = re.compile(r"affine_map<\(\) -> \((-?[0-9]{1,18})\)>")

Range = tuple[Value, Value, Value]
"""The start, the stop and the step."""


def trip_count(call: Call, name: str, values: Values) -> int | None:
    """Return how often the operation of that name runs its body, or None if that is not stated."""
    ranges = COUNTED[name](call, values)
    counts = [
        max(0, -((start - stop) // step))
        for start, stop, step in ranges
        if type(start) is int and type(stop) is int and type(step) is int and step > 0
    ]
    return prod(counts) if ranges and len(counts) == len(ranges) else None


def _for(call: Call, values: Values) -> list[Range]:
    """`scf.for` and `scf.parallel` take all the starts, then the stops, then the steps."""
    body = values.graphs.get(call.operation.subgraphs.get("body", ""))
    rank = len(body.inputs) if body and call.operation.type == "scf.parallel" else 1
    bounds = [values.constant(call.graph, bound) for bound in call.operation.inputs[: 3 * rank]]
    return list(zip(bounds[:rank], bounds[rank : 2 * rank], bounds[2 * rank :], strict=False))


def _forall(call: Call, values: Values) -> list[Range]:
    """Any input that is no shared output is a bound, and then the attributes do not tell all."""
    attrs = call.operation.attrs
    if len(call.operation.inputs) != len(call.operation.outputs):
        return []
    stops = _listed(attrs.get("staticUpperBound"))
    starts = _listed(attrs.get("staticLowerBound", [0] * len(stops)))
    steps = _listed(attrs.get("staticStep", [1] * len(stops)))
    return list(zip(starts, stops, steps, strict=False))


def _listed(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value]


def _affine_for(call: Call, values: Values) -> list[Range]:
    """The custom form has numbers for the bounds, and the generic form has maps."""
    attrs = call.operation.attrs

    def bound(side: str) -> Value:
        constant = _CONSTANT_MAP.fullmatch(str(attrs.get(f"{side}BoundMap")))
        return int(constant[1]) if constant else attrs.get(f"{side}_bound")

    return [(bound("lower"), bound("upper"), attrs.get("step", 1))]


def _while(call: Call, values: Values) -> list[Range]:
    """Return the range of a `while` that counts `i < N` from a constant by a constant."""
    subgraphs = call.operation.subgraphs
    cond, body = (values.graphs.get(subgraphs.get(role, "")) for role in ("cond", "body"))
    test = cond and _binary(cond, cond.outputs[:1], "compare")
    if not cond or not body or not test or test.attrs.get("comparison_direction") != "LT":
        return []
    counter, limit = (_unconverted(cond, operand_id) for operand_id in test.inputs)
    if counter not in cond.inputs:
        return []
    position = cond.inputs.index(counter)
    start, stop = _initial(call, values, position), values.constant(cond, limit)
    if limit in cond.inputs:
        # The limit is carried along, so the body must hand it on as it is.
        carried = slice(cond.inputs.index(limit), cond.inputs.index(limit) + 1)
        is_fixed = body.inputs[carried] == body.outputs[carried]
        stop = _initial(call, values, carried.start) if is_fixed else None
    increment = _binary(body, body.outputs[position : position + 1], "add")
    others = {*increment.inputs} - {*body.inputs[position : position + 1]} if increment else set()
    is_stepped = increment and len(others) == 1 < len({*increment.inputs})
    step = values.constant(body, others.pop()) if is_stepped else None
    return [(start, stop, step)]


def _initial(call: Call, values: Values, position: int) -> Value:
    operand = call.input(position)
    return values.constant(call.graph, _unconverted(call.graph, operand.id)) if operand else None


def _binary(graph: Graph, results: list[int | None], name: str) -> Operation | None:
    """Return the operation of that name and of two inputs that gives the only result, or None."""
    producer = graph.producer(results[0]) if results and results[0] is not None else None
    is_wanted = producer and producer.type.endswith(f"hlo.{name}") and len(producer.inputs) == 2
    return producer if is_wanted else None


def _unconverted(graph: Graph, operand_id: int | None) -> int | None:
    """Return the input of a conversion that keeps the type. JAX makes one for a Python number."""
    producer = None if operand_id is None else graph.producer(operand_id)
    if operand_id is None or not producer or not producer.type.endswith("hlo.convert"):
        return operand_id
    source, result = (
        graph.operand(next(iter(producer.inputs), None) or 0),
        graph.operand(operand_id),
    )
    return source.id if source and result and source.dtype == result.dtype else operand_id


COUNTED = {
    "stablehlo.while": _while,
    "scf.for": _for,
    "scf.parallel": _for,
    "scf.forall": _forall,
    "affine.for": _affine_for,
}
