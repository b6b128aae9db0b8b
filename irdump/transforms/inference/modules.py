"""Walks every graph of a module, and writes what it learns into a copy."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import reduce

from irdump.model import Graph, Module, Shape, UniqueNames, true_shape
from irdump.model.index import CONSTANT_ROLES
from irdump.model.nesting import Nesting
from irdump.model.walks import postorder
from irdump.operators.dialect import Dialect
from irdump.operators.expressions import Size
from irdump.operators.inference.control import either
from irdump.operators.inference.sites import UNKNOWN, Type
from irdump.operators.size_text import dimension_of
from irdump.transforms.inference.labels import compound_labels, mask_labels, solved_labels
from irdump.transforms.inference.symbols import Symbols, lasting, spelled_dtype
from irdump.transforms.inference.walks import Request, Walk, Walker, retyped

# Calls with ever other sizes, and loops within loops, are followed for this much work in all.
_WALKS_OF_EACH, _EXTRA_OPERATIONS = 8, 200_000


def inferred(module: Module, dialect: Dialect) -> "Inference":
    """Return what follows from the types of the module's inputs."""
    for graph in module.graphs:
        graph.forget()
    if not dialect.restates_shapes:
        return Inference(module, dialect, {})
    labels = compound_labels(module.main)
    # The first walk shows what a label such as `past + 1` has to be, and a second one uses that.
    trial = Inference(module, dialect, labels)
    ties = [tie for walk in trial.walks for ties in walk.ties.values() for tie in ties]
    solved = mask_labels(trial.symbols, trial.walks[0].outputs)
    solved |= solved_labels(trial.symbols, dict.fromkeys(ties))
    return Inference(module, dialect, solved) if labels or solved else trial


class Inference:
    """The types of all operands, for each way in which their graph is run."""

    def __init__(self, module: Module, dialect: Dialect, labels: Mapping[str, Size]) -> None:
        self.source, self.dialect = module, dialect
        self.symbols = Symbols(module.main, labels)
        self._graphs = module.graphs_by_name()
        self._walker = Walker(dialect, self.symbols, self._graphs)
        self._done: dict[Hashable, Walk] = {}
        size = sum(len(graph.operations) + len(graph.operands) + 1 for graph in module.graphs)
        self._budget = _WALKS_OF_EACH * size + _EXTRA_OPERATIONS
        self.walks: list[Walk] = []
        """Those that hold in the end, each after its caller. A graph may have several."""

        inputs = tuple(self.symbols.inputs.get(at, UNKNOWN) for at in module.main.inputs)
        reached: set[str] = set()
        seen: set[Walk] = set()
        # A graph that no rule leads into is walked from its stated types.
        for graph in [module.main, *reversed(Nesting(module).callees_first)]:
            if graph.name not in reached:
                given, is_taken = (inputs, True) if graph is module.main else ((), None)
                request = Request(graph.name, given, (), {}, False, is_taken)
                root = self._walk(request)
                walks = list(postorder([root], lambda walk: walk.callees.values(), seen))[::-1]
                self.walks += walks
                reached.update(walk.graph.name for walk in walks)

    def _walk(self, request: Request) -> Walk:
        """Return the walk of that graph. Those of its subgraphs wait on a stack."""
        first = Walk(self._graphs[request.graph], request)
        stack = [(first, self._walker.steps(first), self.symbols.count)]
        running = {request.graph}
        answer: Walk | None = None
        while stack:
            walk, steps, count = stack[-1]
            try:
                request = steps.send(answer)
            except StopIteration:
                answer = stack.pop()[0]
                # A size that the data decide is another at each call.
                if walk.request.is_repeated or count == self.symbols.count:
                    self._done[_key(walk.request)] = walk
                running.discard(walk.graph.name)
                continue
            answer = self._done.get(_key(request))
            if answer is None and request.graph not in running and self._budget > 0:
                callee = Walk(self._graphs[request.graph], request)
                self._budget -= len(callee.graph.operations) + len(callee.graph.operands) + 1
                stack.append((callee, self._walker.steps(callee), self.symbols.count))
                running.add(request.graph)
        return first

    def module(self, with_copies: bool = False) -> Module:
        """Return the module with the types. `with_copies` gives each walk a graph of its own."""
        by_graph: dict[str, list[Walk]] = {}
        for walk in self.walks:
            by_graph.setdefault(walk.graph.name, []).append(walk)
        if not with_copies:
            graphs = [_typed(graph, by_graph.get(graph.name, [])) for graph in self.source.graphs]
            return replace(self.source, graphs=graphs)
        names = self._names_of_copies(by_graph)
        copies: dict[str, Graph] = {}
        for graph in self.source.graphs:
            walks = by_graph.get(graph.name, [])
            for walk in walks:
                if names[walk] not in copies:
                    copies[names[walk]] = _copy(walk, names, is_shared=len(walks) > 1)
        return replace(self.source, graphs=list(copies.values()))

    def _names_of_copies(self, by_graph: dict[str, list[Walk]]) -> dict[Walk, str]:
        """Return a name for each walk. Those with the same shapes throughout share one."""
        if len(by_graph) == len(self.walks):
            return {walk: walk.graph.name for walk in self.walks}
        kinds: dict[Hashable, int] = {}
        kind: dict[Walk, int] = {}
        for walk in postorder(self.walks, lambda walk: walk.callees.values()):
            shapes = tuple(lasting(type)[:2] for type in walk.types.values())
            callees = tuple(map(kind.get, walk.callees.values()))
            key = walk.graph.name, shapes, callees, repr(walk.operations)
            kind[walk] = kinds.setdefault(key, len(kinds))
        unique = UniqueNames()
        for name in self._graphs:
            unique.take(name)
        names = {kind[walks[0]]: name for name, walks in by_graph.items()}
        for walk in self.walks:
            if kind[walk] not in names:
                names[kind[walk]] = unique.take(walk.graph.name)
        return {walk: names[kind[walk]] for walk in self.walks}


def _key(request: Request) -> Hashable:
    graph, inputs, captures, attrs, is_repeated, is_taken = request
    return graph, inputs, captures, repr(attrs), is_repeated, is_taken


def _copy(walk: Walk, names: Mapping[Walk, str], is_shared: bool) -> Graph:
    """Return the walk's graph under its name, calling the graphs of its own callees."""
    graph = _typed(walk.graph, [walk])
    operations = graph.operations.copy()
    for position, operation in walk.operations.items():
        operations[position] = operation
    for (position, role), callee in walk.callees.items():
        subgraphs = operations[position].subgraphs | {role: names[callee]}
        operations[position] = replace(operations[position], subgraphs=subgraphs)
    operands = graph.operands.copy()
    for at, operand in enumerate(operands if is_shared else ()):
        if operand.role in CONSTANT_ROLES:
            operands[at] = replace(
                operand, storage=operand.storage or f"{graph.name} %{operand.id}"
            )
    return replace(graph, name=names[walk], operands=operands, operations=operations)


def _typed(graph: Graph, walks: list[Walk]) -> Graph:
    """Return the graph with the types that hold in all of its walks."""
    if not walks:
        return graph
    types, stale = walks[0].types, set.intersection(*(walk.stale for walk in walks))
    if walks[1:]:
        types = {
            at: reduce(either, [walk.types.get(at, UNKNOWN) for walk in walks]) for at in types
        }
    shapes: dict[Type, Shape | None] = {}
    operands = []
    for operand in graph.operands:
        type = types.get(operand.id, UNKNOWN)
        if (shape := shapes.get(type)) is None and type.shape is not None:
            shape = shapes[type] = tuple(map(dimension_of, lasting(type).shape or ()))
        dtype = operand.dtype or (spelled_dtype(type) if type.held else type.dtype)
        if dtype != operand.dtype or (shape is not None and shape != true_shape(operand)):
            is_stale = operand.id in stale or operand.inferred_shape is not None
            operand = retyped(operand, dtype, operand.shape)
            if is_stale:
                operand.inferred_shape = shape
            elif shape is not None:
                operand.shape = shape
        operands.append(operand)
    return replace(graph, operands=operands)
