"""`check`: the rules that the module's adapter adds, then those for every format."""

from collections.abc import Iterable, Iterator

from irdump.analysis.checks import allowed, contents, links, numbers, operators, shapes, wiring
from irdump.api.registry import adapters
from irdump.errors import UsageError
from irdump.model import Graph, Module
from irdump.model.collector import paused_collector
from irdump.model.index import Index
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.operators import dialect_of
from irdump.plugin.interfaces import Finding
from irdump.transforms.inference import with_shapes
from irdump.transforms.inference.modules import Inference, inferred


def check(
    module: Module, *, skip: Iterable[str] = (), allow_ops: Iterable[str] | None = None
) -> list[Finding]:
    """Return every fault in the module, graph by graph, but those of the rules in `skip`.

    With `allow_ops`, names or the lines of a list of them, any other type of operation is a fault.
    """
    skipped = {skip} if isinstance(skip, str) else set(skip)
    _check_rule_names(skipped)
    with paused_collector():
        findings = _in_order(module, _inference(module), allow_ops)
    return [finding for finding in findings if finding.rule not in skipped]


def checked_with_shapes(module: Module) -> tuple[Module, list[Finding]]:
    """Return what `with_shapes` gives for costs, and what `check` finds, from one inference."""
    with paused_collector():
        inference = _inference(module)
        findings = _in_order(module, inference, None)
        if inference and inference.dialect.restates_shapes:
            return inference.module(with_copies=True), findings
        return with_shapes(module, for_costs=True), findings


def _inference(module: Module) -> Inference | None:
    for graph in module.graphs:
        graph.forget()
    dialect = dialect_of(module)
    # The canonical form may have had its attributes or types left out.
    return inferred(module, dialect) if dialect.table and not module.canonical else None


def _in_order(
    module: Module, inference: Inference | None, allow_ops: Iterable[str] | None
) -> list[Finding]:
    graphs = module.graphs_by_name()
    by_graph: dict[str, list[Finding]] = {name: [] for name in graphs}
    for finding in _findings(module, inference, allow_ops):
        by_graph.setdefault(finding.graph, []).append(_located(finding, graphs))
    return [finding for findings in by_graph.values() for finding in findings]


def _findings(
    module: Module, inference: Inference | None, allow_ops: Iterable[str] | None
) -> Iterator[Finding]:
    # A producer's rules say what it accepts, and the canonical form has names of irdump's making.
    if module.format and not module.canonical and module.format in adapters:
        for rule in adapters[module.format].rules.values():
            yield from rule(module)
    yield from wiring.findings(module)
    yield from links.findings(module)
    typed = inference.module() if inference and inference.dialect.restates_shapes else module
    faults = list(operators.findings(typed))
    refused = {(fault.graph, fault.operation) for fault in faults if fault.severity == "error"}
    sized = shapes.findings(inference) if inference else ()
    faults += [fault for fault in sized if (fault.graph, fault.operation) not in refused]
    yield from sorted(faults, key=lambda fault: fault.operation or 0)
    yield from contents.findings(typed)
    yield from numbers.findings(typed)
    if allow_ops is not None:
        yield from allowed.findings(
            module, [allow_ops] if isinstance(allow_ops, str) else allow_ops
        )


def _located(finding: Finding, graphs: dict[str, Graph]) -> Finding:
    """Return the finding, pointed at the operation that writes the result which it is about."""
    if finding.operation is not None or finding.operand is None or finding.graph not in graphs:
        return finding
    graph = graphs[finding.graph]
    writers = graph.derived(Index).writers.get(finding.operand)
    return finding._replace(operation=graph.operations[writers[0]].id) if writers else finding


def _check_rule_names(names: set[str]) -> None:
    known = {
        rule
        for rules in (wiring, links, operators, shapes, contents, numbers, allowed)
        for rule in rules.RULES
    }
    if names <= known:
        return
    known.update(rule for name in adapters for rule in adapters[name].rules)
    for name in sorted(names - known):
        hint = suggestion(name, known) or f"; the rules are {', '.join(sorted(known))}"
        raise UsageError(f"there is no rule {quote(name)}{hint}")
