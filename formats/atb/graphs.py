"""What the graphs of every form of input share: their names, and how their tensors are numbered."""

from collections.abc import Sequence

from irdump.formats.atb.rules import COUNTS, MAX_TENSORS, NAME
from irdump.limits import RECORD_BYTES
from irdump.model import Graph, Operand, UniqueNames
from irdump.plugin.source import Source

_ROLES = {"input": "input", "weight": "parameter", "kCache": "state", "vCache": "state"}


class Graphs:
    """Makes the graphs of one file."""

    def __init__(self, source: Source) -> None:
        self.names = UniqueNames()
        self.budget = source.budget

    def new(self, name: str) -> Graph:
        """Return an empty graph, under a name that no other has."""
        graph = Graph(self.names.take(name), single_assignment=False)
        if "#" in name:
            graph.attrs[NAME] = name
        return graph

    def reserve(self, tensors: int, place: str | None) -> None:
        """Charge the budget for tensors that are only counted: a few bytes can state hundreds."""
        self.budget.spend(tensors * RECORD_BYTES, place)

    def number_tensors(self, graph: Graph, counts: Sequence[int], place: str | None) -> None:
        """Give a graph that has its operations the inputs, then outputs, then internals.

        A count over ATB's limit is often an uninitialised variable. Only the tensors that the
        nodes mention are then listed, and the count is kept as an attribute.
        """
        start = 0
        for (kind, key), count in zip(COUNTS.items(), counts, strict=True):
            ids: Sequence[int] = range(start, start + count)
            start += count
            if count > MAX_TENSORS:
                mentioned = {tensor for op in graph.operations for tensor in op.inputs + op.outputs}
                ids = sorted(tensor for tensor in mentioned if tensor is not None and tensor in ids)
            if len(ids) != count:
                graph.attrs[key] = count
            self.reserve(len(ids), place)
            for operand_id in ids:
                add_tensor(graph, Operand(operand_id), kind)


def add_tensor(graph: Graph, operand: Operand, kind: str) -> None:
    operand.role = _ROLES.get(kind)
    graph.operands.append(operand)
    if kind == "input":
        graph.inputs.append(operand.id)
    elif kind == "output":
        graph.outputs.append(operand.id)
