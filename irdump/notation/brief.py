"""onert's notation: ids and operation types only."""

from collections.abc import Iterator

from irdump.model import Graph, Operand, Operation
from irdump.notation.literals import quote


def format_operand_brief(operand_id: int | None) -> str:
    """Return `%3`, or `%?` for an operand that is left out."""
    return "%?" if operand_id is None else f"%{operand_id}"


def named(operand: Operand) -> str:
    """Return `%3 "fc1"`, as a message refers to an operand."""
    return f"%{operand.id} {quote(operand.name)}" if operand.name else f"%{operand.id}"


def brief_line(operation: Operation) -> str:
    """Return a line like `%3 = @0_FullyConnected(%0, %1, %2)`."""
    # onert writes custom names as they are, brackets and spaces included, and so do we.
    name = operation.type
    if not name.isprintable() or name.startswith('"') or not name or name != name.strip():
        name = quote(name)
    call = f"@{operation.id}_{name}({', '.join(map(format_operand_brief, operation.inputs))})"
    if not operation.outputs:
        return call
    return f"{', '.join(map(format_operand_brief, operation.outputs))} = {call}"


def brief_lines(graph: Graph) -> Iterator[str]:
    yield "{\n"
    for operation in graph.operations:
        yield f"  {brief_line(operation)}\n"
    yield "}\n"


def dump_graph(graph: Graph) -> str:
    """Return the brief text of one graph."""
    return "".join(brief_lines(graph))
