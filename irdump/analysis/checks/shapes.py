"""The rules on sizes that cannot agree, for every dialect whose operators have meanings."""

from collections.abc import Iterator

from irdump.model import Graph, Operation
from irdump.model.index import CONSTANT_ROLES, present
from irdump.notation.brief import named
from irdump.notation.literals import quote
from irdump.notation.short import short_text
from irdump.operators.inference.sites import UNKNOWN, Unexplained, shape_text
from irdump.plugin.interfaces import Finding
from irdump.transforms.inference.fixed import FixedSize, fixed_sizes
from irdump.transforms.inference.modules import Inference
from irdump.transforms.inference.walks import Walk

RULES = ("shape_mismatch", "fixed_dimension", "unknown_reshape")

_LONGEST_CHAIN, _FURTHEST_SOURCE = 3, 50


def findings(inference: Inference) -> Iterator[Finding]:
    """Yield a finding for each operation at fault, and one for each size that is fixed."""
    told: set[tuple[str, int]] = set()
    for walk in inference.walks:
        for position in walk.mismatches if walk.request.is_taken is not False else ():
            if (walk.graph.name, position) not in told:
                told.add((walk.graph.name, position))
                yield _mismatch(walk, position)
    yield from map(_fixed, fixed_sizes(inference))


def _mismatch(walk: Walk, position: int) -> Finding:
    operation, cause = walk.graph.operations[position], walk.mismatches[position]
    message = f"{operation.type} {cause}{_chains(walk, operation)}"
    rule, severity = "shape_mismatch", "error" if walk.request.is_sure else "warning"
    if isinstance(cause, Unexplained):
        rule, severity = "unknown_reshape", "warning"
    return Finding(rule, severity, message, walk.graph.name, operation.id)


def _fixed(fixed: FixedSize) -> Finding:
    size, value, tie, walk, position = fixed
    operation = walk.graph.operations[position]
    culprit = quote(operation.name) if operation.name else f"this {operation.type}"
    also = " (or 1, which is broadcast)" if tie.may_broadcast and size in tie[:2] else ""
    message = (
        f"`{short_text(size.text, 80)}` is declared dynamic and can only be {value}{also}, because"
        f" of {culprit}: at any other size it {tie.cause}{_chains(walk, operation)}"
    )
    return Finding("fixed_dimension", "warning", message, walk.graph.name, operation.id)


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
