"""The records of the model. They hold broken graphs as readily as sound ones.

A field is `None` or empty where the source does not give it. docs/json.md explains each one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

from irdump.model.values import Shape, Value, exact

VERSION = 1
"""Of the JSON, msgpack and text formats."""

KINDS = ("plain", "lowered", "trainable", "sequence")
ROLES = ("input", "constant", "parameter", "state", "temporary", "workspace", "capture")

LINKS = ("gradient_of", "view_of", "updates")
"""The fields of an operand that name another operand of its graph."""

CALL = "call"
"""The role of a subgraph that runs once, with its caller's inputs and outputs for its own."""

UNKNOWN_TYPE = "?"
"""The `type` of an operation whose source does not name it."""

T = TypeVar("T")


class Record:
    """Records are equal when their fields hold exactly the same values: see `exact`."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and exact(self) == exact(other)


@dataclass(slots=True, eq=False)
class Placement(Record):
    arena: str
    offset: int
    size: int | None = None
    holds: str | None = None
    element: int | list[int] | None = None
    first: int | None = None
    last: int | None = None


@dataclass(slots=True, eq=False)
class Arena(Record):
    name: str
    size: int | None = None


@dataclass(slots=True, eq=False)
class Operand(Record):
    id: int
    name: str | None = None
    dtype: str | None = None
    shape: Shape | None = None
    role: str | None = None
    layout: str | None = None
    quantization: dict[str, Value] | None = None
    backend: str | None = None
    placements: list[Placement] = field(default_factory=list)
    gradient_of: int | None = None
    view_of: int | None = None
    updates: int | None = None
    outer: int | None = None
    size: int | None = None
    value: Value = None
    digest: str | None = None
    external: dict[str, Value] | None = None
    notes: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Operation(Record):
    id: int
    type: str
    name: str | None = None
    inputs: list[int | None] = field(default_factory=list)
    outputs: list[int | None] = field(default_factory=list)
    attrs: dict[str, Value] = field(default_factory=dict)
    subgraphs: dict[str, str] = field(default_factory=dict)
    dependencies: list[int] = field(default_factory=list)
    backend: str | None = None
    stream: int | str | None = None
    phase: str | None = None
    step: int | None = None
    backward_step: int | None = None
    seconds: float | None = None
    flops: int | None = None
    notes: dict[str, Value] = field(default_factory=dict)


class Memo(Record):
    """A slot outside the dataclass's fields, so that copies and comparisons pass over it."""

    __slots__ = ("_derived",)
    _derived: dict[object, tuple[object, Any]]

    def forget(self) -> None:
        """Drop the lookup tables. Call this after changing ids, wiring or steps in place."""
        self._derived = {}


@dataclass(slots=True, eq=False)
class Graph(Memo):
    name: str = "main"
    kind: str = "plain"
    inputs: list[int | None] = field(default_factory=list)
    outputs: list[int | None] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    attrs: dict[str, Value] = field(default_factory=dict)
    single_assignment: bool = True
    notes: dict[str, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Text declares operands where they are defined, so it could not keep any other order.
        self.operands.sort(key=attrgetter("id"))
        self.forget()

    def operand(self, operand_id: int) -> Operand | None:
        return self.derived(operands_by_id).get(operand_id)

    def operation(self, operation_id: int) -> Operation | None:
        return self.derived(operations_by_id).get(operation_id)

    def derived(self, compute: Callable[["Graph"], T]) -> T:
        """`compute(self)`, kept until a record is added or removed or `forget` is called."""
        state = (id(self.operands), len(self.operands), id(self.operations), len(self.operations))
        kept = self._derived.get(compute)
        if kept is None or kept[0] != state:
            kept = self._derived[compute] = (state, compute(self))
        result: T = kept[1]
        return result


def operands_by_id(graph: Graph) -> dict[int, Operand]:
    return {operand.id: operand for operand in graph.operands}


def operations_by_id(graph: Graph) -> dict[int, Operation]:
    return {operation.id: operation for operation in graph.operations}


@dataclass(slots=True, eq=False)
class Module(Record):
    format: str | None = None
    producer: str | None = None
    attrs: dict[str, Value] = field(default_factory=dict)
    graphs: list[Graph] = field(default_factory=list)
    arenas: list[Arena] = field(default_factory=list)
    notes: dict[str, Value] = field(default_factory=dict)
    canonical: bool = False

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    def callers(self) -> dict[str, Graph]:
        """For each called graph, the first graph that calls it. `outer` points there."""
        found: dict[str, Graph] = {}
        for graph in self.graphs:
            for operation in graph.operations:
                for name in operation.subgraphs.values():
                    found.setdefault(name, graph)
        return found
