"""The rules on sizes that cannot agree, for every dialect whose operators have meanings."""

from collections.abc import Iterator

from irdump.model import Graph, Operation
from irdump.model.index import CONSTANT_ROLES, present
from irdump.notation.brief import named
from irdump.notation.literals import quote
from irdump.notation.short import short_text
from irdump.operators.expressions import (
    Expression,
    common_factor,
    from_terms,
    symbols_of,
    terms_of,
)
from irdump.operators.inference.sites import UNKNOWN, Tie, Unexplained, shape_text
from irdump.plugin.interfaces import Finding
from irdump.transforms.inference.modules import Inference
from irdump.transforms.inference.walks import Walk

RULES = ("shape_mismatch", "fixed_dimension", "unknown_reshape")

_LONGEST_CHAIN, _FURTHEST_SOURCE = 3, 50


def findings(inference: Inference) -> Iterator[Finding]:
    """Yield a finding for each operation at fault, and one for each size that is fixed."""
    told: set[tuple[str, int]] = set()
    dynamic = set(inference.symbols.given)
    for walk in inference.walks:
        graph, request = walk.graph, walk.request
        if request.is_taken is False:
            continue
        # A branch may be written for other shapes and never run, and a loop may make no trip.
        is_sure = request.is_taken and not request.is_repeated
        for position, cause in walk.mismatches.items():
            operation = graph.operations[position]
            if (graph.name, position) not in told:
                told.add((graph.name, position))
                message = f"{operation.type} {cause}{_chains(walk, operation)}"
                severity = "error" if is_sure else "warning"
                rule = "shape_mismatch"
                if isinstance(cause, Unexplained):
                    rule, severity = "unknown_reshape", "warning"
                yield Finding(rule, severity, message, graph.name, operation.id)
        for position, ties in walk.ties.items() if is_sure else ():
            operation = graph.operations[position]
            for tie in ties:
                fixed = _fixed(tie)
                if fixed and symbols_of(fixed[0]) <= dynamic:
                    dynamic -= symbols_of(fixed[0])
                    message = _fixed_message(*fixed, tie, operation)
                    yield Finding("fixed_dimension", "warning", message, graph.name, operation.id)


def _fixed(tie: Tie) -> tuple[Expression, int] | None:
    """Return the size that the tie leaves only one value for, and that value."""
    gap = tie.one - tie.other
    if isinstance(tie.one, int) or isinstance(tie.other, int):
        terms = terms_of(gap)
    elif tie.may_broadcast:
        return None
    else:
        terms = terms_of(gap // from_terms({common_factor(gap): 1}))
    variable = {atoms: factor for atoms, factor in terms.items() if atoms}
    if len(variable) != 1 or any(atom.kind in ("min", "max") for atom in min(variable)):
        return None
    [(atoms, factor)] = variable.items()
    value, rest = divmod(-terms.get((), 0), factor)
    return None if rest or value < 1 else (Expression({atoms: 1}), value)


def _fixed_message(size: Expression, value: int, tie: Tie, operation: Operation) -> str:
    culprit = quote(operation.name) if operation.name else f"this {operation.type}"
    also = " (or 1, which is broadcast)" if tie.may_broadcast and size in tie[:2] else ""
    return (
        f"`{short_text(size.text, 80)}` is declared dynamic and can only be {value}{also}, because"
        f" of {culprit}: at any other size it {tie.cause}"
    )


def _chains(walk: Walk, operation: Operation) -> str:
    """Return where the inferred shapes of the operation's first inputs come from."""
    chains = []
    for read in dict.fromkeys(present(operation.inputs)[:3]):
        operand, shape = walk.graph.operand(read), walk.types.get(read, UNKNOWN).shape
        if operand and operand.shape is None and shape and (steps := _chain(walk, read)):
            chains.append(f"; {shape_text(shape)} comes from {', after '.join(steps)}")
    return "".join(chains)


def _chain(walk: Walk, operand_id: int) -> list[str]:
    """Return the last few operations that changed a tensor's shape, the latest first."""
    graph = walk.graph
    steps: list[str] = []
    for _ in range(_FURTHEST_SOURCE):
        shape = walk.types.get(operand_id, UNKNOWN).shape
        producer, operand = graph.producer(operand_id), graph.operand(operand_id)
        if len(steps) == _LONGEST_CHAIN or shape is None or operand is None:
            break
        if producer is None or (source := _data(graph, producer)) is None:
            steps.append(f"{operand.role or 'the value'} {named(operand)} {shape_text(shape)}")
            break
        if walk.types.get(source, UNKNOWN).shape != shape:
            steps.append(f"@{producer.id}_{producer.type}" + f" {shape_text(shape)}" * bool(steps))
        operand_id = source
    return steps


def _data(graph: Graph, operation: Operation) -> int | None:
    """Return its first input that is no constant, or else its first."""
    reads = present(operation.inputs)
    varying = (at for at in reads if getattr(graph.operand(at), "role", None) not in CONSTANT_ROLES)
    return next(varying, next(iter(reads), None))
