"""Builds a graph from a source that refers to its values by name."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from irdump.errors import ReadError
from irdump.limits import MAX_GRAPH_DEPTH, RECORD_BYTES, Budget
from irdump.model.records import Graph, Operand, Operation

Name = TypeVar("Name", bound=Hashable)


class GraphBuilder(dict[Name, int | None]):
    """Gives each name an operand, and captures the names that an enclosing graph defines.

        builder = GraphBuilder(Graph("main"))
        builder.add_input("x", dtype="f32")
        builder.add_operation("Relu", ["x"], ["y"])
        builder.graph.outputs = [builder.use("y")]

    An operand's id is its position in `graph.operands`. A name is any hashable value, and `spell`
    turns it into the operand's `name`. The names in `omitted` stand for an operand that is left
    out. A name that is used and never defined gets an operand with no role and no producer, so
    that the graph prints and `check` reports it.

    It is a dict from names to ids, so `builder[name]` is `use` at the speed of a lookup.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        spell: Callable[[Name], str | None] = str,
        omitted: Iterable[Name] = (),
        budget: Budget | None = None,
    ) -> None:
        self.graph = graph
        self.parent: GraphBuilder[Name] | None = None
        self.caller: Operation | None = None
        self._spell, self._omitted, self._budget = spell, tuple(omitted), budget
        self._depth = 0
        self._needs: set[tuple[int, int]] = set()
        self.update(dict.fromkeys(self._omitted))

    def nested(self, graph: Graph, caller: Operation | None = None) -> "GraphBuilder[Name]":
        """Return a builder for a graph that sees this one's names.

        What it captures becomes a dependency of `caller`, the operation that holds the graph.
        """
        if self._depth >= MAX_GRAPH_DEPTH:
            raise ReadError(f"nests graphs deeper than the limit of {MAX_GRAPH_DEPTH}")
        inner = GraphBuilder(graph, spell=self._spell, omitted=self._omitted, budget=self._budget)
        inner.parent, inner.caller, inner._depth = self, caller, self._depth + 1
        return inner

    def define(self, name: Name, operand: Operand | None = None) -> Operand:
        """Add an operand, number it, and return it. From here on the name stands for it."""
        operand = operand or Operand(0)
        operand.id, operand.name = len(self.graph.operands), self._spell(name) or None
        self.graph.operands.append(operand)
        if name not in self._omitted:
            self[name] = operand.id
        return operand

    def use(self, name: Name) -> int | None:
        """Return the id for a name, and capture it if only an enclosing graph defines it."""
        return self[name]

    def declare(self, names: Iterable[Name]) -> None:
        """Add a bare operand for each name that has none, many at a time.

        Declare all results before reading any inputs, and an operation that is out of order still
        finds its producer.
        """
        new = [name for name in dict.fromkeys(names) if name not in self]
        operands = self.graph.operands
        ids = list(range(len(operands), len(operands) + len(new)))
        self.update(zip(new, ids, strict=True))
        operands += map(Operand, ids, map(self._spell, new))

    def find(self, name: Name) -> Operand | None:
        """Return this graph's operand of that name, or None. Nothing is captured or added."""
        operand_id = self.get(name)
        return None if operand_id is None else self.graph.operands[operand_id]

    def add_input(self, name: Name, **fields: Any) -> Operand:
        """Define an operand with those fields as the graph's next input, and return it."""
        operand = self.define(name, Operand(0, role="input", **fields))
        self.graph.inputs.append(operand.id)
        return operand

    def add_operation(
        self, type: str, inputs: Iterable[Name], outputs: Iterable[Name], **fields: Any
    ) -> Operation:
        """Add an operation with those fields, and return it. New output names get operands."""
        operation = Operation(len(self.graph.operations), type, **fields)
        operation.inputs = list(map(self.__getitem__, inputs))
        operation.outputs = [
            self[name] if name in self else self.define(name).id for name in outputs
        ]
        self.graph.operations.append(operation)
        return operation

    def __missing__(self, name: Name) -> int:
        """Return the id of a capture, made at every level on the way, or of a new bare operand."""
        between = []
        owner: GraphBuilder[Name] | None = self
        while owner is not None and name not in owner:
            # These records cost nothing in the size of the file.
            if self._budget:
                self._budget.spend(RECORD_BYTES)
            between.append(owner)
            owner = owner.parent
        outer = None if owner is None else owner.find(name)
        if owner is None or outer is None:
            return self.define(name).id
        for builder in reversed(between):
            owner._need(builder.caller, outer.id)
            capture = Operand(0, None, outer.dtype, outer.shape, "capture", outer=outer.id)
            owner, outer = builder, builder.define(name, capture)
        return outer.id

    def _need(self, operation: Operation | None, operand_id: int) -> None:
        if operation is not None and (operation.id, operand_id) not in self._needs:
            self._needs.add((operation.id, operand_id))
            operation.dependencies.append(operand_id)
