"""What each operation costs in multiply-accumulates, in what precision, and how often it runs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from irdump.model import Graph, Module, Operand, byte_size, element_bits
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES, call_graph
from irdump.model.walks import postorder
from irdump.operators import dialect_of
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Dequantize, Gather, Other, Product, Rearrangement

# Nested loops and calls multiply, and a damaged file may claim any count.
_MOST_RUNS = 1 << 62
_FURTHEST_CONVERSION = 8
# What has MACs, or may read packed weights.
_OF_NOTE = Product | Gather | Other


class CallSite(NamedTuple):
    """The operation at `position` runs the graph `callee` so many times."""

    position: int
    callee: str
    times: int


class Costs:
    """The costs of a module's operations, by the name of their graph and their position in it."""

    def __init__(self, module: Module) -> None:
        self.dialect = dialect_of(module)
        self.macs: dict[str, list[int | None]] = {}
        """For one run of the operation, without its subgraphs. None where it is not known."""
        self.dtypes: dict[str, dict[int, str | None]] = {}
        """The precision of each product."""
        self.unknown: dict[str, Counter[str]] = {}
        """For each reason that `Unknown` gives, the types that it kept from being counted."""
        self.sites: dict[str, list[CallSite]] = {}
        """Calls that would close a cycle are left out."""
        self.runs: dict[str, int] = {}
        """How often each graph runs when every graph that nothing calls runs once."""
        self.unstated: set[str] = set()
        """The graphs with products in or under them that count once for want of a stated count."""
        self.bounded: set[str] = set()
        """Those that count by the most runs that they can have."""
        self.packed: dict[tuple[str, int], str] = {}
        """By graph and id, the narrow type of each weight that is packed into wider integers."""

        callees = call_graph(module)
        by_name = module.graphs_by_name()
        self.graphs = [by_name[name] for name in postorder(callees, callees.__getitem__)][::-1]
        """Callers come before what they call."""
        costly: set[str] = set()
        for graph in reversed(self.graphs):
            self._count(graph, costly)
        for graph in self.graphs:
            runs = self.runs.setdefault(graph.name, int(not self.dialect.is_variant(graph)))
            for _, callee, times in self.sites[graph.name]:
                self.runs[callee] = min(self.runs.get(callee, 0) + runs * times, _MOST_RUNS)

    @property
    def has_shares(self) -> bool:
        """Whether most of what may have MACs was counted, so that shares of the total mean much."""
        counted = sum(map(bool, chain.from_iterable(self.macs.values())))
        return counted >= sum(types.total() for types in self.unknown.values())

    def _count(self, graph: Graph, costly: set[str]) -> None:
        dialect = self.dialect
        macs: list[int | None] = [0] * len(graph.operations)
        dtypes: dict[int, str | None] = {}
        sites = []
        known: Mapping[int | None, str | None] = {}
        operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
        for position, meaning in enumerate(dialect.meanings(graph)):
            operation = graph.operations[position]
            if meaning and not isinstance(meaning, _OF_NOTE) and not operation.subgraphs:
                continue
            call = Call(graph, operation, operands)
            for at, dtype in dialect.packed(call).items():
                if (weight := call.input(at)) and (element_bits(weight.dtype) or 0) >= 8:
                    self.packed[graph.name, weight.id] = dtype
            try:
                if meaning is None:
                    raise Unknown("operator")
                if isinstance(meaning, Product):
                    known = known or dialect.dtypes(graph)
                    dtypes[position] = precision(dialect, call, meaning, known)
                    macs[position] = meaning.macs(call)
            except Unknown as unknown:
                macs[position] = None
                self.unknown.setdefault(unknown.reason, Counter())[operation.type] += 1
            for role, callee in operation.subgraphs.items():
                if callee in self.sites:
                    times, is_stated, is_bound = dialect.runs(call, meaning, role)
                    sites.append(CallSite(position, callee, times))
                    if callee in costly and not is_stated:
                        self.unstated.add(callee)
                    elif callee in costly and is_bound:
                        self.bounded.add(callee)
        self.macs[graph.name], self.dtypes[graph.name], self.sites[graph.name] = macs, dtypes, sites
        if dtypes or any(site.callee in costly for site in sites):
            costly.add(graph.name)


def precision(
    dialect: Dialect, call: Call, product: Product, dtypes: Mapping[int | None, str | None]
) -> str | None:
    """Return the dtype that a product is computed in, as `f32/u4` if a weight has under 8 bits.

    Where all its factors were dequantised just before, a runtime multiplies the integers, so it
    counts by those. One factor in float makes it a float product.
    """
    factors = [factor for position in product.factors if (factor := call.input(position))]
    sources = [_before_dequantizing(dialect, call, factor) for factor in factors]
    quantized = [dtypes.get(source.id) for source in sources if source]
    stated = [dtypes.get(factor.id) for factor in factors]
    if factors and len(quantized) == len(factors):
        computed = _widest(quantized)
    else:
        computed = dialect.precision(call, product) or _widest(stated)
    stored = [*dialect.packed(call).values(), *quantized, *stated]
    narrow = next((dtype for dtype in stored if 0 < (element_bits(dtype) or 8) < 8), computed)
    return computed if narrow == computed else f"{computed or '?'}/{narrow}"


def _widest(dtypes: list[str | None]) -> str | None:
    known = [dtype for dtype in dtypes if dtype]
    return max(known, key=lambda dtype: (is_float(dtype), element_bits(dtype) or 0), default=None)


def _before_dequantizing(dialect: Dialect, call: Call, operand: Operand | None) -> Operand | None:
    """Return the quantised tensor that the operand stands for, or None."""
    for _ in range(_FURTHEST_CONVERSION):
        producer = operand and call.graph.producer(operand.id)
        if not producer:
            break
        call = Call(call.graph, producer, call.operands)
        meaning = dialect.meaning(call)
        if isinstance(meaning, Dequantize):
            return call.input(0)
        operand = call.input(meaning.data) if isinstance(meaning, Rearrangement) else None
    return None


def stored_weights(module: Module) -> Iterator[list[tuple[Graph, Operand]]]:
    """Yield each stored weight or constant once, as the list of the operands that share it."""
    shared: dict[str, list[tuple[Graph, Operand]]] = {}
    for graph in module.graphs:
        for operand in graph.operands:
            if operand.role not in CONSTANT_ROLES or operand.view_of is not None:
                continue
            if operand.storage is None:
                yield [(graph, operand)]
            else:
                shared.setdefault(operand.storage, []).append((graph, operand))
    # Some may be parts of the whole, so the largest goes first.
    for sharers in shared.values():
        yield sorted(sharers, key=lambda sharer: -(byte_size(sharer[1]) or 0))
