"""Reports as JSON."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irdump.analysis.compare.changes import Occurrence, Pair
    from irdump.analysis.compare.diff import Diff


def as_json(report: object) -> list[str]:
    """Return standard JSON in ASCII, through `json` because sums of sizes may pass 64 bits."""
    return [json.dumps(plain(report), indent=1), "\n"]


def plain(value: Any) -> Any:
    """Return the value with dataclasses as dicts, and with None for NaN and the infinities."""
    if is_dataclass(value):
        shown = (field.name for field in fields(value) if not field.metadata.get("is_private"))
        return {name: plain(getattr(value, name)) for name in shown}
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def diff_json(result: "Diff", **more: object) -> list[str]:
    changes = [
        {
            "kind": change.kind,
            **({"field": change.field} if change.field else {}),
            "count": change.count,
            "before": change.before,
            "after": change.after,
            **({"one_sided": True} if change.is_one_sided else {}),
            **({"attributes_vary": True} if change.attributes_vary else {}),
            **stated({"detail": change.detail, "error": plain(change.error)}),
            **({"scopes": change.scopes} if change.scopes else {}),
            **({"locations": change.locations} if change.locations else {}),
            "occurrences": list(map(_occurrence, change.occurrences)),
        }
        for change in result.changes
    ]
    report = {"equal": result.equal, "weights_not_compared": result.weights_not_compared}
    graphs_a, graphs_b = (len(module.graphs) for module in result.modules)
    counts = {"graphs": {"a": graphs_a, "b": graphs_b}} if graphs_a != graphs_b else {}
    if result.agreement:
        more = {"agreement": result.agreement, "pairs": list(map(_pair, result.pairs)), **more}
    return as_json({**report, **counts, "changes": changes, **more})


def _pair(pair: "Pair") -> dict[str, Any]:
    entries: dict[str, Any] = plain(pair)
    neutral = {"split": [], "permutation": [], "scale": 1}
    return {key: value for key, value in entries.items() if neutral.get(key, ()) != value}


def _occurrence(occurrence: "Occurrence") -> dict[str, Any]:
    entries = stated(plain(occurrence))
    return entries | {side: {"graph": None} | stated(entries[side]) for side in ("a", "b")}


def stated(entries: dict[str, Any]) -> dict[str, Any]:
    """Return the entries whose value is not None."""
    return {key: value for key, value in entries.items() if value is not None}
