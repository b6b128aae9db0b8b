"""The report of `summary`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irdump.analysis.summary import Crossing, ProductCost, Summary, Weights
from irdump.analysis.timing import Timing
from irdump.dumpers.reports.documents import plain
from irdump.dumpers.reports.formulas import rounded_formula, sizes_text
from irdump.dumpers.reports.tables import Table, format_bytes, format_count, shown_runs
from irdump.errors import IrdumpError
from irdump.model import Module, RunGroup
from irdump.model.checkpoints import is_checkpoint
from irdump.model.scopes import folded_names, scope_text
from irdump.notation.full import format_operand
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_text
from irdump.operators.size_text import formula_size

_MOST_ENDS_SHOWN = 20
_MOST_GROUPS_SHOWN = 8
# By whether some operations could not be counted, and whether some loop may end early.
_BOUNDS = {
    (False, False): "",
    (True, False): "at least ",
    (False, True): "at most ",
    (True, True): "counted: ",
}


def details(summary: Summary, module: Module, caveats: list[str]) -> Iterator[Table | str]:
    origin = " ".join(filter(None, (module.format, module.producer and f"({module.producer})")))
    totals = f"{counted(summary.operations, 'operation')} in {counted(summary.graphs, 'graph')}"
    totals = "weights, with no graph" if is_checkpoint(module) else totals
    yield f"{origin}: {totals}" if origin else totals
    gradients = {at.id for at in module.main.operands if at.gradient_of is not None}
    outputs = [output for output in summary.outputs if output not in gradients]
    ends = [*_ends("input ", summary.inputs, module), *_ends("output", outputs, module)]
    if folded := len(summary.outputs) - len(outputs):
        ends.append(f"output {counted(folded, 'gradient')}")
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
        yield f"{count} fell back: {_counts(summary.fallbacks)}"
    yield Table(
        ("crossing", "tensors", "bytes "),
        [(f"{c.source} -> {c.target}", c.tensors, _bytes([c])) for c in summary.crossings],
    )
    groups = [(weights.dtype, [weights]) for weights in summary.weights]
    yield Table(
        ("weights", "tensors", "elements", "bytes "),
        [
            (name, sum(w.tensors for w in group), sum(w.elements for w in group), _bytes(group))
            for name, group in groups + ([("all", summary.weights)] if groups[1:] else [])
        ],
    )
    yield Table(("phase", "operations"), list(summary.phases.items()))
    yield from _costs(summary, module, caveats)
    yield from _precision(summary, module)
    yield from _times(summary, module)


def _costs(summary: Summary, module: Module, caveats: list[str]) -> Iterator[Table | str]:
    lines = caveats.copy()
    total, sizes = sum(summary.macs_by_type.values()), summary.default_sizes
    bound = _BOUNDS[bool(summary.macs_unknown), summary.macs_is_bound]
    figures = []
    if summary.macs:
        figures.append(f"{bound}{total:,} MACs ({format_count(total)})")
    elif summary.macs is None and summary.macs_formula:
        figures.append(
            f"MACs   {bound}{rounded_formula(formula_size(summary.macs_formula), sizes)}"
        )
    if figures and summary.read_bytes_formula:
        read = formula_size(summary.read_bytes_formula)
        amount = (
            format_bytes(read) if isinstance(read, int) else f"{rounded_formula(read, sizes)} bytes"
        )
        figures.append(
            f"{'A run reads' if summary.macs else 'reads '} {amount} of inputs and weights"
        )
    if figures and not summary.macs:
        at = f"At {sizes_text(sizes)}, as in the tables below"
        figures.append(
            f"{at}: {total:,} MACs ({format_count(total)}). --dim NAME=SIZE sets a size."
        )
    lines[:0] = figures
    if lines:
        yield "\n".join(lines)
    if not total:
        return
    yield Table(
        ("MACs by type", "MACs", "share "),
        [(name, macs, _share(macs, summary)) for name, macs in summary.macs_by_type.items()],
    )
    yield Table(
        ("costliest operations", "MACs", "share ", "precision", "where"),
        [
            (
                f"@{product.operation}_{product.type}",
                product.macs,
                _share(product.macs, summary),
                product.dtype,
                _where(module, product.graph, product.operation),
            )
            for product in summary.costliest_operations
        ],
    )


def _share(macs: int | None, summary: Summary) -> str:
    """Return a share of the MACs, or nothing where the products have none."""
    total = sum(summary.macs_by_type.values())
    has_shares = all(product.share is not None for product in summary.costliest_operations)
    return f"{macs / total:.1%}" if macs is not None and total and has_shares else ""


def _precision(summary: Summary, module: Module) -> Iterator[Table | str]:
    # A share would mislead where no product of some precision could be counted.
    is_whole = len(summary.macs_by_dtype) == len(summary.products_by_dtype)

    def cost(macs: int | None) -> tuple[int | None, str]:
        return macs, _share(macs, summary) if is_whole else ""

    yield Table(
        ("precision", "products", "MACs ", "share "),
        [
            (dtype, count, *cost(summary.macs_by_dtype.get(dtype)))
            for dtype, count in summary.products_by_dtype.items()
        ],
    )
    alike: dict[tuple[object, ...], list[tuple[ProductCost, str]]] = {}
    for product in summary.float_products:
        where = _where(module, product.graph, product.operation)
        key = product.type, product.dtype, re.sub("[0-9]+", "", where)
        alike.setdefault(key, []).append((product, where))
    rows: list[tuple[object, ...]] = []
    for (type, dtype, _), group in list(alike.items())[:_MOST_ENDS_SHOWN]:
        known = [product.macs for product, _ in group if product.macs is not None]
        places = folded_names(where or f"@{product.operation}" for product, where in group)
        macs = cost(sum(known) if len(known) == len(group) else None)
        rows.append((type, dtype, len(group), *macs, short_text(", ".join(places), 80)))
    yield Table(("stayed in float", "", "products", "MACs ", "share ", "where"), rows)
    if len(alike) > len(rows):
        yield f"and {len(alike) - len(rows):,} more kinds, which --format json lists"
    if summary.conversions:
        yield f"conversions: {_counts(summary.conversions)}"


def _run_groups(groups: list[RunGroup]) -> Table:
    """Return a row for each group or, of many, for the shown one and those that took longest."""
    numbered = sorted(enumerate(groups, 1), key=lambda row: (not row[1].is_shown, -row[1].seconds))
    rows: list[tuple[object, ...]] = [
        (
            f"{number}",
            short_text(group.sizes, 80),
            group.runs,
            f"{group.seconds:.6f}",
            "shown" * group.is_shown,
        )
        for number, group in sorted(numbered[:_MOST_GROUPS_SHOWN], key=lambda row: row[0])
    ]
    if rest := [group for _, group in numbered[_MOST_GROUPS_SHOWN:]]:
        runs, seconds = sum(group.runs for group in rest), sum(group.seconds for group in rest)
        rows.append(("", f"and {len(rest):,} more; see --format json", runs, f"{seconds:.6f}", ""))
    return Table(("group", "sizes", "runs ", "seconds in all ", ""), rows)


def _times(summary: Summary, module: Module) -> Iterator[Table | str]:
    if summary.seconds is None:
        return
    yield _run_groups(summary.run_groups)
    rate = summary.macs_per_second
    lines = [
        *shown_runs(module),
        f"total time {summary.seconds:.6f} s{f', at {format_count(rate)}MAC/s' if rate else ''}",
    ]
    if summary.unplaced_seconds:
        lines.append(
            f"another {summary.unplaced_seconds:.6f} s belong to no operation of this model"
        )
    lines += [
        f"copies between backends: {copy.type} {copy.count}, {copy.seconds:.6f} s, {copy.share:.1%}"
        for copy in summary.transfers
    ]
    yield "\n".join(lines)
    whole = summary.seconds + (summary.unplaced_seconds or 0)
    yield Table(
        ("time by backend", "seconds ", "share "),
        [
            (name, f"{seconds:.6f}", f"{whole and seconds / whole:.1%}")
            for name, seconds in summary.seconds_by_backend.items()
        ],
    )
    # A profile's own count of operations goes before ours, which covers only products.
    has_flops = any(timing.flops_per_second for timing in summary.slowest_types)
    header = ("seconds ", "share ", "FLOP/s " if has_flops else "MAC/s ")

    def cells(timing: Timing) -> tuple[str, str, str]:
        rate = timing.flops_per_second if has_flops else timing.macs_per_second
        return f"{timing.seconds:.6f}", f"{timing.share:.1%}", format_count(rate) if rate else ""

    for title, timings in (("types", summary.slowest_types), ("scopes", summary.slowest_scopes)):
        yield Table(
            (f"slowest {title}", "operations", *header),
            [(timing.type, timing.count, *cells(timing)) for timing in timings],
        )
    yield Table(
        ("slowest operations", *header, "where"),
        [
            (
                f"@{timing.operation}_{timing.type}",
                *cells(timing),
                _where(module, timing.graph, timing.operation),
            )
            for timing in summary.slowest_operations
        ],
    )


def rows(summaries: Mapping[str, Summary], errors: Mapping[str, IrdumpError]) -> Table:
    header = ("file", "format", "graphs", "operations", "weight bytes ", "MACs ", "seconds ")
    table: list[tuple[object, ...]] = [
        (
            file,
            summary.format,
            summary.graphs,
            summary.operations,
            _bytes(summary.weights),
            "at most " * summary.macs_is_bound + _macs(summary) if summary.operations else "",
            "" if summary.seconds is None else f"{summary.seconds:.6f}",
            _counts(summary.backends),
        )
        for file, summary in summaries.items()
    ]
    unreadable = [(file, "(unreadable)", *[""] * 6) for file in errors]
    return Table((*header, "backends"), table + unreadable)


def records(
    summaries: Mapping[str, Summary], errors: Mapping[str, IrdumpError]
) -> list[dict[str, Any]]:
    read = [{"file": file, **plain(summary)} for file, summary in summaries.items()]
    return read + [{"file": file, "error": str(error)} for file, error in errors.items()]


def _ends(label: str, operand_ids: list[int | None], module: Module) -> Iterator[str]:
    for operand_id in operand_ids[:_MOST_ENDS_SHOWN]:
        yield f"{label} {short_text(format_operand(module.main, operand_id))}"
    if len(operand_ids) > _MOST_ENDS_SHOWN:
        yield f"{label} and {len(operand_ids) - _MOST_ENDS_SHOWN} more"


def _macs(summary: Summary) -> str:
    if summary.macs is not None or not summary.macs_formula:
        return _at_least(summary.macs or 0, summary.macs_unknown)
    formula = rounded_formula(formula_size(summary.macs_formula), summary.default_sizes)
    return "at least " * bool(summary.macs_unknown) + short_text(formula, 70)


def _bytes(parts: Sequence[Crossing | Weights]) -> str:
    return _at_least(sum(part.bytes for part in parts), sum(part.unsized for part in parts))


def _at_least(total: int, unknown: int) -> str:
    return f"{total:,}" if not unknown else f"at least {total:,}" if total else "?"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _where(module: Module, graph_name: str | None, operation_id: int | None) -> str:
    """Return the operation's scope or else its name, and its graph unless that is the main one."""
    graph = module.graph(graph_name or "") or module.main
    operation = graph.operation(operation_id or 0)
    place = scope_text(operation.scope) if operation else ""
    place = short_text(
        place or (quote(operation.name) if operation and operation.name else ""), 100
    )
    return place if graph is module.main else f"{place} in {quote(graph.name)}".lstrip()
