"""The report of `summary`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irdump.analysis.summary import Crossing, Summary, Timing, Weights
from irdump.dumpers.reports.documents import plain
from irdump.dumpers.reports.tables import Table
from irdump.errors import IrdumpError
from irdump.model import Module
from irdump.notation.full import format_operand
from irdump.notation.literals import counted, quote

_MOST_ENDS_SHOWN = 20


def details(summary: Summary, module: Module) -> Iterator[Table | str]:
    origin = " ".join(filter(None, (module.format, module.producer and f"({module.producer})")))
    totals = f"{counted(summary.operations, 'operation')} in {counted(summary.graphs, 'graph')}"
    yield f"{origin}: {totals}" if origin else totals
    ends = [*_ends("input ", summary.inputs, module), *_ends("output", summary.outputs, module)]
    if ends:
        yield "\n".join(ends)
    yield Table(("type", "operations"), list(summary.types.items()))
    yield Table(
        ("backend", "operations", "types"),
        [
            (name, n, _counts(summary.types_by_backend[name]))
            for name, n in summary.backends.items()
        ],
    )
    if summary.fallbacks:
        count = counted(sum(summary.fallbacks.values()), "operation")
        yield f"{count} fell back from a delegate: {_counts(summary.fallbacks)}"
    yield Table(
        ("crossing", "tensors", "bytes "),
        [(f"{c.source} -> {c.target}", c.tensors, _bytes([c])) for c in summary.crossings],
    )
    groups = [(each.dtype, [each]) for each in summary.weights]
    yield Table(
        ("weights", "tensors", "elements", "bytes "),
        [
            (name, sum(w.tensors for w in group), sum(w.elements for w in group), _bytes(group))
            for name, group in groups + ([("all", summary.weights)] if groups[1:] else [])
        ],
    )
    yield Table(("phase", "operations"), list(summary.phases.items()))
    if summary.seconds is not None:
        yield f"total time {summary.seconds:.6f} s"
        header = ("seconds ", "share ", "FLOP/s ")
        yield Table(
            ("slowest types", "operations", *header),
            [(each.type, each.count, *_timing(each)) for each in summary.slowest_types],
        )
        yield Table(
            ("slowest operations", *header, "name"),
            [
                (f"@{each.operation}_{each.type}", *_timing(each), _name(each, module))
                for each in summary.slowest_operations
            ],
        )


def rows(summaries: Mapping[str, Summary], errors: Mapping[str, IrdumpError]) -> Table:
    header = ("file", "format", "graphs", "operations", "weight bytes ", "seconds ", "backends")
    table: list[tuple[object, ...]] = [
        (
            file,
            each.format,
            each.graphs,
            each.operations,
            _bytes(each.weights),
            "" if each.seconds is None else f"{each.seconds:.6f}",
            _counts(each.backends),
        )
        for file, each in summaries.items()
    ]
    return Table(header, table + [(file, "(unreadable)", *[""] * 5) for file in errors])


def records(
    summaries: Mapping[str, Summary], errors: Mapping[str, IrdumpError]
) -> list[dict[str, Any]]:
    read = [{"file": file, **plain(summary)} for file, summary in summaries.items()]
    return read + [{"file": file, "error": str(error)} for file, error in errors.items()]


def _ends(label: str, operand_ids: list[int | None], module: Module) -> Iterator[str]:
    for operand_id in operand_ids[:_MOST_ENDS_SHOWN]:
        yield f"{label} {format_operand(module.main, operand_id)}"
    if len(operand_ids) > _MOST_ENDS_SHOWN:
        yield f"{label} and {len(operand_ids) - _MOST_ENDS_SHOWN} more"


def _bytes(parts: Sequence[Crossing | Weights]) -> str:
    total = sum(each.bytes for each in parts)
    if not any(each.unsized for each in parts):
        return f"{total:,}"
    return f"at least {total:,}" if total else "?"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _timing(timing: Timing) -> tuple[str, str, str]:
    rate = "" if timing.flops_per_second is None else f"{timing.flops_per_second / 1e9:.3f} G"
    return f"{timing.seconds:.6f}", f"{timing.share:.1%}", rate


def _name(timing: Timing, module: Module) -> str:
    graph = next(each for each in module.graphs if each.name == timing.graph)
    operation = graph.operation(timing.operation or 0)
    name = quote(operation.name) if operation and operation.name else ""
    return name if graph is module.main else f"{name} in {quote(graph.name)}".lstrip()
