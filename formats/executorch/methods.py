"""A program, with a graph for each method."""

from collections import Counter

from irdump.decoding.flatbuffer import File, Tables
from irdump.decoding.torch_traces import origin_of_frames
from irdump.formats.executorch.delegates import DelegateReader
from irdump.formats.executorch.instructions import OperationBuilder, read_instructions
from irdump.formats.executorch.plan import find_views_and_state, state_lifetimes_in_loops
from irdump.formats.executorch.storage import open_program
from irdump.formats.executorch.training import mark_training
from irdump.formats.executorch.values import Literal, Slot, ValueReader
from irdump.model import Arena, Graph, Module, Operand, Operation, UniqueNames
from irdump.plugin.source import Source

_NAME, _NESTING, _VALUES, _INPUTS, _OUTPUTS, _CHAINS, _OPERATORS, _DELEGATES, _ARENAS = range(9)


def read_program(source: Source) -> Module:
    file = File(source)
    program, storage = open_program(file)
    [plans] = program.table_vectors(1)
    unique = UniqueNames()
    names = [unique.take(name or "") for name in plans.strings(_NAME)]
    delegates = DelegateReader(file, storage, unique)
    module = Module("executorch", notes={"schema_version": program.scalars(0, "I")[0]})
    methods = {}
    for index, name in enumerate(names):
        plan, values = plans.rows([index]), ValueReader(file, storage, name)
        methods[name] = _method(file, name, plan, values, delegates)
        # Memory id 0 stands for the constants, which lie in no arena.
        sizes = list(enumerate(plan.vectors(_ARENAS, "q")[0]))[1:]
        module.arenas += [Arena(values.arena_name(memory_id), size) for memory_id, size in sizes]
    mark_training(file, methods)
    # The file sorts methods by name, and the main graph is the one that a runtime calls by default.
    module.graphs = sorted(methods.values(), key=lambda graph: graph.name != "forward")
    module.graphs += delegates.graphs.values()
    return module


def _method(
    file: File, name: str, plan: Tables, values: ValueReader, delegate_reader: DelegateReader
) -> Graph:
    slots = values.read(plan.table_vectors(_VALUES)[0])
    delegates = delegate_reader.read(name, plan.table_vectors(_DELEGATES)[0])
    [operators], [chains] = plan.table_vectors(_OPERATORS), plan.table_vectors(_CHAINS)
    kernels = [
        f"{operator or ''}.{overload}" if overload else operator or ""
        for operator, overload in zip(operators.strings(0), operators.strings(1), strict=True)
    ]
    [inputs], [outputs] = plan.vectors(_INPUTS, "i"), plan.vectors(_OUTPUTS, "i")
    builder = OperationBuilder(file, slots, kernels, delegates)
    operations = builder.build(read_instructions(chains), inputs)
    operands = _operands(slots, builder.varying, inputs, outputs, operations)
    kind = "lowered" if delegates else "sequence" if operations else "plain"
    graph = Graph(name, kind, [*inputs], [*outputs], operands, operations)

    find_views_and_state(graph)
    state_lifetimes_in_loops(graph)
    writes = Counter(each for operation in operations for each in operation.outputs)
    writes.update(each.id for each in operands if each.role)
    graph.single_assignment = max(writes.values(), default=0) < 2
    if any(each.notes.get("dynamism") == "DYNAMIC_BOUND" for each in operands):
        graph.attrs["dynamic_shapes"] = "upper_bounds"
    nesting = plan.tables(_NESTING)
    for slot, key in enumerate(("input_nesting", "output_nesting")):
        if text := nesting.strings(slot)[0]:
            graph.notes[key] = text
    _note_stack_traces(operations, chains)
    return graph


def _operands(
    slots: dict[int, Slot],
    varying: set[int],
    inputs: list[int],
    outputs: list[int],
    operations: list[Operation],
) -> list[Operand]:
    """Every tensor, and each other value that varies or is returned."""
    given, returned = set(inputs), set(outputs)
    # An instruction's result is stored as a 0 that means nothing, unless it is read first.
    is_read_first: dict[int | None, bool] = {}
    for operation in reversed(operations):
        is_read_first |= dict.fromkeys(operation.outputs, False)
        is_read_first |= dict.fromkeys(operation.inputs, True)
    operands = []
    for index, slot in slots.items():
        if isinstance(slot, Operand):
            operand = slot
        elif index in varying or index in returned:
            dtype, value = slot if isinstance(slot, Literal) else (None, None)
            operand = Operand(
                index, None, dtype, () if isinstance(value, int | float | str) else None
            )
            if index not in given and is_read_first.get(index, True):
                operand.role, operand.value = "state" if index in varying else "constant", value
        else:
            continue
        if index in given:
            operand.role = "input"
        operands.append(operand)
    return operands


def _note_stack_traces(operations: list[Operation], chains: Tables) -> None:
    """The exporter keeps these only on request."""
    traces = [frames for chain in chains.table_vectors(3) for frames in chain.table_vectors(0)]
    if len(traces) != len(operations):
        return
    for operation, frames in zip(operations, traces, strict=True):
        columns = frames.strings(0), frames.scalars(1, "i"), frames.strings(2), frames.strings(3)
        if lines := [
            f"{path or '?'}:{line} in {function or '?'}: {code or ''}"
            for path, line, function, code in zip(*columns, strict=True)
        ]:
            operation.notes["stack_trace"] = lines
            places = zip(*columns[:2], strict=True)
            operation.location, operation.stack = origin_of_frames(
                f"{path}:{line}" for path, line in places if path
            )
