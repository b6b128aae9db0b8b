"""What ATB checks as it creates a graph, beyond the wiring that `check` tests in any format.

The rules read the attributes named here, which a graph has only where something is unusual.
"""

from collections.abc import Callable, Iterator
from functools import partial

from irdump.model import Graph, Module
from irdump.notation.literals import counted, quote
from irdump.plugin.interfaces import Finding

MAX_NAME_BYTES = 128
MAX_TENSORS = 256
MAX_NODES = 1024

COUNTS = {"input": "inTensorNum", "output": "outTensorNum", "internal": "internalTensorNum"}
"""On a graph or an operation: the stated number of tensors, where another number is listed."""

MODEL = "model"
"""On the root of a model, which belongs to the library above ATB and is not checked by it."""

NAME = "name"
"""On a graph whose name holds a `#`, which otherwise only tells graphs of one name apart."""

NULL_OPERATION = "null_operation"
"""On a node whose operation is a null pointer."""


def _graphs(module: Module) -> Iterator[Graph]:
    return (graph for graph in module.graphs if not graph.attrs.get(MODEL))


def bad_name(module: Module) -> Iterator[Finding]:
    for graph in _graphs(module):
        name = str(graph.attrs.get(NAME, graph.name.partition("#")[0]))
        wrong = [char for char in name if not (char == "_" or (char.isascii() and char.isalnum()))]
        if wrong:
            cause = f"holds {quote(wrong[0])}; ATB takes only ASCII letters, digits and _"
        elif len(name) > MAX_NAME_BYTES:
            cause = f"has {len(name):,} characters; ATB takes up to {MAX_NAME_BYTES}"
        else:
            continue
        yield Finding("bad_name", "error", f"the graph's name {cause}", graph.name)


def too_many_tensors(module: Module) -> Iterator[Finding]:
    for graph in _graphs(module):
        boundary = {*graph.inputs, *graph.outputs}
        internals = sum(operand.id not in boundary for operand in graph.operands)
        listed = (len(graph.inputs), len(graph.outputs), internals)
        for (kind, key), length in zip(COUNTS.items(), listed, strict=True):
            count = graph.attrs.get(key, length)
            if isinstance(count, int) and count > MAX_TENSORS:
                message = f"the graph has {count:,} {kind} tensors; ATB takes up to {MAX_TENSORS}"
                yield Finding("too_many_tensors", "error", message, graph.name)


def too_many_nodes(module: Module) -> Iterator[Finding]:
    for graph in _graphs(module):
        if (count := len(graph.operations)) > MAX_NODES:
            message = f"the graph has {count:,} nodes; ATB takes up to {MAX_NODES:,}"
            yield Finding("too_many_nodes", "error", message, graph.name)


def null_operation(module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        for operation in graph.operations:
            if operation.attrs.get(NULL_OPERATION):
                message = "the node's operation is a null pointer"
                yield Finding("null_operation", "error", message, graph.name, operation.id)


def wrong_count(kind: str, module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        for operation in graph.operations:
            declared = operation.attrs.get(COUNTS[kind])
            given = len(operation.inputs if kind == "input" else operation.outputs)
            if isinstance(declared, int) and declared != given:
                message = f"the operation declares {counted(declared, kind)} and is given {given}"
                yield Finding(f"{kind}_count", "error", message, graph.name, operation.id)


def _on_empty_tensors(rule: str, module: Module) -> Iterator[Finding]:
    # Detection imports this file for every JSON and log.
    from irdump.formats.atb import empty_tensors

    yield from getattr(empty_tensors, rule)(module)


RULES: dict[str, Callable[[Module], Iterator[Finding]]] = {
    "bad_name": bad_name,
    "too_many_tensors": too_many_tensors,
    "too_many_nodes": too_many_nodes,
    "null_operation": null_operation,
    "input_count": partial(wrong_count, "input"),
    "output_count": partial(wrong_count, "output"),
    **{rule: partial(_on_empty_tensors, rule) for rule in ("empty_tensor", "empty_permissions")},
}
