"""The report of `memory`."""

from collections.abc import Iterator

from irdump.analysis.memory import GraphMemory, Memory
from irdump.dumpers.reports.tables import Table, format_bytes
from irdump.model import Graph, Module
from irdump.notation.full import GraphText, format_operand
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
    bound = "at least " if figures.unsized else ""
    lines = [f"graph {quote(graph.name)}", f"peak       {bound}{format_bytes(figures.peak_bytes)}"]
    if figures.peak_operation is not None and (
        operation := graph.operation(figures.peak_operation)
    ):
        name = f" named {quote(operation.name)}" if operation.name else ""
        lines.append(f"at         {graph.derived(GraphText).call(operation)}{name}")
    lines.append(f"constants  {format_bytes(figures.constant_bytes)}, counted apart")
    if figures.unsized:
        lines += [
            f"unsized    {counted(figures.unsized, 'tensor')}, so the peak is a lower bound",
            "           give dimensions with --dim NAME=SIZE, or --dim '?=SIZE' for unnamed ones,",
            "           and missing types with --infer-shapes (ONNX) or --model (onert)",
        ]
    yield "\n".join(lines)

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


def _at(operation_id: int | None) -> str:
    return "" if operation_id is None else f"@{operation_id}"


def _waste(waste: int | None, size: int | None) -> str | None:
    if waste is None or not size or abs(waste) >= 1 << 64:
        return None if waste is None else f"{waste:,}"
    return f"{waste:,} ({waste / size:.0%})"
