"""What a memory plan leaves unsaid: views, state and scratch, and what loops keep alive."""

from collections import Counter
from math import inf

from irdump.formats.executorch.instructions import JUMP, KERNEL_BACKEND
from irdump.formats.executorch.values import Location, location
from irdump.model import Graph, Operand, Operation, element_count
from irdump.model.index import present

_VIEW = "executorch_prim::et_view"


def find_views_and_state(graph: Graph) -> None:
    """Account for each tensor that is read before any instruction has written it.

    A reshape of a planned tensor has no instruction: it is a second tensor in the same place. So
    such a tensor is a view of the latest write there. Where there is none, it is a kernel's
    scratch or else state.

        %1 = relu(%0)        %1 at 64
        %3 = mm(%2, %w)      %2 at 64, and nothing writes it: a view of %1
    """
    operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
    unwritten = _not_written_first(graph)
    scratch = _possible_scratch(graph) & unwritten
    latest: dict[Location | None, Operand] = {}
    for operand in graph.operands:
        if operand.id in unwritten and operand.id not in scratch:
            latest.setdefault(location(operand), operand)

    def account_for(operand_ids: list[int | None]) -> None:
        for operand_id in operand_ids:
            if operand_id in unwritten:
                unwritten.remove(operand_id)
                operand = operands[operand_id]
                occupant = latest.get(location(operand), operand)
                # No view has the shape of its source, so such bytes have only been used again.
                is_reused = operand.dtype == "u8" and operand.shape == occupant.shape
                if operand_id in scratch and (occupant is operand or is_reused):
                    operand.role = "workspace"
                else:
                    _set_origin(operand, occupant)

    for operation in graph.operations:
        account_for(operation.inputs)
        for operand_id in operation.outputs:
            if result := operands.get(operand_id):
                _link_result(operation, result)
                latest[location(result)] = result
    account_for([*operands])


def _possible_scratch(graph: Graph) -> set[int | None]:
    """Return the planned, anonymous tensors that one kernel is given and nothing else touches.

    State that a kernel keeps to itself looks the same, but has a slot before the method's inputs.
    """
    uses = Counter(graph.outputs)
    given = set()
    for operation in graph.operations:
        uses.update(operation.inputs + operation.outputs)
        if operation.backend == KERNEL_BACKEND:
            given.update(operation.inputs[1:])
    last_input = max(present(graph.inputs), default=inf)
    return {
        operand.id
        for operand in graph.operands
        if operand.id > last_input and uses[operand.id] == 1 and operand.id in given
        if operand.placements and element_count(operand.shape)
        if not (operand.name or operand.role)
    }


def _not_written_first(graph: Graph) -> set[int | None]:
    is_written_first: dict[int | None, bool] = dict.fromkeys(graph.inputs, False)
    for operation in graph.operations:
        for operand_id in operation.inputs:
            is_written_first.setdefault(operand_id, False)
        for operand_id in operation.outputs:
            is_written_first.setdefault(operand_id, True)
    return {
        operand.id
        for operand in graph.operands
        if operand.name or not is_written_first.get(operand.id)
    }


def _set_origin(operand: Operand, occupant: Operand) -> None:
    if operand.role in ("input", "parameter", "constant"):
        return
    if element_count(operand.shape) == 0:
        # The exporter passes an empty tensor for one that is left out.
        operand.role, operand.value = "constant", []
    elif operand.placements and occupant is not operand and not operand.name:
        operand.view_of = occupant.id
        # A view of state repeats its source's initial contents.
        operand.role = operand.size = operand.value = operand.digest = operand.contents = None
    elif operand.placements or operand.name or operand.value is not None:
        operand.role = "state"


def _link_result(operation: Operation, result: Operand) -> None:
    source = operation.inputs[0] if operation.inputs else None
    name = operation.type.partition(".")[0]
    if source != result.id and name == _VIEW:
        result.view_of = source
    elif source != result.id and name.endswith("_") and name != "aten::copy_":
        result.updates = source


def state_lifetimes_in_loops(graph: Graph) -> None:
    """Make each tensor that enters or leaves a loop live for all of it, whatever its last use."""
    loops = _outermost_loops(graph.operations)
    if not loops:
        return
    end = len(graph.operations) - 1
    spans: dict[int | None, list[int]] = {given: [0, 0] for given in graph.inputs}
    for step, operation in enumerate(graph.operations):
        for operand_id in operation.inputs + operation.outputs:
            spans.setdefault(operand_id, [step, step])[1] = step
    for operand_id in graph.outputs:
        spans.setdefault(operand_id, [0, end])[1] = end
    # A view has a later slot than its source, which it keeps alive.
    for operand in reversed(graph.operands):
        span = spans.setdefault(operand.id, [0, 0])
        if operand.role in ("state", "parameter"):
            span[:] = 0, end
        if operand.view_of is not None:
            source = spans.setdefault(operand.view_of, span)
            source[1] = max(source[1], span[1])
    for operand in graph.operands:
        first, last = spans[operand.id if operand.view_of is None else operand.view_of]
        if loops.get(first) != loops.get(last) or operand.role == "input":
            first, last = loops.get(first, (first,))[0], loops.get(last, (last,))[-1]
        for placement in operand.placements:
            placement.first, placement.last = first, last


def _outermost_loops(operations: list[Operation]) -> dict[int, tuple[int, int]]:
    """Return, for each step in a loop, the first and the last step of that loop."""
    loops: list[tuple[int, int]] = []
    for step, operation in enumerate(operations):
        target = operation.attrs.get("target") if operation.type == JUMP else None
        if isinstance(target, int) and 0 <= target <= step:
            while loops and loops[-1][1] >= target:
                target = min(target, loops.pop()[0])
            loops.append((target, step))
    return {step: loop for loop in loops for step in range(loop[0], loop[1] + 1)}
