"""The report of `check`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from irdump.dumpers.reports.documents import stated
from irdump.model import Module, Operation
from irdump.model.scopes import scope_text
from irdump.notation.full import short_graph_text
from irdump.notation.literals import counted, printable, quote
from irdump.plugin.interfaces import Finding


def lines(findings: list[Finding], module: Module, file: str | None) -> Iterator[str]:
    """Yield each finding with its line of the listing and its origin, and then the counts."""
    prefix = "" if file is None else f"{printable(file)}: "
    for finding, line, origin in _placed(findings, module):
        place = f"graph {quote(finding.graph)}"
        place += "" if finding.operation is None else f", @{finding.operation}"
        yield f"{prefix}{finding.severity}[{finding.rule}] {place}: {printable(finding.message)}\n"
        if line:
            yield f"    {line}\n"
        if origin and (origin.scope or origin.location):
            where = [f"in {scope_text(origin.scope)}"] if origin.scope else []
            where += [f"at {origin.location}"] if origin.location else []
            yield f"    // {printable(', '.join(where))}\n"
    counts = Counter(finding.severity for finding in findings)
    yield f"{prefix}{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}\n"


def records(findings: list[Finding], module: Module, file: str | None) -> Iterator[dict[str, Any]]:
    """Yield each finding as an object for JSON, without the keys that do not apply."""
    for finding, line, origin in _placed(findings, module):
        fields = {"file": file, **finding._asdict(), "line": line}
        if origin:
            fields |= {"scope": list(origin.scope) or None, "location": origin.location}
        yield stated(fields)


def _placed(
    findings: list[Finding], module: Module
) -> Iterator[tuple[Finding, str | None, Operation | None]]:
    """Yield each finding with its line, and the operation that tells where in the source it is."""
    graphs = module.graphs_by_name()
    written: dict[tuple[str, int], str] = {}
    for finding in findings:
        graph = graphs.get(finding.graph)
        if graph is None:
            yield finding, None, None
        elif finding.operation is not None and (operation := graph.operation(finding.operation)):
            key = graph.name, operation.id
            if key not in written:
                written[key] = graph.derived(short_graph_text).operation(operation)
            yield finding, written[key], operation
        elif finding.operand is not None and (operand := graph.operand(finding.operand)):
            user = next(iter(graph.users(operand.id)), None)
            yield finding, graph.derived(short_graph_text).operand(operand), user
        else:
            yield finding, None, None
