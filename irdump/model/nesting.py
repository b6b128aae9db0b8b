"""How the graphs of a module hold one another, and how values pass between them."""

from functools import cached_property
from typing import NamedTuple

from irdump.model.index import Index, call_graph
from irdump.model.records import CALL, Graph, Module
from irdump.model.walks import postorder, reach

# A damaged module may pass a value round in a circle.
_MOST_BORDERS_CROSSED = 256


class Site(NamedTuple):
    """The operation at that position of that graph."""

    graph: Graph
    position: int


class Use(NamedTuple):
    """An operand, as the operation at the position `reader` gets it."""

    graph: Graph
    operand_id: int
    reader: int

    @property
    def writer(self) -> int | None:
        """The position of the operation that gives the value, or None."""
        return self.graph.derived(Index).writer(self.operand_id, self.reader)


class Nesting:
    """The calls of one module. Graphs go by name, and calls to missing ones are left out."""

    def __init__(self, module: Module) -> None:
        self.graphs = module.graphs_by_name()
        self.callees = call_graph(module)

    @cached_property
    def callees_first(self) -> list[Graph]:
        """Every graph, each after those that it calls as far as recursion allows."""
        return [self.graphs[name] for name in postorder(self.callees, self.callees.__getitem__)]

    @cached_property
    def top_level(self) -> dict[str, Graph]:
        """The graphs that nothing calls, the main one first. Recursion cannot hide a graph."""
        called = {name for names in self.callees.values() for name in names}
        called.discard(next(iter(self.graphs), ""))
        hidden = called & reach(self.graphs.keys() - called, self.callees.__getitem__)
        return {name: graph for name, graph in self.graphs.items() if name not in hidden}

    @cached_property
    def sites(self) -> dict[str, list[Site]]:
        """For each graph, the operations that hold it. Its captures are from the first's graph."""
        sites: dict[str, list[Site]] = {name: [] for name in self.graphs}
        for graph in self.graphs.values():
            for position, operation in enumerate(graph.operations):
                for name in filter(sites.__contains__, operation.subgraphs.values()):
                    sites[name].append(Site(graph, position))
        return sites

    def source(self, use: Use) -> Use:
        """Return the use of the same value in the graph that computes or holds it.

        It goes from a call's result into the callee, from a capture to the graph around it, and
        from an input to the argument if the graph has one caller. A loop or a branch ends it.
        """
        for _ in range(_MOST_BORDERS_CROSSED):
            if (earlier := self._inside(use) or self._outside(use)) is None:
                break
            use = earlier
        return use

    def _inside(self, use: Use) -> Use | None:
        if (writer := use.writer) is None:
            return None
        call = use.graph.operations[writer]
        if CALL not in call.subgraphs or not (callee := self.graphs.get(call.subgraphs[CALL])):
            return None
        slot = use.graph.derived(_slots)[writer, use.operand_id]
        return _use(callee, callee.outputs, slot, len(callee.operations))

    def _outside(self, use: Use) -> Use | None:
        sites, operand = self.sites[use.graph.name], use.graph.operand(use.operand_id)
        if not sites or not operand:
            return None
        caller, position = sites[0]
        if operand.outer is not None:
            return Use(caller, operand.outer, position)
        call = caller.operations[position]
        slot = use.graph.derived(_slots).get((None, use.operand_id))
        if slot is None or len(sites) > 1 or CALL not in call.subgraphs:
            return None
        # An operation without arguments only names the input. Any other has written over it.
        if (writer := use.writer) is not None and use.graph.operations[writer].inputs:
            return None
        return _use(caller, call.inputs, slot, position)


def _use(graph: Graph, operand_ids: list[int | None], slot: int, reader: int) -> Use | None:
    operand_id = operand_ids[slot] if slot < len(operand_ids) else None
    return None if operand_id is None else Use(graph, operand_id, reader)


def _slots(graph: Graph) -> dict[tuple[int | None, int | None], int]:
    """Return each result's place, by its call's position and its id. Inputs go by None."""
    ends = [(at, call.outputs) for at, call in enumerate(graph.operations) if call.subgraphs]
    return {
        (position, end): slot
        for position, ids in [(None, graph.inputs), *ends]
        for slot, end in enumerate(ids)
    }
