"""The names of one graph, and how they lead to the graphs around it."""

from collections.abc import Iterable

from irdump.errors import ReadError
from irdump.formats.onnx.schema import text, texts
from irdump.limits import MAX_GRAPH_DEPTH
from irdump.model import Graph, Operand, Operation

_FREE_STEPS = 100_000


class Budget:
    """A value from far outside is captured at every level between, at no cost in file size."""

    def __init__(self, file_size: int) -> None:
        self._steps = _FREE_STEPS + file_size

    def spend(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise ReadError("has too many values that reach through deeply nested graphs")


class Scope(dict[bytes, int | None]):
    """The id for each name. An operand's id is its position in the graph's list.

    To look up a name that the graph does not define adds an operand for it: a capture if an
    enclosing graph has the name, and otherwise one with no role and no producer.
    """

    def __init__(
        self,
        graph: Graph,
        budget: Budget,
        parent: "Scope | None" = None,
        caller: Operation | None = None,
    ) -> None:
        self.graph = graph
        self.budget = budget
        self.parent = parent
        self.caller = caller
        self.depth: int = 0 if parent is None else parent.depth + 1
        if self.depth > MAX_GRAPH_DEPTH:
            raise ReadError(f"nests graphs deeper than the limit of {MAX_GRAPH_DEPTH}")
        self._needs: set[tuple[int, int]] = set()
        self[b""] = None

    def define(self, names: Iterable[bytes]) -> None:
        """Add an operand for each name that has none."""
        new = [name for name in dict.fromkeys(names) if name not in self]
        operands = self.graph.operands
        ids = list(range(len(operands), len(operands) + len(new)))
        self.update(zip(new, ids, strict=True))
        operands += map(Operand, ids, texts(new))

    def add(self, name: bytes, operand: Operand) -> Operand:
        """Give the operand an id and that name."""
        operand.id, operand.name = len(self.graph.operands), text(name) or None
        self.graph.operands.append(operand)
        if name:
            self[name] = operand.id
        return operand

    def find(self, name: bytes) -> Operand | None:
        operand_id = self.get(name)
        return None if operand_id is None else self.graph.operands[operand_id]

    def __missing__(self, name: bytes) -> int:
        between = []
        owner: Scope | None = self
        while owner is not None and name not in owner:
            self.budget.spend()
            between.append(owner)
            owner = owner.parent
        outer = None if owner is None else owner.find(name)
        if owner is None or outer is None:
            return self.add(name, Operand(0)).id
        for scope in reversed(between):
            owner._need(scope.caller, outer.id)
            capture = Operand(0, None, outer.dtype, outer.shape, "capture", outer=outer.id)
            owner, outer = scope, scope.add(name, capture)
        return outer.id

    def _need(self, operation: Operation | None, operand_id: int) -> None:
        if operation is not None and (operation.id, operand_id) not in self._needs:
            self._needs.add((operation.id, operand_id))
            operation.dependencies.append(operand_id)
