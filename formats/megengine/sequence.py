"""From a dump to a module: the order of its operations, and its inputs and outputs."""

import re
from collections.abc import Callable, Iterator

from irdump.errors import ReadError
from irdump.formats.megengine.fields import node_id
from irdump.formats.megengine.operators import Operators
from irdump.formats.megengine.profile import Profile
from irdump.formats.megengine.tables import StreamedTables, Tables
from irdump.formats.megengine.variables import EITHER_INFINITY, Variables
from irdump.model import UNKNOWN_TYPE, Graph, Module, Operand, Operation
from irdump.notation.literals import counted

_ends_in_counter = re.compile(r"\[\d+\](:o\d+|@\d+)?\Z").search


def read_sequence(tables: Tables | StreamedTables, warn: Callable[[str], None]) -> Module:
    variables = Variables()
    tables.read("mem_chunk", variables.read_chunk)
    tables.read("var", variables.read_var)
    operators = Operators(variables)
    tables.read("operator", operators.read_operator)
    profile = Profile(operators.operations, variables)
    tables.read("opr_footprint", profile.read_footprint)
    tables.read("device", profile.read_device_times)
    tables.read("host", profile.read_host_times)
    scheduled = _schedule(operators.operations, tables.computing_sequence())
    unscheduled = [each for each in operators.operations.values() if each.step is None]

    if profile.strays:
        warn(f"left out the profile of {counted(len(profile.strays), 'operator')} not in the graph")
    if variables.has_infinity:
        warn(f'MegEngine writes no sign on an infinite constant; it is "{EITHER_INFINITY}" here')
    graph = Graph(
        kind="sequence",
        operands=list(variables.operands.values()),
        operations=list(_in_order(scheduled, unscheduled)),
    )
    _find_ends(graph, operators, variables.operands)
    return Module("megengine", graphs=[graph], arenas=variables.plan.finish(scheduled))


def _schedule(operations: dict[str, Operation], keys: list[str]) -> list[Operation]:
    scheduled = []
    for step, key in enumerate(keys):
        if key not in operations:
            # One that the dump only schedules still takes its step.
            try:
                operations[key] = Operation(node_id(key), UNKNOWN_TYPE)
            except ValueError as error:
                raise ReadError(str(error), f"comp_seq[{step}]") from error
        operation = operations[key]
        if operation.step is not None:
            raise ReadError(f"operator {key} is scheduled twice", f"comp_seq[{step}]")
        operation.step = step
        scheduled.append(operation)
    return scheduled


def _in_order(scheduled: list[Operation], unscheduled: list[Operation]) -> Iterator[Operation]:
    """The computing sequence, with each operator outside it just before the first that needs it."""
    waiting = {each.id: each for each in sorted(unscheduled, key=lambda each: each.id)}
    producers = {var_id: key for key, each in waiting.items() for var_id in each.outputs}

    def needs(operation: Operation) -> list[int]:
        wanted = (*operation.inputs, *operation.dependencies)
        return sorted([producers[each] for each in wanted if each in producers], reverse=True)

    def after_its_producers(last: Operation) -> Iterator[Operation]:
        stack = [(last, needs(last))]
        while stack:
            pending = stack[-1][1]
            if not pending:
                yield stack.pop()[0]
            elif producer := waiting.pop(pending.pop(), None):
                stack.append((producer, needs(producer)))

    for operation in scheduled:
        if waiting:
            yield from after_its_producers(operation)
        else:
            yield operation
    for operator_id in list(waiting):
        if operator_id in waiting:
            yield from after_its_producers(waiting.pop(operator_id))


def _find_ends(graph: Graph, operators: Operators, operands: dict[int | None, Operand]) -> None:
    """Work out the graph's inputs and outputs, which the dump does not list."""
    # MegEngine adds a counter of its own, which makes it infer the sizes of workspaces again.
    for copy in graph.operations:
        if (
            copy.step is None
            and copy.type == "Host2DeviceCopy"
            and (copy.name or "").startswith("h2d[")
        ):
            for var_id in copy.outputs:
                if var_id in operands and var_id not in operators.read:
                    operands[var_id].role = None
    graph.inputs = [operand.id for operand in graph.operands if operand.role == "input"]

    graph.outputs = _exported(graph.operations)
    if not graph.outputs:
        graph.attrs["outputs_guessed"] = True
        graph.outputs = [
            var_id
            for operation in graph.operations
            for var_id in operation.outputs
            if var_id not in operators.read
            and operation.step is not None
            and (operand := operands.get(var_id))
            and operand.role is None
            and operand.dtype != "token"
        ]
    for var_id in operands.keys() & graph.outputs:
        output = operands[var_id]
        if output.role is None and _ends_in_counter(output.name or ""):
            output.role = "temporary"


def _exported(operations: list[Operation]) -> list[int | None]:
    exported = []
    for operation in operations:
        if operation.type == "ComputingGraphImpl::CallbackCaller":
            exported += operation.inputs
        elif operation.type == "OutputCallback":
            # Its other inputs only put it in order.
            exported += operation.inputs[:1]
    return list(dict.fromkeys(exported))
