"""Takes one graph's operations in order, from the types of its inputs to those of its outputs."""

from collections.abc import Generator, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import NamedTuple

from irdump.limits import MAX_RANK
from irdump.model import CALL, Graph, Operand, Operation, Ref, Shape, Value
from irdump.model.index import Index, reads
from irdump.model.walks import postorder
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect
from irdump.operators.expressions import Size
from irdump.operators.inference.sites import (
    UNKNOWN,
    Mismatch,
    Results,
    Run,
    Site,
    Tie,
    Type,
    Undecided,
)
from irdump.operators.schemas import SchemaDialect, plain_dtype
from irdump.operators.size_text import dimension_of, is_open
from irdump.transforms.inference.symbols import Symbols, is_passing, lasting, stated_type

_positional = attrgetter(*[field.name for field in fields(Operand) if not field.kw_only])


class Request(NamedTuple):
    """A graph to walk, with all that decides its types."""

    graph: str
    inputs: tuple[Type, ...]
    captures: tuple[Type, ...]
    attrs: Mapping[str, Value]
    """What the call gives the attributes that the graph's operations refer to."""
    is_repeated: bool
    """Whether it lies in a loop."""
    is_taken: bool | None
    """Whether every branch on the way to it is taken. None where the data decide."""

    @property
    def is_sure(self) -> bool:
        """Whether it is sure to run. A branch may be for other shapes, and a loop make no trip."""
        return bool(self.is_taken) and not self.is_repeated


@dataclass(eq=False)
class Walk:
    """What is known of a graph, for one way in which it is run. Operations go by position."""

    graph: Graph
    request: Request
    types: dict[int | None, Type] = field(default_factory=dict)
    stale: set[int] = field(default_factory=set)
    """The operands whose stated shape is not the one that is computed."""
    mismatches: dict[int, Mismatch] = field(default_factory=dict)
    ties: dict[int, list[Tie]] = field(default_factory=dict)
    never_negative: set[Size] = field(default_factory=set)
    callees: dict[tuple[int, str], "Walk"] = field(default_factory=dict)
    operations: dict[int, Operation] = field(default_factory=dict)
    """Those that are known better: with the call's attributes in place, or with their `runs`."""

    @property
    def outputs(self) -> list[Type]:
        types = [self.types.get(output, UNKNOWN) for output in self.graph.outputs]
        return list(map(lasting, types)) if self.request.is_repeated else types


Steps = Generator[Request, Walk | None, None]


class Outcome(NamedTuple):
    """What an operation's rule gives for the types of its inputs."""

    results: Sequence[Type]
    mismatch: Mismatch | None
    ties: list[Tie]
    is_plain: bool = False
    """Whether the results need no new symbol, and nothing is wrong or worth noting."""
    by_data: Sequence[bool] = ()
    """For each result, whether a size that is still open depends on the data."""
    is_typical: bool = True


class Walker:
    def __init__(self, dialect: Dialect, symbols: Symbols, graphs: Mapping[str, Graph]) -> None:
        self.dialect, self.symbols, self.graphs = dialect, symbols, graphs
        self._outcomes: dict[str, dict[Hashable, Outcome]] = {}

    def steps(self, walk: Walk) -> Steps:
        """Fill in the walk. It yields each subgraph that it needs, and is sent that one's walk."""
        graph, types = walk.graph, walk.types
        operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
        order, written = graph.derived(_order)
        stated = graph.derived(_stated_types)
        self._seed(walk, written, stated)
        outcomes = self._outcomes.setdefault(graph.name, {})
        for position in order:
            operation = graph.operations[position]
            if operation.attrs and graph is not self.dialect.module.main:
                operation = _with_values(walk, position, operation)
            inputs = [*map(types.get, operation.inputs)]
            outputs = operation.outputs
            # A large graph repeats a few signatures.
            attrs = repr(operation.attrs) if operation.attrs else None
            key = (operation.type, attrs, *inputs, len(outputs), *map(stated.get, outputs))
            if operation.subgraphs or (outcome := outcomes.get(key)) is None:
                outcome = yield from self._outcome(walk, position, operation, inputs, operands)
                if outcome.is_typical:
                    outcomes[key] = outcome
            if outcome.is_plain:
                types.update(zip(outputs, outcome.results, strict=True))
                types.pop(None, None)
            else:
                self._note(walk, position, outcome, operands)

    def _seed(
        self, walk: Walk, written: set[int | None], stated: Mapping[int | None, Type]
    ) -> None:
        """Give a type to each operand that no operation writes."""
        graph, request = walk.graph, walk.request
        given = dict(zip(graph.inputs, request.inputs, strict=False))
        if len(graph.inputs) < len(request.inputs):
            given = {}
        captured = [operand.id for operand in graph.operands if operand.outer is not None]
        given.update(zip(captured, request.captures, strict=False))
        for operand in graph.operands:
            type = stated[operand.id]
            if operand.id in given:
                type = _merged(type, given[operand.id], prefers_stated=False)
            elif operand.id in written:
                continue
            if type.shape and None in type.shape:
                # What a loop carries may be stated as it is on the first trip.
                bare = Operand(operand.id) if request.is_repeated else operand
                type = self.symbols.completed(type, bare, None)
            walk.types[operand.id] = type

    def _outcome(
        self,
        walk: Walk,
        position: int,
        operation: Operation,
        known: Sequence[Type | None],
        operands: Mapping[int | None, Operand],
    ) -> Generator[Request, Walk | None, Outcome]:
        inputs = [type or UNKNOWN for type in known]
        stated = [walk.graph.derived(_stated_types).get(at, UNKNOWN) for at in operation.outputs]
        call = Call(walk.graph, operation, _Typed(operands, walk.types))
        site = Site(call, inputs, self._dtypes(call, inputs, stated), walk.never_negative)
        mismatch = None
        results: Sequence[Type] = ()
        try:
            results = yield from self._run(walk, position, self.dialect.result_types(site))
        except Mismatch as error:
            mismatch = error.with_traceback(None)
        except (Undecided, ZeroDivisionError):
            pass
        results = [*results, *[UNKNOWN] * len(stated)]
        prefers_stated = not self.dialect.restates_shapes
        merged = [
            _merged(old._replace(dtype=dtype), new, prefers_stated)
            for old, new, dtype in zip(stated, results, site.dtypes, strict=False)
        ]
        is_open_anywhere = any(any(map(is_open, type.shape or ())) for type in merged)
        is_stale = any(map(_conflict, stated, merged))
        is_plain = not (mismatch or site.ties or is_open_anywhere or is_stale)
        is_informed = all(
            type.held or (type.shape is not None and not any(map(is_passing, type.shape)))
            for type in filter(None, known)
        )
        by_data = [is_informed and type.shape is not None for type in results]
        return Outcome(merged, mismatch, site.ties, is_plain, by_data, site.is_typical)

    def _dtypes(
        self, call: Call, inputs: Sequence[Type], stated: Sequence[Type]
    ) -> list[str | None]:
        dtypes = [type.dtype for type in stated]
        dialect = self.dialect
        if None not in dtypes or not isinstance(dialect, SchemaDialect):
            return dtypes
        if schema := dialect.lookup(call.graph, call.operation).schema:
            implied = dialect.result_dtypes(call, schema, [plain_dtype(at.dtype) for at in inputs])
            return [old or new for old, new in zip(dtypes, implied, strict=True)]
        return dtypes

    def _run(
        self, walk: Walk, position: int, results: Results
    ) -> Generator[Request, Walk | None, Sequence[Type]]:
        """Return what a rule gives, after walking each subgraph that it asks for."""
        if not isinstance(results, Generator):
            return results
        operation = walk.operations.get(position) or walk.graph.operations[position]
        try:
            run = next(results)
            while True:
                graph = self.graphs.get(operation.subgraphs.get(run.role, ""))
                callee = (yield _request(walk, operation, run, graph)) if graph else None
                if callee:
                    walk.callees[position, run.role] = callee
                # A profile's count stands.
                is_uncounted = not walk.graph.operations[position].runs
                if is_uncounted and run.times is not None and not is_passing(run.times):
                    runs = {**(operation.runs or {}), run.role: dimension_of(run.times)}
                    operation = walk.operations[position] = replace(operation, runs=runs)
                run = results.send(callee.outputs if callee else [])
        except StopIteration as stop:
            returned: Sequence[Type] = stop.value
            return returned

    def _note(
        self, walk: Walk, position: int, outcome: Outcome, operands: Mapping[int | None, Operand]
    ) -> None:
        """Record an outcome that is not plain, with a symbol for each size that is still open."""
        graph, operation = walk.graph, walk.graph.operations[position]
        if outcome.mismatch:
            walk.mismatches[position] = outcome.mismatch
        if outcome.ties:
            walk.ties[position] = outcome.ties
        is_repeated = walk.request.is_repeated
        is_judged = not is_repeated and walk.request.is_taken is not False
        for output, type, by_data in zip(
            operation.outputs, outcome.results, outcome.by_data, strict=False
        ):
            if operand := operands.get(output):
                if is_judged and _conflict(graph.derived(_stated_types)[output], type):
                    walk.stale.add(operand.id)
                source = operation.type if by_data and not is_repeated else None
                labelled = Operand(operand.id) if is_repeated and by_data else operand
                walk.types[output] = self.symbols.completed(type, labelled, source)


class _Typed(Mapping[int | None, Operand]):
    """The operands with the types that are known so far, for the dialect to read meanings from."""

    def __init__(
        self, operands: Mapping[int | None, Operand], types: Mapping[int | None, Type]
    ) -> None:
        self._operands, self._types = operands, types
        self._typed: dict[int | None, Operand] = {}

    def __getitem__(self, key: int | None) -> Operand:
        if key not in self._typed:
            operand = self._operands[key]
            if (type := self._types.get(key)) and not type.held:
                shape = None if type.shape is None else tuple(map(dimension_of, type.shape))
                if (type.dtype, shape) != (operand.dtype, operand.shape):
                    operand = retyped(operand, type.dtype, shape)
            self._typed[key] = operand
        return self._typed[key]

    def __iter__(self) -> Iterator[int | None]:
        return iter(self._operands)

    def __len__(self) -> int:
        return len(self._operands)


def retyped(operand: Operand, dtype: str | None, shape: Shape | None) -> Operand:
    """Return a copy of that type. It is several times quicker than `replace`."""
    copy = Operand(*_positional(operand), contents=operand.contents)
    copy.dtype, copy.shape, copy.inferred_shape = dtype, shape, None
    return copy


def _merged(stated: Type, inferred: Type, prefers_stated: bool) -> Type:
    """Return the inferred type with what only the stated one has, or the other way round."""
    dtype = stated.dtype or inferred.dtype
    if inferred.held:
        return Type(dtype, held=inferred.held)
    if inferred.shape is None or len(inferred.shape) > MAX_RANK:
        return stated._replace(dtype=dtype)
    if prefers_stated and stated.shape is not None:
        if _conflict(stated, inferred):
            return stated._replace(dtype=dtype)
        pairs = zip(stated.shape, inferred.shape, strict=True)
        inferred = inferred._replace(shape=tuple(new if old is None else old for old, new in pairs))
    return Type(dtype, inferred.shape, stated.elements or inferred.elements)


def _conflict(one: Type, other: Type) -> bool:
    """Return whether both have shapes, which differ in their rank or in a size that is a number."""
    if one.shape is None or other.shape is None:
        return False
    pairs = zip(one.shape, other.shape, strict=False)
    differs = any(type(a) is type(b) is int and a != b for a, b in pairs)
    return differs or len(one.shape) != len(other.shape)


def _request(caller: Walk, operation: Operation, run: Run, graph: Graph) -> Request:
    outer = caller.request
    captures = [operand.outer for operand in graph.operands if operand.outer is not None]
    return Request(
        graph.name,
        tuple(run.inputs),
        tuple(caller.types.get(at, UNKNOWN) for at in captures),
        _with_defaults(graph, operation) if run.role == CALL else outer.attrs,
        outer.is_repeated or run.is_repeated,
        False if run.is_taken is False else outer.is_taken and run.is_taken,
    )


def _with_defaults(callee: Graph, call: Operation) -> dict[str, Value]:
    defaults = callee.attrs.get("defaults")
    return {**defaults, **call.attrs} if isinstance(defaults, dict) else call.attrs


def _with_values(walk: Walk, position: int, operation: Operation) -> Operation:
    """Return the operation with the call's value for each attribute that refers to one."""
    given = walk.request.attrs
    named = {
        key: value.target
        for key, value in operation.attrs.items()
        if isinstance(value, Ref) and isinstance(value.target, str)
    }
    if not named:
        return operation
    attrs = {key: value for key, value in operation.attrs.items() if key not in named}
    attrs |= {key: given[name] for key, name in named.items() if given.get(name) is not None}
    return walk.operations.setdefault(position, replace(operation, attrs=attrs))


def _stated_types(graph: Graph) -> dict[int | None, Type]:
    plain: dict[Hashable, Type] = {}
    types: dict[int | None, Type] = {}
    for operand in graph.operands:
        if operand.role is None and operand.inferred_shape is None:
            key = operand.dtype, operand.shape
            types[operand.id] = plain.get(key) or plain.setdefault(key, stated_type(operand))
        else:
            types[operand.id] = stated_type(operand)
    return types


def _order(graph: Graph) -> tuple[Sequence[int], set[int | None]]:
    """Return the positions with each operation after those that it reads, and all they write."""
    written: set[int | None] = set()
    is_sorted = True
    # Backwards, an operation must read nothing that has been written so far.
    for operation in reversed(graph.operations):
        written.update(operation.outputs)
        written.discard(None)
        if not written.isdisjoint(operation.inputs + operation.dependencies):
            is_sorted = False
    positions = range(len(graph.operations))
    if is_sorted or not graph.single_assignment:
        return positions, written if is_sorted else set()
    writers = graph.derived(Index).writers

    def before(position: int) -> list[int]:
        return [at for read in reads(graph.operations[position]) for at in writers.get(read, ())]

    return list(postorder(positions, before)), written
