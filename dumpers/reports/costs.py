"""What a report of multiply-accumulates has to admit."""

from collections.abc import Iterator, Mapping

from irdump.analysis.cost import Costs
from irdump.analysis.default_sizes import sources_of_sizes
from irdump.dumpers.reports.formulas import rounded_formula, sizes_text
from irdump.model import Graph, Module
from irdump.model.scopes import scope_text
from irdump.notation.literals import counted, printable, quote
from irdump.notation.short import short_text
from irdump.operators.expressions import Size
from irdump.transforms.dimensions import dimension_flags, open_sizes

_REASONS = {
    "shape": "for want of shapes",
    "dimension": "for want of sizes",
    "operator": "since irdump does not know what they compute",
    "malformed": "since their operands or attributes do not fit",
}
_MOST_NAMED = 4


def caveats(costs: Costs, typing_flag: str | None) -> Iterator[str]:
    """Yield a line for each reason that the MACs may be too few or too many."""
    for reason, types in sorted(costs.unknown.items()):
        number = counted(types.total(), "operation")
        remedy = _remedy(reason, costs.dialect.module, typing_flag)
        yield f"No MACs for {number} ({_commonest(types)}), {_REASONS.get(reason, reason)}{remedy}."
    for name, operation in list(sources_of_sizes(costs.dialect.module, costs.symbols))[
        :_MOST_NAMED
    ]:
        place = f" in {short_text(scope_text(operation.scope), 60)}" if operation.scope else ""
        source = f"@{operation.id}_{short_text(printable(operation.type), 40)}{place}"
        yield f"{short_text(printable(name), 40)} is known only in a run: it comes from {source}."
    if costs.bounded:
        first = short_text(quote(min(costs.bounded)), 40)
        loops = counted(len(costs.bounded), "loop")
        yield f"Counted at most: a condition may end {loops} early, such as {first}."
    if costs.unstated:
        first = short_text(quote(min(costs.unstated)), 40)
        graphs = counted(len(costs.unstated), "subgraph")
        yield f"Counted as run once, for want of a stated count: {graphs}, such as {first}."


def formula_notes(formula: Size, costs: Costs) -> Iterator[str]:
    """Yield the lines that give the MACs in symbols, and the sizes that the figures are for."""
    if not isinstance(formula, int):
        yield f"MACs: {rounded_formula(formula, costs.sizes)}"
        yield f"The table has them at {sizes_text(costs.sizes)}. --dim NAME=SIZE sets a size."


def _remedy(reason: str, module: Module, typing_flag: str | None) -> str:
    if reason not in ("dimension", "shape"):
        return ""
    if flag := typing_flag or shape_flag(module.main):
        return f": give {flag}"
    names = open_sizes(module) if reason == "dimension" else None
    return f": give {dimension_flags(names)}" if names else ""


def shape_flag(main: Graph) -> str | None:
    """Return the option that types the inputs and weights which are read and have no shape."""
    read = {at for operation in main.operations for at in operation.inputs}
    inputs = set(main.inputs)
    bare = [
        operand
        for operand in main.operands
        if operand.id in read and operand.shape is None and operand.size != 0
        if operand.id in inputs or (operand.role in ("parameter", "state") and not operand.dtype)
    ]
    if not bare:
        return None
    name = short_text(printable(bare[0].name or f"%{bare[0].id}"), 40)
    flag = f"--shape {name}=SIZES" if bare[0].dtype else f"--shape '{name}=DTYPE[SIZES]'"
    more = f" for each of {len(bare):,} tensors, or --shape FILE with one on each line"
    return flag + more * (len(bare) > 1)


def _commonest(counts: Mapping[str, int]) -> str:
    """Return `MatMul 12, Conv 3, ...`: the commonest few."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    named = [f"{short_text(name, 40)} {counts[name]:,}" for name in ranked[:_MOST_NAMED]]
    return ", ".join(named) + ", ..." * (len(ranked) > _MOST_NAMED)
