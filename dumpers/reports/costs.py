"""What a report of multiply-accumulates has to admit."""

from collections.abc import Iterator, Mapping

from irdump.analysis.cost import Costs
from irdump.model import Module
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_text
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
    if costs.bounded:
        first = short_text(quote(min(costs.bounded)), 40)
        loops = counted(len(costs.bounded), "loop")
        yield f"Counted at most: a condition may end {loops} early, such as {first}."
    if costs.unstated:
        first = short_text(quote(min(costs.unstated)), 40)
        graphs = counted(len(costs.unstated), "subgraph")
        yield f"Counted as run once, for want of a stated count: {graphs}, such as {first}."


def _remedy(reason: str, module: Module, typing_flag: str | None) -> str:
    if reason != "dimension" and not (reason == "shape" and typing_flag):
        return ""
    names = open_sizes(module)
    flags = " ".join(filter(None, (typing_flag, dimension_flags(names) if names else None)))
    return f": give {flags}" if flags else ""


def _commonest(counts: Mapping[str, int]) -> str:
    """Return `MatMul 12, Conv 3, ...`: the commonest few."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    named = [f"{short_text(name, 40)} {counts[name]:,}" for name in ranked[:_MOST_NAMED]]
    return ", ".join(named) + ", ..." * (len(ranked) > _MOST_NAMED)
