"""Totals over a module: operations, backends, weights, costs and times."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from heapq import nlargest
from itertools import filterfalse
from operator import attrgetter

from irdump.analysis.cost import Costs, stored_weights
from irdump.analysis.timing import Times, Timing, layer_of, unplaced_seconds
from irdump.analysis.traffic import bytes_read
from irdump.model import (
    CALL,
    Graph,
    Module,
    Operation,
    RunGroup,
    byte_size,
    element_bits,
    element_count,
    true_shape,
)
from irdump.model.collector import paused_collector
from irdump.model.dtypes import is_float
from irdump.model.index import Index, data_reads, phases
from irdump.model.reprs import short_repr
from irdump.operators import expressions
from irdump.operators.dialect import Dialect, Rule
from irdump.operators.expressions import Size, symbol, symbols_of
from irdump.operators.meanings import Cast, Conversion, Movement
from irdump.operators.size_text import formula_text, identifiers
from irdump.transforms.inference import with_shapes

UNKNOWN_DTYPE = "?"


@dataclass(slots=True)
class Weights:
    dtype: str | None
    tensors: int = 0
    elements: int = 0
    bytes: int = 0
    unsized: int = 0


@dataclass(slots=True)
class Crossing:
    """The tensors that one backend writes and another reads."""

    source: str
    target: str
    tensors: int = 0
    bytes: int = 0
    unsized: int = 0


@dataclass(slots=True)
class ProductCost:
    """One matrix product, convolution, attention or recurrent cell, over all its runs."""

    type: str
    graph: str
    operation: int
    dtype: str | None
    macs: int | None
    """At the summary's `default_sizes`."""
    share: float | None
    macs_formula: str | None = None


@dataclass(slots=True, repr=False)
class Summary:
    """Counts cover every graph, each once however often it is called. MACs count every call."""

    format: str | None
    graphs: int
    inputs: list[int | None]
    outputs: list[int | None]
    operations: int = 0
    types: dict[str, int] = field(default_factory=dict)
    backends: dict[str, int] = field(default_factory=dict)
    types_by_backend: dict[str, dict[str, int]] = field(default_factory=dict)
    fallbacks: dict[str, int] = field(default_factory=dict)
    """By type, the operations that a delegate or an accelerator left to another backend."""
    crossings: list[Crossing] = field(default_factory=list)
    weights: list[Weights] = field(default_factory=list)
    phases: dict[str, int] = field(default_factory=dict)
    seconds: float | None = None
    slowest_operations: list[Timing] = field(default_factory=list)
    slowest_types: list[Timing] = field(default_factory=list)
    macs: int | None = 0
    """None where it rests on a symbol, or where none could be counted and some could not."""
    macs_by_type: dict[str, int] = field(default_factory=dict)
    macs_by_dtype: dict[str, int] = field(default_factory=dict)
    macs_unknown: int = 0
    """How many operations could not be counted."""
    costliest_operations: list[ProductCost] = field(default_factory=list)
    products_by_dtype: dict[str, int] = field(default_factory=dict)
    float_products: list[ProductCost] = field(default_factory=list)
    """In a quantised model, every product that is still in float, costliest first."""
    conversions: dict[str, int] = field(default_factory=dict)
    """How many operations `cast`, `quantize` and `dequantize`."""
    macs_per_second: float | None = None
    slowest_scopes: list[Timing] = field(default_factory=list)
    seconds_by_backend: dict[str, float] = field(default_factory=dict)
    transfers: list[Timing] = field(default_factory=list)
    """By type, the timed operations that only copy between backends."""
    unplaced_seconds: float | None = None
    """The time in the profile that belongs to no operation of this model."""
    run_groups: list[RunGroup] = field(default_factory=list)
    macs_is_bound: bool = False
    """Whether a loop counts by the most trips that it can make."""
    macs_formula: str | None = "0"
    """The exact total in Python's arithmetic, of all that could be counted."""
    read_bytes: int | None = None
    """What one run must read: its inputs and weights. None where it rests on a symbol."""
    read_bytes_formula: str | None = None
    symbols: dict[str, str] = field(default_factory=dict)
    """The model's name for each symbol in the formulas."""
    default_sizes: dict[str, int] = field(default_factory=dict)
    """For each symbol, the size at which the shares and the MACs of parts are given."""

    __repr__ = short_repr


def summarize(module: Module, *, top: int = 10) -> Summary:
    """Return the module's totals, with the `top` costliest and slowest operations."""
    with paused_collector():
        module = with_shapes(module, for_costs=True)
        return summary_with(module, Costs(module), top)


def summary_with(module: Module, costs: Costs, top: int) -> Summary:
    """Return `summarize`, for a caller that has worked out the costs."""
    operations = [operation for graph in module.graphs for operation in graph.operations]
    by_backend: dict[str, list[str]] = {}
    for operation in operations:
        if operation.backend is not None:
            by_backend.setdefault(operation.backend, []).append(operation.type)
    backends = _ranked({name: len(types) for name, types in by_backend.items()})
    times = Times(module, costs)
    elsewhere = {backend for timed in times.unplaced if (backend := timed.operation.backend)}
    summary = Summary(
        format=module.format,
        graphs=len(module.graphs),
        inputs=module.main.inputs,
        outputs=module.main.outputs,
        operations=len(operations),
        types=_ranked(operation.type for operation in operations),
        backends=backends,
        types_by_backend={name: _ranked(by_backend[name]) for name in backends},
        fallbacks=_ranked(
            operation.type
            for graph in module.graphs
            for operation in _fallbacks(graph, costs.dialect, backends.keys() | elsewhere)
        ),
        crossings=_crossings(module) if backends else [],
        weights=_weights(module, costs),
        phases=_ranked(phase for graph in module.graphs for phase in _phases(graph)),
        conversions=_conversions(module, costs.dialect),
    )
    _add_costs(summary, module, costs, top)
    _add_times(summary, module, times, costs.dialect, top)
    return summary


def _ranked(names: Iterable[str] | Mapping[str, int]) -> dict[str, int]:
    """Return the counts of the names, or the counts that are given, largest first."""
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))


def _phases(graph: Graph) -> list[str]:
    operations = graph.operations
    if not any(operation.phase or operation.backward_step is not None for operation in operations):
        return []
    return [phase for operation in operations for phase in phases(graph, operation)]


def _fallbacks(graph: Graph, dialect: Dialect, backends: set[str]) -> list[Operation]:
    """A delegate is a backend that runs a whole subgraph, or an opaque payload, in one call."""
    if last_resorts := set(filter(dialect.is_fallback_backend, backends)):
        return [
            operation
            for operation, meaning in zip(graph.operations, dialect.meanings(graph), strict=True)
            if operation.backend in last_resorts
            and len(backends) > len(last_resorts)
            and not _is_transfer(meaning)
        ]
    delegates = {
        operation.backend
        for operation in graph.operations
        if operation.backend and _is_delegated(operation, dialect)
    }
    others = backends - delegates if delegates else ()
    return [operation for operation in graph.operations if operation.backend in others]


def _is_delegated(operation: Operation, dialect: Dialect) -> bool:
    if CALL not in operation.subgraphs:
        return "payload" in operation.attrs
    callee = dialect.module.graph(operation.subgraphs[CALL])
    return not (callee and dialect.is_kernel(callee))


def _is_transfer(meaning: Rule | None) -> bool:
    return isinstance(meaning, Movement) and meaning.is_transfer


def _crossings(module: Module) -> list[Crossing]:
    crossings: dict[tuple[str, str], Crossing] = {}
    for graph in module.graphs:
        index = Index(graph)
        transfers = set()
        for position, operation in enumerate(graph.operations):
            for read in data_reads(operation):
                writer = index.producer(read, position)
                source = None if writer is None else graph.operations[writer].backend
                if source and operation.backend and source != operation.backend:
                    transfers.add((source, operation.backend, read, writer))
        for source, target, read, _ in transfers:
            crossing = crossings.setdefault((source, target), Crossing(source, target))
            size = byte_size(index.operands[read]) if read in index.operands else None
            crossing.tensors += 1
            crossing.bytes += size or 0
            crossing.unsized += size is None
    return [crossings[key] for key in sorted(crossings)]


def _weights(module: Module, costs: Costs) -> list[Weights]:
    by_dtype: dict[str | None, Weights] = {}
    for (graph, operand), *_ in stored_weights(module):
        size, narrow = byte_size(operand), costs.packed.get((graph.name, operand.id))
        weights = by_dtype.setdefault(narrow or operand.dtype, Weights(narrow or operand.dtype))
        weights.tensors += 1
        if bits := element_bits(narrow):
            weights.elements += int((size or 0) * 8 // bits)
        else:
            weights.elements += element_count(true_shape(operand)) or 0
        weights.bytes += size or 0
        weights.unsized += size is None
    return sorted(by_dtype.values(), key=lambda weights: (-weights.bytes, weights.dtype or ""))


def _conversions(module: Module, dialect: Dialect) -> dict[str, int]:
    """A cast to the type that its input already has converts nothing."""
    kinds: Counter[str] = Counter()
    for graph in module.graphs:
        dtypes = None
        for operation, meaning in zip(graph.operations, dialect.meanings(graph), strict=True):
            if isinstance(meaning, Conversion):
                dtypes = dtypes or dialect.dtypes(graph)
                ends = [dtypes.get(end) for end in operation.inputs[:1] + operation.outputs[:1]]
                if not isinstance(meaning, Cast) or None in ends or len(set(ends)) > 1:
                    kinds[meaning.kind] += 1
    return _ranked(kinds)


def _add_costs(summary: Summary, module: Module, costs: Costs, top: int) -> None:
    products = []
    by_type: Counter[str] = Counter()
    by_dtype: Counter[str] = Counter()
    formulas: list[Size] = []
    read = bytes_read(module, costs)
    names = identifiers(costs.symbols | symbols_of(read or 0))
    text = cache(partial(formula_text, names=names))
    for graph in filterfalse(costs.dialect.is_variant, module.graphs):
        for position, dtype in costs.dtypes[graph.name].items():
            operation, formula = graph.operations[position], costs.formulas[graph.name][position]
            products.append(
                ProductCost(operation.type, graph.name, operation.id, dtype, None, None)
            )
            if formula is not None:
                formulas.append(formula := formula * costs.run_formulas[graph.name])
                products[-1].macs = macs = costs.at_default(formula)
                products[-1].macs_formula = text(formula)
                by_type[operation.type] += macs
                by_dtype[dtype or UNKNOWN_DTYPE] += macs
    total = by_type.total()
    for product in products if total and costs.has_shares else ():
        product.share = None if product.macs is None else product.macs / total
    summary.macs_is_bound = bool(costs.bounded)
    summary.macs_unknown = sum(types.total() for types in costs.unknown.values())
    whole = None if summary.macs_unknown and not any(formulas) else expressions.total(formulas)
    summary.macs, summary.macs_formula = _number(whole), None if whole is None else text(whole)
    summary.read_bytes, summary.read_bytes_formula = (
        _number(read),
        None if read is None else text(read),
    )
    summary.symbols = {identifier: name for name, identifier in names.items()}
    summary.default_sizes = {names[name]: costs.at_default(symbol(name)) for name in names}
    summary.macs_by_type, summary.macs_by_dtype = _ranked(by_type), _ranked(by_dtype)
    counted = (product for product in products if product.macs)
    summary.costliest_operations = nlargest(top, counted, key=lambda product: product.macs or 0)
    summary.products_by_dtype = _ranked(product.dtype or UNKNOWN_DTYPE for product in products)
    has_integers = any(product.dtype and not is_float(product.dtype) for product in products)
    if has_integers or "quantize" in summary.conversions:
        in_float = [product for product in products if is_float(product.dtype)]
        summary.float_products = sorted(in_float, key=lambda product: -(product.macs or 0))


def _number(size: Size | None) -> int | None:
    return size if isinstance(size, int) else None


def _add_times(summary: Summary, module: Module, times: Times, dialect: Dialect, top: int) -> None:
    summary.unplaced_seconds, summary.run_groups = unplaced_seconds(module), module.run_groups
    if not (times.timed or times.unplaced):
        return
    summary.seconds = times.total
    summary.macs_per_second = times.whole().macs_per_second
    summary.slowest_operations = times.slowest(top)
    summary.slowest_types = times.by(attrgetter("type"))[:top]
    summary.slowest_scopes = times.by(layer_of)[:top]
    by_backend = times.by(attrgetter("backend"), unplaced=True)
    summary.seconds_by_backend = {timing.type: timing.seconds for timing in by_backend}
    summary.transfers = times.by(
        unplaced=True,
        key=lambda operation: operation.type if _is_transfer(dialect.rule(operation)) else None,
    )
