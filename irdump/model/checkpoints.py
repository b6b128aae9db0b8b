"""Checkpoints: weights with no graph, whose names are all the structure that they have."""

import re

from irdump.model.records import Graph, Module


def holds_only_weights(graph: Graph) -> bool:
    """Return whether the graph has named parameters, and nothing else."""
    if graph.operations or graph.inputs or graph.outputs or not graph.operands:
        return False
    return all(each.role == "parameter" and each.name is not None for each in graph.operands)


def is_checkpoint(module: Module) -> bool:
    return len(module.graphs) == 1 and holds_only_weights(module.main)


def natural_order(name: str) -> list[str]:
    """Return a key that sorts `layers.2` ahead of `layers.10`."""
    parts = re.split("([0-9]+)", name)
    return [part.rjust(20, "0") if at % 2 else part for at, part in enumerate(parts)]
