"""The records of the model. They hold broken graphs as readily as sound ones.

A field is `None` or empty where the source does not give it. docs/json.md explains each one, and
fields.py what a declaration drives. New fields go last, since callers may pass them by position.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from irdump.model.contents import Contents
from irdump.model.fields import NOTES, PLAIN, About, Entries
from irdump.model.index import Index
from irdump.model.names import matching
from irdump.model.reprs import short_repr
from irdump.model.values import Shape, Value, exact

KINDS = ("plain", "lowered", "trainable", "sequence")
ROLES = ("input", "constant", "parameter", "state", "temporary", "workspace", "capture")

LINKS = ("gradient_of", "view_of", "updates")
"""The fields of an operand that name another operand of its graph."""

CALL = "call"
"""The role of a subgraph that runs once, with its caller's inputs and outputs for its own."""

UNKNOWN_TYPE = "?"
"""The `type` of an operation whose source does not name it."""

_IMPLIED_DIALECTS = {
    "atb": "atb",
    "chainerx": "chainerx",
    "circle": "circle",
    "coreml": "mil",
    "executorch": "aten",
    "fx": "aten",
    "jaxpr": "jaxpr",
    "megengine": "megengine",
    "mlir": "mlir",
    "onert": "onert",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "pt2": "aten",
    "tensorrt": "tensorrt",
    "tflite": "tflite",
    "xla": "hlo",
}
"""The `dialect` of a module that states only its `format`. Saved files rely on each row."""

T = TypeVar("T")

# Where a graph came from, how it is numbered and stored, and how long it took, are not compared.
_UNCOMPARED = About("never")
_STRUCTURAL = About("by structure")
_ORDER = About("by structure", ("order",))
_ORIGIN = About("never", since=2, detail=NOTES)
# These steer reports and checks, so a listing keeps them. They do not say what is computed.
_STEERING = About("never", since=3, detail=PLAIN)
_OBSERVED = About("never", since=3)

Ids = Annotated[list[int | None], _STRUCTURAL]
Link = Annotated[int | None, _STRUCTURAL]
Attrs = Annotated[Entries, About(ignored_with=("attrs",))]
Notes = Annotated[Entries, About("never", detail=NOTES)]
Faults = Annotated[Entries | None, _STEERING]
Incidental = Annotated[tuple[str, ...], _STEERING]
Backend = Annotated[str | None, About(ignored_with=("backend",))]


class Record:
    """Records are equal when their fields hold exactly the same values: see `exact`."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and exact(self) == exact(other)

    def __repr__(self) -> str:
        return short_repr(self)


@dataclass(slots=True, eq=False, repr=False)
class Placement(Record):
    """Where a memory plan puts an operand."""

    arena: str
    offset: int
    size: int | None = None
    holds: str | None = None
    element: int | list[int] | None = None
    first: Annotated[int | None, About(ignored_with=("order",))] = None
    last: Annotated[int | None, About(ignored_with=("order",))] = None


@dataclass(slots=True, eq=False, repr=False)
class Arena(Record):
    """A range of memory that a plan divides among operands."""

    name: str
    size: int | None = None


@dataclass(slots=True, eq=False, repr=False)
class Operand(Record):
    """A tensor, or any other value that operations read and write."""

    id: Annotated[int, _UNCOMPARED]
    name: Annotated[str | None, _STRUCTURAL] = None
    dtype: Annotated[str | None, About(ignored_with=("dtype",))] = None
    shape: Annotated[Shape | None, About(ignored_with=("shape",))] = None
    role: Annotated[str | None, About("by structure", choices=ROLES)] = None
    layout: str | None = None
    quantization: Annotated[Entries | None, About(ignored_with=("quantization",))] = None
    backend: Backend = None
    placements: Annotated[list[Placement], About(ignored_with=("placement",))] = field(
        default_factory=list
    )
    gradient_of: Link = None
    view_of: Link = None
    updates: Link = None
    outer: Link = None
    size: Annotated[int | None, About(ignored_with=("shape", "dtype"))] = None
    value: Value = None
    digest: Annotated[str | None, About(ignored_with=("weights",))] = None
    external: Annotated[Entries | None, _UNCOMPARED] = None
    notes: Notes = field(default_factory=dict)
    storage: Annotated[str | None, About("never", since=2, detail=PLAIN)] = None
    """Operands with the same name here, in any graph of the module, are the same stored bytes."""
    strides: Annotated[Shape | None, _STEERING] = None
    """The step along each axis, in elements. None where the tensor is packed in row-major order."""
    inferred_shape: Annotated[Shape | None, _STEERING] = None
    """The shape that inference gave, where that contradicts `shape`. See `true_shape`."""
    faults: Faults = None
    """What only the source shows to be wrong, by kind. See faults.py."""
    incidental: Incidental = ()
    """What a rewrite exposed and comparisons pass over: its `name`, its `position` as an end."""
    printed_name: Annotated[str | None, About("never", since=3, detail=NOTES)] = None
    """The name that the source's printer made up for it, where `name` is a more lasting one."""
    range: Annotated[Value, _OBSERVED] = None
    """The least and the greatest finite number that a run gave it. Empty if it had none."""
    not_finite: Annotated[dict[str, int] | None, _OBSERVED] = None
    """How many of its elements in that run were `nan`, `inf` and `minus_inf`."""
    made_from: Annotated[str | None, About("never", since=3, detail=NOTES)] = None
    """The name of the one weight that an exporter computed it from, as by transposing it."""
    contents: Contents | None = field(default=None, repr=False, compare=False, kw_only=True)
    """A handle on a constant's elements, unless `value` has them. It is never saved or compared."""


@dataclass(slots=True, eq=False, repr=False)
class Operation(Record):
    """One step of a computation: a node, an instruction, a kernel."""

    id: Annotated[int, _UNCOMPARED]
    type: str
    name: Annotated[str | None, _UNCOMPARED] = None
    inputs: Ids = field(default_factory=list)
    outputs: Ids = field(default_factory=list)
    attrs: Attrs = field(default_factory=dict)
    subgraphs: Annotated[dict[str, str], _STRUCTURAL] = field(default_factory=dict)
    dependencies: Annotated[list[int], _STRUCTURAL] = field(default_factory=list)
    backend: Backend = None
    stream: int | str | None = None
    phase: str | None = None
    step: Annotated[int | None, _ORDER] = None
    backward_step: Annotated[int | None, _ORDER] = None
    seconds: Annotated[float | None, _UNCOMPARED] = None
    flops: int | None = None
    notes: Notes = field(default_factory=dict)
    scope: Annotated[tuple[str, ...], _ORIGIN] = ()
    """The path of the source's modules, outermost first: `("encoder", "layer.0", "attention")`."""
    location: Annotated[str | None, _ORIGIN] = None
    """The innermost `file:line` that is the user's or their model library's."""
    stack: Annotated[tuple[str, ...], _ORIGIN] = ()
    """Every `file:line` that led here, outermost first. Empty where there is only `location`."""
    version: Annotated[int | None, _STEERING] = None
    """The version of the operator that it needs, where that is not the first."""
    node_index: Annotated[int | None, _STEERING] = None
    """The number by which the runtime's profiles know it, where that is not its id."""
    faults: Faults = None
    runs: Annotated[Entries | None, _STEERING] = None
    """By role, how often a subgraph runs each time, where a profile or inference tells that."""


@dataclass(slots=True, eq=False, repr=False)
class UnplacedTime(Record):
    """A step of a profile that belongs to no operation, such as a copy that the runtime added."""

    seconds: float
    type: str | None = None
    name: str | None = None
    backend: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class RunGroup(Record):
    """The runs of a profile that had the same sizes."""

    sizes: str
    """What sets them apart from the others, such as `seq=128`."""
    runs: int
    seconds: float
    """The time in operations, over all of these runs."""
    is_shown: bool = False
    """Whether the module's times and sizes are theirs."""


class Memo(Record):
    """A slot outside the dataclass's fields, so that copies and comparisons pass over it."""

    __slots__ = ("_derived",)
    _derived: dict[object, tuple[object, Any]]

    def forget(self) -> None:
        """Drop the lookup tables. Call this after changing ids, wiring or steps in place."""
        self._derived = {}


@dataclass(slots=True, eq=False, repr=False)
class Graph(Memo):
    """Operations, and the operands between them.

    The lookups below build their tables on first use. They always return the record that is in
    the list now, and they notice when a list is replaced or changes its length. After any other
    change of ids or wiring, call `forget`.
    """

    name: Annotated[str, _STRUCTURAL] = "main"
    kind: Annotated[str, About(choices=KINDS)] = "plain"
    inputs: Ids = field(default_factory=list)
    outputs: Ids = field(default_factory=list)
    operands: Annotated[list[Operand], _STRUCTURAL] = field(default_factory=list)
    operations: Annotated[list[Operation], _STRUCTURAL] = field(default_factory=list)
    attrs: Attrs = field(default_factory=dict)
    single_assignment: bool = True
    notes: Notes = field(default_factory=dict)
    faults: Faults = None
    incidental: Incidental = ()

    def __post_init__(self) -> None:
        # Text declares operands where they are defined, so it could not keep any other order.
        self.operands.sort(key=attrgetter("id"))
        self.forget()

    def operand(self, operand_id: int) -> Operand | None:
        """Return the operand with that id, or None."""
        position = self.derived(_operand_positions).get(operand_id)
        return None if position is None else self.operands[position]

    def operation(self, operation_id: int) -> Operation | None:
        """Return the operation with that id, or None."""
        position = self.derived(_operation_positions).get(operation_id)
        return None if position is None else self.operations[position]

    def producer(self, operand_id: int) -> Operation | None:
        """Return the operation that writes the operand, the last if several do, or None.

        A view that nothing writes has the producer of its source.
        """
        position = self.derived(Index).producer(operand_id, len(self.operations))
        return None if position is None else self.operations[position]

    def users(self, operand_id: int) -> list[Operation]:
        """Return the operations that take or need the operand, each once and in order."""
        return [self.operations[at] for at in self.derived(Index).readers.get(operand_id, ())]

    def find(self, pattern: str) -> list[Operand | Operation]:
        """Return the operands and then the operations with that name, or whose name fits a glob."""
        records: list[Operand | Operation] = [*self.operands, *self.operations]
        names = matching(pattern, {record.name for record in records if record.name is not None})
        return [record for record in records if record.name in names]

    def derived(self, compute: Callable[["Graph"], T]) -> T:
        """Return `compute(self)`, which is kept until a record is added or removed, or `forget`."""
        state = (id(self.operands), len(self.operands), id(self.operations), len(self.operations))
        kept = self._derived.get(compute)
        if kept is None or kept[0] != state:
            kept = self._derived[compute] = (state, compute(self))
        result: T = kept[1]
        return result


def _operand_positions(graph: Graph) -> dict[int, int]:
    return {operand.id: position for position, operand in enumerate(graph.operands)}


def _operation_positions(graph: Graph) -> dict[int, int]:
    return {operation.id: position for position, operation in enumerate(graph.operations)}


@dataclass(slots=True, eq=False, repr=False)
class Module(Memo):
    """All that one file holds: its graphs, nested ones included, with the main one first."""

    format: Annotated[str | None, _UNCOMPARED] = None
    producer: Annotated[str | None, _UNCOMPARED] = None
    attrs: Attrs = field(default_factory=dict)
    graphs: Annotated[list[Graph], _STRUCTURAL] = field(default_factory=list)
    arenas: Annotated[list[Arena], About("by structure", ("placement",))] = field(
        default_factory=list
    )
    notes: Notes = field(default_factory=dict)
    canonical: Annotated[bool, _UNCOMPARED] = False
    dialect: Annotated[str | None, _STEERING] = None
    """The name of the set of operators that it uses. By default, the one that `format` implies."""
    profiled_dimensions: Annotated[dict[str, int], _STEERING] = field(default_factory=dict)
    """The size that a profile gave to each symbolic dimension."""
    guessed_size: Annotated[int | None, _STEERING] = None
    """The size that the user gave to all dimensions without a name."""
    unplaced: Annotated[list[UnplacedTime], _STEERING] = field(default_factory=list)
    run_groups: Annotated[list[RunGroup], _STEERING] = field(default_factory=list)
    """In the order of their first runs. Empty unless the profile has runs at different sizes."""

    def __post_init__(self) -> None:
        self.forget()
        if self.dialect is None:
            self.dialect = self.implied_dialect

    def __setattr__(self, name: str, value: object) -> None:
        # A dialect that only the format implied follows it. There is none yet during `__init__`.
        follows = name == "format" and hasattr(self, "dialect")
        follows = follows and self.dialect == self.implied_dialect
        object.__setattr__(self, name, value)
        if follows:
            self.dialect = self.implied_dialect

    @property
    def implied_dialect(self) -> str | None:
        return _IMPLIED_DIALECTS.get(self.format or "")

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    def graph(self, name: str | None) -> Graph | None:
        """Return the graph with that name, or None, however the list has changed.

        Only a name that no graph has costs a search. Where many may, hold `graphs_by_name()`.
        """
        if name is None:
            return None
        _, positions = self._derived.get(Module.graph, (None, {}))
        at = positions.get(name, len(self.graphs))
        if at >= len(self.graphs) or self.graphs[at].name != name:
            positions = {graph.name: at for at, graph in reversed(list(enumerate(self.graphs)))}
            self._derived[Module.graph] = (None, positions)
        return self.graphs[positions[name]] if name in positions else None

    def graphs_by_name(self) -> dict[str, Graph]:
        """Return a new table of the graphs, in their order. Of two with one name, the first."""
        graphs: dict[str, Graph] = {}
        for graph in self.graphs:
            graphs.setdefault(graph.name, graph)
        return graphs

    def callers(self) -> dict[str, Graph]:
        """Return, for each called graph, the first graph that calls it. `outer` points there."""
        callers: dict[str, Graph] = {}
        for graph in self.graphs:
            for operation in graph.operations:
                for name in operation.subgraphs.values():
                    callers.setdefault(name, graph)
        return callers
