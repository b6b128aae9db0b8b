"""Sets aside the attributes that one operation spells at their default and another leaves out."""

from dataclasses import replace

from irdump.model import Graph, Module
from irdump.operators import dialect_of
from irdump.operators.calls import calls


def spelled_alike(a: Module, b: Module) -> tuple[Module, Module]:
    """Return both modules without those attributes.

    One that every operation of its type has stays, so that a report can show its old value.
    """
    spellings = {
        (operation.type, *operation.attrs)
        for graph in a.graphs + b.graphs
        for operation in graph.operations
    }
    by_type: dict[str, list[set[str]]] = {}
    for type, *spelled in spellings:
        by_type.setdefault(type, []).append(set(spelled))
    optional = {
        type: names
        for type, sets in by_type.items()
        if (names := set.union(*sets) - set.intersection(*sets))
    }
    return (_without(a, optional), _without(b, optional)) if optional else (a, b)


def _without(module: Module, optional: dict[str, set[str]]) -> Module:
    dialect = dialect_of(module)

    def bare(graph: Graph) -> Graph:
        operations = []
        for call in calls(graph):
            operation = call.operation
            names = optional.get(operation.type, set()) & operation.attrs.keys()
            if idle := names and names & dialect.attributes_at_default(call):
                attrs = {name: value for name, value in operation.attrs.items() if name not in idle}
                operation = replace(operation, attrs=attrs)
            operations.append(operation)
        return replace(graph, operations=operations)

    return replace(module, graphs=list(map(bare, module.graphs)))
