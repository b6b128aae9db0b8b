"""A program, with a graph for each method."""

from collections import Counter
from itertools import count

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.formats.executorch import schema
from irdump.formats.executorch.delegates import DelegateReader
from irdump.formats.executorch.instructions import OperationBuilder, read_instructions
from irdump.formats.executorch.plan import find_views_and_state, state_lifetimes_in_loops
from irdump.formats.executorch.schema import FRAME, NESTING, OPERATOR, PLAN, PROGRAM
from irdump.formats.executorch.storage import expect_identifier, open_program
from irdump.formats.executorch.training import mark_training
from irdump.formats.executorch.values import Literal, Slot, ValueReader
from irdump.formats.frameworks.torch_traces import origin_of_frames
from irdump.model import Arena, Graph, Module, Operand, Operation, UniqueNames
from irdump.model.index import GIVEN_ROLES
from irdump.plugin.source import Source


def read_program(source: Source) -> Module:
    file, module = File(source), Module("executorch")
    is_bundled = source.head[4:6] == b"BP"
    program, storage = open_program(
        file, *(_unbundle(file, module) if is_bundled else (0, len(file.data)))
    )
    module.notes["schema_version"] = program.scalars(PROGRAM.version, "I")[0]
    [plans] = program.table_vectors(PROGRAM.execution_plan)
    unique = UniqueNames()
    names = [unique.take(name or "") for name in plans.expect(PLAN).strings(PLAN.name)]
    delegates = DelegateReader(file, storage, unique)
    methods = {}
    for index, name in enumerate(names):
        plan, values = plans.rows([index]), ValueReader(file, storage, name)
        methods[name] = _method(file, name, plan, values, delegates)
        # Memory id 0 stands for the constants, which lie in no arena.
        sizes = list(enumerate(plan.vectors(PLAN.non_const_buffer_sizes, "q")[0]))[1:]
        module.arenas += [Arena(values.arena_name(memory_id), size) for memory_id, size in sizes]
    mark_training(file, methods)
    # The file sorts methods by name, and the main graph is the one that a runtime calls by default.
    module.graphs = sorted(methods.values(), key=lambda graph: graph.name != "forward")
    module.graphs += delegates.graphs.values()
    storage.ties.name_shared(module)
    return module


def _unbundle(file: File, module: Module) -> Range:
    """Return where the program lies in a bundle, and note how many tests come with it."""
    expect_identifier(file, 0, "BP08")
    bundle = file.root()
    [suites] = bundle.table_vectors(schema.BUNDLE.method_test_suites)
    methods = suites.strings(schema.TEST_SUITE.method_name)
    cases = suites.table_vectors(schema.TEST_SUITE.test_cases)
    module.notes["bundled_tests"] = {
        method or "": len(tests) for method, tests in zip(methods, cases, strict=True)
    }
    return bundle.ranges(schema.BUNDLE.program)[0]


def _method(
    file: File, name: str, plan: Tables, values: ValueReader, delegate_reader: DelegateReader
) -> Graph:
    slots = values.read(plan.table_vectors(PLAN.values)[0])
    delegates = delegate_reader.read(name, plan.table_vectors(PLAN.delegates)[0])
    [operators], [chains] = plan.table_vectors(PLAN.operators), plan.table_vectors(PLAN.chains)
    spellings = operators.strings(OPERATOR.name), operators.strings(OPERATOR.overload)
    kernels = [
        f"{operator or ''}.{overload}" if overload else operator or ""
        for operator, overload in zip(*spellings, strict=True)
    ]
    [inputs], [outputs] = plan.vectors(PLAN.inputs, "i"), plan.vectors(PLAN.outputs, "i")
    builder = OperationBuilder(file, slots, kernels, delegates)
    instructions = read_instructions(chains)
    operations = builder.build(instructions, inputs)
    operands = _operands(slots, builder.varying, inputs, outputs, operations)
    kind = "lowered" if delegates else "sequence" if operations else "plain"
    graph = Graph(name, kind, [*inputs], [*outputs], operands, operations)

    find_views_and_state(graph)
    # A delegate's scratch has no slot, so it is numbered after them.
    spare_ids = count(len(slots))
    for operation, instruction in zip(operations, instructions, strict=True):
        for scratch in values.scratch(instruction.scratch) if instruction.scratch else ():
            scratch.id = next(spare_ids)
            graph.operands.append(scratch)
            operation.inputs.append(scratch.id)
    state_lifetimes_in_loops(graph)
    writes = Counter(written for operation in operations for written in operation.outputs)
    writes.update(operand.id for operand in operands if operand.role in GIVEN_ROLES)
    graph.single_assignment = max(writes.values(), default=0) < 2
    if any(operand.notes.get("dynamism") == "DYNAMIC_BOUND" for operand in operands):
        graph.attrs["dynamic_shapes"] = "upper_bounds"
    nesting = plan.tables(PLAN.container_meta_type)
    for end, slot in (("input", NESTING.encoded_inp_str), ("output", NESTING.encoded_out_str)):
        if text := nesting.strings(slot)[0]:
            graph.notes[f"{end}_nesting"] = text
    _add_stack_traces(operations, chains)
    return graph


def _operands(
    slots: dict[int, Slot],
    varying: set[int],
    inputs: list[int],
    outputs: list[int],
    operations: list[Operation],
) -> list[Operand]:
    """Return every tensor, and each other value that varies or is returned."""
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


def _add_stack_traces(operations: list[Operation], chains: Tables) -> None:
    """Give each operation its source lines, which the exporter keeps only on request."""
    traces = [
        frames
        for chain in chains.table_vectors(schema.CHAIN.stacktrace)
        for frames in chain.table_vectors(schema.FRAME_LIST.items)
    ]
    if len(traces) != len(operations):
        return
    for operation, frames in zip(operations, traces, strict=True):
        if not frames:
            continue
        files, lines = frames.strings(FRAME.filename), frames.scalars(FRAME.lineno, "i")
        places = [f"{file or '?'}:{line}" for file, line in zip(files, lines, strict=True)]
        columns = places, frames.strings(FRAME.name), frames.strings(FRAME.context)
        operation.notes["stack_trace"] = [
            f"{place} in {function or '?'}: {code or ''}"
            for place, function, code in zip(*columns, strict=True)
        ]
        operation.location, operation.stack = origin_of_frames(places)
