"""Inlines all that runs a subgraph once, such as a block without gradients."""

from dataclasses import replace

from irdump.model import CALL, Graph, Module, Operation
from irdump.operators import dialect_of
from irdump.operators.calls import Call, calls
from irdump.operators.meanings import Invocation
from irdump.transforms.flattening import flatten


def inlined(module: Module) -> Module:
    """Return the module flattened, where a subgraph with its caller's own types is a call too."""
    dialect, graphs = dialect_of(module), module.graphs_by_name()

    def as_call(call: Call) -> Operation:
        operation = call.operation
        if len(operation.subgraphs) != 1 or CALL in operation.subgraphs:
            return operation
        [name] = operation.subgraphs.values()
        is_plain = name in graphs and _types(call.graph, operation) == _types(
            graphs[name], graphs[name]
        )
        is_call = is_plain and isinstance(dialect.meaning(call), Invocation)
        return replace(operation, subgraphs={CALL: name}) if is_call else operation

    with_calls = [
        replace(graph, operations=[*map(as_call, calls(graph))]) for graph in module.graphs
    ]
    return flatten(replace(module, graphs=with_calls))


def _types(graph: Graph, user: Graph | Operation) -> list[list[object]]:
    """Return the types of the inputs and of the outputs."""
    ends = (
        [None if end is None else graph.operand(end) for end in ids]
        for ids in (user.inputs, user.outputs)
    )
    return [[end and (end.dtype, end.shape) for end in listed] for listed in ends]
