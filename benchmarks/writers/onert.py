"""Writes a module of shapes.py as onert's log."""

from shapes import with_plan

from writers import callee_of, listed


def _calls(graph):
    return [
        f"{listed(call.outputs)} = @{call.id}_{call.type}({listed(call.inputs)})"
        for call in graph.operations
    ]


def _block(graph):
    origins = [f"Origin(%{operand.id}): {operand.id}" for operand in graph.operands]
    return [f"[GraphDumper] {line}" for line in ["{", *_calls(graph), *origins, "}"]]


def _lowering(graph):
    yield from (
        f"[ManualScheduler] backend for @{operation.id}: cpu" for operation in graph.operations
    )
    yield "[LoweredGraph] dump before mandatory passes"
    yield from _block(graph)
    for operand in graph.operands:
        yield f"[Lower] Operand %{operand.id} Info"
        yield "[Lower] - Shape : { 1 16 }"
        yield "[Lower] - LowerInfo : Def { cpu } Uses { cpu }"
    yield "[LoweredGraph] Dump after all the passes"
    yield from (f"[LoweredGraph] Graph Input : %{read}" for read in graph.inputs)
    yield from (f"[LoweredGraph] Graph Output : %{result}" for result in graph.outputs)
    yield from _block(graph)


def _executor(number, graph, arena):
    yield f"[LIR] Executor generation of Subgraph {number}"
    for operation in filter(callee_of, graph.operations):
        callee, inputs = callee_of(operation), listed(operation.inputs)
        yield f"[LIR] - Inputs : Callee subgraph ({callee}) Inputs({inputs})"
        yield f"[LIR] - Output : Outputs({listed(operation.outputs)})"
    yield "[ExecutorFactory] createBackendContexts: partial graph for backend=cpu"
    yield from _block(graph)
    yield from (f"[Linearize] {call}" for call in _calls(graph))
    for operand in graph.operands:
        for place in operand.placements:
            yield f"[FF_PLANNER] claim(%{operand.id}): [+{place.offset}, {place.size}sz]"
    yield f"[ALLOC] allocation capacity: {arena.size}"


def write(module, path):
    lines = ["[Compiler] ==== Compiler Options ===="]
    for graph in with_plan(module).graphs:
        lines += _lowering(graph)
    for graph in module.graphs:
        lines += [
            f"[StaticShapeInferer] %{operand.id}, Static, shape : {{1 16}}"
            for operand in graph.operands
        ]
    for number, graph in enumerate(module.graphs):
        lines += _executor(number, graph, module.arenas[number])
    path.write_text("\n".join([*lines, "[Execution] Execution finished\n"]))
