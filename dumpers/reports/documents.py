"""Reports as JSON."""

import json
import math
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irdump.analysis.compare.diff import Diff


def as_json(report: object) -> list[str]:
    """Standard JSON in ASCII, through `json` because sums of sizes may pass 64 bits."""
    return [json.dumps(plain(report), indent=1), "\n"]


def plain(value: Any) -> Any:
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def diff_json(result: "Diff") -> list[str]:
    changes = [
        {
            "kind": change.kind,
            **({"field": change.field} if change.field else {}),
            "count": change.count,
            "before": change.before,
            "after": change.after,
            **({"one_sided": True} if change.is_one_sided else {}),
            **({"attributes_vary": True} if change.attributes_vary else {}),
            "occurrences": [
                {key: value for key, value in plain(occurrence).items() if value is not None}
                for occurrence in change.occurrences
            ],
        }
        for change in result.changes
    ]
    uncompared = result.weights_not_compared
    return as_json({"equal": result.equal, "weights_not_compared": uncompared, "changes": changes})
