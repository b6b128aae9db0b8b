"""The report of `memory`."""

from collections.abc import Iterator

from irdump.analysis.memory.peaks import GraphMemory, Memory
from irdump.dumpers.reports.tables import Table, format_bytes
from irdump.model import Graph, Module, Operand, element_bits
from irdump.notation.full import format_operand
from irdump.notation.literals import counted, quote

_MOST_LIVE_SHOWN = 20


def details(memory: Memory, module: Module, every_tensor: bool) -> Iterator[Table | str]:
    """The main graph in full, a row for each other graph, and a row for each arena."""
    yield "An estimate of tensor memory, without alignment or what the source does not list."
    shown = len(module.graphs) if every_tensor else 1
    for graph, figures in zip(module.graphs[:shown], memory.graphs, strict=False):
        yield from _graph(graph, figures, every_tensor)
    yield Table(
        ("other graphs", "peak bytes", "at ", "unsized", "constant bytes"),
        [
            (quote(g.name), g.peak_bytes, _at(g.peak_operation), g.unsized, g.constant_bytes)
            for g in memory.graphs[shown:]
        ],
    )
    yield Table(
        ("arena", "size ", "without reuse", "lower bound", "waste "),
        [
            (quote(a.name), a.size, a.without_reuse, a.lower_bound, _waste(a.waste, a.size))
            for a in memory.arenas
        ],
    )


def _graph(graph: Graph, figures: GraphMemory, every_tensor: bool) -> Iterator[Table | str]:
    is_known = bool(figures.peak_bytes or not figures.unsized)
    peak = f"{'at least ' if figures.unsized else ''}{format_bytes(figures.peak_bytes)}"
    lines = [f"graph {quote(graph.name)}", f"peak       {peak if is_known else 'unknown'}"]
    operation = None if figures.peak_operation is None else graph.operation(figures.peak_operation)
    if operation and is_known:
        name = f" named {quote(operation.name)}" if operation.name else ""
        lines.append(f"at         @{operation.id}_{operation.type}{name}")
    lines.append(f"constants  {format_bytes(figures.constant_bytes)}, counted apart")
    if figures.unsized:
        lines.append(
            f"unsized    {counted(figures.unsized, 'tensor')}, so any peak is a lower bound"
        )
        unsized = (graph.operand(each.operand) for each in figures.lifetimes if each.bytes is None)
        lines += [f"           {remedy}" for remedy in _remedies(list(filter(None, unsized)))]
    yield "\n".join(lines)
    if not (is_known or every_tensor):
        return

    lifetimes = figures.lifetimes
    if not every_tensor:
        step = figures.peak_step
        at_peak = {each.operand: each for each in lifetimes if each.first <= step <= each.last}
        lifetimes = [at_peak[each] for each in figures.live[:_MOST_LIVE_SHOWN]]
    rows: list[tuple[object, ...]] = [
        (each.bytes, f"{each.first}..{each.last}", format_operand(graph, each.operand))
        for each in lifetimes
    ]
    if not every_tensor and len(figures.live) > _MOST_LIVE_SHOWN:
        rows.append(("", "", f"and {len(figures.live) - _MOST_LIVE_SHOWN} more; see --lifetimes"))
    yield Table(("bytes ", "steps", "tensor" if every_tensor else "live at the peak"), rows)


def _remedies(unsized: list[Operand]) -> Iterator[str]:
    dimensions = {each for operand in unsized for each in operand.shape or ()}
    if names := sorted(each for each in dimensions if isinstance(each, str)):
        yield f"give symbolic dimensions ({_some(names)}) with --dim NAME=SIZE"
    if None in dimensions:
        yield "give unnamed dimensions with --dim '?=SIZE'"
    if any(operand.dtype is None or operand.shape is None for operand in unsized):
        yield "give missing dtypes and shapes with --infer-shapes (ONNX) or --model (onert)"
    if dtypes := sorted({o.dtype for o in unsized if o.dtype and not element_bits(o.dtype)}):
        yield f"some dtypes have no known width ({_some(dtypes)}); numeric ones are like f32 and i8"


def _some(names: list[str]) -> str:
    return ", ".join([*names[:4], "..."] if names[4:] else names)


def _at(operation_id: int | None) -> str:
    return "" if operation_id is None else f"@{operation_id}"


def _waste(waste: int | None, size: int | None) -> str | None:
    if waste is None or not size or abs(waste) >= 1 << 64:
        return None if waste is None else f"{waste:,}"
    return f"{waste:,} ({waste / size:.0%})"
