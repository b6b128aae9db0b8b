"""The timeline of `irdump passes`, and the history of one operation."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby

from irdump.analysis.passes.timeline import Pass, Passes
from irdump.dumpers.reports.documents import as_json, plain, stated
from irdump.notation.literals import counted, printable
from irdump.notation.short import short_text
from irdump.plugin.frames import frame_lines

_CHANGES_SHOWN = 3
_WIDEST_TITLE = 64
_LONGEST_CHANGE = 110
_INDENT = " " * 8

Follows = Callable[[str], bool] | None


def passes_json(result: Passes) -> list[str]:
    report = stated(plain(result))
    report["passes"] = [{"operations": None} | stated(entry) for entry in report["passes"]]
    if not result.frames:
        del report["frames"]
    if result.origin is None:
        del report["is_sure"], report["history"]
    return as_json(report)


def passes_text(result: Passes, follows: Follows, each: bool) -> Iterator[str]:
    """Yield the lines of the report. With `each`, nothing is folded or left out."""
    if not result.passes:
        lines = _modules(result)
    elif result.origin is not None:
        lines = _history(result)
    else:
        lines = chain(frame_lines(result.frames), _timeline(result, follows, each))
    return (f"{printable(line).rstrip()}\n" for line in lines)


def _modules(result: Passes) -> Iterator[str]:
    if result.frames:
        yield from frame_lines(result.frames)
        choice = "; choose one with --module" if result.modules else ""
        yield f"{counted(len(result.frames), 'frame')}{choice}"
        return
    yield f"{counted(len(result.modules), 'module')}; choose one with --module"
    width = max(map(len, result.modules))
    for name, count in result.modules.items():
        yield f"  {name:<{width}}  {counted(count, 'dump')}"


def _timeline(result: Passes, follows: Follows, each: bool) -> Iterator[str]:
    def is_shown(entry: Pass) -> bool:
        matters = bool(entry.changes or _gained(entry, follows)) if follows else entry.changed
        return each or matters or entry.is_first or entry.failed or bool(entry.error)

    shown = list(filter(is_shown, result.passes))
    width = min(_WIDEST_TITLE, max(len(_title(entry)) for entry in [*shown, result.passes[0]]))
    yield f"{'dump':>6}  {'pass':<{width}}  {'operations':>10}"
    for is_listed, group in groupby(result.passes, is_shown):
        entries = list(group)
        for entry in entries if is_listed else ():
            yield f"{entry.dump:>6}  {_title(entry):<{width}}  {_counts(entry, follows)}"
            yield from (f"{_INDENT}  {line}" for line in _remarks(entry, result, each))
        if not is_listed:
            outcome = "left these alone" if follows else "changed nothing"
            # A pass may be dumped both before and after it runs.
            count = sum(entry.step != "before" for entry in entries) or len(entries)
            yield f"{_INDENT}({count:,} {'pass' if count == 1 else 'passes'} {outcome})"
    changed = sum(entry.changed for entry in result.passes)
    of_module = f" of {result.module}" if result.module else ""
    yield f"{counted(len(result.passes), 'dump')}{of_module}, {changed:,} with a change"
    if result.module and not any(entry.dump.isdigit() for entry in result.passes):
        yield "No single pass was dumped; docs/passes.md has the compiler's flags for that."


def _title(entry: Pass) -> str:
    step = f" ({entry.step})" if entry.step else ""
    return f"{entry.name}{step}{f' @{entry.symbol}' if entry.symbol else ''}"


def _gained(entry: Pass, follows: Follows) -> dict[str, int]:
    return {name: count for name, count in entry.gained.items() if not follows or follows(name)}


def _counts(entry: Pass, follows: Follows) -> str:
    if entry.operations is None:
        return f"{'?':>10}"
    total = sum(count for name, count in entry.types.items() if not follows or follows(name))
    gain = sum(_gained(entry, follows).values())
    return f"{total:>10,}{f'  {gain:+,}' if gain else ''}"


def _remarks(entry: Pass, result: Passes, each: bool) -> Iterator[str]:
    if entry.failed:
        yield "this pass failed"
    if entry.error:
        yield f"not read: {entry.error}"
    if entry.is_first and entry is not result.passes[0]:
        yield "first seen here"
    changes = entry.changes if each else entry.changes[:_CHANGES_SHOWN]
    yield from (change if each else short_text(change, _LONGEST_CHANGE) for change in changes)
    if left_out := len(entry.changes) - len(changes):
        yield f"and {left_out:,} more"


def _history(result: Passes) -> Iterator[str]:
    yield str(result.traced)
    width = max(len(event.name) for event in result.history)
    for event in result.history:
        subject = " ".join(filter(None, (event.type, event.operation and f"%{event.operation}")))
        detail = f", {event.detail}" if event.detail else ""
        doubt = "" if event.is_sure else " (not sure)"
        yield f"{event.dump:>6}  {event.name:<{width}}  {event.what:<7}  {subject}{detail}{doubt}"
    if result.frames:
        runs = (str(event.operation) for event in result.history if event.what == "runs")
        if kernels := ", ".join(dict.fromkeys(runs)):
            yield f"{'' if result.is_sure else 'probably '}runs in {kernels}"
        return
    is_made = any(event.what == "made" for event in result.history)
    verdict = f"made by {result.origin}" if is_made else f"there in the first dump, {result.origin}"
    yield verdict if result.is_sure else f"probably {verdict}; a step of this is not sure"
    if unread := sum(entry.error is not None for entry in result.passes):
        yield f"{counted(unread, 'dump')} not read: what changed there is credited to the next one"
