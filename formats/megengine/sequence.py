"""From operators and their computing sequence to a graph."""

import re
from collections.abc import Callable, Iterator

from irdump.errors import ReadError
from irdump.formats.json_fields import optional, required, typed
from irdump.formats.megengine.fields import Fields, comp_node, node_id, node_ids, plain
from irdump.formats.megengine.profile import Profile
from irdump.formats.megengine.variables import Variables
from irdump.model import UNKNOWN_TYPE, Graph, Module, Operand, Operation, Ref, Value
from irdump.notation.literals import counted

# The role of an operator's results, by its type. `trace.dump` stores weights as ImmutableTensor
# too, but MegEngine itself takes only shared tensors for parameters.
_ROLES = {
    "Host2DeviceCopy": "input",
    "InputCallback": "input",
    "VolatileSharedDeviceTensor": "input",
    "ImmutableTensor": "constant",
    "SharedDeviceTensor": "parameter",
    "SharedDeviceTensorWithFormat": "parameter",
    "MultipleDeviceTensorHolder": "parameter",
    "MultipleDeviceTensorWithFormatHolder": "parameter",
}
# Which output serves only to put callbacks in order.
_TOKEN_POSITIONS = {"InputCallback": 1, "OutputCallback": 0}
_EXPORTERS = ("ComputingGraphImpl::CallbackCaller", "OutputCallback")

_ends_in_counter = re.compile(r"\[\d+\](:o\d+|@\d+)?\Z").search


def read_sequence(document: Fields, warn: Callable[[str], None]) -> Module:
    """Empties the document as it goes."""
    place = "graph_exec" if "graph_exec" in document else ""
    dump = required(document, place, dict, "") if place else document
    prefix = f"{place}." if place else ""
    sequence = [
        node_id(each, f"{prefix}comp_seq") for each in required(dump, "comp_seq", list, place)
    ]
    records = required(dump, "operator", dict, place)
    variables = Variables(dump, prefix, warn)

    operations: dict[int, Operation] = {}
    while records:
        key, record = records.popitem()
        at = f"{prefix}operator.{key}"
        operation = _operation(node_id(key, at), typed(record, dict, at), at)
        _describe_results(operation, variables)
        operations[operation.id] = operation

    profile = Profile(operations, variables.operands)
    profiler = optional(document, "profiler", dict, "")
    profile.read(profiler or document, "profiler" if profiler else "")
    if profile.strays:
        warn(f"left out the profile of {counted(len(profile.strays), 'operator')} not in the graph")

    ordered = list(_in_order(operations, sequence, f"{prefix}comp_seq"))
    graph = Graph(kind="sequence", operands=[*variables.operands.values()], operations=ordered)
    _find_ends(graph, variables.operands)
    return Module("megengine", graphs=[graph], arenas=variables.arenas)


def _operation(operator_id: int, record: Fields, place: str) -> Operation:
    operation = Operation(
        operator_id,
        optional(record, "type", str, place) or UNKNOWN_TYPE,
        optional(record, "name", str, place),
        [*node_ids(record, "input", place)],
        [*node_ids(record, "output", place)],
        notes=optional(record, "extra", dict, place) or {},
    )
    plain(operation.notes, place)
    if waits := optional(record, "waiting_spec", dict, place):
        _read_waits(operation, waits, f"{place}.waiting_spec")
    return operation


def _read_waits(operation: Operation, waits: Fields, place: str) -> None:
    """`waits` gives the inputs that each comp node waits for. Any other var is a dependency."""
    positions = {var_id: at for at, var_id in enumerate(operation.inputs)}
    waiting: dict[str, Value] = {}
    for node, wait in sorted(waits.items()):
        awaited = node_ids(typed(wait, dict, place), "dev_ready", place)
        waiting[comp_node(node).physical] = [Ref(positions[v]) for v in awaited if v in positions]
        operation.dependencies += awaited
    operation.attrs["waits"] = waiting


def _describe_results(operation: Operation, variables: Variables) -> None:
    """Give the results their roles, and the operation what the dump states only of them."""
    role = _ROLES.get(operation.type)
    token_position = _TOKEN_POSITIONS.get(operation.type)
    needed = set(operation.dependencies)
    for position, var_id in enumerate(operation.outputs):
        if var_id not in variables.operands:
            continue
        operand = variables.operands[var_id]
        needed.update(variables.inferred_from.pop(var_id, ()))
        operation.backend = operation.backend or operand.backend
        if operand.backend == operation.backend:
            operand.backend = None
        if position == token_position:
            operand.dtype = "token"
        elif role:
            operand.role = role
            if role != "input" and operand.value is None:
                operand.size = variables.chunk_sizes.get(var_id, operand.size)
    if needed:
        operation.dependencies = sorted(needed.difference(operation.inputs, operation.outputs))


def _in_order(
    operations: dict[int, Operation], sequence: list[int], place: str
) -> Iterator[Operation]:
    """The computing sequence, with each operator outside it just before the first that needs it."""
    for step, operator_id in enumerate(sequence):
        # An operator that the dump only schedules keeps its step, and is of no known type.
        operation = operations.setdefault(operator_id, Operation(operator_id, UNKNOWN_TYPE))
        if operation.step is not None:
            raise ReadError(f"operator {operator_id} is scheduled twice", f"{place}[{step}]")
        operation.step = step
    waiting = {key: each for key, each in operations.items() if each.step is None}
    producers = {var_id: key for key, each in waiting.items() for var_id in each.outputs}

    def needs(operation: Operation) -> list[int]:
        wanted = producers.keys() & {*operation.inputs, *operation.dependencies}
        return sorted([producers[var_id] for var_id in wanted], reverse=True)

    def with_producers(last: Operation) -> Iterator[Operation]:
        stack = [(last, needs(last))]
        while stack:
            pending = stack[-1][1]
            if not pending:
                yield stack.pop()[0]
            elif producer := waiting.pop(pending.pop(), None):
                stack.append((producer, needs(producer)))

    for operator_id in sequence:
        operation = operations[operator_id]
        yield from with_producers(operation) if waiting else (operation,)
    for operator_id in sorted(waiting):
        if operator_id in waiting:
            yield from with_producers(waiting.pop(operator_id))


def _find_ends(graph: Graph, operands: dict[int, Operand]) -> None:
    """Work out the graph's inputs and outputs, which the dump does not list."""
    read = {var_id for operation in graph.operations for var_id in operation.inputs}
    exported: list[int | None] = []
    for operation in graph.operations:
        if operation.type in _EXPORTERS:
            # The other inputs of an OutputCallback only put it in order.
            exported += operation.inputs[: 1 if operation.type == "OutputCallback" else None]
        elif operation.type == "Host2DeviceCopy" and operation.step is None:
            # MegEngine adds a counter of its own, which makes it infer workspace sizes again.
            for var_id in operands.keys() & operation.outputs:
                if var_id not in read and (operation.name or "").startswith("h2d["):
                    operands[var_id].role = None
    graph.inputs = [operand.id for operand in graph.operands if operand.role == "input"]

    if not exported:
        graph.attrs["outputs_guessed"] = True
        unread = {
            operand.id
            for operand in graph.operands
            if operand.id not in read and operand.role is None and operand.dtype != "token"
        }
        scheduled = (operation for operation in graph.operations if operation.step is not None)
        exported = [var_id for each in scheduled for var_id in each.outputs if var_id in unread]
    graph.outputs = list(dict.fromkeys(exported))
    for var_id in operands.keys() & graph.outputs:
        output = operands[var_id]
        if output.role is None and _ends_in_counter(output.name or ""):
            output.role = "temporary"
