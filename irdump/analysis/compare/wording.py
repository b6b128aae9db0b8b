"""The text of a diff: a heading for each change, where it is, and the lines of an example."""

from collections import Counter
from collections.abc import Iterator, Sequence

from irdump.analysis.compare.changes import Agreement, Change, Occurrence, Place
from irdump.analysis.compare.narrowing import LOSSES
from irdump.model import Graph, Module
from irdump.model.index import CONSTANT_ROLES
from irdump.notation.full import GraphText, short_graph_text
from irdump.notation.literals import counted, printable, quote
from irdump.notation.short import short_text

_TYPES_SHOWN = 12
_PLACES_SHOWN = 3
_LONGEST_VALUE = 100
_FIELD_WORDS = {
    "arenas": "size",
    "step": "order",
    "backward_step": "backward order",
    **{kind: kind.replace("_", " ") for kind in LOSSES},
}


def diff_lines(changes: list[Change], a: Module, b: Module, each: bool) -> Iterator[str]:
    for change in changes:
        caveat = " (attributes vary; see --each)" if change.attributes_vary and not each else ""
        yield f"{printable(heading(change))}{caveat}\n"
        if not each:
            yield from _where(change.scopes, change.locations)
        if change.detail:
            yield f"    {printable(change.detail)}\n"
        is_alike = _values(change) is not None
        for occurrence in change.occurrences if each else change.occurrences[:1]:
            if each:
                yield from _where([occurrence.origin.scope], [occurrence.origin.location])
            if change.field and not is_alike and (occurrence.old or occurrence.new):
                yield f"    {_from_to(occurrence)}\n"
            # Where an operation was added, the other side has a graph and nothing to show in it.
            shows_graph = change.subject == "graph" or bool(change.field)
            yield from _lines("-", occurrence.a, a, each, shows_graph)
            yield from _lines("+", occurrence.b, b, each, shows_graph)


def conclusion(
    changes: list[Change], uncompared: int, agreement: Agreement | None, modules: Sequence[Module]
) -> str:
    """Return `12 changes of 3 kinds` or `no difference`, with what could not be compared."""
    differences = [change for change in changes if change.kind != "not_compared"]
    total = sum(change.count for change in differences)
    text = f"{counted(total, 'change')} of {counted(len(differences), 'kind')}"
    if agreement:
        verdict = text if differences else "not all was compared" if changes else "same computation"
        return f"{verdict}{';' if changes else ':'} {_agreed(agreement)}"
    caveat = f"; {counted(uncompared, 'weight')} not compared, for want of a digest on both sides"
    copies = "" if changes else copies_note(*(len(module.graphs) for module in modules))
    return (
        (text if changes else "no difference")
        + (caveat if uncompared else "")
        + (copies and f"; {copies}")
    )


def _agreed(agreement: Agreement) -> str:
    lines = [
        f"{agreement.paired_operations:,} of {counted(agreement.operations, 'operation')} and"
        f" {agreement.paired_weights:,} of {counted(agreement.weights, 'weight')} pair up",
        ", ".join(agreement.remarks),
    ]
    if agreement.sizes:
        sizes = ", ".join(f"{name}={size}" for name, size in agreement.sizes.items())
        lines.append(f"compared at {printable(sizes)}")
    return "\n  ".join(filter(None, lines))


def copies_note(graphs_a: int, graphs_b: int) -> str:
    """Return what explains that two equal modules have these numbers of graphs, if they differ."""
    cause = "copied for their callers" if graphs_b > graphs_a else "merged"
    note = f"{graphs_a} -> {graphs_b} graphs, since equal ones were {cause}"
    return "" if graphs_a == graphs_b else note


def heading(change: Change) -> str:
    """Return text like `rewritten 6 x {MatMul, Add} -> Gemm`."""
    start = f"{change.kind.replace('_', ' '):<9} {change.count} x"
    if change.is_one_sided:
        return f"{start} a dtype or shape that only one side knows"
    if change.kind == "changed":
        values = _values(change)
        field = _FIELD_WORDS.get(change.field or "", change.field)
        return f"{start} {change.subject} {field}{f': {values}' if values else ''}"
    if change.kind == "rewritten":
        is_stored = change.subject in (*CONSTANT_ROLES, "operand", "operations")
        source = "stored constant" if is_stored else change.subject
        before, after = (listed_types(types) or source for types in (change.before, change.after))
        return f"{start} {before} -> {after}"
    return f"{start} {listed_types(change.before + change.after) or change.subject}"


def listed_types(types: list[str]) -> str:
    """Return `Relu`, `{Mul, Add, Mul}` or, where a type comes often, `{3 fusion, copy}`."""
    if len(types) < 2:
        return "".join(types)
    counts = Counter(types)
    if len(counts) == 1:
        return f"{{{len(types)} {types[0]}}}"
    if len(types) > _TYPES_SHOWN or max(counts.values()) > 2:
        types = [name if count == 1 else f"{count} {name}" for name, count in counts.items()]
    return f"{{{', '.join(types[:_TYPES_SHOWN])}{', ...' if types[_TYPES_SHOWN:] else ''}}}"


def _where(scopes: Sequence[str | None], locations: Sequence[str | None]) -> Iterator[str]:
    parts = [
        f"{word} {', '.join(shown[:_PLACES_SHOWN])}"
        + (f" and {len(shown) - _PLACES_SHOWN} more" if shown[_PLACES_SHOWN:] else "")
        for word, places in (("in", scopes), ("at", locations))
        if (shown := list(filter(None, places)))
    ]
    if parts:
        yield f"    {printable(' '.join(parts))}\n"


def _values(change: Change) -> str | None:
    """Return `old -> new`, if that is the same for every occurrence."""
    values = {(occurrence.old, occurrence.new) for occurrence in change.occurrences}
    is_told = len(values) == 1 and values != {(None, None)} and not change.is_one_sided
    return _from_to(change.occurrences[0]) if is_told else None


def _from_to(occurrence: Occurrence) -> str:
    values = (occurrence.old, occurrence.new)
    return " -> ".join(short_text(value or "", _LONGEST_VALUE) for value in values)


def _lines(
    sign: str, place: Place, module: Module, whole: bool, shows_graph: bool
) -> Iterator[str]:
    """Yield the lines of a place, or only the last, which gives a rewrite's result."""
    if (graph := module.graph(place.graph)) is None:
        return
    text = graph.derived(_canonical_text if module.canonical else short_graph_text)
    where = f"  // in {quote(graph.name)}" if graph is not module.main else ""
    operations = list(filter(None, map(graph.operation, place.operations)))
    results = {result for operation in operations for result in operation.outputs}
    lines = [
        text.operand(text.operands[number]) if number in text.operands else text.labels[number]
        for number in place.operands
        if number not in results
    ]
    lines += map(text.operation, operations if whole else operations[-1:])
    if not lines and where and shows_graph:
        yield f"  {sign} graph {quote(graph.name)}\n"
    for line in lines if whole else lines[-1:]:
        yield f"  {sign} {line}{where}\n"


def _canonical_text(graph: Graph) -> GraphText:
    return GraphText(graph, ids=False, short=True)
