"""ONNX's own rules, on what the model of a graph does not keep.

They are tested as the file is read, and leave `faults` for `check`, since a name may repeat with no
fault once functions are inlined, and an operand has only one type.
"""

from collections.abc import Container, Iterator
from operator import attrgetter

from irdump.model import (
    Graph,
    GraphBuilder,
    Module,
    Operand,
    Operation,
    Shape,
    add_fault,
    fault_detail,
)
from irdump.model.index import present
from irdump.notation.brief import named
from irdump.notation.literals import format_type, quote
from irdump.operators.onnx import STANDARD_DOMAIN, UNIMPORTED
from irdump.operators.shapes import shapes_conflict
from irdump.plugin.interfaces import Finding

DUPLICATE, SHADOWS, DECLARED, UNTYPED = "duplicate_name", "shadows", "declared_type", "untyped"

_has_faults = attrgetter("faults")


def note_duplicates(operations: list[Operation]) -> None:
    """Mark each node that has the name of an earlier one."""
    names = [operation.name for operation in operations if operation.name]
    if len(set(names)) < len(names):
        first: dict[str, Operation] = {}
        for operation in operations:
            if operation.name and first.setdefault(operation.name, operation) is not operation:
                add_fault(operation, DUPLICATE)


def note_shadows(scope: GraphBuilder[bytes]) -> None:
    """Mark each result that has the name of a value which its graph can see outside itself."""
    operands = scope.graph.operands
    results = {name for name, at in scope.items() if at is not None and not operands[at].role}
    inner = scope
    while inner.parent is not None and inner.caller is not None:
        outer = inner.parent
        # Results are numbered in the order of their nodes, and later ones cannot be seen.
        unseen = min(present(inner.caller.outputs), default=0)
        for name in results & outer.keys():
            seen, result = outer.find(name), scope.find(name)
            if seen and result and (seen.id < unseen or seen.role in ("input", "parameter")):
                add_fault(result, SHADOWS, outer.graph.name)
        inner = outer


def note_declaration(stored: Operand, dtype: str | None, shape: Shape | None) -> None:
    """Mark an initializer or constant that an input, output or value_info gives another type."""
    is_other_shape = shape is not None and shapes_conflict(stored.shape, shape)
    if not stored.layout and (is_other_shape or dtype not in (None, stored.dtype)):
        add_fault(stored, DECLARED, format_type(dtype, shape))


def note_untyped_inputs(main: Graph) -> None:
    """Mark each input of the model that has no element type. A subgraph's inputs may lack one."""
    for operand in map(main.operands.__getitem__, present(main.inputs)):
        if operand.dtype is None:
            add_fault(operand, UNTYPED)


def note_imports(function: list[Graph], imported: Container[str]) -> None:
    """Mark a function, the first of those graphs, with each domain that it uses unimported."""
    types = {operation.type for graph in function for operation in graph.operations}
    domains = {type.rpartition(".")[0] or STANDARD_DOMAIN for type in types}
    if missing := sorted(domain for domain in domains if domain not in imported):
        add_fault(function[0], UNIMPORTED, missing)


def declared_type(module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        for operand in filter(_has_faults, graph.operands):
            if declared := fault_detail(operand, DECLARED):
                held = format_type(operand.dtype, operand.shape)
                message = (
                    f"{quote(operand.name or '')} holds {held},"
                    f" and is declared as {declared!s}; correct or delete the declaration"
                )
                yield Finding(DECLARED, "error", message, graph.name, None, operand.id)
            elif fault_detail(operand, UNTYPED):
                message = f"the model's input {named(operand)} has no element type; declare one"
                yield Finding(DECLARED, "error", message, graph.name, None, operand.id)


def ir_version(module: Module) -> Iterator[Finding]:
    from irdump.operators.onnx.tables import newest_ir_version

    version = module.attrs.get("ir_version")
    if isinstance(version, int) and version > (newest := newest_ir_version()):
        message = (
            f"the IR version is {version}, and the newest that irdump knows is {newest};"
            " a runtime refuses one that is newer than its own"
        )
        yield Finding("ir_version", "warning", message, module.main.name)


def duplicate_name(module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        for operand in filter(_has_faults, graph.operands):
            if fault_detail(operand, DUPLICATE):
                message = (
                    f"two initializers are named {quote(operand.name or '')}: onnxruntime takes"
                    " the last, and ONNX's checker refuses the model; delete one"
                )
                yield Finding(DUPLICATE, "warning", message, graph.name, None, operand.id)
        for operation in filter(_has_faults, graph.operations):
            if fault_detail(operation, DUPLICATE):
                message = f"two nodes are named {quote(operation.name or '')}; rename this one"
                yield Finding(DUPLICATE, "error", message, graph.name, operation.id)


def shadowed_name(module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        for operand in filter(_has_faults, graph.operands):
            if isinstance(outer := fault_detail(operand, SHADOWS), str):
                message = (
                    f"defines {quote(operand.name or '')} again, which the enclosing graph"
                    f" {quote(outer)} has; rename one"
                )
                yield Finding("shadowed_name", "error", message, graph.name, None, operand.id)


RULES = {
    "duplicate_name": duplicate_name,
    "shadowed_name": shadowed_name,
    "declared_type": declared_type,
    "ir_version": ir_version,
}
