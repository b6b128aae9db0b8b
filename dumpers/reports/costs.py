"""What a report of multiply-accumulates has to admit."""

from collections.abc import Iterator, Mapping

from irdump.analysis.cost import Costs
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_text

_REASONS = {
    "shape": "for want of shapes",
    "dimension": "for want of sizes: give --dim NAME=SIZE",
    "operator": "since irdump does not know what they compute",
    "malformed": "since their operands or attributes do not fit",
}
_WITH_INFERENCE = {
    "shape": "for want of shapes: try --infer-shapes and --dim",
    "dimension": "for want of sizes: give --dim NAME=SIZE, and try --infer-shapes",
}
_MOST_NAMED = 4


def caveats(costs: Costs, can_infer_shapes: bool) -> Iterator[str]:
    """Yield a line for each reason that the MACs may be too few."""
    reasons = _REASONS | _WITH_INFERENCE if can_infer_shapes else _REASONS
    for reason, types in sorted(costs.unknown.items()):
        number = counted(types.total(), "operation")
        yield f"No MACs for {number} ({most(types)}), {reasons.get(reason, reason)}."
    if costs.unstated:
        first = short_text(quote(min(costs.unstated)), 40)
        graphs = counted(len(costs.unstated), "subgraph")
        yield f"Counted as run once, for want of a stated count: {graphs}, such as {first}."


def most(counts: Mapping[str, int]) -> str:
    """Return `MatMul 12, Conv 3, ...`: the commonest few."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    named = [f"{short_text(name, 40)} {counts[name]:,}" for name in ranked[:_MOST_NAMED]]
    return ", ".join(named) + ", ..." * (len(ranked) > _MOST_NAMED)
