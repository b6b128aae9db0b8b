"""From a dump to a module: the order of its operations, and its inputs and outputs."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from irdump.decoding.once import Once
from irdump.errors import ReadError
from irdump.formats.megengine.fields import node_id
from irdump.formats.megengine.operators import EXPORTED_INPUTS, Operators
from irdump.formats.megengine.profile import Profile
from irdump.formats.megengine.tables import StreamedTables, Tables
from irdump.formats.megengine.variables import EITHER_INFINITY, Variables
from irdump.model import UNKNOWN_TYPE, Graph, Module, Operand, Operation
from irdump.model.scopes import Scope, module_path
from irdump.model.walks import postorder
from irdump.notation.literals import counted
from irdump.plugin.source import Source

_ends_in_counter = re.compile(r"\[\d+\](:o\d+|@\d+)?\Z").search
_is_module_path = re.compile(r"[\w.-]+").fullmatch


def read_sequence(tables: Tables | StreamedTables, source: Source) -> Module:
    """Return the module that the tables of a dump describe."""
    variables = Variables()
    tables.read("mem_chunk", variables.read_chunk)
    tables.read("var", variables.read_var)
    operators = Operators(variables)
    tables.read("operator", operators.read_operator)
    profile = Profile(operators.operations, variables)
    tables.read("opr_footprint", profile.read_footprint)
    tables.read("device", profile.read_device_times)
    tables.read("host", profile.read_host_times)
    sequence = tables.computing_sequence()
    scheduled = _schedule(operators.operations, sequence)
    left_out = map(operators.operations.__getitem__, operators.operations.keys() - sequence)
    unscheduled = sorted(left_out, key=attrgetter("id"))

    if profile.strays:
        strays = counted(len(profile.strays), "operator")
        source.warn(f"left out the profile of {strays} not in the graph")
    if variables.has_infinity:
        source.warn(
            f'MegEngine writes no sign on an infinite constant; it is "{EITHER_INFINITY}" here'
        )
    graph = Graph(
        kind="sequence",
        operands=list(variables.operands.values()),
        operations=_in_order(scheduled, unscheduled),
    )
    _find_ends(graph, unscheduled, operators, variables.operands)
    _mark_shared(operators.parameters_at.values())
    if source.origins:
        _set_scopes(graph.operations, variables.operands)
    return Module("megengine", graphs=[graph], arenas=variables.plan.finish(scheduled))


def _schedule(operations: dict[str, Operation], keys: list[str]) -> list[Operation]:
    """Return the operators of the computing sequence, each with its step."""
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


def _in_order(scheduled: list[Operation], unscheduled: list[Operation]) -> list[Operation]:
    """Return the computing sequence, with each operator outside it just before its first user."""
    by_id = {operation.id: operation for operation in unscheduled}
    producers = {var_id: operation.id for operation in unscheduled for var_id in operation.outputs}

    def needs(operation: Operation) -> list[int]:
        wanted = (*operation.inputs, *operation.dependencies)
        return sorted([producers[var_id] for var_id in wanted if var_id in producers])

    def waiting(starts: Iterable[int]) -> Iterator[Operation]:
        return map(by_id.__getitem__, postorder(starts, lambda key: needs(by_id[key]), placed))

    placed: set[int] = set()
    ordered: list[Operation] = []
    for operation in scheduled:
        if len(placed) < len(by_id) and (wanted := needs(operation)):
            ordered += waiting(wanted)
        ordered.append(operation)
    return [*ordered, *waiting(by_id)]


def _set_scopes(operations: list[Operation], operands: dict[int | None, Operand]) -> None:
    """Take each scope from a name such as `layer1.0.conv1.Convolution`.

    The optimiser names what it makes `ADD(fc.bias,fc.MatrixMul)[46]`, but leaves the name of the
    result.
    """
    scopes = Once(_scope)
    for operation in operations:
        name = operation.name or ""
        if "[" in name and operation.outputs and (result := operands.get(operation.outputs[0])):
            name = result.name or ""
        operation.scope = scopes[name.rpartition(".")[0]]


def _scope(path: str) -> Scope:
    return module_path(path) if _is_module_path(path) else ()


def _mark_shared(groups: Iterable[list[Operand]]) -> None:
    """Give each group of several parameters one storage. An address would change with each run."""
    for parameters in groups:
        if len(parameters) > 1:
            storage = f"var_{min(parameter.id for parameter in parameters)}"
            for parameter in parameters:
                parameter.storage = storage


def _find_ends(
    graph: Graph,
    unscheduled: list[Operation],
    operators: Operators,
    operands: dict[int | None, Operand],
) -> None:
    """Work out the graph's inputs and outputs, which the dump does not list."""
    # MegEngine adds a counter of its own, which makes it infer the sizes of workspaces again.
    for copy in unscheduled:
        if copy.type == "Host2DeviceCopy" and (copy.name or "").startswith("h2d["):
            for var_id in copy.outputs:
                if var_id in operands and var_id not in operators.read:
                    operands[var_id].role = None
    graph.inputs = [
        *sorted({operand.id for operand in operators.inputs if operand.role == "input"})
    ]

    if operators.has_callbacks:
        exported = (
            op.inputs[EXPORTED_INPUTS[op.type]]
            for op in graph.operations
            if op.type in EXPORTED_INPUTS
        )
        graph.outputs = list(dict.fromkeys(chain.from_iterable(exported)))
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
