"""The report of `memory`."""

from collections.abc import Iterator

from irdump.analysis.memory.caches import Cache
from irdump.analysis.memory.peaks import ArenaMemory, GraphMemory, Lifetime, Memory, at_peak
from irdump.dumpers.reports.formulas import sizes_text
from irdump.dumpers.reports.tables import Table, format_bytes
from irdump.model import Graph, Module, Operand, element_bits, true_shape
from irdump.model.scopes import folded_names
from irdump.notation.full import format_operand
from irdump.notation.literals import counted, format_type, quote
from irdump.notation.short import short_text
from irdump.operators import dialect_of
from irdump.operators.dialect import Dialect
from irdump.operators.sharing import Element, Path
from irdump.operators.size_text import stated_size

# With these the report fits one screen.
_MOST_ARENAS, _MOST_GRAPHS = 6, 5
_MOST_LIVE, _FEWEST_LIVE = 20, 10
_LONGEST_NAME, _LONGEST_LIST = 100, 72
_FEWEST_FOLDED = 3


def details(
    memory: Memory, module: Module, every_tensor: bool, typing_flag: str | None
) -> Iterator[Table | str]:
    """Yield the first graph's peak, the arenas, what is live there, and the other graphs' peaks.

    `typing_flag` is the option that would give the module more types, if its format has one.
    """
    opening = "An estimate of tensor memory, without alignment or what the source does not list."
    if memory.default_sizes:
        opening += f"\nIt is for {sizes_text(memory.default_sizes)}. --dim NAME=SIZE sets a size."
    yield opening
    graphs = module.graphs_by_name()
    tensors = _Tensors(dialect_of(module))
    first, *rest = memory.graphs
    others = [figures for figures in rest if not figures.is_kernel]
    arenas = _arenas(memory.arenas, len(memory.arenas) if every_tensor else _MOST_ARENAS)
    heading = _heading(graphs[first.name], first, memory.guessed_size, typing_flag)
    yield f"{heading}\n{_cache(memory.cache)}" if memory.cache else heading
    yield arenas
    if every_tensor:
        yield tensors.table(graphs[first.name], first.lifetimes, "tensor")
        for figures in others:
            yield _heading(graphs[figures.name], figures, memory.guessed_size, typing_flag)
            yield tensors.table(graphs[figures.name], figures.lifetimes, "tensor")
    else:
        peaks = _other_graphs(others)
        room = max(_FEWEST_LIVE, _MOST_LIVE - len(arenas.rows[1:]) - len(peaks.rows))
        if first.peak_bytes or not first.unsized:
            yield tensors.table(graphs[first.name], at_peak(first), "live at the peak", room)
        yield peaks
    if first.saved:
        yield from _saved(graphs[first.name], first, None if every_tensor else _FEWEST_LIVE)
    if kernels := len(rest) - len(others):
        yield f"Left out: {counted(kernels, 'graph')} inside kernels, whose values take no memory."


def _saved(graph: Graph, figures: GraphMemory, most: int | None) -> Iterator[Table | str]:
    sizes = [saved.bytes for saved in figures.saved]
    total = f"{'at least ' * (None in sizes)}{format_bytes(sum(filter(None, sizes)))}"
    yield f"saved for the backward pass: {counted(len(sizes), 'tensor')}, {total}"
    rows: list[tuple[object, ...]] = [
        (saved.bytes, format_operand(graph, saved.operand), saved.scope or "", saved.location or "")
        for saved in figures.saved[:most]
    ]
    if rest := sizes[len(rows) :]:
        rows.append((sum(filter(None, rest)), f"and {len(rest):,} more; see --lifetimes", "", ""))
    yield Table(("bytes ", "saved", "scope", "source"), rows)


def _heading(
    graph: Graph, figures: GraphMemory, guessed_size: int | None, typing_flag: str | None
) -> str:
    lines = [f"graph {quote(graph.name)}"]
    if figures.is_kernel:
        return f"{lines[0]}\nis the inside of a kernel, and its values take no memory"
    is_known = bool(figures.peak_bytes or not figures.unsized)
    peak = f"{'at least ' if figures.unsized else ''}{format_bytes(figures.peak_bytes)}"
    if guessed_size is not None:
        peak += f", a guess that rests on --dim '?={guessed_size}'"
    lines.append(f"peak       {peak if is_known else 'unknown'}")
    if padding := figures.padding_bytes:
        share = f"{padding / figures.peak_bytes:.0%}"
        lines.append(
            f"           {format_bytes(padding)} of it, {share}, is padding to whole tiles"
        )
    if figures.foldable_bytes * 100 > figures.peak_bytes:
        lines.append(
            f"           {format_bytes(figures.foldable_bytes)} of it is computed from constants"
            " alone; --fold-constants counts that apart"
        )
    operation = None if figures.peak_operation is None else graph.operation(figures.peak_operation)
    if operation and is_known:
        name = f" named {quote(operation.name)}" if operation.name else ""
        lines.append(f"at         @{operation.id}_{operation.type}{name}")
        lines += [f"scope      {figures.peak_scope}"] if figures.peak_scope else []
        lines += [f"source     {figures.peak_location}"] if figures.peak_location else []
    lines.append(f"constants  {format_bytes(figures.constant_bytes)}, counted apart")
    if figures.contradicted:
        lines.append(f"warning    {contradiction(graph, figures)}")
    if figures.unsized:
        lines.append(
            f"unsized    {counted(figures.unsized, 'tensor')}, so any peak is a lower bound"
        )
        unsized = (
            graph.operand(lifetime.operand)
            for lifetime in figures.lifetimes
            if lifetime.bytes is None
        )
        lines += [
            f"           {remedy}" for remedy in _remedies(list(filter(None, unsized)), typing_flag)
        ]
    return "\n".join(lines)


def _cache(cache: Cache) -> str:
    total = "of unknown size" if cache.bytes is None else format_bytes(cache.bytes)
    text = f"KV cache   {total}, in {counted(len(cache.operands), 'tensor')}"
    if cache.bytes and cache.bytes_per_token:
        tokens = counted(cache.bytes // cache.bytes_per_token, "token")
        text += f"\n           {format_bytes(cache.bytes_per_token)} for each of {tokens}"
    return text


def contradiction(graph: Graph, figures: GraphMemory) -> str:
    """Return the warning for a graph with stated shapes that inference contradicts."""
    more = f" and {len(figures.contradicted) - 1:,} more" if figures.contradicted[1:] else ""
    first = format_operand(graph, figures.contradicted[0])
    return f"inference contradicts the stated shape of {first}{more}; the inferred one is counted"


def _remedies(unsized: list[Operand], typing_flag: str | None) -> Iterator[str]:
    """Yield the ways to size the tensors, the sure ones first."""
    dimensions = {size for operand in unsized for size in true_shape(operand) or ()}
    if any(operand.dtype is None or true_shape(operand) is None for operand in unsized):
        remedy = f"; give {typing_flag}" if typing_flag else ""
        yield f"the file leaves out dtypes or shapes{remedy}"
    if any(stated_size(size) is None for size in dimensions):
        yield "as a last resort, guess one size for all unnamed dimensions with --dim '?=SIZE'"
    dtypes = {operand.dtype for operand in unsized if not element_bits(operand.dtype)}
    if odd := sorted(short_text(dtype, _LONGEST_NAME) for dtype in dtypes if dtype):
        listed = ", ".join([*odd[:4], "..."] if odd[4:] else odd)
        yield f"some dtypes have no known width ({listed}); numeric ones are like f32 and i8"


class _Tensors:
    """Makes the tables of lifetimes, in which an array of a tuple has a row of its own."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.tuples: dict[str | None, dict[Path, Element]] = {}

    def table(
        self, graph: Graph, lifetimes: list[Lifetime], title: str, most: int | None = None
    ) -> Table:
        """With `most`, equal tensors share a row, and there are no more rows than that."""
        groups = [[one] for one in lifetimes] if most is None else self._folded(graph, lifetimes)
        rows = [self._row(graph, same) for same in groups[:most]]
        if rest := [lifetime for same in groups[len(rows) :] for lifetime in same]:
            total = sum(lifetime.bytes or 0 for lifetime in rest)
            padding = sum(lifetime.padding_bytes for lifetime in rest)
            rows.append([total, padding, "", f"and {len(rest):,} more; see --lifetimes"])
        if any(row[1] for row in rows):
            return Table(("bytes ", "padding ", "steps", title), rows)
        return Table(("bytes ", "steps", title), [[size, *others] for size, _, *others in rows])

    def _folded(self, graph: Graph, lifetimes: list[Lifetime]) -> list[list[Lifetime]]:
        """Return the tensors with those of one type together, and the most bytes first."""
        equal: dict[object, list[Lifetime]] = {}
        for lifetime in lifetimes:
            equal.setdefault((lifetime.bytes, self._type(graph, lifetime)), []).append(lifetime)
        groups = [same for same in equal.values() if len(same) >= _FEWEST_FOLDED]
        groups += [[one] for same in equal.values() if len(same) < _FEWEST_FOLDED for one in same]
        return sorted(groups, key=lambda same: (-(same[0].bytes or 0) * len(same), same[0].operand))

    def _row(self, graph: Graph, same: list[Lifetime]) -> list[object]:
        first = same[0]
        label = self._label(graph, first)
        if same[1:]:
            operands = filter(None, (graph.operand(lifetime.operand) for lifetime in same))
            listed = ", ".join(folded_names(names := [at.name or "" for at in operands]))
            if len(listed) > _LONGEST_LIST or not all(names):
                listed = ", ".join(dict.fromkeys(f"%{lifetime.operand}" for lifetime in same))
            listed = short_text(listed, _LONGEST_LIST)
            label = f"{len(same):,} x {self._type(graph, first)}: {listed}"
        steps = f"{min(life.first for life in same)}..{max(life.last for life in same)}"
        padding = sum(lifetime.padding_bytes for lifetime in same)
        return [first.bytes and first.bytes * len(same), padding, steps, label]

    def _type(self, graph: Graph, lifetime: Lifetime) -> str:
        operand = graph.operand(lifetime.operand) or Operand(lifetime.operand)
        if lifetime.element is None:
            return format_type(operand.dtype, true_shape(operand))
        if operand.dtype not in self.tuples:
            elements = self.dialect.elements(operand) or ()
            self.tuples[operand.dtype] = {element.path: element for element in elements}
        _, dtype, shape, *_ = self.tuples[operand.dtype][tuple(lifetime.element)]
        return format_type(dtype, shape)

    def _label(self, graph: Graph, lifetime: Lifetime) -> str:
        """Return `%3: f32[8] "name"`, or `%3{1}: f32[8] "name"` for an element."""
        operand = graph.operand(lifetime.operand)
        if operand is None or lifetime.element is None:
            return format_operand(graph, lifetime.operand)
        name = "" if operand.name is None else f" {quote(operand.name)}"
        path = ",".join(map(str, lifetime.element))
        return f"%{operand.id}{{{path}}}: {self._type(graph, lifetime)}{name}"


def _arenas(arenas: list[ArenaMemory], most: int) -> Table:
    """Return a row for each arena or, where there are too many, for the largest and the sum."""
    is_cut = len(arenas) > most
    shown = sorted(arenas, key=lambda arena: -(arena.size or 0))[: most - 2] if is_cut else arenas
    rows: list[tuple[object, ...]] = [
        (quote(arena.name), arena.size, arena.without_reuse, arena.lower_bound, _waste(arena))
        for arena in shown
    ]
    if is_cut:
        total = sum(arena.size or 0 for arena in arenas)
        rest = total - sum(arena.size or 0 for arena in shown)
        rows.append((f"and {len(arenas) - len(shown):,} more; see --lifetimes", rest, "", "", ""))
        rows.append(("all", total, "", "", ""))
    return Table(("arena", "size ", "without reuse", "lower bound", "waste "), rows)


def _waste(arena: ArenaMemory) -> str | None:
    waste = arena.waste
    if waste is None or not arena.size or abs(waste) >= 1 << 64:
        return None if waste is None else f"{waste:,}"
    return f"{waste:,} ({waste / arena.size:.0%})"


def _other_graphs(graphs: list[GraphMemory]) -> Table:
    """Return a row for each graph or, where there are too many, for those that peak highest."""
    is_cut = len(graphs) > _MOST_GRAPHS
    shown = sorted(graphs, key=lambda graph: -graph.peak_bytes) if is_cut else graphs
    rows: list[tuple[object, ...]] = []
    for graph in shown[: _MOST_GRAPHS - is_cut]:
        at = "" if graph.peak_operation is None else f"@{graph.peak_operation}"
        rows.append((quote(graph.name), graph.peak_bytes, at, graph.unsized, graph.constant_bytes))
    if is_cut:
        rows.append((f"and {len(graphs) - len(rows):,} more", "", "", "", ""))
    header = ("other graphs (see --graph)", "peak bytes", "at ", "unsized", "constant bytes")
    return Table(header, rows)
