"""The report of `check`."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from irdump.dumpers.reports.documents import stated
from irdump.model import Module, Operation
from irdump.model.paths import ShortPaths
from irdump.model.scopes import folded_names, scope_text
from irdump.notation.full import short_graph_text
from irdump.notation.literals import counted, printable, quote
from irdump.plugin.interfaces import Finding

# What differs from layer to layer: ids, sizes, scales, and the numbers in names.
_VARYING = re.compile(r'\[[^][]*+\]|"(?:[^"\\]|\\.)*+"|(?<!\w)-?[0-9][\w.+-]*+')
_MOST_PLACES = 4


class _Placed(NamedTuple):
    finding: Finding
    line: str | None = None
    origin: Operation | None = None
    """The operation that tells where in the source it is."""


def lines(
    findings: list[Finding], module: Module, file: str | None, each: bool = False
) -> Iterator[str]:
    """Yield each fault with its line of the listing and its origin, and then the counts.

    One that repeats is told once, unless `each`.
    """
    prefix = "" if file is None else f"{printable(file)}: "
    paths = ShortPaths(module)
    groups: dict[Hashable, list[_Placed]] = {}
    for number, placed in enumerate(_placed(findings, module)):
        groups.setdefault(number if each else _kind(placed), []).append(placed)
    for (finding, line, origin), *repeats in groups.values():
        place = f"graph {quote(finding.graph)}"
        place += "" if finding.operation is None else f", @{finding.operation}"
        count = f" (the first of {len(repeats) + 1:,})" if repeats else ""
        message = printable(finding.message) + count
        yield f"{prefix}{finding.severity}[{finding.rule}] {place}: {message}\n"
        if line:
            yield f"    {line}\n"
        if origin and (origin.scope or origin.location):
            where = [f"in {scope_text(origin.scope)}"] if origin.scope else []
            where += [f"at {paths.location(origin.location)}"] if origin.location else []
            yield f"    // {printable(', '.join(where))}\n"
        if repeats:
            yield f"    // again {printable(_places(repeats, finding.graph))}; --each lists them\n"
    counts = Counter(finding.severity for finding in findings)
    yield f"{prefix}{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}\n"


def _kind(placed: _Placed) -> Hashable:
    """Return a key that is equal for the findings of one fault in several layers."""
    finding, _, origin = placed

    def masked(match: re.Match[str]) -> str:
        # Layers may differ in size, but where shapes are the fault, other shapes are another one.
        if match[0][0] == "[" and "shape" in finding.rule:
            return match[0]
        return re.sub("[0-9]+", "#", match[0]) if match[0][0] in '["' else "#"

    message = _VARYING.sub(masked, finding.message)
    return finding.rule, finding.severity, message, origin and origin.type


def _places(repeats: list[_Placed], graph: str) -> str:
    """Return `in layers.{1..11}/norm` if all have scopes, and otherwise `at @7, @12`."""
    scopes = [scope_text(origin.scope) for _, _, origin in repeats if origin and origin.scope]
    if len(scopes) == len(repeats):
        start, places = "in", folded_names(scopes)
    else:
        start, places = "at", [*dict.fromkeys(_id(placed.finding, graph) for placed in repeats)]
    return f"{start} {', '.join(places[:_MOST_PLACES])}{', ...' * (len(places) > _MOST_PLACES)}"


def _id(finding: Finding, graph: str) -> str:
    """Return `@7` or `%3`, with its graph if that is another one."""
    if finding.operation is None and finding.operand is None:
        return f"graph {quote(finding.graph)}"
    record = f"%{finding.operand}" if finding.operation is None else f"@{finding.operation}"
    return record if finding.graph == graph else f"{record} of {quote(finding.graph)}"


def records(findings: list[Finding], module: Module, file: str | None) -> Iterator[dict[str, Any]]:
    """Yield each finding as an object for JSON, without the keys that do not apply."""
    paths = ShortPaths(module)
    for finding, line, origin in _placed(findings, module):
        fields = {"file": file, **finding._asdict(), "line": line}
        if origin:
            fields |= {
                "scope": list(origin.scope) or None,
                "location": paths.location(origin.location),
            }
        yield stated(fields)


def _placed(findings: list[Finding], module: Module) -> Iterator[_Placed]:
    graphs = module.graphs_by_name()
    written: dict[tuple[str, int], str] = {}
    for finding in findings:
        graph = graphs.get(finding.graph)
        if graph is None:
            yield _Placed(finding)
        elif finding.operation is not None and (operation := graph.operation(finding.operation)):
            key = graph.name, operation.id
            if key not in written:
                written[key] = graph.derived(short_graph_text).operation(operation)
            yield _Placed(finding, written[key], operation)
        elif finding.operand is not None and (operand := graph.operand(finding.operand)):
            user = next(iter(graph.users(operand.id)), None)
            yield _Placed(finding, graph.derived(short_graph_text).operand(operand), user)
        else:
            yield _Placed(finding)
