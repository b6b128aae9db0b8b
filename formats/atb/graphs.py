"""What the graphs of every dialect share: their names, and how their tensors are numbered."""

from collections.abc import Sequence

from irdump.errors import ReadError
from irdump.formats.atb.rules import COUNTS, MAX_TENSORS, NAME
from irdump.model import Graph, Operand, UniqueNames
from irdump.plugin.source import Source

_ROLES = {"input": "input", "weight": "parameter", "kCache": "state", "vCache": "state"}

# Enough for any one graph, however short its file.
_FREE_TENSORS = 10_000


class Graphs:
    """Makes the graphs of one file."""

    def __init__(self, source: Source) -> None:
        self.names = UniqueNames()
        # A few bytes can state hundreds of tensors, while a real graph spends bytes on each.
        self.room = _FREE_TENSORS + len(source.data)

    def new(self, name: str) -> Graph:
        graph = Graph(self.names.take(name), single_assignment=False)
        if "#" in name:
            graph.attrs[NAME] = name
        return graph

    def reserve(self, tensors: int, place: str | None) -> None:
        self.room -= tensors
        if self.room < 0:
            raise ReadError("states more tensors than the file has bytes", place)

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
                mentioned = {each for op in graph.operations for each in op.inputs + op.outputs}
                ids = sorted(each for each in mentioned if each is not None and each in ids)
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
