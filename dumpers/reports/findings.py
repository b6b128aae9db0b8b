"""The report of `check`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from irdump.model import Graph, Module
from irdump.notation.full import GraphText
from irdump.notation.literals import counted, printable, quote
from irdump.plugin.interfaces import Finding


def lines(findings: list[Finding], module: Module, file: str | None) -> Iterator[str]:
    graphs = {graph.name: graph for graph in module.graphs}
    prefix = "" if file is None else f"{printable(file)}: "
    for finding in findings:
        place = f"graph {quote(finding.graph)}"
        place += "" if finding.operation is None else f", @{finding.operation}"
        yield f"{prefix}{finding.severity}[{finding.rule}] {place}: {printable(finding.message)}\n"
        if line := _line(finding, graphs.get(finding.graph)):
            yield f"    {line}\n"
    counts = Counter(finding.severity for finding in findings)
    yield f"{prefix}{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}\n"


def records(findings: list[Finding], module: Module, file: str | None) -> Iterator[dict[str, Any]]:
    graphs = {graph.name: graph for graph in module.graphs}
    for finding in findings:
        fields = {
            "file": file,
            **finding._asdict(),
            "line": _line(finding, graphs.get(finding.graph)),
        }
        yield {key: value for key, value in fields.items() if value is not None}


def _line(finding: Finding, graph: Graph | None) -> str | None:
    if graph is None:
        return None
    text = graph.derived(GraphText)
    if finding.operation is not None and (operation := graph.operation(finding.operation)):
        return text.operation(operation)
    operand = text.operands.get(finding.operand)
    return text.operand(operand) if operand else None
