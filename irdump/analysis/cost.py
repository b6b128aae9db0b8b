"""What each operation costs in multiply-accumulates, in what precision, and how often it runs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from irdump.analysis.default_sizes import at_sizes, default_sizes
from irdump.model import Graph, Module, Operand, byte_size, element_bits
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES, call_graph
from irdump.model.walks import postorder
from irdump.operators import dialect_of
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect
from irdump.operators.expressions import Size, symbol, symbols_of, total
from irdump.operators.meanings import Dequantize, Gather, Other, Product, Rearrangement
from irdump.operators.size_text import is_open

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
    """At the default sizes."""
    formula: Size


class Costs:
    """The costs of a module's operations, by the name of their graph and their position in it.

    The module should have been through `with_shapes`.
    """

    def __init__(self, module: Module) -> None:
        self.dialect = dialect_of(module)
        self.formulas: dict[str, list[Size | None]] = {}
        """The MACs of one run of an operation, without its subgraphs. None where not known."""
        self.macs: dict[str, list[int | None]] = {}
        """The same at the default sizes."""
        self.symbols: set[str] = set()
        """Those that the formulas rest on."""
        self.dtypes: dict[str, dict[int, str | None]] = {}
        """The precision of each product."""
        self.unknown: dict[str, Counter[str]] = {}
        """For each reason that `Unknown` gives, the types that it kept from being counted."""
        self.sites: dict[str, list[CallSite]] = {}
        """Calls that would close a cycle are left out."""
        self.run_formulas: dict[str, Size] = {}
        """How often each graph runs when every graph that nothing calls runs once."""
        self.runs: dict[str, int] = {}
        """The same at the default sizes."""
        self.unstated: set[str] = set()
        """The graphs with products in or under them that count once for want of a stated count."""
        self.bounded: set[str] = set()
        """Those that count by the most runs that they can have."""
        self.packed: dict[tuple[str, int], str] = {}
        """By graph and id, the narrow type of each weight that is packed into wider integers."""

        self._at_default: dict[Size, int] = {}

        callees = call_graph(module)
        by_name = module.graphs_by_name()
        self.graphs = [by_name[name] for name in postorder(callees, callees.__getitem__)][::-1]
        """Callers come before what they call."""
        costly: set[str] = set()
        for graph in reversed(self.graphs):
            self._count(graph, costly)
        callers: dict[str, list[Size]] = {}
        for graph in self.graphs:
            runs = total(callers.get(graph.name, [int(not self.dialect.is_variant(graph))]))
            self.runs[graph.name] = min(self.at_default(runs), _MOST_RUNS)
            is_kept = self.runs[graph.name] < _MOST_RUNS and not is_open(runs)
            self.run_formulas[graph.name] = runs if is_kept else self.runs[graph.name]
            for site in self.sites[graph.name]:
                callers.setdefault(site.callee, []).append(
                    self.run_formulas[graph.name] * site.formula
                )

    @cached_property
    def default_sizes(self) -> dict[str, int]:
        return default_sizes(self.dialect.module)

    @property
    def sizes(self) -> dict[str, int]:
        """The default size of each symbol that the MACs rest on."""
        known = self.default_sizes if self.symbols else {}
        names = [*filter(self.symbols.__contains__, known), *sorted(self.symbols - known.keys())]
        return {name: self.at_default(symbol(name)) for name in names}

    def at_default(self, size: Size) -> int:
        """Return what a formula comes to at the default sizes."""
        if isinstance(size, int):
            return size
        if size not in self._at_default:
            self._at_default[size] = at_sizes(size, self.default_sizes)
        return self._at_default[size]

    @property
    def has_shares(self) -> bool:
        """Whether most of what may have MACs was counted, so that shares of the total mean much."""
        counted = sum(map(bool, chain.from_iterable(self.formulas.values())))
        return counted >= sum(types.total() for types in self.unknown.values())

    def _count(self, graph: Graph, costly: set[str]) -> None:
        dialect = self.dialect
        macs: list[Size | None] = [0] * len(graph.operations)
        dtypes: dict[int, str | None] = {}
        sites = []
        known: Mapping[int | None, str | None] = {}
        operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
        meanings, firsts = dialect.meanings(graph), dialect.first_alike(graph)
        # A product's precision then depends on more than its own operands.
        is_quantized = Dequantize in set(map(type, meanings))
        for position, meaning in enumerate(meanings):
            operation, first = graph.operations[position], firsts[position]
            if meaning and not isinstance(meaning, _OF_NOTE) and not operation.subgraphs:
                continue
            if first in dtypes and macs[first] is not None and not (is_quantized or self.packed):
                macs[position], dtypes[position] = macs[first], dtypes[first]
                continue
            call = Call(graph, operation, operands)
            for weight_id, coding in dialect.codings(call).items():
                weight = operands.get(weight_id)
                if coding.packed and weight and (element_bits(weight.dtype) or 0) >= 8:
                    self.packed[graph.name, weight.id] = coding.packed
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
                    sites.append(CallSite(position, callee, self.at_default(times), times))
                    self.symbols.update(symbols_of(times) if callee in costly else ())
                    if callee in costly and not is_stated:
                        self.unstated.add(callee)
                    elif callee in costly and is_bound:
                        self.bounded.add(callee)
        self.formulas[graph.name], self.dtypes[graph.name] = macs, dtypes
        self.macs[graph.name] = [None if at is None else self.at_default(at) for at in macs]
        self.sites[graph.name] = sites
        self.symbols.update(*(symbols_of(formula) for formula in set(macs) if formula))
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
    stored = [*(coding.packed for coding in dialect.codings(call).values()), *quantized, *stated]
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
