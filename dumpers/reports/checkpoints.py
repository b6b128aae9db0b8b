"""The report of `diff` on weights without a graph."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from irdump.analysis.compare.diff import Diff
from irdump.analysis.numbers.checkpoints import WeightDiff, WeightDistance
from irdump.dumpers.reports.tables import Table
from irdump.model import Module, exact
from irdump.model.scopes import folded_names
from irdump.notation.literals import counted, format_type
from irdump.notation.short import short_middle, short_number, short_text, short_value

_MOST_ROWS = 20
_MOST_LISTED = 6
_LONGEST_NAME = 64


def details(numbers: WeightDiff, structure: Diff, each: bool) -> Iterator[Table | str]:
    """Yield the counts, the weights that changed from the furthest on, and what has no pair."""
    a, b = structure.modules
    tensors = numbers.tensors
    unread = [pair for pair in tensors if pair.unread]
    changed = [pair for pair in tensors if pair.max_abs or pair.a_dtype != pair.b_dtype]
    changed = sorted((pair for pair in changed if not pair.unread), key=_decibels)
    counts = Counter({"differ": sum(bool(pair.max_abs) for pair in changed)})
    counts["are equal in another type"] = len(changed) - counts["differ"]
    counts["are equal"] = len(tensors) - len(changed) - len(unread)
    counts["are not compared"] = len(unread)
    lines = [f"{counted(len(tensors), 'pair')} of tensors{': ' * bool(tensors)}{_counts(counts)}"]
    ways = Counter({"renamed": sum(pair.a_name != pair.b_name for pair in tensors)})
    ways.update(pair.arrangement for pair in tensors if pair.arrangement)
    lines += [f"  {_counts(ways)}"] if ways.total() else []
    yield "\n".join(lines)

    groups: dict[object, list[WeightDistance]] = {}
    for at, pair in enumerate(changed):
        # A layer that stands out from its like gets a row of its own.
        key = re.sub("[0-9]+", "", pair.b_name), pair.a_dtype, pair.b_dtype
        if key in groups and _decibels(pair) - _decibels(groups[key][0]) > 6:
            groups[key, at] = groups.pop(key)
        groups.setdefault(at if each else key, []).append(pair)
    ranked = sorted(groups.values(), key=lambda group: _decibels(group[0]))
    shown = ranked if each else ranked[:_MOST_ROWS]
    yield Table(("furthest", "", "type", "SQNR ", "max error "), list(map(_row, shown)))

    lines = []
    if hidden := sum(map(len, ranked[len(shown) :])):
        lines.append(f"{counted(hidden, 'nearer tensor')} left out; --each lists all")
    lines += [f"not compared: {pair.unread}" for pair in (unread if each else unread[:1])]
    if unscaled := sum(not pair.is_real for pair in changed):
        pairs = counted(unscaled, "pair")
        lines.append(f"no scale is known for {pairs}, whose figures are of the stored integers")
    lines += _unpaired(numbers, a, b, each)
    lines += _metadata(a, b, each)
    if lines:
        yield "\n".join(lines)


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def _decibels(pair: WeightDistance) -> float:
    return pair.sqnr_db or 0.0


def _row(group: list[WeightDistance]) -> tuple[str, ...]:
    worst, names = group[0], ", ".join(folded_names(pair.b_name for pair in group))
    if len(names) > _LONGEST_NAME:  # A cut inside a number would read as another.
        names = re.sub(r"(\{(?:[^,}]+,){3})[^}]+", r"\1...", names)
    span = " to ".join(dict.fromkeys(f"{_decibels(pair):.1f}" for pair in (worst, group[-1])))
    return (
        short_middle(names, _LONGEST_NAME),
        f"x {len(group):,}" if group[1:] else "",
        " -> ".join(dict.fromkeys(map(str, (worst.a_dtype, worst.b_dtype)))),
        "NaN or inf" if worst.max_abs == math.inf else f"{span} dB" if worst.max_abs else "exact",
        short_number(max(pair.max_abs or 0.0 for pair in group)),
    )


def _unpaired(numbers: WeightDiff, a: Module, b: Module, each: bool) -> Iterator[str]:
    for side, names, module in (("A", numbers.only_a, a), ("B", numbers.only_b, b)):
        types = {one.name: format_type(one.dtype, one.shape) for one in module.main.operands}
        by_type: dict[str, list[str]] = {}
        for name in names:
            by_type.setdefault(types.get(name, ""), []).append(name)
        listed = [f"{name} {key}" for key, same in by_type.items() for name in folded_names(same)]
        yield from _cut(f"only in {side}", listed, each)


def _metadata(a: Module, b: Module, each: bool) -> Iterator[str]:
    def spelled(module: Module, key: str) -> str:
        return short_text(short_value(module.attrs[key]), 40) if key in module.attrs else "(none)"

    keys = sorted(a.attrs.keys() | b.attrs.keys())
    keys = [key for key in keys if exact(a.attrs.get(key)) != exact(b.attrs.get(key))]
    if keys and a.format != b.format and not each:
        yield f"metadata: another format, with {counted(len(keys), 'key')} not alike"
    else:
        listed = [f"{key}: {spelled(a, key)} -> {spelled(b, key)}" for key in keys]
        yield from _cut("metadata", listed, each)


def _cut(label: str, lines: list[str], each: bool) -> Iterator[str]:
    shown = lines if each else lines[:_MOST_LISTED]
    yield from (f"{label}: {line}" for line in shown)
    if len(lines) > len(shown):
        yield f"{label}: {len(lines) - len(shown):,} more"
