"""The graph of one subgraph, after lowering or before it."""

from irdump.formats.native.graph_dumper import Block
from irdump.formats.onert.matching import Subgraph, Warn
from irdump.formats.onert.sections import Executor, Lowering
from irdump.model import CALL, Graph, Operand

# The log does not mark a variable tensor, but these inputs of this operation are its state.
_STATEFUL = "UnidirectionalSequenceLSTM"
_STATE_INPUTS = slice(18, 20)


def lowered_graph(subgraph: Subgraph, jobs_run: list[int], warn: Warn) -> Graph:
    """Return the graph after lowering, with its backends and its order."""
    lowering, executor = subgraph.lowering, subgraph.executor or Executor(0)
    graph = _described(subgraph, lowering.block)
    graph.kind = "trainable" if lowering.is_training else "lowered"
    backends = lowering.backends | {
        call.id: backend for backend, part in executor.parts if backend for call in part.calls
    }
    written: dict[int | None, str | None] = {}
    for operation in graph.operations:
        operation.backend = backends.get(operation.id)
        written.update(dict.fromkeys(operation.outputs, operation.backend))
    for operand in graph.operands:
        info = lowering.infos.get(operand.id)
        if info and info.backend != written.get(operand.id):
            operand.backend = info.backend
        if operand.id in lowering.copied_from:
            operand.notes["stands_for"] = lowering.original(operand.id)
    _put_in_order(graph, executor, jobs_run, warn)
    return graph


def unlowered_graph(subgraph: Subgraph, warn: Warn) -> Graph:
    """Return the graph as it was before lowering."""
    if subgraph.lowering.before is None:
        warn("has no dump from before lowering; the later one stands in")
    return _described(subgraph, subgraph.lowering.before or subgraph.lowering.block)


def _described(subgraph: Subgraph, block: Block) -> Graph:
    """Return the graph of either dump, with its signature, shapes and roles."""
    lowering, graph = subgraph.lowering, block.graph(subgraph.name)
    # The signature is whole once the dump below it has begun.
    if lowering.signature and lowering.after:
        inputs, outputs = lowering.signature
        if block is not lowering.after:
            inputs, outputs = [*map(lowering.original, inputs)], [*map(lowering.original, outputs)]
        graph.inputs, graph.outputs = [*inputs], [*outputs]
        # Without `Origin` lines, nothing else names an input that is never used.
        graph.operands += map(Operand, set(inputs) - block.operand_ids())
        _describe_operands(graph, subgraph, set(inputs))
    else:
        _describe_operands(graph, subgraph, set())
        known = {operand.id for operand in graph.operands if operand.role}
        graph.inputs = [operand_id for operand_id in graph.inputs if operand_id not in known]
    return graph


def _describe_operands(graph: Graph, subgraph: Subgraph, inputs: set[int]) -> None:
    lowering, trained = subgraph.lowering, _trained(subgraph)
    # Lowering describes an operand that it has replaced only under the new number.
    successors = {old: new for new, old in lowering.copied_from.items() if new in lowering.infos}
    states: set[int | None] = set()
    for operation in graph.operations:
        if operation.type == _STATEFUL:
            states.update(operation.inputs[_STATE_INPUTS])
    states -= {result for operation in graph.operations for result in operation.outputs}
    for operand in graph.operands:
        described = operand.id
        if described not in lowering.infos:
            described = successors.get(described, described)
        _set_shape(operand, lowering, described)
        info = lowering.infos.get(described)
        if operand.id in inputs:
            operand.role = "input"
        elif info and info.is_constant:
            operand.role = "parameter" if described in trained else "constant"
            operand.size = info.size
        elif info and operand.id in states:
            operand.role = "state"


def _trained(subgraph: Subgraph) -> set[int]:
    """Return the weights that are trained, which are those with a gradient in the plan."""
    plan = subgraph.executor.training_plans.get("gradient") if subgraph.executor else None
    return {claim.operand for claim in plan.claims} if plan else set()


def _set_shape(operand: Operand, lowering: Lowering, described: int) -> None:
    if line := lowering.inferred.get(described):
        operand.shape = line.shape
        if line.is_dynamic and None not in line.shape:
            # Such dimensions are only what the model file has in their place.
            operand.shape = (None,) * len(line.shape)
            operand.notes["placeholder_shape"] = list(line.shape)
    elif info := lowering.infos.get(described):
        operand.shape = info.shape


def _put_in_order(graph: Graph, executor: Executor, jobs_run: list[int], warn: Warn) -> None:
    order = [call.id for call in executor.forward]
    if executor.jobs:
        order = [executor.jobs[job] for job in jobs_run if job in executor.jobs]
    steps = {operation_id: step for step, operation_id in enumerate(dict.fromkeys(order))}
    if steps.keys() == {operation.id for operation in graph.operations}:
        graph.operations.sort(key=lambda operation: steps[operation.id])
        for operation in graph.operations:
            operation.step = steps[operation.id]
    elif steps:
        warn("gives only part of an execution order, which is left out")
    backward_steps = {call.id: step for step, call in enumerate(executor.backward)}
    for operation in graph.operations:
        operation.backward_step = backward_steps.get(operation.id)


def link_branches(
    graph: Graph, subgraph: Subgraph, names: dict[int | None, list[str]], warn: Warn
) -> None:
    """Point `If`, `While` and `Call` to their subgraphs. `names` has those of each number."""
    if not (subgraph.executor and subgraph.executor.branches):
        return
    calls = {(call.inputs, call.outputs): call for call in subgraph.lowering.block.calls}
    for branch in subgraph.executor.branches:
        call = calls.get((branch.inputs, branch.outputs))
        operation = graph.operation(call.id) if call else None
        for role, number in branch.targets.items():
            candidates = names.get(number) or [graph_name(number)]
            if operation is None or len(candidates) > 1:
                warn("does not tell which graph a branch leads to; that link is left out")
            else:
                operation.subgraphs[CALL if operation.type == "Call" else role] = candidates[0]


def graph_name(number: int | None) -> str:
    return "unnumbered" if number is None else f"subgraph_{number}" if number else "main"
